"""EAP scores: the mean, SD and 95% HPD interval of each trait's posterior.

With several draws of the items the posterior is their mixture, so it carries their uncertainty.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from irtmagic.estimation.summary import PROBABILITY
from irtmagic.integration.adaptive import adaptive_quadrature, laplace
from irtmagic.integration.grid import Grid
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import MOST_NODES, joint_scoring_grid, scoring_rule
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.metric import THETA, Metric
from irtmagic.scoring.distributions import (
    DistributionLike,
    from_normal,
    require_population,
    weighted_nodes,
)
from irtmagic.scoring.known_items import simplest
from irtmagic.scoring.likelihood import Scores, Z, summed
from irtmagic.threads import parallel

HELD_NUMBERS = 2**21
REACH = 7  # of the grid, in the prior's normal scores
NODES_AN_SD = 2.5  # of the sharpest posterior
FEW_PERSONS = 16  # for so few, nearly all the work is in the curves, so those are kept
KEPT_NUMBERS = 2**24


class PosteriorMean:
    """Scores on one trait over so many `draws` of the items. A `prior` is on the `metric`."""

    def __init__(
        self,
        estimates: Estimates,
        metric: Metric,
        draws: int,
        prior: DistributionLike | None = None,
    ) -> None:
        if prior is None:
            require_population(metric)
        self.draws = list(simplest(estimates.draws(draws)[0]))
        self.categories = estimates.model.categories
        self.grid, self.nodes = scoring_grid(estimates.items, metric, prior)

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The log-probabilities (category, item, draw, node), unless they are too many."""
        shape = self.categories.max(), len(self.categories), len(self.draws), len(self.nodes)
        if np.prod(shape) > KEPT_NUMBERS:
            return None
        table = np.empty(shape)
        for place, items in enumerate(self.draws):
            table[:, :, place] = Curves(items, self.grid.nodes).log_probabilities
        return table

    def __call__(self, scores: np.ndarray) -> Scores:
        if len(scores) <= FEW_PERSONS and self._table is not None:
            joint = summed(scores, self._table) + self.grid.log_weights
            found = _described(self.nodes, softmax(joint, axis=-1).mean(axis=1))
            return Scores.unflagged(found[..., None])
        patterns = Patterns(scores, self.categories)
        chunks = patterns.chunks(len(self.nodes), HELD_NUMBERS // 4)
        found = np.hstack(list(parallel(lambda rows: self._of(patterns.part(rows)), chunks)))
        return Scores.unflagged(found[:, patterns.of_person, None])

    def _of(self, patterns: Patterns) -> np.ndarray:
        weights = np.zeros((len(patterns), len(self.nodes)))
        for items in self.draws:
            weights += np.vstack(list(self.grid.each(items, patterns, lambda c: c.weights)))
        return _described(self.nodes, weights / len(self.draws))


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


def _described(nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean, the SD and the interval's ends of `weights` (person, node) on ascending nodes."""
    mean = weights @ nodes
    variance = ((nodes - mean[:, None]) ** 2 * weights).sum(axis=1)
    return np.stack([mean, np.sqrt(variance), *_shortest_interval(nodes, weights)])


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
    """Scores on the traits ``factor @ theta``, by dimension reduction, on a grid or by sampling.

    These posteriors are log-concave and near normal, so the HPD interval follows from three
    moments (the Cornish-Fisher expansion), with none of the noise of sampled quantiles.
    """
    level = 1 if len(draws) == 1 else 0
    rule = scoring_rule(draws[0], factors[0])
    grid = None if rule or len(draws) > 1 else joint_scoring_grid(draws[0], MOST_NODES)
    seeds = range(len(draws) if rule or grid else max(len(draws), 8))
    start = None if rule or grid else laplace(draws[0], patterns)[0]

    def moments(seed: int) -> np.ndarray:
        items, factor = draws[seed % len(draws)].astype(np.float32), factors[seed % len(draws)]
        if rule:
            return rule.means(items, patterns, (factor @ rule.nodes) ** np.c_[1:4][..., None])

        def work(chunk: Posterior) -> np.ndarray:
            theta = factor @ chunk.curves.nodes
            return chunk.mean(np.stack([theta, theta**2, theta**2 * theta]))

        quadrature = grid or adaptive_quadrature(
            items, patterns, level, start=start, seed=seed, turned=False
        )
        return np.concatenate(list(quadrature.each(items, patterns, work)), axis=1)

    mean, second, third = sum(parallel(moments, seeds), np.zeros(1)) / len(seeds)
    sd = np.sqrt(second - mean**2)
    skewness = (third - 3 * mean * sd**2 - mean**3) / sd**3
    middle = mean + sd * skewness * (Z**2 - 3) / 6
    return Scores.unflagged(np.stack([mean, sd, middle - Z * sd, middle + Z * sd]))


def several_trait_means(estimates: Estimates, scores: np.ndarray, draws: int) -> Scores:
    """`several_trait_scores` by person, over so many `draws` of the items."""
    patterns, (items, factors) = (
        Patterns(scores, estimates.model.categories),
        estimates.draws(draws),
    )
    found = several_trait_scores(list(items), factors, patterns)
    return Scores._make(each[patterns.of_person] for each in found)
