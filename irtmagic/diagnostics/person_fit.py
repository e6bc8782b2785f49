"""Person fit: lz (Drasgow, Levine and Williams, 1985) and Snijders's (2001) lz*.

An estimate of the traits follows the answers, which shrinks lz towards zero. lz* removes from
each answer's log-probability the part that the traits' score function explains.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from irtmagic.diagnostics.context import trait_estimates
from irtmagic.diagnostics.significance import discoveries, ratio, unskewed
from irtmagic.integration.groups import AnyPatterns, by_group, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import parallel

SPARE_ANSWERS = 3  # beyond one a trait; with fewer, nothing is left to judge


def person_fit(items: Items, patterns: AnyPatterns, index: pd.Index) -> pd.DataFrame:
    found = np.hstack([_by_pattern(*own) for own in by_group(items, patterns)])
    lz, corrected, skewness = found[:, patterns.of_person]
    answered = (pooled(patterns).scores >= 0).sum(axis=1)[pooled(patterns).of_person]
    corrected[answered < items.dimensions + SPARE_ANSWERS] = np.nan
    p = ndtr(unskewed(corrected, skewness))
    words = ["", "answers are unlikely at any trait level", "too few answers to judge"]
    flag = np.array(words, dtype=object)[discoveries(p) + 2 * np.isnan(p)]
    columns = {"answered": answered, "lz": lz, "lz_star": corrected, "p": p, "flag": flag}
    return pd.DataFrame(columns, index)


def _by_pattern(items: Items, patterns: Patterns) -> np.ndarray:
    theta = trait_estimates(items, patterns)
    parts = parallel(
        lambda rows: _statistics(items, theta[rows], patterns.one_hot(rows).swapaxes(1, 2)),
        patterns.chunks(patterns.scores.shape[1] * patterns.width),
    )
    return np.hstack(list(parts))


def _statistics(items: Items, theta: np.ndarray, given: np.ndarray) -> np.ndarray:
    """lz, lz* and the skewness of lz*, for answers `given` as (category, item, person)."""
    curves, slopes = Curves(items, theta.T), items.slopes
    chances = curves.probabilities * given.any(axis=0)
    logs = np.maximum(curves.log_probabilities, -500)
    logs = logs - (chances * logs).sum(axis=0)
    gradients = np.stack([curves.composite_gradient(one) for one in curves.one_of_each()])
    outer = (slopes[:, :, None] * slopes[:, None, :]).reshape(len(slopes), -1)
    information = ((chances * gradients**2).sum(axis=0).T @ outer).reshape(*theta.shape, -1)
    covariance = (chances * gradients * logs).sum(axis=0).T @ slopes
    ridge = 1e-9 * np.eye(items.dimensions)  # for a trait on which the person answered nothing
    explained = np.linalg.solve(information + ridge, covariance[..., None])[..., 0]
    remainder = logs - gradients * (slopes @ explained.T)

    def total(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=(0, 1))

    squares = chances * remainder**2
    spread = np.sqrt(total(squares))
    lz = ratio(total(given * logs), np.sqrt(total(chances * logs**2)))
    corrected = ratio(total(given * remainder), spread)
    return np.stack([lz, corrected, ratio(total(squares * remainder), spread**3)])
