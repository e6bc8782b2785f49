"""Reasons to refuse a model before fitting it."""

from collections.abc import Sequence

import numpy as np

from irtmagic.errors import DataError, SpecError, listing
from irtmagic.integration.groups import AnyPatterns, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.structure import structure_of
from irtmagic.model.identification import why_unidentified
from irtmagic.model.model import Model
from irtmagic.spec.qmatrix import MOST_ENTANGLED

MOST_PARAMETERS = 6000  # the information matrix and the mass matrix are dense
MOST_REDUCED = 3  # dimensions that are left of an integral over very many traits
REPEATING = 0.97  # a correlation; items with slopes of 4 reach about 0.85
FEWEST_TELLING = 20  # answers outside an item's commonest category; fewer can agree by chance


def require_size(model: Model, fewest_items: int = 2) -> None:
    if model.size > MOST_PARAMETERS:
        raise SpecError(
            f"this model has {model.size:,} parameters, and the limit is {MOST_PARAMETERS:,}. "
            "Fit fewer items at a time, or give each item fewer traits."
        )
    if model.population.traits > MOST_ENTANGLED:
        structure = None if model.support is None else structure_of(model.support)
        if model.regression or not structure or structure.dimensions > MOST_REDUCED:
            raise SpecError(
                f"a model with over {MOST_ENTANGLED} traits must be a testlet model or the like: "
                "no covariates, a few general traits, and others that share no item or correlation."
            )
    if len(model.q) < fewest_items:
        raise DataError(
            f"this fit needs at least {fewest_items} items that vary, and there "
            f"{'is one' if len(model.q) == 1 else f'are {len(model.q)}'}."
        )


def why_undetermined(model: Model, grouped: AnyPatterns) -> str | None:
    """Why these data cannot determine the model: as `why_unidentified`, or for want of overlap."""
    spec, patterns = model.spec, pooled(grouped)
    if (reason := why_unidentified(model)) or not (len(patterns) and spec.correlated):
        return reason
    reached = np.array([(patterns.scores[:, members] >= 0).any(axis=1) for members in model.q.T])
    for first, second in spec.correlated:
        if not (reached[first] & reached[second]).any():
            both = listing([spec.traits[first], spec.traits[second]])
            return f"nobody answered items of both {both}. Leave those two uncorrelated"
    return None


def require_distinct(names: Sequence[str], patterns: Patterns) -> None:
    """Refuse an item that repeats another: the pair would pass for a nearly perfect measure."""
    for pair in np.argwhere(np.triu(np.abs(patterns.correlations.matrix) > 0.8, 1)):
        scores = patterns.scores[:, pair]
        both = (scores >= 0).all(axis=1)
        scores, counts = scores[both], patterns.counts[both]
        rarer = min(counts.sum() - np.bincount(column, counts).max() for column in scores.T)
        if rarer < FEWEST_TELLING:
            continue
        (first, shared), (_, second) = np.cov(scores.T, aweights=counts)
        if shared**2 > REPEATING**2 * first * second:
            repeated, copy = (names[item] for item in pair.tolist())
            raise DataError(
                f"'{copy}' repeats '{repeated}': their answers correlate "
                f"{shared / np.sqrt(first * second):.2f}. Counted twice, one answer would make the "
                "test look more reliable than it is. Leave one of them out with items=."
            )
