// The filters. The box works out and writes the analysis itself, as it does for a report.
import { address, get, request } from "../api.js";
import { drawCharts, removeCharts } from "../charts.js";
import { byId, el, fillSelect, guarded } from "../dom.js";
import { keepPlace, queryAsked } from "../place.js";
import { site } from "../site.js";
import { showQuantities } from "./quantities.js";

const CUSTOM = "Other dates";
const EVERYTHING = "Everything";
const KEYS = ["from", "to", "source", "zone", "baseline_from", "baseline_to"];
const form = byId("filters");
const fields = form.elements;
const results = byId("analysis");
/** The query on screen. The address holds its times, never a name that would drift to another day. */
let chosen = {};
/** The start of the name of a period, such as "Latest day", that Refresh moves on to the present. */
let followed = site.study ? EVERYTHING : "";
let periods = [];
let latestRequest = 0;
let library;

const hasView = (name) => document.querySelector(`nav a[href="#${name}"]:not([hidden])`) !== null;
const sameTime = (a, b) => (a && b ? a === b || (/[+Z]|-..:..$/.test(b) && Date.parse(a) === Date.parse(b)) : !a && !b);
const periodAt = (from, to) => periods.find(({ start, end }) => sameTime(start, from) && sameTime(end, to));

function loadLibrary() {
  library ??= new Promise((onload, fail) => {
    const onerror = () => {
      library = null;
      fail(new Error("The charts could not be loaded. Press Refresh."));
    };
    document.head.append(el("script", { src: "static/plotly.min.js", onload, onerror }));
  });
  return library;
}

/** With `follow`, a period that was chosen by name is looked up again. */
async function refresh({ follow = false } = {}) {
  const thisRequest = ++latestRequest;
  results.ariaBusy = "true";
  offerDownloads(null);
  try {
    const choices = await get("choices", { source: chosen.source });
    if (thisRequest !== latestRequest) return;
    offer(choices, follow);
    const charts = loadLibrary();
    const html = await (await request("GET", "analysis.html", { query: chosen })).text();
    if (thisRequest !== latestRequest) return;
    const shown = showResults(html);
    await Promise.all([charts, showQuantities(shown, choices.site_name, refresh)]);
    const jump = hasView("review") ? (hash) => (location.hash = hash) : null;
    if (thisRequest === latestRequest) await drawCharts(results, jump);
  } catch (error) {
    if (thisRequest !== latestRequest) return;
    removeCharts(results);
    results.replaceChildren();
    throw error;
  } finally {
    if (thisRequest === latestRequest) results.ariaBusy = "false";
  }
}

/** Fills the filters, and keeps them in the address. */
function offer(choices, follow) {
  periods = choices.periods;
  const wanted = follow && followed !== null && periods.find(({ name }) => name.startsWith(followed));
  if (wanted) Object.assign(chosen, { from: wanted.start, to: wanted.end });
  const options = (names) => names.map((name) => [name, name]);
  const periodNames = (some) => options([...some.map(({ name }) => name), CUSTOM]);
  const compares = chosen.baseline_from || chosen.baseline_to || fields.baseline.value === CUSTOM;
  const baseline = periodAt(chosen.baseline_from, chosen.baseline_to);
  fillSelect(fields.period, periodNames(periods), (wanted || periodAt(chosen.from, chosen.to))?.name ?? CUSTOM);
  fillSelect(
    fields.baseline,
    [["", "Nothing"], ...periodNames(periods.filter(({ end }) => end))],
    compares ? (baseline?.end ? baseline.name : CUSTOM) : "",
  );
  for (const [name, all, names] of [["source", "All cameras", choices.sources], ["zone", "All zones", choices.zones]]) {
    fillSelect(fields[name], [["", all], ...options(names)], chosen[name] ?? "");
    chosen[name] = fields[name].value;
  }
  for (const input of form.querySelectorAll("input")) {
    if (input !== document.activeElement) input.value = chosen[input.name]?.slice(0, 16) ?? "";
  }
  for (const field of form.querySelectorAll("[data-baseline]")) field.hidden = !compares;

  const kept = new URLSearchParams(Object.entries(chosen).filter(([, value]) => value));
  if (!chosen.from && !chosen.to && periods.length > 1) kept.set("period", EVERYTHING);
  keepPlace("analysis", kept);
}

/** Returns the query for exactly what is shown, which may end before the period does. */
function showResults(html) {
  removeCharts(results);
  results.innerHTML = html; // the box has escaped every name in it
  const { from, to, localFrom, localTo } = byId("period-shown").dataset;
  for (const [input, time] of [[fields.from, localFrom], [fields.to, localTo]]) {
    const typed = fields.period.value === CUSTOM && (chosen[input.name]?.length ?? 0) <= 16;
    if (!typed) input.value = time;
  }
  if (!hasView("review")) for (const link of results.querySelectorAll("[data-review]")) link.replaceWith(link.textContent);
  if (!hasView("audit")) for (const link of results.querySelectorAll("[data-audit]")) link.remove();
  byId("for-the-report").hidden = !hasView("setup") || !byId("headline");
  byId("cycles-csv").hidden = !results.querySelector("#cycles table");
  byId("corrections-csv").hidden = !byId("corrections")?.textContent.trim();
  const shown = { ...chosen, from, to };
  offerDownloads(shown);
  return shown;
}

function offerDownloads(query) {
  for (const link of form.querySelectorAll("[data-download]")) {
    if (query) link.href = address(link.dataset.download, query);
    else link.removeAttribute("href");
    link.title = query ? "" : "There are no figures on screen to download.";
  }
}

form.onchange = guarded(({ target }) => {
  const prefix = target.name.startsWith("baseline") ? "baseline_" : "";
  const [from, to] = [`${prefix}from`, `${prefix}to`];
  const named = periods.find(({ name }) => name === target.value);
  if (target.name === "source" || target.name === "zone") {
    chosen[target.name] = target.value;
  } else if (named || (target.name === "baseline" && !target.value)) {
    Object.assign(chosen, { [from]: named?.start, [to]: named?.end });
    if (!prefix) followed = named.name.split(",")[0];
  } else {
    // While a year is being typed it passes through 0002, 0020 and 0202.
    if (target.value.startsWith("0") || target.validity.badInput) return;
    Object.assign(chosen, { [from]: fields[from].value, [to]: fields[to].value });
    if (!prefix) followed = null;
  }
  return refresh();
});
form.onsubmit = guarded((event) => {
  event.preventDefault();
  return refresh({ follow: true });
});

export function show() {
  const saved = queryAsked();
  if (saved.size) {
    chosen = Object.fromEntries(KEYS.map((key) => [key, saved.get(key)]));
    followed = chosen.from || chosen.to ? null : (saved.get("period") ?? "");
    fields.baseline.value = "";
  }
  return refresh({ follow: true });
}

export function hide() {}
