"""What a fit's display says of its model."""

from collections import Counter

import numpy as np

from irtmagic.data.cells import fold
from irtmagic.data.coding import Coding, ItemCoding
from irtmagic.errors import listing
from irtmagic.estimation.checks import why_undetermined
from irtmagic.estimation.design import Design
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import GroupedPatterns
from irtmagic.model.families.family import Family
from irtmagic.model.groups import Groups
from irtmagic.model.model import FMP, Model

MOST_NAMED = 4  # items, in a line about some of them
MOST_FORMS = 8  # whose items are described


def title(model: Model) -> str:
    if model.notation == FMP:
        return "Filtered monotonic polynomial model"
    traits = model.population.traits
    family, *others = model.families
    name = "Mixed-format" if others else _family_title(family, model)
    if traits > 1 and name.endswith("PL"):
        name = f"M{name}-Q"
    return f"{name} model, {counted(traits, 'trait')}"


def assumptions(solution: Solution) -> dict[str, str]:
    """The model as it was understood, by label."""
    model = solution.model
    facts = {"Model": "\n".join(_equations(model))}
    if model.rotation:
        facts["Q-matrix"] = f"Every item on every trait; {model.rotation.name} rotation"
        if solution.method == "nuts":
            facts["Q-matrix"] += " of each draw, after sampling under the priors below"
    elif model.notation != FMP:
        sizes = zip(model.spec.traits, model.q.sum(axis=0).tolist(), strict=True)
        facts["Q-matrix"] = ", ".join(f"{trait} ({counted(n, 'item')})" for trait, n in sizes)
    if model.notation == FMP or model.k.any() or solution.chosen_by:
        counts = sorted(Counter(model.types.k).items())
        facts["Degrees"] = ", ".join(f"k = {k} for {counted(n, 'item')}" for k, n in counts)
        if solution.chosen_by:
            facts["Degrees"] += f"; chosen by {solution.chosen_by} (see .evidence())"
    facts["Traits"] = _population(solution)
    if model.fixed:
        facts["Scale"] = (
            f"The bank's: {counted(model.fixed.members.sum(), 'item')} with fixed values, and "
            f"{(~model.fixed.members).sum():,} new"
        )
    if model.groups and len(model.groups) > 1:
        facts["Groups"] = _groups(model.groups, model)
    if model.regression:
        facts["Covariates"] = _covariates(solution)
    if constraints := _constraints(model):
        facts["Constraints"] = constraints
    return facts | {"Priors": priors(solution)}


def sampling(design: Design | None) -> str:
    """A line about any weights and clusters."""
    if not design:
        return ""
    parts = [] if design.clusters is None else [counted(design.units, "cluster")]
    if (weights := design.weights) is not None:
        parts.insert(0, f"Weights of {weights.min():.2g} to {weights.max():.2g}, with a mean of 1")
    return "; ".join([*parts, "sandwich standard errors"])


def notes(solution: Solution, coding: Coding) -> list[str]:
    model = solution.model
    found = [
        f"{listing(model.spec.traits[d] for d in group)} have the same items, so their labels can "
        "switch: their own slopes and scores are not shown. MDISC, b and the criteria hold."
        for group in model.exchangeable
    ]
    sampled = solution.method == "nuts"
    if sampled and not found and (reason := why_undetermined(model, solution.patterns)):
        found.append(f"The priors, and not only the data, decide some estimates: {reason}.")
    ends = zip(model.spec.items, model.types.highest, strict=True)
    if doubted := [name for name, top in ends if _is_distractor(coding["items"][name], top)]:
        found.append(
            f"Check the key of {listing(doubted)}: the ablest persons chose another option."
        )
    return [*found, *_unused_categories(solution, coding), *model.spec.notes]


