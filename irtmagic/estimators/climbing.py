"""L-BFGS on a model's coordinates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.preconditioner import Preconditioner
from irtmagic.models.items import Items

Objective = Callable[[Items], tuple[float, np.ndarray]]
"""A log-likelihood, and its gradient for the packed items."""

Tick = Callable[[], object]
"""Called at every step of a fit. It may raise to cancel the fit."""


class Climb(NamedTuple):
    coordinates: np.ndarray
    gain: float
    slope: float  # the largest entry of the gradient: about the standard errors left to go


class _Visit(NamedTuple):
    loss: float
    measured: float
    step: np.ndarray
    slope: np.ndarray


def climb(
    chain: ChainRule,
    patterns: Patterns,
    objective: Objective,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
    noise: float | None = None,
) -> Climb:
    """Climb `objective` and the prior for at most `steps`, or until the slope is `precision`.

    An objective that integrates over the traits comes with the `noise` of its values. Near the top
    that would mislead the line search, so changes within it are found from the gradients.
    """
    tick()
    linear = chain.linearised(start)
    value, gradient = objective(linear.items)
    units = Preconditioner(chain, linear, patterns, gradient, latent=noise is not None)
    slope = -units.slope(chain.collect(linear.pull(gradient)))
    best = _Visit(0.0, -value - linear.log_prior.sum(), 0 * start, slope)
    # SciPy's first step has length 1. In these units that is Newton's, which suits straight items.
    length = max(float(np.linalg.norm(slope)), precision) if linear.items.polynomial is None else 1

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        step = length * scaled
        if (step == best.step).all():
            return best.loss, length * best.slope
        tick()
        linear = chain.linearised(start + units.move(step))
        value, gradient = objective(linear.items)
        slope = -units.slope(chain.collect(linear.pull(gradient)))
        measured = -value - linear.log_prior.sum()
        change, smooth = measured - best.measured, (slope + best.slope) @ (step - best.step) / 2
        if noise and abs(change - smooth) < noise:
            change = smooth
        visit = _Visit(best.loss + change, measured, step, slope)
        best = visit if change < 0 else best
        return visit.loss, length * slope

    options = {"maxiter": steps, "gtol": length * precision, "ftol": 1e-9, "maxcor": 30, "maxls": 8}
    with np.errstate(all="ignore"):  # a trial step may overflow; the line search backs off
        minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return Climb(start + units.move(best.step), -best.loss, float(np.abs(best.slope).max()))
