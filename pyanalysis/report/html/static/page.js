"use strict";
// The theme and the tables. These files are joined into one script, and must stay ASCII.

const THEME_KEY = "clprof-theme";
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

/** A browser may refuse storage to a file. The choice then lasts as long as the page. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** A reader who switches back to the system's theme follows the system again. */
function followTheme() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  const apply = () => setTheme(chosen ? chosen === "dark" : preference.matches);
  apply();
  preference.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    const isDark = document.documentElement.dataset.theme !== "dark";
    chosen = isDark === preference.matches ? null : isDark ? "dark" : "light";
    withStorage((storage) => (chosen ? storage.setItem(THEME_KEY, chosen) : storage.removeItem(THEME_KEY)));
    apply();
  });
}

/** What a cell says, with all the options of its build and without its controls. */
function wordsOf(cell) {
  const words = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.matches("button")) return "";
    return node.matches(".variant[title]") ? node.title : [...node.childNodes].map(words).join(" ");
  };
  return words(cell).replace(/\s+/g, " ").trim();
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
    key: isNumeric ? Number(cell.dataset.value) : wordsOf(cell),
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
    const text = wordsOf(row.cells[0]).toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function filterAll() {
  all(".filter").forEach(filterRows);
}

function clearFilter(table) {
  const input = all(".filter").find((one) => one.dataset.table === table.id);
  input.value = "";
  filterRows(input);
}

/** A dot of the roofline and its entry in the key light up together. */
function pairUp({ target }) {
  const link = target.closest?.(".keyed a");
  for (const one of all(".keyed .paired")) one.classList.remove("paired");
  for (const one of link ? all("a", link.closest(".keyed")) : []) {
    if (one.getAttribute("href") === link.getAttribute("href")) one.classList.add("paired");
  }
}

function unfold(button, isOpen) {
  button.setAttribute("aria-expanded", isOpen);
  button.closest("tr").nextElementSibling.hidden = !isOpen;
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
};

followTheme();
markSection();
all(".profile[open]").forEach(scrollToUnfolded);
for (const summary of all(".profile > summary")) {
  summary.addEventListener("click", () => requestAnimationFrame(() => scrollToUnfolded(summary.parentElement)));
}
for (const keyed of all(".keyed")) {
  for (const type of ["pointerover", "pointerleave", "focusin"]) keyed.addEventListener(type, pairUp);
}
addEventListener("scroll", markSection, { passive: true });
document.addEventListener("input", ({ target }) => target.matches(".filter") && filterRows(target));
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const found = event.target.closest(selector);
    if (found) act(found, event);
  }
});
