"""A record in one zip file: JSON, with its arrays as .npy and its tables as Parquet. No pickle."""

import json
import os
import zlib
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import pandas as pd

from irtmagic.atomic import Output, replacing
from irtmagic.storage.records import FORMAT
from irtmagic.storage.scoring_files import BANK_FORMAT

INDEX = "irtmagic.json"
LINK = "\0file"  # a key that no item's name can be
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError)


def _holds(form: str, file: Path) -> bool:
    try:
        return bool(read_header(file)["format"] == form)
    except DAMAGE:
        return False


# A bank does not replace a fit, whose responses it lacks.
SAVED_FIT = Output("a saved fit", partial(_holds, FORMAT))
SAVED_BANK = Output("a saved bank", partial(_holds, BANK_FORMAT))


def write_archive(
    path: str | os.PathLike[str], record: dict[str, Any], kind: Output | None = SAVED_FIT
) -> None:
    with (
        replacing(path, kind) as draft,
        ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = (
                f"{len(archive.namelist())}.{'npy' if isinstance(value, np.ndarray) else 'parquet'}"
            )
            if isinstance(value, np.ndarray):
                with archive.open(name, "w", force_zip64=True) as file:
                    np.save(file, value, allow_pickle=False)
            else:
                archive.writestr(name, _uniform(value).to_parquet())
            return {LINK: name}

        archive.writestr(INDEX, json.dumps(record, default=store))


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    with ZipFile(os.path.expanduser(path)) as archive:

        def fetch(value: dict[str, Any]) -> Any:
            if LINK not in value:
                return value
            content = BytesIO(archive.read(value[LINK]))  # which checks its CRC
            if value[LINK].endswith(".npy"):
                return np.load(content, allow_pickle=False)
            return pd.read_parquet(content)

        return json.loads(archive.read(INDEX), object_hook=fetch)


def read_header(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The record without its arrays and tables."""
    with ZipFile(os.path.expanduser(path)) as archive:
        return json.loads(archive.read(INDEX))


def _uniform(table: pd.DataFrame) -> pd.DataFrame:
    """What Parquet has no type for becomes text: mixed columns, and categories of intervals."""
    table = table.copy()
    for name, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            if column.cat.categories.inferred_type.startswith(("interval", "mixed", "period")):
                table[name] = column.cat.rename_categories(str)
        elif column.dtype == object and pd.api.types.infer_dtype(column).startswith(
            ("mixed", "unknown")
        ):
            table[name] = column.astype("string")
    return table
