// What the page remembers of one camera's workers. Times are Unix seconds. All of it is bounded.
import { isPoint } from "../draw/scene.js";

export const REMEMBERED_S = 900;
const TRAIL_S = 20;
const TRAIL_STEP_S = 0.25;
/** A skeleton older than this belongs to someone who is hidden. */
const STALE_POSE_S = 1;

export const seconds = (timestamp) => Date.parse(timestamp) / 1000;

export class Crew {
  now = 0;
  /** Those in view, by number: `{current, pose, trail}`. */
  workers = new Map();
  /** Everyone on the timeline, by number: `{number, final, provisional}`, each in time order. */
  visits = new Map();
  gaps = new Map();

  onStatus(status) {
    this.status = status;
    if (status.time) this.now = seconds(status.time);
    for (const number of this.workers.keys()) {
      if (!status.workers.includes(number)) this.workers.delete(number);
    }
    this.#forgetBefore(this.now - REMEMBERED_S);
  }

  onSegment({ worker, activity, category, confidence, zone, ...segment }) {
    const [start, end] = [seconds(segment.start), seconds(segment.end)];
    this.now = Math.max(this.now, end);
    const { final } = this.#visit(worker);
    // History and the stream may both bring a segment, in either order.
    const before = final.findLastIndex((each) => each.start <= start);
    if (final[before]?.start === start) return;
    final.splice(before + 1, 0, { start, end, activity, category, confidence, zone });
  }

  onGap({ id, start, end, reason }) {
    this.gaps.set(id, { start: seconds(start), end: seconds(end), reason });
  }

  onCurrent(current) {
    const { activity, category, confidence, zone, position } = current;
    const [start, end] = [seconds(current.since), seconds(current.time)];
    this.now = Math.max(this.now, end);
    const worker = this.#worker(current.worker);
    worker.current = current;
    if (position && !(end - worker.trail.at(-1)?.time < TRAIL_STEP_S)) {
      worker.trail.push({ position, category, time: end });
      while (worker.trail[0].time < end - TRAIL_S) worker.trail.shift();
    }
    const visit = this.#visit(current.worker);
    const settled = visit.final.at(-1)?.end ?? -Infinity;
    visit.provisional = visit.provisional.filter((each) => each.start < start && each.end > settled);
    for (const each of visit.provisional) each.end = Math.min(each.end, start);
    visit.provisional.push({ start, end, activity, category, confidence, zone });
  }

  onPose(pose) {
    this.now = Math.max(this.now, seconds(pose.time));
    this.#worker(pose.worker).pose = pose;
  }

  /** Those in view whose activity is known, lowest number first. */
  inView() {
    return [...this.workers.values()]
      .filter((worker) => worker.current)
      .sort((a, b) => a.current.worker - b.current.worker);
  }

  visiblePose({ pose }) {
    const fresh = pose && this.now - seconds(pose.time) < STALE_POSE_S;
    return fresh && pose.joints?.some(isPoint) ? pose : null;
  }

  #worker(number) {
    if (!this.workers.has(number)) this.workers.set(number, { trail: [] });
    return this.workers.get(number);
  }

  #visit(number) {
    if (!this.visits.has(number)) this.visits.set(number, { number, final: [], provisional: [] });
    return this.visits.get(number);
  }

  #forgetBefore(time) {
    for (const [number, visit] of this.visits) {
      while (visit.final[0]?.end < time) visit.final.shift();
      if (this.workers.has(number)) continue;
      visit.provisional = [];
      if (!visit.final.length) this.visits.delete(number);
    }
    for (const [id, gap] of this.gaps) if (gap.end < time) this.gaps.delete(id);
  }
}
