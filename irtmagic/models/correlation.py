"""Correlation matrices in which only chosen pairs of traits may correlate."""

from collections.abc import Sequence

import numpy as np

from irtmagic.models.arrays import Array, namespace

Pairs = Sequence[tuple[int, int]]


def correlation_factor(coordinates: Array, pairs: Pairs, traits: int) -> Array:
    """Map one real number a pair, as (..., pair), to a Cholesky factor (..., trait, trait).

    Every positive definite correlation matrix with zeros outside `pairs` is reached once.
    """
    xp = namespace(coordinates)
    place = np.zeros((len(pairs), traits, traits), dtype=np.float32)
    for number, (first, second) in enumerate(pairs):
        place[number, second, first] = 1
    free = place.any(axis=0)
    identity = np.eye(traits, dtype=np.float32)
    rows = identity + xp.tensordot(xp.sinh(coordinates), place, axes=1)
    linked = np.linalg.matrix_power(free | free.T | (identity > 0), traits)
    # A fixed pair between traits that are linked through others needs the entry that makes
    # their rows orthogonal. Rows are completed from the top and the left.
    for second, first in zip(*np.nonzero(np.tril(linked & ~free, -1)), strict=True):
        entry = -(rows[..., second, :] * rows[..., first, :]).sum(axis=-1)
        rows = rows + entry[..., None, None] * np.outer(identity[second], identity[first])
    return rows / xp.sqrt((rows**2).sum(axis=-1, keepdims=True))


def correlation_log_density(
    coordinates: Array, factor: Array, pairs: Pairs, concentration: float
) -> tuple[Array, Array]:
    """The LKJ log density of the correlations, up to a constant, and the map's log-Jacobian."""
    xp = namespace(coordinates)
    diagonal = xp.log(xp.linalg.diagonal(factor))
    partners = np.bincount(np.ravel(pairs).astype(int), minlength=factor.shape[-1])
    jacobian = ((partners + 2) * diagonal).sum(axis=-1) + xp.log(xp.cosh(coordinates)).sum(axis=-1)
    return 2 * (concentration - 1) * diagonal.sum(axis=-1), jacobian
