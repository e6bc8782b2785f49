"""How precisely the test measures each trait, overall and along the trait."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtmagic.estimation.solution import Solution
from irtmagic.model.curves import Curves

LEVELS = (-2, -1, 0, 1, 2)
LOW = 0.7


def reliability(solution: Solution, scores: pd.DataFrame, traits: Sequence[str]) -> pd.DataFrame:
    """The variance of the `scores`, as a share of itself plus their mean error variance."""
    between = scores[list(traits)].var().to_numpy()
    error = (scores[[f"{trait}_sd" for trait in traits]] ** 2).mean().to_numpy()
    share = between / (between + error)
    errors = conditional_errors(solution, np.array(LEVELS))
    columns = {"reliability": share, "se": np.sqrt(error)}
    columns |= {f"se_at_{level}": column for level, column in zip(LEVELS, errors.T, strict=True)}
    words = ["trait labels can switch", f"below {LOW}: too imprecise to judge single persons"]
    flag = np.select([solution.model.switching, share < LOW], words, "")
    return pd.DataFrame(columns | {"flag": flag}, pd.Index(traits, name="trait"))


def conditional_errors(solution: Solution, levels: np.ndarray) -> np.ndarray:
    """The posterior SD (trait, level) that the test's information and the prior give a person.

    The other traits are where that level of this one leads us to expect them, and each item
    counts by the share of persons who answered it.
    """
    items, patterns = solution.items, solution.patterns
    answered = patterns.totals.sum(axis=0) / patterns.persons
    errors = []
    for direction in solution.estimates.factor / np.linalg.norm(
        solution.estimates.factor, axis=1, keepdims=True
    ):
        information = Curves(items, np.outer(direction, levels)).information().T * answered
        precision = (
            np.eye(items.dimensions) + (items.slopes.T * information[:, None]) @ items.slopes
        )
        errors.append(np.sqrt(np.linalg.inv(precision) @ direction @ direction))
    return np.where(solution.model.switching[:, None], np.nan, errors)
