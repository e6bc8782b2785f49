"""One trait's items with known parameters: what they are, their selection, and their curves."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.data import Coding
from irtmagic.errors import DataError, SpecError, suggestion
from irtmagic.linking.codes import answers_for, category_scores, score_coding
from irtmagic.model.arguments import generator, item_names, numbers
from irtmagic.model.curves import Curves, draw_categories
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.metric import THETA, Metric
from irtmagic.model.model import Model
from irtmagic.model.polynomials import degrees
from irtmagic.scoring.calibration import Calibration, coding_of
from irtmagic.scoring.known_items import EVERY_DRAW, known_items, types_at

type Selection = str | int | slice | Collection[str | int] | np.ndarray  # as in ``bank[which]``
type NamesLike = Sequence[str | int] | np.ndarray | pd.Index | pd.Series  # in the items' order
type SeedLike = int | np.random.SeedSequence | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class BankItems:
    """A calibration of one trait, whose estimates are `known_items`.

    `maxncat` is one more than the number of `bmat`'s columns that are intercepts.
    """

    calibration: Calibration
    maxncat: int

    @classmethod
    def _of(cls, calibration: Calibration) -> Self:
        return cls(calibration, int(calibration.estimates.model.categories.max()))

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        xi: np.ndarray,
        coefficients: np.ndarray,
        asymptotes: np.ndarray,
        families: Sequence[str] | None = None,
        metric: Metric = THETA,
        scoring: np.ndarray | None = None,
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
        scoring : ndarray (item, category), optional
            The scoring coefficients of the items whose family is "nominal".

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.of(bank.names, bank.xi, bank.coefficients, bank.asymptotes)
        """
        categories = 1 + (~np.isnan(xi)).sum(axis=1)
        types = replace(ItemTypes.of(categories), families=tuple(families or ["gpcm"] * len(xi)))
        slopes, weights = np.ones((len(xi), 1)), None
        if scoring is not None:  # as the family has them: 0 and the number of steps at the ends
            nominal = np.equal(types.families, "nominal")[:, None]
            places = np.arange(xi.shape[1] + 1)
            scoring = np.where(nominal, scoring, places)
            scoring = np.where(places < categories[:, None], scoring, scoring[:, :1])
            unit = np.ptp(scoring, axis=1, keepdims=True) / (categories[:, None] - 1)
            coefficients, weights = coefficients * unit, np.diff(scoring) / unit
            ends = (tuple(end(scoring, axis=1).tolist()) for end in (np.argmin, np.argmax))
            types = replace(types, lowest=next(ends), highest=next(ends))
        items = Items(
            slopes, np.nan_to_num(-xi, nan=UNUSED), coefficients, asymptotes, weights=weights
        )
        estimates = known_items(names, types, items)
        return cls(Calibration(estimates, score_coding(names, categories), metric), xi.shape[1] + 1)

    @classmethod
    def of_items(cls, items: Items, model: Model) -> Self:
        """Build the bank of a model of one trait, with none of the coding that `Fit.bank` has.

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
        if items.dimensions != 1:
            raise SpecError(f"an item bank has one trait, and this fit has {items.dimensions}.")
        names = model.spec.items
        estimates = known_items(names, model.types, items)
        return cls._of(Calibration(estimates, score_coding(names, model.categories)))

    @property
    def _draws(self) -> Items:
        """The items under every draw of a NUTS fit, or else under the one."""
        return self.calibration.estimates.draws(EVERY_DRAW)[0]

    @property
    def _types(self) -> ItemTypes:
        return self.calibration.estimates.model.types

    def _with(self, **changes: Any) -> Self:
        return replace(self, calibration=replace(self.calibration, **changes))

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
        return self._with(metric=metric)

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
        """Each item's family: "graded", "nominal", or "gpcm" if it is binary or partial credit."""
        return self._types.families

    @property
    def engine_items(self) -> Items:
        """The items as `Curves` takes them, before any change of `metric`."""
        return self.calibration.estimates.items

    @cached_property
    def xi(self) -> np.ndarray:
        """The intercepts (item, maxncat - 1) before any change of metric; NaN where absent."""
        thresholds = self.engine_items.thresholds
        more = [(0, 0), (0, self.maxncat - 1 - thresholds.shape[1])]
        xi = np.where(self._types.steps, -thresholds, np.nan)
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
        types, items = types_at([self._types], np.array(places)), self._draws.rows(np.array(places))
        coding = coding_of(self.calibration.coding, list(names))
        estimates = known_items(names, types, items)
        return self._of(replace(self.calibration, estimates=estimates, coding=coding))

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
        names, coding = item_names(names, len(self)), self.calibration.coding
        items = {new: coding["items"][old] for new, old in zip(names, self.names, strict=True)}
        renamed: Coding = {**coding, "items": items}
        return self._with(estimates=known_items(names, self._types, self._draws), coding=renamed)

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

    @cached_property
    def category_scores(self) -> np.ndarray:
        """What each category (item, category) adds to the sum score; of options, the key adds 1."""
        table = np.zeros((len(self), self.categories.max()), dtype=int)
        for row, name, count in zip(table, self.names, self.categories, strict=True):
            row[:count] = category_scores(self.calibration.coding["items"][name])
        return _read_only(table)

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
        scores = self.category_scores.T[..., None]
        return self._along(theta, lambda curves, _: (scores * curves.probabilities).sum(axis=0))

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
            A row for each person and a column for each item, in the codes that `score` reads.

        Examples
        --------
        >>> bank.simulate([-1, 0, 1], seed=1)
        """
        random = generator(seed)
        drawn = self._along(theta, lambda curves, _: draw_categories(curves, random))
        columns = zip(self.names, np.minimum(drawn, self.categories - 1).T, strict=True)
        table = pd.DataFrame(
            {n: answers_for(own, n, self.calibration.coding) for n, own in columns}
        )
        return table.set_axis(theta.index) if isinstance(theta, pd.Series) else table


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _points(theta: Any) -> np.ndarray:
    theta = np.atleast_1d(numbers(theta, "theta"))
    if theta.size != len(theta) or np.isnan(theta).any():
        raise DataError("theta must be one number or a list of numbers, with none missing.")
    return theta.ravel()
