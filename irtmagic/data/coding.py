"""What each answer means, as plain data that a saved fit can hold, and its use on a table."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NotRequired, TypedDict

import numpy as np

from irtmagic.data.cells import Cells, Value, fold
from irtmagic.errors import DataError, listing

KEYED: list[Value] = ["wrong", "right"]
_OMITTED = -2


class ItemCoding(TypedDict):
    """How one column becomes scores."""

    labels: list[Value]  # what scores 0, 1, ... stand for; a reversed item lists them backwards
    key: list[Value]  # the right answers, if the item is keyed
    missing: list[Value]
    wrong: NotRequired[list[Value]]  # codes that count as wrong answers, if there are any
    reversed: bool
    dropped: bool  # constant or empty, so not fitted; listed to keep the columns' positions


class Coding(TypedDict):
    """How a table becomes scores. It survives ``json.dumps`` and holds nothing about a person."""

    items: dict[str, ItemCoding]
    options: list[Value]  # the answers that keyed items may have; if none are listed, any
    omitted: str  # what a blank in a keyed item counts as: "missing" or "wrong"
    id: str | None
    long: list[str] | None


def item_coding(labels: list[Value], missing: list[Value], key: list[Value]) -> ItemCoding:
    """An item that is neither reversed nor dropped."""
    return {"labels": labels, "key": key, "missing": missing, "reversed": False, "dropped": False}


def declare(name: str, item: ItemCoding, missing: list[Value], wrong: list[Value]) -> None:
    """Add codes for no answer and for a wrong one, in place of what they meant before."""
    for code in wrong:
        if fold(code) in map(fold, missing):
            raise DataError(f"missing= and wrong= both list {code!r}. Keep it in one of them.")
        if fold(code) in map(fold, item["key"]):
            raise DataError(
                f"wrong= lists {code!r}, which is the key of item '{name}'. Correct the key, or "
                "give the codes in a dict by item."
            )
    declared = {fold(code) for code in (*missing, *wrong)}
    item["missing"] = [code for code in item["missing"] if fold(code) not in declared] + missing
    if wrong or "wrong" in item:
        item["wrong"] = [
            code for code in item.get("wrong", []) if fold(code) not in declared
        ] + wrong


def encode(coding: Coding, answers: Mapping[str, Cells], persons: int) -> np.ndarray:
    """Score the `answers` (by item) as a (person, item) int8 array with -1 for missing."""
    items = [coding["items"][name] for name in answers]
    scores = np.empty((len(items), persons), dtype=np.int8)
    for row, item, (name, cells) in zip(scores, items, answers.items(), strict=True):
        meanings = _meanings(item, coding)
        try:
            results = [meanings[None if value is None else fold(value)] for value in cells.values]
        except KeyError:
            raise _unseen(name, item, cells, meanings) from None
        row[:] = cells.spread(results, -1, np.int8)

    if coding["omitted"] == "wrong":
        present = scores.max(axis=0) >= 0  # who answered nothing was absent, not wrong throughout
        for row, item in zip(scores, items, strict=True):
            omitted = row == _OMITTED
            row[omitted] = np.where(present[omitted], int(item["reversed"]), -1)
    return scores.T


def _meanings(item: ItemCoding, coding: Coding) -> dict[Value | None, int]:
    meanings: dict[Value | None, int] = {None: -1}
    wrong = 0
    if item["key"]:
        wrong, right = map(item["labels"].index, KEYED)
        if not coding["options"]:
            meanings = defaultdict(lambda: wrong)
        meanings |= {fold(option): wrong for option in coding["options"]}
        meanings |= {fold(option): right for option in item["key"]}
        meanings[None] = _OMITTED if coding["omitted"] == "wrong" else -1
    else:
        meanings |= {fold(label): score for score, label in enumerate(item["labels"])}
    meanings |= {fold(code): wrong for code in item.get("wrong", [])}
    return meanings | {fold(code): -1 for code in item["missing"]}


def _unseen(
    name: str, item: ItemCoding, cells: Cells, meanings: Mapping[Value | None, int]
) -> DataError:
    value = next(value for value in cells.seen() if fold(value) not in meanings)
    known = (
        "none of the options of the calibrated test"
        if item["key"]
        else f"not one of its calibrated categories, {listing(item['labels'], 12)}"
    )
    message = (
        f"item '{name}' has the value {value!r}, which is {known}. Correct it, or count it as no "
        f"answer with missing={value!r} or as a wrong one with wrong={value!r}."
    )
    if not item["key"]:
        message += (
            " If it is a real category, merge it with a neighbour or calibrate on data that "
            "have it."
        )
    return DataError(message)


def omitted_rule(omitted: str | None, default: str) -> str:
    """Check the `omitted` option."""
    if omitted not in (None, "missing", "wrong"):
        raise DataError(f"omitted= is 'missing' or 'wrong', not {omitted!r}.")
    return omitted or default
