"""Tell items from IDs, ages and groups. A column that could be either is reported as doubtful."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import median_low

import numpy as np
import pandas as pd

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value, fold, value_of

_PERSON = (
    "person|subject|subj|student|pupil|respondent|participant|examinee|candidate|case|user|patient"
)
_ID = re.compile(rf"[ps]?id|response ?id|({_PERSON}) ?(id|no|nr|number|code)?|id {_PERSON}")
_WEAK_ID = re.compile(r".* id|id .*|(.* )?name|e ?mail|rownames?|row|index|code|no|nr|x")
_COVARIATE = re.compile(
    rf"(({_PERSON}|id|[ps]id|first|last|full|sur|name|e ?mail|address|row|index|number|code|"
    "age|years?|birth|dob|sex|gender|male|female|race|ethnicity|education|educ|income|ses|"
    "group|grp|condition|cond|treat|treatment|arm|cohort|class|classroom|grade|school|teacher|"
    "site|country|region|state|language|wave|form|booklet|version|rater|cluster|weight|"
    "date|time|timestamp|duration|start|end|recorded|status|progress|finished|complete|"
    "total|sum|raw|score|percent|theta|comments?|notes?) ?)+[tvw]?|cov .*|.* id"
)
_NEVER_ITEMS = {"sex", "gender", "male", "female", "group"}
_ITEM_CODE = re.compile(r"[A-Za-z]{1,4}[._ ]?\d+[a-z]?")
_ITEM = {"item", "item id", "item name", "question", "question id"}
_SCALE_WORD = re.compile(r"(.*\d[\W_]*)([^\W\d_]{3}\D*)")  # gad7_total: a scale, then a word
SPARE_ROWS = 12  # beyond those that a sum could match by chance
_RESPONSE = {"resp", "response", "score", "answer", "value"}


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """``StudentID``, ``student_id`` and ``Student ID 2`` all give ``student id``."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("([a-z])([A-Z])", r"\1 \2", name))).casefold()


def is_id_name(name: str) -> bool:
    """Whether the name alone says that a column identifies persons."""
    return bool(_ID.fullmatch(words(name))) and not re.search(r"\d", name)


def may_be_id_name(name: str) -> bool:
    """Whether a column of this name identifies persons, provided that no value repeats."""
    return bool(_WEAK_ID.fullmatch(words(name))) and not re.search(r"\d", name)


def never_an_item(name: str) -> bool:
    """Whether the name rules an item out, even amid items."""
    return words(name) in {*_NEVER_ITEMS, "age", "education"} and not re.search(r"\d", name)


def is_covariate(name: str) -> bool:
    """Whether a column of this name usually describes the person."""
    return bool(_COVARIATE.fullmatch(words(name)))


def long_columns(names: Sequence[str]) -> tuple[str, str, str] | None:
    """The person, item and response columns, where the names leave no doubt of a long table."""
    items = [name for name in names if words(name) in _ITEM and not re.search(r"\d", name)]
    if len(items) != 1:
        return None
    persons = [name for name in names if is_id_name(name)]
    responses = [name for name in names if words(name) in _RESPONSE]
    return (persons[0], items[0], responses[0]) if len(persons) == len(responses) == 1 else None


