"""Response strings such as ``110001`` or ``BAD*CA``, and the fixed-width files that hold them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from irtmagic.data import limits, roles
from irtmagic.data.options import refuse_repeats
from irtmagic.errors import DataError

SHORTEST = 4  # characters
MOST_DIGITS = 8  # different ones among answers; an ID that adjoins them brings all ten
_STRING = re.compile(r"[0-9A-JTFYNXa-j .*?#_-]*")  # options, and scanners' marks
_HEADING = re.compile(r"(response|resp|answer|pattern)s?( string| pattern)?")
_EXAMPLE = "format='id 1-4 responses 6-25'"
_RANGE = r"\d+(?:\s*[-–]\s*\d+)?"
_FIELD = re.compile(
    rf"[\s,]*([^\W\d]\w*)\s+({_RANGE}(?:\s*,\s*{_RANGE})*)(?:\s*\(a([1-9])\))?[\s;]*", re.IGNORECASE
)
_FORTRAN = re.compile(r"([1-9]\d{0,4})?(?:([AI])([1-9]\d{0,2})|X)|T([1-9]\d{0,4})")


class Fields(NamedTuple):
    """Where a line has what, as slices of its characters."""

    others: list[tuple[str, slice]]  # the ID and covariates, by name
    answers: list[slice]  # one for each item


def parse_format(text: object) -> Fields:
    """Read ConQuest's ``id 1-4 responses 6-25`` or BILOG's Fortran form ``(4A1,1X,20A1)``."""
    typed = re.sub(r"(?i)^format\s+(?=[^\W\d])", "", str(text).strip())
    fields = _fortran(typed) if typed.startswith("(") else _named_ranges(typed)
    if not isinstance(text, str) or fields is None:
        raise DataError(
            f"the format {text!r} is not understood. Name each field and the characters that it "
            f"takes, counting from 1, as in {_EXAMPLE}, or write BILOG's (4A1,1X,20A1)."
        )
    refuse_repeats([name for name, _ in fields.others], "the format names {} more than once.")
    spans = sorted([*(span for _, span in fields.others), *fields.answers], key=lambda s: s.start)
    for first, second in pairwise(spans):
        if second.start < first.stop:
            raise DataError(
                f"the format gives character {second.start + 1} to two fields. Give it to one."
            )
    return fields


def _named_ranges(text: str) -> Fields | None:
    fields = Fields([], [])
    if not text or _FIELD.sub("", text):
        return None
    for name, ranges, width in _FIELD.findall(text):
        for part in ranges.split(","):
            ends = [int(end) for end in re.findall(r"\d+", part)]
            start, stop, step = ends[0] - 1, ends[-1], int(width or 1)
            if not 0 <= start < stop <= limits.LINE or (stop - start) % step:
                return None
            if _HEADING.fullmatch(name.casefold()):
                fields.answers.extend(slice(at, at + step) for at in range(start, stop, step))
            else:
                fields.others.append((name, slice(start, stop)))
    return fields


def _fortran(text: str) -> Fields | None:
    """As in BILOG, the first field is the ID, and the answers start at the next repeated one."""
    groups, place = [], 0
    for part in re.sub(r"^\(|\)$|\s", "", text.upper()).split(","):
        if not (match := _FORTRAN.fullmatch(part)):
            return None
        repeats, width = int(match[1] or 1), int(match[3] or 1)
        stop = int(match[4]) - 1 if match[4] else place + repeats * width
        if match[2]:
            groups.append([slice(at, at + width) for at in range(place, stop, width)])
        place = stop
    if not groups:
        return None
    first = next((n for n, group in enumerate(groups) if n and len(group) > 1), len(groups) - 1)
    spans = [slice(group[0].start, group[-1].stop) for group in groups[:first]]
    others = [(_called(span) if n else "id", span) for n, span in enumerate(spans)]
    return Fields(others, [span for group in groups[first:] for span in group])


def _called(span: slice) -> str:
    if span.stop - span.start == 1:
        return f"character {span.stop}"
    return f"characters {span.start + 1}-{span.stop}"


def data_lines(lines: Iterable[str]) -> list[str]:
    """The lines that hold a person. DOS programs end a file with a character of their own."""
    kept = [line.rstrip("\n\x1a") for line in lines if line.strip(" \t\n\x1a")]
    return kept[1:] if kept and has_heading(kept[0]) else kept


def has_heading(line: str) -> bool:
    """Whether a line names a column of responses, and is not a key called ``ANSWERS``."""
    return bool(_HEADING.fullmatch(roles.words((line.split() or [""])[-1])))


def find_fields(lines: Sequence[str], file: str) -> Fields | None:
    """The fields of aligned `lines` that hold a response string; None for any other text."""
    if not lines:
        return None
    filled = (_characters(lines) != " ").any(axis=0)
    edges = np.flatnonzero(np.diff(filled, prepend=False, append=False)).tolist()
    spans = [slice(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
    cells = {span: [line[span] for line in lines] for span in spans}
    # The first of several fields is the ID or a name, whatever it looks like.
    packed = [span for span in spans[1:] or spans if _is_packed(cells[span])]
    if not packed:
        return None
    span = max(packed, key=lambda span: span.stop - span.start)
    width = span.stop - span.start
    if sum(_is_item(cells[other]) for other in spans) >= (2 if width < 10 else width / 3):
        return None  # a column for each item, and a long number beside them
    if [other for other in packed if are_strings(cells[other])] != [span]:
        pairs = [line.split() for line in lines[len(lines) // 4 :]]  # below any title
        if all(len(pair) == 2 for pair in pairs) and are_strings([pair[1] for pair in pairs]):
            return None  # an ID and a string that a space separates, as in any other table
        raise DataError(
            f"'{file}' looks like a fixed-width file, but where its answers start and end is not "
            f"clear. Say which characters hold what, as in {_EXAMPLE}."
        )
    # Editors drop the blanks at a line's end; where no answer is blank, a character was lost.
    short = [line for line in lines if span.start < len(line) < span.stop]
    if short and not any(" " in cell.rstrip() for cell in cells[span]):
        odd = max(lines, key=len) if 2 * len(short) > len(lines) else short[0]
        raise DataError(
            f"the line {odd[:60]!r} of '{file}' has another length than most, so its answers may "
            f"have shifted. Correct it. If short lines end in unanswered items, give the fields, "
            f"as in format='responses {span.start + 1}-{span.stop}'."
        )
    others = [other for other in spans if other != span]
    ids = [other for other in others if len(set(cells[other])) == len(lines)]
    numbered = [other for other in ids if re.search(r"\d", cells[other][-1])]
    id = next(iter(numbered or ids), None)
    return Fields(
        [("id" if other == id else _called(other), other) for other in others],
        [slice(at, at + 1) for at in range(span.start, span.stop)],
    )


def _characters(lines: Sequence[str]) -> np.ndarray:
    """A (line, position) array, with blanks after the end of a short line."""
    width = max(map(len, lines))
    limits.check_cells(len(lines), width)
    return np.array([line.ljust(width) for line in lines]).view("U1").reshape(len(lines), width)


def _is_item(cells: Sequence[str]) -> bool:
    distinct = {cell.strip() for cell in cells}
    return len(distinct) > 1 and all(re.fullmatch(r"-?\d\d?|[A-H.]?|NA", cell) for cell in distinct)


def _is_packed(cells: Sequence[str]) -> bool:
    """Whether a field is mostly characters that could be answers, perhaps with an ID attached."""
    cells = cells[: limits.ANSWERS]
    text, width = " ".join(cells), max(map(len, cells))
    if width < SHORTEST or re.search(r'[,;|\t"]', text):
        return False
    if cells[0].strip().replace("_", "").isalpha() and not _STRING.fullmatch(cells[0]):
        return False  # a column's name
    runs = [len(run) for run in text.split()]
    if len(runs) >= 3 * len(cells) and median(runs) <= 2:
        return False  # columns that spaces separate, but do not align
    return 3 * len(re.findall(r"[0-9A-FTa-f]", text)) > 2 * width * len(cells)


def are_strings(cells: Sequence[str]) -> bool:
    """Whether each character of these cells is an answer, and none is part of an ID or a date."""
    cells = [cell for cell in cells if cell.strip()]
    if not cells or max(map(len, cells)) < SHORTEST or not all(map(_STRING.fullmatch, cells)):
        return False
    grid = _characters(cells[:: len(cells) // limits.ANSWERS + 1])
    digits, letters = np.strings.isdigit(grid), np.strings.isalpha(grid)
    if len(np.unique(grid[digits])) > MOST_DIGITS:
        return False
    if digits.all(axis=0).any() and letters.all(axis=0).any():
        return False
    constant = (grid == grid[0]).all(axis=0)
    punctuated = np.isin(grid[0, constant], [".", "-"]).any()
    return len(grid) < limits.ID_LIKE or bool(constant.mean() < 0.5 and not punctuated)


def cut(lines: Sequence[str], fields: Fields, file: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the `lines` as categorical text by field, and the names of the items among those."""
    if not lines:
        raise DataError(f"'{file}' is empty.")
    limits.check_size(len(lines), len(fields.answers))
    items = [(f"item{place}", span) for place, span in enumerate(fields.answers, 1)]
    spans, longest = dict([*fields.others, *items]), max(map(len, lines))
    if (last := max(span.start for span in spans.values())) >= longest:
        raise DataError(
            f"the format reaches character {last + 1}, and the longest line of '{file}' has "
            f"{longest}. Count the characters from 1."
        )
    text = pd.Series(lines, dtype=str).str
    columns = {name: text[span].str.strip().astype("category") for name, span in spans.items()}
    return pd.DataFrame(columns), [name for name, _ in items]


