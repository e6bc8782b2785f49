"""Item curves, with credible bands and observed proportions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irtmagic.diagnostics.observed import Observed
from irtmagic.report.figures import category_styles, item_panels, set_titles, side_legend, wrapped


def item_curves(
    theta: np.ndarray,
    curves: np.ndarray,
    labels: Mapping[str, Sequence[object]],
    band: np.ndarray | None,
    observed: Observed | None,
    x_label: str,
    y_label: str = "Probability",
) -> Figure:
    """A panel for each item in `labels`, which names its categories.

    `curves` are (category, item, theta), and `band` is two of them. Of a binary item only the
    upper category is drawn.
    """
    figure, axes, room = item_panels(len(labels), sharey=True)
    styles = category_styles(len(curves))
    binary = {"color": "black"} if len(curves) > 2 else styles[0]
    for item, (panel, categories) in enumerate(zip(axes, labels.values(), strict=True)):
        shown = {1: binary} if len(categories) == 2 else dict(enumerate(styles[: len(categories)]))
        for category, style in shown.items():
            colour = style["color"]
            panel.plot(theta, curves[category, item], **style)
            if band is not None:
                panel.fill_between(theta, *band[:, category, item], color=colour, alpha=0.25, lw=0)
            if observed is not None:
                places, expected = observed.theta[:, item], observed.expected[:, item, 0, category]
                seen = observed.proportions[:, item, category]
                panel.plot(places, seen, "o", color=colour, markersize=4, markerfacecolor="white")
                panel.plot(places, expected, "+", color=colour, markersize=6, mew=0.7)
    set_titles(axes, list(labels), room)
    if max(map(len, labels.values())) > 2:
        _legend(axes[0], list(labels.values()), styles, binary)
    axes[0].set_ylim(-0.03, 1.03 if y_label == "Probability" else None)
    if observed is not None:
        x_label += "\n○ observed proportion; + what the model expects of it"
    figure.supxlabel(wrapped(x_label, figure.get_figwidth() - 0.2, 10), fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    return figure


def _legend(
    panel: Axes,
    labels: list[Sequence[object]],
    styles: list[dict[str, Any]],
    binary: dict[str, Any],
) -> None:
    """Name the answers where the items share them, and otherwise the scores."""
    ordered = {tuple(each) for each in labels if len(each) > 2}
    uppers = {each[1] for each in labels if len(each) == 2}
    alike, count = len(ordered) == 1, max(map(len, ordered))
    keys = list(zip(ordered.pop() if alike else range(count), styles[:count], strict=True))
    if uppers:
        name = uppers.pop() if alike and len(uppers) == 1 else "Higher answer"
        keys.append((f"{name}\n(binary item)", binary))
    lines = [Line2D([], [], **style) for _, style in keys]
    side_legend(panel, lines, [name for name, _ in keys], "Answer" if alike else "Score")
