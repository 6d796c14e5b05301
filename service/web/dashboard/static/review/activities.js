// Each activity's key and colour. The service gives each a slot for good, so neither changes.
import { get, send } from "../api.js";

const KEYS = [..."1234567890qwetadfc"];
const UNKNOWN_COLOR = "#aab4be";
/** The built-in activities keep to their category's hue: work blue, handling green. */
const BUILT_IN_COLORS = new Map([
  ["tool_work", "#0072b2"],
  ["overhead_work", "#7cc7f2"],
  ["low_work", "#1b2f7a"],
  ["carry", "#009e73"],
  ["pick_up", "#8fdcae"],
  ["put_down", "#0b5238"],
  ["walk", "#e69f00"],
  ["idle", "#d55e00"],
]);
const OTHER_COLORS = [
  "#8e44ad", "#f0e442", "#e7298a", "#7a4a1e", "#c9b3f0", "#1ad1d1",
  "#9b0f2e", "#ffb9c6", "#7d8a00", "#3b3b3b", "#ffd9a0", "#5c6cff",
];

/** Name to `{key, color, category}`, in the order of the keys. */
export let activities = new Map();

export async function loadActivities() {
  const slots = await get("review/activities");
  let others = 0;
  const entries = slots.map((entry, slot) => {
    const [name, category] = entry ?? [];
    const color = BUILT_IN_COLORS.get(name) ?? OTHER_COLORS[others++ % OTHER_COLORS.length];
    return [name, { key: KEYS[slot], color, category }];
  });
  activities = new Map(entries.filter(([name]) => name));
}

export async function setCategory(activity, category) {
  const saved = await get("setup/categories");
  await send("PUT", "setup/categories", { ...saved, categories: { ...saved.categories, [activity]: category }, based_on: saved });
  await loadActivities();
}

export const activityColor = (name) => activities.get(name)?.color ?? UNKNOWN_COLOR;
export const activityOfKey = (pressed) => [...activities].find(([, { key }]) => key === pressed)?.[0];

/** The page shows `tool_work` as "Tool work", so typing that must not make a second activity. */
export function activityNamed(typed) {
  const loosely = (name) => name.replaceAll("_", " ").trim().replace(/\s+/gu, " ").normalize().toLowerCase();
  const known = [...activities.keys(), "unknown"].find((name) => loosely(name) === loosely(typed));
  return known ?? typed.trim();
}
