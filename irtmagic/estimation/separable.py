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
POOLS = 32, 128  # of persons: the fewest and the most
POOLED_NUMBERS = 2**21  # which each step of a search reads
CHUNK = 256  # patterns
LINE = np.linspace(-5, 5, 61)  # the nodes along an item's direction, among several traits


class Separable(ABC):
    @abstractmethod
    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        """What a search climbs: each item's log-likelihood, and the packed items' gradient."""

    def values(self, items: Items) -> np.ndarray:
        """Each item's log-likelihood, without any approximation that `by_item` makes."""
        return self.by_item(items)[0]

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
    of their response to the old, so one matrix product gives every item's `values` exactly.
    A search needs many steps, so `by_item` pools those who gave the same response and have nearly
    the same posterior mean. Its cost does not grow with the persons.

    Only the items `among` are scored; the others' gain and gradient are zero. With several traits,
    an item keeps the direction that it measures, and needs only the posterior along that.
    """

    def __init__(self, items: Items, patterns: Patterns, among: np.ndarray | slice = EVERY) -> None:
        self.patterns, self.scored = patterns, np.arange(len(items.slopes))[among]
        self.stiffness = patterns.answers[:, None] / 5
        if items.dimensions == 1:
            grid = line_grid(items, patterns, 0)
            self.nodes, self.directions = grid.nodes, np.ones_like(items.slopes)
            each = grid.each(items, patterns, lambda chunk: _as_float32(chunk.weights))
            posteriors, kind = [np.vstack(list(each))], 0 * self.scored
        else:
            lengths = np.linalg.norm(items.slopes, axis=1, keepdims=True)
            self.nodes = _line(items, patterns)[None]
            self.directions = items.slopes / np.maximum(lengths, 1e-300)
            lines, kind = np.unique(
                self.directions[self.scored].round(6), axis=0, return_inverse=True
            )
            posteriors = list(_projected(items, patterns, lines))
        self.old = self._curves(items).log_probabilities
        self.lines = [(kind == number, weights) for number, weights in enumerate(posteriors)]
        count = np.clip(POOLED_NUMBERS // self.old[:, self.scored].size, *POOLS)
        self.pools = np.zeros((patterns.width, len(kind), count, self.nodes.size), np.float32)
        for own, weights in self.lines:
            self._pool(own, weights)
        self.persons = self.pools.sum(axis=-1, dtype=float)
        self.pools /= np.maximum(self.persons, FAINT)[..., None]

    def _given(self, rows: slice | np.ndarray, own: np.ndarray) -> np.ndarray:
        """Which responses (category, item, pattern) were given to these of the scored items."""
        scores = self.patterns.scores[rows][:, self.scored[own]].T
        return scores == np.arange(self.patterns.width, dtype=np.int8)[:, None, None]

    def _pool(self, own: np.ndarray, weights: np.ndarray) -> None:
        """Sum the posterior `weights` (pattern, node) by response and by interval of their mean."""
        means = weights @ self.nodes[0].astype(np.float32)
        edges = np.linspace(means.min(), means.max(), self.pools.shape[2] + 1)
        pool = np.digitize(means, edges[1:-1])
        for number in np.unique(pool):
            members = np.flatnonzero(pool == number)
            for start in range(0, len(members), CHUNK):
                rows = members[start : start + CHUNK]
                persons = weights[rows] * self.patterns.counts[rows, None].astype(np.float32)
                self.pools[:, own, number] += self._given(rows, own).astype(np.float32) @ persons

    def _curves(self, items: Items) -> Curves:
        lengths = (items.slopes * self.directions).sum(axis=1, keepdims=True)
        return Curves(replace(items, slopes=lengths), self.nodes)

    def _ratios(self, curves: Curves) -> np.ndarray:
        """Of the scored items' new probabilities to their old, as (category, item, node)."""
        changes = (curves.log_probabilities - self.old)[:, self.scored]
        return np.exp(changes.clip(np.log(FAINT), -np.log(FAINT))).astype(np.float32)

    def _aside(self, items: Items, curves: Curves) -> tuple[np.ndarray, np.ndarray]:
        """A penalty that has a search leave the items' directions alone, and its gradient."""
        aside = items.slopes - curves.items.slopes * self.directions
        return -(self.stiffness * aside**2).sum(axis=1) / 2, -self.stiffness * aside

    def values(self, items: Items) -> np.ndarray:
        curves = self._curves(items)
        ratios, values = self._ratios(curves), self._aside(items, curves)[0]

        def gains(own: np.ndarray, weights: np.ndarray, rows: slice) -> np.ndarray:
            means = ratios[:, own] @ weights[rows].T
            means *= (given := self._given(rows, own))
            return np.log(means.sum(axis=0) + ~given.any(axis=0)) @ self.patterns.counts[rows]

        for line in self.lines:
            each = parallel(partial(gains, *line), self.patterns.chunks(1, CHUNK))
            values[self.scored[line[0]]] += sum(each)
        return values

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        curves = self._curves(items)
        ratios, (values, aside) = self._ratios(curves), self._aside(items, curves)
        means = np.where(self.persons > 0, np.matvec(self.pools, ratios), 1)
        values[self.scored] += (self.persons * np.log(means)).sum(axis=(0, 2))
        counts = np.zeros(self.old.shape)
        counts[:, self.scored] = np.vecmat((self.persons / means).astype(np.float32), self.pools)
        counts[:, self.scored] *= ratios
        length, others = np.split(curves.gradient(counts), [1], axis=1)
        return values, np.hstack([length * self.directions + aside, others])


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

    def values(self, items: Items) -> np.ndarray:
        values = np.zeros(len(self.scored))
        for part, held in self.parts:
            values[part.items] += held.values(part.own(items))
        return values

    def by_item(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        values, gradient = np.zeros(len(self.scored)), np.zeros(items.packed().shape)
        for part, held in self.parts:
            gains, own = held.by_item(part.own(items))
            values[part.items] += gains
            gradient.put(part.places(items), own)
        return values, gradient


def _as_float32(weights: np.ndarray) -> np.ndarray:
    return np.where(weights > FAINT, weights, 0).astype(np.float32, order="C")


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
        return _as_float32(total.reshape(count, -1, size).swapaxes(0, 1))

    return np.hstack(list(person_quadrature(items, patterns).each(items, patterns, work)))
