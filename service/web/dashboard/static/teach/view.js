// Teach's steps round the labelling: collecting tracks, training, and switching models.
import { address, get, request, send } from "../api.js";
import { byId, el, fillList, fillSelect, guarded, showProblem, soft } from "../dom.js";
import { percent, plural, stopwatch, words } from "../format.js";
import { site } from "../site.js";
import { offerActivities, openTrack, pause } from "./labelling.js";
import { modelItems } from "./models.js";

const POLL_MS = 700;
let overview, chosen, timer, shownModels;

async function refresh() {
  clearTimeout(timer);
  overview = await get("teach");
  offerActivities(overview.activities);
  const names = overview.tracks.map((track) => track.name);
  if (!names.includes(chosen)) {
    const remembered = localStorage.getItem("track");
    choose(names.includes(remembered) ? remembered : names[0]);
  }
  showTracks();
  showCapture(overview.capture);
  showTraining(overview.training);
  if (JSON.stringify(overview.models) !== shownModels) {
    shownModels = JSON.stringify(overview.models);
    byId("models").replaceChildren(...modelItems(overview.models, use));
  }
  clearTimeout(timer);
  const busy = overview.capture.running || overview.training.running;
  if (busy && !byId("teach-view").hidden) timer = setTimeout(refreshQuietly, POLL_MS);
}

const refreshQuietly = () => refresh().catch(showProblem);

/** A handler that changes something on the box, and then shows how things stand. */
const changing = (change) =>
  guarded(async (...details) => {
    try {
      await change(...details);
    } finally {
      await refresh();
    }
  });

function choose(name) {
  chosen = name;
  if (name) localStorage.setItem("track", name);
  openTrack(name, refreshQuietly);
}

function showTracks() {
  const items = overview.tracks.map(({ name, seconds, labelled_s }) => {
    const share = percent(Math.min(labelled_s / (seconds || 1), 1));
    const onclick = () => {
      choose(name);
      showTracks();
    };
    const ariaPressed = String(name === chosen);
    return el("li", {}, el("button", { onclick, ariaPressed }, name, soft(`${share} of ${stopwatch(seconds)}`)));
  });
  fillList(byId("tracks"), items, "No tracks yet.");
  byId("delete-track").hidden = byId("teach-downloads").hidden = !chosen;
  byId("download-track").href = address("teach/track.npz", { name: chosen });
}

function showCapture({ running, left_s, workers, outcome }) {
  byId("capture").textContent = running ? "Stop and keep" : "Capture";
  byId("capture-source").disabled = byId("capture-length").disabled = running;
  byId("capture-state").textContent = running
    ? `Capturing ${plural(workers, "worker")}, ${stopwatch(left_s)} to go.`
    : (outcome ?? "Skeletons only: no picture is kept.");
}

function showTraining({ running, share, step, error }) {
  const labelled = Object.entries(overview.labelled_s);
  byId("labelled").textContent = labelled.length
    ? `Labelled: ${labelled.map(([name, s]) => `${words(name).toLowerCase()} ${stopwatch(s)}`).join(", ")}.`
    : "Label several examples of each activity, from more than one worker.";
  byId("train").textContent = running ? "Cancel" : "Train";
  byId("train").disabled = !running && labelled.length < 2;
  Object.assign(byId("training-progress"), { hidden: !running, value: share });
  const message = running ? `${step}…` : (error ?? (share === 1 ? "Done. Compare it below." : ""));
  Object.assign(byId("training-state"), {
    hidden: !message,
    textContent: message,
    className: error ? "notice error" : "soft",
  });
  const unmapped = Object.keys(overview.activities).filter((name) => overview.activities[name] === "unclassified");
  byId("unmapped").hidden = site.isHub || !unmapped.length;
  byId("unmapped-names").textContent = unmapped.map(words).join(", ");
}

const use = changing(async (number) => {
  await send("POST", `teach/models/${number}/use`);
  choose(chosen); // for the new model's suggestions
});

byId("capture").onclick = changing(() => {
  if (overview.capture.running) return send("DELETE", "teach/capture");
  const seconds = Number(byId("capture-length").value);
  return send("POST", "teach/capture", { source: byId("capture-source").value, seconds });
});

byId("train").onclick = changing(() =>
  overview.training.running
    ? send("DELETE", "teach/training")
    : send("POST", "teach/training", { adapt: byId("adapt").checked }),
);

byId("open-tracks").onclick = () => byId("track-files").click();
byId("track-files").onchange = changing(async ({ target }) => {
  const files = [...target.files];
  target.value = "";
  const isLabels = (file) => /\.csv$/i.test(file.name);
  let opened = chosen;
  for (const body of files.filter((file) => !isLabels(file))) {
    const query = { name: body.name.replace(/\.npz$/i, "") };
    opened = await (await request("PUT", "teach/track", { query, body })).json();
  }
  for (const body of files.filter(isLabels)) {
    const question = `${body.name} will replace the labels of the tracks that it names. Go on?`;
    const nothingToLose = !Object.keys(overview.labelled_s).length;
    if (nothingToLose || confirm(question)) await request("PUT", "teach/labels.csv", { body });
  }
  choose(opened);
});

byId("delete-track").onclick = changing(async () => {
  if (!confirm(`Delete ${chosen} and its labels?`)) return;
  await request("DELETE", "teach/track", { query: { name: chosen } });
});

export function show() {
  fillSelect(byId("capture-source"), site.cameras.map(({ name }) => [name, name]));
  byId("capture-source").hidden = site.cameras.length < 2;
  byId("capture-controls").hidden = site.isHub;
  byId("throw-away").hidden = !site.throw_away;
  chosen = null;
  return refresh();
}

export function hide() {
  clearTimeout(timer);
  pause();
}
