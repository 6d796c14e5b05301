// Teach's steps round the editor: collecting tracks, training, and switching models.
import { address, get, request, send } from "../api.js";
import { byId, el, fillList, fillSelect, guarded, setUnavailable, soft } from "../dom.js";
import { percent, plural, stopwatch, words } from "../format.js";
import { queryAsked } from "../place.js";
import { poll } from "../poll.js";
import { editor, mountEditor, unmountEditor } from "../review/controls.js";
import { SourceSheet } from "../review/source-sheet.js";
import { TrackSheet } from "../review/track-sheet.js";
import { site } from "../site.js";
import { focusNewGoal, goalsForm, whenGoalsAreSaved } from "./goals.js";
import { modelItems } from "./models.js";

const POLL_MS = 700;
const polling = poll(refresh, POLL_MS);
let overview, chosen, shownModels, shownTracks;
let [latestRequest, shownRequest] = [0, 0];

/** A study's sources, whose corrections are labels, and then Teach's own tracks. */
const material = () => [
  ...overview.sources.map((each) => ({ ...each, id: `source:${each.name}`, open: () => SourceSheet.open(each.name) })),
  ...overview.tracks.map((each) => ({ ...each, id: `track:${each.name}`, open: () => TrackSheet.open(each.name) })),
];
const chosenTrack = () => chosen?.match(/^track:(.*)/su)?.[1];

async function refresh() {
  const thisRequest = ++latestRequest;
  const fetched = await get("teach");
  // An answer that was overtaken must not be the last word, since polling may rest after it.
  if (thisRequest > shownRequest) [overview, shownRequest] = [fetched, thisRequest];
  byId("teach-view").inert = false;
  if (byId("teach-view").hidden) return false;
  const ids = material().map(({ id }) => id);
  if (!ids.includes(chosen)) choose(ids.find((id) => id === localStorage.getItem("track")) ?? ids[0]);
  showMaterial();
  showCapture(overview.capture);
  showTraining();
  if (JSON.stringify(overview.models) !== shownModels) {
    shownModels = JSON.stringify(overview.models);
    byId("models").replaceChildren(...modelItems(overview.models, use));
  }
  return overview.capture.running || overview.training.running || (site.study && !ids.length);
}

/** A handler that changes something on the service, and then shows how things stand. */
const changing = (change) =>
  guarded(async (...details) => {
    try {
      await change(...details);
    } finally {
      await polling.start();
    }
  });

function choose(id) {
  chosen = id;
  if (id) localStorage.setItem("track", id);
  byId("no-track").hidden = Boolean(id);
  editor.open(material().find((each) => each.id === id)?.open, () => editor.nextDoubt());
}

function showMaterial() {
  // Buttons that are made anew would lose the keyboard's focus.
  const now = JSON.stringify([material(), chosen]);
  if (now === shownTracks) return;
  shownTracks = now;
  const items = material().map(({ id, name, seconds, labelled_s }) => {
    const onclick = () => {
      choose(id);
      showMaterial();
    };
    const done = id.startsWith("track:")
      ? `${percent(Math.min(labelled_s / (seconds || 1), 1))} of ${stopwatch(seconds)}`
      : `${stopwatch(labelled_s)} labelled`;
    return el("li", {}, el("button", { onclick, ariaPressed: String(id === chosen) }, name, soft(done)));
  });
  const remedy = site.study ? "Bring a video in under Footage." : "Capture the crew at work, or open track files.";
  fillList(byId("tracks"), items, `No tracks yet. ${remedy}`);
  byId("delete-track").hidden = byId("teach-downloads").hidden = !chosenTrack();
  byId("download-track").href = address("teach/track.npz", { name: chosenTrack() });
}

function showCapture({ running, left_s, workers, outcome }) {
  byId("capture").textContent = running ? "Stop and keep" : "Capture";
  byId("capture-source").disabled = byId("capture-length").disabled = running;
  byId("capture-state").textContent = running
    ? `Capturing ${plural(workers, "worker")}, ${stopwatch(left_s)} to go.`
    : (outcome ?? "Skeletons only: no picture is kept.");
}

