"""Plots of a test as an instrument: its precision, its targeting, and its options."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irtmagic.data.statistics import OMITTED, ordered_options
from irtmagic.report.figures import (
    MOST_LABELS,
    category_styles,
    group_style,
    item_panels,
    name_ticks,
    new_figure,
    set_titles,
    side_legend,
    wrapped,
)

MARKERS = "osD^v"
KEY: dict[str, Any] = {"linewidth": 2.6, "marker": "o", "markersize": 4}
DISTRACTOR: dict[str, Any] = {"linewidth": 1.2}
LARGEST_ERROR = 1.2  # shown, in the trait's SDs


class SumCurves(NamedTuple):
    """One trait's curves, each (line, level). There is a line for each group that has its own."""

    information: np.ndarray
    expected: np.ndarray
    highest: int  # the largest possible sum score


class Targeting(NamedTuple):
    """One trait's persons, and its items' locations by item and step."""

    scores: np.ndarray
    weights: np.ndarray | None
    locations: pd.DataFrame


def whole_test(
    levels: np.ndarray,
    traits: Mapping[str, SumCurves],
    lines: Sequence[object],
    unit: float,
    cuts: Sequence[float],
) -> Figure:
    """A row of panels for each trait, named by its axis label. `unit` is its SD on `levels`."""
    size = 2.9, 2.7 if len(traits) == 1 else 2.1
    figure, axes = new_figure(3 * len(traits), 3, size)
    for row, (label, own) in enumerate(traits.items()):
        panels = axes[3 * row : 3 * row + 3]
        errors = 1 / np.sqrt(np.maximum(own.information, 1e-12))
        tops = (
            1.05 * own.information.max(),
            max(LARGEST_ERROR * unit, 2 * errors.min(), 1.2 * np.median(errors)),
            own.highest,
        )
        for panel, curves, top in zip(
            panels, (own.information, errors, own.expected), tops, strict=True
        ):
            for number, curve in enumerate(curves):
                panel.plot(levels, curve, **group_style(number))
            panel.set(xlim=levels[[0, -1]], ylim=(0, top))
            panel.set_xlabel(wrapped(label, size[0] - 0.5, 10), fontsize=10)
            for cut in cuts:
                panel.axvline(cut, color="0.5", linestyle=":", linewidth=1)
    set_titles(axes[:3], ["Test information", "Standard error", "Expected sum score"], size[0])
    if len(lines) > 1:
        side_legend(axes[0], axes[0].lines[: len(lines)], lines)
    return figure


def wright_map(traits: Mapping[str, Targeting], unit: float, cuts: Sequence[float]) -> Figure:
    """Persons and items on one vertical axis; a pair of panels for each trait's axis label."""
    count = min(max(len(own.locations) for own in traits.values()), MOST_LABELS)
    widths = 1.5, float(np.clip(0.21 * count, 2.8, 9))
    size = sum(widths) / 2 + 0.4, 4.6 if len(traits) == 1 else 3.0
    abreast = 2 if len(traits) > 2 and count <= 13 else 1
    figure, axes = new_figure(2 * len(traits), 2 * abreast, size, width_ratios=widths * abreast)
    steps = max(own.locations.shape[1] for own in traits.values())
    styles = [
        {"color": style["color"], "marker": MARKERS[step % len(MARKERS)], "linestyle": ""}
        for step, style in enumerate(category_styles(steps))
    ]
    for left, right, (label, own) in zip(axes[::2], axes[1::2], traits.items(), strict=True):
        low, high = _range(own, unit)
        right.sharey(left)
        left.hist(own.scores, 24, weights=own.weights, orientation="horizontal", color="0.72")
        left.set(ylim=(low - 0.15 * unit, high + 0.15 * unit), xlim=left.get_xlim()[::-1])
        left.set_ylabel(wrapped(label, size[1] - 1, 10), fontsize=10)
        _locations(right, own.locations, styles, low, high)
        for panel in left, right:
            panel.grid(axis="y", color="0.92")
            panel.set_axisbelow(True)
            for cut in cuts:
                panel.axhline(cut, color="0.4", linestyle=":", linewidth=1)
    set_titles(axes[: 2 * abreast], ["Persons", "Items"] * abreast, widths[0])
    if steps > 1:
        keys = [Line2D([], [], markersize=5, **style) for style in styles]
        side_legend(axes[0], keys[::-1], range(steps, 0, -1), "Even odds of\nthis score\nor more")
    return figure


def _range(own: Targeting, unit: float) -> tuple[float, float]:
    """That of the persons and of the items, unless those lie far beyond them."""
    low, high = own.scores.min(), own.scores.max()
    near = own.locations.to_numpy().clip(low - 3 * unit, high + 3 * unit)
    return np.nanmin(near, initial=low), np.nanmax(near, initial=high)


def _locations(
    panel: Axes, locations: pd.DataFrame, styles: list[dict], low: float, high: float
) -> None:
    """A column for each item, from the easiest. A hollow mark on the edge lies beyond it."""
    shown = locations.clip(low, high)
    order = np.argsort(shown.mean(axis=1).to_numpy(), kind="stable")
    true, shown, places = locations.iloc[order], shown.iloc[order], np.arange(len(order))
    panel.vlines(places, shown.min(axis=1), shown.max(axis=1), color="0.8", linewidth=1)
    for step, style in zip(shown, styles, strict=False):
        inside = (true[step] == shown[step]).to_numpy()
        panel.plot(places[inside], shown[step][inside], markersize=5, **style)
        panel.plot(places[~inside], shown[step][~inside], markersize=5, mfc="white", **style)
    panel.set_xlim(-0.7, len(order) - 0.3)
    panel.tick_params(axis="y", length=0, labelleft=False)
    name_ticks(panel.xaxis, shown.index, rotation=90, fontsize=8)


def option_curves(
    shares: Mapping[str, pd.DataFrame], keys: Mapping[str, Collection[object]]
) -> Figure:
    """A panel for each item's `shares` by rank and option. Its `keys` are drawn heavier."""
    figure, axes, room = item_panels(len(shares), sharey=True)
    options = ordered_options(o for table in shares.values() for o in table.columns[:-1])
    styles = dict(zip(options, category_styles(len(options)), strict=True))
    styles[OMITTED] = {"color": "0.55", "linestyle": ":"}
    for panel, (item, table) in zip(axes, shares.items(), strict=True):
        for option, curve in table.dropna().items():
            if curve.any():
                panel.plot(curve, **styles[option], **(KEY if option in keys[item] else DISTRACTOR))
    axes[0].set(xlim=(0, 100), ylim=(-0.03, 1.03), xticks=(0, 50, 100))
    named = [
        f"{item} (key {'|'.join(map(str, keys[item]))})" if keys[item] else item for item in shares
    ]
    set_titles(axes, named, room)
    if not any(table[OMITTED].any() for table in shares.values()):
        del styles[OMITTED]
    side_legend(axes[0], [Line2D([], [], **style) for style in styles.values()], list(styles))
    label = "Percentile rank on the other items"
    figure.supxlabel(wrapped(label, figure.get_figwidth() - 0.2, 10), fontsize=10)
    figure.supylabel("Share of persons", fontsize=10)
    return figure
