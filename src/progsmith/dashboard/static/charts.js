// Draws the charts.
"use strict";

const LEAST_TICKS = 4;

let plotly;

// The library is large, so only a page with charts loads it. A report has it inline.
function loadPlotly() {
  plotly ??= new Promise((resolve) => {
    if (window.Plotly) return resolve();
    const script = Object.assign(document.createElement("script"), { src: "/assets/plotly.js" });
    script.addEventListener("load", resolve);
    document.head.append(script);
  });
  return plotly;
}

function themed(layout, traces) {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const axis = (own) => ({ gridcolor: colour("line"), zeroline: false, automargin: true, ...own });
  return {
    showlegend: traces > 1,
    ...layout,
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
    font: { family: style.fontFamily, size: 12, color: colour("muted") },
    colorway: ["#4f7fe0", "#e58e26", "#35a37c", "#a575d9", "#d9679f", "#2fa7c0", "#a3982f", "#98a1b0"],
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.04, yanchor: "bottom" },
    hoverlabel: { align: "left" },
    uirevision: "keep the zoom",
  };
}

// Round counts between two that are shown: the sparsest series that has enough of them.
function countsBetween(low, high, room) {
  const within = (count) => low <= count && count <= high;
  for (const factors of [[1], [1, 3], [1, 2, 5]]) {
    const decades = Array.from({ length: 16 }, (_, power) => factors.map((f) => f * 10 ** power));
    const counts = [0, ...decades.flat()].filter(within);
    if (counts.length >= LEAST_TICKS + room) return counts;
    if (factors.length === 3 && counts.length >= LEAST_TICKS) return counts;
  }
  const size = Math.max((high - low) / (LEAST_TICKS + 1), 1);
  const decade = 10 ** Math.floor(Math.log10(size));
  const step = [1, 2, 5, 10].find((factor) => factor * decade >= size) * decade;
  const first = Math.ceil(Math.max(low, 0) / step);
  return Array.from({ length: LEAST_TICKS + 2 }, (_, n) => (first + n) * step).filter(within);
}

// The axes hold log(1 + count), for which the library cannot choose ticks.
async function placeTicks(chart) {
  const changes = {};
  for (const name of ["xaxis", "yaxis"]) {
    const { range, tickvals } = chart.layout[name];
    let counts = countsBetween(...range.map(Math.expm1), chart.clientWidth > 600 ? 2 : 0);
    if (!counts.length) {
      // The zoom lies between two whole numbers, so it widens to the nearer one.
      counts = [Math.max(Math.round(Math.expm1(range[0])), 0)];
      const [at, margin] = [Math.log1p(counts[0]), (range[1] - range[0]) / 10];
      changes[`${name}.range`] = [Math.min(range[0], at - margin), Math.max(range[1], at + margin)];
    }
    if (String(counts.map(Math.log1p)) !== String(tickvals)) {
      changes[`${name}.tickvals`] = counts.map(Math.log1p);
      changes[`${name}.ticktext`] = counts.map((count) => count.toLocaleString("en"));
    }
  }
  if (Object.keys(changes).length) await Plotly.relayout(chart, changes);
}

// An address is a page, or in a report the id of a template that holds the program.
function openProgram(address) {
  if (!address.startsWith("#")) return location.assign(address);
  const dialog = document.querySelector("dialog");
  const program = document.getElementById(address.slice(1)).content.cloneNode(true);
  dialog.querySelector("div").replaceChildren(program);
  dialog.showModal();
}

async function drawChart(chart) {
  const { data, layout, whole_range: wholeRange } = JSON.parse(chart.dataset.figure);
  const card = chart.closest(".card");
  const isWhole = Boolean(card.querySelector(".range input")?.checked);
  layout.yaxis = { ...(isWhole ? wholeRange : layout.yaxis), uirevision: `whole: ${isWhole}` };
  const isNew = !chart.data;
  const options = { displayModeBar: false, responsive: true, showTips: false };
  await Plotly.react(chart, data, themed(layout, data.length), options);
  if (layout.meta?.log1p) await placeTicks(chart);
  if (isNew && layout.meta?.log1p) {
    chart.on("plotly_relayout", () => placeTicks(chart));
    chart.on("plotly_click", ({ points }) => openProgram(points[0].customdata));
    chart.on("plotly_hover", () => chart.classList.add("pointing"));
    chart.on("plotly_unhover", () => chart.classList.remove("pointing"));
  }
}

async function drawCharts() {
  const charts = document.querySelectorAll(".chart");
  if (charts.length) await loadPlotly();
  for (const chart of charts) await drawChart(chart);
}
