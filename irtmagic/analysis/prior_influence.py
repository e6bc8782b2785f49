"""Whether priors that a user chose move the estimates away from those of the defaults."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from irtmagic.analysis.solution import Solution
from irtmagic.analysis.summary import Statistics, summary_table
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.empirical_priors import completed
from irtmagic.estimators.mode import rough_mode
from irtmagic.estimators.results import Sample
from irtmagic.models.default_priors import FIXED_PRIORS
from irtmagic.models.model import Model


def prior_influence(
    solution: Solution, from_data: Collection[str], statistics: Statistics
) -> tuple[list[str], pd.DataFrame, int] | None:
    """The chosen priors, the estimates that they move by over an SD, and the number of estimates.

    The move is that between the two posterior modes. The result is None if there is no such move.
    """
    model, patterns, result = solution.model, solution.patterns, solution.result
    kept = {n: p for n, p in model.priors.items() if n in from_data or p == FIXED_PRIORS.get(n)}
    chosen = [name for name in model.priors if name not in kept]
    if not chosen or getattr(result, "theta", None) is not None:
        return None
    signed = model.support("a")[0] < 0
    defaults = completed(model.with_priors(kept), patterns, lambda: None, chosen, signed).model
    start = result.mode if isinstance(result, Sample) else result.coordinates

    def mode(under: Model) -> dict[str, np.ndarray]:
        found = rough_mode(ChainRule(under, jacobian=True), patterns, start, lambda: None)
        return under.reported(under.point(under.oriented(found)).values)

    columns = {"estimate": statistics["estimate"], "sd": statistics.get("sd") or statistics["se"]}
    table = summary_table(model, columns | {"ours": mode(model), "theirs": mode(defaults)}).dropna()
    table["default"] = table["estimate"] + table["theirs"] - table["ours"]
    sizes = ((table["theirs"] - table["ours"]).abs() / table["sd"]).sort_values(ascending=False)
    return (chosen, table.loc[sizes.index[sizes > 1]], len(table)) if sizes.max() > 1 else None
