// What the engineer adds for the report: the site's name, and the quantities put in place.
import { get, send } from "../api.js";
import { byId, el, guarded, soft } from "../dom.js";
import { dateAndClock } from "../site.js";

const form = byId("quantity-form");
let period, onChange;

/** `shown` is the period, camera and zone on screen. `refresh` adds them up again. */
export async function showQuantities(shown, siteName, refresh) {
  [period, onChange] = [shown, refresh];
  if (byId("site-name") !== document.activeElement) byId("site-name").value = siteName ?? "";
  byId("quantities").replaceChildren(...(await get("quantities", shown)).map(row));
}

function row(quantity) {
  const [start, end] = [quantity.start, quantity.end].map((time) => dateAndClock(Date.parse(time)));
  const place = [quantity.source, quantity.zone].filter(Boolean);
  const remove = guarded(async () => {
    await send("DELETE", "quantities", quantity);
    await onChange();
  });
  return el(
    "li",
    { className: "row spread" },
    el("span", {}, `${quantity.amount} ${quantity.unit} `, soft([`${start} to ${end}`, ...place].join(" · "))),
    el("button", { className: "small", onclick: remove }, "Remove"),
  );
}

form.onsubmit = guarded(async (event) => {
  event.preventDefault();
  await send("PUT", "quantities", {
    amount: form.elements.amount.valueAsNumber,
    unit: form.elements.unit.value,
    start: period.from,
    end: period.to,
    source: period.source || null,
    zone: period.zone || null,
  });
  form.reset();
  await onChange();
});

byId("site-name").onchange = guarded(({ target }) =>
  send("PUT", "site-name", { name: target.value.trim() || null }),
);
