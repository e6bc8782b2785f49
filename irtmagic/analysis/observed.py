"""Observed response proportions along the trait, to hold against the fitted curves."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irtmagic.analysis.scores import scoring_grid
from irtmagic.estimators.adaptive import person_nodes
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior
from irtmagic.models.items import Items

MOST_PATTERNS = 20_000
EDGES = ndtri([0.02, 0.07, 0.15, 0.25, 0.375, 0.5, 0.625, 0.75, 0.85, 0.93, 0.98])


class Observed(NamedTuple):
    theta: np.ndarray  # (group, item): the group's mean; NaN where it has under five persons
    proportions: np.ndarray  # (group, item, category)
    persons: np.ndarray  # (group, item)


def plausible_values(items: Items, patterns: Patterns, count: int, seed: int = 0) -> np.ndarray:
    """Stratified draws (pattern, trait, count) of the independent traits from their posterior."""
    rule = scoring_grid(items) if items.dimensions == 1 else person_nodes(items, patterns, 2)
    offsets = np.random.default_rng(seed).random((len(patterns), 1))

    def work(run: Posterior) -> np.ndarray:
        rows = np.arange(len(run.weights))[:, None]
        ladder = (np.cumsum(run.weights, axis=1, dtype=float) + 2 * rows).ravel()
        quantiles = (np.arange(count) + offsets[run.rows]) / count * 0.99999
        node = np.searchsorted(ladder, quantiles + 2 * rows) % run.weights.shape[1]
        nodes = run.curves.nodes
        return np.take_along_axis(nodes[None] if run.shared else nodes, node[:, None], axis=2)

    return np.vstack(list(rule.each(items.astype(np.float32), patterns, work)))


def observed_proportions(items: Items, patterns: Patterns) -> Observed:
    """Persons are spread over the groups by their posterior, so a true curve meets its points."""
    patterns = patterns.part(slice(None, None, -(-len(patterns) // MOST_PATTERNS)))
    theta = plausible_values(items, patterns, 16)
    directions = items.slopes / np.maximum(items.along_own_direction().slopes, 1e-9)
    counts = np.zeros((len(EDGES) + 1, len(directions), patterns.width))
    sums = np.zeros(counts.shape[:2])
    for item, direction in enumerate(directions):
        answered = patterns.scores[:, item] >= 0
        place = theta[answered, 0] if items.dimensions == 1 else direction @ theta[answered]
        group = np.searchsorted(EDGES, place).ravel()
        weights = np.repeat(patterns.counts[answered] / 16, 16)
        cell = group * patterns.width + np.repeat(patterns.scores[answered, item], 16)
        counts[:, item] = np.bincount(cell, weights, counts[:, 0].size).reshape(len(counts), -1)
        sums[:, item] = np.bincount(group, weights * place.ravel(), len(counts))
    persons = counts.sum(axis=2)
    total = np.where(persons >= 5, persons, np.nan)
    return Observed(sums / total, counts / total[..., None], persons)
