// Follows one skeleton in 3D, for a track that comes with no picture.
import { boundsOf } from "../draw/floor.js";
import { Scene, isPoint } from "../draw/scene.js";

export class SkeletonView {
  #scene;
  #centre;

  constructor(canvas, redraw) {
    this.#scene = new Scene(canvas, redraw);
  }

  /** `crew` is undefined while it loads. */
  draw(crew, labelOf, playing) {
    const [sighting] = crew ?? [];
    const joints = sighting?.joints.filter(isPoint) ?? [];
    if (joints.length) this.#follow(joints, playing);
    const { color = "#0b5c94", words } = (sighting && labelOf(sighting.worker)) ?? {};
    const [x, floorY, z] = this.#centre ?? [0, 0, 0];
    this.#scene.draw(boundsOf([[x, z]], 0.6), joints.length ? [{ ...sighting, color, label: words }] : [], {
      floorY,
      message: crew && !joints.length && "The worker is hidden here",
    });
  }

  /** The spot on the floor under the worker, eased so that the picture does not shake. */
  #follow(joints, playing) {
    const centre = this.#centre;
    const mean = (axis) => joints.reduce((sum, joint) => sum + joint[axis], 0) / joints.length;
    const spot = [mean(0), Math.min(...joints.map(([, y]) => y)) - 0.08, mean(2)];
    const near = playing && centre && Math.hypot(...spot.map((value, axis) => value - centre[axis])) < 1;
    this.#centre = near ? centre.map((value, axis) => value + 0.1 * (spot[axis] - value)) : spot;
  }
}
