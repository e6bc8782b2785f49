"""A test's curves and its items' locations along one trait.

Any other traits are where that level of this one leads us to expect them.
"""

from dataclasses import replace

import numpy as np

from irtmagic.data import Responses
from irtmagic.linking.codes import category_scores
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items

SEARCHED = np.sinh(np.linspace(-3.5, 3.5, 701))  # theta, to beyond 16 and densest near 0


def category_points(responses: Responses) -> np.ndarray:
    """What each category (item, category) adds to a sum score: of options, only a key counts."""
    points = np.zeros((len(responses.items), responses.categories.max()), dtype=int)
    for row, name, labels in zip(points, responses.items, responses.labels, strict=True):
        row[: len(labels)] = category_scores(responses.coding["items"][name])
    return points


def _along(estimates: Estimates, rows: np.ndarray, trait: int) -> Items:
    """One-trait items: their composites rise with this trait, and with what follows from it."""
    items, direction = estimates.items[rows], estimates.factor[trait]
    return replace(items, slopes=items.slopes @ direction[:, None] / np.linalg.norm(direction))


def sum_curves(
    estimates: Estimates, rows: np.ndarray, trait: int, points: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """The information of the items `rows` about the trait, and their expected sum: (2, theta)."""
    curves = Curves(_along(estimates, rows, trait), theta[None])
    slopes, direction = estimates.items.slopes[rows], estimates.factor[trait]
    # The other traits are unknown too, and take their share of what the items tell.
    precision = (slopes.T * curves.information().T[:, None]) @ slopes + np.eye(len(direction))
    variance = np.linalg.inv(precision) @ direction @ direction / (direction @ direction)
    expected = np.einsum("jx,xjt->t", points[rows], curves.probabilities)
    return np.stack([np.maximum(1 / variance - 1, 1e-12), expected])


def _in_order(estimates: Estimates, points: np.ndarray) -> np.ndarray:
    """`points`, with the categories of a nominal item without a key ranked by their scoring."""
    if (items := estimates.items).weights is None:
        return points
    exists = np.arange(points.shape[1]) < estimates.model.categories[:, None]
    scoring = np.where(exists, items.scoring, np.inf)
    ranks = scoring.argsort(axis=1).argsort(axis=1) * exists
    return np.where(points.max(axis=1, keepdims=True) > 1, ranks, points)


def falls(estimates: Estimates, rows: np.ndarray, trait: int, points: np.ndarray) -> np.ndarray:
    """Which items (item,) give fewer points as the trait rises, as a miskeyed one does."""
    curves = Curves(_along(estimates, rows, trait), np.array([[-2.0, 2.0]]))
    low, high = np.einsum("jx,xjt->tj", _in_order(estimates, points)[rows], curves.probabilities)
    return high < low


def even_odds(estimates: Estimates, rows: np.ndarray, trait: int, points: np.ndarray) -> np.ndarray:
    """Thurstonian thresholds (item, step): where so many `points` or more have a chance of a half.

    That is before any guessing, so a binary item's is its difficulty. It is NaN for a step that an
    item lacks, and infinite where the odds are never even.
    """
    curves = Curves(replace(_along(estimates, rows, trait), asymptotes=None), SEARCHED[None])
    points = _in_order(estimates, points)[rows]
    reached = points[..., None] > np.arange(points.shape[1] - 1)
    excess = np.einsum("jxs,xjt->jst", reached, curves.probabilities) - 0.5
    crosses = np.diff(excess > 0)
    before = crosses.argmax(axis=-1)
    low, high = np.moveaxis(np.take_along_axis(excess, before[..., None] + [0, 1], -1), -1, 0)
    share = low / np.where(low == high, 1, low - high)
    found = SEARCHED[before] + share * np.diff(SEARCHED)[before]
    found = np.where(crosses.any(axis=-1), found, np.copysign(np.inf, -low))
    return np.where(reached.any(axis=1), found, np.nan)
