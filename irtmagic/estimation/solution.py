"""A model fitted to some responses: the one object that every analysis starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtmagic.errors import SpecError
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.design import Design, Sandwich, sandwich
from irtmagic.estimation.results import Maximum, Sample
from irtmagic.integration.groups import AnyPatterns, pooled
from irtmagic.integration.quadrature import choose_quadratures, log_likelihoods
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.model import Model


@dataclass(frozen=True, eq=False)
class Solution:
    model: Model
    patterns: AnyPatterns
    result: Maximum | Sample
    seed: int = 0
    priors_from_data: tuple[str, ...] = ()  # the parameters whose default priors follow the data
    chosen_by: str = ""  # the criterion, if k was chosen from the data
    selection: np.ndarray | None = None  # the log-likelihoods (item, k) that it was chosen on
    design: Design | None = None

    @property
    def weights(self) -> np.ndarray | None:
        """The persons' sampling weights, if they have any."""
        return self.design.weights if self.design else None

    @property
    def degrees_of_freedom(self) -> float:
        """Of Student's t, for a variance that is estimated between clusters; otherwise infinite."""
        design = self.design
        return design.units - 1 if design and design.clusters is not None else np.inf

    def require_unweighted(self, wanted: str) -> None:
        if self.weights is not None:
            raise SpecError(f"{wanted} cannot allow for sampling weights. Use a fit without them.")

    @cached_property
    def estimates(self) -> Estimates:
        """Draws are kept as they were sampled, under their priors, and are rotated here."""
        model, parameters = self.model, self.result.parameters
        if model.rotation and isinstance(self.result, Sample):
            parameters = model.parameters(model.rotation.applied(model.values(parameters)))
        return Estimates(model, parameters)

    @property
    def items(self) -> Items:
        """The estimated items: the maximum, or the posterior mean. With groups, see `Part`."""
        return self.estimates.items

    @property
    def theta(self) -> np.ndarray | None:
        """The persons' fixed effects, if the fit has them."""
        return None if isinstance(self.result, Sample) else self.result.theta

    @property
    def method(self) -> str:
        return (
            "nuts" if isinstance(self.result, Sample) else "ml" if self.theta is None else "fixed"
        )

    @cached_property
    def mapping(self) -> CoordinateMap:
        return CoordinateMap(self.model)

    @property
    def mode_parameters(self) -> np.ndarray:
        """Those of the maximum, or of the posterior's mode."""
        return self.result.mode if isinstance(self.result, Sample) else self.result.parameters

    @cached_property
    def mode(self) -> np.ndarray:
        """The same as coordinates."""
        return self.mapping.of(self.model.values(self.mode_parameters))

    def affordable_draws(self, work: float, fewest: int, most: int) -> int:
        """How many draws fit into `work`, counted in probabilities of these patterns."""
        patterns = pooled(self.patterns)
        return int(np.clip(work / (patterns.scores.size * patterns.width), fewest, most))

    @cached_property
    def log_likelihoods(self) -> np.ndarray:
        """Each pattern's marginal log-likelihood at `items`."""
        return log_likelihoods(self.items, self.patterns)

    @property
    def log_likelihood(self) -> float:
        if isinstance(self.result, Maximum):
            return self.result.log_likelihood
        return float(self.log_likelihoods @ self.patterns.counts)

    @cached_property
    def sandwich(self) -> Sandwich:
        """That of a fit with a `design`, at its maximum."""
        assert self.design
        quadratures = choose_quadratures(self.items, self.patterns, self.result.level)
        return sandwich(ChainRule(self.mapping), self.mode, quadratures, self.patterns, self.design)

    @cached_property
    def effective_parameters(self) -> float:
        """The sum of the parameters' design effects, which is their number in a simple sample.

        It is what chance adds to twice the weighted log-likelihood (Lumley and Scott, 2015).
        """
        if not self.design:
            return self.model.size - self.model.redundant
        return self.sandwich.effective_parameters() - self.design.kish * self.model.redundant

    @cached_property
    def free_directions(self) -> np.ndarray:
        """A basis (coordinate, direction) of the moves from the `mode` that keep the rotation.

        Standard errors on it allow for the rotation's own sampling error (Jennrich, 1974).
        """
        assert self.model.rotation
        steps = 1e-6 * np.eye(self.model.size)
        up, down = (
            self.model.rotation.conditions(self.mapping.values(self.mode + shift))
            for shift in (steps, -steps)
        )
        return np.linalg.svd(up - down).U[:, self.model.redundant :]

    @property
    def aic(self) -> float:
        return -2 * self.log_likelihood + 2 * self.effective_parameters

    @property
    def bic(self) -> float:
        cost = float(np.log(self.patterns.persons))
        return -2 * self.log_likelihood + cost * self.effective_parameters
