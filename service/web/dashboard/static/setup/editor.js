// Draws and reshapes zones and stations, on the picture or on the floor plan.
import { INK, disc, line, pointerOn } from "../draw/canvas.js";

const GRAB_PIXELS = 14;

export class ShapeEditor {
  /** Those of every surface. Each says which it is `on`. */
  shapes = [];
  /** The shape being drawn: `{kind, on, polygon}`. */
  draft = null;
  /** `picture` or `floor`. */
  surface;

  #paint;
  #painted;
  #pointer;

  /** `on.drawn(shape)` follows a finished outline, and `on.moved()` a dragged corner. */
  constructor(canvas, on) {
    Object.assign(this, { canvas, on });
    let held;
    canvas.onpointerdown = (event) => {
      this.#pointer = pointerOn(canvas, event);
      if (!this.#painted) return;
      if (this.draft) return this.#addCorner();
      held = this.#shown.flatMap((shape) => shape.polygon).findLast((each) => this.#isNear(each));
      if (held) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.#pointer = pointerOn(canvas, event);
      if (held && this.#painted) {
        held.splice(0, 2, ...this.#painted.pointAt(this.#pointer));
        on.moved();
      }
      if (held || this.draft) this.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = () => (held = null);
  }

  useSurface(surface, paint) {
    Object.assign(this, { surface, draft: null });
    this.#paint = paint;
    this.draw();
  }

  finish() {
    if (!(this.draft?.polygon.length >= 3)) return;
    const shape = this.draft;
    this.draft = null;
    this.on.drawn(shape);
  }

  draw() {
    this.#painted = this.#paint?.(this.canvas, this.#shown);
    this.canvas.dataset.ready = this.#painted ? this.surface : "";
    if (!this.#painted) return;
    const { pen, place } = this.#painted;
    if (this.draft?.polygon.length) {
      const outline = [...this.draft.polygon.map(place), this.#pointer];
      line(pen, outline, "#ffffff", 4);
      line(pen, outline, INK, 1.5);
    }
    for (const corner of (this.draft ? [this.draft] : this.#shown).flatMap((shape) => shape.polygon)) {
      disc(pen, place(corner), 5, "#0b5c94");
      disc(pen, place(corner), 3, "#ffffff");
    }
  }

  get #shown() {
    return this.shapes.filter((shape) => shape.on === this.surface);
  }

  #addCorner() {
    const { polygon } = this.draft;
    // A second click on the last corner is the other half of a double click.
    if (polygon.length && [polygon[0], polygon.at(-1)].some((each) => this.#isNear(each))) {
      this.finish();
    } else {
      polygon.push(this.#painted.pointAt(this.#pointer));
    }
    this.draw();
  }

  #isNear(corner) {
    const [x, y] = this.#painted.place(corner);
    return Math.hypot(x - this.#pointer[0], y - this.#pointer[1]) < GRAB_PIXELS;
  }
}
