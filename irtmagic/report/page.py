"""One HTML page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import batched
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from irtmagic.atomic import Output
from irtmagic.report.display import Display, Table, templates

SHARPNESS = 2  # image pixels to a page pixel


class Picture(NamedTuple):
    description: str
    png: str  # in base 64
    width: int


@dataclass
class Rows:
    """A table of results, in so many `columns` side by side. A row with a ``flag`` is tinted."""

    table: pd.DataFrame
    caption: str = ""
    decimals: Mapping[Any, int] = field(default_factory=dict)  # by column; else 2 or 3
    columns: int = 1

    def __post_init__(self) -> None:
        if "flag" in self.table and not self.table["flag"].any():
            self.table = self.table.drop(columns="flag")

    @property
    def headings(self) -> list[str]:
        return [
            "" if name is None else str(name)
            for name in (*self.table.index.names, *self.table.columns)
        ]

    @property
    def kinds(self) -> list[str]:
        """The style of each column."""
        cells = [
            "flag" if name == "flag" else "" if column.dtype.kind in "biuf" else "text"
            for name, column in self.table.items()
        ]
        return ["name"] * self.table.index.nlevels + cells

    def parts(self) -> list[list[tuple[str, ...]]]:
        """The rows as text, for each of the `columns`. A name is not repeated down a level."""
        names = self.table.index.to_frame(index=False, name=range(self.table.index.nlevels))
        repeated = (names == names.shift()).cummin(axis=1)
        repeated.loc[:, (~repeated).sum() > names.nunique()] = False  # unless it is scattered
        repeated.iloc[:, -1] = False
        texts = [own.tolist() for _, own in names.map(str).mask(repeated, "").items()]
        texts += [_cells(column, self.decimals.get(name)) for name, column in self.table.items()]
        rows = list(zip(*texts, strict=True))
        return [
            list(part) for part in batched(rows, ceil(len(rows) / self.columns) or 1, strict=False)
        ]


@dataclass
class Section:
    """A heading, the `finding`, how to read what follows, and then that. Text is a remark."""

    title: str
    guide: str = ""
    finding: str = ""
    attention: bool = False
    content: list[Picture | Rows | Table | str] = field(default_factory=list)


def picture(figure: Figure, description: str) -> Picture:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=SHARPNESS * figure.dpi, metadata={"Software": None})
    width = round(figure.get_figwidth() * figure.dpi)
    return Picture(description, b64encode(image.getvalue()).decode(), width)


def page(
    title: str,
    fit: Display,
    review: Rows,
    sections: Sequence[Section],
    provenance: Mapping[str, str],
) -> str:
    """The report. A section with no guide and no content is only listed, with its reason."""
    absent = [section for section in sections if not (section.guide or section.content)]
    given = [section for section in sections if section.guide or section.content]
    parts = {"title": title, "fit": fit, "review": review, "provenance": provenance}
    return templates().get_template("report.html").render(parts, sections=given, absent=absent)


def _is_report(file: Path) -> bool:
    return b"<h2>Versions and seed</h2>" in file.read_bytes()


REPORT = Output("a report", _is_report, (".html", ".htm"))


def _cells(column: pd.Series, digits: int | None) -> list[str]:
    is_p = column.name in ("p", "p_uniform", "p_nonuniform")
    if digits is None:
        digits = 2 if column.dtype.kind == "f" and column.abs().max() >= 10 else 3

    def text(value: object) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return "< 0.001" if is_p and value < 0.001 else f"{value:z.{digits}f}"
        return str(value)

    return [text(value) for value in column.tolist()]
