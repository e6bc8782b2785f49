"""Reading each person's group, cluster and sampling weight."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.data.cells import Value, fold, ordered, value_of
from irtmagic.data.options import column_named, find
from irtmagic.data.responses import Responses
from irtmagic.data.table import RawTable
from irtmagic.errors import DataError, alternatives, listing, suggestion

type GroupLike = str | pd.Series | ArrayLike  # a column's name, a Series by ID, or a value a row


def without_columns(table: RawTable, options: Sequence[Any]) -> RawTable:
    """`table`, in which no column that one of the `options` names can be taken for an item."""
    names = (each.name if isinstance(each, pd.Series) else each for each in options)
    named = {find(name, table.columns) for name in names if isinstance(name, str)} - {None}
    if not named:
        return table
    return replace(table, columns=tuple(name for name in table.columns if name not in named))


def read_weights(weights: Any, persons: Responses, source: object) -> np.ndarray:
    """Sampling weights (person,), scaled to a mean of 1 among those who answered."""
    given = pd.Series(by_person(weights, persons, source, "weights"))
    if given.dtype.kind not in "iuf":
        given = pd.to_numeric(given.astype(object).map(value_of), errors="coerce")
    values = given.to_numpy(float, na_value=np.nan)
    if (wrong := ~(np.isfinite(values) & (values > 0))).any():
        raise DataError(
            f"weights must be numbers above zero, which they are not for {wrong.sum():,} of the "
            f"persons: {listing(persons.index[wrong], 4)}. Correct them, or leave those rows out."
        )
    values = values / values.max()
    return values / values[persons.scores.max(axis=1) >= 0].mean()


def read_groups(
    group: Any, persons: Responses, source: object, option: str = "group"
) -> tuple[np.ndarray, list[Value]]:
    """`group_codes` of an `option` that every person must have."""
    codes, names = group_codes(by_person(group, persons, source, option))
    if (lacking := codes < 0).any():
        raise DataError(
            f"there is no {option} for {lacking.sum():,} of the persons: "
            f"{listing(persons.index[lacking], 4)}. Blanks and text such as NA are none. Leave "
            "those rows out, or give them a name, such as 'unknown'."
        )
    return codes, names


def group_codes(groups: Any) -> tuple[np.ndarray, list[Value]]:
    """Each person's place among the groups' names, or -1 for none; and those names in order.

    Letter case and spaces around a name do not count.
    """
    values = pd.Series(groups)
    codes, found = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
    spellings: dict[Value, Counter[Value]] = {}
    given = [value_of(value) for value in found]
    for name, count in zip(given, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        if name is not None:
            spellings.setdefault(fold(name), Counter())[name] += count
    keys = list(spellings) if isinstance(values.dtype, pd.CategoricalDtype) else ordered(spellings)
    places = {key: place for place, key in enumerate(keys)}
    codes = np.array([*(-1 if name is None else places[fold(name)] for name in given), -1])[codes]
    return codes, [spellings[key].most_common(1)[0][0] for key in keys]


def group_named(name: Any, names: Sequence[Value], option: str) -> int:
    """The place among `names` of the group that the user's `option` names."""
    keys, wanted = [fold(each) for each in names], value_of(name)
    if wanted is None or fold(wanted) not in keys:
        known = list(map(str, names))
        raise DataError(
            f"{option} names the group '{name}', and the groups are {alternatives(known)}."
            + suggestion(name, known)
        )
    return keys.index(fold(wanted))


def by_person(given: Any, persons: Responses, source: object, option: str) -> Any:
    """What an `option` gives, in the order of the `persons`, who were read from `source`."""
    index = persons.index
    if isinstance(given, str):
        if not len(persons.extra.columns):
            raise DataError(
                f"{option}= names '{given}', and the data have no column but the items. "
                "Give a value for each person."
            )
        return persons.extra[column_named(given, list(persons.extra.columns), option)]
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series) and not given.index.equals(index):
        is_beside = isinstance(source, pd.DataFrame) and given.index.equals(source.index)
        is_beside |= isinstance(source, np.ndarray)  # which has no IDs
        if not (is_beside and len(given) == len(index)):
            given = by_id(given, index, option)
    if np.shape(given) != (len(index),):
        raise DataError(
            f"{option} needs one value for each of the {len(index):,} persons, and has the shape "
            f"{np.shape(given)}. Give a column's name, which also serves long data and counts=."
        )
    return given


def by_id(values: pd.Series, index: pd.Index, option: str) -> pd.Series:
    """`values` in the order of `index`. IDs are compared as text, as a file's may be either."""
    values, wanted = values.set_axis(values.index.map(str)), index.map(str)
    if values.index.has_duplicates:
        repeated = values.index[values.index.duplicated()].unique()
        raise DataError(f"{option} has more than one value for {listing(repeated)}.")
    if len(absent := wanted.difference(values.index)):
        raise DataError(
            f"{option} is matched by its index, which lacks the IDs {listing(absent, 4)}. Add "
            f"them, or pass {option}.to_numpy() to match by position."
        )
    return values.loc[wanted]
