// The test answers of two models, with filters and a search. It builds on browsing.js.
const PAGE_SIZE = 20;
const [form, list, count, more, clear] = ["filters", "problems", "count", "more", "clear"].map((id) =>
  document.getElementById(id),
);
const filters = form.elements;
const runs = await unpackedRuns("packed-answers");
let matching = [];

const chosenRun = () => runs[filters.run.value];
const shownModels = () => [...new Set([filters.before.value, filters.after.value])];
const joined = (pieces) => pieces.map(([text]) => text).join("");

function changeOf(problem) {
  const [before, after] = [filters.before, filters.after].map(({ value }) => problem.answers[value].outcome === "right");
  if (before === after) return after ? "still right" : "still wrong";
  return after ? "fixed" : "broken";
}

// An answer can be right although it was cut off.
function outcomesOf({ outcome, finished }) {
  return [...new Set(finished ? [outcome] : [outcome, "cut off"])];
}

// The patterns to look for in the question and in each model's answer; null where nothing is searched.
function search() {
  const [text, scope] = [filters.text.value, filters.scope.value];
  const pattern = text ? new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : null;
  const inAnswer = (model) => scope !== "questions" && (scope !== "the answer after" || model === filters.after.value);
  return {
    question: ["questions", "everything"].includes(scope) ? pattern : null,
    answer: (model) => (inAnswer(model) ? pattern : null),
  };
}

function hasHit(problem, patterns) {
  const found = (pattern, text) => pattern !== null && text.search(pattern) >= 0;
  return (
    found(patterns.question, `${problem.id}\n${problem.question}`) ||
    shownModels().some((model) => found(patterns.answer(model), joined(problem.answers[model].pieces)))
  );
}

function matches(problem, patterns) {
  const { change, outcome, style, text } = filters;
  const after = problem.answers[filters.after.value];
  return (
    (!change.value || changeOf(problem) === change.value) &&
    (!outcome.value || outcomesOf(after).includes(outcome.value)) &&
    (!style.value || after.pieces.some(([, styles]) => styles.includes(style.value))) &&
    (!text.value || hasHit(problem, patterns))
  );
}

// The text from start to end, with its hits marked. A hit may begin or end outside it.
function marked(text, start, end, hits) {
  const nodes = [];
  for (const hit of hits) {
    const [from, to] = [Math.max(start, hit.index), Math.min(end, hit.index + hit[0].length)];
    if (from >= to) continue;
    nodes.push(text.slice(start, from), element("mark", "", [text.slice(from, to)]));
    start = to;
  }
  return [...nodes, text.slice(start, end)];
}

function textBlock(pieces, pattern) {
  const text = joined(pieces);
  const hits = pattern ? [...text.matchAll(pattern)] : [];
  let start = 0;
  const nodes = pieces.flatMap(([piece, styles]) => {
    const own = marked(text, start, start + piece.length, hits);
    start += piece.length;
    if (!styles.length) return own;
    return Object.assign(element("span", `step ${styles[0]}`, own), { title: styles.join(" + ") });
  });
  return element("div", "text", nodes);
}

function answerCard(name, written, pattern) {
  const heading = verdictLine(`${name}: ${outcomesOf(written).join(", ")}`, written);
  return element("div", "", [heading, textBlock(written.pieces, pattern)]);
}

function comparedAnswers(problem) {
  const patterns = search();
  const change = shownModels().length > 1 ? [changeOf(problem)] : [];
  const answers = shownModels().map((model) =>
    answerCard(chosenRun().models[model], problem.answers[model], patterns.answer(model)),
  );
  return problemCard(problem, change, textBlock([[problem.question, []]], patterns.question), answers);
}

function showMore() {
  const cards = matching.slice(list.children.length, list.children.length + PAGE_SIZE).map(comparedAnswers);
  list.append(...cards);
  for (const text of cards.flatMap((card) => [...card.querySelectorAll(".answers .text")])) {
    text.scrollTop = (text.querySelector("mark")?.offsetTop ?? 0) - text.clientHeight / 2;
  }
  more.hidden = list.children.length === matching.length;
  const [kept, total] = [chosenRun().rows.length, chosenRun().total];
  const sampled = kept < total ? `, a random sample of the ${total} tested` : "";
  const listed = more.hidden ? "" : `. The first ${list.children.length} are shown.`;
  count.textContent = `${matching.length} of ${kept} problems${sampled}${listed}`;
}

function applyFilters() {
  const patterns = search();
  matching = chosenRun().rows.filter((problem) => matches(problem, patterns));
  list.replaceChildren();
  showMore();
  history.replaceState(Object.fromEntries(new FormData(form)), "");
}

function offerModels() {
  const { models } = chosenRun();
  offer(filters.before, models, models.length - 2);
  offer(filters.after, models, models.length - 1);
}

// The file may have been written again since, with other runs or models.
function restoreControl(control, saved) {
  const offered = control.options ? [...control.options].some(({ value }) => value === saved) : saved !== undefined;
  if (offered) control.value = saved;
}

// The history holds the filters, so that Back and Reload bring back both the controls and the list.
function restore(saved) {
  restoreControl(filters.run, saved.run);
  offerModels();
  for (const control of filters) restoreControl(control, saved[control.name]);
  applyFilters();
}

offer(filters.run, runs.map(({ name }) => name), 0);
restore(history.state ?? {});
addEventListener("popstate", ({ state }) => (state ? restore(state) : applyFilters()));
addEventListener("pageshow", () => restore(history.state ?? {}));
filters.run.addEventListener("input", offerModels);
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
clear.addEventListener("click", () => {
  for (const name of ["change", "outcome", "style", "text"]) filters[name].value = "";
  filters.scope.selectedIndex = 0;
  applyFilters();
});
