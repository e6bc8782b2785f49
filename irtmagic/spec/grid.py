"""A Q-matrix as a table of 0 and 1: pasted text, a DataFrame or an array."""

import csv
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError
from irtmagic.spec.names import ItemNames, fold
from irtmagic.spec.qspec import Draft
from irtmagic.spec.rows import rows_by_name, rows_without_names
from irtmagic.spec.source import PLAIN, Line, Statement, Token, joined, operator

Row = list[Token]
_ZERO, _ONE = re.compile(r"0(\.0*)?|false", re.I), re.compile(r"1(\.0*)?|true", re.I)
_NUMBER = re.compile(r"[-+]?[\d.]*|nan?|true|false", re.I)
_CORNER = re.compile(
    r"|unnamed: 0|(item|question)s?[ _.]?(id|no\.?|number|name|#)?|q ?#|id|name", re.I
)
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
    tabbed = any("\t" in joined(row).text for row in rows)
    return plain and (tabbed or any(token.text == "0" for row in rows for token in row))


def is_row(statement: Statement) -> bool:
    """Whether a line ends as a row of a grid does."""
    return not operator(statement) and _is_entry(_last_word(statement))


def ends_in_cells(statement: Statement) -> bool:
    """Whether a line ends in a 0 or 1 that stands alone, unlike the 0 of ``E1: b=0``."""
    last = _last_word(statement)
    place = next(at for at, token in enumerate(statement) if token is last)
    return _is_entry(last) and statement[place - 1].symbol not in ("=", "-", "+", "(")


def read_grid(body: list[Statement], items: ItemNames) -> Draft:
    """Read a table whose cells are divided by bars, tabs, commas, semicolons or spaces."""
    lines = [row for row in body if not _RULE.fullmatch(joined(row).text.translate(PLAIN))]
    if len(lines) < 2:
        raise joined(body[0]).error("a grid needs a header of traits, then a row for each item.")
    # Names may hold any mark, so the one before the grid's last entry decides.
    marks = (_LAST_DELIMITER.search(_plain(line).lstrip(" ")) for line in reversed(lines[1:]))
    delimiter = next((mark[1] for mark in marks if mark), " ")
    rows = [_cells(line, delimiter, items) for line in lines]
    if delimiter == " ":
        rows = _with_labels_joined(rows)
    if len(rows) > 2 and len(rows[1]) == 1 < len(rows[2]):
        lone = rows[1][0]
        if items.find(lone.text) is None and not _is_entry(lone):
            del rows[1]  # pandas prints the name of the index on a line of its own
    rows = _with_blanks_restored(rows, delimiter)
    width = Counter(map(len, rows[1:])).most_common(1)[0][0]
    headed = _is_header(rows[0], width, items)
    header = rows.pop(0) if headed else [Token("")] * width
    for row in rows:
        if len(row) != width:
            raise joined(row).error(
                f"this row has {len(row)} cells, and others have {width}. "
                "Give it a 0 or 1 for each trait."
            )
    if len(header) not in (width, width - 1):
        raise joined(header).error(
            f"the header has {len(header)} cells, and the rows have {width}. "
            "Quote any name that has spaces, and write 0 in blank cells."
        )
    labelled = len(header) < width
    return _read_table([Token(""), *header] if labelled else header, rows, labelled, headed, items)


def read_frame(q: Any, items: ItemNames) -> Draft:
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
    header = [Token(str(name) if headed else "") for name in frame]
    if labelled:
        header.insert(0, Token(""))
    rows, exact = [], set(items.names)
    for number, values in enumerate(frame.itertuples(index=labelled, name=None), 1):
        line = Line(f"row {number} of the Q-matrix")
        texts = ["" if pd.isna(value) is True else str(value) for value in values]
        rows.append([Token(text if text in exact else text.strip(), line) for text in texts])
    return _read_table(header, rows, labelled, headed, items)


def _with_first_row_restored(frame: pd.DataFrame, items: ItemNames) -> pd.DataFrame:
    """Undo the reading of a file with no header as if it had one."""
    if len(frame) + 1 != len(items) or not all(isinstance(name, str) for name in frame):
        return frame
    first = [re.sub(r"^([01])\.\d+$", r"\1", name) for name in frame]  # pandas numbers repeats
    entries = first if items.find(first[0]) is None else first[1:]
    if not entries or not set(entries) <= {"0", "1"}:
        return frame
    return pd.DataFrame([first, *frame.to_numpy().tolist()])


def _with_labels_joined(rows: list[Row]) -> list[Row]:
    """Where spaces divide the cells, keep ``Item 9`` and the corner ``Item #`` in one piece."""
    stem = rows[-1][0].text
    numbered = [len(row) > 2 and row[0].text == stem and row[1].text.isdecimal() for row in rows]
    if len(rows) < 3 or not all(numbered[1:]) or _NUMBER.fullmatch(stem):
        numbered = [False] * len(rows)
    first = rows[0]
    corner = len(first) > 2 and bool(_CORNER.fullmatch(joined(first[:2]).text))
    numbered[0] = corner or (numbered[0] and len(first) == len(rows[1]))
    return [
        [joined(row[:2]), *row[2:]] if join else row
        for row, join in zip(rows, numbered, strict=True)
    ]


