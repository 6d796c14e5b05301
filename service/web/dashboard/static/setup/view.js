import { byId } from "../dom.js";
import { site } from "../site.js";
import { loadAlerts } from "./alerts.js";
import { categoriesForm, showCategories } from "./categories.js";
import { hoursForm } from "./hours.js";
import * as plan from "./plan.js";

byId("categories-form").hidden = site.isHub;
plan.whenPlanIsSaved(() => {
  showCategories();
  return loadAlerts();
});

export async function show() {
  await Promise.all([plan.show(), categoriesForm.show(), hoursForm.show(), loadAlerts()]);
}

export const hide = plan.hide;
