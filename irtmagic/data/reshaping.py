"""Tables whose rows are not persons: one row per answer, or per response pattern with its count."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import Cells, Value, as_typed, tidy, value_of
from irtmagic.data.options import natural, shape
from irtmagic.data.persons import ROW_NAMES
from irtmagic.errors import DataError

_COUNT = re.compile(r"((observed|obs|pattern) )?(freq|frequency|frequencies|counts?)|n|n obs")
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'’]\d{3})+")
TWINS = 7  # expected pairs of persons who answer alike; the chance of none is then under 0.001


def widen(
    frame: pd.DataFrame, person: str, item: str, response: str, is_text: bool
) -> tuple[dict[str, Cells], pd.DataFrame]:
    """Return each item's answers, and the columns that are constant within persons.

    Persons keep the order in which they first appear, and so do items unless that is an accident.
    """
    rows, persons = pd.factorize(as_typed(frame[person]) if is_text else frame[person])
    places, spellings = pd.factorize(frame[item])
    merged, items = pd.factorize(pd.Index([tidy(name) or None for name in spellings]))
    columns = np.append(merged, -1)[places]
    for name, codes in ((person, rows), (item, columns)):
        if codes.min() < 0:
            raise DataError(f"column '{name}' is empty in row {codes.argmin() + 1} of the data.")
    limits.check_size(len(persons), len(items))

    answers = Cells.of(frame[response])
    grid = np.full((len(items), len(persons)), -1, dtype=np.int16)
    grid[columns, rows] = answers.codes
    if np.count_nonzero(grid >= 0) < len(frame):
        first = pd.Index(rows * len(items) + columns).duplicated().argmax()
        raise DataError(
            f"person '{persons[rows[first]]}' has more than one row for item "
            f"'{items[columns[first]]}'. Keep one row for each pair, such as one wave or attempt."
        )

    cells = {}
    for name, codes in zip(items, grid, strict=True):
        used = np.bincount(codes + 1, minlength=len(answers.values) + 1)[1:] > 0
        own = np.append(used.cumsum() - 1, -1).astype(np.int16)[codes]
        values = tuple(answers.values[place] for place in np.flatnonzero(used))
        cells[name] = Cells(own, values, answers.order)
    if _order_is_accidental(items, columns[np.argsort(rows, kind="stable")], np.sort(rows)):
        cells = {name: cells[name] for name in sorted(cells, key=natural)}

    others = frame.drop(columns=[person, item, response])
    firsts = np.unique(rows, return_index=True)[1]
    constant = [
        name
        for name in others
        if name not in cells
        and ((codes := pd.factorize(others[name])[0]) == codes[firsts][rows]).all()
    ]
    return cells, others[constant].iloc[firsts].set_axis(pd.Index(persons, name=person))


def _order_is_accidental(items: pd.Index, columns: np.ndarray, rows: np.ndarray) -> bool:
    """Whether each person's rows are sorted as text, or numbered items come in no one order."""
    same_person = np.diff(rows) == 0
    as_text = np.argsort(items.argsort())[columns]
    if (np.diff(as_text)[same_person] > 0).all():
        return True
    unordered = bool((np.diff(columns)[same_person] < 0).any())
    return unordered and len({shape(name) for name in items}) == 1


def _count_values(column: pd.Series) -> list[Value | None]:
    """Counts are whole, so beside a plain ``87`` the mark in ``1.000`` groups digits."""
    cells = [tidy(cell) if isinstance(cell, str) else cell for cell in column]
    if any(isinstance(cell, str) and cell.isdecimal() for cell in cells):
        cells = [
            re.sub(r"\D", "", cell) if isinstance(cell, str) and _GROUPED.fullmatch(cell) else cell
            for cell in cells
        ]
    return [value_of(cell) for cell in cells]


def read_counts(frame: pd.DataFrame, name: str) -> np.ndarray:
    """How many persons each row stands for, by column `name`."""
    column = frame[name]
    counts = _count_values(column)
    for row, count in enumerate(counts, 1):
        if not isinstance(count, int) or count < 0:
            raise DataError(
                f"column '{column.name}' has {'a blank' if count is None else repr(count)} in row "
                f"{row} of the data, and a count of persons is a whole number, 0 or more. "
                "Correct it; sampling weights are not counts."
            )
    persons = sum(count for count in counts if isinstance(count, int))
    if not persons:
        raise DataError(f"column '{column.name}' counts no person. Name the column of frequencies.")
    unanswered = all(value_of(cell) is None for cell in frame.drop(columns=name).iloc[-1])
    if unanswered and frame.shape[1] > 1 and counts[-1] == persons / 2:
        raise DataError(f"the last row holds the sum of '{name}'. Delete it from the data.")
    limits.check_size(persons, 0)
    limits.check_cells(persons, frame.shape[1])
    return np.array(counts)


def refuse_uncounted(
    frame: pd.DataFrame, likely_items: Sequence[str], id: str | None, chosen: bool
) -> None:
    """Refuse a table of patterns that would be fitted as if each were one person.

    `chosen` says that the user named the `likely_items`.
    """
    head = frame.iloc[: limits.ANSWERS]
    named = [name for name in head if _COUNT.fullmatch(roles.words(name))]
    named = [name for name in named if id in (None, ROW_NAMES) and name == shape(name)]
    items = [name for name in likely_items if name in head]
    if chosen:
        named = [name for name in named if name not in items]
    unknown = [name for name in head if name not in items and not roles.is_covariate(name)]
    items = [name for name in items if name not in named]
    if not items or not (named or unknown):
        return
    answers = roles.as_numbers(head[items])
    # An item may itself be called "frequency", or be the N of O, C, E, A and N.
    suspects = [name for name in named if _could_count(head[name], answers)]
    # A pattern may come once in each group.
    if not suspects or head.drop(columns=named).astype(str).duplicated().any():
        found = next((name for name in unknown if _could_count(head[name], answers)), None)
        suspects = [found] if found and _lacks_twins(head[items]) else []
    if suspects:
        raise DataError(
            f"no two rows have the same answers, and column '{suspects[0]}' looks like the number "
            f"of persons who gave them. If so, use counts='{suspects[0]}'. If each row is one "
            "person, use counts=False."
        )


def _lacks_twins(answers: pd.DataFrame) -> bool:
    """Whether no two rows agree, although many would even if the items were unrelated."""
    twins = len(answers) * (len(answers) - 1) / 2
    for _, column in answers.items():
        twins *= (column.astype(str).value_counts(normalize=True, dropna=False) ** 2).sum()
        if twins < TWINS:
            return False
    return not answers.astype(str).duplicated().any()


def _could_count(column: pd.Series, answers: np.ndarray) -> bool:
    """Whether a column has whole numbers that are neither `answers` nor the rows' numbers."""
    if column.dtype.kind == "f" and (column % 1 != 0).any():
        return False
    values = _count_values(column)
    if not all(isinstance(value, int) and abs(value) < 2**53 for value in values):
        return False
    counts = np.array(values, dtype=float)
    whole = counts.min() >= 0 and counts.max() > 1
    return bool(whole and (np.diff(counts) != 1).any() and not np.isin(counts, answers).all())
