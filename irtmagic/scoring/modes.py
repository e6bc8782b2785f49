"""Scores that maximise something: the likelihood (ML), the posterior (MAP), or Warm's (WLE).

One trait takes two steps, in which curves are never evaluated person by person. A grid finds the
highest peaks, of which polynomials and asymptotes give several. Around a node, each answer's
log-probability is then tabulated at Chebyshev points, so that a sum of rows gives the person's
objective there as a polynomial, whose maximum Newton's method finds.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.polynomial import polynomial as power
from scipy.integrate import cumulative_trapezoid

from irtmagic.errors import SpecError
from irtmagic.integration.adaptive import laplace
from irtmagic.integration.patterns import Patterns
from irtmagic.model.arguments import numbers
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.metric import Metric, landmarks
from irtmagic.scoring.distributions import (
    DistributionLike,
    from_normal,
    log_population,
    require_population,
)
from irtmagic.scoring.known_items import simplest
from irtmagic.scoring.likelihood import FLAGS, Scores, Z, chunks, summed
from irtmagic.threads import parallel

FEW_NODES, MANY_NODES = 100, 400  # of the grid: where a likelihood has one peak, and elsewhere
RIVAL = 0.7  # a second peak that is this little lower on the grid may be the higher one
LEVEL = 1e-11  # an end of the grid that is this little lower than the top is as high
REACH = 8  # of the grid for a posterior, in the prior's normal scores
TINY = 1e-300
NEWTON_STEPS = 4

POINTS = chebyshev.chebpts2(13)  # from -1 to 1, across the two intervals beside a node
_TO_POWERS = np.linalg.inv(power.polyvander(POINTS, len(POINTS) - 1))
_INTEGRAL = power.polyval(POINTS, power.polyint(_TO_POWERS, lbnd=-1))  # values @ this, from -1


class Mode:
    """The search for each person's maximum over `nodes`, in a variable that a subclass chooses.

    The items are taken as known. Tables have the shape (category, item, term, ...), and their
    first term is the log-probability.
    """

    def __init__(self, estimates: Estimates, metric: Metric) -> None:
        self.items, self.metric = simplest(estimates.items), metric
        self.categories = estimates.model.categories
        has_one_peak = self.items.polynomial is None and self.items.asymptotes is None
        self.landmarks = landmarks(self.items, FEW_NODES if has_one_peak else MANY_NODES)
        self.nodes = self.landmarks

    def theta(self, x: np.ndarray) -> np.ndarray:
        """The items' theta at values of the variable."""
        return x

    def terms(self, x: np.ndarray) -> np.ndarray:
        """The table (category, item, term, value) at `x`."""
        return Curves(self.items, self.theta(x)[None]).log_probabilities[:, :, None]

    def on_grid(self, scores: np.ndarray) -> np.ndarray:
        """The objective (person, node)."""
        return summed(scores, self._grid[0])

    def around(self, sums: np.ndarray, node: np.ndarray) -> np.ndarray:
        """The objective (person, point) around each one's `node`, from `sums` of the terms."""
        return sums[:, 0]

    def precision(self, sums: np.ndarray, at: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """One over the squared error of the variable, `at` places from -1 to 1."""
        raise NotImplementedError

    @cached_property
    def _grid(self) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.terms(self.nodes), 2, 0))

    @cached_property
    def points(self) -> np.ndarray:
        """The Chebyshev points (node, point) around each node; an end has its neighbour's."""
        inner = np.arange(len(self.nodes)).clip(1, len(self.nodes) - 2)
        low, high = self.nodes[inner - 1, None], self.nodes[inner + 1, None]
        return low + (high - low) * (POINTS + 1) / 2

    @cached_property
    def _fine(self) -> tuple[np.ndarray, np.ndarray]:
        """A table for each node's points, and which of them are filled in so far."""
        terms, categories, items, nodes = self._grid.shape
        return np.zeros((nodes, categories, items, terms, len(POINTS))), np.zeros(nodes, bool)

    def _tables_around(self, nodes: np.ndarray) -> np.ndarray:
        tables, filled = self._fine
        wanted = np.unique(nodes[~filled[nodes]])
        for rows in chunks(len(wanted), tables[0].size):
            terms = self.terms(self.points[wanted[rows]].ravel())
            terms = terms.reshape(*terms.shape[:-1], -1, len(POINTS))
            tables[wanted[rows]] = np.moveaxis(terms, -2, 0)
        filled[wanted] = True
        return tables

    def maxima(self, scores: np.ndarray) -> np.ndarray:
        """Each person's maximum, its precision, and -1 or 1 if it is the first or the last node."""
        parts = chunks(len(scores), len(self.nodes) + scores.shape[1])
        found = zip(*parallel(lambda rows: self._peaks(scores[rows]), parts), strict=True)
        side, best, rival, lead = map(np.concatenate, found)
        x, precision, rise = self._refined(scores, best, side)
        if len(rows := np.flatnonzero(rival)):
            *others, their_rise = self._refined(scores[rows], rival[rows], side[rows])
            higher = their_rise > rise[rows] + lead[rows]
            x[rows[higher]], precision[rows[higher]] = (each[higher] for each in others)
        return np.stack([x, precision, side])

    def _peaks(self, scores: np.ndarray) -> tuple[np.ndarray, ...]:
        """The side, the best node, any rival, and the lead of the node below the one on that."""
        height, rows = self.on_grid(scores), np.arange(len(scores))
        best = height.argmax(axis=1)
        top, first, last = height[rows, best], height[:, 0], height[:, -1]
        side = np.where(np.maximum(first, last) < top - LEVEL, 0, np.where(first > last, -1, 1))
        best = np.choose(side + 1, [1, best, len(self.nodes) - 2])
        rising = height[:, 1:] > height[:, :-1]
        others = rising[:, :-1] > rising[:, 1:]
        others[rows, best - 1] = False
        rival, several = np.zeros_like(best), np.flatnonzero(others.any(axis=1) & (side == 0))
        peaks = np.where(others[several], height[several, 1:-1], -np.inf)
        rival[several] = (peaks.argmax(axis=1) + 1) * (peaks.max(axis=1) > top[several] - RIVAL)
        return side, best, rival, height[rows, best - 1] - height[rows, rival - 1]

    def _refined(self, scores: np.ndarray, nodes: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """The maximum around each node, its precision, and its rise from the node below."""
        tables = self._tables_around(nodes)

        def refine(rows: slice) -> np.ndarray:
            node, side = nodes[rows], sides[rows]
            sums = summed(scores[rows], tables, node)
            values = self.around(sums, node)
            at, rise, bend = _summit(values - values[:, :1])
            at = np.where(side == 0, at, side)
            low, half = self.nodes[node - 1], (self.nodes[node + 1] - self.nodes[node - 1]) / 2
            return np.stack([low + half * (at + 1), self.precision(sums, at, bend / half**2), rise])

        cost = tables[0, 0, 0].size + scores.shape[1]
        return np.hstack(list(parallel(refine, chunks(len(scores), cost))))


def _summit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The place, height and curvature of the top of polynomials with `values` (person, point)."""
    coefficients = _TO_POWERS @ values.T
    powers = np.arange(1, len(POINTS))[:, None]
    first = coefficients[1:] * powers
    second = first[1:] * powers[:-1]
    best = values.argmax(axis=1)
    low, at, high = (POINTS.take(best + step, mode="clip") for step in (-1, 0, 1))
    for _ in range(NEWTON_STEPS):
        slope, bend = (power.polyval(at, each, tensor=False) for each in (first, second))
        at = (at - slope / np.minimum(bend, -1e-100)).clip(low, high)
    return at, power.polyval(at, coefficients, tensor=False), -bend


def _wald(metric: Metric, score: np.ndarray, sd: np.ndarray, flag: np.ndarray) -> Scores:
    with np.errstate(invalid="ignore"):
        ends = (np.where(np.isinf(sd), side * sd, score + side * Z * sd) for side in (-1, 1))
        lower, upper = (end.clip(*metric.limits) for end in ends)
    return Scores(*(each[:, None] for each in (score, sd, lower, upper, flag.astype(np.int8))))


class MaximumLikelihood(Mode):
    """The variable is the items' theta, since the maximum is the same on every metric."""

    moments: tuple[int, ...] = (2,)  # of the log-probability's derivative: the further terms

    def __init__(
        self, estimates: Estimates, metric: Metric, bounds: Sequence[float] | None = None
    ) -> None:
        super().__init__(estimates, metric)
        self.ends = ends = numbers((-np.inf, np.inf) if bounds is None else bounds, "bounds")
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise SpecError("bounds are the lowest and the highest score, such as (-4, 4).")
        nodes = self.landmarks
        low, high = np.where(np.isinf(ends), ends, metric.item_theta(self.items, ends)[0])
        # A node just inside a bound tells a maximum near it from one beyond it.
        hair = 1e-6 * min(high - low, nodes[-1] - nodes[0], 1.0)
        edges = np.array([low, low + hair, high - hair, high])
        inside = nodes[(nodes > low) & (nodes < high)]
        self.nodes = np.unique(np.r_[inside, edges[np.isfinite(edges)]])
        if len(self.nodes) < 3:
            raise SpecError("these bounds lie beyond the range that the items measure.")

    def terms(self, x: np.ndarray) -> np.ndarray:
        curves = Curves(self.items, x[None])
        slopes = np.stack([curves.composite_gradient(one) for one in curves.one_of_each()])
        slopes *= self.items.slopes
        terms, weighted = [curves.log_probabilities], curves.probabilities * slopes
        for _ in self.moments:
            weighted = weighted * slopes
            terms.append(np.broadcast_to(weighted.sum(axis=0), slopes.shape))
        return np.stack(terms, axis=2)

    def precision(self, sums: np.ndarray, at: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(sums[:, 1], TINY))
        found = power.polyval(at, _TO_POWERS @ logs.T, tensor=False)
        return np.exp(found.clip(logs.min(axis=1) - 1, logs.max(axis=1) + 1))

    def __call__(self, scores: np.ndarray) -> Scores:
        own, information, side = self.maxima(scores)
        found = self.metric.to_items.inverse(own)
        found = np.where(side == 0, found, self.ends[(side > 0).astype(int)])
        with np.errstate(divide="ignore"):
            sd = 1 / (np.sqrt(information) * self.metric.to_items.with_slope(found)[1])
        score, answered = found.clip(*self.metric.limits), scores >= 0
        silent, at_an_end = ~answered[:, self.items.coefficients.any(axis=1)].any(axis=1), side != 0
        flags = {
            "no answers": silent,
            "all lowest": at_an_end & (scores <= 0).all(axis=1),
            "all highest": at_an_end & ((scores == self.categories - 1) | ~answered).all(axis=1),
            "no maximum": np.isinf(found),
            "at bound": at_an_end | (score != found),
        }
        sd = np.select([silent, np.isinf(found)], [np.nan, np.inf], sd)
        flag = np.select(list(flags.values()), list(map(FLAGS.index, flags)))
        return _wald(self.metric, np.where(silent, np.nan, score), sd, flag)


class WeightedLikelihood(MaximumLikelihood):
    """Warm's (1989) estimate, at which the log-likelihood's slope is -J / 2I.

    With K the third moment of that slope, J = (I' + K) / 2. So the weight's logarithm is a quarter
    of log I and of the integral of K / I, which needs no second derivatives.
    """

    moments = (2, 3)

    def on_grid(self, scores: np.ndarray) -> np.ndarray:
        # The weight depends only on which items were answered.
        forms = Patterns(np.minimum(scores, 0), np.array([1]))
        second, third = (summed(forms.scores, table) for table in self._grid[1:])
        second = np.maximum(second, TINY)
        weight = np.log(second) + cumulative_trapezoid(third / second, self.nodes, initial=0)
        return super().on_grid(scores) + (weight / 4)[forms.of_person]

    def around(self, sums: np.ndarray, node: np.ndarray) -> np.ndarray:
        second, half = np.maximum(sums[:, 1], TINY), np.ptp(self.points, axis=1)[node, None] / 2
        return sums[:, 0] + (np.log(second) + half * (sums[:, 2] / second) @ _INTEGRAL) / 4


class PosteriorMode(Mode):
    """The variable is that of the prior: the standard scale, or the metric for a user's `prior`.

    The error is from the posterior's curvature at its mode.
    """

    def __init__(
        self, estimates: Estimates, metric: Metric, prior: DistributionLike | None = None
    ) -> None:
        super().__init__(estimates, metric)
        if (quantiles := from_normal(prior, metric)) is None:
            raise SpecError(
                "a mode needs a continuous prior, such as scipy.stats.norm(0, 1). Listed nodes "
                "go with method='eap'."
            )
        if prior is None:
            require_population(metric)
        self.prior: Any = prior
        # Steps that follow the prior, and in the part of its range that the items measure, theirs.
        even = quantiles(np.linspace(-REACH, REACH, 33))
        theirs = metric.to_items.inverse(self.landmarks)
        nodes = np.r_[even, theirs[(theirs > even[0]) & (theirs < even[-1])]]
        nodes = np.unique(nodes if prior is not None else metric.to_normal.forward(nodes))
        apart = np.diff(nodes, prepend=-np.inf) > 1e-3 * np.median(np.diff(nodes))
        self.nodes = nodes[apart]

    def reported(self, x: np.ndarray) -> np.ndarray:
        return x if self.prior is not None else self.metric.to_normal.inverse(x)

    def theta(self, x: np.ndarray) -> np.ndarray:
        return self.metric.item_theta(self.items, self.reported(x))[0]

    def _log_prior(self, x: np.ndarray) -> np.ndarray:
        if self.prior is not None:
            return np.log(np.maximum(self.prior.pdf(x), TINY))
        population = self.metric.population
        return log_population((x - population.mean) / population.sd, self.metric)

    @cached_property
    def _log_priors(self) -> tuple[np.ndarray, np.ndarray]:
        points = self._log_prior(self.points.ravel()).reshape(self.points.shape)
        return self._log_prior(self.nodes), points

    def on_grid(self, scores: np.ndarray) -> np.ndarray:
        return super().on_grid(scores) + self._log_priors[0]

    def around(self, sums: np.ndarray, node: np.ndarray) -> np.ndarray:
        return sums[:, 0] + self._log_priors[1][node]

    def precision(self, sums: np.ndarray, at: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        return curvature

    def __call__(self, scores: np.ndarray) -> Scores:
        x, curvature, side = self.maxima(scores)
        found, sd = (
            self.reported(x),
            np.where(side == 0, np.maximum(curvature, TINY), np.nan) ** -0.5,
        )
        if self.prior is None:
            sd = sd / self.metric.to_normal.with_slope(found)[1]
        score = found.clip(*self.metric.limits)
        flag = FLAGS.index("at bound") * ((side != 0) | (score != found))
        return _wald(self.metric, score, sd, flag)


def several_trait_modes(estimates: Estimates, scores: np.ndarray) -> Scores:
    """The posterior's mode over all traits together, and errors from its curvature there."""
    patterns = Patterns(scores, estimates.model.categories)
    start, roots = laplace(estimates.items, patterns)

    def polish(rows: slice) -> np.ndarray:
        theta, covariance = _newton(estimates.items, patterns, rows, start[rows], roots[rows])
        mode, factor = theta @ estimates.factor.T, estimates.factor
        sd = np.sqrt((factor @ covariance * factor).sum(axis=-1))
        return np.stack([mode, sd, mode - Z * sd, mode + Z * sd])

    found = parallel(polish, patterns.chunks(estimates.items.thresholds.size))
    return Scores.unflagged(np.concatenate(list(found), axis=1)[:, patterns.of_person])


def _newton(
    items: Items, patterns: Patterns, rows: slice, start: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From near the mode to it. Where a posterior is not concave, Fisher's curvature stands in."""
    counts, theta = patterns.one_hot(rows).swapaxes(1, 2).astype(float), start.astype(float)
    fisher, identity, nudge = (roots @ roots.mT).astype(float), np.eye(items.dimensions), 1e-6
    covariance, active = fisher.copy(), np.arange(len(theta))
    outer = (items.slopes[:, :, None] * items.slopes[:, None]).reshape(len(items.slopes), -1)
    moved = items.shifted(np.full((len(items.slopes), 1), nudge))
    for _ in range(50):
        slope, beside = (
            Curves(each, theta[active].T).composite_gradient(counts[..., active]).T
            for each in (items, moved)
        )
        precision = ((slope - beside) / nudge @ outer).reshape(-1, *identity.shape) + identity
        concave = np.linalg.eigvalsh(precision)[:, 0] > 0.01
        covariance[active] = fisher[active]
        covariance[active[concave]] = np.linalg.inv(precision[concave])
        step = np.matvec(covariance[active], slope @ items.slopes - theta[active])
        length = np.linalg.norm(step, axis=1)
        theta[active] += step / np.maximum(4 * length, 1)[:, None]
        if not len(active := active[length > 1e-5]):
            break
    return theta, covariance
