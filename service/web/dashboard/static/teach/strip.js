// A track's timeline: the whole of it on top, then a closer look at suggestions and labels.
import { INK, LINE, begin, block, line, pointerOn, text, ticks } from "../draw/canvas.js";
import { percent, stopwatch, words } from "../format.js";
import { covering } from "./sheet.js";

const GUTTER = 66;
const WHOLE = { top: 0, height: 12 };
const SUGGESTED = { top: 26, height: 34 };
const LABELLED = { top: 66, height: 40 };
const BOTTOM = LABELLED.top + LABELLED.height + 4;
const DRAG_PIXELS = 4;

export class Strip {
  spanS = 30;
  #from = 0;

  /** `on.seek(time)` and `on.select(stretch)` report what the pointer did. */
  constructor(canvas, on) {
    this.canvas = canvas;
    let drag;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      const [x, y] = pointerOn(canvas, event);
      const row = [WHOLE, SUGGESTED, LABELLED].find(({ top, height }) => y < top + height + 4);
      drag = { x, row, time: this.#timeAt(x, row) };
      const marks = { [SUGGESTED.top]: this.sheet.suggestions, [LABELLED.top]: this.sheet.labels };
      const stretch = covering(marks[row?.top] ?? [], drag.time);
      if (stretch) on.select(stretch);
      on.seek(drag.time);
    };
    canvas.onpointermove = (event) => {
      const [x] = pointerOn(canvas, event);
      if (!drag || Math.abs(x - drag.x) < DRAG_PIXELS) return;
      const time = this.#timeAt(x, drag.row);
      if (drag.row === LABELLED) {
        on.select({ start_s: Math.min(time, drag.time), end_s: Math.max(time, drag.time) });
      }
      on.seek(time);
    };
    canvas.onpointerup = canvas.onpointercancel = () => (drag = null);
  }

  zoom(factor) {
    this.spanS = Math.min(Math.max(this.spanS * factor, 4), 1000);
  }

  draw(sheet, playhead, selection, colorOf) {
    this.sheet = sheet;
    const { pen, width } = begin(this.canvas);
    const length = Math.max(sheet.end_s - sheet.start_s, 1);
    const span = Math.min(this.spanS, length);
    if (playhead < this.#from || playhead > this.#from + span) this.#from = playhead - span / 4;
    this.#from = Math.max(sheet.start_s, Math.min(this.#from, sheet.end_s - span));
    const [from, to] = [this.#from, this.#from + span];
    const across = (share) => GUTTER + Math.min(Math.max(share, 0), 1) * (width - GUTTER - 2);
    const x = (time) => across((time - from) / span);
    const wholeX = (time) => across((time - sheet.start_s) / length);

    const rows = [[WHOLE, "All"], [SUGGESTED, "Model"], [LABELLED, "Your labels"]];
    for (const [{ top, height }, name] of rows) {
      text(pen, name, 0, top + height / 2, { align: "left" });
      block(pen, across(0), across(1), top, height, { color: "#edf1f5" });
    }
    for (const each of sheet.labels) {
      const look = { color: colorOf(each.activity) };
      block(pen, wholeX(each.start_s), wholeX(each.end_s), WHOLE.top, WHOLE.height, look);
    }
    outline(pen, wholeX(from), wholeX(to), 1, WHOLE.height - 2, 1);
    for (const [{ top, height }, marks] of [[SUGGESTED, sheet.suggestions], [LABELLED, sheet.labels]]) {
      for (const each of marks.filter((mark) => mark.end_s > from && mark.start_s < to)) {
        const [left, right] = [x(each.start_s), x(each.end_s)];
        const sure = each.confidence && right - left > 130 ? ` ${percent(each.confidence)}` : "";
        block(pen, left, right, top, height, {
          color: colorOf(each.activity),
          label: words(each.activity) + sure,
          hatched: marks === sheet.suggestions,
        });
      }
    }
    for (const tick of ticks(from - sheet.start_s, to - sheet.start_s, width - GUTTER)) {
      const at = x(tick + sheet.start_s);
      line(pen, [[at, BOTTOM], [at, BOTTOM + 4]], LINE);
      if (at < width - 16) text(pen, stopwatch(tick), at, BOTTOM + 13);
    }
    if (selection && selection.end_s > from && selection.start_s < to) {
      const top = SUGGESTED.top - 3;
      outline(pen, x(selection.start_s), x(selection.end_s), top, BOTTOM - top - 1, 2);
    }
    line(pen, [[x(playhead), SUGGESTED.top - 8], [x(playhead), BOTTOM + 3]], "#ffffff", 3.5);
    line(pen, [[x(playhead), SUGGESTED.top - 8], [x(playhead), BOTTOM + 3]], INK, 1.5);
  }

  #timeAt(x, row) {
    const { start_s, end_s } = this.sheet;
    const share = (x - GUTTER) / (this.canvas.clientWidth - GUTTER - 2);
    const time =
      row === WHOLE
        ? start_s + share * (end_s - start_s)
        : this.#from + share * Math.min(this.spanS, end_s - start_s);
    return Math.min(Math.max(time, start_s), end_s);
  }
}

function outline(pen, left, right, top, height, lineWidth) {
  Object.assign(pen, { strokeStyle: INK, lineWidth });
  pen.strokeRect(left, top, right - left, height);
}
