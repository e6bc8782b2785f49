// The items-by-traits grid: drawing it, and toggling by click, drag or keyboard.
import { evidence } from "./advice.js";
import { button, fixed, html, refill } from "./dom.js";
import { removeTrait, renameTrait, setCells } from "./qedits.js";

const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};
const STRONG_SLOPE = 1.5; // the shading's scale, unless a slope is larger
const STRONG_GAIN = 0.7; // the same, for what a skill adds to a chance
const clamp = (value, count) => Math.max(0, Math.min(count - 1, value));

/** `edit` takes a function of the state. Call `.show` to draw one. */
export function qGrid(items, edit) {
  const head = html("div", { class: "irt-row irt-head", role: "row" });
  const body = html("div", { role: "rowgroup" });
  const grid = html(
    "div",
    { class: "irt-grid", role: "grid", "aria-label": "Q-matrix", "aria-multiselectable": true },
    head,
    body,
  );
  grid.style.setProperty("--longest", Math.max(...items.map((name) => name.length)));
  let [cells, headers, shown, cursor, stroke] = [[], [], [], [0, 0], null];

  function build(traits) {
    const hadFocus = grid.contains(document.activeElement);
    grid.style.setProperty("--traits", traits.length);
    headers = traits.map((_, d) => header(d, traits.length));
    refill(head, html("div", { role: "columnheader", class: "irt-muted" }, "Item"), headers);
    cells = items.map((_, j) =>
      traits.map((_, d) => html("div", { role: "gridcell", "data-item": j, "data-trait": d })),
    );
    const rowHeader = (name) => html("div", { role: "rowheader" }, name);
    refill(
      body,
      items.map((name, j) =>
        html("div", { class: "irt-row", role: "row" }, rowHeader(name), cells[j]),
      ),
    );
    moveTo(...cursor, hadFocus);
  }

  // A rename leaves its elements in place, since the next click or key may be on its way to one.
  function header(d, count) {
    const onchange = ({ target }) => edit((state) => renameTrait(state, d, target.value.trim()));
    const onkeydown = (event) => event.key === "Enter" && onchange(event);
    const label = `Name of trait ${d + 1}`;
    const input = html("input", { "aria-label": label, spellcheck: "false", onchange, onkeydown });
    const remove = button("×", () => edit((state) => removeTrait(state, d)));
    const element = html("div", { role: "columnheader" }, input, count > 1 && remove);
    element.show = (name) => {
      if (name === element.name) return; // what is being typed stays
      element.name = input.value = name;
      input.title = `${name} (type to rename)`;
      remove.title = remove.ariaLabel = `Remove ${name}`;
    };
    return element;
  }

  function moveTo(item, trait, focus = true) {
    cells[cursor[0]][cursor[1]]?.removeAttribute("tabindex");
    cursor = [clamp(item, items.length), clamp(trait, cells[0].length)];
    const cell = cells[cursor[0]][cursor[1]];
    cell.tabIndex = 0;
    if (focus) cell.focus({ preventScroll: Boolean(stroke) });
  }

  /** Draw `state`, with the `slopes` of its fit if there is one, and `advice` by "item,trait". */
  grid.show = (...given) => {
    shown = given;
    const [state, slopes, advice] = given;
    const q = stroke ? setCells(state, strokeCells()).q : state.q;
    if (headers.length !== state.traits.length) build(state.traits);
    headers.forEach((each, d) => each.show(state.traits[d]));
    const scale = Math.max(state.family ? STRONG_GAIN : STRONG_SLOPE, ...(slopes ?? []).flat().map(Math.abs));
    cells.forEach((row, j) => {
      row[0].parentNode.classList.toggle("irt-lone", !q[j].includes(1));
      row.forEach((cell, d) => {
        const slope = q[j][d] ? slopes?.[j][d] : null;
        drawCell(
          cell,
          `${items[j]}, ${state.traits[d]}`,
          q[j][d],
          slope,
          scale,
          advice.get(`${j},${d}`),
          state.family ? "gain" : "slope",
        );
      });
    });
  };

  const place = (cell) => [Number(cell.dataset.item), Number(cell.dataset.trait)];
  const opposite = ([item, trait]) => 1 - shown[0].q[item][trait];

  // A drag sets the rectangle between its ends, so a fast one skips no cell.
  function strokeCells() {
    const between = (axis, at) => (at - stroke.from[axis]) * (at - stroke.to[axis]) <= 0;
    return cells
      .flat()
      .map(place)
      .filter(([j, d]) => between(0, j) && between(1, d))
      .map((at) => [...at, stroke.value]);
  }

  body.addEventListener("pointerdown", (event) => {
    if (event.button || !event.target.dataset.trait) return;
    const from = place(event.target);
    stroke = { from, to: from, value: opposite(from) };
    body.setPointerCapture(event.pointerId);
    moveTo(...from);
    grid.show(...shown);
  });
  body.addEventListener("pointermove", (event) => {
    const cell = stroke && document.elementFromPoint(event.clientX, event.clientY);
    if (!cell?.dataset.trait || !body.contains(cell)) return;
    stroke.to = place(cell);
    grid.show(...shown);
  });
  body.addEventListener("pointerup", () => {
    if (!stroke) return;
    const [painted, end] = [strokeCells(), stroke.to];
    moveTo(...end);
    stroke = null;
    edit((state) => setCells(state, painted));
  });
  body.addEventListener("pointercancel", () => {
    stroke = null;
    grid.show(...shown);
  });
  body.addEventListener("keydown", (event) => {
    const [move, value] = [
      MOVES[event.key],
      { " ": opposite(cursor), Enter: opposite(cursor), 0: 0, 1: 1 }[event.key],
    ];
    if (event.ctrlKey || event.metaKey || (!move && value === undefined)) return;
    event.preventDefault();
    if (move) moveTo(cursor[0] + move[0], cursor[1] + move[1]);
    else edit((state) => setCells(state, [[...cursor, value]]));
  });
  return grid;
}

function drawCell(cell, name, on, slope, scale, hint, measure) {
  const value = slope == null ? "" : fixed(slope, 2);
  const label = `${name}: ${on}${value && `, ${measure} ${value}`}${hint ? `. Suggested: ${hint.action} (${evidence(hint)})` : ""}`;
  if (cell.title === label && cell.scale === (value && scale)) return; // most cells, on most edits
  cell.scale = value && scale;
  cell.title = cell.ariaLabel = label;
  cell.ariaSelected = Boolean(on);
  cell.textContent = hint ? `${value} ${hint.action}?` : value || (on ? "1" : "");
  cell.className = [value && "irt-shaded", slope < 0 && "irt-negative", hint && "irt-hint"]
    .filter(Boolean)
    .join(" ");
  cell.style.setProperty("--share", value && Math.abs(slope) / scale);
}
