"""Find out who each row is: the ID column, and the rows that are nobody."""

from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import as_typed, value_of
from irtmagic.data.options import column_named
from irtmagic.errors import DataError

ROW_NAMES = "row name"  # what we call a first column that has no name
_NOT_PERSONS = {"total", "totals", "sum", "mean", "average", "key", "answer key"}


def id_column(frame: pd.DataFrame, id: Any, is_text: bool, items: list[Any]) -> str | None:
    """The column that names the persons, if any. ``id=False`` numbers them instead."""
    if id is not None:
        return None if id is False else column_named(id, [*frame], "id")
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return None  # the user has set the index

    def distinct(name: str) -> bool:
        column = (as_typed(frame[name]) if is_text else frame[name]).dropna()
        return column.is_unique and 2 * len(column) > len(frame)

    names = [name for name in frame if name not in items]
    certain = [name for name in names if roles.is_id_name(name)]
    possible = [name for name in names if roles.may_be_id_name(name) and name != ROW_NAMES]
    first = frame.columns[0]
    if first in names and (first == ROW_NAMES or _outgrows_an_item(frame[first])):
        possible.append(first)
    # These are taken even if they repeat, so that the repeats are reported.
    presumed = certain[0] if certain else ROW_NAMES if ROW_NAMES in names else None
    return next(filter(distinct, certain or possible), presumed)


def _outgrows_an_item(column: pd.Series) -> bool:
    """Whether an unnumbered column is too long to be an item, if none of its values repeats."""
    kind = type(value_of(column.iloc[0]))
    shortest = {str: limits.ID_LIKE, int: limits.CATEGORIES + 1}.get(kind, np.inf)
    return len(column) >= shortest and not any(map(str.isdigit, str(column.name)))


def read_ids(column: pd.Series, is_text: bool) -> pd.Index:
    """The IDs in `column`, as typed."""
    ids = pd.Index(as_typed(column) if is_text else column)
    if ids.hasnans:
        raise DataError(
            f"column '{column.name}' has no ID in row {ids.isna().argmax() + 1} of the data. "
            "Fill it in, or number the persons with id=False."
        )
    for end in (ids[0], ids[-1]) if is_text else ():
        if str(end).casefold().rstrip(":") in _NOT_PERSONS:
            raise DataError(f"the row '{end}' is not a person. Delete it from the file.")
    return ids.rename(None) if column.name == ROW_NAMES else ids


def without_blank_rows(frame: pd.DataFrame, identified: bool, notes: list[str]) -> pd.DataFrame:
    """Without IDs only its place tells who a row is, so a blank one between others stays."""
    blank = np.arange(len(frame))
    for name in frame:
        column = frame[name].iloc[blank]
        blank = blank[(column.cat.categories.str.strip() == "")[column.cat.codes]]
        if not len(blank):
            return frame
    if len(blank) == len(frame):
        raise DataError("the data are empty: they need a row for each person.")
    if not identified:
        blank = blank[blank == np.arange(len(frame) - len(blank), len(frame))]
    if len(blank):
        notes.append(f"Blank rows skipped: {len(blank):,}.")
    return frame.drop(index=frame.index[blank]).reset_index(drop=True)
