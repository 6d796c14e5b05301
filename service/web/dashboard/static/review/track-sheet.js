// One of Teach's tracks: its labels, laid over the model's suggestions.
import { get, request } from "../api.js";
import { stopwatch } from "../format.js";
import { Sheet, within } from "./sheet.js";

/** A track whose times are this large counts from 1970. */
const UNIX_TIMES_FROM_S = 1e9;
const SLIVER_S = 0.02;
const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;

export class TrackSheet extends Sheet {
  /** A track is one person, so there is nobody to join, drop or give a role. */
  hasCrew = false;

  static async open(name) {
    const { start_s, end_s, suggestions, labels } = await get("teach/track", { name });
    const clip = { start_s, end_s, has_skeletons: true };
    const sheet = Object.assign(new TrackSheet(), { name, clip, suggestions, labels, target: { track: name, clip } });
    sheet.reload();
    return sheet;
  }

  /** The track's own seconds are those of the video that it was extracted from. */
  timeText(time, decimals) {
    return stopwatch(time > UNIX_TIMES_FROM_S ? time - this.clip.start_s : time, decimals);
  }

  reload() {
    const edges = [-Infinity, ...this.labels.flatMap((each) => [each.start_s, each.end_s]), Infinity];
    const stretches = this.labels.map((label) => ({ ...label, labelled: true }));
    for (let n = 0; n < edges.length; n += 2) {
      const unlabelled = within(this.suggestions, { start_s: edges[n], end_s: edges[n + 1] });
      stretches.push(...unlabelled.filter((each) => each.end_s - each.start_s > SLIVER_S));
    }
    stretches.sort((a, b) => a.start_s - b.start_s);
    this.setVisits([{ worker: 1, joined: [1], role: null, stretches }]);
  }

  /** An edit with no activity clears its time. */
  async save(edits) {
    const before = [];
    for (const edit of edits) {
      const span = { start_s: toMillisecond(edit.start_s), end_s: toMillisecond(edit.end_s) };
      const replaced = within(this.labels, span);
      const { activity } = edit;
      const labels = activity && activity !== "unknown" ? [{ ...replaced[0], ...span, activity }] : [];
      await this.#replace({ ...span, labels });
      before.unshift({ ...span, labels: replaced });
    }
    return { edits, before };
  }

  async revert({ before }) {
    for (const change of before) await this.#replace(change);
  }

  async #replace(json) {
    const query = { name: this.name };
    this.labels = await (await request("PATCH", "teach/labels", { query, json })).json();
  }
}
