// One camera's zones and stations, drawn on its picture or on its floor plan.
import { request, send } from "../api.js";
import { byId, el, fillList, fillSelect, guarded, setUnavailable, soft } from "../dom.js";
import { SettingsForm } from "../form.js";
import { watch } from "../live/watch.js";
import { poll } from "../poll.js";
import { cameraNamed, loadSite, site } from "../site.js";
import { ShapeEditor } from "./editor.js";
import { floorSurface, pictureSurface } from "./surfaces.js";

const REDRAW_MS = 250;
const KINDS = [["zone", "Zone"], ["excluded", "Excluded"], ["station", "Station"]];
const HINTS = {
  floor: "Drag a corner to move it. Dots are workers, live: ask one to walk the outline.",
  picture: "Outline the ground on which people stand: a worker is where their feet are. Drag a corner to move it.",
  drawing: "Click each corner, then the first one again to finish. Esc cancels.",
};
const EXCLUDED = "People in an excluded area are left out of the figures and masked in every picture.";
const UNSTORED = "The picture is made only while it is shown, and is never stored.";
const STORED_ALREADY =
  "Saved for later runs. What is stored of this recording keeps its old zones: open its folder with `workface study` to redo it.";

const picker = byId("setup-source");
const polling = poll(redraw, REDRAW_MS);
let edited, saved, image, afterSaving;
let whyNoPicture = "";

const form = new SettingsForm(byId("shapes-form"), { load, save });
const editor = new ShapeEditor(byId("editor"), {
  moved: () => form.change(),
  drawn(shape) {
    addShapes([{ name: "", ...shape }]);
    byId("shapes").lastChild.querySelector("input").focus();
  },
});

const status = () => watch.crew(edited).status;
const shapesOf = ({ zones, stations }) =>
  structuredClone([
    ...zones.map(({ exclude, ...zone }) => ({ ...zone, kind: exclude ? "excluded" : "zone" })),
    ...stations.map((station) => ({ ...station, on: "floor", kind: "station" })),
  ]);

export const whenPlanIsSaved = (then) => (afterSaving = then);

function load() {
  const sameCamera = edited === picker.value;
  edited = picker.value;
  saved = cameraNamed(edited);
  editor.shapes = shapesOf(saved);
  const others = site.cameras.filter(({ name, zones }) => name !== edited && zones.length);
  fillSelect(byId("copy-plan"), [["", "Copy zones from…"], ...others.map(({ name }) => [name, name])], "");
  byId("copy-plan").hidden = !others.length;
  useSurface(sameCamera && editor.surface ? editor.surface : site.study ? "picture" : "floor");
  showShapes();
}

async function save() {
  const [zones, stations] = [[], []];
  for (const { kind, name, polygon, on, empty_height_m } of editor.shapes) {
    if (kind === "station") stations.push({ name: name.trim(), polygon, empty_height_m });
    else zones.push({ name: name.trim(), polygon, on, exclude: kind === "excluded" });
  }
  await send("PUT", "setup/plan", { name: edited, zones, stations, based_on: saved });
  await loadSite();
  await afterSaving();
  return !site.study && status()?.live === false && !site.throw_away ? STORED_ALREADY : undefined;
}

function useSurface(surface) {
  image = null;
  whyNoPicture = "Fetching the picture…";
  const onFloor = editor.shapes.filter((shape) => shape.on === "floor");
  const paint =
    surface === "floor"
      ? floorSurface(onFloor, () => watch.crew(edited))
      : pictureSurface(() => image, () => whyNoPicture);
  editor.useSurface(surface, paint);
  showMode();
}

/** A live camera makes pictures only for as long as it is asked for them. A study's stays the same. */
async function redraw() {
  const source = edited;
  if (editor.surface === "picture" && !(site.study && image)) {
    const fetched = await request("GET", "preview", { query: { source } })
      .then(async (response) => createImageBitmap(await response.blob()))
      .catch(() => null);
    image?.close();
    image = source === edited ? fetched : null;
    whyNoPicture = "There is no picture of this camera now.";
  }
  editor.draw();
  showMode();
}

