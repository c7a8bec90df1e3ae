// Draws a view of the spans. The work depends on the pixels, not on how many spans there are.

const RULER = 24;
const ROW = 22;
const TRACK_GAP = 7;
const MAX_HEIGHT = 480;
const MAX_LINKS = 60;
const FONT = "12px system-ui, 'Liberation Sans', sans-serif";

class Painter {
  /** `view` has `from`, `to`, `selected`, `partner`, `wanted` and `marquee`, and is read at each drawing. */
  constructor(spans, view) {
    Object.assign(this, { spans, view, plot: byId("plot"), scroller: byId("lanes"), colours: new Map() });
    let [y, before] = [0, {}];
    for (const lane of spans.lanes) {
      lane.opensProcess = lane.process !== before.process;
      lane.opensTrack = lane.opensProcess || lane.title !== before.title;
      lane.opensPart = lane.opensTrack || lane.remark !== before.remark;
      y += (lane.opensProcess ? ROW : 0) + (lane.opensTrack ? TRACK_GAP : 0);
      [lane.y, before] = [y, lane];
      y += ROW;
    }
    const whole = RULER + y + TRACK_GAP;
    this.height = Math.min(whole, MAX_HEIGHT);
    this.scroller.style.height = `${this.height + 1}px`;
    byId("lanes-extent").style.height = `${whole - this.height}px`;
  }

  get width() {
    return this.plot.clientWidth;
  }

  get gutter() {
    return Math.min(200, Math.round(this.width / 3));
  }

  get nsPerPixel() {
    return (this.view.to - this.view.from) / (this.width - this.gutter);
  }

  timeAt(x) {
    return this.view.from + (x - this.gutter) * this.nsPerPixel;
  }

  top(lane) {
    return RULER + lane.y - this.scroller.scrollTop;
  }

  laneAt(y) {
    return y > RULER ? this.spans.lanes.find((lane) => y >= this.top(lane) && y < this.top(lane) + ROW) : undefined;
  }

