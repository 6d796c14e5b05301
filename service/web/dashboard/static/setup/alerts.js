// The rules that raise alerts. It adds its own card to the Set up view.
import { get, send } from "../api.js";
import { byId, el, fillList, fillSelect, soft } from "../dom.js";
import { SettingsForm } from "../form.js";
import { site } from "../site.js";

const TROUBLES = [
  ["waiting", "A crew waits"],
  ["overrun", "A cycle overruns"],
  ["empty", "A station or zone is empty"],
  ["silent", "A camera or box is silent"],
];

const list = el("ul", { className: "list", id: "alert-rules" });
const state = el("span", { className: "soft", id: "alerts-state", role: "status" });
let loaded, rules;

// With unsaved edits it only redraws, since the zones on offer may have changed.
export const loadAlerts = () => (settings.unsaved ? showRules() : settings.show());

async function load() {
  loaded = await get("setup/alerts");
  rules = structuredClone(loaded.rules);
  showRules();
}

async function save() {
  await send("PUT", "setup/alerts", { rules, based_on: { rules: loaded.rules } });
}

function changeRules(changed) {
  rules = changed;
  settings.change();
  showRules();
}

function showRules() {
  fillList(list, rules.map(ruleItem), "None yet. An alert shows on Live, and is stored like any other event.");
}

function shapeNames(key) {
  const shapes = site.cameras.flatMap((camera) => camera[key]).filter((shape) => !shape.exclude);
  return [...new Set(shapes.map((shape) => shape.name))];
}

const field = (label, control) => el("label", { className: "field" }, label, control);

/** A menu that sets one of the rule's keys. `choices` holds `[key, name, label]`. */
function menu(rule, label, choices, whenNone) {
  const keys = choices.map(([key]) => key);
  const select = el("select", { required: !whenNone, ariaLabel: label });
  const chosen = choices.findIndex(([key, name]) => rule[key] === name);
  const options = choices.map(([, name, text], place) => [String(place), text ?? name]);
  fillSelect(select, [["", whenNone ?? (choices.length ? "Choose" : "None is set up")], ...options], String(chosen));
  select.onchange = () => {
    for (const key of keys) rule[key] = null;
    if (select.value) rule[choices[select.value][0]] = choices[select.value][1];
  };
  return field(label, select);
}

function number(rule, key, label, limits) {
  const oninput = ({ target }) => (rule[key] = target.valueAsNumber);
  return field(label, el("input", { type: "number", required: true, value: rule[key] ?? 2, oninput, ...limits }));
}

function details(rule) {
  const zones = shapeNames("zones");
  if (rule.kind === "waiting") {
    return [
      menu(rule, "Where", zones.map((name) => ["zone", name]), "Anywhere"),
      number(rule, "workers", "Workers, at least", { min: 1, max: 100 }),
    ];
  }
  if (rule.kind === "overrun") return [menu(rule, "Goal", loaded.goals.map((name) => ["goal", name]))];
  if (rule.kind === "silent") return [];
  const stations = shapeNames("stations").map((name) => ["station", name, `Nothing on ${name}`]);
  return [menu(rule, "Where", [...stations, ...zones.map((name) => ["zone", name, `Nobody in ${name}`])])];
}

function ruleItem(rule) {
  const oninput = ({ target }) => (rule.name = target.value.trim());
  const name = el("input", { type: "text", required: true, maxLength: 100, value: rule.name, oninput });
  const kind = el("select", { ariaLabel: "When" });
  fillSelect(kind, site.isHub ? TROUBLES.slice(-1) : TROUBLES, rule.kind);
  kind.onchange = () => {
    const changed = { name: rule.name, kind: kind.value, minutes: rule.minutes, source: rule.source };
    changeRules(rules.map((each) => (each === rule ? changed : each)));
  };
  const sources = [...new Set([...loaded.sources, rule.source].filter(Boolean))];
  const onclick = () => changeRules(rules.filter((each) => each !== rule));
  return el(
    "li",
    { className: "row filters" },
    field("Alert", name),
    field("When", kind),
    ...details(rule),
    number(rule, "minutes", "For over, minutes", { min: 0.01, max: 1440, step: "any" }),
    (sources.length > 1 || rule.source) && menu(rule, "Source", sources.map((each) => ["source", each]), "Each"),
    el("button", { type: "button", className: "small", onclick }, "Delete"),
  );
}

const add = () => changeRules([...rules, { name: "", kind: site.isHub ? "silent" : "waiting", minutes: 5 }]);
const discard = el("button", { type: "button" }, "Discard changes");
discard.dataset.discard = "";
const form = el(
  "form",
  { className: "card", id: "alerts-form", hidden: Boolean(site.study) },
  el("h2", {}, "Alerts"),
  el("p", {}, soft("Alerts are about the work, and never name a worker. Waits and empty places count only during shifts.")),
  list,
  el(
    "div",
    { className: "row" },
    el("button", { className: "primary" }, "Save alerts"),
    el("button", { type: "button", onclick: add }, "Add an alert"),
    discard,
    state,
  ),
);
const settings = new SettingsForm(form, { load, save });
byId("setup-view").append(form);
