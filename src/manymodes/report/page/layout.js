// Fits tables and charts to the width of the screen or of the paper.
function layOut() {
  for (const table of document.querySelectorAll("table")) {
    if (!table.checkVisibility()) continue;
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
  }
  dispatchEvent(new Event("layout"));
}

let openedForPrint = [];

addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("section details:not([open])")];
  for (const fold of openedForPrint) fold.open = true;
  document.body.classList.add("printing");
  layOut();
});

addEventListener("afterprint", () => {
  for (const fold of openedForPrint) fold.open = false;
  document.body.classList.remove("printing");
  layOut();
});

document.addEventListener("toggle", layOut, { capture: true });
new ResizeObserver(() => requestAnimationFrame(layOut)).observe(document.querySelector("header"));
layOut();
