"""What the data say of each cell of a Q-matrix, and a revision that follows them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.design import sandwich
from irtmagic.estimation.information import information
from irtmagic.estimation.mode import find_mode
from irtmagic.estimation.solution import Solution
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.identification import why_unidentified
from irtmagic.model.loadings import residual_sds
from irtmagic.model.model import Model
from irtmagic.progress import Tick
from irtmagic.spec import QSpec

LEVEL = 0.05  # for all zeros together, and for all ones together
WORTH_ADDING = 0.2  # a slope, as a share of the item's MDISC
WORTH_KEEPING = 0.5
FEWEST_ITEMS = 3  # that a trait keeps where only priors identify the model
MOST_ROUNDS = 15


class Evidence(NamedTuple):
    """Each is (item, trait). Of a 0 in Q it is the score test; of a 1, the Wald test."""

    slope: np.ndarray  # the estimate or, for a 0, what the slope would become if it were freed
    error: np.ndarray
    size: np.ndarray  # the item's MDISC
    in_q: np.ndarray
    df: float = np.inf  # of Student's t: under clusters, one fewer than those

    @property
    def chi2(self) -> np.ndarray:
        return (self.slope / self.error) ** 2

    @property
    def p(self) -> np.ndarray:
        """Of a zero slope, with Bonferroni's correction among the cells of the same kind."""
        return self._corrected(2 * stdtr(self.df, -np.sqrt(self.chi2)))

    @property
    def p_small(self) -> np.ndarray:
        """Of a slope worth keeping, against a smaller one; corrected likewise."""
        excess = np.abs(self.slope) - WORTH_KEEPING * self.size
        return self._corrected(stdtr(self.df, excess / self.error))

    def columns(self) -> dict[str, np.ndarray]:
        return {"slope": self.slope, "se": self.error, "chi2": self.chi2, "p": self.p}

    def _corrected(self, p: np.ndarray) -> np.ndarray:
        return np.minimum(p * np.where(self.in_q, self.in_q.sum(), (~self.in_q).sum()), 1)


def evidence(solution: Solution) -> Evidence:
    """All tests from one information matrix: that of the model with every cell free.

    The slopes must have no constraint, and no prior but an unbounded one by item, so that they are
    their own coordinates.
    Under weights or clusters, each variance is multiplied by its own design effect.
    """
    model, patterns, q = solution.model, solution.patterns, solution.model.q
    full = replace(model, spec=replace(model.spec, matrix=np.ones_like(q)))
    chain = ChainRule(CoordinateMap(full))
    coordinates = chain.mapping.carried(solution.mapping, solution.mode, np.zeros(full.size))
    linear = chain.linearize(coordinates)
    quadrature = choose_quadratures(linear.items, patterns, solution.result.level)
    gradient = chain.collect(linear.pull(*quadrature.expectation(linear.items, patterns)[1:]))
    at, design = (chain, coordinates, quadrature, patterns), solution.design
    sampled = sandwich(*at, design) if design else None
    matrix = sampled.bread if sampled else information(*at)
    place = full.table.named(full.layout.index)["a"]
    zeros = place[~q]
    free = np.setdiff1d(np.arange(full.size), zeros)
    sizes, axes = np.linalg.eigh(matrix[np.ix_(free, free)])
    covariance = (axes / np.maximum(np.abs(sizes), 1e-6)) @ axes.T
    explained = matrix[np.ix_(zeros, free)] @ covariance
    own = np.abs(matrix[zeros, zeros])
    # Far from the fuller model's maximum the curvature can vanish or turn, so it has a floor.
    left = np.maximum(own - (explained * matrix[np.ix_(zeros, free)]).sum(axis=1), own / 50 + 1e-9)
    slopes, variances = coordinates.copy(), np.zeros(full.size)
    slopes[zeros] = (gradient[zeros] - explained @ gradient[free]) / left
    variances[zeros], variances[free] = 1 / left, np.diag(covariance)
    if sampled:
        influence = np.eye(full.size)  # of the gradient on each estimate, up to a factor
        influence[np.ix_(zeros, free)], influence[np.ix_(free, free)] = -explained, covariance
        variances *= sampled.design_effects(influence)
    size = np.linalg.norm(coordinates[place], axis=1, keepdims=True) + np.zeros(q.shape)
    return Evidence(slopes[place], np.sqrt(variances[place]), size, q, solution.degrees_of_freedom)


