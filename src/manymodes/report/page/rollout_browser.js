// GRPO's groups, one step at a time. It builds on browsing.js.
function rolloutCard(rollout) {
  return element("div", "", [
    verdictLine(rollout.outcome, rollout),
    element("div", "note", [`reward ${rollout.reward} · advantage ${rollout.advantage}`]),
    element("div", "text", [rollout.text]),
  ]);
}

function groupCard(group) {
  const question = element("div", "text", [group.question]);
  const card = problemCard(group, group.tied ? ["tied"] : [], question, group.rollouts.map(rolloutCard));
  card.classList.toggle("tied", group.tied);
  return card;
}

function describeStep(step, kept, shown) {
  const stored = kept[0].storedInStep;
  const remarks = [
    `Step ${step}: ${shown.length} of ${stored} stored groups`,
    shown.length < kept.length && `${kept.length - shown.length} hidden as tied`,
    kept.length < stored && `${stored - kept.length} left out of this file`,
  ];
  return `${remarks.filter(Boolean).join(", ")}.`;
}

function browse(form, runs) {
  const { trained, previous, step, next, hideTied } = form.elements;
  const [list, count] = ["groups", "group-count"].map((id) => document.getElementById(id));
  const isShown = (group) => !(hideTied.checked && group.tied);
  let [earlier, later] = [];

  function show() {
    const { rows } = runs[trained.value];
    const steps = [...new Set(rows.filter(isShown).map((group) => group.step))];
    const wanted = step.value === "" ? steps[0] : step.valueAsNumber;
    const current = steps.toSorted((a, b) => Math.abs(a - wanted) - Math.abs(b - wanted))[0];
    [earlier, later] = [steps.findLast((each) => each < current), steps.find((each) => each > current)];
    [previous.disabled, next.disabled] = [earlier === undefined, later === undefined];

    const kept = rows.filter((group) => group.step === current);
    const shown = kept.filter(isShown);
    const missing = current === wanted ? "" : `Step ${wanted} has no groups to show, so this is the nearest. `;
    count.textContent = shown.length ? missing + describeStep(current, kept, shown) : "There are no groups to show.";
    list.replaceChildren(...shown.map(groupCard));
  }

  function goTo(number) {
    step.value = number ?? "";
    show();
  }

  offer(trained, runs.map(({ name }) => name), 0);
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  previous.addEventListener("click", () => goTo(earlier));
  next.addEventListener("click", () => goTo(later));
  goTo(runs[0].rows[0]?.step);
}

const form = document.getElementById("steps");
if (form) browse(form, await unpackedRuns("packed-rollouts"));
