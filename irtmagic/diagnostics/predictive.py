"""Checks against data drawn from the fitted model, with the same answers missing.

The predictive checks are of total scores and item pairs (Sinharay, Johnson and Stern, 2006).

Parallel analysis asks how many eigenvalues of the items' correlations stand out. Horn's (1965)
reference is chance, here the answers shuffled within each item. Items that differ in difficulty
give a large sample spurious components above it, so a component beyond the fitted traits must also
pass data drawn from the model, as in Drasgow and Lissak (1983).

Under weights or clusters the statistics are weighted, and the replicates vary as much as the
design makes the data vary. That is measured by nudging the weight of each sampled unit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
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
from irtmagic.estimation.design import Design
from irtmagic.integration.groups import covariates_of, group_of, pooled
from irtmagic.model.curves import Curves, categories_at
from irtmagic.model.items import Items
from irtmagic.threads import parallel

MOST_ITEMS = 500
MOST_CELLS = 1_000_000  # persons x items; larger data are sampled
SHAPE, COUNTS, PAIRS = "total score", "persons by total score", "pair correlation"
WORDS = {SHAPE: ("higher", "lower"), COUNTS: ("more", "fewer"), PAIRS: ("higher", "lower")}
SPARE_COMPONENTS = 9  # shown beyond the fitted traits
NUDGE = 0.1  # the change of a weight by which a statistic's variance is measured

type Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of scores and weights


class Persons(NamedTuple):
    """Those who answered, or a sample of them."""

    scores: np.ndarray  # (item, person)
    group: np.ndarray
    covariates: np.ndarray  # (term, person)
    design: Design | None

    @property
    def weights(self) -> np.ndarray:
        given = self.design.each_weight if self.design else np.ones(len(self.group))
        return given.astype(np.float32)

    def design_effects(self, statistic: Statistic, count: int, seed: int) -> np.ndarray | float:
        """How much more each element of `statistic` varies than the weights alone would make it.

        That much is already in replicates, which keep the weights but draw the persons anew.
        """
        if not self.design:
            return 1.0
        weights, observed = self.weights, statistic(self.scores, self.weights)

        def variance(design: Design) -> np.ndarray:
            def one(number: int) -> np.ndarray:
                signs = np.random.default_rng([seed, number, 3]).choice([-1, 1], design.units)
                nudged = weights + NUDGE * signs[design.unit_of_person] * design.each_weight
                nudged *= len(nudged) / nudged.sum()
                return (statistic(self.scores, nudged.astype(np.float32)) - observed) ** 2

            return sum(parallel(one, range(count)), np.zeros(1))

        found = ratio(variance(self.design), variance(self.design.simple) * self.design.kish)
        return np.where(found > 0, found, 1)


def sampled_persons(context: DiagnosticContext, seed: int, wanted: str) -> Persons:
    patterns, design = pooled(context.patterns), context.design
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
    if design:
        weights, clusters = design.each_weight[persons], design.clusters
        design = Design(weights / weights.mean(), None if clusters is None else clusters[persons])
    group, covariates = group_of(context.patterns), covariates_of(context.patterns)
    return Persons(np.ascontiguousarray(scores.T), group[persons], covariates[:, persons], design)


def replicate(
    items: Items,
    answered: np.ndarray,
    group: np.ndarray,
    covariates: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The scores (item, person) of new persons, with -1 where not `answered`.

    Each has a `group` and `covariates` (term, person).
    """
    theta = rng.standard_normal((items.dimensions, answered.shape[1]), dtype=np.float32)
    uniform = rng.random(answered.shape, dtype=np.float32)
    scores = np.empty(answered.shape, np.int8)
    rows = np.arange(len(items.slopes)).reshape(-1, len(answered))
    for number, own in enumerate(rows):
        theirs = group == number if len(rows) > 1 else slice(None)
        if tilt := items.in_group(number).tilt:
            theta[:, theirs] = tilt.drawn(theta[:, theirs], covariates[:, theirs])
        curves = Curves(items.rows(own).astype(np.float32), theta[:, theirs])
        scores[:, theirs] = categories_at(curves, uniform[:, theirs])
    return np.where(answered, scores, np.int8(-1))


def replicated(
    context: DiagnosticContext,
    persons: Persons,
    statistic: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    count: int,
    seed: int,
) -> np.ndarray:
    """The `statistic` of `count` replicates: each from its own draw, or all from the maximum."""
    draws, answered = list(context.solution.estimates.draws(count)[0]), persons.scores >= 0

    def one(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number, 1])
        scores = replicate(
            draws[number % len(draws)], answered, persons.group, persons.covariates, rng
        )
        return statistic(scores, rng).astype(np.float32)

    return np.stack(list(parallel(one, range(count))))


