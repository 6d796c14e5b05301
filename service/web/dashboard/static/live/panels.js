// The live view's words and figures.
import { byId, el, pill, soft, swatch } from "../dom.js";
import { inkOn } from "../draw/canvas.js";
import { percent, plural, stopwatch, words } from "../format.js";
import { categoryColor, datedClock, site } from "../site.js";
import { seconds } from "./crew.js";
import { isDown, troubleItems } from "./trouble.js";
import { watch } from "./watch.js";

const STATE_TONES = { running: "good", starting: "warn", stalled: "bad", failed: "bad" };
/** A goal less likely than this is not worth naming. */
const LIKELY = 0.5;

const tile = (title, value, note) =>
  el("section", { className: "card tile" }, el("h2", {}, title), el("strong", {}, value), soft(note));

/** Fills an element only if that changes it, so that a tap, a selection or a screen reader is not cut off. */
function update(id, children, whenEmpty) {
  const wanted = children.length || !whenEmpty ? children : [el("li", { className: "empty" }, whenEmpty)];
  const shown = byId(id).children;
  if (shown.length !== wanted.length) return byId(id).replaceChildren(...wanted);
  wanted.forEach((child, n) => child.isEqualNode(shown[n]) || shown[n].replaceWith(child));
}

const isWatching = (crew) => watch.connected && crew.status?.state === "running";
const isStarting = (crew) => crew.status?.state === "starting";
/** A camera that sees nothing, or a box that does not answer, must not pass for an empty floor. */
export function nobody(crew) {
  if (!watch.connected) return "Not known without a link";
  return isWatching(crew) ? "Nobody is in view" : isStarting(crew) ? "Waiting for the first picture" : "Not being watched";
}
/** Those of whom it is known that they are in view now. */
export const present = (crew) => (watch.connected && crew.status && !isDown(crew.status) ? crew.inView() : []);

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
  const period = !watch.connected ? "out of date" : isWatching(crew) || isStarting(crew) ? "last hour" : "the hour before it stopped";
  const camera = `the camera is ${isStarting(crew) ? "starting" : "not running"}`;
  update("live-tiles", [
    isWatching(crew)
      ? tile("Workers", crew.inView().length, "in view now")
      : tile("Workers", "–", watch.connected ? camera : "not known without a link"),
    tile(
      "Direct-work rate",
      percent(summary?.direct_work_rate),
      [period, ...(covered || [])].filter(Boolean).join(", "),
    ),
    tile("Waiting", percent(shareOf("waiting")), `${period}, of classified time`),
    tile(
      "Cycles done",
      total(summary?.cycles, "completed"),
      `${period}, ${plural(total(summary?.deviations, "count"), "deviation")}`,
    ),
  ]);
}

export function showWorkers(crew) {
  const items = present(crew).map(({ current }) => workerItem(current));
  update("workers", items, `${nobody(crew)}.`);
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

export function showLegend(lanes) {
  const stretches = lanes.flatMap((lane) => lane.stretches);
  const drawn = new Set(stretches.map((each) => each.category));
  const categories = Object.keys(site.category_colors).filter((each) => drawn.has(each));
  update("live-legend", [
    ...categories.map((each) => el("span", {}, swatch(categoryColor(each)), words(each))),
    el("span", {}, el("span", { className: "swatch hatched" }), "Provisional"),
  ]);
  const final = stretches.filter((each) => !each.provisional).length;
  const names = lanes.map((lane) => `. Worker ${lane.number}`).join("");
  byId("timeline").ariaLabel = `Each worker's activities over time: ${plural(final, "final segment")}${names}`;
}

export function showFeed(events) {
  const advice = "Finished goals, deviations and alerts appear here. Goals are written in the site file, or learned from labels.";
  update("feed", events.map(feedItem), advice);
}

function feedItem(event) {
  const took = stopwatch(event.end - event.start);
  const during = event.parent ? `, during ${words(event.parent).toLowerCase()}` : "";
  const [mark, detail] = {
    goal: [event.completed ? pill("Done", "good") : pill("Unfinished", ""), `Took ${took}${during}`],
    deviation: [pill("Deviation", "warn"), event.reason],
    alert: event.state === "raised" ? [pill("Alert", "bad"), event.message] : [pill("Cleared", ""), `Lasted ${took}`],
  }[event.type];
  const heading = el("span", { className: "row" }, mark, el("b", {}, words(event.goal ?? event.rule)));
  const who = event.type === "alert" ? "" : `Worker ${event.worker} · `;
  const when = soft(`${who}${datedClock(event.end * 1000)}`);
  return el("li", {}, el("div", { className: "row spread" }, heading, when), soft(detail));
}

const statePill = ({ state }) => (watch.connected ? pill(words(state), STATE_TONES[state] ?? "") : pill("Unknown", ""));

/** Every source at a glance. Each is a link that chooses it. */
export function showOverview(chosen, addressOf) {
  const { sources, alerts } = watch.status;
  const item = (source) => {
    const raised = alerts.filter((alert) => alert.source === source.name).length;
    const facts = [source.state === "running" && `${source.workers.length} in view`, raised && plural(raised, "alert")];
    const link = { href: addressOf(source.name), ariaCurrent: source.name === chosen ? "true" : null };
    const note = watch.connected ? facts.filter(Boolean).join(", ") : "";
    return el("li", {}, el("a", link, el("b", {}, source.name), statePill(source), soft(note)));
  };
  byId("live-sources").hidden = sources.every((source) => source.name === chosen);
  update("live-sources", sources.map(item));
}

export function showCamera(source) {
  if (!source) return update("cameras", [], "No camera has reported yet.");
  const running = watch.connected && source.state === "running";
  const facts = [
    source.simulated ? "Simulated" : source.live ? "Live" : "Recording",
    running && `${source.frame_rate_hz.toFixed(0)} frames/s`,
    running && source.workers.length && `${source.pose_rate_hz.toFixed(0)} poses/s a worker`,
    `${source.dropped} dropped`,
    plural(source.restarts, "restart"),
    source.has_depth === false && "no depth",
  ];
  const item = el(
    "li",
    {},
    el("div", { className: "row spread" }, el("b", {}, source.name), statePill(source)),
    soft(facts.filter(Boolean).join(" · ")),
    ...[source.error, ...source.notes].filter(Boolean).map((note) => el("p", {}, note)),
  );
  update("cameras", [item]);
}

/** The banner tells of trouble anywhere, and the notice of the chosen camera alone. */
export function showNotices(name, source) {
  const items = troubleItems(watch);
  byId("live-trouble").hidden = !items.length;
  update("live-trouble", items);
  const absent = name
    ? `${name} has not reported. It will be shown when it does.`
    : site.isHub && "No box has reported yet. Give each box this hub's broker, under [fleet] in its site file.";
  const phase = { starting: "The camera is starting.", finished: "The recording has ended. Its figures are under Analysis." };
  const textContent = (watch.connected && watch.heardMs && (source ? phase[source.state] : absent)) || "";
  if (byId("live-notice").textContent !== textContent) Object.assign(byId("live-notice"), { hidden: !textContent, textContent });
}
