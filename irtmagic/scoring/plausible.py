"""Plausible values: draws of each person's traits, given their answers, group and covariates."""

import numpy as np

from irtmagic.integration.adaptive import adaptive_quadrature, laplace
from irtmagic.integration.grid import line_grid
from irtmagic.integration.groups import AnyPatterns, group_of, parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior, Quadrature
from irtmagic.model.estimates import Estimates, thinned
from irtmagic.model.items import Items

LEVEL = 2  # of the importance sample around each person, from which several traits are drawn
FINE_LEVEL = 5  # of the grid for one trait, within whose cells a value is uniform


def plausible_values(
    estimates: Estimates, patterns: AnyPatterns, count: int, seed: int
) -> np.ndarray:
    """Values (person, trait, draw). Under NUTS, each has its own draw of the parameters."""
    model, rng, group = estimates.model, np.random.default_rng(seed), group_of(patterns)
    parameters = thinned(estimates.parameters, count)
    found = np.empty((len(group), model.population.traits, count))
    for first, own in enumerate(parameters):
        values, draws = model.values(own), np.arange(first, count, len(parameters))
        items, placement = model.items(values), model.population.placement(values)
        for number, part in enumerate(parts_of(patterns)):
            mean, factor = (each[number] if model.groups else each for each in placement)
            theta = _standard(part.own(items), part.patterns, len(draws), rng)
            theta = mean[:, None] + factor @ theta
            found[np.ix_(group == number, range(found.shape[1]), draws)] = theta
    return found


def _standard(items: Items, patterns: Patterns, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws (person, trait, draw) of the independent standard traits of `items`."""
    shape = len(patterns.of_person), items.dimensions, count
    if items.dimensions == 1:
        grid = line_grid(items, patterns, FINE_LEVEL)
        nodes = grid.nodes[0]
        within_a_cell = (nodes[1] - nodes[0]) * (rng.random(shape) - 0.5)
        return _drawn(grid, items, patterns, rng.random(shape[::2])) + within_a_cell
    start, _ = laplace(items, patterns)
    quadratures = (
        adaptive_quadrature(items, patterns, LEVEL, start=start, seed=seed, turned=False)
        for seed in rng.integers(2**31, size=count).tolist()
    )
    return np.dstack([_drawn(q, items, patterns, rng.random((shape[0], 1))) for q in quadratures])


def _drawn(
    quadrature: Quadrature, items: Items, patterns: Patterns, quantiles: np.ndarray
) -> np.ndarray:
    """The nodes (person, trait, draw) at these `quantiles` (person, draw) of their posteriors."""
    order = np.argsort(patterns.of_person, kind="stable")
    ascending = patterns.of_person[order]

    def work(chunk: Posterior) -> np.ndarray:
        span = slice(*np.searchsorted(ascending, [chunk.rows.start, chunk.rows.stop]))
        rows = ascending[span, None] - chunk.rows.start
        places, nodes = chunk.nodes_at(quantiles[span], rows), chunk.curves.nodes
        return (nodes.T[places] if chunk.shared else nodes[rows, :, places]).swapaxes(1, 2)

    return np.concatenate(list(quadrature.each(items, patterns, work)))[np.argsort(order)]
