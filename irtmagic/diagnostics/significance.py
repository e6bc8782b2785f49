"""What the tests share: the false discovery rate, sizes of misfit, and sums over item pairs."""

import numpy as np
from scipy.stats import false_discovery_control

LEVEL = 0.05
FEWEST_IN_A_PAIR = 20  # persons; a pair with fewer is not judged


def discoveries(p: np.ndarray) -> np.ndarray:
    """Which tests reject, by Benjamini and Hochberg's rule. NaN is a test that was not made."""
    found, made = np.zeros(p.shape, dtype=bool), ~np.isnan(p)
    found[made] = false_discovery_control(p[made]) <= LEVEL
    return found


def bonferroni(p: np.ndarray) -> np.ndarray:
    """Which tests reject, by Bonferroni's rule. NaN is a test that was not made."""
    return p * np.isfinite(p).sum() <= LEVEL


def dif_flags(p: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Each item's flag, for a `degree` of DIF that is 0 (slight), 1 (moderate) or 2 (large).

    Where many items have DIF, the false discovery rate lets in fair ones, which are all slight.
    So slight DIF must pass Bonferroni's rule too.
    """
    found = discoveries(p) & ((degree > 0) | bonferroni(p))
    return np.where(found, np.array(["slight DIF", "moderate DIF", "large DIF"])[degree], "")


def unskewed(z: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """The normal deviate of a skewed standard score, by Wilson and Hilferty's cube root.

    Flags rest on the far tail, which a normal curve understates for sums of rare events.
    """
    root = np.cbrt(1 + skewness * z / 2)
    return 3 * z / (root**2 + root + 1) + skewness / 6


def rmsea(excess: np.ndarray, df: np.ndarray | int, persons: np.ndarray | float) -> np.ndarray:
    """The root mean square error of approximation, from a statistic's `excess` over its `df`."""
    return np.sqrt(np.maximum(excess, 0) / (df * np.maximum(persons - 1, 1)))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The quotient, and NaN where there is next to nothing to divide by."""
    return top / np.where(bottom > 1e-9, bottom, np.nan)


def pair_sums(values: np.ndarray, answered: np.ndarray, counts: np.ndarray | float) -> np.ndarray:
    """Persons, and sums of x, x² and xy, as (4, item, item), from arrays (item, person)."""
    values = values * answered
    weighted = values * counts
    margins = np.stack([answered * counts, weighted, weighted * values], dtype=values.dtype)
    if answered.all():
        sums = margins.sum(axis=2, keepdims=True).repeat(len(values), axis=2)
    else:
        sums = margins @ answered.T.astype(values.dtype)
    return np.vstack([sums, (weighted @ values.T)[None]], dtype=float)


def correlations(sums: np.ndarray) -> np.ndarray:
    """The matrix (item, item) of `pair_sums`; NaN where either item is constant in the pair."""
    persons, total, squares, products = sums
    spread = np.maximum(persons * squares - total**2, 0)
    return ratio(persons * products - total * total.T, np.sqrt(spread * spread.T))
