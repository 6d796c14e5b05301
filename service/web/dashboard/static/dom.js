// Builds elements. Strings always become text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const soft = (text) => el("span", { className: "soft" }, text);
export const swatch = (color) => el("span", { className: "swatch", style: { background: color } });
export const pill = (text, tone) => el("span", { className: `pill ${tone}` }, text);

/** Replaces a list's items, or says why there are none. */
export function fillList(list, items, whenEmpty) {
  list.replaceChildren(...(items.length ? items : [el("li", { className: "empty" }, whenEmpty)]));
}

/** Replaces a menu's `[value, label]` options and keeps the choice if it is still on offer. */
export function fillSelect(select, options, chosen = select.value) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

export function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem-text").textContent = error?.message ?? "";
}

/** Wraps an event handler so that its failure is shown on the page. */
export const guarded = (action) => async (...details) => {
  try {
    showProblem(null);
    await action(...details);
  } catch (error) {
    showProblem(error);
  }
};
