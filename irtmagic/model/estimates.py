"""A model with values for its parameters: one estimate, or draws from a posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irtmagic.model import reporting
from irtmagic.model.arrays import Values
from irtmagic.model.flexible import Distribution, Shape
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.model.rotation import aligned

AVERAGED_DRAWS = 2000


class Moments(NamedTuple):
    mean: np.ndarray  # (trait,)
    sd: np.ndarray
    factor: np.ndarray  # the Cholesky factor of the correlations


@dataclass(frozen=True, eq=False)
class Estimates:
    """`parameters` are on their natural scale, as (size,) or as (chain, draw, size)."""

    model: Model
    parameters: np.ndarray

    def draws(self, most: int) -> tuple[Items, np.ndarray]:
        """At most so many draws of the items and of the traits' factor; of an estimate, just it."""
        values = self.model.values(thinned(self.parameters, most))
        return self.model.items(values), self.model.factor(values)

    @cached_property
    def items(self) -> Items:
        """The estimated items: the estimate, or the posterior mean."""
        items, _ = self.draws(AVERAGED_DRAWS)
        packed = items.packed()
        if self.model.switching.any() or self.model.rotation:
            # Rotating the traits leaves the likelihood as it is, so draws are aligned to average.
            first = items.slopes.mean(axis=0) if self.model.rotation else items.slopes[0]
            packed[..., : items.dimensions] = aligned(items.slopes, first)
        tilt = items.tilt and items.tilt.at(items.tilt.parameters.mean(axis=0))
        if self.model.flexible:  # whose mean and SD hold only with its own coefficients
            tilt = self.model.items(self._at_mean).tilt
        return replace(items.unpacked(packed.mean(axis=0)), tilt=tilt)

    @cached_property
    def _at_mean(self) -> Values:
        return self.model.values(self.mean_parameters)

    @property
    def mean_parameters(self) -> np.ndarray:
        """The parameters (size,), averaged over any draws."""
        return self.parameters.reshape(-1, self.model.size).mean(axis=0)

    @cached_property
    def factor(self) -> np.ndarray:
        """The matrix (trait, trait) that turns the independent traits of `items` into ours."""
        return self.draws(AVERAGED_DRAWS)[1].mean(axis=0)

    def of_group(self, group: int) -> Estimates:
        """One group's items and correlations on the common scale, as a standard model."""
        if self.model.is_standard:
            return self
        model, (cells, population) = self.model.one_group, self.model.layout.split(self.parameters)
        if self.model.groups:
            cells, population = cells[..., group, :, :], population[..., group, :]
        return Estimates(model, model.layout.join(cells, population[..., : model.population.size]))

    @cached_property
    def centres(self) -> np.ndarray:
        """The traits' means (group, trait), each group at its own covariates."""
        return np.atleast_2d(self.model.population.placement(self._at_mean)[0])

    @cached_property
    def pooled(self) -> Moments:
        """The distribution of the traits among the persons of all groups together."""
        model = self.model
        if not (model.groups or model.regression):
            return Moments(np.zeros(len(self.factor)), np.ones(len(self.factor)), self.factor)
        means, shares = self._means, model.groups.shares if model.groups else np.ones(1)
        centre, sds = shares @ self.centres, means.get("sd", np.ones_like(self.centres))
        within = means.get("correlation", np.eye(len(centre))) * sds[:, None] * sds[..., None]
        apart = self.centres - centre
        covariance = np.tensordot(shares, within, 1) + (apart.T * shares) @ apart
        if model.regression:
            covariance += model.regression.explained(means["coefficient"])
        sd = np.sqrt(np.diag(covariance))
        return Moments(centre, sd, np.linalg.cholesky(covariance / np.outer(sd, sd)))

    def mixture(self, trait: int) -> tuple[tuple[float, ...], ...]:
        """Each of several groups' share, mean and SD, on the standardised `pooled` trait."""
        groups, regression, (mean, sd, _) = self.model.groups, self.model.regression, self.pooled
        if not groups or len(groups) == 1:
            return ()
        explained = np.diag(regression.explained(self._means["coefficient"])) if regression else 0
        own = (self.centres - mean) / sd, np.sqrt(self._means["sd"] ** 2 + explained) / sd
        return tuple(map(tuple, np.c_[groups.shares, own[0][:, trait], own[1][:, trait]].tolist()))

    @cached_property
    def shape(self) -> Distribution | None:
        """The distribution of one flexible trait, with mean 0 and SD 1; None if it is normal."""
        tilt = self.items.tilt if self.model.flexible else None
        return Distribution(tilt.of_group(0)) if isinstance(tilt, Shape) else None

    def for_scoring(self, group: int) -> Estimates:
        """One group's items for persons of the `pooled` distribution, which is standardised."""
        if self.model.is_standard:
            return self
        own = self.of_group(group)
        return _Pooled(own.model, own.parameters, self.pooled)

    @cached_property
    def _means(self) -> Values:
        values = self.model.values(self.parameters.reshape(-1, self.parameters.shape[-1]))
        return {name: v.mean(axis=0) for name, v in reporting.whole(self.model, values).items()}

    def means(self, free_only: bool = True, neutral: tuple[str, ...] = ()) -> Values:
        """The means of the reported values. The `neutral` ones keep their absent entries."""
        kept = reporting.entries(self.model, free_only)
        return {n: np.where(kept[n] | (n in neutral), v, np.nan) for n, v in self._means.items()}


@dataclass(frozen=True, eq=False)
class _Pooled(Estimates):
    moments: Moments

    def draws(self, most: int) -> tuple[Items, np.ndarray]:
        mean, sd, factor = self.moments
        items = self.model.items_on_traits(self.model.values(thinned(self.parameters, most)))
        items = items.shifted(items.slopes @ mean[:, None])
        factors = np.broadcast_to(factor, (len(items.slopes), *factor.shape))
        return replace(items, slopes=items.slopes * sd @ factor), factors


def thinned(draws: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows (draw, size), evenly spaced through all of `draws` (..., size)."""
    flat = draws.reshape(-1, draws.shape[-1])
    return flat[np.linspace(0, len(flat) - 1, min(most, len(flat))).astype(int)]