def score_correlations(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlations (item, item) of `scores` (item, person); 0 where there is none."""
    return np.nan_to_num(correlations(pair_sums(scores.astype(np.float32), scores >= 0, weights)))


def pair_name(first: str, second: str) -> str:
    return f"{first} with {second}"


def predictive_checks(context: DiagnosticContext, replicates: int, seed: int) -> pd.DataFrame:
    persons = sampled_persons(context, seed, "predictive checks")
    scores, weights = persons.scores, persons.weights
    answered = (scores >= 0).astype(np.float32)
    top = int(((pooled(context.patterns).categories - 1) @ answered).max())
    pairs = np.nonzero(np.triu(answered @ answered.T >= FEWEST_IN_A_PAIR, 1))

    def statistics(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(np.maximum(scores, 0).sum(axis=0), weights, top + 1)
        totals, shares = np.arange(top + 1), counts / counts.sum()
        mean = shares @ totals
        sd = np.sqrt(max(shares @ (totals - mean) ** 2, 0))
        shape = mean, sd, shares @ (totals - mean) ** 3 / max(sd**3, 1e-9)
        return np.concatenate([shape, counts, score_correlations(scores, weights)[pairs]])

    observed, counts = statistics(scores, weights), slice(3, top + 4)
    drawn = replicated(context, persons, lambda own, _: statistics(own, weights), replicates, seed)
    effects = persons.design_effects(statistics, replicates, seed) + np.zeros(len(observed))
    # A count of few persons tells little of its own design effect.
    effects[counts] = np.maximum(maximum_filter1d(effects[counts], 3), 1)
    names = context.names
    rows = [(SHAPE, name) for name in ("mean", "SD", "skewness")]
    rows += [(COUNTS, str(total)) for total in range(top + 1)]
    rows += [(PAIRS, pair_name(names[j], names[k])) for j, k in zip(*pairs, strict=True)]
    # The replicates' own tails are too short for so many checks, so a t curve extends them.
    z = ratio(observed - drawn.mean(axis=0), drawn.std(axis=0, ddof=1))
    unit = np.mean(weights**2)  # of a weighted count
    # A count's root is near normal, with an SD of 1/2.
    seen, roots = (np.sqrt(each[..., counts] / unit + 3 / 8) for each in (observed, drawn))
    z[counts] = (seen - roots.mean(axis=0)) / np.maximum(roots.std(axis=0), 0.5)
    df = min(replicates - 1, context.solution.degrees_of_freedom)
    p = 2 * stdtr(df, -np.abs(z) / np.sqrt(effects * (1 + 1 / replicates)))
    flag = [
        f"{WORDS[check][bool(below)]} than the model predicts" if found else ""
        for (check, _), below, found in zip(rows, z < 0, discoveries(p), strict=True)
    ]
    expected, ends = drawn.mean(axis=0, dtype=float), np.quantile(drawn, [0.025, 0.975], axis=0)
    lower, upper = ends + (ends - expected) * (np.sqrt(effects) - 1)
    lower[counts] = np.maximum(lower[counts], 0)
    columns = {"observed": observed, "expected": expected}
    columns |= {"lower": lower, "upper": upper, "p": p, "flag": flag}
    table = pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows, names=["check", "of"]))
    if context.adaptive:  # replicates would need the rule that chose each person's items
        table[["expected", "lower", "upper", "p"]], table["flag"] = np.nan, ADAPTIVE
    table.attrs["persons"] = scores.shape[1]
    return table


def parallel_analysis(context: DiagnosticContext, replicates: int, seed: int) -> pd.DataFrame:
    if context.adaptive:
        raise SpecError(f"parallel analysis does not hold here: {WHY_ADAPTIVE}")
    persons = sampled_persons(context, seed, "parallel analysis")
    scores, weights, traits = persons.scores, persons.weights, context.solution.items.dimensions
    places, pairs = [np.flatnonzero(row >= 0) for row in scores], np.triu_indices(len(scores), 1)
    effects = persons.design_effects(lambda *own: score_correlations(*own)[pairs], replicates, seed)
    extra = float(np.mean(effects)) - 1

    def eigenvalues(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        found = np.linalg.eigvalsh(score_correlations(scores, weights))
        return found[::-1][: traits + SPARE_COMPONENTS]

    def as_sampled(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Random factors on the weights make a replicate's correlations as noisy as the data's."""
        factors = rng.gamma(1 / extra, extra, len(weights)) if extra > 0 else 1
        return eigenvalues(scores, (weights * factors).astype(np.float32))

    def shuffled(number: int) -> np.ndarray:
        rng, mixed = np.random.default_rng([seed, number, 2]), scores.copy()
        for row, answered in zip(mixed, places, strict=True):
            row[answered] = rng.permutation(row[answered])
        return as_sampled(mixed, rng)

    observed = eigenvalues(scores, weights)
    chance = np.quantile(list(parallel(shuffled, range(replicates))), 1 - LEVEL, axis=0)
    drawn = replicated(context, persons, as_sampled, replicates, seed)
    model = np.quantile(drawn, 1 - LEVEL, axis=0)
    beyond = np.arange(len(observed)) >= traits
    retained = np.logical_and.accumulate((observed > chance) & ~(beyond & (observed <= model)))
    flag = np.where(retained & beyond, "a dimension that the model does not explain", "")
    columns = {"eigenvalue": observed, "chance": chance, "model": model, "retained": retained}
    index = pd.RangeIndex(1, len(observed) + 1, name="component")
    table = pd.DataFrame(columns | {"flag": flag}, index)
    table.attrs["persons"] = scores.shape[1]
    return table
