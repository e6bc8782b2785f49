"""Any source as a table with one row per person, before it is known which columns are items."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles, strings
from irtmagic.data.cells import Cells, as_typed, tidy, value_of
from irtmagic.data.coding import Coding
from irtmagic.data.options import (
    ColumnLike,
    FrameLike,
    ItemsLike,
    LongLike,
    as_list,
    column_named,
    find,
    refuse_repeats,
    select,
)
from irtmagic.data.persons import (
    ROW_NAMES,
    id_column,
    read_ids,
    without_blank_rows,
    without_margins,
)
from irtmagic.data.reshaping import read_counts, widen
from irtmagic.data.sources import TextOptions, read_source
from irtmagic.errors import DataError, listing

SMALL = 10**6  # cells


@runtime_checkable
class CodedAnswers(Protocol):
    """A source that was coded before, as `Responses` were, and can give its answers back."""

    @property
    def coding(self) -> Coding: ...
    @property
    def extra(self) -> pd.DataFrame: ...
    @property
    def source_notes(self) -> tuple[str, ...]: ...
    def original_answers(self) -> dict[str, Cells]: ...


@dataclass(frozen=True, eq=False, repr=False)
class RawTable:
    """Data that have been read but not judged. `read_responses` takes it in place of a source."""

    columns: tuple[str, ...]  # what a spec may name and count positions in; never the ID
    frame: pd.DataFrame  # the columns as they came, indexed by person
    answers: dict[str, Cells] = field(default_factory=dict)  # items that are not in `frame`
    chosen: bool = False  # the user, or long form, has said that `columns` are all items
    named: bool = True  # False where item1, item2, ... are our names, not the user's
    is_text: bool = False  # the cells are a file's text, which may spell numbers
    counted: bool = False  # it is settled that each row is one person
    repeated: dict[str, str] = field(default_factory=dict)  # 'x (2)' is the second column 'x'
    id: str | None = None
    long: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    responses: CodedAnswers | None = None  # the source, if it was already coded
    known: Coding | None = None  # that of items which were calibrated before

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
        """The columns of a small table of one type, where making each a Series would dominate."""
        kinds = set(self.frame.dtypes) if self.frame.size <= SMALL else set()
        plain = len(kinds) == 1 and all(
            isinstance(k, np.dtype) and k.kind in "biufO" for k in kinds
        )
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

    def without(self, items: Sequence[str]) -> pd.DataFrame:
        """A copy of every column but the `items`."""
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

    def __repr__(self) -> str:
        return f"<RawTable: {len(self.frame):,} persons; columns {listing(self.columns)}>"


type DataLike = (
    str
    | os.PathLike[str]
    | FrameLike
    | np.ndarray
    | Sequence[object]  # rows, records, or one person's answers
    | Mapping[str, object]  # columns, or one person's answers
    | RawTable
    | CodedAnswers  # Responses
)


def open_table(
    source: DataLike,
    *,
    id: ColumnLike | None = None,
    long: LongLike | None = None,
    items: ItemsLike | None = None,
    counts: ColumnLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    like: Coding | None = None,
) -> RawTable:
    """Read `source` once, so that a spec can be parsed against its `.columns`.

    Parameters
    ----------
    source : path, DataFrame (pandas or polars), array, nested list, RawTable or Responses
        A row per person and a column per item, unless the data are long.
    id, long, items, counts, format, encoding : optional
        As for `read_responses`. With `items`, `.columns` are those alone.
    like : dict, optional
        A calibration's coding, whose ID or long columns are used if these data have them.

    Returns
    -------
    RawTable
        The data with a row per person, which `read_responses` takes in place of `source`.

    Examples
    --------
    >>> table = open_table({"id": ["ann", "bob"], "age": [31, 45], "q1": [0, 1], "q2": [1, 0]})
    >>> table.columns, table.likely_items
    (('age', 'q1', 'q2'), ('q1', 'q2'))
    """
    text = TextOptions(format, encoding)
    if isinstance(source, CodedAnswers):
        source = _coded_table(source)
    if isinstance(source, RawTable):
        table = source
        if (id and not find(id, [table.id or ""])) or (long and not table.long):
            raise DataError("these data are already read: give id= and long= with the source.")
        text.refuse("these data are already read")
    else:
        table = _raw_table(source, id, long, items, text, like)
    if counts is not None:
        table = _counted(table, counts)
    return _unrepeated(table, like) if items is None else _chosen(table, items)


def _chosen(table: RawTable, items: Any) -> RawTable:
    shared = list(dict.fromkeys(table.repeated.values()))
    columns = select(items, [*table.columns, *shared], "items")
    spanned = [name for name in columns if roles.never_an_item(name) or name in table.repeated]
    if spanned:
        # Those that are named, and not just within a range.
        named = {find(name, spanned) for name in [*as_list(items), *as_list(items, r"\s*,\s*")]}
        spanned = [name for name in spanned if name not in named]
    _refuse_shared(table, [name for name in columns if name in shared])
    columns = [name for name in columns if name not in spanned]
    _refuse_shared(table, [name for name in spanned if _may_be_item(table, name, columns)])
    if not columns:
        raise DataError("items= names no column.")
    limits.check_size(len(table.frame), len(columns))
    return replace(table, columns=tuple(columns), chosen=True)


def _unrepeated(table: RawTable, like: Coding | None) -> RawTable:
    """Set aside the columns that share a name, provided that they cannot be items."""
    if table.chosen or not table.repeated:
        return table
    known = like["items"] if like else {}
    aside = [name for name in table.columns if name in table.repeated and name not in known]
    rest = replace(table, columns=tuple(name for name in table.columns if name not in aside))
    if like:
        needed = [name for name in aside if find(table.repeated[name], [*known, like["id"] or ""])]
    else:
        needed = [name for name in aside if _may_be_item(table, name, rest.likely_items)]
    _refuse_shared(table, needed)
    return rest


def _may_be_item(table: RawTable, column: str, items: Sequence[str]) -> bool:
    """Whether a column that shares its name could be the ID, or one more of the `items`."""
    name = table.repeated.get(column, column)
    if roles.is_id_name(name):
        return True
    if not isinstance(value_of(name), str):  # Canvas heads each item's points with their maximum
        return not items or not all(isinstance(value_of(item), str) for item in items)
    numbered = any(re.search(r"\d", item) for item in items)
    return bool(re.search(r"\d", name)) or not (numbered or roles.is_covariate(name))


def _refuse_shared(table: RawTable, columns: Sequence[str]) -> None:
    shared = {*table.repeated.values()}
    names = [name for column in columns if (name := table.repeated.get(column, column)) in shared]
    if names:
        raise DataError(
            f"more than one column is called {listing(dict.fromkeys(names))}. Give each its own "
            f"name, or list the items one by one with items=, where these are '{names[0]} (1)', "
            f"'{names[0]} (2)' and so on."
        )


def _counted(table: RawTable, counts: Any) -> RawTable:
    """Repeat each row for the persons that it stands for. False says that each is one person."""
    if counts is False or (counts == "False" and counts not in table.frame):
        return replace(table, counted=True)
    if table.counted:
        raise DataError("these data are already read: give counts= with the source.")
    name = column_named(counts, [*table.frame], "counts")
    repeats = read_counts(table.frame, name)
    limits.check_cells(int(repeats.sum()), len(table.answers))
    rows = np.repeat(np.arange(len(repeats)), repeats)
    frame = table.frame.take(rows).reset_index(drop=True)
    if "pattern" not in frame:  # the row that each person came from
        origins = pd.Series(table.frame.index.to_flat_index().take(rows))
        frame["pattern"] = origins.astype(str).astype("category") if table.is_text else origins
    return replace(
        table,
        columns=tuple(column for column in table.columns if column != name),
        frame=frame,
        answers={item: replace(c, codes=c.codes[rows]) for item, c in table.answers.items()},
        counted=True,
        notes=(*table.notes, f"By '{name}', {len(repeats):,} rows are {len(rows):,} persons."),
    )


def _coded_table(responses: CodedAnswers) -> RawTable:
    answers = responses.original_answers()
    coding = responses.coding
    return RawTable(
        tuple(answers),
        responses.extra,
        answers,
        chosen=True,
        counted=True,
        id=coding["id"],
        long=tuple(coding["long"]) if coding["long"] else None,
        notes=responses.source_notes,
        responses=responses,
    )


def _raw_table(
    source: Any, id: Any, long: Any, items: Any, text: TextOptions, like: Coding | None
) -> RawTable:
    check = partial(_check_size, long=long is not None, chosen=items is not None)
    contents, is_text = read_source(source, check, text)
    frame, notes, cut = contents.frame, list(contents.notes), contents.items
    check(len(frame), frame.columns)
    if frame.empty:
        raise DataError("the data are empty: they need a row for each person.")

    given, known = frame.columns.tolist(), like["items"] if like else {}
    named = any(not isinstance(name, Real) or name != place for place, name in enumerate(given))
    if isinstance(source, pd.DataFrame | pd.Series | Mapping):  # 0, 1, ... may be the items' names
        named = named or all(str(name) in known for name in given)
    names, repeated = _unique([_name(column, place, named) for place, column in enumerate(given)])
    frame = frame.set_axis(pd.Index(names, dtype=object), axis=1)

    if id is False or (id == "False" and id not in names):
        id, frame = False, frame.reset_index(drop=True)
    if like and long is None and like["long"] and set(like["long"]) <= set(names):
        long = like["long"]
    long = roles.long_columns(names) if long is None else _long_names(long, names)
    packed = None if long or cut else strings.string_column(frame)
    if packed and not (named and any(find(name, [packed]) for name in [*as_list(items), *known])):
        frame, cut = strings.split_column(frame, packed)
        notes.append(f"Response strings: each of their {len(cut)} characters is an item.")
    if like and id is None and like["id"] in frame.columns and like["id"] not in cut:
        id = like["id"] if named or len(names) > len(known) else None
    if not long:
        frame = without_margins(frame, id, is_text, notes)
    taken = [*as_list(items), *cut, *(known if named or len(names) <= len(known) else ())]
    id = None if long else id_column(frame, id, is_text, taken, named)
    if is_text:
        frame = without_blank_rows(frame, identified=bool(long or id), notes=notes)
    if id == "item1" and not named:
        notes.append("The first column is the ID, so the items start at 'item2'.")
    common: dict[str, Any] = {"named": named and not cut, "is_text": is_text, "long": long}
    common["id"] = long[0] if long else id
    if long:
        person, item, response = long
        answers, others = widen(frame, person, item, response, is_text)
        notes.append(
            f"Long form: persons in '{person}', items in '{item}', answers in '{response}'."
        )
        if unused := [name for name in names if name not in (*long, *others, ROW_NAMES)]:
            notes.append(f"Left out, as they vary within a person: {listing(unused)}.")
        return RawTable(tuple(answers), others, answers, chosen=True, notes=tuple(notes), **common)

    if id:
        frame = frame.drop(columns=id).set_axis(read_ids(frame[id], is_text))
    refuse_repeats(
        frame.index,
        "more than one row has the ID {}. Give each person one row and their own ID. If rows are "
        "single answers, use long=(person, item, response); if the IDs do not matter, id=False.",
    )
    columns = tuple(name for name in cut or frame if name not in (ROW_NAMES, id))
    return RawTable(
        columns, frame, chosen=bool(cut), repeated=repeated, notes=tuple(notes), **common
    )


def _unique(names: list[str]) -> tuple[list[str], dict[str, str]]:
    """Number the columns that share a name. Return all names, and what the numbered ones were."""
    sizes, so_far = Counter(names), Counter[str]()
    unique, repeated = [], {}
    for name in names:
        so_far[name] += 1
        unique.append(f"{name} ({so_far[name]})" if sizes[name] > 1 else name)
        if sizes[name] > 1:
            repeated[unique[-1]] = name
    refuse_repeats(unique, "more than one column is called {}. Give each its own name.")
    return unique, repeated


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
