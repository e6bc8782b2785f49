"""The course of a skill model's fit: several starts of `em`, and perhaps a posterior."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from typing import cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from irtmagic.errors import SpecError
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.em import EDGE, EM, Ascent, Point
from irtmagic.estimation.information import information
from irtmagic.estimation.mass_matrix import first_scale
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import AnyPatterns, GroupedPatterns, group_of, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.arrays import Values
from irtmagic.model.priors import ROOMY
from irtmagic.model.profiles import bits
from irtmagic.model.skills import SkillModel
from irtmagic.model.tilt import evenly_among
from irtmagic.progress import Tick

MOST_STARTS = 20
AGREEING = 3  # starts that must reach the best maximum, before the others are left out
SAME_MAXIMUM = 0.3  # in log-likelihood
ROUGH = 0.02  # the gain of a step at which a start is judged
PRECISE = 1e-5
MOST_STEPS = 3000
MOST_REVIVALS = 5
GROWTH = 1.003  # of a share in one step
ROUGH_ANSWERS = 2000  # to each item, on which the starts compete
SIMULATED = 8000  # persons, from whom a standard error is found to about 2%
SIMULATED_WORK = 2e8  # persons times nodes
MOST_SAMPLED = 3e7  # patterns times nodes, for NUTS


def maximum(model: SkillModel, patterns: AnyPatterns, tick: Tick) -> Solution:
    """The highest maximum of the likelihood or, under any priors, the posterior's mode."""
    em = EM(model, patterns, tick)
    if not model.penalised:
        return refined(em, best_start(em))
    coordinates, settled = posterior_mode(model, patterns, tick, jacobian=False)
    return _solution(model, patterns, CoordinateMap(model).parameters(coordinates), settled)


def refined(em: EM, start: Point) -> Solution:
    """The maximum of the likelihood that is next to `start`."""
    found = em.maximized(start, PRECISE, MOST_STEPS)
    for _ in range(MOST_REVIVALS):
        # A share near zero that would grow gains so little in a step that it passes for settled.
        chances, shares = found.point
        if not (growing := em.step(found.point).point.shares > GROWTH * shares).any():
            break
        shares = shares + growing / (growing.sum() * em.patterns.persons)
        again = em.maximized(
            Point(chances, shares / shares.sum(axis=1, keepdims=True)), PRECISE, MOST_STEPS
        )
        if again.log_likelihood < found.log_likelihood + 0.002:
            break
        found = again
    return _solution(em.model, em.patterns, em.parameters(found.point), found.settled)


def refitted(solution: Solution, model: SkillModel, start: Values | None = None) -> Solution:
    """The likelihood's maximum for the data of `solution`, next to `start` or else to its mode."""
    em = EM(model.with_priors({}), solution.patterns, lambda: None)
    found = refined(em, em.point(start or model.values(solution.mode_parameters)))
    return replace(found, design=solution.design)


def off_the_bounds(solution: Solution) -> Solution:
    """The point, and the answers, at which the errors of a maximum are found.

    An estimate that stops at a bound is no more certain for that, so the point is just inside. The
    answers are simulated from it, which makes their scores' cross-product the expected information:
    real answers say too little of a profile that nobody has. A sandwich needs the real ones.
    """
    model, patterns = cast(SkillModel, solution.model), solution.patterns
    em = EM(model, patterns, lambda: None, imagined=4)
    point = em.step(em.point(model.values(solution.mode_parameters))).point
    values = model.values(em.parameters(point))
    values["effect"] = np.maximum(values["effect"], 0.05)
    result = replace(solution.result, parameters=model.parameters(values))
    if not solution.design:
        patterns = _simulated(model, em.point(values), patterns)
    return replace(solution, patterns=patterns, result=result)


