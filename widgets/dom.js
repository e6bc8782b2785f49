// Building elements. Children are nodes or text, never markup, so users' names stay text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Turn one off with `ariaDisabled`: `disabled` would drop the keyboard's focus. */
export function button(text, action, attributes = {}) {
  const onclick = (event) => element.ariaDisabled !== "true" && action(event);
  const element = html("button", { type: "button", onclick, ...attributes }, text);
  return element;
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export const fixed = (value, digits) =>
  value
    .toFixed(digits)
    .replace(/^-(?=[0.]*$)/, "")
    .replace("-", "−");

export const signed = (value, digits) => fixed(value, digits).replace(/^(?=[\d.]*[1-9])/, "+");

/**
 * Replace the children of `parent`. The keyboard stays on the one of the same data-key, or else
 * goes to the grid's current cell or to the widget itself: in the notebook, keys are commands.
 */
export function refill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const root = parent.closest(".irt-widget");
  if (focused) root.focus({ preventScroll: true });
  parent.replaceChildren();
  filled(parent, {}, children);
  if (!focused) return;
  const heir =
    parent.querySelector(`[data-key="${focused.dataset.key}"]`) ??
    root.querySelector("[role=gridcell][tabindex]");
  heir?.focus({ preventScroll: true });
}

/** A labelled slider. `.show(value, max)` moves it without calling `onslide`. */
export function slider(text, name, [min, max, step], onslide) {
  const oninput = () => onslide(input.valueAsNumber);
  const input = html("input", { type: "range", min, max, step, "aria-label": name, oninput });
  const output = html("output");
  const row = html("label", { class: "irt-slider" }, html("span", {}, text), input, output);
  row.show = (value, most = max) => {
    input.max = most;
    input.value = value;
    output.textContent = fixed(value, step < 1 ? 2 : 0);
  };
  return row;
}

/** A grid of one tile for each item, wide enough for their `names`. */
export function tileGrid(tiles, names) {
  const style = `--longest: ${Math.min(16, Math.max(...names.map((name) => name.length)))}`;
  return html("div", { class: "irt-tiles", role: "group", "aria-label": "All items", style }, tiles);
}
