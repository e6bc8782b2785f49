"""Chains of NumPyro's No-U-Turn sampler, advanced side by side a transition at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import hmc_util

from irtmagic.estimators.targets import Joint, Marginal, Target, on_device, potential
from irtmagic.estimators.threads import CORES
from irtmagic.models.arrays import Array
from irtmagic.models.model import Model

DEEPEST_TREE = 8
_tracing = threading.Lock()  # NumPyro's state is shared between threads


class Draws(NamedTuple):
    """A stretch of all chains. Every array begins with (chain, draw)."""

    coordinates: np.ndarray
    gradients: np.ndarray  # of the energy, in the sampler's own units
    energy: np.ndarray
    acceptance: np.ndarray
    leapfrogs: np.ndarray
    diverging: np.ndarray


@lru_cache(maxsize=4)  # each holds about 30 MB
def _transition(model: Model, likelihood: Marginal | Joint, dtype: type) -> Any:
    # JAX remembers the precision in which it first met an array, so each `dtype` gets its own.
    model, likelihood = deepcopy((model, likelihood))

    def transition(state: Any, noise: Any, step: Array, depth: Array, arguments: Any) -> Any:
        (position, energy, gradient), (momentum, key) = state, noise
        kinetic = hmc_util.euclidean_kinetic_energy
        _, leapfrog = hmc_util.velocity_verlet(potential(model, likelihood, *arguments), kinetic)
        tree = hmc_util.build_tree(
            leapfrog,
            kinetic,
            (position, momentum, energy, gradient),
            jnp.ones_like(position),
            step,
            jax.random.wrap_key_data(key, impl="threefry2x32"),
            max_tree_depth=(depth, DEEPEST_TREE),
        )
        acceptance = tree.sum_accept_probs / tree.num_proposals
        statistics = [tree.z_proposal_energy, acceptance, tree.num_proposals, tree.diverging]
        size = model.size
        record = [tree.z_proposal[:size], tree.z_proposal_grad[:size], jnp.stack(statistics)]
        return (tree.z_proposal, tree.z_proposal_pe, tree.z_proposal_grad), jnp.concat(record)

    return jax.jit(transition)


class Chains:
    """Chains that share one step size and one metric: coordinates are ``centre + scale @ u``.

    The calling thread only waits, so an interrupt reaches it at once, even during compilation.
    `report` is given the number of transitions made since its last call, and may raise to cancel.
    """

    def __init__(
        self,
        model: Model,
        target: Target,
        generators: list[np.random.Generator],
        report: Callable[[int], object],
    ) -> None:
        self.model, self.target, self.generators, self.report = model, target, generators, report
        self.step = 1.2 * (model.size + target.latent) ** -0.25
        self._persons = [rng.normal(size=target.latent) for rng in generators]
        self._stop = threading.Event()
        self._made = [0] * len(generators)

    def place(self, coordinates: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> None:
        """Set the metric, and put the chains at `coordinates` (chain, size)."""
        self.centre, self.scale = centre, scale
        self._arguments = (self.target.data, *on_device((centre, scale), self.target.dtype))
        positions = np.hstack([np.linalg.solve(scale, (coordinates - centre).T).T, self._persons])

        def settle(chain: int) -> Any:
            # A step of no length from an endless energy is always taken, and so finds the true
            # energy and gradient without a second compilation.
            state = on_device((positions[chain], 1e30, 0 * positions[chain]), self.target.dtype)
            with _tracing:
                return self._move(chain, state, 0.0, 1)[0]

        self._states = self._side_by_side(settle)

    def run(self, length: int, acceptance: float | None = None) -> Draws:
        """Make `length` transitions, tuning the step size to `acceptance` if that is given."""

        # A trajectory of about a whole period can hide its U-turn and circle on. A period is 2 pi
        # here, and among many persons no direction is much slower than that.
        longest = 4.5 if self.target.latent else 12

        def advance(chain: int) -> tuple[np.ndarray, float]:
            records: list[np.ndarray] = []
            log_steps = [np.log(self.step)]
            while len(records) < length and not self._stop.is_set():
                step = np.exp(log_steps[-1])
                depth = int(np.clip(np.ceil(np.log2(longest / step + 1)), 1, DEEPEST_TREE))
                self._states[chain], record = self._move(chain, self._states[chain], step, depth)
                records.append(record)
                self._made[chain] += 1
                if acceptance is not None:  # Robbins and Monro's search
                    gain = 1.5 / np.sqrt(len(records) + 1)
                    log_steps.append(log_steps[-1] + gain * (record[-3] - acceptance))
            return np.array(records, dtype=float), np.mean(log_steps[len(log_steps) // 2 :])

        records, log_steps = map(np.array, zip(*self._side_by_side(advance), strict=True))
        self.step, size = float(np.exp(log_steps.mean())), self.model.size
        self._persons = [np.asarray(state[0])[size:] for state in self._states]
        coordinates = self.centre + records[..., :size] @ self.scale.T
        return Draws(coordinates, records[..., size:-4], *np.moveaxis(records[..., -4:], -1, 0))

    def _move(self, chain: int, state: Any, step: float, depth: int) -> Any:
        rng, dtype = self.generators[chain], self.target.dtype
        momentum = rng.standard_normal(state[0].shape, np.float32).astype(dtype, copy=False)
        noise = momentum, rng.integers(2**32, size=2, dtype=np.uint32)
        transition = _transition(self.model, self.target.likelihood, dtype)
        state, record = transition(state, noise, dtype(step), depth, self._arguments)
        return state, np.asarray(record)

    def _side_by_side(self, work: Callable[[int], Any]) -> list[Any]:
        def scoped(chain: int) -> Any:
            double = self.target.dtype is np.float64
            with jax.enable_x64(double), jax.default_matmul_precision("highest"):
                return work(chain)

        pool = ThreadPoolExecutor(CORES, thread_name_prefix="irtmagic-chain")
        futures: list[Future] = []
        reported, busy = sum(self._made), True
        try:
            futures.extend(pool.submit(scoped, chain) for chain in range(len(self.generators)))
            while busy:
                busy = bool(wait(futures, timeout=0.1).not_done)
                made = sum(self._made)
                self.report(made - reported)
                reported = made
        finally:
            if busy:
                self._stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
        return [future.result() for future in futures]