def sort_columns(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the columns that are likely items, and the doubtful ones. The rest are not items."""
    sample = frame.iloc[:: len(frame) // limits.ANSWERS + 1]
    likely, doubtful = _by_names_and_values(sample, columns)
    totals = _totals(sample, likely, doubtful)
    return [n for n in likely if n not in totals], [n for n in doubtful if n not in totals]


def _own_name(name: str, columns: Sequence[str]) -> str:
    """``total`` for ``gad7_total`` beside ``gad7_1`` and ``gad7_2``: the 7 numbers no item."""
    if parts := _SCALE_WORD.fullmatch(name):
        item = re.compile(rf"{re.escape(parts[1])}(?:(?<!\d)|\D)\D*\d")
        if sum(bool(item.match(other)) for other in columns) > 1:
            return parts[2]
    return name


def _by_names_and_values(
    sample: pd.DataFrame, columns: Sequence[str]
) -> tuple[list[str], list[str]]:
    own = {name: _own_name(name, columns) for name in columns}
    stems = {
        name: re.split(r"\d", name)[0].casefold() for name in columns if re.search(r"\d", own[name])
    }
    sizes = Counter(stems.values())
    numbered = {name for name in stems if sizes[stems[name]] > 1}  # such as E1, E2, ...
    known = {name for name in columns if is_covariate(own[name])}
    series = (numbered | set(filter(_ITEM_CODE.fullmatch, columns))) - known or numbered
    names = [name for name in columns if name in series or name in numbered or name not in known]
    lone = [name for name in names if name not in series]
    if not lone:
        return names, []

    seen = {name: Cells.of(sample[name]).seen() for name in columns}
    # Beside a numbered series, a lone name is in doubt unless its values rule an item out.
    users = Counter(value for name in names for value in {*map(fold, seen[name])})
    doubtful = [name for name in lone if _could_be_answers(seen[name], users)]
    if len(lone) <= len(series) or (len(series) > 2 and len(doubtful) <= len(series)):
        return [name for name in names if name in series], doubtful

    usual, count = Counter(frozenset(seen[name]) for name in names).most_common(1)[0]
    doubtful = [name for name in lone if 2 * count > len(names) and _differs(seen[name], usual)]
    # Among items that are named by words, "school" on the items' own scale may be one of them.
    doubtful += [
        name
        for name in columns
        if name not in names and set(seen[name]) == usual and words(name) not in _NEVER_ITEMS
    ]
    return [name for name in names if name not in doubtful], doubtful


def _could_be_answers(values: list[Value], users: Counter[Value]) -> bool:
    """Whether a column holds a few scores, or words that other columns hold too."""
    if not 0 < len(values) <= limits.CATEGORIES:
        return False
    shared = any(isinstance(value, str) and users[fold(value)] > 1 for value in values)
    return shared or _are_scores(values)


def _totals(sample: pd.DataFrame, likely: Sequence[str], doubtful: Sequence[str]) -> set[str]:
    """The columns that add up others, whatever they are called."""
    names = np.array([*likely, *doubtful])
    if len(sample) < SPARE_ROWS or len(likely) < 3:
        return set()
    values = as_numbers(sample[names])
    spread = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))
    wide = spread > 2 * np.median(spread[: len(likely)])
    parts = np.nan_to_num(values[:, ~wide])
    return {str(names[at]) for at in np.flatnonzero(wide) if _adds_up(values[:, at], parts)}


def _adds_up(total: np.ndarray, parts: np.ndarray) -> bool:
    """Whether `total` (row,) is a sum of `parts` (row, column), some of them perhaps reversed."""
    rows = np.unique(np.column_stack([total, parts])[np.isfinite(total)], axis=0)
    total, parts = rows[:, 0], rows[:, 1:]
    if len(rows) >= parts.shape[1] + SPARE_ROWS:
        design = np.column_stack([np.ones(len(rows)), parts])
        weights = np.linalg.lstsq(design, total)[0]
        return np.allclose(design @ weights, total) and (abs(weights[1:]) > 1e-6).sum() > 1
    # With so few rows any column is some combination of others, so only adjacent ones are tried.
    sums = np.column_stack([np.zeros(len(rows)), parts.cumsum(axis=1)]).T
    ends = {column.tobytes() for column in sums}
    return len(rows) >= SPARE_ROWS and any((start + total).tobytes() in ends for start in sums)


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """The cells as a (row, column) array of floats, with NaN for blanks and text."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        values = frame.to_numpy(float)
    else:
        values = np.column_stack([_numbers(column) for _, column in frame.items()])
    return np.where(abs(values) < 1e100, values, np.nan)


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:  # lists and other objects
        return np.full(len(column), np.nan)
    values = [value_of(cell) for cell in distinct]
    numbers = [v if isinstance(v, int | float) and abs(v) < 1e100 else np.nan for v in values]
    return np.array([*numbers, np.nan], dtype=float)[codes]


def off_scale(scales: Mapping[str, list[Value]], persons: int) -> str | None:
    """A column whose whole numbers betray an ID or an age, though its name does not."""
    numeric = {
        name: numbers
        for name, scale in scales.items()
        if len(numbers := [value for value in scale if isinstance(value, int)]) > 1
    }
    top = median_low([max(numbers) for numbers in numeric.values()] or [0])
    for name, numbers in numeric.items():
        if len(numbers) == persons >= limits.ID_LIKE or min(numbers) > max(top + 1, 5):
            return name
    return None


def _are_scores(values: list[Value]) -> bool:
    # A mistyped cell does not stop a column from being an item.
    return 2 * sum(isinstance(value, int) for value in values) >= len(values)


def _differs(values: list[Value], usual: frozenset[Value]) -> bool:
    """Whether a column is on another scale than most; one stray code is for `scales` to name."""
    strange = set(values) - usual
    if len(strange) == 1 and usual <= set(values):
        return False
    return bool(strange) or (len(values) == 2 and len(usual) > 3)
