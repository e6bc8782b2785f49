"""The densities that NUTS can sample: with the traits integrated out, or beside the items.

Each log-likelihood comes with its gradient in closed form, which compiles and runs faster than
a derived one. They are mostly summed in single precision, so each person's is first centred.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp

from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.integration.adaptive import laplace
from irtmagic.integration.contrasts import Contrasts, Product, Tilted, linear_basis
from irtmagic.integration.enumeration import Enumeration
from irtmagic.integration.factored import Factored, Factors
from irtmagic.integration.grid import ROUNDING, Grid
from irtmagic.integration.groups import AnyPatterns, parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.two_tier import Split, TwoTier
from irtmagic.model.arrays import Array, namespace
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.threads import add_up

FOLLOWED = 0.3  # the change of a parameter past which a linear guess at the modes only misleads
BEARABLE = 0.2  # rounding of the energy; more would have the sampler shorten its steps
CHUNK = 2**18  # patterns times nodes or rows held at once
SMALLEST_LOG_SUM = -55  # of the factored kernel at the mode; single precision ends at -87
BOTH_KERNELS_FROM = 100_000  # complete patterns times nodes, to repay compiling a second kernel


class CompletePatterns(NamedTuple):
    """What the factored kernel needs."""

    factors: Factors
    chunks: tuple[Array, ...]  # of scores, counts and each pattern's value at the mode
    passed: Array  # (item, threshold)
    thresholds: Array  # at the mode


@dataclass(frozen=True)
class Marginal:
    """The likelihood on a grid. Equal instances share their compiled code."""

    contrasts: Contrasts | None  # of the patterns that the factored kernel does not take
    samples_traits = False

    def __call__(self, items: Items, persons: Array, data: Any) -> Array:
        nodes, log_weights, axes, complete, others = data
        still = _still(items)
        grid = Grid(nodes, log_weights, axes).fixed(still)
        curves, parts = Curves(still, grid.nodes), []
        if complete:
            parts.append(_factored(curves, grid, complete))
        if self.contrasts:
            parts.append(_general(curves, grid, self.contrasts, *others))
        value, gradient, *of_tilt = add_up(parts)
        if items.tilt:
            value += _slope(items.tilt.parameters, *of_tilt)
        return value + _slope(items.packed(), gradient)


def _still(items: Items) -> Items:
    tilt = items.tilt and items.tilt.at(stop_gradient(items.tilt.parameters))
    return replace(items.unpacked(stop_gradient(items.packed())), tilt=tilt)


def _factored(curves: Curves, grid: Grid, data: CompletePatterns) -> tuple[Array, Array]:
    frame = jnp.eye(1, dtype=grid.nodes.dtype) if grid.frame is None else grid.frame
    kernel = Factored(curves, grid.log_weights, data.factors, frame)

    def work(scores: Array, counts: Array, centre: Array) -> tuple:
        log_likelihood, _, sums = kernel.sums(scores, counts)
        return ((log_likelihood - centre) * counts).sum(), *sums

    value, *sums = _summed(work, data.chunks)
    value -= (data.passed * (curves.items.thresholds - data.thresholds)).sum()
    return value, kernel.gradient(sums, data.passed)


def _general(
    curves: Curves, grid: Grid, contrasts: Contrasts, basis: Array | None, chunks: tuple
) -> tuple[Array, ...]:
    table = contrasts.table(curves.log_probabilities, grid.log_weights)
    product = Product.of(contrasts, table, basis)

    def work(indicators: Array, counts: Array, centre: Array, covariates: Array) -> tuple:
        tilted = Tilted(curves.items.tilt, grid.nodes, covariates) if curves.items.tilt else None
        log_likelihood, *sums = product.sums(indicators.astype(counts.dtype), counts, tilted)
        return ((log_likelihood - centre) * counts).sum(), *sums

    value, sums, *of_tilt = _summed(work, chunks)
    return value, curves.gradient(contrasts.counts(sums)), *of_tilt


def _summed(work: Callable[..., tuple], chunks: tuple) -> tuple:
    """The sum of `work` over the first axis of `chunks`, one chunk at a time."""
    shapes = jax.eval_shape(work, *(array[0] for array in chunks))

    def add(total: tuple, chunk: tuple) -> tuple[tuple, None]:
        return add_up([total, work(*chunk)]), None

    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), chunks)[0]


@dataclass(frozen=True)
class Reduced:
    """The likelihood by dimension reduction, as `TwoTier` has it."""

    samples_traits = False

    def __call__(self, items: Items, persons: Array, data: Any) -> Array:
        nodes, of_general, of_subpatterns, cells, chunks = data
        curves = Curves(_still(items), nodes)

        def log_likelihood(log_probabilities: Array) -> Array:
            table = jnp.pad(log_probabilities.reshape(-1, nodes.shape[1]), [(0, 1), (0, 0)])
            joint = table[cells].sum(axis=1).reshape(len(cells), -1, len(of_general))
            given_general = logsumexp(joint + of_subpatterns[..., None], axis=1)
            index, counts, centre = chunks
            each = logsumexp(given_general[index].sum(axis=1) + of_general, axis=1)
            return ((each - centre) * counts).sum()

        value, counts = jax.value_and_grad(log_likelihood)(curves.log_probabilities)
        return value + _slope(items.packed(), curves.gradient(counts))


def reduced_target(items: Items, patterns: Patterns, rule: TwoTier) -> Target:
    split = Split.of(patterns, slice(0, len(patterns)), rule.structure)
    lengths = np.diff(split.responses.indptr)
    cells = np.full((len(lengths), lengths.max()), split.responses.shape[1])  # a row of zeros
    cells[np.arange(lengths.max()) < lengths[:, None]] = split.responses.indices
    by_pattern = split.index, patterns.counts, rule.log_likelihoods(items, patterns)
    data = rule.nodes, rule.of_general, rule.of_blocks[split.block], cells, by_pattern
    return Target(Reduced(), on_device(data, dtype := _precision(patterns)), 0, dtype)


class Persons(NamedTuple):
    """The persons' posteriors at the reference items, and how they move with the items."""

    scores: Array  # (item, person), with -1 for missing
    passed: Array  # (item, threshold), the number of scores above it
    reference: Array  # the packed items
    modes: Array  # (trait, person)
    covariances: Array  # (trait, trait, person)
    factors: Array  # their triangular roots
    residuals: Array  # (item, person), the composites' gradient at the modes
    d_residuals: Array  # (item, person), their derivative for the composites
    equivalents: Array  # (item, packed parameter, trait + 1): see `_equivalents`
    weights: Array  # (item,), the mean information about the composite
    root: Array  # (trait, trait), the Cholesky factor of the mean precision
    centre: Array  # (person,)
    covariates: Array  # (term, person)


