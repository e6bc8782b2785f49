"""How precisely the test measures each trait, overall and along the trait."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtmagic.diagnostics.context import trait_estimates
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.metric import THETA, Metric

LEVELS = (-2, -1, 0, 1, 2)
LOW = 0.7


def reliability(
    solution: Solution, scores: pd.DataFrame, traits: Sequence[str], metric: Metric = THETA
) -> pd.DataFrame:
    """The variance of the `scores` on theta, as a share of itself plus their error variance."""
    scored = scores["answered"].to_numpy() > 0
    weights = None if solution.weights is None else solution.weights[scored]
    between = np.atleast_2d(np.cov(scores[list(traits)][scored].T, aweights=weights)).diagonal()
    variances = scores[[f"{trait}_sd" for trait in traits]][scored].to_numpy() ** 2
    error = np.average(variances, axis=0, weights=weights)
    share = between / (between + error)
    errors = conditional_errors(solution, np.array(LEVELS))
    columns = {"reliability": share, "se": np.sqrt(error) * metric.unit()}
    for level, column in zip(
        metric.reported(LEVELS), (errors * metric.unit(LEVELS)).T, strict=True
    ):
        columns[f"se_at_{level:z.6g}"] = column
    columns |= {"separation": np.sqrt(between / error)} | item_separation(solution)
    words = ["trait labels can switch", f"below {LOW}: too imprecise to judge single persons"]
    flag = np.select([solution.model.switching, share < LOW], words, "")
    return pd.DataFrame(columns | {"flag": flag}, pd.Index(traits, name="trait"))


def item_separation(solution: Solution) -> dict[str, np.ndarray]:
    """By trait, how well these persons tell its items' difficulties apart, as in a Rasch analysis.

    A difficulty is the mean of an item's thresholds, in logits. Its error variance is the inverse
    of the information that the persons give about it, with the traits taken as known.
    """
    model, shared = solution.model, solution.estimates.of_group(0).items
    difficulties = shared.thresholds.mean(axis=1, where=shared.thresholds < UNUSED)
    information = np.zeros(len(difficulties))
    for part in parts_of(solution.patterns):
        information[part.items] += _information(part.own(solution.items), part.patterns)
    if solution.design:
        information /= solution.design.kish
    ratios = np.array(
        [
            difficulties[own].var(ddof=1) / np.mean(1 / information[own])
            if own.sum() > 1
            else np.nan
            for own in model.q.T
        ]
    )
    ratios = np.maximum(ratios, 1)  # of the observed variance to the errors'
    return {"item_reliability": 1 - 1 / ratios, "item_separation": np.sqrt(ratios - 1)}


def _information(items: Items, patterns: Patterns) -> np.ndarray:
    """The information (item,) about a shift of all of an item's thresholds."""
    theta, total = trait_estimates(items, patterns), np.zeros(len(items.slopes))
    for rows in patterns.chunks(patterns.width * items.packed().size):
        curves = Curves(items, theta[rows].T)
        shifts = curves.composite_scores()[:, :, 1 : 1 + items.thresholds.shape[1]].sum(axis=2)
        each = (curves.probabilities * shifts**2).sum(axis=0) * (patterns.scores[rows].T >= 0)
        total += each @ patterns.counts[rows]
    return total


def conditional_errors(solution: Solution, levels: np.ndarray) -> np.ndarray:
    """The posterior SD (trait, level) that the test's information and the prior give a person.

    The other traits are where that level of this one leads us to expect them, and each item
    counts by the share of persons who answered it.
    """
    estimates, persons = solution.estimates, solution.patterns.persons
    groups = [
        (estimates.for_scoring(number).items[part.items], part.patterns.answers / persons)
        for number, part in enumerate(parts_of(solution.patterns))
    ]
    factor, errors = estimates.for_scoring(0).factor, []
    directions = factor / np.linalg.norm(factor, axis=1, keepdims=True)
    for direction, mean, sd in zip(directions, *estimates.pooled[:2], strict=True):
        theta, precision = np.outer(direction, (levels - mean) / sd), np.eye(len(factor))
        for items, answered in groups:
            information = Curves(items, theta).information().T * answered
            precision = precision + (items.slopes.T * information[:, None]) @ items.slopes
        errors.append(sd * np.sqrt(np.linalg.inv(precision) @ direction @ direction))
    return np.where(solution.model.switching[:, None], np.nan, errors)
