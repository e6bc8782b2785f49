"""Start values for linear items, and the stand-ins for theta of a fixed-effects fit."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.given_start import coordinates_near
from irtmagic.estimation.mode import ROUGH_ANSWERS, approach, rough_mode
from irtmagic.integration.groups import AnyPatterns, within
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.integration.structure import structure_of
from irtmagic.model.default_priors import WIDE_PRIORS
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import Items
from irtmagic.model.model import FMP, Model
from irtmagic.progress import Tick
from irtmagic.spec import parse_prior

SMALLEST_SLOPE = 0.2  # of a start that must rise
RANDOM_STARTS = 5
OWN_ITEMS = 3  # that measure no other trait; where each trait has them, one start will do
CLEAR_SLOPE = 0.3
SCALING_ROUNDS = 15
REST_VALIDITY = 0.85  # the rough correlation of a rest score with its trait


def linear_start(
    mapping: CoordinateMap, patterns: AnyPatterns, tick: Tick, thorough: bool = True
) -> np.ndarray:
    """Coordinates near the highest mode of a model with k = 0.

    Slopes start from the items' correlations. Where those can mislead, or if `thorough` where
    several maxima are likely, other starts compete.
    """
    guesses = _guesses(mapping.model, within(patterns), tick, thorough)
    if len(guesses) == 1:
        return coordinates_near(mapping, guesses[0])
    sample = patterns.thinned(2 * ROUGH_ANSWERS)
    chain = ChainRule(mapping, jacobian=mapping.model.penalised)

    def height(coordinates: np.ndarray) -> float:
        point = mapping.at(coordinates)
        values = choose_quadratures(point.items, sample, 1).log_likelihoods(point.items, sample)
        return values @ sample.counts + point.log_prior.sum()

    modes = (rough_mode(chain, sample, coordinates_near(mapping, g), tick) for g in guesses)
    first = next(modes)
    return first if _has_clear_testlets(mapping, first) else max([first, *modes], key=height)


def _has_clear_testlets(mapping: CoordinateMap, coordinates: np.ndarray) -> bool:
    """Whether this is a testlet model with no weak slope.

    Such a model has rival maxima where a general trait turns into a specific one, or where a
    specific one fades. Either leaves some slopes near zero, or below.
    """
    model = mapping.model
    structure = None if model.support is None else structure_of(model.support)
    if not (structure and len(structure.general)):
        return False
    return bool(mapping.values(coordinates)["a"][..., model.q].min() > CLEAR_SLOPE)


def _guesses(model: Model, patterns: Patterns, tick: Tick, thorough: bool) -> list[Items]:
    q, first = model.q, factor_start(model, patterns)
    slopes = first.slopes
    positive = model.notation == FMP or any(low >= 0 for (low, _), _ in model.supports["a"])
    doubtful = (slopes[q] < SMALLEST_SLOPE).any()
    guesses = [] if positive and doubtful else [first]
    if doubtful and patterns.gapped and not model.groups:
        guesses.append(_equal_slopes(model, patterns, first, tick))
    elif doubtful and (positive or (slopes < 0).any()):
        guesses.append(replace(first, slopes=q * np.maximum(slopes, SMALLEST_SLOPE)))
    if thorough and q.shape[1] > 1 and q[q.sum(axis=1) == 1].sum(axis=0).min() < OWN_ITEMS:
        places = np.ix_(*map(np.argsort, content_order(q, patterns)))
        size = np.linalg.norm(slopes, axis=1, keepdims=True) / np.sqrt(q.sum(axis=1, keepdims=True))
        for shares in np.random.default_rng(0).normal(0.8, 0.6, (RANDOM_STARTS, *q.shape)):
            drawn = q * size * (np.abs(shares) if positive else shares)[places]
            guesses.append(replace(first, slopes=drawn))
    return guesses


def _equal_slopes(model: Model, patterns: Patterns, first: Items, tick: Tick) -> Items:
    """Slopes held near one typical value, and the thresholds that go with them.

    Where abler persons got harder items, every item seems of middling difficulty, and sound items
    correlate negatively. Free slopes would follow those correlations to a false maximum.
    """
    slope = 1.2 if model.needs_order.any() else 0.6 / float(np.median(patterns.correlations.sds))
    priors = {"a": parse_prior(f"Normal({slope}, 0.02)"), "b": WIDE_PRIORS["b"]}
    families = tuple(np.where(model.needs_order, model.types.families, "gpcm").tolist())
    types = replace(ItemTypes.of(model.categories), families=families)
    spec = replace(model.spec, correlated=(), modifiers=())
    held = CoordinateMap(Model(spec, types, priors=priors))
    start = coordinates_near(held, replace(first, slopes=slope * model.q))
    found = held.items(approach(ChainRule(held), patterns, start, tick))
    return replace(found, weights=first.weights)


def leading_loadings(correlations: np.ndarray) -> np.ndarray:
    """Loadings on the first common factor, turned so that most items load positively."""
    reduced, last = correlations.copy(), len(correlations) - 1
    np.fill_diagonal(reduced, 0.25)
    (size,), axes = eigh(reduced, subset_by_index=(last, last), check_finite=False)
    axis = axes[:, 0]
    for _ in range(3):  # the communalities change the axis little, so a power step follows each
        np.fill_diagonal(reduced, np.clip(size * axis**2, 1e-6, 0.8))
        size = np.linalg.norm(pulled := reduced @ axis)
        axis = pulled / size
    loadings = axis * np.sqrt(max(size, 0.01))
    return loadings * (-1 if (np.sign(loadings).sum() or loadings.sum()) < 0 else 1)


def content_order(q: np.ndarray, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Orders of the items and of the traits (widest first) that do not depend on the user's."""
    strength = np.abs(patterns.correlations.matrix).sum(axis=0).round(3)
    items = np.lexsort([strength, *patterns.totals])
    return items, np.lexsort([*q[items], -q.sum(axis=0)])


