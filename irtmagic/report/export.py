"""Tables for spreadsheets, in which a user's text is never run as a formula."""

import csv
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from irtmagic.atomic import Output, replacing
from irtmagic.data.formulas import escaped
from irtmagic.errors import DataError

SHEET_ROWS = 1_048_576


def export_table(path: str | os.PathLike[str], make: Callable[[], pd.DataFrame]) -> None:
    """Write the table that `make` returns, with its index; a bad `path` is refused first."""
    with replacing(path, Output("a table of scores", _holds_scores, (".csv", ".xlsx"))) as draft:
        table = make()
        if table.index.names == [None]:
            table = table.rename_axis("person")
        write = _csv if draft.suffix == ".csv" else _xlsx
        write(table.reset_index(allow_duplicates=True), draft)


def _holds_scores(file: Path) -> bool:
    """Whether a file has our columns, and no sheet of the user's."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if file.suffix.lower() == ".xlsx":
            with CalamineWorkbook.from_path(file) as book:
                if book.sheet_names != ["scores"]:
                    return False
                sheet = book.get_sheet_by_index(0, load_merged_cells=False)
                header = next(iter(sheet.to_python(nrows=1)), [])
        else:
            with file.open(encoding="utf-8-sig", newline="") as stream:
                header = [*next(csv.reader(stream), ())]
    except CalamineError, UnicodeError, csv.Error:
        return False
    has_errors = any(str(name).endswith(("_sd", "profile_probability")) for name in header)
    return {"answered", "flag"} <= set(header) and has_errors


def _csv(table: pd.DataFrame, path: Path) -> None:
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(place, table.iloc[:, place].astype(object).map(escaped))
    # Without the byte order mark, Excel misreads accents.
    table.rename(columns=escaped).to_csv(path, index=False, encoding="utf-8-sig")


def _xlsx(table: pd.DataFrame, path: Path) -> None:
    if len(table) >= SHEET_ROWS:
        raise DataError(f"a sheet holds {SHEET_ROWS - 1:,} persons at most. Export to .csv.")

    def write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
        return sheet.write_string(row, column, text, *style) if text else None

    for place, dtype in enumerate(table.dtypes):
        column = table.iloc[:, place]
        too_long = dtype.kind in "iu" and (column.abs() >= 10**15).any()  # Excel keeps 15 digits
        if too_long or isinstance(dtype, pd.DatetimeTZDtype):
            table.isetitem(place, column.astype("string"))
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        writer.book.add_worksheet("scores").add_write_handler(str, write_text)
        table.to_excel(writer, sheet_name="scores", index=False, freeze_panes=(1, 1))
