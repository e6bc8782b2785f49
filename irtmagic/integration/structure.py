"""Which traits can be integrated apart, once a few general traits are given.

With no general trait, the blocks are unconnected scales. With one, this is a bifactor or testlet
model (Gibbons and Hedeker, 1992), and with several a two-tier model (Cai, 2010).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

MOST_GENERAL = 4


class Structure(NamedTuple):
    """Each item measures any of the `general` traits, and those of one block at most.

    An item that measures only general traits is a block of its own, with no traits.
    """

    general: np.ndarray
    blocks: list[np.ndarray]  # of traits
    block_of: np.ndarray  # (item,)

    @property
    def dimensions(self) -> int:
        """Those of the largest integral that is left."""
        return len(self.general) + max(map(len, self.blocks))


def structure_of(support: np.ndarray) -> Structure | None:
    """That with the fewest dimensions for the slopes (item, trait) that may be nonzero, if any."""
    return _best(support.shape, support.tobytes()) if support.shape[1] > 1 else None


@lru_cache(maxsize=64)
def _best(shape: tuple[int, int], cells: bytes) -> Structure | None:
    support = np.frombuffer(cells, dtype=bool).reshape(shape)
    widest = np.argsort(-support.sum(axis=0), kind="stable")
    counts = range(min(MOST_GENERAL, shape[1] - 2) + 1)
    best = min((_given(support, np.sort(widest[:n])) for n in counts), key=lambda s: s.dimensions)
    return best if best.dimensions < shape[1] else None


def _given(support: np.ndarray, general: np.ndarray) -> Structure:
    others = np.setdiff1d(np.arange(support.shape[1]), general)
    rest = support[:, others]
    count, block = connected_components(rest.T @ rest, directed=False)
    alone = ~rest.any(axis=1)
    block_of = np.where(alone, count + alone.cumsum() - 1, block[rest.argmax(axis=1)])
    blocks = [others[block == number] for number in range(count + alone.sum())]
    return Structure(general, blocks, block_of)
