"""The arguments of `simulate`, checked and turned into arrays."""

from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.options import choice, whole
from irtmagic.api.reading import is_path
from irtmagic.data import limits, read_table
from irtmagic.errors import SpecError, listing
from irtmagic.model.arguments import item_names, numbers
from irtmagic.spec import QSpec, q_spec

type Range = tuple[float, float]

IN_THE_TABLE = {None, "1pl", "2pl", "3pl", "4pl", "gpcm", "rating"}  # parameters say all of these


def spec_without_data(q: Any, items: Any = None, **options: Any) -> QSpec:
    """The model of `q`, whose `items` are a number, names, or else the rows of `q` itself."""
    q = read_table(q) if is_path(q) else q
    if isinstance(items, Integral):
        items = item_names(None, whole("items", items, 1, limits.ITEMS))
    items = _rows(q) if items is None else items
    return q_spec(q, item_names(items, np.size(items)), **options)


def _rows(q: Any) -> Any:
    if isinstance(q, QSpec):
        return q.items
    if np.ndim(np.asarray(q, dtype=object)) == 0:
        raise SpecError("say which items there are, by a number such as items=28 or by names.")
    if isinstance(q, pd.DataFrame) and not q.empty:
        if not isinstance(q.index, pd.RangeIndex):
            return q.index
        if pd.to_numeric(q.iloc[:, 0], errors="coerce").isna().all():
            return q.iloc[:, 0]
    return item_names(None, len(q))


def interval(name: str, ends: Any) -> Range:
    values, least = numbers(ends, name), -np.inf if name == "b" else 0
    if not (values.shape == (2,) and np.isfinite(values).all() and least <= values[0] <= values[1]):
        raise SpecError(
            f"{name} is a range, as (lowest, highest){', from 0 up' if least == 0 else ''}. "
            "Give each item's own values as parameters=."
        )
    return values[0], values[1]


def with_correlation(spec: QSpec, correlation: Any) -> tuple[QSpec, np.ndarray]:
    """The traits' correlation matrix, and `spec` with every pair free that is correlated in it."""
    count = len(spec.traits)
    if correlation is None and spec.correlated:
        raise SpecError("this model's traits correlate. Say how much, as in correlation=0.4.")
    if isinstance(correlation, pd.DataFrame) and set(correlation) == set(spec.traits):
        correlation = correlation.set_axis(correlation.columns).loc[spec.traits, spec.traits]
    matrix = numbers(0 if correlation is None else correlation, "correlation")
    if matrix.ndim == 0:
        value, matrix = matrix, np.eye(count)
        specific = [d for d, trait in enumerate(spec.traits) if trait != "global"]
        for first, second in spec.correlated or combinations(specific, 2):
            matrix[first, second] = matrix[second, first] = value
    if not (
        matrix.shape == (count, count)
        and np.allclose(matrix, matrix.T)
        and np.allclose(np.diag(matrix), 1)
        and np.linalg.eigvalsh(matrix)[0] > 1e-9
    ):
        raise SpecError(
            f"no {count} traits have this correlation. Give one number, or a symmetric, positive "
            f"definite {count} × {count} matrix with 1 on its diagonal."
        )
    pairs = {pair for pair in combinations(range(count), 2) if matrix[pair]}
    return replace(spec, correlated=tuple(sorted(pairs.union(spec.correlated)))), matrix


def steps(table: pd.DataFrame) -> list[str]:
    """The columns that hold the thresholds."""
    return [f"b{step}" for step in range(1, limits.CATEGORIES) if f"b{step}" in table] or ["b"]


def in_order(spec: QSpec, parameters: Any) -> pd.DataFrame:
    """`parameters` with a row for each item of `spec`, in its order."""
    given = pd.DataFrame(parameters).rename(index=str, columns=str)
    if set(spec.items) <= set(given.index) and given.index.is_unique:
        return given.loc[list(spec.items)]
    if len(given) != len(spec.items) or set(spec.items) & set(given.index):
        raise SpecError(f"parameters needs one row for each of {listing(spec.items)}.")
    return given.set_axis(list(spec.items))


def columns_of(parameters: pd.DataFrame, names: list[str]) -> np.ndarray:
    if absent := [name for name in names if name not in parameters]:
        raise SpecError(f"parameters has no column {listing(absent)}.")
    return numbers(parameters[names], "parameters")


