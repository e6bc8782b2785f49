"""Comparing two banks, and putting one on the other's metric."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.options import choice, whole
from irtmagic.api.transformation import FunctionOfTheta, Transformation
from irtmagic.data import ItemsLike
from irtmagic.data.options import select
from irtmagic.errors import SpecError, listing
from irtmagic.linking.links import CommonItems, best_link, curve_distances, drifted_anchors
from irtmagic.model.metric import Composition, Series
from irtmagic.report.shown import Shown
from irtmagic.scoring.distributions import DistributionLike
from irtmagic.spec import MAX_K
from irtmagic.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = {"stocking-lord": "Stocking-Lord", "haebara": "Haebara"}
STABLE = "stable"


@dataclass(frozen=True, eq=False, repr=False)
class Link(Shown, Transformation):
    """What `link` found. `forward` takes a theta of bank 1 to bank 2's metric; `inverse`, back.

    Attributes
    ----------
    bank : ItemBank
        All of bank 2's items on bank 1's metric.
    method : str
        "stocking-lord" or "haebara".
    criterion : float
        The root of the weighted sum of squared differences that remain.
    rimse : Series
        The difference in expected score that remains for each common item, anchor or not.
    anchors : tuple of str
        The items that the link rests on.
    drifted : tuple of str
        The chosen anchors that do not work alike in both banks, worst first. Such an item's RIMSE
        is over 0.05 of its highest score, and over three times the median one.
    """

    _step: Series
    bank: ItemBank
    method: str
    criterion: float
    rimse: pd.Series
    anchors: tuple[str, ...]
    drifted: tuple[str, ...]
    _regrouped: tuple[str, ...]
    _first: ItemBank

    @cached_property
    def merged(self) -> ItemBank:
        """One bank of both forms, on bank 1's metric. A common item keeps bank 1's parameters.

        Examples
        --------
        >>> irt.link(bank[:20], bank[10:]).merged
        """
        return self._first.joined(self.bank)

    def plot(self, *others: "Link", truth: FunctionOfTheta | None = None) -> "Figure":
        """Draw bank 2's metric against bank 1's, as this link relates them.

        Parameters
        ----------
        *others : Link
            Other links to draw beside it.
        truth : function, optional
            The true change of metric, to compare with `forward`.

        Returns
        -------
        matplotlib.figure.Figure
            The plot.

        Examples
        --------
        >>> link = irt.link(bank, bank.transform([0.5, 1.2]))
        >>> link.plot(truth=irt.Transformation([0.5, 1.2]).inverse)
        """
        from irtmagic.report.bank_plots import plot_maps

        if truth is not None and not callable(truth):
            raise SpecError("truth must be a function, such as irt.Transformation(tvec).forward.")
        x = self.bank.metric.span()
        curves = {f"{METHODS[one.method]}, k = {one.k}": one.forward(x) for one in (self, *others)}
        labels = ["bank 1's metric", "bank 2's metric"]
        return plot_maps(x, curves, None if truth is None else truth(x), labels)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        headline = f"{METHODS[self.method]} link, k = {self.k}: criterion {self.criterion:.4g}"
        left = self.rimse[list(self.anchors)]
        note = (
            f"Anchors: {len(left)} of {len(self.rimse)} common items; the largest RIMSE left is "
            f"{left.max():.3f} ({left.idxmax()}). tvec maps bank 1's metric to bank 2's."
        )
        if self.drifted:
            remedy = f"anchors='{STABLE}' links without them"
            fate = remedy if self.drifted[0] in self.anchors else "the link is without them"
            note += f" Drifted: {listing(self.drifted, 30)}; {fate}."
        if self._regrouped:
            note += f" Compared on the categories that both have: {listing(self._regrouped)}."
        tvec = Composition((self._step,)).expanded().coef
        return headline, note, pd.DataFrame([tvec], ["tvec"]).add_prefix("t")


def rimse(
    bank1: ItemBank | FunctionOfTheta,
    bank2: ItemBank | FunctionOfTheta,
    *,
    weight: DistributionLike | None = None,
) -> pd.Series:
    """Compute the root integrated mean squared difference in expected score, item by item.

    Parameters
    ----------
    bank1, bank2 : ItemBank or function
        Items are matched by name, but two single items are compared whatever their names. One of
        the two may be a function from an array of theta to expected scores (theta, item) or
        probabilities (theta, item, category).
    weight : SciPy distribution or `quadrature` nodes, optional
        The distribution of theta to integrate over; by default the first bank's prior.

    Returns
    -------
    Series
        The RIMSE of each common item, in units of its score.

    Examples
    --------
    >>> irt.rimse(bank, bank.transform([0.5, 1.2]))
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
    anchors: ItemsLike | None = None,
    k: int = 0,
    method: Literal["stocking-lord", "haebara"] = "stocking-lord",
    weight: DistributionLike | None = None,
) -> Link:
    """Put `bank2` on the metric of `bank1`, through the items that both name.

    Parameters
    ----------
    bank1 : ItemBank
        The bank whose metric is kept.
    bank2 : ItemBank
        The bank to convert. A category that an item has in only one bank is pooled with its
        neighbours while the curves are compared.
    anchors : str or list of str, optional
        The items to link through, as names and ranges; by default all common items. "stable" takes
        those of them that have not drifted.
    k : int
        For a polynomial of degree 2k + 1: 0 is a linear link. The limit is 5.
    method : {"stocking-lord", "haebara"}
        Stocking-Lord matches the expected sum scores, and Haebara each item's curves.
    weight : SciPy distribution or `quadrature` nodes, optional
        The distribution of theta on bank 1's metric; by default its prior.

    Returns
    -------
    Link
        Its ``.bank`` has all of bank 2's items on bank 1's metric, and ``.inverse`` converts scores
        in the same direction. ``.merged`` has both banks' items, and ``.drifted`` names the anchors
        that have changed.

    Examples
    --------
    >>> link = irt.link(bank, bank.transform([0.5, 1.2]))
    >>> link.bank, link.rimse
    >>> irt.link(bank, bank.transform([0.5, 1.2]), anchors="E1-E10").drifted
    """
    if not (isinstance(bank1, ItemBank) and isinstance(bank2, ItemBank)):
        raise SpecError("link takes two ItemBanks, such as fit.bank or ItemBank.from_bmat(bmat).")
    method, k = choice("method", method, list(METHODS)), whole("k", k, 0, MAX_K)
    purify = isinstance(anchors, str) and anchors == STABLE and STABLE not in bank1
    common = CommonItems.of(bank1, bank2)
    is_all = isinstance(anchors, str) and anchors == "all" and anchors not in bank1
    if anchors is not None and not (purify or is_all):
        common = common[_anchor_names(anchors, bank1, bank2)]
    with one_blas_thread():
        step, criterion = best_link(common, k, method == "haebara", weight)
        drifted = drifted_anchors(common, step, weight)
        if purify and drifted:
            common = common[[name for name in common.first.names if name not in drifted]]
            step, criterion = best_link(common, k, method == "haebara", weight)
    # The linked items take bank 1's prior too, so that both banks give a person the same score.
    metric = replace(bank1.metric, to_items=bank2.metric.before(step).to_items)
    linked = bank2.with_metric(metric)
    left = curve_distances(bank1, linked, weight)
    return Link(
        step, linked, method, criterion, left, common.first.names, drifted, common.regrouped, bank1
    )


def _anchor_names(anchors: ItemsLike, bank1: ItemBank, bank2: ItemBank) -> list[str]:
    chosen = select(anchors, list(dict.fromkeys(bank1.names + bank2.names)), "anchors")
    common = [name for name in bank1.names if name in bank2]
    if not chosen or (lacking := [name for name in chosen if name not in common]):
        fault = f"{listing(lacking)}, which only one bank has" if chosen else "no item"
        raise SpecError(f"anchors= names {fault}. The common items are {listing(common)}.")
    return chosen
