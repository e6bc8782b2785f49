"""A Q-matrix as a table of 0 and 1: pasted text, a DataFrame or an array."""

import csv
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError
from irtmagic.spec.names import Items, fold
from irtmagic.spec.qspec import Draft
from irtmagic.spec.source import PLAIN, Line, Statement, Token, joined, operator

Row = list[Token]
_ZERO, _ONE = re.compile(r"0(\.0*)?|false", re.I), re.compile(r"1(\.0*)?|true", re.I)
_NUMBER = re.compile(r"[-+]?[\d.]*|nan?|true|false", re.I)
_CORNER = re.compile(r"|unnamed: 0|(item|question)s?[ _.]?(id|no|number|name)?|id|name", re.I)
_RULE = re.compile(r"[-=:|+,;\s]+")  # a Markdown rule, or a spreadsheet's empty row
_R_INDEX = re.compile(r"\[,\s*\d+\]|\[\s*\d+,\]")  # what R prints where names would be
_EMPHASIS = re.compile(r"^(\*\*|`)(.+)\1$")
_LAST_DELIMITER = re.compile(r"([\t|;,]) *[^\s|;,]+[\s|;,]*$")


def is_grid(body: list[Statement]) -> bool:
    """Whether these lines are a pasted table, as opposed to a line per trait."""
    if len(body) < 2:
        return False
    if not operator(body[0]):
        return not operator(body[-1]) or _is_entry(_last_word(body[-1]))
    # A header may hold a colon, as in "Skill 1: borrow". A list of positions holds no 0.
    rows = [row for row in body[1:] if not _RULE.fullmatch(joined(row).text)]
    plain = all(not operator(row) and _is_entry(_last_word(row)) for row in rows)
    return plain and any(token.text == "0" for row in rows for token in row)


def read_grid(body: list[Statement], items: Items) -> Draft:
    """Read a table whose cells are divided by bars, tabs, commas, semicolons or spaces."""
    lines = [row for row in body if not _RULE.fullmatch(joined(row).text.translate(PLAIN))]
    if len(lines) < 2:
        raise joined(body[0]).error("a grid needs a header of traits, then a row for each item.")
    # Names may hold any mark, so the one before the grid's last entry decides.
    mark = _LAST_DELIMITER.search(_plain(lines[-1]).lstrip())
    rows = [_cells(line, mark[1] if mark else " ", items) for line in lines]
    if len(rows) > 2 and len(rows[1]) == 1 < len(rows[2]):
        lone = rows[1][0]
        if items.find(lone.text) is None and not _is_entry(lone):
            del rows[1]  # pandas prints the name of the index on a line of its own
    first = rows[0]
    width = Counter(map(len, rows[1:])).most_common(1)[0][0]
    worded = not any(_is_entry(cell) for cell in first[1:] or first)
    headed = (worded or len(first) < width) and (
        items.find(first[0].text) is None or not any(_NUMBER.fullmatch(c.text) for c in first[1:])
    )
    header = rows.pop(0) if headed else [Token("")] * width
    for row in rows:
        if len(row) != width:
            raise joined(row).error(f"this row has {len(row)} cells, and others have {width}.")
    if len(header) not in (width, width - 1):
        raise joined(header).error(
            f"the header has {len(header)} cells, and the rows have {width}. "
            "Quote any trait name that has spaces."
        )
    labelled = len(header) < width
    return _read_table([Token("")] * labelled + header, rows, labelled, headed, items)


def read_frame(q: Any, items: Items) -> Draft:
    """Read a DataFrame, a Series, an array or a nested list, by item and trait."""
    if not isinstance(q, pd.DataFrame | pd.Series):
        cells = np.asarray(q, dtype=object)
        if cells.ndim not in (1, 2) or any(isinstance(cell, list | tuple) for cell in cells.flat):
            raise SpecError(
                "q must be spec text, a dict of each trait's items, or a table of 0 and 1 with "
                "a row for each item and a column for each trait."
            )
        q = cells
    frame = pd.DataFrame(q)
    if frame.empty:
        raise SpecError("the Q-matrix is empty. It needs a row for each item.")
    frame = _with_first_row_restored(frame, items)
    labelled, headed = (not axis.equals(pd.RangeIndex(len(axis))) for axis in frame.axes)
    header = [Token("")] * labelled + [Token(str(name) if headed else "") for name in frame]
    rows, exact = [], set(items.names)
    for number, values in enumerate(frame.itertuples(index=labelled, name=None), 1):
        line = Line(f"row {number} of the Q-matrix")
        texts = ["" if pd.isna(value) is True else str(value) for value in values]
        rows.append([Token(text if text in exact else text.strip(), line) for text in texts])
    return _read_table(header, rows, labelled, headed, items)


def _with_first_row_restored(frame: pd.DataFrame, items: Items) -> pd.DataFrame:
    """Undo the reading of a file with no header as if it had one."""
    if len(frame) + 1 != len(items) or not all(isinstance(name, str) for name in frame):
        return frame
    first = [re.sub(r"^([01])\.\d+$", r"\1", name) for name in frame]  # pandas numbers repeats
    entries = first if items.find(first[0]) is None else first[1:]
    if not entries or not set(entries) <= {"0", "1"}:
        return frame
    return pd.DataFrame([first, *frame.to_numpy().tolist()])


