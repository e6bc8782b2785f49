"""Overall fit from the margins of single items and of pairs.

This is M2 (Maydeu-Olivares and Joe, 2005). For ordered items a pair contributes the mean product
of its scores, which makes it Cai and Monroe's (2014) C2. Each margin is taken over the persons
who answered its items, and the covariance of two margins counts the persons whom they share.
Under weights the margins are weighted, and the test allows for their design effects.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
from scipy.sparse import csr_array
from scipy.special import chdtrc, chndtrinc

from irtmagic.diagnostics.context import ADAPTIVE, DiagnosticContext, population, score_moment
from irtmagic.diagnostics.design_effects import DesignEffect, Units
from irtmagic.diagnostics.significance import (
    FEWEST_IN_A_PAIR,
    LEVEL,
    correlations,
    pair_sums,
    ratio,
    rmsea,
)
from irtmagic.errors import SpecError
from irtmagic.estimation.design import spans_of
from irtmagic.integration.groups import Part
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.model.regression import MeanShift

MOST_MARGINS = 6_000  # their covariance matrix is then 288 MB
MOST_WORK = 1e12  # squared margins x patterns of missingness or, under a design, x persons
CLOSE_RMSEA = 0.05
CLOSE_SRMSR = 0.05
FIGURES = ["M2", "df", "p", "RMSEA", "RMSEA_lower", "RMSEA_upper", "SRMSR", "TLI", "CFI"]
INSTEAD = "Use .item_fit() and .local_dependence()."


class Margins(NamedTuple):
    """First the share of each `category` above 0 of each `item`, then the pairs' mean products."""

    item: np.ndarray
    category: np.ndarray
    first: np.ndarray
    second: np.ndarray


class Terms(NamedTuple):
    """What one group adds to the test."""

    white: np.ndarray  # (margin, 1 + parameter): the whitened residuals, then their derivatives
    by_pair: np.ndarray  # (3, pair): persons, and the seen and the implied correlation
    by_unit: Callable[[csr_array], np.ndarray] | None  # the residuals' parts, under a design


def model_fit(context: DiagnosticContext) -> pd.DataFrame:
    if context.adaptive:
        return pd.DataFrame(np.nan, ["model"], FIGURES).assign(flag=ADAPTIVE)
    jacobian = context.chain.matrix(context.linear)
    terms = [_terms(context, part, jacobian) for part in context.parts]
    residuals, derivatives = np.split(np.vstack([own.white for own in terms]), [1], axis=1)
    # The statistic is the squared length of what no change of the parameters can explain.
    lengths = np.linalg.norm(derivatives, axis=0)
    moving = lengths > 1e-8 * lengths.max(initial=0)  # the others are rounding errors
    absorbed = scipy.linalg.orth(derivatives[:, moving] / lengths[moving], 1e-7)
    # Turning the traits moves the margins only by the quadrature's error.
    absorbed = absorbed[:, : moving.sum() - context.solution.model.redundant]
    statistic = float(((residuals - absorbed @ (absorbed.T @ residuals)) ** 2).sum())
    df = len(absorbed) - absorbed.shape[1]
    if df < 1:
        raise SpecError(
            f"M2 needs more margins than parameters, and these data have {len(residuals)} for "
            f"{jacobian.shape[1]}. It takes more items, or more persons who answered each pair."
        )
    effect = _design_effect(context, terms, absorbed)
    return _table(statistic, df, effect, *np.hstack([own.by_pair for own in terms]))


def _design_effect(
    context: DiagnosticContext, terms: list[Terms], absorbed: np.ndarray
) -> DesignEffect:
    if not context.design:
        return DesignEffect()
    persons, spans = len(context.patterns.of_person), spans_of(context.patterns)
    each = len(absorbed) * max(absorbed.shape[1], *(len(own.white) for own in terms))
    if persons * each > MOST_WORK:
        raise SpecError(
            f"under weights or clusters, M2 on these items allows {MOST_WORK / each:,.0f} persons, "
            f"and the data have {persons:,}. {INSTEAD}"
        )

    def sums(members: csr_array) -> np.ndarray:
        pairs = zip(terms, spans, strict=True)
        return np.hstack([own.by_unit(members[:, span]) for own, span in pairs if own.by_unit])

    return Units(context.design, context.patterns).effect(sums, len(absorbed), absorbed)


