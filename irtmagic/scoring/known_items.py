"""One trait's items as a model of their own, in which every parameter is free to have any value.

A fit's constraints, priors and notation say how its items were found, and have no bearing on
scores. Without them items can be selected, renamed and joined. The notation is the FMP model's.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from numpy.polynomial import Polynomial

from irtmagic.model.estimates import Estimates
from irtmagic.model.families import family_named
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.links import ADJACENT
from irtmagic.model.model import FMP, Model
from irtmagic.model.polynomials import degrees
from irtmagic.spec import QSpec

EVERY_DRAW = 2**62


def known_items(names: Sequence[str], types: ItemTypes, items: Items) -> Estimates:
    """The estimates that are these one-trait `items`, which may have draws on a first axis."""
    categories, steps = np.array(types.categories), max(types.categories) - 1
    families = tuple(map(_family, types.families, types.categories, strict=True))
    nominal = np.array([family_named(name).unordered for name in families])
    weights = np.ones_like(items.thresholds) if items.weights is None else items.weights
    coefficients = items.coefficients * np.where(nominal[:, None], 1, weights[..., :1])
    ends = np.array([0.0, 1.0]) if items.asymptotes is None else items.asymptotes
    ends = np.broadcast_to(ends, (*coefficients.shape[:-1], 2))
    bounded = (ends != (0, 1)).any(axis=-1).reshape(-1, len(names)).any(axis=0)
    k = int(degrees(coefficients).max()) // 2
    types = replace(
        types,
        families=families,
        k=(k,) * len(names),
        asymptotes=tuple("cd" if each else "" for each in bounded),
        scales=types.categories,
        lowest=tuple(np.where(nominal, types.lowest, 0).tolist()),
        highest=tuple(np.where(nominal, types.highest, categories - 1).tolist()),
    )
    model = Model(QSpec(tuple(names), ("theta",), np.ones((len(names), 1))), types, FMP)
    scoring = items.scoring[..., : steps + 1]
    values = {
        "a": np.ones_like(items.slopes),
        "xi": -items.thresholds[..., :steps],
        "b": coefficients[..., : 2 * k + 1],
        "c": ends[..., :1],
        "d": ends[..., 1:],
        "scoring": scoring - scoring[..., range(len(names)), types.lowest, None],
    }
    parameters = model.parameters(values).reshape(-1, model.size)
    return Estimates(model, parameters[0] if len(parameters) == 1 else parameters[None])


def _family(name: str, categories: int) -> str:
    """The family that gives an item's curves with no constraint; of binary items, the 2PL's."""
    family = family_named(name)
    if family.link.is_logistic and categories == 2:
        return "gpcm"
    return "gpcm" if family.link == ADJACENT and not family.unordered else name


def types_at(types: Sequence[ItemTypes], rows: np.ndarray | slice = slice(None)) -> ItemTypes:
    """Some of the items of several `types`, which stand one after another."""
    tables = [asdict(each) for each in types]
    joined = {name: [entry for table in tables for entry in table[name]] for name in tables[0]}
    return ItemTypes(**{name: tuple(np.array(own)[rows].tolist()) for name, own in joined.items()})


def composed(items: Items, theta: Polynomial) -> Items:
    """One-trait `items` as functions of x, given their `theta` as a polynomial in x."""
    coefficients, theta = items.coefficients, theta.trim()
    powers = np.zeros((coefficients.shape[-1], coefficients.shape[-1] * theta.degree() + 1))
    for power, row in enumerate(powers, 1):
        terms = (theta**power).coef
        row[: len(terms)] = terms
    constant, polynomial = np.split(coefficients @ powers, [1], axis=-1)
    thresholds = items.thresholds - constant * (1 if items.weights is None else items.weights)
    return replace(
        items, slopes=np.ones_like(constant), thresholds=thresholds, polynomial=polynomial
    )


def side_by_side(parts: Sequence[Items]) -> Items:
    """The arrays of several sets of one-trait items with draws. A set with fewer repeats them."""
    draws = max(len(part.slopes) for part in parts)

    def joined(arrays: list[np.ndarray], fill: float = 0) -> np.ndarray:
        width, wide = max(array.shape[-1] for array in arrays), []
        for array in arrays:
            more = [(0, 0), (0, 0), (0, width - array.shape[-1])]
            wide.append(np.pad(array, more, constant_values=fill)[np.arange(draws) % len(array)])
        return np.concatenate(wide, axis=1)

    ends = [p.slopes * 0 + (0, 1) if p.asymptotes is None else p.asymptotes for p in parts]
    weights = [np.ones_like(p.thresholds) if p.weights is None else p.weights for p in parts]
    thresholds = joined([part.thresholds for part in parts], UNUSED)
    return Items(
        np.ones_like(thresholds[..., :1]),
        thresholds,
        joined([part.coefficients for part in parts]),
        joined(ends),
        weights=joined(weights, 1),
    )


def simplest(items: Items) -> Items:
    """The same items with no polynomial if it is a line, which opens the kernels' shortcuts."""
    if items.polynomial is None or items.polynomial.shape[-1] > 1:
        return items
    return replace(items, slopes=items.slopes * items.polynomial, polynomial=None)
