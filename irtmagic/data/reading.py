"""The three ways in: data to calibrate, new persons for a calibration, and ready-made scores."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value
from irtmagic.data.coding import KEYED, Coding, encode, item_coding
from irtmagic.data.keys import read_key, right_answers
from irtmagic.data.options import find, select, values_by_item
from irtmagic.data.responses import Responses
from irtmagic.data.scales import find_scales
from irtmagic.data.table import Table, open_table
from irtmagic.errors import DataError, listing

_ID_LIKE = 8  # from this many persons, a column in which no two agree is no item


def read_responses(
    source: Any,
    *,
    items: Any = None,
    id: Any = None,
    long: Any = None,
    key: Any = None,
    missing: Any = None,
    reverse: Any = None,
    labels: Any = None,
    omitted: str | None = None,
) -> Responses:
    """Read answers and code them as item scores 0..C-1.

    >>> read_responses("survey.csv", items="A1-O5", missing=99, reverse=["A1", "C4"])

    Parameters
    ----------
    source : path, DataFrame (pandas or polars), array, nested list, Table or Responses
        A row per person and a column per item, unless the data are long.
    items : list of str, optional
        The item columns; ``"A1-O5"`` is a range in column order. By default they are recognised,
        and a column that could be something else is an error.
    id : str or False, optional
        The column of IDs, if it is not recognised. False numbers the persons.
    long : (str, str, str), optional
        The person, item and response columns of data with one row per answer.
    key : dict, list, str, DataFrame or path, optional
        The right answers, by item name or in item order. ``"A|C"`` accepts either.
    missing : value, list or dict by item, optional
        Codes that mean no answer, such as 99.
    reverse : list of str, optional
        Items whose categories run from high to low.
    labels : list or dict by item, optional
        The categories from lowest to highest, such as ``["no", "perhaps", "yes"]``.
    omitted : {"missing", "wrong"}, optional
        What a blank in a keyed item counts as; by default "missing".

    Raises
    ------
    DataError
        If the data cannot be read, are ambiguous, or are not item scores.
    """
    table = open_table(source, id=id, long=long, items=items)
    every = list(dict.fromkeys([*table.answers, *table.frame.columns]))
    if table.responses is None:
        coding, answers = _calibrate(table, every, key, missing, labels, omitted)
    elif any(option is not None for option in (key, missing, labels, omitted)):
        raise DataError(
            "these responses are already scored: give key=, missing=, labels= and omitted= "
            "with the original data."
        )
    elif reverse is None and table.columns == tuple(table.responses.coding["items"]):
        return table.responses
    else:
        coding = deepcopy(table.responses.coding)
        coding["items"] = {name: coding["items"][name] for name in table.columns}
        answers = {name: table.cells(name) for name in table.columns}

    for name in select(reverse, every, "reverse"):
        if item := coding["items"].get(name):
            item["labels"], item["reversed"] = item["labels"][::-1], not item["reversed"]

    scores = encode(coding, answers, len(table.frame))
    # As unsigned bytes, -1 is the largest value and so never the lowest score.
    varies = scores.view(np.uint8).min(axis=0) < scores.max(axis=0)
    if not varies.any():
        raise DataError(
            f"no item has two different scores ({listing(answers)}), so there is nothing to fit. "
            "Each row must be a person and each column an item."
        )
    for item, kept in zip(coding["items"].values(), varies, strict=True):
        item["dropped"] = not kept
    return _responses(table, coding, answers, scores[:, varies], list(answers), [])


def _calibrate(
    table: Table, every: list[str], key: Any, missing: Any, labels: Any, omitted: str | None
) -> tuple[Coding, dict[str, Cells]]:
    """Decide which columns are items and what their answers mean."""
    if key is None and omitted is not None:
        raise DataError("omitted= says how a key scores blanks, so it needs key=.")
    entries = {} if key is None else _key_entries(key, table, every)
    names = _item_columns(table, entries)
    answers = {name: table.cells(name) for name in names}
    codes = values_by_item(missing, every, "missing")

    seen = {name: answers[name].seen(codes[name]) for name in names if name in entries}
    keys, options = right_answers(entries, seen)
    others = {name: cells for name, cells in answers.items() if name not in keys}
    if keys and others and not table.chosen and any(isinstance(value, int) for value in options):
        raise DataError(
            f"the key has no answer for {listing(others)}. Add it, or name the items with items=; "
            "an item named there that has no key is taken as already scored."
        )
    scales = find_scales(others, values_by_item(labels, every, "labels"), codes)
    for name, scale in scales.items():
        if not table.chosen and len(scale) == len(table.frame) >= _ID_LIKE:
            raise DataError(
                f"column '{name}' is different for every person, like an ID. "
                f"Use id='{name}', or name the item columns with items=."
            )
    coding: Coding = {
        "items": {
            name: item_coding(scales.get(name, KEYED[:]), codes[name][:], keys.get(name, []))
            for name in names
        },
        "options": options,
        "omitted": _omitted_rule(omitted, "missing"),
        "id": table.id,
        "long": list(table.long) if table.long else None,
    }
    return coding, answers


def _key_entries(key: Any, table: Table, every: list[str]) -> dict[str, Any]:
    entries = read_key(key, every, table.likely_items)
    if not any(name in entries for name in table.columns):
        raise DataError(f"the key names none of the items {listing(table.columns)}.")
    return entries


def _item_columns(table: Table, keyed: Mapping[str, Any]) -> list[str]:
    likely = {*table.likely_items, *keyed}
    names = [name for name in table.columns if name in likely]
    if doubtful := [name for name in table.doubtful if name not in keyed]:
        start = table.columns.index(names[0]) if names else 0
        run = len(names) > 2 and list(table.columns[start : start + len(names)]) == names
        example = f", such as items='{names[0]}-{names[-1]}'" if run else ""
        raise DataError(
            f"cannot tell whether {listing(doubtful)} should be fitted, as the other columns have "
            f"other names or values. Name the item columns with items={example}."
        )
    if not names:
        raise DataError(
            f"none of the columns {listing(table.columns)} looks like an item. Name the items "
            "with items=, or use long=(person, item, response) if each row is one answer."
        )
    limits.check_size(len(table.frame), len(names))
    return names


def _omitted_rule(omitted: str | None, default: str) -> str:
    if omitted not in (None, "missing", "wrong"):
        raise DataError(f"omitted= is 'missing' or 'wrong', not {omitted!r}.")
    return omitted or default


def read_coded(
    source: Any,
    coding: Coding,
    *,
    items: Any = None,
    id: Any = None,
    long: Any = None,
    missing: Any = None,
    omitted: str | None = None,
) -> Responses:
    """Code new persons by a calibration's `coding`, whichever answers occur among them.

    Columns are matched by name, in any order; an array's by position. The options are those of
    `read_responses`, and `missing` adds to the calibration's codes.
    """
    table = open_table(source, id=id, long=long, items=items, like=coding)
    coding = deepcopy(coding)
    coding["omitted"] = _omitted_rule(omitted, coding["omitted"])
    for name, codes in values_by_item(missing, list(coding["items"]), "missing").items():
        coding["items"][name]["missing"] = [*coding["items"][name]["missing"], *codes]
    return _apply(table, coding, by_position=not table.named)


def read_scores(source: Any, items: Sequence[str], categories: Any, **reading: Any) -> Responses:
    """Read scores that are already 0..C-1, for an item bank that has no calibration data.

    `categories` is C, for all `items` or for each. Columns are matched by name, or by position
    for an array or where no name matches. `reading` may hold `id` and `long`.
    """
    table = open_table(source.frame if isinstance(source, Responses) else source, **reading)
    counts = np.broadcast_to(categories, len(items))
    scales: list[list[Value]] = [list(range(count)) for count in counts]
    coding: Coding = {
        "items": {str(n): item_coding(s, [], []) for n, s in zip(items, scales, strict=True)},
        "options": [],
        "omitted": "missing",
        "id": table.id,
        "long": list(table.long) if table.long else None,
    }
    nameless = not any(find(name, table.columns) for name in items)
    return _apply(table, coding, by_position=nameless or not table.named)


def _apply(table: Table, coding: Coding, by_position: bool) -> Responses:
    every = list(coding["items"])
    kept = [name for name in every if not coding["items"][name]["dropped"]]
    notes = []
    if by_position:
        given = table.likely_items if table.named else table.columns
        if len(given) not in (len(every), len(kept)):
            raise DataError(
                f"the data have {len(given)} item columns for {len(kept)} items, and their names "
                f"do not say which is which. Name them as the items are: {listing(kept)}."
            )
        columns = dict(zip(every if len(given) == len(every) else kept, given, strict=True))
        if table.named:
            notes.append("No column has an item's name, so they were matched by position.")
    else:
        free = [name for name in table.columns if name not in coding["items"]]
        found = {name: name if name in table.columns else find(name, free) for name in every}
        columns = {name: column for name, column in found.items() if column}

    absent = [name for name in kept if name not in columns]
    if absent == kept:
        raise DataError(
            f"none of the columns {listing(table.columns)} is one of the items {listing(kept)}. "
            "Rename them, or pass an array to match by position."
        )
    if absent:
        notes.append(f"Not in these data, so counted as unanswered: {listing(absent, 30)}.")
    nothing = Cells(np.full(len(table.frame), -1, dtype=np.int16), ())
    answers = {name: table.cells(columns[name]) if name in columns else nothing for name in kept}
    scores = encode(coding, answers, len(table.frame))
    answers = dict.fromkeys(every, nothing) | answers
    return _responses(table, coding, answers, scores, list(columns.values()), notes)


def _responses(
    table: Table,
    coding: Coding,
    answers: dict[str, Cells],
    scores: np.ndarray,
    used: list[str],
    notes: list[str],
) -> Responses:
    raw = {
        name: answers[name]
        for name, item in coding["items"].items()
        if item["key"] or item["dropped"]
    }
    return Responses(
        np.ascontiguousarray(scores),
        table.frame.index.copy(),
        table.without(used),
        coding,
        (*table.notes, *notes),
        raw,
    )
