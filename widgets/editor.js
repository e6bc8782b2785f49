// The Q-matrix editor.
import { button, fixed, html, refill } from "./dom.js";
import { fitPanel, historyPanel } from "./fitpanel.js";
import { currentView, mount, sameState, setState, watch } from "./frame.js";
import { addTrait, PRESETS, setCells } from "./qedits.js";
import { qGrid } from "./qgrid.js";

/** Undo and redo of every change to the model, whichever side made it. */
function undoStack(model) {
  const now = () => ({ ...model.get("state"), method: "ml" });
  const states = [now()];
  let place = 0;
  model.on("change:state", () => {
    if (!sameState(now(), states[place])) states.splice((place += 1), Infinity, now());
  });
  const can = (step) => place + step in states;
  return { can, go: (step) => can(step) && setState(model, states[(place += step)]) };
}

/** The suggestions that are still open, by "item,trait". */
function openAdvice(model) {
  const [{ traits, q }, { items }] = [model.get("state"), model.get("setup")];
  const placed = (model.get("advice").cells ?? []).map((hint) => ({
    ...hint,
    cell: [items.indexOf(hint.item), traits.indexOf(hint.trait), Number(hint.action === "add")],
  }));
  const open = placed.filter(({ cell: [j, d, value] }) => q[j][d] === 1 - value);
  return new Map(open.map((hint) => [`${hint.cell[0]},${hint.cell[1]}`, hint]));
}

function advicePanel(model, edit) {
  const panel = html("div", { class: "irt-advice", role: "status" });
  watch(model, ["state", "advice"], () => {
    const { checking, cells, entry, notes = [] } = model.get("advice");
    const open = [...openAdvice(model).values()].map((hint) => hint.cell);
    const text = checking
      ? "Checking every cell…"
      : open.length
        ? `Suggested changes to model ${entry + 1} are marked. Click one to accept it.`
        : cells?.length
          ? "No suggestion is left."
          : `Check Q suggests no change to model ${entry + 1}.`;
    panel.hidden = !checking && !cells;
    refill(
      panel,
      html("span", {}, text),
      notes.map((note) => html("small", {}, note)),
      open.length > 0 && button("Accept all", () => edit((state) => setCells(state, open))),
      button(checking ? "Stop" : "Dismiss", () => model.send({ do: "dismiss" })),
    );
  });
  return panel;
}

function render({ model, el }) {
  const { items, most_traits } = model.get("setup");
  const stack = undoStack(model);
  const edit = (change) =>
    setState(model, {
      ...change(model.get("state"), currentView(model).fit?.slopes),
      method: "ml",
    });
  const grid = qGrid(items, edit);
  const [undo, redo] = [button("Undo", () => stack.go(-1)), button("Redo", () => stack.go(1))];
  const add = button("Add trait", () => edit(addTrait));
  const check = button("Check Q", () => model.send({ do: "check" }), {
    title: "Ask the data which cells look wrong",
  });
  const correlated = html("input", {
    type: "checkbox",
    role: "switch",
    onchange: () => edit(() => ({ correlated: correlated.checked })),
  });
  const presets = PRESETS.map(([name, title, change]) =>
    button(name, () => edit(change), { title }),
  );
  const paste = html("input", {
    class: "irt-paste",
    placeholder: "Paste a grid here",
    "aria-label": "Paste a Q-matrix",
    oninput: () => (paste.value = ""),
  });
  const notice = html("div", { class: "irt-problem", role: "alert" });
  const correlations = html("div", { class: "irt-correlations" });

  const root = mount(
    model,
    el,
    "Q-matrix editor",
    html(
      "div",
      { class: "irt-bar irt-tools" },
      html("span", { class: "irt-joined" }, undo, redo),
      add,
      html("span", { class: "irt-joined", role: "group", "aria-label": "Presets" }, presets),
      html("label", {}, correlated, "Correlated"),
      check,
    ),
    html(
      "div",
      { class: "irt-columns" },
      html(
        "div",
        {},
        grid,
        html(
          "div",
          { class: "irt-bar irt-under" },
          html("small", {}, "Click, drag, or use the arrows and Space. Numbers are slopes."),
          paste,
        ),
      ),
      html(
        "div",
        { class: "irt-side" },
        fitPanel(model),
        notice,
        advicePanel(model, edit),
        historyPanel(model),
        correlations,
      ),
    ),
  );
  const typing = (event) => event.target.closest("[role=columnheader] input");
  root.addEventListener("paste", (event) => {
    if (typing(event)) return;
    event.preventDefault();
    model.send({ do: "paste", text: event.clipboardData.getData("text/plain") });
  });
  root.addEventListener("keydown", (event) => {
    const step = { z: event.shiftKey ? 1 : -1, y: 1 }[event.key.toLowerCase()];
    if (!step || !(event.ctrlKey || event.metaKey) || typing(event)) return;
    event.preventDefault();
    stack.go(step);
  });

  watch(model, ["notice"], () => (notice.textContent = model.get("notice")));
  let slopes;
  watch(model, ["state", "view", "advice"], () => {
    const [state, { fit, error }] = [model.get("state"), currentView(model)];
    if (fit || error || slopes?.[0].length !== state.traits.length) slopes = fit?.slopes;
    grid.ariaBusy = !fit && !error;
    grid.show(state, slopes, openAdvice(model));
    [undo.disabled, redo.disabled] = [!stack.can(-1), !stack.can(1)];
    add.disabled = state.traits.length >= most_traits;
    check.disabled = !fit || Boolean(model.get("advice").checking);
    correlated.checked = state.correlated !== false;
    correlated.indeterminate = Array.isArray(state.correlated);
    const pairs = (fit?.correlations ?? []).map(([first, second, r]) => [
      html("span", {}, `${first} with ${second}`),
      html("b", {}, fixed(r, 2)),
    ]);
    refill(correlations, pairs.length > 0 && html("small", {}, "Correlations"), ...pairs);
  });
}

export default { render };
