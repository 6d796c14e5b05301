import { loadCategories, showCategories } from "./categories.js";
import { loadHours } from "./hours.js";
import * as plan from "./plan.js";

plan.whenPlanIsSaved(showCategories);

export async function show() {
  plan.show();
  await Promise.all([loadCategories(), loadHours()]);
}

export const hide = plan.hide;
