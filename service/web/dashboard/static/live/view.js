// The Live view. Its address holds the camera and the time shown: #live?source=NAME&window=SECONDS.
import { get } from "../api.js";
import { byId } from "../dom.js";
import { begin, text } from "../draw/canvas.js";
import { boundsOf, shapesOf } from "../draw/floor.js";
import { beginPlan, drawWalkers } from "../draw/plan.js";
import { Scene, isPoint } from "../draw/scene.js";
import { percent, words } from "../format.js";
import { hashOf, keepPlace, queryAsked } from "../place.js";
import { cameraNamed, categoryColor, datedClock, site } from "../site.js";
import * as panels from "./panels.js";
import { Timeline } from "./timeline.js";
import { watch } from "./watch.js";

const PANELS_EVERY_MS = 250;
const SKELETONS_EVERY_MS = 30;
const SUMMARY_EVERY_MS = 3000;
const SUMMARY_SPAN_S = 3600;

const span = byId("window");
const redraw = () => watch.version++;
const scene = new Scene(byId("scene"), redraw);
const timeline = new Timeline(byId("timeline"), byId("timeline-caption"), redraw);
let source = "";
let floorY = 0;
let frame, summary, shownFeed, stage;

/** Runs `action` at most so often, and only if an event has come since it last ran. */
function paced(everyMs, action) {
  let [lastMs, version] = [-Infinity, -1];
  return (nowMs) => {
    if (nowMs - lastMs < everyMs || version === watch.version) return;
    [lastMs, version] = [nowMs, watch.version];
    action(watch.crew(source));
  };
}

const steps = [
  paced(PANELS_EVERY_MS, drawPanels),
  paced(SKELETONS_EVERY_MS, drawSkeletons),
  paced(SUMMARY_EVERY_MS, fetchSummary),
];

const queryOf = (name) => ({ ...(name && { source: name }), window: span.value });
const addressOf = (name) => hashOf("live", queryOf(name));

function choose(name, carried) {
  if (name !== source) [stage, shownFeed, floorY] = [null, null, 0];
  source = name;
  timeline.unpick();
  keepPlace("live", queryOf(source), carried);
  redraw();
}

function drawPanels() {
  const names = watch.status.sources.map((each) => each.name);
  // A hub lists a box that it has not heard since its own start under the box's name alone.
  const first = names.find((name) => !source || name.startsWith(`${source}/`));
  if (first && !names.includes(source)) choose(first);
  const crew = watch.crew(source);
  watch.fill(source);
  byId("live-view").classList.toggle("stale", watch.connected === false);
  byId("live-clock").textContent = crew.now ? `${datedClock(crew.now * 1000)} ${site.time_zone}` : "";
  panels.showNotices(source, crew.status);
  panels.showOverview(source, addressOf);
  panels.showTiles(crew, summary?.source === source ? summary : null);
  panels.showWorkers(crew);
  panels.showLegend(timeline.draw(crew, Number(span.value)));
  panels.showCamera(crew.status);
  if (shownFeed !== crew.feed) panels.showFeed((shownFeed = crew.feed));
}

function drawSkeletons(crew) {
  const shapes = shapesOf(cameraNamed(source));
  const figures = panels.present(crew).flatMap((worker) => {
    const { worker: number, activity, category, confidence } = worker.current;
    const sure = activity === "unknown" ? "" : ` ${percent(confidence)}`;
    const label = `${number} · ${words(activity)}${sure}`;
    const pose = crew.visiblePose(worker);
    return pose ? [{ ...pose, label, color: categoryColor(category) }] : [];
  });
  const joints = figures.flatMap((figure) => figure.joints.filter(isPoint));
  const hasFloor = crew.status?.has_depth !== false;
  // A hub gets positions but no skeletons.
  const spots = panels.present(crew).flatMap(({ current }) => (current.position ? [current.position] : []));
  const occupied = [...joints.map(([x, , z]) => [x, z]), ...spots];
  if (occupied.length) follow(boundsOf(occupied, 0.4));
  if (joints.length) {
    // Joints without depth, and some track files, do not stand on y = 0.
    const lowest = Math.min(...joints.map(([, y]) => y)) - 0.08;
    floorY += 0.05 * ((Math.abs(lowest) > 0.6 ? lowest : 0) - floorY);
  }
  scene.draw(stage ?? boundsOf([[0, 4]], 1.5), figures, {
    shapes: hasFloor ? shapes : [],
    floorY,
    message: !figures.length && (panels.present(crew).length ? "No skeletons are arriving" : panels.nobody(crew)),
  });
  if (!hasFloor) {
    const { pen, width, height } = begin(byId("plan"));
    return text(pen, "A floor plan needs a depth camera.", width / 2, height / 2, { size: 13 });
  }
  const reach = stage ? [[stage.minX, stage.minZ], [stage.maxX, stage.maxZ]] : [];
  const corners = shapes.flatMap((shape) => shape.polygon);
  const plan = beginPlan(byId("plan"), [...corners, ...reach, ...spots], shapes);
  if (spots.length) drawWalkers(plan, crew);
}

/** Widens the patch of floor in view quickly and narrows it slowly, so the picture stays calm. */
function follow(needed) {
  stage ??= needed;
  for (const side of Object.keys(needed)) {
    const outward = side.startsWith("max") === needed[side] > stage[side];
    stage[side] += (needed[side] - stage[side]) * (outward ? 0.2 : 0.001);
  }
}

async function fetchSummary(crew) {
  if (!crew.now || !watch.connected) return;
  const from = new Date((crew.now - SUMMARY_SPAN_S) * 1000).toISOString();
  // A lost link is reported by the stream, so the last figures simply stay.
  const fetched = await get("summary", { source, from }).catch(() => summary);
  if (JSON.stringify(fetched) !== JSON.stringify(summary)) redraw();
  summary = fetched;
}

span.onchange = () => {
  choose(source, { window: span.value });
  panels.showOverview(source, addressOf); // at once, or a link would bring the old time back
};
byId("skeletons").hidden = site.isHub; // they stay on each box
addEventListener("resize", redraw);

export function show() {
  const wanted = queryAsked();
  if ([...span.options].some((option) => option.value === wanted.get("window"))) span.value = wanted.get("window");
  choose(wanted.get("source") ?? source);
  const tick = (nowMs) => {
    frame = requestAnimationFrame(tick);
    for (const step of steps) step(nowMs);
  };
  frame = requestAnimationFrame(tick);
}

export const hide = () => cancelAnimationFrame(frame);
