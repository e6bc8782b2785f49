"""Reading which group each person is in."""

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


def without_group(table: RawTable, group: Any) -> RawTable:
    """`table`, in which a column that `group` names cannot be taken for an item."""
    column = find(group, table.columns) if isinstance(group, str) else None
    if column is None:
        return table
    return replace(table, columns=tuple(name for name in table.columns if name != column))


def read_groups(
    group: Any, persons: Responses, source: object = None
) -> tuple[np.ndarray, list[Value]]:
    """Each person's place among the groups' names, and those names in order.

    Letter case and spaces around a name do not count. `source` is what `persons` were read from.
    """
    values = pd.Series(_by_person(group, persons, source))
    codes, found = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
    spellings: dict[Value, Counter[Value]] = {}
    given = [value_of(value) for value in found]
    for name, count in zip(given, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        if name is not None:
            spellings.setdefault(fold(name), Counter())[name] += count
    keys = list(spellings) if isinstance(values.dtype, pd.CategoricalDtype) else ordered(spellings)
    places = {key: place for place, key in enumerate(keys)}
    codes = np.array([*(-1 if name is None else places[fold(name)] for name in given), -1])[codes]
    if (lacking := codes < 0).any():
        raise DataError(
            f"there is no group for {lacking.sum():,} of the persons: "
            f"{listing(persons.index[lacking], 4)}. Leave their rows out, or give them a group of "
            "their own, such as 'unknown'."
        )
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


def _by_person(group: Any, persons: Responses, source: object) -> Any:
    index = persons.index
    if isinstance(group, str):
        if not len(persons.extra.columns):
            raise DataError(f"group= names '{group}', and the data have no column but the items.")
        return persons.extra[column_named(group, list(persons.extra.columns), "group")]
    if isinstance(group, pd.DataFrame) and group.shape[1] == 1:
        group = group.iloc[:, 0]
    if isinstance(group, pd.Series) and not group.index.equals(index):
        is_beside = isinstance(source, pd.DataFrame) and group.index.equals(source.index)
        if not (is_beside and len(group) == len(index)):
            group = by_id(group, index, "group")
    if np.shape(group) != (len(index),):
        raise DataError(
            f"group needs one value for each of the {len(index):,} persons, and has the shape "
            f"{np.shape(group)}. Give a column's name, a Series by ID, or a list."
        )
    return group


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
