"""What a fit of skills tells, with or without its persons."""

from functools import wraps
from inspect import getdoc
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.results import Results
from irtmagic.data import Coding, ItemsLike
from irtmagic.errors import SpecError
from irtmagic.model.profiles import bits
from irtmagic.model.reporting import in_rows_of
from irtmagic.model.skill_reporting import by_rows, probability_table, profile_names, skill_names
from irtmagic.model.skills import SkillModel, not_for_skills
from irtmagic.report import estimation, skills
from irtmagic.report.display import Display
from irtmagic.scoring.mastery import SkillCalibration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERSONS_A_PARAMETER = 3
FEW_PERSONS = (
    f"With under {PERSONS_A_PARAMETER} persons for each parameter, maximum likelihood is too sure "
    "of who has which skill. Use method 'nuts'."
)
SCORES = "See .scores() and .classification()."
ITEMS = "See .item_table() and .item_probabilities()."


def refused(member: Any, remedy: str) -> Any:
    """In place of a method or a property, one that says that it is not for skills."""
    original = getattr(member, "fget", member)
    wanted = f"{original.__name__}()" if original is member else f"'.{original.__name__}'"

    @wraps(original)
    def method(*arguments: object, **options: object) -> NoReturn:
        raise not_for_skills(wanted, remedy)

    method.__doc__ = f"Not for skills. {remedy}\n\n{getdoc(original)}"
    return method if original is member else property(method)


