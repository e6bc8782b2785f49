"""Figures with one look, made without pyplot and without touching its global settings."""

import re
from collections.abc import Sequence
from io import BytesIO
from math import ceil, radians, sin
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import GridSpec
from matplotlib.textpath import text_to_path

from irtmagic.errors import SpecError

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
DISTINCT_COLOURS = 6  # more categories take a ramp, which runs in their order
DASHES = ("-", "--", ":", "-.")
MOST_PANELS = 60
MOST_LABELS = 60
SHORT_NAME = 0.6  # inches; a figure's size allows for tick labels this long
TITLE_SIZE = 10
LEGEND_ROOM = 1.6  # inches, for a label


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


def item_panels(count: int, **shared: Any) -> tuple[Figure, list[Axes], float]:
    """A figure with a panel for each item, and the inches that a panel has for its title."""
    if count > MOST_PANELS:
        raise SpecError(f"a figure holds at most {MOST_PANELS} items. Choose some with items=.")
    columns = 3 if count <= 9 else 6 if count % 7 else 7
    size = (3.2, 2.5) if count <= 9 else (1.65, 1.5)
    return *new_figure(count, columns, size, sharex=True, **shared), size[0] - 0.3


def category_styles(count: int) -> list[dict[str, Any]]:
    """A colour for each category. Neighbours on a ramp are alike, so every other is dashed."""
    if count <= DISTINCT_COLOURS:
        return [{"color": colour} for colour in COLOURS[:count]]
    ramp = colormaps["viridis"](np.linspace(0.05, 0.9, count)).tolist()
    return [{"color": tuple(rgba), "linestyle": ("-", "--")[n % 2]} for n, rgba in enumerate(ramp)]


def group_style(number: int) -> dict[str, Any]:
    """Neighbours differ in their dashes too, so that equal curves both show."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[(number + turn) % len(DASHES)]}


def name_ticks(axis: Axis, names: Sequence[object], rotation: int = 0, fontsize: int = 9) -> None:
    """Put `names` at 0, 1, ..., skipping some of too many. Long ones enlarge the figure."""
    step = ceil(len(names) / MOST_LABELS)
    shown = names[::step]
    axis.set_ticks(range(0, len(names), step), list(map(plain, shown)))
    axis.set_tick_params(rotation=rotation, labelsize=fontsize)
    extra = max(max(inches(name, fontsize) for name in shown) - SHORT_NAME, 0)
    if isinstance(axis, XAxis):
        axis.set_tick_params(labelrotation_mode="xtick")
        enlarge(axis.axes, height=extra * sin(radians(rotation)))
    else:
        enlarge(axis.axes, width=extra)


def set_titles(
    axes: Sequence[Axes], titles: Sequence[object], room: float, loc: Any = "center"
) -> None:
    """Title each panel, in lines of at most `room` inches. Further lines enlarge the figure."""
    texts = [wrapped(title, room, TITLE_SIZE) for title in titles]
    for panel, text in zip(axes, texts, strict=True):
        panel.set_title(text, loc=loc, fontsize=TITLE_SIZE)
    added = max(
        new.count("\n") - str(old).count("\n") for new, old in zip(texts, titles, strict=True)
    )
    rows = cast(GridSpec, axes[0].get_gridspec()).nrows
    enlarge(axes[0], height=rows * added * 1.2 * TITLE_SIZE / 72)


def side_legend(
    panel: Axes, keys: Sequence[Artist], names: Sequence[object], title: str | None = None
) -> None:
    """A legend to the right of the figure of `panel`, which grows to hold it."""
    figure, texts = cast(Figure, panel.figure), [wrapped(name, LEGEND_ROOM, 9) for name in names]
    lines = sum(text.count("\n") + 1 for text in texts)
    columns = ceil(0.2 * lines / (figure.get_figheight() - 0.5))
    figure.legend(
        keys,
        texts,
        loc="outside right upper",
        ncols=columns,
        frameon=False,
        fontsize=9,
        title=title,
    )
    enlarge(panel, width=columns * (0.6 + max(inches(text, 9) for text in texts)))


def enlarge(panel: Axes, width: float = 0, height: float = 0) -> None:
    """Add so many inches to the figure of `panel`."""
    figure = cast(Figure, panel.figure)
    figure.set_size_inches(figure.get_figwidth() + width, figure.get_figheight() + height)


def inches(text: object, fontsize: int) -> float:
    """The width of the longest line of `text`."""
    font, measure = FontProperties(size=fontsize), text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in str(text).split("\n")) / 72


def wrapped(name: object, room: float, fontsize: int) -> str:
    """A `plain` label in lines of at most `room` inches, broken between words where it can be."""
    lines = []
    for paragraph in str(name).split("\n"):
        lines.append("")
        for word in re.findall(r"[^\s_.-]+[\s_.-]*|[\s_.-]+", paragraph):
            for piece in [word] if inches(word, fontsize) <= room else word:
                if lines[-1] and inches((lines[-1] + piece).rstrip(), fontsize) > room:
                    lines.append("")
                lines[-1] += piece
    return plain("\n".join(line.rstrip() for line in lines))


def plain(name: object) -> str:
    """A user's name as a label that matplotlib neither reads as mathematics nor hides."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # legends skip a leading underscore