  scrollTo(lane) {
    const [least, most] = [lane.y + ROW + RULER + TRACK_GAP - this.height, lane.y - ROW - TRACK_GAP];
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, least), most);
  }

  colour(name) {
    if (!this.colours.has(name)) this.colours.set(name, getComputedStyle(this.plot).getPropertyValue(`--${name}`));
    return this.colours.get(name);
  }

  /** Start on a canvas, with a pixel for each of the screen's. */
  begin(canvas, height) {
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.pen, { font: FONT, textBaseline: "middle" });
    [this.left, this.right] = [this.gutter, this.width];
  }

  box(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: this.colour(colour), globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
  }

  /** Returns the width used. */
  text(colour, text, x, y, room, alpha = 1) {
    Object.assign(this.pen, { fillStyle: this.colour(colour), globalAlpha: alpha });
    const width = this.pen.measureText(text).width;
    const fitting = Math.floor((text.length * room) / width) - 2;
    if (width <= room) this.pen.fillText(text, x, y, room);
    else if (fitting > 1) this.pen.fillText(`${text.slice(0, fitting)}\u2026`, x, y, room);
    return Math.min(width, room);
  }

  /** Far-off moments are held near the canvas, whose coordinates have little precision. */
  x(time) {
    return Math.min(Math.max(this.left + (time - this.view.from) / this.scale, -1e4), 1e5);
  }

  draw() {
    this.begin(this.plot, this.height);
    this.scale = this.nsPerPixel;
    const lanes = this.spans.lanes.filter((lane) => this.top(lane) > 0 && this.top(lane) < this.height + 2 * ROW);
    const step = this.tickStep();
    for (const time of this.ticks(step)) this.box("rule", Math.round(this.x(time)), 0, 1, this.height, 0.6);
    for (const lane of lanes) this.drawSpans(lane);
    this.drawLinks(lanes);
    if (this.view.marquee) {
      const [from, to] = this.view.marquee.map((time) => this.x(time));
      this.box("accent", from, 0, to - from, this.height, 0.2);
    }
    this.box("card", 0, 0, this.left, this.height);
    for (const lane of lanes) this.drawTitle(lane);
    this.box("card", 0, 0, this.right, RULER);
    for (const time of this.ticks(step)) {
      this.box("muted", Math.round(this.x(time)), 6, 1, RULER - 6, 0.5);
      const [moment, x] = [spellMoment(time, step, this.view.to), this.x(time) + 5];
      if (x + this.pen.measureText(moment).width <= this.right) this.text("muted", moment, x, RULER / 2, 200);
    }
    this.drawOverview();
  }

  tickStep() {
    const roundedUp = (pixels) => {
      const least = Math.max(pixels * this.scale, 1);
      const decade = 10 ** Math.floor(Math.log10(least));
      return decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
    };
    // A narrow plot gets its ticks closer together, as far as their labels allow.
    const step = roundedUp(Math.min(110, (this.right - this.left) / 5));
    return Math.max(step, roundedUp(this.pen.measureText(spellMoment(this.view.to, step, this.view.to)).width + 12));
  }

  *ticks(step) {
    const first = Math.ceil(this.view.from / step);
    for (let i = 0; i < 100 && (first + i) * step <= this.view.to; i++) yield (first + i) * step;
  }

  drawTitle(lane) {
    const y = this.top(lane);
    if (lane.opensProcess) {
      this.box("well", 0, y - ROW - TRACK_GAP, this.right, ROW);
      this.text("ink", lane.process, 6, y - TRACK_GAP - ROW / 2 + 1, this.right - 12);
    } else if (lane.opensTrack) {
      this.box("rule", 0, y - 4, this.right, 1);
    }
    if (!lane.opensPart) return;
    const used = this.text("ink", lane.title, 6, y + ROW / 2, this.left - 12, lane.opensTrack ? 1 : 0);
    this.text("muted", lane.remark, used + 14, y + ROW / 2, this.left - used - 20);
  }

  drawSpans(lane) {
    const { start, end } = this.spans;
    const y = this.top(lane) + 1;
    let span = firstAbove(end, this.view.from - 1, lane.first, lane.last);
    while (span < lane.last && start[span] <= this.view.to) {
      const isWide = (one) => end[one] - start[one] >= 2 * this.scale;
      if (isWide(span)) {
        this.drawWide(span++, y);
        continue;
      }
      const x = Math.floor(this.x(start[span]));
      let next = firstAbove(start, this.view.from + (x + 1 - this.left) * this.scale, span + 1, lane.last);
      if (isWide(next - 1)) next--;
      this.drawNarrow(span, next, x, y);
      span = next;
    }
  }

  emphasis(span) {
    return !this.view.wanted || this.view.wanted[this.spans.label[span]] ? 1 : 0.15;
  }

  drawWide(span, y) {
    const { spans } = this;
    const [label, others] = [spans.labelOf(span), spans.others[span]];
    const x = Math.max(this.x(spans.start[span]), this.left);
    const width = Math.min(this.x(spans.end[span]), this.right) - x;
    const filled = spans.busyBetween(span, span + 1) / (spans.end[span] - spans.start[span]);
    this.box(label.colour, x, y, width > 4 ? width - 1 : width, ROW - 2, (0.5 + 0.5 * filled) * this.emphasis(span));
    const name = others ? `${label.name} and ${others} more` : label.name;
    if (width > 28) this.text("on-span", name, x + 4, y + ROW / 2, width - 8, this.emphasis(span));
  }

  /** All that begin in one pixel: the colour is that of one chosen by its share of their time. */
  drawNarrow(first, last, x, y) {
    const { spans } = this;
    const busy = spans.busyBetween(first, last);
    const typical = firstAbove(spans.busy, spans.busy[last - 1] - busy * ((x * 0.618) % 1), first, last - 1);
    const alpha = (0.5 + 0.5 * Math.min(busy / this.scale, 1)) * this.emphasis(typical);
    this.box(spans.labelOf(typical).colour, x, y, Math.min(Math.max(busy / this.scale, 1), 2), ROW - 2, alpha);
  }

  drawLinks(lanes) {
    const { spans, view } = this;
    const inView = lanes
      .filter((lane) => lane.isQueue)
      .map(({ first, last }) => [firstAbove(spans.start, view.from, first, last), firstAbove(spans.start, view.to, first, last)]);
    if (inView.reduce((sum, [first, last]) => sum + last - first, 0) <= MAX_LINKS) {
      for (const [first, last] of inView) {
        for (let span = first; span < last; span++) if (spans.link[span] >= 0) this.arrow(spans.link[span], span, 0.22);
      }
    }
    for (const span of [view.selected, view.partner].filter((one) => one >= 0)) {
      Object.assign(this.pen, { strokeStyle: this.colour("ink"), globalAlpha: 1, lineWidth: span === view.selected ? 2 : 1 });
      const x = this.x(spans.start[span]);
      this.pen.strokeRect(x - 0.5, this.top(spans.laneOf(span)) + 0.5, Math.max(this.x(spans.end[span]) - x, 2), ROW - 1);
    }
    // Threads come before queues, so the call is the lesser index.
    if (view.partner >= 0) this.arrow(Math.min(view.selected, view.partner), Math.max(view.selected, view.partner), 1);
  }

  arrow(call, command, alpha) {
    const { pen, spans } = this;
    const [fromX, fromY] = [this.x(spans.start[call]), this.top(spans.laneOf(call)) + ROW];
    const [toX, toY] = [this.x(spans.start[command]), this.top(spans.laneOf(command))];
    const ink = this.colour("ink");
    Object.assign(pen, { strokeStyle: ink, fillStyle: ink, globalAlpha: alpha, lineWidth: 1.2 });
    pen.stroke(new Path2D(`M${fromX} ${fromY}C${fromX} ${fromY + 14} ${toX} ${toY - 18} ${toX} ${toY - 4}`));
    pen.fill(new Path2D(`M${toX} ${toY}l-3.5 -6h7z`));
  }

  /** How busy the queues are over the whole run, with the view marked on it. */
  drawOverview() {
    const canvas = byId("overview");
    const [height, pixels] = [canvas.clientHeight, this.right - this.left];
    const [from, to] = this.view.whole;
    const x = (time) => this.left + ((time - from) / (to - from)) * pixels;
    if (this.load?.length !== pixels) this.load = this.queueLoad(from, (to - from) / pixels, pixels);
    this.begin(canvas, height);
    this.text("muted", "Device busy, whole run", 6, height / 2, this.left - 12);
    this.box("well", this.left, 0, pixels, height);
    this.load.forEach((load, i) => load && this.box("kernel-0", this.left + i, height, 1, -Math.max(Math.min(load, 1) * (height - 4), 2)));
    const [left, width] = [x(this.view.from), Math.max(x(this.view.to) - x(this.view.from), 2)];
    if (width >= pixels - 1) return;
    this.box("accent", left, 0, width, height, 0.18);
    for (const edge of [left, left + width - 1]) this.box("ink", edge, 0, 1, height);
  }

  queueLoad(from, step, pixels) {
    const { spans } = this;
    const load = new Float64Array(Math.max(pixels, 0));
    for (const { first, last } of spans.queues) {
      const busyUntil = (time) => {
        const next = firstAbove(spans.end, time, first, last);
        const part = next < last && spans.start[next] < time ? (time - spans.start[next]) / (spans.end[next] - spans.start[next]) : 0;
        return spans.busyBetween(first, next) + (part && part * spans.busyBetween(next, next + 1));
      };
      for (let i = 0; i < pixels; i++) load[i] += (busyUntil(from + (i + 1) * step) - busyUntil(from + i * step)) / step;
    }
    return load;
  }
}
