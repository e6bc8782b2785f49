"""Person scores as a table in the user's own terms."""

from typing import Any

import numpy as np
import pandas as pd

from irtmagic.scoring.scores import grid_scores, scoring_grid, several_trait_scores
from irtmagic.estimation.solution import Solution
from irtmagic.data import Responses
from irtmagic.data.new_persons import with_notes
from irtmagic.integration.patterns import Patterns
from irtmagic.threads import one_blas_thread

SUFFIXES = ("", "_sd", "_lower", "_upper")


def scoring_draws(solution: Solution) -> int:
    """How many draws scores rest on. It depends on the fit, not on who is scored."""
    return solution.affordable_draws(3e7 if solution.items.dimensions == 1 else 1e7, 64, 400)


@one_blas_thread()
def person_table(
    solution: Solution, data: Responses, count: int, patterns: Patterns | None = None
) -> pd.DataFrame:
    """Score `data`, whose `patterns` may be known already, over `count` draws."""
    model = solution.model
    patterns = patterns or Patterns(data.scores, solution.patterns.categories)
    draws, factors = solution.draws(count)
    if solution.items.dimensions == 1:
        scores = grid_scores(list(draws), patterns, scoring_grid(solution.items))
    else:
        scores = several_trait_scores(list(draws), factors, patterns)
    answered = (data.scores >= 0).sum(axis=1)
    values = np.stack(scores, axis=-1)[patterns.of_person]
    values[answered == 0] = values[:, model.switching] = np.nan
    names = [f"{trait}{suffix}" for trait in model.labels["trait"] for suffix in SUFFIXES]
    table = pd.DataFrame(values.reshape(len(values), -1), data.index, names)
    table["answered"] = answered
    flags = ["trait labels can switch" if model.switching.any() else "", "no answers"]
    table["flag"] = pd.Series(flags).take((answered == 0).astype(int)).set_axis(table.index)
    extra = data.extra.rename(columns=lambda name: f"{name}_data" if name in table else name)
    return pd.concat([table, extra], axis=1)


def new_person_table(
    solution: Solution, fitted: Responses, count: int, source: Any, reading: dict[str, Any]
) -> pd.DataFrame:
    """Score the persons in `source`, coded as the `fitted` ones were, over `count` draws."""
    persons = fitted.read_new(source, **reading)
    return with_notes(person_table(solution, persons, count), persons, fitted.source_notes)
