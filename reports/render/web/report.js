// Series toggles, values under the pointer, and sorting. The page is whole without them.

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
const spot = document.createElementNS("http://www.w3.org/2000/svg", "circle");
spot.setAttribute("class", "spot");
spot.setAttribute("r", "6");

/** A point further from the pointer than this, in the chart's units, is not meant. */
const REACH = 70;

function hideTip() {
  tip.hidden = true;
  spot.remove();
}

/**
 * @param {SVGSVGElement} chart
 * @param {DOMPoint} pointer
 */
function nearestPoint(chart, pointer) {
  const groups = /** @type {NodeListOf<SVGGElement>} */ (chart.querySelectorAll("g[data-tips]:not(.off)"));
  const points = [...groups].flatMap(({ dataset }) =>
    (dataset.tips ?? "").split(";").map((entry) => {
      const [x, y, text] = entry.split("|");
      return { x, y, text, series: dataset.series, distance: Math.hypot(Number(x) - pointer.x, Number(y) - pointer.y) };
    }),
  );
  return points.filter(({ distance }) => distance < REACH).sort((a, b) => a.distance - b.distance)[0];
}

/**
 * @param {HTMLElement} figure
 * @param {SVGSVGElement} chart
 * @param {PointerEvent} event
 */
function showTip(figure, chart, { clientX, clientY }) {
  const point = nearestPoint(chart, new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM()?.inverse()));
  if (!point) {
    hideTip();
    return;
  }
  tip.textContent = `${figure.querySelector(`button[data-series="${point.series}"]`)?.textContent}\n${point.text}`;
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(4, clientY - tip.offsetHeight - 14)}px`;
  spot.setAttribute("cx", point.x ?? "0");
  spot.setAttribute("cy", point.y ?? "0");
  chart.append(spot);
}

/** @param {HTMLTableCellElement} header */
function sortBy(header) {
  const body = header.closest("table")?.tBodies[0];
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  const collator = new Intl.Collator("en", { numeric: true });
  /** @param {HTMLTableRowElement} row */
  const key = (row) => {
    const cell = row.cells[header.cellIndex];
    return { number: Number(cell?.dataset.value ?? NaN), text: cell?.textContent ?? "" };
  };
  const rows = [...(body?.rows ?? [])].map((row) => ({ row, ...key(row) }));
  // Cells without a figure go last, whichever way the others run.
  rows.sort(
    (a, b) =>
      Number(isNaN(a.number)) - Number(isNaN(b.number)) ||
      direction * (isNaN(a.number) ? collator.compare(a.text, b.text) : a.number - b.number),
  );
  body?.append(...rows.map(({ row }) => row));
  header.parentElement?.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.ariaSort = direction > 0 ? "ascending" : "descending";
}

for (const figure of document.querySelectorAll("figure")) {
  for (const button of figure.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      const hides = button.ariaPressed === "true";
      button.ariaPressed = String(!hides);
      figure.querySelectorAll(`g[data-series="${button.dataset.series}"]`).forEach((it) => it.classList.toggle("off", hides));
    });
  }
  for (const chart of /** @type {NodeListOf<SVGSVGElement>} */ (figure.querySelectorAll("svg[role=img]"))) {
    chart.addEventListener("pointermove", (event) => showTip(figure, chart, event));
    chart.addEventListener("pointerdown", (event) => showTip(figure, chart, event));
    // A finger leaves as soon as it has tapped.
    chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
  }
}
addEventListener("scroll", hideTip);
document.querySelectorAll("th").forEach((header) => header.addEventListener("click", () => sortBy(header)));
