// An audit: one random instant after another, one key for each person in view.
import { get, send } from "../api.js";
import { byId, fillSelect, guarded, pill, showProblem } from "../dom.js";
import { words } from "../format.js";
import { queryAsked } from "../place.js";
import { loadActivities } from "../review/activities.js";
import { datedClock } from "../site.js";
import { offerAnswers, pressKey, updateAnswers } from "./answers.js";
import { showFigures } from "./figures.js";
import { FootageQuestions } from "./footage.js";
import { LiveQuestions } from "./live.js";

const footage = new FootageQuestions(({ x, y, worker }) => worker == null && addMissed({ x, y }));
const live = new LiveQuestions();
const liveForm = byId("audit-live");
/** Where the questions come from, while any are being asked. */
let asker = null;
/** The instant on screen: its `question`, the `people` to answer for in turn, and those `answered`. */
let check = null;
/** The checks that were sent, for Back. */
let sent = [];
let saving = Promise.resolve();
let latestVisit;

const saved = () => Object.fromEntries(queryAsked());

async function ask(question) {
  const from = asker;
  check = null;
  if (!question) draw();
  question ??= await from.next().catch((error) => {
    if (from === live) stop();
    draw();
    throw error;
  });
  if (from !== asker || !question) return;
  check = { question, people: question.workers.map((worker) => ({ worker })), answered: [] };
  draw();
  await from.present(question);
}

function answer(activity) {
  // With nobody left to ask about, an answer is for someone whom the tracker did not see.
  check.answered.push({ ...check.people.shift(), activity });
  const isComplete = check.question.workers.length && !check.people.length;
  return isComplete ? finish() : draw();
}

function addMissed(pin) {
  if (!check) return;
  check.people.unshift({ pin });
  draw();
}

/** The next question does not wait for the service. */
function finish() {
  const [from, { question, answered }] = [asker, check];
  const answers = answered.map(({ worker = null, activity }) => ({ worker, activity }));
  const entry = { question };
  sent.push(entry);
  saving = saving.then(async () => {
    try {
      entry.id = (await send("PUT", "audit/checks", { ...question, answers })).id;
      await Promise.all([showFigures(from.scope), from.refill?.()]);
    } catch (error) {
      if (!entry.id) from.putBack?.(question);
      showProblem(entry.id ? error : new Error(`That answer was not saved. ${error.message}`));
    }
  });
  return ask();
}

/** Takes back the latest answer or mark, and before those the check that was last sent. */
async function back() {
  if (check?.people[0] && !check.people[0].worker) {
    check.people.shift();
  } else if (check?.answered.length) {
    const { worker, pin } = check.answered.pop();
    if (worker || pin) check.people.unshift({ worker, pin });
  } else {
    const entry = sent.pop();
    await saving;
    if (entry.id) await send("DELETE", `audit/checks/${entry.id}`);
    if (asker === footage && entry.id) {
      if (check) footage.putBack(check.question);
      await ask(entry.question);
    }
    await showFigures(asker.scope);
  }
  draw();
}

function draw() {
  const person = check?.people[0];
  byId("audit-prompt").textContent = prompt(person);
  byId("audit-when").textContent = check ? `${check.question.source} · ${datedClock(Date.parse(check.question.time))}` : "";
  byId("audit-help").textContent = (asker ?? live).help;
  byId("audit-given").replaceChildren(...(check?.answered ?? []).map(({ activity }) => pill(words(activity), "")));
  byId("audit-stage").dataset.asking = check ? `${check.question.time_s} ${person?.worker ?? ""}` : "";
  byId("audit-start").textContent = asker ? "Stop" : "Start";
  const pins = check ? [...check.answered, ...check.people].flatMap(({ pin }) => pin ?? []) : [];
  asker?.mark?.(person?.worker, pins);
  updateAnswers((id) => {
    if (id === "back") return asker && (sent.length || check?.answered.length || (person && !person.worker)) ? "" : "There is nothing to take back.";
    if (!check) return asker ? "Wait for the next question." : "Press Start first.";
    if (id === "done") return person ? "Answer for the marked person first." : "";
    return id === "not_a_worker" && !person?.worker ? "Nobody is marked. Press Nobody else." : "";
  });
}

function prompt(person) {
  if (!asker) return "Check a camera at random moments";
  if (!check) return asker === live ? "The next question comes at a random moment…" : "";
  if (asker === live) return "What was each worker doing just now?";
  if (!person) return check.answered.length ? "Is anyone else there?" : "Nobody is tracked here. Is anyone there?";
  if (!person.worker) return "What is the person who was missed doing?";
  const { workers } = check.question;
  return `What is the marked worker doing?${workers.length > 1 ? ` (${workers.indexOf(person.worker) + 1} of ${workers.length})` : ""}`;
}

function stop() {
  asker?.stop();
  [asker, check, sent] = [null, null, []];
}

liveForm.onsubmit = guarded(async (event) => {
  event.preventDefault();
  document.activeElement.blur();
  if (asker) {
    stop();
    return draw();
  }
  const left = latestVisit;
  await live.start(saved());
  if (left.aborted) return;
  asker = live;
  await Promise.all([showFigures(live.scope), ask()]);
});

export async function show(left) {
  latestVisit = left;
  const { from, to, source } = saved();
  const scope = { from, to, source };
  const [choices] = await Promise.all([get("audit/choices"), loadActivities()]);
  if (left.aborted) return;
  offerAnswers(choices.activities, { answer: guarded(answer), missed: () => addMissed(), done: guarded(finish), back: guarded(back) });
  addEventListener("keydown", pressKey);
  footage.start(scope);
  const first = choices.recordings.length ? await footage.next() : null;
  if (left.aborted) return;
  fillSelect(liveForm.elements.camera, choices.cameras.map((name) => [name, name]), source);
  liveForm.hidden = Boolean(first);
  byId("audit-desk").hidden = !first && !choices.cameras.length;
  byId("audit-none").hidden = !byId("audit-desk").hidden;
  if (first) asker = footage;
  else footage.stop();
  await Promise.all([first ? ask(first) : draw(), showFigures(scope)]);
}

export function hide() {
  removeEventListener("keydown", pressKey);
  stop();
}
