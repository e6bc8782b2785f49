"""Start values from the items' correlations."""

import numpy as np
from scipy.linalg import eigh

from irtmagic.estimators.patterns import Patterns
from irtmagic.models.items import Items

SMALLEST_SLOPE = 0.2  # of a start that must rise


def leading_loadings(correlations: np.ndarray) -> np.ndarray:
    """Loadings on the first common factor, turned so that most items load positively."""
    reduced, last = correlations.copy(), len(correlations) - 1
    np.fill_diagonal(reduced, 0.25)
    (size,), axes = eigh(reduced, subset_by_index=(last, last), check_finite=False)
    axis = axes[:, 0]
    for _ in range(3):  # the communalities change the axis little, so a power step follows each
        np.fill_diagonal(reduced, np.clip(size * axis**2, 1e-6, 0.8))
        size = np.linalg.norm(pulled := reduced @ axis)
        axis = pulled / size
    loadings = axis * np.sqrt(max(size, 0.01))
    return loadings * (-1 if (np.sign(loadings).sum() or loadings.sum()) < 0 else 1)


def content_order(q: np.ndarray, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Orders of the items and of the traits (widest first) that do not depend on the user's."""
    strength = np.abs(patterns.correlations.matrix).sum(axis=0).round(3)
    items = np.lexsort([strength, *patterns.totals])
    return items, np.lexsort([*q[items], -q.sum(axis=0)])


def one_trait_start(patterns: Patterns) -> Items:
    """Rising straight lines, as polynomial items."""
    slopes, thresholds = factor_start(np.ones((patterns.scores.shape[1], 1), dtype=bool), patterns)
    return Items(np.ones_like(slopes), thresholds, np.maximum(slopes, SMALLEST_SLOPE))


def factor_start(
    q: np.ndarray, patterns: Patterns, graded: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and thresholds from one factor a trait, each from what the wider traits leave."""
    residual, _, spread = patterns.correlations
    loadings = np.zeros(q.shape)
    for trait in content_order(q, patterns)[1]:
        members = q[:, trait]
        found = leading_loadings(residual[np.ix_(members, members)])
        # No slope starts at zero, where a trait with nothing left to explain has a saddle.
        loadings[members, trait] = np.where(np.abs(found) < 0.1, 0.1, found)
        share = 1 if members.all() else 1 / q.sum(axis=1)
        residual = residual - np.outer(loadings[:, trait] * share, loadings[:, trait])
    unique = np.maximum(1 - (loadings**2).sum(axis=1), 0.3)
    counts = patterns.totals + 0.5
    if graded:  # its steps are cumulative, so its slopes are as a binary item's
        below = np.cumsum(counts, axis=0)
        thresholds, spread = np.log(below[:-1] / (below[-1] - below[:-1])), 0 * spread + 0.5
    else:
        thresholds = -np.diff(np.log(counts), axis=0)
    slopes = np.clip(loadings / (spread * np.sqrt(unique))[:, None], -2.5, 2.5)
    return slopes, thresholds.T * np.sqrt(1 + (slopes**2).sum(axis=1, keepdims=True) / 3)
