"""Plots of the diagnostics. None shows a single person."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from irtmagic.model.metric import Metric
from irtmagic.report.figures import COLOURS, name_ticks, new_figure, plain, set_titles
from irtmagic.report.plots import DIVERGING

BLUE, ORANGE = COLOURS[:2]
NOTABLE = 0.2  # the colours span at least this, so that noise looks pale


def dependence_map(excess: pd.DataFrame, flagged: np.ndarray) -> Figure:
    """The `excess` (item, item) on which the flags rest, with a dot on each `flagged` pair."""
    count = len(excess)
    side = np.clip(1.5 + 0.16 * count, 3.8, 9.5)
    figure, (axes,) = new_figure(size=(side + 0.9, side))
    values = np.where(np.eye(count), np.nan, excess)
    reach = np.nanmax(np.abs(values), initial=NOTABLE)
    image = axes.imshow(
        values, DIVERGING.reversed(), vmin=-reach, vmax=reach, interpolation="nearest"
    )
    axes.plot(*np.nonzero(flagged), "o", color="black", markersize=min(3, 120 / count), mew=0)
    name_ticks(axes.xaxis, excess.index, rotation=90, fontsize=8)
    name_ticks(axes.yaxis, excess.index, fontsize=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Excess of Q3; a dot marks a flagged pair", fontsize=11)
    scale = figure.colorbar(image, shrink=0.6)
    scale.set_label("less ← alike than expected → more", fontsize=9)
    scale.outline.set_visible(False)
    return figure


def predictive(counts: pd.DataFrame, pairs: pd.DataFrame) -> Figure:
    """Rows of the predictive checks: persons by total score, and the pairs' correlations."""
    figure, (left, right) = new_figure(2, size=(4.8, 3.6))
    totals = np.arange(len(counts))
    left.fill_between(
        totals, counts["lower"], counts["upper"], alpha=0.25, lw=0, label="Model, 95% band"
    )
    left.plot(totals, counts["expected"], color=BLUE, linewidth=1)
    right.axline((pairs["expected"].mean(),) * 2 if len(pairs) else (0, 0), slope=1, linewidth=1)
    for axes, x, rows in (left, totals, counts), (right, pairs["expected"].to_numpy(), pairs):
        flagged, y = (rows["flag"] != "").to_numpy(), rows["observed"].to_numpy()
        size = 3.5 if len(rows) < 100 else 2
        axes.plot(x[~flagged], y[~flagged], "o", color="0.3", markersize=size, label="Observed")
        axes.plot(x[flagged], y[flagged], "D", color=ORANGE, markersize=size + 1, label="Flagged")
    left.set(xlabel="Total score", ylabel="Persons", ylim=(0, None))
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    right.set(xlabel="Correlation of a pair under the model", ylabel="Observed correlation")
    handles, labels = left.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure


def scree(table: pd.DataFrame) -> Figure:
    """The eigenvalues of a parallel analysis over their two references."""
    figure, (axes,) = new_figure()
    kept = table[table["retained"]]
    axes.plot(table["eigenvalue"], "o-", color=BLUE, markerfacecolor="white", label="Observed")
    axes.plot(kept["eigenvalue"], "o", color=BLUE, label=f"Retained: {len(kept)}")
    axes.plot(table["chance"], "--", color="0.4", label="Shuffled answers, 95th percentile")
    axes.plot(table["model"], ":", color=ORANGE, label="Fitted model, 95th percentile")
    # The first eigenvalue dwarfs the ones that are in question.
    axes.set(xlabel="Component", ylabel="Eigenvalue (log scale)", yscale="log", xticks=table.index)
    ticks = np.unique(np.geomspace(*axes.get_ylim(), 9)[1:-1].round(1)).clip(0.1)
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.legend(frameon=False, fontsize=9)
    return figure


def conditional_errors(
    theta: np.ndarray,
    errors: np.ndarray,
    densities: np.ndarray,
    titles: Sequence[str],
    metric: Metric,
) -> Figure:
    """A panel for each trait's standard `errors` over its persons' density, both (trait, theta)."""
    size = (5, 3.2) if len(titles) == 1 else (2.8, 2.5)
    figure, axes = new_figure(len(titles), size=size, sharex=True, sharey=True)
    levels, unit = metric.reported(theta), float(metric.unit())
    for panel, curve, density in zip(axes, errors, densities, strict=True):
        panel.fill_between(levels, 0.2 * unit * density / density.max(), color="0.9", lw=0)
        panel.plot(levels, metric.unit(theta) * curve, color=BLUE)
    set_titles(axes, titles, size[0] - 0.6)
    axes[0].set_ylim(0, unit * max(1, errors.max()))
    figure.supxlabel(plain(f"{metric.label}; grey shows where persons are"), fontsize=10)
    figure.supylabel("Standard error", fontsize=10)
    return figure
