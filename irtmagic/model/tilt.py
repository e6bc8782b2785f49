"""A distribution of the traits that is not standard normal, as a ratio to one that is.

Every quadrature is made for standard normal traits. A tilt adds its log ratio to the nodes'
weights, so that a regression or a flexible shape needs no quadrature of its own.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from irtmagic.model.arrays import Array

MOST_AVERAGED = 2000  # patterns, over which a distribution is averaged


@dataclass(frozen=True)
class Tilt(ABC):
    """`parameters` are (..., group, parameter). The methods are for one point and one group.

    Their `nodes` are (trait, node) or each pattern's own, (pattern, trait, node). `covariates` are
    (term, pattern), and `persons` (node, pattern) says how many stand at each node.
    """

    parameters: Array

    def at(self, parameters: Array) -> Self:
        return replace(self, parameters=parameters)

    def of_group(self, group: int) -> Self:
        return self.at(self.parameters[..., group : group + 1, :])

    @property
    def own_nodes(self) -> np.ndarray | None:
        """The few values (trait, node) that discrete traits take, whose ratio is their share."""
        return None

    def loadings(self, slopes: np.ndarray) -> np.ndarray:
        """The `slopes` (item, trait), on traits that are about independent and standard."""
        return slopes

    @abstractmethod
    def log_ratio(self, nodes: Array, covariates: Array) -> Array:
        """The log density less the standard normal's, which broadcasts to (node, pattern)."""

    @abstractmethod
    def gradient(self, nodes: Array, covariates: Array, persons: Array) -> Array:
        """That of ``sum(persons * log_ratio)`` for the parameters."""

    @abstractmethod
    def scores(self, nodes: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The gradient (parameter, pair) of each pair of a node and a pattern."""

    @abstractmethod
    def curvature(
        self, nodes: np.ndarray, covariates: np.ndarray, persons: np.ndarray
    ) -> np.ndarray:
        """The second derivatives that go with `gradient`."""

    @abstractmethod
    def information(self, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The Fisher information about the parameters, if the persons' traits were known."""

    @abstractmethod
    def means(self, covariates: Array) -> Array:
        """The patterns' expected traits (trait, pattern)."""

    @abstractmethod
    def spread(self, covariates: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """How many times as wide a grid must be along each of the `axes` (axis, trait)."""

    @abstractmethod
    def drawn(self, normal: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The traits (trait, pattern) for these standard `normal` numbers."""

    def mean_ratio(
        self, nodes: np.ndarray, covariates: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """The log ratio (node,) of the distribution among all these persons together."""
        rows = evenly_among(counts, MOST_AVERAGED)
        logs = self.log_ratio(nodes, covariates[:, rows])
        return np.logaddexp.reduce(logs, axis=1) - np.log(logs.shape[1])


def evenly_among(counts: np.ndarray, size: int) -> np.ndarray:
    """The patterns of so many persons, evenly spaced among the `counts` of each."""
    return np.searchsorted(counts.cumsum(), (np.arange(size) + 0.5) * counts.sum() / size)
