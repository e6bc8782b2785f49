"""One trait's items with known parameters: their curves and their changes of metric."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from irtmagic.data.new_persons import coding_of_scores
from irtmagic.errors import DataError, SpecError, listing, suggestion
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import generator, item_names, numbers
from irtmagic.model.curves import Curves, draw_categories
from irtmagic.model.estimates import Estimates
from irtmagic.model.families import family_named
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.links import ADJACENT
from irtmagic.model.metric import THETA, Metric, read_tvec
from irtmagic.model.model import FMP, Model
from irtmagic.model.polynomials import degrees, greek_parameters
from irtmagic.scoring.calibration import Calibration
from irtmagic.spec import QSpec

type Selection = str | int | slice | Collection[str | int] | np.ndarray  # as in ``bank[which]``
type NamesLike = Sequence[str | int] | np.ndarray | pd.Index | pd.Series  # in the items' order
type SeedLike = int | np.random.SeedSequence | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    """The numerical part of `ItemBank`: a calibration of one trait, in the FMP model's notation.

    `maxncat` is one more than the number of `bmat`'s columns that are intercepts.
    """

    calibration: Calibration
    maxncat: int

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        xi: np.ndarray,
        coefficients: np.ndarray,
        asymptotes: np.ndarray,
        families: Sequence[str] | None = None,
        metric: Metric = THETA,
    ) -> Self:
        """Build a bank from arrays, with no checks. To have yours checked, use `from_bmat`.

        Parameters
        ----------
        names : tuple of str
            The items' names.
        xi : ndarray (item, step)
            The intercepts; NaN after an item's last.
        coefficients : ndarray (item, degree)
            The polynomials' coefficients b1, b2, ...
        asymptotes : ndarray (item, 2)
            The lower and the upper.
        families : list of str, optional
            Each item's family; by default "gpcm".
        metric : Metric
            Another bank's `metric`; by default theta itself.

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.of(bank.names, bank.xi, bank.coefficients, bank.asymptotes)
        """
        categories = 1 + (~np.isnan(xi)).sum(axis=1)
        bounded = (asymptotes != (0, 1)).any(axis=1).tolist()
        types = replace(
            ItemTypes.of(categories),
            families=tuple(families or ["gpcm"] * len(names)),
            k=(coefficients.shape[1] // 2,) * len(names),
            asymptotes=tuple("cd" if each else "" for each in bounded),
        )
        model = Model(QSpec(names, ("theta",), np.ones((len(names), 1))), types, FMP)
        values = {"a": np.ones((len(names), 1)), "xi": xi[:, : categories.max() - 1]}
        values |= {"b": coefficients, "c": asymptotes[:, :1], "d": asymptotes[:, 1:]}
        estimates = Estimates(model, model.parameters(values))
        calibration = Calibration(estimates, coding_of_scores(names, categories), metric)
        return cls(calibration, xi.shape[1] + 1)

    @classmethod
    def of_items(cls, items: Items, model: Model) -> Self:
        """Build the bank of a fitted model of one trait. This is what `Fit.bank` calls.

        Parameters
        ----------
        items : Items
            The estimates.
        model : Model
            The model that they belong to.

        Returns
        -------
        ItemBank
            The items, on the fit's metric.

        Examples
        --------
        >>> irt.ItemBank.of_items(fit.solution.items, fit.solution.model)
        """
        names = np.array(model.spec.items, dtype=object)
        if items.dimensions != 1:
            raise SpecError(f"an item bank has one trait, and this fit has {items.dimensions}.")
        if (unordered := model.items_where("unordered") & (model.categories > 2)).any():
            raise SpecError(
                f"an item bank holds binary and ordered items, and {listing(names[unordered])} "
                "are nominal. To score other persons, use fit.scores(new_data)."
            )
        if (falling := items.slopes[:, 0] < 0).any():
            raise SpecError(
                f"the slope is negative for {listing(names[falling])}, and a bank's "
                "items rise with the trait. Fit again with reverse= for them, or without them."
            )
        xi = np.where(items.thresholds > UNUSED / 2, np.nan, -items.thresholds)
        ends = np.tile([0.0, 1.0], (len(xi), 1)) if items.asymptotes is None else items.asymptotes
        families = []
        for name, count in zip(model.types.families, model.types.categories, strict=True):
            link = family_named(name).link
            families.append(
                "gpcm" if link == ADJACENT or (link.is_logistic and count == 2) else name
            )
        return cls.of(model.spec.items, xi, items.coefficients, ends, families)

    def with_metric(self, metric: Metric) -> Self:
        """Replace the bank's `metric`. To change it by a polynomial, use `transform`.

        Parameters
        ----------
        metric : Metric
            Another bank's `metric`.

        Returns
        -------
        ItemBank
            The same items on that metric.

        Examples
        --------
        >>> bank.with_metric(bank.transform([0.5, 1.2]).metric)
        """
        return replace(self, calibration=replace(self.calibration, metric=metric))

    @property
    def metric(self) -> Metric:
        """How the bank's scale maps to the items' original theta, and to the default prior."""
        return self.calibration.metric

    @property
    def names(self) -> tuple[str, ...]:
        """The items' names."""
        return self.calibration.estimates.model.spec.items

    @property
    def families(self) -> tuple[str, ...]:
        """Each item's family: "graded", or "gpcm" for a binary or a partial credit item."""
        return self.calibration.estimates.model.types.families

    @property
    def engine_items(self) -> Items:
        """The items as `Curves` takes them, before any change of `metric`."""
        return self.calibration.estimates.items

    @cached_property
    def xi(self) -> np.ndarray:
        """The intercepts (item, maxncat - 1) before any change of metric; NaN where absent."""
        thresholds = self.engine_items.thresholds
        more = [(0, 0), (0, self.maxncat - 1 - thresholds.shape[1])]
        xi = np.where(thresholds < UNUSED, -thresholds, np.nan)
        return _read_only(np.pad(xi, more, constant_values=np.nan))

    @cached_property
    def coefficients(self) -> np.ndarray:
        """b1, b2, ... (item, degree) before any change of metric; `bmat` has them after it."""
        return _read_only(self.engine_items.coefficients)

    @cached_property
    def asymptotes(self) -> np.ndarray:
        """The lower and the upper asymptotes, as (item, 2)."""
        ends = self.engine_items.asymptotes
        return _read_only(np.tile([0.0, 1.0], (len(self), 1)) if ends is None else ends.copy())

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, which: Selection) -> Self:
        """Select some of the items.

        Parameters
        ----------
        which : str, int, slice, list or mask
            Names, or positions from 0. A slice that ends in a name includes that item.

        Returns
        -------
        ItemBank
            Those items, in the order given.

        Examples
        --------
        >>> bank[:5]
        >>> bank[bank.k == 0]
        """
        if isinstance(which, slice):
            ends = (which.start, which.stop)
            start, stop = (self._place(end) if isinstance(end, str) else end for end in ends)
            stop = stop + 1 if isinstance(which.stop, str) else stop
            places = list(range(len(self))[start : stop : which.step])
        else:
            which = [which] if np.ndim(which) == 0 else list(cast(Collection, which))
            if len(which) == len(self) and np.array(which).dtype == bool:
                which = np.flatnonzero(which)
            places = [self._place(each) for each in which]
        names = item_names([self.names[place] for place in places], len(places))
        xi, coefficients = self.xi[places], self.coefficients[places]
        return self.of(
            names,
            xi[:, : self.categories[places].max() - 1],
            coefficients[:, : degrees(coefficients).max()],
            self.asymptotes[places],
            [self.families[place] for place in places],
            self.metric,
        )

    def __iter__(self) -> Iterator[Self]:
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

    def renamed(self, names: NamesLike) -> Self:
        """Give the items other names.

        Parameters
        ----------
        names : list of str
            A different name for each item, in order.

        Returns
        -------
        ItemBank
            The same items under those names.

        Examples
        --------
        >>> bank[:2].renamed(["first", "second"])
        """
        parts = self.xi, self.coefficients, self.asymptotes, self.families, self.metric
        return self.of(item_names(names, len(self)), *parts)

    @property
    def categories(self) -> np.ndarray:
        """The number of categories of each item."""
        return self.calibration.estimates.model.categories.copy()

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
        """Whether any item has a lower asymptote above 0, or an upper one below 1."""
        return bool((self.asymptotes != (0, 1)).any())

    @property
    def bmat(self) -> np.ndarray:
        """flexmet's matrix: a row per item of xi1, xi2, ... (NaN if absent) and b1, b2, ...

        It cannot hold graded items, for which see `to_frame`.
        """
        self.require_partial_credit()
        return np.hstack(self.bmat_parts)

    def require_partial_credit(self) -> None:
        """Raise a `SpecError` unless every item is binary or of the partial credit kind.

        Every reader of a bmat would take a graded item for a partial credit one.

        Examples
        --------
        >>> bank.require_partial_credit()
        """
        if others := [n for n, f in zip(self.names, self.families, strict=True) if f != "gpcm"]:
            raise SpecError(
                f"a bmat holds binary and partial credit items, and {listing(others)} would be "
                "misread as such. See .to_frame() for their parameters."
            )

    @property
    def bmat_parts(self) -> list[np.ndarray]:
        """The intercepts and the coefficients, on the bank's metric."""
        if self._expanded is None:
            raise SpecError(
                f"multiplied out to degree {2 * self.k.max() + 1}, these items would lose their "
                "curves to rounding. The bank's own curves and scores are unaffected. For "
                "coefficients, change the metric with a lower k."
            )
        return np.split(self._expanded.copy(), [self.maxncat - 1], axis=1)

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
            written = Bank.of(self.names, xi, coefficients, self.asymptotes, self.families)
            span = self.metric.span()
            if not np.allclose(written.expected_score(span), self.expected_score(span), atol=1e-3):
                return None
        return np.c_[xi, coefficients]

    @property
    def greek(self) -> dict[str, np.ndarray]:
        """The arguments of `from_greek`: xi, omega, alpha and tau, each with a row per item."""
        self.require_partial_credit()
        xi, coefficients = self.bmat_parts
        omega, alpha, tau = map(np.array, zip(*map(greek_parameters, coefficients), strict=True))
        return {"xi": xi, "omega": omega, "alpha": alpha, "tau": tau}

    def _along(self, theta: Any, read: Callable[[Curves, np.ndarray], np.ndarray]) -> np.ndarray:
        return self.metric.along(self.engine_items, _points(theta), read)

    def probabilities(self, theta: ArrayLike) -> np.ndarray:
        """Compute the probability of each category of each item.

        Parameters
        ----------
        theta : float or array (theta,)
            Values of the trait, on the bank's metric.

        Returns
        -------
        ndarray (theta, item, category)
            The probabilities; 0 for a category that an item lacks.

        Examples
        --------
        >>> bank.probabilities([-1, 0, 1])
        """
        exists = np.arange(self.categories.max())[:, None] < self.categories
        return self._along(theta, lambda curves, _: curves.probabilities * exists[..., None])

    def expected_score(self, theta: ArrayLike) -> np.ndarray:
        """Compute each item's expected score: for a binary item, the probability of a 1.

        Parameters
        ----------
        theta : float or array (theta,)
            Values of the trait, on the bank's metric.

        Returns
        -------
        ndarray (theta, item)
            The expected scores. Their sum over items is the test characteristic curve.

        Examples
        --------
        >>> bank.expected_score([-1, 0, 1]).sum(axis=1)
        """
        scores = np.arange(self.categories.max())
        return self._along(theta, lambda curves, _: np.tensordot(scores, curves.probabilities, 1))

    def information(self, theta: ArrayLike) -> np.ndarray:
        """Compute each item's Fisher information, on the bank's metric.

        Parameters
        ----------
        theta : float or array (theta,)
            Values of the trait, on the bank's metric.

        Returns
        -------
        ndarray (theta, item)
            The information. Its sum over items is the test information.

        Examples
        --------
        >>> bank.information([-1, 0, 1]).sum(axis=1)
        """
        return self.metric.information(self.engine_items, _points(theta))

    def simulate(self, theta: ArrayLike, seed: SeedLike = None) -> pd.DataFrame:
        """Draw random responses from persons with known traits.

        Parameters
        ----------
        theta : float, array (person,) or Series
            The persons' traits, on the bank's metric. A Series gives its index to the result.
        seed : int or numpy.random.Generator, optional
            By default, each call gives other responses.

        Returns
        -------
        DataFrame
            Scores 0..C-1, with a row for each person and a column for each item.

        Examples
        --------
        >>> bank.simulate([-1, 0, 1], seed=1)
        """
        random = generator(seed)
        drawn = self._along(theta, lambda curves, _: draw_categories(curves, random))
        scores = np.minimum(drawn, self.categories - 1)
        index = theta.index if isinstance(theta, pd.Series) else None
        return pd.DataFrame(scores, index, list(self.names))

    def transform(self, tvec: ArrayLike) -> Self:
        """Put the bank on the metric theta*, where theta = t0 + t1 theta* + t2 theta*^2 + ...

        Parameters
        ----------
        tvec : array
            The coefficients t0, t1, ... of a rising polynomial of odd degree.

        Returns
        -------
        ItemBank
            The same items on theta*. The default prior goes along, so the new bank describes the
            same population.

        Examples
        --------
        >>> t_scores = bank.transform([-5, 0.1])  # theta* has mean 50 and SD 10
        """
        return self.with_metric(self.metric.before(read_tvec(tvec)))

    def inverse_transform(self, tvec: ArrayLike) -> Self:
        """Undo `transform`.

        Parameters
        ----------
        tvec : array
            The coefficients t0, t1, ... of a rising polynomial of odd degree.

        Returns
        -------
        ItemBank
            The bank that ``transform(tvec)`` turns into this one. It is an error if there is none,
            which can happen when the polynomial is not linear.

        Examples
        --------
        >>> bank.transform([0.5, 1.2]).inverse_transform([0.5, 1.2])
        """
        step, steps = read_tvec(tvec), self.metric.to_items.steps
        if steps and steps[0] == step and self.metric.to_normal.steps[:1] == (step,):
            chains = (self.metric.to_items, self.metric.to_normal)
            to_items, to_normal = (replace(chain, steps=chain.steps[1:]) for chain in chains)
            return self.with_metric(Metric(to_items, to_normal))
        theta = np.linspace(-4, 4, 201)
        own, _ = self.metric.item_theta(
            self.engine_items, Metric().before(step).to_items.inverse(theta)
        )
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
        return self.of(*parameters.checked(), self.families)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _points(theta: Any) -> np.ndarray:
    theta = np.atleast_1d(numbers(theta, "theta"))
    if theta.size != len(theta) or np.isnan(theta).any():
        raise DataError("theta must be one number or a list of numbers, with none missing.")
    return theta.ravel()
