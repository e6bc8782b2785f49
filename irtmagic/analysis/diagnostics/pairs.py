"""Correlations of items, each over the persons who answered both."""

import numpy as np

from irtmagic.analysis.diagnostics.significance import ratio

FEWEST_IN_A_PAIR = 20  # persons; a pair with fewer is not judged


def pair_sums(values: np.ndarray, answered: np.ndarray, counts: np.ndarray | float) -> np.ndarray:
    """Persons, and sums of x, x² and xy, as (4, item, item), from arrays (item, person)."""
    values = values * answered
    weighted = values * counts
    margins = np.stack([answered * counts, weighted, weighted * values], dtype=values.dtype)
    if answered.all():
        sums = margins.sum(axis=2, keepdims=True).repeat(len(values), axis=2)
    else:
        sums = margins @ answered.T.astype(values.dtype)
    return np.vstack([sums, (weighted @ values.T)[None]], dtype=float)


def correlations(sums: np.ndarray) -> np.ndarray:
    """The matrix (item, item) of `pair_sums`; NaN where either item is constant in the pair."""
    persons, total, squares, products = sums
    spread = np.maximum(persons * squares - total**2, 0)
    return ratio(persons * products - total * total.T, np.sqrt(spread * spread.T))
