// Footage: the study's recordings, each with its start time and its progress.
import { get, send } from "../api.js";
import { byId, el, guarded, pill, soft } from "../dom.js";
import { percent, stopwatch } from "../format.js";
import { hashOf } from "../place.js";
import { poll } from "../poll.js";
import { loadSite, site } from "../site.js";
import { upload } from "./upload.js";

const POLL_MS = 700;
const DATED_BY = { file: "Start, from the file", user: "Start, as you set it", guess: "Start: a guess, so check it" };

const items = new Map();
const polling = poll(refresh, POLL_MS);

async function refresh() {
  const { folder, recordings } = await get("study");
  byId("footage-folder").textContent = folder;
  byId("footage-card").hidden = !recordings.length && !byId("footage-uploads").children.length;
  byId("footage-next").hidden = !recordings.some((each) => each.analysed_s);
  const list = byId("footage-list");
  const shown = recordings.map((recording) => {
    if (!items.has(recording.id)) items.set(recording.id, new RecordingItem(recording.id));
    return items.get(recording.id).update(recording);
  });
  // Items stay in place, or a start time could not be typed while the progress moves.
  const same = shown.length === list.children.length && shown.every((item, n) => item === list.children[n]);
  if (!same && !list.querySelector("input:focus")) list.replaceChildren(...shown);
}

const changing = (change) =>
  guarded(async (...details) => {
    await change(...details);
    await refresh();
  });

class RecordingItem {
  constructor(id) {
    const path = `study/recordings/${id}`;
    const button = (words, action) => el("button", { className: "small", onclick: changing(action) }, words);
    this.title = el("div", { className: "stack" });
    this.datedBy = el("span");
    this.start = el("input", { type: "datetime-local", step: 1, required: true });
    this.setStart = el("button", { className: "small primary", hidden: true }, "Set");
    this.start.oninput = () => (this.setStart.hidden = false);
    const onsubmit = changing(async (event) => {
      event.preventDefault();
      await send("PATCH", path, { start: this.start.value });
      this.setStart.hidden = true;
      document.activeElement.blur();
    });
    const start = el("label", { className: "field" }, this.datedBy, this.start);
    this.progress = el("div", { className: "stack" });
    this.review = el("a", { className: "button small" }, "Review");
    this.retry = button("Try again", () => send("POST", `${path}/retry`, { fps: Number(this.fps.value) || null }));
    this.fps = el("input", { type: "number", min: 1, step: "any", placeholder: "Frames a second", ariaLabel: "Frames a second" });
    this.deleteFootage = button("Delete footage", async () => {
      const question = `Delete ${this.recording.name} from the folder for good? Its figures and corrections stay.`;
      if (confirm(question)) await send("DELETE", `${path}/footage`);
    });
    this.remove = button("Remove", async () => {
      const question = `Delete ${this.recording.name} from the folder for good, with its figures and corrections?`;
      if (confirm(question)) await send("DELETE", path);
    });
    this.warnings = el("p", { className: "notice" });
    this.notes = el("p", { className: "soft" });
    const actions = el("div", { className: "row" }, this.review, this.fps, this.retry, this.deleteFootage, this.remove);
    this.form = el("form", { className: "stack", onsubmit }, start, this.setStart);
    this.item = el("li", { className: "recording" }, this.title, this.form, this.progress, actions, this.warnings, this.notes);
  }

  update(recording) {
    if (JSON.stringify(recording) === JSON.stringify(this.recording)) return this.item;
    this.recording = recording;
    const { name, source, offset_s, duration_s, analysed_s, state, has_footage, error } = recording;
    const facts = [
      duration_s && stopwatch(duration_s),
      offset_s > 0 && `continues ${source}`,
      !has_footage && "footage deleted",
    ];
    this.title.replaceChildren(el("b", {}, name), soft(facts.filter(Boolean).join(" · ")));
    this.form.style.visibility = recording.start ? "" : "hidden";
    this.datedBy.textContent = offset_s > 0 ? "Start, after the clip before" : DATED_BY[recording.dated_by];
    if (this.setStart.hidden) this.start.value = recording.start ?? "";
    this.progress.replaceChildren(...progressOf(recording));
    Object.assign(this.review, { hidden: !analysed_s, href: hashOf("review", { source, t: offset_s }) });
    this.retry.hidden = state !== "failed" || !has_footage;
    this.deleteFootage.hidden = !has_footage || state !== "done";
    this.fps.hidden = !error?.includes("--fps");
    const nobody = state === "done" && !recording.found_workers;
    const warnings = error
      ? [error.replace(/[^.]*--fps.*/su, " Type it here, and try again.")]
      : [...(nobody ? ["Nobody was found.", ...recording.notes] : []), ...recording.warnings];
    Object.assign(this.warnings, { hidden: !warnings.length, textContent: warnings.join(" ") });
    this.warnings.classList.toggle("error", Boolean(error));
    Object.assign(this.notes, { hidden: nobody || !recording.notes.length, textContent: recording.notes.join(" ") });
    return this.item;
  }
}

function progressOf({ state, position_s, duration_s, left_s }) {
  const badge = (words, tone) => [el("span", {}, pill(words, tone))];
  if (state === "done") return badge("Analysed", "good");
  if (state === "failed") return badge("Stopped", "bad");
  if (state === "waiting") return badge("Waiting its turn", "");
  const share = duration_s ? Math.min(position_s / duration_s, 1) : undefined;
  const left = left_s == null ? "" : `, about ${left_s < 90 ? "a minute" : `${Math.round(left_s / 60)} minutes`} to go`;
  const done = share ? percent(share) : stopwatch(position_s);
  const words = position_s ? `Analysing: ${done}${left}` : "Starting. The very first time, this takes some minutes.";
  return [el("progress", share ? { value: share } : {}), soft(words)];
}

export const bringIn = (files) => upload(files, () => refresh().catch(() => {}));

byId("footage-choose").onclick = () => byId("footage-files").click();
byId("footage-files").onchange = ({ target }) => {
  bringIn([...target.files]);
  target.value = "";
};

/** A new study takes this computer's time zone, which is nearly always the site's. */
async function adoptTimeZone() {
  if ((await get("study")).has_time_zone) return;
  const hours = await get("setup/hours");
  await send("PUT", "setup/hours", { ...hours, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone });
  await loadSite();
}

export async function show(left) {
  await adoptTimeZone();
  if (left.aborted) return;
  byId("footage-zone").textContent = site.time_zone;
  await polling.start();
}

export const hide = polling.stop;
