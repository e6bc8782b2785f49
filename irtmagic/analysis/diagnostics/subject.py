"""The estimates at which a model is tested, and the integrals that the tests share."""

from typing import NamedTuple

import numpy as np
from scipy.stats.qmc import MultivariateNormalQMC

from irtmagic.analysis.solution import Solution
from irtmagic.estimators.adaptive import PersonNodes, person_nodes
from irtmagic.estimators.chain_rule import ChainRule, Linearised
from irtmagic.estimators.grid import shaped_grid
from irtmagic.estimators.mode import MOST_NODES, choose_rule, find_mode
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior, Rule
from irtmagic.estimators.results import Sample
from irtmagic.models.items import Items


class Subject(NamedTuple):
    """A model under test."""

    solution: Solution
    items: Items
    chain: ChainRule
    linear: Linearised  # how the model's coordinates move the items

    @property
    def patterns(self) -> Patterns:
        return self.solution.patterns

    @property
    def names(self) -> list[str]:
        return list(map(str, self.solution.model.labels["item"]))


def subject(solution: Solution) -> Subject:
    """Fixed-effects estimates are biased and would fail every test, so they are made marginal."""
    chain, result = ChainRule(solution.model), solution.result
    if not isinstance(result, Sample) and result.theta is not None:
        result = find_mode(chain, solution.patterns, result.coordinates, lambda: None)
        solution = Solution(solution.model, solution.patterns, result)
    linear = chain.linearised(result.mode if isinstance(result, Sample) else result.coordinates)
    # Where traits can switch, the mean of the draws is not turned as the mode is.
    items = linear.items if solution.model.switching.any() else solution.items
    return Subject(solution, items, chain, linear)


def population(items: Items, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (trait, node) and weights (node,) that stand for the distribution of the traits."""
    for level in 1, 0:
        if grid := shaped_grid(items, patterns, level, MOST_NODES):
            return grid.fixed(items).nodes, np.exp(grid.log_weights)
    # Sobol points, mirrored and whitened so that their first three moments are exact.
    count = 2 ** int(np.clip(np.log2(patterns.persons) + 1, 11, 14))
    half = MultivariateNormalQMC(np.zeros(items.dimensions), rng=0).random(count).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / count), half)
    axes = np.linalg.eigh(items.slopes.T @ items.slopes).eigenvectors[:, ::-1]
    return axes @ np.hstack([half, -half]), np.full(2 * count, 0.5 / count)


def person_rule(items: Items, patterns: Patterns) -> Rule:
    """A rule fine enough for each person's posterior means."""
    rule = choose_rule(items, patterns, 2 * (items.dimensions == 1))
    if isinstance(rule, PersonNodes):
        return person_nodes(items, patterns, 2, start=rule.modes)
    return rule


def posterior_mean(run: Posterior) -> np.ndarray:
    """The EAP estimates (pattern, trait) of a run, on the items' independent traits."""
    return run.mean(run.curves.nodes)


def trait_estimates(items: Items, patterns: Patterns) -> np.ndarray:
    """The same for all patterns."""
    return np.vstack(list(person_rule(items, patterns).each(items, patterns, posterior_mean)))


def score_moment(probabilities: np.ndarray, power: int = 1) -> np.ndarray:
    """The expected `power` of the score, from probabilities (category, ...)."""
    scores = np.arange(len(probabilities), dtype=probabilities.dtype)
    return np.tensordot(scores**power, probabilities, 1)
