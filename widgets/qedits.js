// Edits of a Q-matrix. Each takes the state and returns the parts that change.
import { range } from "./dom.js";

/** Keep the traits at these indices, in this order; -1 is a new trait on the items where `fill` is 1. */
function withColumns({ traits, q, correlated }, kept, name, fill) {
  const pairs =
    Array.isArray(correlated) && correlated.map((pair) => pair.map((d) => kept.indexOf(d)));
  const left = pairs && pairs.filter((pair) => !pair.includes(-1));
  return {
    traits: kept.map((d) => traits[d] ?? name),
    q: q.map((row) => kept.map((d) => row[d] ?? fill)),
    correlated: pairs ? left.length > 0 && left : correlated,
  };
}

const columns = (state) => range(state.traits.length);

export function addTrait(state) {
  let number = state.traits.length + 1;
  while (state.traits.includes(`F${number}`)) number += 1;
  return withColumns(state, [...columns(state), -1], `F${number}`, 0);
}

export const removeTrait = (state, trait) =>
  withColumns(
    state,
    columns(state).filter((d) => d !== trait),
  );

export const renameTrait = ({ traits, requires }, trait, name) => ({
  traits: traits.with(trait, name),
  requires: requires.map((pair) => pair.map((own) => (own === traits[trait] ? name : own))),
});

/** From one family of skills to another, items lose any such family of their own. */
export function setFamily(state, family, known) {
  const isOwn = ({ kind, value }) => kind === "family" && known.includes(value.toLowerCase());
  return { family, modifiers: state.modifiers.filter((m) => !(state.family && family && isOwn(m))) };
}

/** Set each of `cells`, given as [item, trait, 0 or 1]. */
export function setCells(state, cells) {
  const q = state.q.map((row) => [...row]);
  for (const [item, trait, value] of cells) q[item][trait] = value;
  return { q };
}

function addGlobal(state) {
  const specific = columns(state).filter((d) => state.traits[d] !== "global");
  return withColumns(state, [-1, ...specific], "global", 1);
}

function bifactor(state, slopes) {
  const q = state.q.map((row, j) => {
    const sizes = row.map((on, d) =>
      on && state.traits[d] !== "global" ? Math.abs(slopes?.[j][d] ?? 0) : -Infinity,
    );
    const strongest = sizes.indexOf(Math.max(...sizes));
    return row.map((on, d) => (d === strongest ? on : 0));
  });
  return { ...addGlobal({ ...state, q }), correlated: false };
}

const full = ({ q }) => ({ q: q.map((row) => row.map(() => 1)), correlated: false });

// Each trait gets one item that no later trait has, which is the least that fixes the rotation.
function exploratory(state) {
  const { q } = full(state);
  const free = range(q.length);
  for (const d of columns(state)) {
    const [anchor] = free.splice(
      Math.max(
        free.findIndex((j) => state.q[j][d]),
        0,
      ),
      1,
    );
    q[anchor]?.fill(0, d + 1);
  }
  return { q, correlated: false };
}

/** Each has a name, a description, the edit, and whether that needs the fit's slopes. */
export const PRESETS = [
  ["One trait", "A single trait on every item", (state) => withColumns(state, [-1], "general", 1)],
  ["Full", "Every item on every trait, for NUTS", full],
  ["Exploratory", "Full, but for the few zeros that ML needs", exploratory],
  ["Bifactor", "A global trait, and only each item's strongest other trait", bifactor, true],
  ["Add global", "An independent trait on every item", addGlobal],
];
