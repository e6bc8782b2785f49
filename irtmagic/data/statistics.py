"""Classical item statistics, for a look at the data before any model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from irtmagic.data.cells import Cells, Value, fold, ordered
from irtmagic.data.coding import OTHER, Coding, ItemCoding, is_double_mark
from irtmagic.data.options import ItemsLike, select
from irtmagic.errors import DataError, listing

type ScalesLike = pd.DataFrame | Mapping[str, ItemsLike]  # a Q-matrix, or each scale's items

OMITTED = "omitted"
SELDOM = "seldom chosen"
FEWEST_NAMED = 5  # persons; a typed answer that fewer gave could identify them
WORKING = 0.02  # the least share of the answers that a distractor should draw
MORE_OMITTED = 0.05  # a share of persons, over twice that of the median item
OUT_OF_ORDER = 2.5  # standard errors
_BLOCK = 2_000_000  # cells held as floats at one time


class Answers(NamedTuple):
    """The persons' answers to one item, beside their scores on the other items of its scale."""

    name: str
    coding: ItemCoding
    scores: np.ndarray  # (person,), with a keyed item as wrong or right
    rest: np.ndarray  # (person,): the mean of the other answers, each less its item's effect
    choices: dict[Value, np.ndarray]  # who (person,) chose each category or option
    omitted: np.ndarray  # (person,): who took the test and gave no answer here

    @property
    def asked(self) -> np.ndarray:
        return np.any([self.omitted, *self.choices.values()], axis=0)

    def correlation(self, values: np.ndarray, among: np.ndarray | None = None) -> float:
        """That of `values` (person,) with the rest score, by default among the scored persons."""
        used = (self.scores >= 0 if among is None else among) & ~np.isnan(self.rest)
        return _correlation(values[used], self.rest[used])

    @property
    def chance(self) -> float:
        """The correlation that is two standard errors from zero."""
        return 2 / np.sqrt(np.count_nonzero(self.scores >= 0) + 1)

    def is_key(self, option: Value) -> bool:
        return fold(option) in map(fold, self.coding["key"])

    def by_rest(self, groups: int) -> pd.DataFrame:
        """The share of each choice in so many `groups` of persons, from the lowest rest score.

        Persons with the same score stay together, so a group can be empty. The column ``rank`` of
        the index has a group's mean percentile rank.
        """
        used = self.asked & ~np.isnan(self.rest)
        ranks = (pd.Series(self.rest[used].round(9)).rank().to_numpy() - 0.5) / max(used.sum(), 1)
        group = (groups * ranks).astype(int)
        sizes = np.bincount(group, minlength=groups)
        columns = [100 * ranks, *(who[used] for who in (*self.choices.values(), self.omitted))]
        rank, *shares = (
            np.bincount(group, each, groups) / np.where(sizes, sizes, np.nan) for each in columns
        )
        return pd.DataFrame(
            np.transpose(shares), pd.Index(rank, name="rank"), [*self.choices, OMITTED]
        )


class ScoredTest(NamedTuple):
    """A test as classical statistics see it."""

    names: tuple[str, ...]
    scores: np.ndarray  # (person, item), with keyed items as wrong or right
    coding: Coding
    answers: Mapping[str, Cells]

    def members(self, scales: ScalesLike | None) -> dict[str, np.ndarray]:
        """Which items (item,) are in each of the `scales`; without any, all are in one."""
        if scales is None:
            return {"": np.ones(len(self.names), dtype=bool)}
        if isinstance(scales, pd.DataFrame) and scales.isin([0, 1]).all(axis=None):
            scales = {name: list(own.index[own == 1]) for name, own in scales.items()}
        if not isinstance(scales, Mapping) or not scales:
            raise DataError(
                "scales= is a Q-matrix of 0 and 1 with the items as its index, or a dict such as "
                "{'anxiety': 'A1-A5', 'mood': 'M1-M5'}."
            )
        every = list(self.coding["items"])
        found = {
            str(name): np.isin(self.names, select(items, every, "scales"))
            for name, items in scales.items()
        }
        if empty := [name for name, members in found.items() if not members.any()]:
            raise DataError(f"in scales=, {listing(empty)} has no item whose answers vary.")
        return found

    def within(self, scale: np.ndarray, wanted: np.ndarray | None = None) -> Iterator[Answers]:
        """The answers to the items of a `scale` (item,), or to those of them that are `wanted`."""
        scores, present = self.scores[:, scale], self.scores.max(axis=1) >= 0
        answered = (scores >= 0).sum(axis=1)
        effects, totals = _item_effects(scores, np.nan_to_num([_mean(c) for c in scores.T]))
        keyed = [self.answers[name] for name in self.names if self.coding["items"][name]["key"]]
        offered = _usual_options(keyed, self.coding["options"])
        for place, row in enumerate(np.flatnonzero(scale)):
            if wanted is not None and not wanted[row]:
                continue
            name, column = self.names[row], scores[:, place]
            item, cells, given = self.coding["items"][name], self.answers[name], column >= 0
            others = np.where(answered > given, answered - given, np.nan)
            rest = (totals - given * (column - effects[place])) / others
            choices = _choices(cells, item, offered)
            omitted = present & ~np.any(list(choices.values()), axis=0)
            if item["key"]:  # whose cells tell a blank from an item that was never presented
                omitted &= cells.codes >= 0
            yield Answers(name, item, column, rest, choices, omitted)

    def each(
        self, scales: ScalesLike | None, wanted: np.ndarray | None = None
    ) -> Iterator[Answers]:
        """Each item once, scale by scale, against all the items that share a scale with it."""
        q = np.transpose(list(self.members(scales).values()))
        wanted = q.any(axis=1) if wanted is None else wanted
        rows, kind = np.unique(q, axis=0, return_inverse=True)
        for number in np.unique(kind[wanted]):
            yield from self.within(q[:, rows[number]].any(axis=1), wanted & (kind == number))


