// The taught models, each beside the model that it would replace.
import { address } from "../api.js";
import { el, pill, soft } from "../dom.js";
import { percent, stopwatch, words } from "../format.js";
import { dateAndClock } from "../site.js";

const HELD_OUT = { subject: "other people", sequence: "other tracks", label: "the same tracks" };

export function modelItems(models, use) {
  const inUse = models.find((model) => model.in_use);
  return models.map((model, place) => {
    const verb = model.number < inUse.number ? "Roll back" : "Switch to it";
    const className = `small ${place === 0 ? "primary" : ""}`;
    const action = model.in_use
      ? pill("In use", "good")
      : el("button", { className, onclick: ({ target }) => use(model.number, target) }, verb);
    const href = address(`teach/models/${model.number}/file`);
    const file = el("a", { className: "soft", href, ariaLabel: `Download ${model.name}` }, "Download");
    const name = el("b", {}, model.name);
    return el(
      "li",
      { className: "stack tight" },
      el("div", { className: "row spread" }, name, el("span", { className: "row" }, file, action)),
      model.unfit && el("p", { className: "notice" }, model.unfit),
      model.trained_at &&
        el(
          "details",
          { open: place === 0 },
          el("summary", { className: "soft" }, `Trained ${dateAndClock(model.trained_at * 1000)}`),
          ...(model.check
            ? scores(model.check)
            : [soft("There were too few labels to hold any out, so it has no score. Label more.")]),
        ),
    );
  });
}

function scores(check) {
  const { rival } = check;
  const cell = (tag, content) => el(tag, { className: "number" }, content);
  const row = (name, old, fresh, sign = 1) => {
    const shown = (own, other) => (sign * (own - other) >= 0.01 ? el("b", {}, percent(own)) : percent(own));
    return el("tr", {}, el("td", {}, name), cell("td", shown(old, fresh)), cell("td", shown(fresh, old)));
  };
  const table = el(
    "table",
    {},
    el("thead", {}, el("tr", {}, el("th"), cell("th", check.rival_name), cell("th", "This one"))),
    el(
      "tbody",
      {},
      row("Time right", rival.accuracy, check.accuracy),
      row("Segments found (F1)", rival.f1, check.f1),
      row("Time in the wrong total", rival.misallocated, check.misallocated, -1),
      ...Object.entries(check.recall).map(([activity, recall]) =>
        row(soft(`${words(activity)} found`), rival.recall[activity], recall),
      ),
    ),
  );
  const notes = [
    `Scored on ${stopwatch(check.seconds)} of labels held out from ${HELD_OUT[check.split]}.`,
    "These figures hold only for the activities listed.",
    check.split === "label" && "Label more workers for a sterner test.",
    check.rival_saw_tracks && `${check.rival_name} was trained on these tracks, which flatters it.`,
  ];
  return [table, el("p", { className: "soft" }, notes.filter(Boolean).join(" "))];
}
