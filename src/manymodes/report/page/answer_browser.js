// Text from models and data reaches the page only as text nodes.
const PAGE_SIZE = 20;
const runs = JSON.parse(document.getElementById("data").textContent);
const [form, list, count, more] = ["filters", "problems", "count", "more"].map((id) => document.getElementById(id));
const filters = form.elements;
let matching = [];

const chosenRun = () => runs[filters.run.value];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function offer(select, names, chosen) {
  select.replaceChildren(...names.map((name, index) => new Option(name, index)));
  select.value = Math.max(0, chosen);
}

function changeOf(problem) {
  const [before, after] = [filters.before, filters.after].map(({ value }) => problem.answers[value].outcome === "right");
  if (before === after) return after ? "still right" : "still wrong";
  return after ? "fixed" : "broken";
}

function shownModels() {
  return [...new Set([filters.before.value, filters.after.value])];
}

function matches(problem) {
  const [change, style, text] = [filters.change.value, filters.style.value, filters.text.value.toLowerCase()];
  const written = (model) => problem.answers[model].pieces.map(([piece]) => piece).join("");
  return (
    (!change || changeOf(problem) === change) &&
    (!style || problem.answers[filters.after.value].pieces.some(([, styles]) => styles.includes(style))) &&
    (!text || [problem.id, problem.question, ...shownModels().map(written)].join("\n").toLowerCase().includes(text))
  );
}

function answerCard(name, { outcome, answer, pieces }) {
  const steps = pieces.map(([text, styles]) =>
    styles.length ? Object.assign(element("mark", styles[0], text), { title: styles.join(" + ") }) : text,
  );
  const verdict = `${name}: ${outcome}` + (answer === null ? "" : ` (${answer})`);
  return element("div", "", element("div", `verdict ${outcome}`, verdict), element("div", "text", ...steps));
}

function problemCard(problem) {
  const heading = [problem.id, changeOf(problem), ...(problem.gold === null ? [] : [`gold: ${problem.gold}`])];
  const answers = shownModels().map((model) => answerCard(chosenRun().models[model], problem.answers[model]));
  return element(
    "article",
    "",
    element("div", "note", heading.join(" · ")),
    element("div", "text", problem.question),
    element("div", "answers", ...answers),
  );
}

function showMore() {
  list.append(...matching.slice(list.children.length, list.children.length + PAGE_SIZE).map(problemCard));
  more.hidden = list.children.length === matching.length;
}

function applyFilters() {
  const { problems, total } = chosenRun();
  matching = problems.filter(matches);
  const sampled = problems.length < total ? `, a random sample of the ${total} tested` : "";
  count.textContent = `${matching.length} of ${problems.length} problems${sampled}`;
  list.replaceChildren();
  showMore();
}

function chooseRun() {
  const { models } = chosenRun();
  offer(filters.before, models, models.length - 2);
  offer(filters.after, models, models.length - 1);
}

offer(filters.run, runs.map(({ name }) => name), 0);
chooseRun();
applyFilters();
filters.run.addEventListener("input", chooseRun);
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
