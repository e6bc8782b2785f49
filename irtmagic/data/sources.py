"""Turn a file, or data in memory, into a DataFrame. A format's library is imported when needed."""

import csv
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtmagic.atomic import protect
from irtmagic.data import limits, strings
from irtmagic.data.cells import tidy
from irtmagic.data.layout import HEAD, find_layout
from irtmagic.errors import DataError, listing, suggestion

SizeCheck = Callable[[int, Sequence[Any]], None]

_SHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_STATISTICAL = {".sav", ".zsav", ".dta"}
_PARQUET = {".parquet", ".pq"}
_R = {".rds", ".rda", ".rdata"}
_NOT_TABLES = {
    "JSON or JSON Lines": r'\{\s*"|\[\s*[\[{]',
    "XML or HTML": r"<(\?xml|!doctype|html|table)",
    "PDF": r"%PDF",
}


class TextOptions(NamedTuple):
    """What the user has said of a text file of answers, as `read_responses` takes it."""

    format: str | None = None
    encoding: str | None = None

    def refuse(self, reason: str) -> None:
        """Raise for whichever is given, since `reason` leaves it no effect."""
        for name, value in self._asdict().items():
            if value is not None:
                raise DataError(f"{name}= is for a text file, and {reason}. Leave it out.")


class Contents(NamedTuple):
    """What a file holds."""

    frame: pd.DataFrame
    notes: Sequence[str] = ()  # on what was skipped or assumed
    items: Sequence[str] = ()  # the columns that were cut from response strings


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a small table, such as a Q-matrix, as strings without stray spaces.

    Parameters
    ----------
    path : str or path
        A file in any format that `read_responses` takes; ``"book.xlsx!Q"`` names a sheet.

    Returns
    -------
    pandas.DataFrame
        Blank rows are skipped, a blank cell is ``""`` and a decimal comma becomes a point. With no
        header the columns are numbered from 0, and R's row-name column is called ``""``.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("q.csv").write_text("item;verbal\\nq1;1\\nq2;0,5\\n")
    >>> read_table("q.csv")["verbal"].tolist()
    ['1', '0.5']
    """
    return read_text_cells(path).replace(r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True)


def read_text_cells(path: str | os.PathLike[str]) -> pd.DataFrame:
    """As `read_table`, but commas stay: in a key, ``1,3`` is two answers."""
    frame = _read_file(path, lambda rows, names: limits.check_cells(rows, len(names))).frame
    if frame.index.name or frame.index.dtype.kind != "i":  # Parquet and R keep row names
        frame = frame.reset_index()
    frame = frame.astype(object).map(_text)
    return frame[(frame != "").any(axis=1)].reset_index(drop=True)


def read_source(source: Any, check: SizeCheck, text: TextOptions) -> tuple[Contents, bool]:
    """What the source holds, and whether its cells are a file's text."""
    if isinstance(source, str | os.PathLike):
        return _read_file(source, check, text), _holds_text(source)
    text.refuse("these data are in memory")
    return Contents(_as_frame(source)), False


def _as_frame(source: Any) -> pd.DataFrame:
    """A Series, a flat list or a dict of single answers is one person."""
    if hasattr(source, "to_pandas"):  # polars, Arrow and xarray
        source = source.to_pandas()
    if isinstance(source, Mapping) and all(np.ndim(cell) == 0 for cell in source.values()):
        source = pd.Series(source, dtype=object)
    if isinstance(source, pd.Series):  # one person
        return source.to_frame().T
    if isinstance(source, pd.DataFrame):
        return source
    try:
        if isinstance(source, Mapping) or (isinstance(source, list) and _are_records(source)):
            return pd.DataFrame(source)
        array = np.asanyarray(source, dtype=object if isinstance(source, list | tuple) else None)
    except ValueError as error:
        raise DataError(f"the data do not form a table: {error}.") from None
    if array.ndim not in (1, 2):
        hint = " Use its .responses." if hasattr(source, "responses") else ""
        shape = f" of shape {array.shape}" if array.ndim else ""
        raise DataError(
            "the data must be a file path, a DataFrame or a person x item array, "
            f"not {type(source).__name__}{shape}.{hint}"
        )
    if array.ndim == 1 and any(np.ndim(cell) for cell in array):
        raise DataError("the rows of the data differ in length. Write None for a missing answer.")
    return pd.DataFrame(array if array.dtype.names else np.atleast_2d(array), copy=False)


def _are_records(rows: list[Any]) -> bool:
    return bool(rows) and isinstance(rows[0], Mapping)


def _holds_text(path: str | os.PathLike[str]) -> bool:
    """Whether `_read_file` gives this file's cells as text, and not in types of their own."""
    return Path(_split(path)[0]).suffix.lower() not in _STATISTICAL | _PARQUET | _R


def _split(path: str | os.PathLike[str]) -> tuple[str | os.PathLike[str], str | None]:
    """The file, and the sheet or R object that ``file!name`` chooses."""
    named = re.fullmatch(r"(?i)(.+\.(?:xls[xmb]?|ods|rd[as]|rdata))!(.+)", os.fspath(path))
    return (named[1], named[2]) if named else (path, None)


