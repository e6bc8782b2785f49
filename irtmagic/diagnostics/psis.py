"""Pareto-smoothed importance sampling for leave-one-out prediction.

Vehtari, Gelman and Gabry (2017), with Zhang and Stephens's (2009) fit of the tail. ArviZ takes
one observation at a time, which is minutes for the responses of a large test; this takes them
all at once, and is tested against it.
"""

import numpy as np
from scipy.special import softmax


def leave_one_out(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's log predictive density and Pareto k, from (observation, draw)."""
    draws = log_likelihood.shape[1]
    size = int(min(draws / 5, 3 * np.sqrt(draws)))
    ordered = -np.sort(-log_likelihood, axis=1).astype(float)  # so the ratios ascend
    log_ratios = ordered[:, -1:] - ordered
    shape = np.full(len(ordered), np.inf)
    if size >= 5:
        cutoff = np.exp(log_ratios[:, -size - 1, None])
        excess = np.maximum(np.exp(log_ratios[:, -size:]) - cutoff, 1e-30)
        shape, scale = _pareto_fit(excess)
        survival = np.log1p(-(np.arange(size) + 0.5) / size)
        quantiles = scale[:, None] * np.expm1(-shape[:, None] * survival) / shape[:, None]
        log_ratios[:, -size:] = np.minimum(np.log(cutoff + quantiles), 0)
    ratios, lowest = np.exp(log_ratios), ordered[:, -1]
    densities = np.exp(np.minimum(ordered - lowest[:, None], 700))
    return lowest + np.log(np.vecdot(ratios, densities) / ratios.sum(axis=1)), shape


def _pareto_fit(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = excess.shape[1]
    count = 30 + int(np.sqrt(size))
    quartile = excess[:, int(size / 4 + 0.5) - 1, None]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    tails = excess.T.copy()  # NumPy is slow along a short last axis
    shapes = np.stack([np.log1p(-rate * tails).mean(axis=0) for rate in rates.T], axis=1)
    weights = softmax(size * (np.log(-rates / shapes) - shapes - 1), axis=1)
    rate = (weights * rates).sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (size * shape + 5) / (size + 10), -shape / rate  # k is shrunk a little towards 0.5
