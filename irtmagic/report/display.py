"""A fit's display, as HTML and as text. Both say the same things in the same order."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

# Widths in digits of the table's type. A printed A4 page holds PAGE_WIDTH, and so does a notebook
# in a 1,280 px window beside the file browser.
PAGE_WIDTH = 94
PADDING = 2
BOLD = 1.15  # a letter of a name or a heading
NAME_WIDTH = 22  # a longer item name is wrapped
HEADING_WIDTH = 18  # and so is a longer heading


class Layout(NamedTuple):
    stacked: bool  # each error goes under its estimate
    blocks: list[range]  # the columns of each part, shown one under another


@dataclass(frozen=True)
class Table:
    """Estimates, with errors of the same shape. NaN is left blank; `shaded` columns are tinted."""

    title: str
    values: pd.DataFrame
    errors: pd.DataFrame | None = None
    shaded: tuple[str, ...] = ()
    decimals: Mapping[Any, int] = field(default_factory=dict)  # by column, if not 2
    of_items: bool = False

    def _formatted(self, column: pd.Series) -> pd.Series:
        if column.dtype.kind != "f":
            return column.astype(str)
        form = f"z.{self.decimals.get(column.name, 2)}f"
        return column.map(lambda value: "" if np.isnan(value) else format(value, form)).astype(str)

    def cells(self) -> pd.DataFrame:
        return self.values.apply(self._formatted)

    def error_cells(self) -> pd.DataFrame:
        errors = pd.DataFrame() if self.errors is None else self.errors
        return errors.reindex_like(self.values).astype(float).apply(self._formatted)

    def layout(self) -> Layout:
        """How to fit the page, whose edge would otherwise cut a number."""
        values, errors = (
            np.array([max(map(len, column), default=0) for column in cells.to_numpy().T])
            for cells in (self.cells(), self.error_cells())
        )
        errors = np.where(errors, errors + len("()"), 0)
        headings = BOLD * np.array([min(len(str(name)), HEADING_WIDTH) for name in self.values])
        names = max((len(str(name)) for name in self.values.index), default=0)
        room = PAGE_WIDTH - BOLD * min(names, NAME_WIDTH) - PADDING
        if (np.maximum(values + errors, headings) + PADDING).sum() <= room:
            return Layout(False, [range(len(values))])
        widths = np.maximum.reduce([values, errors, headings]) + PADDING
        for count in range(1, len(widths) + 1):
            parts = np.array_split(np.arange(len(widths)), count)
            if all(widths[part].sum() <= room for part in parts):
                break
        return Layout(True, [range(part[0], part[-1] + 1) for part in parts])

    def tints(self) -> pd.DataFrame:
        """From -1 to 1: each shaded value as a share of the largest."""
        values = self.values[list(self.shaded)]
        largest = np.nanmax(np.abs(values.to_numpy(float)), initial=1e-9)
        return (values / largest).reindex_like(self.values)


@dataclass(frozen=True)
class Display:
    title: str
    problems: list[str]  # why the fit cannot be trusted; shown before all else
    facts: dict[str, str]
    notes: list[str]
    tables: list[Table] = field(default_factory=list)

    def html(self) -> str:
        return templates().get_template("fit.html").render(fit=self)

    def text(self) -> str:
        width = max(map(len, self.facts)) + 2
        lines = [_wrapped("", problem) for problem in self.problems] + [self.title]
        for label, fact in self.facts.items():
            labels = [label] + [""] * fact.count("\n")
            lines += [
                _wrapped(a.ljust(width), b) for a, b in zip(labels, fact.split("\n"), strict=True)
            ]
        lines += [_wrapped("Note".ljust(width), note) for note in self.notes]
        for table in self.tables:
            errors = table.error_cells().map(lambda text: text and f" ({text})")
            cells = (table.cells() + errors).rename_axis(index=None)
            lines += ["", table.title, cells.to_string(max_rows=60)]
        return "\n".join(lines)


class Displayed:
    """Shows what `_display` gives."""

    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()


@cache
def templates() -> Environment:
    loader = PackageLoader("irtmagic.report")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals |= {"NAME_WIDTH": NAME_WIDTH, "HEADING_WIDTH": HEADING_WIDTH}
    return environment


def _wrapped(label: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=label, subsequent_indent=" " * len(label))
