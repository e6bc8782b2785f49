"""The items and persons of a simulated test of skills."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from irtmagic.errors import SpecError, listing
from irtmagic.model import reporting
from irtmagic.model.arguments import by_item, numbers
from irtmagic.model.arrays import Values
from irtmagic.model.build import family_names
from irtmagic.model.families import SKILL_FAMILIES
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.profiles import bits
from irtmagic.model.skill_reporting import coefficient_table, profile_names, term_names
from irtmagic.model.skills import SkillModel, checked, model_class
from irtmagic.spec import FamilyLike, QSpec, family_modifiers
from irtmagic.studies import simulation_inputs as inputs


def skill_model(spec: QSpec, family: FamilyLike) -> SkillModel | None:
    """The model, if the `family` or the spec gives any item a family of skills."""
    is_one = family is None or isinstance(family, str)
    given = () if is_one else family_modifiers(dict(family), spec.items)  # type: ignore[arg-type]
    named = [each.value for each in (*given, *spec.modifiers) if each.kind == "family"]
    if not spec.requires and SKILL_FAMILIES.keys().isdisjoint(
        str(n).lower() for n in [family, *named]
    ):
        return None
    names, _ = family_names(spec, given, str(family) if family and is_one else None)
    types = replace(ItemTypes.of(np.full(len(names), 2)), families=tuple(names))
    model = model_class(spec, types)(spec, types)
    assert isinstance(model, SkillModel)
    return checked(model)


def drawn_items(
    model: SkillModel, guess: Any, slip: Any, random: np.random.Generator
) -> pd.DataFrame:
    """Items whose guess and slip are uniform on these ranges."""
    ends = [inputs.interval(name, own) for name, own in (("guess", guess), ("slip", slip))]
    table = np.transpose([random.uniform(*own, len(model.q)) for own in ends])
    return given_items(
        model, pd.DataFrame(table, list(model.spec.items), ["guess", "slip"]), random
    )


def given_items(model: SkillModel, parameters: Any, random: np.random.Generator) -> pd.DataFrame:
    """`parameters` with all the columns of ``Fit.items``.

    Where only guess and slip are given, an item's terms share the rise between them at random.
    """
    table, rules = inputs.in_order(model.spec, parameters), model.rules
    if "intercept" not in table:
        guess, slip = inputs.columns_of(table, ["guess", "slip"]).T
        is_valid = (guess > 0) & (slip > 0) & (guess + slip <= 1)
        inputs.refuse(
            ~is_valid, table.index, "a guess and a slip that are not above 0, or add up to over 1"
        )
        effects = rules.has_term * random.gamma(3, size=rules.has_term.shape)
        rise = rules.gains(rules.coefficients(effects)).max(axis=1)
        values = {
            "b": -logit(guess)[:, None],
            "effect": effects * ((logit(1 - slip) - logit(guess)) / rise)[:, None],
        }
    else:
        values = item_values(model, table)
    values["profiles"] = np.zeros(model.population.size)
    return coefficient_table(model, reporting.whole(model, values))


def item_values(model: SkillModel, table: pd.DataFrame) -> Values:
    """The thresholds and effects of a `table` that is laid out as ``Fit.items``."""
    rules, coefficients = model.rules, np.zeros(model.rules.has_term.shape)
    for row, item in enumerate(rules.each):
        names = [f"effect_{name}" for name in term_names(model, item)]
        coefficients[row, : len(names)] = inputs.columns_of(table.iloc[[row]], names)
    gains, intercepts = rules.gains(coefficients), inputs.columns_of(table, ["intercept"])
    inputs.refuse(
        ~np.isfinite(gains + intercepts).all(axis=1), table.index, "a missing or infinite value"
    )
    falls = (rules.best_below(gains) - gains > 1e-6) & rules.has_level
    inputs.refuse(falls.any(axis=1), table.index, "a skill that lowers the chance")
    return {"b": -intercepts, "effect": rules.effects(gains)}


def profile_shares(model: SkillModel, given: Any) -> np.ndarray:
    """Each profile's share, from a Series or dict like ``Fit.profiles``."""
    shares, population = pd.Series(given), model.population
    digits = ["".join(map(str, row)) for row in bits(model.profiles, population.traits).tolist()]
    places = {name: [place] for place, name in enumerate(digits)}
    places |= pd.Series(np.array(profile_names(model))[population.classes]).pipe(
        lambda s: s.groupby(s).indices
    )
    if unknown := [name for name in shares.index if name not in places]:
        raise SpecError(
            f"there is no profile {listing(unknown)}. Write each as text, like '{digits[-1]}'."
        )
    values, found = numbers(shares, "profiles"), np.zeros(len(digits))
    if not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise SpecError("profiles needs a share from 0 up for each profile.")
    for name, share in zip(shares.index, values, strict=True):
        found[places[name]] += share / len(places[name])
    return found / found.sum()


def thresholds(model: SkillModel, mastery: Any) -> np.ndarray:
    """The normal scores (skill,) above which so many persons have each skill."""
    shares = by_item(mastery, model.spec.traits, "mastery", 0.5)
    if not ((shares > 0) & (shares < 1)).all():
        raise SpecError("mastery is each skill's share of the persons, between 0 and 1.")
    return -ndtri(shares)


def within_hierarchy(model: SkillModel, has: np.ndarray) -> np.ndarray:
    """The skills (person, skill), less any for which a person lacks one that it needs."""
    has = has.copy()
    for _ in model.spec.traits:
        for skill, needed in model.hierarchy:
            has[:, skill] &= has[:, needed]
    return has
