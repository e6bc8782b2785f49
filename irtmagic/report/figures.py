"""Figures with one look, made without pyplot and without touching its global settings."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MOST_PANELS = 60
MOST_LABELS = 60


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot has never been imported."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = BytesIO()
        self.savefig(image, format="png", dpi=1.5 * self.dpi)
        return image.getvalue(), {"width": round(self.get_figwidth() * 96)}


def new_figure(
    panels: int = 1, columns: int = 4, size: tuple[float, float] = (6.4, 3.8), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its `panels`, each of `size` inches; `shared` may set sharex and sharey."""
    columns = min(columns, panels)
    rows = ceil(panels / columns)
    figure = NotebookFigure((size[0] * columns, size[1] * rows), dpi=96, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in range(panels, len(axes)):
        axes[spare].remove()
        axes[spare - columns].tick_params(labelbottom=True)
    for panel in axes[:panels]:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes[:panels]


def name_ticks(axis: Axis, names: Sequence[object], **style: Any) -> None:
    """Put `names` at 0, 1, ..., skipping some if they are too many to read."""
    step = ceil(len(names) / MOST_LABELS)
    axis.set_ticks(range(0, len(names), step), [plain(name) for name in names[::step]], **style)


def plain(name: object) -> str:
    """A user's name as a label that matplotlib neither reads as mathematics nor hides."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # legends skip a leading underscore
