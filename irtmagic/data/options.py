"""Options that name columns or list values, as Python objects or as text from a magic line."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

import pandas as pd

from irtmagic.data.cells import Value, tidy, value_of
from irtmagic.errors import DataError, alternatives, listing, suggestion


class ConvertsToPandas(Protocol):
    """A frame of polars, Arrow or xarray, none of which needs to be imported for it."""

    def to_pandas(self) -> pd.DataFrame | pd.Series: ...


type FrameLike = pd.DataFrame | pd.Series | ConvertsToPandas
type ItemsLike = str | Collection[str | int]  # names and ranges: "q1-q5, q9" or ["q1-q5", "q9"]
type ColumnLike = str | int | Literal[False]  # a column's name, or False for "there is none"
type LongLike = str | Sequence[str | int]  # the person, item and response columns
type Values = Value | Collection[Value]
type ValuesLike = Values | Mapping[str, Values]  # for all items, or by item or range
type KeyLike = (
    str | os.PathLike[str] | FrameLike | Collection[Values | None] | Mapping[str, Values | None]
)
type Omitted = Literal["missing", "wrong"]


class ReadyScoreOptions(TypedDict, total=False):
    """The options of `read_scores`, which has an `items` of its own."""

    id: ColumnLike | None
    long: LongLike | None
    missing: ValuesLike | None
    omitted: Omitted | None
    wrong: ValuesLike | None
    counts: ColumnLike | None
    format: str | None
    encoding: str | None


class ScoringOptions(ReadyScoreOptions, total=False):
    """The keywords of `read_coded`, for ``**reading: Unpack[ScoringOptions]``."""

    items: ItemsLike | None


class ReadingOptions(ScoringOptions, total=False):
    """The keywords of `read_responses`, for ``**reading: Unpack[ReadingOptions]``."""

    key: KeyLike | None
    reverse: ItemsLike | None
    labels: ValuesLike | None


def as_list(given: Any, separator: str = r"[,\s]+") -> list[Any]:
    """Turn nothing, one thing, separated text or a collection into a list."""
    if given is None:
        return []
    if isinstance(given, str):
        return [part for part in re.split(separator, given.strip()) if part]
    return list(given) if isinstance(given, Iterable) else [given]


def find(name: object, columns: Sequence[str]) -> str | None:
    """The column called `name`, in any letter case if that leaves no doubt."""
    typed = tidy(name)
    if typed in columns:
        return typed
    matches = [column for column in columns if column.casefold() == typed.casefold()]
    return matches[0] if len(matches) == 1 else None


def column_named(name: object, columns: Sequence[str], option: str) -> str:
    """As `find`, but an unknown name is an error of `option`."""
    column = find(name, columns)
    if column is None:
        hint = suggestion(name, columns) or f" The columns are {alternatives(columns)}."
        raise DataError(f"{option}= names '{name}', but there is no such column.{hint}")
    return column


def select(names: Any, columns: Sequence[str], option: str) -> list[str]:
    """Expand names and ranges such as ``A1-O5``, which follow the order of `columns`."""
    if isinstance(names, str):
        whole = "," in names or _span(names, columns)
        names = [names] if find(names, columns) else as_list(names, r"\s*,\s*" if whole else r"\s+")
    chosen = [
        column
        for name in as_list(names)
        for column in _span(str(name), columns) or [column_named(name, columns, option)]
    ]
    refuse_repeats(chosen, f"{option}= names {{}} more than once.")
    return chosen


def _span(text: str, columns: Sequence[str]) -> Sequence[str]:
    if column := find(text, columns):
        return [column]
    for dash in re.finditer("[-–:]", text):
        first, last = find(text[: dash.start()], columns), find(text[dash.end() :], columns)
        if first and last:
            columns = _by_number(first, last, columns)
            if columns.index(first) > columns.index(last):
                raise DataError(f"the range '{text}' runs backwards: '{last}' comes first.")
            return columns[columns.index(first) : columns.index(last) + 1]
    return []


def _by_number(first: str, last: str, columns: Sequence[str]) -> Sequence[str]:
    """The order for a range, where sorting as text has put item10 between item1 and item2."""
    series = [name for name in columns if shape(name) == shape(first)]
    numeric = sorted(series, key=natural)
    if last not in series or series != sorted(series) or series == numeric:
        return columns
    if (first, last) == (series[0], series[-1]):
        raise DataError(
            f"the columns are sorted as text ({listing(series, 4)}), so '{first}-{last}' could "
            f"mean all of them or those up to '{last}'. Write '{numeric[0]}-{numeric[-1]}' for "
            "all, or list the items."
        )
    return numeric


def shape(name: str) -> str:
    """What the names of a numbered series share: ``q#`` for ``q1`` and ``q12``."""
    return re.sub(r"\d+", "#", name)


def natural(name: str) -> list[Any]:
    """A sort key that puts ``q2`` before ``q10``."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def values_by_item(given: Any, columns: Sequence[str], option: str) -> dict[str, list[Value]]:
    """Read one list of values for all columns, or a dict of lists by item or range."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(columns, _values(given, option))
    lists: dict[str, list[Value]] = {column: [] for column in columns}
    for names, values in given.items():
        lists |= dict.fromkeys(select(names, columns, option), _values(values, option))
    return lists


def _values(given: Any, option: str) -> list[Value]:
    spaced_numbers = isinstance(given, str) and re.fullmatch(r"[-\d\s]+", given)
    values = [value_of(part) for part in as_list(given, r"\s+" if spaced_numbers else ",")]
    if option == "labels" and None in values:
        raise DataError("labels= includes a blank or NA, which always means no answer.")
    return [value for value in values if value is not None]


def refuse_repeats(names: pd.Index | list[str], message: str) -> None:
    """Raise `message`, with the repeated names in its ``{}``, if there are any."""
    names = pd.Index(names, dtype=object) if isinstance(names, list) else names
    if not names.is_unique:
        raise DataError(message.replace("{}", listing(names[names.duplicated()].unique()), 1))
