"""What the data say of each item's k."""

import numpy as np
import pandas as pd

from irtmagic.estimation.design import polynomial_effects
from irtmagic.estimation.search import Alternatives, Search, State
from irtmagic.estimation.separable import KnownTraits
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import pooled
from irtmagic.progress import Tick


def alternatives(solution: Solution, most: int, tick: Tick = lambda: None) -> Alternatives:
    """Every item refitted at every k up to `most` or its own, with the other items as they are."""
    search = Search(solution.patterns, solution.theta, tick)
    return search.alternatives(
        State(solution.mapping, solution.mode).signed(), max(most, solution.model.k.max())
    )


def k_evidence(solution: Solution, values: np.ndarray) -> pd.DataFrame:
    """The criteria by item and k, for these log-likelihoods (item, k)."""
    k = np.arange(values.shape[1])
    return _criteria(solution, values, k).assign(chosen=(k == solution.model.k[:, None]).ravel())


def item_criteria(solution: Solution) -> pd.DataFrame | None:
    """Each item's own log-likelihood, AIC and BIC, which exist with fixed effects."""
    if solution.theta is None:
        return None
    values, _ = KnownTraits(pooled(solution.patterns), solution.theta).by_item(solution.items)
    return _criteria(solution, values[:, None], solution.model.k[:, None]).droplevel("k")


def _criteria(solution: Solution, values: np.ndarray, k: np.ndarray) -> pd.DataFrame:
    """AIC and BIC for log-likelihoods (item, alternative) that belong to these `k`."""
    model, patterns, own = solution.model, solution.patterns, solution.theta is not None
    present = (
        model.table.layout.own.sum(axis=1, keepdims=True) if own else solution.effective_parameters
    )
    effects = polynomial_effects(State(solution.mapping, solution.mode), patterns, solution.design)
    parameters = present + 2 * (k - model.k[:, None]) * (model.copies * effects)[:, None]
    persons = patterns.answers[:, None] if own else patterns.persons
    columns = {"log_likelihood": values, "AIC": 2 * parameters - 2 * values}
    columns["BIC"] = np.log(persons) * parameters - 2 * values
    rows = np.repeat(model.spec.items, values.shape[1]), np.broadcast_to(k, values.shape).ravel()
    index = pd.MultiIndex.from_arrays(rows, names=["item", "k"])
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index)
