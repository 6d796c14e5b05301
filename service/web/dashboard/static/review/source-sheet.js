// A stored source: the model's segments with people's corrections, which the figures follow.
import { get, send } from "../api.js";
import { stopwatch } from "../format.js";
import { clock } from "../site.js";
import { Sheet } from "./sheet.js";

/** Times are stored to the millisecond. */
const TOUCH_S = 0.002;

export class SourceSheet extends Sheet {
  hasCrew = true;

  /** A live camera may have months stored, so only the hours round `aroundMs` are opened. */
  static async open(source, aroundMs) {
    const [clip, corrections] = await Promise.all([
      get("review/clip", { source, around_ms: aroundMs }),
      get("corrections", { source }),
    ]);
    const sheet = Object.assign(new SourceSheet(), { name: source, clip, target: { source, clip } });
    await sheet.reload();
    // Earlier corrections can be undone too, if they are within what is open.
    const isOpen = ({ start_s = clip.start_s }) => start_s >= clip.start_s && start_s <= clip.end_s;
    sheet.done = corrections
      .map(({ id, edits }) => ({ id, edits: edits.map((edit) => sheet.#fromService(edit)) }))
      .filter(({ edits }) => edits.every(isOpen));
    return sheet;
  }

  seconds(unixMs) {
    return (unixMs - this.clip.epoch_ms) / 1000;
  }

  unixMs(seconds) {
    return Math.round(this.clip.epoch_ms + seconds * 1000);
  }

  /** A recording's own time, as a video player shows it. A live camera has only the time of day. */
  timeText(time, decimals) {
    return this.clip.has_skeletons ? stopwatch(time, decimals) : clock(this.unixMs(time));
  }

  /** True if the service has analysed more, or redone the figures, since the last look. */
  async refresh() {
    if (!this.clip.has_skeletons) return false;
    const clip = await get("review/clip", { source: this.name });
    if (JSON.stringify(clip) === JSON.stringify(this.clip)) return false;
    Object.assign(this.clip, clip);
    await this.reload();
    return true;
  }

  /** After `edits` of stretches of one visit, only their surroundings are read again. */
  async reload(edits = []) {
    const visit = edits.length && this.visitOf(edits[0].workers[0]);
    const isLocal = ({ start_s, workers }) => start_s !== undefined && workers.every((n) => this.visitOf(n) === visit);
    if (!visit || !edits.every(isLocal)) return this.setVisits(await this.#visits(this.clip.start_s, this.#endS));
    const first = edits.reduce((least, each) => Math.min(least, each.start_s), Infinity) - TOUCH_S;
    const last = edits.reduce((most, each) => Math.max(most, each.end_s), -Infinity) + TOUCH_S;
    const touched = visit.stretches.filter((each) => each.end_s >= first && each.start_s <= last);
    const from = Math.max(this.clip.start_s, Math.min(first, touched[0]?.start_s ?? first));
    const to = Math.min(this.#endS, Math.max(last, touched.at(-1)?.end_s ?? last));
    const fresh = (await this.#visits(from, to)).find((each) => each.worker === visit.worker);
    const stretches = [
      ...visit.stretches.filter((each) => each.end_s < first),
      ...(fresh?.stretches ?? []),
      ...visit.stretches.filter((each) => each.start_s > last),
    ];
    this.setVisits(this.visits.map((each) => (each === visit ? { ...visit, stretches: withLabelsJoined(stretches) } : each)));
  }

  get #endS() {
    return this.clip.end_s + 0.001;
  }

  async #visits(from_s, to_s) {
    const { visits } = await get("timeline", { source: this.name, from: this.#iso(from_s), to: this.#iso(to_s) });
    const stretch = ([startMs, endMs, activity, , zone, confidence, labelled]) => {
      return { start_s: this.seconds(startMs), end_s: this.seconds(endMs), activity, zone, confidence, labelled };
    };
    return visits.map(({ worker, joined, role, stretches }) => {
      return { worker, joined: [...new Set([worker, ...joined])], role, stretches: withLabelsJoined(stretches.map(stretch)) };
    });
  }

  async save(edits) {
    const { id } = await send("POST", "corrections", { edits: edits.map((edit) => this.#toService(edit)) });
    return { id, edits };
  }

  async revert({ id }) {
    await send("DELETE", `corrections/${id}`);
  }

  #iso(seconds) {
    return new Date(this.unixMs(seconds)).toISOString();
  }

  #toService({ start_s, end_s, ...edit }) {
    const span = start_s === undefined ? {} : { start: this.#iso(start_s), end: this.#iso(end_s) };
    return { ...edit, source: this.name, ...span };
  }

  #fromService({ start, end, ...edit }) {
    return start ? { ...edit, start_s: this.seconds(Date.parse(start)), end_s: this.seconds(Date.parse(end)) } : edit;
  }
}

/** A label that was extended is one stretch, however many corrections made it. */
function withLabelsJoined(stretches) {
  const joined = [];
  for (const stretch of stretches) {
    const last = joined.at(-1);
    const continues = last?.end_s === stretch.start_s && last.activity === stretch.activity;
    if (continues && last.labelled && stretch.labelled) last.end_s = stretch.end_s;
    else joined.push(stretch);
  }
  return joined;
}
