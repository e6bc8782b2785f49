"""The filtered monotonic polynomial model (Feuerstahler, doi:10.3390/psych3030031).

Step c of an item is ``xi_c + b1 theta + ... + b_(2k+1) theta**(2k+1)``, rising in theta.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.bends import Bends
from irtmagic.models.curves import Curves
from irtmagic.models.items import UNUSED, Items
from irtmagic.models.model import Model, Point, Values
from irtmagic.models.polynomials import greek_parameters
from irtmagic.spec import Prior

MONITORED_THETA = np.linspace(-2, 2, 5)[None]


class FmpModel(Model):
    """Items with these `k`, numbers of `categories` and estimated `asymptotes` ("c", "d").

    An item's cells are its xi, c, d, and the scale and pairs of its polynomial.
    """

    def __init__(
        self,
        names: Sequence[str],
        k: np.ndarray,
        categories: np.ndarray,
        priors: Mapping[str, Prior],
        asymptotes: Sequence[str] = (),
    ) -> None:
        self.k, self.categories, self.asymptotes = np.asarray(k), categories, tuple(asymptotes)
        self.names = tuple(names)
        self.steps = np.arange(1, categories.max()) < categories[:, None]
        self.bends = Bends(self.k, priors)
        self.greek, self.pairs, self.powers = self.bends.greek, self.bends.pairs, self.bends.powers
        self.bounded = (categories == 2)[:, None] & np.isin(["c", "d"], self.asymptotes)
        self.first = self.steps.shape[1] + 2  # the column of the scale
        self.labels = {"item": self.names, "trait": ("theta",)}
        for axis, entries in ("step", self.steps), ("power", self.powers), ("pair", self.pairs):
            self.labels[axis] = range(1, entries.shape[1] + 1)
        self.axes = {"xi": ("item", "step"), "b": ("item", "power")}
        self.axes |= dict.fromkeys(["c", "d", "omega"], ("item",))
        self.axes |= dict.fromkeys(["alpha", "tau"], ("item", "pair"))
        super().__init__(np.hstack([self.steps, self.bounded, self.powers]), 0, priors, self.first)

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("xi", "omega", "alpha", "tau", *self.asymptotes)

    def with_priors(self, priors: Mapping[str, Prior]) -> Self:
        return type(self)(self.names, self.k, self.categories, priors, self.asymptotes)

    def with_k(self, k: np.ndarray) -> Self:
        return type(self)(self.names, k, self.categories, self.priors, self.asymptotes)

    def linear(self) -> Self:
        return self.with_k(0 * self.k)

    def point(self, coordinates: Array) -> Point:
        cells, first = self.split(coordinates)[0], self.first
        scale, pairs = cells[..., first : first + 1], cells[..., first + 1 :]
        parts = {"xi": (cells[..., : first - 2], self.steps)} | self.bends.parts(pairs)
        if self.asymptotes:
            parts["c"] = cells[..., first - 2 : first - 1], self.bounded[:, :1]
            parts["d"] = cells[..., first - 1 : first], self.bounded[:, 1:]
        if self.greek:
            parts["omega"] = scale, self.powers[:, :1]
        point = self.constrained(parts)
        values = point.values
        values["b"] = self.bends.coefficients(pairs, values, values.get("omega", scale))
        return point

    def items(self, values: Values) -> Items:
        xp = namespace(values["b"])
        bounds = xp.concat([values["c"], values["d"]], axis=-1) if self.asymptotes else None
        thresholds = xp.where(self.steps, -values["xi"], UNUSED)
        return Items(xp.ones_like(values["b"][..., :1]), thresholds, values["b"], bounds)

    def on_edge(self, values: Values) -> Values:
        return {} if self.greek else {"b": self.bends.touching(values["b"])[:, None]}

    def reported(self, values: Values) -> Values:
        report = {"xi": np.where(self.steps, values["xi"], np.nan)}
        report["b"] = np.where(self.powers, values["b"], np.nan)
        for name in self.asymptotes:
            report[name] = np.where(self.bounded[:, "cd".index(name)], values[name][..., 0], np.nan)
        return report

    def monitored(self, values: Values) -> Values:
        """An item's pairs can swap places, so convergence is judged on coefficients and curves."""
        curves = expected_scores(self.items(values), MONITORED_THETA)
        return self.reported(values) | {"curve": curves}

    def drawn(self, values: Values) -> Values:
        whole = self.reported(values) | {"b": values["b"], "omega": values["omega"][..., 0]}
        whole |= {name: values[name][..., 0] for name in self.asymptotes}
        return whole | self.bends.drawn(values)

    def cells_of(self, items: Items) -> np.ndarray:
        """The cells (item, column) of one-trait `items` of these k or lower, with unit slopes."""
        cells: np.ndarray = np.zeros(self.free.shape)
        first = self.first
        cells[:, : first - 2] = self.unconstrained("xi", np.where(self.steps, -items.thresholds, 0))
        bounds = np.array([[0.1, 0.97]]) if items.asymptotes is None else items.asymptotes
        for column, name in enumerate("cd"):
            cells[:, first - 2 + column] = self.unconstrained(name, bounds[:, column])
        coefficients = np.zeros(self.powers.shape)
        given = np.array(items.polynomial, ndmin=2)[:, : coefficients.shape[1]]
        coefficients[:, : given.shape[1]] = given
        omega, alpha, tau = map(np.array, zip(*map(greek_parameters, coefficients), strict=True))
        omega = np.maximum(omega, -20)
        if self.greek:
            real, imaginary = (
                self.unconstrained("alpha", alpha),
                self.unconstrained("tau", np.maximum(tau, -8)),
            )
            cells[:, first] = self.unconstrained("omega", omega)
        else:
            roots = alpha + 1j * np.exp(tau / 2)
            q = (
                np.array([np.atleast_1d(np.poly(each)) for each in roots])
                * np.exp(omega / 2)[:, None]
            )
            cells[:, first], real, imaginary = q[:, 0].real, q[:, 1:].real, q[:, 1:].imag
        cells[:, first + 1 :: 2], cells[:, first + 2 :: 2] = real, imaginary
        return cells


def expected_scores(items: Items, theta: np.ndarray) -> np.ndarray:
    """Expected scores (..., item, node) of items with any leading axes, at `theta` (1, node)."""
    packed = items.packed()
    flat = items.unpacked(packed.reshape(-1, packed.shape[-1]))
    probabilities = Curves(flat, theta).probabilities
    return np.tensordot(range(len(probabilities)), probabilities, 1).reshape(*packed.shape[:-1], -1)
