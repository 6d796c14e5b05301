// Says on the views with figures that a study's analysis is still adding to them.
import { get } from "../api.js";
import { byId, el } from "../dom.js";
import { poll } from "../poll.js";

const POLL_MS = 2000;
const WORDS = "The analysis is still running, so these figures are not complete. Footage shows its progress.";

export function watchAnalysis() {
  const notices = ["analysis", "audit"].map((view) => {
    const notice = el("p", { className: "notice", role: "status", hidden: true }, WORDS);
    byId(`${view}-view`).prepend(notice);
    return notice;
  });
  let wasRunning = false;
  const refresh = async () => {
    const isRunning = (await get("status")).sources.some(({ state }) => state === "running");
    for (const notice of notices) notice.hidden = !isRunning;
    if (wasRunning && !isRunning && !byId("analysis-view").hidden) byId("filters").requestSubmit();
    wasRunning = isRunning;
  };
  return poll(refresh, POLL_MS).start();
}
