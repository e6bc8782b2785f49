"""Plots of a recovery study: Figures 1 to 4 of the M2PL-Q paper.

Each takes the study's estimates, and the columns that tell its conditions apart.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from irtmagic.report.figures import COLOURS, name_ticks, new_figure, plain
from irtmagic.studies.statistics import by_single_parameter

MARKERS = "osD^vP"


def avrb(estimates: pd.DataFrame, varying: list[str]) -> Figure:
    """A panel for each true model, with boxes over the items or persons."""
    table = by_single_parameter(estimates).reset_index().query("parameter != 'MDISC'")
    models, within = _split(table, ["model"]), [name for name in varying if name != "model"]
    figure, axes = new_figure(len(models), 1, (8, 2.3 if len(models) > 1 else 3.2), sharey=True)
    for panel, (model, rows) in zip(axes, models.items(), strict=True):
        kinds, groups = rows["parameter"].unique(), _split(rows, within or ["persons"])
        for number, group in enumerate(groups.values()):
            values = [group["avrb"][group["parameter"] == kind] for kind in kinds]
            places = np.arange(len(kinds)) + _offset(number, len(groups), 0.8)
            _boxes(panel, values, places, 0.7 / len(groups), [number] * len(kinds))
        panel.set_xticks(range(len(kinds)), [_symbol(kind) for kind in kinds])
        panel.set_title(model * (len(models) > 1), loc="left", fontsize=10)
    handles = [Patch(color=_colour(n), label=label) for n, label in enumerate(groups)]
    figure.legend(handles=handles, loc="outside right upper", frameon=False, fontsize=9)
    figure.supylabel("AVRB (outliers not drawn)", fontsize=10)
    return figure


def discrimination(estimates: pd.DataFrame, varying: list[str]) -> Figure:
    """Each item's mean estimates beside its true values, a panel for each trait and for MDISC."""
    table = by_single_parameter(estimates).reset_index()
    kinds = [kind for kind in table["parameter"].unique() if kind.startswith("a_")]
    items = pd.Index(table["of"][table["parameter"] == "b"].unique())
    width = np.clip(0.3 * len(items), 5, 13) + 1
    figure, axes = new_figure(len(kinds) + 1, 1, (width, 1.9), sharex=True, sharey=True)
    for panel, kind in zip(axes, [*kinds, "MDISC"], strict=True):
        rows = table[table["parameter"] == kind]
        true, places = rows.groupby("of")["true"].first().reindex(items), np.arange(len(items))
        panel.hlines(true.fillna(0), places - 0.4, places + 0.4, "black", label="true")
        groups = _split(rows, varying)
        for number, (label, group) in enumerate(groups.items()):
            x = items.get_indexer(group["of"]) + _offset(number, len(groups), 0.7)
            marker, colour = MARKERS[number % len(MARKERS)], _colour(number)
            panel.plot(x, group["estimate"], marker, color=colour, markersize=3.5, label=label)
        panel.set_title(_symbol(kind), loc="left", fontsize=10)
    name_ticks(axes[-1].xaxis, items, rotation=90)
    legend = axes[-1].get_legend_handles_labels()
    figure.legend(*legend, loc="outside right upper", frameon=False, fontsize=9)
    return figure


def difficulty(estimates: pd.DataFrame, varying: list[str]) -> Figure:
    """Estimated against true b for each condition, and then the sizes of the errors."""
    groups = _split(estimates[estimates["parameter"] == "b"], varying)
    figure, axes = new_figure(len(groups) + 1, size=(2.5, 2.7))
    for number, (panel, (label, rows)) in enumerate(zip(axes, groups.items(), strict=False)):
        panel.axline((0, 0), slope=1, color="0.75", linewidth=0.8)
        panel.plot(rows["true"], rows["estimate"], "o", color=_colour(number), markersize=3)
        panel.set(xlabel="true b", ylabel="estimated b")
        panel.set_title(label, fontsize=10)
    _errors(axes[-1], groups)
    axes[-1].set_ylabel("|estimate − true b|")
    return figure


def persons(estimates: pd.DataFrame, varying: list[str]) -> Figure:
    """The sizes of the errors in theta, a panel for each trait."""
    traits = _split(estimates[estimates["parameter"].str.startswith("theta_")], ["parameter"])
    figure, axes = new_figure(len(traits), size=(3, 3), sharey=True)
    for panel, (kind, rows) in zip(axes, traits.items(), strict=True):
        _errors(panel, _split(rows, varying))
        panel.set_title(_symbol(kind), fontsize=10)
    axes[0].set_ylabel("|estimate − true θ|")
    return figure


def _split(table: pd.DataFrame, columns: list[str]) -> dict[str, pd.DataFrame]:
    """The rows of each combination of `columns`, under a label for it."""
    template = ", ".join("N = {:,}" if name == "persons" else "{}" for name in columns)
    groups = table.groupby(columns, sort=False)
    return {plain(template.format(*key)): rows for key, rows in groups}


def _errors(panel: Axes, groups: Mapping[str, pd.DataFrame]) -> None:
    values = [(rows["estimate"] - rows["true"]).abs() for rows in groups.values()]
    places = np.arange(len(groups))
    _boxes(panel, values, places, 0.6, list(places), outliers=True)
    panel.set_xticks(places, list(groups), rotation=90 * (sum(map(len, groups)) > 20))


def _boxes(
    panel: Axes,
    values: list[pd.Series],
    places: np.ndarray,
    width: float,
    colours: list[int],
    outliers: bool = False,
) -> None:
    drawn = panel.boxplot(
        [column.dropna() for column in values],
        positions=places,
        widths=width,
        showfliers=outliers,
        patch_artist=True,
        manage_ticks=False,
        medianprops={"color": "black"},
        flierprops={"marker": ".", "markersize": 2, "markeredgecolor": "0.5"},
    )
    for box, number in zip(drawn["boxes"], colours, strict=True):
        box.set_facecolor(_colour(number))


def _offset(number: int, count: int, span: float) -> float:
    return span * (number - (count - 1) / 2) / count


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _symbol(parameter: str) -> str:
    kind, _, trait = parameter.partition("_")
    return plain(", ".join(filter(None, [kind.replace("theta", "θ"), trait])))


KINDS: dict[str, Callable[[pd.DataFrame, list[str]], Figure]] = {
    "avrb": avrb,
    "discrimination": discrimination,
    "difficulty": difficulty,
    "persons": persons,
}
