// Draws and reshapes zones and stations, over the workers' live positions.
import { INK, disc, line, pointerOn } from "../draw/canvas.js";
import { beginPlan, drawWalkers } from "../draw/plan.js";

const GRAB_PIXELS = 14;
const SNAPS_A_METRE = 20;
/** About the floor that a depth camera covers. */
const CAMERA_REACH = [[-4, 0], [4, 7]];

export class Editor {
  shapes = [];
  /** The shape being drawn: `{kind, polygon}`. */
  draft = null;

  #plan;
  #frame = [];
  #pointer;

  /** `on.drawn(shape)` follows a finished outline, and `on.moved()` a dragged corner. */
  constructor(canvas, on) {
    Object.assign(this, { canvas, on });
    let held;
    canvas.onpointerdown = (event) => {
      this.#pointer = pointerOn(canvas, event);
      if (this.draft) return this.#addCorner();
      held = this.shapes.flatMap((shape) => shape.polygon).findLast((each) => this.#isNear(each));
      if (held) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.#pointer = pointerOn(canvas, event);
      if (held) {
        held.splice(0, 2, ...this.#snapped());
        on.moved();
      }
      if (held || this.draft) this.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = () => (held = null);
  }

  edit(shapes, crew) {
    Object.assign(this, { shapes, crew, draft: null });
    // Fixed now, so that the plan does not slide under a corner that is being dragged.
    this.#frame = structuredClone([...CAMERA_REACH, ...shapes.flatMap((shape) => shape.polygon)]);
    this.draw();
  }

  finish() {
    if (!(this.draft?.polygon.length >= 3)) return;
    const shape = this.draft;
    this.draft = null;
    this.on.drawn(shape);
  }

  draw() {
    if (!this.crew) return;
    this.#plan = beginPlan(this.canvas, this.#frame, this.shapes);
    const { pen, place } = this.#plan;
    drawWalkers(this.#plan, this.crew);
    const handled = this.draft ? [this.draft] : this.shapes;
    if (this.draft?.polygon.length) line(pen, [...this.draft.polygon.map(place), this.#pointer], INK, 1.5);
    for (const corner of handled.flatMap((shape) => shape.polygon)) {
      disc(pen, place(corner), 4.5, "#0b5c94");
      disc(pen, place(corner), 3, "#ffffff");
    }
  }

  #addCorner() {
    const { polygon } = this.draft;
    // A second click on the last corner is the other half of a double click.
    if (polygon.length && [polygon[0], polygon.at(-1)].some((each) => this.#isNear(each))) {
      this.finish();
    } else {
      polygon.push(this.#snapped());
    }
    this.draw();
  }

  #isNear(corner) {
    const [x, y] = this.#plan.place(corner);
    return Math.hypot(x - this.#pointer[0], y - this.#pointer[1]) < GRAB_PIXELS;
  }

  #snapped() {
    const exact = this.#plan.floorAt(this.#pointer);
    return exact.map((metres) => Math.round(metres * SNAPS_A_METRE) / SNAPS_A_METRE + 0);
  }
}
