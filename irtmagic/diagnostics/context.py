"""The estimates at which a model is tested, and the integrals that the tests share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax, stdtr
from scipy.stats import ttest_ind_from_stats
from scipy.stats.qmc import MultivariateNormalQMC

from irtmagic.estimation.chain_rule import ChainRule, Linearization
from irtmagic.estimation.coordinates import CoordinateMap, Point
from irtmagic.estimation.design import Design, spans_of
from irtmagic.estimation.mode import find_mode
from irtmagic.estimation.results import Sample
from irtmagic.estimation.skills import refitted
from irtmagic.estimation.solution import Solution
from irtmagic.integration.enumeration import enumeration
from irtmagic.integration.grid import shaped_grid
from irtmagic.integration.groups import AnyPatterns, Part, by_group, parts_of, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import MOST_NODES, person_quadrature
from irtmagic.model.items import Items
from irtmagic.model.skills import SkillModel
from irtmagic.model.tilt import evenly_among

STEEPEST = 5.0  # few items have a larger slope or coefficient, unless its estimate is infinite
BARRIER = 0.01  # the weight of the log-Jacobian, which keeps a parameter just inside its bounds
ENOUGH_ANSWERS = 250  # to an item, from which its slope is left to the likelihood
SLOPE_SPREAD = 0.35  # the SD of slopes that small samples are held to, as a share of their median
SELECTION_LEVEL = 0.001  # the chance of taking random booklets for an adaptive test
SELECTION_SIZE = 0.1  # in SDs: how far the mean of those who answered an item is from everyone's
ADAPTIVE = "not tested: who answered an item depends on the trait"
WHY_ADAPTIVE = (
    "who answered an item depends on the trait, as in an adaptive test. Use .local_dependence() "
    "and .plot('curves'), which allow for that."
)


class Unpenalised(ChainRule[CoordinateMap]):
    """The likelihood without the model's priors, but for that of a flexible shape.

    In a small sample it may have no maximum, so slopes are held back once they pass `STEEPEST`.
    They can also be drawn to a `typical` length, with a `precision` (item,).
    """

    def __init__(
        self, mapping: CoordinateMap, typical: float = 0, precision: np.ndarray | float = 0
    ) -> None:
        super().__init__(mapping)
        self.typical, self.precision = typical, precision

    def _at(self, coordinates: np.ndarray, shifts: tuple) -> tuple[Items, np.ndarray]:
        (items, objective), model = super()._at(coordinates, shifts), self.mapping.model
        if prior := model.priors.get("shape"):
            values = model.population.constrain(self.layout.split(coordinates)[1] + shifts[1])[0]
            density = model.population.log_prior(values, "shape", prior) / len(model.q)
            objective = objective + model.in_rows(density[..., None].repeat(len(model.q), axis=-1))
        return items, objective

    def _objective(self, point: Point) -> np.ndarray:
        sizes = _slope_sizes(point.items)
        penalty = (np.maximum(sizes - STEEPEST, 0) ** 2).sum(axis=-1)
        penalty += self.precision * (sizes[..., 0] - self.typical) ** 2
        if point.items.weights is not None:
            penalty += (np.maximum(np.abs(point.items.weights) - 2 * STEEPEST, 0) ** 2).sum(axis=-1)
        return BARRIER * point.log_jacobian - penalty / 2


def _slope_sizes(items: Items) -> np.ndarray:
    """Each item's slope at zero, then any higher coefficients, unsigned: (..., item, power)."""
    lengths = np.linalg.norm(items.slopes, axis=-1, keepdims=True)
    return lengths if items.polynomial is None else lengths * np.abs(items.polynomial)


def _nearest_maximum(
    mapping: CoordinateMap, patterns: AnyPatterns, start: np.ndarray, kish: float
) -> np.ndarray:
    """The maximum of the likelihood, with the slopes of seldom answered items drawn together.

    Those scatter so widely that M2 would reject a true model in one class of 40 out of five.
    Drawing them to their own median leaves the trait's scale alone, and fades as answers grow.
    Under weights, `kish` answers are worth one.
    """
    found = find_mode(Unpenalised(mapping), patterns, start, lambda: None)[0]
    totals = np.resize(pooled(patterns).answers, len(patterns.answers))  # over any groups
    weights = (
        np.maximum(kish - totals / ENOUGH_ANSWERS, 0) * patterns.answers / np.maximum(totals, 1)
    )
    if not weights.any():
        return found
    typical = max(float(np.median(_slope_sizes(mapping.items(found))[:, 0])), 0.5)
    chain = Unpenalised(mapping, typical, weights / (SLOPE_SPREAD * typical) ** 2)
    return find_mode(chain, patterns, start, lambda: None)[0]


