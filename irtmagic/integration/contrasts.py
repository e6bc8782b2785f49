"""The likelihood of many patterns at many nodes as a matrix product, in NumPy or JAX."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.tilt import Tilt

PROBES = 8  # the patterns of a chunk whose posteriors mark out its band of nodes
IN_BAND = 1e-13  # of a probe's largest weight
AT_EDGE = 1e-4  # the most persons that a band's last node may hold


class Contrasts:
    """The shortest table of log-probabilities from which all patterns' likelihoods follow.

    Its rows are first the log-odds of each higher category against 0. Then comes category 0 of each
    item that someone left out, and last one row for category 0 of all others.
    """

    def __init__(self, categories: tuple[int, ...], complete: tuple[bool, ...]) -> None:
        self.key = (categories, complete)
        self._higher = np.arange(1, max(categories))[:, None] < categories
        self._complete = np.array(complete)
        self._category, self._item = np.nonzero(self._higher)
        self._incomplete = np.flatnonzero(~self._complete)
        self.odds = len(self._item)
        self.size = self.odds + len(self._incomplete) + 1
        self._odds_row = np.maximum(np.cumsum(self._higher).reshape(self._higher.shape) - 1, 0)
        own_row = self.odds + np.cumsum(~self._complete)
        self._lowest_row = np.where(self._complete, self.size, own_row) - 1

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contrasts) and self.key == other.key

    def indicators(self, scores: np.ndarray) -> np.ndarray:
        """Which rows (row, pattern) count for `scores` (pattern, item)."""
        scores = np.ascontiguousarray(scores.T)
        chosen = scores[self._item] == (self._category[:, None] + 1).astype(np.int8)
        return np.vstack([chosen, scores[self._incomplete] >= 0, np.ones_like(chosen[:1])])

    def table(self, log_probabilities: Array, log_weights: Array) -> Array:
        """From (category, item, node) and the nodes' weights to (row, node)."""
        xp, lowest = namespace(log_probabilities), log_probabilities[0]
        odds = (log_probabilities[1:] - lowest).reshape(-1, len(log_weights))
        common = xp.where(self._complete[:, None], lowest, 0).sum(axis=0) + log_weights
        odds = odds if self._higher.all() else odds[np.flatnonzero(self._higher)]
        return xp.concat([odds, lowest[self._incomplete], common[None]])

    def counts(self, sums: Array) -> Array:
        """From the indicators' weighted sums (row, node) to counts (category, item, node)."""
        xp = namespace(sums)
        higher = xp.where(self._higher[..., None], sums[self._odds_row], 0)
        return xp.concat([(sums[self._lowest_row] - higher.sum(axis=0))[None], higher])


def linear_basis(nodes: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span all linear functions of `nodes` (trait, node), however turned."""
    return np.linalg.qr(np.vstack([nodes, np.ones(nodes.shape[1])]).T).Q.T


class Tilted(NamedTuple):
    """What a tilt needs of a grid and of some patterns."""

    tilt: Tilt
    nodes: Array
    covariates: Array


class Product(NamedTuple):
    """A contrast table, ready to multiply with indicators.

    Log-odds that are linear in the traits bear on a person through a few weighted scores. Their
    rows are then held as `weights` on a `basis`, so the work at a node no longer grows with them.
    """

    rows: Array  # (row, node): the basis, if any, then the rest of the table
    weights: Array | None  # (basis row, log-odds row)

    @classmethod
    def of(cls, contrasts: Contrasts, table: Array, basis: Array | None) -> Product:
        if basis is None:
            return cls(table, None)
        odds, rest = table[: contrasts.odds], table[contrasts.odds :]
        return cls(namespace(table).concat([basis, rest]), basis @ odds.T)

    def astype(self, dtype: type) -> Product:
        return Product(*(part if part is None else part.astype(dtype) for part in self))

    def posterior(self, indicators: Array, log_ratio: Array = None) -> tuple[Array, Array, Array]:
        """Unnormalised weights (node, pattern), their total, and each pattern's log-likelihood.

        The `log_ratio` is that of a tilt.
        """
        if self.weights is not None:
            odds = self.weights.shape[1]
            parts = [self.weights @ indicators[:odds], indicators[odds:]]
            indicators = namespace(self.rows).concat(parts)
        joint = self.rows.T @ indicators
        if log_ratio is not None:
            joint += log_ratio
        return exponentiate(joint, axis=0)

    def sums(
        self, indicators: Array, counts: Array, tilted: Tilted | None = None
    ) -> tuple[Array, ...]:
        """Each pattern's log-likelihood, and the indicators (row, node) expected at each node.

        With a basis the log-odds' rows are projected on it, which leaves every derivative as it is.
        If the patterns are `tilted`, the tilt's gradient follows.
        """
        log_ratio = tilted and tilted.tilt.log_ratio(tilted.nodes, tilted.covariates)
        weights, total, log_likelihood = self.posterior(indicators, log_ratio)
        share, of_tilt = counts / total, []
        if tilted:
            of_tilt = [tilted.tilt.gradient(tilted.nodes, tilted.covariates, weights * share)[None]]
        if self.weights is None:
            return log_likelihood, _weighted(indicators, share, weights), *of_tilt
        size, odds = self.weights.shape
        basis = self.rows[:size]
        projected = indicators[:odds] @ (basis @ weights * share).T @ basis
        rest = _weighted(indicators[odds:], share, weights)
        return log_likelihood, namespace(rest).concat([projected, rest]), *of_tilt

    def banded_sums(self, indicators: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """As `sums` with no basis, for patterns that lie close together on one trait.

        On a long test their posteriors cover a few neighbouring nodes, and only those are
        multiplied. Should anyone reach the edge of that band, all nodes are.
        """
        probes = self.posterior(indicators[:, :: -(-len(counts) // PROBES)])[0]
        outside = probes.max(axis=1) < IN_BAND  # none, if a trial step has overflowed
        first, last = np.flatnonzero(~outside)[[0, -1]]
        band, sums = slice(first, last + 1), np.zeros_like(self.rows)
        log_likelihood, sums[:, band] = Product(self.rows[:, band], None).sums(indicators, counts)
        edges = [node for node in (first, last) if 0 < node < len(outside) - 1]
        if (sums[-1, edges] > AT_EDGE).any():  # the last row counts everyone
            return self.sums(indicators, counts)
        return log_likelihood, sums


def _weighted(indicators: Array, share: Array, weights: Array) -> Array:
    if issparse(indicators) or len(indicators) > len(weights):  # scale whichever is cheaper
        return indicators @ (weights * share).T
    return (indicators * share) @ weights.T


def exponentiate(joint: Array, axis: int) -> tuple[Array, Array, Array]:
    """Unnormalised weights of log densities `joint`, their total, and the log of the true total.

    A NumPy `joint` is overwritten.
    """
    xp = namespace(joint)
    largest = joint.max(axis=axis, keepdims=True)
    joint -= largest
    if xp is np:  # the floor keeps out subnormal numbers, which are many times slower
        weights = np.exp(joint.clip(-60 if joint.itemsize == 4 else -600, 0, out=joint), out=joint)
    else:
        weights = xp.exp(joint)
    total = weights.sum(axis=axis)
    return weights, total, largest.squeeze(axis) + xp.log(total)
