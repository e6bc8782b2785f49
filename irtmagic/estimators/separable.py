"""Likelihoods of one trait's items in which each item can be fitted on its own."""

from abc import ABC, abstractmethod

import numpy as np

from irtmagic.estimators.grid import Grid
from irtmagic.estimators.patterns import CACHED_NUMBERS, Patterns
from irtmagic.estimators.posterior import Posterior
from irtmagic.estimators.threads import add_up, parallel
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items


class Separable(ABC):
    @abstractmethod
    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        """Each item's log-likelihood, and the gradient for the packed items."""

    def __call__(self, items: Items) -> tuple[float, np.ndarray]:
        values, gradient = self.by_item(items)
        return values.sum(), gradient


class KnownTraits(Separable):
    """Fixed effects: every person's `theta` is taken as known."""

    def __init__(self, patterns: Patterns, theta: np.ndarray) -> None:
        length = max(CACHED_NUMBERS // (patterns.scores.shape[1] * patterns.width), 1)
        runs = [slice(start, start + length) for start in range(0, len(theta), length)]
        self.runs = [
            (theta[None, rows], patterns.one_hot(patterns.of_person[rows]).swapaxes(1, 2).copy())
            for rows in runs
        ]

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        def work(run: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            curves, given = Curves(items, run[0]), run[1].astype(float)
            return (given * curves.log_probabilities).sum(axis=(0, 2)), curves.gradient(given)

        return add_up(parallel(work, self.runs))


class OthersHeld(Separable):
    """The marginal log-likelihood gained if one item changes and the others stay as `items` are.

    A person's likelihood then changes by the posterior mean of the ratio of the new probability
    of their response to the old, so one matrix product scores every item's change exactly.
    """

    def __init__(self, items: Items, patterns: Patterns, grid: Grid) -> None:
        def keep(run: Posterior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            given = patterns.one_hot(run.rows).swapaxes(1, 2).reshape(-1, len(run.weights))
            return np.ascontiguousarray(run.weights.T), given, patterns.counts[run.rows]

        self.nodes, self.runs = grid.nodes, list(grid.each(items, patterns, keep))
        self.old = Curves(items, grid.nodes).log_probabilities

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        curves = Curves(items, self.nodes)
        ratios = np.exp(np.clip(curves.log_probabilities - self.old, -200, 200))
        table = ratios.reshape(-1, ratios.shape[-1])

        def work(run: tuple[np.ndarray, np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            weights, given, persons = run
            means = table @ weights
            return (np.log(means) * given) @ persons, (given * persons / means) @ weights.T

        gains, sums = add_up(parallel(work, self.runs))
        counts = sums.reshape(ratios.shape) * ratios
        return gains.reshape(ratios.shape[:2]).sum(axis=0), curves.gradient(counts)
