"""From a fit to the plots of its diagnostics. A caller that has the table may pass it."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtmagic.analysis.diagnostics.dependence import square
from irtmagic.analysis.diagnostics.predictive import COUNTS, PAIRS, pair_name
from irtmagic.analysis.diagnostics.reliability import conditional_errors
from irtmagic.analysis.diagnostics.subject import WHY_ADAPTIVE
from irtmagic.api.fit import Fit
from irtmagic.errors import SpecError
from irtmagic.report import diagnostic_figures

THETA = np.linspace(-3.5, 3.5, 141)


def _dependence(fit: Fit, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    table = fit.local_dependence() if table is None else table
    names = list(fit.data.items)
    columns = table["excess"], table["flag"] != ""
    excess, flagged = (square(column, names).iloc[rows, rows] for column in columns)
    marked = (flagged.to_numpy() == 1) & (rows != rows[:, None])
    return diagnostic_figures.dependence_map(excess, marked)


def _predictive(fit: Fit, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    if fit._subject.adaptive:
        raise SpecError(f"predictive checks do not hold here: {WHY_ADAPTIVE}")
    table = fit.predictive_checks() if table is None else table
    check, of = (table.index.get_level_values(level) for level in ("check", "of"))
    names = [fit.data.items[row] for row in rows]
    chosen = of.isin([pair_name(first, second) for first in names for second in names])
    return diagnostic_figures.predictive(table[check == COUNTS], table[(check == PAIRS) & chosen])


def _parallel(fit: Fit, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    _whole_test(fit, rows)
    return diagnostic_figures.scree(fit.parallel_analysis() if table is None else table)


def _reliability(fit: Fit, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    _whole_test(fit, rows)
    table = fit.reliability() if table is None else table
    shown = ~fit.solution.model.switching
    if not shown.any():
        raise SpecError("every trait's label can switch, so there are no errors to plot.")
    titles = [f"{t}\nreliability {r:.2f}" for t, r in table["reliability"][shown].items()]
    errors = conditional_errors(fit.solution, THETA)[shown]
    return diagnostic_figures.conditional_errors(THETA, errors, titles)


def _whole_test(fit: Fit, rows: np.ndarray) -> None:
    if len(rows) < len(fit.data.items):
        raise SpecError("this plot is of the whole test, so it takes no items=.")


KINDS: dict[str, Callable[..., Figure]] = {
    "local_dependence": _dependence,
    "predictive_checks": _predictive,
    "parallel_analysis": _parallel,
    "reliability": _reliability,
}
