// Draws the figures that the server wrote into the analysis. Reports carry a copy of this file.

const CONFIG = { responsive: true, displayModeBar: false, showTips: false };
const chartsIn = (root) => [...root.querySelectorAll(".chart")];

/** `onPick` gets the address in Review of a bar that is clicked. */
export function drawCharts(root, onPick) {
  async function draw(chart) {
    await Plotly.newPlot(chart, { ...JSON.parse(chart.dataset.figure), config: CONFIG });
    if (!onPick || !chart.data.some((trace) => trace.customdata?.length)) return;
    chart.classList.add("linked");
    chart.on("plotly_click", ({ points: [bar] }) => onPick(bar.customdata));
  }
  return Promise.all(chartsIn(root).map(draw));
}

/** The figures can be replaced before the library has arrived. */
export function removeCharts(root) {
  for (const chart of chartsIn(root)) globalThis.Plotly?.purge(chart);
}

// Paper is narrower than the screen, and printing does not wait for Plotly's own resizing.
const PAPER_WIDTH = "680px";
for (const [event, width] of [["beforeprint", PAPER_WIDTH], ["afterprint", ""]]) {
  addEventListener(event, () => {
    document.querySelector("main").style.width = width;
    for (const chart of chartsIn(document).filter((each) => each.offsetWidth)) {
      Plotly.relayout(chart, { width: width ? chart.offsetWidth : null, height: chart.offsetHeight });
    }
  });
}
