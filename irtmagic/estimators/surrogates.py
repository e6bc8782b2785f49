"""Stand-ins for theta, for fixed-effects fits."""

import numpy as np
from scipy.special import ndtri

from irtmagic.estimators.patterns import Patterns


def surrogates(patterns: Patterns) -> np.ndarray:
    """Each person's normal score on the first principal component; NaN with no answers.

    A missing response counts as the item's mean, and a person's component is scaled up by the
    share of it that their items carry, so that answering few items does not mean being average.
    """
    answered, counts = patterns.scores >= 0, patterns.counts
    totals = patterns.totals
    centred = (patterns.scores - np.arange(len(totals)) @ totals / totals.sum(axis=0)) * answered
    axis = np.linalg.eigh(centred.T @ (centred * counts[:, None])).eigenvectors[:, -1]
    share = answered @ axis**2
    component = centred @ axis * np.sign(axis.sum()) / np.where(share > 0, share, np.nan)
    values, tie = np.unique(component.round(10), return_inverse=True)
    tied = np.bincount(tie, counts) * ~np.isnan(values)
    ranks = np.where(np.isnan(values), np.nan, np.cumsum(tied) - (tied - 1) / 2)
    return ndtri(ranks / (tied.sum() + 1))[tie][patterns.of_person]
