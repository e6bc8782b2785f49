"""A fit's tables of estimates, as they are displayed: on the scale of the scores."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irtmagic.data.coding import Coding
from irtmagic.estimation.solution import Solution
from irtmagic.model.arrays import Values
from irtmagic.model.metric import Metric
from irtmagic.model.model import FMP, Model
from irtmagic.model.reporting import by_group, by_item, by_term, in_rows_of
from irtmagic.report.display import Table

SLOPES = r"a$|a_|MDISC$|slope_"
LOCATIONS = r"difficulty$|threshold_|MDIFF$"
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def tables(
    solution: Solution,
    coding: Coding,
    errors: Values,
    criteria: pd.DataFrame | None,
    item_table: pd.DataFrame,
    metric: Metric,
) -> list[Table]:
    """The estimates with their `errors`, and the items' own `criteria` if they have any.

    `item_table` is on the `metric` already.
    """
    model, values = solution.model, solution.estimates.means(free_only=False)
    kind = "posterior mean (SD)" if solution.method == "nuts" else "estimate (standard error)"
    own, spreads = by_item(model, values), by_item(model, {name: errors[name] for name in values})
    # A column's error comes right after it, which tells it from the slope on a trait "se".
    paired = item_table.drop(columns="k", errors="ignore")
    shown = paired.iloc[:, ::2]
    items = Table(f"Items: {kind}", shown, paired.iloc[:, 1::2].set_axis(list(shown), axis=1))
    if len(model.spec.traits) > 1:
        found = [_with_several_traits(model, items, own, spreads, metric)]
    else:
        title = "; ".join(filter(None, [items.title, _meaning(model, metric)]))
        found = [replace(items, title=title, shaded=("a",))]
    if model.k.any() or criteria is not None:
        found.append(_polynomials(model, kind, pd.concat([own, criteria], axis=1), spreads))
    found = [in_rows(model, _labelled(model, coding, table, metric)) for table in found]
    return [
        *_means(model, kind, values, errors, metric),
        *found,
        *_correlations(model, kind, values, errors),
    ]


def _meaning(model: Model, metric: Metric) -> str:
    """How a one-trait table follows from the model's equation."""
    if not metric.is_theta:
        return f"on the scale of the scores ({metric.label})"
    if model.k.any():
        return "a is the slope at the item's location, where its logit is 0"
    ordered = ~model.items_where("unordered") | (model.categories == 2)
    ratio = "−ξ{} / b1" if model.notation == FMP else "b{} / a"
    parts = ["a = b1"] if model.notation == FMP else []
    if (model.categories == 2).any():
        parts.append(f"difficulty = {ratio.format('')}")
    if (ordered & (model.categories > 2)).any():
        parts.append("thresholds are values of θ")
    if not ordered.all():
        parts.append("category x has the logit slope_x·θ + intercept_x")
    return ", ".join(parts)


def _with_several_traits(
    model: Model, items: Table, own: pd.DataFrame, spreads: pd.DataFrame, metric: Metric
) -> Table:
    """The M2PL-Q paper's columns, with an ordered item's thresholds on the traits' scale."""
    unit = float(metric.unit())

    def columns(table: pd.DataFrame, paper: pd.DataFrame, origin: float) -> pd.DataFrame:
        added = {"b": paper["b"], "MDISC": paper["MDISC"] / unit}
        added["MDIFF"] = origin + unit * paper["MDIFF"]
        rest = table.filter(regex=r"^([cd]|(threshold|slope|intercept)_\d+)$")
        return pd.concat([table.filter(regex="^a_").assign(**added), rest], axis=1)

    assert items.errors is not None
    values = columns(items.values, own, float(metric.reported(0)))
    title = items.title if model.q.all() else f"{items.title}; blank where Q is 0"
    if not metric.is_theta:
        title += f"; b is in logits, and the rest on the scale of the scores ({metric.label})"
    slopes = tuple(values.filter(regex="^a_"))
    return Table(title, values, columns(items.errors, spreads, 0), slopes)


