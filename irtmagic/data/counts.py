"""Tables with a row for each response pattern and a column that says how many persons gave it."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.cells import value_of
from irtmagic.data.options import shape
from irtmagic.data.persons import ROW_NAMES
from irtmagic.errors import DataError

if TYPE_CHECKING:
    from irtmagic.data.table import Table

_COUNT = re.compile(r"((observed|obs|pattern) )?(freq|frequency|frequencies|counts?)|n|n obs")
TWINS = 7  # expected pairs of persons who answer alike; the chance of none is then under 0.001


def read_counts(column: pd.Series, items: int) -> np.ndarray:
    """How many persons each row stands for."""
    counts = [value_of(cell) for cell in column]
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
    limits.check_size(persons, 0)
    limits.check_cells(persons, items)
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
        lacks_twins = _lacks_twins(head[items])
        suspects = [name for name in unknown if lacks_twins and _could_count(head[name], answers)]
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
    counts = roles.as_numbers(column.to_frame())[:, 0]
    whole = (counts % 1 == 0).all() and counts.min() >= 0 and counts.max() > 1
    return bool(whole and (np.diff(counts) != 1).any() and not np.isin(counts, answers).all())