def _unused_categories(solution: Solution, coding: Coding) -> list[str]:
    model, cases = solution.model, []
    if not (model.groups and isinstance(solution.patterns, GroupedPatterns)):
        return []
    for name, part in zip(model.groups.names, solution.patterns.parts, strict=True):
        exists = np.arange(part.patterns.width)[:, None] < part.patterns.categories
        unused = exists & (part.patterns.totals == 0) & model.groups.differing[part.items]
        for category, item in zip(*np.nonzero(unused), strict=True):
            own = model.spec.items[part.items[item]]
            cases.append(f"{own} = {coding['items'][own]['labels'][category]} in {name}")
    note = (
        f"Nobody gave the answers {listing(cases)}, so the data set no bound to those thresholds "
        "in that group. Make such an item an anchor, or leave it out."
    )
    return [note] if cases else []


def group_heading(groups: Groups) -> str:
    first = f"{len(groups)}" + f" by {groups.column}" * bool(groups.column)
    if groups.are_forms:
        first += " forms" + (
            "" if groups.fixed else ", whose persons differ in ability on their common items"
        )
    return first


def _groups(groups: Groups, model: Model) -> str:
    first = group_heading(groups)
    if not any(groups.anchors):
        return f"{first}\nNo item is an anchor, so scores cannot be compared between groups"
    scale = f"'{groups.names[0]}' sets the scale, and the others have their own mean and SD"
    lines = [f"{first}; {'each has its own mean and SD' if groups.fixed else scale}"]
    if groups.are_forms:
        for name, taken in list(zip(groups.names, np.array(groups.taken), strict=True))[
            :MOST_FORMS
        ]:
            own = np.array(model.spec.items)[taken]
            lines.append(f"{name}: {counted(len(own), 'item')}, from {own[0]} to {own[-1]}")
    if groups.differing.any():
        free = listing(np.array(model.spec.items)[groups.differing])
        lines.append(f"Free in each group: {free}. On other items, equal answers get equal scores")
    else:
        lines.append("All items are anchors, so the same answers get the same score in all groups")
    return "\n".join([*lines, "To compare groups, use their means below, and not mean scores"])


def _covariates(solution: Solution) -> str:
    model, estimates = solution.model, solution.estimates
    assert model.regression
    explained = np.diag(
        model.regression.explained(estimates.means(False, ("coefficient",))["coefficient"])
    )
    shares = zip(model.spec.traits, explained / estimates.pooled.sd**2, strict=True)
    lines = [
        f"{listing(model.regression.terms)}; a coefficient is the change for one unit",
        "They explain " + ", ".join(f"{s:.0%} of the variance of {t}" for t, s in shares if s),
        "Scores do not depend on them. Plausible values do",
    ]
    if model.groups:
        lines.insert(1, "The groups' means and SDs are for persons with the same covariates")
    return "\n".join(lines)


