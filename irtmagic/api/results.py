"""What a fit tells of its items, with or without its persons."""

from os import PathLike
from typing import NoReturn, Unpack

import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rv_continuous

from irtmagic.api.bank import ItemBank
from irtmagic.api.scales import Scales, item_table_on
from irtmagic.data import Coding, DataLike, ScoringOptions
from irtmagic.data.design import GroupLike
from irtmagic.errors import SpecError, alternatives
from irtmagic.estimation.results import Sample
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics
from irtmagic.model.arrays import Values
from irtmagic.model.estimates import Estimates
from irtmagic.model.families import SKILL_FAMILIES
from irtmagic.model.groups import Groups
from irtmagic.model.loadings import bifactor_indices, loading_table
from irtmagic.model.reporting import by_entry, by_group, by_term
from irtmagic.report import description, estimate_tables, estimation
from irtmagic.report.display import Display, Displayed
from irtmagic.report.export import export_table
from irtmagic.report.scale_notes import scale_note
from irtmagic.scoring.calibration import Calibration, Method, of_trait
from irtmagic.scoring.distributions import Population


class Results(Scales[ItemBank], Displayed):
    """The part of `Fit` that a file saved without responses has too."""

    solution: Solution

    @property
    def calibration(self) -> Calibration:
        raise NotImplementedError

    @property
    def _statistics(self) -> Statistics:
        raise NotImplementedError

    @property
    def _item_criteria(self) -> pd.DataFrame | None:
        raise NotImplementedError

    def scores(
        self,
        new_data: DataLike | None = None,
        method: Method = "eap",
        *,
        bounds: ArrayLike | None = None,
        group: GroupLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        raise NotImplementedError

    @property
    def method(self) -> str:
        """How the items were estimated: ``nuts``, ``ml`` or ``fixed``."""
        return self.solution.method

    @property
    def converged(self) -> bool:
        """Whether the numbers can be relied on. If not, the display says why."""
        return self.solution.result.converged

    @property
    def bank(self) -> ItemBank:
        """The items of a one-trait fit, with its coding, population, scale and cuts."""
        return self._bank("a bank")

    def _require_one_trait(self, wanted: str) -> None:
        if len(traits := self.calibration.traits) > 1:
            raise SpecError(
                f"{wanted} needs one trait, and this fit has {len(traits)}. Fit each trait's items "
                "alone. To keep all traits for scoring, use fit.save(path, responses=False)."
            )

    def _bank(self, wanted: str) -> ItemBank:
        self._require_one_trait(wanted)
        self._shared(wanted)
        return ItemBank._of(of_trait(self.calibration))

    @property
    def _trait(self) -> str:
        return self.calibration.traits[0]

    def item_table(self) -> pd.DataFrame:
        """List the items as journals print them, on the scale of the scores.

        Returns
        -------
        DataFrame
            By item: the slope ``a``; the ``difficulty`` of a binary item, or ``threshold_1``, ...
            of an ordered one; any asymptotes ``c`` and ``d``; a nominal item's ``slope_0``, ... and
            ``intercept_0``, ..., which hold at the scale's mean; and each one's error, as ``_se``.

        Examples
        --------
        >>> fit.item_table()
        """
        return item_table_on(self.metric, self.solution.estimates, self._errors)

    @property
    def loadings(self) -> pd.DataFrame:
        """The standardised loadings by item and trait, as in factor analysis, with D = 1.702.

        With groups they are the first one's or, where items differ, each one's under another.

        Examples
        --------
        >>> fit.loadings
        """
        return loading_table(self.solution.estimates)

    def loading_table(self) -> pd.DataFrame:
        """List the standardised loadings and the communalities, with their errors.

        Returns
        -------
        DataFrame
            By item: its loading under each trait's name; its ``communality``, the share of its
            variance that the traits explain; and each one's error, as ``_se``.

        Examples
        --------
        >>> fit.loading_table()
        """
        return loading_table(self.solution.estimates, self._errors)

    def bifactor_indices(self) -> pd.DataFrame:
        """Judge how much of a test is its general trait, and how much its specific ones.

        Returns
        -------
        DataFrame
            By trait. ``ECV`` is its share of the common variance. ``omega`` is the share of the
            variance of its items' sum that all traits explain, and ``omega_hierarchical`` the share
            that it alone does. ``PUC`` is the share of item pairs that have only the general trait
            in common, and ``H`` the reliability of the best weighted sum of its items.

        Examples
        --------
        >>> halves = "first: E1-E14; second: E15-E28"
        >>> irt.fit_qmatrix(ecpe.responses, halves, bifactor=True, method="ml").bifactor_indices()
        """
        return bifactor_indices(self.solution.estimates)

    @property
    def groups(self) -> pd.DataFrame:
        """By group: its ``persons``, and each trait's mean and SD, with their errors as ``_se``.

        The reference group comes first. Its means and SDs are fixed, and have no errors.

        Examples
        --------
        >>> survey = irt.datasets.aggression()
        >>> irt.fit_qmatrix(survey.responses, method="ml", group=survey.persons.gender).groups
        """
        self._groups("'.groups'")
        means, errors = self.solution.estimates.means(False), self._errors
        unit = self.metric.unit(means["mean"])
        scaled = {"mean": self.metric.reported(means["mean"]), "sd": means["sd"] * unit}
        spreads = {name: errors[name] * unit for name in scaled}
        return by_group(self.solution.model, means | scaled, errors | spreads)

    @property
    def regression(self) -> pd.DataFrame:
        """By trait and term: the latent regression's ``estimate``, ``se``, ``lower`` and ``upper``.

        Coefficients are in units of the scores. Before `scaled`, that is the residual SD.

        Examples
        --------
        >>> survey = irt.datasets.aggression()
        >>> irt.fit_fmp(survey.responses, covariates=survey.persons).regression
        """
        model, found = self.solution.model, self._statistics
        if not model.regression:
            raise SpecError(
                "'.regression' is for a fit with covariates. Name them with covariates=."
            )
        columns = {"estimate": found["estimate"], "se": self._errors}
        columns |= {end: found[end] for end in ("lower", "upper")}
        return by_term(model, columns) * self.metric.unit(self.solution.estimates.pooled.mean[0])

    @property
    def distribution(self) -> rv_continuous:
        """The one trait's distribution among all persons, on the scale of the scores.

        It has SciPy's methods, such as ``pdf``, ``ppf``, and ``cdf`` for percentile ranks.

        Examples
        --------
        >>> fit.scaled().distribution.cdf(60)
        """
        self._require_one_trait("'.distribution'")
        return Population(of_trait(self.calibration).metric)

    def _require_skills(self, wanted: str) -> NoReturn:
        raise SpecError(
            f"{wanted} is for skills that a person has or lacks. Fit with family "
            f"{alternatives(SKILL_FAMILIES)}."
        )

    @property
    def mastery(self) -> pd.Series:
        """Of a skill model: the share of all persons who have each skill.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").mastery
        """
        self._require_skills("'.mastery'")

    @property
    def profiles(self) -> pd.Series:
        """Of a skill model: the share of all persons who have each profile.

        A profile has a digit for each skill, such as ``"101"``. Profiles that the items cannot tell
        apart have one row, with a ``?`` for each skill in which they differ.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").profiles
        """
        self._require_skills("'.profiles'")

    def mastery_table(self) -> pd.DataFrame:
        """List each skill's share with its uncertainty, by group if there are any.

        Returns
        -------
        DataFrame
            The ``share``, its ``se``, and a 95% interval from ``lower`` to ``upper``. Where the
            items cannot always tell who has a skill, any share from ``least`` to ``most`` fits
            equally well, and the interval takes in that range.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").mastery_table()
        """
        self._require_skills("mastery_table()")

    def profile_table(self) -> pd.DataFrame:
        """List the skill profiles, and name those that the items cannot tell apart.

        Returns
        -------
        DataFrame
            For each row of `profiles`: its ``skills`` in words, its ``share``, and the ``profiles``
            that it stands for. Free shares have ``se``, ``lower`` and ``upper`` or, with groups,
            each one's ``share_<group>``.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").profile_table()
        """
        self._require_skills("profile_table()")

    def item_probabilities(self) -> pd.DataFrame:
        """List each item's chance of a right answer, for each combination of its skills.

        Returns
        -------
        DataFrame
            By item and the ``skills`` that a person has: the ``probability``, its ``se``, and a 95%
            interval from ``lower`` to ``upper``.

        Examples
        --------
        >>> skills = irt.fit_qmatrix(ecpe.responses, ecpe.q, family="lcdm", method="ml")
        >>> skills.item_probabilities().loc["E1"]
        """
        self._require_skills("item_probabilities()")

    def _groups(self, wanted: str) -> Groups:
        if not self.solution.model.groups:
            raise SpecError(f"{wanted} is for a fit with groups. Name them with group= in the fit.")
        return self.solution.model.groups

    def _shared(self, wanted: str) -> Estimates:
        """The estimates of the items, provided that they are the same in any groups."""
        if self.solution.model.differs_by_group:
            raise SpecError(
                f"{wanted} needs items that are the same in all groups, and some of these differ. "
                "See .items and .plot('dif'), or fit without anchors=."
            )
        return self.solution.estimates.of_group(0)

    def summary(self) -> pd.DataFrame:
        """List the estimated parameters, each with its uncertainty.

        Returns
        -------
        DataFrame
            A row for each parameter, with its ``estimate`` and a 95% interval from ``lower`` to
            ``upper``. NUTS gives the HPD interval, the posterior ``sd``, ESS and R-hat. The other
            methods give the Wald interval and the standard error ``se``.

        Examples
        --------
        >>> fit.summary()
        """
        return by_entry(self.solution.model, self._statistics).dropna(subset="estimate")

    def export_scores(
        self,
        path: str | PathLike[str],
        new_data: DataLike | None = None,
        method: Method = "eap",
        *,
        bounds: ArrayLike | None = None,
        group: GroupLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> None:
        """Write `scores` to a .csv or .xlsx file, in which IDs and names stay text.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if it is such a table of scores.
        new_data : path, DataFrame or array, optional
            Other persons' answers, coded as the fitted ones were. By default, the fitted persons.
        method : {"eap", "map", "ml", "wle"}
            The estimate, as for `scores`.
        bounds : (float, float), optional
            For ML and WLE: the lowest and the highest score.
        group : str, Series or array, optional
            The groups of `new_data`, as for `scores`.
        **reading
            Options for reading `new_data`, as for `scores`.

        Examples
        --------
        >>> fit.export_scores("scores.xlsx")
        """
        export_table(
            path,
            lambda: self.scores(new_data, method=method, bounds=bounds, group=group, **reading),
        )

    def _sample(self, wanted: str) -> Sample:
        if not isinstance(self.solution.result, Sample):
            raise SpecError(f"{wanted} need draws from the posterior. Fit with method 'nuts'.")
        return self.solution.result

    @property
    def _errors(self) -> Values:
        return self._statistics["sd" if self.method == "nuts" else "se"]

    def _described(self, coding: Coding, data: str, sampling: str) -> Display:
        """The display, given a line about the `data`, and perhaps one about their `sampling`."""
        solution, model = self.solution, self.solution.model
        facts = {"Data": data} | ({"Sampling": sampling} if sampling else {})
        facts |= description.assumptions(solution)
        if note := scale_note(self.metric):
            facts["Scores"] = note
        return Display(
            description.title(model),
            estimation.problems(solution.result, model.spec.items),
            facts | estimation.facts(solution.result, model.penalised, solution.seed),
            description.notes(solution, coding),
            estimate_tables.tables(
                solution, coding, self._errors, self._item_criteria, self.item_table(), self.metric
            ),
        )