@dataclass(frozen=True)
class Joint:
    """The likelihood and the traits' prior, given each person's standardised traits.

    They are standardised by a normal approximation that follows the items. That is an exact change
    of variables, under which an item's parameters can move without waiting for every person.
    """

    samples_traits = True

    def __call__(self, items: Items, persons: Array, data: Persons) -> Array:
        packed = items.packed()
        change = FOLLOWED * jnp.tanh((packed - data.reference) / FOLLOWED)
        followed = items.unpacked(data.reference + change)
        line = (change[..., None] * data.equivalents).sum(axis=1)
        residuals = data.residuals + data.d_residuals * (line @ _with_ones(data.modes))
        pull = followed.slopes.T @ residuals - data.modes
        if items.tilt:
            pull += items.tilt.means(data.covariates)
        modes = data.modes + _times(data.covariances, pull)
        root = _precision_root(items, data.weights)
        narrowing = solve_triangular(root.T, data.root.T)
        theta = modes + narrowing @ _times(data.factors, persons.reshape(modes.shape))
        volume = theta.shape[1] * jnp.log(jnp.diag(narrowing)).sum()

        still, nodes = items.unpacked(stop_gradient(packed)), stop_gradient(theta)
        given_traits = _of_linear_items if items.is_linear else _of_any_items
        each, d_composite, gradient = given_traits(Curves(still, nodes), data)
        each += _log_ratio(items, theta, data.covariates) - (nodes**2).sum(axis=0) / 2
        slopes = _slope(packed, gradient) + _slope(theta, still.slopes.T @ d_composite - nodes)
        return (each - data.centre).sum() + volume + slopes


