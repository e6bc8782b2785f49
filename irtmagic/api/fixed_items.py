"""Fixed-item calibration: from a bank to the part of a model that keeps its values."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from irtmagic.api.bank import ItemBank
from irtmagic.data import RawTable
from irtmagic.data.options import find, values_by_item
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.linking.codes import read_answers
from irtmagic.model.fixed import FixedItems
from irtmagic.model.metric import Metric, NormGroup
from irtmagic.model.model import FMP, Model
from irtmagic.model.polynomials import degrees
from irtmagic.scoring.distributions import require_population
from irtmagic.spec import Modifier, QSpec
from irtmagic.spec.modifiers import narrowed

USUAL_SLOPES = (0.25, 6)  # the median slope of items on about a standard scale
FARTHEST_ITEMS = 5  # their median distance from zero, in logits


def fixed_bank(
    fixed: Any, table: RawTable, reading: dict[str, Any]
) -> tuple[ItemBank | None, RawTable]:
    """The items of the bank `fixed` that `table` has, and the table that knows their coding."""
    if fixed is None:
        return None, table
    if not isinstance(bank := getattr(fixed, "bank", fixed), ItemBank):
        raise SpecError("fixed takes an ItemBank, such as fit.bank or one that irt.load opened.")
    others = [name for name in table.columns if name not in bank]
    columns = {n: n if n in table.columns else find(n, others) for n in bank.names}
    if not (common := {name: column for name, column in columns.items() if column}):
        raise DataError(
            f"none of the columns {listing(table.columns)} is in the bank, whose items are "
            f"{listing(bank.names)}. Name the common items as the bank does."
        )
    bank = bank[list(common)].renamed(list(common.values())).standardized()
    slope, distance = np.median(np.abs(bank.coefficients[:, 0])), np.nanmedian(np.abs(bank.xi))
    if not USUAL_SLOPES[0] < slope < USUAL_SLOPES[1] or distance > FARTHEST_ITEMS:
        require_population(bank.metric)
    coding = bank.calibration.coding
    is_assumed = any(item.get("origin") == "assumed" for item in coding["items"].values())
    if is_assumed and all(reading.get(name) is None for name in ("key", "labels")):
        given = {name: reading.get(name) for name in ("missing", "wrong")}
        codes = {n: values_by_item(own, table.columns, n) for n, own in given.items()}
        own = {n: {item: each[item] for item in bank.names} for n, each in codes.items()}
        read_answers(
            table, coding, items=list(bank.names), missing=own["missing"], wrong=own["wrong"]
        )
    return bank, replace(table, known=bank.calibration.coding)


def as_in_bank(spec: QSpec, bank: ItemBank) -> tuple[QSpec, list[Modifier]]:
    """`spec` with nothing said of the bank's items, and the families that those have."""
    if len(spec.traits) > 1:
        raise SpecError("a bank has one trait, so fixed= is for a model of one trait.")
    if not (common := tuple(name for name in spec.items if name in bank)):
        raise SpecError(f"the model has none of the bank's items, such as '{bank.names[0]}'.")
    for each in spec.modifiers:
        if each.kind in ("fixed", "label") and (both := set(each.items) & set(common)):
            raise each.source.error(
                f"the bank has fixed {listing(sorted(both))} already. Leave it out of this line, "
                "or out of the bank."
            )
    own = narrowed(spec.modifiers, [name for name in spec.items if name not in bank])
    families = dict(zip(bank.names, bank.families, strict=True))
    return replace(spec, modifiers=own), [Modifier("family", (n,), families[n]) for n in common]


def require_effect(
    bank: ItemBank, spec: QSpec, k: Sequence[int], families: Sequence[Modifier]
) -> None:
    """Refuse a k or a family that is given only to the bank's items, which have their own."""
    named = [each.items for each in (*spec.modifiers, *families) if each.kind == "family"]
    named.append(tuple(name for name, own in zip(spec.items, k, strict=True) if own))
    is_general = len(named[-1]) == len(spec.items)
    for items in named[:-1] if is_general else named:
        if items and all(name in bank for name in items):
            raise SpecError(
                f"the bank has fixed the curve of {listing(items)}, so a family or a k has no "
                "effect there. Remove it, or leave the item out of the bank."
            )


def usual_family(bank: ItemBank) -> str | None:
    """The family of new items, if the user names none: graded if the bank's ordered items are."""
    ordered = np.array(bank.families)[bank.categories > 2]
    return "graded" if set(ordered) == {"graded"} else None


def with_fixed(model: Model, bank: ItemBank) -> Model:
    """`model`, whose items that are in the `bank` have its types and values."""
    members = np.isin(model.spec.items, bank.names)
    bank = bank[np.array(model.spec.items)[members]]
    items, names = bank.engine_items, np.array(bank.names)
    if (wrong := bank.categories != model.categories[members]).any():
        raise DataError(
            f"the bank and these data differ in the categories of {listing(names[wrong])}. "
            "Give the bank the codes of these answers, with bank.with_codes()."
        )
    if model.notation == FMP and (falling := bank.coefficients[:, 0] < 0).any():
        raise SpecError(f"{listing(names[falling])} has a negative slope. Use fit_qmatrix.")
    k = degrees(bank.coefficients) // 2
    bounds = ["c" * bool(c > 0) + "d" * bool(d < 1) for c, d in bank.asymptotes]
    theirs = asdict(bank.calibration.estimates.model.types) | {"k": k, "asymptotes": bounds}

    def placed(ours: Any, own: Any) -> np.ndarray:
        """`ours`, a row for each item, with the bank's rows as far as those go."""
        joined, own = np.array(ours, dtype=object), np.array(own, dtype=object)
        joined[members, *map(slice, own.shape[1:])] = own
        return joined

    types: dict[str, Any] = {
        n: tuple(placed(own, theirs[n])) for n, own in asdict(model.types).items()
    }
    types["scales"], steps = model.types.scales, model.types.steps
    scoring = items.scoring
    scoring -= scoring[range(len(bank)), theirs["lowest"], None]
    arrays = (
        placed(np.zeros(steps.shape), -np.nan_to_num(bank.xi)),
        placed(np.zeros((len(steps), 2 * k.max() + 1)), bank.coefficients[:, : 2 * k.max() + 1]),
        placed([[0, 1]] * len(steps), bank.asymptotes),
        placed(np.zeros((len(steps), steps.shape[1] + 1)), scoring),
    )
    return replace(
        model,
        types=replace(model.types, **types),
        fixed=FixedItems(members, *(array.astype(float) for array in arrays)),
    )


def metric_of(bank: ItemBank) -> Metric:
    """That of a fit on the bank's scale, whose population is its own."""
    return replace(bank.metric, to_normal=bank.metric.to_items, population=NormGroup())
