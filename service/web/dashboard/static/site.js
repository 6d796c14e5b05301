// What the box knows about the site: its clock, cameras, colours and model.
import { get } from "./api.js";

export const site = {};
let clockFormat, dateFormat;

export async function loadSite() {
  Object.assign(site, await get("dashboard"));
  site.isHub = !site.study && !site.cameras.length;
  clockFormat = new Intl.DateTimeFormat("en-GB", { timeZone: site.time_zone, timeStyle: "medium" });
  dateFormat = new Intl.DateTimeFormat("en-GB", { timeZone: site.time_zone, dateStyle: "medium" });
}

/** The time of day on the site, wherever the browser is. */
export const clock = (ms) => clockFormat.format(ms);
export const dateAndClock = (ms) => `${dateFormat.format(ms)}, ${clock(ms).slice(0, 5)}`;

/** The date too, unless it is today's. */
export function datedClock(ms) {
  const date = dateFormat.format(ms);
  return date === dateFormat.format(Date.now()) ? clock(ms) : `${date}, ${clock(ms)}`;
}

export const categoryColor = (category) =>
  Object.hasOwn(site.category_colors, category)
    ? site.category_colors[category]
    : site.category_colors.unclassified;

export const cameraNamed = (name) =>
  site.cameras.find((camera) => camera.name === name) ?? { name, zones: [], stations: [] };
