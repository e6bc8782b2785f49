"""The coding of a bank's answers, where no calibration gives it or a user replaces it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from irtmagic.data import Coding, DataLike, Responses, ScoringOptions, read_coded
from irtmagic.data.cells import Value, fold, value_of
from irtmagic.data.coding import KEYED, OTHER, ItemCoding, is_double_mark, item_coding
from irtmagic.data.new_persons import as_scores, coding_of_scores
from irtmagic.errors import DataError, SpecError, listing

_SAY_CODES = (
    "Say how the answers are coded, as in bank.with_codes(1) if the lowest category is 1, or "
    "bank.with_codes(0)."
)


def score_coding(
    names: Sequence[str], categories: np.ndarray, origin: Literal["scores", "assumed"] = "scores"
) -> Coding:
    """Answers are scores 0..C-1: by definition, or as assumed of a table that does not say."""
    coding = coding_of_scores(names, categories)
    for item in coding["items"].values():
        item["origin"] = origin
    return coding


def given_coding(codes: Any, coding: Coding, categories: Mapping[str, int]) -> Coding:
    """`coding` with the user's `codes`: the lowest, a list of all, or a dict of those by item."""
    by_item = codes if isinstance(codes, Mapping) else dict.fromkeys(categories, codes)
    if unknown := [name for name in by_item if str(name) not in categories]:
        raise SpecError(f"codes names {listing(unknown)}, which the bank does not have.")
    items = {
        str(name): _item(str(name), own, categories[str(name)]) for name, own in by_item.items()
    }
    return {**coding, "items": coding["items"] | items}


def _item(name: str, codes: Any, count: int) -> ItemCoding:
    if np.issubdtype(type(codes), np.integer):
        codes = range(codes, codes + count)
    labels = [value_of(code) for code in codes] if np.ndim(codes) == 1 else []
    known = [label for label in labels if label is not None]
    if not len(labels) == len(set(map(fold, known))) == count:
        raise SpecError(
            f"item '{name}' has {count} categories, and its codes are {codes!r}. Give the lowest "
            f"code, or {count} different ones from the lowest category up; by item, in a dict."
        )
    item = item_coding(known, [], [])
    if known == [*range(count)]:
        item["origin"] = "scores"
    return item


def read_answers(data: DataLike, coding: Coding, **reading: Unpack[ScoringOptions]) -> Responses:
    """Code answers for a bank. Codes that are only assumed must be borne out by the answers."""
    origins = [item.get("origin") for item in coding["items"].values()]
    if isinstance(data, Responses):
        return read_coded(as_scores(data, coding) if all(origins) else data, coding, **reading)
    try:
        persons = read_coded(data, coding, **reading)
    except DataError as error:
        if "assumed" in origins and "calibrated categories" in str(error):
            raise DataError(f"{error} If the codes do not start at 0: {_SAY_CODES}") from None
        raise
    assumed = np.array([coding["items"][name].get("origin") == "assumed" for name in persons.items])
    scores = persons.scores[:, assumed]
    if (scores[:, persons.categories[assumed] > 2] > 0).any() and not (scores == 0).any():
        raise DataError(
            "the table of these items does not say whether their codes start at 0, and none of "
            f"these answers is 0. {_SAY_CODES}"
        )
    return persons


def category_scores(item: ItemCoding) -> list[int]:
    """What each category adds to a sum score: its number, or 1 for the key and 0 for the rest."""
    if not item.get("by_option"):
        return [*range(len(item["labels"]))]
    return [int(fold(label) in map(fold, item["key"])) for label in item["labels"]]


def answers_for(scores: np.ndarray, name: str, coding: Coding) -> pd.Series:
    """An answer that the `coding` turns into each of an item's `scores` (person,)."""
    item = coding["items"][name]
    labels: list[Value | None] = [*item["labels"]]
    if item.get("by_option") and labels[0] == OTHER:
        marks = [option for option in coding["options"] if is_double_mark(option, item["key"])]
        labels[0] = [*item.get("wrong", []), *marks, None][0]
    elif item["key"] and not item.get("by_option"):
        taken = set(map(fold, item["key"] + item["missing"]))
        wrong = [option for option in coding["options"] if fold(option) not in taken]
        answers = dict(zip(KEYED, [[*wrong, KEYED[0]][0], item["key"][0]], strict=True))
        labels = [answers[label] for label in item["labels"]]
    return pd.Series(labels).take(scores).reset_index(drop=True)