def _last_word(statement: Statement) -> Token:
    return next((token for token in reversed(statement) if not token.symbol), statement[-1])


def _is_entry(cell: Token) -> bool:
    return bool(_ZERO.fullmatch(cell.text) or _ONE.fullmatch(cell.text))


def _plain(statement: Statement) -> str:
    """A row's text, of unchanged length, with the commas of R's ``[,1]`` out of the way."""
    text = statement[0].line.text[: statement[-1].end].translate(PLAIN)
    return _R_INDEX.sub(lambda index: index[0].replace(",", "_"), text)


def _cells(statement: Statement, delimiter: str, items: Items) -> Row:
    line, text = statement[0].line, _plain(statement)
    cells = []
    if delimiter == " " or delimiter not in text:  # a header may be typed over pasted rows
        delimiter, text = " ", text.replace("\t", " ")
        if found := items.match(statement, 0):  # R and pandas print names with spaces unquoted
            cells.append(joined(statement[: found[1]]))
    place = cells[0].end if cells else 0
    rest = text[place:].strip(" |").rstrip(delimiter)
    for cell in next(csv.reader([rest], delimiter=delimiter, skipinitialspace=True)):
        cell = cell.strip()
        place = max(text.find(cell, place), place)
        name = "" if _R_INDEX.fullmatch(cell.replace("_", ",")) else _EMPHASIS.sub(r"\2", cell)
        cells.append(Token(name, line, place, place + len(cell)))
        place += len(cell)
    return cells


def _holds_labels(corner: Token | None, column: Row, items: Items) -> bool:
    """Whether a leading column names the items. A trait's column with a slip in it must not."""
    texts = [cell.text for cell in column]
    if all(map(_is_entry, column)):
        return False
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    counting = len(texts) > 2 and texts == [str(n + 1) for n in range(len(texts))]
    return (
        counting
        or bool(corner and _CORNER.fullmatch(corner.text))
        or not any(texts)
        or len(set(words)) == len(texts)
        or any(items.find(word) is not None for word in words)
        or (len(set(texts)) == len(texts) and all(text in items.names for text in texts))
    )


def _read_table(header: Row, rows: list[Row], labelled: bool, headed: bool, items: Items) -> Draft:
    columns = [list(column) for column in zip(*rows, strict=True)]
    named = headed and any(cell.text for cell in header)
    skip = int(labelled or _holds_labels(header[0] if named else None, columns[0], items))
    # R's write.csv and a printed DataFrame put row numbers before the column of names.
    if skip and len(columns) > 2 and all(cell.text.isdecimal() for cell in columns[0]):
        skip += _holds_labels(header[1] if named else None, columns[1], items)
    labels = columns[skip - 1] if skip else []
    header, columns = header[skip:], columns[skip:]
    # Trailing commas in a file leave a column with nothing in it.
    kept = [
        d
        for d, name in enumerate(header)
        if re.sub(r"Unnamed: \d+", "", name.text) or any(cell.text for cell in columns[d])
    ]
    if not kept:
        raise joined(rows[0]).error("the Q-matrix has no column of 0 and 1.")

    draft = Draft()
    order = _match_rows(labels, header, rows, items, draft.notes)
    draft.rows = {item: joined(row) for item, row in zip(order, rows, strict=True)}
    for number, d in enumerate(kept, 1):
        name = header[d] if named else replace(header[d], text=f"F{number}")
        for item, cell in zip(order, columns[d], strict=True):
            if not _is_entry(cell):
                found = f"'{cell.text}'" if cell.text else "blank"
                raise cell.error(
                    f"the entry for item '{items.names[item]}' and trait '{name.text}' is {found}. "
                    "A Q entry must be 0 or 1."
                )
        chosen = [j for j, cell in zip(order, columns[d], strict=True) if _ONE.fullmatch(cell.text)]
        draft.traits.append((name, chosen))
    return draft


def _match_rows(
    labels: Row, header: Row, rows: list[Row], items: Items, notes: list[str]
) -> list[int]:
    """The data column of each row: by name, or by position if no name matches."""
    if any(items.find(label.text) is not None for label in labels):
        order: list[int] = []
        for label in labels:
            if (item := items.index(label)) in order:
                raise label.error(f"the item '{label.text}' has two rows. Keep one.")
            order.append(item)
        return order
    turned = sorted(fold(cell.text) for cell in header) == sorted(map(fold, items.names))
    if len(rows) != len(items) or turned:
        remedy = "Give each item a row, or start each row with its item's name."
        if turned or len(header) == len(items):
            remedy = "Items go in rows and traits in columns: transpose it."
        raise joined(rows[min(len(items), len(rows) - 1)]).error(
            f"the Q-matrix has {len(rows)} rows, and the data have {len(items)} items. {remedy}"
        )
    reason = "have no names"
    if any(label.text for label in labels):
        reason = f"('{labels[0].text}', ...) do not name the data's items ('{items.names[0]}', ...)"
    notes.append(f"The Q-matrix's rows {reason}, so they were matched to the items by position.")
    return list(range(len(rows)))
