"""Item banks: FMP items with known parameters (Feuerstahler, doi:10.3390/psych3030031)."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from irtmagic.api.options import choice
from irtmagic.api.transformation import Rescaling, rescale
from irtmagic.data import read_coded
from irtmagic.data.new_persons import as_scores, with_notes
from irtmagic.errors import SpecError
from irtmagic.linking import tables
from irtmagic.linking.bank import Bank
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import THETA
from irtmagic.report.shown import Shown
from irtmagic.scoring.calibration import METHODS, score_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ItemBank(Bank, Shown):
    """Items with known parameters, from a fit's ``.bank`` or one of the ``from_`` methods.

    >>> bank = ItemBank.from_greek(xi=[0.49, -0.87], omega=[0.25, -0.57])
    >>> scores = bank.score(bank.simulate([-1, 0, 1], seed=1))
    """

    @classmethod
    def _from(cls, parameters: Parameters, names: Any = None) -> Self:
        return cls.of(
            *(parameters if names is None else parameters._replace(names=names)).checked()
        )

    @classmethod
    def from_bmat(
        cls, bmat: Any, maxncat: int = 2, c: Any = None, d: Any = None, *, names: Any = None
    ) -> Self:
        """From flexmet's matrix: an array, a DataFrame, or a file saved by R's ``write.csv``.

        The first ``maxncat - 1`` columns are intercepts; names such as xi1 and xi2 say so too.
        The asymptotes `c` and `d` are one number, a list, or a dict by item.
        """
        return cls._from(tables.read_bmat(bmat, maxncat, c, d), names)

    @classmethod
    def from_greek(
        cls,
        xi: Any,
        omega: Any,
        alpha: Any = None,
        tau: Any = None,
        *,
        c: Any = None,
        d: Any = None,
        names: Any = None,
    ) -> Self:
        """From one `omega` per item, and a row each of `xi`, `alpha` and `tau`.

        Rows may differ in length or be padded with NaN. For a single item, give its values alone.
        """
        return cls._from(tables.read_greek(xi, omega, alpha, tau)._replace(c=c, d=d), names)

    @classmethod
    def from_abcd(
        cls, a: Any, b: Any = None, c: Any = None, d: Any = None, *, D: float = 1, names: Any = None
    ) -> Self:
        """From logits ``D * a * (theta - b)``: the values, or one table with these columns.

        A row of `b`, or columns b1, b2, ..., are the steps of a generalised partial credit item.
        """
        return cls._from(tables.read_abcd(a, b, c, d, D), names)

    @classmethod
    def from_mirt(cls, table: Any) -> Self:
        """From mirt's ``coef(model, simplify = TRUE)$items``, as a DataFrame or a file."""
        return cls._from(tables.read_mirt(table))

    @classmethod
    def from_ltm(cls, table: Any) -> Self:
        """From ltm's ``coef(model)``, as a DataFrame or a file."""
        return cls._from(tables.read_ltm(table))

    @classmethod
    def from_tam(cls, table: Any) -> Self:
        """From TAM's ``model$item``, as a DataFrame or a file."""
        return cls._from(tables.read_tam(table))

    @classmethod
    def random(
        cls, items: Any, k: Any = 0, categories: Any = 2, *, priors: Any = None, seed: Any = None
    ) -> Self:
        """Draw `items` (a number, or names) from `priors`, which default to the guide's.

        `k` and `categories` are one number, a list or a dict. A prior on c or d adds asymptotes.
        """
        return cls._from(tables.draw_parameters(items, k, categories, priors, seed))

    def to_frame(self, greek: bool = False) -> pd.DataFrame:
        """`bmat`, or with `greek` the Greek-letter parameters, under names; then any asymptotes."""
        xi, coefficients = self.bmat_parts
        columns: dict[str, np.ndarray] = {}
        for name, block in (self.greek if greek else {"xi": xi, "b": coefficients}).items():
            numbered = {f"{name}{place}": column for place, column in enumerate(block.T, 1)}
            columns |= numbered if block.ndim == 2 else {name: block}
        if self.has_asymptotes:
            columns |= {"c": self.c, "d": self.d}
        table = pd.DataFrame(columns, pd.Index(self.names, name="item"))
        return table if set(self.families) == {"gpcm"} else table.assign(family=self.families)

    def write_bmat(self, path: str | os.PathLike[str]) -> None:
        """Save `to_frame` as CSV. In R, ``as.matrix(read.csv(path, row.names = 1))`` reads it."""
        self.require_partial_credit()
        tables.write_table(self.to_frame(), path)

    def score(
        self,
        data: Any,
        method: str = "eap",
        *,
        prior: Any = None,
        bounds: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Score persons: a DataFrame with `theta` and `theta_sd`, on the bank's metric.

        Parameters
        ----------
        data
            Scores 0..C-1 with gaps allowed, as a DataFrame, an array or a file. Columns are matched
            by name, an array's by position. `reading` may hold `items`, `id`, `long` and `missing`.
        method
            ``"eap"``, or ``"ml"``, which adds a `flag` for scores that are no finite maximum.
        prior
            For EAP: a SciPy distribution or `quadrature` nodes. The default is the standard normal,
            carried through any change of metric.
        bounds
            For ML: the lowest and highest score, in place of minus and plus infinity.
        """
        method = choice("method", method, list(METHODS))
        if (bounds if method == "eap" else prior) is not None:
            raise SpecError("prior= goes with method='eap', and bounds= with method='ml'.")
        coding = self.calibration.coding
        persons = read_coded(as_scores(data, coding), coding, **reading)
        option = {"prior": prior} if method == "eap" else {"bounds": bounds}
        table = score_table(self.calibration, persons, method, **option)
        return with_notes(
            table.drop(columns=["theta_lower", "theta_upper"], errors="ignore"), persons
        )

    def rescale(
        self,
        metric: Any = "percent",
        k: int | None = None,
        *,
        theta: Any = None,
        weighted: bool = True,
        label: str | None = None,
    ) -> Rescaling[Self]:
        """Put the bank on a metric of your own, by monotone polynomial regression.

        Parameters
        ----------
        metric
            ``"percent"``, ``"sum"``, or a rising function of an array of theta.
        k
            For a polynomial of degree 2k + 1. The default is the lowest that is within 0.1% of
            the metric's range everywhere, or else the closest that `tvec` can hold.
        theta
            The points of the regression; by default 401 from -4 to 4.
        weighted
            Whether to make the error least in the metric's units. False makes it least in theta,
            as flexmet's guide does, which distorts information and standard errors more.
        label
            The metric's name in plots.
        """
        return rescale(self, metric, k, theta, weighted, label)

    def plot(self, kind: str = "curves", *, items: Any = None, theta: Any = None) -> "Figure":
        """Plot ``"curves"`` (a panel per item), ``"expected"``, ``"information"`` or ``"test"``.

        `items` selects as ``bank[items]`` does. `theta` is the two ends of the axis, or its points.
        """
        from irtmagic.report.bank_plots import KINDS

        theta = self.metric.span(401) if theta is None else numbers(theta, "theta").ravel()
        theta = np.linspace(theta[0], theta[1], 401) if len(theta) == 2 else theta
        draw = KINDS[choice("kind", kind, list(KINDS))]
        return draw(self if items is None else self[items], theta)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        def span(values: np.ndarray) -> str:
            return " to ".join(map(str, np.unique([values.min(), values.max()])))

        count = f"{len(self):,} item{'s' * (len(self) > 1)}"
        headline = f"ItemBank: {count}, {span(self.categories)} categories, k = {span(self.k)}"
        note = ""
        if self.metric.to_items.steps:
            low, middle, high = self.metric.to_normal.inverse(np.array([-1.96, 0, 1.96]))
            note = (
                f"Metric: {self.metric.label}. The default prior has median {middle:.4g}, "
                f"and 95% of it lies from {low:.4g} to {high:.4g}."
            )
        shown = self
        if self._expanded is None:
            shown = self.with_metric(THETA)
            note += " The table is on the original metric."
        table = shown.to_frame().rename_axis(None)
        table.insert(0, "k", shown.k)
        return headline, note, table


def prior_predictive(
    k: int = 2, priors: Any = None, *, curves: int = 20, categories: int = 2, seed: Any = None
) -> "Figure":
    """Plot the curves of items drawn from `priors`, which default to the guide's."""
    figure = ItemBank.random(curves, k, categories, priors=priors, seed=seed).plot("expected")
    figure.legends.clear()
    figure.axes[0].set_title(f"{curves} items drawn from the priors, k = {k}", fontsize=10)
    return figure
