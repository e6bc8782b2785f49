"""Turn data that are already in memory into a pandas DataFrame, without changing them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.errors import DataError


def as_frame(source: Any) -> pd.DataFrame:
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
