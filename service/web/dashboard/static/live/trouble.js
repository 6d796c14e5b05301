// What is wrong anywhere on the site, whichever camera is being looked at.
import { byId, el } from "../dom.js";
import { plural } from "../format.js";
import { datedClock, site } from "../site.js";

export const isDown = (source) => source.state === "stalled" || source.state === "failed";
const brokenLinks = (status) => status.links.filter((link) => link.error);

/** The pill at the top of every view. It is green only while all is well. */
export function showConnection({ connected, status }) {
  const down = status.sources.filter(isDown).length;
  const broken = brokenLinks(status).length;
  const [textContent, tone] =
    (!connected && ["Reconnecting", "bad"]) ||
    (status.store_error && ["Not storing", "bad"]) ||
    (down && [`${plural(down, "camera")} down`, "bad"]) ||
    (status.alerts.length && [plural(status.alerts.length, "alert"), "warn"]) ||
    (broken && [`${plural(broken, "link")} down`, "warn"]) || ["Connected", "good"];
  const pill = byId("connection");
  if (pill.textContent !== textContent) Object.assign(pill, { className: `pill ${tone}`, textContent });
}

/** Returns `[tone, heading, text]` for each thing that needs attention, the worst first. */
function troubles({ connected, status, heardMs }) {
  if (connected === false) {
    const since = heardMs ? `What is shown below is from ${datedClock(heardMs)}. ` : "";
    const advice = `${since}The page keeps trying, and will fill in what it missed.`;
    return [["error", `No link to the ${site.isHub ? "hub" : "box"}.`, advice]];
  }
  // The cameras of a silent box share one cause.
  const causes = new Map();
  for (const { name, error } of status.sources.filter(isDown)) {
    const cause = error ?? "Check its power and cable. Workface keeps trying.";
    causes.set(cause, [...(causes.get(cause) ?? []), name]);
  }
  return [
    ...(status.store_error ? [["error", "Nothing is being stored.", status.store_error]] : []),
    ...brokenLinks(status).map(({ error }) => ["error", "Events are waiting.", error]),
    ...[...causes].map(([cause, names]) => ["error", `No frames from ${names.join(", ")}.`, cause]),
    ...status.alerts.map(({ source, message, start }) => [
      "",
      `Alert at ${source}, since ${datedClock(Date.parse(start))}.`,
      message,
    ]),
  ];
}

export const troubleItems = (watch) =>
  troubles(watch).map(([tone, heading, text]) =>
    el("li", { className: `notice ${tone}` }, el("b", {}, heading), " ", text),
  );
