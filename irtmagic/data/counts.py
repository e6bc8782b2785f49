"""Tables with a row for each response pattern and a column that says how many persons gave it."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import Value, tidy, value_of
from irtmagic.data.options import shape
from irtmagic.data.persons import ROW_NAMES
from irtmagic.errors import DataError

if TYPE_CHECKING:
    from irtmagic.data.table import Table

_COUNT = re.compile(r"((observed|obs|pattern) )?(freq|frequency|frequencies|counts?)|n|n obs")
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'’]\d{3})+")
TWINS = 7  # expected pairs of persons who answer alike; the chance of none is then under 0.001


def _values(column: pd.Series) -> list[Value | None]:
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
    counts = _values(column)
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


def refuse_uncounted(table: "Table") -> None:
    """Refuse a table of patterns that would be fitted as if each were one person."""
    head = table.frame.iloc[: limits.ANSWERS]
    named = [name for name in head if _COUNT.fullmatch(roles.words(name))]
    named = [name for name in named if table.id in (None, ROW_NAMES) and name == shape(name)]
    items = [name for name in table.likely_items if name in head]
    if table.chosen:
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
    values = _values(column)
    if not all(isinstance(value, int) and abs(value) < 2**53 for value in values):
        return False
    counts = np.array(values, dtype=float)
    whole = counts.min() >= 0 and counts.max() > 1
    return bool(whole and (np.diff(counts) != 1).any() and not np.isin(counts, answers).all())
