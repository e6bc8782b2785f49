"""The course of a fit: check the data, set the priors, find the mode, and perhaps sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irtmagic.errors import SpecError
from irtmagic.estimation import skills
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.checks import require_distinct, require_size, why_undetermined
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.design import Design, polynomial_effects
from irtmagic.estimation.direction import require_rising
from irtmagic.estimation.empirical_priors import (
    WithDefaults,
    is_full,
    priors_for_sampling,
    with_default_priors,
)
from irtmagic.estimation.forms import require_linked, require_one_population
from irtmagic.estimation.given_start import Start, coordinates_near
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.results import Maximum, Sample
from irtmagic.estimation.search import Search, State
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.starts import linear_start, surrogates, with_extremes
from irtmagic.integration.groups import AnyPatterns, parts_of, pooled
from irtmagic.model.default_priors import ALWAYS
from irtmagic.model.model import FMP, Model
from irtmagic.model.polynomials import degrees
from irtmagic.model.priors import ROOMY
from irtmagic.model.rotation import Rotation
from irtmagic.model.skills import SKILL_PRIORS, SkillModel
from irtmagic.progress import Progress


class Plan(NamedTuple):
    """How a model is to be fitted. The defaults are those of a plain ML fit."""

    method: str = "ml"
    draws: int | None = None
    chains: int = 2
    seed: int = 0
    one_population: bool = False
    open_items: np.ndarray | None = None  # whose k is to be chosen, up to the model's; None if none
    criterion: str = "bic"
    theta: np.ndarray | None = None  # the user's fixed effects
    start: Start | None = None
    design: Design | None = None  # which bears on the choice of k


def fit_model(model: Model, patterns: AnyPatterns, plan: Plan, progress: Progress) -> Solution:
    """Fit `model`, which has only the user's priors."""
    check_data(model, patterns, plan, progress)
    if isinstance(model, SkillModel):
        return _of_skills(model, patterns, plan, progress)
    model, theta = with_extremes(model, pooled(patterns)), plan.theta
    if theta is None and plan.method == "fixed":
        theta = np.nan_to_num(surrogates(pooled(patterns)))
    search = Search(patterns, theta, progress.tick)
    if plan.method != "nuts":
        return _maximum(model, search, plan, progress)
    chosen_by, selection = "", None
    if plan.open_items is not None:
        first = _maximum(model, search, plan, progress)
        model, chosen_by, selection = model.with_k(first.model.k), first.chosen_by, first.selection
    found = priors_for_sampling(model, patterns, progress.tick)
    start = _near_mode(found, found.model.k, search, plan).coordinates
    mapping = CoordinateMap(model := _with_rotation(found.model))
    progress.stage("finding the mode")
    mode = rough_mode(ChainRule(mapping, jacobian=True), patterns, start, progress.tick)
    sample = _sample(model, patterns, mapping.oriented(mode), plan, progress)
    return Solution(model, patterns, sample, plan.seed, found.from_data, chosen_by, selection)


def _of_skills(
    model: SkillModel, patterns: AnyPatterns, plan: Plan, progress: Progress
) -> Solution:
    if plan.method != "nuts":
        return replace(skills.maximum(model, patterns, progress.tick), seed=plan.seed)
    skills.require_affordable(model, patterns)
    model = model.with_priors({**SKILL_PRIORS, **model.priors})
    mode, _ = skills.posterior_mode(model, patterns, progress.tick, jacobian=True)
    return Solution(model, patterns, _sample(model, patterns, mode, plan, progress), plan.seed)


def _sample(
    model: Model, patterns: AnyPatterns, mode: np.ndarray, plan: Plan, progress: Progress
) -> Sample:
    from irtmagic.estimation.nuts import sample_posterior  # which imports JAX

    return sample_posterior(
        model,
        patterns,
        mode,
        draws=plan.draws,
        chains=plan.chains,
        seed=plan.seed,
        progress=progress,
    )


def _with_rotation(model: Model) -> Model:
    """A full Q gets a rotation, under which its traits stay as correlated as they were given."""
    traits, pairs = model.population.traits, model.population.size
    can_turn = model.exchangeable == (tuple(range(traits)),) and model.table.free("a").all()
    if not can_turn or 2 * pairs not in (0, traits * (traits - 1)):
        return model
    return replace(model, rotation=Rotation("oblimin" if pairs else "varimax"))


