"""Read persons who are to be scored on items whose categories are already fixed."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from irtmagic.data.cells import Cells
from irtmagic.data.coding import Coding, encode, item_coding, omitted_rule
from irtmagic.data.options import find, values_by_item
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
    **others: Any,
) -> Responses:
    """Code new persons by a calibration's `coding`, whichever answers occur among them.

    Columns are matched by name, in any order; an array's by position. The options are those of
    `read_responses`, and `missing` adds to the calibration's codes.
    """
    if others:
        raise DataError(
            f"{listing(others)} cannot be given for scoring: answers are coded as in the "
            "calibration. The options are items, id, long, missing and omitted."
        )
    table = open_table(source, id=id, long=long, items=items, like=coding)
    coding = deepcopy(coding)
    coding["omitted"] = omitted_rule(omitted, coding["omitted"])
    for name, codes in values_by_item(missing, list(coding["items"]), "missing").items():
        coding["items"][name]["missing"] = [*coding["items"][name]["missing"], *codes]
    numbered = all(name == f"item{place}" for place, name in enumerate(coding["items"], 1))
    nameless = numbered and not any(find(name, table.columns) for name in coding["items"])
    return _apply(table, coding, by_position=nameless or not table.named)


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


def _apply(table: Table, coding: Coding, by_position: bool) -> Responses:
    every = list(coding["items"])
    kept = [name for name in every if not coding["items"][name]["dropped"]]
    notes = []
    if by_position:
        given = table.likely_items if table.named else table.columns
        if len(given) not in (len(every), len(kept)):
            raise DataError(
                f"the data have {len(given)} item columns for {len(kept)} items, and their names "
                f"do not say which is which. Name them as the items are: {listing(kept)}."
            )
        columns = dict(zip(every if len(given) == len(every) else kept, given, strict=True))
        if table.named:
            notes.append("No column has an item's name, so they were matched by position.")
    else:
        free = [name for name in table.columns if name not in coding["items"]]
        found = {name: name if name in table.columns else find(name, free) for name in every}
        columns = {name: column for name, column in found.items() if column}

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
