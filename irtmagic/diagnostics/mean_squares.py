"""Infit and outfit: the mean squares of an item's residuals, which are 1 under a true model.

Each squared residual is averaged over the person's posterior, as in TAM's ``msq.itemfit``. At a
point estimate of the traits, which follows the answers, a short test's would fall below 1.
"""

import numpy as np

from irtmagic.diagnostics.context import DiagnosticContext, score_moment
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import person_quadrature
from irtmagic.model.items import Items

SMALLEST_VARIANCE = 1e-30  # of an answer that is all but certain


def mean_squares(context: DiagnosticContext) -> dict[str, np.ndarray]:
    """Outfit is the mean standardised square. Infit weights each square by its variance."""
    sums = np.zeros((4, len(context.names)))
    for part in context.parts:
        sums[:, part.items] += _sums(part.own(context.items), part.patterns)
    squares, variances, standardised, persons = sums
    return {"infit": squares / variances, "outfit": standardised / persons}


def _sums(items: Items, patterns: Patterns) -> np.ndarray:
    """Sums (4, item) over the answers: of squares, of variances, of their ratios, and of 1."""

    def work(chunk: Posterior) -> np.ndarray:
        probabilities = chunk.curves.probabilities
        squares = np.add.outer(np.arange(len(probabilities)), -score_moment(probabilities)) ** 2
        variance = np.maximum((probabilities * squares).sum(axis=0), SMALLEST_VARIANCE)
        persons = patterns.one_hot(chunk.rows) * patterns.counts[chunk.rows, None]
        tables = squares, variance[None], squares / variance
        return np.stack([(persons * chunk.mean(table)).sum(axis=(0, 1)) for table in tables])

    sums = sum(person_quadrature(items, patterns).each(items, patterns, work), np.zeros(1))
    return np.vstack([sums, patterns.answers])
