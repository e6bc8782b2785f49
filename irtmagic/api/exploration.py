"""Exploring: how many traits the items measure, and which items measure which."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.grouping import GroupOptions, design_of
from irtmagic.api.options import check_reading, choice, flag, whole
from irtmagic.api.reading import is_path, opened, read_model
from irtmagic.api.running import families_of
from irtmagic.data import DataLike, ReadingOptions
from irtmagic.data.design import GroupLike
from irtmagic.diagnostics.context import DiagnosticContext
from irtmagic.diagnostics.dimensionality import parallel_analysis
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.estimation.exploratory import most_traits, rotated, trait_names, unrotated_fits
from irtmagic.estimation.fitting import Plan
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.model.build import build_model
from irtmagic.model.loadings import comparable_loadings
from irtmagic.model.model import QMATRIX, Model
from irtmagic.model.rotation import CRITERIA, Rotation
from irtmagic.model.skills import SkillModel, not_for_skills
from irtmagic.progress import Progress
from irtmagic.report.display import Display, Displayed, Table
from irtmagic.report.estimation import problems
from irtmagic.report.progress import progress_bar
from irtmagic.spec import FamilyLike, QMatrixLike, QSpec
from irtmagic.threads import one_blas_thread

MOST_TRAITS = 15
FEWEST_ITEMS = 3  # of a well-defined trait: those whose largest loading is on it, and is salient
SALIENT = 0.3
OBLIMIN = Rotation("oblimin")
FIT_OPTIONS = (
    *("q", "method", "correlated", "add_global", "bifactor", "k", "max_k", "criterion", "priors"),
    *("asymptotes", "settings", "start", "fixed", "group", "anchors", "reference", "covariates"),
    *("distribution", "draws", "chains", "seed", "cache"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Exploration(Displayed):
    """Exploratory fits with several numbers of traits: the result of `explore`.

    Index it by a number of traits for that `Fit`.
    """

    _fits: dict[int, Fit]
    _notes: tuple[str, ...] = ()

    def __getitem__(self, traits: int) -> Fit:
        """Give the fit with so many traits.

        Parameters
        ----------
        traits : int
            One of the numbers that were explored.

        Returns
        -------
        Fit
            Its slopes, loadings, correlations and scores are those of the rotated traits.

        Examples
        --------
        >>> irt.explore(ecpe.responses, traits=[1, 2])[2].loadings
        """
        if not isinstance(traits, Integral) or traits not in self._fits:
            explored = listing(map(str, self._fits), MOST_TRAITS)
            raise SpecError(
                f"there is no fit with {traits!r} traits. These were tried: {explored}."
            )
        return self._fits[traits]

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    @property
    def table(self) -> pd.DataFrame:
        """By number of traits: the evidence for it.

        ``log_likelihood``, ``parameters``, ``AIC`` and ``BIC`` are the fit's. ``eigenvalue`` is
        that of the polychoric correlations, and parallel analysis keeps it if it is above
        ``chance``. ``fewest_items`` counts the items that define the weakest trait, and ``flag``
        says what is wrong with the fit, if anything.
        """
        return self._table.copy()

    @cached_property
    @one_blas_thread()
    def _table(self) -> pd.DataFrame:
        rows = [
            (fit.log_likelihood, fit.n_parameters, fit.aic, fit.bic) for fit in self._fits.values()
        ]
        index = pd.Index(self._fits, name="traits")
        table = pd.DataFrame(rows, index, ["log_likelihood", "parameters", "AIC", "BIC"])
        return table.join(self._parallel[["eigenvalue", "chance"]]).assign(
            fewest_items=[_fewest_items(fit.solution) for fit in self._fits.values()],
            flag=[_flag(fit.solution) for fit in self._fits.values()],
        )

    @cached_property
    def _parallel(self) -> pd.DataFrame:
        solution = self._fits[min(self._fits)].solution
        if self._why_no_parallel:
            return pd.DataFrame(columns=["eigenvalue", "chance", "retained"], dtype=float)
        return parallel_analysis(pooled(solution.patterns), solution.weights)

    @cached_property
    def _why_no_parallel(self) -> str:
        solution = self._fits[min(self._fits)].solution
        if (solution.model.items_where("unordered") & (solution.model.categories > 2)).any():
            return "some items' categories have no order"
        if DiagnosticContext(solution).adaptive:
            return "who answered an item depends on the trait"
        return ""

    @property
    def best(self) -> int:
        """The recommended number of traits.

        Only converged fits whose every trait has three items of its own compete. BIC chooses among
        them, unless AIC and parallel analysis both ask for more, since BIC can miss a weak trait.
        The bifactor rotation needs one more, for its general trait.
        """
        more = self._fits.get(self._clusters + 1)
        is_bifactor = more is not None and more.solution.model.rotation == Rotation("bifactor")
        return self._clusters + is_bifactor

    @property
    def _clusters(self) -> int:
        """The number of traits that the items cluster on."""
        table = self._candidates
        most = max(int(table["BIC"].idxmin()), self._retained)
        return int(table["AIC"].loc[:most].idxmin())

    @property
    def _candidates(self) -> pd.DataFrame:
        """Without a sound fit, they are those of well-defined traits, or else the simplest."""
        defined = self._table[self._table["fewest_items"] >= FEWEST_ITEMS]
        choices = defined[defined["flag"] == ""], defined, self._table.iloc[:1]
        return next(table for table in choices if len(table))

    @property
    def _retained(self) -> int:
        return int(self._parallel["retained"].sum())

    @property
    def reason(self) -> str:
        """Why `best` is recommended, and whether parallel analysis agrees."""
        table, best = self._table, self._clusters
        lowest = int(table["BIC"].idxmin())
        own = f"{FEWEST_ITEMS} items whose largest loading is on it and reaches {SALIENT}"
        if table["fewest_items"][best] < FEWEST_ITEMS:
            why = f"It is the fewest tried, and every fit has a trait without {own}."
        elif len(table) == 1:
            why = "No other number was tried."
        elif lowest == best:
            why = "It has the lowest BIC."
        elif lowest < best:
            why = f"BIC prefers {lowest}, but AIC and parallel analysis both ask for more."
        elif table["fewest_items"][lowest] >= FEWEST_ITEMS:
            why = f"BIC prefers {lowest}, but that fit did not converge."
        else:
            why = f"BIC prefers {lowest}, but that fit has a trait without {own}."
        if len(table) > 1 and best == table.index[-1] < most_traits(len(self._fits[best].q)):
            why += " No more were tried, and more may fit better."
        if self.best > best:
            why = f"That is one more than {best}, for the general trait. As for {best}: {why}"
        if self._why_no_parallel:
            return f"{why} Parallel analysis does not hold, since {self._why_no_parallel}."
        return f"{why} Parallel analysis keeps {self._retained}."

    def _display(self) -> Display:
        best, fit = self.best, self._fits[self.best]
        traits, rotation = f"{best} trait{'' if best == 1 else 's'}", fit.solution.model.rotation
        facts = {
            "Data": f"{len(fit.data.scores):,} persons × {len(fit.q):,} items",
            "Suggested": f"{traits}. {self.reason}",
            "Next": f"[{best}] is that fit, and [{best}].suggest_q() is a Q-matrix to confirm",
        }
        table = self._table.drop(columns="parameters").dropna(axis=1, how="all")  # to fit the page
        table = table.assign(**table[["log_likelihood", "AIC", "BIC"]].round().astype(int))
        title = f"Standardised loadings on {traits}" + (f" ({rotation.name})" if rotation else "")
        tables = [
            Table("By number of traits", table if table["flag"].any() else table.iloc[:, :-1]),
            Table(title, fit.loadings, shaded=fit.traits),
        ]
        notes = [*self._notes, *fit.data.notes]
        if steep := [name for own in self._fits.values() for name in _too_steep(own.solution)]:
            notes.append(
                f"In a Heywood case a slope has no maximum, as for {listing(sorted({*steep}))}. "
                "That is a sign of too many traits, or of too few persons."
            )
        doubts = problems(fit.solution.result, fit.data.items)
        return Display("Exploratory item factor analysis", doubts, facts, notes, tables)


def _fewest_items(solution: Solution) -> int:
    """Counted under oblimin, so that the recommendation does not depend on the user's rotation."""
    simple = solution if solution.model.rotation == OBLIMIN else rotated(solution, OBLIMIN)
    sizes = np.abs(comparable_loadings(simple.estimates))
    return int(((sizes == sizes.max(axis=1, keepdims=True)) & (sizes >= SALIENT)).sum(axis=0).min())


