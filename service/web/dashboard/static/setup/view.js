import { byId } from "../dom.js";
import { site } from "../site.js";
import { loadCategories, showCategories } from "./categories.js";
import { loadHours } from "./hours.js";
import * as plan from "./plan.js";

byId("categories-form").hidden = byId("floor-setup").hidden = site.isHub;
plan.whenPlanIsSaved(showCategories);

export async function show() {
  plan.show();
  await Promise.all([loadCategories(), loadHours()]);
}

export const hide = plan.hide;
