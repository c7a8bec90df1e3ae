// Zooming, panning, finding and selecting in the timeline, by pointer and by keyboard.

const NARROWEST_NS = 50;
const REACH_PIXELS = 4;
const SCROLL_PAUSE_MS = 400;

function button(text, act) {
  const made = element("button", text);
  made.addEventListener("click", act);
  return made;
}

/** The profile of that launch, or else of its shape. Without one, the row of its shape or of its kernel. */
function figuresOf({ kernel, shape }, launch) {
  const alike = all("[data-shape]").filter(({ dataset }) => dataset.kernel === kernel && dataset.shape === shape);
  const profiles = alike.filter((one) => one.matches(".profile"));
  return profiles.find(({ dataset }) => +dataset.launch === launch) ?? profiles[0] ?? alike[0] ?? byId(`kernel-${kernel}`);
}

class Timeline {
  constructor(spans) {
    const [from, to] = spans.extent(spans.lanes);
    const whole = [Math.min(from, 0), Math.max(to * 1.002, NARROWEST_NS)];
    this.spans = spans;
    this.view = { whole, selected: -1, partner: -1, wanted: null, marquee: null };
    this.painter = new Painter(spans, this.view);
    this.show(...whole);
    this.painter.draw();
    this.listenToPointer(byId("plot"));
    this.listenToWheel(byId("plot"));
    this.listenToKeys(byId("plot"));
    this.listenToControls();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.painter.width) this.painter.draw();
    });
  }

  show(from, to) {
    const { view } = this;
    const length = Math.min(Math.max(to - from, NARROWEST_NS), view.whole[1] - view.whole[0]);
    view.from = Math.min(Math.max((from + to - length) / 2, view.whole[0]), view.whole[1] - length);
    view.to = view.from + length;
    const [start, end] = [view.from, view.to].map((time) => spellMoment(time, length / 100, view.to));
    byId("window").value = `${spellTime(length)}, from ${start} to ${end}`;
    this.redraw();
  }

  fit(from, to, margin) {
    const room = Math.max(to - from, 200) * margin;
    this.show(from - room, to + room);
  }

  fitSelection() {
    const { selected } = this.view;
    if (selected >= 0) this.fit(this.spans.start[selected], this.spans.end[selected], 1);
  }

  /** By default about the selection, if that is in view. */
  zoom(factor, about) {
    const { from, to, selected } = this.view;
    const middle = (this.spans.start[selected] + this.spans.end[selected]) / 2;
    about ??= middle > from && middle < to ? middle : (from + to) / 2;
    factor = Math.max(factor, NARROWEST_NS / (to - from));
    this.show(about - (about - from) * factor, about + (to - about) * factor);
  }

  pan(ns) {
    this.show(this.view.from + ns, this.view.to + ns);
  }

  select(span) {
    Object.assign(this.view, { selected: span, partner: span < 0 ? -1 : this.spans.partner(span) });
    byId("selection").replaceChildren(...(span < 0 ? [] : this.describe(span)));
    this.redraw();
  }

  /** Select a span and bring it into view. */
  visit(span) {
    if (span < 0) return;
    const { spans, view } = this;
    this.select(span);
    this.painter.scrollTo(spans.laneOf(span));
    if (spans.end[span] < view.from || spans.start[span] > view.to) this.pan(spans.start[span] - (view.from + view.to) / 2);
    if (document.activeElement === document.body) byId("plot").focus({ preventScroll: true });
  }

  name(span) {
    const others = this.spans.others[span];
    return this.spans.labelOf(span).name + (others ? ` and ${others.toLocaleString("en")} more` : "");
  }

  *facts(span) {
    const { spans, view } = this;
    const [label, lane, number] = [spans.labelOf(span), spans.laneOf(span), spans.number[span]];
    const busy = spans.busyBetween(span, span + 1);
    const isTimed = !(lane.isQueue && label.problem);
    yield ["Where", lane.isQueue ? `${lane.title}, ${lane.remark}` : lane.title];
    yield [isTimed ? "Start" : "Enqueued", spellMoment(spans.start[span], Math.min(busy / 10, 1000))];
    if (isTimed) yield [spans.others[span] ? "Their time" : "Duration", spellTime(busy)];
    if (label.problem) yield [label.kind === "call" ? "Result" : "State", label.problem];
    if (spans.others[span]) return;
    if (label.shape) yield ["Shape", label.shape];
    if (label.kernel) yield ["Launch", `${number}`];
    if (label.variant) yield ["Variant", label.variant];
    if (lane.isQueue && !label.kernel && number >= 0) {
      yield ["Size", spellBytes(number)];
      if (busy && !label.kind.endsWith("map")) yield ["Rate", spellRate((number * 1e9) / busy)];
    }
    if (isTimed && lane.isQueue && view.partner >= 0 && !spans.others[view.partner]) {
      yield ["After its call began", spellTime(spans.start[span] - spans.start[view.partner])];
    }
  }

  describe(span) {
    const { spans, view } = this;
    const label = spans.labelOf(span);
    const facts = element("div", ...[...this.facts(span)].map(([name, value]) => element("div", element("small", name), value)));
    facts.className = "facts";
    const parts = [element("b", this.name(span)), facts];
    if (label.kind === "call" && spans.number[span] >= 0) parts.push(element("code", spans.texts[spans.number[span]]));
    parts.push(button("Zoom to it", () => this.fitSelection()));
    if (view.partner >= 0) {
      const relation = label.kind === "call" ? "Its command" : "Its call";
      parts.push(button(`${relation}: ${this.name(view.partner)}`, () => this.visit(view.partner)));
    }
    const figures = label.kernel && figuresOf(label, spans.others[span] ? -1 : spans.number[span]);
    if (figures) parts.push(Object.assign(element("a", "This kernel's figures"), { href: `#${figures.id}` }));
    return parts;
  }

  spanAt({ offsetX, offsetY }) {
    const { painter, spans } = this;
    const lane = painter.laneAt(offsetY);
    if (!lane || offsetX < painter.gutter) return -1;
    const time = painter.timeAt(offsetX);
    const span = spans.nearest(lane, time);
    return spans.distance(span, time) <= REACH_PIXELS * painter.nsPerPixel ? span : -1;
  }

  hover(event) {
    const [span, tooltip] = [this.spanAt(event), byId("tooltip")];
    tooltip.hidden = span < 0;
    event.target.style.cursor = span < 0 ? "" : "pointer";
    if (span < 0) return;
    const busy = this.spans.busyBetween(span, span + 1);
    tooltip.textContent = [this.name(span), busy && spellTime(busy), this.spans.labelOf(span).problem].filter(Boolean).join(", ");
    tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24)}px`;
    tooltip.style.top = `${event.clientY + 16}px`;
  }

  listenToPointer(plot) {
    const { painter, view } = this;
    let drag = null;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      drag = { x: event.offsetX, time: painter.timeAt(event.offsetX), marks: event.shiftKey || event.offsetY < RULER };
      plot.setPointerCapture(event.pointerId);
    });
    plot.addEventListener("pointermove", (event) => {
      if (!drag) return this.hover(event);
      drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > REACH_PIXELS;
      if (!drag.hasMoved) return;
      const time = painter.timeAt(event.offsetX);
      byId("tooltip").hidden = true;
      if (drag.marks) view.marquee = [Math.min(drag.time, time), Math.max(drag.time, time)];
      this.pan(drag.marks ? 0 : drag.time - time);
    });
    plot.addEventListener("pointerup", (event) => {
      if (view.marquee) this.show(...view.marquee);
      else if (drag && !drag.hasMoved) this.select(this.spanAt(event));
    });
    plot.addEventListener("lostpointercapture", () => (drag = view.marquee = null));
    plot.addEventListener("pointerleave", () => (byId("tooltip").hidden = true));
    plot.addEventListener("dblclick", (event) => (view.selected < 0 ? this.zoom(0.25, painter.timeAt(event.offsetX)) : this.fitSelection()));
  }

  /** The wheel scrolls as usual over the titles, while the page is moving, and when there is no more to zoom out to. */
  listenToWheel(plot) {
    const { painter, view } = this;
    let scrolledAt = -Infinity;
    addEventListener("wheel", (event) => event.defaultPrevented || (scrolledAt = event.timeStamp), { passive: true });
    plot.addEventListener("wheel", (event) => {
      const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      const pixels = (isSideways ? event.deltaX : event.deltaY) * (event.deltaMode ? 30 : 1);
      const isWhole = view.to - view.from >= 0.999 * (view.whole[1] - view.whole[0]);
      const scrolls = event.offsetX < painter.gutter || event.timeStamp - scrolledAt < SCROLL_PAUSE_MS || (isWhole && pixels > 0);
      if (scrolls && !event.ctrlKey) return;
      event.preventDefault();
      if (isSideways || event.shiftKey) this.pan(pixels * painter.nsPerPixel);
      else this.zoom(Math.exp(pixels / 250), painter.timeAt(event.offsetX));
    }, { passive: false });
  }

  /** Move the selection along its lane or across the lanes. With none, take a command in the middle of the view. */
  step(along, across) {
    const { spans, view } = this;
    if (view.selected < 0) return this.visit(spans.nearest(spans.queues[0] ?? spans.lanes[0], (view.from + view.to) / 2));
    const lane = spans.laneOf(view.selected);
    const other = spans.lanes[spans.lanes.indexOf(lane) + across] ?? lane;
    if (other !== lane) return this.visit(spans.nearest(other, Math.max(spans.start[view.selected], view.from)));
    this.visit(Math.min(Math.max(view.selected + along, lane.first), lane.last - 1));
  }

  listenToKeys(plot) {
    const { view } = this;
    const actions = [
      [["w", "+", "="], () => this.zoom(0.5)],
      [["s", "-"], () => this.zoom(2)],
      [["a"], () => this.pan((view.from - view.to) / 5)],
      [["d"], () => this.pan((view.to - view.from) / 5)],
      [["0", "home"], () => this.show(...view.whole)],
      [["f"], () => this.fitSelection()],
      [["arrowleft"], () => this.step(-1, 0)],
      [["arrowright"], () => this.step(1, 0)],
      [["arrowup"], () => this.step(0, -1)],
      [["arrowdown"], () => this.step(0, 1)],
      [["enter"], () => this.visit(view.partner)],
      [["escape"], () => this.select(-1)],
    ];
    plot.addEventListener("keydown", (event) => {
      const found = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
      if (!found || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      found[1]();
    });
  }

  highlight(words) {
    const matches = (label) => `${label.name} ${label.variant ?? ""} ${label.problem ?? ""}`.toLowerCase().includes(words);
    this.view.wanted = words ? this.spans.labels.map(matches) : null;
    this.redraw();
  }

  /** The next match in time, and after the last the first. */
  findNext() {
    const { spans, view } = this;
    if (!view.wanted) return;
    const now = view.wanted[spans.label[view.selected]] ? spans.start[view.selected] : -Infinity;
    const isLater = (span) => spans.start[span] > now || (spans.start[span] === now && span > view.selected);
    const later = spans.best(view.wanted, (span) => (isLater(span) ? spans.start[span] : Infinity));
    const found = later >= 0 ? later : spans.best(view.wanted, (span) => spans.start[span]);
    if (found < 0) return byId("selection").replaceChildren("Nothing has that name.");
    this.visit(found);
    this.fitSelection();
  }

  /** The longest span whose label has all that a control asks for. For a failure it is the first, by its call. */
  locate(control) {
    const { spans } = this;
    const asked = JSON.parse(control.dataset.locate);
    const wanted = spans.labels.map((label) => Object.entries(asked).every(([key, value]) => label[key] === value));
    const meanTime = (span) => spans.busyBetween(span, span + 1) / (spans.others[span] + 1);
    const found = spans.best(wanted, (span) => (asked.problem ? spans.start[span] : -meanTime(span)));
    follow(control, "#timeline");
    this.visit(asked.problem && spans.link[found] >= 0 ? spans.link[found] : found);
    this.fitSelection();
    byId("plot").focus({ preventScroll: true });
  }

  listenToControls() {
    const { painter, spans, view } = this;
    const on = (id, type, act) => byId(id).addEventListener(type, act);
    const centre = ({ offsetX, buttons }) => {
      const fraction = (offsetX - painter.gutter) / (painter.width - painter.gutter);
      if (buttons) this.pan(view.whole[0] + fraction * (view.whole[1] - view.whole[0]) - (view.from + view.to) / 2);
    };
    on("zoom-in", "click", () => this.zoom(0.5));
    on("zoom-out", "click", () => this.zoom(2));
    on("zoom-all", "click", () => this.show(...view.whole));
    on("zoom-device", "click", () => this.fit(...spans.extent(spans.queues), 0.02));
    byId("zoom-device").hidden = !spans.queues.length;
    on("find", "input", ({ target }) => this.highlight(target.value.trim().toLowerCase()));
    on("find", "keydown", ({ key }) => key === "Enter" && this.findNext());
    on("overview", "pointerdown", centre);
    on("overview", "pointermove", centre);
    on("lanes", "scroll", () => this.redraw());
    CLICKS["[data-locate]"] = (control, event) => {
      event.preventDefault();
      this.locate(control);
    };
    new ResizeObserver(() => this.redraw()).observe(byId("plot"));
    document.addEventListener("theme", () => {
      painter.colours.clear();
      this.redraw();
    });
  }
}

if (byId("spans")) {
  inflate(byId("spans").textContent).then(
    (bytes) => {
      new Timeline(new Spans(bytes));
      performance.mark("timeline drawn");
      byId("timeline").dataset.ready = "";
    },
    (error) => (byId("window").value = `This browser cannot unpack the timeline: ${error.message}`),
  );
}