def factor_start(model: Model, patterns: Patterns) -> Items:
    """Items from one factor a trait, each from what the wider traits leave."""
    q, residual = model.q, patterns.correlations.matrix
    loadings = np.zeros(q.shape)
    for trait in content_order(q, patterns)[1]:
        members = q[:, trait]
        found = leading_loadings(residual[np.ix_(members, members)])
        # No slope starts at zero, where a trait with nothing left to explain has a saddle.
        loadings[members, trait] = np.where(np.abs(found) < 0.1, 0.1, found)
        share = 1 if members.all() else 1 / q.sum(axis=1)
        residual = residual - np.outer(loadings[:, trait] * share, loadings[:, trait])
    items = items_with(loadings, model, patterns)
    return _with_unordered(items, model, patterns) if _unordered(model).any() else items


def principal_axes(correlations: np.ndarray, count: int) -> np.ndarray:
    """Loadings (item, trait) on so many common factors, after a few rounds of iteration."""
    reduced, communalities = correlations.copy(), np.full(len(correlations), 0.25)
    for _ in range(4):
        np.fill_diagonal(reduced, communalities)
        sizes, axes = eigh(reduced, subset_by_index=(len(reduced) - count, len(reduced) - 1))
        loadings = (axes * np.sqrt(np.maximum(sizes, 0.05)))[:, ::-1]
        communalities = np.minimum((loadings**2).sum(axis=1), 0.8)
    return loadings


