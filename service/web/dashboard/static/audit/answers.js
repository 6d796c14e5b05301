// The buttons and keys that give an answer.
import { byId, el, setUnavailable, swatch } from "../dom.js";
import { words } from "../format.js";
import { activities as inReview } from "../review/activities.js";
import { categoryColor } from "../site.js";

const CATEGORY_KEYS = {
  direct_work: "D",
  material_handling: "H",
  travel: "T",
  waiting: "W",
  preparatory_work: "P",
  tools_equipment: "E",
  personal: "B",
};
const byKey = new Map();

/** The key that Review gives the activity, unless that is a letter, which here means a category. */
const digitOf = (name) => inReview.get(name)?.key?.match(/\d/)?.[0];

function button(id, key, label, onclick, className = "") {
  const made = el("button", { className: `small ${className}`, onclick }, ...label, key && el("kbd", {}, key));
  Object.assign(made.dataset, { answer: id, repeat: "" });
  if (key) byKey.set(key.toLowerCase(), made);
  return made;
}

/** `activities` maps each to its category. `on` has `answer(name)`, `missed()`, `done()` and `back()`. */
export function offerAnswers(activities, on) {
  byKey.clear();
  const answer = (name, key, label, className) => button(name, key, label, () => on.answer(name), className);
  const rows = [...Object.keys(CATEGORY_KEYS), "unclassified"].map((category) => {
    const label = [swatch(categoryColor(category)), words(category)];
    const own = Object.keys(activities).filter((name) => activities[name] === category && name !== category);
    const key = CATEGORY_KEYS[category];
    const buttons = own.map((name) => answer(name, digitOf(name), [words(name)], "activity"));
    return el("div", { className: "row tight" }, key && answer(category, key, label), ...buttons);
  });
  byId("audit-answers").replaceChildren(...rows.filter((row) => row.children.length));
  byId("audit-others").replaceChildren(
    answer("cannot_tell", "C", ["Cannot tell"]),
    answer("not_a_worker", "N", ["Not a worker"]),
    button("missed", "M", ["Someone is missed"], on.missed),
    button("done", "Enter", ["Nobody else"], on.done),
    button("back", "Backspace", ["Back"], on.back),
  );
}

/** `reasonFor(id)` says why a button cannot be pressed now, if it cannot. */
export function updateAnswers(reasonFor) {
  for (const each of byId("audit-desk").querySelectorAll("[data-answer]")) {
    setUnavailable(each, reasonFor(each.dataset.answer));
  }
}

export function pressKey(event) {
  const pressed = byKey.get(event.key.toLowerCase());
  const isTaken = event.target.matches("input, select") || (event.key === "Enter" && event.target.matches("button, a"));
  if (!pressed || isTaken || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  pressed.click();
}
