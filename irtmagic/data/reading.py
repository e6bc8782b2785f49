"""Read the data that items are to be calibrated on, and learn their coding."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from irtmagic.data import limits
from irtmagic.data.cells import Cells
from irtmagic.data.coding import KEYED, Coding, encode, item_coding, omitted_rule
from irtmagic.data.keys import read_key, right_answers
from irtmagic.data.options import select, values_by_item
from irtmagic.data.responses import Responses
from irtmagic.data.roles import off_scale
from irtmagic.data.scales import find_scales
from irtmagic.data.table import Table, open_table
from irtmagic.errors import DataError, listing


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
    return table.coded(coding, answers, scores[:, varies], list(answers))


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
    numeric = any(isinstance(value, int) for values in seen.values() for value in values)
    if keys and others and not table.chosen and numeric:
        raise DataError(
            f"the key has no answer for {listing(others)}. Add it, or name the items with items=; "
            "an item named there that has no key is taken as already scored."
        )
    scales = find_scales(others, values_by_item(labels, every, "labels"), codes)
    if not table.chosen and (odd := off_scale(scales, len(table.frame))):
        raise DataError(
            f"column '{odd}' runs from {scales[odd][0]} to {scales[odd][-1]}, like an ID or an age "
            f"and unlike the other columns. Name the item columns with items=, or use id='{odd}'."
        )
    coding: Coding = {
        "items": {
            name: item_coding(scales.get(name, KEYED[:]), codes[name][:], keys.get(name, []))
            for name in names
        },
        "options": options,
        "omitted": omitted_rule(omitted, "missing"),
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