def check_data(model: Model, patterns: AnyPatterns, plan: Plan, progress: Progress) -> None:
    """Refuse data that the `model` would get wrong."""
    sampled, known = plan.method == "nuts", plan.theta is not None
    require_size(model, 1 if known else 3 if model.notation == FMP and not sampled else 2)
    require_distinct(model.spec.items, pooled(patterns))
    if not (plan.one_population or known or (model.groups and model.groups.are_forms)):
        for part in parts_of(patterns):
            names = np.array(model.spec.items)[part.items].tolist()
            fixed = model.fixed.members[part.items] if model.fixed else None
            require_linked(names, model.q[part.items], part.patterns, fixed)
            # Forms that have not become groups are explained by any covariates.
            if not model.regression or len(parts_of(patterns)) > 1:
                require_one_population(names, part.patterns)
    progress.stage("finding the mode")
    if isinstance(model, SkillModel):  # which cannot fall, and whose display says what is left open
        return
    if not (sampled or known) and (reason := why_undetermined(model, patterns)):
        raise SpecError(
            f"maximum likelihood cannot identify this model: {reason}. Method 'nuts' can fit it, "
            "since priors settle what the data leave open."
        )
    require_rising(model, patterns, progress.tick, sampled and not is_full(model))


def _maximum(model: Model, search: Search, plan: Plan, progress: Progress) -> Solution:
    """The maximum of the likelihood or, where it has none, the mode under the default priors."""
    patterns, tick = search.patterns, progress.tick
    if plan.method == "nuts" and why_undetermined(model, patterns):  # it is only to choose k
        return mode_under(with_default_priors(model, patterns, tick), search, plan, progress)
    solution = mode_under(
        with_default_priors(model, patterns, tick, ALWAYS), search, plan, progress
    )
    assert isinstance(solution.result, Maximum)
    if solution.result.runaway and model.notation.slopes not in model.priors:
        return mode_under(
            with_default_priors(model, patterns, tick, signed=True), search, plan, progress
        )
    return solution


def mode_under(found: WithDefaults, search: Search, plan: Plan, progress: Progress) -> Solution:
    """The mode under the priors `found`, with k chosen where the `plan` leaves it open."""
    k, patterns = found.model.k, search.patterns
    if plan.open_items is None:
        state, estimate = search.finished(_near_mode(found, k, search, plan))
        return Solution(state.model, patterns, estimate, plan.seed, found.from_data)
    state = _near_mode(found, np.where(plan.open_items, 0, k), search, plan)
    progress.stage("choosing k")
    cost = 1.0 if plan.criterion == "aic" else float(np.log(patterns.persons)) / 2
    state, estimate, tried = search.selected(
        state,
        plan.open_items,
        k[plan.open_items].max(),
        lambda at: cost * polynomial_effects(at, patterns, plan.design),
    )
    selection = tried.values + (estimate.log_likelihood if search.theta is None else 0)
    choice = plan.criterion.upper(), selection
    return Solution(state.model, patterns, estimate, plan.seed, found.from_data, *choice)


def _near_mode(found: WithDefaults, k: np.ndarray, search: Search, plan: Plan) -> State:
    """The model with these `k`, grown from linear items or from the user's start."""
    model = found.model
    if plan.start:
        polynomial = plan.start.items.polynomial
        lower = 0 * k if polynomial is None else np.minimum(degrees(polynomial) // 2, k)
        mapping = CoordinateMap(model.with_k(lower))
        return search.grown(State(mapping, coordinates_near(mapping, *plan.start)).signed(), k)
    mapping = CoordinateMap(model.linear())
    if found.values and "a" in model.priors and model.priors["a"].support[0] >= 0:
        if not model.is_standard:  # those slopes are positive too
            start = mapping.of(found.values, ROOMY)
        else:
            start = coordinates_near(mapping, mapping.model.items_on_traits(found.values))
    else:
        start = linear_start(mapping, search.patterns, search.tick, thorough=plan.method != "nuts")
    return search.grown(State(mapping, start), k)
