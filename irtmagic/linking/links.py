"""Distances between two banks' curves, and the change of metric that makes them least."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.polynomial import Chebyshev

from irtmagic.data.cells import Value, fold, ordered
from irtmagic.data.coding import ItemCoding
from irtmagic.errors import SpecError, listing
from irtmagic.linking.bank import Bank
from irtmagic.linking.monotone import monotone_fits, rising_line
from irtmagic.model.arguments import numbers
from irtmagic.model.curves import Curves
from irtmagic.model.metric import landmarks
from irtmagic.scoring.distributions import weighted_nodes

DRIFT = 0.05  # a RIMSE, as a share of the item's highest score
OUTLYING = 3  # times the anchors' median RIMSE, which stands for their sampling error
FEWEST_JUDGED = 3  # anchors


@dataclass(frozen=True)
class CommonItems:
    """The same items in two banks, compared on the categories that both have.

    Each of the `poolings` (item, shared category, own category) is 1 where a bank's category counts
    as a shared one.
    """

    first: Bank
    second: Bank
    poolings: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, bank1: Bank, bank2: Bank) -> Self:
        """The items that both banks name, in the first one's order."""
        names = [name for name in bank1.names if name in bank2]
        if not names:
            raise SpecError(
                f"the banks have no item in common: one has {listing(bank1.names, 3)}, the other "
                f"{listing(bank2.names, 3)}. Items are matched by name; see bank.renamed(names)."
            )
        ours, theirs = (bank.calibration.coding["items"] for bank in (bank1, bank2))
        same_codes = _have_same_codes([(ours[name], theirs[name]) for name in names])
        banks = bank1[names], bank2[names]
        shared = [_shared_scores(name, (ours[name], theirs[name]), same_codes) for name in names]
        width = 1 + max(scores[-1] for scores, _ in shared)
        first, second = (np.zeros((len(names), width, bank.categories.max())) for bank in banks)
        for item, both in enumerate(shared):
            for pooling, scores in zip((first, second), both, strict=True):
                pooling[item, scores, range(len(scores))] = 1
        return cls(*banks, (first, second))

    def __getitem__(self, names: list[str]) -> CommonItems:
        rows = [self.first.names.index(name) for name in names]
        first, second = self.first[names], self.second[names]
        ours, theirs = (pooling[rows] for pooling in self.poolings)
        poolings = ours[..., : first.categories.max()], theirs[..., : second.categories.max()]
        return CommonItems(first, second, poolings)

    def pooled(self, bank: int, table: np.ndarray) -> np.ndarray:
        """A `table` (category, item, node) of `bank` 0 or 1, by shared category."""
        return (self.poolings[bank] @ table.swapaxes(0, 1)).swapaxes(0, 1)

    def expected_scores(self, bank: int, theta: np.ndarray) -> np.ndarray:
        """(theta, item), in the shared categories."""
        table = self.pooled(bank, (self.first, self.second)[bank].probabilities(theta).T)
        return np.tensordot(range(len(table)), table, 1).T

    @property
    def regrouped(self) -> tuple[str, ...]:
        """The items that have a category in only one of the banks."""
        own = np.maximum(self.first.categories, self.second.categories)
        return tuple(np.array(self.first.names)[own > self.highest + 1].tolist())

    @property
    def highest(self) -> np.ndarray:
        """Each item's highest shared score."""
        return self.poolings[0].any(axis=2).sum(axis=1) - 1


def _labels(item: ItemCoding) -> list[Value]:
    return list(map(fold, item["labels"]))


def _have_same_codes(pairs: Sequence[tuple[ItemCoding, ItemCoding]]) -> bool:
    """Whether two banks' labels are answers on one scale, unlike 1..5 and a table's 0..4."""
    lowest = {ordered(chain(*map(_labels, items)))[0] for items in zip(*pairs, strict=True)}
    return len(lowest) == 1 or any(_labels(first) == _labels(second) for first, second in pairs)


def _shared_scores(
    name: str, items: tuple[ItemCoding, ItemCoding], same_codes: bool
) -> tuple[np.ndarray, ...]:
    """Each bank's categories as shared scores. One that the other lacks joins its neighbours."""
    first, second = map(_labels, items)
    shared = [label for label in first if label in second]
    in_order = shared == [label for label in second if label in first]
    # Against a longer item, a binary one is another item, unless it was asked on a longer scale.
    known_gaps = any("scale" in item for item in items)
    by_label = in_order and len(shared) >= (2 if known_gaps else 3)
    # A table's 0..3 may be a sample's 1..4, whatever the codes of the other items.
    assumed = any(item.get("origin") == "assumed" for item in items)
    shifted = first[0] != second[0] and (assumed or (len(first) == len(second) and not known_gaps))
    if same_codes and by_label and not shifted:
        # A step counts if both banks have it between the same two categories.
        steps = set(pairwise(first)) & set(pairwise(second))
        uppers = {upper for _, upper in steps} or set(shared[1:])
        return tuple(np.cumsum([label in uppers for label in own]) for own in (first, second))
    if len(first) != len(second):
        raise SpecError(
            f"the banks differ in the number of categories of '{name}', and their labels do not "
            f"say which belong together: {listing(first)} against {listing(second)}. Score the "
            "item alike in both, or leave it out of one bank."
        )
    return (np.arange(len(first)),) * 2


