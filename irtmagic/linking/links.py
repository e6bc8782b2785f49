"""Distances between two banks' curves, and the change of metric that makes them least."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Chebyshev

from irtmagic.errors import SpecError, listing
from irtmagic.linking.bank import Bank
from irtmagic.linking.monotone import monotone_fits, rising_line
from irtmagic.model.arguments import numbers
from irtmagic.model.curves import Curves
from irtmagic.model.metric import landmarks
from irtmagic.scoring.distributions import weighted_nodes


def common_items(bank1: Bank, bank2: Bank) -> tuple[Bank, Bank]:
    """The items that both banks name, in the first one's order."""
    names = [name for name in bank1.names if name in bank2]
    if not names:
        raise SpecError(
            f"the banks have no item in common: one has {listing(bank1.names, 3)}, the other "
            f"{listing(bank2.names, 3)}. Items are matched by name; see bank.renamed(names)."
        )
    first, second = bank1[names], bank2[names]
    if (differ := first.categories != second.categories).any():
        raise SpecError(
            f"the banks differ in the number of categories of {listing(np.array(names)[differ])}. "
            "Score these items alike in both, or leave them out."
        )
    return first, second


def curve_distances(bank: Bank, other: Any, weight: Any) -> pd.Series:
    """Each item's RIMSE from its namesake in `other`, a bank or a function of theta."""
    theta, weights = weighted_nodes(weight, bank.metric, "weight")
    if isinstance(other, Bank):
        alone = len(bank) == len(other) == 1
        bank, other = common_items(bank, other.renamed(bank.names) if alone else other)
        other = other.expected_score
    scores = numbers(other(theta), "the function's values")
    if scores.ndim == 3:
        scores = np.nan_to_num(scores) @ np.arange(scores.shape[2])
    shapes = [(len(theta),), (len(theta), 1), (len(theta), len(bank))]
    if scores.shape not in shapes or not np.isfinite(scores).all():
        raise SpecError(
            "for an array of theta, the function must give finite expected scores as (theta,) or "
            f"(theta, {len(bank)} items), or probabilities as (theta, item, category)."
        )
    squares = (bank.expected_score(theta) - scores.reshape(len(theta), -1)) ** 2
    return pd.Series(np.sqrt(weights @ squares), pd.Index(bank.names, name="item"), name="rimse")


def best_link(
    bank1: Bank, bank2: Bank, k: int, by_item: bool, weight: Any
) -> tuple[Chebyshev, float]:
    """The polynomial from the first bank's metric to the second's, and its criterion.

    `by_item` is Haebara's criterion, on each category's curve; it is halved, so that a binary item
    counts once. Otherwise it is Stocking and Lord's, on the expected sum score.
    """
    theta, weights = weighted_nodes(weight, bank1.metric, "weight")
    if len(np.unique(theta)) < 2 * k + 2:
        raise SpecError(f"a link with k={k} needs a weight with at least {2 * k + 2} nodes.")
    scores = np.arange(bank1.categories.max())

    def compared(table: np.ndarray) -> np.ndarray:
        """From (category, item, node) to the curves (curve, node) that the criterion compares."""
        if by_item:
            return table.reshape(-1, len(theta)) / np.sqrt(2)
        return (scores @ table.sum(axis=1))[None]

    target = compared(bank1.probabilities(theta).T)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        own, stretch = bank2.metric.item_theta(bank2.engine_items, values)
        curves = Curves(bank2.engine_items, own[None])
        gaps = compared(curves.probabilities) - target
        rises = np.stack([curves.composite_gradient(one) for one in curves.one_of_each()])
        rises = compared(rises * curves.probabilities) * stretch
        return (
            (gaps**2).sum(axis=0) @ weights,
            2 * weights * (gaps * rises).sum(axis=0),
            2 * weights * (rises**2).sum(axis=0),
        )

    start = rising_line(theta, _equated(bank1, bank2, theta), weights)
    step = next(islice(monotone_fits(theta, loss, start), k, None))
    return step, float(np.sqrt(loss(step(theta))[0]))


def _equated(bank1: Bank, bank2: Bank, theta: np.ndarray) -> np.ndarray:
    """Roughly where the second bank expects the sum score that the first expects at `theta`."""
    marks = bank2.metric.to_items.inverse(landmarks(bank2.engine_items, 200))
    totals = bank2.expected_score(marks).sum(axis=1)
    margin = 0.01 * np.ptp(totals)
    wanted = bank1.expected_score(theta).sum(axis=1).clip(totals[0] + margin, totals[-1] - margin)
    return np.interp(wanted, totals, marks)
