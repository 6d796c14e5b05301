// The site's written goals. Keys that the page does not show are kept as the site file has them.
import { get, send } from "../api.js";
import { byId, el, fillList, fillSelect, swatch } from "../dom.js";
import { SettingsForm } from "../form.js";
import { words } from "../format.js";
import { activityColor, loadActivities } from "../review/activities.js";
import { site } from "../site.js";

/** A shorter stretch is more likely the model's flicker than a step. */
const SHORTEST_STEP_S = 0.5;

let saved, afterSaving;
let goals = [];

export const goalsForm = new SettingsForm(byId("goals-form"), {
  async load() {
    [saved] = await Promise.all([get("setup/goals"), loadActivities()]);
    goals = structuredClone(saved.goals);
    showGoals();
  },
  async save() {
    await send("PUT", "setup/goals", { goals, based_on: saved.goals });
    await afterSaving?.();
  },
});

export const whenGoalsAreSaved = (then) => (afterSaving = then);

/** Adds an unsaved goal whose steps are those of some stretches of the timeline. */
export async function draftGoal(stretches) {
  await goalsForm.show();
  const steps = stretches
    .filter(({ activity, start_s, end_s }) => activity !== "unknown" && end_s - start_s >= SHORTEST_STEP_S)
    .filter(({ activity }, n, all) => activity !== all[n - 1]?.activity)
    .map(({ activity }) => ({ activity: [activity] }));
  addGoal(steps.length ? steps : [newStep()]);
}

export function focusNewGoal() {
  byId("goals").lastChild.querySelector("input")?.focus();
}

const newStep = () => ({ activity: [saved.activities[0]] });

function addGoal(steps) {
  changing(() => goals.push({ name: "", steps, interrupts: [] }))();
  focusNewGoal();
}

const changing = (change) => (...details) => {
  change(...details);
  goalsForm.change();
  showGoals();
};
const button = (label, change, ariaLabel = label) =>
  el("button", { type: "button", className: "small", ariaLabel, onclick: changing(change) }, label);

function menu(ariaLabel, options, chosen, choose) {
  const select = el("select", { className: "small", ariaLabel, onchange: () => choose(select.value) });
  fillSelect(select, options, chosen);
  return select;
}

function showGoals() {
  fillList(byId("goals"), goals.map(goalItem), "No goals yet.");
}

function goalItem(goal) {
  const rename = ({ target }) => {
    const name = target.value.trim();
    for (const other of goals) other.interrupts = other.interrupts.map((each) => (each === goal.name ? name : each));
    goal.name = name;
  };
  const look = { required: true, maxLength: 100, placeholder: "Name", ariaLabel: "Goal's name" };
  const others = goals.filter((other) => other !== goal && other.name && !other.interrupts.length);
  const places = [["", "Stands alone"], ...others.map(({ name }) => [name, `Interrupts ${name}`])];
  const interrupts = menu("What it interrupts", places, goal.interrupts[0] ?? "", (name) => {
    goal.interrupts = name ? [name] : [];
  });
  return el(
    "li",
    { className: "stack tight goal" },
    el(
      "div",
      { className: "row" },
      el("input", { ...look, value: goal.name, oninput: rename }),
      others.length > 0 && interrupts,
      button("Add a step", () => goal.steps.push(newStep())),
      button("Delete goal", () => goals.splice(goals.indexOf(goal), 1)),
    ),
    el("ol", {}, ...goal.steps.map((step, place) => stepItem(step, goal.steps, place))),
  );
}

function stepItem(step, steps, place) {
  const options = (names) => [...new Set(names)].map((name) => [name, words(name)]);
  const choices = step.activity.map((activity, n) => {
    const offered = [...options([activity, ...saved.activities]), ...(n ? [["", "Nothing else"]] : [])];
    const choose = changing((name) => step.activity.splice(n, 1, ...(name ? [name] : [])));
    return el("span", {}, n > 0 && "or ", swatch(activityColor(activity)), menu("Activity", offered, activity, choose));
  });
  const zones = site.cameras.flatMap((camera) => camera.zones).filter((zone) => !zone.exclude);
  const places = [["", "Anywhere"], ...[...new Set(zones.map(({ name }) => name))].map((name) => [name, `In ${name}`])];
  const optional = el("input", { type: "checkbox", checked: step.optional, oninput: () => (step.optional = optional.checked) });
  const longest = el("input", { type: "number", min: 0.1, step: "any", placeholder: "learned", value: step.longest_s ?? "" });
  longest.oninput = () => (step.longest_s = Number(longest.value) || null);
  return el(
    "li",
    {},
    el(
      "div",
      { className: "row" },
      ...choices,
      button("or…", () => step.activity.push(newStep().activity[0]), "Allow another activity"),
      zones.length > 0 && menu("Where", places, step.zone ?? "", (zone) => (step.zone = zone || null)),
      el("label", { className: "soft" }, optional, "Optional"),
      el("label", { className: "soft" }, "At most ", longest, " s"),
      place > 0 && button("↑", () => steps.splice(place - 1, 2, step, steps[place - 1]), "Move up"),
      steps.length > 1 && button("Delete", () => steps.splice(place, 1), "Delete step"),
    ),
  );
}

byId("add-goal").onclick = () => addGoal([newStep()]);
