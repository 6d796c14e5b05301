import { byId } from "../dom.js";
import { site } from "../site.js";
import { categoriesForm, showCategories } from "./categories.js";
import { hoursForm } from "./hours.js";
import * as plan from "./plan.js";

// Alerts are for what is happening now, which a study does not see.
const { loadAlerts } = site.study ? { loadAlerts() {} } : await import("./alerts.js");

byId("categories-form").hidden = site.isHub;
plan.whenPlanIsSaved(() => {
  showCategories();
  return loadAlerts();
});

export async function show() {
  await Promise.all([plan.show(), categoriesForm.show(), hoursForm.show(), loadAlerts()]);
}

export const hide = plan.hide;
