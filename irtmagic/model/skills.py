"""The one model, where the columns of Q are skills that a person has or lacks.

Its `Items` are 2PL items whose traits are the terms of `families.skills`, each 0 or 1, and whose
tilt has the shares of the profiles. So curves, kernels, the sampler and the tests of fit are those
of continuous traits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from irtmagic.errors import SpecError, alternatives, listing
from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.families import SKILL_FAMILIES, family_named
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.families.skills import SkillFamily
from irtmagic.model.groups import GroupLayout
from irtmagic.model.items import Items
from irtmagic.model.model import FMP, Model
from irtmagic.model.priors import POSITIVE
from irtmagic.model.profiles import ProfilePopulation, permissible
from irtmagic.model.table import Block, Layout
from irtmagic.spec import Prior, QSpec, parse_prior

MOST_SKILLS = 15
MOST_OF_AN_ITEM = 8
SKILL_PRIORS = {
    "b": parse_prior("Normal(1, 2)"),
    "effect": parse_prior("Exponential(0.25)"),  # on the sum of those that an item adds up
    "profiles": parse_prior("Normal(0, 1)"),
}


class SkillItem:
    """An item of a `family` on some `skills`, as bits, among persons with these `profiles`.

    Combinations of its skills that meet the same terms have the same chance. Each such set is a
    *level* (de la Torre's reduced latent class), from none of the skills to all.

    Attributes
    ----------
    combinations, terms, levels : integers
        `levels` has a combination at each.
    design : (level, term)
        Which terms each level meets.
    """

    def __init__(self, family: str, skills: int, profiles: np.ndarray) -> None:
        self.family, self.skills = cast(SkillFamily, family_named(family)), skills
        occurring = np.flatnonzero(np.bincount(profiles & skills))
        self.combinations = occurring[np.argsort(np.bitwise_count(occurring), kind="stable")]
        self.terms = self.family.terms(self.combinations)
        self.levels = self.combinations if len(self.terms) > 1 else self.combinations[[0, -1]]
        self.design = self.meets(self.levels)

    def meets(self, profiles: np.ndarray) -> np.ndarray:
        """Which terms (profile, term) these meet."""
        had = profiles[:, None] & self.terms
        return had > 0 if self.family.any_skill else had == self.terms

    def level_of(self, profiles: np.ndarray) -> np.ndarray:
        if len(self.terms) == 1:
            return self.meets(profiles)[:, 0].astype(int)
        order = self.levels.argsort()
        return order[np.searchsorted(self.levels[order], profiles & self.skills)]

    def rises(self, chances: np.ndarray, skill: int) -> np.ndarray:
        """What a `skill` adds to the `chances` (level,), in each combination that can gain it."""
        lacking = self.combinations[np.isin(self.combinations | 1 << skill, self.combinations)]
        return chances[self.level_of(lacking | 1 << skill)] - chances[self.level_of(lacking)]

    @cached_property
    def order(self) -> np.ndarray:
        """The pairs (2, pair) of a level and one that has one skill fewer."""
        within = (self.levels[:, None] & self.levels) == self.levels
        sizes = np.unique(np.bitwise_count(self.levels), return_inverse=True)[1]
        return np.array(np.nonzero(within & (sizes[:, None] == sizes + 1)))


class SkillItems:
    """Such items side by side, as arrays that are padded to the most levels and terms.

    Attributes
    ----------
    has_level : (item, level)
    has_term : (item, term)
    design : (item, level, term)
    below : (item, level, few)
        The levels that have one skill fewer, padded with the first.
    """

    def __init__(self, families: Sequence[str], q: np.ndarray, profiles: np.ndarray) -> None:
        keys = list(zip(families, (q @ 2 ** np.arange(q.shape[1])).tolist(), strict=True))
        kinds = {key: SkillItem(*key, profiles) for key in dict.fromkeys(keys)}
        self.each = [kinds[key] for key in keys]
        levels, terms = np.transpose([item.design.shape for item in self.each])
        self.has_level, self.has_term = (np.arange(n.max()) < n[:, None] for n in (levels, terms))
        self.top, self.is_saturated = levels - 1, levels == terms + 1
        self.design = np.zeros((len(keys), levels.max(), terms.max()))
        self.below = np.zeros((*self.has_level.shape, q.sum(axis=1).max()), dtype=int)
        self._sizes = np.zeros(self.has_term.shape, dtype=int)  # of the terms that are stepwise
        for key, item in kinds.items():
            rows, (upper, lower) = np.flatnonzero([key == own for own in keys]), item.order
            self.design[rows, : len(item.levels), : len(item.terms)] = item.design
            place = np.arange(len(upper)) - np.searchsorted(upper, upper)
            self.below[rows[:, None], upper, place] = lower
            self._sizes[rows, : len(item.terms)] = (
                np.bitwise_count(item.terms) * item.family.is_stepwise
            )

    def level_of(self, profiles: np.ndarray) -> np.ndarray:
        """Each item's level (item, profile)."""
        known = {item: item.level_of(profiles) for item in set(self.each)}
        return np.array([known[item] for item in self.each])

    def gains(self, coefficients: Array) -> Array:
        """What `coefficients` (..., item, term) add to the logit at each level."""
        return (self.design * coefficients[..., None, :]).sum(axis=-1)

    def best_below(self, values: Array) -> Array:
        """The largest of `values` (..., item, level) among the levels with one skill fewer."""
        return values[..., np.arange(len(self.below))[:, None, None], self.below].max(axis=-1)

    def _steps(self, coefficients: Array) -> Array:
        """How far the level of each stepwise term is above the best of those below it."""
        gains = self.gains(coefficients)
        return (gains - self.best_below(gains))[..., 1 : 1 + self.has_term.shape[1]]

    def coefficients(self, effects: Array) -> Array:
        """The main effects and interactions (..., item, term) that have these `effects`."""
        xp = namespace(effects)
        found = xp.where(self._sizes > 1, 0, effects)
        for size in range(2, self._sizes.max() + 1):
            found = xp.where(self._sizes == size, effects - self._steps(found), found)
        return found

    def effects(self, logits: np.ndarray) -> np.ndarray:
        """The effects (..., item, term) under which the levels have these `logits`."""
        gains = (logits - logits[..., :1]) * self.has_level
        found = np.matvec(np.linalg.pinv(self.design), gains)
        return np.where(self._sizes > 1, self._steps(found), found).clip(0) * self.has_term


class SkillModel(Model):
    """Its blocks are the thresholds ``b`` and the ``effect`` of each term. It has no slopes."""

    @cached_property
    def _key(self) -> tuple:
        layout, priors = self.layout.index.tobytes(), tuple(sorted(self.priors.items()))
        structure = self.types, self.q.tobytes(), self.hierarchy, layout
        return structure, priors, self.spec.modifiers, self.slope_error

    @cached_property
    def hierarchy(self) -> tuple[tuple[int, int], ...]:
        place = self.spec.traits.index
        return tuple((place(skill), place(needed)) for skill, needed in self.spec.requires)

    @cached_property
    def profiles(self) -> np.ndarray:
        return permissible(self.q.shape[1], self.hierarchy)

    @cached_property
    def rules(self) -> SkillItems:
        return SkillItems(self.types.families, self.q, self.profiles)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Which profiles meet each distinct term; and its place (item, term) in an item, or -1."""
        meets, places = dict[tuple, np.ndarray](), dict[tuple, np.ndarray]()
        for row, item in enumerate(self.rules.each):
            for column, term in enumerate(item.terms.tolist()):
                if (key := (term, item.family.any_skill and term.bit_count() > 1)) not in meets:
                    meets[key] = item.meets(self.profiles)[:, column]
                places.setdefault(key, np.full(len(self.q), -1))[row] = column
        return np.array([*meets.values()]), np.transpose([*places.values()])

    @cached_property
    def population(self) -> ProfilePopulation:
        return ProfilePopulation(self.q.shape[1], profiles=self.profiles, terms=self._terms[0])

    @cached_property
    def blocks(self) -> dict[str, Block]:
        return {
            "a": Block("trait", np.zeros_like(self.q)),
            "b": Block("step", self.types.steps),
            "effect": Block("term", self.rules.has_term, support=POSITIVE),
        }

    @cached_property
    def layout(self) -> Layout:
        items = self.table.layout
        if not self.groups:
            return items
        return GroupLayout(items, self.groups, 0, np.zeros(items.shape[1], dtype=bool), 0)

    @property
    def needs_anchors(self) -> np.ndarray:
        """A skill is defined by its items' rise alone, so groups need no anchor to share it."""
        return self.q[:, :0]

    def logits(self, values: Values) -> Array:
        """Those of a right answer, as (..., item, level)."""
        return self.rules.gains(self.rules.coefficients(values["effect"])) - values["b"]

    def items_on_traits(self, values: Values) -> Items:
        own, places = self.rules.coefficients(values["effect"]), self._terms[1]
        slopes = own[..., np.arange(len(places))[:, None], places]
        return Items(namespace(own).where(places < 0, 0, slopes), values["thresholds"])

    def items(self, values: Values) -> Items:
        items = self.items_on_traits(values)
        if not self.groups:
            values = values | {"profiles": values["profiles"][..., None, :]}
        return self.population.standardized(items.in_rows() if self.groups else items, values)

    def priors_of(self, name: str) -> Iterator[tuple[Prior | None, np.ndarray]]:
        """By default, the effects that add up from no skill to all share one prior mean."""
        added = np.where(self.rules.top > 1, self.q.sum(axis=1), 1)[:, None]
        for prior, cells in super().priors_of(name):
            if not (prior and prior is self.priors.get(name) and prior == SKILL_PRIORS["effect"]):
                yield prior, cells
                continue
            for count in np.unique(added[cells.any(axis=1)]).tolist():
                rate = ("rate", count * prior.arguments["rate"])
                yield replace(prior, values=(rate,)), cells & (added == count)


def model_class(spec: QSpec, types: ItemTypes) -> type[Model]:
    """The class for items of these `types`."""
    of_skills = np.isin(types.families, list(SKILL_FAMILIES))
    if of_skills.all():
        return SkillModel
    names, remedy = np.array(spec.items), f"family {alternatives(SKILL_FAMILIES)}"
    if of_skills.any():
        raise SpecError(
            f"{listing(names[of_skills], 4)} measure skills, and {listing(names[~of_skills], 4)} "
            f"continuous traits. A model has one kind: give every item {remedy}, or none."
        )
    if spec.requires:
        raise SpecError(f"'requires:' is for skills that a person has or lacks. Use {remedy}.")
    for name in {*spec.priors, *(each.parameter for each in spec.modifiers)} & {
        "effect",
        "profiles",
    }:
        raise SpecError(f"there is a prior on {name}, which only a model with {remedy} has.")
    return Model


def checked(model: SkillModel) -> SkillModel:
    """`model`, or an error that says what of its spec does not suit skills."""
    spec, skills = model.spec, len(model.spec.traits)
    if model.notation == FMP:
        raise SpecError("skills need a Q-matrix. Use %%qmatrix or fit_qmatrix.")
    if skills > MOST_SKILLS:
        raise SpecError(f"a model has at most {MOST_SKILLS} skills, and this one has {skills}.")
    if (wide := model.q.sum(axis=1) > MOST_OF_AN_ITEM).any():
        raise SpecError(
            f"an item measures at most {MOST_OF_AN_ITEM} skills, and there are more for "
            f"{listing(np.array(spec.items)[wide])}."
        )
    for group in spec.exchangeable:
        raise SpecError(
            f"the skills {listing(spec.traits[d] for d in group)} have the same items, so nothing "
            "tells them apart. Join them, or give each an item that the others lack."
        )
    for name in {"profile", "profile_probability"} & {*spec.traits}:
        raise SpecError(f"the scores have a column '{name}' already. Rename the skill.")
    unsuited = {
        "k": model.k.any(),
        "asymptotes": any(model.types.asymptotes),
        "a list of the traits that correlate": 0 < 2 * len(spec.correlated) < skills * (skills - 1),
    }
    unsuited |= {f"a prior on {name}": name not in SKILL_PRIORS for name in spec.priors}
    for name in filter(unsuited.get, unsuited):
        raise not_for_skills(name)
    for each in spec.modifiers:
        if each.parameter and not (each.kind == "prior" and each.parameter in SKILL_PRIORS):
            raise each.source.error(
                "the items of a skill model take no constraints or start values, and only priors "
                "on b and effect. Remove this."
            )
    return model


def not_for_skills(wanted: str, remedy: str = "Leave it out.") -> SpecError:
    return SpecError(f"{wanted} is for continuous traits, and this model has skills. {remedy}")
