"""Read the data that items are to be calibrated on, and learn their coding."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any, cast

import numpy as np

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value, fold
from irtmagic.data.coding import (
    KEYED,
    Coding,
    ItemCoding,
    coded_by_option,
    declare,
    encode,
    item_coding,
    omitted_rule,
    right_or_wrong,
)
from irtmagic.data.keys import read_key, right_answers
from irtmagic.data.options import (
    ColumnLike,
    ItemsLike,
    KeyLike,
    LongLike,
    Omitted,
    ValuesLike,
    select,
    values_by_item,
)
from irtmagic.data.recoding import by_option
from irtmagic.data.reshaping import refuse_uncounted
from irtmagic.data.responses import Responses, from_table
from irtmagic.data.roles import off_scale
from irtmagic.data.scales import find_scales, whole_scales, with_lowest
from irtmagic.data.table import DataLike, RawTable, open_table
from irtmagic.errors import DataError, listing


def read_responses(
    source: DataLike,
    *,
    items: ItemsLike | None = None,
    id: ColumnLike | None = None,
    long: LongLike | None = None,
    key: KeyLike | None = None,
    missing: ValuesLike | None = None,
    reverse: ItemsLike | None = None,
    labels: ValuesLike | None = None,
    omitted: Omitted | None = None,
    wrong: ValuesLike | None = None,
    counts: ColumnLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
) -> Responses:
    """Read answers and code them as item scores 0..C-1.

    Parameters
    ----------
    source : path, DataFrame (pandas or polars), array, nested list, RawTable or Responses
        A row per person and a column per item, unless the data are long.
    items : str or list of str, optional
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
    reverse : str or list of str, optional
        Items whose categories run from high to low.
    labels : list or dict by item, optional
        The categories from lowest to highest, such as ``["no", "perhaps", "yes"]``. For the
        nominal model, any order will do.
    omitted : {"missing", "wrong"}, optional
        What a blank in a keyed item counts as; by default "missing".
    wrong : value, list or dict by item, optional
        Codes that count as wrong answers and score 0, such as 8 for an omission.
    counts : str or False, optional
        The column that says how many persons a row stands for. False says that each is one.
    format : str, optional
        The fields of a fixed-width file: ``"id 1-4 responses 6-25"`` or ``"(4A1,1X,20A1)"``.
    encoding : str, optional
        That of a text file, such as ``"cp1252"``. By default it is detected.

    Returns
    -------
    Responses
        The scores, with the persons' IDs, the other columns and notes on what was done.

    Raises
    ------
    DataError
        If the data cannot be read, are ambiguous, or are not item scores.

    Examples
    --------
    >>> answers = {"A1": [1, 2, 3], "A2": [2, 99, 1]}  # or a path, such as "survey.csv"
    >>> read_responses(answers, missing=99, reverse="A1").scores.tolist()
    [[2, 1], [1, -1], [0, 0]]
    """
    table = open_table(
        source, id=id, long=long, items=items, counts=counts, format=format, encoding=encoding
    )
    every = list(dict.fromkeys([*table.answers, *table.frame.columns]))
    backwards = select(reverse, every, "reverse")
    if not table.counted:
        refuse_uncounted(table.frame, table.likely_items, table.id, table.chosen)
    nominal: list[str] = []
    if not isinstance(table.responses, Responses):
        coding, answers = _calibrate(table, every, key, missing, wrong, labels, omitted, backwards)
    elif any(option is not None for option in (key, missing, wrong, labels, omitted)):
        raise DataError(
            "these responses are already scored: give key=, missing=, wrong=, labels= and "
            "omitted= with the original data."
        )
    elif (
        reverse is None
        and not table.known
        and table.columns == tuple(table.responses.coding["items"])
    ):
        return table.responses
    else:
        # With fewer items some blanks may stop counting as wrong, so options are found again below.
        coding = right_or_wrong(table.responses.coding)
        nominal = [
            name for name in coded_by_option(table.responses.coding) if name in table.columns
        ]
        coding["items"] = {name: coding["items"][name] for name in table.columns}
        answers = {name: table.cells(name) for name in table.columns}

    known = _adopt(coding, table, backwards)
    for name in backwards:
        if name not in known and (item := coding["items"].get(name)):
            item["labels"], item["reversed"] = item["labels"][::-1], not item["reversed"]

    scores = encode(coding, answers, len(table.frame))
    # As unsigned bytes, -1 is the largest value and so never the lowest score.
    varies = scores.view(np.uint8).min(axis=0) < scores.max(axis=0)
    if not varies.any():
        raise DataError(
            f"no item has two different scores ({listing(answers)}), so there is nothing to fit. "
            "Each row must be a person and each column an item."
        )
    for (name, item), kept, own in zip(coding["items"].items(), varies, scores.T, strict=True):
        item["dropped"] = not (kept or (name in known and own.max() >= 0))
    nominal = [name for name in nominal if name not in known]
    return by_option(from_table(table, coding, answers, list(answers), scores), nominal)


def _known_items(table: RawTable, stated: Collection[str]) -> dict[str, ItemCoding]:
    """The table's items whose coding is known. Plain scores give way to a `stated` coding."""
    items = table.known["items"] if table.known else {}
    return {
        name: item
        for name, item in items.items()
        if item["key"] or item["labels"] != [*range(len(item["labels"]))] or name not in stated
    }


