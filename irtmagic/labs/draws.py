"""Random numbers that depend on a text alone."""

import hashlib
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri


class Draws:
    """A stream from SHAKE-256. NumPy may change its generators' output between versions."""

    def __init__(self, seed: str) -> None:
        self._seeds = (f"{seed}/{call}".encode() for call in itertools.count())

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        stream = hashlib.shake_256(next(self._seeds)).digest(4 * int(np.prod(shape)))
        return low + (high - low) * (np.frombuffer(stream, "<u4").reshape(shape) + 0.5) / 2**32

    def normal(self, *shape: int) -> np.ndarray:
        return ndtri(self.uniform(0, 1, *shape))

    def integers(self, stop: int, *shape: int) -> np.ndarray:
        return self.uniform(0, stop, *shape).astype(int)

    def sample(self, names: Sequence[str], count: int) -> list[str]:
        """`count` of the names, in random order."""
        order = self.uniform(0, 1, len(names)).argsort(kind="stable")
        return [names[place] for place in order[:count]]

    def responses(
        self, chances: np.ndarray, items: Sequence[str], prefix: str = "P"
    ) -> pd.DataFrame:
        """Scores of 0 and 1 from `chances` (person, item), for persons P1, P2, ..."""
        right = self.uniform(0, 1, *chances.shape) < chances
        persons = pd.Index(numbered(prefix, len(right)), name="person")
        return pd.DataFrame(right.astype(int), persons, list(items))


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]