def _too_steep(solution: Solution) -> list[str]:
    assert isinstance(solution.result, Maximum)
    return [solution.model.spec.items[item] for item in solution.result.runaway]


def _flag(solution: Solution) -> str:
    if _too_steep(solution):
        return "Heywood case"
    return "" if solution.result.converged else "not converged"


def explore(
    data: DataLike,
    traits: int | Iterable[int] = range(1, 7),
    rotation: Literal["oblimin", "geomin", "varimax", "bifactor"]
    | QMatrixLike
    | os.PathLike[str] = "oblimin",
    *,
    family: FamilyLike = None,
    weights: GroupLike | None = None,
    cluster: GroupLike | None = None,
    one_population: bool = False,
    progress: bool | Progress = True,
    **reading: Unpack[ReadingOptions],
) -> Exploration:
    """Find how many traits the items measure, and which, without a Q-matrix.

    Each fit lets every item measure every trait. It is made by marginal maximum likelihood, and its
    traits are then rotated so that each item loads on few of them.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    traits : int or list of int
        The numbers of traits to try. Any that the items are too few to determine are left out.
    rotation : {"oblimin", "geomin", "varimax", "bifactor"} or a Q-matrix
        The first two let the traits correlate, and "varimax" keeps them independent. So does
        "bifactor", which has one general trait, and needs three traits in all. A Q-matrix, in any
        form that `fit_qmatrix` takes, is a target: loadings come as near as they can to its zeros.
        Numbers of traits that a rotation cannot take get oblimin.
    family : str or dict by item, optional
        As for `fit_qmatrix`, except "1pl" and "rating", whose slopes are equal.
    weights, cluster : str, Series or array, optional
        The persons' sampling weights and sampled units, as for `fit_qmatrix`.
    one_population : bool
        Take the persons as one population, even if those of different forms differ in ability.
    progress : bool
        Whether to show a progress bar.
    **reading
        Options of `read_responses`, such as ``items``, ``key`` and ``missing``.

    Returns
    -------
    Exploration
        It has ``.table`` by number of traits, the recommended number ``.best`` with its
        ``.reason``, and each fit as ``[n]``.

    Examples
    --------
    >>> found = irt.explore(ecpe.responses, traits=range(1, 4))
    >>> found[found.best].suggest_q()
    """
    if refused := [name for name in FIT_OPTIONS if name in reading]:
        raise SpecError(
            f"exploring takes no {listing(refused)}: it fits linear items to one population, by "
            "maximum likelihood. Find Q first, and give these options to the fit that confirms it."
        )
    check_reading(reading, explore)
    counts, is_named = _counts(traits), _is_name(rotation)
    chosen = Rotation(choice("rotation", str(rotation), list(CRITERIA)) if is_named else "target")
    options = GroupOptions(None, None, None, weights, cluster, None, "normal", data)
    table, coding = opened(data, dict(reading), options.columns)
    responses, target = read_model(table, None if is_named else rotation, coding)
    if not is_named:
        chosen = _towards(target, counts)
    notes, counts = _within_reach(counts, len(target.items))
    one_trait = QSpec(target.items, trait_names(1), np.ones((len(target.items), 1)))
    linear, families = [0] * len(target.items), families_of(family, responses)
    model, responses = build_model(one_trait, responses, QMATRIX, linear, *families)
    if isinstance(model, SkillModel):
        raise not_for_skills(
            "exploring", "Explore without family=, and fit the Q that it suggests."
        )
    _require_own_slopes(model)
    design = design_of(responses, options, Plan())
    plan = Plan(one_population=flag("one_population", one_population), design=design)
    patterns = Patterns(responses.scores, responses.categories, design.weights if design else None)
    fits = {}
    with progress_bar(progress) as bar, one_blas_thread():
        found = unrotated_fits(model, patterns, counts, plan, bar)
        for count, solution in zip(counts, found, strict=True):
            if chosen.target and count == len(target.traits):
                solution = rotated(solution, chosen, target.traits)
            else:
                suits = not chosen.target and (count > 2 or not chosen.has_general_trait)
                solution = rotated(solution, chosen if suits else OBLIMIN)
            fits[count] = Fit(responses, solution)
    return Exploration(fits, notes)