def item_statistics(test: ScoredTest, scales: ScalesLike | None) -> pd.DataFrame:
    """See `Responses.item_statistics`."""
    rows, counts, alphas = {}, [], {}
    for scale, members in test.members(scales).items():
        scores = test.scores[:, members]
        covariances, length = covariance(scores), typical_length(scores)
        alphas[scale] = alpha(covariances, length)
        for place, item in enumerate(test.within(members)):
            correlation = item.correlation(item.scores)
            row: dict[str, Any] = {
                "n": np.count_nonzero(item.scores >= 0),
                "mean": _mean(item.scores),
                "item_rest": correlation,
                "alpha_without": alpha(covariances, length, without=place),
                "flag": "not reversed?" if correlation < 0 else "",
            }
            if item.coding["key"]:
                row["flag"] = _key_flag(item, correlation)
                row["key"] = "|".join(map(str, item.coding["key"]))
            rows[scale, item.name] = row | {OMITTED: item.omitted.sum() / max(item.asked.sum(), 1)}
            counts.append({value: np.count_nonzero(who) for value, who in item.choices.items()})

    index = pd.MultiIndex.from_tuples(list(rows), names=["scale", "item"])
    table = pd.DataFrame(list(rows.values()), index)
    values = ordered_options(value for count in counts for value in count)
    tallies = {f"n_{value}": [count.get(value, 0) for count in counts] for value in values}
    table = pd.concat([table, pd.DataFrame(tallies, index=table.index)], axis=1)
    table = table.droplevel("scale") if scales is None else table
    table.attrs["alpha"] = alphas[""] if scales is None else alphas
    return table


def ordered_options(options: Iterable[Value]) -> list[Value]:
    """The distinct `options` of several items: sorted, unless they are words in a scale's order."""
    given = list(dict.fromkeys(options))
    real = [option for option in given if option not in (OTHER, OMITTED)]
    worded = any(isinstance(option, str) and len(option) > 1 for option in real)
    return (real if worded else ordered(real)) + [
        each for each in (OTHER, OMITTED) if each in given
    ]


def distractors(test: ScoredTest, scales: ScalesLike | None) -> pd.DataFrame:
    """See `Responses.distractors`."""
    tables = {item.name: _by_option(item) for item in test.each(scales)}
    rates = {name: own["share"].get(OMITTED, 0) for name, own in tables.items()}
    often = 2 * np.median(list(rates.values())) + MORE_OMITTED
    for name, rate in rates.items():
        if rate > often:
            tables[name].loc[OMITTED, "flag"] = "often omitted"
    names = [name for name in test.names if name in tables]
    table = pd.concat([tables[name] for name in names])
    items = [name for name in names for _ in tables[name].index]
    table.index = pd.MultiIndex.from_arrays([items, table.index], names=["item", "option"])
    return table if table["key"].any() else table.drop(columns="key")


def _by_option(item: Answers) -> pd.DataFrame:
    asked, thirds, rows = item.asked, item.by_rest(3).to_numpy().T, {}
    flags = _option_flags(item) if item.coding["key"] else _category_flags(item)
    choices = [*item.choices.items(), (OMITTED, item.omitted)]
    for (option, who), (low, middle, high) in zip(choices, thirds, strict=True):
        if option != OMITTED or who.any():
            rows[option] = {
                "key": item.is_key(option),
                "n": np.count_nonzero(who),
                "share": who.sum() / max(asked.sum(), 1),
                "low": low,
                "middle": middle,
                "high": high,
                "option_rest": item.correlation(who, asked),
                "flag": flags.get(option, ""),
            }
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=object))


def _option_flags(item: Answers) -> dict[Value, str]:
    answers, flags = sum(who.sum() for who in item.choices.values()), {}
    for option, who in item.choices.items():
        correlation = item.correlation(who)
        if item.is_key(option):
            flags[option] = "weaker persons chose the key" if correlation < 0 else ""
        elif correlation > item.chance:
            flags[option] = "abler persons chose it"
        elif who.sum() < WORKING * answers and option not in (OTHER, *item.coding.get("wrong", [])):
            flags[option] = SELDOM
    return flags