def _terms(context: DiagnosticContext, part: Part, jacobian: csr_array) -> Terms:
    every = context.items
    items, patterns = part.own(every), part.patterns
    item, step = np.nonzero(np.arange(1, patterns.width) < patterns.categories[:, None])
    answered = patterns.totals.sum(axis=0)
    sums = np.zeros((4, len(answered), len(answered)))
    fewest = (FEWEST_IN_A_PAIR - 1e-6) * patterns.counts.sum() / len(patterns.of_person)
    for rows in patterns.chunks(len(answered), 2**20):
        scores = patterns.scores[rows].T
        sums += pair_sums(scores.astype(float), scores >= 0, patterns.counts[rows])
        pairs = np.nonzero(np.triu(sums[0] >= fewest, 1))
        if len(item) + len(pairs[0]) > MOST_MARGINS:
            raise SpecError(
                f"M2 compares at most {MOST_MARGINS:,} margins (about 100 items, if every pair "
                f"was answered), and these {len(answered):,} items have more. {INSTEAD}"
            )
    margins = Margins(item, step + 1, *pairs)
    persons = np.concatenate([answered[item], sums[0][pairs]])
    observed = np.concatenate([patterns.totals[step + 1, item], sums[3][pairs]]) / persons

    shared = _shared_persons(margins, patterns)
    nodes, weights = population(items, patterns)
    expected, covariance, derivatives, implied = moments(items, margins, nodes, weights)
    covariance *= shared
    moved = derivatives @ jacobian[part.places(every).ravel()]
    shape = items.tilt
    if shape and not isinstance(shape, MeanShift):  # a regression only rescales the margins' traits
        scores, count = shape.scores(nodes, patterns.covariates), shape.parameters.size
        changes = weights * (scores - (scores @ weights)[:, None])
        rows = every.packed().size + part.number * count + np.arange(count)
        moved += _given(Curves(items, nodes).probabilities, margins) @ changes.T @ jacobian[rows]
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-6  # nearly certain answers repeat others
    root = scipy.linalg.cholesky(covariance.T, lower=True, overwrite_a=True)
    whitened = partial(scipy.linalg.solve_triangular, root, lower=True, check_finite=False)

    def by_unit(members: csr_array) -> np.ndarray:
        found, units = np.zeros((members.shape[0], len(root))), np.diff(members.indptr) > 0
        used = np.unique(members.indices)
        for rows in np.array_split(used, 1 + len(used) * len(root) // 2**22):
            found += members[:, rows] @ _residuals(patterns.scores[rows], margins, expected)
        found[units] = whitened(found[units].T).T
        return found

    return Terms(
        whitened(np.column_stack([observed - expected, moved]) * persons[:, None]),
        np.stack([sums[0][pairs], correlations(sums)[pairs], implied[pairs]]),
        by_unit if context.design else None,
    )


def _residuals(scores: np.ndarray, margins: Margins, expected: np.ndarray) -> np.ndarray:
    """What each of the `scores` (pattern, item) adds to the margins, less what is `expected`."""
    single, first, second = (scores[:, own] for own in (margins.item, *margins[2:]))
    seen = np.hstack([single == margins.category, first * second.astype(float)])
    return (seen - expected) * np.hstack([single >= 0, (first >= 0) & (second >= 0)])


def _shared_persons(margins: Margins, patterns: Patterns) -> np.ndarray | float:
    """How many persons count towards both of two margins."""
    masks = Patterns(patterns.scores >= 0, patterns.categories)
    counts = np.bincount(masks.of_person, patterns.counts)
    if masks.scores.any(axis=1).sum() == 1:
        return float(patterns.answers.max())
    first, second = (np.concatenate([margins.item, end]) for end in margins[2:])
    if len(masks) * len(first) ** 2 > MOST_WORK:
        raise SpecError(
            f"M2 on these items allows {MOST_WORK / len(first) ** 2:,.0f} patterns of missing "
            f"answers, and the data have {len(masks):,}. {INSTEAD}"
        )
    shared = np.zeros((len(first), len(first)), dtype=np.float32)
    for rows in masks.chunks(len(first), 2**23):
        within = masks.scores[rows][:, first] & masks.scores[rows][:, second]
        weighted = within * np.sqrt(counts[rows, None], dtype=np.float32)
        shared += weighted.T @ weighted
    return shared


def _given(probabilities: np.ndarray, margins: Margins) -> np.ndarray:
    """The margins' means (margin, node) at the nodes of `probabilities` (category, item, node)."""
    means = score_moment(probabilities)
    products = means[margins.first] * means[margins.second]
    return np.vstack([probabilities[margins.category, margins.item], products])


def moments(
    items: Items, margins: Margins, nodes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The margins' means, one person's covariance of them, their derivatives for the packed items,
    and the items' correlations.

    The covariance is that of the margins' conditional means, plus their mean conditional
    covariance, which is zero unless they share an item.
    """
    item, category, first, second = margins
    probabilities = Curves(items, nodes).probabilities
    means = score_moment(probabilities)
    variances = score_moment(probabilities, 2) - means**2
    size, steps = len(item) + len(first), np.arange(len(probabilities))
    expected, covariance = np.zeros(size), np.zeros((size, size))
    for part in np.array_split(np.arange(len(weights)), 1 + len(weights) // 2048):
        root = np.sqrt(weights[part])
        given = _given(probabilities[..., part], margins) * root
        expected += given @ root
        covariance += given @ given.T
    covariance -= np.outer(expected, expected)
    pairs = len(item) + np.arange(len(first))
    covariance[pairs, pairs] += ((variances * weights) @ variances.T)[first, second]

    derivatives = np.zeros((size, *items.packed().shape))
    for own in range(len(means)):
        # A margin with this item is a function of its answer, times 1 or another item's mean.
        singles, paired = np.flatnonzero(item == own), (first == own) | (second == own)
        rows = np.concatenate([singles, pairs[paired]])
        others = means[(first + second)[paired] - own]
        chances = probabilities[:, own]
        changes = chances[:, None] * Curves(items[[own]], nodes).category_scores()[:, 0] * weights
        derivatives[singles, own] = changes[category[singles]].sum(axis=2)
        derivatives[pairs[paired], own] = others @ score_moment(changes).T
        block = np.zeros((len(rows), len(rows)))
        for answer in steps:
            indicators = (category[singles, None] == answer) - chances[category[singles]]
            centred = np.vstack([indicators, (answer - means[own]) * others])
            centred *= np.sqrt(chances[answer] * weights)
            block += centred @ centred.T
        covariance[np.ix_(rows, rows)] += block

    between = means - (means @ weights)[:, None]
    implied = (between * weights) @ between.T
    spread = np.sqrt(np.diag(implied) + variances @ weights)
    return expected, covariance, derivatives.reshape(size, -1), implied / np.outer(spread, spread)


def _table(
    raw: float,
    df: int,
    effect: DesignEffect,
    persons: np.ndarray,
    seen: np.ndarray,
    implied: np.ndarray,
) -> pd.DataFrame:
    """`raw` is the statistic before any correction. `persons` and the correlations are by pair."""
    statistic, excess = float(effect.corrected(raw, df)), raw - effect.mean * df
    p, unit, fewer = chdtrc(df, statistic), effect.mean * effect.spread, df / effect.spread
    ends = [
        unit * chndtrinc(raw / unit, fewer, tail) if 1 - chdtrc(fewer, raw / unit) > tail else 0
        for tail in (0.95, 0.05)
    ]
    size, lower, upper = rmsea(np.array([excess, *ends]), df, persons.mean())
    srmsr = np.sqrt(np.average(np.nan_to_num(seen - implied) ** 2, weights=persons))
    # For independent items the same statistic comes to the sum of n r².
    baseline = np.nansum(persons * seen**2) - effect.mean * len(persons)
    tli = 1 - ratio(np.array(excess / df), baseline / len(persons))
    cfi = 1 - max(excess, 0) / max(baseline, excess, 1e-9)
    by_chance = effect.mean / persons.mean()
    close = size < CLOSE_RMSEA and srmsr**2 < CLOSE_SRMSR**2 + by_chance
    flag = "fits closely, though not exactly" if close else "does not fit the data"
    figures = statistic, df, p, size, lower, upper, srmsr, float(tli), cfi
    row = dict(zip(FIGURES, figures, strict=True))
    return pd.DataFrame(row | {"flag": flag if p < LEVEL else ""}, ["model"])
