"""A Bayesian fit: from the mode, choose the integration, warm up, and sample until converged."""

from functools import partial

import numpy as np

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.chains import Chains, Draws
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.information import information
from irtmagic.estimation.mass_matrix import first_scale, rescaling, stretching_slow_directions
from irtmagic.estimation.results import MOST_DIVERGENT, SMALLEST_ESS, Mixing, Sample, mixing
from irtmagic.estimation.targets import target_on
from irtmagic.integration.grid import Grid
from irtmagic.integration.groups import AnyPatterns, parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import FINEST_LEVEL, Rule, choose_quadratures, shared_rule
from irtmagic.interrupts import interruptible
from irtmagic.model.estimates import thinned
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.model.reporting import monitored
from irtmagic.progress import Progress
from irtmagic.threads import parallel

FIRST_DRAWS = 500
MOST_DRAWS = 10_000  # a chain, when the number is left to the sampler
WARM_UP = (60, 100, 160)  # stages; the later ones run only while the mass matrix is still changing
ACCEPTANCE = 0.8
CAUTIOUS_ACCEPTANCE = 0.95  # for a second try with shorter steps, if too many diverged
RETUNING = 100
MOST_NODES = 2500  # a larger grid is slower than sampling the traits
GRID_TOLERANCE = 0.3
"""How much the grid's error in the log-likelihood may vary over the posterior, as an SD.

A constant error leaves the posterior as it is. A varying one moves no mean by more SDs than its
own SD, and since it is spread over all parameters, each by far less.
"""


def sample_posterior(
    model: Model,
    patterns: AnyPatterns,
    centre: np.ndarray,
    *,
    draws: int | None,
    chains: int,
    seed: int,
    progress: Progress,
) -> Sample:
    """Sample `draws` a chain or, without it, until converged. `centre` is near the mode."""
    chain = ChainRule(mapping := CoordinateMap(model), jacobian=True)
    items, level = mapping.items(centre), -1.25
    rng, *generators = np.random.default_rng(seed).spawn(chains + 1)
    quadratures = choose_quadratures(items, patterns, 0)
    scale = interruptible(lambda: first_scale(information(chain, centre, quadratures, patterns)))
    starts = centre + rng.normal(size=(chains, model.size)) @ scale
    # Every seed gets the same grid, and so shares its compiled code.
    probes = centre + np.random.default_rng(0).normal(size=(12, model.size)) @ scale
    while True:
        progress.stage("choosing the grid")
        checks = _GridCheck.by_group(items, mapping.items(probes), patterns)
        grids = [_adequate_grid(check, level) for check in checks]
        sampler = Chains(model, target_on(grids, items, patterns), generators, progress.advance)
        progress.stage("compiling")
        sampler.place(starts, centre, scale)
        warm_up = _warm_up(sampler, progress)
        kept, diagnosis = _sample(sampler, mapping, centre, draws, progress)
        if draws is None and kept.diverging.mean() > MOST_DIVERGENT:
            progress.stage("warming up", chains * RETUNING)
            sampler.run(RETUNING, CAUTIOUS_ACCEPTANCE)
            kept, diagnosis = _sample(sampler, mapping, centre, draws, progress)
            warm_up += RETUNING
        probes = thinned(kept.coordinates, 24)
        checks = _GridCheck.by_group(items, mapping.items(probes), patterns)
        pairs = zip(checks, grids, strict=True)
        error = float(np.linalg.norm([check.error(grid) for check, grid in pairs if grid]))
        level = max((grid.level for grid in grids if grid), default=0)
        if error <= GRID_TOLERANCE:
            break
        level, starts = level + 0.5, kept.coordinates[:, -1]
    return Sample(
        parameters=mapping.parameters(kept.coordinates),
        mode=mapping.parameters(centre),
        statistics={
            "energy": kept.energy,
            "acceptance_rate": kept.acceptance,
            "n_steps": kept.leapfrogs.astype(int),
            "diverging": kept.diverging.astype(bool),
        },
        mixing=diagnosis,
        warm_up=warm_up,
        nodes=max(grid.log_weights.size for grid in grids if grid) if all(grids) else 0,
        level=level,
        integration_error=error,
    )


