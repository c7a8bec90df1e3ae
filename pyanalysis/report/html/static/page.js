"use strict";
// The theme, tables and links. These files are joined into one script, and must stay ASCII.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}

function followTheme() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  setTheme(preference.matches);
  preference.addEventListener("change", () => setTheme(preference.matches));
  byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
}

/** Numbers start with the largest, and words with the first. Unknown values always come last. */
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  const isNumeric = cells.some((cell) => "value" in cell.dataset);
  const order = heading.getAttribute("aria-sort");
  const descends = order ? order === "ascending" : isNumeric;
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = cells.map((cell) => ({
    row: cell.parentElement,
    key: isNumeric ? Number(cell.dataset.value) : cell.textContent.trim(),
  }));
  const compare = (a, b) => (isNumeric ? a - b : collator.compare(a, b)) * (descends ? -1 : 1);
  keyed.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || compare(a.key, b.key) || 0);
  body.append(...keyed.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
}

function filterRows(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of byId(input.dataset.table).tBodies[0].rows) {
    const text = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function unfold(button, isOpen) {
  button.setAttribute("aria-expanded", isOpen);
  button.closest("tr").nextElementSibling.hidden = !isOpen;
}

/** Open whatever hides the target of a link. */
function reveal(hash) {
  const target = byId(hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target.matches("tr")) {
    target.hidden = false;
    for (const button of all(".unfold", target)) unfold(button, true);
  }
  target.scrollIntoView();
}

/** A long listing starts at the line that is unfolded, which is its hottest. */
function scrollToUnfolded(profile) {
  for (const listing of all(".listing", profile)) {
    const row = listing.querySelector(".unfold[aria-expanded='true']")?.closest("tr");
    if (row && !listing.scrollTop && row.offsetTop > listing.clientHeight / 2) {
      listing.scrollTop = row.offsetTop - listing.clientHeight / 3;
    }
  }
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function markSection() {
  const links = all("nav a:not(.brand)");
  const current = links.findLast((link) => byId(link.hash.slice(1)).getBoundingClientRect().top < innerHeight / 3);
  for (const link of links) link.ariaCurrent = link === (current ?? links[0]) ? "true" : null;
}

const CLICKS = {
  ".sortable thead th": sortBy,
  ".unfold": (button) => unfold(button, button.getAttribute("aria-expanded") !== "true"),
  ".copy": copy,
  "a[href^='#']": (link) => reveal(link.getAttribute("href")),
};

followTheme();
markSection();
all(".profile[open]").forEach(scrollToUnfolded);
for (const summary of all(".profile > summary")) {
  summary.addEventListener("click", () => requestAnimationFrame(() => scrollToUnfolded(summary.parentElement)));
}
reveal(location.hash);
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("scroll", markSection, { passive: true });
document.addEventListener("input", ({ target }) => target.matches(".filter") && filterRows(target));
document.addEventListener("click", ({ target }) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const found = target.closest(selector);
    if (found) act(found);
  }
});
