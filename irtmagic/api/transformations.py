"""Comparing banks, linking them, and putting one on a metric of the user's choice."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtmagic.analysis.linking import best_link, common_items, curve_distances
from irtmagic.analysis.rescaling import metric_values, regressions
from irtmagic.api.bank import ItemBank
from irtmagic.errors import SpecError, suggestion
from irtmagic.estimators.threads import one_blas_thread
from irtmagic.models.arguments import numbers
from irtmagic.models.metrics import Chain, Series, read_tvec
from irtmagic.report.bank_display import Shown, number
from irtmagic.spec import MAX_K

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = {"stocking-lord": "Stocking-Lord", "haebara": "Haebara"}
MAX_METRIC_K = 10
CLOSE_ENOUGH = 0.001  # of a metric's range: a tenth of a point on a scale of 0 to 100


class Transformation:
    """A change of metric, theta = t0 + t1 theta* + t2 theta*^2 + ..., from its `tvec`."""

    _step: Series

    def __init__(self, tvec: Any) -> None:
        self._step = read_tvec(tvec)

    @property
    def tvec(self) -> np.ndarray:
        """The coefficients t0, t1, ..."""
        if not _has_tvec(self._step):
            raise SpecError(
                f"as coefficients of powers, this polynomial of degree {2 * self.k + 1} would be "
                "lost to rounding. Use .bank, .forward and .inverse, or a lower k."
            )
        tvec = Chain((self._step,)).expanded().coef
        return np.pad(tvec, (0, len(self._step) - len(tvec)))

    @property
    def k(self) -> int:
        """The polynomial is of degree 2k + 1."""
        return self._step.degree() // 2

    def forward(self, theta_star: Any) -> np.ndarray:
        """From the new metric to the old: flexmet's ``fw_poly``."""
        values = numbers(theta_star, "theta*")
        return np.where(np.isinf(values), values, Chain((self._step,)).forward(values))[()]

    def inverse(self, theta: Any) -> np.ndarray:
        """From the old metric to the new: flexmet's ``inv_poly``."""
        return Chain((self._step,)).inverse(numbers(theta, "theta"))[()]

    def __repr__(self) -> str:
        return f"Transformation([{', '.join(map(number, self.tvec))}])"


@dataclass(frozen=True, eq=False, repr=False)
class Link(Shown, Transformation):
    """What `link` found. `forward` takes a theta of bank 1 to bank 2's metric; `inverse`, back.

    Attributes
    ----------
    bank
        All of bank 2's items on bank 1's metric.
    criterion
        The root of the weighted sum of squared differences that remain.
    rimse
        What remains for each common item: a large value marks an item that has drifted.
    """

    _step: Series
    bank: ItemBank
    method: str
    criterion: float
    rimse: pd.Series

    def plot(self, *others: "Link", truth: Any = None) -> "Figure":
        """Plot this link and `others`; `truth` is a function to compare with `forward`."""
        from irtmagic.report.bank_plots import plot_maps

        if truth is not None and not callable(truth):
            raise SpecError("truth must be a function, such as irt.Transformation(tvec).forward.")
        x = self.bank.metric.span()
        curves = {f"{METHODS[one.method]}, k = {one.k}": one.forward(x) for one in (self, *others)}
        labels = ["bank 1's metric", "bank 2's metric"]
        return plot_maps(x, curves, None if truth is None else truth(x), labels)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        headline = f"{METHODS[self.method]} link, k = {self.k}: criterion {self.criterion:.4g}"
        note = (
            f"Common items: {len(self.rimse)}; the largest RIMSE left is {self.rimse.max():.3f} "
            f"({self.rimse.idxmax()}). tvec maps bank 1's metric to bank 2's."
        )
        tvec = Chain((self._step,)).expanded().coef
        return headline, note, pd.DataFrame([tvec], ["tvec"]).add_prefix("t")


