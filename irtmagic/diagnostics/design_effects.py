"""Chi-square tests under sampling weights and clusters (Rao and Scott, 1984).

Such a statistic is the squared length of a sum over persons. Under a design it is distributed as a
weighted sum of chi-squares, whose weights are the design effects of its directions. Their mean and
spread are estimated from each cluster's, or each person's, part in the sum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from irtmagic.estimation.design import Design
from irtmagic.integration.groups import AnyPatterns

HELD_NUMBERS = 2**22
FEWEST_SAMPLED = 1000  # units, from which the spread is estimated
SAMPLED_WORK = 1e9  # units x squared length


class DesignEffect(NamedTuple):
    """Of a statistic's directions. The defaults are those of a simple random sample."""

    mean: Any = 1.0
    spread: Any = 1.0  # their mean square over their squared mean

    def corrected(self, statistic: Any, df: Any) -> Any:
        """The chi-square on the same `df` that is as far out as `statistic` is under the design.

        Satterthwaite's chi-square, on `df` / `spread`, is carried over by its cube root.
        """
        variance = 2 / (9 * df)
        deviation = np.cbrt(statistic / (self.mean * df)) - 1 + variance * self.spread
        return df * np.maximum(1 - variance + deviation / np.sqrt(self.spread), 0) ** 3


class Units:
    """The sampled units of a `design`, and beside them those of a simple random sample."""

    def __init__(self, design: Design, patterns: AnyPatterns) -> None:
        self.kish = design.kish
        self.members = [each.members(patterns) for each in (design, design.simple)]

    def effect(
        self, sums: Callable[[csr_array], Any], free: int, absorbed: np.ndarray
    ) -> DesignEffect:
        """The design effect of the squared length of a sum over persons.

        `sums` gives each unit's part (unit, element) from its weights (unit, pattern). So many
        directions are `free`, and of those the estimates take up the orthonormal ones `absorbed`
        (element, direction).
        """
        (total, shape), (simple, usual) = (_moments(m, sums, absorbed) for m in self.members)
        if not min(total, simple) > 0:
            return DesignEffect(self.kish)
        # Unequal weights make that yardstick noisy, so it gives way to its known expectation.
        simple += (free - absorbed.shape[1] - simple) * (1 - 1 / self.kish)
        return DesignEffect(total / simple, shape / usual if min(shape, usual) > 0 else 1.0)


def _moments(
    members: csr_array, sums: Callable[[csr_array], Any], absorbed: np.ndarray
) -> tuple[float, float]:
    """The sum of the units' squared lengths, and the relative variance of the rest of a statistic.

    The rest is the products of different units. Leaving out a unit's product with itself keeps the
    estimate unbiased where there are more elements than units.
    """
    size, count = len(absorbed), members.shape[0]
    lengths = np.zeros(count)
    for rows in np.array_split(
        np.arange(count), min(1 + members.nnz * size // HELD_NUMBERS, count)
    ):
        own = sums(members[rows])
        lengths[rows] = (own * own).sum(axis=1) - ((own @ absorbed) ** 2).sum(axis=1)
    rows, most = np.flatnonzero(lengths > 0), max(int(SAMPLED_WORK / size**2), FEWEST_SAMPLED)
    if not len(rows):
        return 0.0, 0.0
    if len(rows) > most:
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    parts = np.array_split(rows, min(1 + members[rows].nnz * size // HELD_NUMBERS, len(rows)))
    found = (sums(members[part]) for part in parts)
    own = np.vstack([each.toarray() if issparse(each) else each for each in found], dtype=float)
    own -= own @ absorbed @ absorbed.T
    products = own @ own.T if len(own) < size else own.T @ own
    others = (products**2).sum() - (lengths[rows] ** 2).sum()
    return float(lengths.sum()), float(others / lengths[rows].sum() ** 2)
