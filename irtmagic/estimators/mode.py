"""The maximum of the marginal likelihood or posterior, on a rule that is checked and refined."""

from functools import partial

import numpy as np

from irtmagic.estimators.adaptive import PersonNodes, person_nodes
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Climb, Tick, climb
from irtmagic.estimators.grid import ROUNDING, Grid, shaped_grid
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Rule
from irtmagic.estimators.results import Estimate
from irtmagic.models.curves import Curves
from irtmagic.models.items import UNUSED, Items

MOST_NODES = 4000  # a larger grid is slower than importance sampling
FINEST_LEVEL = 5
MOST_ROUNDS = 25
ROUGH_ANSWERS = 1500  # to each item, in the first climb
RUNAWAY_SLOPE = 10.0  # an item this steep is a step: its likelihood is flat or rising from there on


def choose_rule(items: Items, patterns: Patterns, level: float, like: Rule | None = None) -> Rule:
    """A grid where a small one will do, else importance sampling; or the kind that `like` is."""
    if isinstance(like, PersonNodes):
        return person_nodes(items, patterns, int(level), start=like.modes)
    most = MOST_NODES if like is None and items.dimensions > 1 else 20 * MOST_NODES
    grid = shaped_grid(items, patterns, level, most)
    return grid.fixed(items) if grid else person_nodes(items, patterns, int(level))


def checked(items: Items, patterns: Patterns, rule: Rule) -> tuple[np.ndarray, float]:
    """Each pattern's log-likelihood on a finer rule than `rule`, and `rule`'s total error."""
    if isinstance(rule, PersonNodes):
        rule = choose_rule(items, patterns, rule.level, rule)
    finer = choose_rule(items, patterns, rule.level + 2, rule)
    if isinstance(rule, Grid):
        rule = rule.hurried(patterns)
    if isinstance(finer, Grid) and items.dimensions > 1:  # with one trait, the saving is slight
        finer = finer.hurried(patterns)
    coarse, fine = (r.log_likelihoods(items, patterns) for r in (rule, finer))
    errors = (fine - coarse) * patterns.counts
    noise = np.linalg.norm(errors)
    error = float(max(abs(errors.sum()), noise))  # they may cancel by luck
    if noise > 1 and error <= rule.tolerance:  # the estimates can bear it, but a BIC should not
        finest = choose_rule(items, patterns, rule.level + 4, rule)
        fine = finest.log_likelihoods(items, patterns)
    return fine.astype(float), error


def log_likelihoods(items: Items, patterns: Patterns) -> np.ndarray:
    """Each pattern's marginal log-likelihood, on the first rule that passes its check."""
    for level in range(FINEST_LEVEL + 1):
        rule = choose_rule(items, patterns, level)
        values, error = checked(items, patterns, rule)
        if error <= rule.tolerance:
            break
    return values


def approach(chain: ChainRule, patterns: Patterns, start: np.ndarray, tick: Tick) -> np.ndarray:
    """A point nearer the mode, from a short climb on a coarse rule and a sample of the persons."""
    sample = patterns.thinned(ROUGH_ANSWERS)
    rule = choose_rule(chain.model.items_at(start), sample, -1)
    return _climb_on(rule, chain, sample, start, 1.0, 12, tick).coordinates


def rough_mode(chain: ChainRule, patterns: Patterns, start: np.ndarray, tick: Tick) -> np.ndarray:
    """A point near the mode, on an unchecked rule."""
    start = approach(chain, patterns, start, tick)
    rule = choose_rule(chain.model.items_at(start), patterns, 0)
    return _climb_on(rule, chain, patterns, start, 0.2, 40, tick).coordinates


def _climb_on(
    rule: Rule,
    chain: ChainRule,
    patterns: Patterns,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
) -> Climb:
    noise = ROUNDING * patterns.answers.sum() + (
        rule.tolerance if isinstance(rule, PersonNodes) else 0
    )
    objective = partial(rule.expectation, patterns=patterns)
    return climb(chain, patterns, objective, start, precision, steps, tick, noise)


def find_mode(chain: ChainRule, patterns: Patterns, start: np.ndarray, tick: Tick) -> Estimate:
    """Climb from `start`. Each round reshapes the rule and the preconditioner to the estimates."""
    model, level = chain.model, 0
    coordinates, items = start, model.items_at(start)
    steps = 150 if items.polynomial is None else 25  # a polynomial's curvature changes as it goes
    for rounds_left in reversed(range(MOST_ROUNDS)):
        rule = choose_rule(items, patterns, level)
        precision = rule.precision
        coordinates, gain, slope = _climb_on(
            rule, chain, patterns, coordinates, precision, steps, tick
        )
        items = model.items_at(coordinates)
        # A line search stops short once the rule's own error outweighs what is left to gain.
        stalled = gain < precision and slope <= 2 * precision**0.5
        settled = slope <= precision or stalled
        runaway = runaway_items(items)
        if not (settled or runaway or gain < precision) and rounds_left:
            continue
        values, error = checked(items, patterns, rule)
        if runaway or (settled and error <= rule.tolerance) or level >= FINEST_LEVEL:
            break
        # After a long climb a grid may only be out of date, not too coarse.
        level += int(gain < 1 or error > 10 * rule.tolerance or isinstance(rule, PersonNodes))
    return Estimate(
        coordinates=model.oriented(coordinates),
        log_likelihood=float(values @ patterns.counts),
        settled=settled,
        runaway=runaway,
        level=rule.level,
        integration=rule.description,
        integration_error=error,
        tolerance=rule.tolerance,
    )


def runaway_items(items: Items) -> tuple[int, ...]:
    """The items that have become step functions where the persons are."""
    steepest = np.linalg.norm(items.slopes, axis=1)
    if items.polynomial is not None:
        line = np.linspace(-1, 1, 81)[None]
        information = Curves(items.along_own_direction(), line).information()
        steps = (items.thresholds < UNUSED).sum(axis=1)  # information grows with their square
        straight = items.polynomial[:, 0] * ~items.polynomial[:, 1:].any(axis=1)
        steepest = steepest * np.maximum(2 * np.sqrt(information.max(axis=1)) / steps, straight)
    return tuple(np.flatnonzero(steepest > RUNAWAY_SLOPE).tolist())
