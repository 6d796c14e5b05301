// Which category each activity counts towards, everywhere or in one zone.
import { get, send } from "../api.js";
import { byId, el, fillSelect, swatch } from "../dom.js";
import { SettingsForm } from "../form.js";
import { words } from "../format.js";
import { categoryColor, site } from "../site.js";

const place = byId("category-zone");
let saved, everywhere, byZone;

const mapOf = (table) => new Map(Object.entries(table));

export const categoriesForm = new SettingsForm(byId("categories-form"), { load, save });

async function load() {
  saved = await get("setup/categories");
  everywhere = mapOf(saved.categories);
  byZone = new Map([...mapOf(saved.zone_categories)].map(([zone, table]) => [zone, mapOf(table)]));
  showCategories();
}

export function showCategories() {
  const zones = site.cameras.flatMap((camera) => camera.zones).filter((zone) => !zone.exclude);
  const names = new Set([...zones.map((zone) => zone.name), ...byZone.keys()]);
  fillSelect(place, [["", "Everywhere"], ...[...names].map((name) => [name, `In ${name}`])]);
  place.hidden = !names.size;
  const table = place.value ? (byZone.get(place.value) ?? new Map()) : everywhere;
  byId("mapping").replaceChildren(...[...everywhere.keys()].map((activity) => row(activity, table)));
}

function row(activity, table) {
  const color = () => categoryColor(table.get(activity) ?? everywhere.get(activity));
  const mark = swatch(color());
  const menu = el("select", { ariaLabel: words(activity) });
  const inherit = place.value ? [["", "As everywhere"]] : [];
  const categories = Object.keys(site.category_colors).map((name) => [name, words(name)]);
  fillSelect(menu, [...inherit, ...categories], table.get(activity) ?? "");
  menu.onchange = () => {
    if (menu.value) table.set(activity, menu.value);
    else table.delete(activity);
    if (place.value) byZone.set(place.value, table);
    mark.style.background = color();
  };
  return el("tr", {}, el("td", {}, mark, words(activity)), el("td", { className: "number" }, menu));
}

place.onchange = showCategories;

async function save() {
  const zoneTables = [...byZone].map(([zone, table]) => [zone, Object.fromEntries(table)]);
  await send("PUT", "setup/categories", {
    categories: Object.fromEntries(everywhere),
    zone_categories: Object.fromEntries(zoneTables),
    based_on: saved,
  });
}
