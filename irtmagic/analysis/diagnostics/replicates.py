"""Data like the observed, drawn from the fitted model with the same answers missing."""

from collections.abc import Callable

import numpy as np

from irtmagic.analysis.diagnostics.pairs import correlations, pair_sums
from irtmagic.analysis.diagnostics.subject import Subject
from irtmagic.errors import SpecError
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.threads import parallel
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items
from irtmagic.models.simulation import categories_at

MOST_ITEMS = 500
MOST_CELLS = 1_000_000  # persons x items; larger data are sampled


def sampled_scores(patterns: Patterns, seed: int, wanted: str) -> np.ndarray:
    """The scores (item, person) of those who answered, or of a random sample if they are many."""
    items = patterns.scores.shape[1]
    if items > MOST_ITEMS:
        raise SpecError(
            f"the limit for {wanted} is {MOST_ITEMS} items, and the fit has {items:,}. "
            "Use .item_fit() and .local_dependence()."
        )
    rows = patterns.of_person[patterns.scores.max(axis=1)[patterns.of_person] >= 0]
    if len(rows) > MOST_CELLS // items:
        rows = np.random.default_rng(seed).choice(rows, MOST_CELLS // items, replace=False)
    return np.ascontiguousarray(patterns.scores[rows].T)


def replicate(items: Items, answered: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New persons' scores (item, person), with -1 where not `answered`."""
    theta = rng.standard_normal((items.dimensions, answered.shape[1]), dtype=np.float32)
    uniform = rng.random(answered.shape, dtype=np.float32)
    scores = categories_at(Curves(items.astype(np.float32), theta), uniform)
    return np.where(answered, scores, np.int8(-1))


def replicated(
    subject: Subject,
    scores: np.ndarray,
    statistic: Callable[[np.ndarray], np.ndarray],
    count: int,
    seed: int,
) -> np.ndarray:
    """The `statistic` of `count` replicates: each from its own draw, or all from the maximum."""
    draws, answered = list(subject.solution.draws(count)[0]), scores >= 0

    def one(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number, 1])
        return statistic(replicate(draws[number % len(draws)], answered, rng)).astype(np.float32)

    return np.stack(list(parallel(one, range(count))))


def score_correlations(scores: np.ndarray) -> np.ndarray:
    """The correlations (item, item) of `scores` (item, person); 0 where there is none."""
    return np.nan_to_num(correlations(pair_sums(scores.astype(np.float32), scores >= 0, 1)))
