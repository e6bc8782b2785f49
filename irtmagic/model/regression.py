"""Latent regression: the traits' means follow the persons' covariates.

The traits are 0 on average at the covariates' means, and their residuals have the population's
SDs and correlations. Patterns hold the covariates in SDs, from their own group's mean.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.tilt import Tilt

type Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Regression:
    """The fields are saved under their own names.

    Attributes
    ----------
    terms, means, sds : by term
    free : by term and trait
        Whether the trait is regressed on the term.
    centres : by group and term
        The group's mean, in SDs from everyone's.
    within : by term and term
        The covariances within groups, in those units.
    """

    name: ClassVar = "coefficient"
    terms: tuple[str, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    free: tuple[tuple[bool, ...], ...]
    centres: Matrix
    within: Matrix

    @cached_property
    def _free(self) -> np.ndarray:
        return np.array(self.free)

    @cached_property
    def units(self) -> np.ndarray:
        """What turns each parameter into a coordinate, on which its prior is."""
        return np.array(self.sds)[np.nonzero(self._free)[0]]

    def value(self, parameters: Array) -> Array:
        """The coefficients (..., term, trait)."""
        places = np.maximum(self._free.cumsum().reshape(self._free.shape) - 1, 0)
        return namespace(parameters).where(self._free, parameters[..., places], 0)

    def parameters(self, value: Array) -> Array:
        return value[..., *np.nonzero(self._free)]

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return signs[..., np.nonzero(self._free)[1]]

    def standardized(self, value: Array) -> Array:
        """The coefficients for an SD of each term."""
        return value * np.array(self.sds)[:, None]

    def offsets(self, value: Array) -> Array:
        """What its mean covariates add to each group's traits, as (..., group, trait)."""
        return (np.array(self.centres)[..., None] * self.standardized(value)).sum(axis=-2)

    def explained(self, value: np.ndarray) -> np.ndarray:
        """The covariance (trait, trait) that the covariates give the traits within groups."""
        return self.standardized(value).mT @ np.array(self.within) @ self.standardized(value)

    def tilt(self, value: Array, factor: Array) -> MeanShift:
        """For traits that are `factor` (..., group, trait, trait) times independent ones."""
        own = self.standardized(value).mT
        own = own / factor if factor.shape[-1] == 1 else namespace(own).linalg.solve(factor, own)
        return MeanShift(own.reshape(*own.shape[:-2], -1))


class MeanShift(Tilt):
    """Normal traits with means linear in the covariates. Parameters are (trait, term), flat."""

    def means(self, covariates: Array) -> Array:
        return self.parameters.reshape(-1, len(covariates)).astype(covariates.dtype) @ covariates

    def log_ratio(self, nodes: Array, covariates: Array) -> Array:
        xp, means = namespace(self.parameters), self.means(covariates)
        half = (means**2).sum(axis=0, keepdims=True) / 2
        if nodes.ndim == 2:
            return xp.concat([nodes, -xp.ones_like(nodes[:1])]).T @ xp.concat([means, half])
        return (means.T[:, None] @ nodes)[:, 0].T - half

    def gradient(self, nodes: Array, covariates: Array, persons: Array) -> Array:
        sums = nodes @ persons if nodes.ndim == 2 else (nodes @ persons.T[..., None])[..., 0].T
        return ((sums - persons.sum(axis=0) * self.means(covariates)) @ covariates.T).ravel()

    def scores(self, nodes: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        residuals = nodes - self.means(covariates)
        return (residuals[:, None] * covariates).reshape(-1, nodes.shape[1])

    def curvature(
        self, nodes: np.ndarray, covariates: np.ndarray, persons: np.ndarray
    ) -> np.ndarray:
        return -self.information(covariates, persons.sum(axis=0))

    def information(self, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        traits = self.parameters.size // len(covariates)
        return np.kron(np.eye(traits), covariates * counts @ covariates.T)

    def spread(self, covariates: np.ndarray, axes: np.ndarray) -> np.ndarray:
        means = np.abs(axes @ self.means(covariates))
        return np.maximum(np.sqrt(1 + (means**2).mean(axis=1)), (means.max(axis=1) + 3) / 4.5)

    def drawn(self, normal: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return normal + self.means(covariates)
