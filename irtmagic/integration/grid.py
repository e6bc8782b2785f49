"""Quadrature on one grid for all persons, shaped to what the items can tell apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from irtmagic.integration.contrasts import Product, Tilted, linear_basis
from irtmagic.integration.factored import LOG_FLOOR, Factored, Factors
from irtmagic.integration.patterns import CACHED_NUMBERS, Patterns
from irtmagic.integration.posterior import Expectation, Posterior
from irtmagic.model.arrays import Array, namespace
from irtmagic.model.curves import Curves
from irtmagic.model.flexible import Shape
from irtmagic.model.items import Items
from irtmagic.threads import add_up, parallel

ROUNDING = 2e-7  # the most that single precision adds to a log-likelihood, for each response
SPARSE = 0.05  # the share of indicators set, below which a sparse product is the faster
FACTORED_FROM = 200_000  # complete patterns times nodes; below this, factoring saves nothing
BANDS = 24
BANDED_FROM = 60, 4000  # rows of contrasts and patterns; with fewer, a band of nodes saves nothing


@dataclass(frozen=True)
class Grid:
    """Nodes (trait, node) and log weights (node,) for independent standard normal traits.

    With `axes` (item, trait) the grid turns with the slopes: its d-th axis stays on the trait
    that the d-th combination of items measures. Without, the nodes are where they stand.
    """

    nodes: Array
    log_weights: Array
    axes: Array | None = None
    level: float = 0
    tolerance: float = 0.25
    precision: float = 0.004
    single: bool = False  # whether `each` rounds its table to single precision, for speed
    upright: np.ndarray | None = None  # the nodes of a product grid, before they were turned
    frame: Array | None = None  # (trait, trait), the rotation from those to `nodes`

    @property
    def description(self) -> str:
        return f"a grid of {self.log_weights.size:,} nodes"

    def fixed(self, items: Items) -> Grid:
        """This grid, turned to `items` and left there."""
        if self.axes is None:
            return self
        frame, _ = namespace(items.slopes).linalg.qr(items.slopes.T @ self.axes)
        return replace(self, nodes=frame @ self.nodes, axes=None, frame=frame)

    def as_float32(self, patterns: Patterns) -> Grid:
        """This grid in single precision, if that leaves the log-likelihood as it is."""
        return replace(self, single=bool(ROUNDING * patterns.answers.sum() < 0.05))

    def _product(self, items: Items, patterns: Patterns) -> tuple[Curves, Product, bool]:
        """The curves, their table, and whether it is best multiplied with sparse indicators."""
        dtype, contrasts = items.thresholds.dtype, patterns.contrasts
        curves = Curves(items, self.fixed(items).nodes.astype(dtype))
        table = contrasts.table(curves.log_probabilities, self.log_weights.astype(dtype))
        dense_rows = contrasts.size - contrasts.odds * items.is_linear
        sparse = 2 * patterns.answers.sum() < SPARSE * dense_rows * patterns.counts.sum()
        basis = self._basis if items.is_linear and not sparse else None
        return curves, Product.of(contrasts, table, basis), sparse

    @cached_property
    def _basis(self) -> np.ndarray:
        return linear_basis(self.nodes)

    @cached_property
    def factors(self) -> Factors:
        return Factors.of(self.nodes if self.upright is None else self.upright)

    def factored(self, items: Items) -> Factored:
        """The factored kernel of straight `items` on this grid."""
        grid = self.fixed(items)
        frame = np.eye(1) if grid.frame is None else grid.frame
        return Factored(Curves(items, grid.nodes), self.log_weights, self.factors, frame)

    def _worth_factoring(self, items: Items, patterns: Patterns) -> bool:
        work = patterns.complete.sum() * self.log_weights.size
        suits = items.is_linear and not items.tilt
        return self.upright is not None and suits and work >= FACTORED_FROM

    def log_likelihoods(self, items: Items, patterns: Patterns) -> np.ndarray:
        if self._worth_factoring(items, patterns):
            kernel, (whole, gapped) = self.factored(items.astype(float)), patterns.by_completeness
            found = parallel(
                lambda chunk: kernel.log_likelihoods(chunk[1]), whole.columns(self.factors.length)
            )
            own, log_totals = map(np.concatenate, zip(*found, strict=True))
            if log_totals.min() > LOG_FLOOR / 2:
                values = np.empty(len(patterns))
                values[patterns.complete] = own - whole.passed_thresholds(items.thresholds)
                if gapped:
                    values[~patterns.complete] = self.log_likelihoods(items, gapped)
                return values
        return np.concatenate(list(self.each(items, patterns, lambda chunk: chunk.log_likelihood)))

    def each[Result](
        self, items: Items, patterns: Patterns, work: Callable[[Posterior], Result]
    ) -> Iterator[Result]:
        curves, product, sparse = self._product(items, patterns)
        dtype = np.float32 if self.single else items.thresholds.dtype
        product = product.astype(dtype)

        def chunk(block: tuple[slice, Any]) -> Result:
            tilted = _tilted(curves, patterns, block[0], dtype)
            log_ratio = tilted and tilted.tilt.log_ratio(tilted.nodes, tilted.covariates)
            indicators = block[1].astype(dtype, copy=False)
            weights, total, log_likelihood = product.posterior(indicators, log_ratio)
            weights /= total
            if self.single:  # a long sum in single precision drops its small terms
                log_likelihood = log_likelihood + np.log(weights.sum(axis=0, dtype=float))
            return work(Posterior(block[0], curves, weights.T, log_likelihood))

        return parallel(chunk, patterns.blocks(self.log_weights.size, sparse))

    def expected_counts(
        self, items: Items, patterns: Patterns, dtype: type = float
    ) -> tuple[float, Curves, np.ndarray, *tuple[np.ndarray, ...]]:
        """The log-likelihood, the curves, and counts (category, item, node) to differentiate.

        The gradient for any tilt follows.
        """
        curves, product, sparse = self._product(items, patterns)
        product = product.astype(dtype)
        suits = items.dimensions == 1 and not (sparse or items.tilt or items.is_linear)
        sizes = len(product.rows), len(patterns)
        if banded := suits and np.greater_equal(sizes, BANDED_FROM).all():
            patterns = patterns.by_score

        def chunk(block: tuple[slice, Any]) -> tuple:
            indicators, counts = block[1].astype(dtype, copy=False), patterns.counts[block[0]]
            if banded:
                log_likelihood, *sums = product.banded_sums(indicators, counts.astype(dtype))
            else:
                tilted = _tilted(curves, patterns, block[0], dtype)
                log_likelihood, *sums = product.sums(indicators, counts.astype(dtype), tilted)
            return log_likelihood @ counts, *sums

        # Long chunks repay the search for their band, if there are enough to keep it narrow.
        fewest = min(len(patterns) // BANDS, 8 * CACHED_NUMBERS // len(product.rows))
        blocks = patterns.blocks(self.log_weights.size, sparse, fewest if banded else 0)
        zeros = [np.zeros(1)] * (2 if items.tilt else 1)
        value, sums, *of_tilt = add_up(parallel(chunk, blocks), (0.0, *zeros))
        return value, curves, patterns.contrasts.counts(sums), *of_tilt

    def expectation(self, items: Items, patterns: Patterns) -> Expectation:
        if self._worth_factoring(items, patterns):
            kernel, (whole, gapped) = self.factored(items), patterns.by_completeness

            def work(chunk: tuple[slice, np.ndarray]) -> tuple:
                own, log_totals, sums = kernel.sums(chunk[1], counts := whole.counts[chunk[0]])
                return own @ counts, int(not log_totals.min() > LOG_FLOOR / 2), *sums

            value, underflows, *sums = add_up(parallel(work, whole.columns(self.factors.length)))
            if not underflows:
                value -= (whole.passed * items.thresholds).sum()
                rest = self.expectation(items, gapped) if gapped else (0, 0)
                return value + rest[0], kernel.gradient(sums, whole.passed) + rest[1]
        value, curves, counts, *of_tilt = self.expected_counts(items, patterns, np.float32)
        return value, curves.gradient(counts), *of_tilt


def _tilted(curves: Curves, patterns: Patterns, rows: slice, dtype: type) -> Tilted | None:
    if not (tilt := curves.items.tilt):
        return None
    return Tilted(tilt, curves.nodes.astype(dtype), patterns.covariates[:, rows].astype(dtype))


def shaped_grid(
    items: Items, patterns: Patterns, level: float, most: int, easing: float = 1
) -> Grid | None:
    """The grid for these items, or None if it needs more than `most` nodes.

    Its axes are the eigenvectors of the test information. Each gets the nodes that hold one
    person's error to ``exp(-accuracy)`` if the likelihood is normal with that information. The
    first axis's accuracy is multiplied by `easing`.
    """
    if items.dimensions == 1:
        grid = line_grid(items, patterns, level)
        return grid if grid.log_weights.size <= most else None
    accuracy, answered = demands(patterns, level)
    root = information_root(items, answered, level)
    left, singular, right = np.linalg.svd(
        root * items.slopes, full_matrices=len(root) < items.dimensions
    )
    spread = spread_of(items, patterns, right)
    eigenvalues = np.pad(singular**2, (0, items.dimensions - len(singular)))
    if not (rule := product_rule(_widened(eigenvalues, spread), accuracy, level, most, easing)):
        return None
    axes = np.pad(root * left, [(0, 0), (0, items.dimensions - left.shape[1])])
    nodes, log_weights = _stretched(*rule, spread)
    return Grid(nodes, log_weights, axes, level, upright=nodes)


def information_root(items: Items, answered: np.ndarray, level: float) -> np.ndarray:
    """The root (item, 1) of each item's information where most persons are and where it peaks."""
    probe = np.linspace(-2, 2, 17)
    own = Curves(items.along_own_direction(), probe[None]).information()
    typical = np.average(own, axis=1, weights=np.exp(-(probe**2) / 2))
    return np.sqrt(answered * np.sqrt(typical * own.max(axis=1)) * 1.2**level)[:, None]


