"""Turn one row per answer into one row per person."""

import numpy as np
import pandas as pd

from irtmagic.data import limits
from irtmagic.data.cells import Cells, as_typed, tidy
from irtmagic.data.options import natural, shape
from irtmagic.errors import DataError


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
