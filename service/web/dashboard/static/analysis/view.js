// The filters. The box works out and writes the analysis itself, as it does for a report.
import { address, get, request } from "../api.js";
import { drawCharts, removeCharts } from "../charts.js";
import { byId, el, fillSelect, guarded } from "../dom.js";

const CUSTOM = "Other dates";
const form = byId("filters");
const fields = form.elements;
const results = byId("analysis");
let latestRequest = 0;
let library;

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

/** A named period is sent with its offset, which tells apart the hour that a clock repeats. */
function periodQuery(period, from, to) {
  if (!period) return { [from]: fields[from].value, [to]: fields[to].value };
  fields[from].value = period.start?.slice(0, 16) ?? "";
  fields[to].value = period.end?.slice(0, 16) ?? "";
  return { [from]: period.start, [to]: period.end };
}

async function refresh(chosen = Object.fromEntries(new FormData(form))) {
  const thisRequest = ++latestRequest;
  results.ariaBusy = "true";
  try {
    const choices = await get("choices", { source: chosen.source });
    if (thisRequest !== latestRequest) return;
    const query = offer(choices, chosen);
    for (const link of form.querySelectorAll("[data-download]")) {
      link.href = address(link.dataset.download, query);
    }
    const charts = loadLibrary();
    const html = await (await request("GET", "analysis.html", { query })).text();
    if (thisRequest !== latestRequest) return;
    removeCharts(results);
    results.innerHTML = html; // the box has escaped every name in it
    // An open-ended period shows how far it reached.
    for (const [name, time] of Object.entries(byId("period-shown").dataset)) {
      if (fields.period.value !== CUSTOM) fields[name].value = time;
    }
    await charts;
    if (thisRequest === latestRequest) await drawCharts(results);
  } catch (error) {
    if (thisRequest !== latestRequest) return;
    removeCharts(results);
    results.replaceChildren();
    throw error;
  } finally {
    if (thisRequest === latestRequest) results.ariaBusy = "false";
  }
}

/** Fills the filters, keeps them in the address, and returns the query that they make. */
function offer({ periods, sources, zones }, chosen) {
  const options = (names) => names.map((name) => [name, name]);
  const periodNames = (some) => options([...some.map((period) => period.name), CUSTOM]);
  fillSelect(fields.period, periodNames(periods), chosen.period);
  const earlier = periodNames(periods.filter((period) => period.end));
  fillSelect(fields.baseline, [["", "Nothing"], ...earlier], chosen.baseline);
  fillSelect(fields.source, [["", "All cameras"], ...options(sources)], chosen.source);
  fillSelect(fields.zone, [["", "All zones"], ...options(zones)], chosen.zone);
  for (const input of form.querySelectorAll("input")) {
    if (input !== document.activeElement) input.value = chosen[input.name] ?? "";
  }
  for (const field of form.querySelectorAll("[data-baseline]")) field.hidden = !fields.baseline.value;

  const named = (select) => periods.find((period) => period.name === select.value);
  const query = {
    source: fields.source.value,
    zone: fields.zone.value,
    ...periodQuery(named(fields.period), "from", "to"),
    ...(fields.baseline.value && periodQuery(named(fields.baseline), "baseline_from", "baseline_to")),
  };
  const kept = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (!byId("analysis-view").hidden) history.replaceState(null, "", `#analysis?${kept}`);
  return query;
}

form.onchange = guarded(({ target }) => {
  if (target.type === "datetime-local") {
    fields[target.name.startsWith("baseline") ? "baseline" : "period"].value = CUSTOM;
    // While a year is being typed it passes through 0002, 0020 and 0202.
    if (target.value.startsWith("0") || target.validity.badInput) return;
  }
  return refresh();
});
form.onsubmit = guarded((event) => {
  event.preventDefault();
  return refresh();
});

export function show() {
  const saved = location.hash.split("?")[1];
  return refresh(saved ? Object.fromEntries(new URLSearchParams(saved)) : undefined);
}

export function hide() {}
