"""What the display of a skill model says and shows."""

from dataclasses import replace
from itertools import product
from typing import cast

import numpy as np
import pandas as pd

from irtmagic.errors import listing
from irtmagic.estimation.solution import Solution
from irtmagic.model.arrays import Values
from irtmagic.model.skill_reporting import skill_names
from irtmagic.model.skills import SKILL_PRIORS, SkillModel
from irtmagic.report.description import counted, group_heading, priors
from irtmagic.report.display import Table
from irtmagic.report.estimate_tables import in_rows

FEWEST_ITEMS = 3  # of a skill, below which no data determine its items (Xu and Zhang, 2016)
FLAT = 0.02  # the chance that all of an item's skills add
MOST_PROFILES = 16  # that are shown
MOST_NAMED = 4
LONGEST_LIST = 45  # characters


def title(model: SkillModel) -> str:
    family, *others = model.families
    return f"{'Mixed' if others else family.title} model, {counted(model.q.shape[1], 'skill')}"


def assumptions(solution: Solution) -> dict[str, str]:
    """The model as it was understood, by label."""
    model = cast(SkillModel, solution.model)
    equations = [
        f"{family.title}, {counted(members.sum(), 'item')}: {family.equation}"
        if len(model.families) > 1
        else family.equation
        for family, members in model.families.items()
    ]
    sizes = zip(model.spec.traits, model.q.sum(axis=0).tolist(), strict=True)
    facts = {"Model": "\n".join([*equations, "Having a skill never lowers a chance"])}
    facts["Q-matrix"] = ", ".join(f"{skill} ({counted(n, 'item')})" for skill, n in sizes)
    if model.spec.requires:
        facts["Hierarchy"] = "; ".join(
            f"{skill} needs {other}" for skill, other in model.spec.requires
        )
    population, count = model.population, f"{len(model.profiles):,}"
    facts["Profiles"] = f"{count}, whose log shares have an effect for each skill and each pair"
    if population.is_free:
        classes = (
            ""
            if len(population.examples) == len(model.profiles)
            else f" in {len(population.examples):,} classes"
        )
        facts["Profiles"] = f"{count}{classes}, each with a free share"
    if groups := model.groups:
        free = listing(np.array(model.spec.items)[groups.differing])
        items = (
            f"Free in each group: {free}"
            if free
            else "All items are anchors, so the same answers get the same result in all groups"
        )
        facts["Groups"] = (
            f"{group_heading(groups)}, each with its own shares of the profiles\n{items}"
        )
    facts["Priors"] = priors(solution)
    if model.priors.get("effect") == SKILL_PRIORS["effect"] and (model.rules.top > 1).any():
        facts["Priors"] += (
            "\nWhere an item has several effects, their rate is that times its number of skills"
        )
    return facts


def notes(model: SkillModel, values: Values, classes: pd.DataFrame) -> list[str]:
    """`classes` is the table of profiles."""
    found, skills = [], np.array(model.spec.traits)
    if len(
        tied := classes[classes["profiles"].str.contains(" ")].sort_values("share", ascending=False)
    ):
        name, members = tied.index[0], tied["profiles"].iloc[0].split()
        doubted = listing(skills[model.population.undetermined.any(axis=0)], len(skills))
        found.append(
            f"This Q-matrix cannot tell all profiles apart, for {tied['share'].sum():.0%} of the "
            f"persons. The commonest case, {name}, is any of {listing(members, MOST_NAMED)}. "
            "See .profile_table() for all. A ? marks a skill "
            "that the items cannot tell, whose probability says nothing of the person. The shares "
            f"of {doubted} are known only within a range. An item that measures such a skill "
            "alone would settle it."
        )
    if (few := model.q.sum(axis=0) < FEWEST_ITEMS).any():
        found.append(
            f"Fewer than {FEWEST_ITEMS} items measure {listing(skills[few])}, so the data may not "
            "determine those items, nor who has the skill."
        )
    gains = np.atleast_2d(1 - values["slip"] - values["guess"])
    if (flat := np.fmax.reduce(gains) < FLAT).any():
        found.append(
            f"The skills do not help on {listing(np.array(model.spec.items)[flat])}. Check the "
            "key, and the row of Q."
        )
    return [*found, *model.spec.notes]


def tables(
    model: SkillModel,
    kind: str,
    mastery: pd.DataFrame,
    classes: pd.DataFrame,
    items: pd.DataFrame,
    probabilities: pd.DataFrame,
) -> list[Table]:
    """From the fit's tables of those names. `kind` says what an estimate and its error are.

    Where lists of the skills' names would not fit the page, the skills go by their numbers.
    """
    common = classes.nlargest(MOST_PROFILES, "share")
    names = model.spec.traits
    if max(own["skills"].str.len().max() for own in (common, items)) > LONGEST_LIST:
        numbers = tuple(map(str, range(1, len(names) + 1)))
        numbered = replace(model, spec=replace(model.spec, traits=numbers))
        subsets = {own for item in model.rules.each for own in item.combinations.tolist()}
        short = {
            skill_names(model, own, joiner): skill_names(numbered, own, joiner)
            for own, joiner in product(subsets, (" + ", ", "))
        }
        mastery = mastery.rename({n: f"{k}. {n}" for k, n in enumerate(names, 1)}, level="skill")
        common, items = common.drop(columns="skills"), items.replace({"skills": short})
        probabilities = probabilities.rename(short, level="skills")
    heading = "Profiles" if len(common) == len(classes) else f"The {len(common)} commonest profiles"
    heading += f", with a digit for each skill: {kind}"
    profiles = _table(heading, common.filter(["skills", "share", "se"]), "share")
    items = items.drop(columns=["family"] * (len(model.families) == 1))
    found = [
        _mastery(model, kind, mastery),
        replace(profiles, decimals={"share": 3}),
        in_rows(model, replace(_table(f"Items: {kind}", items, "guess", "slip"), of_items=True)),
    ]
    between = np.array(model.spec.items)[model.rules.top > 1]
    if len(rows := probabilities[probabilities.index.isin(between, level="item")]):
        labels = [f"{j}{''.join(f' ({g})' for g in group)}: {own}" for *group, j, own in rows.index]
        heading = f"Chance of a right answer, by the skills that a person has: {kind}"
        found.append(_table(heading, rows[["probability", "se"]].set_axis(labels), "probability"))
    return found


def _table(title: str, table: pd.DataFrame, *estimates: str) -> Table:
    """Of a `table` with a column of errors for each of these `estimates`."""
    errors = table.filter(regex="(^|_)se$")
    return Table(
        title, table.drop(columns=list(errors)), errors.set_axis(estimates, axis=1), estimates
    )


def _mastery(model: SkillModel, kind: str, mastery: pd.DataFrame) -> Table:
    if not model.groups:
        shown = mastery.filter(["share", "se", "least", "most"])
        return _table(f"Share with each skill: {kind}", shown, "share")
    ranges = "; see .mastery_table() for the ranges" if "least" in mastery else ""
    shares, errors = (mastery[name].unstack(0, sort=False) for name in ("share", "se"))
    return Table(f"Share with each skill, by group: {kind}{ranges}", shares, errors)


def skills_had(model: SkillModel) -> list[str]:
    """Each class of profiles in words."""
    powers, found = 2 ** np.arange(model.q.shape[1]), []
    for has in model.population.has_by_class:
        known, unknown = (int(powers @ own) for own in (has == 1, has % 1 > 0))
        words = [skill_names(model, known)] if known or not unknown else []
        found.append(
            "; ".join(words + [f"perhaps {skill_names(model, unknown, ', ')}"] * bool(unknown))
        )
    return found
