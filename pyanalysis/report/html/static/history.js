// Links within the page, and Back. A link opens what hides its target, which moves all that lies below. So the
// history keeps an element that the reader saw and its height in the window, and not only a distance from the top.

const places = new Map();

function reveal(hash) {
  const target = byId(hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target.matches("tr")) {
    if (target.hidden) clearFilter(target.closest("table"));
    for (const button of all(".unfold", target)) unfold(button, true);
  }
  if (target.matches(".profile")) scrollToUnfolded(target);
  target.scrollIntoView();
  history.replaceState({}, "");
}

/** Go to `hash` in a new entry of the history, also if the address has it already. */
function follow(control, hash) {
  const seen = control.closest("nav") ? document.elementFromPoint(innerWidth / 2, innerHeight / 2) : control;
  const place = `${performance.timeOrigin} ${places.size}`;
  places.set(place, { control, seen, top: seen.getBoundingClientRect().top });
  history.replaceState({ place }, "");
  if (location.hash === hash) history.pushState(null, "", hash);
  else location.hash = hash;
  reveal(hash);
}

function goBack(place) {
  filterAll();
  if (!places.has(place)) return;
  const { control, seen, top } = places.get(place);
  if (seen.checkVisibility()) scrollBy(0, seen.getBoundingClientRect().top - top);
  control.focus({ preventScroll: true });
  history.replaceState({}, "");
}

CLICKS["a[href^='#']:not([data-locate])"] = (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  follow(link, link.getAttribute("href"));
};

// An entry without a state is new. The browser puts back its own idea of the place and of the boxes after `popstate`.
reveal(location.hash);
addEventListener("hashchange", () => history.state || reveal(location.hash));
addEventListener("popstate", ({ state }) => state && requestAnimationFrame(() => goBack(state.place)));
addEventListener("pageshow", () => requestAnimationFrame(filterAll));