def _category_flags(item: Answers) -> dict[Value, str]:
    """The categories whose persons clearly have lower rest scores than those of the one below."""
    flags: dict[Value, str] = {}
    labels = [_shown(label) for label in item.coding["labels"]]
    for lower, upper in pairwise(label for label in labels if item.choices[label].any()):
        both = item.choices[lower] | item.choices[upper]
        if item.correlation(item.choices[upper], both) < -OUT_OF_ORDER / np.sqrt(both.sum()):
            flags[upper] = f"its persons score below those of {lower}"
    return flags


def _mean(scores: np.ndarray) -> float:
    return float(scores[scores >= 0].mean()) if scores.max(initial=-1) >= 0 else np.nan


def _item_effects(scores: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items' effects in a least-squares fit of person plus item, and persons' totals less them.

    With complete data they are the items' `means`. Where abler persons got harder items, the means
    would hide both the difficulty and the ability.
    """
    person, item = np.nonzero(scores >= 0)
    lengths, totals = np.maximum((scores >= 0).sum(axis=1), 1), np.maximum(scores, 0).sum(axis=1)
    if len(item) == scores.size:
        return means, totals - means.sum()
    given = csr_array((np.ones(len(item)), (person, item)), scores.shape)
    shares = csr_array((1 / lengths[person], (person, item)), scores.shape)
    answers = given.sum(axis=0)
    normal = np.diag(answers) - (given.T @ shares).toarray()
    effects = np.linalg.lstsq(normal, answers * means - totals @ shares, rcond=1e-9)[0]
    return effects, totals - given @ effects


def _shown(value: Value) -> Value:
    return value.upper() if isinstance(value, str) and len(value) == 1 else value


def _usual_options(keyed: Sequence[Cells], options: Sequence[Value]) -> list[Value]:
    """The `options` that occur in most keyed items, and so were presumably offered in all."""
    items = Counter(fold(value) for cells in keyed for value in cells.seen())
    return [option for option in options if 2 * items[fold(option)] > len(keyed)]


def _choices(cells: Cells, item: ItemCoding, offered: list[Value]) -> dict[Value, np.ndarray]:
    """For each category or option, who chose it. Rare answers that are no option are pooled."""
    values, codes = [*item["labels"], *item.get("wrong", [])], {*map(fold, item["missing"])}
    if item["key"]:
        known = {fold(value): _shown(value) for value in (*offered, *item["key"], *cells.seen())}
        values = ordered(value for folded, value in known.items() if folded not in codes)
    given = [None if value is None else fold(value) for value in cells.values]
    found = {_shown(v): cells.spread([g == fold(v) for g in given], False, bool) for v in values}
    if item["key"]:
        stray = [
            value
            for value, who in found.items()
            if fold(value) not in map(fold, item["key"]) and who.sum() < FEWEST_NAMED
            if len(str(value)) > 2 or is_double_mark(value, item["key"])
        ]
        if stray:
            pooled = [found.pop(value) for value in stray]
            found[OTHER] = np.any([*pooled, found.get(OTHER, pooled[0])], axis=0)
    return found


def _key_flag(item: Answers, correlation: float) -> str:
    """Name the distractor that abler persons prefer, if it beats both the key and chance."""
    best, flag = max(correlation, item.chance), "miskeyed?" if correlation < 0 else ""
    for option, chose in item.choices.items():
        if not item.is_key(option) and (rival := item.correlation(chose)) > best:
            best, flag = rival, f"miskeyed? abler persons chose {option}"
    return flag


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) < 2 or first.min() == first.max() or np.ptp(second) < 1e-12:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def covariance(scores: np.ndarray) -> np.ndarray:
    """(item, item) covariances, each from the persons who answered both; NaN if under two did."""
    items = scores.shape[1]
    pairs, sums, products = np.zeros((3, items, items))
    for block in np.array_split(scores, scores.size // _BLOCK + 1):
        given, values = (block >= 0).astype(float), np.maximum(block, 0).astype(float)
        pairs += given.T @ given
        sums += values.T @ given
        products += values.T @ values
    pairs[pairs < 2] = np.nan
    return (products - sums * sums.T / pairs) / (pairs - 1)


def typical_length(scores: np.ndarray) -> float:
    """The median number of answers, among the persons who gave any."""
    answered = (scores >= 0).sum(axis=1)
    return float(np.median(answered[answered > 0])) if answered.any() else 0


def alpha(covariances: np.ndarray, length: float, without: int | None = None) -> float:
    """Cronbach's (1951) alpha from the mean variance and the mean covariance that are known.

    It is that of a test of this `length`: of what a person answered, not of the whole item pool.
    """
    keep = np.isfinite(np.diag(covariances)) & (np.arange(len(covariances)) != without)
    known = np.isfinite(covariances) & keep & keep[:, None]
    np.fill_diagonal(known, False)
    if not known.any():
        return np.nan
    shared, items = covariances.mean(where=known), length * keep.sum() / len(keep)
    total = np.diag(covariances)[keep].mean() + (items - 1) * shared
    return float(items * shared / total) if total > 1e-12 else np.nan
