"""The way to the mode of a Q-matrix model."""

from dataclasses import replace

import numpy as np

from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Tick
from irtmagic.estimators.fmp_search import Search
from irtmagic.estimators.mode import ROUGH_ANSWERS, approach, choose_rule, find_mode, rough_mode
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.results import Estimate
from irtmagic.estimators.starts import SMALLEST_SLOPE, content_order, factor_start
from irtmagic.models.default_priors import WIDE_PRIORS
from irtmagic.models.fmpmodel import FmpModel
from irtmagic.models.qmodel import Form, QModel
from irtmagic.spec import parse_prior

SMALL = 500_000  # possible responses: with one trait and fewer, a first, coarse climb saves nothing
RANDOM_STARTS = 5
OWN_ITEMS = 3  # that measure no other trait; where each trait has them, one start will do


def start_values(
    model: QModel,
    patterns: Patterns,
    tick: Tick,
    guess: tuple[np.ndarray, np.ndarray] | None = None,
    thorough: bool = True,
) -> np.ndarray:
    """Coordinates near the highest mode, or near a `guess` at the slopes and thresholds.

    Slopes start from the items' correlations. Where those can mislead, or if `thorough` where
    several maxima are likely, other starts compete. Polynomials grow a step of k at a time.
    """
    if not any(model.form.k):
        guesses = [guess] if guess else _guesses(model, patterns, tick, thorough)
        starts = [model.coordinates(*each) for each in guesses]
        if len(starts) == 1:
            return starts[0]
        sample = patterns.thinned(2 * ROUGH_ANSWERS)
        chain = ChainRule(model, jacobian=bool(model.priors))
        return _highest(model, sample, [rough_mode(chain, sample, each, tick) for each in starts])
    given, guess = guess, guess or factor_start(model.q, patterns, model.graded)
    if (guess[0] > 0).all() and (start := _from_fmp(model, patterns, tick)) is not None:
        return start
    k = tuple(min(each, max(model.form.k) - 1) for each in model.form.k)
    lower = QModel(
        model.spec, model.categories, model.priors, replace(model.form, k=k), model.width
    )
    start = start_values(lower, patterns, tick, given, thorough)
    known = rough_mode(ChainRule(lower), patterns, start, tick)
    starts = [carried(known, lower, model, model.coordinates(*guess, lean)) for lean in (-1, 1)]
    found = [rough_mode(ChainRule(model), patterns, start, tick) for start in starts]
    if not model.bends.greek:  # the lower k itself, so that a higher one cannot end below it
        found.append(carried(known, lower, model, np.full(model.size, 1e-4)))
    return _highest(model, patterns, found)


def _guesses(
    model: QModel, patterns: Patterns, tick: Tick, thorough: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    q, (slopes, thresholds) = model.q, factor_start(model.q, patterns, model.graded)
    rising, positive = q * np.maximum(slopes, SMALLEST_SLOPE), model.support("a")[0] >= 0
    doubtful = (slopes[q] < SMALLEST_SLOPE).any()
    guesses = [] if positive and doubtful else [(slopes, thresholds)]
    if doubtful and patterns.gapped:
        guesses.append(equal_slopes(model, patterns, tick))
    elif doubtful and (positive or (slopes < 0).any()):
        guesses.append((rising, thresholds))
    if thorough and model.traits > 1 and q[q.sum(axis=1) == 1].sum(axis=0).min() < OWN_ITEMS:
        places = np.ix_(*map(np.argsort, content_order(q, patterns)))
        size = np.linalg.norm(slopes, axis=1, keepdims=True) / np.sqrt(q.sum(axis=1, keepdims=True))
        for shares in np.random.default_rng(0).normal(0.8, 0.6, (RANDOM_STARTS, *q.shape)):
            guesses.append(
                (q * size * (np.abs(shares) if positive else shares)[places], thresholds)
            )
    return guesses


def equal_slopes(model: QModel, patterns: Patterns, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
    """Slopes held near one typical value, and the thresholds that go with them.

    Where abler persons got harder items, every item seems of middling difficulty, and sound items
    correlate negatively. Free slopes would follow those correlations to a false maximum.
    """
    slope = 1.2 if model.graded else 0.6 / float(np.median(patterns.correlations.sds))
    priors = {"a": parse_prior(f"Normal({slope}, 0.02)"), "b": WIDE_PRIORS["b"]}
    form = Form("graded" if model.graded else "gpcm", model.form.k)
    held = QModel(replace(model.spec, correlated=()), model.categories, priors, form)
    start = held.coordinates(slope * model.q, factor_start(model.q, patterns, model.graded)[1])
    values = held.point(approach(ChainRule(held), patterns, start, tick)).values
    return values["a"], values["b"]


def _highest(model: QModel, patterns: Patterns, found: list[np.ndarray]) -> np.ndarray:
    def height(coordinates: np.ndarray) -> float:
        point = model.point(coordinates)
        items = model.items(point.values)
        values = choose_rule(items, patterns, 1).log_likelihoods(items, patterns)
        return values @ patterns.counts + model.log_prior(point).sum()

    return max(found, key=height)


def _from_fmp(model: QModel, patterns: Patterns, tick: Tick) -> np.ndarray | None:
    """The FMP maximum, if this is that model: of several close maxima, both report the same."""
    if model.traits > 1 or model.priors or model.tied or model.graded:
        return None
    k, search = np.array(model.form.k), Search(patterns, None, tick)
    twin = FmpModel(model.spec.items, k, model.categories, {}, "c" * int(model.guessing.any()))
    cells, _ = twin.split(search.finished(search.grown(search.lines(twin), k)).coordinates)
    xi, lower, _, scale, pairs = np.split(cells, twin.first + np.array([-2, -1, 0, 1]), axis=1)
    slopes = scale**2
    if slopes.min() < 0.02:  # a curve that is flat at zero has no slope to measure its bends by
        return None
    pairs = pairs / scale / slopes ** (np.arange(pairs.shape[1]) // 2 + 1)
    return np.hstack([slopes, -xi, lower, pairs])[model.free]


def carried(coordinates: np.ndarray, old: QModel, new: QModel, rest: np.ndarray) -> np.ndarray:
    """The `new` model's coordinates: those it has in common with the `old`, and else the `rest`."""
    (cells, shared), target = old.split(coordinates), new.split(rest)[0]
    np.copyto(target[:, : cells.shape[1]], cells, where=old.free)
    same = old.shared == new.shared
    return np.concatenate([target[new.free], shared if same else rest[new.cells :]])


def maximum(model: QModel, patterns: Patterns, start: np.ndarray, tick: Tick) -> Estimate:
    chain = ChainRule(model)
    if model.priors:  # the Jacobian is a barrier: without it a slope that nears its bound sticks
        start = rough_mode(ChainRule(model, jacobian=True), patterns, start, tick)
    if any(model.form.k):
        start = rough_mode(chain, patterns, start, tick)
    elif model.traits > 1 or patterns.scores.size * patterns.width > SMALL:
        start = approach(chain, patterns, start, tick)
    return find_mode(chain, patterns, start, tick)
