"""The maximum of the marginal likelihood or posterior, with its integration checked."""

from collections.abc import Callable
from functools import partial

import numpy as np

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.optimizer import Ascent, maximize
from irtmagic.estimation.results import Maximum
from irtmagic.integration.grid import ROUNDING
from irtmagic.integration.groups import AnyPatterns, Quadratures, pooled
from irtmagic.integration.quadrature import FINEST_LEVEL, checked, choose_quadratures
from irtmagic.model.curves import Curves
from irtmagic.model.items import UNUSED, Items
from irtmagic.progress import Tick

MOST_ROUNDS = 25
ROUGH_ANSWERS = 1500  # to each item, in the first search
RUNAWAY_SLOPE = 10.0  # an item this steep is a step: its likelihood is flat or rising from there on


def approach(
    chain: ChainRule[CoordinateMap],
    patterns: AnyPatterns,
    start: np.ndarray,
    tick: Tick,
    close: bool = False,
) -> np.ndarray:
    """A point nearer the mode, from a few steps on a coarse quadrature and a sample.

    A `close` start was fitted to all persons already, and a sample would only lead away from it.
    """
    sample = patterns if close else patterns.thinned(ROUGH_ANSWERS)
    quadrature = choose_quadratures(chain.mapping.items(start), sample, -1)
    return _maximize_on(quadrature, chain, sample, start, 1.0, 12, tick).coordinates


def rough_mode(
    chain: ChainRule[CoordinateMap],
    patterns: AnyPatterns,
    start: np.ndarray,
    tick: Tick,
    close: bool = False,
) -> np.ndarray:
    """A point near the mode, on an unchecked quadrature."""
    start = approach(chain, patterns, start, tick, close)
    quadrature = choose_quadratures(chain.mapping.items(start), patterns, 0)
    return _maximize_on(quadrature, chain, patterns, start, 0.2, 40, tick).coordinates


def _maximize_on(
    quadrature: Quadratures,
    chain: ChainRule[CoordinateMap],
    patterns: AnyPatterns,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
) -> Ascent:
    # A change is the difference of two rounded values.
    noise = 2 * ROUNDING * patterns.answers.sum() + quadrature.tolerance * quadrature.is_sampled
    objective = partial(quadrature.expectation, patterns=patterns)
    return maximize(chain, patterns, objective, start, precision, steps, tick, noise)


def find_mode(
    chain: ChainRule[CoordinateMap],
    patterns: AnyPatterns,
    start: np.ndarray,
    tick: Tick,
    choose: Callable[[Items, AnyPatterns, float], Quadratures] = choose_quadratures,
) -> tuple[np.ndarray, Maximum]:
    """The mode's coordinates, and the result. Each round renews quadrature and preconditioner."""
    level = 0
    coordinates, items = start, chain.mapping.items(start)
    steps = 150 if items.polynomial is None else 25  # a polynomial's curvature changes as it goes
    for rounds_left in reversed(range(MOST_ROUNDS)):
        quadrature = choose(items, patterns, level)
        precision = quadrature.precision
        coordinates, gain, slope = _maximize_on(
            quadrature, chain, patterns, coordinates, precision, steps, tick
        )
        items = chain.mapping.items(coordinates)
        # A line search stops short once the quadrature's error outweighs what is left to gain.
        stalled = gain < precision and slope <= 2 * precision**0.5
        settled = slope <= precision or stalled
        runaway = runaway_items(items, patterns)
        if not (settled or runaway or gain < precision) and rounds_left:
            continue
        values, error = checked(items, patterns, quadrature)
        if runaway or (settled and error <= quadrature.tolerance) or level >= FINEST_LEVEL:
            break
        # After a long search a grid may only be out of date, not too coarse.
        level += int(gain < 1 or error > 10 * quadrature.tolerance or quadrature.is_sampled)
    coordinates = chain.mapping.oriented(coordinates)
    return coordinates, Maximum(
        parameters=chain.mapping.parameters(coordinates),
        log_likelihood=float(values @ patterns.counts),
        settled=settled,
        runaway=runaway,
        level=quadrature.level,
        integration=quadrature.description,
        integration_error=error,
        tolerance=quadrature.tolerance,
    )


def runaway_items(items: Items, patterns: AnyPatterns) -> tuple[int, ...]:
    """The items that have become step functions where the persons are."""
    steepest = np.linalg.norm(items.slopes, axis=1)
    if items.weights is not None:
        steepest = steepest * np.abs(items.weights).max(
            axis=1, where=items.thresholds < UNUSED, initial=0
        )
    if items.polynomial is not None:
        line = np.linspace(-1, 1, 81)[None]
        information = Curves(items.along_own_direction(), line).information()
        steps = (items.thresholds < UNUSED).sum(axis=1)  # information grows with their square
        linear = items.polynomial[:, 0] * ~items.polynomial[:, 1:].any(axis=1)
        steepest = steepest * np.maximum(2 * np.sqrt(information.max(axis=1)) / steps, linear)
    rows = np.flatnonzero((steepest > RUNAWAY_SLOPE) & (patterns.answers > 0))
    return tuple(np.unique(rows % len(pooled(patterns).categories)).tolist())
