// The editor's buttons, keys and captions. Review and Teach each put the one editor in their view.
import { byId, el, fillSelect, setUnavailable, showHint, swatch } from "../dom.js";
import { percent, words } from "../format.js";
import { clock, site } from "../site.js";
import { activities, activityNamed, activityOfKey, setCategory } from "./activities.js";
import { Editor } from "./editor.js";
import { spanOf } from "./sheet.js";
import { visitName } from "./timeline.js";

const STEP_S = 0.1;
const REFRESH_MS = 2000;
const MOST_OFFERED_JOINS = 30;

const root = byId("review-editor");
let host = {};
let timer, shownActivities;

export const editor = new Editor({ change: describe, time: describeTime, saved: () => host.onSaved?.() });
const { player, timeline } = editor;

// Each gives the reason why an action cannot be taken now, if there is one.
const noSelection = () => !editor.selection && "Select a stretch on the timeline first.";
const noCrew = () => (!editor.sheet.hasCrew && "A track is one worker.") || noSelection();
const nothingKnown = () =>
  editor.selected.every(({ activity }) => activity === "unknown") && "The model cannot tell. Choose an activity.";
const nothingLabelled = () => !editor.selected.some((each) => each.labelled) && "This is the model's answer already.";
const playheadOutside = () =>
  !(editor.selection.start_s < player.time && player.time < editor.selection.end_s) &&
  "Put the playhead inside the selection first.";
const tooFewSteps = () => editor.selected.length < 2 && "Drag along a worker's row to select one whole cycle first.";
const nudge = (direction) => ({ shiftKey }) => editor.seek(player.time + direction * (shiftKey ? 1 : STEP_S));

/** By the `data-action` of their buttons. */
const ACTIONS = {
  play: { keys: [" "], run: () => editor.togglePlay() },
  back: { keys: ["arrowleft"], run: nudge(-1) },
  forward: { keys: ["arrowright"], run: nudge(1) },
  previous: { keys: ["arrowup"], run: ({ shiftKey }) => (shiftKey ? editor.nextWorker(-1) : editor.step(-1)) },
  next: { keys: ["arrowdown"], run: ({ shiftKey }) => (shiftKey ? editor.nextWorker(1) : editor.step(1)) },
  first: { keys: ["home"], run: () => editor.seek(-Infinity) },
  last: { keys: ["end"], run: () => editor.seek(Infinity) },
  deselect: { keys: ["escape"], run: () => editor.watch(null) },
  doubt: { keys: ["n"], run: () => editor.nextDoubt() },
  overlays: { keys: ["v"], run: () => (editor.overlays = !editor.overlays) },
  zoomIn: { keys: ["+", "="], run: () => timeline.zoom(0.5) },
  zoomOut: { keys: ["-"], run: () => timeline.zoom(2) },
  markIn: { keys: ["i"], bar: noSelection, run: () => editor.mark("start_s") },
  markOut: { keys: ["o"], bar: noSelection, run: () => editor.mark("end_s") },
  moveStart: { keys: ["["], bar: noSelection, run: () => editor.moveBoundary("start_s", player.time) },
  moveEnd: { keys: ["]"], bar: noSelection, run: () => editor.moveBoundary("end_s", player.time) },
  split: { keys: ["s"], bar: () => noSelection() || playheadOutside(), run: () => editor.split() },
  confirm: { keys: ["enter"], bar: () => noSelection() || nothingKnown(), run: () => editor.confirm() },
  clear: { keys: ["delete", "backspace"], bar: () => noSelection() || nothingLabelled(), run: () => editor.label(null) },
  drop: { keys: ["x"], bar: noCrew, run: () => editor.drop() },
  goal: { keys: ["g"], bar: tooFewSteps, run: makeGoal },
  undo: { keys: ["z"], bar: () => !editor.sheet.done.length && "Nothing to undo.", run: () => editor.retrace("undo") },
  redo: { keys: ["y"], bar: () => !editor.sheet.undone.length && "Nothing to redo.", run: () => editor.retrace("redo") },
};
/** Keys that go to a field. It is focused at once, or the letters that follow would be commands. */
const FIELDS = { "/": "review-activity", r: "review-role", j: "review-join" };

