"""Refuse a code for no answer that adjoins the scale, such as 0 with 1..5 or 8 and 9 after 1..7.

The values cannot show it, but the persons can. Those in a real end category lie at least as far
out, by their other answers, as those in the category next to it. Those with a code are average.
"""

from collections.abc import Mapping

import numpy as np

from irtmagic.data.cells import Cells
from irtmagic.errors import DataError

SAMPLE = 5_000  # persons
FEWEST_ITEMS = 5
FEWEST_LEFT = 4  # categories, once the code is gone
LARGEST_SHARE = 0.1  # of the answers
RELATED = 0.2  # the least correlation at which one item says something of another
FAR_OUT = 0.2  # SDs from average; a category nearer than this is no yardstick
CLEAR_Z = 4


def refuse_adjoining(numbers: Mapping[str, list[int]], answers: Mapping[str, Cells]) -> None:
    """`numbers` are each item's sorted values."""
    scales = {name: values for name, values in numbers.items() if len(values) > 2}
    used = sorted({value for values in scales.values() for value in values})
    if len(scales) < FEWEST_ITEMS or len(used) <= FEWEST_LEFT:
        return
    table = np.column_stack([_sample(answers[name], values) for name, values in scales.items()])
    # Persons who tick one box throughout would make that category look far out.
    table = table[np.fmin.reduce(table, axis=1) < np.fmax.reduce(table, axis=1)]
    ends = [(used[-1:], used[-2])]
    ends += [([8, 9], 7)] * (used[-3:] == [7, 8, 9]) + [([0], 1)] * (used[:2] == [0, 1])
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