def _simulated(model: SkillModel, point: Point, patterns: AnyPatterns) -> AnyPatterns:
    """Weighted answers with the size and the gaps of `patterns`. Rare profiles are oversampled."""
    rng, every, group = np.random.default_rng(0), pooled(patterns), group_of(patterns)
    levels = model.rules.level_of(model.profiles[model.population.examples])
    size = int(np.clip(SIMULATED_WORK / levels.shape[1], 10 * model.size, SIMULATED))
    chances, found = point.chances.reshape(len(point.shares), len(levels), -1), []
    for number, shares in enumerate(point.shares):
        persons = every.of_person[group == number]
        count = max(size * len(persons) // len(group), size // 10)
        sampled = 0.8 * shares + 0.2 / len(shares)
        nodes = evenly_among(sampled, count)
        chance = np.take_along_axis(chances[number], levels, axis=1).T[nodes]
        given = every.scores[rng.permutation(np.resize(rng.permutation(persons), count))] >= 0
        scores = np.where(given, rng.random(chance.shape) < chance, -1)
        found.append((scores, (shares / sampled)[nodes] * len(persons) / count, 0 * nodes + number))
    scores, weights, group = map(np.concatenate, zip(*found, strict=True))
    together = Patterns(scores, every.categories, weights)
    return GroupedPatterns.of(together, group, weights) if model.groups else together


def _solution(
    model: SkillModel, patterns: AnyPatterns, parameters: np.ndarray, settled: bool
) -> Solution:
    items = model.items(model.values(parameters))
    rule = choose_quadratures(items, patterns, 0)
    value = float(rule.log_likelihoods(items, patterns) @ patterns.counts)
    return Solution(
        model, patterns, Maximum(parameters, value, bool(settled), (), 0, rule.description)
    )


def best_start(em: EM) -> Point:
    """A point near the highest maximum. Starts go on until a few agree on it."""
    sample = EM(em.model, em.patterns.thinned(ROUGH_ANSWERS), em.tick, em.imagined)
    found: list[Ascent] = []
    for start in islice(_starts(sample), MOST_STARTS):
        found.append(sample.maximized(start, ROUGH, 200))
        best = max(found, key=lambda each: each.log_likelihood)
        if (
            sum(best.log_likelihood - each.log_likelihood < SAME_MAXIMUM for each in found)
            >= AGREEING
        ):
            break
    return best.point


def _starts(em: EM) -> Iterator[Point]:
    """Items that rise evenly about their shares of right answers; after the first, at random."""
    rules, population, every = em.rules, em.population, pooled(em.patterns)
    middle = logit((every.totals[1] + 1) / (every.answers + 2))[:, None]
    total = bits(em.model.profiles[population.examples], population.traits).sum(axis=1)
    rng = np.random.default_rng(0)
    for number in count():
        noise = min(number, 1)
        effects = rules.has_term * rng.gamma(2, 0.5, rules.has_term.shape) ** noise
        gains = rules.gains(rules.coefficients(effects))
        rise = (
            gains / gains.max(axis=1, keepdims=True)
            - 0.5
            + noise * rng.normal(0, 0.2, middle.shape)
        )
        together = (
            (total / population.traits - 0.5) ** 2 * rng.uniform(0, 2 * population.traits) * noise
        )
        shares = np.exp(together + noise * rng.normal(0, 0.5, len(total)))
        chances = expit(middle + 3 * rise).clip(EDGE, 1 - EDGE)
        yield Point(
            np.tile(chances, (len(em.parts), 1)), np.tile(shares / shares.sum(), (len(em.parts), 1))
        )


def posterior_mode(
    model: SkillModel, patterns: AnyPatterns, tick: Tick, jacobian: bool
) -> tuple[np.ndarray, bool]:
    """The mode's coordinates, from a maximum that is kept off the bounds; and if it was reached."""
    em, mapping = EM(model, patterns, tick, imagined=2), CoordinateMap(model)
    start = em.parameters(em.maximized(best_start(em), ROUGH / 10, MOST_STEPS).point)
    start, chain = mapping.of(model.values(start), ROOMY), ChainRule(mapping, jacobian)
    rule = choose_quadratures(mapping.items(start), patterns, 0)
    scale = first_scale(information(chain, start, rule, patterns))

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        tick()
        linear = chain.linearize(start + scale @ step)
        value, *gradient = rule.expectation(linear.items, patterns)
        return -value - linear.log_prior.sum(), -chain.collect(linear.pull(*gradient)) @ scale

    options = {
        "gtol": 0.1 if jacobian else 0.01,
        "ftol": 0,
        "maxiter": 60 if jacobian else 1000,
        "maxcor": 30,
    }
    found = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return start + scale @ found.x, bool(np.abs(found.jac).max() < 0.2)


def require_affordable(model: SkillModel, patterns: AnyPatterns) -> None:
    """Refuse a posterior that would take hours to sample."""
    if len(patterns) * (nodes := len(model.population.examples)) > MOST_SAMPLED:
        raise SpecError(
            f"with {nodes:,} skill profiles, NUTS takes at most {MOST_SAMPLED / nodes:,.0f} "
            f"distinct response patterns, and the data have {len(patterns):,}. Use method 'ml'."
        )
