"""Any source as a table with one row per person, before it is known which columns are items."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import Cells, as_typed, tidy
from irtmagic.data.coding import Coding
from irtmagic.data.files import read_file
from irtmagic.data.long import widen
from irtmagic.data.options import as_list, column_named, find, refuse_repeats, select
from irtmagic.data.responses import Responses
from irtmagic.errors import DataError, listing

_ROW_NAMES = "row name"
_NOT_PERSONS = {"total", "totals", "sum", "mean", "average", "key", "answer key"}


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Data that have been read but not judged. `read_responses` takes it in place of a source."""

    columns: tuple[str, ...]  # what a spec may name and count positions in; never the ID
    frame: pd.DataFrame  # the columns as they came, indexed by person
    answers: dict[str, Cells] = field(default_factory=dict)  # items that are not in `frame`
    chosen: bool = False  # the user, or long form, has said that `columns` are all items
    named: bool = True  # False where item1, item2, ... are our names, not the user's
    from_file: bool = False  # then categorical columns are text that may spell numbers
    id: str | None = None
    long: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    responses: Responses | None = None  # the source, if it was already coded

    @property
    def likely_items(self) -> tuple[str, ...]:
        """The columns that look like items and not like an ID, an age or a group."""
        return tuple(self._sorted[0])

    @property
    def doubtful(self) -> tuple[str, ...]:
        """The columns that could be items or not; only the user can say."""
        return tuple(self._sorted[1])

    @cached_property
    def _sorted(self) -> tuple[Sequence[str], Sequence[str]]:
        return (
            (self.columns, ()) if self.chosen else roles.sort_columns(self.frame[[*self.columns]])
        )

    def cells(self, name: str) -> Cells:
        """The answers in one column."""
        return self.answers[name] if name in self.answers else Cells.of(self.frame[name])

    def without(self, items: Sequence[str]) -> pd.DataFrame:
        """A copy of every other column."""
        others = {
            name: as_typed(self.frame[name]) if self.from_file else self.frame[name]
            for name in self.frame.columns.difference(items, sort=False)
        }
        for name, cells in self.answers.items():
            if name not in items:
                values = cells.spread(cells.values, None, object)
                others[name] = pd.Series(values.tolist(), self.frame.index)
        return pd.DataFrame(others, index=self.frame.index, copy=True)

    def __repr__(self) -> str:
        return f"<Table: {len(self.frame):,} persons; columns {listing(self.columns)}>"


def open_table(
    source: Any, *, id: Any = None, long: Any = None, items: Any = None, like: Coding | None = None
) -> Table:
    """Read `source` once, so that a spec can be parsed against its `.columns`.

    The arguments are those of `read_responses`. With `items`, `.columns` are those alone.
    `like` is a calibration's coding, whose ID or long columns are used if these data have them.
    """
    if isinstance(source, Responses):
        source = _coded_table(source)
    if isinstance(source, Table):
        table = source
        if (id and not find(id, [table.id or ""])) or (long and not table.long):
            raise DataError("these data are already read: give id= and long= with the source.")
    else:
        table = _raw_table(source, id, long, items, like)
    if items is None:
        return table
    columns = select(items, table.columns, "items")
    if not columns:
        raise DataError("items= names no column.")
    limits.check_size(len(table.frame), len(columns))
    return replace(table, columns=tuple(columns), chosen=True)


def _coded_table(responses: Responses) -> Table:
    answers = responses.original_answers()
    coding = responses.coding
    return Table(
        tuple(answers),
        responses.extra,
        answers,
        chosen=True,
        id=coding["id"],
        long=tuple(coding["long"]) if coding["long"] else None,
        notes=responses.source_notes,
        responses=responses,
    )


def _raw_table(source: Any, id: Any, long: Any, items: Any, like: Coding | None) -> Table:
    check = partial(_check_size, long=long is not None, chosen=items is not None)
    from_file, notes = isinstance(source, str | os.PathLike), list[str]()
    if from_file:
        frame, notes = read_file(source, check)
    else:
        frame = _as_frame(source)
    check(len(frame), frame.columns)
    if frame.empty:
        raise DataError("the data are empty: they need a row for each person.")

    named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    names = [_name(column, place, named) for place, column in enumerate(frame.columns)]
    refuse_repeats(pd.Index(names), "more than one column is called {}. Give each its own name.")
    frame = frame.set_axis(names, axis=1)

    if like and id is None and like["id"] in names:
        id = like["id"]
    if like and long is None and like["long"] and set(like["long"]) <= set(names):
        long = like["long"]
    long = roles.long_columns(names) if long is None else _long_names(long, names)
    id = (
        None
        if long
        else _id_column(frame, id, from_file, [*as_list(items), *(like["items"] if like else ())])
    )
    if from_file:
        frame = _without_blank_rows(frame, identified=bool(long or id), notes=notes)
    common: dict[str, Any] = {"named": named, "from_file": from_file, "id": id, "long": long}
    if long:
        person, item, response = long
        answers, others = widen(frame, person, item, response, from_file)
        notes.append(
            f"Long form: persons in '{person}', items in '{item}', answers in '{response}'."
        )
        if unused := [name for name in names if name not in (*long, *others, _ROW_NAMES)]:
            notes.append(f"Left out, as they vary within a person: {listing(unused)}.")
        return Table(tuple(answers), others, answers, chosen=True, notes=tuple(notes), **common)

    if id:
        frame = frame.drop(columns=id).set_axis(_ids(frame[id], from_file))
    refuse_repeats(
        frame.index,
        "more than one row has the ID {}. Give each person one row and their own ID. If rows are "
        "single answers, use long=(person, item, response); if the IDs do not matter, id=False.",
    )
    columns = tuple(name for name in frame if name != _ROW_NAMES)
    return Table(columns, frame, notes=tuple(notes), **common)


