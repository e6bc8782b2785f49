"""Likelihoods in which each item can be fitted on its own."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from irtmagic.integration.grid import line_grid, spread_of
from irtmagic.integration.groups import AnyPatterns, parts_of, pooled
from irtmagic.integration.patterns import CACHED_NUMBERS, Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import person_quadrature
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up, parallel

FAINT = 1e-18  # the least weight or ratio, so that their products stay within single precision
EVERY = slice(None)
LINE = np.linspace(-5, 5, 61)  # the nodes along an item's direction, among several traits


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
        chunks = [slice(start, start + length) for start in range(0, len(theta), length)]
        self.chunks = [
            (theta[None, rows], patterns.one_hot(patterns.of_person[rows]).swapaxes(1, 2).copy())
            for rows in chunks
        ]

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        def work(chunk: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            curves, given = Curves(items, chunk[0]), chunk[1].astype(float)
            return (given * curves.log_probabilities).sum(axis=(0, 2)), curves.gradient(given)

        return add_up(parallel(work, self.chunks))


class OthersHeld(Separable):
    """The marginal log-likelihood gained if one item changes and the others stay as `items` are.

    A person's likelihood then changes by the posterior mean of the ratio of the new probability
    of their response to the old, so one matrix product scores every item's change exactly.
    Only the items `among` are scored; the others' gain and gradient are zero. With several traits,
    an item keeps the direction that it measures, and needs only the posterior along that.
    """

    def __init__(self, items: Items, patterns: Patterns, among: np.ndarray | slice = EVERY) -> None:
        scored = np.arange(len(items.slopes))[among]
        self.stiffness = patterns.answers[:, None] / 5
        if items.dimensions == 1:
            grid = line_grid(items, patterns, 0)
            self.nodes, self.directions = grid.nodes, np.ones_like(items.slopes)
            each = grid.each(
                items, patterns, lambda c: _terms(patterns, c.rows, c.weights.T, scored)
            )
            self.groups = [(scored, list(each))]
        else:
            lengths = np.linalg.norm(items.slopes, axis=1, keepdims=True)
            self.nodes, self.directions = (
                _line(items, patterns)[None],
                items.slopes / np.maximum(lengths, 1e-300),
            )
            lines, kind = np.unique(self.directions[scored].round(6), axis=0, return_inverse=True)
            chunks, self.groups = patterns.chunks(len(LINE)), []
            for number, weights in enumerate(_projected(items, patterns, lines)):
                own = scored[kind == number]
                self.groups.append((own, [_terms(patterns, r, weights[r].T, own) for r in chunks]))
        self.old = self._curves(items).log_probabilities

    def _curves(self, items: Items) -> Curves:
        lengths = (items.slopes * self.directions).sum(axis=1, keepdims=True)
        return Curves(replace(items, slopes=lengths), self.nodes)

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        curves, most = self._curves(items), -np.log(FAINT)
        ratios = np.exp(np.clip(curves.log_probabilities - self.old, -most, most))
        values, counts = np.zeros(ratios.shape[1]), np.zeros(ratios.shape)
        for own, chunks in self.groups:
            table = ratios[:, own].reshape(-1, ratios.shape[-1]).astype(np.float32)
            gains, sums = add_up(parallel(partial(_gains, table), chunks), (0.0, np.zeros(1)))
            values[own] = gains.reshape(len(ratios), -1).sum(axis=0)
            counts[:, own] = sums.reshape(len(ratios), -1, ratios.shape[-1])
        length, others = np.split(curves.gradient(counts * ratios), [1], axis=1)
        # Nothing else would tell a search to leave the direction alone.
        aside = items.slopes - curves.items.slopes * self.directions
        values -= (self.stiffness * aside**2).sum(axis=1) / 2
        return values, np.hstack([length * self.directions - self.stiffness * aside, others])


class OthersHeldByGroup(Separable):
    """`OthersHeld` in each group. An item's gain is the sum over the groups."""

    def __init__(self, items: Items, patterns: AnyPatterns, among: np.ndarray | slice) -> None:
        self.scored = np.zeros(len(pooled(patterns).categories), dtype=bool)
        self.scored[among] = True
        self.parts = [
            (part, OthersHeld(part.own(items), part.patterns, self.scored[part.items]))
            for part in parts_of(patterns)
            if self.scored[part.items].any()
        ]

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        values, gradient = np.zeros(len(self.scored)), np.zeros(items.packed().shape)
        for part, held in self.parts:
            gains, own = held.by_item(part.own(items))
            values[part.items] += gains
            gradient.put(part.places(items), own)
        return values, gradient


def _terms(
    patterns: Patterns, rows: slice, weights: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, ...]:
    """What `_gains` needs of the posterior `weights` (node, pattern) and the answers to `items`."""
    weights = np.where(weights > FAINT, weights, 0).astype(np.float32, order="C")
    one_hot = (
        np.arange(patterns.width, dtype=np.int8)[:, None, None] == patterns.scores[rows, items].T
    )
    given = np.flatnonzero(one_hot).astype(np.int32)
    row, pattern = np.divmod(given, weights.shape[1])
    persons = patterns.counts[rows].astype(np.float32)[pattern]
    return weights, given, persons, *np.unique(row, return_index=True)


def _gains(table: np.ndarray, terms: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For a `table` (category x item, node) of ratios: each row's gain, and its derivatives."""
    weights, given, persons, rows, starts = terms
    means = table @ weights
    theirs, gains = means.take(given), np.zeros(len(table))
    gains[rows] = np.add.reduceat(persons * np.log(theirs), starts, dtype=float)
    means[:] = 0
    means.ravel()[given] = persons / theirs
    return gains, means @ weights.T


def _line(items: Items, patterns: Patterns) -> np.ndarray:
    return LINE * spread_of(items, patterns, np.eye(items.dimensions)).max()


def _projected(items: Items, patterns: Patterns, directions: np.ndarray) -> np.ndarray:
    """The posteriors (direction, pattern, node) on `LINE`, by linear binning."""
    line = _line(items, patterns)

    def work(chunk: Posterior) -> np.ndarray:
        count, size = len(chunk.weights), len(LINE)
        places = np.interp(directions @ chunk.curves.nodes, line, np.arange(size) * (1 - 1e-9))
        first = size * np.arange(count * len(directions)).reshape(count, -1, 1)
        lower, share = first + places.astype(int), places % 1 * chunk.weights[:, None]
        total = np.bincount(
            lower.ravel(), (chunk.weights[:, None] - share).ravel(), first.size * size
        )
        total += np.bincount(lower.ravel() + 1, share.ravel(), first.size * size)
        return total.reshape(count, -1, size).swapaxes(0, 1).astype(np.float32)

    return np.hstack(list(person_quadrature(items, patterns).each(items, patterns, work)))
