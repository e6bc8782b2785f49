"""Choosing a quadrature for some items, and checking it against a finer one."""

import numpy as np

from irtmagic.integration.adaptive import AdaptiveQuadrature, adaptive_quadrature
from irtmagic.integration.enumeration import enumeration
from irtmagic.integration.grid import Grid, demands, shaped_grid
from irtmagic.integration.groups import AnyPatterns, Quadratures, by_group
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Quadrature
from irtmagic.integration.structure import structure_of
from irtmagic.integration.two_tier import TwoTier, two_tier
from irtmagic.model.items import Items

type Rule = Grid | TwoTier

MOST_NODES = 4000  # a larger grid is slower than importance sampling
REDUCED_ALLOWANCE = 4  # times that, as sampling is the less accurate the more traits there are
FINEST_LEVEL = 5
SCORING_ACCURACY = 8
SCORING_LEVEL = 4


def choose_quadrature(
    items: Items, patterns: Patterns, level: float, like: Quadrature | None = None
) -> Quadrature:
    """A grid where a small one will do, else importance sampling; or the kind that `like` is."""
    if isinstance(like, AdaptiveQuadrature):
        return adaptive_quadrature(items, patterns, int(level), start=like.modes)
    most = MOST_NODES if like is None and items.dimensions > 1 else 20 * MOST_NODES
    rule = shared_rule(items, patterns, level, most)
    if isinstance(rule, Grid):
        return rule.fixed(items)
    return rule or adaptive_quadrature(items, patterns, int(level))


def shared_rule(
    items: Items, patterns: Patterns, level: float, most: int, easing: float = 1
) -> Rule | None:
    """The cheapest rule whose nodes all persons share, unless it costs more than `most` nodes."""
    if exact := enumeration(items):
        return exact
    structure = None if items.tilt or items.support is None else structure_of(items.support)
    reduced = structure and two_tier(items, structure, *demands(patterns, level), level, 5 * most)
    if not reduced:
        return shaped_grid(items, patterns, level, most, easing)
    cost = reduced.cost(patterns)
    if grid := shaped_grid(items, patterns, level, min(int(cost), most), easing):
        return grid
    return reduced if cost <= REDUCED_ALLOWANCE * most else None


def choose_quadratures(items: Items, patterns: AnyPatterns, level: float) -> Quadratures:
    """The same for each group."""
    return Quadratures(tuple(choose_quadrature(*own, level) for own in by_group(items, patterns)))


def checked(items: Items, patterns: AnyPatterns, chosen: Quadratures) -> tuple[np.ndarray, float]:
    """Each pattern's log-likelihood on finer rules than those `chosen`, and the latter's error."""
    pairs = zip(by_group(items, patterns), chosen.members, strict=True)
    values, errors = zip(*(_checked(*own, each) for own, each in pairs), strict=True)
    return np.concatenate(values), float(np.linalg.norm(errors))


def _checked(items: Items, patterns: Patterns, quadrature: Quadrature) -> tuple[np.ndarray, float]:
    if isinstance(quadrature, AdaptiveQuadrature):
        quadrature = choose_quadrature(items, patterns, quadrature.level, quadrature)
    finer = choose_quadrature(items, patterns, quadrature.level + 2, quadrature)
    if isinstance(quadrature, Grid):
        quadrature = quadrature.as_float32(patterns)
    if isinstance(finer, Grid) and items.dimensions > 1:  # with one trait, the saving is slight
        finer = finer.as_float32(patterns)
    coarse, fine = (r.log_likelihoods(items, patterns) for r in (quadrature, finer))
    errors = (fine - coarse) * patterns.counts
    noise = np.linalg.norm(errors)
    error = float(max(abs(errors.sum()), noise))  # they may cancel by luck
    if (
        noise > 1 and error <= quadrature.tolerance
    ):  # the estimates can bear it, but a BIC should not
        finest = choose_quadrature(items, patterns, quadrature.level + 4, quadrature)
        fine = finest.log_likelihoods(items, patterns)
    return fine.astype(float), error


def log_likelihoods(items: Items, patterns: AnyPatterns) -> np.ndarray:
    """Each pattern's marginal log-likelihood, on the first quadrature that passes its check."""
    for level in range(FINEST_LEVEL + 1):
        quadrature = choose_quadratures(items, patterns, level)
        values, error = checked(items, patterns, quadrature)
        if error <= quadrature.tolerance:
            break
    return values


def person_quadrature(items: Items, patterns: Patterns) -> Quadrature:
    """A quadrature fine enough for each person's posterior means."""
    quadrature = choose_quadrature(items, patterns, 2 * (items.dimensions == 1))
    if isinstance(quadrature, AdaptiveQuadrature):
        return adaptive_quadrature(items, patterns, 2, start=quadrature.modes)
    return quadrature


def joint_scoring_grid(items: Items, most: int) -> Grid | None:
    """A grid of at most so many nodes for several traits, the same whoever is scored."""
    anyone = Patterns(np.zeros((1, len(items.slopes))), np.full(len(items.slopes), 2))
    return shaped_grid(items, anyone, SCORING_LEVEL, most)


def scoring_rule(items: Items, factor: np.ndarray) -> TwoTier | None:
    """Dimension reduction for the traits ``factor @ theta``, the same whoever is scored."""
    if not (found := structure_of(np.vstack([items.slopes, factor]) != 0)):
        return None
    count = len(items.slopes)
    structure = found._replace(block_of=found.block_of[:count])
    return two_tier(items, structure, SCORING_ACCURACY, np.ones(count), 2, MOST_NODES)
