"""The models written out from their equations, with none of irtmagic, to check it against."""

from itertools import product

import numpy as np
from scipy.special import expit, logsumexp, softmax


def probabilities(predictor, steps, graded=False):
    """(..., category) for one item's predictor (...) and its thresholds."""
    logits = predictor[..., None] - np.asarray(steps)
    zero = np.zeros_like(logits[..., :1])
    if graded:
        return -np.diff(np.concatenate([zero + 1, expit(logits), zero], axis=-1))
    return softmax(np.concatenate([zero, np.cumsum(logits, axis=-1)], axis=-1), axis=-1)


def simulate(persons, slopes, steps, correlation=0.0, missing=0.0, graded=False, seed=0):
    rng = np.random.default_rng(seed)
    traits = slopes.shape[1]
    covariance = correlation + (1 - correlation) * np.eye(traits)
    theta = rng.multivariate_normal(np.zeros(traits), covariance, persons)
    columns = [
        (probabilities(theta @ a, b, graded).cumsum(axis=1) < rng.random((persons, 1))).sum(axis=1)
        for a, b in zip(slopes, steps, strict=True)
    ]
    scores = np.transpose(columns).astype(float)
    return np.where(rng.random(scores.shape) < missing, np.nan, scores), theta


def joint_on_grid(scores, slopes, steps, correlation, points=31, graded=False):
    """Nodes (node, trait) of a plain even grid, and the log joint density (person, node)."""
    nodes = np.array(list(product(np.linspace(-5.5, 5.5, points), repeat=slopes.shape[1])))
    log_prior = -(nodes**2).sum(axis=1) / 2
    joint = np.tile(log_prior - logsumexp(log_prior), (len(scores), 1))
    nodes = nodes @ np.linalg.cholesky(correlation).T
    for column, a, b in zip(scores.T, slopes, steps, strict=True):
        given = ~np.isnan(column)
        table = np.log(np.maximum(probabilities(nodes @ a, b, graded), 1e-300))
        joint[given] += table.T[column[given].astype(int)]
    return nodes, joint


def log_likelihood(*model, **options):
    return logsumexp(joint_on_grid(*model, **options)[1], axis=1).sum()


def parameters(fit):
    """A Q-matrix fit's slopes, thresholds and correlations, from its public tables."""
    items = fit.items
    steps = items.filter(regex=r"^b\d+$") if "b1" in items else items[["b"]]
    thresholds = [row[~np.isnan(row)] for row in steps.to_numpy()]
    return items.filter(regex="^a_").to_numpy(), thresholds, fit.correlation.to_numpy()
