"""Chains of NumPyro's No-U-Turn sampler, advanced side by side a few transitions at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from math import log
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import hmc_util

from irtmagic.estimation.targets import Likelihood, Target, on_device, potential
from irtmagic.model.arrays import Array
from irtmagic.model.model import Model
from irtmagic.model.priors import has_closed_form
from irtmagic.threads import CORES

DEEPEST_TREE = 8
LONGEST_STEP = 1.15  # three of them just pass half a period of a standard normal, where a tree ends
BATCH = 25  # transitions in one call of the compiled code, which nothing can interrupt
BATCH_NUMBERS = 2**22  # transitions times the numbers in their data, likewise
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_tracing = threading.Lock()  # NumPyro's state is shared between threads


class Draws(NamedTuple):
    """A stretch of all chains. Every array begins with (chain, draw)."""

    coordinates: np.ndarray
    gradients: np.ndarray  # of the energy, in the sampler's own units
    energy: np.ndarray
    acceptance: np.ndarray
    leapfrogs: np.ndarray
    diverging: np.ndarray


class Trajectories(NamedTuple):
    """How far the chains move in one transition. The period of a standard normal is 2 pi."""

    longest: float  # after which a trajectory is not doubled again
    pace: float  # of the persons' traits, relative to the items


# A trajectory of about a whole period can hide its U-turn and circle on. Among many persons no
# direction is much slower than the others, and the limit can be tighter.
MARGINAL, LONG = Trajectories(12, 1), Trajectories(4.5, 1)
# If the posterior is near normal, half a period only mirrors a draw, which does nothing for R-hat
# of the spread; a quarter gives an independent one. Slower persons, whose sheer number sets the
# step size, let the items cover that in fewer steps.
SHORT = Trajectories(2.3, 0.7)


def split_integrator(energy: Callable[[Array], Array], pace: Array = 1.0) -> Callable[..., tuple]:
    """One step of a leapfrog that follows a standard normal exactly, for ``build_tree``.

    The normal's flow is a rotation, and only the rest of the `energy` kicks the momentum (Shahbaba,
    Lan, Johnson and Neal, 2014). The nearer a posterior is to normal, the longer the steps can be.
    Each coordinate's step is multiplied by its `pace`, as if it were heavier.
    """

    def update(step: Array, _: Array, state: tuple) -> tuple:
        position, momentum, _, gradient = state
        step = step * pace
        momentum -= step / 2 * (gradient - position)
        cosine, sine = jnp.cos(step), jnp.sin(step)
        position, momentum = (
            cosine * position + sine * momentum,
            cosine * momentum - sine * position,
        )
        value, gradient = jax.value_and_grad(energy)(position)
        return position, momentum - step / 2 * (gradient - position), value, gradient

    return update


def _with_arguments(model: Model, arguments: dict[str, dict[str, Array]]) -> Model:
    """`model`, with these arguments in the priors that they name."""
    priors = {n: replace(model.priors[n], values=tuple(a.items())) for n, a in arguments.items()}
    return model.with_priors({**model.priors, **priors})


@lru_cache(maxsize=4)  # each holds about 30 MB
def _transitions(model: Model, likelihood: Likelihood, dtype: type) -> Any:
    # JAX remembers the precision in which it first met an array, so each `dtype` gets its own.
    model, likelihood = deepcopy((model, likelihood))
    size = model.size

    def transitions(state: Any, log_step: Array, count: Array, plan: Any, arguments: Any) -> Any:
        """Make `count` transitions, and give their records: a row each, as in `Draws`."""
        momenta, keys, gains, acceptance, (longest, pace) = plan
        values, *others = arguments
        integrator = split_integrator(
            potential(_with_arguments(model, values), likelihood, *others),
            jnp.where(jnp.arange(len(state[0])) < size, 1, pace),
        )

        def transition(number: Array, carried: Any) -> Any:
            (position, energy, gradient), log_step, records = carried
            step = jnp.exp(log_step)
            depth = jnp.where(step, jnp.log2(longest / step + 1), 1).clip(1, DEEPEST_TREE)
            tree = hmc_util.build_tree(
                integrator,
                hmc_util.euclidean_kinetic_energy,
                (position, momenta[number], energy, gradient),
                jnp.ones_like(position),
                step,
                jax.random.wrap_key_data(keys[number], impl="philox2x32"),
                max_tree_depth=(depth, DEEPEST_TREE),
            )
            accepted = tree.sum_accept_probs / tree.num_proposals
            log_step += gains[number] * (accepted - acceptance)  # Robbins and Monro's search
            log_step = jnp.minimum(log_step, log(LONGEST_STEP))
            last = [tree.z_proposal_energy, accepted, tree.num_proposals, tree.diverging, log_step]
            record = [tree.z_proposal[:size], tree.z_proposal_grad[:size], jnp.stack(last)]
            state = tree.z_proposal, tree.z_proposal_pe, tree.z_proposal_grad
            return state, log_step, records.at[number].set(jnp.concat(record))

        records = jnp.zeros((len(gains), 2 * size + 5), dtype)
        state, _, records = jax.lax.fori_loop(0, count, transition, (state, log_step, records))
        return state, records

    return jax.jit(transitions, compiler_options=COMPILER_OPTIONS)


class Chains:
    """Chains that share a step size and a mass matrix: coordinates are ``centre + scale @ u``.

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
        # Priors that follow the data differ from fit to fit, so their numbers are not compiled in.
        self._priors = {n: p.arguments for n, p in model.priors.items() if has_closed_form(p)}
        blanks = {name: dict.fromkeys(arguments, 0) for name, arguments in self._priors.items()}
        self._compiled = _transitions(
            _with_arguments(model, blanks), target.likelihood, target.dtype
        )
        self.trajectories = SHORT if target.likelihood.samples_traits else MARGINAL
        self.step = min(2 * (model.size + target.latent) ** -0.25, LONGEST_STEP)
        numbers = sum(array.size for array in jax.tree.leaves(target.data))
        self._batch = int(np.clip(BATCH_NUMBERS // numbers, 1, BATCH))
        self._persons = [rng.normal(size=target.latent) for rng in generators]
        self._stop = threading.Event()
        self._made = [0] * len(generators)

    def place(self, coordinates: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> None:
        """Set the mass matrix, and put the chains at `coordinates` (chain, size)."""
        self.centre, self.scale = centre, scale
        priors, *scaling = on_device((self._priors, centre, scale), self.target.dtype)
        self._arguments = priors, self.target.data, *scaling
        positions = np.hstack([np.linalg.solve(scale, (coordinates - centre).T).T, self._persons])

        def settle(chain: int) -> Any:
            # A step of no length from an endless energy is always taken, and so finds the true
            # energy and gradient without a second compilation.
            state = on_device((positions[chain], 1e30, 0 * positions[chain]), self.target.dtype)
            with _tracing:
                return self._move(chain, state, -np.inf, np.zeros(1), 0)[0]

        self._states = self._side_by_side(settle)

    def lengthen(self) -> None:
        """Give up `SHORT` trajectories, for a posterior that is not near normal."""
        if self.trajectories == SHORT:
            self.trajectories, self.step = LONG, self.step * SHORT.pace

    def run(self, length: int, acceptance: float | None = None) -> Draws:
        """Make `length` transitions, tuning the step size to `acceptance` if that is given."""

        gains = 1.5 / np.sqrt(np.arange(length) + 2) * (acceptance is not None)

        def advance(chain: int) -> np.ndarray:
            batches, log_step = [], log(self.step)
            for start in range(0, length, self._batch):
                if self._stop.is_set():
                    break
                self._states[chain], records = self._move(
                    chain,
                    self._states[chain],
                    log_step,
                    gains[start:][: self._batch],
                    acceptance or 0,
                )
                batches.append(records)
                log_step = records[-1, -1]
                self._made[chain] += len(records)
            return np.concatenate(batches, dtype=float)

        records, size = np.array(self._side_by_side(advance)), self.model.size
        self.step = float(np.exp(records[:, length // 2 :, -1].mean()))
        self._persons = [np.asarray(state[0])[size:] for state in self._states]
        coordinates = self.centre + records[..., :size] @ self.scale.T
        return Draws(coordinates, records[..., size:-5], *np.moveaxis(records[..., -5:-1], -1, 0))

    def _move(
        self, chain: int, state: Any, log_step: float, gains: np.ndarray, acceptance: float
    ) -> tuple[Any, np.ndarray]:
        """A transition for each of the `gains`, by which it moves the step size."""
        rng, dtype, batch = self.generators[chain], self.target.dtype, self._batch
        plan: tuple = (
            rng.standard_normal((batch, *state[0].shape), np.float32).astype(dtype, copy=False),
            rng.integers(2**32, size=(batch, 1), dtype=np.uint32),
            np.resize(gains, batch).astype(dtype),
            dtype(acceptance),
            np.array(self.trajectories, dtype),
        )
        state, records = self._compiled(state, dtype(log_step), len(gains), plan, self._arguments)
        return state, np.asarray(records)[: len(gains)]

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