def _with_blanks_restored(rows: list[Row], delimiter: str) -> list[Row]:
    """Fill out the rows of a sheet that leaves its zeros blank, and so ends some rows early."""
    if delimiter == " " or any(_ZERO.fullmatch(cell.text) for row in rows[1:] for cell in row[1:]):
        return rows
    width, filled = max(map(len, rows)), []
    for number, row in enumerate(rows):
        last = row[-1]
        cornerless = number == 0 and not _is_entry(last)
        spaced = len(row) > 1 and delimiter not in last.line.text
        blanks = 0 if cornerless or spaced else width - len(row)
        filled.append(row + [Token("", last.line, last.end, last.end)] * blanks)
    return filled


def _is_header(first: Row, width: int, items: ItemNames) -> bool:
    texts = [cell.text for cell in first]
    counted = [str(number) for number in range(1, len(first) + 1)]
    if len(first) > 1 and texts == counted:
        return True
    if items.find(texts[0]) is not None:
        return not any(map(_NUMBER.fullmatch, texts[1:] or texts))
    names = [cell for cell in first[1:] if cell.text] or first
    return (
        len(first) < width
        or not any(map(_is_entry, names))
        or bool(texts[0] and _CORNER.fullmatch(texts[0]))
        or (len(first) > 2 and texts[1:] == counted[:-1])
    )


def _last_word(statement: Statement) -> Token:
    return next((token for token in reversed(statement) if not token.symbol), statement[-1])


def _is_entry(cell: Token) -> bool:
    return bool(_ZERO.fullmatch(cell.text) or _ONE.fullmatch(cell.text))


def _plain(statement: Statement) -> str:
    """A row's text, of unchanged length, with the commas of R's ``[,1]`` out of the way."""
    text = statement[0].line.text[: statement[-1].end].translate(PLAIN)
    return _R_INDEX.sub(lambda index: index[0].replace(",", "_"), text)


def _cells(statement: Statement, delimiter: str, items: ItemNames) -> Row:
    line, text = statement[0].line, _plain(statement)
    cells = []
    if delimiter == " " or delimiter not in text:  # a header may be typed over pasted rows
        delimiter, text = " ", text.replace("\t", " ")
        if found := items.match(statement, 0):  # R and pandas print names with spaces unquoted
            cells.append(joined(statement[: found[1]]))
    place = cells[0].end if cells else 0
    rest = text[place:].strip(" ").removeprefix("|").rstrip(f" |{delimiter}")
    try:
        texts = next(csv.reader([rest], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise joined(statement).error("a cell of this row is too long. Shorten it.") from None
    for cell in texts:
        cell = cell.strip()
        place = max(text.find(cell, place), place)
        name = "" if _R_INDEX.fullmatch(cell.replace("_", ",")) else _EMPHASIS.sub(r"\2", cell)
        cells.append(Token(name, line, place, place + len(cell)))
        place += len(cell)
    return cells


def _holds_labels(corner: Token | None, column: Row, items: ItemNames) -> bool:
    """Whether a leading column names the items. A trait's column with a slip in it must not."""
    texts = [cell.text for cell in column]
    if all(map(_is_entry, column)):
        return False
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    numbers = {text for text in texts if re.fullmatch(r"0*[1-9]\d*", text)}
    return (
        len(numbers) == len(texts) > 2
        or bool(corner and _CORNER.fullmatch(corner.text))
        or not any(texts)
        or len(set(words)) == len(texts)
        or any(items.find(word) is not None for word in words)
        or (len(set(texts)) == len(texts) and all(text in items.names for text in texts))
    )


def _read_table(
    header: Row, rows: list[Row], labelled: bool, headed: bool, items: ItemNames
) -> Draft:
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
    # Beside a 0, a blank is more likely an entry that was forgotten.
    if not any(_ZERO.fullmatch(cell.text) for d in kept for cell in columns[d]):
        if not all(cell.text for d in kept for cell in columns[d]):
            draft.notes.append("The Q-matrix's blank cells were read as 0.")
        columns = [[replace(cell, text=cell.text or "0") for cell in cells] for cells in columns]
    for number, d in enumerate(kept, 1):
        name = header[d] if named else replace(header[d], text=f"F{number}")
        for item, cell in zip(order, columns[d], strict=True):
            if not _is_entry(cell):
                found = f"'{cell.text}'" if cell.text else "blank, though other entries are 0"
                raise cell.error(
                    f"the entry for item '{items.names[item]}' and trait '{name.text}' is {found}. "
                    "A Q entry must be 0 or 1."
                )
        chosen = [j for j, cell in zip(order, columns[d], strict=True) if _ONE.fullmatch(cell.text)]
        draft.traits.append((name, chosen))
    return draft


def _match_rows(
    labels: Row, header: Row, rows: list[Row], items: ItemNames, notes: list[str]
) -> list[int]:
    """The data column of each row."""
    if order := rows_by_name(labels, items):
        return order
    turned = sorted(fold(cell.text) for cell in header) == sorted(map(fold, items.names))
    if len(rows) != len(items) or turned:
        remedy = "Give each item a row, or start each row with its item's name."
        named = sum(items.find(cell.text) is not None for cell in header)
        if turned or len(header) == len(items) or named > len(rows):
            remedy = "Items go in rows and traits in columns: transpose it."
        raise joined(rows[min(len(items), len(rows) - 1)]).error(
            f"the Q-matrix has {len(rows)} rows, and the data have {len(items)} items. {remedy}"
        )
    order, note = rows_without_names(labels, items)
    notes.append(note)
    return order
