// Keeps a live page up to date, brings errors and matches into sight, and pages a report's samples.
"use strict";

const SAMPLES_PER_PAGE = 10;
const RETRY_MS = 5000;

// Scrolls each box of code, but not the page, to its first error or match.
function reveal(root) {
  for (const box of root.querySelectorAll(".code")) {
    const found = [":target", "mark", "[data-first]"].map((s) => box.querySelector(s)).find(Boolean);
    const top = found && found.getBoundingClientRect().top - box.getBoundingClientRect().top;
    box.scrollTop = found ? box.scrollTop + top - Math.min(box.clientHeight / 4, 80) : 0;
  }
}

// What the server last sent for each live part. The page's own copy changes as it is used.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((p) => [p.id, p.innerHTML]));

// Returns whether the part had changed. Zooms, open details, ticked boxes and scrolling stay.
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
      Object.assign(element, { open: old.open, checked: old.checked });
      scrolled.push([element, old.scrollLeft, old.scrollTop]);
    }
  }
  document.getElementById(fresh.id).replaceWith(fresh);
  reveal(fresh);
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

// Marks the query in an element's text, in place of any earlier one. Colours may split a match.
function mark(element, pattern) {
  for (const old of element.querySelectorAll("mark")) old.replaceWith(...old.childNodes);
  element.normalize();
  if (!pattern) return;
  const matches = [...element.textContent.matchAll(pattern)].reverse();
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
    nodes.push([walker.currentNode, at, at + walker.currentNode.length]);
  }
  for (const [node, start, end] of nodes) {
    for (const match of matches.filter((m) => m.index < end && m.index + m[0].length > start)) {
      const range = new Range();
      range.setStart(node, Math.max(match.index - start, 0));
      range.setEnd(node, Math.min(match.index + match[0].length, end) - start);
      range.surroundContents(document.createElement("mark"));
    }
  }
}

function paginate(list) {
  const cards = [...list.querySelectorAll(".sample")];
  const search = list.querySelector("input");
  const [previous, next] = list.querySelectorAll("[data-turn]");
  let page = 0;
  function show() {
    const query = search.value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(query, "gi");
    const searched = (card) => [...card.querySelectorAll(".own .name, .own code")];
    const found = cards.filter(
      (card) => !query || searched(card).some((part) => part.textContent.search(pattern) >= 0),
    );
    const shown = found.slice(page * SAMPLES_PER_PAGE, (page + 1) * SAMPLES_PER_PAGE);
    const pages = Math.ceil(found.length / SAMPLES_PER_PAGE);
    for (const card of cards) card.hidden = !shown.includes(card);
    for (const card of shown) {
      for (const part of searched(card)) mark(part, query && pattern);
      reveal(card);
    }
    const tally = `${found.length} match${found.length === 1 ? "" : "es"}`;
    list.querySelector("output").textContent = query && tally;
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

function openTarget() {
  const target = document.querySelector(":target");
  if (!target?.closest("details")) return;
  target.closest("details").open = true;
  target.scrollIntoView();
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("form select")) target.form.submit();
  if (target.matches(".range input")) drawChart(target.closest(".card").querySelector(".chart"));
});
document.addEventListener("toggle", ({ target }) => reveal(target), true);
// Going back restores the controls as they were left, which is not what the page lists.
addEventListener("pageshow", () => [...document.forms].forEach((form) => form.reset()));
addEventListener("hashchange", openTarget);
addEventListener("load", () => reveal(document));
openTarget();
document.querySelectorAll("[data-paged]").forEach(paginate);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
drawCharts();
keepFresh();