def _read_file(
    path: str | os.PathLike[str], check: SizeCheck, answers: TextOptions | None = None
) -> Contents:
    """Return the table in a file.

    Cells of text files and sheets come as categorical text, exactly as typed. `check` gets the
    number of rows and the column names, before the cells are converted. A file of `answers` may be
    of fixed width, with the fields that its format gives or that its blanks show.
    """
    path, sheet = _split(path)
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
    if answers and suffix in _SHEETS | _STATISTICAL | _PARQUET | _R:
        answers.refuse(f"'{path}' is not one")
    try:
        if suffix in _SHEETS:
            return Contents(*_read_sheet(file, sheet, check))
        if suffix in _STATISTICAL:
            return Contents(_read_statistical(file, suffix, check))
        if suffix in _PARQUET:
            return Contents(_read_parquet(file, check))
        if suffix in _R:
            return Contents(_read_r(file, sheet, check))
        return _read_text(file, check, answers)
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
    return _with_integers(read(str(file))[0])


def _with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """SPSS and R store even IDs as floats, which are exact up to 2**53."""
    floats = frame.select_dtypes(float)
    whole = ((floats.round() == floats) & (floats.abs() <= 2**53)).all()
    return frame.astype(dict.fromkeys(whole.index[whole], "int64"))


def _read_r(file: Path, name: str | None, check: SizeCheck) -> pd.DataFrame:
    import rdata

    with warnings.catch_warnings():
        # It remarks on each class that it reads as the plain object beneath, such as a tibble.
        warnings.simplefilter("ignore", UserWarning)
        tables = dict(_r_tables(rdata.read_rds(file), ""))
    if not tables:
        raise DataError(f"'{file.name}' holds no data frame or matrix. Save one from R.")
    if name not in tables and (name or len(tables) > 1):
        if "" in tables:
            raise DataError(f"'{file.name}' holds one table, with no name. Leave out '!{name}'.")
        raise DataError(
            f"'{file.name}' holds the tables {listing(tables)}. "
            f"Name one after the path, as in '{file.name}!{next(iter(tables))}'."
        )
    frame = tables[name or next(iter(tables))]
    check(len(frame), frame.columns)
    if frame.index.astype(str).tolist() == [str(row) for row in range(1, len(frame) + 1)]:
        frame = frame.reset_index(drop=True)  # R's default row names
    # R's NA is a NaN on which NumPy's arithmetic warns; this puts the ordinary one in its place.
    floats = frame.select_dtypes(float)
    frame[floats.columns] = floats.where(floats.notna())
    return _with_integers(frame)


def _r_tables(value: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each data frame and matrix in an R object, by the name that reaches it in R."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _r_tables(part, f"{name}${key}".removeprefix("$"))
    elif isinstance(value, pd.DataFrame):
        yield name, value
    elif getattr(value, "ndim", 0) == 2:
        table = pd.DataFrame(value) if isinstance(value, np.ndarray) else value.to_pandas()
        yield name, table.rename_axis(index=None, columns=None)


def _read_sheet(file: Path, name: str | None, check: SizeCheck) -> tuple[pd.DataFrame, list[str]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(file) as book:
        visible = SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if name and name not in book.sheet_names:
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


def _read_text(file: Path, check: SizeCheck, answers: TextOptions | None) -> Contents:
    import chardet

    raw = file.read_bytes()
    format, stated = answers or TextOptions()
    encoding = (
        stated or chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=True)["encoding"]
    )
    if encoding is None:
        raise DataError(f"'{file.name}' is not text. Save it as CSV, xlsx, sav, dta or Parquet.")
    notes = []
    if not (stated or raw.isascii() or encoding.casefold().startswith("utf")):
        notes.append(
            f"The encoding was guessed to be {encoding}. If names look wrong, save the file as "
            "UTF-8 or give its encoding, as in encoding='cp1252'."
        )
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding)
    head = list(islice(stream, HEAD))
    for kind, opening in _NOT_TABLES.items():
        if re.match(rf"(?i)\s*(?:{opening})", "".join(head)):
            raise DataError(
                f"'{file.name}' is {kind}, which is not read. Save it as CSV or xlsx, or pass a "
                "DataFrame with a row for each person."
            )

    fields = None if format is None else strings.parse_format(format)
    headed = bool(head) and strings.has_heading(head[0])
    if fields or (
        answers and not headed and strings.find_fields(strings.data_lines(head), file.name)
    ):
        lines = strings.data_lines([*head, *stream])
        # The first lines may hide a field that later ones fill.
        if fields := fields or strings.find_fields(lines, file.name):
            frame, items = strings.cut(lines, fields, file.name)
            if format is None:
                first, last = fields.answers[0].stop, fields.answers[-1].stop
                notes.append(f"Fixed width: each of the characters {first}-{last} is an item.")
            return Contents(frame, notes, items)
        head = [f"{line}\n" for line in lines]
    frame, skipped = _read_delimited(head, stream, raw.count(b"\n"), file, check)
    return Contents(frame, [*notes, *skipped])


def _read_delimited(
    lines: list[str], stream: io.TextIOWrapper, length: int, file: Path, check: SizeCheck
) -> tuple[pd.DataFrame, list[str]]:
    """Read the first `lines` and the `stream` of the rest, which make `length` lines in all."""
    import clevercsv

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
    check(length - skipped, layout.names)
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
            + (" For a fixed-width file, give format=." if delimiter == " " else "")
        )
    if len(body) and body.iat[-1, -1].endswith("\n") and text.count('"') % 2:
        raise DataError(f"'{file}' never closes the quote before {body.iat[-1, -1][:30]!r}.")
    return body


def _text(cell: Any) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) else tidy(cell)
