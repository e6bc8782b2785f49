"""Scores from the sum score alone, by the recursion of Lord and Wingersky (1984)."""

import numpy as np
import pandas as pd

from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.scoring.calibration import Calibration
from irtmagic.scoring.distributions import Population
from irtmagic.scoring.eap import PosteriorMean
from irtmagic.threads import add_up, parallel


def sum_likelihoods(items: Items, points: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The probability (sum, theta) of each sum of the categories' `points` (item, category)."""
    likelihoods = np.ones((1, len(theta)))
    by_item = Curves(items, theta[None]).probabilities.swapaxes(0, 1)
    for probabilities, own in zip(by_item, points.tolist(), strict=True):
        longer = np.zeros((len(likelihoods) + max(own), len(theta)))
        for score in set(own):
            chance = probabilities[np.equal(own, score)].sum(axis=0)
            longer[score : score + len(likelihoods)] += chance * likelihoods
        likelihoods = longer
    return likelihoods


def sum_score_table(calibration: Calibration, points: np.ndarray) -> pd.DataFrame:
    """By sum score: the posterior's mean and SD, and the population's share that gets it."""
    scorer = PosteriorMean(calibration.estimates, calibration.metric, calibration.scoring_draws)
    nodes, prior = scorer.nodes, np.exp(scorer.grid.log_weights)
    persons, metric = prior, calibration.metric
    if metric.population.parts:
        edges = metric.to_items.inverse((scorer.grid.nodes[0, 1:] + scorer.grid.nodes[0, :-1]) / 2)
        persons = np.diff(Population(metric).cdf(edges), prepend=0, append=1)

    def given(items: Items) -> tuple[np.ndarray, np.ndarray]:
        likelihoods = sum_likelihoods(items, points, scorer.grid.nodes[0])
        joint = likelihoods * prior
        with np.errstate(invalid="ignore"):  # a sum that is too rare for floating point
            return joint / joint.sum(axis=1, keepdims=True), likelihoods @ persons

    weights, share = (each / len(scorer.draws) for each in add_up(parallel(given, scorer.draws)))
    mean = weights @ nodes
    sd = np.sqrt(((nodes - mean[:, None]) ** 2 * weights).sum(axis=1))
    return pd.DataFrame({"theta": mean, "theta_sd": sd, "share": share}).rename_axis("sum")
