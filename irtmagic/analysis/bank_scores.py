"""Person scores from items whose parameters are known, on the bank's own metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_minimum

from irtmagic.analysis.scores import grid_scores
from irtmagic.analysis.weights import from_normal, weighted_nodes
from irtmagic.errors import SpecError
from irtmagic.estimators.grid import Grid
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior
from irtmagic.estimators.threads import parallel
from irtmagic.models.arguments import numbers
from irtmagic.models.bank import Bank
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

PRIOR_REACH = 7.5  # standard deviations
SEARCH_NODES = 400
RIVAL = 0.5  # a second peak this high on the grid, relative to the first, may be the higher one


@dataclass(frozen=True)
class _ReportedGrid(Grid):
    """A grid whose `nodes` are reported values, while the items are read at `item_nodes`."""

    item_nodes: Any = None

    def fixed(self, items: Items) -> Grid:
        return replace(self, nodes=self.item_nodes)


def eap_scores(bank: Bank, patterns: Patterns, prior: Any) -> dict[str, np.ndarray]:
    """Each pattern's posterior mean and SD. `prior` is on the bank's metric."""
    count = 0
    if quantiles := from_normal(prior, bank.metric):
        # Enough nodes to trace the sharpest posterior, measured in the prior's normal scores.
        z = np.linspace(-5, 5, 1001)
        theta = quantiles(z)
        precision = bank.information(theta).sum(axis=1) * np.gradient(theta, z) ** 2
        count = int(np.clip(4 * PRIOR_REACH * np.sqrt(1 + precision.max()), 201, 20_001))
    nodes, weights = weighted_nodes(prior, bank.metric, "prior", PRIOR_REACH, count)
    reported, own = nodes.clip(*bank.metric.limits), bank.item_theta(nodes)[0]
    grid = _ReportedGrid(reported[None], np.log(weights), item_nodes=own[None])
    scores = grid_scores([bank.engine_items], patterns, grid)
    return {"theta": scores.mean[:, 0], "theta_sd": scores.sd[:, 0]}


def ml_scores(bank: Bank, patterns: Patterns, bounds: Any) -> dict[str, np.ndarray]:
    """Each pattern's highest likelihood, its standard error, and a flag if it is at an end."""
    ends = numbers((-np.inf, np.inf) if bounds is None else bounds, "bounds")
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise SpecError("bounds are the lowest and the highest score, such as (-4, 4).")
    # The maximum is the same on every metric, so it is sought on the items' own.
    own, side = _maxima(bank.engine_items, patterns, _search_nodes(bank, ends))
    theta = np.where(side == 0, bank.metric.to_items.inverse(own), ends[(side > 0).astype(int)])

    answered = patterns.scores >= 0
    information = (bank.information(theta) * answered).sum(axis=1)
    with np.errstate(divide="ignore"):
        error = np.where(np.isinf(theta), np.inf, information**-0.5)
    silent = ~(answered & bank.coefficients.any(axis=1)).any(axis=1)
    reported = theta.clip(*bank.metric.limits)
    flags = {
        "no answers": silent,
        "all lowest": (patterns.scores <= 0).all(axis=1),
        "all highest": ((patterns.scores == bank.categories - 1) | ~answered).all(axis=1),
        "no maximum": np.isinf(theta),
        "at bound": (side != 0) | (reported != theta),
    }
    return {
        "theta": np.where(silent, np.nan, reported),
        "theta_sd": np.where(silent, np.nan, error),
        "flag": np.select(list(flags.values()), list(flags), ""),
    }


def _search_nodes(bank: Bank, ends: np.ndarray) -> np.ndarray:
    nodes = bank.landmarks(SEARCH_NODES)
    low, high = np.where(np.isinf(ends), ends, bank.item_theta(ends)[0])
    # A node just inside a bound tells a maximum near it from one beyond it.
    hair = 1e-6 * min(high - low, nodes[-1] - nodes[0], 1.0)
    edges = np.array([low, low + hair, high - hair, high])
    return np.unique(np.r_[nodes[(nodes > low) & (nodes < high)], edges[np.isfinite(edges)]])


def _maxima(items: Items, patterns: Patterns, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's global maximum, and -1 or 1 where that is the first or the last node.

    Polynomials and asymptotes give a likelihood several peaks: the grid finds the two highest.
    """

    def peaks(run: Posterior) -> np.ndarray:
        height, rows = run.weights, np.arange(len(run.weights))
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
        def run(part: slice) -> np.ndarray:
            table = Curves(items, x[None, part]).log_probabilities
            return -np.einsum("cip,cpi->p", table, patterns.one_hot(rows[part]))

        runs = [part for part in patterns.runs(2 * items.thresholds.size) if part.start < len(x)]
        return np.concatenate([[], *parallel(run, runs)])

    for peak in (best, second):
        if len(rows := np.flatnonzero((side == 0) & (peak > 0))):
            bracket = tuple(nodes[peak[rows] + step] for step in (-1, 0, 1))
            tolerances = {"xatol": 1e-6, "xrtol": 0, "fatol": 1e-11}
            found = find_minimum(minus_log_likelihood, bracket, args=(rows,), tolerances=tolerances)
            better = found.f_x < lowest[rows]
            theta[rows[better]], lowest[rows[better]] = found.x[better], found.f_x[better]
    return theta, side