@dataclass(frozen=True, eq=False)
class DiagnosticContext:
    """A model under test. The tests' distributions hold at the marginal likelihood's maximum."""

    solution: Solution

    @property
    def patterns(self) -> AnyPatterns:
        return self.solution.patterns

    @property
    def parts(self) -> list[Part]:
        return parts_of(self.patterns)

    @property
    def design(self) -> Design | None:
        return self.solution.design

    @property
    def names(self) -> list[str]:
        return list(self.solution.model.spec.items)

    @cached_property
    def chain(self) -> ChainRule:
        return Unpenalised(self.solution.mapping)

    @cached_property
    def linear(self) -> Linearization:
        """The model at the maximum next to the fit, and how its coordinates move the items."""
        result, coordinates = self.solution.result, self.solution.mode
        kish = self.design.kish if self.design else 1.0
        few = pooled(self.patterns).answers.min() < ENOUGH_ANSWERS * kish
        if isinstance(model := self.solution.model, SkillModel):
            coordinates = refitted(self.solution, model).mode if model.penalised else coordinates
        elif isinstance(result, Sample) or model.penalised or result.runaway or few:
            coordinates = _nearest_maximum(self.solution.mapping, self.patterns, coordinates, kish)
        return self.chain.linearize(coordinates)

    @property
    def items(self) -> Items:
        return self.linear.items

    @cached_property
    def adaptive(self) -> bool:
        members = self.design.members(self.patterns) if self.design else None
        groups = zip(by_group(self.items, self.patterns), spans_of(self.patterns), strict=True)
        return any(
            _is_adaptive(*own, None if members is None else members[:, span])
            for own, span in groups
        )


def head_counts(patterns: Patterns) -> np.ndarray:
    """How many persons gave each pattern, whatever their weights."""
    return np.bincount(patterns.of_person)


def _is_adaptive(items: Items, patterns: Patterns, members: csr_array | None) -> bool:
    """Whether who answered an item depends on the trait, or on the answers to other items.

    Those who answered are compared with those who did not, by a t test of their estimates of what
    the item measures. Random booklets leave those equal. `members` are those of any `Design`.
    """
    answered = patterns.scores >= 0
    heads, counts = (
        each * answered.any(axis=1) for each in (head_counts(patterns), patterns.counts)
    )
    answers = np.einsum("p,pj->j", heads, answered)
    gapped = np.minimum(answers, heads.sum() - answers) > 1
    if not gapped.any():
        return False
    theta, slopes = trait_estimates(items, patterns), items.slopes
    for item in np.flatnonzero(gapped):
        own = theta @ slopes[item] / max(np.linalg.norm(slopes[item]), 1e-9)
        sides = counts * answered[:, item], counts * ~answered[:, item]
        size = abs(np.average(own, weights=sides[0]) - np.average(own, weights=counts))
        if size > SELECTION_SIZE and _p_value(own, sides, members) * gapped.sum() < SELECTION_LEVEL:
            return True
    return False


def _p_value(
    values: np.ndarray, sides: tuple[np.ndarray, np.ndarray], members: csr_array | None
) -> float:
    """Of equal means of `values` (pattern,) under two sets of counts: Welch's, or the design's."""
    if members is None:
        inside, outside = (_moments(values, counts) for counts in sides)
        return float(ttest_ind_from_stats(*inside, *outside, equal_var=False).pvalue)
    means = [np.average(values, weights=counts) for counts in sides]
    inside, outside = (
        members @ ((counts > 0) * (values - mean) / counts.sum())
        for counts, mean in zip(sides, means, strict=True)
    )
    units = min(np.count_nonzero(members @ counts) for counts in sides)
    error = np.linalg.norm(inside - outside) + 1e-9
    return float(2 * stdtr(units - 1, -abs(means[0] - means[1]) / error))


def _moments(values: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """The mean, the SD and the number of persons."""
    persons, mean = counts.sum(), np.average(values, weights=counts)
    return mean, np.sqrt(counts @ (values - mean) ** 2 / (persons - 1)) + 1e-9, persons


def context_of(solution: Solution) -> DiagnosticContext:
    """Fixed-effects estimates are biased and would fail every test, so they are made marginal."""
    if solution.theta is not None:
        chain = ChainRule(solution.mapping)
        _, result = find_mode(chain, solution.patterns, solution.mode, lambda: None)
        solution = Solution(solution.model, solution.patterns, result)
    return DiagnosticContext(solution)


def population(items: Items, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (trait, node) and weights (node,) that stand for the distribution of the traits."""
    tilt, covariates = items.tilt, patterns.covariates
    for level in 1, 0:
        if grid := enumeration(items) or shaped_grid(items, patterns, level, MOST_NODES):
            nodes = grid.fixed(items).nodes
            ratio = tilt.mean_ratio(nodes, covariates, patterns.counts) if tilt else 0
            return nodes, softmax(grid.log_weights + ratio)
    # Sobol points, mirrored and whitened so that their first three moments are exact.
    count = 2 ** int(np.clip(np.log2(patterns.persons) + 1, 11, 14))
    half = MultivariateNormalQMC(np.zeros(items.dimensions), rng=0).random(count).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / count), half)
    axes = np.linalg.eigh(items.slopes.T @ items.slopes).eigenvectors[:, ::-1]
    nodes = axes @ np.hstack([half, -half])
    if tilt:
        persons = np.random.default_rng(0).permutation(evenly_among(patterns.counts, count))
        nodes = tilt.drawn(nodes, covariates[:, np.tile(persons, 2)])
    return nodes, np.full(2 * count, 0.5 / count)


def posterior_mean(chunk: Posterior) -> np.ndarray:
    """The EAP estimates (pattern, trait) of a chunk, on the items' independent traits."""
    return chunk.mean(chunk.curves.nodes)


def trait_estimates(items: Items, patterns: Patterns) -> np.ndarray:
    """The same for all patterns."""
    return np.vstack(list(person_quadrature(items, patterns).each(items, patterns, posterior_mean)))


def score_moment(probabilities: np.ndarray, power: int = 1) -> np.ndarray:
    """The expected `power` of the score, from probabilities (category, ...)."""
    scores = np.arange(len(probabilities), dtype=probabilities.dtype)
    return np.tensordot(scores**power, probabilities, 1)
