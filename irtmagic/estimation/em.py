"""Maximum likelihood for skill models, by the EM algorithm.

Their maxima often lie on a bound, with a guess, an effect or a profile's share at zero. EM nears
all bounds at once, where a gradient search would creep up to them one by one. It is accelerated by
Anderson's method (Henderson and Varadhan, 2019).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit

from irtmagic.integration.contrasts import Product
from irtmagic.integration.grid import ROUNDING
from irtmagic.integration.groups import AnyPatterns, Part, parts_of
from irtmagic.model.arrays import Values
from irtmagic.model.profiles import normalised
from irtmagic.model.skills import SkillItems, SkillModel
from irtmagic.progress import Tick
from irtmagic.threads import add_up, parallel

EDGE = 1e-5  # no chance is nearer to 0 or 1, so that no answer is impossible
SMALLEST_SHARE = 1e-12
LIGHTEST = 1e-7  # a weight in a regression, as a share of the heaviest
HEAVY = 100.0  # the weight that turns a row of a regression into a constraint
LONGEST_STEP = 2.0  # of a logit, in one Newton step
MEMORY = 8  # steps, from which the next is extrapolated


class Point(NamedTuple):
    """A skill model on the scale of probabilities."""

    chances: np.ndarray  # (row, level), with a row for each group and item
    shares: np.ndarray  # (group, node)


class Step(NamedTuple):
    """One E step and M step."""

    log_likelihood: float  # before it
    point: Point  # after it
    persons: Point  # behind each of those estimates


class Ascent(NamedTuple):
    log_likelihood: float
    point: Point
    settled: bool


def monotone_chances(
    rules: SkillItems, items: np.ndarray, right: np.ndarray, total: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """The M step of these `items` (row,), from their counts of answers and chances (row, level).

    A saturated item's is an isotonic regression. Another's is one Newton step from `now`.
    """
    floor = LIGHTEST * (total.max(axis=1, keepdims=True) + 1)
    chances = np.where(rules.has_level[items], (right + floor * now) / (total + floor), 0.5)
    below = chances[np.arange(len(items))[:, None, None], rules.below[items]].max(axis=2)
    is_saturated = rules.is_saturated[items]
    for row in np.flatnonzero(
        ((below > chances) & rules.has_level[items]).any(axis=1) & is_saturated
    ):
        item = rules.each[items[row]]
        own = slice(len(item.levels))
        chances[row, own] = _isotonic(chances[row, own], total[row, own] + floor[row], item.order)
    if not is_saturated.all():
        rest = ~is_saturated
        working, weights = _newton(
            logit(now[rest]), right[rest] - (total * now)[rest], (total * now * (1 - now))[rest]
        )
        chances[rest] = expit(_rising(rules, items[rest], working, weights))
    return chances.clip(EDGE, 1 - EDGE)


def _isotonic(values: np.ndarray, weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The nearest values that rise along each pair of the `order`, through the dual problem."""
    identity, root = np.eye(len(values)), np.sqrt(weights)
    pairs = (identity[order[0]] - identity[order[1]]).T / root[:, None]
    return values + pairs @ nnls(pairs, -root * values, maxiter=10_000)[0] / root


def _newton(now: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, ...]:
    """The working values and weights of a Newton step, damped where it would be long."""
    weights = np.maximum(curvature, np.abs(gradient) / LONGEST_STEP)
    weights += LIGHTEST * (weights.max(axis=-1, keepdims=True) + 1)
    return now + gradient / weights, weights