function showTraining() {
  const { running, share, step, error } = overview.training;
  const labelled = Object.entries(overview.labelled_s);
  byId("labelled").textContent = labelled.length
    ? `Labelled: ${labelled.map(([name, s]) => `${words(name).toLowerCase()} ${stopwatch(s)}`).join(", ")}.`
    : "Label several examples of each activity, from more than one worker.";
  const unfit = !byId("adapt").checked && overview.cannot_train_afresh;
  Object.assign(byId("afresh-lacks"), { hidden: !unfit, textContent: unfit || "" });
  byId("train").textContent = running ? "Cancel" : "Train";
  byId("audit-choice").hidden = !overview.audit_answers;
  const tooFew = labelled.length < 2 && !byId("with-audit").checked && "Label at least two different activities first.";
  setUnavailable(byId("train"), !running && (tooFew || unfit));
  Object.assign(byId("training-progress"), { hidden: !running, value: share });
  const message = running ? `${step}…` : (error ?? (share === 1 ? "Done. Compare it, and switch if it is better." : ""));
  Object.assign(byId("training-state"), {
    hidden: !message,
    textContent: message,
    className: error ? "notice error" : "soft",
  });
  const unmapped = Object.keys(overview.activities).filter((name) => overview.activities[name] === "unclassified");
  byId("unmapped").hidden = site.isHub || !unmapped.length;
  byId("unmapped-names").textContent = unmapped.map(words).join(", ");
}

const use = changing(async (number, button) => {
  button.textContent = site.study ? "Redoing the figures…" : "Switching…";
  setUnavailable(button, "Wait for the switch to finish.");
  shownModels = null;
  await send("POST", `teach/models/${number}/use`);
  choose(chosen); // for the new model's suggestions
  await goalsForm.show();
});

whenGoalsAreSaved(polling.start);
byId("adapt").onchange = byId("with-audit").onchange = showTraining;
byId("capture").onclick = changing(() => {
  if (overview.capture.running) return send("DELETE", "teach/capture");
  const seconds = Number(byId("capture-length").value);
  return send("POST", "teach/capture", { source: byId("capture-source").value, seconds });
});

byId("train").onclick = changing(() =>
  overview.training.running
    ? send("DELETE", "teach/training")
    : send("POST", "teach/training", { adapt: byId("adapt").checked, with_audit: byId("with-audit").checked }),
);

byId("open-tracks").onclick = () => byId("track-files").click();
byId("track-files").onchange = changing(async ({ target }) => {
  const files = [...target.files];
  target.value = "";
  const isLabels = (file) => !/\.npz$/i.test(file.name);
  const video = files.find((file) => file.type.startsWith("video/") || /\.(bag|db3)$/i.test(file.name));
  if (video) {
    const remedy = site.study ? "Bring it in under Footage." : "To label it, open its folder with `workface study`.";
    throw new Error(`${video.name} is a recording, not a track or a label file. ${remedy}`);
  }
  for (const body of files.filter((file) => !isLabels(file))) {
    const query = { name: body.name.replace(/\.npz$/i, "") };
    localStorage.setItem("track", `track:${await (await request("PUT", "teach/track", { query, body })).json()}`);
  }
  try {
    for (const body of files.filter(isLabels)) {
      const question = `${body.name} will replace the labels of the tracks that it names. Go on?`;
      const nothingToLose = overview.tracks.every((track) => !track.labelled_s);
      if (nothingToLose || confirm(question)) await request("PUT", "teach/labels.csv", { body });
    }
  } finally {
    chosen = null; // so that it is opened afresh, with the new labels
  }
});

byId("delete-track").onclick = changing(async () => {
  if (!confirm(`Delete ${chosenTrack()} and its labels?`)) return;
  await request("DELETE", "teach/track", { query: { name: chosenTrack() } });
});

export async function show() {
  byId("teach-view").inert = !overview; // what a button does depends on how things stand
  fillSelect(byId("capture-source"), site.cameras.map(({ name }) => [name, name]));
  byId("capture-source").hidden = site.cameras.length < 2;
  byId("capture-controls").hidden = site.isHub || site.study;
  byId("goals-form").hidden = site.isHub;
  byId("throw-away").hidden = !site.throw_away;
  chosen = null;
  mountEditor(byId("teach-slot"), () => polling.start().catch(() => {}));
  await Promise.all([polling.start(), goalsForm.show()]);
  if (queryAsked().has("goal")) focusNewGoal();
}

export function hide() {
  polling.stop();
  unmountEditor();
}
