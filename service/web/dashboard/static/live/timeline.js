// A lane for each worker. Final time is solid and provisional time hatched.
import { INK, LINE, begin, block, line, pointerOn, text, ticks } from "../draw/canvas.js";
import { percent, plural, words } from "../format.js";
import { categoryColor, clock } from "../site.js";

const LANE = { roomy: 36, tight: 20 };
const ROOMY_LANES = 8;
const MOST_LANES = 40;
const AXIS = 20;
const GUTTER = 72;
const FEWEST_LANES = 3;
/** How many pixels a tap may miss a bar by. */
const FINGER = 12;

const stretchesOf = ({ final, provisional }) => {
  const settled = final.at(-1)?.end ?? -Infinity;
  const unsettled = provisional
    .filter((each) => each.end > settled)
    .map((each) => ({ ...each, start: Math.max(each.start, settled), provisional: true }));
  return [...final, ...unsettled];
};

/** Those in view come first, by number, and then those who left, the latest first. */
function lanesOf(crew, from) {
  return [...crew.visits.values()]
    .map((visit) => ({ number: visit.number, stretches: stretchesOf(visit).filter((each) => each.end > from) }))
    .filter(({ stretches }) => stretches.length)
    .map((lane) => ({ ...lane, left: crew.workers.has(lane.number) ? Infinity : lane.stretches.at(-1).end }))
    .sort((a, b) => (a.left === b.left ? a.number - b.number : b.left - a.left));
}

export class Timeline {
  /** The worker and the time that were last pointed at or tapped. The bars move on; this stays. */
  #picked = null;
  #pointAt = () => null;

  /** `caption` describes the picked stretch, and `onPick` asks for a new drawing. */
  constructor(canvas, caption, onPick) {
    Object.assign(this, { canvas, caption });
    const pick = (event) => {
      this.#picked = this.#pointAt(...pointerOn(canvas, event), event.pointerType === "mouse" ? 0 : FINGER);
      onPick();
    };
    canvas.onpointerdown = pick;
    canvas.onpointermove = (event) => event.pointerType === "mouse" && pick(event);
  }

  unpick() {
    this.#picked = null;
  }

  /** Returns the lanes that it drew. */
  draw(crew, spanS) {
    const from = crew.now - spanS;
    const everyone = lanesOf(crew, from);
    const lanes = everyone.slice(0, MOST_LANES);
    const pitch = lanes.length > ROOMY_LANES ? LANE.tight : LANE.roomy;
    const bar = Math.round(pitch * 0.75);
    this.canvas.style.height = `${Math.max(lanes.length, FEWEST_LANES) * pitch + AXIS}px`;
    const { pen, width, height } = begin(this.canvas);
    const scale = (width - GUTTER - 1) / spanS;
    const x = (time) => GUTTER + Math.min(Math.max(time - from, 0), spanS) * scale;

    for (const tick of crew.now ? ticks(from, crew.now, width - GUTTER) : []) {
      line(pen, [[x(tick), 0], [x(tick), height - AXIS]], LINE);
      if (x(tick) < width - 26) text(pen, clock(tick * 1000), x(tick), height - 7);
    }
    for (const gap of crew.gaps.values()) {
      const look = { color: "#c3cdd6", label: "Camera gap", hatched: true };
      if (gap.end > from) block(pen, x(gap.start), x(gap.end), 0, height - AXIS, look);
    }
    let caption = "Point at a bar, or tap it, for its activity.";
    lanes.forEach(({ number, stretches }, row) => {
      const top = row * pitch + (pitch - bar) / 2;
      text(pen, `Worker ${number}`, 0, top + bar / 2, { align: "left", color: INK, size: 12 });
      for (const each of stretches) {
        const look = { color: categoryColor(each.category), label: words(each.activity), hatched: each.provisional };
        block(pen, x(each.start), x(each.end), top, bar, look);
      }
      const picked = number === this.#picked?.number && nearest(stretches, this.#picked.time, 0);
      if (!picked) return;
      caption = describe(number, picked);
      Object.assign(pen, { strokeStyle: INK, lineWidth: 2 });
      pen.strokeRect(x(picked.start), top, x(picked.end) - x(picked.start), bar);
    });
    if (!lanes.length) {
      text(pen, "Activities appear here when someone is in view.", width / 2, pitch * 1.5, { size: 13 });
    }
    const leftOut = everyone.length - lanes.length;
    if (leftOut) caption += ` Not shown: ${plural(leftOut, "earlier visit")}; see Analysis.`;
    if (this.caption.textContent !== caption) this.caption.textContent = caption;
    this.#pointAt = (pixel, y, reach) => {
      const lane = lanes[Math.floor(y / pitch)];
      const found = lane && nearest(lane.stretches, from + (pixel - GUTTER) / scale, reach / scale);
      return found ? { number: lane.number, time: (found.start + found.end) / 2 } : null;
    };
    return lanes;
  }
}

/** The stretch at a time, or else the closest one within `reachS` of it. */
function nearest(stretches, time, reachS) {
  const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
  const best = stretches.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  return distance(best) <= reachS ? best : null;
}

const describe = (number, { activity, category, confidence, start, end, zone, provisional }) =>
  [
    `Worker ${number}: ${words(activity)} (${words(category).toLowerCase()})`,
    activity !== "unknown" && `${percent(confidence)} sure`,
    `from ${clock(start * 1000)} for ${(end - start).toFixed(1)} s`,
    zone && `in ${zone}`,
    provisional && "provisional",
  ]
    .filter(Boolean)
    .join(", ") + ".";
