"""A skill model's values under the names, and in the shapes, that users see.

guess, slip     an item's chance of success with none of its skills, and of failure with all
probability     its chance at each of its levels
lambda          its intercept, main effects and interactions, in logits
mastery         the share of persons who have each skill
share           the share of each class of profiles, if those are free

Where the items cannot tell who has a skill, `mastery_least` and `mastery_most` are the shares that
fit the data equally well.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import expit

from irtmagic.model import reporting
from irtmagic.model.arrays import Values
from irtmagic.model.skills import SkillItem, SkillModel

BY_ITEM = {"guess": "item", "slip": "item", "probability": "level", "lambda": "coefficient"}
BY_GROUP = {
    "mastery": "trait",
    "mastery_least": "trait",
    "mastery_most": "trait",
    "share": "profile",
}
SHARES = {*BY_ITEM, *BY_GROUP} - {"lambda"}


def skill_names(model: SkillModel, skills: int, joiner: str = " + ") -> str:
    """The names of the `skills`, which are bits."""
    return joiner.join(n for k, n in enumerate(model.spec.traits) if skills >> k & 1) or "none"


def term_names(model: SkillModel, item: SkillItem) -> list[str]:
    joiner = " or " if item.family.any_skill else " × "
    return [skill_names(model, term, joiner) for term in item.terms.tolist()]


def profile_names(model: SkillModel) -> list[str]:
    """Each class as a digit for each skill, with ? where its profiles differ."""
    has = model.population.has_by_class
    digits = np.where(has % 1 > 0, "?", np.where(has > 0, "1", "0"))
    return np.ascontiguousarray(digits).view(f"U{has.shape[1]}")[:, 0].tolist()


@reporting.labels.register
def _labels(model: SkillModel) -> dict[str, Sequence[Hashable]]:
    pairs = list(zip(model.spec.items, model.rules.each, strict=True))
    return reporting.labels.dispatch(object)(model) | {
        "term": range(1, model.rules.has_term.shape[1] + 1),
        "level": [f"{n}, {skill_names(model, own)}" for n, j in pairs for own in j.levels.tolist()],
        "coefficient": [
            f"{n}, {own}" for n, j in pairs for own in ["intercept", *term_names(model, j)]
        ],
        "profile": profile_names(model),
    }


@reporting.axes.register
def _axes(model: SkillModel) -> dict[str, tuple[str, ...]]:
    kinds = (BY_ITEM, model.differs_by_group), (BY_GROUP, bool(model.groups))
    return {n: ("group",) * split + (axis,) for own, split in kinds for n, axis in own.items()}


def _of_items(model: SkillModel, by_level: np.ndarray, by_term: np.ndarray) -> Values:
    """The items' values, from arrays (..., item, level) and (..., item, 1 + term)."""
    rules = model.rules
    return {
        "guess": by_level[..., 0],
        "slip": by_level[..., np.arange(len(rules.top)), rules.top],
        "probability": by_level[..., rules.has_level],
        "lambda": by_term[..., np.insert(rules.has_term, 0, True, axis=1)],
    }


def _of_population(model: SkillModel, shares: np.ndarray) -> Values:
    population = model.population
    found = {"mastery": shares @ population.has}
    if (unknown := population.undetermined).any():
        found["mastery_least"] = shares @ np.where(unknown, 0, population.has)
        found["mastery_most"] = shares @ np.where(unknown, 1, population.has)
    return found | ({"share": shares} if population.is_free else {})


@reporting.whole.register
def _whole(model: SkillModel, values: Values) -> Values:
    own = reporting.once(model, values)
    coefficients = model.rules.coefficients(own["effect"])
    chances = expit(model.rules.gains(coefficients) - own["b"])
    found = _of_items(model, chances, np.concatenate([-own["b"], coefficients], axis=-1))
    found["slip"] = 1 - found["slip"]
    return found | _of_population(model, np.exp(model.population.log_shares(values)))


