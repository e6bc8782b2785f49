"""Maximum-likelihood scores on one trait."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize.elementwise import find_minimum

from irtmagic.errors import SpecError
from irtmagic.integration.grid import Grid
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.model.arguments import numbers
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.metric import Metric, landmarks
from irtmagic.threads import parallel

SEARCH_NODES = 400
RIVAL = 0.5  # a second peak this high on the grid, relative to the first, may be the higher one


def ml_scores(
    estimates: Estimates,
    metric: Metric,
    patterns: Patterns,
    draws: int,
    bounds: Sequence[float] | None = None,
) -> dict[str, np.ndarray]:
    """Each pattern's highest likelihood, its standard error, and a flag if it is at an end.

    The items are taken as known, so `draws` is not used.
    """
    items = estimates.items
    ends = numbers((-np.inf, np.inf) if bounds is None else bounds, "bounds")
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise SpecError("bounds are the lowest and the highest score, such as (-4, 4).")
    # The maximum is the same on every metric, so it is sought on the items' own.
    own, side = _maxima(items, patterns, _search_nodes(items, metric, ends))
    theta = np.where(side == 0, metric.to_items.inverse(own), ends[(side > 0).astype(int)])

    answered = patterns.scores >= 0
    information = (metric.information(items, theta) * answered).sum(axis=1)
    with np.errstate(divide="ignore"):
        error = np.where(np.isinf(theta), np.inf, information**-0.5)
    silent = ~(answered & items.coefficients.any(axis=1)).any(axis=1)
    reported = theta.clip(*metric.limits)
    flags = {
        "no answers": silent,
        "all lowest": (patterns.scores <= 0).all(axis=1),
        "all highest": ((patterns.scores == patterns.categories - 1) | ~answered).all(axis=1),
        "no maximum": np.isinf(theta),
        "at bound": (side != 0) | (reported != theta),
    }
    return {
        "": np.where(silent, np.nan, reported)[:, None],
        "_sd": np.where(silent, np.nan, error)[:, None],
        "flag": np.select(list(flags.values()), list(flags), ""),
    }


def _search_nodes(items: Items, metric: Metric, ends: np.ndarray) -> np.ndarray:
    nodes = landmarks(items, SEARCH_NODES)
    low, high = np.where(np.isinf(ends), ends, metric.item_theta(items, ends)[0])
    # A node just inside a bound tells a maximum near it from one beyond it.
    hair = 1e-6 * min(high - low, nodes[-1] - nodes[0], 1.0)
    edges = np.array([low, low + hair, high - hair, high])
    return np.unique(np.r_[nodes[(nodes > low) & (nodes < high)], edges[np.isfinite(edges)]])


def _maxima(items: Items, patterns: Patterns, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's global maximum, and -1 or 1 where that is the first or the last node.

    Polynomials and asymptotes give a likelihood several peaks: the grid finds the two highest.
    """

    def peaks(chunk: Posterior) -> np.ndarray:
        height, rows = chunk.weights, np.arange(len(chunk.weights))
        best = height.argmax(axis=1)
        top = height[rows, best]
        lowest, highest = (height[:, end] >= top * (1 - 1e-11) for end in (0, -1))
        side = np.where(lowest | highest, np.where(height[:, 0] > height[:, -1], -1, 1), 0)
        inner = height[:, 1:-1]
        others = inner * ((inner > height[:, :-2]) & (inner >= height[:, 2:]))
        others[rows, (best - 1).clip(0, len(nodes) - 3)] = 0
        second = others.argmax(axis=1)
        return np.stack([side, best, np.where(others[rows, second] > RIVAL * top, second + 1, 0)])

    grid = Grid(nodes[None], np.zeros(len(nodes)))
    side, best, second = np.hstack(list(grid.each(items, patterns, peaks)))
    theta, lowest = nodes[best], np.full(len(patterns), np.inf)

    def minus_log_likelihood(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        def chunk(part: slice) -> np.ndarray:
            table = Curves(items, x[None, part]).log_probabilities
            return -np.einsum("cip,cpi->p", table, patterns.one_hot(rows[part]))

        chunks = [
            part for part in patterns.chunks(2 * items.thresholds.size) if part.start < len(x)
        ]
        return np.concatenate([[], *parallel(chunk, chunks)])

    for peak in (best, second):
        if len(rows := np.flatnonzero((side == 0) & (peak > 0))):
            bracket = tuple(nodes[peak[rows] + step] for step in (-1, 0, 1))
            tolerances = {"xatol": 1e-6, "xrtol": 0, "fatol": 1e-11}
            found = find_minimum(minus_log_likelihood, bracket, args=(rows,), tolerances=tolerances)
            better = found.f_x < lowest[rows]
            theta[rows[better]], lowest[rows[better]] = found.x[better], found.f_x[better]
    return theta, side
