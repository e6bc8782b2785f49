"""The few items of a test that keep the most of its precision."""

import numpy as np
import pandas as pd

from irtmagic.scoring.calibration import Calibration
from irtmagic.scoring.distributions import population_quantiles

PERSONS = 200  # at evenly spaced quantiles, who stand for the population


def _information(calibration: Calibration, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At reported `values`: the information (value, item) in the population's SDs, and that SD."""
    metric = calibration.metric
    unit = metric.population.sd / metric.to_normal.with_slope(values)[1]
    return metric.information(calibration.estimates.items, values) * unit[:, None] ** 2, unit


def best_items(calibration: Calibration, count: int, at: np.ndarray | None) -> np.ndarray:
    """The places of the items with the least mean error variance, `at` some values or overall.

    That variance is 1 / (1 + information), with the prior's share. Items are added one at a time,
    and then exchanged for as long as that helps. At one value, those are the most informative.
    """
    values = population_quantiles(calibration.metric, PERSONS) if at is None else at
    information, _ = _information(calibration, values)

    def best_beside(others: list[int]) -> tuple[int, np.ndarray]:
        totals = 1 + information[:, others].sum(axis=1, keepdims=True) + information
        errors = (1 / totals).mean(axis=0)
        errors[others] = np.inf
        return int(errors.argmin()), errors

    chosen: list[int] = []
    while len(chosen) < count:
        chosen.append(best_beside(chosen)[0])
    unchanged = 0
    while unchanged < count:
        left, *chosen = chosen
        best, errors = best_beside(chosen)
        helps = errors[best] < errors[left] * (1 - 1e-12)
        chosen.append(best if helps else left)
        unchanged = 0 if helps else unchanged + 1
    return np.sort(chosen)


def precision(calibration: Calibration, chosen: np.ndarray, at: np.ndarray | None) -> pd.DataFrame:
    """Of the `chosen` items and of all: the reliability, and the error overall and `at` values."""
    metric, values = calibration.metric, np.zeros(0) if at is None else at
    persons = population_quantiles(metric, PERSONS) if metric.population.is_known else values[:0]
    information, unit = _information(calibration, np.r_[persons, values])
    rows = {}
    for name, own in {"short form": information[:, chosen], "all items": information}.items():
        total = own.sum(axis=1)
        row = {"items": own.shape[1]}
        if len(persons):
            variance = (1 / (1 + total))[: len(persons)]
            row["reliability"] = 1 - variance.mean()
            row["sd"] = np.sqrt((variance * unit[: len(persons)] ** 2).mean())
        for place, value in enumerate(values, len(persons)):
            with np.errstate(divide="ignore"):
                row[f"se_at_{value:g}"] = unit[place] / np.sqrt(total[place])
        rows[name] = row
    return pd.DataFrame(list(rows.values()), list(rows))
