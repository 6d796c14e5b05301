// What the page remembers of one camera's workers. Times are Unix seconds. All of it is bounded.
import { isPoint } from "../draw/scene.js";

export const REMEMBERED_S = 900;
export const FEED_LENGTH = 50;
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
  /** Goals, deviations and alerts, the latest in time first. */
  feed = [];

  onStatus(status) {
    this.status = status;
    if (status.time) this.now = seconds(status.time);
    // A camera that has been down since the page was opened gives no time of its own.
    else if (!this.now && status.state !== "starting") this.now = Date.now() / 1000;
    for (const number of this.workers.keys()) {
      if (!status.workers.includes(number)) this.workers.delete(number);
    }
    this.#forgetBefore(this.now - REMEMBERED_S);
  }

  /** The stream and a fetch may both bring an event, in either order. The later `edition` holds. */
  onStored({ type, seq, [type]: body }, edition) {
    const [start, end] = [seconds(body.start), seconds(body.end ?? body.start)];
    if (type === "segment") {
      const { activity, category, confidence, zone } = body;
      const { final } = this.#visit(body.worker);
      const before = final.findLastIndex((each) => each.start <= start);
      const repeats = final[before]?.start === start ? 1 : 0;
      final.splice(before + 1 - repeats, repeats, { start, end, activity, category, confidence, zone, edition });
    } else if (type === "gap") {
      this.gaps.set(seq, { start, end, reason: body.reason, edition });
    } else {
      this.feed = [{ ...body, type, seq, start, end, edition }, ...this.feed.filter((each) => each.seq !== seq)]
        .sort((a, b) => b.end - a.end || b.seq - a.seq);
      // An older edition may have been erased since, so it makes room first.
      const outdated = this.feed.findLastIndex((each) => each.edition < edition);
      if (this.feed.length > FEED_LENGTH) this.feed.splice(outdated, 1);
    }
  }

  /** Drops what a new fetch did not bring again, as after an erasure. */
  forgetEditionsBefore(edition) {
    const isCurrent = (each) => each.edition >= edition;
    for (const visit of this.visits.values()) visit.final = visit.final.filter(isCurrent);
    this.gaps = new Map([...this.gaps].filter(([, gap]) => isCurrent(gap)));
    this.feed = this.feed.filter(isCurrent);
  }

  forgetProvisional() {
    for (const visit of this.visits.values()) visit.provisional = [];
    for (const worker of this.workers.values()) worker.trail = [];
  }

  /** Drops all that is not stored, when the source or the link to it is no longer the same. */
  forgetThePresent() {
    this.forgetProvisional();
    this.workers.clear();
    [this.status, this.now] = [undefined, 0];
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
    for (const [seq, gap] of this.gaps) if (gap.end < time) this.gaps.delete(seq);
  }
}
