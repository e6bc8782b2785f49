"""Parallel analysis: how many eigenvalues of the items' correlations stand out.

Horn's (1965) reference is chance, here the answers shuffled within each item. Items that differ
in difficulty give a large sample spurious components above it, so a component beyond the fitted
traits must also pass data drawn from the model, as in Drasgow and Lissak (1983).
"""

import numpy as np
import pandas as pd

from irtmagic.analysis.diagnostics.replicates import replicated, sampled_scores, score_correlations
from irtmagic.analysis.diagnostics.significance import LEVEL
from irtmagic.analysis.diagnostics.subject import WHY_ADAPTIVE, Subject
from irtmagic.errors import SpecError
from irtmagic.estimators.threads import parallel

SPARE_COMPONENTS = 9  # shown beyond the fitted traits


def parallel_analysis(subject: Subject, replicates: int, seed: int) -> pd.DataFrame:
    if subject.adaptive:
        raise SpecError(f"parallel analysis does not hold here: {WHY_ADAPTIVE}")
    scores = sampled_scores(subject.patterns, seed, "parallel analysis")
    traits = subject.solution.items.dimensions
    places = [np.flatnonzero(row >= 0) for row in scores]

    def eigenvalues(scores: np.ndarray) -> np.ndarray:
        return np.linalg.eigvalsh(score_correlations(scores))[::-1][: traits + SPARE_COMPONENTS]

    def shuffled(number: int) -> np.ndarray:
        rng, mixed = np.random.default_rng([seed, number, 2]), scores.copy()
        for row, answered in zip(mixed, places, strict=True):
            row[answered] = rng.permutation(row[answered])
        return eigenvalues(mixed)

    observed = eigenvalues(scores)
    chance = np.quantile(list(parallel(shuffled, range(replicates))), 1 - LEVEL, axis=0)
    drawn = replicated(subject, scores, eigenvalues, replicates, seed)
    model = np.quantile(drawn, 1 - LEVEL, axis=0)
    beyond = np.arange(len(observed)) >= traits
    retained = np.logical_and.accumulate((observed > chance) & ~(beyond & (observed <= model)))
    flag = np.where(retained & beyond, "a dimension that the model does not explain", "")
    columns = {"eigenvalue": observed, "chance": chance, "model": model, "retained": retained}
    index = pd.RangeIndex(1, len(observed) + 1, name="component")
    table = pd.DataFrame(columns | {"flag": flag}, index)
    table.attrs["persons"] = scores.shape[1]
    return table
