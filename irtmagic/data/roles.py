"""Tell items from IDs, ages and groups. A column that could be either is reported as doubtful."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import median_low

import pandas as pd

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value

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
    "date|time|timestamp|duration|start|end|recorded|status|progress|finished|"
    "total|sum|raw|score|percent|theta|comments?|notes?) ?)+[tvw]?|cov .*|.* id"
)
_NEVER_ITEMS = {"sex", "gender", "male", "female", "group"}
_ITEM_CODE = re.compile(r"[A-Za-z]{1,4}[._ ]?\d+[a-z]?")
_ITEM = {"item", "item id", "item name", "question", "question id"}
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
    stems = {
        name: re.split(r"\d", name)[0].casefold() for name in columns if re.search(r"\d", name)
    }
    sizes = Counter(stems.values())
    numbered = {name for name in stems if sizes[stems[name]] > 1}  # such as E1, E2, ...
    known = {name for name in columns if _COVARIATE.fullmatch(words(name))}
    series = (numbered | set(filter(_ITEM_CODE.fullmatch, columns))) - known or numbered
    names = [name for name in columns if name in series or name in numbered or name not in known]
    lone = [name for name in names if name not in series]
    if not lone:
        return names, []

    sample = frame.iloc[:: len(frame) // limits.ANSWERS + 1]
    seen = {name: Cells.of(sample[name]).seen() for name in columns}
    if len(lone) <= len(series):
        # Beside a numbered series, a lone name is in doubt unless its values rule an item out.
        scored = all(_are_scores(seen[name]) for name in series)
        doubtful = [
            name
            for name in lone
            if 0 < len(seen[name]) <= limits.CATEGORIES and (_are_scores(seen[name]) or not scored)
        ]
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
