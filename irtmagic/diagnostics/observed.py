"""Item curves with their uncertainty, and the observed proportions that they should meet.

Persons are grouped by their other answers, so an item's proportions owe nothing to its own curve.
A group spreads over the trait, so its expected proportion is flatter than the curve itself.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irtmagic.diagnostics.rest_scores import given_the_rest, group_sums, rest_groups
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import person_quadrature
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.scoring.eap import scoring_grid

# The shares of persons at which groups end. Curves differ most in the tails, so those are narrow.
SHARES = np.array([0.02, 0.07, 0.15, 0.25, 0.375, 0.5, 0.625, 0.75, 0.85, 0.93, 0.98])
GROUPS = len(SHARES) + 1
SMALLEST_GROUP = 12  # persons; small samples get fewer groups, of equal size
FEWEST_SHOWN = 5
DRAWS = 500  # behind a curve's band


class Observed(NamedTuple):
    """By group of persons and item. A group of under five persons has NaN."""

    theta: np.ndarray  # (group, item): the group's mean, in the direction that the item measures
    proportions: np.ndarray  # (group, item, category)
    expected: np.ndarray  # (group, item, model, category)


def observed_proportions(
    items: Items, patterns: Patterns, adaptive: bool, models: Sequence[Items] = ()
) -> Observed:
    """The proportions, and those expected by `items` or else by each of the `models`.

    In an `adaptive` test the choice of later items gives an answer away, so the other answers
    cannot judge it. Each person is then spread over intervals of the trait by their posterior.
    """
    one_trait, steps = items.dimensions == 1, np.arange(patterns.width)
    lengths = np.maximum(np.linalg.norm(items.slopes, axis=1, keepdims=True), 1e-9)
    directions = np.ones_like(lengths) if one_trait else items.slopes / lengths
    if not adaptive:
        groups = rest_groups(items.slopes, patterns, list(map(_shares, patterns.answers)))

    def work(chunk: Posterior) -> np.ndarray:
        scores, counts = patterns.scores[chunk.rows], patterns.counts[chunk.rows]
        theta = directions @ chunk.curves.nodes
        curves = [Curves(model, chunk.curves.nodes) for model in models] or [chunk.curves]
        tables = np.concatenate([theta[None], *(each.probabilities for each in curves)])
        if adaptive:
            return _by_posterior(chunk, tables, patterns.one_hot(chunk.rows) * counts[:, None])
        given = scores[scores >= 0, None] == steps
        values = np.hstack([given, given_the_rest(chunk, scores, tables)])
        return group_sums(values, groups[chunk.rows], counts, GROUPS)

    quadrature = scoring_grid(items)[0] if one_trait else person_quadrature(items, patterns)
    sums = sum(quadrature.each(items, patterns, work), np.zeros(1))
    persons = sums[..., : len(steps)].sum(axis=2, keepdims=True)
    means = sums / np.where(persons >= FEWEST_SHOWN, persons, np.nan)
    proportions, theta, expected = np.split(means, [len(steps), len(steps) + 1], axis=2)
    return Observed(theta[..., 0], proportions, expected.reshape(*theta.shape[:2], -1, len(steps)))


def observed_in_groups(solution: Solution, adaptive: bool) -> Observed:
    """Those of a fit, on the scale that the items of any groups have in common."""
    if not solution.model.groups:
        return observed_proportions(
            solution.items, parts_of(solution.patterns)[0].patterns, adaptive
        )
    slopes, found = solution.estimates.of_group(0).items.slopes, []
    lengths = np.maximum(np.linalg.norm(slopes, axis=1), 1e-9)
    shape = GROUPS, len(slopes)
    on_traits = np.linalg.solve(solution.estimates.factor[0].T, slopes.T).T
    for part, mean in zip(parts_of(solution.patterns), solution.estimates.centres, strict=True):
        items, width = part.own(solution.items), solution.model.categories.max()
        own = observed_proportions(items, part.patterns, adaptive)
        whole = Observed(*(np.full(shape + more, np.nan) for more in ((), (width,), (1, width))))
        centre = (on_traits @ mean / lengths)[part.items] if len(mean) > 1 else mean
        unit = np.linalg.norm(items.slopes, axis=1) / lengths[part.items]
        whole.theta[:, part.items] = centre + unit * own.theta
        whole.proportions[:, part.items, : part.patterns.width] = own.proportions
        whole.expected[:, part.items, :, : part.patterns.width] = own.expected
        found.append(whole)
    return _thinned(Observed(*map(np.concatenate, zip(*found, strict=True))))


def _thinned(every: Observed) -> Observed:
    """With neighbours along the trait averaged, so that each item has `GROUPS` points at most."""
    shown = np.isfinite(every.theta)
    ranks = every.theta.argsort(axis=0).argsort(axis=0)
    members = ranks * GROUPS // np.maximum(shown.sum(axis=0), 1) == np.arange(GROUPS)[:, None, None]
    shares = members / np.where(members.any(axis=1), members.sum(axis=1), np.nan)[:, None]
    return Observed(*(np.einsum("gpj,pj...->gj...", shares, np.nan_to_num(x)) for x in every))


def _shares(persons: float) -> np.ndarray:
    if persons * SHARES[0] >= SMALLEST_GROUP:
        return SHARES
    count = int(np.clip(persons // SMALLEST_GROUP, 2, 8))
    return np.arange(1, count) / count


def _by_posterior(chunk: Posterior, tables: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """Sums (interval, item, column) of the answers and then of the `tables`, whose first is theta.

    `persons` (category, pattern, item) counts those who gave each answer.
    """
    if chunk.shared:
        at_nodes = persons.swapaxes(1, 2) @ chunk.weights
    else:
        at_nodes = persons[..., None] * chunk.weights[:, None]
    values = np.concatenate([at_nodes, tables * at_nodes.sum(axis=0)])
    count = persons.shape[2]
    cells = np.searchsorted(ndtri(SHARES), tables[0]) * count + np.arange(count)[:, None]
    sums = [np.bincount(cells.ravel(), column.ravel(), GROUPS * count) for column in values]
    return np.stack(sums, axis=1).reshape(GROUPS, count, -1)


def curves_and_band(
    estimates: Estimates, rows: np.ndarray, theta: np.ndarray, of: Callable[[Curves], np.ndarray]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean over draws of something `of` these items' curves and, if sampled, its 95% band.

    With several traits, `theta` runs along the direction that each item measures.
    """
    draws = estimates.draws(DRAWS)[0].along_own_direction()
    values = np.stack([of(Curves(items[rows], theta[None])) for items in draws])
    band = np.quantile(values, [0.025, 0.975], axis=0) if len(values) > 1 else None
    return values.mean(axis=0), band
