"""What each answer means, as plain data that a saved fit can hold, and its use on a table."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import NotRequired, TypedDict

import numpy as np

from irtmagic.data.cells import Cells, Value, fold
from irtmagic.errors import DataError, listing

KEYED: list[Value] = ["wrong", "right"]
OTHER = "other"  # the category of wrong answers that are no single option; options are shorter
_OMITTED = -2
_NO_CATEGORY = 127  # an answer all the same, so it is above 0 until absent persons are found
_NO_CATEGORY_NOTE = "Wrong answers that nobody gave in the calibration have no category"
_UNCHOSEN_NOTE = "Some answers are in categories that nobody chose in the calibration"


class ItemCoding(TypedDict):
    """How one column becomes scores."""

    labels: list[Value]  # what scores 0, 1, ... stand for; a reversed item lists them backwards
    key: list[Value]  # the right answers, if the item is keyed
    missing: list[Value]
    wrong: NotRequired[list[Value]]  # codes that count as wrong answers, if there are any
    by_option: NotRequired[bool]  # a keyed item whose `labels` are options, not wrong and right
    scale: NotRequired[list[Value]]  # every category in the order asked, if some were not chosen
    unordered: NotRequired[bool]  # that order means nothing, as the item is fitted as nominal
    origin: NotRequired[str]  # in a bank whose answers are 0..C-1: "scores", or only "assumed"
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


def right_or_wrong(coding: Coding) -> Coding:
    """A copy of `coding` in which every keyed item is scored as wrong or right."""
    coding = deepcopy(coding)
    for item in coding["items"].values():
        if item.pop("by_option", False):
            item["labels"] = KEYED[:]
    return coding


def coded_by_option(coding: Coding) -> list[str]:
    """The keyed items whose categories are their options."""
    return [name for name, item in coding["items"].items() if item.get("by_option")]


def is_double_mark(value: Value, key: Sequence[Value]) -> bool:
    """Whether `value` is several options at once, such as "AC", where the `key` asks for one."""
    letters = all(isinstance(answer, str) and len(answer) == 1 for answer in key)
    return letters and bool(re.fullmatch(r"[A-Ha-h]([ ,;|/]*[A-Ha-h])+", str(value)))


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


def encode(
    coding: Coding, answers: Mapping[str, Cells], persons: int, notes: list[str] | None = None
) -> np.ndarray:
    """Score the `answers` (by item) as a (person, item) int8 array with -1 for missing.

    `notes` are brought up to date on the answers that this coding has no category for.
    """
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
            blank = _other(item) if item.get("by_option") else int(item["reversed"])
            row[omitted] = np.where(present[omitted], blank, -1)

    lost = {}
    for row, item, name in zip(scores, items, answers, strict=True):
        if item.get("by_option") and (unplaced := row == _NO_CATEGORY).any():
            row[unplaced], lost[name] = -1, int(unplaced.sum())
    if notes is not None:
        stale = _NO_CATEGORY_NOTE, _UNCHOSEN_NOTE
        notes[:] = [note for note in notes if not note.startswith(stale)]
        unchosen = [
            f"{words} ({persons.sum():,})"
            for item, (name, cells) in zip(items, answers.items(), strict=True)
            for words, persons in unchosen_answers(name, item, cells).items()
        ]
        if unchosen:
            notes.append(f"{_UNCHOSEN_NOTE}: {listing(unchosen, 30)}.")
        if lost:
            notes.append(
                f"{_NO_CATEGORY_NOTE}, and count as no answer: {sum(lost.values()):,} in "
                f"{listing(lost, 30)}."
            )
    return scores.T


def _other(item: ItemCoding) -> int:
    """The score of a wrong answer that is no single option, in an item coded by option."""
    return 0 if item["labels"][0] == OTHER else _NO_CATEGORY


def unchosen_scores(item: ItemCoding) -> dict[Value, int]:
    """The score of each category that nobody chose in the calibration, or -1 for no answer.

    It is that of the nearest category that somebody did choose, and of two the less extreme.
    """
    if "scale" not in item:
        return {}
    scale, labels = item["scale"], item["labels"]
    taken = {fold(label) for label in (*labels, *item["missing"], *item.get("wrong", []))}
    chosen = [place for place, label in enumerate(scale) if label in labels]

    def score(place: int) -> int:
        if item.get("unordered") or not chosen:
            return -1
        near = min(chosen, key=lambda own: (abs(own - place), abs(2 * own + 1 - len(scale))))
        return labels.index(scale[near])

    return {label: score(place) for place, label in enumerate(scale) if fold(label) not in taken}


def unchosen_answers(name: str, item: ItemCoding, cells: Cells) -> dict[str, np.ndarray]:
    """What became of each answer in such a category, in words, and who (person,) gave it."""
    found = {}
    for label, score in unchosen_scores(item).items():
        given = [None if value is None else fold(value) for value in cells.values]
        if fold(label) in given:
            fate = "no answer" if score < 0 else item["labels"][score]
            persons = cells.spread([value == fold(label) for value in given], False, bool)
            found[f"{name} = {label} counted as {fate}"] = persons
    return {words: persons for words, persons in found.items() if persons.any()}


def _meanings(item: ItemCoding, coding: Coding) -> dict[Value | None, int]:
    meanings: dict[Value | None, int] = {None: -1}
    wrong = 0
    scores = {fold(label): score for score, label in enumerate(item["labels"])}
    if item.get("by_option"):
        wrong = _other(item)
        for option in coding["options"]:
            meanings[fold(option)] = wrong if is_double_mark(option, item["key"]) else _NO_CATEGORY
        # A second right option that nobody chose is still right.
        meanings |= {fold(option): len(scores) - 1 for option in item["key"]}
        meanings |= {label: score for label, score in scores.items() if label != OTHER}
    elif item["key"]:
        wrong, right = map(item["labels"].index, KEYED)
        if not coding["options"]:
            meanings = defaultdict(lambda: wrong)
        meanings |= {fold(option): wrong for option in coding["options"]}
        meanings |= {fold(option): right for option in item["key"]}
    else:
        meanings |= {fold(label): score for label, score in unchosen_scores(item).items()}
        meanings.update(scores.items())
    meanings[None] = _OMITTED if item["key"] and coding["omitted"] == "wrong" else -1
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
            " If it is a real category, recode it as its neighbour, or calibrate with the whole "
            "scale in labels=."
        )
    return DataError(message)


def omitted_rule(omitted: str | None, default: str) -> str:
    """Check the `omitted` option."""
    if omitted not in (None, "missing", "wrong"):
        raise DataError(f"omitted= is 'missing' or 'wrong', not {omitted!r}.")
    return omitted or default
