"""Exploratory fits by maximum likelihood: every item on every trait, and then a rotation.

The search holds a triangle of slopes at zero, which stops the traits from turning and leaves the
likelihood as it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import qr

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap, Point
from irtmagic.estimation.empirical_priors import with_default_priors
from irtmagic.estimation.fitting import Plan, check_data
from irtmagic.estimation.given_start import coordinates_near
from irtmagic.estimation.mode import approach, find_mode
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.starts import items_with, linear_start, principal_axes, with_extremes
from irtmagic.integration.adaptive import adaptive_quadrature
from irtmagic.integration.grid import shaped_grid
from irtmagic.integration.groups import AnyPatterns, Quadratures, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.default_priors import ALWAYS
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.model.rotation import Rotation
from irtmagic.progress import Progress, Tick

STEEPEST = 6.0  # an MDISC, at which the communality is 0.93
MOST_NODES = 1000  # a larger grid of three or more traits seldom passes its check
NEW_TRAIT = 0.3  # the typical slope on a trait that is added to a fit


class _Bounded(ChainRule[CoordinateMap]):
    """Holds back an item's MDISC once it passes `STEEPEST`, however the traits are turned.

    A trait too many often settles on one item, whose slope then grows without end: a Heywood case.
    """

    def _objective(self, point: Point) -> np.ndarray:
        excess = np.maximum(np.linalg.norm(point.items.slopes, axis=-1) - STEEPEST, 0)
        return super()._objective(point) - excess**2 / 2


def most_traits(items: int) -> int:
    """How many traits so many items can determine (Ledermann, 1937)."""
    return int((2 * items + 1 - np.sqrt(8 * items + 1)) / 2)


def unrotated_fits(
    model: Model, patterns: Patterns, counts: Sequence[int], plan: Plan, progress: Progress
) -> Iterator[Solution]:
    """The maximum for each of the ascending `counts` of traits, given a one-trait `model`."""
    check_data(model, patterns, plan, progress)
    model, tick = with_extremes(model, patterns), progress.tick
    model, from_data, _ = with_default_priors(model, patterns, tick, ALWAYS)
    # Correlations mislead with unordered categories, and where answers decided who got an item.
    grows = patterns.gapped or model.items_where("unordered").any()
    last: Solution | None = None
    needed = range(1, counts[-1] + 1) if grows else counts
    progress.stage("exploring", len(needed))
    for count in needed:
        if count == 1:
            mapping = CoordinateMap(model)
            found = _maximum(mapping, linear_start(mapping, patterns, tick), patterns, tick)
        else:
            guess = items_with(principal_axes(patterns.correlations.matrix, count), model, patterns)
            grown = _grown(last.items, guess) if last else guess
            found = _from_items(grown if grows else guess, model, patterns, tick)
            if last and not grows and found.log_likelihood < last.log_likelihood:
                found = _from_items(grown, model, patterns, tick)
        last = replace(found, priors_from_data=from_data, design=plan.design)
        progress.advance(1)
        if count in counts:
            yield last


def _grown(items: Items, guess: Items) -> Items:
    """`items` with more traits: those directions of the `guess` that theirs leave out."""
    basis = np.linalg.qr(items.slopes).Q
    left = np.linalg.svd(guess.slopes - basis @ (basis.T @ guess.slopes), full_matrices=False).U
    added = NEW_TRAIT * np.sqrt(len(left)) * left[:, : guess.dimensions - items.dimensions]
    return replace(items, slopes=np.hstack([items.slopes, added]))


def _from_items(items: Items, model: Model, patterns: Patterns, tick: Tick) -> Solution:
    """The zeros go to the items whose directions are furthest apart, which hold the traits best."""
    turn, _, order = qr(items.slopes.T, pivoting=True)
    q = np.tri(*items.slopes.shape, dtype=bool)[np.argsort(order)]
    spec = replace(model.spec, traits=trait_names(items.dimensions), matrix=q)
    mapping = CoordinateMap(replace(model, spec=spec))
    start = coordinates_near(mapping, replace(items, slopes=items.slopes @ turn))
    return _maximum(mapping, approach(_Bounded(mapping), patterns, start, tick), patterns, tick)


def _maximum(mapping: CoordinateMap, start: np.ndarray, patterns: Patterns, tick: Tick) -> Solution:
    coordinates, result = find_mode(_Bounded(mapping), patterns, start, tick, _quadratures)
    held = np.flatnonzero(np.linalg.norm(mapping.items(coordinates).slopes, axis=1) > STEEPEST)
    runaway = tuple(sorted({*result.runaway, *held.tolist()}))
    return Solution(mapping.model, patterns, replace(result, runaway=runaway))


def _quadratures(items: Items, patterns: AnyPatterns, level: float) -> Quadratures:
    if items.dimensions < 3 or shaped_grid(items, pooled(patterns), level, MOST_NODES):
        return choose_quadratures(items, patterns, level)
    return Quadratures((adaptive_quadrature(items, pooled(patterns), int(level)),))


def trait_names(count: int, general: bool = False) -> tuple[str, ...]:
    numbered = tuple(f"F{number + 1}" for number in range(count))
    return ("global", *numbered[:-1]) if general else numbered


def rotated(solution: Solution, rotation: Rotation, traits: tuple[str, ...] = ()) -> Solution:
    """The same fit on rotated `traits`, by default numbered ones. One trait stays as it is."""
    given, result = solution.model, solution.result
    assert isinstance(result, Maximum)
    count = len(given.spec.traits)
    if count == 1:
        return solution
    spec = replace(
        given.spec,
        traits=traits or trait_names(count, rotation.has_general_trait),
        matrix=np.ones_like(given.q),
        correlated=tuple(combinations(range(count), 2)) if rotation.is_oblique else (),
    )
    model = replace(given, spec=spec, rotation=rotation)
    parameters = model.parameters(rotation.applied(given.values(result.parameters)))
    return replace(solution, model=model, result=replace(result, parameters=parameters))
