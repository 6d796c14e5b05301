import { get } from "../api.js";
import { byId, fillSelect } from "../dom.js";
import { begin, text } from "../draw/canvas.js";
import { boundsOf, shapesOf } from "../draw/floor.js";
import { beginPlan, drawWalkers } from "../draw/plan.js";
import { Scene, isPoint } from "../draw/scene.js";
import { percent, words } from "../format.js";
import { cameraNamed, categoryColor, datedClock, site } from "../site.js";
import * as panels from "./panels.js";
import { Timeline } from "./timeline.js";
import { watch } from "./watch.js";

const PANELS_EVERY_MS = 250;
const SKELETONS_EVERY_MS = 30;
const SUMMARY_EVERY_MS = 3000;
const SUMMARY_SPAN_S = 3600;

const picker = byId("live-source");
const scene = new Scene(byId("scene"), () => watch.version++);
const timeline = new Timeline(byId("timeline"));
let frame, summary, shownFeed, stage, floorY;

/** Runs `action` at most so often, and only if an event has come since it last ran. */
function paced(everyMs, action) {
  let [lastMs, version] = [-Infinity, -1];
  return (nowMs) => {
    if (nowMs - lastMs < everyMs || version === watch.version) return;
    [lastMs, version] = [nowMs, watch.version];
    action(watch.crew(picker.value));
  };
}

const steps = [
  paced(PANELS_EVERY_MS, drawPanels),
  paced(SKELETONS_EVERY_MS, drawSkeletons),
  paced(SUMMARY_EVERY_MS, fetchSummary),
];

function drawPanels() {
  const names = watch.status.sources.map((source) => source.name);
  if (names.join("\n") !== [...picker.options].map((option) => option.value).join("\n")) {
    fillSelect(picker, names.map((name) => [name, name]));
    byId("live-source-field").hidden = names.length < 2;
    reset();
  }
  const crew = watch.crew(picker.value);
  watch.fill(picker.value);
  byId("live-clock").textContent = crew.now ? `${datedClock(crew.now * 1000)} ${site.time_zone}` : "";
  panels.showNotice(watch, crew.status);
  panels.showTiles(crew, summary?.source === picker.value ? summary : null);
  panels.showWorkers(crew);
  panels.showLegend(timeline.draw(crew, Number(byId("window").value)));
  panels.showCameras(watch.status);
  if (shownFeed !== watch.feed) {
    shownFeed = watch.feed;
    panels.showFeed(watch.feed.filter((event) => event.source === picker.value));
  }
}

function drawSkeletons(crew) {
  const shapes = shapesOf(cameraNamed(picker.value));
  const figures = crew.inView().flatMap((worker) => {
    const { worker: number, activity, category, confidence } = worker.current;
    const sure = activity === "unknown" ? "" : ` ${percent(confidence)}`;
    const label = `${number} · ${words(activity)}${sure}`;
    const pose = crew.visiblePose(worker);
    return pose ? [{ ...pose, label, color: categoryColor(category) }] : [];
  });
  const joints = figures.flatMap((figure) => figure.joints.filter(isPoint));
  const hasFloor = crew.status?.has_depth !== false;
  if (joints.length) {
    follow(boundsOf(joints.map(([x, , z]) => [x, z]), 0.4));
    // Joints without depth, and some track files, do not stand on y = 0.
    const lowest = Math.min(...joints.map(([, y]) => y)) - 0.08;
    floorY += 0.05 * ((Math.abs(lowest) > 0.6 ? lowest : 0) - floorY);
  }
  scene.draw(stage ?? boundsOf([[0, 4]], 1.5), figures, {
    shapes: hasFloor ? shapes : [],
    floorY,
    message: !figures.length && missingSkeletons(crew),
  });
  if (!hasFloor) {
    const { pen, width, height } = begin(byId("plan"));
    return text(pen, "A floor plan needs a depth camera.", width / 2, height / 2, { size: 13 });
  }
  const reach = stage ? [[stage.minX, stage.minZ], [stage.maxX, stage.maxZ]] : [];
  const corners = shapes.flatMap((shape) => shape.polygon);
  drawWalkers(beginPlan(byId("plan"), [...corners, ...reach], shapes), crew);
}

function missingSkeletons(crew) {
  if (!crew.inView().length) return panels.nobody(crew);
  return site.isHub ? "Skeletons are shown on the box's own page" : "No skeletons are arriving";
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
  const fetched = await get("summary", { source: picker.value, from }).catch(() => summary);
  if (JSON.stringify(fetched) !== JSON.stringify(summary)) watch.version++;
  summary = fetched;
}

function reset() {
  [stage, shownFeed, floorY] = [null, null, 0];
  watch.version++;
}

picker.onchange = reset;
byId("window").onchange = () => watch.version++;
addEventListener("resize", () => watch.version++);

export function show() {
  reset();
  const tick = (nowMs) => {
    frame = requestAnimationFrame(tick);
    for (const step of steps) step(nowMs);
  };
  frame = requestAnimationFrame(tick);
}

export const hide = () => cancelAnimationFrame(frame);
