"""The editor's state, to and from specs. Unlike a spec, it may be unfinished.

A state has ``traits`` (names), ``q`` (a row of 0 and 1 per item), ``method``, and ``correlated``:
false, true for every pair that leaves out a trait named "global", or a list of pairs of indices.
"""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from irtmagic.errors import SpecError, listing
from irtmagic.spec import QSpec, q_spec
from irtmagic.spec.grid import is_grid, read_frame, read_grid
from irtmagic.spec.names import Items
from irtmagic.spec.qspec import Pair
from irtmagic.spec.source import statements
from irtmagic.widgets.base import State


def blank_state(items: Sequence[str]) -> State:
    return _state(["F1", "F2"], np.zeros((len(items), 2)), ())


def state_of(q: Any, items: Sequence[str]) -> State:
    """Any form of Q-matrix as a state. An item that it leaves out gets a blank row."""
    names = Items(items)
    if isinstance(q, str) and is_grid(lines := statements(q)):
        draft = read_grid(lines, names)
    elif np.ndim(q):
        draft = read_frame(q, names)
    else:
        spec = q_spec(q, items)
        matrix = spec.frame.reindex(list(items), fill_value=0).to_numpy()
        return _state(spec.traits, matrix, spec.correlated)
    columns = [np.isin(range(len(items)), chosen) for _, chosen in draft.traits]
    return _state([name.text for name, _ in draft.traits], np.transpose(columns), ())


def spec_of(state: State, items: Sequence[str], priors: dict[str, Any]) -> QSpec:
    """The checked spec of `state`, or an error that says what it still needs."""
    traits, matrix = tuple(state["traits"]), np.array(state["q"], dtype=bool)
    if not matrix.any():
        raise SpecError("click or drag over the grid to say which items measure which traits.")
    # With an item left out the data would differ, and AIC and BIC could not be compared.
    if lone := [item for item, row in zip(items, matrix, strict=True) if not row.any()]:
        raise SpecError(f"every item needs a trait, and there is none for {listing(lone)}.")
    pairs = state["correlated"]
    pairs = _every_pair(traits) if pairs is True else tuple(map(tuple, pairs or ()))
    return q_spec(QSpec(tuple(items), traits, matrix, pairs, priors), items)


def change(state: State, before: State | None, items: Sequence[str]) -> str:
    """What `state` is, or if that is briefer, how it differs from the one `before`."""
    traits, q = state["traits"], np.array(state["q"])
    if before and before["traits"] == traits:
        flipped, switched = (
            np.argwhere(q != before["q"]),
            before["correlated"] != state["correlated"],
        )
        if switched and not len(flipped):
            return "traits correlated" if state["correlated"] else "traits independent"
        if not switched and 0 < len(flipped) < 3:
            return ", ".join(f"{items[j]} {'−+'[q[j, d]]} {traits[d]}" for j, d in flipped)
    kind = "trait" if len(traits) == 1 else "correlated " * bool(state["correlated"]) + "traits"
    return f"{len(traits)} {kind}, {q.sum()} slopes"


def _every_pair(traits: Sequence[str]) -> tuple[Pair, ...]:
    return tuple(combinations([d for d, name in enumerate(traits) if name != "global"], 2))


def _state(traits: Sequence[str], matrix: np.ndarray, pairs: Collection[Pair]) -> State:
    every = tuple(pairs) == _every_pair(traits)
    return {
        "traits": list(traits),
        "q": matrix.astype(int).tolist(),
        "correlated": bool(pairs) and (every or [list(pair) for pair in pairs]),
        "method": "ml",
    }
