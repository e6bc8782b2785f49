"""Find out who each row is: the ID column, and the rows that are nobody."""

import re
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import as_typed, tidy, value_of
from irtmagic.data.options import column_named, find
from irtmagic.errors import DataError

ROW_NAMES = "row name"  # what we call a first column that has no name
MARGIN = 4  # rows at either end of a table that may be keys, question texts or statistics
_NOT_PERSON = re.compile(
    r"((overall|class|group|grand|item|answer|correct|right) )?"
    r"(totals?|sum|mean|average|key|answers?)|maximum|(max|maximum) (points|score|marks)|"
    r"(points|marks) possible"
)


def id_column(
    frame: pd.DataFrame, id: Any, is_text: bool, items: list[Any], named: bool
) -> str | None:
    """The column that names the persons, if any. ``id=False`` numbers them instead."""
    if id is not None:
        return None if id is False else column_named(id, [*frame], "id")
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return None  # the user has set the index

    def distinct(name: str) -> bool:
        column = (as_typed(frame[name]) if is_text else frame[name]).dropna()
        return column.is_unique and 2 * len(column) > len(frame)

    names = [name for name in frame if name not in items]
    certain = [name for name in names if roles.is_id_name(name)]
    possible = [name for name in names if roles.may_be_id_name(name) and name != ROW_NAMES]
    first = frame.columns[0]
    numbered = named and any(map(str.isdigit, first))
    if first == ROW_NAMES or (first in names and not numbered and _outgrows_an_item(frame)):
        possible.append(first)
    # These are taken even if they repeat, so that the repeats are reported.
    presumed = certain[0] if certain else ROW_NAMES if ROW_NAMES in names else None
    return next(filter(distinct, certain or possible), presumed)


def _outgrows_an_item(frame: pd.DataFrame) -> bool:
    """Whether the first column is too long to be an item, if none of its values repeats."""
    first = value_of(frame.iat[0, 0])
    if isinstance(first, int):
        return len(frame) >= (limits.ID_LIKE if first > 100 else limits.CATEGORIES + 1)
    return isinstance(first, str) and len(frame) >= limits.ID_LIKE


def read_ids(column: pd.Series, is_text: bool) -> pd.Index:
    """The IDs in `column`, as typed."""
    ids = pd.Index(as_typed(column) if is_text else column)
    if ids.hasnans:
        raise DataError(
            f"column '{column.name}' has no ID in row {ids.isna().argmax() + 1} of the data. "
            "Fill it in, or number the persons with id=False."
        )
    return ids.rename(None) if column.name == ROW_NAMES else ids


def without_blank_rows(frame: pd.DataFrame, identified: bool, notes: list[str]) -> pd.DataFrame:
    """Without IDs only its place tells who a row is, so a blank one between others stays."""
    blank = _blank_rows(frame)
    if not len(blank):
        return frame
    if len(blank) == len(frame):
        raise DataError("the data are empty: they need a row for each person.")
    if not identified:
        blank = blank[blank == np.arange(len(frame) - len(blank), len(frame))]
    if len(blank):
        notes.append(f"Blank rows skipped: {len(blank):,}.")
    return frame.drop(index=frame.index[blank]).reset_index(drop=True)


def _blank_rows(frame: pd.DataFrame) -> np.ndarray:
    """The places of a text file's rows that have nothing in them."""
    blank = np.arange(len(frame))
    for name in frame:
        column = frame[name].iloc[blank]
        blank = blank[(column.cat.categories.str.strip() == "")[column.cat.codes]]
        if not len(blank):
            break
    return blank


