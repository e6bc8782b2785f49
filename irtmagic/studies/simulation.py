"""Data whose true parameters are known."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.bank_tables import ByItem
from irtmagic.api.options import whole
from irtmagic.data import limits
from irtmagic.errors import SpecError
from irtmagic.linking.items import NamesLike, SeedLike
from irtmagic.model.arguments import category_counts
from irtmagic.model.build import restated
from irtmagic.model.curves import draw_responses
from irtmagic.model.families import family_named
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.profiles import bits
from irtmagic.model.skills import SkillModel
from irtmagic.report.shown import Shown
from irtmagic.spec import FamilyLike, QMatrixLike, QSpec
from irtmagic.studies import simulation_inputs as inputs
from irtmagic.studies import skill_simulation as skills
from irtmagic.studies.simulation_inputs import Range

SWEEPS = 100  # of the Gibbs sampler of slopes


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Shown):
    """The result of `simulate`: a true model, its persons and their responses.

    Attributes
    ----------
    spec : QSpec
        The model, as `fit_qmatrix` takes it.
    family : str
        The items' family, such as "2pl".
    items : DataFrame
        The true item parameters, laid out as ``Fit.items``.
    correlation : DataFrame
        The traits' correlation matrix in the population.
    theta : DataFrame
        The true traits, by person and trait.
    responses : DataFrame
        The scores, by person and item.
    """

    spec: QSpec
    family: str
    items: pd.DataFrame
    correlation: pd.DataFrame
    theta: pd.DataFrame
    responses: pd.DataFrame

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix."""
        return self.spec.frame

    @property
    def categories(self) -> pd.Series:
        """The number of categories of each item."""
        return 1 + self.items[inputs.steps(self.items)].count(axis=1)

    @property
    def _engine_items(self) -> Items:
        table, ones = self.items, np.ones(len(self.items))
        powers = table.filter(regex=r"^m\d+$").fillna(0)
        return Items(
            table.filter(regex="^a_").to_numpy(),
            table[inputs.steps(table)].fillna(UNUSED).to_numpy(),
            None if powers.empty else np.c_[ones, powers],
            np.c_[table.get("c", 0 * ones), table.get("d", ones)]
            if {"c", "d"} & {*table}
            else None,
            family_named(self.family).link,
        )

    def _new_persons(self, count: int, random: np.random.Generator) -> np.ndarray:
        independent = random.standard_normal((count, len(self.correlation)))
        return independent @ np.linalg.cholesky(self.correlation).T

    def _answers(self, theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return draw_responses(self._engine_items, theta, random)

    def replicate(
        self, seed: SeedLike, persons: int | None = None, new_persons: bool = False
    ) -> Self:
        """Draw new responses to the same items.

        Parameters
        ----------
        seed : int or numpy.random.Generator
            The seed of the responses, and of any new persons.
        persons : int, optional
            The sample size; by default as it is now. Fewer than there are means the first ones;
            more are drawn to make up the number.
        new_persons : bool
            Whether to draw all the persons again, in place of keeping their `theta`.

        Returns
        -------
        Simulation
            The same true items, with the new responses.

        Examples
        --------
        >>> irt.simulate(ecpe.q, 500).replicate(seed=1).responses
        """
        count = len(self.theta) if persons is None else _persons(persons, self.spec)
        for_persons, for_responses = np.random.default_rng(seed).spawn(2)
        theta = self.theta.iloc[: 0 if new_persons else count]
        if len(theta) < count:
            drawn = self._new_persons(count - len(theta), for_persons)
            theta = pd.DataFrame(
                np.vstack([theta, drawn]).astype(drawn.dtype), columns=theta.columns
            )
        scores = self._answers(theta.to_numpy(), for_responses)
        responses = pd.DataFrame(scores, theta.index, list(self.spec.items))
        return replace(self, theta=theta, responses=responses)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        persons, items = self.responses.shape
        note = "The true item parameters. See also .responses, .theta, .correlation and .q."
        return f"Simulation: {persons:,} persons × {items:,} items", note, self.items


@dataclass(frozen=True, eq=False, repr=False)
class SkillSimulation(Simulation):
    """A `Simulation` of skills, whose ``theta`` is 1 where a person has a skill and otherwise 0.

    The skills are normal traits with this ``correlation``, cut at thresholds, unless the profiles'
    shares were given.
    """

    _model: SkillModel
    _thresholds: np.ndarray
    _shares: np.ndarray | None

    @property
    def categories(self) -> pd.Series:
        return pd.Series(2, self.items.index)

    def _new_persons(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self._shares is not None:
            return bits(random.choice(self._model.profiles, count, p=self._shares), self.q.shape[1])
        has = super()._new_persons(count, random) > self._thresholds
        return skills.within_hierarchy(self._model, has).astype(int)

    def _answers(self, theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
        model, values = self._model, skills.item_values(self._model, self.items)
        levels = model.rules.level_of(theta @ 2 ** np.arange(theta.shape[1]))
        logits = np.take_along_axis(model.logits(values), levels, axis=1).T
        return (random.logistic(size=logits.shape) < logits).astype(int)


def simulate(
    q: QMatrixLike | os.PathLike[str],
    persons: int | None = None,
    *,
    items: int | NamesLike | None = None,
    a: Range = (0.25, 1.75),
    b: Range = (-3, 3),
    mdisc: Range | None = (0.25, 1.75),
    c: Range = (0.1, 0.3),
    family: FamilyLike = None,
    categories: ByItem = 2,
    parameters: pd.DataFrame | Mapping[str, ArrayLike] | None = None,
    correlation: ArrayLike | pd.DataFrame | None = None,
    theta: ArrayLike | pd.DataFrame | None = None,
    add_global: bool = False,
    guess: Range = (0.1, 0.3),
    slip: Range = (0.1, 0.3),
    mastery: ByItem = 0.5,
    profiles: pd.Series | Mapping[str, float] | None = None,
    seed: int = 0,
) -> Simulation:
    """Simulate a Q-matrix model, by default with the rules of the M2PL-Q paper's studies.

    Parameters
    ----------
    q : str, DataFrame, array, dict or path
        Which items measure which traits, as for `fit_qmatrix`.
    persons : int, optional
        1,000, or as many as `theta` has. Their number does not affect the items that are drawn.
    items : int or list of names, optional
        Needed unless `q` or `parameters` is a table by item.
    a, b, mdisc : (lowest, highest)
        Slopes and thresholds are uniform on these, given that each item's MDISC is within `mdisc`,
        which may be None.
    c : (lowest, highest)
        The range of the lower asymptotes, for family "3pl".
    family : {"2pl", "3pl", "4pl", "gpcm", "graded", "dina", "dino", "additive", "lcdm"}, optional
        By default the generalised partial credit model, which for binary items is the 2PL.
        "4pl" needs `parameters`. The last four are for skills, and can be mixed in a dict by item.
    categories : int, list or dict by item
        An ordered item has a threshold for each step, in ascending order.
    parameters : DataFrame, optional
        The items' parameters in place of random ones, laid out as ``Fit.items``.
    correlation : float or matrix, optional
        One number is for the pairs that `q` correlates or, if it names none, for all but "global".
    theta : DataFrame or array (person, trait), optional
        The persons, in place of standard normal ones. Skills are 0 or 1.
    add_global : bool
        Add a trait, "global", that every item measures.
    guess, slip : (lowest, highest)
        For skills: the ranges of the items' guess and slip. `parameters` may give just those two.
    mastery : float, list or dict by skill
        For skills: the share of persons who have each, before any hierarchy takes some away. They
        are those who are highest on normal traits with this `correlation`.
    profiles : Series or dict, optional
        For skills: the profiles' shares in place of that, as in ``Fit.profiles``.
    seed : int
        The seed of the items, the persons and their responses.

    Returns
    -------
    Simulation
        The ``.responses``, with the true ``.items``, ``.theta`` and ``.correlation``.

    References
    ----------
    da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.

    Examples
    --------
    >>> sim = irt.simulate("algebra: 1-10; geometry: 8-20", 500, items=20, correlation=0.4)
    >>> fit = irt.fit_qmatrix(sim.responses, sim.spec, method="ml")
    """
    if items is None and isinstance(parameters, pd.DataFrame) and isinstance(q, str | dict):
        items = len(parameters) if isinstance(parameters.index, pd.RangeIndex) else parameters.index
    spec = inputs.spec_without_data(q, items, add_global=add_global)
    if parameters is None and (others := [m for m in spec.modifiers if m.kind != "family"]):
        raise SpecError(
            f"random items cannot follow '{others[0]}'. Give their values as parameters=, "
            "or give simulate the Q-matrix alone."
        )
    spec, matrix = inputs.with_correlation(spec, correlation)
    seeds = np.random.SeedSequence(whole("seed", seed, 0, 2**64 - 1)).spawn(2)
    traits, random = list(spec.traits), np.random.default_rng(seeds[0])
    if theta is None:
        theta = pd.DataFrame(np.empty((0, len(traits))), columns=traits)
    else:
        theta = inputs.given_theta(spec, theta)
    population = pd.DataFrame(matrix, traits, traits), theta, pd.DataFrame()
    unanswered: Simulation
    if model := skills.skill_model(replace(spec, correlated=()), family):
        _refuse_changed(
            "continuous traits",
            a=a,
            b=b,
            mdisc=mdisc,
            c=c,
            categories=categories,
            add_global=add_global,
        )
        if profiles is not None:
            _refuse_changed(
                "skills whose profiles are not given", mastery=mastery, correlation=correlation
            )
        if parameters is None:
            table = skills.drawn_items(model, guess, slip, random)
        else:
            table = skills.given_items(model, parameters, random)
        unanswered = _of_skills(model, table, population, mastery, profiles)
    else:
        _refuse_changed("skills", guess=guess, slip=slip, mastery=mastery, profiles=profiles)
        asked = inputs.stated_family(spec, family, parameters is None)
        if parameters is None:
            ranges = {"a": a, "b": b, "mdisc": mdisc} | ({"c": c} if asked == "3pl" else {})
            parameters = _drawn(spec, categories, ranges, random)
        table = inputs.item_table(spec, parameters)
        unanswered = Simulation(spec, inputs.family_of(table, asked), table, *population)
    return unanswered.replicate(seeds[1], (len(theta) or 1000) if persons is None else persons)


def _refuse_changed(purpose: str, **options: Any) -> None:
    for name, value in options.items():
        if not np.array_equal(value, simulate.__kwdefaults__[name]):  # type: ignore[index]
            raise SpecError(f"{name}= is for {purpose}, so it has no effect here. Leave it out.")


def _of_skills(
    model: SkillModel, items: pd.DataFrame, population: tuple, mastery: Any, profiles: Any
) -> SkillSimulation:
    correlation, theta, responses = population
    has = theta.to_numpy() == 1
    if (theta != skills.within_hierarchy(model, has)).any(axis=None):
        raise SpecError("theta must be 0 or 1 for each skill, and keep to any hierarchy.")
    shares = None if profiles is None else skills.profile_shares(model, profiles)
    names = set(model.types.families)
    given = restated(model), names.pop() if len(names) == 1 else "mixed", items
    rest = theta.astype(int), responses, model, skills.thresholds(model, mastery), shares
    return SkillSimulation(*given, correlation, *rest)


def _drawn(
    spec: QSpec, categories: Any, ranges: dict[str, Any], random: np.random.Generator
) -> pd.DataFrame:
    counts = category_counts(categories, spec.items)
    ends = {n: inputs.interval(n, v) for n, v in ranges.items() if n != "mdisc" or v is not None}
    thresholds = _draw_thresholds(counts, ends["b"], random)
    slopes = _draw_slopes(spec.matrix, ends["a"], ends.get("mdisc", (0, np.inf)), random)
    columns = {f"a_{trait}": a for trait, a in zip(spec.traits, slopes.T, strict=True)}
    columns |= {f"b{step}": b for step, b in enumerate(thresholds.T, 1)}
    if "c" in ends:
        columns["c"] = (counts == 2) * random.uniform(*ends["c"], len(counts))
    return pd.DataFrame(columns, list(spec.items))


def _persons(persons: Any, spec: QSpec) -> int:
    return whole("persons", persons, 1, min(limits.PERSONS, limits.CELLS // len(spec.items)))


def _draw_slopes(q: np.ndarray, a: Range, mdisc: Range, random: np.random.Generator) -> np.ndarray:
    """Slopes (item, trait) where `q` is true: uniform on `a`, given that MDISC is within `mdisc`.

    This is Gibbs sampling, since rejection would hardly ever accept an item of many traits.
    """
    root = np.sqrt(q.sum(axis=1, keepdims=True))
    least, most = np.maximum(a[0], mdisc[0] / root), np.minimum(a[1], mdisc[1] / root)
    if (least > most).any():
        count = q.sum(axis=1)[(least > most).argmax()]
        noun = "slopes" if count > 1 else "slope"
        raise SpecError(
            f"an item with {count} {noun} from {a[0]:g} to {a[1]:g} cannot "
            f"have an MDISC from {mdisc[0]:g} to {mdisc[1]:g}. Widen mdisc=, or set it to None."
        )
    slopes = q * (least + most) / 2
    for _ in range(SWEEPS):
        for trait, column in enumerate(q.T):
            others = (slopes**2).sum(axis=1) - slopes[:, trait] ** 2
            low, high = np.sqrt(np.maximum(np.square(mdisc)[:, None] - others, 0)).clip(*a)
            slopes[:, trait] = column * random.uniform(low, high)
    return slopes


def _draw_thresholds(categories: np.ndarray, b: Range, random: np.random.Generator) -> np.ndarray:
    """Each item's steps (item, category - 1), uniform on `b` and ascending; NaN past its last."""
    exists = np.arange(1, categories.max()) < categories[:, None]
    return np.sort(np.where(exists, random.uniform(*b, exists.shape), np.nan), axis=1)
