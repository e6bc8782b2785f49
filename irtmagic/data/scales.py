"""Find each item's ordered categories, and refuse values that are not item scores."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count, pairwise

from irtmagic.data import limits
from irtmagic.data.adjoining import refuse_adjoining
from irtmagic.data.cells import Cells, Value, fold
from irtmagic.errors import DataError, listing, suggestion

# The codes that survey tools use for "refused", "not applicable" and "no answer".
_CODE = re.compile(r"9*[789]|9+6|66+|77+|88+")
RARE = 0.01


def find_scales(
    answers: Mapping[str, Cells],
    labels: Mapping[str, list[Value]],
    missing: Mapping[str, list[Value]],
) -> dict[str, list[Value]]:
    """Return each item's categories that somebody used, from lowest to highest."""
    scales, numbers = {}, {}
    for name, cells in answers.items():
        seen = cells.seen(missing[name])
        text = any(isinstance(value, str) for value in seen)
        order = labels[name] or (list(cells.order) if text else [])
        if order and (text or set(seen) & set(order)):
            scales[name] = _labelled(name, seen, order)
        else:
            numbers[name] = _whole_numbers(name, seen)
            scales[name] = seen
        if len(seen) > limits.CATEGORIES:
            raise DataError(
                f"column '{name}' has {len(seen)} different values, from {seen[0]!r} to "
                f"{seen[-1]!r}, and an item has at most {limits.CATEGORIES} categories. "
                "Name the item columns with items=, or cut it into ordered categories. If it "
                f"identifies the persons, use id='{name}'."
            )
    refuse_strays(numbers, "If it is a real category, list the item's categories with labels=.")
    _refuse_slips(numbers, answers)
    refuse_adjoining(numbers, answers)
    return scales


def with_lowest(
    scale: list[Value], others: Iterable[list[Value]], stated: list[Value], code: Value
) -> list[Value]:
    """An item's `scale` with the category of a wrong answer, which only `code` may have reached.

    That is the first of the `stated` labels, or else of a longer scale that `others` have.
    """
    if stated and set(scale) <= set(stated):
        return list(dict.fromkeys([stated[0], *scale]))
    longer = [other for other in others if other and scale and set(scale) <= set(other)]
    widest = max(longer, key=lambda other: other.index(scale[0]), default=scale)
    if widest[:1] != scale[:1]:
        return [widest[0], *scale]
    return [code, *scale] if len(widest) < 2 and scale != [0] else scale


def _refuse_slips(numbers: Mapping[str, list[int]], answers: Mapping[str, Cells]) -> None:
    """In a test of binary items, a third value that next to nobody has is a slip of the finger."""
    longer = [name for name, values in numbers.items() if len(values) > 2]
    pairs = Counter(tuple(values) for values in numbers.values() if len(values) == 2)
    if len(pairs) != 1 or pairs.total() < 4 * len(longer):
        return
    for name in longer:
        cells = answers[name]
        odd = [value for value in numbers[name] if value not in next(iter(pairs))]
        holders = cells.spread([value in odd for value in cells.values], False, bool)
        if holders.mean() <= RARE:
            raise DataError(
                f"item '{name}' has the value {odd[0]} in {holders.sum():,} of {len(holders):,} "
                f"rows, and the other items have two values. Correct it, or use missing={odd[0]}. "
                "If it is a real category, list the item's categories with labels=."
            )


def _labelled(name: str, seen: list[Value], order: list[Value]) -> list[Value]:
    known = [fold(label) for label in order]
    if len(set(known)) < len(known):
        raise DataError(f"labels= lists a label twice: {listing(order, 12)}.")
    for value in seen:
        if fold(value) not in known:
            raise DataError(
                f"item '{name}' has the value {value!r}, which is not among the labels "
                f"{listing(order, 12)}.{suggestion(value, map(str, order))} Add it to labels=, "
                f"or count it as no answer with missing={value!r}."
            )
    used = {fold(value) for value in seen}
    return [label for label in order if fold(label) in used]


def _whole_numbers(name: str, seen: list[Value]) -> list[int]:
    text = [value for value in seen if isinstance(value, str)]
    if text and len(text) == len(seen):
        raise DataError(
            f"item '{name}' holds text ({listing(text, 5)}), not scores. Give the right answers "
            "with key=, or the labels from lowest to highest with labels=; if it is not an item, "
            "name the items with items=."
        )
    if text:
        raise DataError(
            f"item '{name}' has the text {text[0]!r} among its numbers. Correct it, or count it "
            f"as no answer with missing={text[0]!r}. For a wrong answer, use wrong={text[0]!r}."
        )
    for value in seen:
        if isinstance(value, float):
            raise DataError(
                f"item '{name}' has the value {value}, but scores are whole numbers. Cut "
                "continuous values into ordered categories, list part scores in order with "
                "labels=, or name the item columns with items=."
            )
    return [int(value) for value in seen]


def refuse_strays(numbers: Mapping[str, list[int]], remedy: str) -> None:
    """Refuse codes such as 9 or -99 that lie off the scale; `numbers` are sorted, by item."""
    users = Counter(value for values in numbers.values() for value in values)
    floor = _floor(users)
    strays = {
        name: found
        for name, values in numbers.items()
        if (found := [v for v in values if v < floor] or _beyond_gap(values, users, len(numbers)))
    }
    if not strays:
        return
    name, found = next(iter(strays.items()))
    codes = sorted({value for values in strays.values() for value in values})
    rest = ", ".join(str(value) for value in numbers[name] if value not in found)
    option: object = codes[0] if len(codes) == 1 else codes[:8]
    if any(set(codes) & set(numbers[other]) for other in numbers if other not in strays):
        option = dict(list(strays.items())[:8])  # elsewhere it is a score, and must stay one
    raise DataError(
        f"item '{name}' has the value {found[0]}, which stands apart from its other values "
        f"({rest or 'none'}). If it marks no answer, use missing={option}. If it counts as a "
        f"wrong answer, use wrong={option}. {remedy}"
    )


def _floor(users: Counter[int]) -> int:
    """The lowest real score: 0, unless the scale is symmetric, as -2..2 and -1/1 are."""
    reach = next(step for step in count() if not users[-step - 1])
    if reach == 1 and users[0]:
        return 0  # in -1, 0, 1 the -1 is as often a code for no answer
    return -reach if users[reach] and not users[reach + 1] else 0


def _beyond_gap(values: list[int], users: Counter[int], items: int) -> list[int]:
    """The values above a gap in one item's scale that the other items do not account for."""
    even = len({high - low for low, high in pairwise(values)}) == 1  # points, such as 0, 5, 10
    for place, (low, high) in enumerate(pairwise(values), 1):
        if high - low == 1 or high < 2:
            continue
        above = values[place:]
        like_codes = all(_CODE.fullmatch(str(value)) for value in above)
        if like_codes and 2 * users[high - 1] < items:
            return above
        if high - low > 2 and not even and not (users[low + 1] and users[high - 1]):
            return above
    return []