def refitted(solution: Solution, spec: QSpec, tick: Tick) -> Solution | None:
    """The maximum under another Q-matrix or other correlations, if it converges."""
    mapping = CoordinateMap(model := replace(solution.model, spec=spec))
    start = mapping.carried(solution.mapping, solution.mode, np.zeros(model.size))
    _, estimate = find_mode(ChainRule(mapping), solution.patterns, start, tick)
    refit = Solution(model, solution.patterns, estimate, design=solution.design)
    return refit if estimate.converged else None


class Rules(NamedTuple):
    """What a revision asks of a cell, besides its test."""

    given: (
        np.ndarray
    )  # the 1s that go only on evidence of a small slope, not for a nonsignificant one
    cutoff: float = 0.0  # the standardised loading that an added cell needs
    any_sign: bool = False  # whether its slope may oppose the item's main one


def revised(
    step: Solution, found: Evidence, tick: Tick, rules: Rules
) -> tuple[Solution, dict[str, np.ndarray]]:
    """Change cells a few at a time, keeping each change only if the refit bears it out.

    One wrong cell disturbs the tests of others, so the clearest go first, and a cell that was
    added goes again once it is not needed. Returns the last fit and, as `Evidence.columns`, the
    tests on which the cells were changed.
    """
    tried = {step.model.q.tobytes()}
    reasons = found.columns()
    for _ in range(MOST_ROUNDS):
        for spec in _proposals(step, found, rules):
            if spec.matrix.tobytes() in tried:
                continue
            tried.add(spec.matrix.tobytes())
            refit = refitted(step, spec, tick)
            dropped = step.effective_parameters - refit.effective_parameters if refit else 0
            if refit and refit.bic < step.bic + 2 * max(dropped, 0):
                flipped = spec.matrix != step.model.q
                reasons = {n: np.where(flipped, v, reasons[n]) for n, v in found.columns().items()}
                step, found = refit, evidence(refit)
                break
        else:
            break
    # A score test far from the truth overshoots, so a cell that was added has the refit's tests.
    confirmed = {"slope": found.in_q, "se": found.in_q} | dict.fromkeys(
        ["chi2", "p"], found.in_q & (found.p < LEVEL)
    )
    return step, {n: np.where(confirmed[n], v, reasons[n]) for n, v in found.columns().items()}


def _proposals(step: Solution, found: Evidence, rules: Rules) -> Iterator[QSpec]:
    """Batches of changes to try in turn: the clearest additions, then drops; each then singly."""
    model = step.model
    q, chi2, significant = model.q, found.chi2, found.p < LEVEL
    main = np.take_along_axis(found.slope, np.abs(found.slope * q).argmax(axis=1)[:, None], axis=1)
    # An item whose slopes are all near zero has no direction of its own yet, and takes the traits'.
    direction = np.where((significant & q).any(axis=1, keepdims=True), np.sign(main), 1)
    rise = np.abs(found.slope) if rules.any_sign else found.slope * direction
    adds = ~q & significant & (rise > WORTH_ADDING * found.size)
    adds &= rise >= rules.cutoff * np.hypot(residual_sds(step.items), found.size)
    drops = q & ~significant & (~rules.given | (found.p_small < LEVEL))
    clearest = chi2 >= chi2[adds].max(initial=0) / 4
    batches = (adds & clearest, -chi2), (drops, chi2), (adds, -chi2)
    for most in len(q), 1:
        for cells, order in batches:
            yield _flipped(model, np.argwhere(cells)[np.argsort(order[cells])], most)


def _flipped(model: Model, cells: np.ndarray, most: int) -> QSpec:
    """Flip up to `most` of `cells`, one an item, passing over any that loses identification."""
    spec, changed, is_identified = model.spec, set[int](), not why_unidentified(model)
    for item, trait in cells:
        if item in changed or len(changed) == most:
            continue
        matrix = spec.matrix.copy()
        matrix[item, trait] ^= True
        trial = replace(spec, matrix=matrix)
        if (
            matrix[item].any()
            and (is_identified or matrix[item, trait] or matrix[:, trait].sum() >= FEWEST_ITEMS)
            and matrix[:, trait].any()
            and not (
                why_unidentified(replace(model, spec=trial))
                if is_identified
                else trial.exchangeable
            )
        ):
            spec = trial
            changed.add(item)
    return spec
