"""From a fit to its plots. These choose the numbers, and `irtmagic.report` draws.

The plot of a diagnostic takes its table, if the caller has that already.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import choice
from irtmagic.data import ItemsLike
from irtmagic.data.options import select
from irtmagic.diagnostics.context import WHY_ADAPTIVE
from irtmagic.diagnostics.dependence import square
from irtmagic.diagnostics.invariance import Refit, expected_scores
from irtmagic.diagnostics.observed import Observed, curves_and_band, observed_in_groups
from irtmagic.diagnostics.predictive import COUNTS, PAIRS, pair_name
from irtmagic.diagnostics.reliability import conditional_errors
from irtmagic.errors import SpecError
from irtmagic.model.estimates import Estimates
from irtmagic.model.model import FMP
from irtmagic.model.reporting import axes, by_entry
from irtmagic.report import diagnostic_figures, group_plots, plots
from irtmagic.report.item_curves import item_curves
from irtmagic.threads import one_blas_thread

THETA = np.linspace(-3.5, 3.5, 141)
TRACES = 8


@one_blas_thread()
def plot_fit(fit: Diagnostics, kind: str | None, items: ItemsLike | None) -> Figure:
    kinds = ({} if fit.solution.model.notation == FMP else Q_KINDS) | KINDS | DIAGNOSTICS
    default = "q" if len(fit.traits) > 1 else "curves"
    default = "dif" if fit.solution.model.differs_by_group else default
    names = fit.data.items if items is None else select(items, fit.data.items, "items")
    rows = np.array([fit.data.items.index(name) for name in names], dtype=int)
    if not rows.size:
        raise SpecError("items= names no item to plot.")
    return kinds[choice("kind", kind or default, list(kinds))](fit, rows)


def _names(fit: Diagnostics, rows: np.ndarray) -> list[str]:
    return [fit.data.items[row] for row in rows]


def _intervals(fit: Diagnostics, name: str, *index: np.ndarray | int) -> plots.Intervals:
    fit._shared("this plot")
    lower, upper = (fit._statistics[end][name][index] for end in ("lower", "upper"))
    return fit.solution.estimates.means(free_only=False)[name][index], lower, upper


def _q(fit: Diagnostics, rows: np.ndarray) -> Figure:
    means = fit._shared("this plot").means(free_only=False)
    slopes = pd.DataFrame(means["a"][rows], _names(fit, rows), fit.traits)
    return plots.heat_map(slopes, "Slopes where Q is 1", fit.spec.matrix[rows])


def _discrimination(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown = np.flatnonzero(~fit.solution.model.switching).tolist()
    panels = {f"a, {fit.traits[trait]}": _intervals(fit, "a", rows, trait) for trait in shown}
    if len(fit.traits) > 1:
        panels["MDISC"] = _intervals(fit, "MDISC", rows)
    return plots.by_item(
        panels, _names(fit, rows), "Discrimination, with 95% interval", one_scale=True
    )


def _difficulty(fit: Diagnostics, rows: np.ndarray) -> Figure:
    panels = {name: _intervals(fit, name, rows) for name in ("b", "MDIFF")}
    return plots.by_item(panels, _names(fit, rows), "Difficulty, with 95% interval")


def _evidence(fit: Diagnostics, rows: np.ndarray) -> Figure:
    criterion = fit.solution.chosen_by or "AIC"
    table = fit.evidence()[criterion].unstack().loc[_names(fit, rows)]
    if table.shape[1] == 1:
        raise SpecError(
            "with max_k=0 no other k was tried, so there is nothing to compare. "
            "Fit with a larger max_k, or see .evidence(max_k=2)."
        )
    gains = table.rsub(table[0], axis=0).drop(columns=0).add_prefix("k = ")
    return plots.heat_map(gains, f"{criterion} gained over k = 0")


def _persons(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown = [
        t
        for t, switches in zip(fit.traits, fit.solution.model.switching, strict=True)
        if not switches
    ]
    if not shown:
        raise SpecError("every trait's label can switch, so there are no scores to plot.")
    return plots.persons(fit.scores()[shown])


def _theta(fit: Diagnostics) -> np.ndarray:
    """`THETA`, widened to take in every group."""
    means = (
        fit.solution.estimates.means(False)["mean"] if fit.solution.model.groups else np.zeros(1)
    )
    return np.linspace(
        min(THETA[0], means.min() - 2.5), max(THETA[-1], means.max() + 2.5), len(THETA)
    )


def _axis(fit: Diagnostics) -> str:
    return "θ" if len(fit.traits) == 1 else "θ, in the direction that each item measures"


def _curves(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shared, theta = fit._shared("this plot"), _theta(fit)
    probabilities, band = curves_and_band(shared, rows, theta, lambda at: at.probabilities)
    observed = observed_in_groups(fit.solution, fit._context.adaptive)
    labels = {fit.data.items[row]: fit.data.labels[row] for row in rows}
    chosen = Observed(*(part[:, rows] for part in observed))
    return item_curves(theta, probabilities, labels, band, chosen, _axis(fit))


def _information(fit: Diagnostics, rows: np.ndarray) -> Figure:
    mean, band = curves_and_band(
        fit._shared("this plot"),
        rows,
        _theta(fit),
        lambda c: (c.information() * c.items.slopes**2)[None],
    )
    labels = dict.fromkeys(_names(fit, rows), ("",))
    return item_curves(_theta(fit), mean, labels, band, None, _axis(fit), "Information")


def _trace(fit: Diagnostics, rows: np.ndarray) -> Figure:
    fit._sample("trace plots")
    model, draws = fit.solution.model, fit.draws
    ess = fit._statistics["ess_bulk"]
    names = [name for name in fit._statistics["estimate"] if name not in ("MDISC", "MDIFF")]
    chosen = np.isin(range(len(fit.data.items)), rows)
    by_item = {n: np.where(_along_items(chosen, axes(model)[n]), ess[n], np.nan) for n in names}
    flat = np.concatenate([draws[n].reshape(*draws[n].shape[:2], -1) for n in names], axis=2)
    table = by_entry(model, {"estimate": by_item})["estimate"]
    worst = np.argsort(table.to_numpy())[: min(TRACES, table.count())]
    return plots.traces(
        {f"{table.index[p]}, ESS {table.iloc[p]:,.0f}": flat[..., p] for p in worst}
    )


def _along_items(chosen: np.ndarray, names: tuple[str, ...]) -> np.ndarray | bool:
    """`chosen` (item,), for an array whose axes have these `names`."""
    return chosen.reshape([-1 if n == "item" else 1 for n in names]) if "item" in names else True


def _groups(fit: Diagnostics, rows: np.ndarray) -> Figure:
    _whole_test(fit, rows)
    names, values = fit._groups("this plot").names, fit.solution.estimates.means(free_only=False)
    means = np.stack(
        [values["mean"], *(fit._statistics[end]["mean"] for end in ("lower", "upper"))]
    )
    return group_plots.distributions(names, fit.traits, means, values["sd"])


def _dif(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    groups, estimates = fit._groups("this plot"), fit.solution.estimates
    if groups.share_items:
        table = fit.dif() if table is None else table
        groups = groups.with_anchors(table["anchor"].to_numpy())
        refit = Refit.of(fit.solution, groups)
        estimates = Estimates(refit.state.model, refit.result.parameters)
    scores = expected_scores(estimates, theta := _theta(fit))[:, rows]
    titles = [fit.data.items[row] + " (anchor)" * groups.anchors[row] for row in rows]
    return group_plots.curves_by_group(theta, scores, groups.names, titles, _axis(fit))


def _dependence(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    table = fit.local_dependence() if table is None else table
    names = list(fit.data.items)
    columns = table["excess"], table["flag"] != ""
    excess, flagged = (square(column, names).iloc[rows, rows] for column in columns)
    marked = (flagged.to_numpy() == 1) & (rows != rows[:, None])
    return diagnostic_figures.dependence_map(excess, marked)


def _predictive(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    if fit._context.adaptive:
        raise SpecError(f"predictive checks do not hold here: {WHY_ADAPTIVE}")
    table = fit.predictive_checks() if table is None else table
    check, of = (table.index.get_level_values(level) for level in ("check", "of"))
    names = [fit.data.items[row] for row in rows]
    chosen = of.isin([pair_name(first, second) for first in names for second in names])
    return diagnostic_figures.predictive(table[check == COUNTS], table[(check == PAIRS) & chosen])


def _parallel(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    _whole_test(fit, rows)
    return diagnostic_figures.scree(fit.parallel_analysis() if table is None else table)


def _reliability(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    _whole_test(fit, rows)
    table = fit.reliability() if table is None else table
    shown = ~fit.solution.model.switching
    if not shown.any():
        raise SpecError("every trait's label can switch, so there are no errors to plot.")
    titles = [f"{t}\nreliability {r:.2f}" for t, r in table["reliability"][shown].items()]
    errors = conditional_errors(fit.solution, _theta(fit))[shown]
    return diagnostic_figures.conditional_errors(_theta(fit), errors, titles)


def _whole_test(fit: Diagnostics, rows: np.ndarray) -> None:
    if len(rows) < len(fit.data.items):
        raise SpecError("this plot is of the whole test, so it takes no items=.")


DIAGNOSTICS: dict[str, Callable[..., Figure]] = {
    "local_dependence": _dependence,
    "predictive_checks": _predictive,
    "parallel_analysis": _parallel,
    "reliability": _reliability,
}
Q_KINDS: dict[str, Callable[..., Figure]] = {
    "q": _q,
    "discrimination": _discrimination,
    "difficulty": _difficulty,
}
KINDS: dict[str, Callable[..., Figure]] = {
    "persons": _persons,
    "curves": _curves,
    "information": _information,
    "trace": _trace,
    "k": _evidence,
    "groups": _groups,
    "dif": _dif,
}
