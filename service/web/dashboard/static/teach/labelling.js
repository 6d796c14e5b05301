// Plays a track and labels it, by keyboard or by pointer.
import { byId, el, guarded, swatch } from "../dom.js";
import { boundsOf } from "../draw/floor.js";
import { Scene, isPoint } from "../draw/scene.js";
import { percent, stopwatch, words } from "../format.js";
import { categoryColor } from "../site.js";
import { Sheet, covering } from "./sheet.js";
import { Strip } from "./strip.js";

const STEP_S = 0.1;
const ACTIVITY_KEYS = [..."1234567890"];

let sheet, selection, playhead, centre, frame;
let playing = false;
let activities = new Map();
let onSaved;
let pending = Promise.resolve();

const colorOf = (activity) => categoryColor(activities.get(activity));
const middle = ({ start_s, end_s }) => (start_s + end_s) / 2;
const suggested = () => selection && covering(sheet.suggestions, middle(selection));
const confirmable = () => suggested() && suggested().activity !== "unknown";

const scene = new Scene(byId("teach-scene"), draw);
const strip = new Strip(byId("strip"), {
  seek: (time) => act(() => seek(time)),
  select: (stretch) => act(() => (selection = stretch)),
});

/** One action at a time, so that keys pressed faster than the box saves each hit their stretch. */
function act(action) {
  const step = async () => {
    await guarded(action)();
    describe();
    draw();
  };
  return (pending = pending.then(() => sheet && step()));
}

function seek(time) {
  playing = false;
  playhead = Math.min(Math.max(time, sheet.start_s), sheet.end_s);
}

function visit(stretch) {
  selection = stretch;
  if (!stretch) return (playing = false);
  playhead = stretch.start_s;
  play();
}

/** Plays the selection over and over if the playhead is inside it, or else to the end. */
function play() {
  cancelAnimationFrame(frame);
  playing = true;
  let lastMs = performance.now();
  const tick = () => {
    if (!playing) return;
    const loops = selection && covering([selection], playhead);
    const nowMs = performance.now();
    playhead += Math.min(nowMs - lastMs, 200) / 1000;
    lastMs = nowMs;
    if (loops && playhead >= selection.end_s) playhead = selection.start_s;
    if (playhead >= sheet.end_s) act(() => seek(sheet.end_s));
    draw();
    frame = requestAnimationFrame(tick);
  };
  frame = requestAnimationFrame(tick);
}

async function saving(change) {
  byId("saved").textContent = "Not saved yet";
  await change();
  byId("saved").textContent = "Saved on the box";
  onSaved();
}

async function label(activity) {
  if (!selection) return;
  await saving(() => sheet.label(selection, activity));
  if (activity) visit(sheet.leastCertain());
}

function mark(side) {
  const other = side === "start_s" ? "end_s" : "start_s";
  const marked = { ...(covering(sheet.suggestions, playhead) ?? sheet), ...selection, [side]: playhead };
  if (marked.start_s >= marked.end_s) marked[other] = covering(sheet.suggestions, playhead)?.[other];
  const { start_s, end_s } = marked;
  selection = start_s < end_s ? { start_s, end_s } : null;
}

const ACTIONS = {
  play: () => (playing ? (playing = false) : play()),
  doubtful: () => visit(sheet.leastCertain()),
  "mark-in": () => mark("start_s"),
  "mark-out": () => mark("end_s"),
  accept: () => confirmable() && label(suggested().activity),
  clear: () => label(null),
  undo: () => sheet.canUndo && saving(async () => visit(await sheet.undo())),
  "zoom-in": () => strip.zoom(0.5),
  "zoom-out": () => strip.zoom(2),
};
const now = () => selection ?? { start_s: playhead };
const KEYS = {
  " ": ACTIONS.play,
  n: ACTIONS.doubtful,
  i: ACTIONS["mark-in"],
  o: ACTIONS["mark-out"],
  enter: ACTIONS.accept,
  delete: ACTIONS.clear,
  backspace: ACTIONS.clear,
  z: ACTIONS.undo,
  "+": ACTIONS["zoom-in"],
  "-": ACTIONS["zoom-out"],
  arrowleft: ({ shiftKey }) => seek(playhead - (shiftKey ? 1 : STEP_S)),
  arrowright: ({ shiftKey }) => seek(playhead + (shiftKey ? 1 : STEP_S)),
  arrowup: () => visit(sheet.suggestions.findLast((each) => each.start_s < now().start_s) ?? selection),
  arrowdown: () => visit(sheet.suggestions.find((each) => each.start_s > now().start_s) ?? selection),
};

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => act(action);

