"""Read persons who are to be scored on items whose categories are already fixed."""

from collections.abc import Sequence
from typing import Never, Unpack

import numpy as np
import pandas as pd

from irtmagic.data.coding import Coding, item_coding, unchosen_answers
from irtmagic.data.matching import match_items
from irtmagic.data.options import (
    ColumnLike,
    ItemsLike,
    LongLike,
    Omitted,
    ReadyScoreOptions,
    ScoringOptions,
    ValuesLike,
)
from irtmagic.data.responses import Responses, from_table
from irtmagic.data.table import DataLike
from irtmagic.errors import DataError, listing, warn


def read_coded(
    source: DataLike,
    coding: Coding,
    *,
    items: ItemsLike | None = None,
    id: ColumnLike | None = None,
    long: LongLike | None = None,
    missing: ValuesLike | None = None,
    omitted: Omitted | None = None,
    wrong: ValuesLike | None = None,
    counts: ColumnLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    **others: Never,
) -> Responses:
    """Code new persons by a calibration's `coding`, whichever answers occur among them.

    Parameters
    ----------
    source : path, DataFrame (pandas or polars), array, nested list, RawTable or Responses
        Answers in their original codes. Columns are matched by name, and an array's by position.
    coding : dict
        The ``.coding`` of the calibration's `Responses`.
    items, id, long, counts, format, encoding : optional
        As for `read_responses`.
    missing, wrong : value, list or dict by item, optional
        Codes for no answer and for a wrong one, which add to the calibration's or overrule them.
    omitted : {"missing", "wrong"}, optional
        What a blank in a keyed item counts as; by default, what it did in the calibration.
    **others
        Refused, since a key, labels and reversals are the calibration's.

    Returns
    -------
    Responses
        The new persons, with the calibration's items and categories.

    Raises
    ------
    DataError
        If the columns cannot be matched to the items, or an answer is not in the coding.

    Examples
    --------
    >>> survey = read_responses({"A1": [1, 2, 3], "A2": [2, 3, 1]}, reverse="A1")
    >>> read_coded({"A2": 3, "A1": 3}, survey.coding).scores.tolist()
    [[0, 2]]
    """
    reading: ScoringOptions = {
        "items": items,
        "id": id,
        "long": long,
        "missing": missing,
        "omitted": omitted,
        "wrong": wrong,
        "counts": counts,
        "format": format,
        "encoding": encoding,
    }
    return from_table(*match_items(source, coding, {**reading, **others}))


def with_notes(scores: pd.DataFrame, persons: Responses, known: Sequence[str] = ()) -> pd.DataFrame:
    """Attach the notes on `persons` to their `scores`, and warn of those not `known` already.

    Who picked a category that nobody chose in the calibration gets a ``flag``.
    """
    items = persons.coding["items"]
    for name, cells in persons.raw.items():
        for words, who in unchosen_answers(name, items[name], cells).items():
            flags = scores.get("flag", pd.Series("", scores.index)).to_numpy(object, copy=True)
            flags[who] = [f"{flag}; {words}" if flag else words for flag in flags[who]]
            scores["flag"] = pd.array(flags, dtype="str")
    scores.attrs["notes"] = persons.notes
    for note in persons.source_notes:
        if note not in known:
            warn(note)
    return scores


def read_scores(
    source: DataLike,
    items: Sequence[str],
    categories: int | Sequence[int] | np.ndarray,
    **reading: Unpack[ReadyScoreOptions],
) -> Responses:
    """Read scores that are already 0..C-1, for an item bank that has no calibration data.

    Parameters
    ----------
    source : path, DataFrame (pandas or polars), array, nested list, RawTable or Responses
        The scores. Columns are matched by name, or by position if the data or the items have no
        names of their own.
    items : sequence of str
        The names of the bank's items.
    categories : int or (item,) array of int
        C, for all `items` or for each.
    **reading
        The other options of `read_coded`.

    Returns
    -------
    Responses
        The scores as they are, whichever categories occur among them.

    Examples
    --------
    >>> read_scores({"v": [3, 1], "u": [1, 1]}, ["u", "v"], [2, 4]).scores.tolist()
    [[1, 3], [1, 1]]
    """
    coding = coding_of_scores(items, categories)
    return read_coded(as_scores(source, coding), coding, **reading)


def coding_of_scores(items: Sequence[str], categories: int | Sequence[int] | np.ndarray) -> Coding:
    """The coding of `items` whose answers are 0..C-1 already, for these numbers of `categories`."""
    counts = zip(map(str, items), np.broadcast_to(categories, len(items)).tolist(), strict=True)
    return {
        "items": {name: item_coding([*range(count)], [], []) for name, count in counts},
        "options": [],
        "omitted": "missing",
        "id": None,
        "long": None,
    }


def as_scores(source: DataLike, coding: Coding) -> DataLike:
    """`source` for such a `coding`: of responses that are coded already, their scores."""
    if not isinstance(source, Responses):
        return source
    _require_same_scale(source, {name: len(i["labels"]) for name, i in coding["items"].items()})
    return source.frame


def _require_same_scale(responses: Responses, counts: dict[str, int]) -> None:
    """A sample's own recoding closes up the categories that it lacks, which shifts its scores."""
    for name, item in responses.coding["items"].items():
        labels = item["labels"]
        if len(labels) != counts.get(name, len(labels)):
            raise DataError(
                f"item '{name}' has {counts[name]} categories, and these responses were coded with "
                f"{len(labels)} ({listing(labels)}). Score the original answers with fit.scores(), "
                "or give the bank a table of scores 0..C-1."
            )