def curve_distances(bank: Bank, other: Any, weight: Any) -> pd.Series:
    """Each item's RIMSE from its namesake in `other`, a bank or a function of theta."""
    theta, weights = weighted_nodes(weight, bank.metric, "weight")
    if isinstance(other, Bank):
        alone = len(bank) == len(other) == 1
        common = CommonItems.of(bank, other.renamed(bank.names) if alone else other)
        bank, gaps = (
            common.first,
            common.expected_scores(0, theta) - common.expected_scores(1, theta),
        )
    else:
        scores = numbers(other(theta), "the function's values")
        if scores.ndim == 3:
            scores = np.nan_to_num(scores) @ np.arange(scores.shape[2])
        shapes = [(len(theta),), (len(theta), 1), (len(theta), len(bank))]
        if scores.shape not in shapes or not np.isfinite(scores).all():
            raise SpecError(
                "for an array of theta, the function must give finite expected scores as (theta,) "
                f"or (theta, {len(bank)} items), or probabilities as (theta, item, category)."
            )
        gaps = bank.expected_score(theta) - scores.reshape(len(theta), -1)
    return pd.Series(np.sqrt(weights @ gaps**2), pd.Index(bank.names, name="item"), name="rimse")


def drifted_anchors(common: CommonItems, step: Chebyshev, weight: Any) -> tuple[str, ...]:
    """The items whose curves stay far apart, and much further than the others', worst first.

    A drifted item drags the link `step` along, and so hides itself and shifts the rest. The items
    are therefore judged under a link through those that agree best: a trimmed fit.
    """
    names = np.array(common.first.names)
    theta, weights = weighted_nodes(weight, common.first.metric, "weight")
    target = common.expected_scores(0, theta)

    def distances(line: Chebyshev) -> np.ndarray:
        gaps = common.expected_scores(1, line(theta)) - target
        return np.sqrt(weights @ gaps**2) / common.highest

    def through(kept: np.ndarray) -> np.ndarray:
        return distances(
            best_link(common[names[kept].tolist()], step.degree() // 2, True, weight)[0]
        )

    def outlying(found: np.ndarray) -> np.ndarray:
        return found > max(DRIFT, OUTLYING * np.median(found))

    found = distances(step)
    if len(names) < FEWEST_JUDGED or found.max() < DRIFT / 2:
        return ()
    for _ in range(2):
        found = through(np.argsort(found)[: len(names) // 2 + 1])
    found = through(~outlying(found))
    return tuple(names[np.argsort(-found)][: outlying(found).sum()].tolist())


def best_link(common: CommonItems, k: int, by_item: bool, weight: Any) -> tuple[Chebyshev, float]:
    """The polynomial from the first bank's metric to the second's, and its criterion.

    `by_item` is Haebara's criterion, on each category's curve; it is halved, so that a binary item
    counts once. Otherwise it is Stocking and Lord's, on the expected sum score.
    """
    bank1, bank2 = common.first, common.second
    theta, weights = weighted_nodes(weight, bank1.metric, "weight")
    if len(np.unique(theta)) < 2 * k + 2:
        raise SpecError(f"a link with k={k} needs a weight with at least {2 * k + 2} nodes.")

    def compared(table: np.ndarray, bank: int = 1) -> np.ndarray:
        """From (category, item, node) to the curves (curve, node) that the criterion compares."""
        table = common.pooled(bank, table)
        if by_item:
            return table.reshape(-1, len(theta)) / np.sqrt(2)
        return (np.arange(len(table)) @ table.sum(axis=1))[None]

    target = compared(bank1.probabilities(theta).T, 0)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        own, stretch = bank2.metric.item_theta(bank2.engine_items, values)
        curves = Curves(bank2.engine_items, own[None])
        gaps = compared(curves.probabilities) - target
        rises = np.stack([curves.composite_gradient(one) for one in curves.one_of_each()])
        rises = compared(rises * curves.probabilities) * stretch
        return (
            (gaps**2).sum(axis=0) @ weights,
            2 * weights * (gaps * rises).sum(axis=0),
            2 * weights * (rises**2).sum(axis=0),
        )

    start = rising_line(theta, _equated(common, theta), weights)
    step = next(islice(monotone_fits(theta, loss, start), k, None))
    return step, float(np.sqrt(loss(step(theta))[0]))


def _equated(common: CommonItems, theta: np.ndarray) -> np.ndarray:
    """Roughly where the second bank expects the sum score that the first expects at `theta`."""
    marks = common.second.metric.to_items.inverse(landmarks(common.second.engine_items, 200))
    totals = common.expected_scores(1, marks).sum(axis=1)
    margin = 0.01 * np.ptp(totals)
    wanted = common.expected_scores(0, theta).sum(axis=1)
    return np.interp(wanted.clip(totals[0] + margin, totals[-1] - margin), totals, marks)