def product_rule(
    eigenvalues: np.ndarray, accuracy: float, level: float, most: int, easing: float = 1
) -> tuple[np.ndarray, np.ndarray] | None:
    """Nodes (axis, node) and log weights for this information, without the negligible ones."""
    nodes, weights = np.zeros((0, 1)), np.ones(1)
    for eigenvalue in eigenvalues:
        own_accuracy = accuracy * (1 if len(nodes) else easing)
        points, masses = _axis(eigenvalue, own_accuracy, fewest=2 + max(round(level / 2), 0))
        product = np.outer(weights, masses)
        old, new = np.nonzero(product > product.max() * np.exp(-accuracy - 2.5))
        if len(old) > most:
            return None
        nodes, weights = np.vstack([nodes[:, old], points[new]]), product[old, new]
    return nodes, np.log(weights / weights.sum())


def line_grid(items: Items, patterns: Patterns, level: float) -> Grid:
    """The grid for one trait. That is cheap, so it is finer; for free curves, finer still."""
    accuracy, answered = demands(patterns, level)
    probe = np.linspace(-2, 2, 17)[None]
    information = (answered * items.slopes[:, 0] ** 2) @ Curves(items, probe).information()
    least = 40 if items.polynomial is not None or isinstance(items.tilt, Shape) else 8
    spread = spread_of(items, patterns, np.eye(1))
    (sharpest,) = _widened(max(information.max(), least) * 1.5**level, spread)
    nodes, weights = _even_axis(sharpest, accuracy + 2)
    return Grid(*_stretched(nodes[None], np.log(weights), spread), level=level)


