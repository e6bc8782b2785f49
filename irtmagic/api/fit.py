"""The result of a fit, whatever the model."""

from collections.abc import Callable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.q_check import QCheck, check_q, suggest_q
from irtmagic.data import ItemsLike
from irtmagic.data.design import GroupLike
from irtmagic.diagnostics.observed import curves_and_band
from irtmagic.estimation.empirical_priors import priors_for_sampling
from irtmagic.integration.groups import covariates_of, group_of
from irtmagic.model import program
from irtmagic.model.arguments import numbers
from irtmagic.model.model import Model
from irtmagic.progress import Progress
from irtmagic.report.progress import progress_bar
from irtmagic.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

type PlotKind = Literal[
    "q",
    "loadings",
    "discrimination",
    "difficulty",
    "persons",
    "curves",
    "information",
    "test",
    "wright",
    "options",
    "trace",
    "k",
    "groups",
    "dif",
    "local_dependence",
    "predictive_checks",
    "parallel_analysis",
    "reliability",
    "profiles",
]


class Fit(Diagnostics):
    """A fitted model, from `fit_qmatrix`, `fit_fmp` or a magic.

    It never changes: every table that it returns is a new one. For the estimates see `items`,
    `summary` and `scores`. To judge the model see `model_fit`, `item_fit` and `report`.

    Attributes
    ----------
    data : Responses
        The scores that were fitted, with the notes on how they were read.

    Examples
    --------
    >>> fit = irt.fit_qmatrix(ecpe.responses, method="ml")
    >>> fit.items
    """

    @cached_property
    @one_blas_thread()
    def _with_all_priors(self) -> Model:
        """The model, with the defaults for any parameters that have no prior."""
        self.solution.require_unweighted("the NumPyro program")
        return priors_for_sampling(self.solution.model, self.solution.patterns, lambda: None).model

    @property
    def model(self) -> Callable[..., None]:
        """The model as a NumPyro function, for ``MCMC``, ``SVI`` and ``Predictive``.

        It needs no argument. With ``observed=False`` it draws the responses `y` afresh. Its sample
        sites take `draws`, and `model_code` gives its source.

        JAX 0.12.2 leaks memory in a long ``MCMC`` run on a CPU, unless Python is started with
        ``XLA_FLAGS=--xla_cpu_experimental_ynn_fusion_type=`` in its environment.

        Examples
        --------
        >>> import jax, numpyro
        >>> replicate = numpyro.infer.Predictive(fit.model, fit.draws, batch_ndims=2)
        >>> replicate(jax.random.key(0), observed=False)["y"]
        """
        persons = group_of(self.solution.patterns), covariates_of(self.solution.patterns)
        return program.model_function(self._with_all_priors, self.data.scores, *persons)

    def model_code(self) -> str:
        """The source of `model`: a plain NumPyro function to paste, run and extend.

        Returns
        -------
        str
            Python that defines ``model(y=None)``, and needs nothing of irtmagic. It holds no
            responses: pass ``fit.data.scores`` as `y`, and any groups and covariates as `group`
            and `x`.

        Examples
        --------
        >>> print(fit.model_code())
        """
        return SourceCode(program.model_code(self._with_all_priors, len(self.data.scores)))

    def curves(self, theta: ArrayLike) -> pd.DataFrame:
        """Compute the probability of each score on each item, at given values of theta.

        Parameters
        ----------
        theta : float or array
            Values of the trait, on the scale of the scores. With several traits, theta runs along
            the direction that each item measures.

        Returns
        -------
        DataFrame
            The ``probability`` by theta, item and score. For NUTS, ``lower`` and ``upper`` give a
            95% band. Where items differ by group, the index starts with the group.

        Examples
        --------
        >>> fit.curves([-1, 0, 1])
        """
        theta, model = numbers(theta, "theta").ravel(), self.solution.model
        if not (model.groups and model.differs_by_group):
            return self._curves(0, theta)
        tables = {name: self._curves(n, theta) for n, name in enumerate(model.groups.names)}
        return pd.concat(tables, names=["group"])

    def _curves(self, group: int, theta: np.ndarray) -> pd.DataFrame:
        own, rows = self.solution.estimates.of_group(group), np.arange(len(self.data.items))
        mean, band = curves_and_band(
            own, rows, self.metric.theta(theta), lambda at: at.probabilities
        )
        columns = {"probability": mean} | (
            {} if band is None else {"lower": band[0], "upper": band[1]}
        )
        axes = {"theta": theta, "item": self.data.items, "score": range(len(mean))}
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        exists = np.tile((np.arange(len(mean)) < self.data.categories[:, None]).ravel(), len(theta))
        return pd.DataFrame({name: v.T.ravel() for name, v in columns.items()}, index)[exists]

    def item_statistics(self) -> pd.DataFrame:
        """Classical statistics by item, within each trait's own items. Weights are not used.

        Returns
        -------
        DataFrame
            That of `Responses.item_statistics`. With several traits it is by scale and item, and
            ``.attrs["alpha"]`` has each scale's alpha.

        Examples
        --------
        >>> fit.item_statistics()
        """
        return self.data.item_statistics(self._scales if len(self.traits) > 1 else None)

    def distractors(self) -> pd.DataFrame:
        """Show who chose each option or category, among weaker and abler persons.

        Returns
        -------
        DataFrame
            That of `Responses.distractors`, with persons ranked by the other items of the same
            traits. Weights are not used.

        Examples
        --------
        >>> fit.distractors().query("flag != ''")
        """
        return self.data.distractors(self._scales)

    def plot(self, kind: PlotKind | None = None, items: ItemsLike | None = None) -> "Figure":
        """Draw the fit, or some of its items.

        Parameters
        ----------
        kind : str, optional
            By default "curves" with one trait, "q" with several, and "loadings" if rotated.

            - "q", "loadings": the Q-matrix with its slopes, or its standardised loadings. Not
              for `fit_fmp`.
            - "discrimination", "difficulty": Figures 5 and 6 of the M2PL-Q paper. Not for
              `fit_fmp`.
            - "persons": the scores, as in its Figure 7, with any flexible distribution.
            - "curves": the item response curves, over the observed proportions.
            - "information": each item's information.
            - "test": the test's information, standard error and expected sum score.
            - "wright": the persons' scores beside the items' locations.
            - "options": who chose each option or category, by their score on the other items.
            - "trace": the draws of the parameters that mix worst. NUTS only.
            - "k": the `evidence` for each k.
            - "groups": each group's mean and SD.
            - "dif": each group's expected scores. Where no item differs in the fit, those are the
              curves that `dif` finds.
            - "local_dependence", "predictive_checks", "parallel_analysis", "reliability": the
              diagnostic of that name. The last two take no `items`.
            - "profiles": who has which skills. For the plots of skills, see `SkillFit.plot`.
        items : str or list of str, optional
            Names and ranges, such as ``"E1-E4"``. By default, all items.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its ``savefig`` writes it to a file.

        Examples
        --------
        >>> fit.plot("curves", items="E1-E4")
        """
        from irtmagic.api.plots import plot_fit

        return plot_fit(self, kind, items)

    def report(
        self,
        path: str | PathLike[str],
        persons: bool = False,
        groups: GroupLike | None = None,
        anchors: ItemsLike | None = None,
        *,
        cuts: ArrayLike | None = None,
        title: str = "Technical report",
    ) -> Path:
        """Write a technical report as one HTML page, which prints on A4.

        It has classical statistics, the item table, any groups, the tests of fit and DIF, the
        scores' precision, the conversion of sum scores, and any cuts, on the scale of the scores.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if it is such a report.
        persons : bool
            Whether to add each person's ID, scores, fit and other columns. Otherwise the page
            holds nothing about any one person.
        groups : str, Series or array, optional
            The persons' groups, as for `dif`. By default, any of the fit.
        anchors : list of items or "all", optional
            The anchor items, as for `dif`. They need groups.
        cuts : float or list, optional
            Cut scores to judge, on the scale of the scores. By default, any from `with_cuts`.
        title : str
            The page's heading.

        Returns
        -------
        pathlib.Path
            The page's path.

        Examples
        --------
        >>> fit.scaled().report("fit.html", cuts=[45, 60], title="Grammar test")
        """
        from irtmagic.api.report_page import write_report

        same = cuts is None or np.array_equal(numbers(cuts, "cuts").ravel(), self.metric.cuts)
        fit = self if cuts is None or same else self.with_cuts(cuts)  # which keeps levels' names
        return write_report(fit, Path(path).expanduser(), str(title), persons, groups, anchors)

    def to_datatree(
        self, log_likelihood: bool | None = None, predictive: int | None = None
    ) -> "DataTree":
        """A NUTS fit in the groups that ArviZ reads.

        Parameters
        ----------
        log_likelihood : bool, optional
            Whether to add each person's marginal log-likelihood under every draw, which LOO and
            prior sensitivity need. By default it is there if it takes under 200 MB.
        predictive : int, optional
            How many replicates of the data to draw from each chain. By default 100, or as many as
            take under 200 MB.

        Returns
        -------
        xarray.DataTree
            ``posterior``, ``sample_stats``, ``observed_data``, ``log_prior``, ``log_likelihood``
            and ``posterior_predictive``. The data are the responses ``y`` and the ``total`` scores.

        Examples
        --------
        After ``import arviz``:

        >>> tree = fit.to_datatree()
        >>> arviz.psense_summary(tree, var_names=["a", "b"])
        >>> arviz.plot_ppc_rootogram(tree, var_names="total")
        """
        from irtmagic.api.datatree import datatree

        return datatree(self, log_likelihood, predictive)

    @one_blas_thread()
    def check_q(self, progress: bool | Progress = True) -> QCheck[Self]:
        """Test every cell of Q against the data, and suggest a revision that a refit confirms.

        The tests rest on the model's maximum likelihood fit, whichever method you used.

        Parameters
        ----------
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        QCheck
            It has ``.table`` (the changes), ``.q`` (the revised matrix) and ``.evidence``.

        Examples
        --------
        >>> check = fit.check_q()
        >>> check.table
        """
        with progress_bar(progress) as bar:
            return check_q(self, bar)

    @one_blas_thread()
    def suggest_q(self, cutoff: float = 0.25, progress: bool | Progress = True) -> pd.DataFrame:
        """Suggest a sparse Q-matrix that the data can identify.

        In a rotated fit, as from `explore`, each item gets the trait of its largest loading, and
        any other that reaches the cutoff. That matrix, or any other fit's own, is then revised as
        in `check_q`.

        Parameters
        ----------
        cutoff : float
            The smallest standardised loading for which an item gets a further trait.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        DataFrame
            0 and 1 by item and trait, for `fit_qmatrix`. Unless a trait is on every item, fit it
            with ``correlated=True``.

        Examples
        --------
        >>> irt.explore(ecpe.responses, traits=2)[2].suggest_q()
        """
        with progress_bar(progress) as bar:
            return suggest_q(self, cutoff, bar)


class SourceCode(str):
    """Text that a notebook shows as it is, and not in quotes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)
