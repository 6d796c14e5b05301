// The site's time zone, crew size and shifts.
import { get, send } from "../api.js";
import { byId, el, fillList, fillSelect } from "../dom.js";
import { SettingsForm } from "../form.js";
import { words } from "../format.js";
import { loadSite } from "../site.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const form = byId("hours-form");
const { time_zone: timeZone, crew_size: crewSize } = form.elements;
let saved;
let shifts = [];

export const hoursForm = new SettingsForm(form, { load, save });

async function load() {
  saved = await get("setup/hours");
  timeZone.value = saved.time_zone;
  crewSize.value = saved.crew_size ?? "";
  shifts = structuredClone(saved.shifts);
  showShifts();
}

async function save() {
  for (const { start, end, days } of shifts) {
    if (!days.length) {
      throw new Error(`The shift from ${start.slice(0, 5)} to ${end.slice(0, 5)} has no days. Tick one, or delete the shift.`);
    }
  }
  const crew_size = crewSize.value ? Number(crewSize.value) : null;
  await send("PUT", "setup/hours", { time_zone: timeZone.value.trim(), crew_size, shifts, based_on: saved });
  await loadSite();
}

function showShifts() {
  fillList(byId("shifts"), shifts.map(shiftItem), "No shifts yet. One may run through midnight.");
}

function shiftItem(shift) {
  const time = (key) => {
    const oninput = ({ target }) => (shift[key] = target.value);
    const value = shift[key].slice(0, 5);
    return el("input", { type: "time", required: true, ariaLabel: words(key), value, oninput });
  };
  const day = (name) => {
    const oninput = ({ target }) => {
      shift.days = DAYS.filter((each) => (each === name ? target.checked : shift.days.includes(each)));
    };
    const box = el("input", { type: "checkbox", checked: shift.days.includes(name), oninput });
    return el("label", { className: "soft" }, box, words(name));
  };
  const onclick = () => changeShifts(shifts.filter((each) => each !== shift));
  const remove = el("button", { type: "button", className: "small", onclick }, "Delete");
  const times = el("div", { className: "row" }, time("start"), "to", time("end"), remove);
  return el("li", { className: "stack tight" }, times, el("div", { className: "row" }, ...DAYS.map(day)));
}

function changeShifts(changed) {
  shifts = changed;
  hoursForm.change();
  showShifts();
}

fillSelect(byId("time-zones"), Intl.supportedValuesOf("timeZone").map((name) => [name, name]));
byId("add-shift").onclick = () =>
  changeShifts([...shifts, { start: "07:00", end: "15:30", days: DAYS.slice(0, 5) }]);
