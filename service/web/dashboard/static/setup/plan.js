// One camera's zones and stations, and its picture for aiming it.
import { request, send } from "../api.js";
import { byId, el, fillList, fillSelect, guarded, showProblem } from "../dom.js";
import { shapesOf } from "../draw/floor.js";
import { watch } from "../live/watch.js";
import { cameraNamed, loadSite, site } from "../site.js";
import { Editor } from "./editor.js";

const REDRAW_MS = 200;
const PREVIEW_MS = 300;
const KINDS = [["zone", "Zone"], ["excluded", "Excluded"], ["station", "Station"]];
const HINTS = {
  idle: "Drag a corner to move it. Dots are workers, live: ask one to walk the outline. People in an excluded zone are never recorded.",
  drawing: "Click each corner, then the first one again to finish. Esc cancels.",
  flat: "This camera has no depth, so it cannot tell which zone a worker is in.",
};

const picker = byId("setup-source");
let [unsaved, edited, timer, previewRun] = [false, null, null, 0];

const editor = new Editor(byId("editor"), {
  moved: () => setUnsaved(true),
  drawn(shape) {
    editor.shapes.push({ name: "", ...shape });
    setUnsaved(true);
    showShapes();
    byId("shapes").lastChild.querySelector("input").focus();
  },
});

function setUnsaved(value) {
  unsaved = value;
  byId("plan-state").textContent = value ? "Not saved yet" : "";
}

function load() {
  edited = picker.value;
  editor.edit(structuredClone(shapesOf(cameraNamed(edited))), watch.crew(edited));
  setUnsaved(false);
  showShapes();
}

function showShapes() {
  const advice = "None yet. A zone splits the figures by place; a station watches a stack or a bench.";
  fillList(byId("shapes"), editor.shapes.map(shapeItem), advice);
  showMode();
}

function showMode() {
  const flat = watch.crew(edited).status?.has_depth === false;
  byId("editor-hint").textContent = HINTS[editor.draft ? "drawing" : flat ? "flat" : "idle"];
  for (const button of document.querySelectorAll("[data-draw]")) {
    button.ariaPressed = String(button.dataset.draw === editor.draft?.kind);
  }
}

function shapeItem(shape) {
  const bound = (key, control) => {
    control.value = shape[key];
    control.oninput = () => {
      shape[key] = control.value;
      setUnsaved(true);
    };
    return control;
  };
  const name = el("input", { type: "text", required: true, maxLength: 100, placeholder: "Name", ariaLabel: "Name" });
  const kind = el("select", { ariaLabel: "Kind" });
  fillSelect(kind, KINDS);
  const onclick = () => {
    editor.shapes.splice(editor.shapes.indexOf(shape), 1);
    setUnsaved(true);
    showShapes();
  };
  const remove = el("button", { type: "button", className: "small", onclick }, "Delete");
  return el("li", { className: "row" }, bound("name", name), bound("kind", kind), remove);
}

export function whenPlanIsSaved(then) {
  byId("shapes-form").onsubmit = guarded(async (event) => {
    event.preventDefault();
    const [zones, stations] = [[], []];
    for (const { kind, exclude: _exclude, empty_height_m, ...shape } of editor.shapes) {
      shape.name = shape.name.trim();
      if (kind === "station") stations.push({ ...shape, empty_height_m });
      else zones.push({ ...shape, exclude: kind === "excluded" });
    }
    await send("PUT", "setup/plan", { name: edited, zones, stations });
    await loadSite();
    load();
    byId("plan-state").textContent = "Saved";
    then();
  });
}

for (const button of document.querySelectorAll("[data-draw]")) {
  button.onclick = () => {
    const kind = button.dataset.draw;
    editor.draft = editor.draft?.kind === kind ? null : { kind, polygon: [] };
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
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
byId("discard").onclick = load;
picker.onchange = () => {
  if (unsaved && !confirm("Discard the changes to this camera's plan?")) picker.value = edited;
  else load();
};

/** The box makes pictures only for as long as it is asked for them. */
async function setPreview(on) {
  const thisRun = ++previewRun;
  const [image, button] = [byId("preview"), byId("preview-switch")];
  Object.assign(button, { ariaPressed: String(on), textContent: on ? "Hide the picture" : "Show the picture" });
  image.hidden = true;
  URL.revokeObjectURL(image.src);
  while (on && thisRun === previewRun) {
    const picture = await (await request("GET", "preview", { query: { source: edited } })).blob();
    if (thisRun !== previewRun) return;
    URL.revokeObjectURL(image.src);
    Object.assign(image, { src: URL.createObjectURL(picture), hidden: false });
    await new Promise((wake) => setTimeout(wake, PREVIEW_MS));
  }
}

byId("preview-switch").onclick = ({ target }) =>
  setPreview(target.ariaPressed !== "true").catch((error) => {
    showProblem(error);
    setPreview(false);
  });

export function show() {
  fillSelect(picker, site.cameras.map(({ name }) => [name, name]));
  picker.hidden = site.cameras.length < 2;
  if (!unsaved) load();
  timer = setInterval(() => {
    editor.crew = watch.crew(edited);
    editor.draw();
  }, REDRAW_MS);
}

export function hide() {
  clearInterval(timer);
  setPreview(false);
}
