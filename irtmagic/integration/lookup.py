"""Curves read from a table, for quadratures that give each person nodes of their own.

An item's curves depend on the traits through one number, its composite. Reading them at the
nearest of some thousand points is several times faster than computing them, and touches only the
responses that were given. The rounding is unbiased, and far below the noise of the nodes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from irtmagic.integration.grid import spread_of
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items

STEP = 1e-7
REACH = 7  # SDs of the composite


class Answers(NamedTuple):
    """The responses of some patterns, moved to the left. Those that pad a row read as zero."""

    items: np.ndarray  # (pattern, response)
    directions: np.ndarray  # (pattern, trait, response), in points of the table
    middles: np.ndarray  # (pattern, 1, response): the row for a composite of zero


class Lookup:
    """Tables with a row for each item, category and point. Higher levels have more points."""

    def __init__(self, items: Items, patterns: Patterns, level: int = 0) -> None:
        reach = REACH * spread_of(items, patterns, np.eye(items.dimensions)).max()
        self.items, self._half = items, int(500 * 2 ** (level / 2))
        own = items.along_own_direction()
        self._line = np.linspace(-reach, reach, 2 * self._half + 1)[None]
        self._curves = Curves(own.astype(np.float32), self._line.astype(np.float32))
        directions = items.slopes / np.where(own.slopes == 0, 1, own.slopes)
        self._directions = (directions * self._half / reach).astype(np.float32)

    def responses(self, scores: np.ndarray) -> Answers:
        """From scores (pattern, item), with -1 for missing."""
        longest = max((scores >= 0).sum(axis=1).max(), 1)
        item = np.argsort(scores < 0, axis=1, kind="stable")[:, :longest]
        category = np.take_along_axis(scores, item, axis=1).astype(np.intp)
        curve = np.where(category < 0, 0, 1 + category * scores.shape[1] + item)
        middles = curve * self._line.size + self._half
        return Answers(item, self._directions[item].swapaxes(1, 2).copy(), middles[:, None])

    def places(self, responses: Answers, nodes: np.ndarray) -> np.ndarray:
        """The rows (pattern, node, response) for `nodes` (pattern, node, trait)."""
        points = nodes.astype(np.float32, copy=False) @ responses.directions
        np.rint(points.clip(-self._half, self._half, out=points), out=points)
        places = points.astype(np.intp)
        places += responses.middles
        return places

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
        gradients = np.gradient(self._curves.log_probabilities, axis=-1)
        information = (self._curves.probabilities * gradients**2).sum(axis=0)
        return _rows(np.stack(np.broadcast_arrays(gradients, information), axis=2))

    def sums(
        self, table: np.ndarray, responses: Answers, places: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Totals (item, weight, column) of `table` under `weights` (pattern, weight, node)."""
        found = read(table, places).reshape(*places.shape[:2], -1)
        totals = weights.astype(np.float32) @ found
        by_response = totals.reshape(*weights.shape[:2], -1, table.shape[1]).swapaxes(1, 2)
        item = responses.items.ravel()
        owners = csc_array(
            (np.ones(item.size), item, np.arange(item.size + 1)),
            (len(self.items.slopes), item.size),
        )
        return (owners @ by_response.reshape(item.size, -1)).reshape(-1, *by_response.shape[2:])


def read(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table.take(places, axis=0, mode="clip")


def _rows(table: np.ndarray) -> np.ndarray:
    """From (category, item, column, point) to (row, column), after a curve of zeros."""
    categories, items, columns, points = table.shape
    rows = np.zeros((1 + categories * items, points, columns), dtype=np.float32)
    rows[1:] = table.reshape(-1, columns, points).swapaxes(1, 2)
    return rows.reshape(-1, columns)