def _adopt(coding: Coding, table: RawTable, backwards: list[str]) -> list[str]:
    """Give `coding` the table's known items, with the user's further codes; return their names."""
    if not table.known:
        return []
    ours = coding["items"]
    stated = [n for n, own in ours.items() if own["key"] or own["reversed"] or n in backwards]
    stated += [n for n, own in ours.items() if any(isinstance(v, str) for v in own["labels"])]
    known = {name: own for name, own in _known_items(table, stated).items() if name in ours}
    for name, item in known.items():
        keys = [set(map(fold, each["key"])) for each in (ours[name], item)]
        if (keys[0] and keys[0] != keys[1]) or (name in backwards and not item["reversed"]):
            raise DataError(
                f"the bank scores '{name}' otherwise than this key= or reverse= does, and its "
                "values hold only for its own scoring. Correct the option, or leave the item out."
            )
        kept, ours[name] = ours[name], deepcopy(item)
        declare(name, ours[name], kept["missing"], kept.get("wrong", []))
    if any(item["key"] for item in known.values()):
        is_open = not table.known["options"]
        coding["options"] = (
            [] if is_open else [*dict.fromkeys(table.known["options"] + coding["options"])]
        )
    return list(known)


def _calibrate(
    table: RawTable,
    every: list[str],
    key: KeyLike | None,
    missing: ValuesLike | None,
    wrong: ValuesLike | None,
    labels: ValuesLike | None,
    omitted: Omitted | None,
    backwards: Collection[str],
) -> tuple[Coding, dict[str, Cells]]:
    """Decide which columns are items and what their answers mean."""
    if table.known and any(item["key"] for item in table.known["items"].values()):
        if omitted not in (None, table.known["omitted"]):
            raise DataError(f"the bank counts blanks as {table.known['omitted']}. Drop omitted=.")
        omitted = cast(Omitted, table.known["omitted"])
    elif key is None and omitted is not None:
        raise DataError("omitted= says how a key scores blanks, so it needs key=.")
    entries = {} if key is None else _key_entries(key, table, every)
    stated = values_by_item(labels, every, "labels")
    known = _known_items(table, [*entries, *backwards, *filter(stated.get, stated)])
    names = _item_columns(table, entries | known, _unlabelled(table, stated))
    answers = {name: table.cells(name) for name in names}
    blanks, wrongs = (
        values_by_item(missing, every, "missing"),
        values_by_item(wrong, every, "wrong"),
    )
    codes = {name: blanks[name] + wrongs[name] for name in names}

    seen = {name: answers[name].seen(codes[name]) for name in names if name in entries}
    keys, options = right_answers(entries, seen)
    keyed = keys | known
    others = {name: cells for name, cells in answers.items() if name not in keyed}
    numeric = any(isinstance(value, int) for values in seen.values() for value in values)
    if keys and others and not table.chosen and numeric:
        raise DataError(
            f"the key has no answer for {listing(others)}. Add it, or name the items with items=; "
            "an item named there that has no key is taken as already scored."
        )
    scales = find_scales(others, stated, codes)
    if not table.chosen and (odd := off_scale(scales, len(table.frame))):
        raise DataError(
            f"column '{odd}' runs from {scales[odd][0]} to {scales[odd][-1]}, like an ID or an age "
            f"and unlike the other columns. Name the item columns with items=, or use id='{odd}'."
        )
    distinct = [list(scale) for scale in dict.fromkeys(map(tuple, scales.values()))]
    for name, cells in others.items():
        if wrongs[name] and cells.seen(blanks[name]) != cells.seen(codes[name]):
            way = -1 if name in backwards else 1  # a wrong answer scores 0 after any reversal
            order = (stated[name] or list(cells.order))[::way]
            peers = [scale[::way] for scale in distinct]
            scales[name] = with_lowest(scales[name][::way], peers, order, wrongs[name][0])[::way]
    coding: Coding = {
        "items": {
            name: item_coding(
                scales.get(name, KEYED[:] if name in keys else []), [], keys.get(name, [])
            )
            for name in names
        },
        "options": options,
        "omitted": omitted_rule(omitted, "missing"),
        "id": table.id,
        "long": list(table.long) if table.long else None,
    }
    for name, item in coding["items"].items():
        declare(name, item, blanks[name], wrongs[name])
    for name, scale in whole_scales(scales, others, stated).items():
        coding["items"][name]["scale"] = scale
    return coding, answers


def _key_entries(key: Any, table: RawTable, every: list[str]) -> dict[str, Any]:
    entries = read_key(key, every, table.likely_items)
    if not any(name in entries for name in table.columns):
        raise DataError(f"the key names none of the items {listing(table.columns)}.")
    return entries


def _unlabelled(table: RawTable, labels: Mapping[str, list[Value]]) -> set[str]:
    """Unnumbered columns of text, such as remarks, that share no word with labels or columns."""
    if table.chosen or not any(labels.values()):
        return set()
    names = [*table.likely_items, *table.doubtful]
    seen = {name: {*map(fold, table.cells(name).seen())} for name in names}
    users = Counter(value for values in seen.values() for value in values)
    users.update(fold(label) for name in names for label in labels[name])
    return {
        name
        for name, values in seen.items()
        if values and not re.search(r"\d", name)
        if all(isinstance(value, str) and users[value] == 1 for value in values)
    }


def _item_columns(table: RawTable, keyed: Mapping[str, Any], remarks: set[str]) -> list[str]:
    likely = set(table.likely_items) - remarks | set(keyed)
    names = [name for name in table.columns if name in likely]
    if doubtful := [name for name in table.doubtful if name not in {*keyed, *remarks}]:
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