def spread_of(items: Items, patterns: Patterns, axes: np.ndarray) -> np.ndarray:
    """How many times as far as standard normal ones the traits reach along the `axes`."""
    return items.tilt.spread(patterns.covariates, axes) if items.tilt else np.ones(len(axes))


def _widened(information: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The `information` about traits that are divided by their `spread`."""
    return information * spread**2 + (spread**2 - 1)


def _stretched(
    nodes: np.ndarray, log_weights: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A rule for the same standard normal traits, with each axis `spread` times as wide."""
    ratio = np.log(spread).sum() + (1 - spread**2) @ nodes**2 / 2
    return spread[:, None] * nodes, log_weights + ratio


def demands(patterns: Patterns, level: float) -> tuple[float, np.ndarray]:
    """The accuracy that so many persons need, and the share of them who answered each item."""
    persons = max(patterns.persons, 1)
    return max(3 + np.log(persons) / 2 + 2 * level, 2), patterns.answers / persons


def _axis(information: float, accuracy: float, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite or evenly spaced nodes and their weights, whichever are fewer."""
    even = _even_axis(information, accuracy)
    count = max(int(np.ceil(accuracy / np.log1p(2 / (information + 0.02)))), fewest)
    return _hermite_axis(count) if count < len(even[0]) else even


@cache
def _hermite_axis(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def _even_axis(information: float, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced nodes, about one posterior SD apart, which sharp posteriors need fewer of."""
    reach = np.sqrt(2 * (accuracy + 6))
    spacing = np.pi * np.sqrt(2 / (accuracy + 3) / (1 + information))
    nodes = np.linspace(-reach, reach, 2 * int(min(np.ceil(reach / spacing), 1e4)) + 1)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()
