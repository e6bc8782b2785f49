"""The observed information, by Louis's identity: complete less missing information."""

from collections.abc import Callable

import numpy as np

from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Objective
from irtmagic.estimators.grid import Grid
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior, Rule
from irtmagic.estimators.threads import add_up
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

NEGLIGIBLE_WEIGHT = 1e-7
STEP = 1e-7


def information(
    chain: ChainRule, coordinates: np.ndarray, rule: Rule, patterns: Patterns
) -> np.ndarray:
    """Minus the second derivatives (coordinate, coordinate) of the log-likelihood and prior."""
    linear = chain.linearised(coordinates)
    items, jacobian = linear.items, chain.matrix(linear)
    used = np.flatnonzero(np.diff(jacobian.indptr))
    table = None
    if isinstance(rule, Grid):
        _, curves, counts = rule.expected_counts(items, patterns)
        table = _score_table(curves)

    def work(run: Posterior) -> tuple[np.ndarray, np.ndarray | float]:
        missing = _score_covariance(run, patterns, table, used)
        if run.shared:
            return missing, 0.0
        persons = run.weights * patterns.counts[run.rows, None]
        own_counts = patterns.one_hot(run.rows)[..., None] * persons[:, None, :]
        return missing, _derivatives(
            items, lambda at: Curves(at, run.curves.nodes).gradient(own_counts)
        )

    missing, derivatives = add_up(rule.each(items, patterns, work))
    if table is not None:
        derivatives = _derivatives(items, lambda at: Curves(at, curves.nodes).gradient(counts))
    complete = _complete(chain, coordinates, derivatives)
    return complete - jacobian[used].T @ (jacobian[used].T @ missing).T


def fixed_information(chain: ChainRule, coordinates: np.ndarray, known: Objective) -> np.ndarray:
    """The same for a likelihood in which the persons' traits are `known`."""
    items = chain.model.items_at(coordinates)
    return _complete(chain, coordinates, _derivatives(items, lambda at: known(at)[1]))


def _complete(chain: ChainRule, coordinates: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
    d_items = chain.linearised(coordinates).d_items
    through_items = np.einsum("ajp,pjq,bjq->abj", d_items, derivatives[1:], d_items, optimize=True)
    return -chain.assemble(through_items + chain.curvature(coordinates, derivatives[0]))


def _derivatives(items: Items, gradient: Callable[[Items], np.ndarray]) -> np.ndarray:
    """The `gradient` (item, packed parameter), then its derivative for each packed parameter."""
    packed = items.packed()
    shifts = STEP * np.eye(packed.shape[1] + 1, packed.shape[1], -1)
    gradients = np.stack([gradient(items.unpacked(packed + shift)) for shift in shifts])
    gradients[1:] = (gradients[1:] - gradients[0]) / STEP
    return gradients


def _score_table(curves: Curves) -> np.ndarray:
    """Scores as (node, item, category, parameter), with zeros for a last, missing category."""
    scores = curves.category_scores().transpose(3, 1, 0, 2)
    return np.pad(scores, [(0, 0), (0, 0), (0, 1), (0, 0)]).astype(np.float32, order="C")


def _score_covariance(
    run: Posterior, patterns: Patterns, table: np.ndarray | None, used: np.ndarray
) -> np.ndarray:
    """The sum over persons of the posterior covariance of their scores, for parameters `used`."""
    own = None
    if table is None:
        columns = run.curves.node_gradients(patterns.one_hot(run.rows).astype(float)[..., None])
        own = np.stack(columns, axis=-1, dtype=np.float32).swapaxes(1, 2)
    responses, counts = patterns.scores[run.rows], patterns.counts[run.rows]
    kept = run.weights > NEGLIGIBLE_WEIGHT
    total = np.zeros((len(used), len(used)))
    # Batches of about equal work: enough rows for a fast product, few enough to stay in cache.
    batch = np.cumsum(kept.sum(axis=1)) // 4096
    for rows in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(batch)) + 1):
        within, node = np.nonzero(kept[rows])
        pattern = rows[within]
        if own is not None:
            scores = own[pattern, node]
        elif table is not None:
            _, items, categories, width = table.shape
            place = np.arange(items) * categories + responses[rows] % categories
            flat = node[:, None] * (items * categories) + place[within]
            scores = table.reshape(-1, width).take(flat, axis=0)
        scores = scores.reshape(len(node), -1).take(used, axis=1)
        weights = run.weights[pattern, node].astype(np.float32)
        spread = (within == np.arange(len(rows))[:, None]) * weights
        scores -= (spread @ scores)[within]
        scores *= np.sqrt(weights * counts[pattern].astype(np.float32))[:, None]
        total += scores.T @ scores
    return total
