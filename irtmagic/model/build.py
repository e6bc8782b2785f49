"""From a spec and the responses to a `Model`, or to an error that shows the line at fault."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from irtmagic.data import Responses, by_option, on_common_scales
from irtmagic.errors import SpecError, alternatives, listing, suggestion
from irtmagic.model.families import FAMILIES, SKILL_FAMILIES, family_named
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.identification import why_unidentified
from irtmagic.model.model import FMP, Model, Notation
from irtmagic.model.skills import SkillModel, checked, model_class
from irtmagic.model.table import Applied
from irtmagic.spec import Modifier, QSpec
from irtmagic.spec.source import Token

NEEDS = {  # what gives a model each of the parameters that it may lack
    "c": "family '3pl' or '4pl', or asymptotes='lower',",
    "d": "family '4pl', or asymptotes='upper',",
    "alpha": "k above 0",
    "tau": "k above 0",
    "scoring": "family 'nominal' and over two categories",
    "offset": "family 'rating' and over two categories",
}
PLAIN_FAMILIES = ("2pl", "3pl", "gpcm")  # whose binary items differ only in their asymptotes
OTHER_NAMES = {"gdina": "lcdm", "llm": "additive", "crum": "additive"}
LARGEST_FIXED = {"a": 10, "b": 100, "xi": 100, "omega": 10}


def build_model(
    spec: QSpec,
    responses: Responses,
    notation: Notation,
    k: Sequence[int],
    families: Sequence[Modifier] = (),
    family: str | None = None,
    asymptotes: str = "",
) -> tuple[Model, Responses]:
    """The model of `spec` with only the user's priors, and the responses as it takes them.

    `family` is that of the items which neither `families` nor the spec names. `asymptotes` are
    those that binary items have besides their family's: "c", "d" or both.
    """
    names, chosen = family_names(spec, families, family)
    unordered = [
        j for j, name in zip(spec.items, names, strict=True) if family_named(name).unordered
    ]
    responses = by_option(responses, unordered)
    rated = [
        j for j, name in zip(spec.items, names, strict=True) if family_named(name).one_threshold
    ]
    responses = on_common_scales(responses, rated)
    categories = responses.categories
    names = _suited(names, chosen, spec.items, categories)
    scales: dict[frozenset, int] = {}
    types = replace(
        ItemTypes.of(categories),
        families=tuple(names),
        k=tuple(k),
        asymptotes=_asymptotes(spec, names, categories, asymptotes, notation, chosen),
        scales=tuple(scales.setdefault(frozenset(own), len(scales)) for own in responses.labels),
    )
    width = slope_error(len(responses.scores))
    model = model_class(spec, types)(spec, types, notation, spec.priors, width)
    if isinstance(model, SkillModel):
        return checked(model), responses
    for name in spec.priors.keys() - {*model.prior_names, "correlation"}:
        if name in NEEDS and not (name in model.blocks and model.blocks[name].exists.any()):
            raise SpecError(
                f"there is a prior on {name}, which only a model with {NEEDS[name]} has."
            )
        if spec.modifiers:
            raise SpecError(f"every {name} is fixed, so the prior on it has no effect. Remove one.")
    model = model.with_priors({n: spec.priors[n] for n in model.prior_names if n in spec.priors})
    _check_modifiers(model)
    return model, responses


def family_names(
    spec: QSpec, families: Sequence[Modifier], family: str | None
) -> tuple[list[str], dict[str, Modifier]]:
    """Each item's family, as for `build_model`; and by item, the modifiers that name one."""
    chosen = {
        item: each
        for each in (*families, *spec.modifiers)
        if each.kind == "family"
        for item in each.items
    }
    default = _family_name(Modifier("family", (), family or "gpcm"))
    names = [_family_name(chosen[item]) if item in chosen else default for item in spec.items]
    return names, chosen


def slope_error(persons: int) -> float:
    """A slope's rough standard error. Few values occur, so that fits share compiled code."""
    return round(float(np.clip(5 / np.sqrt(max(persons, 1)), 0.1, 0.7)), 1)


def _family_name(modifier: Modifier) -> str:
    name, known = str(modifier.value).lower(), FAMILIES | SKILL_FAMILIES
    if ours := OTHER_NAMES.get(name.replace("-", "")):
        raise modifier.source.error(
            f"there is no family {modifier.value!r}. Here that is '{ours}'."
        )
    if name not in known:
        raise modifier.source.error(
            f"there is no family {modifier.value!r}; there are {alternatives(known)}."
            + suggestion(name, known)
        )
    return name


def _suited(
    names: list[str], chosen: dict[str, Modifier], items: Sequence[str], categories: np.ndarray
) -> list[str]:
    """The families, where a 3PL or 4PL for all items leaves the ordered ones alone."""
    unsuited = [j for j in np.flatnonzero(categories > 2) if family_named(names[j]).binary]
    for j in unsuited:
        name, modifier = names[j], chosen.get(items[j])
        if modifier or not family_named(name).asymptotes or (categories > 2).all():
            ordered = [items[other] for other in unsuited if names[other] == name]
            remedy = "Use family 'gpcm' or 'graded', or score them 0 and 1 first."
            if name in SKILL_FAMILIES:
                remedy = "To count only full credit as right, give each item's top score as key=."
            raise (modifier.source if modifier else Token("")).error(
                f"family '{name}' is for binary items, and there are more than two categories "
                f"in {listing(ordered)}. {remedy}"
            )
    return (
        ["gpcm" if j in unsuited else name for j, name in enumerate(names)] if unsuited else names
    )


