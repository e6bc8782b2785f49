"""Checks against data drawn from the fitted model, with the same answers missing.

The predictive checks are of total scores and item pairs (Sinharay, Johnson and Stern, 2006).

Parallel analysis asks how many eigenvalues of the items' correlations stand out. Horn's (1965)
reference is chance, here the answers shuffled within each item. Items that differ in difficulty
give a large sample spurious components above it, so a component beyond the fitted traits must also
pass data drawn from the model, as in Drasgow and Lissak (1983).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtr

from irtmagic.diagnostics.context import ADAPTIVE, WHY_ADAPTIVE, DiagnosticContext
from irtmagic.diagnostics.significance import (
    FEWEST_IN_A_PAIR,
    LEVEL,
    correlations,
    discoveries,
    pair_sums,
    ratio,
)
from irtmagic.errors import SpecError
from irtmagic.integration.groups import AnyPatterns, group_of, pooled
from irtmagic.model.curves import Curves, categories_at
from irtmagic.model.items import Items
from irtmagic.threads import parallel

MOST_ITEMS = 500
MOST_CELLS = 1_000_000  # persons x items; larger data are sampled
SHAPE, COUNTS, PAIRS = "total score", "persons by total score", "pair correlation"
WORDS = {SHAPE: ("higher", "lower"), COUNTS: ("more", "fewer"), PAIRS: ("higher", "lower")}
SPARE_COMPONENTS = 9  # shown beyond the fitted traits


def sampled_scores(grouped: AnyPatterns, seed: int, wanted: str) -> tuple[np.ndarray, np.ndarray]:
    """The scores (item, person) and groups of those who answered, or of a sample of them."""
    patterns = pooled(grouped)
    items = patterns.scores.shape[1]
    if items > MOST_ITEMS:
        raise SpecError(
            f"the limit for {wanted} is {MOST_ITEMS} items, and the fit has {items:,}. "
            "Use .item_fit() and .local_dependence()."
        )
    persons = np.flatnonzero(patterns.scores.max(axis=1)[patterns.of_person] >= 0)
    if len(persons) > MOST_CELLS // items:
        persons = np.random.default_rng(seed).choice(persons, MOST_CELLS // items, replace=False)
    scores = patterns.scores[patterns.of_person[persons]]
    return np.ascontiguousarray(scores.T), group_of(grouped)[persons]


def replicate(
    items: Items, answered: np.ndarray, group: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The scores (item, person) of new persons in each `group`, with -1 where not `answered`."""
    theta = rng.standard_normal((items.dimensions, answered.shape[1]), dtype=np.float32)
    uniform, scores = (
        rng.random(answered.shape, dtype=np.float32),
        np.empty(answered.shape, np.int8),
    )
    rows = np.arange(len(items.slopes)).reshape(-1, len(answered))
    for number, own in enumerate(rows):
        theirs = group == number if len(rows) > 1 else slice(None)
        curves = Curves(items[own].astype(np.float32), theta[:, theirs])
        scores[:, theirs] = categories_at(curves, uniform[:, theirs])
    return np.where(answered, scores, np.int8(-1))


def replicated(
    context: DiagnosticContext,
    scores: np.ndarray,
    group: np.ndarray,
    statistic: Callable[[np.ndarray], np.ndarray],
    count: int,
    seed: int,
) -> np.ndarray:
    """The `statistic` of `count` replicates: each from its own draw, or all from the maximum."""
    draws, answered = list(context.solution.estimates.draws(count)[0]), scores >= 0

    def one(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number, 1])
        return statistic(replicate(draws[number % len(draws)], answered, group, rng)).astype(
            np.float32
        )

    return np.stack(list(parallel(one, range(count))))


def score_correlations(scores: np.ndarray) -> np.ndarray:
    """The correlations (item, item) of `scores` (item, person); 0 where there is none."""
    return np.nan_to_num(correlations(pair_sums(scores.astype(np.float32), scores >= 0, 1)))


def pair_name(first: str, second: str) -> str:
    return f"{first} with {second}"


def predictive_checks(context: DiagnosticContext, replicates: int, seed: int) -> pd.DataFrame:
    scores, group = sampled_scores(context.patterns, seed, "predictive checks")
    answered = (scores >= 0).astype(np.float32)
    top = int(((pooled(context.patterns).categories - 1) @ answered).max())
    pairs = np.nonzero(np.triu(answered @ answered.T >= FEWEST_IN_A_PAIR, 1))

    def statistics(scores: np.ndarray) -> np.ndarray:
        totals = np.maximum(scores, 0).sum(axis=0)
        mean, sd = totals.mean(), totals.std()
        shape = mean, sd, np.mean((totals - mean) ** 3) / max(sd**3, 1e-9)
        counts = np.bincount(totals, minlength=top + 1)
        return np.concatenate([shape, counts, score_correlations(scores)[pairs]])

    observed = statistics(scores)
    drawn = replicated(context, scores, group, statistics, replicates, seed)
    names = context.names
    rows = [(SHAPE, name) for name in ("mean", "SD", "skewness")]
    rows += [(COUNTS, str(total)) for total in range(top + 1)]
    rows += [(PAIRS, pair_name(names[j], names[k])) for j, k in zip(*pairs, strict=True)]
    # The replicates' own tails are too short for so many checks, so a t curve extends them.
    z = ratio(observed - drawn.mean(axis=0), drawn.std(axis=0, ddof=1))
    counts = slice(3, top + 4)
    roots = np.sqrt(drawn[:, counts] + 3 / 8)  # a count's root is near normal, with an SD of 1/2
    z[counts] = np.sqrt(observed[counts] + 3 / 8) - roots.mean(axis=0)
    z[counts] /= np.maximum(roots.std(axis=0), 0.5)
    p = 2 * stdtr(replicates - 1, -np.abs(z) / np.sqrt(1 + 1 / replicates))
    flag = [
        f"{WORDS[check][bool(below)]} than the model predicts" if found else ""
        for (check, _), below, found in zip(rows, z < 0, discoveries(p), strict=True)
    ]
    lower, upper = np.quantile(drawn, [0.025, 0.975], axis=0)
    columns = {"observed": observed, "expected": drawn.mean(axis=0, dtype=float)}
    columns |= {"lower": lower, "upper": upper, "p": p, "flag": flag}
    table = pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows, names=["check", "of"]))
    if context.adaptive:  # replicates would need the rule that chose each person's items
        table[["expected", "lower", "upper", "p"]], table["flag"] = np.nan, ADAPTIVE
    table.attrs["persons"] = scores.shape[1]
    return table


def parallel_analysis(context: DiagnosticContext, replicates: int, seed: int) -> pd.DataFrame:
    if context.adaptive:
        raise SpecError(f"parallel analysis does not hold here: {WHY_ADAPTIVE}")
    scores, group = sampled_scores(context.patterns, seed, "parallel analysis")
    traits = context.solution.items.dimensions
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
    drawn = replicated(context, scores, group, eigenvalues, replicates, seed)
    model = np.quantile(drawn, 1 - LEVEL, axis=0)
    beyond = np.arange(len(observed)) >= traits
    retained = np.logical_and.accumulate((observed > chance) & ~(beyond & (observed <= model)))
    flag = np.where(retained & beyond, "a dimension that the model does not explain", "")
    columns = {"eigenvalue": observed, "chance": chance, "model": model, "retained": retained}
    index = pd.RangeIndex(1, len(observed) + 1, name="component")
    table = pd.DataFrame(columns | {"flag": flag}, index)
    table.attrs["persons"] = scores.shape[1]
    return table
