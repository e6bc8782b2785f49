"""Plots of who has which skills, for a teacher."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from irtmagic.report.figures import (
    COLOURS,
    MOST_LABELS,
    group_style,
    name_ticks,
    new_figure,
    plain,
    side_legend,
)

SURE = 0.75  # the probability from which a skill is shown as had, and likewise as lacking
FILLS = {"Not yet": "#f6d3b8", "Unsure": "#f1f1f1", "Has it": COLOURS[0]}
MOST_PROFILES = 16
MOST_PERSONS = MOST_LABELS


def _grid(
    panel: Axes, states: np.ndarray, texts: np.ndarray, skills: list[str], fills: list[str]
) -> None:
    """Cells (row, skill) in the colours of `states` from 0 to 2, under the skills' names."""
    edges = (np.arange(size + 1) - 0.5 for size in states.shape[::-1])
    panel.pcolormesh(
        *edges, states, cmap=ListedColormap(fills), vmin=0, vmax=2, edgecolor="white", linewidth=1.5
    )
    for (row, column), text in np.ndenumerate(texts):
        colour = "white" if states[row, column] == 2 else "black"
        panel.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    name_ticks(panel.xaxis, skills, rotation=40)
    panel.set_ylim(len(states) - 0.5, -0.5)
    panel.tick_params(length=0, labeltop=True, labelbottom=False)
    panel.spines[:].set_visible(False)


def class_grid(chances: pd.DataFrame, unknown: np.ndarray) -> Figure:
    """Each person's `chances` of each skill, the strongest first. Those `unknown` show a ?."""
    order = np.argsort(-chances.sum(axis=1).to_numpy(), kind="stable")
    values, unknown = chances.to_numpy()[order], unknown[order]
    states = np.where(unknown, 1, (values >= SURE) + (values > 1 - SURE).astype(int))
    rows, columns = values.shape
    figure, (panel,) = new_figure(size=(1.9 + max(0.62 * columns, 1.6), 1.9 + 0.23 * rows))
    percent = np.char.mod("%.0f%%", np.clip(100 * values, 1, 99))
    _grid(panel, states, np.where(unknown, "?", percent), list(chances), [*FILLS.values()])
    name_ticks(panel.yaxis, list(chances.index[order]))
    for column, count in enumerate((states == 2).sum(axis=0)):
        panel.text(column, rows - 0.3, f"{count}/{rows}", ha="center", va="top", fontsize=9)
    panel.text(-0.55, rows - 0.3, "Have it", ha="right", va="top", fontsize=9)
    names = [f"Not yet: {1 - SURE:.0%} or less", "Unsure", f"Has it: {SURE:.0%} or more"]
    side_legend(panel, [Patch(color=fill) for fill in FILLS.values()][::-1], names[::-1])
    figure.suptitle("Each person's chance of having each skill", fontsize=11, x=0.02, ha="left")
    return figure


def mastery(shares: np.ndarray, skills: list[str], groups: Sequence[object], column: str) -> Figure:
    """From `shares` (group, skill, 3): the estimates, and their intervals' ends."""
    height = 1.1 + len(skills) * (0.2 + 0.12 * len(shares))
    figure, (panel,) = new_figure(size=(5.5, height))
    keys = []
    for number, (share, lower, upper) in enumerate(shares.mT):
        rows = np.arange(len(skills)) + 0.7 * ((number + 0.5) / len(shares) - 0.5)
        colour = group_style(number)["color"]
        panel.hlines(rows, lower, upper, color=colour, alpha=0.6)
        keys += panel.plot(share, rows, "o", color=colour, markersize=5)
    name_ticks(panel.yaxis, skills)
    panel.set(xlim=(0, 1), ylim=(len(skills) - 0.5, -0.5))
    panel.set_xlabel("Persons who have the skill, with 95% interval")
    panel.xaxis.set_major_formatter("{x:.0%}")
    panel.grid(axis="x", color="0.92")
    if groups:
        side_legend(panel, keys, groups, plain(column))
    return figure


def common_profiles(shares: pd.Series, skills: list[str], persons: int) -> Figure:
    """The commonest profiles as rows of skills, beside their `shares`, which are by their names."""
    common = shares.nlargest(MOST_PROFILES)
    states = np.array([["0?1".index(digit) for digit in name] for name in common.index])
    widths = [max(0.55 * len(skills), 1.5), 3]
    figure, (left, right) = new_figure(
        2, size=(sum(widths) / 2 + 0.3, 1.7 + 0.28 * len(common)), sharey=True, width_ratios=widths
    )
    bars = right.barh(range(len(common)), common, color="0.55", height=0.7)
    right.bar_label(
        bars,
        [f"{share:.0%}" if share >= 0.005 else "under 1%" for share in common],
        padding=3,
        fontsize=9,
    )
    right.set(xlim=(0, 1.25 * common.max()), xticks=[], yticks=[])
    right.spines["bottom"].set_visible(False)
    _grid(left, states, np.array(["no", "?", "yes"])[states], skills, [*FILLS.values()])
    notes = [f"The other profiles have {1 - common.sum():.0%}."] * (len(common) < len(shares))
    notes += ["?: the items cannot tell."] * bool((states == 1).any())
    if notes:
        figure.supxlabel(" ".join(notes), fontsize=9)
    figure.suptitle(f"Skill profiles of {persons:,} persons", fontsize=11)
    return figure
