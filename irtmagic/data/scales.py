"""Find each item's ordered categories, and refuse values that are not item scores."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import count, pairwise
from math import gcd
from typing import Any

import numpy as np

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value, fold, ordered
from irtmagic.errors import DataError, listing, suggestion

# The codes that survey tools use for "refused", "not applicable" and "no answer".
_CODE = re.compile(r"9*[789]|9+6|66+|77+|88+")
RARE = 0.01

# For categories that nobody chose.
FEW = 10  # answers
COMMON = 0.1  # a share of an item's answers
SEVERAL = 3  # items

# For codes that adjoin the scale.
SAMPLE = 5_000  # persons
FEWEST_ITEMS = 5
FEWEST_LEFT = 4  # categories, once the code is gone
LARGEST_SHARE = 0.1  # of the answers
RELATED = 0.2  # the least correlation at which one item says something of another
FAR_OUT = 0.2  # SDs from average; a category nearer than this is no yardstick
CLEAR_Z = 4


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
    _refuse_adjoining(numbers, answers)
    return scales


def whole_scales(
    used: Mapping[str, list[Value]], answers: Mapping[str, Cells], labels: Mapping[str, list[Value]]
) -> dict[str, list[Value]]:
    """The scale on which an item was asked, where that has more categories than were `used`.

    It is its `labels`, or else what the numbers in all the items suggest.
    """
    found, counts = {}, {}
    for name, own in used.items():
        cells = answers[name]
        stated = labels[name] or list(cells.order)
        if stated and set(own) <= set(stated):
            found[name] = stated
        elif len(own) > 1 and all(isinstance(value, int) for value in own):
            tally = np.bincount(cells.codes + 1, minlength=len(cells.values) + 1)[1:].tolist()
            counts[name] = Counter[Any]()
            for value, persons in zip(cells.values, tally, strict=True):
                counts[name][value] += persons * (value in own)
    found |= _suggested_scales({name: +tally for name, tally in counts.items() if +tally})
    return {name: scale for name, scale in found.items() if len(scale) > len(used[name])}


def _suggested_scales(counts: Mapping[str, Counter[int]]) -> dict[str, list[Value]]:
    """Each item's numbers, with gaps filled, and with ends that run on as the other items' do.

    An end stops where it is a common answer in several items that end there, as 1 is in the binary
    items of a mixed test. It passes all the items' ends only where next to nobody reached those.
    """
    totals: Counter[int] = sum(counts.values(), Counter())
    if not totals:
        return {}
    step = gcd(*(value - min(totals) for value in totals)) or 1  # points, such as 0, 5, 10
    beyond = [end + way * step for end, way in [(min(totals), -1), (max(totals), 1)]]
    possible = set(totals) | {
        value
        for value, end in zip(beyond, [min(totals), max(totals)], strict=True)
        if len(totals) > 2 and totals[end] <= FEW and value > 0 and not _CODE.fullmatch(str(value))
    }

    def stops(end: Callable[[Iterable[int]], int]) -> list[int]:
        common = Counter(
            end(own) for own in counts.values() if own[end(own)] > max(FEW, COMMON * own.total())
        )
        return [end(possible), *(value for value, items in common.items() if items >= SEVERAL)]

    bottoms, tops, scales = stops(min), stops(max), {}
    for name, own in counts.items():
        low = max(value for value in bottoms if value <= min(own))
        high = min(value for value in tops if value >= max(own))
        inside = range(min(own), max(own), gcd(*(value - min(own) for value in own)) or 1)
        gaps = inside if len(inside) <= limits.CATEGORIES else ()
        scales[name] = ordered({*gaps, *(value for value in possible if low <= value <= high)})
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
            "with key=, or the labels from lowest to highest with labels= (in any order for the "
            "nominal model); if it is not an item, name the items with items=."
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


def _refuse_adjoining(numbers: Mapping[str, list[int]], answers: Mapping[str, Cells]) -> None:
    """Refuse a code for no answer next to the scale, such as 0 with 1..5 or 8 and 9 after 1..7.

    The values (`numbers`, sorted by item) cannot show it, but the persons can. Those in a real end
    category lie at least as far out, by their other answers, as those in the category next to it.
    Those with a code are average.
    """
    scales = {name: values for name, values in numbers.items() if len(values) > 2}
    used = sorted({value for values in scales.values() for value in values})
    if len(scales) < FEWEST_ITEMS or len(used) <= FEWEST_LEFT:
        return
    table = np.column_stack([_sample(answers[name], values) for name, values in scales.items()])
    # Persons who tick one box throughout would make that category look far out.
    table = table[np.fmin.reduce(table, axis=1) < np.fmax.reduce(table, axis=1)]
    ends = [(used[-1:], used[-2])]
    if used[-3:] == [7, 8, 9]:
        ends.append(([8, 9], 7))
    if used[:2] == [0, 1]:
        ends.append(([0], 1))
    for codes, neighbour in ends:
        long = np.array([len({*scale} - {*codes}) for scale in scales.values()]) >= FEWEST_LEFT
        held = np.isin(table, codes) & long
        rare = 0 < held.sum() <= LARGEST_SHARE * np.isfinite(table[:, long]).sum()
        if rare and _are_average(table, held, neighbour, np.sign(codes[0] - neighbour)):
            name = list(scales)[held.sum(axis=0).argmax()]
            option = codes[0] if len(codes) == 1 else codes
            raise DataError(
                f"item '{name}' and others have {' and '.join(map(str, codes))} at the end of the "
                "scale, but the persons who answer so are average on the other items, unlike those "
                f"who answer {neighbour}. If that marks no answer, use missing={option}. If it is "
                "a real category, list the categories with labels=."
            )


def _sample(cells: Cells, values: list[int]) -> np.ndarray:
    known = [value if value in values else np.nan for value in cells.values]
    return cells.spread(known, np.nan, np.float32)[:: len(cells.codes) // SAMPLE + 1].copy()


def _are_average(table: np.ndarray, held: np.ndarray, neighbour: int, outwards: int) -> bool:
    """Whether the cells `held` are near average, and clearly less far out than `neighbour`."""
    places = outwards * _by_other_answers(np.where(held, np.nan, table))
    beside = (table == neighbour) & np.isfinite(places)
    held = held & np.isfinite(places) & beside.any(axis=0)
    if held.any(axis=0).sum() < FEWEST_ITEMS:
        return False
    yardstick = np.where(beside, places, 0).sum(axis=0) / np.maximum(beside.sum(axis=0), 1)
    theirs, expected = places[held].mean(), np.average(yardstick, weights=held.sum(axis=0))
    # One person's cells are not independent, so they are summed first.
    shortfalls = np.where(held, yardstick - places, 0).sum(axis=1)
    clear = shortfalls.sum() > CLEAR_Z * np.linalg.norm(shortfalls)
    return bool(clear and expected > FAR_OUT and abs(theirs) < expected / 4)


def _by_other_answers(table: np.ndarray) -> np.ndarray:
    """For each cell, the person's mean z-score on the related items, whichever way those run."""
    given = np.isfinite(table).astype(table.dtype)
    with np.errstate(invalid="ignore", divide="ignore"):  # NaN where there is nothing to go on
        z = np.nan_to_num(table - np.nansum(table, axis=0) / given.sum(axis=0))
        z = np.nan_to_num(z / np.sqrt((z**2).sum(axis=0) / given.sum(axis=0)))
        pairs = given.T @ given
        r = z.T @ z / pairs
        weights = np.where(abs(r) > np.maximum(RELATED, CLEAR_Z / np.sqrt(pairs)), r, 0)
        np.fill_diagonal(weights, 0)
        return z @ weights / (given @ abs(weights))
