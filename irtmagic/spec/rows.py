"""Which item each row of a Q-matrix belongs to."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from irtmagic.spec.names import ItemNames, fold
from irtmagic.spec.source import Token

type Key = tuple[str, ...]
_REMEDY = "Start each row with its item's name, or remove the labels to match rows by position."


def rows_by_name(labels: Sequence[Token], items: ItemNames) -> list[int] | None:
    """Each row's item, if any label is an item's name. Then all must be."""
    if all(items.find(label.text) is None for label in labels):
        return None
    order: list[int] = []
    for label in labels:
        if (item := items.index(label)) in order:
            raise label.error(f"the item '{label.text}' has two rows. Keep one.")
        order.append(item)
    return order


def rows_without_names(labels: Sequence[Token], items: ItemNames) -> tuple[list[int], str]:
    """Each row's item, and a note that says how. There is a row for each, but none has its name.

    ``Item 9`` and ``9`` are the item ``E9``. Other labels go by position, unless they show that the
    rows are in another order than the data's columns.
    """
    texts, in_place = [label.text for label in labels], list(range(len(items)))
    if not any(texts):
        note = "The Q-matrix's rows have no names, so they were matched to the items by position."
        return in_place, note
    opening = (
        f"The Q-matrix's rows ('{texts[0]}', ...) do not name the data's items "
        f"('{items.names[0]}', ...), so they were matched"
    )
    rows, columns = _distinctive(texts), _distinctive(items.names)
    order = _paired(rows, columns) or _paired(_numbers(rows), _numbers(columns))
    if order and order != in_place:
        row = next(row for row in in_place if order[row] != row)
        text, name = texts[row], items.names[order[row]]
        # Numbers that may only count rows or columns agree with the names' only if those count too.
        bare = all(map(str.isdecimal, texts)) and _counts(sorted(rows, key=_natural))
        if (_counts(rows) or bare) and not _counts(_numbers(columns)):
            raise labels[row].error(
                f"'{text}' could be the item '{name}' or a position, and the data's columns are "
                f"not in the order of their numbers. {_REMEDY}"
            )
        return order, f"{opening} by what the names share: '{text}' is '{name}'."
    if not order and not _counts(rows) and (odd := _misplaced(rows, columns)) is not None:
        raise labels[odd].error(
            f"there is no item '{texts[odd]}', and the labels show that the rows are not in the "
            f"order of the data's items ('{items.names[0]}', ...). {_REMEDY}"
        )
    return in_place, f"{opening} to the items by position."


def _distinctive(names: Sequence[str]) -> list[Key]:
    """Each name's words and numbers, less those that all the names open or close with."""
    keys = [tuple(re.findall(r"[^\W\d_]+|[1-9]\d*|0(?!\d)", fold(name))) for name in names]
    while all(len(key) > 1 and key[0] == keys[0][0] for key in keys):
        keys = [key[1:] for key in keys]
    while all(len(key) > 1 and key[-1] == keys[0][-1] for key in keys):
        keys = [key[:-1] for key in keys]
    return keys


def _numbers(keys: list[Key]) -> list[Key]:
    return [tuple(filter(str.isdecimal, key)) for key in keys]


def _natural(key: Key) -> list[tuple[int, str]]:
    """Sorts 9 before 10."""
    return [(len(part), part) for part in key]


def _counts(keys: list[Key]) -> bool:
    return any(keys == [(str(n),) for n in range(start, start + len(keys))] for start in (0, 1))


def _paired(rows: list[Key], columns: list[Key]) -> list[int] | None:
    places = {key: place for place, key in enumerate(columns)}
    one_each = len(places) == len(columns) and all(places) and set(rows) == set(places)
    return [places[key] for key in rows] if one_each else None


def _misplaced(rows: list[Key], columns: list[Key]) -> int | None:
    """A row whose number falls within its series, or whose label is more like another item's."""
    names = [" ".join(key) for key in columns]
    latest: dict[Key, Key] = {}
    for row, (key, number) in enumerate(zip(rows, _numbers(rows), strict=True)):
        if number:
            series = key[: key.index(number[0])]
            falls = _natural(number) < _natural(latest.get(series, ()))
            if falls or (key != columns[row] and key in columns):
                return row
            latest[series] = number
        elif get_close_matches(" ".join(key), names, 1) not in ([], [names[row]]):
            return row
    return None
