"""A fit's estimates, criteria and scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from os import PathLike
from typing import Any, Literal, Self, Unpack, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.options import choice, flag, whole
from irtmagic.api.results import Results
from irtmagic.data import DataLike, Responses, ScoringOptions, read_coded
from irtmagic.data.design import GroupLike
from irtmagic.data.new_persons import with_notes
from irtmagic.diagnostics.criteria import NAMES, UNRELIABLE_K, Criteria, criteria
from irtmagic.diagnostics.k_evidence import item_criteria
from irtmagic.diagnostics.sensitivity import prior_influence
from irtmagic.errors import SpecError, listing
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics, statistics
from irtmagic.integration.groups import group_of
from irtmagic.interrupts import Interrupted, interruptible
from irtmagic.model.build import restated
from irtmagic.model.metric import THETA, Metric
from irtmagic.model.program import site_values
from irtmagic.model.reporting import drawn
from irtmagic.progress import Progress
from irtmagic.report.description import sampling
from irtmagic.report.display import Display
from irtmagic.report.estimation import prior_note
from irtmagic.report.progress import progress_bar
from irtmagic.scoring.calibration import METHODS, Calibration, Method, groups_of
from irtmagic.scoring.plausible import plausible_values
from irtmagic.spec import QSpec
from irtmagic.storage.archive import write_archive
from irtmagic.storage.records import FORMAT, VERSION, data_record, sampling_record, solution_record
from irtmagic.storage.scoring_files import metric_record
from irtmagic.threads import one_blas_thread
from irtmagic.version import __version__

MOST_PLAUSIBLE = 100
UNSCALED = ("_statistics", "_item_criteria", "_known_criteria", "_prior_notes")


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Results):
    """The part of `Fit` that needs the responses, and that its diagnostics build on."""

    data: Responses
    solution: Solution
    metric: Metric = THETA
    _shows_progress: bool = False  # of what is only computed when it is first needed
    _without_errors = "the information matrix is singular there, or a curve's slope touches zero"

    def _on(self, metric: Metric) -> Self:
        changed = replace(self, metric=metric)
        # What is slow to find, and the same on every scale, is not found again.
        vars(changed).update({name: vars(self)[name] for name in UNSCALED if name in vars(self)})
        return changed

    @cached_property
    def calibration(self) -> Calibration:
        """The estimates without the persons, which is all that scoring needs."""
        solution = self.solution
        draws = solution.affordable_draws(3e7 if len(self.traits) == 1 else 1e7, 64, 400)
        return Calibration(solution.estimates, self.data.coding, self.metric, draws)

    @cached_property
    def spec(self) -> QSpec:
        """The model as understood, for `fit_qmatrix`; ``str`` gives its text."""
        return restated(self.solution.model)

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix: by item and trait, 1 where the item measures the trait and otherwise 0."""
        return self.spec.frame

    @property
    def k(self) -> pd.Series:
        """Each item's k: its polynomial is of degree 2k + 1."""
        return pd.Series(
            self.solution.model.types.k, pd.Index(self.data.items, name="item"), name="k"
        )

    @property
    def traits(self) -> tuple[str, ...]:
        """The traits' names."""
        return self.solution.model.spec.traits

    @property
    def seed(self) -> int:
        """The seed of the sampler, and the default one of the diagnostics."""
        return self.solution.seed

    @property
    def priors_from_data(self) -> tuple[str, ...]:
        """The parameters whose priors are defaults, set from these data."""
        return self.solution.priors_from_data

    @property
    def items(self) -> pd.DataFrame:
        """The estimates by item: posterior means, or the maximum.

        A Q-matrix fit has ``a_<trait>`` (0 where Q is), ``b``, ``MDISC`` and ``MDIFF``. Its ordered
        items also have their steps ``b1``, ``b2``, ..., of which ``b`` is the mean, and with k
        above 0 there are the polynomial's coefficients ``m2``, ``m3``, ...

        An FMP fit has ``k``, the intercepts ``xi1``, ... and the coefficients ``b1``, ... With
        fixed effects it also has each item's ``log_likelihood``, ``AIC`` and ``BIC``.

        Either has any asymptotes ``c`` and ``d``, a nominal item's ``scoring0``, ``scoring1``, ...
        and a rating scale's ``offset1``, ``offset2``, ...

        A skill model has ``guess`` and ``slip`` and, in logits, the ``intercept`` and each main
        effect and interaction, as ``effect_<skills>``.

        Where items differ by group, there is a row for each group and item.
        """
        return pd.concat([self.calibration.items, self._item_criteria], axis=1)

    @property
    def correlation(self) -> pd.DataFrame:
        """The traits' correlation matrix; with groups, each one's under another."""
        return self.calibration.correlation

    @property
    def parameters(self) -> pd.DataFrame:
        """The parameter table: a row for each parameter of each item, and of the traits.

        The columns are ``group``, ``item``, ``trait``, ``name``, ``value``, ``free``, ``label``,
        ``prior`` and ``number``. Rows with the same ``number`` are equal, and a fixed one has 0.

        Examples
        --------
        >>> fit.parameters.query("not free")
        """
        return self.calibration.parameters

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.solution.model.size - self.solution.model.redundant

    @property
    @one_blas_thread()
    def log_likelihood(self) -> float:
        """The marginal log-likelihood at the maximum or, for NUTS, at the posterior mean."""
        return self.solution.log_likelihood

    @property
    @one_blas_thread()
    def aic(self) -> float:
        """Akaike's criterion; lower is better."""
        return self.solution.aic

    @property
    @one_blas_thread()
    def bic(self) -> float:
        """The Bayesian information criterion; lower is better."""
        return self.solution.bic

    @one_blas_thread()
    def _deferred[Result](self, stage: str, work: Callable[[], Result]) -> Result:
        """Do `work` that the fit left until it was needed, under a progress bar of its own."""
        try:
            with progress_bar(self._shows_progress) as bar:
                bar.stage(stage)
                return interruptible(work)
        except KeyboardInterrupt:
            raise Interrupted(f"{stage} was stopped. The fit itself is complete.") from None

    @cached_property
    def _statistics(self) -> Statistics:
        stage = "summarising the draws" if self.method == "nuts" else "computing standard errors"
        return self._deferred(stage, lambda: statistics(self.solution))

    @cached_property
    def _item_criteria(self) -> pd.DataFrame | None:
        return item_criteria(self.solution)

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """The posterior draws by parameter, each of shape (chain, draw, ...).

        They include every sample site of `model` but the persons' traits. Where only some of a
        table is free, as ``a`` is under a Q-matrix, those entries are also the site ``a_free``.
        A full Q's draws are rotated, and ``a_unrotated`` has its slopes as they were sampled.
        """
        sample = self._sample("'.draws'")
        model, parameters = self.solution.model, self.solution.estimates.parameters
        values = model.values(parameters)
        found = drawn(model, values) | site_values(model, parameters, values)
        if model.rotation:
            found["a_unrotated"] = model.values(sample.parameters)["a"]
        return found

    @cached_property
    def _known_criteria(self) -> dict[str, Criteria]:
        return {}

    @one_blas_thread()
    def _criteria(self, unit: str) -> Criteria:
        unit = choice("unit", unit, ("person", "response"))
        if unit not in self._known_criteria:
            sample = self._sample("DIC, WAIC and LOO (unlike .aic and .bic)")
            self._known_criteria[unit] = criteria(self.solution, sample, unit)
        return self._known_criteria[unit]

    def criteria(self, unit: Literal["person", "response"] = "person") -> pd.Series:
        """DIC, WAIC and PSIS-LOO on the deviance scale, where lower is better. NUTS only.

        Parameters
        ----------
        unit : {"person", "response"}
            What is predicted: a new person, which is the sound way to compare models, or one more
            response of the same persons, as in Table 4 of the M2PL-Q paper.

        Returns
        -------
        Series
            The criteria, their effective numbers of parameters ``p_<name>``, the largest Pareto
            k, and how many units have a k above 0.7. LOO is unreliable for those above
            ``pareto_k_limit``, which is lower when few draws are used.

        Examples
        --------
        >>> fit.criteria()["LOO"]
        """
        found, counts = self._criteria(unit), self.solution.patterns.counts
        values = [*found.deviances @ counts, *found.parameters @ counts]
        labels = [*NAMES, *(f"p_{name}" for name in NAMES)]
        pareto = {"max": found.largest_k, f"above_{UNRELIABLE_K}": found.hopeless}
        pareto |= {"limit": found.k_limit, "above_limit": found.unreliable}
        labels += [f"pareto_k_{name}" for name in pareto]
        return pd.Series([*values, *pareto.values()], labels, name=unit).round(3)

    def _scored(self, method: str, bounds: ArrayLike | None) -> pd.DataFrame:
        group = group_of(self.solution.patterns) if self.solution.model.differs_by_group else None
        return self.calibration._person_table(self.data, method, group, bounds)

    @cached_property
    def _own_scores(self) -> pd.DataFrame:
        return self._scored("eap", None)

    def scores(
        self,
        new_data: DataLike | None = None,
        method: Method = "eap",
        *,
        bounds: ArrayLike | None = None,
        group: GroupLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        """Each person's score on each trait, with its error and 95% interval, in the rows' order.

        The same answers get the same score in every group, unless an item differs by group. A skill
        model gives each skill's probability, and the likeliest ``profile`` with its probability.

        Parameters
        ----------
        new_data : path, DataFrame or array, optional
            Other persons' answers, coded as the fitted ones were. By default, the fitted persons.
        method : {"eap", "map", "ml", "wle"}
            The posterior's mean, with its SD and HPD interval; or the posterior's mode, the maximum
            likelihood estimate or Warm's weighted one, each with a normal interval. ML and WLE use
            no prior, and need every item to measure one trait.
        bounds : (float, float), optional
            For ML and WLE: the lowest and highest score, in place of minus and plus infinity.
        group : str, Series or array, optional
            The groups of `new_data`, where items differ by group. By default, the fit's column.
        **reading
            For `new_data`: the options ``items``, ``id``, ``long``, ``counts``, ``format``,
            ``encoding``, ``missing``, ``wrong`` and ``omitted`` of `read_responses`.

        Returns
        -------
        DataFrame
            The scores, then the columns that are not items. For `new_data`, ``.attrs["notes"]``
            says how they were read, and what was assumed or skipped also gives a warning.

        Examples
        --------
        >>> fit.scores()
        >>> fit.scores(method="wle")
        >>> fit.scores("next-year.csv", missing=99)
        """
        if isinstance(new_data, str) and new_data.lower() in METHODS:
            raise SpecError(f"the data come first. Write scores(method='{new_data}').")
        if new_data is not None:
            persons = read_coded(new_data, self.data.coding, **reading)
            members = groups_of(self.calibration, persons, group, new_data)
            table = self.calibration._person_table(persons, method, members, bounds)
            return with_notes(table, persons, self.data.source_notes)
        if given := [*reading, *["group"] * (group is not None)]:
            raise SpecError(
                f"scores of the fitted persons take no option {listing(given)}. Its options say "
                "how to read new data, as in scores('new.csv', missing=99)."
            )
        if method == "eap" and bounds is None:
            return self._own_scores.copy()
        return self._scored(method, bounds)

    @one_blas_thread()
    def plausible_values(self, n: int = 10, seed: int = 0) -> pd.DataFrame:
        """Draw each person's traits at random, given their answers, group and covariates.

        Scores are drawn towards the middle, so they understate spreads and gaps. Plausible values
        do not: use them to describe populations, and never to judge one person.

        Parameters
        ----------
        n : int
            How many values to draw for each person and trait, up to 100.
        seed : int
            The same seed gives the same values.

        Returns
        -------
        DataFrame
            By person, ``<trait>_1`` to ``<trait>_n``. Compute a statistic on each column, and
            average the results.

        Examples
        --------
        >>> fit.plausible_values(5).quantile(0.9).mean()
        """
        count, solution = whole("n", n, 1, MOST_PLAUSIBLE), self.solution
        seed = whole("seed", seed, 0, 2**64 - 1)
        values = plausible_values(solution.estimates, solution.patterns, count, seed)
        values = self.metric.reported(values)
        values[:, solution.model.switching] = np.nan
        names = [f"{trait}_{number + 1}" for trait in self.traits for number in range(count)]
        return pd.DataFrame(values.reshape(len(values), -1), self.data.index, names)

    def save(self, path: str | PathLike[str], responses: bool = True) -> None:
        """Write this fit to one file, for `load`.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if it is a saved fit.
        responses : bool
            If False, the file holds nothing about any person, but does hold any answer key. It
            loads as a `Calibration`: the item parameters, which can still score new persons.

        Examples
        --------
        >>> fit.save("ecpe.irt")
        >>> fit.save("items.irt", responses=False)
        """
        record = solution_record(self.solution)
        record |= {"format": FORMAT, "version": VERSION, "written_by": __version__}
        record["metric"] = metric_record(self.metric)
        if flag("responses", responses):
            record["data"] = data_record(self.data) | sampling_record(self.solution)
        else:
            record["data"] = {"coding": self.data.coding}
            record["calibration"] = {
                "statistics": self._statistics,
                "item_criteria": self._item_criteria,
                "scoring_draws": self.calibration.scoring_draws,
                "sampling": sampling(self.solution.design),
                "persons": self.solution.patterns.persons,
            }
            if self.method == "fixed":
                record["status"]["theta"] = np.zeros(0)
        write_archive(path, record)

    @cached_property
    def _prior_notes(self) -> list[str]:
        found = self._statistics
        moved = self._deferred("checking the priors", lambda: prior_influence(self.solution, found))
        return [prior_note(*moved)] if moved else []

    def _display(self) -> Display:
        scores = self.data.scores
        size = f"{len(scores):,} persons × {scores.shape[1]:,} items"
        if missing := np.mean(scores < 0):
            size += f", {missing:.1%} of responses missing"
        shown, notes = self._described(self.data.coding, size, sampling(self.solution.design)), []
        place = " at the posterior mean" if self.method == "nuts" else ""
        figures = (
            f"Log-likelihood {self.log_likelihood:.1f}{place}, {self.n_parameters:,} parameters"
        )
        figures += f", AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        estimates = self._statistics["estimate"]
        if any((np.isnan(self._errors[n]) > np.isnan(v)).any() for n, v in estimates.items()):
            notes.append(
                f"Some standard errors do not exist: {self._without_errors}. Method 'nuts' gives "
                "intervals for everything."
            )
        notes = [*shown.notes, *notes, *self._prior_notes, *self.data.notes]
        return replace(shown, facts=shown.facts | {"Fit": figures}, notes=notes)


def with_progress_bar[Function: Callable[..., Fitted]](fit_function: Function) -> Function:
    """Extend a fit function's bar back to the reading of the data, and on to the errors."""

    @wraps(fit_function)
    def fitting(*arguments: Any, progress: bool | Progress = True, **keywords: Any) -> Fitted:
        with progress_bar(progress) as bar:
            bar.stage("reading the data")
            fit = fit_function(*arguments, progress=bar, **keywords)
        return replace(fit, _shows_progress=progress is True)

    return cast("Function", fitting)
