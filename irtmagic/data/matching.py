"""Match new persons' columns to the items of a calibration, and their options to its coding."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from irtmagic.data.cells import Cells
from irtmagic.data.coding import Coding, declare, omitted_rule
from irtmagic.data.options import ScoringOptions, find, natural, shape, values_by_item
from irtmagic.data.table import DataLike, RawTable, open_table
from irtmagic.errors import DataError, listing


def match_items(
    source: DataLike, coding: Coding, reading: Mapping[str, Any]
) -> tuple[RawTable, Coding, dict[str, Cells], list[str]]:
    """Return the table, `coding` with the codes in `reading`, the answers and their columns.

    Every item has answers: those to an absent or dropped one were never given.
    """
    if others := [name for name in reading if name not in ScoringOptions.__optional_keys__]:
        raise DataError(
            f"{listing(others)} cannot be given for scoring: answers are coded as in the "
            "calibration. The options are items, id, long, counts, format, encoding, "
            "missing, wrong and omitted."
        )
    opening = dict(reading)
    coding = deepcopy(coding)
    coding["omitted"] = omitted_rule(opening.pop("omitted", None), coding["omitted"])
    blanks = values_by_item(opening.pop("missing", None), list(coding["items"]), "missing")
    wrongs = values_by_item(opening.pop("wrong", None), list(coding["items"]), "wrong")
    for name, item in coding["items"].items():
        declare(name, item, blanks[name], wrongs[name])

    table = open_table(source, like=coding, **opening)
    columns, notes = _columns(table, coding)
    nothing = Cells(np.full(len(table.frame), -1, dtype=np.int16), ())
    answers = {
        name: table.cells(columns[name]) if name in columns and not item["dropped"] else nothing
        for name, item in coding["items"].items()
    }
    return replace(table, notes=(*table.notes, *notes)), coding, answers, list(columns.values())


def _by_name(table: RawTable, every: list[str]) -> dict[str, str]:
    free = [name for name in table.columns if name not in every]
    found = {name: name if name in table.columns else find(name, free) for name in every}
    return {name: column for name, column in found.items() if column}


def _by_number(table: RawTable, every: list[str], kept: list[str]) -> dict[str, str]:
    """Match item1, item2, ... to columns labelled 0, 1, ... or 1, 2, ..., in any order."""
    for first in (0, 1):
        labels = {name: str(int(name.removeprefix("item")) - 1 + first) for name in every}
        columns = {name: label for name, label in labels.items() if label in table.columns}
        if set(kept) <= set(columns) or "0" in table.columns:
            return columns
    return {}


def _by_position(table: RawTable, every: list[str], kept: list[str]) -> dict[str, str]:
    given = table.columns
    if table.named or len(given) not in (len(every), len(kept)):
        given = table.likely_items
    if len(given) not in (len(every), len(kept)):
        raise DataError(
            f"the data have {len(given)} item columns for {len(kept)} items, and their names "
            f"do not say which is which. Choose them with items=, or name them as the items "
            f"are: {listing(kept)}."
        )
    numbered = table.named and len({shape(name) for name in given}) == 1
    if numbered and list(given) != sorted(given, key=natural):
        raise DataError(
            f"the columns {listing(given)} are not in the order of their numbers, and none has an "
            f"item's name. Name them as the items are: {listing(kept)}."
        )
    return dict(zip(every if len(given) == len(every) else kept, given, strict=True))


def _columns(table: RawTable, coding: Coding) -> tuple[dict[str, str], list[str]]:
    """Each item's column, and notes on how they were found."""
    every = list(coding["items"])
    kept = [name for name in every if not coding["items"][name]["dropped"]]
    notes = []
    columns = _by_name(table, every) if table.named else _by_position(table, every, kept)
    if not columns and all(re.fullmatch(r"item\d+", name) for name in every):  # names of our own
        columns = _by_number(table, every, kept)
        if not columns:
            columns = _by_position(table, every, kept)
            notes.append("No column has an item's name, so they were matched by position.")

    absent = [name for name in kept if name not in columns]
    if absent == kept:
        raise DataError(
            f"none of the columns {listing(table.columns)} is one of the items {listing(kept)}. "
            "Rename them, or pass an array to match by position."
        )
    if absent and (unknown := [c for c in table.likely_items if c not in columns.values()]):
        raise DataError(
            f"the data lack {listing(absent)} and have {listing(unknown)}, which may be the same "
            "items under other names. Rename them, or name the columns to score with items=."
        )
    if absent:
        notes.append(f"Not in these data, so counted as unanswered: {listing(absent)}.")
    return columns, notes