class SkillResults(Results):
    """The members of `Results` that differ where the traits are skills."""

    scaled = refused(Results.scaled, SCORES)
    with_cuts = refused(Results.with_cuts, SCORES)
    loadings = refused(Results.loadings, ITEMS)
    loading_table = refused(Results.loading_table, ITEMS)
    bifactor_indices = refused(Results.bifactor_indices, ITEMS)
    regression = refused(Results.regression, "To compare persons' skills, fit with group=.")
    distribution = refused(Results.distribution, "See .mastery and .profiles.")

    def _bank(self, wanted: str) -> NoReturn:
        raise not_for_skills(wanted, "To score others later, use fit.save(path, responses=False).")

    @property
    def _model(self) -> SkillModel:
        return cast(SkillModel, self.solution.model)

    @property
    def _skills(self) -> SkillCalibration:
        return cast(SkillCalibration, self.calibration)

    @property
    def _columns(self) -> dict[str, dict[str, np.ndarray]]:
        """The statistics that a table shows of each value."""
        found = self._statistics
        return {"share": found["estimate"], "se": self._errors} | {
            n: found[n] for n in ("lower", "upper")
        }

    @property
    def mastery(self) -> pd.Series:
        shares = self._skills.shares @ self._model.population.has
        return pd.Series(shares, pd.Index(self._model.spec.traits, name="skill"), name="mastery")

    @property
    def profiles(self) -> pd.Series:
        population = self._model.population
        shares = np.bincount(population.classes[population.examples], self._skills.shares)
        return pd.Series(shares, pd.Index(profile_names(self._model), name="profile"), name="share")

    def mastery_table(self) -> pd.DataFrame:
        model, columns = self._model, self._columns
        index = pd.Index(model.spec.traits, name="skill")
        if model.groups:
            index = pd.MultiIndex.from_product(
                [model.groups.names, index], names=["group", "skill"]
            )
        table = pd.DataFrame({name: v["mastery"].ravel() for name, v in columns.items()}, index)
        if "mastery_least" not in columns["share"]:
            return table
        table = table.assign(
            **{end: columns["share"][f"mastery_{end}"].ravel() for end in ("least", "most")}
        )
        ends = np.c_[
            np.full(len(table), np.nan),
            columns["lower"]["mastery_least"].ravel(),
            columns["upper"]["mastery_most"].ravel(),
        ]
        unknown = table["least"].notna().to_numpy()
        table.loc[unknown, ["se", "lower", "upper"]] = ends[unknown]
        return table

    def profile_table(self) -> pd.DataFrame:
        model, table = self._model, self.profiles.to_frame()
        population, columns = model.population, self._columns
        table.insert(0, "skills", skills.skills_had(model))
        for name in "se", "lower", "upper":
            table[name] = np.nan if model.groups else columns[name].get("share", np.nan)
        if model.groups and population.is_free:
            for group, shares in zip(model.groups.names, columns["share"]["share"], strict=True):
                table[f"share_{group}"] = shares
        digits = bits(model.profiles, population.traits).astype("U1").view(f"U{population.traits}")
        members = pd.Series(digits[:, 0]).groupby(population.classes).agg(" ".join)
        return table.assign(profiles=members.to_numpy())

    @property
    def groups(self) -> pd.DataFrame:
        """By group: its ``persons``, and each skill's ``mastery_<skill>`` with its ``_se``."""
        groups, table = self._groups("'.groups'"), self.mastery_table()
        columns: dict[str, Any] = {"persons": groups.persons}
        for skill in self._model.spec.traits:
            own = table.xs(skill, level="skill")
            columns |= {
                f"mastery_{skill}": own["share"].to_numpy(),
                f"mastery_{skill}_se": own["se"].to_numpy(),
            }
        return pd.DataFrame(columns, pd.Index(groups.names, name="group"))

    def item_table(self) -> pd.DataFrame:
        """List the items as journals print them.

        Returns
        -------
        DataFrame
            By item: its ``family`` and ``skills``; ``guess``, the chance of a right answer with
            none of them; ``slip``, that of a wrong one with all; and each one's error, as ``_se``.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").item_table()
        """
        model, index = self._model, pd.Index(self._model.spec.items, name="item")
        kinds = ("", self._statistics["estimate"]), ("_se", self._errors)
        values = {name + end: own[name] for name in ("guess", "slip") for end, own in kinds}
        table = by_rows(model, lambda own: pd.DataFrame(own, index), values)
        named = [skill_names(model, item.skills, ", ") for item in model.rules.each]
        table.insert(0, "skills", in_rows_of(table, model, named))
        table.insert(0, "family", in_rows_of(table, model, model.types.families))
        return table

    def item_probabilities(self) -> pd.DataFrame:
        table = probability_table(self._model, self._columns)
        return table.rename(columns={"share": "probability"})

    def classification(self, cuts: ArrayLike | None = None, method: str = "eap") -> pd.DataFrame:
        """Tell how well the test finds who has each skill.

        Parameters
        ----------
        cuts, method
            These are for continuous traits, and must be left out.

        Returns
        -------
        DataFrame
            A row for each skill, and one for the whole ``profile``. ``accuracy`` is the share of
            persons who are classified rightly, ``consistency`` the share who get the same result
            twice, and ``kappa`` that beyond chance. ``false_positive`` and ``false_negative`` are
            shares of all persons.

        Examples
        --------
        >>> irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml").classification()
        """
        if cuts is not None or method != "eap":
            raise SpecError("skills are had or lacked, so call classification() without arguments.")
        self._shared("classification()")
        table = self._skills.accuracy(self._answered)
        if self._is_overfitted:
            table["flag"] = "too high: the persons are too few for maximum likelihood"
        return table

    def plot(
        self,
        kind: str | None = None,
        items: ItemsLike | None = None,
        *,
        persons: ArrayLike | pd.DataFrame | None = None,
    ) -> "Figure":
        """Draw who has which skills, or some of the items.

        Parameters
        ----------
        kind : str, optional
            - "profiles", the default: each person's skills or, for over 60 persons, the commonest
              profiles.
            - "mastery", "groups": each skill's share, in any groups.
            - "items": guess and slip.
            - "q": the most that each skill adds to each item's chance.
            - "options", "trace", "local_dependence", "predictive_checks": as for `Fit.plot`. These
              need the fitted persons.
        items : str or list of str, optional
            Names and ranges, such as ``"E1-E4"``. By default, all items.
        persons : list of IDs, or DataFrame, optional
            For "profiles": some of the fitted persons, or any rows of a table from `scores`.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its ``savefig`` writes it to a file.

        Examples
        --------
        >>> skills = irt.fit_qmatrix(ecpe.responses, ecpe.q, family="dina", method="ml")
        >>> skills.plot("profiles", persons=skills.scores().head(25))
        """
        from irtmagic.api.skill_plots import plot_skills

        return plot_skills(self, kind, items, persons)

    @property
    def _persons(self) -> int:
        return self.solution.patterns.persons

    @property
    def _is_overfitted(self) -> bool:
        return self.method == "ml" and self._persons < PERSONS_A_PARAMETER * self._model.size

    @property
    def _answered(self) -> np.ndarray | None:
        """Which items (person, item) the persons answered, if that is known."""
        return None

    def _described(self, coding: Coding, data: str, sampling: str) -> Display:
        solution, model, classes = self.solution, self._model, self.profile_table()
        facts = {"Data": data} | ({"Sampling": sampling} if sampling else {})
        facts |= skills.assumptions(solution)
        facts |= estimation.facts(solution.result, model.penalised, solution.seed)
        del facts["Integration"]  # which is exact
        kind = "posterior mean (SD)" if self.method == "nuts" else "estimate (standard error)"
        shown = self.mastery_table(), classes, self.item_table(), self.item_probabilities()
        notes = skills.notes(model, self._statistics["estimate"], classes)
        return Display(
            skills.title(model),
            estimation.problems(solution.result, model.spec.items),
            facts,
            [FEW_PERSONS] * self._is_overfitted + notes,
            skills.tables(model, kind, *shown),
        )
