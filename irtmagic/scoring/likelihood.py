"""What every scoring method shares: sums over a person's answers, and the form of the result."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from irtmagic.estimation.summary import PROBABILITY

Z = float(ndtri((1 + PROBABILITY) / 2))  # half a normal interval, in SDs
FLAGS = ("", "no answers", "all lowest", "all highest", "no maximum", "at bound")


class Scores(NamedTuple):
    """Each is (person, trait). A flag is a place in `FLAGS`."""

    score: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    flag: np.ndarray

    @classmethod
    def unflagged(cls, values: np.ndarray) -> Scores:
        """From the other four, stacked."""
        return cls._make([*values, np.zeros(values.shape[1:], dtype=np.int8)])


def summed(scores: np.ndarray, table: np.ndarray, layer: np.ndarray | None = None) -> np.ndarray:
    """Each person's sum (person, ...) of the entries of `table` for the answers that they gave.

    `scores` is (person, item), with -1 for no answer, and `table` (category, item, ...). Given a
    `layer` (person,), each person has that one of several such tables. The work grows with the
    answers and not with the bank, and no sum depends on who else is scored.
    """
    lead = 2 if layer is None else 3
    categories, items = table.shape[lead - 2 : lead]
    rows = scores.astype(np.int32) * items + np.arange(items, dtype=np.int32)
    if layer is not None:
        rows += (layer * categories * items).astype(np.int32)[:, None]
    answered = scores >= 0
    starts = np.zeros(len(scores) + 1, dtype=np.int32)
    np.cumsum(answered.sum(axis=1), out=starts[1:])
    flat = table.reshape(np.prod(table.shape[:lead]), -1)
    given = csr_array((np.ones(starts[-1]), rows[answered], starts), (len(scores), len(flat)))
    return (given @ flat).reshape(len(scores), *table.shape[lead:])


def chunks(persons: int, cost: int, most: int = 2**18) -> list[slice]:
    """Runs of persons that hold `most` numbers, at `cost` each."""
    length = max(most // cost, 1)
    return [slice(start, start + length) for start in range(0, persons, length)]
