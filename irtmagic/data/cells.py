"""What a cell means, however it was typed: ``1``, ``1.0``, ``" 1,0"`` and ``TRUE`` are all 1."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits
from irtmagic.errors import DataError

Value = int | float | str

_BLANKS = {"", ".", "na", "n/a", "nan", "null", "<na>", "#n/a", "#null!"}
_TRUTHS = {"false": 0, "true": 1}
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")


def tidy(text: object) -> str:
    """Drop stray spaces, including the invisible ones that come from pasting."""
    return " ".join(str(text).replace("\u200b", "").replace("\ufeff", "").split())


def value_of(cell: Any) -> Value | None:
    """A whole number as int, another as float, text without stray spaces, a blank as None."""
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, int | np.integer | np.bool_):
        return int(cell)
    if not isinstance(cell, Number) or isinstance(cell, complex):
        text = tidy(cell)
        folded = text.casefold()
        if not _NUMBER.fullmatch(folded):
            return None if folded in _BLANKS else _TRUTHS.get(folded, text)
        cell = text.replace(",", ".").replace("−", "-")
    number = float(cell)
    if math.isnan(number):
        return None
    return int(number) if number.is_integer() else number


def fold(value: Value) -> Value:
    """The form in which answers are compared: letter case does not count."""
    return value.casefold() if isinstance(value, str) else value


def ordered(values: Iterable[Value]) -> list[Value]:
    """Sort numbers before text."""
    return sorted(values, key=lambda value: (isinstance(value, str), value))


@dataclass(frozen=True, eq=False)
class Cells:
    """One item's answers. Each distinct cell is judged once, however many persons gave it."""

    codes: np.ndarray  # (person,) places in `values`; -1 where the item was never presented
    values: tuple[Value | None, ...]
    order: tuple[Value, ...] = ()  # the levels of an ordered pandas Categorical

    @classmethod
    def of(cls, column: pd.Series) -> Cells:
        levels = column.cat.categories if getattr(column.dtype, "ordered", False) else ()
        order = tuple(value for value in map(value_of, levels) if value is not None)
        return cls.of_array(column.name, column.array, order)

    @classmethod
    def of_array(cls, name: object, cells: Any, order: tuple[Value, ...] = ()) -> Cells:
        if len(cells) == 1 and np.isscalar(cells[0]):  # one person, for whom pandas is slow
            return cls(np.zeros(1, np.int16), (value_of(cells[0]),), order)
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except TypeError, NotImplementedError:
            raise DataError(
                f"column '{name}' holds lists or other objects, not one answer in each "
                "cell. Name the item columns with items=."
            ) from None
        if len(distinct) > limits.ANSWERS:
            raise DataError(
                f"column '{name}' has {len(distinct):,} different values, such as "
                f"'{distinct[1]}', and an item has at most {limits.CATEGORIES} categories. "
                "Name the item columns with items=, or cut it into ordered categories."
            )
        return cls(codes.astype(np.int16), tuple(map(value_of, distinct)), order)

    def seen(self, missing: Iterable[Value] = ()) -> list[Value]:
        """The distinct answers, sorted, without blanks and the codes in `missing`."""
        skipped = {fold(code) for code in missing}
        distinct = {fold(value): value for value in self.values[::-1] if value is not None}
        return ordered(value for folded, value in distinct.items() if folded not in skipped)

    def spread(self, results: Iterable[Any], absent: Any, dtype: Any) -> np.ndarray:
        """Give each person the one of `results`, which follow `values`, for their answer."""
        return np.array([*results, absent], dtype=dtype).take(self.codes)


def as_typed(column: pd.Series) -> pd.Series:
    """A file's column of IDs or covariates: numbers if nothing is lost (``007``), else text."""
    column = column.cat.remove_unused_categories()
    text = pd.Series(column.cat.categories, dtype=str).str.strip()
    given = ~text.str.lower().isin(_BLANKS)
    if text[given].str.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]\d+)?").all():
        numbers = pd.to_numeric(text.where(given).str.replace(",", "."))
        # 1.1 and 1.10 are different IDs.
        if numbers[given].nunique() == text[given].nunique():
            text = numbers
    else:
        text = text.where(~text.isin(["", "NA"]))
    return text.take(column.cat.codes).set_axis(column.index).rename(column.name)
