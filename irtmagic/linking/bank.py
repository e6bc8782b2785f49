"""FMP items with known parameters: their curves and their changes of metric."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from irtmagic.errors import DataError, SpecError, listing, suggestion
from irtmagic.model.arguments import generator, item_names, numbers
from irtmagic.linking.parameters import Parameters
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.model.metric import Metric, read_tvec, solve
from irtmagic.model.polynomials import degrees, greek_parameters, reach
from irtmagic.model.curves import draw_categories

HELD_NUMBERS = 2**17
SATURATED = 16.0  # logits from a threshold at which an item has all but stopped changing


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    """The numerical part of `ItemBank`.

    Attributes
    ----------
    xi : (item, category - 1)
        Intercepts, with NaN for the categories that an item lacks.
    coefficients : (item, degree)
        b1, b2, ... before any change of `metric`; `bmat` has them after it.
    asymptotes : (item, 2)
    """

    names: tuple[str, ...]
    xi: np.ndarray
    coefficients: np.ndarray
    asymptotes: np.ndarray
    metric: Metric = field(default_factory=Metric)

    def __post_init__(self) -> None:
        for array in (self.xi, self.coefficients, self.asymptotes):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, which: Any) -> Self:
        """The bank of some items: a name, a position from 0, a slice, a list or a mask."""
        if isinstance(which, slice):
            ends = (which.start, which.stop)
            start, stop = (self._place(end) if isinstance(end, str) else end for end in ends)
            stop = stop + 1 if isinstance(which.stop, str) else stop
            places = list(range(len(self))[start : stop : which.step])
        else:
            which = [which] if np.ndim(which) == 0 else list(which)
            if len(which) == len(self) and np.array(which).dtype == bool:
                which = np.flatnonzero(which)
            places = [self._place(each) for each in which]
        names = item_names([self.names[place] for place in places], len(places))
        xi, coefficients = self.xi[places], self.coefficients[places]
        return replace(
            self,
            names=names,
            xi=xi[:, : self.categories[places].max() - 1],
            coefficients=coefficients[:, : degrees(coefficients).max()],
            asymptotes=self.asymptotes[places],
        )

    def __iter__(self) -> Any:
        return (self[place] for place in range(len(self)))

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def _place(self, item: Any) -> int:
        if isinstance(item, str) and item in self.names:
            return self.names.index(item)
        if np.issubdtype(type(item), np.integer) and -len(self) <= item < len(self):
            return int(item)
        hint = suggestion(item, self.names) if isinstance(item, str) else ""
        usage = f" Give names such as '{self.names[0]}', or positions from 0 to {len(self) - 1}."
        raise SpecError(f"the bank has no item '{item}'.{hint or usage}")

    def renamed(self, names: Any) -> Self:
        """The same items under other `names`, given in order."""
        return replace(self, names=item_names(names, len(self)))

    @property
    def categories(self) -> np.ndarray:
        """The number of categories of each item."""
        return 1 + (~np.isnan(self.xi)).sum(axis=1)

    @property
    def maxncat(self) -> int:
        """One more than the number of `bmat`'s columns that are intercepts."""
        return int(self.xi.shape[1] + 1)

    @property
    def k(self) -> np.ndarray:
        """Each item's k: its polynomial, on the bank's metric, is of degree 2k + 1."""
        return degrees(self.coefficients) * self.metric.to_items.degree // 2

    @property
    def c(self) -> np.ndarray:
        """The lower asymptotes."""
        return self.asymptotes[:, 0]

    @property
    def d(self) -> np.ndarray:
        """The upper asymptotes."""
        return self.asymptotes[:, 1]

    @property
    def has_asymptotes(self) -> bool:
        return bool((self.asymptotes != (0, 1)).any())

    @property
    def bmat(self) -> np.ndarray:
        """flexmet's matrix: a row per item of xi1, xi2, ... (NaN if absent) and b1, b2, ..."""
        if self._expanded is None:
            raise SpecError(
                f"multiplied out to degree {2 * self.k.max() + 1}, these items would lose their "
                "curves to rounding. The bank's own curves and scores are unaffected. For "
                "coefficients, change the metric with a lower k."
            )
        return self._expanded.copy()

    @property
    def bmat_parts(self) -> list[np.ndarray]:
        """`bmat` as its intercepts and its coefficients."""
        return np.split(self.bmat, [self.maxncat - 1], axis=1)

    @cached_property
    def _expanded(self) -> np.ndarray | None:
        """`bmat`, unless floating point cannot hold it."""
        theta = self.metric.to_items.expanded()
        full = np.zeros((len(self), self.coefficients.shape[1] * self.metric.to_items.degree + 1))
        for row, coefficients in zip(full, self.coefficients, strict=True):
            terms = Polynomial(np.r_[0, coefficients])(theta).trim().coef
            row[: len(terms)] = terms
        xi, coefficients = self.xi + full[:, :1], full[:, 1:]
        if self.metric.to_items.degree > 1:
            written, span = Bank(self.names, xi, coefficients, self.asymptotes), self.metric.span()
            if not np.allclose(written.expected_score(span), self.expected_score(span), atol=1e-3):
                return None
        return np.c_[xi, coefficients]

    @property
    def greek(self) -> dict[str, np.ndarray]:
        """The arguments of `from_greek`: xi, omega, alpha and tau, each with a row per item."""
        xi, coefficients = self.bmat_parts
        omega, alpha, tau = map(np.array, zip(*map(greek_parameters, coefficients), strict=True))
        return {"xi": xi, "omega": omega, "alpha": alpha, "tau": tau}

    @cached_property
    def engine_items(self) -> Items:
        """The items as `Curves` takes them, at `item_theta`."""
        xi = self.xi[:, : self.categories.max() - 1]
        thresholds = np.where(np.isnan(xi), np.inf, -xi)  # a steep item can outgrow UNUSED
        asymptotes = self.asymptotes if self.has_asymptotes else None
        return Items(np.ones((len(self), 1)), thresholds, self.coefficients, asymptotes)

    def item_theta(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items' own theta at values on the bank's metric, and its derivative."""
        own, slope = self.metric.to_items.with_slope(theta)
        bound = reach(self.coefficients)
        return own.clip(-bound, bound), slope

    def landmarks(self, count: int) -> np.ndarray:
        """Values of the items' own theta: dense where curves change, and past every change."""
        rising = self.coefficients.any(axis=1)
        if not rising.any():
            raise SpecError("every item of this bank is flat, so it measures nothing.")
        thresholds = -self.xi[rising]
        low, high = np.nanmin(thresholds, axis=1), np.nanmax(thresholds, axis=1)
        share = (1 + np.sinh(np.linspace(-1.5, 1.5, 65)) / np.sinh(1.5)) / 2
        logits = (low - SATURATED)[:, None] + np.outer(high - low + 2 * SATURATED, share)
        points = np.unique(solve(self.coefficients[rising, None], logits))
        return np.quantile(points, np.linspace(0, 1, count))

    def _along(self, theta: Any, read: Callable[[Curves, np.ndarray], np.ndarray]) -> np.ndarray:
        """What `read` takes from the curves at each `theta`, with theta as the first axis."""
        theta = np.atleast_1d(numbers(theta, "theta"))
        if theta.size != len(theta) or np.isnan(theta).any():
            raise DataError("theta must be one number or a list of numbers, with none missing.")
        own, slope = self.item_theta(theta.ravel())
        length = max(HELD_NUMBERS // self.xi.size, 1)
        chunks = [slice(start, start + length) for start in range(0, max(len(own), 1), length)]
        return np.concatenate(
            [read(Curves(self.engine_items, own[None, chunk]), slope[chunk]).T for chunk in chunks]
        )

    def probabilities(self, theta: Any) -> np.ndarray:
        """Probabilities as (theta, item, category); 0 for a category that an item lacks."""
        exists = np.arange(self.categories.max())[:, None] < self.categories
        return self._along(theta, lambda curves, _: curves.probabilities * exists[..., None])

    def expected_score(self, theta: Any) -> np.ndarray:
        """Expected item scores as (theta, item): for a binary item, the probability of a 1."""
        scores = np.arange(self.categories.max())
        return self._along(theta, lambda curves, _: np.tensordot(scores, curves.probabilities, 1))

    def information(self, theta: Any) -> np.ndarray:
        """Fisher information on the bank's metric, as (theta, item)."""
        return self._along(theta, lambda curves, slope: curves.information() * slope**2)

    def simulate(self, theta: Any, seed: Any = None) -> pd.DataFrame:
        """Random responses, with a row for each `theta` and a column for each item."""
        random = generator(seed)
        drawn = self._along(theta, lambda curves, _: draw_categories(curves, random))
        scores = np.minimum(drawn, self.categories - 1)
        index = theta.index if isinstance(theta, pd.Series) else None
        return pd.DataFrame(scores, index, list(self.names))

    def transform(self, tvec: Any) -> Self:
        """The bank on the metric theta*, where theta = t0 + t1 theta* + t2 theta*^2 + ...

        The default prior goes along, so the new bank describes the same population.
        """
        return replace(self, metric=self.metric.before(read_tvec(tvec)))

    def inverse_transform(self, tvec: Any) -> Self:
        """The bank that `transform(tvec)` turns into this one."""
        step, steps = read_tvec(tvec), self.metric.to_items.steps
        if steps and steps[0] == step and self.metric.to_normal.steps[:1] == (step,):
            chains = (self.metric.to_items, self.metric.to_normal)
            to_items, to_normal = (replace(chain, steps=chain.steps[1:]) for chain in chains)
            return replace(self, metric=Metric(to_items, to_normal))
        theta = np.linspace(-4, 4, 201)
        own, _ = self.item_theta(Metric().before(step).to_items.inverse(theta))
        orders = np.maximum((2 * self.k + 1) // step.trim().degree(), 1)
        full, exact = np.zeros((len(self), orders.max() // 2 * 2 + 2)), []
        for row, coefficients, order in zip(full, self.coefficients, orders, strict=True):
            logits = Polynomial(np.r_[0, coefficients])(own)
            found = Polynomial.fit(theta, logits, order).convert()
            row[: len(found)] = found.coef
            exact.append(np.allclose(found(theta), logits, rtol=1e-3, atol=1e-2))
        if not all(exact):
            raise SpecError(
                f"no FMP item becomes {listing(np.array(self.names)[~np.array(exact)])} under this "
                "tvec: the inverse of a curved polynomial is no polynomial. Check the tvec, or "
                "approximate its inverse with rescale()."
            )
        parameters = Parameters(self.names, self.xi + full[:, :1], full[:, 1:], self.c, self.d)
        return type(self)(*parameters.checked())
