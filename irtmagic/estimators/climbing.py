"""L-BFGS on a model's coordinates, in units set by each item's information."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.patterns import Patterns
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

Objective = Callable[[Items], tuple[float, np.ndarray]]
"""A log-likelihood, and its gradient for the packed items."""

Tick = Callable[[], object]
"""Called at every step of a fit. It may raise to cancel the fit."""


class Climb(NamedTuple):
    coordinates: np.ndarray
    gain: float
    slope: float  # the largest entry of the gradient: about the standard errors left to go


def climb(
    chain: ChainRule,
    patterns: Patterns,
    objective: Objective,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
) -> Climb:
    """Climb `objective` and the prior for at most `steps`, or until the slope is `precision`."""
    model, linear = chain.model, chain.linearised(start)
    first, gradient = objective(linear.items)
    blocks, shared = _preconditioner(chain, patterns, start, gradient)
    opening = [(linear, first, gradient)]
    first += linear.log_prior.sum()

    def scale(vector: np.ndarray) -> np.ndarray:
        cells, rest = model.split(vector)
        return np.concatenate([(blocks @ cells[..., None])[..., 0][model.free], shared * rest])

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        tick()
        if opening:
            linear, value, gradient = opening.pop()
        else:
            linear = chain.linearised(start + scale(move))
            value, gradient = objective(linear.items)
        return first - value - linear.log_prior.sum(), -scale(chain.collect(linear.pull(gradient)))

    options = {"maxiter": steps, "gtol": precision, "ftol": 1e-9, "maxcor": 30, "maxls": 8}
    with np.errstate(all="ignore"):  # a trial step may overflow; the line search backs off
        result = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return Climb(start + scale(result.x), float(-result.fun), float(np.abs(result.jac).max()))


def _preconditioner(
    chain: ChainRule, patterns: Patterns, coordinates: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Inverse roots of the information if traits were known: by item, and of what is shared."""
    linear, free = chain.linearised(coordinates), chain.model.free
    nodes, weights = _population(linear.items.dimensions)
    persons = patterns.totals.sum(axis=0)[:, None] * weights
    by_item, columns = linear.d_items.swapaxes(0, 1), free.shape[1]
    blocks = by_item @ Curves(linear.items, nodes).parameter_information(persons)
    blocks = blocks @ by_item.swapaxes(1, 2)
    shared = np.diagonal(blocks.sum(axis=0))[columns:]
    if linear.items.polynomial is not None:  # where a slope touches zero, only this is left
        blocks -= np.moveaxis(chain.curvature(coordinates, gradient), -1, 0)
    cells = np.where(free[:, :, None] & free[:, None, :], blocks[:, :columns, :columns], 0)
    sizes, axes = np.linalg.eigh(cells)
    roots = (axes / np.sqrt(np.abs(sizes) + 1)[:, None, :]) @ axes.swapaxes(1, 2)
    return roots, (shared + 1) ** -0.5


@cache
def _population(traits: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (trait, node) and weights that stand roughly for standard normal traits."""
    if traits == 1:
        nodes = np.linspace(-4, 4, 49)
        return nodes[None], np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    count = 32 + 8 * traits
    return np.random.default_rng(0).normal(size=(traits, count)), np.full(count, 1 / count)
