"""From the options of a fit to its population and sampling design, or to why they do not suit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from irtmagic.api.covariates import (
    design_matrix,
    explains,
    off_the_ends,
    regression_of,
    require_estimable,
    require_spread,
)
from irtmagic.api.options import choice
from irtmagic.data import Responses
from irtmagic.data.covariates import possible_columns
from irtmagic.data.design import group_named, read_groups, read_weights
from irtmagic.data.options import find, select
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.estimation.design import Design
from irtmagic.estimation.fitting import Plan
from irtmagic.estimation.forms import forms_as_groups
from irtmagic.integration.groups import AnyPatterns, GroupedPatterns
from irtmagic.integration.patterns import Patterns
from irtmagic.model.flexible import Flexible
from irtmagic.model.groups import Groups
from irtmagic.model.model import Model

MOST_GROUPS = 200
FEWEST_PERSONS = 10  # of a group; the SD of fewer often has no maximum above zero
FEWEST_INSIDE = 3  # persons of a group who are at neither end of the scale
FEWEST_CLUSTERS = 10


class GroupOptions(NamedTuple):
    group: Any
    anchors: Any
    reference: Any
    weights: Any
    cluster: Any
    covariates: Any
    distribution: str
    source: object  # the data as they were given

    @property
    def columns(self) -> list[Any]:
        """What may name columns of the data that are no items."""
        return [self.group, self.weights, self.cluster, *possible_columns(self.covariates)]


def design_of(responses: Responses, options: GroupOptions, plan: Plan) -> Design | None:
    """The user's weights and clusters, if any."""
    weights, clusters = options.weights, options.cluster
    if weights is None and clusters is None:
        return None
    if plan.method != "ml" or plan.theta is not None:
        raise SpecError(
            "only method 'ml' gives intervals that allow for sampling weights and clusters. Use it."
        )
    if weights is not None:
        weights = read_weights(weights, responses, options.source)
    if clusters is not None:
        clusters, names = read_groups(clusters, responses, options.source, "cluster")
        if len(names) < FEWEST_CLUSTERS:
            raise DataError(
                f"standard errors need at least {FEWEST_CLUSTERS} clusters, and got {len(names)}. "
                "To compare so few units, give them as group=."
            )
    return Design(weights, clusters)


def grouped(
    model: Model, responses: Responses, options: GroupOptions, plan: Plan
) -> tuple[Model, AnyPatterns]:
    """The model and the patterns with the user's population, and any forms as groups, if needed."""
    weights, clusters = (plan.design.weights, plan.design.clusters) if plan.design else (None, None)
    patterns, obstacle = (
        Patterns(responses.scores, responses.categories, weights),
        _obstacle(model, plan),
    )
    has_covariates = options.covariates is not None or bool(model.spec.regressions)
    if choice("distribution", options.distribution, ("normal", "flexible")) == "flexible":
        model = _flexible(model, plan, has_covariates)
    if obstacle and (options.group is not None or has_covariates or model.fixed):
        raise SpecError(obstacle)
    if model.fixed and options.reference is not None:
        raise SpecError("the bank sets the scale, so no group is the reference. Drop reference=.")
    if options.group is not None:
        codes, names = _members(options, responses)
    else:
        codes, names = _forms(
            options, patterns, not (obstacle or plan.one_population), bool(model.fixed)
        )
    covariates = None
    if has_covariates:
        matrix = design_matrix(options.covariates, model.spec, responses, options.source)
        counted = (responses.scores.max(axis=1) >= 0) * (1 if weights is None else weights)
        if names and options.group is None and explains(matrix, codes, counted):
            codes, names = 0 * codes, []
        regression, covariates = regression_of(matrix, codes, counted)
        model = replace(model, distribution=regression)
        require_estimable(matrix, responses, clusters)
    if len(names) > 1:
        require_spread([f"'{name}'" for name in names], codes, clusters)
    if model.fixed and not names:
        names = ["all"]
    if not names:
        if has_covariates:
            patterns = Patterns(responses.scores, responses.categories, weights, covariates)
        return model, patterns
    by_group = GroupedPatterns.of(patterns, codes, weights, covariates)
    column = find(options.group, list(responses.extra)) if isinstance(options.group, str) else None
    groups = Groups(
        tuple(names),
        tuple(_sizes(codes, responses).tolist()),
        tuple(map(tuple, (by_group.answers > 0).reshape(len(names), -1).tolist())),
        (),
        column=column or "",
        are_forms=options.group is None and len(names) > 1,
        weights=() if weights is None else tuple(np.bincount(codes, weights).tolist()),
        fixed=tuple(model.fixed.members.tolist()) if model.fixed else (),
    )
    groups = groups.with_anchors(anchor_items(options.anchors, responses))
    if any(groups.anchors):
        _require_within_reach(names, codes, responses)
    return linked(model.with_groups(groups)), by_group