def _asymptotes(
    spec: QSpec,
    families: list[str],
    categories: np.ndarray,
    asked: str,
    notation: Notation,
    named: Container[str],
) -> tuple[str, ...]:
    """Each item's asymptotes. Those `asked` of all are not for items `named` with a family.

    In an FMP model, to mention an asymptote is to ask for it.
    """
    mentioned = set()
    if notation == FMP:
        asked += "".join(name for name in "cd" if name in spec.priors)
        mentioned = {(item, each.parameter) for each in spec.modifiers for item in each.items}
    if asked and (categories > 2).all():
        raise SpecError("asymptotes are for items scored 0 and 1, and there is no such item.")
    found = []
    for item, family, count in zip(spec.items, families, categories.tolist(), strict=True):
        wanted = family_named(family).asymptotes + ("" if item in named else asked)
        own = [name for name in "cd" if name in wanted or (item, name) in mentioned]
        found.append("".join(own) if count == 2 else "")
    return tuple(found)


def restated(model: Model) -> QSpec:
    """The model's spec, with the families and k that were given apart from it, or chosen."""
    spec, types, by_value = model.spec, model.types, dict[tuple, list[str]]()
    for item, family, bounds, k in zip(
        spec.items, types.families, types.asymptotes, types.k, strict=True
    ):
        if family in PLAIN_FAMILIES:
            family = {"c": "3pl", "cd": "4pl"}.get(bounds, family)
        for kind, value in ("family", family), ("k", k):
            if value not in (0, "2pl", "gpcm"):
                by_value.setdefault((kind, value), []).append(item)
    stated = (Modifier(kind, tuple(items), value) for (kind, value), items in by_value.items())
    return replace(spec, modifiers=(*stated, *(each for each in spec.modifiers if each.parameter)))


def _check_modifiers(model: Model) -> None:
    for applied in model.modifiers:
        _require_cells(model, applied)
    constraints = [each for each in model.modifiers if each.modifier.kind in ("fixed", "label")]
    for applied in reversed(constraints):  # of two that conflict, the later is named
        _require_possible(model, applied)
    if constraints:
        _require_identified(model)


def _require_cells(model: Model, applied: Applied) -> None:
    """Refuse a modifier that would have no effect."""
    modifier, rows, columns = applied
    name, items = modifier.parameter, np.array(model.spec.items, dtype=object)
    lacking = sorted(set(modifier.items) - set(items[rows]), key=modifier.items.index)
    # A prior on a range of items may well take in some that lack the parameter.
    if lacking and not (modifier.kind == "prior" and len(rows)):
        column = modifier.column
        full = f"{name}_{column}" if isinstance(column, str) else f"{name}{column or ''}"
        remedy = "A binary or a rating scale item has one threshold, and others one for each step."
        if name in NEEDS or name == "a":
            remedy = f"That takes {NEEDS.get(name, 'a 1 in the Q-matrix')}."
        if name in ("c", "d"):
            remedy = f"That takes {NEEDS[name]} and two categories."
        raise modifier.source.error(f"there is no {full} in {listing(lacking)}. {remedy}")
    most = LARGEST_FIXED.get(name, np.inf)
    if modifier.kind == "fixed" and np.abs(model.table.value[rows, columns]).max() > most:
        raise modifier.source.error(
            "this value makes the curve a step, or puts it beyond every person. Values are on the "
            "logit scale, for traits with an SD of 1."
        )
    if modifier.from_mirt and not model.needs_order[rows].all():
        raise modifier.source.error(
            "in mirt's partial credit items, d2, d3, ... are sums of steps, and only single steps "
            f"can be constrained. Write a line such as '{modifier}'."
        )
    if modifier.kind == "prior" and not model.layout.free[rows, columns].any():
        raise modifier.source.error(
            f"{name} is fixed in {listing(modifier.items)}, so a prior has no effect. Remove one."
        )


def _require_possible(model: Model, applied: Applied) -> None:
    modifier, table, layout = applied.modifier, model.table, model.layout
    value, index = table.named(table.value), table.named(layout.index)
    for row in np.unique(applied.rows).tolist():
        fault = None
        if modifier.parameter == "a" and not (value["a"][row].any() or index["a"][row].max() >= 0):
            fault = "has every slope fixed at 0, so it measures no trait. Leave it out instead"
        elif modifier.parameter in ("c", "d") and value["c"][row, 0] >= value["d"][row, 0]:
            fault = "would have a lower asymptote c that is not below its upper one, d"
        elif modifier.parameter == model.notation.thresholds and model.needs_order[row]:
            name, steps = modifier.parameter, slice(model.categories[row] - 1)
            places, held = index[name][row, steps], model.notation.sign * value[name][row, steps]
            repeats = len(set(places[places >= 0])) < (places >= 0).sum()
            if repeats or (np.diff(held[places < 0]) <= 0).any():
                way = "ascend" if model.notation.sign > 0 else "descend"
                fault = f"is graded, so its {name} must {way} from step to step, with no two equal"
        if fault:
            raise modifier.source.error(f"the item '{model.spec.items[row]}' {fault}.")
    if not model.size:
        raise modifier.source.error(
            "every parameter is fixed, so there is nothing to fit. To score persons on known "
            "items, use an ItemBank."
        )


def _require_identified(model: Model) -> None:
    """Refuse the first constraint after which an identified model is no longer so."""
    modifiers = model.spec.modifiers

    def reason(count: int) -> str | None:
        return why_unidentified(
            replace(model, spec=replace(model.spec, modifiers=modifiers[:count]))
        )

    if reason(len(modifiers)) and not reason(0):
        count = bisect_left(range(len(modifiers)), True, key=lambda n: bool(reason(n)))
        raise modifiers[count - 1].source.error(
            f"this leaves the model unidentified: {reason(count)}."
        )
