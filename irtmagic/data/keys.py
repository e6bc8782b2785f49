"""Read an answer key, and check that it belongs to the answers."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from irtmagic.data.cells import Value, fold, ordered, value_of
from irtmagic.data.coding import is_double_mark
from irtmagic.data.options import as_list, column_named, find, refuse_repeats
from irtmagic.data.scales import refuse_strays
from irtmagic.data.sources import read_text_cells
from irtmagic.errors import DataError, listing

_KEY_COLUMNS = ("key", "answer", "correct", "correct answer", "right")


def read_key(key: Any, columns: Sequence[str], items: Sequence[str]) -> dict[str, Any]:
    """Return the key's entries by column. A key without names follows the order of `items`."""
    if isinstance(key, os.PathLike) or (
        isinstance(key, str) and re.search(r"\.[A-Za-z]+(!.+)?$", key)
    ):
        key = read_text_cells(key)
    if hasattr(key, "to_pandas"):
        key = key.to_pandas()
    if isinstance(key, pd.DataFrame):
        key = _entries(key, columns)
    if isinstance(key, Mapping) or _is_named(key):
        pairs = list(key.items())
        names = [column_named(name, columns, "key") for name, _ in pairs]
        refuse_repeats(names, "the key lists {} more than once.")
        entries = [entry for _, entry in pairs]
    else:
        names, entries = list(items), as_list(key)
        if isinstance(key, str) and len(entries) == 1 < len(items):  # "ABDC"
            entries = list(entries[0])
        if len(entries) != len(items):
            raise DataError(
                f"the key has {len(entries)} answers for {len(items)} items ({listing(items)}). "
                "Give one for each item, or give them by name: key={'item': 'answer'}."
            )
    pairs = list(zip(names, entries, strict=True))
    return {name: entry for name, entry in pairs if _answers(entry)}  # a blank is no key


def _answers(entry: Any) -> list[Value]:
    values = map(value_of, as_list(entry, r"[|/,;]| or "))
    return [value for value in values if value is not None]


def _is_named(key: Any) -> bool:
    return isinstance(key, pd.Series) and not key.index.equals(pd.RangeIndex(len(key)))


def _entries(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Take the key from one row under the items' names, or from a column beside them."""
    if len(table) == 1 and not find(table.iat[0, 0], columns):
        row = table.iloc[0]
        labelled = _is_named(row) and not find(row.index[0], columns)  # "id", then the items
        return row.iloc[1:] if labelled else row
    if table.shape[1] == 1:
        return table.iloc[:, 0]
    headed = [name for name in table if str(name).casefold() in _KEY_COLUMNS]
    if len(headed) != 1 and table.shape[1] > 2:
        raise DataError(
            f"the key's table has the columns {listing(table)}. Put the items in the first "
            "column, and call the column of right answers 'key'."
        )
    answers = headed[0] if len(headed) == 1 else table.columns[1]
    others = [name for name in table if name != answers]
    names = max(others, key=lambda name: sum(bool(find(v, columns)) for v in table[name]))
    return table.set_index(names)[answers]


def right_answers(
    entries: Mapping[str, Any], seen: Mapping[str, list[Value]]
) -> tuple[dict[str, list[Value]], list[Value]]:
    """Return the right answers by item, and all the options, given the answers `seen` by item."""
    options = {fold(value): value for values in seen.values() for value in values}
    kinds = {_kind(value) for value in options}
    keys = {}
    for name, values in seen.items():
        entry = entries[name]
        whole = value_of(entry) if isinstance(entry, str) else None
        # "1/2" is one answer if somebody gave it.
        keys[name] = [whole] if whole is not None and fold(whole) in options else _answers(entry)
        for answer in keys[name]:
            if values and _kind(answer) not in kinds:
                raise DataError(
                    f"the key for item '{name}' is {answer!r}, but its answers are "
                    f"{listing(values)}. Several right answers are written 'A|C'."
                )
        _refuse_marks(name, values, keys[name])

    # Numbered options run from 0 or 1; answers that persons worked out can be any number.
    if all(answer in range(7) for key in keys.values() for answer in key):
        numbers = {name: [v for v in values if isinstance(v, int)] for name, values in seen.items()}
        refuse_strays(numbers, "Otherwise correct it.")
    # Answers that persons typed are theirs, and have no end: any that is not right is wrong.
    chosen = all(len(str(value)) <= 2 for value in options)
    return keys, ordered(options.values()) if chosen else []


def _kind(value: Value) -> str:
    if isinstance(value, str):
        return "letter" if len(value) == 1 else "word"
    return "number"


def _refuse_marks(name: str, values: list[Value], key: list[Value]) -> None:
    """A scanner's ``*`` or a 9 among letters is not an option, and might not be a wrong one."""
    kinds = {_kind(answer) for answer in key}
    for value in values:
        mark = isinstance(value, str) and not re.search(r"[^\W_]", value)
        foreign = kinds in ({"letter"}, {"number"}) and _kind(value) not in kinds
        double = is_double_mark(value, key)  # and so a wrong answer
        if (mark or (foreign and not double)) and value not in key:
            raise DataError(
                f"item '{name}' has the value {value!r}, which is not an option like its key "
                f"{key[0]!r}. Count it as no answer with missing={value!r} or as a wrong one "
                f"with wrong={value!r}, or correct it."
            )