def anchor_items(anchors: Any, responses: Responses) -> np.ndarray:
    """Which items (item,) `anchors` names: all by default."""
    words = [anchors] if isinstance(anchors, str) else anchors if isinstance(anchors, list) else []
    word = str(words[0]).casefold() if len(words) == 1 else None
    if anchors is None or word in ("all", "none"):
        return np.full(len(responses.items), word != "none")
    return np.isin(responses.items, select(anchors, list(responses.coding["items"]), "anchors"))


def linked(model: Model) -> Model:
    """`model`, if its anchors put all groups on one scale."""
    groups = model.groups
    assert groups
    if found := groups.unlinked(model.needs_anchors):
        trait, apart = found
        names = [name for name, own in zip(groups.names, apart, strict=True) if own]
        where = f" of '{model.spec.traits[trait]}'" if model.population.traits > 1 else ""
        origin = "the bank" if groups.fixed else f"'{groups.names[0]}'"
        remedy = (
            "Fit those forms apart or, if you know their persons to be equally able, say so with "
            "one_population=True."
            if groups.are_forms
            else "Name anchors that both took, or standardise each group with anchors='none'."
        )
        raise DataError(
            f"no anchor item{where} links {listing(names)} with {origin}, so the data "
            f"cannot tell whether the items or the persons differ. {remedy}"
        )
    return model


def _obstacle(model: Model, plan: Plan) -> str:
    """Why persons cannot differ in their distribution of the traits, if they cannot."""
    if plan.method == "fixed" or plan.theta is not None:
        return (
            "fixed effects have no distribution of the trait, for groups or covariates. Use 'ml'."
        )
    for traits in model.exchangeable:
        return (
            f"the traits {listing(model.spec.traits[d] for d in traits)} have the same items, so "
            "groups cannot be compared on either, nor covariates related to it. Give each an item "
            "that the others lack."
        )
    return ""


def _flexible(model: Model, plan: Plan, has_covariates: bool) -> Model:
    if len(model.spec.traits) > 1:
        raise SpecError("a flexible distribution is for one trait. Fit each trait on its own.")
    if plan.method == "fixed" or plan.theta is not None:
        raise SpecError("fixed effects have no distribution of the trait to estimate. Use 'ml'.")
    if has_covariates:
        raise SpecError(
            "a flexible distribution takes groups, but no covariates. Give one of them as group=."
        )
    if model.k.all() and plan.open_items is None:
        raise SpecError(
            "polynomial items can take up any shape of the trait, so the two cannot be told apart. "
            "Leave some items at k = 0, or keep the normal distribution."
        )
    return replace(model, distribution=Flexible())


def _require_within_reach(names: list[Any], codes: np.ndarray, responses: Responses) -> None:
    """Refuse a group at the floor or the ceiling, whose mean would have no finite estimate."""
    inside = np.bincount(codes, off_the_ends(responses))
    if beyond := [names[group] for group in np.flatnonzero(inside < FEWEST_INSIDE)]:
        raise DataError(
            f"nearly everyone in {listing(beyond)} has the lowest or the highest possible total, "
            "so these items cannot place that group. Join it with another, or leave its rows out."
        )


def _sizes(codes: np.ndarray, responses: Responses) -> np.ndarray:
    """How many persons of each group answered anything."""
    return np.bincount(codes, responses.scores.max(axis=1) >= 0).astype(int)


def _forms(
    options: GroupOptions, patterns: Patterns, may_differ: bool, has_bank: bool
) -> tuple[np.ndarray, list[Any]]:
    """As `_members` where the user named no groups: any forms that need to be groups."""
    for name in "anchors", "reference":
        if getattr(options, name) is not None:
            raise SpecError(f"{name}= is for a fit with groups. Name them with group=.")
    forms = forms_as_groups(patterns, has_bank) if may_differ else None
    if forms is None:
        return np.zeros(len(patterns.of_person), dtype=int), []
    return forms, [f"form {number + 1}" for number in range(forms.max() + 1)]


def _members(options: GroupOptions, responses: Responses) -> tuple[np.ndarray, list[Any]]:
    """Each person's group, and the groups' names with the reference first."""
    codes, names = read_groups(options.group, responses, options.source)
    if not 2 <= len(names) <= MOST_GROUPS:
        hint = " Cut a measure such as age into bands, with pandas.cut." * (len(names) > 1)
        raise DataError(f"a fit takes 2 to {MOST_GROUPS} groups, and got {len(names):,}.{hint}")
    sizes = _sizes(codes, responses)
    if small := [f"{names[g]} ({sizes[g]})" for g in np.flatnonzero(sizes < FEWEST_PERSONS)]:
        raise DataError(
            f"a group needs {FEWEST_PERSONS} persons with answers, and there are fewer in "
            f"{listing(small)}. Check the spelling, join small groups, or leave their rows out."
        )
    if options.reference is None:
        return codes, names
    first = group_named(options.reference, names, "reference=")
    names.insert(0, names.pop(first))
    return np.where(codes == first, 0, codes + (codes < first)), names