def string_column(frame: pd.DataFrame) -> str | None:
    """The column of a table that holds all of a person's answers, if it has no column an item."""
    if sum(bool(re.search(r"\d", name)) for name in frame.columns) > 2:
        return None
    named = [name for name in frame.columns if _HEADING.fullmatch(roles.words(name))]
    for name in named or (frame.columns[-1:] if frame.shape[1] <= 2 else []):
        cells = frame[name].dropna().tolist()
        if all(isinstance(cell, str) for cell in cells) and are_strings(cells):
            return name
    return None


def split_column(frame: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` with an item for each character of column `name`, and those items' names."""
    cells = frame[name].astype(object).fillna("")
    lengths = cells.str.len()[cells.str.strip() != ""]
    usual = int(lengths.mode().iloc[-1])
    if len(odd := cells[cells.str.strip() != ""][lengths != usual]):
        raise DataError(
            f"the response string {odd.iloc[0][:60]!r} has {len(odd.iloc[0])} characters and most "
            f"have {usual}, so its answers may have shifted. Write '.' for each unanswered item, "
            "and keep the column as text so that leading zeros stay."
        )
    fields = Fields([], [slice(at, at + 1) for at in range(usual)])
    answers, items = cut(cells.tolist(), fields, name)
    others = frame.drop(columns=name).rename(columns={"item1": "id"})  # with no header
    return pd.concat([others, answers.set_axis(frame.index)], axis=1), items
