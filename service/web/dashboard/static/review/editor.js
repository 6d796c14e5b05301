// The editor of Review and of Teach: a player above a timeline, a selection, and edits to it.
import { byId, guarded } from "../dom.js";
import { words } from "../format.js";
import { Player } from "../player/player.js";
import { activities, activityColor, loadActivities } from "./activities.js";
import { covering, spanOf, within } from "./sheet.js";
import { Timeline, visitName } from "./timeline.js";

/** An edit leaves at least this much of a stretch. */
const SLIVER_S = 0.05;

export class Editor {
  sheet = null;
  /** `{worker, start_s, end_s}`: one stretch, or any span of one visit. */
  selection = null;
  overlays = true;

  /** After Least certain, each label leads on to the next doubt. */
  #followsDoubts = false;
  #queue = Promise.resolve();
  #on;

  /** `on.change()` follows each action, `on.time()` the playhead, and `on.saved()` an edit. */
  constructor(on) {
    this.#on = on;
    this.player = new Player(byId("review-player"), {
      onTime: () => this.#drawTime(),
      onPick: ({ worker }) => this.act(() => (worker === null ? this.togglePlay() : this.selectAt(worker))),
    });
    this.player.show({ labelOf: (worker, time) => this.#labelOf(worker, time) });
    this.timeline = new Timeline(byId("review-timeline"), {
      seek: (time) => this.act(() => this.seek(time)),
      select: (selection) => this.act(() => this.select(selection)),
      move: (side, time) => this.act(() => this.moveBoundary(side, time)),
    });
  }

  get visit() {
    return this.selection && this.sheet.visitOf(this.selection.worker);
  }

  /** The stretches within the selection. */
  get selected() {
    return this.visit ? within(this.visit.stretches, this.selection) : [];
  }

  /** One action at a time, so that keys pressed faster than edits are saved each hit their stretch. */
  act(action) {
    const step = async () => {
      if (!this.sheet) return;
      await guarded(action)();
      this.#draw();
    };
    return (this.#queue = this.#queue.then(step));
  }

  /** `load` gives the sheet, and `goTo` the place in it. Without them the editor closes. */
  open(load, goTo) {
    const open = async () => {
      this.player.close();
      this.sheet = this.selection = null;
      if (!load) return;
      const [sheet] = await Promise.all([load(), loadActivities()]);
      await this.player.open(sheet.target);
      this.sheet = sheet;
      goTo();
    };
    return (this.#queue = this.#queue.then(guarded(open)).then(() => this.#draw()));
  }

  seek(time) {
    this.player.pause();
    this.player.seek(time);
  }

  select(selection) {
    this.#followsDoubts = false;
    this.selection = selection && { worker: selection.worker, start_s: selection.start_s, end_s: selection.end_s };
  }

  /** Selects what a worker does at the playhead, or else the nearest stretch. */
  selectAt(worker, time = this.player.time) {
    const stretches = this.sheet.visitOf(worker)?.stretches;
    if (!stretches) return;
    this.select({ ...(stretches.find((each) => each.end_s > time) ?? stretches.at(-1)), worker });
  }

  /** Selects a stretch and plays it over and over. */
  watch(selection) {
    this.select(selection);
    if (selection) this.player.play({ from_s: selection.start_s, to_s: selection.end_s, loop: true });
    else this.player.pause();
  }

  togglePlay() {
    if (this.player.playing) this.player.pause();
    else this.player.play();
  }

  nextDoubt() {
    this.watch(this.sheet.leastCertain());
    this.#followsDoubts = true;
  }

  /** To the previous or next stretch of the same worker. */
  step(direction) {
    const { worker, stretches } = this.visit ?? this.#workersInView()[0] ?? this.sheet.visits[0] ?? {};
    const from = this.selection?.start_s ?? this.player.time - direction * 1e-6;
    const next =
      direction > 0 ? stretches?.find((each) => each.start_s > from) : stretches?.findLast((each) => each.start_s < from);
    if (next) this.watch({ ...next, worker });
  }

  /** To another worker who is in view, or else to the next who comes. */
  nextWorker(direction) {
    const { visits } = this.sheet;
    if (!visits.length) return;
    const here = this.#workersInView();
    const from = this.visit ? visits.indexOf(this.visit) + direction : Math.max(visits.indexOf(here[0]), 0);
    const visit = visits.at(from % visits.length);
    if (!here.includes(visit)) this.seek(spanOf(visit).start_s);
    this.selectAt(visit.worker);
  }

  /** Selects the part after the playhead, so that the next label changes that part alone. */
  split() {
    this.player.pause();
    this.select({ ...this.selection, start_s: this.player.time });
  }

  /** Makes the playhead one end of the selection. Nothing is changed yet. */
  mark(side) {
    const { time } = this.player;
    const marked = { ...this.selection, [side]: time };
    const around = covering(this.visit.stretches, time);
    if (marked.start_s >= marked.end_s) Object.assign(marked, around, { [side]: time });
    if (marked.start_s < marked.end_s) this.select(marked);
  }

  /** No activity gives the time back to the model. */
  async label(activity) {
    // Time in which the worker was out of sight stays so, unless nothing else is selected.
    const spans = [];
    for (const { start_s, end_s } of this.selected) {
      if (spans.at(-1)?.end_s === start_s) spans.at(-1).end_s = end_s;
      else spans.push({ start_s, end_s });
    }
    await this.#save((spans.length ? spans : [this.selection]).map((span) => this.#relabel(span, activity)));
    if (activity && this.#followsDoubts) this.nextDoubt();
  }

  /** Labels each selected stretch as what it is already. */
  async confirm() {
    const known = this.selected.filter(({ activity }) => activity !== "unknown");
    await this.#save(known.map((stretch) => this.#relabel(stretch, stretch.activity)));
    if (this.#followsDoubts) this.nextDoubt();
  }

  /** The time between the old place and the new goes to the side that grows. */
  async moveBoundary(side, time) {
    const { selection, selected, visit } = this;
    const [edge, outwards] = [selection[side], side === "end_s" ? 1 : -1];
    const moved = { ...selection, [side]: time };
    if (moved.end_s - moved.start_s < SLIVER_S || Math.abs(time - edge) < 0.001) return;
    const isBoundary = visit.stretches.some((each) => each[side] === edge);
    if (isBoundary && selected.length === 1) {
      const between = { start_s: Math.min(edge, time), end_s: Math.max(edge, time) };
      const gaining = (time - edge) * outwards > 0 ? selected[0] : covering(visit.stretches, edge + outwards * 0.001);
      const drop = { kind: "drop", workers: visit.joined, ...between };
      await this.#save([gaining ? this.#relabel(between, gaining.activity) : drop]);
    }
    this.select(moved);
  }

  async setRole(role) {
    await this.#save([{ kind: "role", workers: this.visit.joined, role: role || null }]);
  }

  async join(worker) {
    await this.#save([{ kind: "join", workers: [this.visit.worker, worker] }]);
  }

  async drop() {
    await this.#save([{ kind: "drop", workers: this.visit.joined }]);
    this.select(null);
  }

  /** Undoes or redoes a step, and shows where it was. */
  async retrace(direction) {
    const [{ workers: [worker], start_s, end_s }] = await this.#saving(() => this.sheet[direction]());
    const visit = this.sheet.visitOf(worker);
    if (!visit) return this.select(null);
    this.select({ worker, ...(start_s === undefined ? spanOf(visit) : { start_s, end_s }) });
    this.seek(this.selection.start_s);
  }

  #relabel({ start_s, end_s }, activity) {
    return { kind: "relabel", workers: [this.visit.worker], start_s, end_s, activity };
  }

  async #save(edits) {
    await this.#saving(() => this.sheet.edit(edits));
    if (edits.some(({ activity }) => activity && !activities.has(activity))) await loadActivities();
  }

  async #saving(change) {
    const state = byId("review-saved");
    state.textContent = "Saving…";
    try {
      const result = await change();
      state.textContent = "Saved";
      this.#on.saved();
      return result;
    } catch (error) {
      state.textContent = "Not saved";
      throw error;
    }
  }

  #workersInView() {
    return this.sheet.visits.filter((visit) => covering(visit.stretches, this.player.time));
  }

  #labelOf(worker, time) {
    const visit = this.sheet?.visitOf(worker);
    // A sighting may lie a moment beyond the first or the last stretch.
    const stretch = visit && [0, 0.2, -0.2].map((shift) => covering(visit.stretches, time + shift)).find(Boolean);
    if (!stretch) return null;
    const who = this.sheet.hasCrew ? `${visit.role ? visitName(visit) : visit.worker} · ` : "";
    return { color: activityColor(stretch.activity), words: who + words(stretch.activity) };
  }

  #draw() {
    if (this.sheet && !this.visit) this.selection = null;
    this.#on.change();
    if (!this.sheet) return;
    this.player.show({ marked: this.overlays && this.visit ? this.visit.joined : null, overlays: this.overlays });
    this.#drawTime();
  }

  #drawTime() {
    if (!this.sheet) return;
    this.timeline.draw(this.sheet, this.player.time, this.selection);
    this.#on.time();
  }
}
