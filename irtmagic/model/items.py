"""Item parameters in the one form that every estimator and analysis works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.links import ADJACENT, LinkFunction
from irtmagic.model.tilt import Tilt

ARRAYS = ("slopes", "thresholds", "polynomial", "asymptotes", "weights")
UNUSED = 1e30
"""The threshold of a category that an item does not have."""


@dataclass(frozen=True)
class Items:
    """Items whose step x is ``weights[x] * polynomial(slopes @ theta) - thresholds[x]``.

    The entries of theta are independent and standard normal: the slopes of correlated traits are
    multiplied by the correlation's Cholesky factor. Leading axes, such as draws, are allowed.

    Attributes
    ----------
    slopes : (item, trait)
    thresholds : (item, category - 1)
    polynomial : (item, degree), optional
        Coefficients of the powers 1, 2, ... Without them the predictor is the composite itself.
    asymptotes : (item, 2), optional
        Lower and upper; 0 and 1 for an item with more than two categories.
    link : LinkFunction
        What turns the steps into probabilities.
    weights : (item, category - 1), optional
        By default 1. A nominal item's are the differences of its scoring coefficients.
    tilt : Tilt, optional
        How the distribution of theta departs from the standard normal. It is not `packed`.
    support : (item, trait), optional
        The slopes that the model does not hold at zero, if that may let traits be integrated apart.
    """

    slopes: Array
    thresholds: Array
    polynomial: Array | None = None
    asymptotes: Array | None = None
    link: LinkFunction = ADJACENT
    weights: Array | None = None
    tilt: Tilt | None = None
    support: np.ndarray | None = None

    @property
    def dimensions(self) -> int:
        return int(self.slopes.shape[-1])

    @property
    def is_linear(self) -> bool:
        """Whether a pattern bears on the traits only through its scores times the slopes."""
        return self.link.is_linear and len(self._parts()) == 2

    @property
    def coefficients(self) -> Array:
        """Of one-trait items: those (item, degree) of the predictor, as a polynomial in theta."""
        polynomial = np.ones_like(self.slopes) if self.polynomial is None else self.polynomial
        return polynomial * self.slopes ** np.arange(1, polynomial.shape[-1] + 1)

    @property
    def scoring(self) -> np.ndarray:
        """The scoring coefficients (item, category), with the first category's at 0."""
        weights = np.ones_like(self.thresholds) if self.weights is None else self.weights
        return np.insert(weights, 0, 0, axis=-1).cumsum(axis=-1)

    def _parts(self) -> dict[str, Array]:
        named = {name: getattr(self, name) for name in ARRAYS}
        return {name: part for name, part in named.items() if part is not None}

    def packed(self) -> Array:
        """All parameters side by side, as (item, parameter). Gradients have this layout too."""
        return namespace(self.thresholds).concat(list(self._parts().values()), axis=-1)

    def unpacked(self, packed: Array) -> Items:
        """Items of this layout with the values of `packed`."""
        parts = self._parts()
        ends = np.cumsum([part.shape[-1] for part in parts.values()])
        pieces = namespace(packed).split(packed, ends[:-1], axis=-1)
        return replace(self, **dict(zip(parts, pieces, strict=True)))

    def __getitem__(self, index: Array) -> Items:
        """Index the first axis: the draws if there are any, or else the items."""
        parts = {name: part[index] for name, part in self._parts().items()}
        if self.slopes.ndim == 2:
            return replace(self._of_items(index), **parts)
        return replace(self, tilt=self.tilt and self.tilt.at(self.tilt.parameters[index]), **parts)

    def _of_items(self, rows: Array) -> Items:
        """With the link and the support of these `rows`."""
        support = None if self.support is None else self.support[rows]
        return replace(self, link=self.link.of_items(rows), support=support)

    def __iter__(self) -> Iterator[Items]:
        return (self[index] for index in range(len(self.slopes)))

    def along_own_direction(self) -> Items:
        """One-trait items: each on the standard normal combination of traits that it measures."""
        if self.dimensions == 1:
            return self
        lengths = np.linalg.norm(self.slopes, axis=-1, keepdims=True)
        return replace(self, slopes=lengths, support=None)

    def shifted(self, centre: Array) -> Items:
        """The same items, for composites that are `centre` (..., item, 1) higher."""
        polynomial, constant = self.polynomial, centre
        if polynomial is not None:
            terms = [0, *(polynomial[..., n : n + 1] for n in range(polynomial.shape[-1]))]
            for lowest in range(len(terms) - 1):  # Horner's scheme, once for each power
                for power in reversed(range(lowest, len(terms) - 1)):
                    terms[power] = terms[power] + centre * terms[power + 1]
            constant, *higher = namespace(centre).broadcast_arrays(*terms)
            polynomial = namespace(centre).concat(higher, axis=-1)
        shift = constant if self.weights is None else constant * self.weights
        return replace(self, thresholds=self.thresholds - shift, polynomial=polynomial)

    def in_rows(self) -> Items:
        """From (..., group, item) to a row for each group and item."""
        *lead, groups, count, _ = self.slopes.shape
        parts = {n: p.reshape(*lead, groups * count, p.shape[-1]) for n, p in self._parts().items()}
        return replace(self._of_items(np.tile(np.arange(count), groups)), **parts)

    def rows(self, rows: np.ndarray, categories: int | None = None) -> Items:
        """Some of the items, under any leading axes, with the steps of so many `categories`."""
        steps = slice(categories and categories - 1)
        parts = {
            name: part[..., rows, steps if name in ("thresholds", "weights") else slice(None)]
            for name, part in self._parts().items()
        }
        return replace(self._of_items(rows), **parts)

    def in_group(self, group: int) -> Items:
        """With the tilt of this `group` alone."""
        return replace(self, tilt=self.tilt.of_group(group)) if self.tilt else self

    def astype(self, dtype: type) -> Items:
        return self.unpacked(self.packed().astype(dtype))