const labelling = (activity) => ({ bar: noSelection, run: () => editor.label(activity) });

function perform({ bar, run }, event) {
  return editor.act(() => {
    const reason = bar?.();
    return reason ? showHint(reason) : run(event);
  });
}

async function makeGoal() {
  const { draftGoal } = await import("../teach/goals.js");
  await draftGoal(editor.selected);
  if (!location.hash.startsWith("#teach")) location.hash = "teach?goal";
}

for (const button of root.querySelectorAll("[data-action]")) {
  button.onclick = (event) => perform(ACTIONS[button.dataset.action], event);
}
byId("review-speed").onchange = ({ target }) => {
  player.speed = Number(target.value);
  target.blur();
};

function onSubmit(id, bar, run) {
  const field = byId(id);
  field.form.onsubmit = (event) => {
    event.preventDefault();
    const value = field.value.trim();
    document.activeElement.blur();
    perform({ bar, run: () => run(value) });
  };
  field.onkeydown = ({ key }) => {
    if (key === "Escape") field.blur();
    if (key === "Enter" && field.matches("select")) field.form.requestSubmit();
  };
}
onSubmit("review-role", noCrew, (role) => editor.setRole(role));
onSubmit("review-join", () => noCrew() || nobodyToJoin(), (worker) => editor.join(Number(worker)));
onSubmit("review-activity", noSelection, async (typed) => {
  if (typed) await editor.label(activityNamed(typed));
  byId("review-activity").value = "";
});

addEventListener("keydown", (event) => {
  let key = event.key?.toLowerCase();
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea");
  const pressing = event.target.matches("button, a, summary, input") && [" ", "enter"].includes(key);
  const command = event.ctrlKey || event.metaKey;
  // AltGr, which some keyboards need for brackets, arrives as Ctrl and Alt.
  const shortcut = (event.altKey || (command && !"zy".includes(key))) && !"[]".includes(key);
  if (!root.offsetParent || !editor.sheet || typing || pressing || shortcut) return;
  if (key === "z" && event.shiftKey) key = "y";
  const field = Object.hasOwn(FIELDS, key) && byId(FIELDS[key]);
  const activity = activityOfKey(key);
  const action = activity ? labelling(activity) : Object.values(ACTIONS).find(({ keys }) => keys.includes(key));
  if (!action && !field) return;
  event.preventDefault();
  if (field) field.focus();
  // A key that is held down may move about, but must not edit one stretch after another.
  else if (!event.repeat || !action.bar) perform(action, event);
});

function describe() {
  root.hidden = !editor.sheet;
  if (!editor.sheet) return;
  byId("review-selection").replaceChildren(...selectionWords());
  root.querySelector("[data-action=overlays]").ariaPressed = String(editor.overlays);
  root.querySelector("[data-action=overlays]").hidden = !editor.sheet.clip.aspect;
  describeActivities();
  describeVisit();
}

function describeTime() {
  const { sheet } = editor;
  const timeOfDay = sheet.clip.has_skeletons && sheet.unixMs ? ` · ${clock(sheet.unixMs(player.time))}` : "";
  byId("review-time").textContent = `${sheet.timeText(player.time, 1)} / ${sheet.timeText(sheet.clip.end_s)}${timeOfDay}`;
  root.querySelector("[data-action=play]").textContent = player.playing ? "Pause" : "Play";
  for (const button of root.querySelectorAll("[data-action]")) {
    setUnavailable(button, ACTIONS[button.dataset.action].bar?.());
  }
}

function selectionWords() {
  const { sheet, selection, selected } = editor;
  if (!selection) return ["Nothing is selected. Click a stretch or a worker, or press Least certain."];
  const who = sheet.hasCrew ? `${visitName(editor.visit)}, ` : "";
  const when = `${who}${sheet.timeText(selection.start_s, 1)} to ${sheet.timeText(selection.end_s, 1)}. `;
  if (new Set(selected.map((each) => each.activity)).size !== 1) return [when, `${selected.length} stretches.`];
  const [{ activity, confidence, zone }] = selected;
  const name = [el("b", {}, words(activity)), zone ? ` in ${zone}` : ""];
  if (selected.every((each) => each.labelled)) return [when, "Labelled ", ...name, "."];
  if (activity === "unknown") return [when, "The model cannot tell. Choose an activity."];
  const sure = selected.length === 1 ? `, ${percent(confidence)} sure.` : ".";
  return [when, "The model says ", ...name, sure];
}

