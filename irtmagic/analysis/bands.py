"""Item curves with their uncertainty."""

from collections.abc import Callable

import numpy as np

from irtmagic.analysis.solution import Solution
from irtmagic.models.curves import Curves

DRAWS = 500


def curves_and_band(
    solution: Solution, rows: np.ndarray, theta: np.ndarray, of: Callable[[Curves], np.ndarray]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean over draws of something `of` these items' curves and, if sampled, its 95% band.

    With several traits, `theta` runs along the direction that each item measures.
    """
    draws = solution.draws(DRAWS)[0].along_own_direction()
    values = np.stack([of(Curves(items[rows], theta[None])) for items in draws])
    band = np.quantile(values, [0.025, 0.975], axis=0) if len(values) > 1 else None
    return values.mean(axis=0), band
