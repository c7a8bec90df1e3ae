({
  dotTargets() {
    const points = [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.1], [0.5, 0.9]];
    return all(".dot circle").filter((one) => one.getBoundingClientRect().width).map((one) => {
      one.scrollIntoView({ block: "center" });
      const { x, y, width } = one.getBoundingClientRect();
      const under = points.map(([a, b]) => document.elementFromPoint(x + a * width, y + b * width).closest("a"));
      return under.every((link) => link === one.parentElement) && under[0].getAttribute("href").slice(1);
    });
  },

  faults() {
    all("details").forEach((one) => (one.open = true));
    all(".unfold").forEach((one) => unfold(one, true));
    const [faults, page] = [new Set(), document.documentElement];
    const box = (one) => one.getBoundingClientRect();
    const isOutside = (one, outer) => box(one).left < box(outer).left - 1 || box(one).right > box(outer).right + 1;
    const check = (fault, selector, isWrong) => {
      for (const one of all(selector)) {
        if (box(one).width && isWrong(one)) faults.add(`${fault}: ${one.textContent.trim().slice(0, 60)}`);
      }
    };
    check("wider than the window", "html", (one) => one.scrollWidth > innerWidth);
    check("outside the top bar", "nav > *", (one) => isOutside(one, page) || box(one).bottom > box(one.parentElement).bottom);
    check("covers a link's target", "nav", (one) => box(one).height > parseInt(getComputedStyle(page).scrollPaddingTop));
    check("too small", "svg text", (one) => parseFloat(getComputedStyle(one).fontSize) * one.getScreenCTM().a < 10);
    check("cut off", "svg text", (one) => isOutside(one, one.closest("svg")));
    for (const scrollLeft of [0, 9999]) {
      all(".scroller").forEach((one) => (one.scrollLeft = scrollLeft));
      check("out of view", ".wave, .segment, .banks, .figures tbody th", (one) => isOutside(one, one.closest(".scroller")));
    }
    check("no room for figures", ".figures tbody th", (one) => {
      const scroller = one.closest(".scroller");
      return scroller.scrollLeft && box(one).width > 0.6 * box(scroller).width;
    });
    return [...faults];
  },
})
