// One track with its suggestions and labels. Every change is saved on the box before it shows.
import { get, request } from "../api.js";

/** A shorter unlabelled remainder is not worth a look. */
const SHORTEST_S = 0.3;
const KEPT_CHUNKS = 6;
/** With no sighting this near, the worker was hidden. */
const NEAR_S = 0.5;

const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;
export const covering = (marks, time) =>
  marks.find((each) => each.start_s <= time && time < each.end_s);

export class Sheet {
  #undone = [];
  #chunks = new Map();
  #offered = new Set();

  static async open(name) {
    return Object.assign(new Sheet(), { name }, await get("teach/track", { name }));
  }

  get canUndo() {
    return this.#undone.length > 0;
  }

  /** Labels a stretch, or with no activity clears it. */
  async label(stretch, activity) {
    const [start_s, end_s] = [stretch.start_s, stretch.end_s].map(toMillisecond);
    const before = this.labels
      .filter((each) => each.start_s < end_s && each.end_s > start_s)
      .map((each) => ({
        ...each,
        start_s: Math.max(each.start_s, start_s),
        end_s: Math.min(each.end_s, end_s),
      }));
    const labels = activity ? [{ ...before[0], start_s, end_s, activity }] : [];
    await this.#save({ start_s, end_s, labels });
    this.#undone.push({ start_s, end_s, labels: before });
  }

  /** Returns the stretch that it restored. */
  async undo() {
    await this.#save(this.#undone.at(-1));
    return this.#undone.pop();
  }

  /** The unlabelled stretch that the model is least sure of, among those not yet offered. */
  leastCertain() {
    const open = this.suggestions
      .toSorted((a, b) => a.confidence - b.confidence)
      .map((suggestion) => ({ suggestion, rest: this.#unlabelledPart(suggestion) }))
      .filter(({ rest }) => rest);
    if (open.every(({ suggestion }) => this.#offered.has(suggestion))) this.#offered.clear();
    const next = open.find(({ suggestion }) => !this.#offered.has(suggestion));
    this.#offered.add(next?.suggestion);
    return next?.rest;
  }

  /** The skeleton at a time: null if hidden, undefined until `onLoad` has been called. */
  poseAt(time, onLoad) {
    const index = Math.floor((time - this.start_s) / this.frames_s);
    const [frames] = [index, index + 1].map((each) => this.#chunk(each, onLoad));
    if (!frames) return undefined;
    const row = Math.max(frames.t.findLastIndex((t) => t <= time + 1e-3), 0);
    const seen = Math.abs(frames.t[row] - time) < NEAR_S;
    return seen ? { joints: frames.joints[row], confidence: frames.confidence[row] } : null;
  }

  #chunk(index, onLoad) {
    if (!this.#chunks.has(index)) {
      if (this.#chunks.size >= KEPT_CHUNKS) this.#chunks.delete(this.#chunks.keys().next().value);
      this.#chunks.set(index, null);
      get("teach/frames", { name: this.name, from_s: this.start_s + index * this.frames_s }).then(
        (frames) => {
          this.#chunks.set(index, frames);
          onLoad();
        },
        () => setTimeout(() => this.#chunks.delete(index), 2000),
      );
    }
    return this.#chunks.get(index);
  }

  #unlabelledPart({ start_s, end_s }) {
    for (const label of this.labels) {
      if (label.end_s <= start_s) continue;
      if (label.start_s >= Math.min(start_s + SHORTEST_S, end_s)) {
        end_s = Math.min(end_s, label.start_s);
        break;
      }
      start_s = label.end_s;
    }
    return end_s - start_s >= SHORTEST_S ? { start_s, end_s } : null;
  }

  async #save(json) {
    const query = { name: this.name };
    this.labels = await (await request("PATCH", "teach/labels", { query, json })).json();
  }
}
