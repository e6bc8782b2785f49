"""Likelihoods of one trait's items in which each item can be fitted on its own."""

from abc import ABC, abstractmethod

import numpy as np

from irtmagic.estimators.grid import Grid
from irtmagic.estimators.patterns import CACHED_NUMBERS, Patterns
from irtmagic.estimators.posterior import Posterior
from irtmagic.estimators.threads import add_up, parallel
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

FAINT = 1e-18  # the least weight or ratio, so that their products stay within single precision
EVERY = slice(None)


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
    Only the items `among` are scored; the others' gain and gradient are zero.
    """

    def __init__(
        self, items: Items, patterns: Patterns, grid: Grid, among: np.ndarray | slice = EVERY
    ) -> None:
        def keep(run: Posterior) -> tuple[np.ndarray, ...]:
            weights = np.where(run.weights > FAINT, run.weights, 0).T.astype(np.float32, order="C")
            one_hot = patterns.one_hot(run.rows).swapaxes(1, 2)[:, among]
            given = np.flatnonzero(one_hot).astype(np.int32)
            row, pattern = np.divmod(given, weights.shape[1])
            persons = patterns.counts[run.rows].astype(np.float32)[pattern]
            return weights, given, persons, *np.unique(row, return_index=True)

        self.nodes, self.runs = grid.nodes, list(grid.each(items, patterns, keep))
        self.old, self.among = Curves(items, grid.nodes).log_probabilities, among

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        curves, most = Curves(items, self.nodes), -np.log(FAINT)
        ratios = np.exp(np.clip(curves.log_probabilities - self.old, -most, most))
        table = ratios[:, self.among].reshape(-1, ratios.shape[-1]).astype(np.float32)

        def work(run: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
            weights, given, persons, rows, starts = run
            means = table @ weights
            theirs, gains = means.take(given), np.zeros(len(table))
            gains[rows] = np.add.reduceat(persons * np.log(theirs), starts, dtype=float)
            means[:] = 0
            means.ravel()[given] = persons / theirs
            return gains, means @ weights.T

        gains, sums = add_up(parallel(work, self.runs), (0.0, np.zeros(1)))
        values, counts = np.zeros(ratios.shape[1]), np.zeros(ratios.shape)
        values[self.among] = gains.reshape(len(ratios), -1).sum(axis=0)
        counts[:, self.among] = sums.reshape(len(ratios), -1, ratios.shape[-1])
        return values, curves.gradient(counts * ratios)
