"""The way from start values to the maximum, and the choice of k.

With polynomials, each k starts from the fit of the k below, so the likelihood never falls.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.mode import approach, find_mode, rough_mode, runaway_items
from irtmagic.estimation.optimizer import maximize
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.separable import EVERY, KnownTraits, OthersHeldByGroup, Separable
from irtmagic.integration.groups import AnyPatterns, pooled
from irtmagic.integration.quadrature import log_likelihoods
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.progress import Tick

MOST_SELECTIONS = 8
SMALL = (
    500_000  # possible responses: with one trait and fewer, a first, coarse search saves nothing
)


class State(NamedTuple):
    """A model at some coordinates."""

    mapping: CoordinateMap
    coordinates: np.ndarray
    is_near_mode: bool = False

    @property
    def model(self) -> Model:
        return self.mapping.model

    @property
    def items(self) -> Items:
        return self.mapping.items(self.coordinates)

    def signed(self) -> State:
        """The same point, with the present signs of the slopes kept for items whose k will grow."""
        coordinates = self.mapping.oriented(self.coordinates)
        values = self.mapping.values(coordinates)
        slopes = values["a"].reshape(-1, *self.model.q.shape).sum(axis=(0, 2))
        mapping = CoordinateMap(self.model, np.where(slopes < 0, -1, 1))
        if self.mapping.signs is None and self.model.k.any():
            coordinates = mapping.of(values)
        return State(mapping, coordinates, self.is_near_mode)

    def with_k(self, k: np.ndarray, side: float = 0.0) -> State:
        """Factors are dropped, or added with a slight curvature that has the sign of `side`."""
        if (k == self.model.k).all():
            return self
        mapping = CoordinateMap(self.model.with_k(k), self.mapping.signs)
        kept = mapping.carried(self.mapping, self.coordinates, np.zeros(mapping.layout.size))
        return State(
            mapping, mapping.carried(self.mapping, self.coordinates, mapping.perturbed(kept, side))
        )

    def mixed(self, other: State, rows: np.ndarray) -> State:
        """With the items `rows` (item,) taken from another state of the same model."""
        split = self.mapping.layout.split
        (ours, population), (theirs, _) = split(self.coordinates), split(other.coordinates)
        cells = np.where(rows[:, None] & self.mapping.table.layout.own, theirs, ours)
        return State(self.mapping, self.mapping.layout.join(cells, population))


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
            result = result.mixed(fit.with_k(k), (k != state.model.k) & (k == each))
        return result


class Search:
    """The search for these `patterns`: marginal, or with fixed effects if `theta` is given."""

    def __init__(self, patterns: AnyPatterns, theta: np.ndarray | None, tick: Tick) -> None:
        self.patterns, self.theta, self.tick = patterns, theta, tick
        self.known_traits = None if theta is None else KnownTraits(pooled(patterns), theta)

    def grown(self, state: State, k: np.ndarray) -> State:
        """From `state` to the fit with these `k`, one step of k at a time."""
        if k.any() and not (state.model.k.any() or state.is_near_mode):
            # From the exact maximum, both notations take the same way among the local ones.
            state = self.finished(state)[0]
        while (state.model.k < k).any():
            state, higher = self._settled(state).signed(), np.minimum(state.model.k + 1, k)
            # An item that is not scored stays as it is, unless a prior pulls at it.
            among = EVERY if state.model.penalised else higher > state.model.k
            state = self._best(state, higher, self._separable(state, among))[0]
            state = self._settled(state, close=True)
        return state

    def alternatives(self, state: State, most: int) -> Alternatives:
        """Every item fitted at every k up to `most`, with all else as in a signed `state`."""
        objective = self._separable(state)
        columns, fits = [], [state.with_k(0 * state.model.k)]
        for k in range(most + 1):
            fitted, values = self._best(fits[-1], np.full_like(state.model.k, k), objective, state)
            columns.append(values)
            fits.append(fitted)
        return Alternatives(np.transpose(columns), fits[1:])

    def selected(
        self, state: State, open_items: np.ndarray, most: int, costs: Callable[[State], np.ndarray]
    ) -> tuple[State, Maximum, Alternatives]:
        """Choose the k of `open_items`; a parameter `costs` (item,) so much log-likelihood.

        Choosing and refitting alternate until the choice stands.
        """
        for rounds_left in reversed(range(MOST_SELECTIONS)):
            state, estimate = self.finished(state)
            state = state.signed()
            found = self.alternatives(state, max(most, state.model.k.max()))
            penalties = 2 * np.outer(state.model.copies * costs(state), np.arange(most + 1))
            scores = found.values[:, : most + 1] - penalties
            k = np.where(open_items, scores.argmax(axis=1), state.model.k)
            if (k == state.model.k).all() or not rounds_left:
                break
            state = self._settled(found.taken(state, k), close=True)
        return state, estimate, found

    def finished(self, state: State) -> tuple[State, Maximum]:
        """The maximum next to `state`, to full precision and with its integration checked."""
        mapping, start, patterns = state.mapping, state.coordinates, self.patterns
        chain = ChainRule(mapping)
        if self.known_traits:
            coordinates, settled = self._maximized(chain, start, self.known_traits, 0.002, 20)
            items, parameters = mapping.items(coordinates), mapping.parameters(coordinates)
            marginal = float(log_likelihoods(items, patterns) @ patterns.counts)
            estimate = Maximum(
                parameters, marginal, settled, runaway_items(items, patterns), theta=self.theta
            )
            return State(mapping, coordinates, True), estimate
        possible = pooled(patterns).scores.size * pooled(patterns).width
        is_large = mapping.model.q.shape[1] > 1 or possible > SMALL
        if any(mapping.model.supports.values()) and not state.is_near_mode:
            # The Jacobian is a barrier: without it a value that nears its bound sticks there.
            start = rough_mode(ChainRule(mapping, jacobian=True), patterns, start, self.tick)
        if mapping.model.k.any() and not state.is_near_mode:
            start = rough_mode(chain, patterns, start, self.tick)
        elif is_large and not state.is_near_mode:
            start = approach(chain, patterns, start, self.tick)
        coordinates, estimate = find_mode(chain, patterns, start, self.tick)
        return State(mapping, coordinates, True), estimate

    def _separable(self, state: State, among: np.ndarray | slice = EVERY) -> Separable:
        return self.known_traits or OthersHeldByGroup(state.items, self.patterns, among)

    def _settled(self, state: State, close: bool = False) -> State:
        mapping, start = state.mapping, state.coordinates
        if state.is_near_mode:
            return state
        if self.known_traits:
            return State(
                mapping,
                self._maximized(ChainRule(mapping), start, self.known_traits, 0.05, 3)[0],
                True,
            )
        chain = ChainRule(mapping, jacobian=bool(mapping.model.supports["a"]))
        return State(mapping, rough_mode(chain, self.patterns, start, self.tick, close), True)

    def _maximized(
        self,
        chain: ChainRule,
        start: np.ndarray,
        objective: Separable,
        precision: float,
        rounds: int,
    ) -> tuple[np.ndarray, bool]:
        for _ in range(rounds):
            start, gain, slope = maximize(
                chain, self.patterns, objective, start, precision, 12, self.tick
            )
            if slope <= precision or gain < precision**2:
                break
        return start, slope <= max(precision, 0.05)

    def _best(
        self, state: State, k: np.ndarray, objective: Separable, present: State | None = None
    ) -> tuple[State, np.ndarray]:
        """Each item's best fit at `k` from several starts, and its log-likelihood."""
        sides = (-1, 1) if (k > state.model.k).any() else (0,)
        starts = [state.with_k(k, side) for side in sides]
        if present is not None and (same := present.model.k == k).any():
            starts.append(starts[0].mixed(present.with_k(k), same))
        chain = ChainRule(mapping := starts[0].mapping, own_only=True)
        found = [self._maximized(chain, each.coordinates, objective, 0.03, 3)[0] for each in starts]
        if not mapping.model.polynomials.greek:  # the lower k itself, so that no item can lose
            found.append(mapping.carried(state.mapping, state.coordinates, 1e-3 * found[0]))
        points = [mapping.at(coordinates) for coordinates in found]
        values = np.array([objective.values(point.items) for point in points])
        priors = [point.log_prior.reshape(-1, len(k)).sum(axis=0) for point in points]
        best = np.argmax(values + priors, axis=0)
        result = State(mapping, found[0])
        for number, coordinates in enumerate(found[1:], 1):
            result = result.mixed(State(mapping, coordinates), best == number)
        return result, values[best, np.arange(len(k))]
