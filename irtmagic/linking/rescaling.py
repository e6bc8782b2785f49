"""Monotone polynomial regression of theta on a metric of the user's choice."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Chebyshev

from irtmagic.errors import SpecError
from irtmagic.linking.bank import Bank
from irtmagic.linking.monotone import monotone_fits, rising_line
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import Composition


def _at_each(function: Any, theta: np.ndarray) -> Any:
    try:
        return function(theta)
    except TypeError:  # such as math.exp, which takes one number
        return [function(value) for value in theta]


def metric_values(
    bank: Bank, metric: Any, theta: np.ndarray
) -> tuple[np.ndarray, str, tuple[float, float]]:
    """The values of `metric` at `theta`, its label, and the limits of its scores."""
    top, limits = float(bank.category_scores.max(axis=1).sum()), (-np.inf, np.inf)
    if callable(metric):
        values, label = numbers(_at_each(metric, theta), "the metric's values"), "θ*"
    elif isinstance(metric, str) and metric in ("percent", "sum"):
        label, highest = ("percent correct", 100.0) if metric == "percent" else ("sum score", top)
        values, limits = bank.expected_score(theta).sum(axis=1) * highest / top, (0.0, highest)
    else:
        raise SpecError(f"the metric is 'percent', 'sum' or a function of theta, not {metric!r}.")
    usable = values.shape == theta.shape and np.isfinite(values).all()
    if not (usable and np.ptp(values) > 0 and (np.diff(values) >= -1e-12 * np.ptp(values)).all()):
        raise SpecError(
            "the metric must be monotone: a finite value for each theta in an array, rising from "
            f"theta = {theta[0]:.3g} to {theta[-1]:.3g}. For another range, give theta=."
        )
    return values, label, limits


def regressions(
    values: np.ndarray, theta: np.ndarray, most: int, weighted: bool, limits: tuple[float, float]
) -> tuple[list[Chebyshev], pd.DataFrame]:
    """The least-squares polynomials from `values` to `theta` for k = 0..most, and their misfit.

    `weighted` measures the residuals in the metric's units. Without it the tails, where a bounded
    metric hardly moves, take over the fit, and the slope (so the information) ripples in between.
    """
    weights = np.gradient(values, theta) ** 2 if weighted else np.ones(len(theta))
    weights /= weights.sum()
    spread = np.var(theta)

    def loss(fitted: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        gaps = fitted - theta
        return weights @ gaps**2 / spread, 2 * weights * gaps / spread, 2 * weights / spread

    steps = list(islice(monotone_fits(values, loss, rising_line(values, theta, weights)), most + 1))
    residuals = np.abs([step(values) - theta for step in steps])
    errors = np.abs([Composition((step,)).inverse(theta).clip(*limits) - values for step in steps])
    table = {
        "degree": 2 * np.arange(most + 1) + 1,
        "mean_residual": residuals.mean(axis=1),
        "rms_residual": np.sqrt((residuals**2).mean(axis=1)),
        "largest_error": errors.max(axis=1),
    }
    return steps, pd.DataFrame(table).rename_axis("k")
