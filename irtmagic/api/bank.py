"""Item banks: FMP items with known parameters (Feuerstahler, doi:10.3390/psych3030031)."""

import os
from collections.abc import Mapping
from inspect import signature
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.options import choice
from irtmagic.api.transformation import FunctionOfTheta, Rescaling, rescale
from irtmagic.data import DataLike, ScoringOptions, read_coded
from irtmagic.data.new_persons import as_scores, with_notes
from irtmagic.errors import SpecError
from irtmagic.linking import tables
from irtmagic.linking.bank import Bank, NamesLike, SeedLike, Selection
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import THETA
from irtmagic.report.shown import Shown
from irtmagic.scoring.calibration import METHODS, score_table
from irtmagic.scoring.distributions import DistributionLike
from irtmagic.spec import KLike, PriorsLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type TableLike = str | os.PathLike[str] | pd.DataFrame  # a row for each item
type ByItem = ArrayLike | pd.Series | Mapping[str, float]  # one for all, a list, or by name


class ItemBank(Bank, Shown):
    """Items of one trait with known parameters: binary, partial credit or graded.

    Take one from a fit's ``.bank``, `random`, or one of the ``from_`` methods. It never changes:
    its methods return new banks. ``bank[which]`` selects items by name, position, slice or mask.

    Attributes
    ----------
    maxncat : int
        One more than the number of `bmat`'s columns that are intercepts.
    calibration : Calibration
        The estimates and the metric that scoring uses.

    Examples
    --------
    >>> bank = irt.ItemBank.from_greek(xi=[0.49, -0.87], omega=[0.25, -0.57])
    >>> scores = bank.score(bank.simulate([-1, 0, 1], seed=1))
    """

    @classmethod
    def _from(cls, parameters: Parameters, names: Any = None) -> Self:
        return cls.of(
            *(parameters if names is None else parameters._replace(names=names)).checked()
        )

    @classmethod
    def from_bmat(
        cls,
        bmat: TableLike | ArrayLike,
        maxncat: int = 2,
        c: ByItem | None = None,
        d: ByItem | None = None,
        *,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank from flexmet's matrix of item parameters.

        Parameters
        ----------
        bmat : array, DataFrame or path
            A row for each item: its intercepts xi1, xi2, ..., then its coefficients b1, b2, ...
            A file may be one saved by R's ``write.csv``.
        maxncat : int
            The most categories of any item. The first ``maxncat - 1`` columns are intercepts;
            column names such as xi1 and xi2 say so too.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default a table's, or else 0 and 1.
        names : list of str, optional
            The items' names; by default a table's row names, or else item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_bmat([[0.5, 1.2], [-0.3, 0.8]], names=["easy", "hard"])
        """
        return cls._from(tables.read_bmat(bmat, maxncat, c, d), names)

    @classmethod
    def from_greek(
        cls,
        xi: ArrayLike,
        omega: ArrayLike,
        alpha: ArrayLike | None = None,
        tau: ArrayLike | None = None,
        *,
        c: ByItem | None = None,
        d: ByItem | None = None,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank from the FMP model's Greek-letter parameters.

        Rows may differ in length or be padded with NaN. For a single item, give its values alone.

        Parameters
        ----------
        xi : array (item, step)
            The intercepts: one for a binary item, and one for each step of an ordered item.
        omega : array (item,)
            The logarithm of each item's slope at theta = 0.
        alpha, tau : array (item, k), optional
            The shape of the polynomial, with k values of each for an item. By default k is 0.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default 0 and 1.
        names : list of str, optional
            The items' names; by default item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_greek(xi=0.5, omega=0, alpha=0.6, tau=-3)
        """
        return cls._from(tables.read_greek(xi, omega, alpha, tau)._replace(c=c, d=d), names)

    @classmethod
    def from_abcd(
        cls,
        a: TableLike | ArrayLike,
        b: ArrayLike | None = None,
        c: ByItem | None = None,
        d: ByItem | None = None,
        *,
        D: float = 1,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank of items whose logits are ``D * a * (theta - b)``.

        Parameters
        ----------
        a : array (item,), DataFrame or path
            The discriminations. Without `b`, one table with the columns a, b, and any c and d.
        b : array (item,) or (item, step), optional
            The difficulties. A row of them, or a table's columns b1, b2, ..., are the steps of a
            generalised partial credit item.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default a table's, or else 0 and 1.
        D : float
            The scaling constant, such as 1.702 for parameters on the normal ogive's scale.
        names : list of str, optional
            The items' names; by default a table's row names, or else item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_abcd(a=[1.2, 0.8], b=[-0.5, 1.0], c=0.2, D=1.702)
        """
        return cls._from(tables.read_abcd(a, b, c, d, D), names)

    @classmethod
    def from_mirt(cls, table: TableLike) -> Self:
        """Build a bank from the item parameters of the R package mirt.

        Parameters
        ----------
        table : DataFrame or path
            ``coef(model, simplify = TRUE)$items``, for one trait. Graded and nominal items are
            refused.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_mirt("mirt-items.csv")
        """
        return cls._from(tables.read_mirt(table))

    @classmethod
    def from_ltm(cls, table: TableLike) -> Self:
        """Build a bank from the item parameters of the R package ltm.

        Parameters
        ----------
        table : DataFrame or path
            ``coef(model)``, for a model by rasch, ltm, tpm or gpcm, with one trait.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_ltm("ltm-items.csv")
        """
        return cls._from(tables.read_ltm(table))

    @classmethod
    def from_tam(cls, table: TableLike) -> Self:
        """Build a bank from the item parameters of the R package TAM.

        Parameters
        ----------
        table : DataFrame or path
            ``model$item``, for one trait and one slope an item.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_tam("tam-items.csv")
        """
        return cls._from(tables.read_tam(table))

    @classmethod
    def random(
        cls,
        items: int | NamesLike,
        k: KLike = 0,
        categories: ByItem = 2,
        *,
        priors: PriorsLike = None,
        seed: SeedLike = None,
    ) -> Self:
        """Draw a bank of FMP items from priors.

        Parameters
        ----------
        items : int or list of str
            The number of items, or their names.
        k : int, list or dict by item
            An item's polynomial is of degree 2k + 1.
        categories : int, list or dict by item
            An item's number of categories.
        priors : dict or str, optional
            For ``xi``, ``omega``, ``alpha`` and ``tau``, as for `fit_fmp`; by default the flexmet
            guide's. A prior on ``c`` or ``d`` adds that asymptote to binary items.
        seed : int or numpy.random.Generator, optional
            By default, each call gives other items.

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.random(20, k=1, seed=1)
        """
        return cls._from(tables.draw_parameters(items, k, categories, priors, seed))

    def to_frame(self, greek: bool = False) -> pd.DataFrame:
        """List the item parameters, on the bank's metric.

        Parameters
        ----------
        greek : bool
            Whether to give xi, omega, alpha and tau, in place of the columns of `bmat`.

        Returns
        -------
        DataFrame
            A row for each item: ``xi1``, ... and ``b1``, ..., or the Greek-letter parameters. Then
            come any asymptotes ``c`` and ``d`` and, if some item is graded, the ``family``.

        Examples
        --------
        >>> bank.to_frame(greek=True)
        """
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
        """Save `to_frame` as CSV, for `from_bmat` or flexmet. Graded items are refused.

        In R, ``as.matrix(read.csv(path, row.names = 1))`` reads it.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if this method wrote it.

        Examples
        --------
        >>> bank.write_bmat("bmat.csv")
        """
        self.require_partial_credit()
        tables.write_table(self.to_frame(), path)

    def score(
        self,
        data: DataLike,
        method: Literal["eap", "ml"] = "eap",
        *,
        prior: DistributionLike | None = None,
        bounds: ArrayLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        """Estimate each person's theta, on the bank's metric.

        Parameters
        ----------
        data : path, DataFrame, array or Responses
            Scores 0..C-1, with gaps allowed. Columns are matched by name, an array's by position.
        method : {"eap", "ml"}
            The posterior mean, or the maximum likelihood estimate.
        prior : SciPy distribution or `quadrature` nodes, optional
            For EAP. The default is the standard normal, carried through any change of metric.
        bounds : (float, float), optional
            For ML: the lowest and highest score, in place of minus and plus infinity.
        **reading
            Options for reading `data`, such as ``items``, ``id``, ``long`` and ``missing``. See
            `read_responses`.

        Returns
        -------
        DataFrame
            By person, ``theta`` and its error ``theta_sd``. ML adds a ``flag`` for scores that are
            no finite maximum.

        Examples
        --------
        >>> bank.score(ecpe.responses)
        >>> bank.score(ecpe.responses, "ml", bounds=(-4, 4))
        """
        method = choice("method", method, list(METHODS))
        options = {n: v for n, v in {"prior": prior, "bounds": bounds}.items() if v is not None}
        if options.keys() - signature(METHODS[method]).parameters:
            raise SpecError("prior= goes with method='eap', and bounds= with method='ml'.")
        coding = self.calibration.coding
        persons = read_coded(as_scores(data, coding), coding, **reading)
        table = score_table(self.calibration, persons, method, None, **options)
        return with_notes(
            table.drop(columns=["theta_lower", "theta_upper"], errors="ignore"), persons
        )

    def rescale(
        self,
        metric: Literal["percent", "sum"] | FunctionOfTheta = "percent",
        k: int | None = None,
        *,
        theta: ArrayLike | None = None,
        weighted: bool = True,
        label: str | None = None,
    ) -> Rescaling[Self]:
        """Put the bank on a metric of your own, by monotone polynomial regression.

        Parameters
        ----------
        metric : "percent", "sum" or function
            The expected percent or sum score, or a rising function of an array of theta.
        k : int, optional
            For a polynomial of degree 2k + 1, up to k = 10. The default is the lowest that is
            within 0.1% of the metric's range everywhere, or else the closest that `tvec` can hold.
        theta : array, optional
            The points of the regression; by default 401 from -4 to 4.
        weighted : bool
            Whether to make the error least in the metric's units. False makes it least in theta,
            as flexmet's guide does, which distorts information and standard errors more.
        label : str, optional
            The metric's name in plots.

        Returns
        -------
        Rescaling
            Its ``.bank`` has the items on the new metric, and ``.residuals`` the misfit at each k.

        Examples
        --------
        >>> percent = bank.rescale("percent")
        >>> percent.bank.score(ecpe.responses)
        """
        return rescale(self, metric, k, theta, weighted, label)

    def plot(
        self,
        kind: Literal["curves", "expected", "information", "test"] = "curves",
        *,
        items: Selection | None = None,
        theta: ArrayLike | None = None,
    ) -> "Figure":
        """Draw the items' curves or their information.

        Parameters
        ----------
        kind : {"curves", "expected", "information", "test"}
            Category probabilities with a panel per item, the items' expected scores, their
            information, or the curves of the whole test.
        items : str, int, slice, list or mask, optional
            The items to draw, as in ``bank[items]``; by default all.
        theta : array, optional
            The two ends of the axis, or its points.

        Returns
        -------
        matplotlib.figure.Figure
            The plot.

        Examples
        --------
        >>> bank.plot("information", items=[0, 1, 2], theta=(-3, 3))
        """
        from irtmagic.report.bank_plots import KINDS

        theta = self.metric.span(401) if theta is None else numbers(theta, "theta").ravel()
        theta = np.linspace(theta[0], theta[1], 401) if len(theta) == 2 else theta
        draw = KINDS[choice("kind", kind, list(KINDS))]
        return draw(self if items is None else self[items], theta)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        def span(values: np.ndarray) -> str:
            return " to ".join(map(str, np.unique([values.min(), values.max()])))

        count = f"{len(self):,} item{'s' if len(self) > 1 else ''}"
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
    k: int = 2,
    priors: PriorsLike = None,
    *,
    curves: int = 20,
    categories: int = 2,
    seed: SeedLike = None,
) -> "Figure":
    """Plot the expected score curves of FMP items drawn from priors.

    Parameters
    ----------
    k : int
        The items' polynomials are of degree 2k + 1.
    priors : dict or str, optional
        For ``xi``, ``omega``, ``alpha`` and ``tau``, as for `fit_fmp`; by default the flexmet
        guide's. A prior on ``c`` or ``d`` adds that asymptote to binary items.
    curves : int
        How many items to draw.
    categories : int
        Each item's number of categories.
    seed : int or numpy.random.Generator, optional
        By default, each call gives other items.

    Returns
    -------
    matplotlib.figure.Figure
        One panel, with a curve for each item.

    Examples
    --------
    >>> irt.prior_predictive(k=1, priors={"tau": "Normal(-1, 1)"}, seed=1)
    """
    figure = ItemBank.random(curves, k, categories, priors=priors, seed=seed).plot("expected")
    figure.legends.clear()
    figure.axes[0].set_title(f"{curves} items drawn from the priors, k = {k}", fontsize=10)
    return figure
