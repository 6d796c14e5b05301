// Fetches the workers' skeletons and boxes in windows of time, and keeps the last few.
import { get } from "../api.js";

/** Each answer also holds a little more on both sides. */
const WINDOW_S = 5;
const KEPT_WINDOWS = 8;
/** With no sighting this near, the worker was hidden. */
const NEAR_S = 0.4;
const RETRY_MS = 2000;

export class Sightings {
  #windows = new Map();

  constructor(path, query, onLoad) {
    Object.assign(this, { path, query, onLoad });
  }

  /** Who is in view, each as `{worker, joints, confidence, pixels, box}`. Undefined while loading. */
  at(time) {
    const index = Math.floor(time / WINDOW_S);
    const workers = this.#window(index);
    if (!workers) return undefined;
    this.#window(index + 1);
    return workers.flatMap(({ worker, t, ...columns }) => {
      const row = t.reduce((best, each, n) => (Math.abs(each - time) < Math.abs(t[best] - time) ? n : best), 0);
      if (!(Math.abs(t[row] - time) < NEAR_S)) return [];
      return { worker, ...Object.fromEntries(Object.entries(columns).map(([name, rows]) => [name, rows?.[row]])) };
    });
  }

  #window(index) {
    const windows = this.#windows;
    if (!windows.has(index)) {
      if (windows.size >= KEPT_WINDOWS) windows.delete(windows.keys().next().value);
      windows.set(index, null);
      const span = { from_s: index * WINDOW_S - NEAR_S, to_s: (index + 1) * WINDOW_S + NEAR_S };
      get(this.path, { ...this.query, ...span }).then(
        (workers) => {
          windows.set(index, workers);
          this.onLoad();
        },
        () => setTimeout(() => windows.delete(index), RETRY_MS),
      );
    }
    return windows.get(index);
  }
}
