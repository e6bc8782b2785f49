"""What the estimators return, and whether it has converged. There is no JAX in it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irtmagic.model.arrays import Values

LARGEST_RHAT = 1.01
SMALLEST_ESS = 400


class Mixing(NamedTuple):
    """Rank-normalised R-hat and bulk ESS, shaped like the values; NaN where not estimated."""

    rhat: Values
    ess: Values

    @property
    def largest_rhat(self) -> float:
        return float(np.nanmax(np.concatenate([v.ravel() for v in self.rhat.values()])))

    @property
    def smallest_ess(self) -> float:
        return float(np.nanmin(np.concatenate([v.ravel() for v in self.ess.values()])))

    @property
    def converged(self) -> bool:
        return self.largest_rhat <= LARGEST_RHAT and self.smallest_ess >= SMALLEST_ESS


def mixing(draws: Values) -> Mixing:
    """Diagnose `draws`, each of shape (chain, draw, ...)."""
    from arviz_stats.base import array_stats

    result = Mixing({}, {})
    for name, values in draws.items():
        estimated = ~np.isnan(values[0, 0])
        rhat, ess = np.full((2, *estimated.shape), np.nan)
        rhat[estimated], ess[estimated] = np.inf, 0  # which is how a chain that never moved reads
        moved = estimated & (np.ptp(values, axis=1) > 0).all(axis=0)
        if moved.any():
            chains = np.moveaxis(values[:, :, moved], -1, 0)
            if len(values) == 1:  # R-hat compares chains, so a lone one is halved
                chains = chains[..., : chains.shape[-1] // 2 * 2].reshape(len(chains), 2, -1)
            rhat[moved], ess[moved] = array_stats.rhat(chains), array_stats.ess(chains)
        result.rhat[name], result.ess[name] = rhat, ess
    return result


MOST_DIVERGENT = 0.01  # the share of transitions


@dataclass(frozen=True)
class Maximum:
    """A maximum of a likelihood or of a posterior."""

    parameters: np.ndarray  # (size,), on their natural scale
    log_likelihood: float  # marginal, on a finer quadrature than the one of the search
    settled: bool  # whether the gradient vanished
    runaway: tuple[int, ...]  # items whose slope grows without end
    level: float = 0  # of the search's quadrature
    integration: str = ""  # that quadrature, in words
    integration_error: float = 0.0  # the difference between the two quadratures
    tolerance: float = 0.0  # the largest such difference that counts as converged
    theta: np.ndarray | None = None  # (person,): the fixed effects, where nothing was integrated

    @property
    def converged(self) -> bool:
        return self.settled and not self.runaway and self.integration_error <= self.tolerance


@dataclass(frozen=True)
class Sample:
    """Draws from a posterior."""

    parameters: np.ndarray  # (chain, draw, size), on their natural scale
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