def _of_any_items(curves: Curves, data: Persons) -> tuple[Array, Array, Array]:
    """Each person's log-likelihood, and its gradient for the composites and the packed items."""
    given = jnp.stack([data.scores == x for x in range(len(curves.log_probabilities))])
    given = given.astype(data.scores.dtype)
    chosen: Array = sum(map(jnp.multiply, given, curves.log_probabilities, strict=True))
    return chosen.sum(axis=0), curves.composite_gradient(given), curves.gradient(given)


def _of_linear_items(curves: Curves, data: Persons) -> tuple[Array, Array, Array]:
    """The same for 2PL and partial credit items, in far fewer passes over the responses."""
    composite, scores, answered = curves.composite, data.scores, data.scores >= 0
    intercepts = -jnp.cumsum(curves.items.thresholds, axis=1).T[..., None]
    log_odds = [x * composite + each for x, each in enumerate(intercepts, 1)]
    largest = reduce(lambda a, b: jnp.where(a > b, a, b), log_odds, jnp.zeros_like(composite))
    log_total = largest + jnp.log(sum(jnp.exp(each - largest) for each in [0, *log_odds]))
    chosen = sum(jnp.where(scores == x, each, 0) for x, each in enumerate(log_odds, 1))
    by_person = jnp.where(answered, chosen - log_total, 0).sum(axis=0)
    # The log-odds again, since XLA does not vectorise a function of stacked rows.
    higher = jnp.arange(1, len(intercepts) + 1, dtype=composite.dtype)[:, None, None]
    expected = jnp.where(answered, jnp.exp(higher * composite + intercepts - log_total), 0)
    d_composite = scores.clip(0) - sum(x * each for x, each in enumerate(expected, 1))
    d_thresholds = jax.lax.cumsum(expected.sum(axis=-1), reverse=True).T - data.passed
    return by_person, d_composite, jnp.hstack([d_composite @ curves.nodes.T, d_thresholds])


def _with_ones(theta: Array) -> Array:
    return namespace(theta).vstack([theta, np.ones(theta.shape[1], theta.dtype)])


def _log_ratio(items: Items, theta: Array, covariates: Array) -> Array:
    """That of any tilt, at each person's `theta` (trait, person)."""
    return items.tilt.log_ratio(theta.T[..., None], covariates)[0] if items.tilt else 0


@jax.custom_vjp
def _times(matrices: Array, vectors: Array) -> Array:
    """Each person's matrix times their vector, spelt out: XLA's own is ten times slower."""
    return sum(matrices[:, d] * vectors[d] for d in range(len(vectors)))


_times.defvjp(
    lambda matrices, vectors: (_times(matrices, vectors), matrices),
    lambda matrices, cotangents: (None, _times(matrices.swapaxes(0, 1), cotangents)),
)


def _slope(array: Array, gradient: Array) -> Array:
    """Zero, with this `gradient` for `array`."""
    return (gradient * (array - stop_gradient(array))).sum()


def _precision_root(items: Items, weights: Array) -> Array:
    xp = namespace(items.slopes)
    return xp.linalg.cholesky(xp.eye(items.dimensions) + (items.slopes.T * weights) @ items.slopes)


@dataclass(frozen=True)
class ByGroup:
    """The sum of the groups' likelihoods."""

    members: tuple[Likelihood, ...]
    rows: tuple[tuple[int, ...], ...]  # of the items that each group took
    categories: tuple[int, ...]  # of its longest item
    latent: tuple[int, ...]

    @property
    def samples_traits(self) -> bool:
        return any(self.latent)

    def __call__(self, items: Items, persons: Array, data: Any) -> Array:
        theirs = jnp.split(persons, np.cumsum(self.latent)[:-1])
        groups = zip(self.members, self.rows, self.categories, theirs, data, strict=True)
        return sum(
            likelihood(items.rows(np.array(rows), categories).in_group(number), own, arrays)
            for number, (likelihood, rows, categories, own, arrays) in enumerate(groups)
        )


