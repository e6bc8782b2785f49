"""Sampling weights and clusters, and the variance of the likelihood's gradient under them.

The estimates maximise the weighted sum of the persons' log-likelihoods. Their covariance is the
sandwich of that variance between two inverses of the information (Binder, 1983).

A design effect is the variance of a sum over persons, divided by what it would be in a simple
random sample of as many. Both are estimated from the same terms, so equal weights give exactly 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.information import information
from irtmagic.estimation.search import State
from irtmagic.integration.groups import AnyPatterns, Quadratures, parts_of
from irtmagic.integration.quadrature import choose_quadratures

# Under these, a direction without information has the design effect of the weights alone.
RIDGE = 1e-3
RELATIVE_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Design:
    """How the persons were sampled. The fields are saved under their own names."""

    weights: np.ndarray | None  # (person,), with a mean of 1
    clusters: np.ndarray | None  # (person,), numbered from 0; otherwise each person is one

    @property
    def units(self) -> int:
        """The number of clusters, or of persons."""
        return int(self.clusters.max()) + 1 if self.clusters is not None else np.size(self.weights)

    @property
    def unit_of_person(self) -> np.ndarray:
        return np.arange(self.units) if self.clusters is None else self.clusters

    @property
    def each_weight(self) -> np.ndarray:
        """The `weights`, which are 1 if there are only clusters."""
        return np.ones(np.size(self.clusters)) if self.weights is None else self.weights

    @property
    def kish(self) -> float:
        """The design effect of weights that are unrelated to the answers (Kish, 1965)."""
        return float(np.mean(self.each_weight**2))

    @property
    def simple(self) -> Design:
        """The design whose variances are those of a simple random sample of this population."""
        return Design(np.sqrt(self.each_weight), None)

    def members(self, patterns: AnyPatterns) -> csr_array:
        """The weight (unit, pattern) that each cluster, or each person, has in each pattern."""
        places, shape = (self.unit_of_person, patterns.of_person), (self.units, len(patterns))
        return csr_array((self.each_weight.astype(np.float32), places), shape)


def same_design(first: Design | None, second: Design | None) -> bool:
    """Whether two designs of the same persons agree, however their clusters are numbered."""
    if first is None or second is None:
        return first is second
    ours, theirs = (pd.factorize(each.unit_of_person)[0] for each in (first, second))
    return np.array_equal(ours, theirs) and np.allclose(first.each_weight, second.each_weight)


def spans_of(patterns: AnyPatterns) -> list[slice]:
    """Where each group's patterns are among those of all groups."""
    ends = np.cumsum([len(part.patterns) for part in parts_of(patterns)]).tolist()
    return [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]


class Sandwich(NamedTuple):
    """Matrices (coordinate, coordinate) at one point."""

    bread: np.ndarray  # the information, with that of any priors
    of_priors: np.ndarray
    variance: np.ndarray  # of the likelihood's gradient
    simple: np.ndarray  # the same in a simple random sample
    kish: float

    @property
    def meat(self) -> np.ndarray:
        return self.variance + self.of_priors

    def effective_parameters(self, among: np.ndarray | slice = slice(None)) -> float:
        """The sum of the design effects of the coordinates `among`, with the others held."""
        variance, simple = self.variance[among][:, among], self.simple[among][:, among]
        ridge = np.diag(RIDGE + RELATIVE_RIDGE * np.diag(simple))
        return float(np.trace(np.linalg.solve(simple + ridge, variance + self.kish * ridge)))

    def design_effects(self, directions: np.ndarray) -> np.ndarray:
        """Those of the gradient along `directions` (direction, coordinate)."""
        variance, simple = (
            np.vecdot(directions @ each, directions) for each in (self.variance, self.simple)
        )
        ridge = RIDGE * np.vecdot(directions, directions)
        return (variance + self.kish * ridge) / (simple + ridge)


class _Variance:
    """The variance of the gradient under a `design`, which is added up group by group."""

    def __init__(self, design: Design, patterns: AnyPatterns, size: int) -> None:
        self.members, self.spans = design.members(patterns).tocsc(), spans_of(patterns)
        self.products = np.zeros((size, size))
        self.by_cluster = np.zeros((0 if design.clusters is None else design.units, size))

    def add(self, group: int, scores: np.ndarray, jacobian: csr_array) -> None:
        members = self.members[:, self.spans[group]]
        if len(self.by_cluster):  # a cluster may reach into several groups
            self.by_cluster += members @ scores @ jacobian
        else:
            weighted = scores * np.sqrt((members**2).sum(axis=0))[:, None]
            self.products += jacobian.T @ (weighted.T @ weighted @ jacobian)

    @property
    def matrix(self) -> np.ndarray:
        return self.products + self.by_cluster.T @ self.by_cluster


def sandwich(
    chain: ChainRule,
    coordinates: np.ndarray,
    quadratures: Quadratures,
    patterns: AnyPatterns,
    design: Design,
) -> Sandwich:
    designs, total = (design, design.simple), np.zeros(len(coordinates))
    sums = [_Variance(each, patterns, len(coordinates)) for each in designs]

    def add(group: int, scores: np.ndarray, jacobian: csr_array) -> None:
        total[:] += parts_of(patterns)[group].patterns.counts.astype(np.float32) @ scores @ jacobian
        for each in sums:
            each.add(group, scores, jacobian)

    bread = information(chain, coordinates, quadratures, patterns, add)
    variance, simple = (
        (each.units * own.matrix - np.outer(total, total)) / (each.units - 1)
        for each, own in zip(designs, sums, strict=True)
    )
    of_priors = chain.curvature(coordinates, 0 * chain.mapping.items(coordinates).packed())
    return Sandwich(bread, -chain.assemble(of_priors), variance, simple, design.kish)


def polynomial_effects(state: State, patterns: AnyPatterns, design: Design | None) -> np.ndarray:
    """The mean design effect (item,) of the parameters that each item has, or would have, for k.

    They rest on the persons in the tails, whose weights can be far from the usual ones.
    """
    k = state.model.k
    if not design:
        return np.ones(len(k))
    mapping, coordinates, _ = curved = state.signed().with_k(np.maximum(k, 1))
    linear, layout = curved.with_k(0 * k), mapping.layout
    is_added = mapping.carried(linear.mapping, 0 * linear.coordinates, np.ones(layout.size)) > 0
    quadratures = choose_quadratures(curved.items, patterns, 0)
    found, effects = sandwich(ChainRule(mapping), coordinates, quadratures, patterns, design), []
    for item in range(len(k)):
        rows = slice(item, None, len(k))  # one for each group
        own = np.unique(layout.index[rows][layout.own[rows]])
        gained = found.effective_parameters(own) - found.effective_parameters(own[~is_added[own]])
        effects.append(gained / is_added[own].sum() if is_added[own].any() else design.kish)
    return np.array(effects)