def _polynomials(model: Model, kind: str, own: pd.DataFrame, spreads: pd.DataFrame) -> Table:
    """The coefficients, each headed with the power that it multiplies."""
    letter, variable = model.notation.polynomial, "θ" if model.notation == FMP else "z"
    headings = {
        f"{letter}{n}": f"{letter}{n} ({variable}{str(n).translate(SUPERSCRIPTS) if n > 1 else ''})"
        for n in range(1, 2 * model.k.max() + 2)
    }
    if model.notation == FMP:
        own = own.drop(columns=["c", "d"], errors="ignore")
    else:
        own = own.filter(regex=r"^m\d+$" if len(model.spec.traits) > 1 else r"^(a_.*|m\d+)$")
    values, errors = (table.rename(columns=headings) for table in (own, spreads))
    return Table(f"Polynomials: {kind}", values, errors)


def _labelled(model: Model, coding: Coding, table: Table, metric: Metric) -> Table:
    """With what kind of item each one is, and as many decimals as the scale needs."""
    shown, names = table.values.copy(), table.values.columns
    if model.notation == FMP or np.ptp(model.k):
        shown.insert(0, "k", in_rows_of(shown, model, model.k))
    if "slope_0" in shown:
        labels = [", ".join(map(str, coding["items"][name]["labels"])) for name in model.spec.items]
        nominal = model.items_where("unordered")
        shown.insert(0, "categories", in_rows_of(shown, model, np.where(nominal, labels, "")))
    if len(model.families) > 1 and table.title.startswith("Items"):
        shown.insert(0, "family", in_rows_of(shown, model, model.types.families))
    decimals = dict.fromkeys(names[names.str.match(LOCATIONS)], decimals_of(metric))
    decimals |= dict.fromkeys(names[names.str.match(SLOPES)], max(2 + _magnitude(metric), 2))
    return replace(table, values=shown, decimals=decimals, of_items=True)


def _magnitude(metric: Metric) -> int:
    return round(float(np.log10(metric.unit())))


def decimals_of(metric: Metric) -> int:
    """How many decimals show a score on this `metric` to about a hundredth of an SD."""
    return max(2 - _magnitude(metric), 0)


def in_rows(model: Model, table: Table) -> Table:
    """Where items differ by group, each such item has its groups' rows together, and others one."""
    if not (model.groups and model.differs_by_group and table.errors is not None):
        return table
    place = in_rows_of(table.values, model, range(len(model.q)))
    differs = model.groups.differing[place]
    rows = np.flatnonzero(differs | ~pd.Index(place).duplicated())
    rows = rows[np.argsort(place[rows], kind="stable")]
    pairs = zip(table.values.index[rows], differs[rows], strict=True)
    names = [f"{item} ({group})" if own else item for (group, item), own in pairs]
    values, errors = (each.iloc[rows].set_axis(names) for each in (table.values, table.errors))
    return replace(table, values=values, errors=errors)


def _means(model: Model, kind: str, values: Values, errors: Values, metric: Metric) -> list[Table]:
    """The tables of any groups and covariates."""
    found, kind = [], kind if metric.is_theta else f"{kind}; on the scale of the scores"
    if model.groups:
        unit = metric.unit(values["mean"])
        scaled = {"mean": metric.reported(values["mean"]), "sd": unit * values["sd"]}
        spreads = by_group(model, {name: unit * errors[name] for name in scaled})
        found.append(
            Table(f"Groups: {kind}", by_group(model, scaled), spreads.drop(columns="persons"))
        )
    if model.regression:
        terms = (by_term(model, {"coefficient": v}) * metric.unit() for v in (values, errors))
        several = len(model.spec.traits) > 1
        effects, spread = (
            t.set_axis([f"{trait} ~ {term}" if several else term for trait, term in t.index])
            for t in terms
        )
        # A covariate in small units has a small coefficient, so the errors set the decimals.
        least = np.nanmin(spread.to_numpy(), initial=0.1)
        decimals = {"coefficient": int(np.clip(np.ceil(-np.log10(least)) + 1, 2, 9))}
        found.append(Table(f"Regression: {kind}", effects, spread, decimals=decimals))
    return found


def _correlations(model: Model, kind: str, values: Values, errors: Values) -> list[Table]:
    traits, found = list(model.spec.traits), []
    for number, name in enumerate(model.groups.names if model.groups else [None]):
        if model.population.pairs:
            matrix, spread = (
                pd.DataFrame(v["correlation"][number if model.groups else ...].T, traits, traits)
                for v in (values, errors)
            )
            matrix = matrix.dropna(how="all").dropna(axis=1, how="all")
            where = f" in {name}" if model.groups else ""
            found += [] if matrix.empty else [Table(f"Correlations{where}: {kind}", matrix, spread)]
    return found