def _rising(
    rules: SkillItems, items: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted regression of logits (row, level) on the terms, rising and within the `EDGE`."""
    weights, bound = weights * rules.has_level[items], -logit(EDGE)
    root = np.sqrt(weights / weights.sum(axis=1, keepdims=True))
    design = np.insert(rules.design[items], 0, 1, axis=2)
    scaled, target = design * root[..., None], (values + bound) * root
    unused = np.eye(design.shape[2]) * ~design.any(axis=1, keepdims=True)
    found = np.linalg.solve(scaled.mT @ scaled + unused, scaled.mT @ target[..., None])[..., 0]
    for row in np.flatnonzero((found < 0).any(axis=1) | (found.sum(axis=1) > 2 * bound)):
        # Counted from the lower bound, the coefficients and a slack sum to the whole range.
        matrix = np.zeros(np.add(scaled[row].shape, 1))
        matrix[:-1, :-1], matrix[-1] = scaled[row], HEAVY
        found[row] = nnls(matrix, np.append(target[row], HEAVY * 2 * bound))[0][:-1]
    return np.matvec(design, found) - bound


class EM:
    """EM for a `model` on these `patterns`. So many imagined persons may steady each estimate."""

    def __init__(
        self, model: SkillModel, patterns: AnyPatterns, tick: Tick, imagined: float = 0
    ) -> None:
        self.model, self.patterns, self.tick, self.imagined = model, patterns, tick, imagined
        self.rules, self.population = model.rules, model.population
        self.parts = parts_of(patterns)
        thresholds = model.layout.index[:, model.table.columns["b"].start]
        _, self._first, self._owner = np.unique(thresholds, return_index=True, return_inverse=True)
        self._items, width = self._first % len(model.q), self.rules.has_level.shape[1]
        levels = self.rules.level_of(model.profiles[self.population.examples])
        self._cells = [self._owner[p.rows, None] * width + levels[p.items] for p in self.parts]
        self._noise = 2 * ROUNDING * patterns.answers.sum()

    def step(self, point: Point) -> Step:
        self.tick()
        now = point.chances[self._first]
        logs, counts = np.log([1 - now.ravel(), now.ravel()]), np.zeros((2, now.size))
        value, members = 0.0, np.empty_like(point.shares)
        for part, cells in zip(self.parts, self._cells, strict=True):
            own, sums = _expected(part, logs[:, cells], np.log(point.shares[part.number]))
            for answer, expected in enumerate(part.patterns.contrasts.counts(sums)):
                counts[answer] += np.bincount(cells.ravel(), expected.ravel(), now.size)
            value, members[part.number] = value + own, sums[-1]
        wrong, right = np.maximum(counts, 0).reshape(2, *now.shape)
        if self.imagined:
            each = self.imagined / (self.rules.top[self._items, None] + 1)
            right, wrong, members = (
                right + each,
                wrong + each,
                members + self.imagined / members.shape[1],
            )
        chances = monotone_chances(self.rules, self._items, right, right + wrong, now)
        persons = members.sum(axis=1, keepdims=True)
        shares = self._shares(members, persons * point.shares).clip(SMALLEST_SHARE)
        behind = np.zeros_like(point.chances)
        behind[self._first] = (right + wrong) * self.rules.has_level[self._items]
        return Step(value, Point(chances[self._owner], shares), Point(behind, persons + 0 * shares))

    def _shares(self, members: np.ndarray, now: np.ndarray) -> np.ndarray:
        """The M step of the population, from the persons expected at each node, and `now` there."""
        if self.population.is_free:
            return members / members.sum(axis=1, keepdims=True)
        design, logits = np.insert(self.population.design, 0, 1, axis=1), []
        for working, weights in zip(*_newton(np.log(now), members - now, now), strict=True):
            weighted = design.T * weights
            logits.append(design @ np.linalg.solve(weighted @ design, weighted @ working))
        return np.exp(normalised(np.array(logits)))

    def maximized(self, start: Point, tolerance: float, most: int) -> Ascent:
        """From `start`, until a step gains less than about `tolerance`, or for `most` steps."""
        return accelerated(self.step, start, tolerance, most, self._noise)

    def point(self, values: Values) -> Point:
        """The point of a model's `values`, with or without these groups."""
        chances, shares = (
            expit(self.model.logits(values)),
            np.exp(self.population.log_shares(values)),
        )
        groups, (_, levels) = len(self.parts), self.rules.has_level.shape
        chances = np.broadcast_to(chances, (groups, len(self.model.q), levels)).reshape(-1, levels)
        shares = np.broadcast_to(shares, (groups, shares.shape[-1]))
        return Point(chances.clip(EDGE, 1 - EDGE), shares.clip(SMALLEST_SHARE))

    def parameters(self, point: Point) -> np.ndarray:
        """The model's parameters at a `point` that an M step gave."""
        lead = self.model.layout.shape[:-2]
        logits = logit(point.chances).reshape(*lead, *self.rules.has_level.shape)
        values = {"b": -logits[..., :1], "effect": self.rules.effects(logits)}
        values["a"] = np.zeros((*lead, *self.model.q.shape))
        values["profiles"] = self.population.of_log_shares(np.log(point.shares).reshape(*lead, -1))
        return self.model.parameters(values)


def _expected(part: Part, logs: np.ndarray, log_shares: np.ndarray) -> tuple[float, np.ndarray]:
    """The E step, from the log-probabilities (answer, item, node): as `Product.sums`, summed."""
    patterns = part.patterns
    product = Product(patterns.contrasts.table(logs, log_shares).astype(np.float32), None)

    def work(block: tuple[slice, np.ndarray]) -> tuple:
        counts = patterns.counts[block[0]]
        each, sums = product.sums(block[1].astype(np.float32), counts.astype(np.float32))
        return each @ counts, sums

    return add_up(parallel(work, patterns.blocks(len(log_shares), False)), (0.0, np.zeros(1)))


def accelerated(
    step: Callable[[Point], Step], start: Point, tolerance: float, most: int, noise: float
) -> Ascent:
    """Repeat `step`, and extrapolate for as long as that raises the likelihood.

    Estimates are extrapolated as roots, whose standard errors do not shrink near a bound.
    """
    point, cut = start, start.chances.size
    best, moves, ends = Ascent(-np.inf, start, False), list[np.ndarray](), list[np.ndarray]()
    for _ in range(most):
        value, after, persons = step(point)
        if len(moves) > 1 and not value > best.log_likelihood - noise:
            point, moves, ends = best.point, [], []
            continue
        units, end = 2 * np.sqrt(np.concatenate(persons, axis=None)), _roots(after)
        moves, ends = [*moves[-MEMORY:], end - _roots(point)], [*ends[-MEMORY:], end]
        scaled = np.array(moves) * units
        best, point = Ascent(value, after, scaled[-1] @ scaled[-1] < tolerance), after
        if best.settled:
            break
        if len(moves) > 1:
            changes = np.diff(scaled, axis=0)
            products = changes @ changes.T
            products[np.diag_indices_from(products)] *= 1 + 1e-6
            mix = np.linalg.solve(products + 1e-14 * np.eye(len(changes)), changes @ scaled[-1])
            roots = end - mix @ np.diff(ends, axis=0)
            chances = (np.sin(roots[:cut]) ** 2).reshape(after.chances.shape).clip(EDGE, 1 - EDGE)
            shares = (roots[cut:] ** 2).reshape(after.shares.shape).clip(SMALLEST_SHARE)
            point = Point(chances, shares / shares.sum(axis=1, keepdims=True))
    return best


def _roots(point: Point) -> np.ndarray:
    return np.concatenate([np.arcsin(np.sqrt(point.chances)), np.sqrt(point.shares)], axis=None)
