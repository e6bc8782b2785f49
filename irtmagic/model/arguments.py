"""What a user passes for numbers, names and seeds, checked and turned into arrays."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits
from irtmagic.errors import SpecError, listing


def numbers(values: Any, name: str) -> np.ndarray:
    """A user's `values` as a new array of floats, in which None is NaN."""
    try:
        return np.array(values, dtype=float)
    except TypeError, ValueError:
        raise SpecError(f"{name} must be numbers, in rows of equal length.") from None


def mean_and_sd(mean: Any, sd: Any) -> tuple[float, float]:
    """A user's mean and SD of a scale, or of a population."""
    if not (all(isinstance(v, Real) and np.isfinite(v) for v in (mean, sd)) and sd > 0):
        raise SpecError(f"give a finite mean and an sd above 0, not {mean!r} and {sd!r}.")
    return float(mean), float(sd)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise SpecError(f"seed must be a whole number from 0 up, not {seed!r}.") from None


def item_names(names: Any, count: int) -> tuple[str, ...]:
    """`count` different names: those given, or item1, item2, ..."""
    if not count:
        raise SpecError("a bank needs at least one item.")
    if names is None:
        return tuple(f"item{place + 1}" for place in range(count))
    index = pd.Index([str(name) for name in (names if np.ndim(names) else [names])])
    if len(index) != count:
        raise SpecError(f"there are {len(index)} names for {count} items. Give each item one.")
    if index.has_duplicates:
        repeated = listing(index[index.duplicated()].unique())
        raise SpecError(f"{repeated} would be in the bank twice. Give each item its own name.")
    return tuple(index)


def by_item(values: Any, names: tuple[str, ...], label: str, default: float) -> np.ndarray:
    """A number for each item, from one for all, a list, or a dict or Series by name."""
    if isinstance(values, pd.Series) and set(map(str, values.index)) <= set(names):
        values = values.to_dict()
    if isinstance(values, dict):
        values = {str(name): value for name, value in values.items()}
        if unknown := [name for name in values if name not in names]:
            raise SpecError(f"{label} names {listing(unknown)}, which the bank does not have.")
        values = [values.get(name) for name in names]
    values = numbers(values, label).ravel()
    if len(values) not in (1, len(names)):
        raise SpecError(
            f"{label} has {len(values)} values for {len(names)} items. Give one for each item, "
            "or a single value for all."
        )
    return np.broadcast_to(np.where(np.isnan(values), default, values), len(names))


def category_counts(categories: Any, names: tuple[str, ...]) -> np.ndarray:
    """Each item's number of categories, given as for `by_item`; by default 2."""
    counts = by_item(categories, names, "categories", 2)
    if not np.isin(counts, range(2, limits.CATEGORIES + 1)).all():
        raise SpecError(f"categories must be whole numbers from 2 to {limits.CATEGORIES}.")
    return counts.astype(int)
