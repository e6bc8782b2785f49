"""Classical item statistics, for a look at the data before any model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from irtmagic.data.cells import Cells, Value, fold, ordered
from irtmagic.data.coding import ItemCoding

_BLOCK = 2_000_000  # cells held as floats at one time


def item_statistics(
    scores: np.ndarray, items: Mapping[str, ItemCoding], answers: Mapping[str, Cells]
) -> pd.DataFrame:
    """See `Responses.item_statistics`. `scores` are (person, item), in the order of `items`."""
    covariances = covariance(scores)
    answered = (scores >= 0).sum(axis=1)
    means = [column[column >= 0].mean() if column.max() >= 0 else np.nan for column in scores.T]
    effects, totals = _item_effects(scores, np.nan_to_num(means))
    length = typical_length(scores)

    rows, counts = [], []
    for place, ((name, item), column) in enumerate(zip(items.items(), scores.T, strict=True)):
        used = (column >= 0) & (answered > 1)
        rest = (totals[used] - (column[used] - effects[place])) / (answered[used] - 1)
        choices = _choices(answers[name], item)
        correlation = _correlation(column[used], rest)
        row: dict[str, Any] = {
            "n": np.count_nonzero(column >= 0),
            "mean": means[place],
            "item_rest": correlation,
            "alpha_without": alpha(covariances, length, without=place),
            "flag": "not reversed?" if correlation < 0 else "",
        }
        if item["key"]:
            row["flag"] = _key_flag(
                item, correlation, {v: c[used] for v, c in choices.items()}, rest
            )
            row["key"] = "|".join(map(str, item["key"]))
        rows.append(row)
        counts.append({value: np.count_nonzero(chose) for value, chose in choices.items()})

    table = pd.DataFrame(rows, index=pd.Index(list(items), name="item"))
    values = list(dict.fromkeys(value for count in counts for value in count))
    worded = any(isinstance(value, str) and len(value) > 1 for value in values)
    tallies = {
        f"n_{value}": [count.get(value, 0) for count in counts]
        for value in (values if worded else ordered(values))
    }
    table = pd.concat([table, pd.DataFrame(tallies, index=table.index)], axis=1)
    table.attrs["alpha"] = alpha(covariances, length)
    return table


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


def _choices(cells: Cells, item: ItemCoding) -> dict[Value, np.ndarray]:
    """For each category or option, who chose it."""
    categories = [*item["labels"], *item.get("wrong", [])]
    values = cells.seen(item["missing"]) if item["key"] else categories
    return {
        value.upper() if isinstance(value, str) and len(value) == 1 else value: cells.spread(
            (other is not None and fold(other) == fold(value) for other in cells.values),
            False,
            bool,
        )
        for value in values
    }


def _key_flag(
    item: ItemCoding, correlation: float, choices: dict[Value, np.ndarray], rest: np.ndarray
) -> str:
    """Name the distractor that abler persons prefer, if it beats both the key and chance."""
    right = {fold(answer) for answer in item["key"]}
    best, flag = (
        max(correlation, 2 / np.sqrt(len(rest) + 1)),
        "miskeyed?" if correlation < 0 else "",
    )
    for option, chose in choices.items():
        if fold(option) not in right and (rival := _correlation(chose, rest)) > best:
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