def without_margins(frame: pd.DataFrame, id: Any, is_text: bool, notes: list[str]) -> pd.DataFrame:
    """Skip a file's first and last rows that are no persons; refuse those that may be none.

    A DataFrame's rows are never skipped, since its owner may rely on their places.
    """
    rows = np.delete(np.arange(len(frame)), _blank_rows(frame) if is_text else [])
    if len(rows) < (3 if is_text else limits.ID_LIKE):
        return frame
    depth = max(1, min(MARGIN, len(rows) // 4))
    inner = rows[depth:-depth][:: len(rows) // limits.ANSWERS + 1]
    places = [*rows[:depth], *rows[: -depth - 1 : -1], *inner]  # each end from the outside in
    sample = frame.iloc[places]
    labels = _row_labels(sample, id)
    if not (is_text or any(labels)):
        return frame
    values = roles.as_numbers(sample)
    others = values[2 * depth :]
    coded = all(re.search(r"\d", label) for label in labels[2 * depth :])

    skipped: list[int] = []
    for end in range(depth), range(depth, 2 * depth):
        for at in end:
            row, label = places[at], labels[at]
            called = f"the row '{label[:40]}'" if label else f"row {row + 1} of the data"
            worded = bool(label) and not re.search(r"\d", label)
            named = worded and bool(_NOT_PERSON.fullmatch(roles.words(label)))
            holds = _holds(frame, row, values[at], others, skipped)
            perfect = _is_perfect(values[at], others)
            if is_text and (holds or (named and (coded or perfect))):
                skipped.append(row)
                notes.append(f"Skipped {called}, which holds {holds or 'no person'}.")
            elif holds or named:
                raise DataError(f"{called} is not a person. Delete it from the data.")
            elif worded and coded and (perfect or (at == 0 and _has_letters(frame.iloc[row]))):
                raise DataError(
                    f"{called} is named unlike the persons, and looks like the key or the highest "
                    "scores. Delete it from the data, or give it an ID like the others."
                )
            else:
                break
    return frame.drop(index=frame.index[skipped]).reset_index(drop=True) if skipped else frame


def _row_labels(sample: pd.DataFrame, id: Any) -> list[str]:
    """What each row is called: its ID or, where that is blank, the name in its first cell."""
    names = sample.columns.tolist()
    given = find(id, names)
    ids = [name for name in names if name == given or roles.is_id_name(name)]
    labels = [""] * len(sample)
    for column in sample.index, *(sample[name] for name in (*ids, names[0])):
        if column.dtype.kind == "O":
            texts = [tidy(cell) if isinstance(cell, str) else "" for cell in column]
            if 2 * len(set(texts)) > len(texts):
                labels = [label or text for label, text in zip(labels, texts, strict=True)]
    return labels


def _scored(others: np.ndarray) -> np.ndarray:
    """Which columns of `others` (row, column) have few and repeated numbers, as items do."""
    given = np.isfinite(others).sum(axis=0)
    distinct = 1 + (np.diff(np.sort(others, axis=0), axis=0) > 0).sum(axis=0)
    return (2 * given > len(others)) & (distinct <= np.minimum(limits.CATEGORIES, given / 2))


def _holds(
    frame: pd.DataFrame, row: int, own: np.ndarray, others: np.ndarray, skipped: list[int]
) -> str:
    """What a row holds, if its cells (`own`, as numbers) show that it is no person's."""
    numeric = 2 * np.isfinite(others).sum(axis=0) > len(others)
    cells = [value_of(cell) for cell in frame.iloc[row, numeric]]
    texts = [cell for cell in cells if isinstance(cell, str)]
    if len(set(texts)) > 2 and not np.isfinite(own[numeric]).any():
        return "text where the others have numbers"
    scored = _scored(others)
    own, others = own[scored], others[:, scored]
    if len(own) < 2:
        return ""
    if 2 * ((own % 1 > 0) & (own != others).all(axis=0)).sum() > len(own):
        return "averages or other statistics"
    if 2 * (own > np.fmax.reduce(others)).sum() > len(own):
        rest = roles.as_numbers(frame.loc[:, scored])
        rest[[row, *skipped]] = 0
        if 2 * (own == np.nansum(rest[: row or None], axis=0)).sum() > len(own):
            return "the columns' sums"
    return ""


def _is_perfect(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether a row has the highest score wherever it has one."""
    scored = _scored(others) & np.isfinite(own)
    return scored.sum() > 2 and bool((own[scored] >= np.fmax.reduce(others[:, scored])).all())


def _has_letters(row: pd.Series) -> bool:
    return 2 * sum(bool(re.fullmatch("[A-Za-z]", tidy(cell))) for cell in row) > len(row)
