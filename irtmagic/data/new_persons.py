"""Read persons who are to be scored on items whose categories are already fixed."""

import os
import re
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data.cells import Cells
from irtmagic.data.coding import Coding, declare, encode, item_coding, omitted_rule
from irtmagic.data.options import find, natural, shape, values_by_item
from irtmagic.data.responses import Responses
from irtmagic.data.table import Table, open_table
from irtmagic.errors import DataError, listing


def read_coded(
    source: Any,
    coding: Coding,
    *,
    items: Any = None,
    id: Any = None,
    long: Any = None,
    missing: Any = None,
    omitted: str | None = None,
    wrong: Any = None,
    counts: Any = None,
    format: str | None = None,
    encoding: str | None = None,
    **others: Any,
) -> Responses:
    """Code new persons by a calibration's `coding`, whichever answers occur among them.

    Columns are matched by name, in any order; an array's by position. The options are those of
    `read_responses`, and `missing` and `wrong` add to the calibration's codes or overrule them.
    """
    if others:
        raise DataError(
            f"{listing(others)} cannot be given for scoring: answers are coded as in the "
            "calibration. The options are items, id, long, counts, format, encoding, "
            "missing, wrong and omitted."
        )
    table = open_table(
        source,
        id=id,
        long=long,
        items=items,
        counts=counts,
        format=format,
        encoding=encoding,
        like=coding,
    )
    coding = deepcopy(coding)
    coding["omitted"] = omitted_rule(omitted, coding["omitted"])
    blanks = values_by_item(missing, list(coding["items"]), "missing")
    wrongs = values_by_item(wrong, list(coding["items"]), "wrong")
    for name, item in coding["items"].items():
        declare(name, item, blanks[name], wrongs[name])
    return _apply(table, coding)


def with_notes(scores: pd.DataFrame, persons: Responses, known: Sequence[str] = ()) -> pd.DataFrame:
    """Attach the notes on `persons` to their `scores`, and warn of those not `known` already."""
    scores.attrs["notes"] = persons.notes
    package = f"{Path(__file__).parents[1]}{os.sep}"
    for note in persons.source_notes:
        if note not in known:
            warnings.warn(note, skip_file_prefixes=(package,), stacklevel=2)
    return scores


def read_scores(source: Any, items: Sequence[str], categories: Any, **reading: Any) -> Responses:
    """Read scores that are already 0..C-1, for an item bank that has no calibration data.

    `categories` is C, for all `items` or for each. Columns are matched by name, or by position if
    the data or the items have no names of their own. `reading` is as for `read_coded`.
    """
    counts = dict(
        zip(map(str, items), np.broadcast_to(categories, len(items)).tolist(), strict=True)
    )
    if isinstance(source, Responses):
        _require_same_scale(source, counts)
        source = source.frame
    coding: Coding = {
        "items": {name: item_coding([*range(count)], [], []) for name, count in counts.items()},
        "options": [],
        "omitted": "missing",
        "id": None,
        "long": None,
    }
    return read_coded(source, coding, **reading)


def _require_same_scale(responses: Responses, counts: dict[str, int]) -> None:
    """A sample's own recoding closes up the categories that it lacks, which shifts its scores."""
    for name, item in responses.coding["items"].items():
        labels = item["labels"]
        if len(labels) != counts.get(name, len(labels)):
            raise DataError(
                f"item '{name}' has {counts[name]} categories, and these responses were coded with "
                f"{len(labels)} ({listing(labels)}). Score the original answers with fit.scores(), "
                "or give the bank a table of scores 0..C-1."
            )


def _by_name(table: Table, every: list[str]) -> dict[str, str]:
    free = [name for name in table.columns if name not in every]
    found = {name: name if name in table.columns else find(name, free) for name in every}
    return {name: column for name, column in found.items() if column}


def _by_number(table: Table, every: list[str], kept: list[str]) -> dict[str, str]:
    """Match item1, item2, ... to columns labelled 0, 1, ... or 1, 2, ..., in any order."""
    for first in (0, 1):
        labels = {name: str(int(name.removeprefix("item")) - 1 + first) for name in every}
        columns = {name: label for name, label in labels.items() if label in table.columns}
        if set(kept) <= set(columns) or "0" in table.columns:
            return columns
    return {}


def _by_position(table: Table, every: list[str], kept: list[str]) -> dict[str, str]:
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


def _apply(table: Table, coding: Coding) -> Responses:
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
        notes.append(f"Not in these data, so counted as unanswered: {listing(absent, 30)}.")
    nothing = Cells(np.full(len(table.frame), -1, dtype=np.int16), ())
    answers = {name: table.cells(columns[name]) if name in columns else nothing for name in kept}
    scores = encode(coding, answers, len(table.frame))
    answers = dict.fromkeys(every, nothing) | answers
    table = replace(table, notes=(*table.notes, *notes))
    return table.coded(coding, answers, scores, list(columns.values()))
