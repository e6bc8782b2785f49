"""Comparing two banks, and putting one on the other's metric."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.options import choice, whole
from irtmagic.api.transformation import Transformation
from irtmagic.errors import SpecError
from irtmagic.linking.links import best_link, common_items, curve_distances
from irtmagic.model.metric import Chain, Series
from irtmagic.report.shown import Shown
from irtmagic.spec import MAX_K
from irtmagic.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = {"stocking-lord": "Stocking-Lord", "haebara": "Haebara"}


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
    method, k = choice("method", method, list(METHODS)), whole("k", k, 0, MAX_K)
    first, second = common_items(bank1, bank2)
    with one_blas_thread():
        step, criterion = best_link(first, second, k, method == "haebara", weight)
    # The linked items take bank 1's prior too, so that both banks give a person the same score.
    metric = replace(bank1.metric, to_items=bank2.metric.before(step).to_items)
    linked = bank2.with_metric(metric)
    return Link(step, linked, method, criterion, curve_distances(first, linked, weight))
