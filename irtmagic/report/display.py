"""A fit's display, as HTML and as text. Both say the same things in the same order."""

import textwrap
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader


@dataclass(frozen=True)
class Table:
    """Estimates, with errors of the same shape. NaN is left blank; `shaded` columns are tinted."""

    title: str
    values: pd.DataFrame
    errors: pd.DataFrame | None = None
    shaded: tuple[str, ...] = ()

    def cells(self) -> pd.DataFrame:
        return self.values.apply(_formatted)

    def error_cells(self) -> pd.DataFrame:
        errors = pd.DataFrame() if self.errors is None else self.errors
        return errors.reindex_like(self.values).astype(float).apply(_formatted)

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
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _formatted(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "f":
        return column.astype(str)
    return column.map(lambda value: "" if np.isnan(value) else f"{value:z.2f}").astype(str)


def _wrapped(label: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=label, subsequent_indent=" " * len(label))
