"""The maximum of the marginal likelihood or posterior, on a rule that is checked and refined."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from irtmagic.estimators.adaptive import PersonNodes, person_nodes
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.grid import shaped_grid
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Rule, pattern_log_likelihood
from irtmagic.estimators.results import Estimate
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

MOST_NODES = 4000  # a larger grid is slower than importance sampling
FINEST_LEVEL = 5
MOST_ROUNDS = 25
RUNAWAY_SLOPE = 25.0  # an item this steep is a step function: its likelihood has no maximum

Tick = Callable[[], object]
"""Called at every step of a fit. It may raise to cancel the fit."""


def choose_rule(items: Items, patterns: Patterns, level: float, like: Rule | None = None) -> Rule:
    """A grid where a small one will do, else importance sampling; or the kind that `like` is."""
    if isinstance(like, PersonNodes):
        return person_nodes(items, patterns, int(level), start=like.modes)
    most = MOST_NODES if like is None and items.dimensions > 1 else 20 * MOST_NODES
    grid = shaped_grid(items, patterns, level, most)
    return grid.fixed(items) if grid else person_nodes(items, patterns, int(level))


def checked(items: Items, patterns: Patterns, rule: Rule) -> tuple[np.ndarray, float]:
    """Each pattern's log-likelihood on a finer rule than `rule`, and the error of `rule`'s total."""
    if isinstance(rule, PersonNodes):
        rule = choose_rule(items, patterns, rule.level, rule)
    finer = choose_rule(items, patterns, rule.level + 2, rule)
    coarse, fine = (pattern_log_likelihood(r, items, patterns) for r in (rule, finer))
    errors = (fine - coarse) * patterns.counts
    return fine, float(max(abs(errors.sum()), np.linalg.norm(errors)))  # they may cancel by luck


def log_likelihoods(items: Items, patterns: Patterns) -> np.ndarray:
    """Each pattern's marginal log-likelihood, on the first rule that passes its check."""
    for level in range(FINEST_LEVEL + 1):
        rule = choose_rule(items, patterns, level)
        values, error = checked(items, patterns, rule)
        if error <= rule.tolerance:
            break
    return values


def rough_mode(chain: ChainRule, patterns: Patterns, start: np.ndarray, tick: Tick) -> np.ndarray:
    """A point near the mode, from two short climbs on unchecked rules."""
    for level, precision, steps in (-1, 1.0, 12), (0, 0.2, 100):
        rule = choose_rule(chain.model.items_at(start), patterns, level)
        start, _, _ = climb(chain, patterns, rule, start, precision, steps, tick)
    return start


def find_mode(
    chain: ChainRule, patterns: Patterns, start: np.ndarray, tick: Tick, level: float = 0
) -> Estimate:
    """Climb from `start`. Each round reshapes the rule and the preconditioner to the estimates."""
    model = chain.model
    rule = choose_rule(model.items_at(start), patterns, level - 1)
    coordinates, _, _ = climb(chain, patterns, rule, start, 1.0, 12, tick)
    items = model.items_at(coordinates)
    for rounds_left in reversed(range(MOST_ROUNDS)):
        rule = choose_rule(items, patterns, level)
        precision = rule.tolerance / 20
        coordinates, gain, settled = climb(chain, patterns, rule, coordinates, precision, 150, tick)
        items = model.items_at(coordinates)
        runaway = np.flatnonzero(np.linalg.norm(items.slopes, axis=1) > RUNAWAY_SLOPE).tolist()
        if not (settled or runaway or gain < 0.01) and rounds_left:
            continue
        values, error = checked(items, patterns, rule)
        if runaway or (settled and error <= rule.tolerance) or level >= FINEST_LEVEL:
            break
        # After a long climb the rule may only be out of date, not too coarse.
        level += int(gain < 1 or error > 10 * rule.tolerance)
    return Estimate(
        coordinates=model.oriented(coordinates),
        log_likelihood=float(values @ patterns.counts),
        level=rule.level,
        integration=rule.description,
        integration_error=error,
        tolerance=rule.tolerance,
        settled=settled,
        runaway=tuple(runaway),
    )


def climb(
    chain: ChainRule,
    patterns: Patterns,
    rule: Rule,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
) -> tuple[np.ndarray, float, bool]:
    """Run L-BFGS; return where it ends, what it gained, and whether it settled."""
    model = chain.model
    blocks, shared = _preconditioner(chain, patterns, start)
    values = []

    def scale(vector: np.ndarray) -> np.ndarray:
        cells, rest = model.split(vector)
        return np.concatenate([(blocks @ cells[..., None])[..., 0][model.free], shared * rest])

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        tick()
        linear = chain.linearised(start + scale(move))
        value, gradient = rule.expectation(linear.items, patterns)
        values.append(value + linear.log_prior.sum())
        return values[0] - values[-1], -scale(chain.collect(linear.pull(gradient)))

    options = {"maxiter": steps, "gtol": precision, "ftol": 1e-9, "maxcor": 30, "maxls": 6}
    with np.errstate(all="ignore"):  # a trial step may overflow; the line search backs off
        result = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    # A line search stops short once the rule's own error outweighs what is left to gain.
    settled = np.abs(result.jac).max() <= max(precision, rule.tolerance / 2) and result.nit < steps
    return start + scale(result.x), -result.fun, bool(settled)


def _preconditioner(
    chain: ChainRule, patterns: Patterns, coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Inverse roots of the information if traits were known: by item, and for shared coordinates.

    In these units a gradient entry is about the distance to the mode in standard errors.
    """
    linear, free = chain.linearised(coordinates), chain.model.free
    traits, columns = linear.items.dimensions, free.shape[1]
    grid = shaped_grid(linear.items, patterns, -1, MOST_NODES) if traits == 1 else None
    if grid is None:
        nodes = np.random.default_rng(0).normal(size=(traits, 32 + 8 * traits))
        weights = np.full(nodes.shape[1], 1 / nodes.shape[1])
    else:
        nodes, weights = grid.nodes, np.exp(grid.log_weights)
    persons = patterns.totals.sum(axis=0)[:, None] * weights
    by_item = linear.d_items.swapaxes(0, 1)
    blocks = by_item @ Curves(linear.items, nodes).parameter_information(persons)
    blocks = blocks @ by_item.swapaxes(1, 2) + np.eye(by_item.shape[1])
    cells = np.where(free[:, :, None] & free[:, None, :], blocks[:, :columns, :columns], 0)
    sizes, axes = np.linalg.eigh(cells + np.eye(columns) * ~free[:, None, :])
    roots = (axes / np.sqrt(np.maximum(sizes, 1))[:, None, :]) @ axes.swapaxes(1, 2)
    return roots, np.diagonal(blocks.sum(axis=0))[columns:] ** -0.5
