"""Fitting monotonic polynomial items, and choosing their k.

Each k starts from the fit of the k below it, so the likelihood never falls as k grows.
"""

from typing import NamedTuple

import numpy as np

from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Tick, climb
from irtmagic.estimators.grid import line_grid
from irtmagic.estimators.mode import find_mode, log_likelihoods, rough_mode, runaway_items
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.results import Estimate
from irtmagic.estimators.separable import EVERY, KnownTraits, OthersHeld, Separable
from irtmagic.estimators.starts import one_trait_start
from irtmagic.models.fmpmodel import FmpModel
from irtmagic.models.items import Items

MOST_SELECTIONS = 8


class State(NamedTuple):
    """A model at some coordinates, as cells (item, column)."""

    model: FmpModel
    cells: np.ndarray

    @classmethod
    def of(cls, model: FmpModel, items: Items) -> State:
        return cls(model, model.cells_of(items) * model.free)

    @property
    def coordinates(self) -> np.ndarray:
        return self.cells[self.model.free]

    @property
    def items(self) -> Items:
        return self.model.items_at(self.coordinates)

    def at(self, coordinates: np.ndarray) -> State:
        return State(self.model, self.model.split(coordinates)[0])

    def with_k(self, k: np.ndarray, lean: float = 0.0) -> State:
        """Pairs are dropped, or added with a slight bend that has the sign of `lean`."""
        old, model = self.model, self.model.with_k(k)
        first, cells = model.first, np.zeros(model.free.shape)
        cells[:, first + 1 :] = model.bends.slight(model, lean, self.cells[:, first, None])
        width = min(model.free.shape[1], old.free.shape[1])
        np.copyto(cells[:, :width], self.cells[:, :width], where=old.free[:, :width])
        return State(model, cells * model.free)


class Alternatives(NamedTuple):
    """Each item's log-likelihood (item, k), and for each k the items that reach it.

    With fixed effects it is the item's own. A marginal one is the gain over the present fit.
    """

    values: np.ndarray
    fits: list[State]

    def taken(self, state: State, k: np.ndarray) -> State:
        """`state`, with each item whose `k` differs replaced by its alternative."""
        result = state.with_k(k)
        for each, fit in enumerate(self.fits):
            rows = (k != state.model.k) & (k == each)
            result.cells[rows] = fit.with_k(k).cells[rows]
        return result


class Search:
    """The search for these `patterns`: marginal, or with fixed effects if `theta` is given."""

    def __init__(self, patterns: Patterns, theta: np.ndarray | None, tick: Tick) -> None:
        self.patterns, self.theta, self.tick = patterns, theta, tick
        self.known = None if theta is None else KnownTraits(patterns, theta)

    def lines(self, model: FmpModel) -> State:
        """The fit with k = 0 for every item."""
        model = model.linear()
        return self._settled(State.of(model, one_trait_start(self.patterns)))

    def grown(self, state: State, k: np.ndarray) -> State:
        """From `state` to the fit with these `k`, one step of k at a time."""
        while (state.model.k < k).any():
            higher = np.minimum(state.model.k + 1, k)
            # An item that is not scored stays as it is, unless a prior pulls at it.
            among = EVERY if state.model.priors else higher > state.model.k
            state = self._settled(self._best(state, higher, self.separable(state, among))[0])
        return state

    def separable(self, state: State, among: np.ndarray | slice = EVERY) -> Separable:
        if self.known:
            return self.known
        items = state.items
        return OthersHeld(items, self.patterns, line_grid(items, self.patterns, 0), among)

    def alternatives(self, state: State, most: int) -> Alternatives:
        """Every item fitted at every k up to `most`, with the other items as in `state`."""
        objective = self.separable(state)
        columns, fits = [], [state.with_k(0 * state.model.k)]
        for k in range(most + 1):
            fitted, values = self._best(fits[-1], np.full_like(state.model.k, k), objective, state)
            columns.append(values)
            fits.append(fitted)
        return Alternatives(np.transpose(columns), fits[1:])

    def selected(
        self, state: State, open_items: np.ndarray, most: int, cost: float
    ) -> tuple[Estimate, State, Alternatives]:
        """Choose the k of `open_items`, where a parameter must gain `cost` in log-likelihood.

        Choosing and refitting alternate until the choice stands.
        """
        for rounds_left in reversed(range(MOST_SELECTIONS)):
            estimate = self.finished(state)
            state = state.at(estimate.coordinates)
            found = self.alternatives(state, max(most, state.model.k.max()))
            scores = found.values[:, : most + 1] - 2 * cost * np.arange(most + 1)
            k = np.where(open_items, scores.argmax(axis=1), state.model.k)
            if (k == state.model.k).all() or not rounds_left:
                break
            state = self._settled(found.taken(state, k))
        return estimate, state, found

    def finished(self, state: State) -> Estimate:
        """The maximum next to `state`, to full precision and with its integration checked."""
        chain = ChainRule(state.model)
        if self.known is None:
            return find_mode(chain, self.patterns, state.coordinates, self.tick)
        coordinates, settled = self._climbed(state, self.known, 0.002, 20)
        items = state.model.items_at(coordinates)
        marginal = float(log_likelihoods(items, self.patterns) @ self.patterns.counts)
        return Estimate(coordinates, marginal, settled, runaway_items(items), theta=self.theta)

    def _settled(self, state: State) -> State:
        if self.known:
            return state.at(self._climbed(state, self.known, 0.05, 3)[0])
        return state.at(
            rough_mode(ChainRule(state.model), self.patterns, state.coordinates, self.tick)
        )

    def _climbed(
        self, state: State, objective: Separable, precision: float, rounds: int
    ) -> tuple[np.ndarray, bool]:
        chain, coordinates = ChainRule(state.model), state.coordinates
        for _ in range(rounds):
            coordinates, gain, slope = climb(
                chain, self.patterns, objective, coordinates, precision, 12, self.tick
            )
            if slope <= precision or gain < precision**2:
                break
        return coordinates, slope <= max(precision, 0.05)

    def _best(
        self, state: State, k: np.ndarray, objective: Separable, known: State | None = None
    ) -> tuple[State, np.ndarray]:
        """Each item's best fit at `k` from several starts, and its log-likelihood."""
        leans = (-1, 1) if (k > state.model.k).any() else (0,)
        starts = [state.with_k(k, lean) for lean in leans]
        if known is not None and (same := known.model.k == k).any():
            starts.append(
                State(
                    starts[0].model, np.where(same[:, None], known.with_k(k).cells, starts[0].cells)
                )
            )
        fits = [start.at(self._climbed(start, objective, 0.03, 3)[0]) for start in starts]
        model = fits[0].model
        if not model.greek:  # the lower k itself, so that no item can lose
            lower = state.with_k(np.minimum(k, state.model.k)).cells
            nudged = 1e-3 * fits[0].cells
            nudged[:, : lower.shape[1]] = np.where(lower != 0, lower, nudged[:, : lower.shape[1]])
            fits.append(State(model, nudged))
        values = np.array([objective.by_item(fit.items)[0] for fit in fits])
        priors = np.array([model.log_prior(model.point(fit.coordinates)) for fit in fits])
        best = np.argmax(values + priors, axis=0), np.arange(len(k))
        return State(model, np.array([fit.cells for fit in fits])[best]), values[best]
