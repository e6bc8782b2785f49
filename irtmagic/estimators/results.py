"""What the estimators return: plain arrays and numbers, with no JAX in them."""

from dataclasses import dataclass

import numpy as np

from irtmagic.estimators.convergence import Mixing

MOST_DIVERGENT = 0.01  # the share of transitions


@dataclass(frozen=True)
class Estimate:
    """A maximum of a likelihood or of a posterior."""

    coordinates: np.ndarray  # (size,)
    log_likelihood: float  # marginal, on a finer rule than the one that was optimised
    settled: bool  # whether the gradient vanished
    runaway: tuple[int, ...]  # items whose slope grows without end
    level: float = 0  # of the rule that was optimised
    integration: str = ""  # that rule, in words
    integration_error: float = 0.0  # the difference between the two rules
    tolerance: float = 0.0  # the largest such difference that counts as converged
    theta: np.ndarray | None = None  # (person,): the fixed effects, where nothing was integrated

    @property
    def converged(self) -> bool:
        return self.settled and not self.runaway and self.integration_error <= self.tolerance


@dataclass(frozen=True)
class Sample:
    """Draws from a posterior."""

    coordinates: np.ndarray  # (chain, draw, size)
    mode: np.ndarray  # (size,)
    statistics: dict[str, np.ndarray]  # the sampler's own, as (chain, draw), under ArviZ's names
    mixing: Mixing
    warm_up: int  # transitions a chain
    nodes: int  # of the grid; 0 when the traits were sampled with the items
    level: float  # of the grid
    integration_error: float  # the SD over draws of the grid's error in the log-likelihood

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())

    @property
    def converged(self) -> bool:
        share = self.divergences / self.statistics["diverging"].size
        return self.mixing.converged and share <= MOST_DIVERGENT


def thinned(draws: np.ndarray, most: int) -> np.ndarray:
    """At most `most` draws (draw, ...), evenly spaced through all chains (chain, draw, ...)."""
    flat = draws.reshape(-1, *draws.shape[2:])
    return flat[np.linspace(0, len(flat) - 1, min(most, len(flat))).astype(int)]
