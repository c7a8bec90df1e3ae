// The timeline's data, as packing.py wrote it. A span is an index into the columns; times are nanoseconds.

/** The first index from `low` to `high` at which ascending `values` exceed `value`. */
function firstAbove(values, value, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

async function inflate(base64) {
  let bytes;
  if (Uint8Array.fromBase64) {
    bytes = Uint8Array.fromBase64(base64);
  } else {
    const text = atob(base64);
    bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  }
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function readColumn(bytes, offset, width, count) {
  const values = new Float64Array(count);
  for (let i = 0; width && i < count; i++) {
    const lowest = bytes[offset + i];
    let rest = 0;
    for (let place = width - 1; place > 0; place--) rest = rest * 256 + bytes[offset + place * count + i];
    const half = rest * 128 + (lowest >> 1);
    values[i] = lowest & 1 ? -half - 1 : half;
  }
  return values;
}

function addUp(values) {
  for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  return values;
}

class Spans {
  constructor(bytes) {
    let offset = 4 + new DataView(bytes.buffer).getUint32(0, true);
    const header = JSON.parse(new TextDecoder().decode(bytes.subarray(4, offset)));
    ({ lanes: this.lanes, labels: this.labels, texts: this.texts } = header);
    this.count = 0;
    for (const lane of this.lanes) {
      lane.first = this.count;
      lane.last = this.count += lane.count;
    }
    const columns = {};
    for (const [name, width] of Object.entries(header.widths)) {
      columns[name] = readColumn(bytes, offset, width, this.count);
      offset += width * this.count;
    }
    this.label = columns.label;
    this.others = columns.others;
    this.number = addUp(columns.number);
    this.link = addUp(columns.link);
    this.queues = this.lanes.filter((lane) => lane.isQueue);
    this.placeInTime(columns, header.tickNs);
  }

  /** `busy` adds up the time of all the spans so far, so that any run of them is summed in one step. */
  placeInTime({ gap, length, idle }, tick) {
    let busy = 0;
    for (const lane of this.lanes) {
      let now = 0;
      for (let i = lane.first; i < lane.last; i++) {
        idle[i] = busy += (length[i] - idle[i]) * tick;
        gap[i] = now += gap[i] * tick;
        length[i] = now += length[i] * tick;
      }
    }
    [this.start, this.end, this.busy] = [gap, length, idle];
  }

  labelOf(span) {
    return this.labels[this.label[span]];
  }

  laneOf(span) {
    return this.lanes.find((lane) => span < lane.last);
  }

  busyBetween(first, last) {
    return last > first ? this.busy[last - 1] - (first ? this.busy[first - 1] : 0) : 0;
  }

  /** From the first start to the last end. */
  extent(lanes) {
    return [
      lanes.reduce((least, lane) => Math.min(least, this.start[lane.first]), Infinity),
      lanes.reduce((most, lane) => Math.max(most, this.end[lane.last - 1]), -Infinity),
    ];
  }

  /** A command's call, or a call's command; -1 if there is none. */
  partner(span) {
    return this.link[span] >= 0 ? this.link[span] : this.link.indexOf(span);
  }

  distance(span, time) {
    return Math.max(this.start[span] - time, time - this.end[span], 0);
  }

  nearest(lane, time) {
    const after = Math.min(firstAbove(this.end, time, lane.first, lane.last), lane.last - 1);
    return after > lane.first && this.distance(after - 1, time) < this.distance(after, time) ? after - 1 : after;
  }

  /** The span with the least `cost` among those whose label is wanted; -1 if none has a finite one. */
  best(wanted, cost) {
    let [found, least] = [-1, Infinity];
    for (let i = 0; i < this.count; i++) {
      if (wanted[this.label[i]] && cost(i) < least) [found, least] = [i, cost(i)];
    }
    return found;
  }
}

function scaled(value, step, units) {
  let index = 0;
  for (; Math.abs(value) >= 999.5 && index < units.length - 1; index++) value /= step;
  const size = Math.abs(value);
  return `${value.toFixed(index === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${units[index]}`;
}

const TIME_UNITS = ["ns", "\u00b5s", "ms", "s"];
const spellTime = (ns) => scaled(ns, 1000, TIME_UNITS);
const spellBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const spellRate = (perSecond) => scaled(perSecond, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);

/** A moment, in the unit that suits `largest` and with enough digits to tell it from one `step` away. */
function spellMoment(ns, step, largest = ns) {
  const index = Math.min(Math.floor(Math.log10(Math.max(largest, 1)) / 3), 3);
  const digits = Math.max(3 * index - Math.floor(Math.log10(Math.max(step, 1))), 0);
  return `${(ns / 1000 ** index).toFixed(digits)} ${TIME_UNITS[index]}`;
}
