"""Whether chains have converged, by rank-normalised R-hat and bulk ESS."""

from typing import NamedTuple

import numpy as np

from irtmagic.models.model import Values

LARGEST_RHAT = 1.01
SMALLEST_ESS = 400


class Mixing(NamedTuple):
    """R-hat and bulk ESS, shaped like the values; NaN where nothing is estimated."""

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
