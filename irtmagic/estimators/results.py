"""What the estimators return: plain arrays and numbers, with no JAX in them."""

from dataclasses import dataclass

import numpy as np

from irtmagic.estimators.convergence import Mixing


@dataclass(frozen=True)
class Estimate:
    """A maximum of a likelihood or of a posterior."""

    coordinates: np.ndarray  # (size,)
    spread: np.ndarray  # (size, rank): the covariance is ``spread @ spread.T``
    flat: np.ndarray  # (size, size - rank): directions in which the data say nothing
    log_likelihood: float
    integration: str  # the rule, in words
    integration_error: float
    problems: tuple[str, ...]  # why this is not a converged maximum, if it is not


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


def thinned(draws: np.ndarray, most: int) -> np.ndarray:
    """At most `most` draws (draw, ...), evenly spaced through all chains (chain, draw, ...)."""
    flat = draws.reshape(-1, *draws.shape[2:])
    return flat[np.linspace(0, len(flat) - 1, min(most, len(flat))).astype(int)]