def _counts(traits: object) -> list[int]:
    given = traits if isinstance(traits, Iterable) and not isinstance(traits, str) else [traits]
    counts = sorted({whole("traits", count, 1, MOST_TRAITS) for count in given})
    if not counts:
        raise SpecError("traits has no number in it. Give some, as in traits=range(1, 7).")
    return counts


def _is_name(rotation: object) -> bool:
    """Whether it is meant as a rotation's name, and not as a Q-matrix."""
    return rotation is None or (
        isinstance(rotation, str) and rotation.isalpha() and not is_path(rotation)
    )


def _towards(target: QSpec, counts: list[int]) -> Rotation:
    traits, rotation = (
        len(target.traits),
        Rotation("target", tuple(map(tuple, target.matrix.tolist()))),
    )
    if target.priors or target.modifiers or target.regressions:
        raise SpecError("a target says only which items measure which traits. Remove the rest.")
    if traits not in counts:
        raise SpecError(
            f"the target has {traits} traits, which is not among the numbers to explore. Add it."
        )
    zeros = np.sort((~target.matrix).sum(axis=0))
    needed = traits - 1 if rotation.is_oblique else np.arange(traits)
    if target.exchangeable or (zeros < needed).any():
        raise SpecError(
            "this target has too few zeros to settle a rotation. Give each trait other items than "
            f"the rest, and leave {traits - 1} or more items out of each."
        )
    return rotation


def _within_reach(counts: list[int], items: int) -> tuple[tuple[str, ...], list[int]]:
    most = most_traits(items)
    limit = f"{items} items can determine at most {most} trait{'' if most == 1 else 's'}"
    if counts[0] > most:
        raise DataError(f"{limit}. Try fewer." if most else "exploring needs three items or more.")
    notes = (f"{limit}, so no more were tried.",) if counts[-1] > most else ()
    return notes, [count for count in counts if count <= most]


def _require_own_slopes(model: Model) -> None:
    if (tied := model.items_where("equal_slopes")).any():
        family = model.types.families[int(tied.argmax())]
        raise SpecError(
            f"family '{family}' makes slopes equal, and exploring needs each item's own. Explore "
            "with the default family, and use this one in the fit that confirms Q."
        )
