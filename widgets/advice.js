// What Check Q suggests: the cells that are still open, and the evidence for each.
import { button, fixed, html, refill } from "./dom.js";
import { watch } from "./frame.js";
import { setCells } from "./qedits.js";

export const evidence = ({ chi2, p }) =>
  `χ² = ${fixed(chi2, 1)}, p ${p < 0.001 ? "< 0.001" : `= ${fixed(p, 3)}`}`;

/** Suggestions name their traits, so they must be renamed with them. */
export function followRenames(model) {
  let before = model.get("state");
  model.on("change:state", () => {
    const [state, advice] = [model.get("state"), model.get("advice")];
    if (new Set(state.traits).size < state.traits.length) return; // halfway through a swap
    const renamed =
      String(state.q) === String(before.q) && String(state.traits) !== String(before.traits);
    if (renamed && advice.cells) {
      const cells = advice.cells.map((hint) => ({
        ...hint,
        trait: state.traits[before.traits.indexOf(hint.trait)] ?? hint.trait,
      }));
      model.set("advice", { ...advice, cells });
      model.save_changes();
    }
    before = state;
  });
}

/** The suggestions that are still open, by "item,trait". */
export function openAdvice(model) {
  const [{ traits, q }, { items }] = [model.get("state"), model.get("setup")];
  const placed = (model.get("advice").cells ?? []).map((hint) => ({
    ...hint,
    cell: [items.indexOf(hint.item), traits.indexOf(hint.trait), Number(hint.action === "add")],
  }));
  const open = placed.filter(({ cell: [j, d, value] }) => q[j][d] === 1 - value);
  return new Map(open.map((hint) => [`${hint.cell[0]},${hint.cell[1]}`, hint]));
}

export function advicePanel(model, edit) {
  const panel = html("div", { class: "irt-advice", role: "status" });
  const accept = (hints) =>
    edit((state) =>
      setCells(
        state,
        hints.map((hint) => hint.cell),
      ),
    );
  // Keyed by place, so that the keyboard passes from an accepted suggestion to the next.
  const suggestion = (hint, place) =>
    button(
      [
        hint.action === "add"
          ? `Add ${hint.item} to ${hint.trait}`
          : `Drop ${hint.item} from ${hint.trait}`,
        html("small", {}, evidence(hint)),
      ],
      ({ detail: clicks }) => clicks < 2 && accept([hint]),
      { "data-key": place },
    );
  watch(model, ["state", "advice"], () => {
    const { checking, exploring, summary, cells, entry, notes = [] } = model.get("advice");
    const open = [...openAdvice(model).values()];
    const result = open.length
      ? `Suggested changes to model ${entry + 1}. Choose one to accept it.`
      : cells?.length
        ? "No suggestion is left."
        : `Check Q suggests no change to model ${entry + 1}.`;
    const doing = exploring ? "Looking for the traits…" : "Checking every cell…";
    const text = checking ? doing : (summary ?? result);
    const active = Boolean(checking || cells || summary);
    refill(
      panel,
      active && [
        html("span", {}, text),
        ...notes.map((note) => html("small", {}, note)),
        open.length > 0 && html("div", { class: "irt-suggestions" }, open.map(suggestion)),
        open.length > 0 && button("Accept all", () => accept(open), { "data-key": "all" }),
        button(checking ? "Stop" : "Dismiss", () => model.send({ do: "dismiss" }), {
          "data-key": "dismiss",
        }),
      ],
    );
    panel.hidden = !active;
  });
  return panel;
}
