// The workers' timeline: the whole of it on top, then a ruler and a closer look at each row.
import { INK, LINE, begin, block, line, pointerOn, text, ticks } from "../draw/canvas.js";
import { words } from "../format.js";
import { activityColor } from "./activities.js";
import { covering, firstAfter, spanOf } from "./sheet.js";

const WHOLE_HEIGHT = 16;
const ROWS_TOP = 44;
const GROUND = "#edf1f5";
const DRAG_PIXELS = 4;
const GRAB_PIXELS = { mouse: 5, touch: 12 };
const TAG_WIDTH = 22;
const NARROWEST_S = 4;

export const visitName = ({ role, worker }) => `${role ? words(role) : "Worker"} ${worker}`;

export class Timeline {
  #from = 0;
  #spanS = 60;
  #drag;
  #state;

  /** `on.seek(time)`, `on.select(selection)` and `on.move(side, time)` report the pointer. */
  constructor(canvas, on) {
    Object.assign(this, { canvas, on });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = () => this.#release();
    canvas.onpointercancel = () => (this.#drag = null);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  /** Keeps the playhead where it is on the screen. */
  zoom(factor) {
    const { sheet, playhead } = this.#state;
    const before = this.#span;
    this.#spanS = Math.min(Math.max(before * factor, NARROWEST_S), sheet.clip.end_s - sheet.clip.start_s + 1);
    this.#from = playhead - ((playhead - this.#from) * this.#span) / before;
  }

  draw(sheet, playhead, selection) {
    this.#state = { sheet, playhead, selection };
    const { start_s, end_s } = sheet.clip;
    const span = this.#span;
    if (!this.#drag?.row && (playhead < this.#from || playhead > this.#from + span)) this.#from = playhead - span / 4;
    this.#from = Math.max(start_s, Math.min(this.#from, end_s - span));
    const bottom = ROWS_TOP + Math.max(sheet.rows.length, 1) * this.#rowHeight;
    this.canvas.style.height = `${bottom + 2}px`;
    const { pen, width } = begin(this.canvas);
    this.#drawWhole(pen);
    const origin = sheet.clip.has_skeletons ? 0 : sheet.clip.epoch_ms / 1000;
    for (const tick of ticks(origin + this.#from, origin + this.#from + span, width - this.#gutter)) {
      const x = this.#x(tick - origin);
      line(pen, [[x, ROWS_TOP - 7], [x, bottom]], LINE);
      if (x < width - 22) text(pen, sheet.timeText(tick - origin), x, ROWS_TOP - 14);
    }
    sheet.rows.forEach((row, index) => this.#drawRow(pen, row, ROWS_TOP + index * this.#rowHeight));
    if (!sheet.rows.length) text(pen, "Nobody has been found here.", width / 2, (ROWS_TOP + bottom) / 2, { size: 13 });
    const x = this.#x(playhead);
    line(pen, [[x, ROWS_TOP - 6], [x, bottom]], "#ffffff", 3.5);
    line(pen, [[x, ROWS_TOP - 6], [x, bottom]], INK, 1.5);
  }

  get #span() {
    const { start_s, end_s } = this.#state.sheet.clip;
    return Math.min(this.#spanS, Math.max(end_s - start_s, 1));
  }

  get #gutter() {
    return this.#state.sheet.hasCrew ? (this.canvas.clientWidth < 500 ? 62 : 92) : 1;
  }

  get #rowHeight() {
    return Math.min(Math.max(Math.floor(200 / this.#state.sheet.rows.length), 22), 38);
  }

  #redraw() {
    if (this.#state && this.canvas.clientWidth) this.draw(...Object.values(this.#state));
  }

  #across(share) {
    return this.#gutter + Math.min(Math.max(share, 0), 1) * (this.canvas.clientWidth - this.#gutter - 2);
  }

  #x(time) {
    return this.#across((time - this.#from) / this.#span);
  }

  #drawWhole(pen) {
    const { clip, rows } = this.#state.sheet;
    const x = (time) => this.#across((time - clip.start_s) / Math.max(clip.end_s - clip.start_s, 1));
    block(pen, this.#across(0), this.#across(1), 0, WHOLE_HEIGHT, { color: GROUND });
    if (this.#gutter > 1) text(pen, "All", 0, WHOLE_HEIGHT / 2, { align: "left" });
    const height = WHOLE_HEIGHT / rows.length;
    const [left, scale] = [x(clip.start_s), (x(clip.end_s) - x(clip.start_s)) / (clip.end_s - clip.start_s)];
    rows.forEach((row, index) => {
      // Hours hold far more stretches than pixels, so each pixel is painted once.
      let painted = left;
      for (const { start_s, end_s, activity } of row.flatMap((visit) => visit.stretches)) {
        const right = left + (end_s - clip.start_s) * scale;
        if (right < painted + 1) continue;
        const from = Math.min(Math.max(painted, left + (start_s - clip.start_s) * scale), right - 1);
        pen.fillStyle = activityColor(activity);
        pen.fillRect(from, index * height, right - from, height);
        painted = right;
      }
    });
    outline(pen, x(this.#from), Math.max(x(this.#from + this.#span), x(this.#from) + 3), 1, WHOLE_HEIGHT - 2, 1.5);
  }

  #drawRow(pen, row, top) {
    const { sheet, playhead, selection } = this.#state;
    const [from, to, height] = [this.#from, this.#from + this.#span, this.#rowHeight - 6];
    const shown = row.filter((visit) => spanOf(visit).end_s > from && spanOf(visit).start_s < to);
    for (const visit of shown) {
      const { stretches } = visit;
      // A line through the time in which the worker was out of sight shows that it is one visit.
      const [first, last] = Object.values(spanOf(visit)).map((time) => this.#x(time));
      line(pen, [[first, top + height / 2], [last, top + height / 2]], "#7d8b98");
      let painted = -Infinity;
      for (let n = firstAfter(stretches, from); stretches[n]?.start_s < to; n++) {
        const { start_s, end_s, activity, labelled } = stretches[n];
        const [left, right] = [this.#x(start_s), this.#x(end_s)];
        if (right < painted + 1) continue;
        painted = right;
        const label = `${labelled ? "✓ " : ""}${words(activity)}`;
        block(pen, Math.min(left, right - 1), right, top, height, { color: activityColor(activity), label });
        if (labelled) block(pen, left, right, top + height - 3, 3, { color: INK });
      }
      // The row's name is that of only one of its visits.
      if (shown.length > 1 && last - first > TAG_WIDTH) {
        block(pen, first, first + TAG_WIDTH, top, 12, { color: INK });
        text(pen, visit.worker, first + TAG_WIDTH / 2, top + 6.5, { color: "#ffffff", size: 10, weight: 700 });
      }
      if (!visit.joined.includes(selection?.worker)) continue;
      const { start_s, end_s } = { ...selection, ...this.#drag?.moved };
      if (end_s > from && start_s < to) outline(pen, this.#x(start_s), this.#x(end_s), top - 2, height + 4, 2);
    }
    const named = nearest(shown, playhead);
    if (!named || !sheet.hasCrew) return;
    pen.save();
    pen.beginPath();
    pen.rect(0, top, this.#gutter - 4, height);
    pen.clip();
    const style = named.joined.includes(selection?.worker) ? { color: INK, weight: 700 } : {};
    text(pen, visitName(named), 0, top + height / 2, { align: "left", size: 12, ...style });
    pen.restore();
  }

  /** What lies under the pointer. */
  #hit(event, whole = pointerOn(this.canvas, event)[1] < WHOLE_HEIGHT + 4) {
    const { sheet, selection } = this.#state;
    const { start_s, end_s } = sheet.clip;
    const [x, y] = pointerOn(this.canvas, event);
    const share = Math.min(Math.max((x - this.#gutter) / (this.#across(1) - this.#gutter), 0), 1);
    const time = Math.min(whole ? start_s + share * (end_s - start_s) : this.#from + share * this.#span, end_s);
    const row = sheet.rows[Math.floor((y - ROWS_TOP + 3) / this.#rowHeight)];
    const visit = row && nearest(row, x < this.#gutter ? this.#state.playhead : time);
    const reach = GRAB_PIXELS[event.pointerType] ?? GRAB_PIXELS.mouse;
    const distance = (side) => Math.abs(this.#x(selection[side]) - x);
    const [side] = visit?.joined.includes(selection?.worker)
      ? ["start_s", "end_s"].filter((each) => distance(each) <= reach).sort((a, b) => distance(a) - distance(b))
      : [];
    return { x, time, whole, row, visit, side };
  }

  #press(event) {
    if (!this.#state) return;
    this.canvas.setPointerCapture(event.pointerId);
    const hit = this.#hit(event);
    const onName = hit.visit && hit.x < this.#gutter && !hit.side;
    this.#drag = onName ? null : hit;
    if (onName) return this.on.select({ worker: hit.visit.worker, ...spanOf(hit.visit) });
    if (!hit.side) this.#click(hit);
  }

  #click({ visit, time }) {
    const stretch = visit && covering(visit.stretches, time);
    if (stretch) this.on.select({ worker: visit.worker, start_s: stretch.start_s, end_s: stretch.end_s });
    this.on.seek(time);
  }

  #move(event) {
    if (!this.#state) return;
    const drag = this.#drag;
    const { x, time, side } = this.#hit(event, drag?.whole);
    this.canvas.style.cursor = (drag ?? { side }).side ? "col-resize" : "pointer";
    if (!drag || (!drag.begun && Math.abs(x - drag.x) < DRAG_PIXELS)) return;
    drag.begun = true;
    if (drag.side) {
      drag.moved = { [drag.side]: time };
    } else if (drag.visit && time !== drag.time) {
      const [start_s, end_s] = [time, drag.time].sort((a, b) => a - b);
      this.on.select({ worker: drag.visit.worker, start_s, end_s });
    }
    this.on.seek(time);
  }

  #release() {
    const drag = this.#drag;
    this.#drag = null;
    if (drag?.moved) this.on.move(drag.side, drag.moved[drag.side]);
    else if (drag?.side) this.#click(drag);
  }

  /** A pinch or Ctrl zooms, and a sideways scroll moves through time. Plain scrolling is the page's. */
  #wheel(event) {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!this.#state || !(event.ctrlKey || sideways)) return;
    event.preventDefault();
    if (event.ctrlKey) this.zoom(Math.exp(Math.max(Math.min(event.deltaY, 30), -30) / 100));
    const shift = sideways ? (event.deltaX / this.canvas.clientWidth) * this.#span : 0;
    this.#from += shift;
    this.on.seek(this.#state.playhead + shift);
  }
}

function nearest(visits, time) {
  const distance = (visit) => Math.max(spanOf(visit).start_s - time, time - spanOf(visit).end_s, 0);
  return visits.reduce((best, visit) => (best && distance(best) <= distance(visit) ? best : visit), null);
}

function outline(pen, left, right, top, height, lineWidth) {
  Object.assign(pen, { strokeStyle: INK, lineWidth });
  pen.strokeRect(left, top, right - left, height);
}
