"""Sampling weights and clusters, and the variance of the likelihood's gradient under them.

The estimates maximise the weighted sum of the persons' log-likelihoods. Their covariance is the
sandwich of that variance between two inverses of the information (Binder, 1983).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.information import information
from irtmagic.integration.groups import AnyPatterns, Quadratures, group_of, parts_of


@dataclass(frozen=True, eq=False)
class Design:
    """How the persons were sampled. The fields are saved under their own names."""

    weights: np.ndarray | None  # (person,), with a mean of 1
    clusters: np.ndarray | None  # (person,), numbered from 0; otherwise each person is one

    @property
    def units(self) -> int:
        """The number of clusters, or of persons."""
        return int(self.clusters.max()) + 1 if self.clusters is not None else np.size(self.weights)


def bread_and_meat(
    chain: ChainRule,
    coordinates: np.ndarray,
    quadratures: Quadratures,
    patterns: AnyPatterns,
    design: Design,
) -> tuple[np.ndarray, np.ndarray]:
    """The information and the gradient's variance, both with any priors' own information."""
    group, parts, size = group_of(patterns), parts_of(patterns), len(coordinates)
    weights = np.ones(len(group)) if design.weights is None else design.weights
    products, total = np.zeros((size, size)), np.zeros(size)
    by_cluster = np.zeros((0 if design.clusters is None else design.units, size))

    def add(number: int, scores: np.ndarray, jacobian: csr_array) -> None:
        own, theirs = parts[number].patterns, weights[group == number]
        total[:] += own.counts.astype(np.float32) @ scores @ jacobian
        if design.clusters is None:
            scores *= np.sqrt(np.bincount(own.of_person, theirs**2), dtype=np.float32)[:, None]
            products[:] += jacobian.T @ (scores.T @ scores @ jacobian)
        else:  # a cluster may reach into several groups
            places = design.clusters[group == number], own.of_person
            members = csr_array((theirs.astype(np.float32), places), (design.units, len(own)))
            by_cluster[:] += members @ scores @ jacobian

    bread = information(chain, coordinates, quadratures, patterns, add)
    spread = products + by_cluster.T @ by_cluster - np.outer(total, total) / design.units
    of_priors = chain.curvature(coordinates, 0 * chain.mapping.items(coordinates).packed())
    return bread, spread * design.units / (design.units - 1) - chain.assemble(of_priors)
