"""Find where the table starts in a file's first rows, and whether it has a header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from irtmagic.data import roles, strings
from irtmagic.data.cells import value_of
from irtmagic.errors import DataError

HEAD = 60  # rows that are looked at


@dataclass(frozen=True)
class Layout:
    """Where the data are."""

    start: int  # the first row of data
    names: list[str]  # one for each cell of a row; all empty if there is no header
    title: str  # the first line that was skipped above the table

    def label(self, body: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Name the columns of the rows from `start` on, and drop empty margins."""
        notes = [f"Skipped the text above the table: '{self.title[:60]}'."] if self.title else []
        used = [
            place
            for place, name in enumerate(self.names)
            if name or any(map(str.strip, body.iloc[:, place].unique()))
        ]
        if any(self.names):
            return body.iloc[:, used].set_axis([self.names[place] for place in used], axis=1), notes
        notes.append("The file has no header, so its first row is data.")
        body = body.iloc[:, used[0] : used[-1] + 1]
        return body.set_axis(pd.RangeIndex(body.shape[1]), axis=1), notes


def find_layout(rows: list[list[str]], file: str) -> Layout:
    """Judge the first `rows` of a file, whose cells have no stray spaces."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    if not filled:
        raise DataError(f"'{file}' is empty.")
    lengths = Counter(len(rows[place]) for place in filled)
    width = max(lengths, key=lambda length: (lengths[length], length))
    used = {column for place in filled for column, cell in enumerate(rows[place][:width]) if cell}
    top = next((place for place in filled if not _is_title(rows, place, used)), filled[0])
    title = "" if top == filled[0] else " ".join(filter(None, rows[filled[0]]))
    first, below = rows[top], [row for row in rows[top + 1 :] if any(row)]

    if len(first) == width - 1 and width - 1 in used:
        first = ["", *first]  # R's write.table gives its row names no cell in the header
    elif not _is_header(first[min(used) :], [row[min(used) :] for row in below], file):
        # Blank rows that are as wide as the table are persons with no answer.
        return Layout(top if title else 0, [""] * width, title)
    if any(first[width:]):
        width = len(first)

    start = top + 1
    for place in range(start, min(start + 2, len(rows))):
        if any(cell.startswith('{"ImportId"') for cell in rows[place]):
            start = place + 1  # Qualtrics puts the questions and their codes under the names
    return Layout(start, (first + [""] * width)[:width], title)


def _is_title(rows: list[list[str]], place: int, used: set[int]) -> bool:
    """A title is text that leaves too much of the table's width empty to be its header."""
    row = rows[place]
    cells = [cell for cell in row if cell]
    if not isinstance(value_of(cells[0]), str):
        return False
    if cells[0].startswith(("# ", "sep=")) and len(row) <= max(used):
        return True
    if len(cells) >= len(used) or (len(cells) == len(used) - 1 and not any(row[: min(used) + 1])):
        return False
    later = [other for other in rows[place + 1 :] if any(other)]
    # What follows a title, sooner or later, is a fuller row of names.
    return any(
        sum(map(bool, other)) > len(cells)
        and sum(isinstance(value_of(cell), str) for cell in set(other)) >= len(used) - 1
        for other in later[:10]
    ) or (len(cells) == 1 and len(used) > 2)


def _is_header(row: list[str], below: list[list[str]], file: str) -> bool:
    """Names differ from each other and from the cells below; answers do neither."""
    if roles.is_id_name(row[0]) or row[0].casefold() == "item":
        return True
    last = [other[-1] for other in (row, *below) if other and other[-1]]
    if len(row) <= 2 and min(map(len, last), default=0) > 2 and strings.are_strings(last):
        return False  # a person's ID and response string
    skip = int(len(row) > 1 and isinstance(value_of(row[0]), str))  # an ID or an item's name
    typed = [cell for cell in row[skip:] if value_of(cell) is not None]
    cells = [value_of(cell) for cell in typed]
    if cells and all(re.fullmatch(r"0\d+", cell) for cell in typed):
        return True
    if set(cells) <= {0, 1}:
        return False
    kinds = set(map(type, cells))
    if not below:  # a lone row of letters or numbers is a key, or one person
        return str in kinds and any(len(cell.split("|")[0]) > 1 for cell in row)
    pool = {value_of(cell) for other in below if other != row for cell in other[skip:]}
    if (str in kinds) > (str in map(type, pool)):
        return True
    if str not in kinds and float in kinds and float in map(type, pool):
        return False  # a table of item parameters

    familiar = sum(cell in pool for cell in cells)
    rising = all((len(a), a) < (len(b), b) for a, b in pairwise(typed))
    numbering = rising or set(cells) == set(range(1, len(cells) + 1))
    if 2 * familiar < len(cells) or (numbering and familiar < len(cells)):
        return True
    if numbering and len(cells) > 2:
        raise DataError(
            f"the first row of '{file}' ({', '.join(row[:6])}) could be item names or answers. "
            "Give the file a header with names such as Q1, Q2."
        )
    return False
