// A lane a worker. Final time is solid and provisional time hatched.
import { INK, LINE, begin, block, line, pointerOn, text, ticks } from "../draw/canvas.js";
import { percent, words } from "../format.js";
import { categoryColor, clock } from "../site.js";

const LANE = 36;
const BAR = 26;
const AXIS = 20;
const GUTTER = 72;
const FEWEST_LANES = 3;

const stretchesOf = ({ final, provisional }) => {
  const settled = final.at(-1)?.end ?? -Infinity;
  const unsettled = provisional
    .filter((each) => each.end > settled)
    .map((each) => ({ ...each, start: Math.max(each.start, settled), provisional: true }));
  return [...final, ...unsettled];
};

/** Visits share a lane if one ends before the next starts. Each keeps its lane where it can. */
function packLanes(crew, from) {
  const visits = [...crew.visits.values()]
    .map((visit) => ({ visit, stretches: stretchesOf(visit).filter((each) => each.end > from) }))
    .filter(({ stretches }) => stretches.length)
    .sort((a, b) => a.visit.number - b.visit.number);
  const lanes = [];
  for (const entry of visits) {
    const { visit, stretches } = entry;
    entry.end = crew.workers.has(visit.number) ? Infinity : stretches.at(-1).end;
    const isFree = (lane) => !(lanes[lane]?.at(-1).end > stretches[0].start);
    if (visit.lane === undefined || !isFree(visit.lane)) {
      for (visit.lane = 0; !isFree(visit.lane); ) visit.lane++;
    }
    (lanes[visit.lane] ??= []).push(entry);
  }
  return lanes.filter(Boolean);
}

export class Timeline {
  #find = () => null;

  constructor(canvas) {
    this.canvas = canvas;
    canvas.onpointermove = (event) => {
      const found = this.#find(...pointerOn(canvas, event));
      canvas.title = found ? describe(found) : "";
    };
  }

  /** Returns the stretches that it drew. */
  draw(crew, spanS) {
    const from = crew.now - spanS;
    const lanes = packLanes(crew, from);
    this.canvas.style.height = `${Math.max(lanes.length, FEWEST_LANES) * LANE + AXIS}px`;
    const { pen, width, height } = begin(this.canvas);
    const x = (time) => GUTTER + (Math.max(time - from, 0) / spanS) * (width - GUTTER - 1);
    const timeAt = (pixel) => from + ((pixel - GUTTER) / (width - GUTTER - 1)) * spanS;

    for (const tick of crew.now ? ticks(from, crew.now, width - GUTTER) : []) {
      line(pen, [[x(tick), 0], [x(tick), height - AXIS]], LINE);
      if (x(tick) < width - 26) text(pen, clock(tick * 1000), x(tick), height - 7);
    }
    for (const gap of crew.gaps.values()) {
      const look = { color: "#c3cdd6", label: "Camera gap", hatched: true };
      if (gap.end > from) block(pen, x(gap.start), x(gap.end), 0, height - AXIS, look);
    }
    lanes.forEach((lane, row) => {
      const top = row * LANE + (LANE - BAR) / 2;
      const name = `Worker ${lane.at(-1).visit.number}`;
      text(pen, name, 0, top + BAR / 2, { align: "left", color: INK, size: 12 });
      for (const each of lane.flatMap((entry) => entry.stretches)) {
        block(pen, x(each.start), x(each.end), top, BAR, {
          color: categoryColor(each.category),
          label: words(each.activity),
          hatched: each.provisional,
        });
      }
    });
    if (!lanes.length) {
      text(pen, "Activities appear here when someone is in view.", width / 2, LANE * 1.5, { size: 13 });
    }
    this.#find = (pixel, y) =>
      lanes[Math.floor(y / LANE)]
        ?.flatMap(({ visit, stretches }) => stretches.map((each) => ({ ...each, number: visit.number })))
        .find(({ start, end }) => start <= timeAt(pixel) && timeAt(pixel) < end);
    return lanes.flat().flatMap((entry) => entry.stretches);
  }
}

const describe = ({ number, activity, confidence, start, end, zone }) =>
  [
    `Worker ${number}: ${words(activity)}, ${percent(confidence)} sure`,
    `${clock(start * 1000)}, for ${(end - start).toFixed(1)} s`,
    zone,
  ]
    .filter(Boolean)
    .join("\n");