def _adequate_grid(check: _GridCheck, level: float) -> Rule | None:
    """The coarsest grid from `level` on that passes the `check` with room to spare, if any.

    The room is wide because the errors have long tails, and a grid that fails later costs a refit.
    """
    for trial in np.arange(level, FINEST_LEVEL, 0.25):
        grid = shared_rule(check.items, check.patterns, trial, MOST_NODES)
        if grid is None or check.error(grid) <= check.allowed:
            return grid and _eased(grid, check)
    return None


def _eased(grid: Rule, check: _GridCheck) -> Rule:
    """The weak axes often set the level, and then many nodes on the first buy nothing."""
    allowed = min(1.2 * check.error(grid), check.allowed)
    for easing in (0.85, 0.7, 0.6) if isinstance(grid, Grid) and grid.axes is not None else ():
        eased = shared_rule(check.items, check.patterns, grid.level, MOST_NODES, easing)
        if eased is None or check.error(eased) > allowed:
            break
        grid = eased
    return grid


class _GridCheck:
    """Compares grids for `items` with a finer one, at `probes` drawn from the posterior."""

    def __init__(self, items: Items, probes: Items, patterns: Patterns, groups: int = 1) -> None:
        self.items, self.probes, self.patterns = items, probes, patterns
        self.allowed = GRID_TOLERANCE / 3 / groups**0.5  # before sampling
        self._known: dict[bytes, np.ndarray] = {}

    @classmethod
    def by_group(cls, items: Items, probes: Items, patterns: AnyPatterns) -> list[_GridCheck]:
        parts = parts_of(patterns)
        return [cls(p.own(items), p.own(probes), p.patterns, len(parts)) for p in parts]

    def error(self, grid: Rule) -> float:
        finer = shared_rule(
            self.items, self.patterns, max(np.ceil(grid.level), 1) + 1, 100 * MOST_NODES
        )
        if finer is None:
            return np.inf
        return float(np.std(self._log_likelihoods(finer) - self._log_likelihoods(grid), ddof=1))

    def _log_likelihoods(self, grid: Rule) -> np.ndarray:
        key, counts = grid.nodes.tobytes(), self.patterns.counts
        if key not in self._known:
            grid = grid.as_float32(self.patterns) if isinstance(grid, Grid) else grid
            each = parallel(partial(grid.log_likelihoods, patterns=self.patterns), self.probes)
            self._known[key] = np.array([values @ counts for values in each])
        return self._known[key]


def _warm_up(sampler: Chains, progress: Progress) -> int:
    """Tune the mass matrix and the step size; return the number of transitions that it took."""
    chains, made = len(sampler.generators), 0
    for length in WARM_UP:
        progress.stage("warming up", chains * length)
        stage = sampler.run(length, ACCEPTANCE)
        made += length
        coordinates, gradients = (a[:, 10:].reshape(-1, a.shape[-1]) for a in stage[:2])
        positions = np.linalg.solve(sampler.scale, coordinates.T).T
        change, stretch = rescaling(positions, gradients)
        settled = stretch < (1.5 if sampler.target.latent else 1.3)  # persons add noise
        if settled and made == WARM_UP[0]:
            return made
        sampler.lengthen()
        scale = sampler.scale @ change
        if settled or made == sum(WARM_UP):
            scale = scale @ stretching_slow_directions(stage.coordinates[:, 10:], scale)
        sampler.place(stage.coordinates[:, -1], coordinates.mean(axis=0), scale)
        if settled:
            break
    progress.stage("warming up", chains * 50)
    sampler.run(50, ACCEPTANCE)
    return made + 50


def _sample(
    sampler: Chains, mapping: CoordinateMap, mode: np.ndarray, draws: int | None, progress: Progress
) -> tuple[Draws, Mixing]:
    chains = len(sampler.generators)
    stretches, length = [], draws or FIRST_DRAWS
    while True:
        progress.stage("sampling", chains * length)
        stretches.append(sampler.run(length))
        kept = Draws(*(np.concatenate(parts, axis=1) for parts in zip(*stretches, strict=True)))
        kept = kept._replace(coordinates=mapping.oriented(kept.coordinates, mode))
        diagnosis = mixing(monitored(mapping.model, mapping.values(kept.coordinates)))
        made = kept.energy.shape[1]
        if draws or diagnosis.converged or made >= MOST_DRAWS:
            return kept, diagnosis
        growth = np.clip(SMALLEST_ESS / max(diagnosis.smallest_ess, 1) - 1, 0.4, 1)
        length = min(50 * round(made * growth / 50), MOST_DRAWS - made)
