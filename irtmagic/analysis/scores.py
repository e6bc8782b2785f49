"""Person scores: the mean, SD and 95% HPD interval of each trait's posterior.

With several draws of the items the posterior is their mixture, so it carries their uncertainty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irtmagic.estimators.adaptive import laplace, person_nodes
from irtmagic.estimators.grid import Grid
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior
from irtmagic.estimators.threads import parallel
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

PROBABILITY = 0.95
HELD_NUMBERS = 2**21


class Scores(NamedTuple):
    """Each is (pattern, trait)."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def scoring_grid(items: Items) -> Grid:
    """Even nodes for one standard normal trait, close enough to trace the sharpest posterior."""
    information = Curves(items, np.linspace(-3, 3, 61)[None]).information() * items.slopes**2
    sharpest = np.sqrt(1 + information.sum(axis=0).max())
    nodes = np.linspace(-7, 7, int(np.clip(14 * 2.5 * sharpest, 175, 1400)) | 1)
    return Grid(nodes[None], -(nodes**2) / 2)


def grid_scores(draws: Sequence[Items], patterns: Patterns, grid: Grid) -> Scores:
    """Scores on one trait, whose prior is the weights of `grid`. Its nodes must ascend."""
    nodes = grid.nodes[0]

    def score(rows: slice) -> np.ndarray:
        part = patterns.part(rows)
        weights = np.zeros((len(part), len(nodes)))
        for items in draws:
            weights += np.vstack(list(grid.each(items, part, lambda run: run.weights / len(draws))))
        mean = weights @ nodes
        variance = ((nodes - mean[:, None]) ** 2 * weights).sum(axis=1)
        return np.stack([mean, np.sqrt(variance), *_shortest_interval(nodes, weights)])

    runs = patterns.runs(len(nodes), HELD_NUMBERS // 16)
    return Scores(*np.hstack(list(parallel(score, runs)))[..., None])


def _shortest_interval(nodes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The narrowest of the intervals that leave 1/20, 2/20, ... of the rest in the lower tail."""
    offsets = 2 * np.arange(len(weights))[:, None]  # so that one interpolation serves all rows
    below = (np.cumsum(weights, axis=1, dtype=float) - weights / 2 + offsets).ravel()
    tails = np.linspace(0, 1 - PROBABILITY, 21)[1:-1] + offsets
    places = np.tile(nodes, len(weights))
    lower, upper = (np.interp(tails + shift, below, places) for shift in (0, PROBABILITY))
    best = np.arange(len(weights)), np.argmin(upper - lower, axis=1)
    return lower[best], upper[best]


def several_trait_scores(draws: Sequence[Items], factors: np.ndarray, patterns: Patterns) -> Scores:
    """Scores on the traits ``factor @ theta``, by importance sampling around each person.

    These posteriors are log-concave and near normal, so the HPD interval follows from three
    moments (the Cornish-Fisher expansion), with none of the noise of sampled quantiles.
    """
    level = 1 if len(draws) == 1 else 0
    seeds = range(max(len(draws), 8))
    start, _ = laplace(draws[0], patterns)

    def moments(seed: int) -> np.ndarray:
        items, factor = draws[seed % len(draws)].astype(np.float32), factors[seed % len(draws)]

        def work(run: Posterior) -> np.ndarray:
            theta, weights = factor @ run.curves.nodes, run.weights[..., None]
            return np.stack(
                [(power @ weights)[..., 0] for power in (theta, theta**2, theta**2 * theta)]
            )

        rule = person_nodes(items, patterns, level, start=start, seed=seed, turned=False)
        return np.concatenate(list(rule.each(items, patterns, work)), axis=1)

    mean, second, third = sum(parallel(moments, seeds), np.zeros(1)) / len(seeds)
    sd = np.sqrt(second - mean**2)
    skewness = (third - 3 * mean * sd**2 - mean**3) / sd**3
    z = ndtri((1 + PROBABILITY) / 2)
    middle = mean + sd * skewness * (z**2 - 3) / 6
    return Scores(*np.stack([mean, sd, middle - z * sd, middle + z * sd]))
