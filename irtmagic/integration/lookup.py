"""The likelihood of responses, for quadratures that give each person nodes of their own.

An item's curves depend on the traits through one number, its composite. Reading them at the
nearest of some thousand points is several times faster than computing them, and touches only the
responses that were given. The rounding is unbiased, and far below the noise of the nodes. Only
the 2PL is faster to compute.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from irtmagic.integration.grid import spread_of
from irtmagic.integration.patterns import CACHED_NUMBERS, Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items

STEP = 1e-7
REACH = 7  # SDs of the composite
LARGEST_LOGIT = 55  # within that reach; odds in single precision end at a logit of 88
FACTORS = 12  # that share a logarithm


class Answers(NamedTuple):
    """The responses of some patterns, moved to the left if they are few. Gaps read as zero."""

    items: np.ndarray  # (pattern, response)
    directions: np.ndarray  # (pattern or 1, response, trait), in points of the table
    middles: np.ndarray  # (pattern, response, 1): the row for a composite of zero

    def on_traits(self, gradients: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, ...]:
        """From these (pattern, response) for the composites to those for each pattern's traits."""
        directions = self.directions
        if len(directions) > 1:
            matrices = (directions.mT * information[:, None]) @ directions
            return np.einsum("pr,prd->pd", gradients, directions), matrices
        products = directions[0, :, None] * directions[0, ..., None]
        return np.dot(gradients, directions[0]), np.tensordot(information, products, 1)


