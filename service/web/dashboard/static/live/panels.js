// The live view's words and figures.
import { byId, el, fillList, pill, soft, swatch } from "../dom.js";
import { inkOn } from "../draw/canvas.js";
import { percent, plural, stopwatch, words } from "../format.js";
import { categoryColor, clock, site } from "../site.js";
import { seconds } from "./crew.js";

const STATE_TONES = { running: "good", starting: "warn", stalled: "bad", failed: "bad" };
/** A goal less likely than this is not worth naming. */
const LIKELY = 0.5;

const tile = (title, value, note) =>
  el("section", { className: "card tile" }, el("h2", {}, title), el("strong", {}, value), soft(note));

const isWatching = (crew) => crew.status?.state === "running";
/** A camera that sees nothing must not pass for an empty floor. */
export const nobody = (crew) => (isWatching(crew) ? "Nobody is in view" : "Not being watched");

export function showTiles(crew, summary) {
  const shareOf = (category) =>
    summary?.direct_work_rate == null
      ? null
      : (summary.categories.find((each) => each.category === category)?.share ?? 0);
  const coverage = summary?.coverage;
  const covered = coverage?.in_view_s && [
    `${percent(coverage.classified_share)} classified`,
    coverage.gap_s && `${stopwatch(coverage.gap_s)} of gaps`,
    coverage.out_of_view_s && `${percent(coverage.out_of_view_s / coverage.scheduled_s)} out of view`,
  ];
  const total = (rows, key) => (rows ?? []).reduce((sum, row) => sum + row[key], 0);
  byId("live-tiles").replaceChildren(
    isWatching(crew)
      ? tile("Workers", crew.inView().length, "in view now")
      : tile("Workers", "–", "the camera is not running"),
    tile(
      "Direct-work rate",
      percent(summary?.direct_work_rate),
      ["last hour", ...(covered || [])].filter(Boolean).join(", "),
    ),
    tile("Waiting", percent(shareOf("waiting")), "last hour, of classified time"),
    tile(
      "Cycles done",
      total(summary?.cycles, "completed"),
      `last hour, ${plural(total(summary?.deviations, "count"), "deviation")}`,
    ),
  );
}

export function showWorkers(crew) {
  const items = crew.inView().map(({ current }) => workerItem(current));
  fillList(byId("workers"), items, `${nobody(crew)}.`);
}

function workerItem(current) {
  const color = categoryColor(current.category);
  const [goal, chance] = Object.entries(current.goals).sort((a, b) => b[1] - a[1])[0] ?? [];
  const lasted = stopwatch(seconds(current.time) - seconds(current.since));
  const next = current.next_activity ? `, next ${words(current.next_activity).toLowerCase()}` : "";
  return el(
    "li",
    { className: "worker" },
    el("span", { className: "badge", style: { background: color, color: inkOn(color) } }, current.worker),
    el("b", {}, words(current.activity)),
    soft(current.activity === "unknown" ? "" : `${percent(current.confidence)} sure`),
    soft(`For ${lasted}${current.zone ? `, in ${current.zone}` : ""}`),
    chance >= LIKELY && soft(`Goal: ${words(goal).toLowerCase()} (${percent(chance)})${next}`),
  );
}

export function showLegend(stretches) {
  const drawn = new Set(stretches.map((each) => each.category));
  const categories = Object.keys(site.category_colors).filter((each) => drawn.has(each));
  byId("live-legend").replaceChildren(
    ...categories.map((each) => el("span", {}, swatch(categoryColor(each)), words(each))),
    el("span", {}, el("span", { className: "swatch hatched" }), "Provisional"),
  );
  const final = stretches.filter((each) => !each.provisional).length;
  byId("timeline").ariaLabel = `Each worker's activities over time: ${plural(final, "final segment")}`;
}

export function showFeed(events) {
  const advice = "Finished goals and deviations appear here. Goals are written in the site file, or learned from labels.";
  fillList(byId("feed"), events.map(feedItem), advice);
}

function feedItem(event) {
  const took = stopwatch(seconds(event.end) - seconds(event.start));
  const [mark, detail] =
    event.type === "deviation"
      ? [pill("Deviation", "warn"), event.reason]
      : [
          event.completed ? pill("Done", "good") : pill("Unfinished", ""),
          `Took ${took}${event.parent ? `, during ${words(event.parent).toLowerCase()}` : ""}`,
        ];
  const heading = el("span", { className: "row" }, mark, el("b", {}, words(event.goal)));
  const when = soft(`Worker ${event.worker} · ${clock(Date.parse(event.end))}`);
  return el("li", {}, el("div", { className: "row spread" }, heading, when), soft(detail));
}

export function showCameras({ sources }) {
  fillList(byId("cameras"), sources.map(cameraItem), "No camera has reported yet.");
}

function cameraItem(source) {
  const running = source.state === "running";
  const facts = [
    source.simulated ? "Simulated" : source.live ? "Live" : "Recording",
    running && `${source.frame_rate_hz.toFixed(0)} frames/s`,
    running && source.workers.length && `${source.pose_rate_hz.toFixed(0)} poses/s a worker`,
    `${source.dropped} dropped`,
    plural(source.restarts, "restart"),
    source.has_depth === false && "no depth",
  ];
  const state = pill(words(source.state), STATE_TONES[source.state] ?? "");
  return el(
    "li",
    {},
    el("div", { className: "row spread" }, el("b", {}, source.name), state),
    soft(facts.filter(Boolean).join(" · ")),
    ...[source.error, ...source.notes].filter(Boolean).map((note) => el("p", {}, note)),
  );
}

export function showNotice({ connected, status }, source) {
  const remedy = source?.error ?? "Check the camera and its cable. Workface keeps trying.";
  const notice =
    (connected === false && "No link to the box. The page keeps trying, and will fill in what it missed.") ||
    status.store_error ||
    (connected && site.isHub && !status.sources.length && "No box has reported yet. Give each box this hub's broker, under [fleet] in its site file.") ||
    {
      starting: "The camera is starting.",
      stalled: `No frames are arriving. ${remedy}`,
      failed: `The camera has failed. ${remedy}`,
      finished: "The recording has ended. Its figures are under Analysis.",
    }[source?.state];
  Object.assign(byId("live-notice"), { hidden: !notice, textContent: notice ?? "" });
}
