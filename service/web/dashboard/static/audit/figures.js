// The audited shares so far. They never give away what the model says of the question on screen.
import { address, get } from "../api.js";
import { byId, el, soft, swatch } from "../dom.js";
import { percent, plural, words } from "../format.js";
import { categoryColor } from "../site.js";

const rows = new Map();
let latestRequest = 0;

export async function showFigures(scope) {
  const thisRequest = ++latestRequest;
  const audit = await get("audit", scope);
  if (thisRequest !== latestRequest) return;
  const given = Object.entries(scope).filter(([, value]) => value);
  byId("audit-report").href = `#analysis?${new URLSearchParams(scope.from || scope.to ? given : [...given, ["period", "Everything"]])}`;
  byId("audit-csv").href = address("export/audit.csv", scope);
  byId("audit-csv").hidden = byId("audit-report").hidden = !audit;
  byId("audit-progress").textContent = progress(audit);
  byId("audit-progress").className = audit?.answers_needed === 0 && audit.covered_share > 0.98 ? "notice done" : "soft";
  const shown = Object.entries(audit?.categories ?? {}).filter(([name, { share }]) => share || name === "direct_work");
  const wanted = shown.map(([name, estimate]) => row(name, estimate));
  const body = byId("audit-shares");
  // Rows that stay are not put in again, so that their intervals are seen to narrow.
  if (wanted.length !== body.children.length || wanted.some((each, n) => each !== body.children[n])) body.replaceChildren(...wanted);
}

function progress(audit) {
  if (!audit) return "No answers yet. About 160 give 5 points with a good model, and 400 with a poor one.";
  const { answers, checks, answers_needed: needed, cannot_tell: untold, covered_share: covered } = audit;
  const done = `${plural(answers, "answer")} at ${plural(checks, "moment")}.`;
  if (covered <= 0.98) return `${done} They were drawn from ${percent(covered)} of this time, so the intervals stay wide until the rest is checked.`;
  if (needed === null) return `${done} With ${untold} that could not be told, more will not reach 5 points. A clearer view would.`;
  return needed ? `${done} About ${needed} more for 5 points.` : `${done} That is enough: every share is within 5 points.`;
}

function row(name, { share, low, high }) {
  if (!rows.has(name)) {
    const bar = el("span", { className: "bar", style: { background: categoryColor(name) } });
    const track = el("span", { className: "bar-track" }, bar, el("span", { className: "whisker" }));
    const label = el("span", { className: "named" }, swatch(categoryColor(name)), words(name));
    rows.set(name, el("tr", {}, el("td", {}, label), el("td", { className: "bar-cell" }, track), el("td", { className: "number" })));
  }
  const made = rows.get(name);
  made.querySelector(".bar").style.width = `${100 * share}%`;
  Object.assign(made.querySelector(".whisker").style, { left: `${100 * low}%`, right: `${100 - 100 * high}%` });
  made.lastChild.replaceChildren(el("b", {}, percent(share)), " ", soft(`${Math.round(100 * low)}–${percent(high)}`));
  return made;
}
