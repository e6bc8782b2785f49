"""The metric on which a trait is reported: a chain of monotone polynomials, with its norms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.polynomial import polyval
from scipy.optimize.elementwise import bracket_root, find_root

from irtmagic.errors import SpecError
from irtmagic.model.arguments import numbers
from irtmagic.model.curves import HELD_NUMBERS, Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.polynomials import degrees, is_monotone, reach

type Series = Polynomial | Chebyshev

FARTHEST = 28  # the power of ten within which a predictor stays below an unused threshold
SATURATED = 16.0  # logits from a threshold at which an item has all but stopped changing


@dataclass(frozen=True)
class Composition:
    """Monotone polynomials, applied in turn.

    They are never multiplied out for evaluation: the product's terms cancel to nothing in floating
    point when the degree is high and the values are far from zero.
    """

    steps: tuple[Series, ...] = ()

    @property
    def degree(self) -> int:
        return int(np.prod([step.trim().degree() for step in self.steps]))

    def expanded(self) -> Polynomial:
        """The chain as one polynomial."""
        return reduce(lambda inner, step: step(inner), self.steps, Polynomial([0.0, 1.0]))

    def expands(self, x: np.ndarray) -> bool:
        """Whether `expanded` still gives the chain's values at `x`, in spite of rounding."""
        values = self.forward(x)
        return bool(np.abs(self.expanded()(x) - values).max() <= 1e-5 * np.ptp(values))

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.with_slope(x)[0]

    @cached_property
    def _windows(self) -> list[tuple[float, float, np.ndarray, float, Series]]:
        """Each step `_in_window`, how far it can be evaluated there, and its derivative."""
        windows = zip(map(_in_window, self.steps), self.steps, strict=True)
        return [(*window, reach(window[2][1:]), step.deriv()) for window, step in windows]

    def with_slope(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chain's values and its derivative, both kept finite."""
        slope = np.ones_like(x)
        for step, (shift, factor, _, bound, derivative) in zip(
            self.steps, self._windows, strict=True
        ):
            x = x.clip((-bound - shift) / factor, (bound - shift) / factor)
            x, slope = step(x), np.minimum(slope * derivative(x), 1e50)
        return x, slope

    def inverse(self, values: np.ndarray) -> np.ndarray:
        for shift, factor, coefficients, *_ in self._windows[::-1]:
            values = (solve(coefficients[1:], values - coefficients[0]) - shift) / factor
        return values


def standardizing(mean: float, sd: float) -> Polynomial:
    """The step from x to ``(x - mean) / sd``."""
    return Polynomial([-mean / sd, 1 / sd])


class NormGroup(NamedTuple):
    """The persons that scores refer to: the default prior and weight, on the standard scale."""

    mean: float = 0.0
    sd: float = 1.0
    source: Estimates | None = None  # the fit that has their distribution, unless it is normal
    is_known: bool = True  # False where a table of items shows that the defaults are not meant
    parts: tuple[tuple[float, ...], ...] = ()  # each group's share, mean and SD, in its own SDs

    @property
    def shape(self) -> Any:
        """The distribution with its mean and SD taken out, or None if it is normal."""
        return None if self.source is None else self.source.shape


@dataclass(frozen=True)
class Metric:
    """How a reported value relates to the items and to the persons.

    Attributes
    ----------
    to_items
        Gives the theta that the items' coefficients are written in.
    to_normal
        Gives the standard scale, on which the reference group has mean 0 and SD 1. That is the
        items' theta too, unless they were linked to another bank.
    limits
        The lowest and highest score that can be reported, such as 0 and 100.
    cuts, levels
        Ascending cut scores, as reported; and the names of the levels below, between and above.
    """

    to_items: Composition = Composition()
    to_normal: Composition = Composition()
    label: str = "θ"
    limits: tuple[float, float] = (-np.inf, np.inf)
    population: NormGroup = field(default_factory=NormGroup)
    cuts: tuple[float, ...] = ()
    levels: tuple[str | int, ...] = ()

    @property
    def is_theta(self) -> bool:
        """Whether scores are reported as the items' own theta."""
        return not self.to_items.steps

    def reported(self, theta: Any) -> np.ndarray:
        """The reported values at the items' `theta`."""
        return self.to_items.inverse(np.asarray(theta, dtype=float)).clip(*self.limits)

    def theta(self, reported: Any) -> np.ndarray:
        """The inverse of `reported`."""
        return self.to_items.forward(np.asarray(reported, dtype=float))

    def unit(self, theta: Any = 0.0) -> np.ndarray:
        """Reported units for each of theta, which scale an SD. A line has the same everywhere."""
        return 1 / self.to_items.with_slope(self.to_items.inverse(np.asarray(theta, float)))[1]

    def before(self, step: Series, **changes: Any) -> Metric:
        """The metric of the values that `step` turns into this one's."""
        chains = [Composition((step, *chain.steps)) for chain in (self.to_items, self.to_normal)]
        moved = self._marks_through(Composition((step,)).inverse)
        return replace(
            replace(moved, to_items=chains[0], to_normal=chains[1], label="θ*"), **changes
        )

    def after(self, count: int) -> Metric | None:
        """Undo the last `count` calls of `before`; None if the chains do not share those steps."""
        items, normal = self.to_items.steps, self.to_normal.steps
        if min(len(items), len(normal)) < count or items[:count] != normal[:count]:
            return None
        moved = self._marks_through(Composition(items[:count]).forward)
        chains = Composition(items[count:]), Composition(normal[count:])
        return replace(
            moved, to_items=chains[0], to_normal=chains[1], label="θ", limits=THETA.limits
        )

    def _marks_through(self, function: Callable[[np.ndarray], np.ndarray]) -> Metric:
        marks = np.array([*self.limits, *self.cuts])
        marks[np.isfinite(marks)] = function(marks[np.isfinite(marks)])
        low, high, *cuts = marks.tolist()
        return replace(self, limits=(low, high), cuts=tuple(cuts))

    def scaled(self, mean: float, sd: float, label: str) -> Metric:
        """The metric ``mean + sd * z``, for z on the standard scale, whatever this one is."""
        standard = self.after(len(self.to_normal.steps))
        if standard is None:
            if self.to_normal.degree > 1:
                raise SpecError(
                    "these items were linked to a curved metric, which cannot be undone. Link "
                    "them to a bank on theta, and scale the result."
                )
            origin, one = self.to_normal.inverse(np.array([0.0, 1.0]))
            standard = self.before(Polynomial([origin, one - origin]), label="θ")
            standard = replace(standard, to_normal=Composition())
        if (mean, sd) == (0, 1):
            return replace(standard, label=label)
        return standard.before(standardizing(mean, sd), label=label)

    def of_population(self, z: np.ndarray) -> np.ndarray:
        """The values, before any limits, that lie `z` SDs from the population's mean."""
        return self.to_normal.inverse(self.population.mean + self.population.sd * z)

    def span(self, points: int = 201) -> np.ndarray:
        """Evenly spaced values that cover the population to four standard deviations."""
        low, high = self.of_population(np.array([-4.0, 4.0])).clip(*self.limits)
        return np.linspace(low, high, points)

    def item_theta(self, items: Items, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The theta of one-trait `items` at values on this metric, and its derivative."""
        own, slope = self.to_items.with_slope(theta)
        bound = reach(items.coefficients, FARTHEST)
        return own.clip(-bound, bound), slope

    def along(
        self, items: Items, theta: np.ndarray, read: Callable[[Curves, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """What `read` takes from the curves and that derivative, with `theta` as the first axis."""
        own, slope = self.item_theta(items, theta)
        length = max(HELD_NUMBERS // items.thresholds.size, 1)
        chunks = (slice(start, start + length) for start in range(0, max(len(own), 1), length))
        return np.concatenate([read(Curves(items, own[None, c]), slope[c]).T for c in chunks])

    def information(self, items: Items, theta: np.ndarray) -> np.ndarray:
        """Fisher information on this metric, as (theta, item)."""
        return self.along(
            items, theta, lambda c, slope: c.information() * (items.slopes * slope) ** 2
        )


THETA = Metric()
"""The metric of a fit: the trait itself, in a standard normal population."""


def landmarks(items: Items, count: int) -> np.ndarray:
    """Values of rising one-trait items' theta: dense where curves change, and past every change."""
    rising = items.coefficients.any(axis=1)
    if not rising.any():
        raise SpecError("every item of this bank is flat, so it measures nothing.")
    thresholds = np.where(items.thresholds < UNUSED / 2, items.thresholds, np.nan)[rising]
    low, high = np.nanmin(thresholds, axis=1), np.nanmax(thresholds, axis=1)
    share = (1 + np.sinh(np.linspace(-1.5, 1.5, 65)) / np.sinh(1.5)) / 2
    logits = (low - SATURATED)[:, None] + np.outer(high - low + 2 * SATURATED, share)
    points = np.unique(solve(items.coefficients[rising, None], logits))
    return np.quantile(points, np.linspace(0, 1, count))


def read_tvec(tvec: Any) -> Polynomial:
    """The polynomial t0 + t1 x + ..., checked to be a change of metric."""
    tvec = numbers(tvec, "tvec").ravel()
    if len(tvec) < 2 or len(tvec) % 2 or not np.isfinite(tvec).all():
        raise SpecError(
            "tvec is t0, t1, ... of a polynomial of odd degree, so it has 2, 4, 6, ... finite "
            f"numbers, not {tvec.tolist()}."
        )
    if not tvec[1:].any() or not is_monotone(tvec[1:]):
        raise SpecError(
            f"tvec {tvec.tolist()} is not a monotone polynomial: it must rise everywhere, or it "
            "would reorder the persons. Its order is t0, t1, ..., with the constant first."
        )
    return Polynomial(tvec)


def solve(coefficients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where monotone polynomials (..., degree) with no constant take `values` (...)."""
    if (degrees(coefficients) == 1).all():
        return values / coefficients[..., 0]

    def excess(x: np.ndarray, target: np.ndarray, *terms: np.ndarray) -> np.ndarray:
        return x * polyval(x, np.array(terms), tensor=False) - target

    finite = np.isfinite(values)
    given = (np.where(finite, values, 0), *np.moveaxis(coefficients, -1, 0))
    bracket = bracket_root(excess, -1.0, 1.0, args=given).bracket
    root = find_root(excess, bracket, args=given, tolerances={"xatol": 1e-15}).x
    return np.where(finite, root, values)


def _in_window(step: Series) -> tuple[float, float, np.ndarray]:
    """The step as ordinary coefficients of ``shift + factor * x``, which is of order 1."""
    shift, factor = step.mapparms()
    return float(shift), float(factor), type(step)(step.coef)(Polynomial([0.0, 1.0])).coef
