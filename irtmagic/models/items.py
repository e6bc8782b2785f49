"""Item parameters in the one form that every estimator and analysis works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from irtmagic.models.arrays import Array, namespace

ARRAYS = ("slopes", "thresholds", "polynomial", "asymptotes")
UNUSED = 1e30
"""The threshold of a category that an item does not have."""


@dataclass(frozen=True)
class Items:
    """Items whose step c is ``polynomial(slopes @ theta) - thresholds[c]``.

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
    graded : bool
        Whether a step is the log-odds of its category or more, and not against the one below.
    """

    slopes: Array
    thresholds: Array
    polynomial: Array | None = None
    asymptotes: Array | None = None
    graded: bool = False

    @property
    def dimensions(self) -> int:
        return int(self.slopes.shape[-1])

    @property
    def straight(self) -> bool:
        """Whether the log-odds of any two categories are linear in the traits."""
        cumulative = self.graded and self.thresholds.shape[-1] > 1
        return self.polynomial is None and self.asymptotes is None and not cumulative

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
        return replace(self, **{name: part[index] for name, part in self._parts().items()})

    def __iter__(self) -> Iterator[Items]:
        return (self[index] for index in range(len(self.slopes)))

    def along_own_direction(self) -> Items:
        """One-trait items: each on the standard normal combination of traits that it measures."""
        if self.dimensions == 1:
            return self
        return replace(self, slopes=np.linalg.norm(self.slopes, axis=-1, keepdims=True))

    def astype(self, dtype: type) -> Items:
        return self.unpacked(self.packed().astype(dtype))
