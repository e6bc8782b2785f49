"""How often cut scores put a person on the right side, and on the same side twice (Lee, 2010).

Persons stand at evenly spaced quantiles of the population. The chances of their sum scores are
exact. Scores of whole patterns have no such formula, and the normal approximation fails at a floor,
so those persons take the test twice by simulation, with a fixed seed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from irtmagic.model.curves import draw_responses
from irtmagic.model.estimates import Estimates
from irtmagic.model.metric import Metric
from irtmagic.scoring.calibration import Calibration, level_of, scores_of
from irtmagic.scoring.distributions import population_quantiles
from irtmagic.scoring.sum_scores import sum_likelihoods, sum_score_table

SIMULATED = 30_000  # persons, for a standard error under 0.002
EXACT = 20_000
NODES = 400  # at which the chances of sum scores are found for those


def classification(calibration: Calibration, method: str, points: np.ndarray) -> pd.DataFrame:
    """A row for each of the metric's cuts. `points` (item, category) are for the method "sum"."""
    metric = calibration.metric
    true = population_quantiles(metric, EXACT if method == "sum" else SIMULATED)
    theta = metric.item_theta(calibration.estimates.items, true)[0]
    if method == "sum":
        given = _levels(metric, sum_score_table(calibration, points)["theta"].to_numpy())
        nodes = np.linspace(theta[0], theta[-1], NODES)
        chances = given.T @ sum_likelihoods(calibration.estimates.items, points, nodes)
        first = second = CubicSpline(nodes, chances.T)(theta).clip(0, 1)
    else:
        first, second = _two_sittings(calibration, method, theta)
    truth = _levels(metric, true.clip(*metric.limits))
    # By level (true, given), and (given, given again).
    against_truth, retest = truth.T @ (first + second) / 2 / len(true), first.T @ second / len(true)
    rows = []
    for level in range(1, len(metric.cuts) + 1):
        below, above = slice(level), slice(level, None)
        share = against_truth[:, above].sum()
        errors = against_truth[below, above].sum(), against_truth[above, below].sum()
        consistency = retest[below, below].sum() + retest[above, above].sum()
        by_chance = 2 * share * (1 - share)  # two sittings disagree so often
        kappa = 1 - (1 - consistency) / by_chance if by_chance > 1e-9 else np.nan
        rows.append([1 - sum(errors), consistency, kappa, *errors, share])
    columns = ["accuracy", "consistency", "kappa", "false_positive", "false_negative", "above"]
    table = pd.DataFrame(rows, pd.Index(metric.cuts, name="cut"), columns)
    table.attrs = {"accuracy": float(against_truth.trace()), "consistency": float(retest.trace())}
    return table


def _levels(metric: Metric, scores: np.ndarray) -> np.ndarray:
    """Each score's level, as indicators (score, level)."""
    return np.eye(len(metric.cuts) + 1)[level_of(metric, scores)]


def _two_sittings(calibration: Calibration, method: str, theta: np.ndarray) -> list[np.ndarray]:
    model = calibration.estimates.model
    known = Estimates(model, calibration.estimates.mean_parameters)
    answers = draw_responses(known.items, np.tile(theta, 2)[:, None], np.random.default_rng(0))
    answers = np.minimum(answers, model.categories - 1).astype(np.int8)
    found = scores_of(replace(calibration, estimates=known), answers, method)
    return np.split(_levels(calibration.metric, found.score[:, 0]), 2)