type Likelihood = Marginal | Reduced | Joint | ByGroup


class Target(NamedTuple):
    likelihood: Likelihood
    data: Any
    latent: int  # how many coordinates the persons add
    dtype: type = np.float32


def target_on(
    grids: Sequence[Grid | TwoTier | None], items: Items, patterns: AnyPatterns
) -> Target:
    """With a grid for each group. Where there is none, the persons' traits are sampled."""
    parts = parts_of(patterns)
    targets = [_target(p.own(items), p.patterns, g) for p, g in zip(parts, grids, strict=True)]
    if len(targets) == 1:
        return targets[0]
    members, data, latent, _ = zip(*targets, strict=True)
    rows = tuple(tuple(part.rows.tolist()) for part in parts)
    likelihood = ByGroup(members, rows, tuple(part.patterns.width for part in parts), latent)
    dtype = np.float32 if any(latent) else _precision(patterns)
    return Target(likelihood, on_device(data, dtype), sum(latent), dtype)


def _target(items: Items, patterns: Patterns, rule: Grid | TwoTier | None) -> Target:
    if isinstance(rule, TwoTier):
        return reduced_target(items, patterns, rule)
    return marginal_target(items, patterns, rule) if rule else joint_target(items, patterns)


def _precision(patterns: AnyPatterns) -> type:
    return np.float32 if ROUNDING * patterns.answers.sum() < BEARABLE else np.float64


def marginal_target(items: Items, patterns: Patterns, grid: Grid) -> Target:
    """Shapes are padded to a few sizes, so that a fit of similar data compiles nothing."""
    size = grid.log_weights.size
    extra = 0 if isinstance(grid, Enumeration) else _padded(size, 16) - size
    nodes = np.pad(grid.nodes, [(0, 0), (0, extra)])
    log_weights = np.pad(grid.log_weights, (0, extra), constant_values=-1e4)
    complete = _complete_patterns(items, patterns, grid, len(log_weights))
    rest, others = patterns.by_completeness[1] if complete else patterns, None
    if rest:
        arrays = rest.contrasts.indicators(rest.scores), grid.log_likelihoods(items, rest)
        cost = max(len(log_weights), rest.contrasts.size)
        chunks = _chunks(*arrays, rest.counts, cost, rest.covariates)
        others = linear_basis(nodes) if items.is_linear else None, chunks
    dtype = _precision(patterns)
    data = on_device((nodes, log_weights, grid.axes, complete, others), dtype)
    return Target(Marginal(rest.contrasts if rest else None), data, 0, dtype)


def _complete_patterns(
    items: Items, patterns: Patterns, grid: Grid, nodes: int
) -> CompletePatterns | None:
    """The factored kernel's data for so many padded `nodes`, if it suits these items."""
    enough = patterns.complete.all() or patterns.complete.sum() * nodes >= BOTH_KERNELS_FROM
    if items.tilt or not (items.is_linear and enough and len(patterns)):
        return None
    whole, kernel = patterns.by_completeness[0], grid.factored(items)
    found = (kernel.log_likelihoods(chunk) for _, chunk in whole.columns(grid.factors.length))
    centre, log_totals = map(np.concatenate, zip(*found, strict=True))
    if not log_totals.min() > SMALLEST_LOG_SUM:
        return None
    left, right = grid.factors.node.shape
    factors = grid.factors.padded((_padded(left, 4), _padded(right, 4)), nodes)
    chunks = _chunks(whole.scores.T.astype(np.float32), centre, whole.counts, 2 * factors.length)
    return CompletePatterns(factors, chunks, whole.passed, items.thresholds)


