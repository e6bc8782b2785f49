"""EAP scores: the mean, SD and 95% HPD interval of each trait's posterior.

With several draws of the items the posterior is their mixture, so it carries their uncertainty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irtmagic.estimation.summary import PROBABILITY
from irtmagic.integration.adaptive import adaptive_quadrature, laplace
from irtmagic.integration.grid import Grid
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.metric import THETA, Metric
from irtmagic.scoring.distributions import DistributionLike, from_normal, weighted_nodes
from irtmagic.threads import parallel

HELD_NUMBERS = 2**21
REACH = 7  # of the grid, in the prior's normal scores
NODES_AN_SD = 2.5  # of the sharpest posterior


class Scores(NamedTuple):
    """Each is (pattern, trait)."""

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def eap_scores(
    estimates: Estimates,
    metric: Metric,
    patterns: Patterns,
    draws: int,
    prior: DistributionLike | None = None,
) -> dict[str, np.ndarray]:
    """Scores over so many `draws` of the items. One trait may have a `prior`, on the `metric`."""
    items, factors = estimates.draws(draws)
    if items.dimensions == 1:
        grid, nodes = scoring_grid(estimates.items, metric, prior)
        scores = grid_scores(list(items), patterns, grid, nodes)
    else:
        scores = several_trait_scores(list(items), factors, patterns)
    return dict(zip(("", "_sd", "_lower", "_upper"), scores, strict=True))


def scoring_grid(
    items: Items, metric: Metric = THETA, prior: DistributionLike | None = None
) -> tuple[Grid, np.ndarray]:
    """A grid for one trait that traces the sharpest posterior, and its nodes on the `metric`."""
    count = 0
    if quantiles := from_normal(prior, metric):  # the posterior is measured in normal scores
        z = np.linspace(-3, 3, 61) if prior is None else np.linspace(-5, 5, 1001)
        own = metric.item_theta(items, quantiles(z))[0]
        information = (Curves(items, own[None]).information() * items.slopes**2).sum(axis=0)
        sharpest = np.sqrt(1 + (information * np.gradient(own, z) ** 2).max())
        most = 1400 if prior is None else 20_000
        count = int(np.clip(2 * REACH * NODES_AN_SD * sharpest, 175, most)) | 1
    nodes, weights = weighted_nodes(prior, metric, "prior", REACH, count)
    own = metric.item_theta(items, nodes)[0]
    return Grid(own[None], np.log(weights)), nodes.clip(*metric.limits)


def grid_scores(
    draws: Sequence[Items], patterns: Patterns, grid: Grid, nodes: np.ndarray
) -> Scores:
    """Scores on one trait, whose prior is the weights of `grid`, at ascending reported `nodes`."""

    def score(rows: slice) -> np.ndarray:
        part = patterns.part(rows)
        weights = np.zeros((len(part), len(nodes)))
        for items in draws:
            weights += np.vstack(
                list(grid.each(items, part, lambda chunk: chunk.weights / len(draws)))
            )
        mean = weights @ nodes
        variance = ((nodes - mean[:, None]) ** 2 * weights).sum(axis=1)
        return np.stack([mean, np.sqrt(variance), *_shortest_interval(nodes, weights)])

    chunks = patterns.chunks(len(nodes), HELD_NUMBERS // 16)
    return Scores(*np.hstack(list(parallel(score, chunks)))[..., None])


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

        def work(chunk: Posterior) -> np.ndarray:
            theta, weights = factor @ chunk.curves.nodes, chunk.weights[..., None]
            return np.stack(
                [(power @ weights)[..., 0] for power in (theta, theta**2, theta**2 * theta)]
            )

        quadrature = adaptive_quadrature(
            items, patterns, level, start=start, seed=seed, turned=False
        )
        return np.concatenate(list(quadrature.each(items, patterns, work)), axis=1)

    mean, second, third = sum(parallel(moments, seeds), np.zeros(1)) / len(seeds)
    sd = np.sqrt(second - mean**2)
    skewness = (third - 3 * mean * sd**2 - mean**3) / sd**3
    z = ndtri((1 + PROBABILITY) / 2)
    middle = mean + sd * skewness * (z**2 - 3) / 6
    return Scores(*np.stack([mean, sd, middle - z * sd, middle + z * sd]))