def _is_distractor(item: ItemCoding, category: int) -> bool:
    return bool(item.get("by_option")) and fold(item["labels"][category]) not in map(
        fold, item["key"]
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _is_binary(family: Family, model: Model) -> bool:
    return family.link.is_logistic and model.categories[model.families[family]].max() == 2


def _asymptotes(family: Family, model: Model) -> str:
    """The asymptotes that any item of this family has."""
    own = "".join(np.array(model.types.asymptotes)[model.families[family]])
    return "".join(name for name in "cd" if name in own)


def _family_title(family: Family, model: Model) -> str:
    if not _is_binary(family, model):
        return family.title
    if family.equal_slopes:
        return "1PL"
    return {"": "2PL", "cd": "4PL"}.get(_asymptotes(family, model), "3PL")


def _equations(model: Model) -> list[str]:
    if model.notation == FMP:
        words = {"predictor": "m(θ)", "minus": "+", "b": "ξ"}
    else:
        predictor = "Σ q·a·θ" if model.population.traits > 1 else "a·θ"
        words = {"predictor": f"m({predictor})" if model.k.any() else predictor}
        words |= {"minus": "−", "b": "b"}
    lines = []
    for family, members in model.families.items():
        bounds = _asymptotes(family, model)
        if _is_binary(family, model):
            top = {"": "1", "c": "c + (1 − c)", "d": "d", "cd": "c + (d − c)"}[bounds]
            logit = "{predictor} {minus} {b}".format(**words)
            own = [f"P(correct) = {top} / (1 + exp(−({logit})))"]
        else:
            own = [family.link.equation.format(step=family.equation.format(**words))]
            own += filter(None, [family.remark])
            if bounds:
                own.append(f"Binary items have the asymptote {' and '.join(bounds)}")
        if family.equal_slopes:
            slope = "b1" if model.notation == FMP else "a"
            which = "All items" if len(model.families) == 1 else "All such items"
            own.append(f"{which} of a trait have the same slope {slope}")
        if len(model.families) > 1:
            own[0] = f"{_family_title(family, model)}, {counted(members.sum(), 'item')}: {own[0]}"
        lines += own
    if model.notation == FMP:
        lines.append("m(θ) = b1·θ + b2·θ² + ..., a rising polynomial of degree 2k + 1")
    elif k := model.k.max():
        lines.append(f"m(z) = z + m2·z² + ..., a rising polynomial of degree {2 * k + 1} at most")
    return lines


def _population(solution: Solution) -> str:
    traits, pairs = solution.model.spec.traits, solution.model.spec.correlated
    normal, count = "θ ~ Normal(0, 1)", len(traits)
    if solution.model.regression:
        normal = "θ ~ Normal(Σ coefficient·(covariate − its mean), 1)"
    if solution.model.flexible:
        skewness = solution.estimates.means()["skewness"][0]
        normal = f"θ has an estimated shape of skewness {skewness:.2f}, with mean 0 and SD 1"
    if solution.model.fixed:
        normal = "θ has the mean and SD below"
    elif solution.model.groups:
        normal += " in the first group" if solution.model.groups.free_sds else " in each group"
    if solution.theta is not None:
        return f"{normal} for the fit's figures below and for scores"
    if count == 1:
        return normal
    if not pairs:
        return f"{normal}, independent ('correlate: all' lets them correlate)"
    if len(pairs) == count * (count - 1) // 2:
        return f"{normal}, all correlated"
    named = ", ".join(f"{traits[i]} with {traits[j]}" for i, j in pairs)
    return f"{normal}; correlated: {named}; otherwise independent"


def _constraints(model: Model) -> str:
    """The user's own, and not those that a family brings."""
    table, layout, parts = model.table, model.table.layout, []
    built_in = sum(np.sum(block.fixed) for block in model.blocks.values())
    if fixed := int((table.exists & ~layout.free).sum() - built_in):
        parts.append(f"{counted(fixed, 'parameter')} fixed")
    if (equal := (table.labels != "") & layout.free & ~layout.own).any():
        sets = len(np.unique(layout.index[equal]))
        parts.append(f"{equal.sum():,} parameters held equal in {counted(sets, 'set')}")
    return "; ".join(parts) + " (see .parameters)" if parts else ""


def priors(solution: Solution) -> str:
    model, from_data = solution.model, solution.priors_from_data
    used = [n for n in model.priors if model.k.any() or n not in ("alpha", "tau")]
    parts = [f"{name} ~ {model.priors[name]}" for name in used]
    for each in model.spec.modifiers:
        if each.kind == "prior":
            name = f"a_{each.column}" if each.column else each.parameter
            few = len(each.items) <= MOST_NAMED
            items = ", ".join(each.items) if few else counted(len(each.items), "item")
            parts.append(f"{name}[{items}] ~ {each.value}")
    text = ", ".join(parts) or "None"
    if from_data:
        text += f"\nSet from the data's scale: {', '.join(from_data)}"
    if solution.method != "nuts" and model.notation.slopes in from_data:
        text += ", since without priors some slope grows without end"
    return text
