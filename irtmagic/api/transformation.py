"""A change of metric, and the rescaling of a bank, which is one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.options import choice, whole
from irtmagic.errors import SpecError
from irtmagic.linking.bank import Bank
from irtmagic.linking.items import Selection
from irtmagic.linking.rescaling import metric_values, regressions
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import Composition, Series, read_tvec
from irtmagic.report.shown import Shown, number
from irtmagic.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type FunctionOfTheta = Callable[[np.ndarray], ArrayLike]

MAX_METRIC_K = 10
CLOSE_ENOUGH = 0.001  # of a metric's range: a tenth of a point on a scale of 0 to 100


class Transformation:
    """A change of metric, theta = t0 + t1 theta* + t2 theta*^2 + ...

    Parameters
    ----------
    tvec : array
        The coefficients t0, t1, ... of a rising polynomial of odd degree.

    Examples
    --------
    >>> t_score = irt.Transformation([-5, 0.1])
    >>> t_score.inverse(1.5)
    """

    _step: Series

    def __init__(self, tvec: ArrayLike) -> None:
        self._step = read_tvec(tvec)

    @property
    def tvec(self) -> np.ndarray:
        """The polynomial's coefficients t0, t1, ..., with the constant first."""
        if not has_tvec(self._step):
            raise SpecError(
                f"as coefficients of powers, this polynomial of degree {2 * self.k + 1} would be "
                "lost to rounding. Use .bank, .forward and .inverse, or a lower k."
            )
        tvec = Composition((self._step,)).expanded().coef
        return np.pad(tvec, (0, len(self._step) - len(tvec)))

    @property
    def k(self) -> int:
        """The polynomial is of degree 2k + 1."""
        return self._step.degree() // 2

    def forward(self, theta_star: ArrayLike) -> np.ndarray:
        """Convert values from the new metric to the old: flexmet's ``fw_poly``.

        Parameters
        ----------
        theta_star : float or array
            Values of theta*. For a link, these are on bank 1's metric.

        Returns
        -------
        float or ndarray
            The values of theta, in the same shape. For a link, these are on bank 2's metric.

        Examples
        --------
        >>> irt.Transformation([-5, 0.1]).forward([40, 50, 60])
        """
        values = numbers(theta_star, "theta*")
        return np.where(np.isinf(values), values, Composition((self._step,)).forward(values))[()]

    def inverse(self, theta: ArrayLike) -> np.ndarray:
        """Convert values from the old metric to the new: flexmet's ``inv_poly``.

        Parameters
        ----------
        theta : float or array
            Values of theta. For a link, these are on bank 2's metric.

        Returns
        -------
        float or ndarray
            The values of theta*, in the same shape. For a link, these are on bank 1's metric.

        Examples
        --------
        >>> irt.Transformation([-5, 0.1]).inverse([-1, 0, 1])
        """
        return Composition((self._step,)).inverse(numbers(theta, "theta"))[()]

    def __repr__(self) -> str:
        return f"Transformation([{', '.join(map(number, self.tvec))}])"


def has_tvec(step: Series) -> bool:
    """Whether `step` survives rounding when it is written as coefficients of powers."""
    return Composition((step,)).expands(step.linspace()[0])


@dataclass(frozen=True, eq=False, repr=False)
class Rescaling[AnyBank: Bank](Shown, Transformation):
    """What `ItemBank.rescale` found. `inverse` takes a theta to the new metric; `forward`, back.

    Attributes
    ----------
    bank, original : ItemBank
        The items on the new metric and on the old.
    residuals : DataFrame
        By k: the mean absolute and the root mean square residual in theta, and the largest error
        in the new metric's units.
    points : Series
        The exact values of the new metric, by theta, to which the polynomial was fitted.
    """

    _step: Series
    bank: AnyBank
    original: AnyBank
    residuals: pd.DataFrame
    points: pd.Series

    def plot(
        self, kind: Literal["curves", "fit"] = "curves", *, items: Selection = slice(3)
    ) -> "Figure":
        """Draw the effect of the rescaling, or how well its polynomial fits.

        Parameters
        ----------
        kind : {"curves", "fit"}
            "curves" shows some items and the test information on both metrics. "fit" shows the
            polynomial beside the exact values of the new metric.
        items : str, int, slice, list or mask
            The items for "curves", as in ``bank[items]``; by default the first three.

        Returns
        -------
        matplotlib.figure.Figure
            The plot.

        Examples
        --------
        >>> bank.rescale("percent").plot("fit")
        """
        from irtmagic.report.bank_plots import plot_maps, plot_metrics

        if choice("kind", kind, ("curves", "fit")) == "curves":
            return plot_metrics(self.original, self.bank, items)
        theta, labels = self.points.index.to_numpy(), [self.original.metric.label]
        curves = {f"polynomial, k = {self.k}": self.inverse(theta)}
        return plot_maps(theta, curves, self.points.to_numpy(), [*labels, self.bank.metric.label])

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        label = self.bank.metric.label
        note = f"Residuals are in {self.original.metric.label}, the largest error in {label}."
        return f"Rescaled to {label}, k = {self.k}", note, self.residuals


def rescale[AnyBank: Bank](
    bank: AnyBank, metric: Any, k: int | None, theta: Any, weighted: bool, label: str | None
) -> Rescaling[AnyBank]:
    """See `ItemBank.rescale`."""
    most = MAX_METRIC_K if k is None else max(whole("k", k, 0, MAX_METRIC_K), 5)
    theta = bank.metric.span(401) if theta is None else np.unique(numbers(theta, "theta"))
    if len(theta) < 2 * most + 2 or not np.isfinite(theta).all():
        raise SpecError(f"theta needs {2 * most + 2} or more different finite values.")
    values, name, limits = metric_values(bank, metric, theta)
    with one_blas_thread():
        steps, residuals = regressions(values, theta, most, weighted, limits)
    if k is None:
        errors = residuals.largest_error.clip(lower=CLOSE_ENOUGH * np.ptp(values))
        k = int(errors[list(map(has_tvec, steps))].idxmin())
    changed = bank.metric.before(steps[k], label=label or name, limits=limits)
    points = pd.Series(values, pd.Index(theta, name="theta"), name=changed.label)
    return Rescaling(steps[k], bank.with_metric(changed), bank, residuals, points)
