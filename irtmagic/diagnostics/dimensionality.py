"""Horn's (1965) parallel analysis of polychoric correlations, which needs no fitted model.

Pearson's correlations of ordered answers would find a dimension for items of like difficulty.
"""

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyval
from scipy.linalg import eigh
from scipy.special import ndtri
from scipy.stats import norm

from irtmagic.diagnostics.significance import FEWEST_IN_A_PAIR, LEVEL, correlations, pair_sums
from irtmagic.integration.patterns import Patterns
from irtmagic.threads import add_up, one_blas_thread

COMPONENTS = 20
REPLICATES = 100  # and fewer for a long test, whose eigenvalues vary less
MOST_SHUFFLED = 200_000  # responses; chance correlations of more follow from the root of persons
TERMS = 40  # of the series, which is then exact to 0.001 up to the largest correlation
LARGEST = 0.95
FILLING_ROUNDS = 30


class Polychoric:
    """Turns the correlations of these items' scores into those of the normal responses behind them.

    The first is a power series in the second, whose terms follow from the thresholds (Pearson,
    1900). Solving it gives a binary pair's tetrachoric correlation, and a moment estimate of an
    ordered pair's polychoric one.
    """

    def __init__(self, totals: np.ndarray) -> None:
        shares, scores = totals / totals.sum(axis=0), np.arange(len(totals))
        thresholds = ndtri(shares.cumsum(axis=0)[:-1].clip(1e-12, 1 - 1e-12))
        hermite = [np.zeros_like(thresholds), norm.pdf(thresholds)]  # normalised, times the density
        for n in range(1, TERMS):
            hermite.append((thresholds * hermite[-1] - (n - 1) ** 0.5 * hermite[-2]) / n**0.5)
        variances = scores**2 @ shares - (scores @ shares) ** 2
        self.terms = np.sum(hermite[1:], axis=1) / np.sqrt(np.outer(range(1, TERMS + 1), variances))

    def __call__(self, pearson: np.ndarray) -> np.ndarray:
        first, second = np.nonzero(np.triu(~np.isnan(pearson), 1))
        series, wanted = self.terms[:, first] * self.terms[:, second], pearson[first, second]
        low, width = np.full(len(first), -LARGEST), LARGEST
        for _ in range(16):  # by bisection, since the series can be nearly flat
            middle = low + width
            low = np.where(middle * polyval(middle, series, tensor=False) < wanted, middle, low)
            width /= 2
        found = np.where(np.eye(len(pearson)), 1, np.nan)
        found[first, second] = found[second, first] = low + width
        return found


@one_blas_thread()
def parallel_analysis(patterns: Patterns, weights: np.ndarray | None) -> pd.DataFrame:
    """The leading eigenvalues, and what each would reach by ``chance`` 1 time in 20.

    Answers are shuffled among those who gave them, so chance has the data's gaps and weights.
    """
    polychoric, rng = Polychoric(patterns.totals), np.random.default_rng(0)
    scores, most = patterns.scores[patterns.of_person], min(COMPONENTS, len(patterns.categories))
    weights = np.ones(len(scores)) if weights is None else weights
    observed = polychoric(_pearson(scores, weights))
    kept = rng.permutation(len(scores))[: max(MOST_SHUFFLED // patterns.longest, 2000)]
    sample, chance = scores[kept], []
    answered = [np.flatnonzero(column >= 0) for column in sample.T]
    for _ in range(REPLICATES if len(answered) <= 100 else REPLICATES // 5):
        for column, rows in zip(sample.T, answered, strict=True):
            column[rows] = rng.permutation(column[rows])
        found = polychoric(_pearson(sample, weights[kept]) * np.sqrt(len(kept) / len(scores)))
        chance.append(np.linalg.eigvalsh(np.nan_to_num(found))[::-1][:most])
    columns = {
        "eigenvalue": [_eigenvalue(observed, number) for number in range(most)],
        "chance": np.quantile(chance, 1 - LEVEL, axis=0),
    }
    table = pd.DataFrame(columns, pd.RangeIndex(1, most + 1, name="traits"))
    return table.assign(retained=(table["eigenvalue"] > table["chance"]).cummin())


def _pearson(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each pair of items, among the persons who answered both; NaN if they are too few."""
    parts = (slice(start, start + 20_000) for start in range(0, len(scores), 20_000))
    (sums,) = add_up(
        (pair_sums(scores[rows].T.astype(float), scores[rows].T >= 0, weights[rows]),)
        for rows in parts
    )
    return np.where(sums[0] >= min(FEWEST_IN_A_PAIR, sums[0].max()), correlations(sums), np.nan)


def _eigenvalue(matrix: np.ndarray, number: int) -> float:
    """Eigenvalue `number` from 0, with any unknown correlation as the factors before it imply.

    Zeros there would make each booklet look like a dimension.
    """
    unknown, filled, size = np.isnan(matrix), np.nan_to_num(matrix), len(matrix)
    open_cells = unknown | np.eye(size, dtype=bool)  # with the communalities
    for _ in range(FILLING_ROUNDS if number and unknown.any() else 0):
        sizes, axes = eigh(filled, subset_by_index=(size - number, size - 1))
        filled = np.where(open_cells, ((axes * sizes) @ axes.T).clip(-1, 1), matrix)
    return float(np.linalg.eigvalsh(np.where(unknown, filled, matrix))[-1 - number])