def _chunks(
    columns: np.ndarray, centre: np.ndarray, counts: np.ndarray, cost: int, *more: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Patterns in chunks of equal length, filled up with copies of the last that count for none."""
    total = _padded(len(counts), 64)
    count = -(-total // max(CHUNK // cost, 256))
    extra = count * (-(-total // count // 16) * 16) - len(counts)

    def split(array: np.ndarray, mode: Literal["edge", "constant"]) -> np.ndarray:
        ends = [(0, 0)] * (array.ndim - 1) + [(0, extra)]
        return np.stack(np.split(np.pad(array, ends, mode), count, axis=-1))

    first, *others = (split(array, "edge") for array in (columns, centre, *more))
    return first, split(counts, "constant"), *others


def joint_target(items: Items, patterns: Patterns) -> Target:
    modes, factors = (array[patterns.of_person] for array in laplace(items, patterns))
    persons = patterns.of_person
    covariances, factors = (a.transpose(1, 2, 0) for a in (factors @ factors.mT, factors))
    given, theta = patterns.one_hot(persons).swapaxes(1, 2), modes.T.astype(float)
    curves, packed, step = Curves(items, theta), items.packed(), 1e-6
    centre = (given * curves.log_probabilities).sum(axis=(0, 1))
    centre -= ((theta**2).sum(axis=0) + items.dimensions) / 2
    centre += _log_ratio(items, theta, covariates := patterns.covariates[:, persons])
    residuals = curves.composite_gradient(given)
    moved = Curves(items, theta)
    moved.composite = curves.composite + step
    d_residuals = (moved.composite_gradient(given) - residuals) / step
    shifted = (items.unpacked(packed + shift) for shift in step * np.eye(packed.shape[1]))
    changes = ((Curves(s, theta).composite_gradient(given) - residuals) / step for s in shifted)
    weights = (curves.information() * given.any(axis=0)).mean(axis=1)
    root = _precision_root(items, weights)
    data = Persons(
        patterns.scores[persons].T.astype(np.float32),
        patterns.passed,
        packed,
        theta,
        covariances,
        factors,
        residuals,
        d_residuals,
        _equivalents(changes, d_residuals, _with_ones(theta)),
        weights,
        root,
        centre,
        covariates,
    )
    return Target(Joint(), on_device(data), theta.size)


def _equivalents(
    changes: Iterable[np.ndarray], d_residuals: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """For each parameter, the line in the `terms` whose addition to the composite acts most alike.

    It is fitted by least squares to the parameter's `changes` (item, person) of the residuals. That
    is exact for slopes and for a binary item's threshold, and spares a pass for each parameter.
    """
    products = np.stack([(terms * own**2) @ terms.T for own in d_residuals])
    sums = np.stack([(change * d_residuals) @ terms.T for change in changes], axis=1)
    return sums @ np.linalg.pinv(products, hermitian=True)


def on_device(arrays: Any, dtype: type = np.float32) -> Any:
    """A tree of arrays on the device, as `dtype` unless they are boolean or indices."""

    def typed(array: Any) -> np.ndarray:
        own = {"b": bool, "i": np.int32}.get(np.asarray(array).dtype.kind, dtype)
        return np.asarray(array, own, order="C")

    with jax.enable_x64(dtype is np.float64):
        return jax.device_put(jax.tree.map(typed, arrays))


def potential(
    model: Model, likelihood: Likelihood, data: Any, centre: Array, scale: Array
) -> Callable[[Array], Array]:
    """Minus the log posterior of a position, where the coordinates are ``centre + scale @ u``."""

    mapping = CoordinateMap(model)

    def energy(position: Array) -> Array:
        point = mapping.at(centre + (scale * position[: model.size]).sum(axis=1))
        value = likelihood(point.items, position[model.size :], data)
        return -value - (point.log_prior + point.log_jacobian).sum()

    return energy


def _padded(size: int, unit: int) -> int:
    """The next multiple of `unit`, or of the largest power of two within an eighth of `size`."""
    unit = max(unit, 2 ** (size.bit_length() - 4))
    return -(-size // unit) * unit
