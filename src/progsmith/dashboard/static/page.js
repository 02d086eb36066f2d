// Draws the charts, keeps a live page up to date, and pages the samples of a report.
"use strict";

const SAMPLES_PER_PAGE = 10;
const RETRY_MS = 5000;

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
    ...layout,
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
    font: { family: style.fontFamily, size: 12, color: colour("muted") },
    colorway: ["#4f7fe0", "#e58e26", "#35a37c", "#a575d9", "#d9679f", "#2fa7c0", "#a3982f", "#98a1b0"],
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    showlegend: traces > 1,
    legend: { orientation: "h", x: 0, y: 1.04, yanchor: "bottom" },
    uirevision: "keep the zoom",
  };
}

async function drawCharts() {
  const charts = document.querySelectorAll(".chart");
  if (charts.length) await loadPlotly();
  for (const chart of charts) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    const isNew = !chart.data;
    const options = { displayModeBar: false, responsive: true };
    await Plotly.react(chart, data, themed(layout, data.length), options);
    if (isNew) {
      chart.on("plotly_click", ({ points }) => {
        if (points[0].customdata) location.assign(points[0].customdata);
      });
    }
  }
}

// What the server last sent for each live part. The page's own copy changes as it is used.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((p) => [p.id, p.innerHTML]));

// Returns whether the part had changed. Zooms, open details and scroll positions stay.
function updatePart(fresh) {
  if (sent.get(fresh.id) === fresh.innerHTML) return false;
  sent.set(fresh.id, fresh.innerHTML);
  const scrolled = [];
  for (const element of fresh.querySelectorAll("[id]")) {
    const old = document.getElementById(element.id);
    if (old?.matches(".chart")) {
      old.dataset.figure = element.dataset.figure;
      element.replaceWith(old);
    } else if (old) {
      element.open = old.open;
      scrolled.push([element, old.scrollLeft, old.scrollTop]);
    }
  }
  document.getElementById(fresh.id).replaceWith(fresh);
  for (const [element, left, top] of scrolled) element.scrollTo(left, top);
  return true;
}

async function refresh() {
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const parts = [...page.querySelectorAll("[data-live]")];
  if (parts.map((part) => part.id).join() !== [...sent.keys()].join()) location.reload();
  else if (parts.filter(updatePart).length) await drawCharts();
  return Number(page.body.dataset.refresh);
}

async function keepFresh() {
  const lost = document.getElementById("lost");
  for (let wait = Number(document.body.dataset.refresh); wait; ) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden) continue;
    try {
      wait = await refresh();
      lost.hidden = true;
    } catch {
      wait = RETRY_MS;
      lost.hidden = false;
    }
  }
}

function paginate(list) {
  const cards = [...list.querySelectorAll(".sample")];
  const search = list.querySelector("input");
  const [previous, next] = list.querySelectorAll("[data-turn]");
  let page = 0;
  function show() {
    const query = search.value.toLowerCase();
    const found = cards.filter((card) =>
      card.querySelector(".pair > div").textContent.toLowerCase().includes(query),
    );
    const shown = found.slice(page * SAMPLES_PER_PAGE, (page + 1) * SAMPLES_PER_PAGE);
    const pages = Math.ceil(found.length / SAMPLES_PER_PAGE);
    for (const card of cards) card.hidden = !shown.includes(card);
    previous.disabled = page === 0;
    next.disabled = page + 1 >= pages;
    previous.nextSibling.textContent = pages ? `Page ${page + 1} of ${pages}` : "No match";
  }
  search.addEventListener("input", () => {
    page = 0;
    show();
  });
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      page += Number(button.dataset.turn);
      show();
      list.scrollIntoView();
    });
  }
  show();
}

for (const select of document.querySelectorAll("form select")) {
  select.addEventListener("change", () => select.form.submit());
}
document.querySelectorAll("[data-paged]").forEach(paginate);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
drawCharts();
keepFresh();