@dataclass(frozen=True, eq=False, repr=False)
class Rescaling(Shown, Transformation):
    """What `ItemBank.rescale` found. `inverse` takes a theta to the new metric; `forward`, back.

    Attributes
    ----------
    bank, original
        The items on the new metric and on the old.
    residuals
        By k: the mean absolute and the root mean square residual in theta, and the largest error
        in the new metric's units.
    points
        The exact values of the new metric, by theta, to which the polynomial was fitted.
    """

    _step: Series
    bank: ItemBank
    original: ItemBank
    residuals: pd.DataFrame
    points: pd.Series

    def plot(self, kind: str = "curves", *, items: Any = slice(3)) -> "Figure":
        """Plot ``"curves"`` (`items` and test information on both metrics) or the ``"fit"``."""
        from irtmagic.report.bank_plots import plot_maps, plot_metrics

        if kind == "curves":
            return plot_metrics(self.original, self.bank, items)
        if kind != "fit":
            raise SpecError(f"there is no plot '{kind}'. The kinds are 'curves' and 'fit'.")
        theta, labels = self.points.index.to_numpy(), [self.original.metric.label]
        curves = {f"polynomial, k = {self.k}": self.inverse(theta)}
        return plot_maps(theta, curves, self.points.to_numpy(), [*labels, self.bank.metric.label])

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        label = self.bank.metric.label
        note = f"Residuals are in {self.original.metric.label}, the largest error in {label}."
        return f"Rescaled to {label}, k = {self.k}", note, self.residuals


def rimse(bank1: Any, bank2: Any, *, weight: Any = None) -> pd.Series:
    """The root integrated mean squared difference in expected score, for each common item.

    Either argument may be a function from an array of theta to expected scores (theta, item) or
    probabilities (theta, item, category). Two single items are compared whatever their names.
    `weight` is a SciPy distribution or `quadrature` nodes; by default the first bank's prior.
    """
    bank, other = (bank1, bank2) if isinstance(bank1, ItemBank) else (bank2, bank1)
    if not (isinstance(bank, ItemBank) and (isinstance(other, ItemBank) or callable(other))):
        raise SpecError(
            "rimse compares an ItemBank, such as fit.bank, with another or a function of theta."
        )
    return curve_distances(bank, other, weight)


def link(
    bank1: ItemBank,
    bank2: ItemBank,
    *,
    k: int = 0,
    method: str = "stocking-lord",
    weight: Any = None,
) -> Link:
    """Put `bank2` on the metric of `bank1`, through the items that both name.

    Parameters
    ----------
    k
        For a polynomial of degree 2k + 1: 0 is a linear link.
    method
        ``"stocking-lord"`` matches the expected sum scores, ``"haebara"`` each item's curves.
    weight
        A SciPy distribution or `quadrature` nodes on bank 1's metric; by default its prior.
    """
    if not (isinstance(bank1, ItemBank) and isinstance(bank2, ItemBank)):
        raise SpecError("link takes two ItemBanks, such as fit.bank or ItemBank.from_bmat(bmat).")
    method = str(method).casefold()
    if method not in METHODS:
        hint = suggestion(method, METHODS)
        raise SpecError(f"method is 'stocking-lord' or 'haebara', not '{method}'.{hint}")
    _check_k(k, MAX_K)
    first, second = common_items(bank1, bank2)
    with one_blas_thread():
        step, criterion = best_link(first, second, k, method == "haebara", weight)
    # The linked items take bank 1's prior too, so that both banks give a person the same score.
    metric = replace(bank1.metric, to_items=bank2.metric.before(step).to_items)
    linked = replace(bank2, metric=metric)
    return Link(step, linked, method, criterion, curve_distances(first, linked, weight))


def rescale(
    bank: ItemBank, metric: Any, k: int | None, theta: Any, weighted: bool, label: str | None
) -> Rescaling:
    """See `ItemBank.rescale`."""
    most = MAX_METRIC_K if k is None else max(_check_k(k, MAX_METRIC_K), 5)
    theta = bank.metric.span(401) if theta is None else np.unique(numbers(theta, "theta"))
    if len(theta) < 2 * most + 2 or not np.isfinite(theta).all():
        raise SpecError(f"theta needs {2 * most + 2} or more different finite values.")
    values, name, limits = metric_values(bank, metric, theta)
    with one_blas_thread():
        steps, residuals = regressions(values, theta, most, weighted, limits)
    if k is None:
        errors = residuals.largest_error.clip(lower=CLOSE_ENOUGH * np.ptp(values))
        k = int(errors[list(map(_has_tvec, steps))].idxmin())
    changed = bank.metric.before(steps[k], label=label or name, limits=limits)
    points = pd.Series(values, pd.Index(theta, name="theta"), name=changed.label)
    return Rescaling(steps[k], replace(bank, metric=changed), bank, residuals, points)


def _has_tvec(step: Series) -> bool:
    return Chain((step,)).expands(step.linspace()[0])


def _check_k(k: Any, most: int) -> int:
    if not (np.issubdtype(type(k), np.integer) and 0 <= k <= most):
        raise SpecError(f"k must be a whole number from 0 to {most}, not {k!r}.")
    return int(k)
