"""The distribution of the traits among the persons, and its parameters.

Items are evaluated on independent standard normal traits. A population's parameters reach them
through `standardized`, so that no integration has to know of them. What no change of the items can
express, such as a regression, goes with them as a `Tilt`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.flexible import Flexible
from irtmagic.model.items import Items
from irtmagic.model.priors import log_density
from irtmagic.model.regression import Regression
from irtmagic.spec import Prior

ROUNDING = 1e-14  # keeps a correlation matrix that is singular to rounding positive definite


@dataclass(frozen=True)
class NormalPopulation:
    """Normal traits with means 0 and variances 1, of which only these `pairs` may correlate.

    Its parameters are the pairs' correlations. Its one value, ``"factor"``, is the Cholesky factor
    (..., trait, trait) of the correlation matrix.
    """

    traits: int
    pairs: tuple[tuple[int, int], ...] = ()
    # Whether its coordinates move no item, move a tilt linearly, and have independent priors.
    is_separable: ClassVar[bool] = False

    @property
    def size(self) -> int:
        return len(self.pairs)

    @cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' first traits, and their second."""
        first, second = np.reshape(self.pairs, (-1, 2)).astype(int).T
        return first, second

    @cached_property
    def linked(self) -> np.ndarray:
        """Which traits (trait, trait) a chain of correlations joins."""
        return np.linalg.matrix_power(self.matrix(np.ones(self.size)) > 0, self.traits)

    def constrain(self, coordinates: Array) -> tuple[Values, Array]:
        """Map a real number for each pair (..., pair) to the values; also give the log-Jacobian.

        Every positive definite correlation matrix with zeros outside the pairs is reached once.
        """
        if not self.pairs:
            return {}, 0.0
        xp, (first, second) = namespace(coordinates), self.places
        place = np.zeros((self.size, self.traits, self.traits), dtype=np.float32)
        place[range(self.size), second, first] = 1
        free, identity = place.any(axis=0), np.eye(self.traits, dtype=np.float32)
        rows = identity + xp.tensordot(xp.sinh(coordinates), place, axes=1)
        # A fixed pair between traits that are linked through others needs the entry that makes
        # their rows orthogonal. Rows are completed from the top and the left.
        for row, column in zip(*np.nonzero(np.tril(self.linked & ~free, -1)), strict=True):
            entry = -(rows[..., row, :] * rows[..., column, :]).sum(axis=-1)
            rows = rows + entry[..., None, None] * np.outer(identity[row], identity[column])
        factor = rows / xp.sqrt((rows**2).sum(axis=-1, keepdims=True))
        partners = np.bincount(np.ravel(self.places), minlength=self.traits)
        jacobian = ((partners + 2) * xp.log(xp.linalg.diagonal(factor))).sum(axis=-1)
        return {"factor": factor}, jacobian + xp.log(xp.cosh(coordinates)).sum(axis=-1)

    def unconstrain(self, values: Values) -> np.ndarray:
        """The inverse of `constrain`, at one point."""
        factor, (first, second) = values.get("factor", np.eye(self.traits)), self.places
        return np.arcsinh(factor[second, first] / factor[second, second])

    def parameters(self, values: Values) -> np.ndarray:
        """The correlations (..., pair), of which there must be some."""
        return self.correlation(values)[..., *self.places]

    def values(self, parameters: np.ndarray) -> Values:
        """The inverse of `parameters`."""
        if not self.pairs:
            return {}
        return {
            "factor": np.linalg.cholesky(self.matrix(parameters * (1 - ROUNDING * self.traits)))
        }

    def matrix(self, correlations: np.ndarray) -> np.ndarray:
        """The whole matrix (..., trait, trait) of the pairs' `correlations` (..., pair)."""
        upper = np.zeros((*correlations.shape[:-1], self.traits, self.traits))
        upper[..., *self.places] = correlations
        return upper + upper.mT + np.eye(self.traits)

    def correlation(self, values: Values) -> np.ndarray:
        return values["factor"] @ values["factor"].mT

    @property
    def prior_names(self) -> tuple[str, ...]:
        return ("correlation",) if self.pairs else ()

    def log_prior(self, values: Values, name: str, prior: Prior) -> Array:
        """The log density of the value `name`, up to a constant. That of correlations is LKJ."""
        xp = namespace(values["factor"])
        half_determinant = xp.log(xp.linalg.diagonal(values["factor"])).sum(axis=-1)
        return 2 * (prior.arguments["concentration"] - 1) * half_determinant

    def placement(self, values: Values) -> tuple[Array, Array]:
        """The `mean` and `factor` with which the traits are ``mean + factor @ standardized``."""
        factor = values.get("factor", np.eye(self.traits))
        return np.zeros(factor.shape[:-1]), factor

    def standardized(self, items: Items, values: Values) -> Items:
        """The same items, on independent standard normal traits."""
        return replace(items, slopes=items.slopes @ values["factor"]) if self.pairs else items

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        """The signs that the coordinates take when traits are turned by `signs` (..., trait)."""
        first, second = self.places
        return signs[..., first] * signs[..., second]