def _check_size(rows: int, names: Sequence[Any], *, long: bool, chosen: bool) -> None:
    limits.check_cells(rows, len(names))
    few = len(names) <= limits.OTHER_COLUMNS
    if not (long or (few and rows > limits.PERSONS and roles.long_columns([*map(str, names)]))):
        limits.check_size(rows, 0 if chosen else len(names), spare=limits.OTHER_COLUMNS)


def _as_frame(source: Any) -> pd.DataFrame:
    if hasattr(source, "to_pandas"):  # polars, Arrow and xarray
        source = source.to_pandas()
    if isinstance(source, Mapping) and all(np.ndim(cell) == 0 for cell in source.values()):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series):  # one person
        return source.to_frame().T
    if isinstance(source, pd.DataFrame):
        return source
    try:
        if isinstance(source, Mapping) or (isinstance(source, list) and _are_records(source)):
            return pd.DataFrame(source)
        array = np.asanyarray(source, dtype=object if isinstance(source, list | tuple) else None)
    except ValueError as error:
        raise DataError(f"the data do not form a table: {error}.") from None
    if array.ndim not in (1, 2):
        hint = " Use its .responses." if hasattr(source, "responses") else ""
        shape = f" of shape {array.shape}" if array.ndim else ""
        raise DataError(
            "the data must be a file path, a DataFrame or a person x item array, "
            f"not {type(source).__name__}{shape}.{hint}"
        )
    if array.ndim == 1 and any(np.ndim(cell) for cell in array[:1]):
        raise DataError("the rows of the data differ in length. Write None for a missing answer.")
    return pd.DataFrame(array if array.dtype.names else np.atleast_2d(array), copy=False)


def _are_records(rows: list[Any]) -> bool:
    return bool(rows) and isinstance(rows[0], Mapping)


def _name(column: Any, place: int, named: bool) -> str:
    if not named:
        return f"item{place + 1}"
    name = tidy(" ".join(map(str, column)) if isinstance(column, tuple) else column)
    if name in ("", f"Unnamed: {place}"):
        return f"unnamed column {place + 1}" if place else _ROW_NAMES
    return name


def _long_names(long: Any, names: list[str]) -> tuple[str, ...]:
    parts = as_list(long, "," if "," in str(long) else r"\s+")
    columns = tuple(column_named(part, names, "long") for part in parts)
    if len(columns) != 3 or len(set(columns)) != 3:
        raise DataError("long= takes three column names: the person, the item and the response.")
    return columns


def _id_column(frame: pd.DataFrame, id: Any, from_file: bool, items: list[Any]) -> str | None:
    """The column that names the persons, if any. ``id=False`` numbers them instead."""
    if id is False or (id == "False" and id not in frame):
        frame.index = pd.RangeIndex(len(frame))  # `frame` is ours, not the caller's
        return None
    if id is not None:
        return column_named(id, [*frame], "id")
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return None  # the user has set the index

    def distinct(name: str) -> bool:
        column = (as_typed(frame[name]) if from_file else frame[name]).dropna()
        return column.is_unique and 2 * len(column) > len(frame)

    names = [name for name in frame if name not in items]
    certain = [name for name in names if roles.is_id_name(name)]
    possible = [name for name in names if roles.may_be_id_name(name) and name != _ROW_NAMES]
    possible += [_ROW_NAMES] if _ROW_NAMES in frame else []
    # An ID by name is taken even if it repeats, so that the repeats are reported.
    return next(filter(distinct, certain or possible), certain[0] if certain else None)


def _ids(column: pd.Series, from_file: bool) -> pd.Index:
    ids = pd.Index(as_typed(column) if from_file else column)
    if ids.hasnans:
        raise DataError(
            f"column '{column.name}' has no ID in row {ids.isna().argmax() + 1} of the data. "
            "Fill it in, or number the persons with id=False."
        )
    for end in (ids[0], ids[-1]) if from_file else ():
        if str(end).casefold().rstrip(":") in _NOT_PERSONS:
            raise DataError(f"the row '{end}' is not a person. Delete it from the file.")
    if from_file and ids.dtype.kind == "f" and (ids % 1 == 0).all():  # SPSS has only floats
        ids = ids.astype(np.int64)
    return ids.rename(None) if column.name == _ROW_NAMES else ids


def _without_blank_rows(frame: pd.DataFrame, identified: bool, notes: list[str]) -> pd.DataFrame:
    """Without IDs only its place tells who a row is, so a blank one between others stays."""
    blank = np.arange(len(frame))
    for name in frame:
        column = frame[name].iloc[blank]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return frame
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
