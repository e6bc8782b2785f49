"""Read persons who are to be scored on items whose categories are already fixed."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from irtmagic.data.cells import Cells, Value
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
) -> Responses:
    """Code new persons by a calibration's `coding`, whichever answers occur among them.

    Columns are matched by name, in any order; an array's by position. The options are those of
    `read_responses`, and `missing` adds to the calibration's codes.
    """
    table = open_table(source, id=id, long=long, items=items, like=coding)
    coding = deepcopy(coding)
    coding["omitted"] = omitted_rule(omitted, coding["omitted"])
    for name, codes in values_by_item(missing, list(coding["items"]), "missing").items():
        coding["items"][name]["missing"] = [*coding["items"][name]["missing"], *codes]
    return _apply(table, coding, by_position=not table.named)


def read_scores(source: Any, items: Sequence[str], categories: Any, **reading: Any) -> Responses:
    """Read scores that are already 0..C-1, for an item bank that has no calibration data.

    `categories` is C, for all `items` or for each. Columns are matched by name, or by position
    for an array or where no name matches. `reading` may hold `id` and `long`.
    """
    table = open_table(source.frame if isinstance(source, Responses) else source, **reading)
    counts = np.broadcast_to(categories, len(items))
    scales: list[list[Value]] = [list(range(count)) for count in counts]
    coding: Coding = {
        "items": {str(n): item_coding(s, [], []) for n, s in zip(items, scales, strict=True)},
        "options": [],
        "omitted": "missing",
        "id": table.id,
        "long": list(table.long) if table.long else None,
    }
    nameless = not any(find(name, table.columns) for name in items)
    return _apply(table, coding, by_position=nameless or not table.named)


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
    if absent:
        notes.append(f"Not in these data, so counted as unanswered: {listing(absent, 30)}.")
    nothing = Cells(np.full(len(table.frame), -1, dtype=np.int16), ())
    answers = {name: table.cells(columns[name]) if name in columns else nothing for name in kept}
    scores = encode(coding, answers, len(table.frame))
    answers = dict.fromkeys(every, nothing) | answers
    table = replace(table, notes=(*table.notes, *notes))
    return table.coded(coding, answers, scores, list(columns.values()))
