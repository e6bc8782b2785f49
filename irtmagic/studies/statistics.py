"""How well estimates recover the truth (da Silva and others, doi:10.1177/0013164418814898).

The estimates are a table with a row for each condition, replicate and single parameter, and the
columns ``true``, ``estimate``, ``lower`` and ``upper``. A ``parameter`` is a kind, such as ``b``,
and ``of`` says which item's or person's.
"""

import pandas as pd

CONDITION = ["model", "persons", "fitted"]
STATISTICS = ("rmse", "bias", "avrb", "correlation", "coverage")


def by_single_parameter(estimates: pd.DataFrame) -> pd.DataFrame:
    """The true value, mean estimate, RMSE, bias, AVRB and coverage over the replicates."""
    true, error = estimates["true"], estimates["estimate"] - estimates["true"]
    covered = (estimates["lower"] <= true) & (true <= estimates["upper"])
    coverage = covered.astype(float).where(estimates["lower"].notna())
    groups = estimates.assign(rmse=error**2, bias=error, coverage=coverage).groupby(
        [*CONDITION, "parameter", "of"], sort=False, observed=True
    )
    table = groups[["true", "estimate", "rmse", "bias", "coverage"]].mean()
    table["rmse"] **= 0.5
    # Bias is relative to nothing where the truth is zero, or is another in each replicate.
    table["true"] = table["true"].where(groups["true"].nunique() == 1)
    table.insert(4, "avrb", (table["bias"] / table["true"].where(table["true"] != 0)).abs())
    return table


def by_parameter(estimates: pd.DataFrame) -> pd.DataFrame:
    """Means over the items or persons; for the correlation, over the replicates."""
    keys = [*CONDITION, "parameter"]
    table = by_single_parameter(estimates).groupby(keys, sort=False, observed=True).mean()
    pairs = estimates.groupby([*keys, "replicate"], observed=True)[["true", "estimate"]].corr()
    correlations = pairs["estimate"].xs("true", level=-1)
    table["correlation"] = correlations.groupby(keys, observed=True).mean()
    return table[list(STATISTICS)]
