// Review: one stored source in the editor. The address names the place to open:
// #review?source=NAME&worker=N&at=UNIX_MS&until=UNIX_MS, or t=SECONDS in place of `at`.
import { get } from "../api.js";
import { byId, fillSelect } from "../dom.js";
import { hashOf, queryAsked } from "../place.js";
import { dateAndClock, site } from "../site.js";
import { editor, mountEditor, unmountEditor } from "./controls.js";
import { SourceSheet } from "./source-sheet.js";

const WAIT_MS = 1500;
const picker = byId("review-source");
let timer, last;

const addressOf = (query) => hashOf("review", query);
picker.onchange = () => {
  picker.blur();
  location.hash = addressOf({ source: picker.value });
};

export async function show(left) {
  const asked = queryAsked().size ? queryAsked() : new URLSearchParams(last);
  const sources = await get("review/sources");
  if (left.aborted) return;
  fillSelect(picker, sources.map((name) => [name, name]), asked.get("source") ?? picker.value);
  byId("review-card").hidden = !sources.length;
  byId("review-empty").hidden = sources.length > 0;
  byId("review-bring").hidden = !site.study;
  if (!sources.length) {
    timer = setTimeout(() => show(left).catch(() => {}), WAIT_MS);
    return;
  }
  const number = (name) => (asked.get(name) ? Number(asked.get(name)) : undefined);
  mountEditor(byId("review-slot"));
  await editor.open(
    () => SourceSheet.open(picker.value, number("at")),
    () => {
      describeSpan(editor.sheet);
      goTo(...["worker", "t", "at", "until"].map(number));
    },
  );
  if (!left.aborted && asked.has("source") && asked.get("source") !== picker.value) {
    throw new Error(`Nothing is stored of “${asked.get("source")}”, so this is ${picker.value}.`);
  }
}

function goTo(worker, t, atMs, untilMs) {
  const { sheet } = editor;
  const time = t ?? (atMs === undefined ? undefined : sheet.seconds(atMs));
  editor.seek(time ?? sheet.visitOf(worker)?.stretches[0].start_s ?? sheet.clip.start_s);
  if (sheet.visitOf(worker) && untilMs > atMs) editor.watch({ worker, start_s: time, end_s: sheet.seconds(untilMs) });
  else editor.selectAt(worker, editor.player.time + 0.001);
}

function describeSpan(sheet) {
  const { start_s, earlier_ms, later_ms } = sheet.clip;
  byId("review-span").textContent = `From ${dateAndClock(sheet.unixMs(start_s))}`;
  for (const [id, at] of [["review-earlier", earlier_ms], ["review-later", later_ms]]) {
    Object.assign(byId(id), { hidden: !at, href: addressOf({ source: sheet.name, at }) });
  }
}

export function hide() {
  clearTimeout(timer);
  const { sheet, selection, player } = editor;
  // Coming back by the tab finds the same place.
  if (sheet?.unixMs) last = { source: sheet.name, at: sheet.unixMs(player.time), worker: selection?.worker ?? "" };
  unmountEditor();
}
