"""Item banks: items of one trait with known parameters, and all that scoring takes."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.bank_tables import BankTables
from irtmagic.api.options import choice
from irtmagic.api.scales import Scales, item_table_on
from irtmagic.api.transformation import FunctionOfTheta, Rescaling, rescale
from irtmagic.data import DataLike, ScoringOptions
from irtmagic.data.new_persons import with_notes
from irtmagic.estimation.item_table import conventional
from irtmagic.linking.codes import given_coding, read_answers
from irtmagic.linking.items import SeedLike, Selection
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import THETA, Metric
from irtmagic.report.scale_notes import coding_note, population_note, scale_note
from irtmagic.report.shown import Shown
from irtmagic.scoring.calibration import Method, flag_text, level_column, scores_of
from irtmagic.scoring.distributions import DistributionLike
from irtmagic.spec import PriorsLike
from irtmagic.storage.archive import SAVED_BANK, write_archive
from irtmagic.storage.records import VERSION
from irtmagic.storage.scoring_files import BANK_FORMAT, bank_record
from irtmagic.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Codes = int | Sequence[int | float | str]  # the lowest, or all from the lowest category up


class ItemBank(BankTables, Scales["ItemBank"], Shown):
    """Items of one trait with known parameters, with their coding, population, scale and cuts.

    Take one from a fit's ``.bank``, `load`, `random`, or one of the ``from_`` methods. It never
    changes: its methods return new banks. ``bank[which]`` selects items by name, position, slice or
    mask.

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

    def _on(self, metric: Metric) -> Self:
        return self.with_metric(metric)

    def _bank(self, wanted: str) -> Self:
        return self

    def with_codes(self, codes: Codes | Mapping[str, Codes]) -> Self:
        """Say how answers are coded, which a table of items cannot. A fit's bank knows already.

        Parameters
        ----------
        codes : int, list or dict by item
            The code of the lowest category, from which the others count up. Or every category's
            code or label, from the lowest up: a reversed item lists them backwards.

        Returns
        -------
        ItemBank
            The same items. The new codes replace any key, and any codes for no answer.

        Examples
        --------
        >>> bank.with_codes(1).with_codes({"E2": ["no", "yes"]}).simulate([0, 1], seed=1)
        """
        counts = dict(zip(self.names, self.categories.tolist(), strict=True))
        return self._with(coding=given_coding(codes, self.calibration.coding, counts))

    def score(
        self,
        data: DataLike,
        method: Method = "eap",
        *,
        prior: DistributionLike | None = None,
        bounds: ArrayLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        """Estimate each person's theta, on the bank's metric. A fit's bank gives the fit's scores.

        Parameters
        ----------
        data : path, DataFrame, array or Responses
            Answers, coded as in the calibration or as `with_codes` says, and otherwise as 0..C-1.
            Gaps are allowed. Columns are matched by name, an array's by position.
        method : {"eap", "map", "ml", "wle"}
            The posterior's mean or its mode, the maximum likelihood estimate, or Warm's.
        prior : SciPy distribution or `quadrature` nodes, optional
            For EAP and MAP. The default is the bank's population.
        bounds : (float, float), optional
            For ML and WLE: the lowest and highest score, in place of minus and plus infinity.
        **reading
            Options for reading `data`, such as ``items``, ``id``, ``long`` and ``missing``. See
            `read_responses`.

        Returns
        -------
        DataFrame
            By person, ``theta``, its error ``theta_sd`` and any ``level``. All but EAP add a
            ``flag`` for scores that are no finite maximum. Who answered nothing has no score.

        Examples
        --------
        >>> bank.score(ecpe.responses)
        >>> bank.score(ecpe.responses, "ml", bounds=(-4, 4))
        """
        persons = read_answers(data, self.calibration.coding, **reading)
        found = scores_of(self.calibration, persons.scores, method, prior=prior, bounds=bounds)
        columns = {"theta": found.score[:, 0], "theta_sd": found.sd[:, 0]}
        if self.metric.cuts:
            columns["level"] = level_column(self.metric, found.score[:, 0])
        if method.lower() != "eap":
            columns["flag"] = flag_text(self.calibration, found.flag)
        return with_notes(pd.DataFrame(columns, persons.index), persons)

    def item_table(self) -> pd.DataFrame:
        """List the items as journals print them, on the bank's metric.

        Returns
        -------
        DataFrame
            The columns of `Fit.item_table` without their errors, as a bank's items count as known.
            If some item has over two categories, the ``family`` comes last.

        Examples
        --------
        >>> bank.scaled().item_table()
        """
        estimates = self.calibration.estimates
        means = estimates.means(False, neutral=("b",))
        means |= conventional(estimates.model, means)
        table = item_table_on(self.metric, estimates, {n: v * np.nan for n, v in means.items()})
        table = table.drop(columns=table.filter(regex="_se$").columns)
        if "k" in table:
            table["k"] = self.k
        return table.assign(family=self.families) if self.categories.max() > 2 else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file to score from, for `load`: items, coding, population, scale and cuts.

        It holds nothing about any person, but does hold any answer key.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if it is a saved bank.

        Examples
        --------
        >>> bank.scaled().save("bank.irt")
        >>> irt.load("bank.irt").score("next-year.csv")
        """
        record = {"format": BANK_FORMAT, "version": VERSION, "written_by": __version__}
        record |= bank_record(self.calibration) | {"maxncat": self.maxncat}
        write_archive(path, record, SAVED_BANK)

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
        notes = (
            scale_note(self.metric),
            population_note(self.metric),
            coding_note(self.calibration.coding),
        )
        note = " ".join(filter(None, notes))
        if not self.k.any() and (set(self.families) != {"gpcm"} or self.metric.label[:1] != "θ"):
            return headline, note, self.item_table().rename_axis(None)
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