@dataclass(frozen=True)
class GroupPopulations(NormalPopulation):
    """A normal population for each group, along an axis before the traits'.

    Each has the parameters of a `NormalPopulation`, then the values ``"mean"`` and ``"sd"``. Those
    that are not `free` are 0 and 1, as they always are in a group that is not `placed`.
    """

    free: tuple[str, ...] = ()
    placed: tuple[bool, ...] = ()

    def _split(self, parameters: Array) -> list[Array]:
        return namespace(parameters).split(parameters, [self.size, self.size + self.traits], -1)

    def constrain(self, coordinates: Array) -> tuple[Values, Array]:
        pairs, mean, log_sd = self._split(coordinates)
        values, jacobian = super().constrain(pairs)
        values |= {"mean": mean, "sd": namespace(log_sd).exp(log_sd)}
        return values, jacobian + log_sd.sum(axis=-1)

    def unconstrain(self, values: Values) -> np.ndarray:
        """The inverse of `constrain`, for one group."""
        return np.concatenate([super().unconstrain(values), values["mean"], np.log(values["sd"])])

    def parameters(self, values: Values) -> np.ndarray:
        pairs = [super().parameters(values)] if self.pairs else []
        return np.concatenate([*pairs, values["mean"], values["sd"]], axis=-1)

    def values(self, parameters: np.ndarray) -> Values:
        pairs, mean, sd = self._split(parameters)  # which are zero where they are not free
        return super().values(pairs) | {"mean": mean, "sd": np.where(sd > 0, sd, 1)}

    @property
    def prior_names(self) -> tuple[str, ...]:
        return (*super().prior_names, *self.free)

    def log_prior(self, values: Values, name: str, prior: Prior) -> Array:
        if name not in self.free:
            return super().log_prior(values, name, prior)
        return np.array(self.placed) * log_density(prior, values[name]).sum(axis=-1)

    def placement(self, values: Values) -> tuple[Array, Array]:
        return values["mean"], values["sd"][..., None] * super().placement(values)[1]

    def standardized(self, items: Items, values: Values) -> Items:
        """The same items, with a row for each group and item."""
        items = items.shifted(items.slopes @ values["mean"][..., None])
        items = replace(items, slopes=items.slopes * values["sd"][..., None, :])
        return super().standardized(items, values).in_rows()

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return np.concatenate([super().reflected(signs), signs, np.ones_like(signs)], axis=-1)


@dataclass(frozen=True, kw_only=True)
class TiltedPopulation(NormalPopulation):
    """A `base` population with a regression or a flexible shape, which any groups share.

    Its parameters are those of `base`, then those of the `distribution`.
    """

    base: NormalPopulation
    distribution: Regression | Flexible

    def _split(self, parameters: Array) -> list[Array]:
        return namespace(parameters).split(parameters, [-len(self.distribution.units)], -1)

    def constrain(self, coordinates: Array) -> tuple[Values, Array]:
        (theirs, ours), own = self._split(coordinates), self.distribution
        values, jacobian = self.base.constrain(theirs)
        return values | {own.name: own.value(ours / own.units)}, jacobian + 0 * ours[..., 0]

    def _coordinates(self, values: Values) -> Array:
        own = self.distribution
        return own.parameters(values[own.name]) * own.units if own.name in values else 0 * own.units

    def unconstrain(self, values: Values) -> np.ndarray:
        """The inverse of `constrain`, for one group. Without its own value, nothing is tilted."""
        return np.concatenate([self.base.unconstrain(values), self._coordinates(values)])

    def parameters(self, values: Values) -> np.ndarray:
        theirs = [self.base.parameters(values)] if self.pairs or "mean" in values else []
        ours = self.distribution.parameters(values[self.distribution.name])
        return np.concatenate([*theirs, ours], axis=-1)

    def values(self, parameters: np.ndarray) -> Values:
        theirs, ours = self._split(parameters)
        return self.base.values(theirs) | {self.distribution.name: self.distribution.value(ours)}

    @property
    def prior_names(self) -> tuple[str, ...]:
        return (*self.base.prior_names, self.distribution.name)

    def log_prior(self, values: Values, name: str, prior: Prior) -> Array:
        if name != self.distribution.name:
            return self.base.log_prior(values, name, prior)
        density = log_density(prior, self._coordinates(values)).sum(axis=-1)
        return density / density.shape[-1] if "mean" in values else density

    def _placed(self, values: Values) -> Values:
        if "mean" not in values:
            return values
        offsets = self.distribution.offsets(values[self.distribution.name])
        return values | {"mean": values["mean"] + offsets}

    def placement(self, values: Values) -> tuple[Array, Array]:
        return self.base.placement(self._placed(values))

    def standardized(self, items: Items, values: Values) -> Items:
        tilt = self.distribution.tilt(values[self.distribution.name], self.placement(values)[1])
        tilt = tilt if "mean" in values else tilt.at(tilt.parameters[..., None, :])
        return replace(self.base.standardized(items, self._placed(values)), tilt=tilt)

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return np.concatenate([self.base.reflected(signs), self.distribution.reflected(signs)], -1)
