"""One HTML page that needs no other file and no network."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from irtmagic.atomic import Output
from irtmagic.report.display import Display, templates

SHARPNESS = 1.5  # image pixels to a page pixel


class Picture(NamedTuple):
    description: str
    png: str  # in base 64
    width: int


@dataclass
class Section:
    """A heading, how to read what follows, and the `finding`: or why there is none."""

    title: str
    guide: str = ""
    finding: str = ""
    attention: bool = False
    pictures: list[Picture] = field(default_factory=list)
    table: pd.DataFrame | None = None
    remarks: list[str] = field(default_factory=list)

    def rows(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """Each row's names and cells, as text."""
        if self.table is None:
            return []
        names = (tuple(map(str, row)) for row in self.table.index.to_frame().to_numpy())
        cells = zip(*(_cells(column) for _, column in self.table.items()), strict=True)
        return list(zip(names, cells, strict=True))


def picture(figure: Figure, description: str) -> Picture:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=SHARPNESS * figure.dpi, metadata={"Software": None})
    width = round(figure.get_figwidth() * figure.dpi)
    return Picture(description, b64encode(image.getvalue()).decode(), width)


def page(fit: Display, sections: Sequence[Section], provenance: Mapping[str, str]) -> str:
    template = templates().get_template("report.html")
    return template.render(fit=fit, sections=sections, provenance=provenance)


def _is_report(file: Path) -> bool:
    return b"<h2>Versions and seed</h2>" in file.read_bytes()


REPORT = Output("a report", _is_report, (".html", ".htm"))


def _cells(column: pd.Series) -> list[str]:
    is_p = column.name in ("p", "p_uniform", "p_nonuniform")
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
