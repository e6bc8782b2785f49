"""The editor's state, to and from specs. Unlike a spec, it may be unfinished.

A state has ``traits`` (names), ``q`` (a row of 0 and 1 per item), ``method``, ``priors`` (text by
parameter), ``modifiers`` (each as a dict), ``regressions`` (pairs of a trait and a term), and
``correlated``: false, true for every pair that leaves out a trait named "global", or a list of
pairs of indices. Its ``family`` is one of skills, or "" for continuous traits, and ``requires`` has
the pairs of a hierarchy. What suits only the other kind of trait rests until it is chosen.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from irtmagic.api.running import families_of
from irtmagic.data import Responses
from irtmagic.errors import SpecError, listing
from irtmagic.model.families import FAMILIES, SKILL_FAMILIES, family_named
from irtmagic.model.skills import SKILL_PRIORS
from irtmagic.report.description import counted
from irtmagic.spec import (
    MAX_TRAITS,
    FamilyLike,
    Modifier,
    Prior,
    QSpec,
    is_setting,
    parse_prior,
    q_spec,
)
from irtmagic.spec.correlations import is_correlation
from irtmagic.spec.modifiers import narrowed
from irtmagic.spec.qspec import Pair
from irtmagic.spec.source import statements
from irtmagic.widgets.base import State
from irtmagic.widgets.lines import writable

# From JSON to a modifier's value, by its kind. A browser sends 1.0 as 1.
READERS: dict[str, Callable] = {"prior": parse_prior, "fixed": float, "start": float}


def blank_state(items: Sequence[str]) -> State:
    return _state(["F1", "F2"], np.zeros((len(items), 2)), (), {})


def state_of(spec: QSpec) -> State:
    state = _state(spec.traits, spec.matrix, spec.correlated, spec.priors, spec.modifiers)
    pairs = {"regressions": spec.regressions, "requires": spec.requires}
    return state | {name: list(map(list, own)) for name, own in pairs.items()}


def with_family(state: State, family: FamilyLike, responses: Responses) -> State:
    """`state`, switched to skills if the option `family` or any of its own lines asks for them."""
    by_item, default = families_of(family, responses)
    lines = [*_state((), np.zeros(0), (), {}, by_item)["modifiers"], *state["modifiers"]]
    named = [each["value"] for each in lines if _is_of_skills(each) and each["kind"] == "family"]
    chosen = str(default or state["family"] or next(iter(named), "")).lower()
    if chosen not in SKILL_FAMILIES:
        if state["requires"]:
            raise SpecError("'requires:' is for skills. Choose a family of skills, such as DINA.")
        return state
    if not (default or state["family"]):  # so that no item's family is made up
        given = {item for each in lines if each["kind"] == "family" for item in each["items"]}
        if rest := [item for item in responses.items if item not in given]:
            raise SpecError(
                f"some items measure skills, so give {listing(rest, 4)} such a family too."
            )
    return state | {"family": chosen, "modifiers": lines}


def _is_of_skills(modifier: dict[str, Any]) -> bool:
    value = str(modifier["value"]).lower()
    return (
        value in SKILL_FAMILIES
        if modifier["kind"] == "family"
        else modifier["parameter"] == "effect"
    )


def _in_use(state: State, priors: Mapping[str, Any]) -> dict[str, Any]:
    """The `priors` that suit the kind of trait."""
    of_skills = bool(state["family"])
    return {n: p for n, p in priors.items() if n == "b" or (n in SKILL_PRIORS) == of_skills}


def read_unfinished(q: Any, responses: Responses) -> QSpec:
    """Any form of Q-matrix, for the items of `responses`. One that it omits gets a blank row.

    As in `fit_qmatrix`, `q` counts the constant items too. It may instead fit the rows on screen.
    """
    try:
        spec = q_spec(q, list(responses.coding["items"]), unfinished=True)
    except SpecError:
        with suppress(SpecError):
            return q_spec(q, responses.items, unfinished=True)
        raise
    kept = np.isin(spec.items, responses.items)
    modifiers = narrowed(spec.modifiers, responses.items)
    return replace(spec, items=responses.items, matrix=spec.matrix[kept], modifiers=modifiers)


def replaced(state: State, q: Any, responses: Responses) -> tuple[State, tuple[str, ...]]:
    """`state` with what `q` says of the model, the rest as it was; and what had to be assumed."""
    lines = statements(q) if isinstance(q, str) else []
    if lines and all(map(is_setting, lines)):
        shown = QSpec(responses.items, tuple(state["traits"]), state["q"])
        spec = q_spec(shown, responses.items, settings=q, unfinished=True)
    else:
        spec = read_unfinished(q, responses)
    if not 1 <= len(spec.traits) <= MAX_TRAITS:
        raise SpecError(f"a model has from 1 to {MAX_TRAITS} traits, not {len(spec.traits)}.")
    new = state_of(spec)
    if not (spec.correlated or isinstance(q, QSpec) or any(map(is_correlation, lines))):
        kept = state["correlated"]
        new["correlated"] = kept if new["traits"] == state["traits"] else kept is True
    said = {
        (each["parameter"] or each["kind"], n) for each in new["modifiers"] for n in each["items"]
    }
    earlier = [
        each
        | {
            "items": [
                n for n in each["items"] if (each["parameter"] or each["kind"], n) not in said
            ]
        }
        for each in state["modifiers"]
        if not (isinstance(q, QSpec) or _lost_trait(each, new["traits"]))
    ]
    new["modifiers"] = [each for each in earlier if each["items"]] + new["modifiers"]
    if not (new["regressions"] or isinstance(q, QSpec)):
        new["regressions"] = [pair for pair in state["regressions"] if pair[0] in new["traits"]]
    if not (new["requires"] or isinstance(q, QSpec)):
        new["requires"] = [pair for pair in state["requires"] if {*pair} <= {*new["traits"]}]
    new |= {"priors": state["priors"] | new["priors"], "family": state["family"]}
    asks = spec.requires or any(map(_is_of_skills, state_of(spec)["modifiers"]))
    return with_family(new, None, responses) if asks else new, spec.notes


def spec_of(state: State, items: Sequence[str], priors: dict[str, Prior]) -> QSpec:
    """The checked spec of `state` with more `priors`, or an error that says what it still needs."""
    traits, matrix = tuple(state["traits"]), np.array(state["q"], dtype=bool)
    if not matrix.any():
        raise SpecError(
            "click or drag over the grid to say which items measure which traits, "
            "or press Suggest Q."
        )
    # With an item left out the data would differ, and AIC and BIC could not be compared.
    if lone := [item for item, row in zip(items, matrix, strict=True) if not row.any()]:
        raise SpecError(f"every item needs a trait, and there is none for {listing(lone)}.")
    pairs, requires = (False, state["requires"]) if state["family"] else (state["correlated"], ())
    pairs = _every_pair(traits) if pairs is True else tuple(map(tuple, pairs or ()))
    modifiers = tuple(_modifiers(state, items))
    spec = QSpec(tuple(items), traits, matrix, pairs, _in_use(state, priors), (), modifiers)
    if gone := {trait for trait, _ in state["regressions"]} - set(traits):
        raise SpecError(
            f"the model regresses {listing(sorted(gone))} on covariates, and that trait is gone. "
            "Bring its name back, or paste the model as you now want it."
        )
    requires = tuple(tuple(pair) for pair in requires if {*pair} <= {*traits})
    spec = replace(spec, regressions=tuple(map(tuple, state["regressions"])), requires=requires)
    return q_spec(spec, items, priors=_in_use(state, state["priors"]))


def _modifiers(state: State, items: Sequence[str]) -> Iterator[Modifier]:
    """What is said of a slope rests while its cell is 0."""
    rows = dict(zip(items, state["q"], strict=True))
    for each in state["modifiers"]:
        names, column = each["items"], each["column"]
        if _is_of_skills(each) != bool(state["family"]):
            continue
        if _lost_trait(each, state["traits"]):
            raise SpecError(
                f"the model has constraints or priors on the trait '{column}', which is gone. "
                "Bring that name back, or paste the model as you now want it."
            )
        if isinstance(column, str):
            names = [name for name in names if rows[name][state["traits"].index(column)]]
        if names:
            value = READERS.get(each["kind"], lambda same: same)(each["value"])
            yield Modifier(each["kind"], tuple(names), value, each["parameter"], column)


def exploring_families(state: State, family: FamilyLike, responses: Responses) -> FamilyLike:
    """The `family` with any that the state gives by item, and with a free slope for every item."""
    by_item, default = families_of(family, responses)
    named = {item: str(each.value) for each in by_item for item in each.items}
    for each in state["modifiers"]:
        if each["kind"] == "family" and not _is_of_skills(each):
            named |= dict.fromkeys(each["items"], each["value"])

    def freed(name: str) -> str:
        own = family_named(name.lower()) if name.lower() in FAMILIES else None
        return own.free_slopes if own and own.equal_slopes else name

    if not named:
        return default and freed(default)
    return {item: freed(named.get(item, default or "gpcm")) for item in responses.items}


def _lost_trait(modifier: dict[str, Any], traits: Sequence[str]) -> bool:
    return isinstance(modifier["column"], str) and modifier["column"] not in traits


def change(state: State, before: State | None, items: Sequence[str]) -> str:
    """What `state` is, or if that is briefer, how it differs from the one `before`."""
    traits, q = state["traits"], np.array(state["q"])
    title = family_named(state["family"]).title if state["family"] else ""
    if before and before["family"] != state["family"]:
        if before["q"] == state["q"]:
            return f"mastery, {title}" if title else "continuous traits"
        before = None
    if before and before["requires"] != state["requires"] and before["q"] == state["q"]:
        return "another hierarchy"
    if before and before["modifiers"] != state["modifiers"] and before["q"] == state["q"]:
        return "other settings by item"
    if before and before["regressions"] != state["regressions"] and before["q"] == state["q"]:
        return "other covariates"
    if before and before["priors"] != state["priors"]:
        changed = [
            name for name, prior in state["priors"].items() if before["priors"].get(name) != prior
        ]
        if changed and before | {"priors": state["priors"], "method": state["method"]} == state:
            return ", ".join(f"{name} ~ {state['priors'][name]}" for name in changed)
    elif before and before["traits"] == traits:
        flipped, switched = (
            np.argwhere(q != before["q"]),
            before["correlated"] != state["correlated"],
        )
        if switched and not len(flipped):
            return "traits correlated" if state["correlated"] else "traits independent"
        if not switched and 0 < len(flipped) < 3:
            return ", ".join(f"{items[j]} {'−+'[q[j, d]]} {traits[d]}" for j, d in flipped)
    if title:
        return f"{title}, {counted(len(traits), 'skill')}"
    kind = "trait" if len(traits) == 1 else "correlated " * bool(state["correlated"]) + "traits"
    return f"{len(traits)} {kind}, {q.sum()} slopes"


def _every_pair(traits: Sequence[str]) -> tuple[Pair, ...]:
    return tuple(combinations([d for d, name in enumerate(traits) if name != "global"], 2))


def _state(
    traits: Sequence[str],
    matrix: np.ndarray,
    pairs: Collection[Pair],
    priors: Mapping[str, Prior],
    modifiers: tuple[Modifier, ...] = (),
) -> State:
    every = tuple(pairs) == _every_pair(traits)
    return {
        "traits": list(traits),
        "q": matrix.astype(int).tolist(),
        "correlated": bool(pairs) and (every or [list(pair) for pair in pairs]),
        "priors": {name: str(prior) for name, prior in priors.items()},
        "modifiers": [
            {"kind": m.kind, "items": list(m.items), "parameter": m.parameter, "column": m.column}
            | {"value": str(m.value) if m.kind == "prior" else m.value}
            for m in writable(modifiers)
        ],
        "regressions": [],
        "family": "",
        "requires": [],
        "method": "ml",
    }
