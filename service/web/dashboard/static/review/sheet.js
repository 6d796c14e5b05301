// What the editor works on: visits, each a row of stretches, with undo. Times are in seconds.
//
// A visit is `{worker, joined, role, stretches}`, and a stretch is `{start_s, end_s, activity,
// confidence, zone, labelled}`. An edit is `{kind, workers, start_s, end_s, activity, role}`.
// A subclass loads the visits, saves edits as one step, and takes a step back.

/** A shorter stretch is not worth a look. */
const SHORTEST_S = 0.3;

/** The index of the first stretch that ends after a time. */
export function firstAfter(stretches, time) {
  let [low, high] = [0, stretches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (stretches[middle].end_s > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

export function covering(stretches, time) {
  const stretch = stretches[firstAfter(stretches, time)];
  return stretch?.start_s <= time ? stretch : undefined;
}

/** The parts of the stretches that lie within a span. */
export const within = (stretches, { start_s, end_s }) =>
  stretches
    .filter((each) => each.start_s < end_s && each.end_s > start_s)
    .map((each) => ({ ...each, start_s: Math.max(each.start_s, start_s), end_s: Math.min(each.end_s, end_s) }));

export const spanOf = ({ stretches }) => ({ start_s: stretches[0].start_s, end_s: stretches.at(-1).end_s });

export class Sheet {
  visits = [];
  /** The visits, packed into rows in which none overlap. */
  rows = [];
  /** Steps that can be undone, and steps that were. Each has its `edits`. */
  done = [];
  undone = [];

  #byWorker = new Map();
  #offered = new Set();

  setVisits(visits) {
    this.visits = visits.filter((visit) => visit.stretches.length);
    this.visits.sort((a, b) => spanOf(a).start_s - spanOf(b).start_s || a.worker - b.worker);
    this.#byWorker = new Map(this.visits.flatMap((visit) => visit.joined.map((worker) => [worker, visit])));
    this.rows = [];
    for (const visit of this.visits) {
      const isFree = (row) => row[0].role === visit.role && spanOf(row.at(-1)).end_s <= spanOf(visit).start_s;
      const row = this.rows.find(isFree);
      if (row) row.push(visit);
      else this.rows.push([visit]);
    }
  }

  /** Also finds a worker who was joined to another. */
  visitOf(worker) {
    return this.#byWorker.get(worker);
  }

  async edit(edits) {
    this.done.push(await this.save(edits));
    this.undone = [];
    await this.reload(edits);
  }

  /** Each returns the edits that it concerned. */
  async undo() {
    const step = this.done.at(-1);
    await this.revert(step);
    this.undone.push(this.done.pop());
    await this.reload(step.edits);
    return step.edits;
  }

  async redo() {
    const { edits } = this.undone.at(-1);
    this.done.push(await this.save(edits));
    this.undone.pop();
    await this.reload(edits);
    return edits;
  }

  /** The unchecked stretch that the model is least sure of, among those not yet offered. */
  leastCertain() {
    const open = this.visits.flatMap(({ worker, stretches }) =>
      stretches
        .filter((each) => !each.labelled && each.end_s - each.start_s >= SHORTEST_S)
        .map(({ start_s, end_s, confidence }) => ({ worker, start_s, end_s, confidence })),
    );
    const key = ({ worker, start_s }) => `${worker} ${start_s}`;
    if (open.every((each) => this.#offered.has(key(each)))) this.#offered.clear();
    const next = open
      .filter((each) => !this.#offered.has(key(each)))
      .reduce((least, each) => (least?.confidence <= each.confidence ? least : each), null);
    if (next) this.#offered.add(key(next));
    return next;
  }
}
