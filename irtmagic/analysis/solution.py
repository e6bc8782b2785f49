"""A model with its estimates: the one object that every analysis starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtmagic.estimators.mode import log_likelihoods
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.results import Estimate, Sample, thinned
from irtmagic.models.items import Items
from irtmagic.models.model import Model


@dataclass(frozen=True, eq=False)
class Solution:
    model: Model
    patterns: Patterns
    result: Estimate | Sample

    def draws(self, most: int) -> tuple[Items, np.ndarray]:
        """At most so many draws of the items and of the traits' factor; of a maximum, just it."""
        coordinates = self.result.coordinates
        chosen = coordinates[None] if coordinates.ndim == 1 else thinned(coordinates, most)
        values = self.model.point(chosen).values
        return self.model.items(values), self.model.factor(values)

    def affordable_draws(self, work: float, fewest: int, most: int) -> int:
        """How many draws fit into `work`, counted in probabilities of these patterns."""
        return int(np.clip(work / (self.patterns.scores.size * self.patterns.width), fewest, most))

    @cached_property
    def items(self) -> Items:
        """The estimated items: the maximum, or the posterior mean."""
        items, _ = self.draws(2000)
        packed = items.packed()
        if self.model.switching.any():
            # Turning the traits leaves the likelihood as it is, so draws are aligned to average.
            slopes = items.slopes
            for reference in slopes[0], None, None:
                target = slopes.mean(axis=0) if reference is None else reference
                left, _, right = np.linalg.svd(slopes.swapaxes(1, 2) @ target)
                slopes = slopes @ left @ right
            packed[..., : items.dimensions] = slopes
        return items.unpacked(packed.mean(axis=0))

    @cached_property
    def factor(self) -> np.ndarray:
        """The matrix (trait, trait) that turns the independent traits of `items` into ours."""
        return self.draws(2000)[1].mean(axis=0)

    @cached_property
    def log_likelihoods(self) -> np.ndarray:
        """Each pattern's marginal log-likelihood at `items`."""
        return log_likelihoods(self.items, self.patterns)

    @property
    def log_likelihood(self) -> float:
        if isinstance(self.result, Estimate):
            return self.result.log_likelihood
        return float(self.log_likelihoods @ self.patterns.counts)