class Lookup:
    """Tables with a row for each item, category and point. Higher levels have more points."""

    held_numbers = 2 * CACHED_NUMBERS

    def __init__(self, items: Items, patterns: Patterns, level: int = 0) -> None:
        reach, self._is_sparse = _reach(items, patterns), patterns.is_sparse
        self.items, self._half = items, int(500 * 2 ** (level / 2))
        own = items.along_own_direction()
        self._line = np.linspace(-reach, reach, 2 * self._half + 1)[None]
        self._curves = Curves(own.astype(np.float32), self._line.astype(np.float32))
        directions = items.slopes / np.where(own.slopes == 0, 1, own.slopes)
        self._directions = (directions * self._half / reach).astype(np.float32)

    def responses(self, scores: np.ndarray) -> Answers:
        """From scores (pattern, item), with -1 for missing."""
        count = scores.shape[1]
        item = np.arange(count, dtype=np.int32)[None]
        if self._is_sparse:
            longest = max((scores >= 0).sum(axis=1).max(), 1)
            item = np.argsort(scores < 0, axis=1, kind="stable")[:, :longest].astype(np.int32)
            scores = np.take_along_axis(scores, item, axis=1)
        curve = (scores >= 0) * (1 + scores.astype(np.int32) * count + item)
        middles = (curve * self._line.size + self._half)[..., None]
        return Answers(np.broadcast_to(item, scores.shape), self._directions.take(item, 0), middles)

    def places(self, responses: Answers, nodes: np.ndarray) -> np.ndarray:
        """The rows (pattern, response, node) for `nodes` (pattern, trait, node)."""
        points = responses.directions @ nodes.astype(np.float32, copy=False)
        np.rint(points.clip(-self._half, self._half, out=points), out=points)
        places = points.astype(np.int32)
        places += responses.middles
        return places

    def at(self, scores: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, Answers, np.ndarray]:
        """The log-likelihoods (pattern, node) at these `nodes`, and what `sums` needs."""
        places = self.places(responses := self.responses(scores), nodes)
        joint = np.ones(places.shape[1], np.float32) @ read(self.log_probabilities, places)
        return joint, responses, places.mT

    def score_sums(self, weights: np.ndarray, responses: Answers, places: np.ndarray) -> np.ndarray:
        return self.sums(self.scores, responses, places, weights)

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        return _rows(self._curves.log_probabilities[:, :, None])[:, 0]

    @cached_property
    def scores(self) -> np.ndarray:
        """Gradients of those: for the composite, then for each packed parameter but the slopes."""
        return _rows(self._curves.composite_scores())

    def score_changes(self, parameters: np.ndarray) -> np.ndarray:
        """The derivatives of all columns of the scores, for each of these columns' `parameters`."""
        own = self.items.along_own_direction().astype(float)
        packed = own.packed()

        def scores(shift: np.ndarray) -> np.ndarray:
            curves = Curves(own.unpacked(packed + shift), self._line)
            curves.composite = own.slopes * self._line + shift[0]
            return curves.composite_scores()

        here, shifts = scores(np.zeros(packed.shape[1])), STEP * np.eye(packed.shape[1])[parameters]
        return np.hstack([_rows((scores(shift) - here) / STEP) for shift in shifts])

    @cached_property
    def steering(self) -> np.ndarray:
        """The rough gradient for the composite in points, and the Fisher information about it."""
        return _rows(np.stack(np.broadcast_arrays(*self._fisher()), axis=2))

    @cached_property
    def information_slopes(self) -> np.ndarray:
        """The derivative of that information."""
        gradients, information = self._fisher()
        slopes = np.broadcast_to(np.gradient(information, axis=-1), gradients.shape)
        return _rows(slopes[:, :, None])[:, 0]

    def _fisher(self) -> tuple[np.ndarray, np.ndarray]:
        gradients = np.gradient(self._curves.log_probabilities, axis=-1)
        return gradients, (self._curves.probabilities * gradients**2).sum(axis=0)

    def sums(
        self, table: np.ndarray, responses: Answers, places: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Totals (item, weight, column) of `table` under `weights` (pattern, weight, node).

        The `places` are (pattern, node, response).
        """
        found = read(table, places).reshape(*places.shape[:2], -1)
        totals = weights.astype(np.float32) @ found
        if not self._is_sparse:
            by_item = totals.sum(axis=0).reshape(weights.shape[1], -1, table.shape[1])
            return by_item.swapaxes(0, 1).astype(float)
        by_response = totals.reshape(*weights.shape[:2], -1, table.shape[1]).swapaxes(1, 2)
        item = responses.items.ravel()
        owners = csc_array(
            (np.ones(item.size), item, np.arange(item.size + 1)),
            (len(self.items.slopes), item.size),
        )
        return (owners @ by_response.reshape(item.size, -1)).reshape(-1, *by_response.shape[2:])


class Logistic:
    """2PL items, which take one exponential at each node, and a logarithm for several."""

    held_numbers = 4 * CACHED_NUMBERS

    def __init__(self, items: Items) -> None:
        self.items = items
        self._logits = np.hstack([-items.thresholds, items.slopes]).astype(np.float32)

    @staticmethod
    def suits(items: Items, patterns: Patterns) -> bool:
        if not items.is_linear or items.thresholds.shape[1] > 1 or patterns.is_sparse:
            return False
        composites = _reach(items, patterns) * np.linalg.norm(items.slopes, axis=1, keepdims=True)
        return bool((composites + np.abs(items.thresholds)).max() < LARGEST_LOGIT)

    def at(self, scores: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The log-likelihoods (pattern, node) at these `nodes`, and what `score_sums` needs."""
        terms = np.ones((1 + nodes.shape[1], len(nodes), nodes.shape[2]), np.float32)
        terms[1:] = nodes.swapaxes(0, 1)
        totals = np.tensordot(self._logits / np.log(2, dtype=np.float32), terms, 1)
        np.exp2(totals, out=totals)
        if scores.min() < 0:
            totals *= (scores.T >= 0).astype(np.float32)[..., None]
        totals += 1
        joint = np.einsum("pd,dpn->pn", (scores == 1).astype(np.float32) @ self._logits, terms)
        for start in range(0, len(totals), FACTORS):
            joint -= _log_product(totals[start : start + FACTORS])
        return joint, scores, totals

    def score_sums(self, weights: np.ndarray, scores: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """As a `Lookup`'s. A missing answer counts as a wrong one that was certain."""
        wrong = np.divide(1, totals, out=totals).reshape(len(totals), -1)
        expected = wrong @ weights.swapaxes(0, 1).reshape(weights.shape[1], -1).T
        sums = expected - (scores != 1).T @ np.einsum("pwn->pw", weights).astype(float)
        return np.dstack([sums, -sums])


def _log_product(factors: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        product = factors.prod(axis=0)
    return np.log(product) if product.max() < np.inf else np.log(factors).sum(axis=0)


def _reach(items: Items, patterns: Patterns) -> float:
    """How far from zero persons can be in any direction."""
    return float(REACH * spread_of(items, patterns, np.eye(items.dimensions)).max())


def read(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table.take(places, axis=0, mode="clip")


def _rows(table: np.ndarray) -> np.ndarray:
    """From (category, item, column, point) to (row, column), after a curve of zeros."""
    categories, items, columns, points = table.shape
    rows = np.zeros((1 + categories * items, points, columns), dtype=np.float32)
    rows[1:] = table.reshape(-1, columns, points).swapaxes(1, 2)
    return rows.reshape(-1, columns)
