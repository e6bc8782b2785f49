"""Read a file into a DataFrame. Each format's library is imported when that format is met."""

import csv
import io
import os
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from irtmagic.data import limits
from irtmagic.data.cells import tidy
from irtmagic.data.layout import HEAD, find_layout
from irtmagic.errors import DataError, suggestion

SizeCheck = Callable[[int, Sequence[Any]], None]

_SHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a small table, such as a Q-matrix, as strings without stray spaces.

    Blank rows are skipped, a blank cell is ``""`` and a decimal comma becomes a point. The
    columns of a file with no header are numbered from 0, and R's row-name column is called ``""``.
    """
    return read_text_cells(path).replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)


def read_text_cells(path: str | os.PathLike[str]) -> pd.DataFrame:
    """As `read_table`, but commas stay: in a key, ``1,3`` is two answers."""
    frame, _ = read_file(path, lambda rows, names: limits.check_cells(rows, len(names)))
    if not isinstance(frame.index, pd.RangeIndex):  # Parquet keeps a DataFrame's index
        frame = frame.reset_index()
    frame = frame.astype(object).map(_text)
    return frame[(frame != "").any(axis=1)].reset_index(drop=True)


def read_file(path: str | os.PathLike[str], check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in a file, and notes on what was skipped.

    Cells of text files and sheets come as categorical text, exactly as typed. `check` gets the
    number of rows and the column names, before the cells are parsed where the format allows.
    """
    file = Path(path).expanduser()
    if not os.path.isfile(file):
        near = os.listdir(file.parent) if os.path.isdir(file.parent) else []
        raise DataError(f"there is no file '{path}'.{suggestion(file.name, near)}")
    if file.stat().st_size > limits.FILE_BYTES:
        raise DataError(f"'{path}' is larger than the limit of {limits.FILE_BYTES:,} bytes.")
    suffix = file.suffix.lower()
    try:
        if suffix in _SHEETS:
            return _read_sheet(file, check)
        if suffix in (".sav", ".zsav", ".dta"):
            return _read_statistical(file, suffix), []
        if suffix in (".parquet", ".pq"):
            return _plain(pd.read_parquet(file)), []
        return _read_delimited(file, check)
    except (DataError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"cannot read '{path}': {error}") from None


def _read_statistical(file: Path, suffix: str) -> pd.DataFrame:
    import pyreadstat

    # Codes, not value labels, carry the order. Declared missing values come as NaN.
    return (pyreadstat.read_dta if suffix == ".dta" else pyreadstat.read_sav)(str(file))[0]


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Unpack unordered categoricals, which from a file stand for text as typed."""
    unordered = [name for name, kind in frame.dtypes.items() if not getattr(kind, "ordered", True)]
    return frame.astype(dict.fromkeys(unordered, object))


def _read_sheet(file: Path, check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(file) as book:
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
        sheets = [sheet for sheet in sheets if sheet.height] or sheets
        rows = [[_text(cell) for cell in row] for row in sheets[0].to_python()]
    layout = find_layout(rows[:HEAD], file.name)
    check(len(rows) - layout.start, layout.names)
    frame, notes = layout.label(pd.DataFrame(rows[layout.start :], dtype=str).astype("category"))
    if len(sheets) > 1:
        notes.append(f"Read '{sheets[0].name}', the first of {len(sheets)} sheets.")
    return frame, notes


def _read_delimited(file: Path, check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    import chardet
    import clevercsv
    import pyarrow as pa
    from pyarrow import csv as arrow

    raw = file.read_bytes()
    encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise DataError(f"'{file.name}' is not text. Save it as CSV, xlsx, sav, dta or Parquet.")
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding)
    lines = list(islice(stream, HEAD))
    sample = "".join(line for line in lines[:20] if line.strip())
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "])
    delimiter = (dialect and dialect.delimiter) or ","

    reader = csv.reader(lines, delimiter=delimiter)
    head = [([tidy(cell) for cell in row], reader.line_num) for row in reader]
    layout = find_layout([row for row, _ in head], file.name)
    skipped = head[layout.start - 1][1] if layout.start else 0
    check(raw.count(b"\n") - skipped, layout.names)

    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(delimiter + " \t") and not row.text.startswith("#"):
            ragged.append(row)
        return "skip"

    names = [str(place) for place in range(len(layout.names))]
    body = arrow.read_csv(
        io.BytesIO(("".join(lines[skipped:]) + stream.read() + "\n").encode()),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
        arrow.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary("int32", "string"))),
    )
    if ragged:
        raise DataError(
            f"'{file.name}' has {len(names)} columns, but {ragged[0].actual_columns} in the line "
            f"{ragged[0].text[:60]!r}. Give that line a cell for each column, or delete it."
        )
    return layout.label(body.to_pandas())


def _text(cell: Any) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else tidy(cell)