@reporting.entries.register
def _entries(model: SkillModel, free_only: bool) -> dict[str, np.ndarray]:
    taken = np.ones(len(model.q), dtype=bool)
    if model.groups and model.differs_by_group:
        taken = np.array(model.groups.taken)
    shapes = model.rules.has_level.shape[1], 1 + model.rules.has_term.shape[1]
    found = _of_items(model, *(taken[..., None].repeat(size, axis=-1) for size in shapes))
    unknown = model.population.undetermined.any(axis=0)
    return found | {name: unknown if "_" in name else np.array(True) for name in BY_GROUP}


@reporting.population_parameters.register
def _population_parameters(model: SkillModel) -> list[tuple[str, str, float, str]]:
    population, skills = model.population, model.spec.traits
    if population.is_free:
        first, *others = profile_names(model)
        kinds = [(name, f"log-odds against {first}") for name in others]
    else:
        kinds = [(skill, "main effect") for skill in skills]
        kinds += [(f"{skills[i]}*{skills[j]}", "interaction") for i, j in population.interactions.T]
    return [(*kind, 0.0, "profiles") for kind in kinds]


def by_rows(
    model: SkillModel, table: Callable[[Values], pd.DataFrame], values: Values
) -> pd.DataFrame:
    """The `table` of the items' `values`; where groups differ, each one's under another."""
    if not (model.groups and model.differs_by_group):
        return table(values)
    each = (table({n: v[g] for n, v in values.items()}) for g in range(len(model.groups)))
    return pd.concat(each, keys=model.groups.names, names=["group"]).dropna(how="all")


def coefficient_table(model: SkillModel, values: Values) -> pd.DataFrame:
    """By item: guess, slip, the intercept, and the `lambda` of each term that any item has."""
    terms = [
        ["intercept", *(f"effect_{n}" for n in term_names(model, j))] for j in model.rules.each
    ]
    columns = sorted(
        dict.fromkeys(chain(*terms)), key=lambda name: name.count(" × ") + name.count(" or ")
    )
    place = {name: number for number, name in enumerate(columns)}
    rows = np.arange(len(terms)).repeat([*map(len, terms)])

    def table(own: Values) -> pd.DataFrame:
        cells = 0 * own["guess"][:, None] + np.zeros(len(columns))
        cells[rows, [place[name] for name in chain(*terms)]] = own["lambda"]
        index = pd.Index(model.spec.items, name="item")
        return pd.DataFrame(
            np.c_[own["guess"], own["slip"], cells], index, ["guess", "slip", *columns]
        )

    return by_rows(model, table, {name: values[name] for name in BY_ITEM})


def probability_table(model: SkillModel, columns: Mapping[str, Values]) -> pd.DataFrame:
    """The `probability` in each of the `columns`, for each item and combination of its skills."""
    rules, starts = model.rules, np.r_[0, (model.rules.top + 1).cumsum()]
    cells = [
        (name, skill_names(model, combination), start + level)
        for name, item, start in zip(model.spec.items, rules.each, starts, strict=False)
        for combination, level in zip(
            item.combinations.tolist(), item.level_of(item.combinations), strict=True
        )
    ]
    *keys, places = zip(*cells, strict=True)
    index = pd.MultiIndex.from_arrays(keys, names=["item", "skills"])
    return by_rows(
        model,
        lambda own: pd.DataFrame({name: v[list(places)] for name, v in own.items()}, index),
        {name: values["probability"] for name, values in columns.items()},
    )


def skill_gains(model: SkillModel, chances: np.ndarray) -> np.ndarray:
    """The most (item, skill) that a skill adds to an item's `chances`, as in `probability`."""
    gains, by_item = (
        np.full(model.q.shape, np.nan),
        np.split(chances, (model.rules.top + 1).cumsum()),
    )
    for row, skill in np.argwhere(model.q):
        item = model.rules.each[row]
        gains[row, skill] = item.rises(by_item[row], skill).max()
    return gains
