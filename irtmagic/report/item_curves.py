"""Item curves, with credible bands and observed proportions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from irtmagic.analysis.observed import Observed
from irtmagic.errors import SpecError
from irtmagic.report.figures import COLOURS, MOST_PANELS, new_figure, plain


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
    if len(labels) > MOST_PANELS:
        raise SpecError(f"a figure holds at most {MOST_PANELS} items. Choose some with items=.")
    columns = 3 if len(labels) <= 9 else 6 if len(labels) % 7 else 7
    size = (3.2, 2.5) if len(labels) <= 9 else (1.65, 1.5)
    figure, axes = new_figure(len(labels), columns, size, sharex=True, sharey=True)
    for item, (panel, (name, categories)) in enumerate(zip(axes, labels.items(), strict=True)):
        shown = [1] if len(categories) == 2 else range(len(categories))
        for category in shown:
            colour = COLOURS[category % len(COLOURS) if len(curves) > 2 else 0]
            panel.plot(
                theta, curves[category, item], color=colour, label=plain(categories[category])
            )
            if band is not None:
                panel.fill_between(theta, *band[:, category, item], color=colour, alpha=0.25, lw=0)
            if observed is not None:
                points = observed.theta[:, item], observed.proportions[:, item, category]
                panel.plot(*points, "o", color=colour, markersize=3.5, markerfacecolor="white")
        panel.set_title(plain(name), fontsize=10)
    widest = max(axes, key=lambda panel: len(panel.get_legend_handles_labels()[1]))
    if len(widest.get_legend_handles_labels()[1]) > 1:
        handles, names = widest.get_legend_handles_labels()
        alike = len({tuple(each) for each in labels.values() if len(each) > 2}) == 1
        names = names if alike else [str(score) for score in range(len(names))]
        figure.legend(
            handles,
            names,
            loc="outside right upper",
            frameon=False,
            title="Answer" if alike else "Score",
        )
    axes[0].set_ylim(-0.03, 1.03 if y_label == "Probability" else None)
    figure.supxlabel(
        x_label + "; circles are observed proportions" * (observed is not None), fontsize=10
    )
    figure.supylabel(y_label, fontsize=10)
    return figure
