"""Local dependence: Yen's (1984) Q3, the correlation of two items' residuals.

Q3 is below zero under a true model, by an amount that differs from pair to pair, because the
residuals are taken at an estimate of the traits. Residuals at draws from each person's posterior
have no such bias, so the test rests on those.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtr

from irtmagic.diagnostics.context import (
    DiagnosticContext,
    head_counts,
    posterior_mean,
    score_moment,
)
from irtmagic.diagnostics.significance import (
    FEWEST_IN_A_PAIR,
    correlations,
    discoveries,
    pair_sums,
    ratio,
    unskewed,
)
from irtmagic.errors import SpecError
from irtmagic.estimation.design import Design, spans_of
from irtmagic.integration.groups import AnyPatterns, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import person_quadrature
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up

SLIGHT = 0.1
MOST_WORK = 5e10  # distinct patterns x items x items


def local_dependence(context: DiagnosticContext) -> pd.DataFrame:
    patterns, items = pooled(context.patterns).scores.shape
    if patterns * items**2 > MOST_WORK:
        raise SpecError(
            f"Q3 on {items:,} items allows {MOST_WORK / items**2:,.0f} distinct response patterns, "
            f"and the data have {patterns:,}. Fit a sample of the persons."
        )
    persons, q3, excess, z, df = _matrices(context)
    pairs = np.nonzero(np.triu(persons >= FEWEST_IN_A_PAIR, 1))
    excess, p = excess[pairs], 2 * stdtr(df[pairs], -np.abs(z[pairs]))
    degrees = ("slightly more", "more", "slightly less", "less")
    words = np.array(["", *(f"{d} alike than the model expects" for d in degrees)], dtype=object)
    flag = words[discoveries(p) * (1 + (np.abs(excess) >= SLIGHT) + 2 * (excess < 0))]
    columns = {"n": persons[pairs].astype(int), "Q3": q3[pairs], "excess": excess, "p": p}
    index = pd.MultiIndex([context.names] * 2, pairs, names=["item", "other"])
    return pd.DataFrame(columns | {"flag": flag}, index).iloc[np.lexsort([-np.abs(z[pairs]), p])]


def square(pairs: pd.Series, names: list[str]) -> pd.DataFrame:
    """A column of `local_dependence` as a correlation matrix."""
    upper = pairs.unstack().reindex(index=names, columns=names).to_numpy(float)
    matrix = np.where(np.eye(len(names)), 1, np.fmax(upper, upper.T))
    return pd.DataFrame(matrix, pd.Index(names, name="item"), names)


def _matrices(context: DiagnosticContext) -> tuple[np.ndarray, ...]:
    """Persons, Q3, the unbiased residual correlation, its deviate, and that deviate's degrees of
    freedom; each (item, item)."""
    every, design = pooled(context.patterns), context.design
    answers = every.answers
    totals, margins = np.zeros((7, len(answers), len(answers))), np.zeros((2, len(answers)))
    residuals = np.zeros((len(context.patterns) if design else 0, len(answers)), np.float32)
    for part, span in zip(context.parts, spans_of(context.patterns), strict=True):
        own = np.zeros((len(part.patterns), len(part.items)), np.float32) if design else None
        by_pair, by_item = _sums(part.own(context.items), part.patterns, own)
        totals[:, *np.ix_(part.items, part.items)] += by_pair
        margins[:, part.items] += by_item
        if design:
            residuals[span, part.items] = own
    sums, (products, variance, third), (left, whole) = totals[:4], totals[4:], margins
    kept = ratio(left, whole)  # the share of an item's noise that its trait does not absorb
    z, skewness = (
        ratio(products, np.sqrt(variance * np.outer(kept, kept))),
        ratio(third, variance**1.5),
    )
    excess = ratio(products, sums[0] * np.sqrt(np.outer(left / answers, left / answers)))
    persons, df = sums[0], np.full(z.shape, np.inf)
    if design:
        answered = (every.scores >= 0).astype(np.float32)
        persons = answered.T * head_counts(every).astype(np.float32) @ answered
        effects, df = _design_effects(design, context.patterns, residuals)
        z /= np.sqrt(effects)
    return persons, correlations(sums), excess, unskewed(z, skewness), df


def _design_effects(
    design: Design, patterns: AnyPatterns, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those (item, item) of the products of `residuals` (pattern, item), which are 0 if missing,
    and the degrees of freedom on which they rest."""

    def products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (values.T * weights.astype(np.float32) @ values).astype(float)

    members, squares = design.members(patterns), residuals**2
    simple = products(squares, patterns.counts)
    if design.clusters is None:
        variance = products(squares, (members**2).sum(axis=0))
        return ratio(variance, simple), np.full(simple.shape, np.inf)
    answered = (residuals != 0).astype(np.float32)
    mean = np.nan_to_num(ratio(*(products(x, patterns.counts) for x in (residuals, answered))))
    variance, clusters = np.zeros((2, *simple.shape))
    for start, stop in pairwise(members.indptr):
        rows, weights = members.indices[start:stop], members.data[start:stop]
        persons = products(answered[rows], weights)
        variance += (products(residuals[rows], weights) - mean * persons) ** 2
        clusters += persons > 0
    return ratio(variance * clusters, simple * (clusters - 1)), clusters - 1


def _sums(items: Items, patterns: Patterns, kept: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """One group's sums over persons, by pair of items and by item.

    The residuals are written into any array `kept` (pattern, item).
    """
    count = int(np.clip(1e6 / patterns.scores.size, 8, 512))  # few patterns have many persons each
    offsets = np.random.default_rng(0).random((len(patterns), 1))

    def work(chunk: Posterior) -> tuple[np.ndarray, ...]:
        scores, counts = patterns.scores[chunk.rows].T, patterns.counts[chunk.rows]
        answered = scores >= 0
        at_estimate = Curves(items, posterior_mean(chunk).T).probabilities
        sums = pair_sums(scores - score_moment(at_estimate), answered, counts)

        own = score_moment(chunk.curves.probabilities)
        tables = [own, score_moment(chunk.curves.probabilities, 2) - own**2]
        tables += [score_moment(chunk.curves.probabilities, 3) - 3 * own * tables[1] - own**3]
        mean, variance, third = chunk.mean(np.stack(tables)).swapaxes(1, 2)
        if kept is not None:
            kept[chunk.rows] = ((scores - mean) * answered).T
        weight = answered * np.sqrt(counts)
        residual, variance, third = (part * weight for part in (scores - mean, variance, third))

        nodes = chunk.nodes_at((np.arange(count) + offsets[chunk.rows]) / count)
        drawn = own.T[nodes] if chunk.shared else own[np.arange(len(nodes))[:, None], :, nodes]
        drawn -= drawn.mean(axis=1, keepdims=True)
        drawn = (drawn * weight.T[:, None]).reshape(-1, len(scores))
        products = residual @ residual.T + drawn.T @ drawn / count
        margins = np.stack([(residual**2).sum(axis=1), variance @ np.sqrt(counts)])
        return np.stack([*sums, products, variance @ variance.T, third @ third.T]), margins

    return add_up(person_quadrature(items, patterns).each(items, patterns, work))
