"""Each parameter's estimate and uncertainty, from draws or from the observed information."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.information import fixed_information, information
from irtmagic.estimation.item_table import CONVENTIONAL, conventional
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.results import Maximum, Sample
from irtmagic.estimation.separable import KnownTraits
from irtmagic.estimation.skills import off_the_bounds
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import pooled
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.arrays import Values
from irtmagic.model.default_priors import ASYMPTOTES
from irtmagic.model.estimates import Estimates
from irtmagic.model.loadings import standardized_solution
from irtmagic.model.model import Model
from irtmagic.model.reporting import reported, whole
from irtmagic.model.skill_reporting import SHARES
from irtmagic.model.skills import SkillModel
from irtmagic.spec import parse_prior
from irtmagic.threads import add_up, parallel

Statistics = dict[str, Values]
"""By column ("estimate", "sd", "lower", ...), then by parameter; NaN where nothing is estimated.

The errors, "se" or "sd", also have those of the item table's `conventional` arrays.
"""

PROBABILITY = 0.95  # of every interval
SINGULAR = 1e-5  # an eigenvalue of the information, scaled to a unit diagonal
SINGULAR_PRODUCTS = 1e-11  # the same for a cross-product, which has no error of integration
FLAT = 1e-3  # a value loses its error if it would double were a singular eigenvalue this large
AT_BOUND = 0.995  # a correlation
HELD_NUMBERS = 2**17
OFF_THE_BOUND = parse_prior("LKJ(2)")


def statistics(solution: Solution, bounds: bool = True) -> Statistics:
    if isinstance(solution.result, Sample):
        return _posterior(solution.estimates, solution.result)
    centre = solution.estimates.means()
    if isinstance(solution.model, SkillModel):
        errors = _errors_of_skills(solution, solution.result)
    else:
        errors = _standard_errors(solution, solution.result, SINGULAR)
    tail, design = (1 + PROBABILITY) / 2, solution.design
    z = stdtrit(design.units - 1, tail) if design else ndtri(tail)

    def end(name: str, side: int) -> np.ndarray:
        if name in ASYMPTOTES:  # on the logit scale, which keeps the interval within 0..1
            p = np.clip(centre[name], 1e-12, 1 - 1e-12)
            return expit(logit(p) + side * z * errors[name] / (p * (1 - p)))
        if name in SHARES:
            return _wilson(centre[name], errors[name], side * z)
        if name == "sd":
            return centre[name] * np.exp(side * z * errors[name] / centre[name])
        if name == "correlation":  # Fisher's scale is for observed scores, and fails near 1
            return np.clip(centre[name] + side * z * errors[name], -1, 1)
        return centre[name] + side * z * errors[name]

    lower, upper = ({name: end(name, side) for name in centre} for side in (-1, 1))
    found = {"estimate": centre, "se": errors, "lower": lower, "upper": upper}
    if (at_bound := np.abs(centre.get("correlation", np.zeros(1))) > AT_BOUND).any() and bounds:
        inside = statistics(_off_the_bound(solution, solution.result), bounds=False)
        for column, join in ("se", np.fmax), ("lower", np.fmin), ("upper", np.fmax):
            ours, theirs = found[column]["correlation"], inside[column]["correlation"]
            ours[at_bound] = join(ours, theirs)[at_bound]
    return found


def _errors_of_skills(solution: Solution, estimate: Maximum) -> Values:
    errors = _standard_errors(off_the_bounds(solution), estimate, SINGULAR_PRODUCTS)
    # No share can vary by more than 0.5.
    return {n: np.where((v > 0.5) & (n in SHARES), np.nan, v) for n, v in errors.items()}


def _wilson(share: np.ndarray, error: np.ndarray, z: float) -> np.ndarray:
    """An end of Wilson's interval, for a share among as many persons as its `error` implies.

    At a bound that would be nobody, so the shift is held to that of a share of one person.
    """
    weight = np.minimum(
        z**2 * error**2 / np.maximum(share * (1 - share), 1e-300), abs(2 * z) * error
    )
    end = (share + weight / 2 + np.sign(z) * np.hypot(z * error, weight / 2)) / (1 + weight)
    return np.where(np.isnan(error), (z > 0) + 0 * share, end.clip(0, 1))


def _off_the_bound(solution: Solution, estimate: Maximum) -> Solution:
    """The mode under a prior that only just keeps correlations from 1 and -1.

    At that bound the likelihood is still rising, and its curvature there gives far too narrow an
    interval. The far end of this mode's interval is close to the exact posterior's.
    """
    model = solution.model.with_priors({**solution.model.priors, "correlation": OFF_THE_BOUND})
    cells, population = model.layout.split(solution.mode.copy())
    pairs = population[..., : model.population.size]
    pairs[...] = pairs.clip(-2, 2)
    mapping, start = CoordinateMap(model), model.layout.join(cells, population)
    mode = rough_mode(ChainRule(mapping), solution.patterns, start, lambda: None)
    return replace(
        solution, model=model, result=replace(estimate, parameters=mapping.parameters(mode))
    )


def _of_traits(model: Model, values: Values) -> Values:
    """What has errors too, where traits are continuous: the item table and the loadings."""
    if isinstance(model, SkillModel):
        return {}
    return conventional(model, whole(model, values)) | standardized_solution(model, values)


def _posterior(estimates: Estimates, sample: Sample) -> Statistics:
    from arviz_stats.base import array_stats

    model = estimates.model
    values = model.values(estimates.parameters.reshape(-1, model.size))
    draws = reported(model, values)
    sds = {n: v.std(axis=0, ddof=1) for n, v in (draws | _of_traits(model, values)).items()}
    intervals = {name: array_stats.hdi(v, PROBABILITY, axis=0) for name, v in draws.items()}
    return {
        "estimate": {name: v.mean(axis=0) for name, v in draws.items()},
        "sd": sds,
        "lower": {name: v[..., 0] for name, v in intervals.items()},
        "upper": {name: v[..., 1] for name, v in intervals.items()},
        "ess_bulk": sample.mixing.ess,
        "r_hat": sample.mixing.rhat,
    }


def observed_information(solution: Solution, estimate: Maximum) -> np.ndarray:
    chain, patterns = ChainRule(solution.mapping), solution.patterns
    if estimate.theta is not None:
        return fixed_information(
            chain, solution.mode, KnownTraits(pooled(patterns), estimate.theta)
        )
    quadrature = choose_quadratures(solution.items, patterns, estimate.level)
    return information(chain, solution.mode, quadrature, patterns)


def _inverse_root(matrix: np.ndarray, singular: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows whose cross-product is the inverse, and which of them are not along a `singular` axis.

    Cholesky's factor is ten times as fast as the eigenvectors, which only a singular matrix needs.
    """
    try:
        np.linalg.cholesky(matrix - singular * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        sizes, axes = np.linalg.eigh(matrix)
        return (axes / np.sqrt(np.where(sizes > singular, sizes, FLAT))).T, sizes > singular
    return _inverted(np.linalg.cholesky(matrix)), np.ones(len(matrix), dtype=bool)


def _inverted(lower: np.ndarray) -> np.ndarray:
    """A triangular matrix, inverted in place. SciPy holds the GIL for that, and so an interrupt."""
    if len(lower) < 100:
        lower[:] = np.linalg.inv(lower)
    else:
        half = len(lower) // 2
        first, last = _inverted(lower[:half, :half]), _inverted(lower[half:, half:])
        lower[half:, :half] = -last @ lower[half:, :half] @ first
    return lower


def _standard_errors(solution: Solution, estimate: Maximum, singular: float) -> Values:
    """By the delta method; NaN on an edge, and along a direction without information."""
    model = solution.model
    if solution.design:
        matrix, meat = solution.sandwich.bread, solution.sandwich.meat
    else:
        matrix = observed_information(solution, estimate)
    unit = 1 / np.sqrt(np.maximum(np.abs(np.diag(matrix)), 1e-3))
    scaled = matrix * unit * unit[:, None]
    if model.rotation:
        basis = np.linalg.qr(solution.free_directions / unit[:, None]).Q
        steps, is_regular = _inverse_root(basis.T @ scaled @ basis, singular)
        steps = steps @ basis.T
    else:
        steps, is_regular = _inverse_root(scaled, singular)
    steps *= unit
    if solution.design:
        regular = steps[is_regular]
        spreads, turn = np.linalg.eigh(regular @ meat @ regular.T)
        steps[is_regular] = (turn * np.sqrt(np.maximum(spreads, 0))).T @ regular
    nudge = 1e-6 / np.maximum(np.abs(steps).max(axis=1), 1)

    def derived(coordinates: np.ndarray) -> Values:
        values = solution.mapping.values(coordinates)
        return reported(model, values) | _of_traits(model, values)

    def squares(part: np.ndarray) -> tuple[np.ndarray, ...]:
        shift = steps[part] * nudge[part, None]
        up, down = derived(solution.mode + shift), derived(solution.mode - shift)
        return tuple((((up[n] - down[n]).T / (2 * nudge[part])) ** 2).sum(axis=-1).T for n in zeros)

    def variances(chosen: np.ndarray) -> Values:
        parts = np.array_split(
            np.flatnonzero(chosen), 1 + chosen.sum() * model.size // HELD_NUMBERS
        )
        return dict(zip(zeros, add_up(parallel(squares, parts), (*zeros.values(),)), strict=True))

    zeros = {name: 0 * value for name, value in derived(solution.mode).items()}
    known, unknown = variances(is_regular), variances(~is_regular)
    edge, name = {}, model.notation.polynomial
    if name in model.blocks:  # where coefficients are free, a slope can touch zero
        coefficients = whole(model, model.values(estimate.parameters))[name]
        edge[name] = np.reshape(
            [
                model.polynomials.touching(own)
                for own in coefficients.reshape(-1, *coefficients.shape[-2:])
            ],
            (*coefficients.shape[:-1], 1),
        )
        edge |= dict.fromkeys(CONVENTIONAL, edge[name])
    return {
        name: np.where(
            (unknown[name] > variance) | edge.get(name, False), np.nan, np.sqrt(variance)
        )
        for name, variance in known.items()
    }
