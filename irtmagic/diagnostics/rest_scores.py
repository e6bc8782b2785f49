"""What a person's other answers say of one answer."""

import numpy as np
from scipy.sparse import csr_array

from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.threads import parallel


def rest_groups(slopes: np.ndarray, patterns: Patterns, shares: list[np.ndarray]) -> np.ndarray:
    """Each answer's group (pattern, item) by a score on the rest of the answers; -1 if missing.

    An item's groups end at its cumulative `shares` of persons. Groups must owe nothing to the
    answer itself, not even a quadrature error. So they come from a rest score that is weighted
    by the `slopes` (item, trait), and shrunk as a trait estimate would be.
    """
    scores, totals, steps = patterns.scores, patterns.totals, np.arange(patterns.width)
    pattern, item = np.nonzero(scores >= 0)
    means = steps @ totals / patterns.answers
    variances = steps**2 @ totals / patterns.answers - means**2
    deviations = csr_array((scores[pattern, item] - means[item], (pattern, item)), scores.shape)
    spreads = csr_array((variances[item], (pattern, item)), scores.shape)
    evidence = deviations @ slopes
    precision = spreads @ (slopes[:, :, None] * slopes[:, None]).reshape(len(slopes), -1)

    def column(own: int) -> np.ndarray:
        theirs, length = scores[:, own] >= 0, np.linalg.norm(slopes[own])
        line = slopes[own] / max(length, 1e-9)
        rest = evidence[theirs] @ line - length * (scores[theirs, own] - means[own])
        weight = precision[theirs] @ np.outer(line, line).ravel() - length**2 * variances[own]
        rest = np.round(rest / (1 + weight), 8)
        persons = patterns.counts[theirs]
        edges = np.quantile(rest, shares[own], weights=persons, method="inverted_cdf")
        groups = np.full(len(scores), -1, dtype=np.int8)
        groups[theirs] = np.searchsorted(edges, rest)
        return groups

    return np.stack(list(parallel(column, range(len(slopes)))), axis=1)


def given_the_rest(chunk: Posterior, scores: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """The means of `tables` (table, ..., item, node) given all answers but the item's own.

    The result is (response, table), for the `scores` (pattern, item) in reading order.
    """
    tables = np.concatenate([np.ones_like(tables[:1]), tables])
    given = scores[scores >= 0]
    sums = np.empty((len(given), len(tables)))
    for answer, own in enumerate(np.maximum(chunk.curves.probabilities, 1e-100)):
        # Dividing by an answer's probability takes it out of the posterior.
        sums[given == answer] = chunk.mean(tables / own)[:, scores == answer].T
    return sums[:, 1:] / sums[:, :1]


def group_sums(values: np.ndarray, groups: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Sums (group, item, column) over persons of `values` (response, column), in reading order."""
    pattern, item = np.nonzero(groups >= 0)
    cells = groups[pattern, item].astype(int) * groups.shape[1] + item
    shape = size * groups.shape[1], len(cells)
    members = csr_array((counts[pattern], (cells, np.arange(len(cells)))), shape)
    return (members @ values).reshape(size, groups.shape[1], values.shape[1])
