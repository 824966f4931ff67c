// Draws each chart at the width that it has, and shows exact values under the pointer.
const look = JSON.parse(document.getElementById("look").textContent);
const tip = document.getElementById("tip");
const TIP_GAP = 14;
const drawn = new Map();

function showTip(event, text) {
  tip.hidden = !text;
  tip.textContent = text ?? "";
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(event.clientX + TIP_GAP, clientWidth - tip.offsetWidth);
  const top = Math.min(event.clientY + TIP_GAP, clientHeight - tip.offsetHeight);
  tip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

function hideTip() {
  tip.hidden = true;
}

function nearest(steps, wanted) {
  return steps.reduce((best, step) => (Math.abs(step - wanted) < Math.abs(best - wanted) ? step : best));
}

const loggedLines = (spec) => spec.layer[0].data.values;

function valuesAt(spec, step) {
  const written = (value) => (spec.usermeta.percent ? `${Number((value * 100).toPrecision(4))}%` : value);
  const lines = loggedLines(spec)
    .filter((line) => line.step.includes(step))
    .map((line) => `${line.series}: ${written(line.value[line.step.indexOf(step)])}`);
  return [`Step ${step}`, ...lines].join("\n");
}

// A long curve has more steps than pixels, so the arrow keys move by one step.
function followCurves(holder, view, spec) {
  const steps = [...new Set(loggedLines(spec).flatMap((line) => line.step))].sort((a, b) => a - b);
  const plotLeft = () => holder.getBoundingClientRect().left + view.padding().left + view.origin()[0];
  let current = steps[0];
  holder.tabIndex = 0;
  holder.onblur = hideTip;
  holder.onpointermove = holder.onpointerdown = (event) => {
    current = nearest(steps, view.scale("x").invert(event.clientX - plotLeft()));
    showTip(event, valuesAt(spec, current));
  };
  holder.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    current = steps[steps.indexOf(current) + move] ?? current;
    const place = { clientX: plotLeft() + view.scale("x")(current), clientY: holder.getBoundingClientRect().top };
    showTip(place, valuesAt(spec, current));
  };
}

function dimOthers(figure) {
  const chosen = figure.querySelector("[aria-pressed=true]")?.value;
  for (const mark of figure.querySelectorAll(".role-mark > *")) {
    const series = mark.__data__?.datum?.series;
    mark.classList.toggle("dimmed", Boolean(chosen && series && series !== chosen));
  }
}

async function draw(chart) {
  const width = chart.checkVisibility() && chart.clientWidth;
  if (!width || drawn.get(chart)?.width === width) return;
  drawn.get(chart)?.view?.finalize();
  const state = { width };
  drawn.set(chart, state);

  const [source, holder] = chart.children;
  const spec = JSON.parse(source.textContent);
  const isCurves = "usermeta" in spec;
  const sized = { ...spec, width, background: null, autosize: { type: "fit-x", contains: "padding" } };
  const { view } = await vegaEmbed(holder, sized, {
    mode: "vega-lite",
    renderer: "svg",
    actions: false,
    ast: true, // The page's security policy forbids eval.
    config: { ...look, legend: { disable: true }, title: { ...look.title, limit: width - 10 } },
    tooltip: !isCurves && ((_handler, event, _item, text) => (text ? showTip(event, text) : hideTip())),
  });
  state.view = view;
  if (isCurves) followCurves(holder, view, spec);
  else holder.onpointerdown = (event) => showTip(event, event.target.__data__?.tooltip);
  dimOthers(chart.closest("figure"));
}

const charts = document.querySelectorAll(".chart");
addEventListener("layout", () => charts.forEach(draw));
addEventListener("scroll", hideTip);
for (const chart of charts) {
  // A finger leaves as soon as it is lifted.
  chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
}

for (const button of document.querySelectorAll(".legend button")) {
  button.addEventListener("click", () => {
    const choosing = button.ariaPressed !== "true";
    for (const each of button.parentElement.children) each.ariaPressed = choosing && each === button;
    dimOthers(button.closest("figure"));
  });
}
