"""Plots of a fit's estimates. Figures 5 to 7 are those of the M2PL-Q paper."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from irtmagic.report.figures import COLOURS, MOST_LABELS, name_ticks, new_figure, plain, set_titles

DIVERGING = LinearSegmentedColormap.from_list("", [COLOURS[1], "#f4f4f4", COLOURS[0]])


def heat_map(values: pd.DataFrame, title: str, present: np.ndarray | None = None) -> Figure:
    """Signed values as tinted cells. Cells that are `present` but NaN are marked with a dot."""
    rows, columns = values.shape
    written = rows <= MOST_LABELS and columns <= 12
    width = 2.6 + (0.8 * columns if written else min(0.22 * columns, 9))
    figure, (axes,) = new_figure(size=(width, 1.5 + 0.23 * min(rows, MOST_LABELS)))
    array = values.to_numpy(float)
    largest = np.nanmax(np.abs(array), initial=1e-9)
    image = axes.imshow(array, DIVERGING, vmin=-largest, vmax=largest, aspect="auto")
    present = ~np.isnan(array) if present is None else present
    for row, column in zip(*np.nonzero(present & written), strict=True):
        value = array[row, column]
        text = "●" if np.isnan(value) else f"{value:z.2f}"
        colour = "white" if abs(value) > 0.7 * largest else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    name_ticks(axes.xaxis, values.columns, rotation=30 if written else 90)
    name_ticks(axes.yaxis, values.index)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(title, fontsize=11)
    if not written:
        figure.colorbar(image, shrink=0.6)
    return figure


def by_item(
    panels: Mapping[str, np.ndarray], items: Sequence[str], label: str, one_scale: bool = False
) -> Figure:
    """A panel for each kind of estimate, with its interval's ends (3, item): Figures 5 and 6."""
    size = np.clip(0.28 * len(items), 5, 13), 1.75 if len(panels) > 2 else 2.5
    figure, axes = new_figure(len(panels), 1, size, sharex=True, sharey=one_scale)
    places = np.arange(len(items))
    for number, (panel, values) in enumerate(zip(axes, panels.values(), strict=True)):
        colour = COLOURS[number % len(COLOURS)]
        panel.vlines(places, values[1], values[2], color=colour, alpha=0.6)
        panel.plot(places, values[0], "o", color=colour, markersize=4)
        panel.grid(axis="y", color="0.92")
    set_titles(axes, list(panels), size[0] - 1, loc="left")
    name_ticks(axes[-1].xaxis, items, rotation=90)
    figure.supylabel(label, fontsize=10)
    return figure


def mean_and_sd(scores: pd.Series, weights: np.ndarray | None) -> tuple[float, float]:
    """Those of the persons who have a score."""
    known = scores.notna().to_numpy()
    own = None if weights is None else weights[known]
    return np.average(scores[known], weights=own), float(np.cov(scores[known], aweights=own)) ** 0.5


def persons(
    scores: pd.DataFrame, weights: np.ndarray | None, scale: str, density: pd.Series | None
) -> Figure:
    """The distribution of the persons' scores on each trait (Figure 7).

    The estimated `density` of one trait is drawn over it, as persons in a bar.
    """
    size = (2.8, 2.5) if scores.shape[1] > 1 else (5, 3)
    figure, axes = new_figure(scores.shape[1], size=size, sharex=True)
    titles = []
    for number, (panel, (trait, values)) in enumerate(zip(axes, scores.items(), strict=True)):
        own, colour = (
            None if weights is None else weights[values.notna()],
            COLOURS[number % len(COLOURS)],
        )
        counts, edges, _ = panel.hist(values.dropna(), 30, weights=own, color=colour)
        if density is not None:
            heights = density * np.sum(counts) * np.diff(edges)[0]
            panel.plot(heights, color="black", linewidth=1.2, label="The trait, as estimated")
            figure.legend(loc="outside upper right", frameon=False, fontsize=9)
        mean, sd = mean_and_sd(values, weights)
        titles.append(f"{trait}\nmean {mean:z.2f}, SD {sd:.2f}")
    set_titles(axes, titles, size[0] - 0.6)
    figure.supxlabel(plain(f"Posterior mean of {scale}"), fontsize=10)
    figure.supylabel("Persons", fontsize=10)
    return figure


def traces(draws: Mapping[str, np.ndarray]) -> Figure:
    """Each parameter's draws (chain, draw) in order."""
    figure, axes = new_figure(len(draws), 2, (5, 1.7), sharex=True)
    for panel, chains in zip(axes, draws.values(), strict=True):
        panel.plot(chains.T, linewidth=0.5, alpha=0.7)
    set_titles(axes, list(draws), 4.3, loc="left")
    figure.supxlabel("Draw (one colour a chain)", fontsize=10)
    return figure
