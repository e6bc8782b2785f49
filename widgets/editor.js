// The Q-matrix editor.
import { advicePanel, followRenames, openAdvice } from "./advice.js";
import { button, fixed, html, range, refill } from "./dom.js";
import { fitPanel, historyPanel } from "./fitpanel.js";
import { connect, currentView, mount, sameState, setState, watch } from "./frame.js";
import { addTrait, PRESETS, setFamily } from "./qedits.js";
import { qGrid } from "./qgrid.js";

const MOST_SUGGESTED = 10;

/** Undo and redo of every change to the model, whichever side made it. */
function undoStack(model) {
  const now = () => ({ ...model.get("state"), method: "ml" });
  const states = [now()];
  let place = 0;
  model.on("change:state", () => {
    if (!sameState(now(), { ...states[place], method: "ml" }))
      states.splice((place += 1), Infinity, now());
  });
  // A state is sampled only once its draws are in, so that Undo returns to them and starts nothing.
  watch(model, ["state", "view"], () => {
    const { fit } = currentView(model);
    if (fit) states[place].method = fit.method;
  });
  const can = (step) => place + step in states;
  return { can, go: (step) => can(step) && setState(model, { ...states[(place += step)] }) };
}

function render({ model, el }) {
  const { items, most_traits, families } = model.get("setup");
  const stack = undoStack(model);
  const edit = (change) => {
    const state = model.get("state");
    const changes = change(state, currentView(model).fit?.slopes);
    if (!sameState(state, { ...state, ...changes })) setState(model, { ...changes, method: "ml" });
  };
  const grid = qGrid(items, edit);
  const [undo, redo] = [button("Undo", () => stack.go(-1)), button("Redo", () => stack.go(1))];
  const add = button("Add trait", () => edit(addTrait));
  const check = button("Check Q", () => model.send({ do: "check" }), {
    title: "Ask the data which cells look wrong",
  });
  const count = html(
    "select",
    { "aria-label": "Number of traits to suggest" },
    html("option", { value: 0 }, "Best number"),
    range(MOST_SUGGESTED).map((d) =>
      html("option", { value: d + 1 }, `${d + 1} trait${d ? "s" : ""}`),
    ),
  );
  const suggest = button(
    "Suggest Q",
    () => model.send({ do: "suggest", traits: Number(count.value) || null }),
    { title: "Fill the grid from an exploratory fit" },
  );
  const correlated = html("input", {
    type: "checkbox",
    role: "switch",
    onchange: () => edit(() => ({ correlated: correlated.checked })),
  });
  const correlatedLabel = html("label", {}, correlated, "Correlated");
  const names = families.map(([name]) => name);
  const kind = html(
    "select",
    {
      "aria-label": "Kind of trait",
      onchange: () => edit((state) => setFamily(state, kind.value, names)),
    },
    html("option", { value: "" }, "Continuous traits"),
    families.map(([value, title]) => html("option", { value }, `Mastery: ${title}`)),
  );
  const legend = html("small", {});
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
  const priors = html("div", { class: "irt-priors" });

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
      kind,
      correlatedLabel,
      check,
      html("span", { class: "irt-suggest" }, suggest, count),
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
          legend,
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
        priors,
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
    [undo.ariaDisabled, redo.ariaDisabled] = [!stack.can(-1), !stack.can(1)];
    add.ariaDisabled = state.traits.length >= most_traits;
    check.ariaDisabled = !fit || Boolean(model.get("advice").checking);
    suggest.ariaDisabled = (!fit && !error) || Boolean(model.get("advice").checking);
    PRESETS.forEach(([, , , needsSlopes], index) => {
      presets[index].ariaDisabled = Boolean(needsSlopes) && !fit && !error;
    });
    kind.value = state.family;
    presets[0].parentElement.hidden = correlatedLabel.hidden = Boolean(state.family);
    const numbers = state.family ? "the most that a skill adds to the chance" : "slopes";
    legend.textContent = `Click, drag, or use the arrows and Space. Numbers are ${numbers}.`;
    correlated.checked = state.correlated !== false;
    correlated.indeterminate = Array.isArray(state.correlated);
    const pairs = (fit?.correlations ?? []).map(([first, second, r]) => [
      html("span", {}, `${first} with ${second}`),
      html("b", {}, fixed(r, 2)),
    ]);
    const shares = (fit?.mastery ?? []).map((share, d) => [
      html("span", {}, state.traits[d]),
      html("b", {}, share === null ? "Q cannot tell" : `${fixed(100 * share, 0)}%`),
    ]);
    const [heading, rows] = state.family ? ["Have the skill", shares] : ["Correlations", pairs];
    refill(correlations, rows.length > 0 && html("small", {}, heading), ...rows);
    const lines = Object.entries(state.priors).map((line) => html("div", {}, line.join(" ~ ")));
    const needs = (state.family ? state.requires : [])
      .filter((pair) => pair.every((skill) => state.traits.includes(skill)))
      .map((pair) => html("div", {}, pair.join(" needs ")));
    const titled = (title, own) => (own.length ? [html("small", {}, title), own] : []);
    refill(priors, ...titled("Hierarchy", needs), ...titled("Priors", lines));
  });
}

function initialize({ model }) {
  followRenames(model);
  return connect({ model });
}

export default { initialize, render };