function addShapes(shapes) {
  editor.shapes.push(...shapes);
  form.change();
  showShapes();
}

function showShapes() {
  const advice = "None yet. A zone splits the figures by place; a station watches a stack or a bench.";
  fillList(byId("shapes"), editor.shapes.map(shapeItem), advice);
  showMode();
}

function showMode() {
  const { surface, draft } = editor;
  const flat = status()?.has_depth === false;
  const hints = draft
    ? [HINTS.drawing]
    : surface === "floor" && flat
      ? ["This camera has no depth, so draw its zones on the picture."]
      : [HINTS[surface], EXCLUDED, surface === "picture" && !site.study && UNSTORED];
  const hint = hints.filter(Boolean).join(" ");
  if (byId("editor-hint").textContent !== hint) byId("editor-hint").textContent = hint;
  for (const button of document.querySelectorAll("[data-surface]")) {
    button.ariaPressed = String(button.dataset.surface === surface);
    button.hidden = site.study && flat && editor.shapes.every((shape) => shape.on === "picture");
  }
  for (const button of document.querySelectorAll("[data-draw]")) {
    button.ariaPressed = String(button.dataset.draw === draft?.kind);
    // A station is measured in the depth as it is analysed, so it cannot be added afterwards.
    button.hidden = button.dataset.draw === "station" && (site.study || surface === "picture");
    const noPicture = surface === "picture" && !image && "There is no picture to draw on.";
    setUnavailable(button, noPicture || (surface === "floor" && flat && "Without depth, draw on the picture."));
  }
}

function shapeItem(shape) {
  const bound = (key, control) => {
    control.value = shape[key];
    control.oninput = () => (shape[key] = control.value);
    return control;
  };
  const name = el("input", { type: "text", required: true, maxLength: 100, placeholder: "Name", ariaLabel: "Name" });
  const kind = el("select", { ariaLabel: "Kind" });
  const mayBeStation = shape.kind === "station" || (shape.on === "floor" && !site.study);
  fillSelect(kind, mayBeStation ? KINDS : KINDS.slice(0, 2));
  const onclick = () => {
    editor.shapes.splice(editor.shapes.indexOf(shape), 1);
    addShapes([]);
  };
  const remove = el("button", { type: "button", className: "small", onclick }, "Delete");
  const mixed = editor.shapes.some((other) => other.on !== shape.on);
  return el("li", { className: "row" }, bound("name", name), bound("kind", kind), remove, mixed && soft(`on the ${shape.on}`));
}

for (const button of document.querySelectorAll("[data-surface]")) {
  button.onclick = () => useSurface(button.dataset.surface);
}
for (const button of document.querySelectorAll("[data-draw]")) {
  button.onclick = () => {
    const kind = button.dataset.draw;
    editor.draft = editor.draft?.kind === kind ? null : { kind, on: editor.surface, polygon: [] };
    button.blur();
    showMode();
  };
}
addEventListener("keydown", (event) => {
  if (!editor.draft || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") editor.finish();
  else editor.draft = null;
  showMode();
});
// Or the click that closes an outline would take the focus back from its name.
byId("editor").onmousedown = (event) => event.preventDefault();
byId("copy-plan").onchange = ({ target }) => {
  if (target.value) addShapes(shapesOf({ ...cameraNamed(target.value), stations: [] }));
  target.value = "";
};
picker.onchange = guarded(async () => {
  if (form.unsaved && !confirm("Discard the changes to this camera's plan?")) picker.value = edited;
  else await form.reload();
});

export async function show() {
  byId("floor-setup").hidden = !site.cameras.length;
  if (!site.cameras.length) return;
  fillSelect(picker, site.cameras.map(({ name }) => [name, name]));
  picker.hidden = site.cameras.length < 2;
  await form.show();
  await polling.start();
}

export function hide() {
  polling.stop();
  editor.draft = null;
  // A live picture comes back only when it is asked for again.
  if (!site.study && editor.surface === "picture") useSurface("floor");
}
