"""The distribution of skill profiles among the persons.

A profile is an integer with a bit for each skill that a person has. Profiles under which every
item has the same chance form one *class*, within which the data say nothing. With few classes,
each has a free share. With many, the log shares have only main effects and pairwise interactions
of the skills (Xu and von Davier, 2008).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.items import Items
from irtmagic.model.population import NormalPopulation
from irtmagic.model.priors import log_density
from irtmagic.model.tilt import Tilt
from irtmagic.spec import Prior

MOST_FREE = 256  # classes
PAIR_SD = 0.6  # of an interaction under the prior, where a main effect has 1
MOST_AXES = 6


def bits(profiles: np.ndarray, skills: int) -> np.ndarray:
    """Which skills (..., skill) these profiles have, as 0 and 1."""
    return profiles[..., None] >> np.arange(skills) & 1


def permissible(skills: int, hierarchy: Iterable[tuple[int, int]]) -> np.ndarray:
    """The profiles in which the first skill of each pair comes only with the second."""
    profiles = np.arange(2**skills)
    for skill, needed in hierarchy:
        profiles = profiles[(profiles >> skill & 1) <= (profiles >> needed & 1)]
    return profiles


def normalised(logits: Array) -> Array:
    """Log shares (..., node), from `logits` that are known up to a constant."""
    xp = namespace(logits)
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - xp.log(xp.exp(logits).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class ProfileShares(Tilt):
    """A distribution on a few `nodes` (term, node), with the logits ``design @ parameters``."""

    nodes: np.ndarray
    design: np.ndarray

    @property
    def own_nodes(self) -> np.ndarray:
        return self.nodes

    @property
    def shares(self) -> Array:
        return namespace(self.parameters).exp(normalised(self.parameters[0] @ self.design.T))

    def log_ratio(self, nodes: Array, covariates: Array) -> Array:
        return normalised(self.parameters[0] @ self.design.T)[:, None].astype(nodes.dtype)

    def gradient(self, nodes: Array, covariates: Array, persons: Array) -> Array:
        counts = persons.sum(axis=1)
        return ((counts - counts.sum() * self.shares) @ self.design).astype(persons.dtype)

    def scores(self, nodes: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return (self.design - self.shares @ self.design).T

    def curvature(
        self, nodes: np.ndarray, covariates: np.ndarray, persons: np.ndarray
    ) -> np.ndarray:
        return -self.information(covariates, persons)

    def information(self, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        scores = self.scores(self.nodes, covariates)
        return scores * self.shares @ scores.T * counts.sum()

    def means(self, covariates: Array) -> Array:
        return (self.nodes @ self.shares)[:, None]

    def spread(self, covariates: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.ones(len(axes))

    def drawn(self, normal: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return self.nodes[:, np.searchsorted(self.shares.cumsum()[:-1], ndtr(normal[0]))]

    def loadings(self, slopes: np.ndarray) -> np.ndarray:
        sizes, axes = np.linalg.eigh(
            slopes
            @ np.cov(self.nodes, aweights=self.shares, ddof=0).reshape(len(self.nodes), -1)
            @ slopes.T
        )
        return (axes * np.sqrt(np.maximum(sizes, 0)))[:, -MOST_AXES:]


@dataclass(frozen=True, kw_only=True)
class ProfilePopulation(NormalPopulation):
    """The shares of these `profiles`, each of which meets some of the items' `terms`.

    Its one value, ``"profiles"``, has the coefficients of the log shares. Integration runs over
    its *nodes*: the classes if their shares are free, and otherwise the profiles.
    """

    profiles: np.ndarray
    terms: np.ndarray  # (term, profile)

    @cached_property
    def classes(self) -> np.ndarray:
        """Each profile's class, numbered in the order in which they first occur."""
        packed = np.ascontiguousarray(np.packbits(self.terms, axis=0).T)
        rows = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, first, kinds = np.unique(rows, return_index=True, return_inverse=True)
        return first.argsort().argsort()[kinds]

    @cached_property
    def is_free(self) -> bool:
        return bool(self.classes.max() < MOST_FREE)

    @cached_property
    def node_of(self) -> np.ndarray:
        """Each profile's node."""
        return self.classes if self.is_free else np.arange(len(self.profiles))

    def by_profile(self, shares: np.ndarray) -> np.ndarray:
        """Each node's share (..., node), divided equally among its profiles (..., profile)."""
        return (shares / np.bincount(self.node_of).astype(shares.dtype))[..., self.node_of]

    @cached_property
    def examples(self) -> np.ndarray:
        """The place among the profiles of one at each node."""
        return np.unique(self.node_of, return_index=True)[1]

    @cached_property
    def nodes(self) -> np.ndarray:
        return self.terms[:, self.examples].astype(float)

    @cached_property
    def has(self) -> np.ndarray:
        """The skills (node, skill). The profiles of a class with a free share count equally."""
        return _means(bits(self.profiles, self.traits), self.node_of)

    @cached_property
    def has_by_class(self) -> np.ndarray:
        """The same by class. It is between 0 and 1 where the items cannot tell."""
        return _means(bits(self.profiles, self.traits), self.classes)

    @cached_property
    def undetermined(self) -> np.ndarray:
        """Which skills (node, skill) the items cannot tell, for a person at each node."""
        return (self.has_by_class % 1 > 0)[self.classes[self.examples]]

    @cached_property
    def interactions(self) -> np.ndarray:
        """The pairs (2, pair) of skills of which neither needs the other."""
        has = bits(self.profiles, self.traits)
        without = has.T @ (1 - has) > 0
        return np.array(np.nonzero(np.triu(without & without.T)))

    @cached_property
    def _effects(self) -> np.ndarray:
        """The main effects and interactions (node, effect), each in its SD under the prior."""
        signs, (first, second) = 2.0 * bits(self.profiles, self.traits) - 1, self.interactions
        return _means(
            np.hstack([signs, PAIR_SD * signs[:, first] * signs[:, second]]), self.node_of
        )

    @cached_property
    def design(self) -> np.ndarray:
        """From the coefficients to the nodes' logits. Free ones are log-odds against the first."""
        if self.is_free:
            return np.eye(len(self.examples))[:, 1:]
        return self._effects / np.abs(self._effects[0])

    @cached_property
    def root(self) -> np.ndarray:
        """The coefficients are this times independent coordinates, on which their prior is.

        Free shares are drawn towards the smaller structure: each departs from it by one coordinate.
        A Dirichlet prior would add a person to every profile, who could outnumber the real ones.
        """
        if not self.is_free:
            return np.diag(np.abs(self._effects[0]))
        apart = self._effects[1:] - self._effects[0]
        return np.linalg.cholesky(apart @ apart.T + np.eye(len(apart)) + 1)

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    @property
    def size(self) -> int:
        return self.design.shape[1]

    is_separable = True
    prior_names = ("profiles",)

    def log_shares(self, values: Values) -> Array:
        """Those of the nodes, as (..., node)."""
        return normalised(values["profiles"] @ self.design.T)

    def of_log_shares(self, log_shares: np.ndarray) -> np.ndarray:
        """The coefficients that give these `log_shares` (..., node), or come nearest to them."""
        if self.is_free:
            return log_shares[..., 1:] - log_shares[..., :1]
        centred = self.design - self.design.mean(axis=0)
        return log_shares @ centred @ np.linalg.inv(centred.T @ centred)

    def constrain(self, coordinates: Array) -> tuple[Values, Array]:
        return {"profiles": coordinates @ self.root.T}, 0 * coordinates[..., 0]

    def unconstrain(self, values: Values) -> Array:
        return values["profiles"] @ self._inverse_root.T

    def parameters(self, values: Values) -> np.ndarray:
        return values["profiles"]

    def values(self, parameters: np.ndarray) -> Values:
        return {"profiles": parameters}

    def log_prior(self, values: Values, name: str, prior: Prior) -> Array:
        return log_density(prior, self.unconstrain(values)).sum(axis=-1)

    def standardized(self, items: Items, values: Values) -> Items:
        return replace(items, tilt=ProfileShares(values["profiles"], self.nodes, self.design))

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return np.ones(self.size)


def _means(rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The mean of the `rows` of each kind."""
    sums = np.transpose([np.bincount(kinds, column) for column in rows.T])
    return sums / np.bincount(kinds)[:, None]
