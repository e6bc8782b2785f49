"""Plots that compare groups."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from irtmagic.report.figures import (
    COLOURS,
    MOST_LABELS,
    group_style,
    item_panels,
    name_ticks,
    new_figure,
    set_titles,
    side_legend,
    wrapped,
)


def distributions(
    groups: Sequence[object], traits: Sequence[str], means: np.ndarray, sds: np.ndarray, scale: str
) -> Figure:
    """Each group's traits. `means` (3, group, trait) are estimates and their intervals' ends."""
    size = 4.2 if len(traits) == 1 else 2.8, 1.5 + 0.24 * min(len(groups), MOST_LABELS)
    figure, axes = new_figure(len(traits), 4, size, sharex=True, sharey=True)
    rows, colour = np.arange(len(groups)), COLOURS[0]
    for panel, (mean, lower, upper), sd in zip(axes, means.transpose(2, 0, 1), sds.T, strict=True):
        panel.axvline(mean[0], color="0.8", linewidth=0.8)
        panel.barh(rows, 2 * sd, 0.55, mean - sd, color=colour, alpha=0.2)
        panel.hlines(rows, lower, upper, color=colour, linewidth=2)
        panel.plot(mean, rows, "o", color=colour, markersize=4)
        panel.use_sticky_edges = False
    axes[0].set_ylim(len(groups) - 0.4, -0.6)
    name_ticks(axes[0].yaxis, groups)
    set_titles(axes, traits, size[0] - 0.6)
    label = f"{scale}: the mean with its 95% interval, and one SD to each side"
    figure.supxlabel(wrapped(label, figure.get_figwidth() - 0.2, 10), fontsize=10)
    return figure


def curves_by_group(
    theta: np.ndarray,
    scores: np.ndarray,
    groups: Sequence[object],
    items: Sequence[str],
    x_label: str,
) -> Figure:
    """A panel for each item, with the groups' expected `scores` (group, item, theta)."""
    figure, axes, room = item_panels(len(items))
    for panel, own in zip(axes, scores.swapaxes(0, 1), strict=True):
        for number, curve in enumerate(own):
            panel.plot(theta, curve, **group_style(number))
        panel.set_ylim(np.array([-0.03, 1.03]) * np.ceil(np.nanmax(own)))
    set_titles(axes, items, room)
    side_legend(axes[0], axes[0].lines, groups)
    figure.supxlabel(wrapped(x_label, figure.get_figwidth() - 0.2, 10), fontsize=10)
    figure.supylabel("Expected score", fontsize=10)
    return figure