def item_table(spec: QSpec, parameters: Any) -> pd.DataFrame:
    """`parameters` checked, in the order of `spec`, and with all the columns of ``Fit.items``."""
    given = in_order(spec, parameters)
    slopes, thresholds = [f"a_{trait}" for trait in spec.traits], steps(given)
    if len(given.filter(regex=r"^scoring\d+$").columns):
        raise SpecError("nominal items cannot be simulated. Draw their answers from fit.model.")
    others = list(given.filter(regex=r"^(c|d|m\d+)$"))
    columns, index = slopes + thresholds + others, pd.Index(spec.items, name="item")
    table = pd.DataFrame(columns_of(given, columns), index, columns)
    a, b = table[slopes].mask(table[slopes].isna() & ~spec.matrix, 0), table[thresholds]
    rest = table[others].fillna({"d": 1}).fillna(0)
    gaps = b.notna() != (np.arange(b.shape[1]) < np.maximum(b.count(axis=1), 1).to_numpy()[:, None])
    unusable = np.c_[a.isna(), gaps, np.isinf(table)]
    refuse(unusable.any(axis=1), index, "a missing or infinite value")
    refuse(((a != 0) & ~spec.matrix).any(axis=1), index, "a slope where the Q-matrix is 0")
    table = a.assign(b=b.mean(axis=1)).join(b if b.shape[1] > 1 else [])
    mdisc = np.linalg.norm(a, axis=1)
    return table.assign(MDISC=mdisc, MDIFF=table["b"] / mdisc).join(rest)


def stated_family(spec: QSpec, family: Any, random: bool) -> str | None:
    """The one family that the keyword or else the spec asks for, where it makes a difference."""
    by_item = {item: m.value for m in spec.modifiers if m.kind == "family" for item in m.items}
    stated = {by_item.get(item) for item in spec.items}
    if family is None and (random or not stated <= IN_THE_TABLE):
        if len(stated) > 1:
            raise SpecError("simulate takes one family for all items. Draw a mix from fit.model.")
        family = str(by_item[spec.items[0]]) if by_item else None
    family = family and choice("family", family, ("2pl", "3pl", "4pl", "gpcm", "graded"))
    if family == "4pl" and random:
        raise SpecError("family '4pl' needs the items' values, as parameters=.")
    return family


def family_of(table: pd.DataFrame, family: str | None) -> str:
    """The `family` asked for, if these items can be of it, or else the one that they imply."""
    thresholds, names = table[steps(table)], table.index
    ordered = thresholds.count(axis=1) > 1
    bounded = "4pl" if "d" in table else "3pl" if "c" in table else None
    family = family or bounded or ("gpcm" if ordered.any() else "2pl")
    if family != bounded and (bounded or family in ("3pl", "4pl")):
        raise SpecError(
            "family '3pl', and no other, has a column 'c' in its parameters; '4pl' has 'd' too."
        )
    lower, upper = (pd.Series(table.get(name, end), names) for end, name in enumerate("cd"))
    refuse(~lower.between(0, 1, "left"), names, "a c that is not from 0 to below 1")
    refuse((upper <= lower) | (upper > 1), names, "a d that is not above c and up to 1")
    refuse(ordered & (upper - lower < 1), names, "a c or d and more than two categories")
    if family == "2pl":
        refuse(ordered, names, "family '2pl' and more than two categories")
    if family == "graded":
        refuse((thresholds.diff(axis=1) < 0).any(axis=1), names, "graded steps that descend")
    return family


def refuse(bad: Any, names: pd.Index, fault: str) -> None:
    if bad.any():
        raise SpecError(f"there is {fault}, for {listing(names[bad])}.")


def given_theta(spec: QSpec, theta: Any) -> pd.DataFrame:
    """Persons by traits: from the columns of those names if there are such, else in order."""
    traits = list(spec.traits)
    if isinstance(theta, pd.DataFrame) and set(traits) <= set(theta):
        theta = theta[traits]
    values = numbers(theta, "theta")
    values = values[:, None] if values.ndim == 1 else values
    if values.shape[1:] != (len(traits),) or not values.size or not np.isfinite(values).all():
        raise SpecError(f"theta needs a row per person, with a number for {listing(traits)}.")
    labelled = isinstance(theta, pd.DataFrame | pd.Series)
    return pd.DataFrame(values, theta.index if labelled else None, traits)
