"""Reasons to refuse a model before fitting it."""

from collections.abc import Sequence

import numpy as np

from irtmagic.errors import DataError, SpecError, listing
from irtmagic.estimators.patterns import Patterns
from irtmagic.models.model import Model
from irtmagic.models.qmodel import QModel
from irtmagic.spec import QSpec

MOST_PARAMETERS = 6000  # the information matrix and the sampler's metric are dense
REPEATING = 0.97  # a correlation; items with slopes of 4 reach about 0.85
FEWEST_TELLING = 20  # answers outside an item's commonest category; fewer can agree by chance


def require_size(model: Model, fewest_items: int = 2) -> None:
    if model.size > MOST_PARAMETERS:
        raise SpecError(
            f"this model has {model.size:,} parameters, and the limit is {MOST_PARAMETERS:,}. "
            "Fit fewer items at a time, or give each item fewer traits."
        )
    if len(model.free) < fewest_items:
        raise DataError(
            f"this fit needs at least {fewest_items} items that vary, and there "
            f"{'is one' if len(model.free) == 1 else f'are {len(model.free)}'}."
        )


def why_unidentified(spec: QSpec, tied: bool = False) -> str | None:
    """Why no data could determine this model's slopes and correlations, if none could.

    The slopes are `tied` if each trait has one for all its items.

    The test is that of factor analysis: the items' covariances must fix the parameters near a
    generic point. What else the responses tell of them is too faint to estimate from.
    """
    for group in spec.exchangeable:
        return (
            f"the traits {listing(spec.traits[t] for t in group)} have the same items, so every "
            "rotation of them fits equally well. Give each an item that the others lack"
        )
    undetermined = _undetermined_traits(spec, tied)
    for trait in undetermined:
        if (count := spec.matrix[:, trait].sum()) < 3:
            return (
                f"the trait '{spec.traits[trait]}' has only {count} item{'s' * int(count > 1)}, "
                "too few to determine its slopes. Give it at least three, or remove it"
            )
    if undetermined:
        return (
            f"the slopes on {listing(spec.traits[t] for t in undetermined)} can change together "
            "without changing the fit. Give these traits items of their own"
            + ", or let fewer of them correlate"
            * bool(spec.correlated)
        )
    return None


def why_undetermined(model: QModel, patterns: Patterns) -> str | None:
    """Why these data cannot determine the model: as `why_unidentified`, or for want of overlap."""
    spec = model.spec
    if (reason := why_unidentified(spec, model.tied)) or not (len(patterns) and spec.correlated):
        return reason
    reached = np.array(
        [(patterns.scores[:, members] >= 0).any(axis=1) for members in spec.matrix.T]
    )
    for first, second in spec.correlated:
        if not (reached[first] & reached[second]).any():
            both = listing([spec.traits[first], spec.traits[second]])
            return f"nobody answered items of both {both}. Leave those two uncorrelated"
    return None


def _undetermined_traits(spec: QSpec, tied: bool) -> list[int]:
    q = spec.matrix
    if q.shape[1] == 1:
        return [] if len(q) >= 3 - tied else [0]
    rng = np.random.default_rng(0)
    first, second = np.reshape(spec.correlated, (-1, 2)).astype(int).T
    slopes, correlation = (
        q * rng.uniform(0.5, 1.5, q.shape[1:] if tied else q.shape),
        np.eye(q.shape[1]),
    )
    correlation[first, second] = correlation[second, first] = rng.uniform(0.1, 0.6, len(first))
    # Random quadratic forms of the covariances off the diagonal stand in for all item pairs.
    item, trait = np.nonzero(q)
    u = rng.normal(size=(len(item) + len(first) + 20, len(q)))
    loadings, sums = slopes @ correlation, u @ slopes
    by_slope = u[:, item] * ((u @ loadings)[:, trait] - u[:, item] * loadings[item, trait])
    by_pair = sums[:, first] * sums[:, second] - u**2 @ (slopes[:, first] * slopes[:, second])
    if tied:
        by_slope, trait = by_slope @ np.eye(q.shape[1])[trait], np.arange(q.shape[1])
    _, sizes, directions = np.linalg.svd(np.hstack([by_slope, by_pair]), full_matrices=False)
    loose = (directions[sizes < 1e-10 * max(sizes[0], 1)] ** 2).sum(axis=0) > 1e-8
    return sorted(set(trait[loose[: len(trait)]].tolist()))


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