def items_with(loadings: np.ndarray, model: Model, patterns: Patterns) -> Items:
    """Ordered items whose scores have about these `loadings` (item, trait), and these totals."""
    spread = patterns.correlations.sds
    unique = np.maximum(1 - (loadings**2).sum(axis=1), 0.3)
    counts = patterns.totals + 0.5
    thresholds = -np.diff(np.log(counts), axis=0)
    if (cumulative := model.needs_order).any():  # whose slopes are as a binary item's
        below = np.cumsum(counts, axis=0)
        thresholds = np.where(cumulative, np.log(below[:-1] / (below[-1] - below[:-1])), thresholds)
        spread = np.where(cumulative, 0.5, spread)
    slopes = np.clip(loadings / (spread * np.sqrt(unique))[:, None], -2.5, 2.5)
    return Items(slopes, thresholds.T * np.sqrt(1 + (slopes**2).sum(axis=1, keepdims=True) / 3))


def _unordered(model: Model) -> np.ndarray:
    return model.items_where("unordered") & (model.categories > 2)


def _with_unordered(items: Items, model: Model, patterns: Patterns) -> Items:
    """Unordered items start from a discriminant analysis of their categories."""
    locations, own = category_locations(model.q, patterns), _unordered(model)[:, None]
    shares = (patterns.totals / patterns.answers).T
    within = np.maximum(1 - (shares * locations**2).sum(axis=1, keepdims=True), 0.3)
    intercepts = np.log(patterns.totals.T + 0.5) - locations**2 / (2 * within)
    return Items(
        np.where(own, model.q / np.sqrt(model.q.sum(axis=1, keepdims=True)), items.slopes),
        np.where(own, -np.diff(intercepts), items.thresholds),
        weights=np.where(own, np.diff(locations) / within, 1),
    )


def category_locations(q: np.ndarray, patterns: Patterns) -> np.ndarray:
    """Roughly the mean trait (item, category) of those who chose each category.

    This is reciprocal averaging, from the categories' numbers. Persons are placed by the rest of
    their answers to the item's traits.
    """
    sample = patterns.thinned(2 * ROUGH_ANSWERS)
    chosen, rows = sample.scores.astype(int), np.arange(len(q))
    persons, totals = (chosen >= 0) * sample.counts[:, None], sample.totals.T
    answers = np.maximum(persons.sum(axis=0), 1)
    cells = (rows * sample.width + np.maximum(chosen, 0)).ravel()
    numbers = np.arange(sample.width)
    locations = numbers - (totals @ numbers / answers)[:, None]
    for _ in range(SCALING_ROUNDS):
        own = np.where(chosen >= 0, locations[rows, chosen], 0)
        rest = own @ q @ q.T - own * q.sum(axis=1)
        rest -= (persons * rest).sum(axis=0) / answers
        rest /= np.sqrt((persons * rest**2).sum(axis=0) / answers + 1e-12)
        sums = np.bincount(cells, (persons * rest).ravel(), totals.size).reshape(totals.shape)
        # Two imagined persons at the centre steady a rare category, and averaging stops a cycle.
        locations = (locations + sums / (totals + 2) / REST_VALIDITY) / 2
    return locations


def with_extremes(model: Model, patterns: Patterns) -> Model:
    """`model`, knowing which categories of its unordered items lie at the ends of the trait.

    The first and the last will do if they span half of the item's range. Two that lay close
    together would give the item a slope near zero, and its other categories endless coefficients.
    """
    own = _unordered(model) & (~model.fixed.members if model.fixed else True)
    if not own.any():
        return model
    exists = np.arange(patterns.width) < model.categories[:, None]
    locations = np.where(exists, category_locations(model.q, patterns), np.nan)
    low, high = np.nanargmin(locations, axis=1), np.nanargmax(locations, axis=1)
    rows, last = np.arange(len(own)), model.categories - 1
    span = locations[rows, high] - locations[rows, low]
    moved = own & (locations[rows, last] - locations[:, 0] < span / 2)
    lowest, highest = (
        tuple(np.where(moved, *pair).tolist())
        for pair in ((low, model.types.lowest), (high, model.types.highest))
    )
    return replace(model, types=replace(model.types, lowest=lowest, highest=highest))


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
