"""The likelihood of complete 2PL and partial credit responses, factored over a grid's axes.

A pattern bears on the traits only through its weighted score s, one number a trait, so its
likelihood is ``sum_q v_q exp(s . z_q)``. Each node z is a left node, on the first axes, beside a
right node, on the others. The exponential is then a product of two small tables, and the sum over
nodes a matrix product. The code chunks on NumPy and JAX alike.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.curves import LARGEST_STEP, Curves
from irtmagic.model.items import UNUSED

ABSENT = -1e30  # the log weight of a pair of nodes that the grid lacks
LOG_FLOOR = -200  # in NumPy; three such factors stay clear of subnormal numbers, which are slow


class Factors(NamedTuple):
    """A grid's nodes as pairs of a left and a right node."""

    left: Array  # (first axes, left node)
    right: Array  # (other axes, right node)
    node: Array  # (left node, right node): the pair's node, or -1
    pair: Array  # (node,): its place in the flattened table of pairs

    @classmethod
    def of(cls, nodes: np.ndarray) -> Self:
        """Split `nodes` (axis, node), a part of a product grid, where the tables are shortest."""
        codes = [np.unique(axis, return_inverse=True)[1] for axis in nodes]

        def distinct(axes: slice) -> tuple[np.ndarray, np.ndarray]:
            key = np.zeros(nodes.shape[1], dtype=int)
            for code in codes[axes]:
                key = key * (code.max() + 1) + code
            _, first, which = np.unique(key, return_index=True, return_inverse=True)
            return nodes[axes, first], which

        cuts = range(1, max(len(nodes), 2))
        (left, row), (right, column) = min(
            ((distinct(slice(cut)), distinct(slice(cut, None))) for cut in cuts),
            key=lambda sides: sides[0][0].shape[1] + sides[1][0].shape[1],
        )
        node = np.full((left.shape[1], right.shape[1]), -1)
        node[row, column] = np.arange(len(row))
        return cls(left, right, node, row * node.shape[1] + column)

    @property
    def length(self) -> int:
        """The number of left and right nodes, and so of a pattern's exponentials."""
        return sum(self.node.shape)

    def padded(self, shape: tuple[int, int], nodes: int) -> Factors:
        """With this `shape` of pairs and so many `nodes`. What is added has no weight."""
        more = [(0, new - old) for new, old in zip(shape, self.node.shape, strict=True)]
        pair = np.ravel_multi_index(np.unravel_index(self.pair, self.node.shape), shape)
        return Factors(
            np.pad(self.left, [(0, 0), more[0]]),
            np.pad(self.right, [(0, 0), more[1]]),
            np.pad(self.node, more, constant_values=-1),
            np.pad(pair, (0, nodes - len(pair)), constant_values=-1),
        )


class Factored:
    """The kernel for the straight items of `curves`, whose nodes are `frame` times the `factors`.

    Log-likelihoods here leave out the thresholds that a pattern passed, which no node changes.
    """

    def __init__(self, curves: Curves, log_weights: Array, factors: Factors, frame: Array) -> None:
        self.xp = xp = curves.xp
        self.curves, self.factors, self.frame = curves, factors, frame
        self.slopes = frame.T @ curves.items.slopes.T
        lowest = log_weights + curves.log_probabilities[0].sum(axis=0)
        # The curves bound their steps and the weighted scores do not, so past that bound the two
        # would disagree. NaN sends NumPy to the general path, and ends a sampler's trajectory.
        thresholds = xp.where(curves.items.thresholds < UNUSED, curves.items.thresholds, 0)
        largest = xp.abs(curves.composite).max() + xp.abs(thresholds).max()
        lowest = xp.where(largest < LARGEST_STEP, lowest, np.nan)
        table = xp.where(factors.node < 0, ABSENT, lowest[factors.node])
        # Each side takes its share of v before the exponential, which would otherwise overflow.
        self.of_left = xp.maximum(table.max(axis=1, keepdims=True), ABSENT / 2)
        self.of_right = xp.maximum((table - self.of_left).max(axis=0)[:, None], ABSENT / 4)
        self.interaction = _exp(table - self.of_left - self.of_right.T)

    def _sides(self, scores: Array) -> tuple[Array, Array, Array]:
        """Each side's table (node, pattern), whose largest entry is 1, and the log of the scale."""
        weighted, first = self.slopes @ scores, len(self.factors.left)
        left, of_left = _side(self.factors.left, weighted[:first], self.of_left)
        right, of_right = _side(self.factors.right, weighted[first:], self.of_right)
        return left, right, of_left + of_right

    def log_likelihoods(self, scores: Array) -> tuple[Array, Array]:
        """For `scores` (item, pattern): the log-likelihoods, and the logs of the sums in them.

        A sum is at most about 1. One near the smallest float has lost its accuracy.
        """
        left, right, scale = self._sides(scores)
        log_total = self.xp.log((left * (self.interaction @ right)).sum(axis=0))
        return scale + log_total, log_total

    def sums(self, scores: Array, counts: Array) -> tuple[Array, Array, tuple[Array, Array]]:
        """As `log_likelihoods`, then two sums over these `counts` of persons, for `gradient`."""
        xp, (left, right, scale) = self.xp, self._sides(scores)
        ones = xp.ones_like(self.factors.left[:1])
        moments = xp.concat([ones, self.factors.left]) @ (left * (self.interaction @ right))
        total = moments[0]
        if len(self.factors.right):
            of_right = self.factors.right @ (right * (self.interaction.T @ left))
            moments = xp.concat([moments, of_right])
        share, log_total = counts / total, xp.log(total)
        return (
            scale + log_total,
            log_total,
            (scores @ (moments * share).T, right @ (left * share).T),
        )

    def gradient(self, sums: Sequence[Array], passed: Array) -> Array:
        """The packed items' gradient, given how many persons `passed` each (item, threshold)."""
        xp, pair = self.xp, self.factors.pair
        persons = xp.where(pair < 0, 0, (self.interaction * sums[1].T).ravel()[pair])
        lowest = np.arange(passed.shape[1] + 1)[:, None, None] == 0
        linear = xp.concat([sums[0][:, 1:] @ self.frame.T, -passed], axis=1)
        return self.curves.gradient(xp.where(lowest, persons, 0)) + linear


def _side(nodes: Array, weighted: Array, log_weights: Array) -> tuple[Array, Array]:
    xp = namespace(nodes)
    if xp is np or not len(nodes):
        exponents = nodes.T @ weighted + log_weights
    else:  # XLA fuses these few products with the exponential
        exponents = sum(map(xp.multiply, nodes[..., None], weighted, strict=False), log_weights)
    largest = exponents.max(axis=0)
    return _exp(exponents - largest), largest


def _exp(exponents: Array) -> Array:
    if isinstance(exponents, np.ndarray):
        return np.exp(np.maximum(exponents, LOG_FLOOR, out=exponents), out=exponents)
    return namespace(exponents).exp(exponents)
