"""The posterior of the traits, pattern by pattern, on the nodes of an integration quadrature."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items

type Expectation = tuple[float, np.ndarray, *tuple[np.ndarray, ...]]
"""A log-likelihood and its gradient: for the packed items, and then for any tilt's parameters."""


class Posterior(NamedTuple):
    """The posterior of a chunk of patterns. Its nodes are `curves.nodes`, shared or their own."""

    rows: slice
    curves: Curves
    weights: np.ndarray  # (pattern, node), each row summing to 1
    log_likelihood: np.ndarray  # (pattern,), marginal

    @property
    def shared(self) -> bool:
        return bool(self.curves.nodes.ndim == 2)

    def nodes_at(self, quantiles: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The nodes at `quantiles` (row, draw) in these `rows` (row, 1) of weights, or in all."""
        return nodes_at(self.weights, quantiles, rows)

    def mean(self, table: np.ndarray) -> np.ndarray:
        """Posterior means (category, pattern, item) of a table shaped like the curves."""
        if self.shared:
            return self.weights @ table.swapaxes(-1, -2)
        return (table @ self.weights[..., None])[..., 0]


def nodes_at(
    weights: np.ndarray, quantiles: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """As `Posterior.nodes_at`, for any `weights` (pattern, node)."""
    offsets = 2 * np.arange(len(weights))[:, None]  # so that one search serves all rows
    ladder = np.cumsum(weights, axis=1, dtype=float)
    ladder = (ladder / ladder[:, -1:] + offsets).ravel()
    heights = quantiles * (1 - 1e-9) + 1e-10 + (offsets if rows is None else 2 * rows)
    return np.searchsorted(ladder, heights) % weights.shape[1]


class Quadrature(Protocol):
    """A way to integrate over the traits."""

    @property
    def log_weights(self) -> np.ndarray:
        """Of the nodes."""

    @property
    def level(self) -> float:
        """Higher is finer."""

    @property
    def tolerance(self) -> float:
        """The error in the whole log-likelihood that a fit accepts of this quadrature."""

    @property
    def precision(self) -> float:
        """How near to the maximum, in standard errors, it is worth climbing on this quadrature."""

    @property
    def description(self) -> str:
        """The quadrature in a few words."""

    def each[Result](
        self, items: Items, patterns: Patterns, work: Callable[[Posterior], Result]
    ) -> Iterator[Result]:
        """Apply `work` to the posterior of each chunk of patterns, in the precision of `items`."""

    def log_likelihoods(self, items: Items, patterns: Patterns) -> np.ndarray:
        """Each pattern's marginal log-likelihood."""

    def expectation(self, items: Items, patterns: Patterns) -> Expectation:
        """The marginal log-likelihood, and its gradient."""
