// Builds elements. Strings always become text nodes, so a name can never become markup.

const HINT_MS = 4000;
let shownProblem, hintTimer;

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
  shownProblem = error;
  byId("problem").hidden = !error;
  byId("problem-text").textContent = error?.message ?? "";
}

/**
 * Wraps an event handler so that its failure is shown on the page. The message stays until it is
 * dismissed, or until this same handler succeeds.
 */
export function guarded(action) {
  let failure;
  return async (...details) => {
    try {
      await action(...details);
      if (failure && failure === shownProblem) showProblem(null);
    } catch (error) {
      showProblem((failure = error));
    }
  };
}

/** Says something for a moment. */
export function showHint(words) {
  clearTimeout(hintTimer);
  Object.assign(byId("hint"), { hidden: false, textContent: words });
  hintTimer = setTimeout(() => (byId("hint").hidden = true), HINT_MS);
}

/** In place of `disabled`: the button keeps the focus, and a press gives the reason. */
export function setUnavailable(button, reason) {
  if (button.title === (reason || "")) return;
  Object.assign(button, { ariaDisabled: reason ? "true" : null, title: reason || "" });
}

/** Gives every button of the page the same manners. */
export function watchButtons() {
  const onClick = (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    // After a click, Space and Enter belong to the view again and must not press the button twice.
    if (event.detail) button.blur();
    const isSecondClick = event.detail > 1 && !("repeat" in button.dataset);
    if (!isSecondClick && !button.ariaDisabled) return;
    event.preventDefault();
    event.stopPropagation();
    if (!isSecondClick) showHint(button.title);
  };
  addEventListener("click", onClick, { capture: true });
}