byId("new-activity").onsubmit = (event) => {
  event.preventDefault();
  const field = event.target.elements.activity;
  const name = field.value.trim();
  event.target.reset();
  field.blur();
  if (name) act(() => label(name));
};

// A button that was clicked would otherwise keep Enter and Space for itself.
byId("teach-view").addEventListener("click", ({ detail, target }) => {
  if (detail) target.closest("button")?.blur();
});

addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const typing = event.target.matches("input, select");
  const pressing = event.target.matches("button, a") && [" ", "enter"].includes(key);
  const shortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (byId("teach-view").hidden || !sheet || typing || pressing || shortcut) return;
  const activity = [...activities.keys()][ACTIVITY_KEYS.indexOf(key)];
  const action = activity ? () => label(activity) : KEYS[key];
  if (!action) return;
  event.preventDefault();
  act(() => action(event));
});
addEventListener("resize", draw);

function describe() {
  const suggestion = suggested();
  const since = (time) => stopwatch(time - sheet.start_s, 1);
  const opinion = confirmable()
    ? ["The model says ", el("b", {}, words(suggestion.activity)), `, ${percent(suggestion.confidence)} sure.`]
    : ["The model cannot tell. Choose an activity."];
  byId("selection").replaceChildren(
    ...(selection
      ? [`${since(selection.start_s)} to ${since(selection.end_s)}. `, ...opinion]
      : ["Nothing is selected. Press Least certain, pick a stretch, or open another track."]),
  );
  byId("play").textContent = playing ? "Pause" : "Play";
  byId("accept").disabled = !confirmable();
  byId("undo").disabled = !sheet.canUndo;
  const needSelection = "#clear, #palette button, #new-activity button";
  for (const button of document.querySelectorAll(needSelection)) button.disabled = !selection;
}

function draw() {
  if (!sheet || byId("teach-view").hidden) return;
  strip.draw(sheet, playhead, selection, colorOf);
  const [elapsed, length] = [playhead, sheet.end_s].map((time) => stopwatch(time - sheet.start_s, 1));
  byId("playhead").textContent = `${elapsed} / ${length}`;
  const pose = sheet.poseAt(playhead, draw);
  const joints = pose?.joints.filter(isPoint) ?? [];
  if (joints.length) centre = followed(joints);
  const own = covering(sheet.labels, playhead);
  const activity = (own ?? covering(sheet.suggestions, playhead))?.activity ?? "unknown";
  const figure = { ...pose, color: colorOf(activity), label: words(activity) + (own ? "" : "?") };
  const [x, floorY, z] = centre ?? [0, 0, 0];
  scene.draw(boundsOf([[x, z]], 0.6), joints.length ? [figure] : [], {
    floorY,
    message: pose !== undefined && !joints.length && "The worker is hidden here",
  });
}

/** The spot on the floor under the worker, eased so that the picture does not shake. */
function followed(joints) {
  const mean = (axis) => joints.reduce((sum, joint) => sum + joint[axis], 0) / joints.length;
  const spot = [mean(0), Math.min(...joints.map(([, y]) => y)) - 0.08, mean(2)];
  const near = playing && centre && Math.hypot(...spot.map((value, axis) => value - centre[axis])) < 1;
  return near ? centre.map((value, axis) => value + 0.1 * (spot[axis] - value)) : spot;
}

/** Opens a track at its least certain stretch. No name closes it. */
export function openTrack(name, whenSaved) {
  const open = async () => {
    playing = false;
    sheet = null;
    sheet = name ? await Sheet.open(name) : null;
    [onSaved, playhead, centre] = [whenSaved, sheet?.start_s, null];
    byId("labelling").hidden = !sheet;
    byId("no-track").hidden = Boolean(sheet);
  };
  pending = pending.then(guarded(open));
  return act(() => visit(sheet.leastCertain()));
}

export function offerActivities(categories) {
  // Earlier ones stay in place, so that no key changes its meaning in the middle of the work.
  const offered = new Map([...activities, ...Object.entries(categories)]);
  if (JSON.stringify([...offered]) === JSON.stringify([...activities])) return;
  activities = offered;
  const buttons = [...activities.keys()].map((activity, index) =>
    el(
      "button",
      { onclick: () => act(() => label(activity)), disabled: !selection },
      swatch(colorOf(activity)),
      words(activity),
      ACTIVITY_KEYS[index] && el("kbd", { className: "keys" }, ACTIVITY_KEYS[index]),
    ),
  );
  byId("palette").replaceChildren(...buttons);
}

export const pause = () => (playing = false);
