"""The unbounded coordinates in which a search or the sampler moves. No result holds them.

Each free parameter has one coordinate, mapped into its prior's support. Three kinds have more to
them. Graded thresholds are a first one and then gaps. Polynomials without priors are complex
coefficients. And under a prior on the slopes, the coordinates are those in which the posterior is
straightest: the data fix an item's proportion correct and its standardised main loading, so its
thresholds and main slope are measured in units that grow with its other slopes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.model.priors import EXACT, POSITIVE, REAL, ROOMY, constrain, unconstrain

LOGISTIC_VARIANCE = 1.7**2  # of the normal curve nearest to the logistic
SMALLEST_STEEPNESS = 1e-3  # at zero, by whose powers a polynomial's coefficients are divided


class Point(NamedTuple):
    """A model at given coordinates. The log terms are by row of the items, as (..., row)."""

    items: Items
    log_prior: Array
    log_jacobian: Array


class CoordinateMap:
    """The map between the coordinates of `model` and its values.

    Given the `signs` (item,) of the slopes, some are *folded*: the slope of an item with one trait
    and a polynomial becomes a coordinate of that polynomial, unless a prior or a constraint is in
    the way. Otherwise a curve that flattens at zero sends its coefficients to infinity, and a
    search stalls.
    """

    def __init__(self, model: Model, signs: np.ndarray | None = None) -> None:
        self.model, self.table, self.layout = model, model.table, model.layout
        self._thresholds, self._polynomial = model.notation.thresholds, model.notation.polynomial
        self._own = own = self.table.named(self.table.layout.own)
        self._value = self.table.named(self.table.value)
        self._free = self.table.named(self.table.layout.free)
        self._scaled = "a" in model.priors  # whether units grow with the slopes
        q = model.q
        # An item's main slope is that on its widest trait.
        widest = np.arange(q.shape[1]) == np.argmax(q * q.sum(axis=0), axis=1)[:, None]
        self._main, self._others = widest & own["a"], q & ~widest & own["a"] & self._scaled
        # Items are plain if no constraint is on their thresholds. The others' thresholds are their
        # own coordinates, which the likelihood keeps in order.
        exists = model.blocks[self._thresholds].exists
        self._plain = (own[self._thresholds] == exists).all(axis=1, keepdims=True)
        self._gaps = model.needs_order[:, None] & self._plain
        self.signs, self._folded = signs, np.zeros_like(own["a"])
        if signs is not None and self._polynomial in model.blocks:
            alone = (q.sum(axis=1) == 1) & (model.k > 0)
            for prior, cells in model.priors_of("a"):
                self._folded |= cells & own["a"] & alone[:, None] & (prior is None)

    @cached_property
    def _first(self) -> Values:
        return self.table.named(self.layout.counted)

    # From coordinates to values

    def at(self, coordinates: Array) -> Point:
        """The model at `coordinates` (..., size)."""
        return self.at_cells(*self.layout.split(coordinates))

    def items(self, coordinates: Array) -> Items:
        return self.model.items(self._constrained(*self.layout.split(coordinates))[0])

    def values(self, coordinates: np.ndarray) -> Values:
        values = self._constrained(*self.layout.split(coordinates))[0]
        if self._folded.any():
            coefficients = values[self._polynomial]
            steepness = np.maximum(coefficients[..., :1], SMALLEST_STEEPNESS)
            coefficients = coefficients / steepness ** np.arange(1, coefficients.shape[-1] + 1)
            coefficients[..., 0] = 1
            values |= {"a": values["a"] * steepness, self._polynomial: coefficients}
        return values

    def parameters(self, coordinates: np.ndarray) -> np.ndarray:
        """The free parameters (..., size) on their natural scale."""
        return self.model.parameters(self.values(coordinates))

    def at_cells(self, cells: Array, population: Array) -> Point:
        """As `at`, for coordinates that are split already. Equal cells may then differ."""
        values, log_jacobian = self._constrained(cells, population)
        return Point(self.model.items(values), self.model.log_prior(values), log_jacobian)

    def _constrained(self, cells: Array, population: Array) -> tuple[Values, Array]:
        xp, model, blocks = namespace(cells), self.model, self.table.named(cells)
        values, of_population = model.population.constrain(population)
        jacobian = xp.zeros_like(cells[..., 0])
        if not model.priors.keys().isdisjoint(model.population.prior_names):
            jacobian += of_population[..., None] / len(model.q)
        for name, block in blocks.items():  # the slopes come first, and give the others their units
            if name == "a" and self._others.any():
                unit = self._unit(self._bounded(name, block)[0], self._others)
                block = xp.where(self._main, block * unit, block)
                jacobian += xp.where(self._main & self._first["a"], xp.log(unit), 0).sum(axis=-1)
            elif name == self._thresholds:
                block, stretch = self._ordered(block, values["a"])
                jacobian += stretch
            elif name == self._polynomial:
                values[name] = model.polynomials.of_complex(self._complex(blocks))
                if model.fixed:
                    kept = model.fixed.members[:, None]
                    values[name] = xp.where(kept, self._value[name], values[name])
                if self._folded.any():
                    values["a"] = np.where(self._folded, self._sign, values["a"])
                continue
            values[name], stretch = self._bounded(name, block)
            jacobian += stretch
        return model.derived(values), model.in_rows(jacobian)

    @property
    def _sign(self) -> np.ndarray:
        return np.reshape(self.signs, (-1, 1))

    def _complex(self, blocks: Values) -> Array:
        """The polynomials' cells, with the constant of each filled in."""
        name, xp = self._polynomial, namespace(blocks["a"])
        cells = xp.where(self._free[name], blocks[name], np.abs(self._value[name]) ** 0.5)
        if self._folded.any():
            item, trait = np.nonzero(self._folded)
            cells[..., item, 0] = blocks["a"][..., item, trait]
        return cells

    def _width(self, name: str) -> float:
        return self.model.slope_error if name in ("a", "effect") else 1.0

    def _bounded(self, name: str, cells: Array) -> tuple[Array, Array]:
        """A block's values within their supports, and the log-Jacobian by item."""
        xp, jacobian = namespace(cells), 0.0
        values = xp.where(self._free[name], cells, self._value[name])
        for support, among in self.model.supports[name]:
            inside, stretch = constrain(cells, support, self._width(name))
            values = xp.where(among, inside, values)
            jacobian += xp.where(among & self._first[name], stretch, 0).sum(axis=-1)
        return values, jacobian

    def _unit(self, slopes: Array, among: np.ndarray) -> Array:
        xp = namespace(slopes)
        variance = xp.where(among, slopes**2, 0).sum(axis=-1, keepdims=True)
        return xp.sqrt(1 + variance / LOGISTIC_VARIANCE)

    def _ordered(self, cells: Array, slopes: Array) -> tuple[Array, Array]:
        """The thresholds before their prior's bounds, and the log-Jacobian so far."""
        xp, jacobian = namespace(cells), 0.0
        own = self._own[self._thresholds] & self._first[self._thresholds]
        if self._scaled:
            unit = self._unit(slopes, self._plain)
            cells, jacobian = cells * unit, xp.where(own, xp.log(unit), 0).sum(axis=-1)
        if self._gaps.any():
            gaps, stretch = constrain(cells[..., 1:], POSITIVE, self.model.slope_error)
            steps = xp.concat([cells[..., :1], self.model.notation.sign * gaps], axis=-1)
            cells = xp.where(self._gaps, xp.cumsum(steps, axis=-1), cells)
            jacobian += xp.where(self._gaps & own[..., 1:], stretch, 0).sum(axis=-1)
        return cells, jacobian

    # From values to coordinates

    def of(self, values: Values, margin: float = EXACT) -> np.ndarray:
        """The coordinates of one point's `values`, moved inside their bounds by `margin`."""
        if not self.model.groups:
            return self.layout.join(*self._of_one_group(values, margin))
        groups = ({n: v[g] for n, v in values.items()} for g in range(len(self.model.groups)))
        parts = zip(*(self._of_one_group(each, margin) for each in groups), strict=True)
        return self.layout.join(*map(np.stack, parts))

    def of_alike(self, values: Values, margin: float = EXACT) -> np.ndarray:
        """The same for `values` without groups, which any groups then have in common."""
        if self.model.groups:
            traits = np.ones(self.model.population.traits)
            values = values | {"mean": 0 * traits, "sd": traits}
        lead = self.layout.shape[:-2]
        parts = self._of_one_group(values, margin)
        return self.layout.join(*(np.broadcast_to(part, lead + part.shape) for part in parts))

    def _of_one_group(self, values: Values, margin: float) -> tuple[np.ndarray, np.ndarray]:
        model, blocks = self.model, {}
        for name in model.blocks:
            if name == self._polynomial:
                folded = self._folded.any(axis=1, keepdims=True)
                steepness = np.where(folded, np.abs(values["a"]).sum(axis=1, keepdims=True), 1)
                powers = np.arange(1, values[name].shape[1] + 1)
                blocks[name] = model.polynomials.to_complex(values[name] * steepness**powers)
                blocks["a"] = np.where(self._folded, blocks[name][:, :1], blocks["a"])
            else:
                blocks[name] = self._unbounded(name, values[name], margin)
        thresholds, sign = blocks[self._thresholds], model.notation.sign
        if self._gaps.any():
            gaps = unconstrain(sign * np.diff(thresholds), POSITIVE, model.slope_error, margin)
            thresholds = np.where(self._gaps, np.hstack([thresholds[:, :1], gaps]), thresholds)
        if self._scaled:
            thresholds = thresholds / self._unit(values["a"], self._plain)
            blocks["a"] /= np.where(self._main, self._unit(values["a"], self._others), 1)
        cells = self.table.cells(blocks | {self._thresholds: thresholds})
        return cells, model.population.unconstrain(values)

    def _unbounded(self, name: str, values: np.ndarray, margin: float) -> np.ndarray:
        cells = np.where(self._free[name], values, 0.0)
        for support, among in self.model.supports[name]:
            cells = np.where(among, unconstrain(cells, support, self._width(name), margin), cells)
        return cells

    # From one model to another

    def carried(self, old: CoordinateMap, coordinates: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Another model's `coordinates` where it has the same cells, and elsewhere the `rest`."""
        cells, population = old.layout.split(coordinates)
        target, ours = self.layout.split(rest)
        theirs, blocks = old.table.named(cells), self.table.named(target)
        for name in blocks.keys() & theirs.keys():
            both = ..., slice(min(blocks[name].shape[-1], theirs[name].shape[-1]))
            np.copyto(blocks[name][both], theirs[name][both], where=old._free[name][both])
        if old._folded.any() or self._folded.any():  # a folded slope's cell is its square root
            slopes = blocks["a"]
            slopes[:] = np.where(self._folded & ~old._folded, np.sqrt(np.abs(slopes)), slopes)
            slopes[:] = np.where(old._folded & ~self._folded, self._sign * slopes**2, slopes)
        same = old.model.population.pairs == self.model.population.pairs
        return self.layout.join(target, population if same else ours)

    def perturbed(self, coordinates: np.ndarray, side: float) -> np.ndarray:
        """With every polynomial bent a little towards this `side`. No two factors are alike."""
        cells, population = self.layout.split(coordinates)
        blocks, order = self.table.named(cells), np.arange(self.model.k.max())
        if "tau" in blocks:
            for name, values in ("alpha", 0.3 * side + 0.03 * order), ("tau", -3.0):
                blocks[name][:] = self._unbounded(name, values + 0 * blocks[name], ROOMY)
        elif order.size:
            block, size = (
                blocks[self._polynomial],
                0.1 * self._complex(blocks)[..., :1] / 3.0**order,
            )
            block[..., 1::2], block[..., 2::2] = side * size, size
        return self.layout.join(cells, population)

    # The direction of the traits

    @cached_property
    def _reversible(self) -> np.ndarray:
        """Which traits (trait,) have a direction that no prior or constraint has chosen."""
        chosen = (self._value["a"] != 0) | self._folded
        for prior, cells in self.model.priors_of("a"):
            if prior and not (prior.support == REAL and prior.arguments.get("loc") == 0):
                chosen = chosen | cells
        index = self.table.named(self.table.layout.index)["a"]
        shared = np.concatenate([np.unique(column) for column in index.T])
        across = (np.bincount(shared + 1)[index + 1] > 1) & (index >= 0)
        return ~(chosen | across).any(axis=0)

    def oriented(self, coordinates: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
        """The same items, with each such trait turned as at `like`, or to a positive sum."""
        if not self._reversible.any():
            return coordinates
        reference = 1 if like is None else self.values(like)["a"]
        agreement = (self.values(coordinates)["a"] * reference).sum(axis=-2)
        groups = self.model.groups
        if groups and (any(groups.anchors) or self.model.distribution):  # which turn together
            agreement = agreement.sum(axis=-2, keepdims=True)
        signs = np.where(self._reversible & (agreement < 0), -1, 1)
        cells, population = self.layout.split(coordinates)
        cells[..., self.table.columns["a"]] *= signs[..., None, :]
        return self.layout.join(cells, population * self.model.population.reflected(signs))
