"""Read a file into a DataFrame. Each format's library is imported when that format is met."""

import csv
import io
import os
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from irtmagic.atomic import protect
from irtmagic.data import limits
from irtmagic.data.cells import tidy
from irtmagic.data.layout import HEAD, find_layout
from irtmagic.errors import DataError, listing, suggestion

SizeCheck = Callable[[int, Sequence[Any]], None]

_SHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_STATISTICAL = {".sav", ".zsav", ".dta"}
_PARQUET = {".parquet", ".pq"}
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


def holds_text(path: str | os.PathLike[str]) -> bool:
    """Whether `read_file` gives this file's cells as text, and not in types of their own."""
    return Path(path).suffix.lower() not in _STATISTICAL | _PARQUET


def read_file(path: str | os.PathLike[str], check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in a file, and notes on what was skipped.

    Cells of text files and sheets come as categorical text, exactly as typed. `check` gets the
    number of rows and the column names, before the cells are converted.
    """
    in_book = re.fullmatch(r"(.+\.(?:xls[xmb]?|ods))!(.+)", os.fspath(path), re.IGNORECASE)
    path, sheet = in_book.groups() if in_book else (path, None)
    file = Path(path).expanduser()
    if os.path.isdir(file):
        raise DataError(f"'{path}' is a folder. Give the path of a file in it.")
    if not os.path.isfile(file):
        near = os.listdir(file.parent) if os.path.isdir(file.parent) else []
        raise DataError(f"there is no file '{path}'.{suggestion(file.name, near)}")
    if file.stat().st_size > limits.FILE_BYTES:
        raise DataError(f"'{path}' is larger than the limit of {limits.FILE_BYTES:,} bytes.")
    protect(file)
    suffix = file.suffix.lower()
    try:
        if suffix in _SHEETS:
            return _read_sheet(file, sheet, check)
        if suffix in _STATISTICAL:
            return _read_statistical(file, suffix, check), []
        if suffix in _PARQUET:
            return _read_parquet(file, check), []
        return _read_delimited(file, check)
    except DataError, ImportError, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"cannot read '{path}': {error}") from None


def _read_parquet(file: Path, check: SizeCheck) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(file)
    check(metadata.num_rows, metadata.schema.names)
    return pd.read_parquet(file)


def _read_statistical(file: Path, suffix: str, check: SizeCheck) -> pd.DataFrame:
    import pyreadstat

    read = pyreadstat.read_dta if suffix == ".dta" else pyreadstat.read_sav
    metadata = read(str(file), metadataonly=True)[1]
    check(metadata.number_rows or 0, metadata.column_names)  # a .sav need not state its rows
    # Codes, not value labels, carry the order. Declared missing values come as NaN.
    frame = read(str(file))[0]
    whole = (frame.select_dtypes(float) % 1 == 0).all()  # SPSS stores even IDs as floats
    return frame.astype(dict.fromkeys(whole.index[whole], "int64"))


def _read_sheet(file: Path, name: str | None, check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(file) as book:
        names = book.sheet_names
        if name and name not in names:
            raise DataError(f"'{file.name}' has no sheet '{name}', only {listing(names)}.")
        sheets = [
            book.get_sheet_by_name(each, load_merged_cells=False)
            for each in ([name] if name else names)
        ]
    # A cover or a page of notes is one column wide.
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets[:1]
    if len(tables) > 1:
        raise DataError(
            f"'{file.name}' has tables on the sheets {listing(sheet.name for sheet in tables)}. "
            f"Name one after the path, as in '{file.name}!{tables[0].name}'."
        )
    (sheet,) = tables
    layout = find_layout([[*map(_text, row)] for row in sheet.to_python(nrows=HEAD)], file.name)
    check(sheet.height - layout.start, layout.names)
    rows = [[*map(_text, row)] for row in sheet.to_python()[layout.start :]]
    body = pd.DataFrame(rows, columns=range(len(layout.names)), dtype=str)
    return layout.label(body.astype("category"))


def _read_delimited(file: Path, check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    import chardet
    import clevercsv

    raw = file.read_bytes()
    encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise DataError(f"'{file.name}' is not text. Save it as CSV, xlsx, sav, dta or Parquet.")
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding)
    lines = list(islice(stream, HEAD))
    sample = "".join(line for line in lines[:20] if line.strip())[:20_000]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "])
    delimiter = (dialect and dialect.delimiter) or ","
    if delimiter == " ":  # aligned columns: a run of spaces is one gap
        lines = [" ".join(line.split()) + "\n" for line in (*lines, *stream)]

    reader = csv.reader(lines[:HEAD], delimiter=delimiter)
    head = [(row, reader.line_num) for row in reader]
    check(0, max((list(filter(None, row)) for row, _ in head), key=len, default=[]))
    layout = find_layout([[tidy(cell) for cell in row] for row, _ in head], file.name)
    skipped = head[layout.start - 1][1] if layout.start else 0
    check(raw.count(b"\n") - skipped, layout.names)
    text = "".join([*lines[skipped:], stream.read(), "\n"])
    return layout.label(_parse(text, delimiter, len(layout.names), file.name))


def _parse(text: str, delimiter: str, width: int, file: str) -> pd.DataFrame:
    """Split lines into `width` columns. A short line is refused: its answers may have shifted."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(delimiter + " \t") and not row.text.startswith("# "):
            ragged.append(row)
        return "skip"

    names = [str(place) for place in range(width)]
    body = arrow.read_csv(
        io.BytesIO(text.encode()),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
        arrow.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary("int32", "string"))),
    ).to_pandas()
    if ragged:
        raise DataError(
            f"'{file}' has {width} columns, but {ragged[0].actual_columns} in the line "
            f"{ragged[0].text[:60]!r}. Give that line a cell for each column, or delete it."
        )
    if len(body) and body.iat[-1, -1].endswith("\n") and text.count('"') % 2:
        raise DataError(f"'{file}' never closes the quote before {body.iat[-1, -1][:30]!r}.")
    return body


def _text(cell: Any) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else tidy(cell)
