"""The observed information, by Louis's identity: complete less missing information."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.optimizer import Objective
from irtmagic.integration.adaptive import (
    AdaptiveQuadrature,
    adaptive_quadrature,
    at_nodes,
    moments,
    packed_gradient,
)
from irtmagic.integration.enumeration import Enumeration
from irtmagic.integration.grid import Grid
from irtmagic.integration.groups import AnyPatterns, Quadratures, parts_of
from irtmagic.integration.lookup import Answers, Lookup, read
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior, Quadrature
from irtmagic.integration.two_tier import Split, Tiers, TwoTier
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up

NEGLIGIBLE_WEIGHT = 1e-7
STEP = 1e-7
HELD_NUMBERS = 2**23
COSTLY = 1e8  # responses times nodes
ENOUGH = 12_000  # patterns, with the fewest nodes
MANY_PARAMETERS = 700  # from which a person's principal components cost less than they save
NEGLIGIBLE_VARIANCE = 1e-6  # of a principal component, as a share of the first
MOST_PAIRED = 1000  # nodes, for a matrix of node by node
ROWS = 1024  # enough for a fast matrix product


def information(
    chain: ChainRule,
    coordinates: np.ndarray,
    quadratures: Quadratures,
    patterns: AnyPatterns,
    on_scores: Callable[[int, np.ndarray, csr_array], None] | None = None,
) -> np.ndarray:
    """Minus the second derivatives (coordinate, coordinate) of the log-likelihood and prior.

    `on_scores` gets each group's number, the gradients (pattern, parameter) of its patterns'
    log-likelihoods, and the Jacobian (parameter, coordinate) of those parameters.
    """
    linear = chain.linearize(coordinates)
    jacobian, (count, width) = chain.matrix(linear), linear.items.packed().shape
    derivatives, total = np.zeros((1 + width, count, width)), np.zeros((len(coordinates),) * 2)
    size, of_tilts = linear.items.tilt.parameters.shape[1] if linear.items.tilt else 0, []
    for number, part in enumerate(parts_of(patterns)):
        items, places = part.own(linear.items), part.places(linear.items)
        used = np.flatnonzero(np.diff(jacobian.indptr)[places.ravel()])
        rows = np.r_[places.ravel()[used], count * width + number * size + np.arange(size)]
        quadrature = _affordable(quadratures.members[number], items, part.patterns)
        terms = TERMS[type(quadrature)]
        means = np.zeros((len(part.patterns), len(rows)), np.float32) if on_scores else None
        own, missing, *of_tilt = terms(quadrature, items, part.patterns, used, means)
        of_tilts += of_tilt
        columns = places[0] % width
        derivatives[np.ix_([0, *columns + 1], part.rows, columns)] = own
        moved = jacobian[rows].T
        total -= moved @ (moved @ missing).T
        if on_scores:
            on_scores(number, means, moved.T)
    return total + _complete(chain, coordinates, derivatives, *[np.array(of_tilts)] * bool(size))


def _affordable(quadrature: Quadrature, items: Items, patterns: Patterns) -> Quadrature:
    """A costly quadrature gives way to a few nodes around each person, whose errors average out.

    They move a standard error by up to about 1%.
    """
    level = max(int(np.ceil(np.log2(ENOUGH / len(patterns)))), 0)
    costly = items.dimensions > 1 and patterns.scores.size * quadrature.log_weights.size > COSTLY
    if not costly or isinstance(quadrature, TwoTier | Enumeration):
        return quadrature
    fewer = level < quadrature.level
    if isinstance(quadrature, Grid):  # of which the longer the test, the less counts for a person
        some = patterns.part(slice(None, None, 1 + len(patterns) // 100))
        kept = quadrature.each(items, some, lambda chunk: (chunk.weights > NEGLIGIBLE_WEIGHT).sum())
        fewer = 40 * 2**level < sum(kept) / len(some)
    return adaptive_quadrature(items, patterns, level) if fewer else quadrature


def _on_grid(
    grid: Any, items: Items, patterns: Patterns, used: np.ndarray, means: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    _, curves, counts, *_ = grid.expected_counts(items, patterns)
    # Scores as (node, item, category, parameter), with zeros for a last, missing category.
    scores = curves.category_scores().transpose(3, 1, 0, 2)
    table = np.pad(scores.astype(np.float32, order="C"), [(0, 0), (0, 0), (0, 1), (0, 0)])
    nodes, count, categories, width = table.shape
    rest: Patterns | None = patterns
    found = []
    suits = items.is_linear and not items.tilt and means is None
    if suits and nodes <= min(MOST_PAIRED, len(used) ** 2, patterns.complete.sum()):
        whole, rest = patterns.by_completeness
        found.append((_of_complete_patterns(grid, curves, whole, scores[:, :, 0], used),))

    def work(chunk: Posterior) -> tuple[np.ndarray, ...]:
        assert rest
        places = np.arange(count) * categories + rest.scores[chunk.rows] % categories

        def at(pattern: np.ndarray, node: np.ndarray) -> np.ndarray:
            flat = node[:, None] * (count * categories) + places[pattern]
            return table.reshape(-1, width).take(flat, axis=0)

        return _score_covariance(chunk, rest, at, used, means)

    sums = add_up(grid.each(items, rest, work), *found) if rest else found[0]
    return _derivatives(items, lambda at: Curves(at, curves.nodes).gradient(counts)), *sums


def _of_complete_patterns(
    grid: Grid, curves: Curves, patterns: Patterns, lowest: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """The missing information of linear items, from sums over the patterns that have no gaps.

    But for a constant, a response's scores are those of the `lowest` category (node, item,
    parameter), plus the response times the traits for the slopes. So only the posterior's own
    covariances are needed, and no pattern's scores are ever formed.
    """
    nodes, traits = curves.nodes, curves.items.dimensions

    def work(chunk: Posterior) -> tuple[np.ndarray, ...]:
        root = np.sqrt(patterns.counts[chunk.rows])
        given, weights = patterns.scores[chunk.rows].T * root, chunk.weights.T
        weights = weights * (weights > 1e-30)  # subnormal products are slow
        deviations = weights * (nodes[..., None] - (nodes @ weights)[:, None])
        weights *= root
        of_nodes = np.diag(weights @ root) - weights @ weights.T
        of_traits = nodes @ deviations  # (trait, trait, pattern)
        return of_nodes, given * root @ deviations.mT, given * of_traits[:, :, None] @ given.T

    of_nodes, mixed, of_slopes = add_up(grid.each(curves.items, patterns, work))
    item, column = np.divmod(used, lowest.shape[2])
    lowest, slopes = lowest[:, item, column], np.flatnonzero(column < traits)
    item, trait = item[slopes], column[slopes]
    half = of_nodes @ lowest / 2
    half[:, slopes] += mixed[trait, item].T
    total = lowest.T @ half
    total += total.T
    total[np.ix_(slopes, slopes)] += of_slopes[trait[:, None], trait, item[:, None], item]
    return total


def _around_persons(
    quadrature: Any, items: Items, patterns: Patterns, used: np.ndarray, means: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    lookup, traits = Lookup(items, patterns, quadrature.level), items.dimensions
    scores = lookup.scores

    def work(chunk: Posterior, responses: Answers, places: np.ndarray) -> tuple[np.ndarray, ...]:
        nodes = chunk.curves.nodes

        def at(pattern: np.ndarray, node: np.ndarray) -> np.ndarray:
            in_order = np.zeros((len(node), len(items.slopes)), dtype=np.intp)
            np.put_along_axis(in_order, responses.items[pattern], places[pattern, node], axis=1)
            found = read(scores, in_order)
            return np.dstack([found[..., :1] * nodes[pattern, None, :, node], found[..., 1:]])

        sums = lookup.sums(scores, responses, places, moments(chunk, patterns.counts[chunk.rows]))
        return sums, *_score_covariance(chunk, patterns, at, used, means)

    def second_derivatives(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Totals under the moments; and of the first column, under the traits' products."""
        table = lookup.score_changes(parameters)
        first = table[:, :1].copy()

        def totals(chunk: Posterior, responses: Answers, places: np.ndarray) -> tuple:
            weights, nodes = moments(chunk, patterns.counts[chunk.rows]), chunk.curves.nodes
            squares = (weights[:, 1:, None] * nodes[:, None]).reshape(len(nodes), traits**2, -1)
            pairs = (table, weights), (first, squares)
            return tuple(lookup.sums(each, responses, places, by) for each, by in pairs)

        return add_up(quadrature.looked_up(lookup, patterns, totals))

    once, *sums = add_up(quadrature.looked_up(lookup, patterns, work))
    width = scores.shape[1]
    groups = np.array_split(np.arange(width), min(1 + width * scores.size // HELD_NUMBERS, width))
    parts, (of_slopes, *_) = zip(*map(second_derivatives, groups), strict=True)
    twice = np.concatenate(parts, axis=-1).reshape(-1, 1 + traits, width, width)
    mixed = twice[:, 1:, 0, 1:]
    hessians = np.block(
        [[of_slopes.reshape(-1, traits, traits), mixed], [mixed.mT, twice[:, 0, 1:, 1:]]]
    )
    return np.vstack([packed_gradient(once)[None], hessians.swapaxes(0, 1)]), *sums


def _by_tiers(
    rule: Any, items: Items, patterns: Patterns, used: np.ndarray, means: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """The scores' covariance is that within each block, plus that over the general traits."""
    curves, count = Curves(items, rule.nodes), len(rule.of_general)
    item, column = np.divmod(used, items.packed().shape[1])
    # Scores as (node, category, used parameter), with zeros for a last, missing category.
    table = curves.composite_scores()[:, item, np.maximum(column + 1 - items.dimensions, 0)]
    table *= np.vstack([rule.nodes, np.ones_like(rule.nodes[0])])[column.clip(0, items.dimensions)]
    table = np.pad(table.transpose(2, 0, 1), [(0, 0), (0, 1), (0, 0)]).astype(np.float32)
    blocks = [
        np.flatnonzero(rule.structure.block_of[item] == n) for n in range(len(rule.of_blocks))
    ]
    order = np.concatenate(blocks)

    def work(split: Split, tiers: Tiers) -> np.ndarray:
        counts, total = patterns.counts[split.rows], np.zeros((len(used), len(used)))
        persons = split.members.T @ (
            tiers.general * (tiers.general > NEGLIGIBLE_WEIGHT) * counts[:, None]
        )
        example = np.empty(len(persons), dtype=int)
        example[split.index] = np.arange(len(counts))[:, None]
        pairs, centres = np.zeros(persons.shape, dtype=int), []

        def within(number: int, own: np.ndarray) -> np.ndarray:
            sub, node = np.nonzero((persons > 0) & (split.block == number)[:, None])
            given = patterns.scores[split.rows][:, item[own]][example[sub]] % table.shape[1]
            pairs[sub, node], flat = np.arange(len(sub)), table[..., own].ravel()
            places = (node[:, None] * table.shape[1] + given) * len(own) + np.arange(len(own))
            centres.append(np.empty(places.shape, np.float32))

            def at(pair: np.ndarray, specific: np.ndarray) -> np.ndarray:
                return flat.take(
                    places[pair] + specific[:, None] * (count * table.shape[1] * len(own))
                )

            return _covariance(
                tiers.specific[sub, :, node], persons[sub, node], at, len(own), centres[-1]
            )

        def between(pattern: np.ndarray, node: np.ndarray) -> np.ndarray:
            rows = pairs[split.index[pattern], node[:, None]].T
            return np.hstack([c.take(r, axis=0) for c, r in zip(centres, rows, strict=True)])

        for number, own in enumerate(blocks):
            total[np.ix_(own, own)] = within(number, own)
        found = None if means is None else np.empty((len(counts), len(used)), np.float32)
        total[np.ix_(order, order)] += _covariance(tiers.general, counts, between, len(used), found)
        if means is not None:
            means[split.rows, order] = found
        return total

    missing = sum(rule.tiers(curves, patterns, work, np.float32), np.zeros(1))
    counts = rule.expected_counts(curves, patterns)[1]
    return _derivatives(items, lambda at: Curves(at, rule.nodes).gradient(counts)), missing


def _by_profile(
    grid: Any, items: Items, patterns: Patterns, used: np.ndarray, means: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """For skills it is the cross-product of the scores (Philipp et al., 2018), which is never
    negative, and so holds at a maximum on a bound too. All of it is given as missing information.
    """
    assert items.tilt
    count, width = items.packed().shape
    item, column = np.divmod(used, width)
    terms = np.vstack([grid.nodes, -np.ones_like(grid.nodes[0])])
    of_shares = items.tilt.scores(grid.nodes, patterns.covariates)
    expected = Curves(items, grid.nodes).probabilities[1][item] * terms[column]

    def work(chunk: Posterior) -> np.ndarray:
        given, weights = patterns.scores[chunk.rows][:, item], chunk.weights
        own = (given * (weights @ terms.T)[:, column] - weights @ expected.T) * (given >= 0)
        scores = np.hstack([own, weights @ of_shares.T])
        if means is not None:
            means[chunk.rows] = scores
        return -(scores.T * patterns.counts[chunk.rows]) @ scores

    products, size = sum(grid.each(items, patterns, work), np.zeros(1)), len(of_shares)
    return np.zeros((1 + width, count, width)), products, np.zeros((1 + size, size))


TERMS = {
    Enumeration: _by_profile,
    Grid: _on_grid,
    AdaptiveQuadrature: _around_persons,
    TwoTier: _by_tiers,
}


def fixed_information(chain: ChainRule, coordinates: np.ndarray, known: Objective) -> np.ndarray:
    """The same for a likelihood in which the persons' traits are `known`."""
    items = chain.linearize(coordinates).items
    return _complete(chain, coordinates, _derivatives(items, lambda at: known(at)[1]))


def _complete(
    chain: ChainRule,
    coordinates: np.ndarray,
    derivatives: np.ndarray,
    of_tilts: np.ndarray | None = None,
) -> np.ndarray:
    """From `_derivatives` for the items, and the like (group, 1 + parameter, parameter)."""
    linear, gradient = chain.linearize(coordinates), [derivatives[0]]
    if not (derivatives.any() or linear.d_prior.any()):
        return np.zeros((len(coordinates),) * 2)
    d_items = linear.d_items
    through_items = np.einsum("ajp,pjq,bjq->abj", d_items, derivatives[1:], d_items, optimize=True)
    if of_tilts is not None:
        linear.add_tilt(through_items, of_tilts[:, 1:])
        gradient.append(of_tilts[:, 0])
    return -chain.assemble(through_items + chain.curvature(coordinates, *gradient))


def _derivatives(items: Items, gradient: Callable[[Items], np.ndarray]) -> np.ndarray:
    """The `gradient` (item, packed parameter), then its derivative for each packed parameter."""
    packed = items.packed()
    shifts = STEP * np.eye(packed.shape[1] + 1, packed.shape[1], -1)
    gradients = np.stack([gradient(items.unpacked(packed + shift)) for shift in shifts])
    gradients[1:] = (gradients[1:] - gradients[0]) / STEP
    return gradients


def _score_covariance(
    chunk: Posterior,
    patterns: Patterns,
    at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    used: np.ndarray,
    means: np.ndarray | None,
) -> tuple[np.ndarray, ...]:
    """The sum over persons of the posterior covariance of their scores, for parameters `used`.

    `at` gives the scores (pair, item, parameter) of pairs of a pattern and a node. The posterior
    means are written into any `means` (pattern, parameter). A tilt's parameters come last, and
    their first and second derivatives follow the result.
    """
    counts, covariates = patterns.counts[chunk.rows], patterns.covariates[:, chunk.rows]
    tilt, nodes = chunk.curves.items.tilt, chunk.curves.nodes

    def of_pairs(pattern: np.ndarray, node: np.ndarray) -> np.ndarray:
        scores = at(pattern, node).reshape(len(node), -1)
        scores = scores.take(used, axis=1) if len(used) < scores.shape[1] else scores
        if not tilt:
            return scores
        theta = nodes[:, node] if chunk.shared else nodes[pattern, :, node].T
        return np.hstack([scores, tilt.scores(theta, covariates[:, pattern]).T], dtype=np.float32)

    size = len(used) + (tilt.parameters.size if tilt else 0)
    total = _covariance(chunk.weights, counts, of_pairs, size, means, chunk.rows)
    if not tilt:
        return (total,)
    given = at_nodes(chunk, patterns)
    return total, np.vstack([tilt.gradient(*given), tilt.curvature(*given)])


def _covariance(
    posterior: np.ndarray,
    counts: np.ndarray,
    at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    size: int,
    means: np.ndarray | None,
    places: slice = slice(None),
) -> np.ndarray:
    """The core of that, for a `posterior` (pattern, node) whose means go into `means[places]`."""
    kept, total = posterior > NEGLIGIBLE_WEIGHT, np.zeros((size, size))
    # Batches of about equal work, small enough to stay in cache.
    batch = np.cumsum(kept.sum(axis=1)) // max(2**18 // max(size, 1), 1)
    waiting: list[np.ndarray] = []
    for rows in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(batch)) + 1):
        within, node = np.nonzero(kept[rows])
        pattern = rows[within]
        scores, weights = at(pattern, node), posterior[pattern, node].astype(np.float32)
        starts = np.searchsorted(within, np.arange(len(rows) + 1))
        centres = csr_array((weights, np.arange(len(node)), starts)) @ scores
        if means is not None:
            means[places][rows] = centres
        scores -= centres.repeat(np.diff(starts), axis=0)
        scores *= np.sqrt(weights * counts[pattern].astype(np.float32))[:, None]
        if size < MANY_PARAMETERS:
            waiting.append(scores)
        else:
            waiting += map(_principal_components, np.split(scores, starts[1:-1]))
        if sum(map(len, waiting)) >= ROWS or len(kept) - 1 in rows[-1:]:
            scores = np.vstack(waiting) if waiting[1:] else waiting[0]
            total += scores.T @ scores
            waiting.clear()
    return total


def _principal_components(scores: np.ndarray) -> np.ndarray:
    """Fewer rows with the same cross-product as one pattern's `scores` (node, parameter).

    A long test's posterior is so narrow that the scores are nearly linear over it, and two or three
    components stand for all its nodes.
    """
    if not 3 < len(scores) < scores.shape[1] / 15:  # the decomposition would cost more
        return scores
    variances, axes = np.linalg.eigh(scores @ scores.T)
    return axes[:, variances > NEGLIGIBLE_VARIANCE * variances[-1]].T @ scores