function describeActivities() {
  if (shownActivities !== activities) {
    shownActivities = activities;
    const buttons = [...activities].map(([name, { key, color }]) => {
      const shortcut = key && el("kbd", { className: "keys" }, key.toUpperCase());
      return el("button", { onclick: () => perform(labelling(name)) }, swatch(color), words(name), shortcut);
    });
    byId("review-palette").replaceChildren(...buttons);
    askForCategory();
    fillSelect(byId("review-activities"), [...activities.keys()].map((name) => [words(name), words(name)]));
  }
  for (const button of root.querySelectorAll("#review-palette button, #review-other button")) {
    setUnavailable(button, noSelection());
  }
}

/** Time with no category is left out of every share, so a new activity is asked about at once. */
function askForCategory() {
  const [name] = [...activities].find(([, { category }]) => category === "unclassified") ?? [];
  const [notice, menu] = [byId("review-unmapped"), byId("review-category")];
  notice.hidden = !name || site.isHub;
  if (!name) return;
  notice.firstChild.textContent = `${words(name)} counts as`;
  const categories = Object.keys(site.category_colors).map((each) => [each, words(each)]);
  fillSelect(menu, categories, "unclassified");
  menu.onchange = () => {
    menu.blur();
    perform({ run: () => setCategory(name, menu.value).then(host.onSaved) });
  };
}

/** Visits that can be the same person: those never seen together with this one, nearest first. */
function joinable() {
  const { visit, sheet } = editor;
  const gap = (other) => Math.max(spanOf(other).start_s - spanOf(visit).end_s, spanOf(visit).start_s - spanOf(other).end_s);
  const apart = (other) => {
    const { start_s, end_s } = spanOf(other);
    return !visit.stretches.some((each) => each.start_s < end_s && each.end_s > start_s);
  };
  return sheet.visits.filter(apart).sort((a, b) => gap(a) - gap(b)).slice(0, MOST_OFFERED_JOINS);
}

function nobodyToJoin() {
  return !byId("review-join").value && "Every other worker is in view at the same time as this one.";
}

function describeVisit() {
  const { sheet, visit } = editor;
  byId("review-visit").hidden = !sheet.hasCrew;
  byId("review-visit-name").textContent = visit ? visitName(visit) : "No worker is selected";
  const roles = new Set(sheet.visits.map(({ role }) => role).filter(Boolean));
  fillSelect(byId("review-roles"), [...roles].map((role) => [role, role]));
  if (document.activeElement !== byId("review-role")) byId("review-role").value = visit?.role ?? "";
  const option = (other) => {
    const { start_s, end_s } = spanOf(other);
    return [`${other.worker}`, `Same as ${visitName(other)}, ${sheet.timeText(start_s)}–${sheet.timeText(end_s)}`];
  };
  const joins = visit ? joinable().map(option) : [];
  if (document.activeElement !== byId("review-join")) {
    fillSelect(byId("review-join"), joins.length ? joins : [["", "Nobody to join"]], "");
  }
  setUnavailable(byId("review-role").form.querySelector("button"), noSelection());
  setUnavailable(byId("review-join").form.querySelector("button"), noSelection() || nobodyToJoin());
}

/** Moves the editor into a view. `onSaved` follows each edit. */
export function mountEditor(slot, onSaved) {
  slot.append(root);
  host = { onSaved };
  clearInterval(timer);
  // Results appear as the analysis goes on. A failure here shows up at the next edit.
  timer = setInterval(() => editor.act(() => editor.sheet.refresh?.().catch(() => {})), REFRESH_MS);
}

export function unmountEditor() {
  clearInterval(timer);
  editor.open(null);
}
