"""The measures that all tools share."""

import resource
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

type Figures = dict[str, float]
NO_LEAK = "--xla_cpu_experimental_ynn_fusion_type="  # plain NumPyro needs this in XLA_FLAGS


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def again(run: Callable[[], Any]) -> float:
    """The seconds of a repeated call: the median of up to 15, as many as two seconds hold."""
    times = [timed(run)[1]]
    while len(times) < 15 and sum(times) < 2:
        times.append(timed(run)[1])
    return median(times)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB


def mixing(seconds: float, *draws: np.ndarray) -> Figures:
    """The worst diagnostics among arrays of shape (chain, draw, ...). Unused steps are NaN."""
    flat = np.concatenate([each.reshape(*each.shape[:2], -1) for each in draws], axis=2)
    chains = np.moveaxis(flat[..., ~np.isnan(flat).all(axis=(0, 1))], -1, 0)
    ess, rhat = array_stats.ess(chains).min(), array_stats.rhat(chains).max()
    return {"seconds": seconds, "ess": ess, "rhat": rhat, "rate": ess / seconds}
