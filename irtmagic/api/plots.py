"""From a fit to its plots. These choose the numbers, and `irtmagic.report` draws.

The plot of a diagnostic takes its table, if the caller has that already.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import choice
from irtmagic.data import ItemsLike
from irtmagic.data.options import select
from irtmagic.diagnostics.context import WHY_ADAPTIVE
from irtmagic.diagnostics.dependence import square
from irtmagic.diagnostics.invariance import Refit, balanced, expected_scores
from irtmagic.diagnostics.observed import Observed, curves_and_band, observed_in_groups
from irtmagic.diagnostics.predictive import COUNTS, PAIRS, pair_name
from irtmagic.diagnostics.reliability import conditional_errors
from irtmagic.errors import SpecError
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.model import FMP
from irtmagic.model.reporting import axes, by_entry
from irtmagic.report import diagnostic_figures, group_plots, plots
from irtmagic.report.along_trait import category_points, even_odds, falls, sum_curves
from irtmagic.report.item_curves import item_curves
from irtmagic.report.measurement_plots import (
    SumCurves,
    Targeting,
    option_curves,
    whole_test,
    wright_map,
)
from irtmagic.threads import one_blas_thread

THETA = np.linspace(-3.5, 3.5, 141)
TRACES = 8
PERSONS_A_POINT = 60  # of an option's curve


@one_blas_thread()
def plot_fit(fit: Diagnostics, kind: str | None, items: ItemsLike | None) -> Figure:
    kinds = ({} if fit.solution.model.notation == FMP else Q_KINDS) | KINDS | DIAGNOSTICS
    default = "q" if len(fit.traits) > 1 else "curves"
    default = "loadings" if fit.solution.model.rotation else default
    default = "dif" if fit.solution.model.differs_by_group else default
    if str(kind).lower() == "profiles":
        fit._require_skills("this plot")
    return kinds[choice("kind", kind or default, list(kinds))](fit, item_rows(fit, items))


def item_rows(fit: Diagnostics, items: ItemsLike | None) -> np.ndarray:
    every = fit.solution.model.spec.items
    names = every if items is None else select(items, every, "items")
    rows = np.array([every.index(name) for name in names], dtype=int)
    if not rows.size:
        raise SpecError("items= names no item to plot.")
    return rows


def _names(fit: Diagnostics, rows: np.ndarray) -> list[str]:
    return [fit.solution.model.spec.items[row] for row in rows]


class Shown(NamedTuple):
    """Some items as a plot shows them. One that differs by group comes once for each group."""

    groups: np.ndarray
    rows: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, fit: Diagnostics, rows: np.ndarray) -> Self:
        groups, items = fit.solution.model.groups, fit.solution.model.spec.items
        if not (groups and fit.solution.model.differs_by_group):
            return cls(0 * rows, rows, _names(fit, rows))
        taken = np.transpose(groups.taken)[rows]
        place, group = np.nonzero(
            taken & (groups.differing[rows, None] | (taken.cumsum(axis=1) == 1))
        )
        names = [
            f"{items[row]} ({groups.names[own]})" if groups.differing[row] else items[row]
            for row, own in zip(rows[place], group, strict=True)
        ]
        return cls(group, rows[place], names)

    def values(self, fit: Diagnostics, array: np.ndarray) -> np.ndarray:
        """Their entries of one of the fit's reported values."""
        return (
            array[self.groups, self.rows]
            if fit.solution.model.differs_by_group
            else array[self.rows]
        )

    def by_group(
        self, fit: Diagnostics, compute: Callable[[Estimates, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """What `compute` makes of each group's estimates and rows, joined along its first axis."""
        estimates = fit.solution.estimates
        parts = [
            compute(estimates.of_group(group), self.rows[self.groups == group])
            for group in np.unique(self.groups)
        ]
        return np.concatenate(parts)[np.argsort(np.argsort(self.groups, kind="stable"))]


def intervals(fit: Diagnostics, shown: Shown, name: str) -> np.ndarray:
    """The estimates and their intervals' ends, as (3, item, ...)."""
    ends = (fit._statistics[end][name] for end in ("lower", "upper"))
    arrays = fit.solution.estimates.means(free_only=False)[name], *ends
    return np.stack([shown.values(fit, array) for array in arrays])


def _q(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown = Shown.of(fit, rows)
    slopes = shown.values(fit, fit.solution.estimates.means(free_only=False)["a"]) / _unit(fit)
    table = pd.DataFrame(slopes, shown.names, fit.traits)
    return plots.heat_map(table, "Slopes where Q is 1", fit.spec.matrix[shown.rows])


def _loadings(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown, table = Shown.of(fit, rows), fit.loadings
    if groups := fit.solution.model.differs_by_group and fit.solution.model.groups:
        keys = zip(shown.groups, _names(fit, shown.rows), strict=True)
        table = table.loc[[(groups.names[group], item) for group, item in keys]]
    else:
        table = table.iloc[shown.rows]
    present = fit.spec.matrix[shown.rows]
    table = table.where(present).set_axis(shown.names)
    return plots.heat_map(table, "Standardised loadings", present)


def _discrimination(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown = Shown.of(fit, rows)
    slopes = intervals(fit, shown, "a") / _unit(fit)
    traits = np.flatnonzero(~fit.solution.model.switching).tolist()
    panels = {f"a, {fit.traits[trait]}": slopes[..., trait] for trait in traits}
    if len(fit.traits) > 1:
        panels["MDISC"] = intervals(fit, shown, "MDISC") / _unit(fit)
    return plots.by_item(panels, shown.names, "Discrimination, with 95% interval", one_scale=True)


def _difficulty(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown = Shown.of(fit, rows)
    panels = {"b, in logits": intervals(fit, shown, "b")}
    panels[f"MDIFF, in {fit.metric.label}"] = fit.metric.reported(intervals(fit, shown, "MDIFF"))
    return plots.by_item(panels, shown.names, "Difficulty, with 95% interval")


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
    density = None
    if fit.solution.estimates.shape:
        theta = _theta(fit)
        density = pd.Series(
            _densities(fit, theta)[0] / fit.metric.unit(theta), fit.metric.reported(theta)
        )
    return plots.persons(fit.scores()[shown], fit.solution.weights, fit.metric.label, density)


def _densities(fit: Diagnostics, theta: np.ndarray) -> np.ndarray:
    """The population's density (trait, theta), over all groups."""
    means, sds = (each[:, None] for each in fit.solution.estimates.pooled[:2])
    return (fit.solution.estimates.shape or norm).pdf((theta - means) / sds) / sds


def _theta(fit: Diagnostics) -> np.ndarray:
    """`THETA`, widened to take in every group, and a population that is not standard."""
    estimates = fit.solution.estimates
    mean, sd, _ = estimates.pooled
    ends = [THETA[[0, -1]], mean - 3 * sd, mean + 3 * sd]
    if fit.solution.model.groups:
        ends += [estimates.means(False)["mean"].ravel() + reach for reach in (-2.5, 2.5)]
    return np.linspace(np.concatenate(ends).min(), np.concatenate(ends).max(), len(THETA))


def _unit(fit: Diagnostics) -> float:
    """The length of one unit of theta on the reported scale; on a curved one, at the centre."""
    return float(fit.metric.unit())


def _axis(fit: Diagnostics) -> str:
    direction = "" if len(fit.traits) == 1 else ", in the direction that each item measures"
    return fit.metric.label + direction


def _curves_and_band(
    fit: Diagnostics, shown: Shown, of: Callable[[Curves], np.ndarray]
) -> tuple[np.ndarray, np.ndarray | None]:
    def compute(estimates: Estimates, rows: np.ndarray) -> np.ndarray:
        mean, band = curves_and_band(estimates, rows, _theta(fit), of)
        return np.moveaxis(np.stack([mean, *([] if band is None else band)]), 2, 0)

    mean, *band = np.moveaxis(shown.by_group(fit, compute), 0, 2)
    return mean, np.stack(band) if band else None


def _curves(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown, observed = Shown.of(fit, rows), None
    probabilities, band = _curves_and_band(fit, shown, lambda at: at.probabilities)
    if not fit.solution.model.differs_by_group:
        every = observed_in_groups(fit.solution, fit._context.adaptive)
        theta, *shares = (part[:, rows] for part in every)
        observed = Observed(fit.metric.reported(theta), *shares)
    labels = dict(zip(shown.names, (fit.data.labels[row] for row in shown.rows), strict=True))
    return item_curves(
        fit.metric.reported(_theta(fit)), probabilities, labels, band, observed, _axis(fit)
    )


def _information(fit: Diagnostics, rows: np.ndarray) -> Figure:
    shown, unit = Shown.of(fit, rows), fit.metric.unit(_theta(fit))
    mean, band = _curves_and_band(
        fit, shown, lambda c: (c.information() * (c.items.slopes / unit) ** 2)[None]
    )
    labels, levels = dict.fromkeys(shown.names, ("",)), fit.metric.reported(_theta(fit))
    return item_curves(levels, mean, labels, band, None, _axis(fit), "Information")


def _measured(fit: Diagnostics, rows: np.ndarray) -> dict[str, tuple[int, np.ndarray]]:
    """By axis label: each trait that cannot switch, and those of `rows` that measure it."""
    model, found = fit.solution.model, {}
    for trait in np.flatnonzero(~model.switching & model.q[rows].any(axis=0)).tolist():
        label = fit.metric.label + (f", {fit.traits[trait]}" if len(fit.traits) > 1 else "")
        found[label] = trait, rows[model.q[rows, trait]]
    if not found:
        raise SpecError("every trait's label can switch, so there is no scale to draw.")
    return found


def _test(fit: Diagnostics, rows: np.ndarray) -> Figure:
    model, theta, points = fit.solution.model, _theta(fit), category_points(fit.data)
    taken, lines = np.ones((1, len(model.q)), dtype=bool), list[object]([""])
    if model.groups and (model.differs_by_group or not np.all(model.groups.taken)):
        taken, lines = np.array(model.groups.taken), list(model.groups.names)
    traits = {}
    for label, (trait, own) in _measured(fit, rows).items():
        curves = [
            sum_curves(fit.solution.estimates.of_group(group), own[has[own]], trait, points, theta)
            for group, has in enumerate(taken)
        ]
        information, expected = np.stack(curves, axis=1)
        highest = (taken[:, own] @ points[own].max(axis=1)).max()
        traits[label] = SumCurves(information / fit.metric.unit(theta) ** 2, expected, highest)
    return whole_test(fit.metric.reported(theta), traits, lines, _unit(fit), fit.metric.cuts)


def _wright(fit: Diagnostics, rows: np.ndarray) -> Figure:
    scores, weights, traits = fit.scores(), fit.solution.weights, {}
    scored, points = scores["answered"].to_numpy() > 0, category_points(fit.data)
    for label, (trait, own) in _measured(fit, rows).items():
        shown = Shown.of(fit, own)
        theta = shown.by_group(fit, partial(even_odds, trait=trait, points=points))
        turned = shown.by_group(fit, partial(falls, trait=trait, points=points))
        names = [
            f"{name} (falls)" if own else name
            for name, own in zip(shown.names, turned, strict=True)
        ]
        traits[label] = Targeting(
            scores[fit.traits[trait]].to_numpy()[scored],
            None if weights is None else weights[scored],
            pd.DataFrame(fit.metric.reported(theta), names).dropna(axis=1, how="all"),
        )
    return wright_map(traits, _unit(fit), fit.metric.cuts)


def _options(fit: Diagnostics, rows: np.ndarray) -> Figure:
    wanted = np.isin(range(len(fit.data.items)), rows)
    shares, keys = {}, {}
    for item in fit.data._classical.each(fit.q, wanted):
        shares[item.name] = item.by_rest(int(np.clip(item.asked.sum() // PERSONS_A_POINT, 3, 8)))
        keys[item.name] = list(filter(item.is_key, item.choices))
    return option_curves({name: shares[name] for name in _names(fit, rows)}, keys)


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
    require_whole_test(fit, rows)
    names, values = fit._groups("this plot").names, fit.solution.estimates.means(free_only=False)
    means = np.stack(
        [values["mean"], *(fit._statistics[end]["mean"] for end in ("lower", "upper"))]
    )
    return group_plots.distributions(
        names, fit.traits, fit.metric.reported(means), _unit(fit) * values["sd"], fit.metric.label
    )


def _dif(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    groups, estimates = fit._groups("this plot"), fit.solution.estimates
    if groups.share_items:
        table = fit.dif() if table is None else table
        groups = groups.with_anchors(table["anchor"].to_numpy())
        estimates = Refit.of(balanced(fit.solution), groups).solution.estimates
    scores = expected_scores(estimates, theta := _theta(fit))[:, rows]
    titles = [fit.data.items[row] + " (anchor)" * groups.anchors[row] for row in rows]
    return group_plots.curves_by_group(
        fit.metric.reported(theta), scores, groups.names, titles, _axis(fit)
    )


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
    require_whole_test(fit, rows)
    return diagnostic_figures.scree(fit.parallel_analysis() if table is None else table)


def _reliability(fit: Diagnostics, rows: np.ndarray, table: pd.DataFrame | None = None) -> Figure:
    require_whole_test(fit, rows)
    table = fit.reliability() if table is None else table
    shown = ~fit.solution.model.switching
    if not shown.any():
        raise SpecError("every trait's label can switch, so there are no errors to plot.")
    titles = [f"{t}\nreliability {r:.2f}" for t, r in table["reliability"][shown].items()]
    theta = _theta(fit)
    errors = conditional_errors(fit.solution, theta)[shown]
    density = _densities(fit, theta)
    return diagnostic_figures.conditional_errors(theta, errors, density[shown], titles, fit.metric)


def require_whole_test(fit: Diagnostics, rows: np.ndarray) -> None:
    if len(rows) < len(fit.solution.model.q):
        raise SpecError("this plot is of the whole test, so it takes no items=.")


DIAGNOSTICS: dict[str, Callable[..., Figure]] = {
    "local_dependence": _dependence,
    "predictive_checks": _predictive,
    "parallel_analysis": _parallel,
    "reliability": _reliability,
}
Q_KINDS: dict[str, Callable[..., Figure]] = {
    "q": _q,
    "loadings": _loadings,
    "discrimination": _discrimination,
    "difficulty": _difficulty,
}
KINDS: dict[str, Callable[..., Figure]] = {
    "persons": _persons,
    "curves": _curves,
    "information": _information,
    "test": _test,
    "wright": _wright,
    "options": _options,
    "trace": _trace,
    "k": _evidence,
    "groups": _groups,
    "dif": _dif,
}
