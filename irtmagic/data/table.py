"""Any source as a table with one row per person, before it is known which columns are items."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import Cells, as_typed, tidy
from irtmagic.data.coding import Coding
from irtmagic.data.files import holds_text, read_file
from irtmagic.data.frames import as_frame
from irtmagic.data.long import widen
from irtmagic.data.options import as_list, column_named, find, refuse_repeats, select
from irtmagic.data.persons import ROW_NAMES, id_column, read_ids, without_blank_rows
from irtmagic.data.responses import Responses
from irtmagic.errors import DataError, listing

SMALL = 10**6  # cells


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Data that have been read but not judged. `read_responses` takes it in place of a source."""

    columns: tuple[str, ...]  # what a spec may name and count positions in; never the ID
    frame: pd.DataFrame  # the columns as they came, indexed by person
    answers: dict[str, Cells] = field(default_factory=dict)  # items that are not in `frame`
    chosen: bool = False  # the user, or long form, has said that `columns` are all items
    named: bool = True  # False where item1, item2, ... are our names, not the user's
    is_text: bool = False  # the cells are a file's text, which may spell numbers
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
        return (self.columns, ()) if self.chosen else roles.sort_columns(self.frame, self.columns)

    @cached_property
    def _numbers(self) -> dict[str, np.ndarray]:
        """The columns of a small table of numbers, where making a Series of each would dominate."""
        kinds = set(self.frame.dtypes) if self.frame.size <= SMALL else set()
        plain = len(kinds) == 1 and all(isinstance(k, np.dtype) and k.kind in "biuf" for k in kinds)
        return (
            dict(zip(self.frame.columns.tolist(), self.frame.to_numpy().T, strict=True))
            if plain
            else {}
        )

    def cells(self, name: str) -> Cells:
        """The answers in one column."""
        if name in self.answers:
            return self.answers[name]
        numbers = self._numbers.get(name)
        return Cells.of(self.frame[name]) if numbers is None else Cells.of_array(name, numbers)

    def _without(self, items: Sequence[str]) -> pd.DataFrame:
        """A copy of every other column."""
        used = set(items)
        others = {
            name: as_typed(self.frame[name]) if self.is_text else self.frame[name]
            for name in self.frame.columns.tolist()
            if name not in used
        }
        for name, cells in self.answers.items():
            if name not in used:
                values = cells.spread(cells.values, None, object)
                others[name] = pd.Series(values.tolist(), self.frame.index)
        return pd.DataFrame(others, index=self.frame.index, copy=True)

    def coded(
        self, coding: Coding, answers: dict[str, Cells], scores: np.ndarray, used: Sequence[str]
    ) -> Responses:
        """Join the `scores` made from the columns `used` with this table's persons."""
        items = coding["items"].items()
        raw = {name: answers[name] for name, item in items if item["key"] or item["dropped"]}
        scores, index = np.ascontiguousarray(scores), self.frame.index.copy()
        return Responses(scores, index, self._without(used), coding, self.notes, raw)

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
    if spanned := [name for name in columns if roles.never_an_item(name)]:
        named = {find(name, spanned) for name in as_list(items)}  # and not just within a range
        columns = [name for name in columns if name in named or name not in spanned]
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
    if isinstance(source, str | os.PathLike):
        (frame, notes), is_text = read_file(source, check), holds_text(source)
    else:
        frame, notes, is_text = as_frame(source), [], False
    check(len(frame), frame.columns)
    if frame.empty:
        raise DataError("the data are empty: they need a row for each person.")

    given = frame.columns.tolist()
    named = any(not isinstance(name, Real) or name != place for place, name in enumerate(given))
    names = [_name(column, place, named) for place, column in enumerate(given)]
    refuse_repeats(names, "more than one column is called {}. Give each its own name.")
    frame = frame.set_axis(pd.Index(names, dtype=object), axis=1)

    if id is False or (id == "False" and id not in names):
        id, frame = False, frame.reset_index(drop=True)
    if like and id is None and like["id"] in names:
        id = like["id"]
    if like and long is None and like["long"] and set(like["long"]) <= set(names):
        long = like["long"]
    long = roles.long_columns(names) if long is None else _long_names(long, names)
    id = (
        None
        if long
        else id_column(frame, id, is_text, [*as_list(items), *(like["items"] if like else ())])
    )
    if is_text:
        frame = without_blank_rows(frame, identified=bool(long or id), notes=notes)
    common: dict[str, Any] = {"named": named, "is_text": is_text, "long": long}
    common["id"] = long[0] if long else id
    if long:
        person, item, response = long
        answers, others = widen(frame, person, item, response, is_text)
        notes.append(
            f"Long form: persons in '{person}', items in '{item}', answers in '{response}'."
        )
        if unused := [name for name in names if name not in (*long, *others, ROW_NAMES)]:
            notes.append(f"Left out, as they vary within a person: {listing(unused)}.")
        return Table(tuple(answers), others, answers, chosen=True, notes=tuple(notes), **common)

    if id:
        frame = frame.drop(columns=id).set_axis(read_ids(frame[id], is_text))
    refuse_repeats(
        frame.index,
        "more than one row has the ID {}. Give each person one row and their own ID. If rows are "
        "single answers, use long=(person, item, response); if the IDs do not matter, id=False.",
    )
    columns = tuple(name for name in frame if name != ROW_NAMES)
    return Table(columns, frame, notes=tuple(notes), **common)


def _check_size(rows: int, names: Sequence[Any], *, long: bool, chosen: bool) -> None:
    limits.check_cells(rows, len(names))
    few = len(names) <= limits.OTHER_COLUMNS
    if not (long or (few and rows > limits.PERSONS and roles.long_columns([*map(str, names)]))):
        limits.check_size(rows, 0 if chosen else len(names), spare=limits.OTHER_COLUMNS)


def _name(column: Any, place: int, named: bool) -> str:
    if not named:
        return f"item{place + 1}"
    name = tidy(" ".join(map(str, column)) if isinstance(column, tuple) else column)
    if name in ("", f"Unnamed: {place}"):
        return f"unnamed column {place + 1}" if place else ROW_NAMES
    return name


def _long_names(long: Any, names: list[str]) -> tuple[str, ...]:
    parts = as_list(long, "," if "," in str(long) else r"\s+")
    columns = tuple(column_named(part, names, "long") for part in parts)
    if len(columns) != 3 or len(set(columns)) != 3:
        raise DataError("long= takes three column names: the person, the item and the response.")
    return columns
