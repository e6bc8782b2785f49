"""The M2PL-Q model (da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898).

Step c of item j is ``sum_d q_jd a_jd theta_d - b_jc``. A binary item has one step, which gives
the paper's Equation 3. With k above 0 the sum goes through a monotone polynomial whose slope is 1
at zero, so that the loadings keep their meaning.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.bends import Bends
from irtmagic.models.correlation import correlation_factor, correlation_log_density
from irtmagic.models.items import UNUSED, Items
from irtmagic.models.model import Model, Point, Values
from irtmagic.models.priors import REAL, constrain, unconstrain
from irtmagic.spec import Prior, QSpec

FAMILIES = ("1pl", "2pl", "3pl", "gpcm", "graded")
LOGISTIC_VARIANCE = 1.7**2  # of the normal curve nearest to the logistic
POSITIVE = (0.0, np.inf)


@dataclass(frozen=True)
class Form:
    """The shape of a Q-matrix model's items."""

    family: str
    k: tuple[int, ...]


class QModel(Model):
    """The model of `spec` for items with these numbers of `categories`.

    An item's cells are its slopes, thresholds, lower asymptote and pairs. The 1PL's slopes, one a
    trait, and the correlations are shared.

    Without `priors` the coordinates are the slopes and thresholds themselves. With them, the
    slopes' bound is rounded over `width`, and the coordinates are those in which the posterior is
    straightest: the data fix an item's proportion correct and its standardised main loading, so
    its thresholds and main slope are measured in units that grow with its other slopes.
    """

    def __init__(
        self,
        spec: QSpec,
        categories: np.ndarray,
        priors: Mapping[str, Prior],
        form: Form | None = None,
        width: float = 0.1,
    ) -> None:
        self.spec, self.categories, self.width = spec, categories, width
        self.form = form = form or Form("gpcm", (0,) * len(categories))
        self.q, self.pairs, self.traits = spec.matrix, spec.correlated, len(spec.traits)
        self.tied, self.graded = form.family == "1pl", form.family == "graded"
        self.steps = np.arange(1, categories.max()) < categories[:, None]
        self.guessing = (categories == 2)[:, None] & (form.family == "3pl")
        self.bends = Bends(np.array(form.k), priors)
        self.first = self.traits + self.steps.shape[1] + 1  # the column of the first pair
        # The entries that stand for the slopes' coordinates: of a shared slope, the first.
        self._own = self.q & (np.cumsum(self.q, axis=0) == 1) if self.tied else self.q
        widest = np.argmax(self.q * self.q.sum(axis=0), axis=1)
        self._main = np.arange(self.traits) == widest[:, None]
        self._others = self.q & ~self._main & (not self.tied)
        self.labels = {"item": spec.items, "trait": spec.traits, "other": spec.traits}
        self.labels |= {"step": range(1, categories.max()), "pair": range(1, max(form.k) + 1)}
        self.labels |= {"power": range(1, 2 * max(form.k) + 2)}
        self.axes = {"a": ("item", "trait"), "steps": ("item", "step"), "m": ("item", "power")}
        self.axes |= dict.fromkeys(["b", "c", "MDISC", "MDIFF"], ("item",))
        self.axes |= dict.fromkeys(["alpha", "tau"], ("item", "pair"))
        self.axes |= {"correlation": ("trait", "other")}
        free = [self.q & (not self.tied), self.steps, self.guessing, self.bends.powers[:, 1:]]
        key = (self.q.tobytes(), self.traits, self.pairs, form, width)
        super().__init__(np.hstack(free), self.traits * self.tied + len(self.pairs), priors, key)

    @property
    def parameters(self) -> tuple[str, ...]:
        present = {"a": True, "b": True, "correlation": self.pairs, "c": self.guessing.any()}
        present |= dict.fromkeys(["alpha", "tau"], any(self.form.k))
        return tuple(name for name in present if present[name])

    def with_priors(self, priors: Mapping[str, Prior]) -> Self:
        return type(self)(self.spec, self.categories, priors, self.form, self.width)

    def linear(self) -> Self:
        form = replace(self.form, k=(0,) * len(self.q))
        return type(self)(self.spec, self.categories, self.priors, form, self.width)

    def _unit(self, slopes: Array, among: np.ndarray) -> Array:
        xp = namespace(slopes)
        variance = xp.where(among & bool(self.priors), slopes**2, 0).sum(axis=-1, keepdims=True)
        return xp.sqrt(1 + variance / LOGISTIC_VARIANCE)

    def _slopes(self, cells: Array) -> tuple[Array, Array]:
        xp, jacobian = namespace(cells), 0
        if self._others.any():
            unit = self._unit(constrain(cells, self.support("a"), self.width)[0], self._others)
            cells, jacobian = xp.where(self._main, cells * unit, cells), xp.log(unit[..., 0])
        slopes, stretch = constrain(cells, self.support("a"), self.width)
        return slopes, jacobian + xp.where(self._own, stretch, 0).sum(axis=-1)

    def _thresholds(self, cells: Array, unit: Array) -> tuple[Array, Array]:
        """The thresholds before their prior's bounds, and the log-Jacobian so far."""
        xp = namespace(cells)
        cells, stretch = cells * unit, xp.log(unit) + 0 * cells
        if self.graded:
            gaps, widening = constrain(cells[..., 1:], POSITIVE, self.width)
            cells = xp.cumsum(xp.concat([cells[..., :1], gaps], axis=-1), axis=-1)
            stretch = stretch + xp.concat([0 * unit, widening], axis=-1)
        return cells, xp.where(self.steps, stretch, 0).sum(axis=-1)

    def point(self, coordinates: Array) -> Point:
        xp = namespace(coordinates)
        (cells, shared), traits, first = self.split(coordinates), self.traits, self.first
        slopes = cells[..., :traits]
        if self.tied:
            slopes, shared = slopes + shared[..., None, :traits], shared[..., traits:]
        slopes, of_slopes = self._slopes(slopes)
        unit = self._unit(slopes, self.q)
        thresholds, of_thresholds = self._thresholds(cells[..., traits : first - 1], unit)
        parts = {"b": (thresholds, self.steps)} | self.bends.parts(cells[..., first:])
        if self.guessing.any():
            parts["c"] = cells[..., first - 1 : first], self.guessing
        values, jacobian, entries, prior = self.constrained(parts)
        jacobian = jacobian + of_slopes + of_thresholds
        values["a"], entries["a"] = xp.where(self.q, slopes, 0), (slopes, self._own)
        if any(self.form.k):
            values["m"] = self.bends.coefficients(cells[..., first:], values)
        if self.pairs:
            values["factor"] = factor = correlation_factor(shared, self.pairs, traits)
            if "correlation" in self.priors:
                lkj = self.priors["correlation"].arguments["concentration"]
                density, stretch = correlation_log_density(shared, factor, self.pairs, lkj)
                prior = density[..., None] / len(self.q)
                jacobian = jacobian + stretch[..., None] / len(self.q)
        return Point(values, jacobian, entries, prior)

    def coordinates(
        self, slopes: np.ndarray, thresholds: np.ndarray, lean: float = 0
    ) -> np.ndarray:
        """The coordinates of these parameters, with uncorrelated traits and slight bends."""
        common = slopes.sum(axis=0) / self.q.sum(axis=0)
        slopes = self.q * common if self.tied else slopes
        thresholds = self.unconstrained("b", thresholds)
        if self.graded:
            gaps = unconstrain(np.diff(thresholds), POSITIVE, self.width)
            thresholds = np.hstack([thresholds[:, :1], gaps])
        main = np.where(self._main, self._unit(slopes, self._others), 1)
        cells = [
            self.unconstrained("a", slopes, self.width) / main,
            thresholds / self._unit(slopes, self.q),
            self.unconstrained("c", np.full(self.guessing.shape, 0.1)),
            self.bends.slight(self, lean),
        ]
        tied = self.unconstrained("a", common, self.width)[: self.traits * self.tied]
        return np.concatenate([np.hstack(cells)[self.free], tied, np.zeros(len(self.pairs))])

    def items(self, values: Values) -> Items:
        xp = namespace(values["a"])
        slopes = values["a"] @ values["factor"] if self.pairs else values["a"]
        bounds = xp.concat([values["c"], 1 + 0 * values["c"]], axis=-1) if "c" in values else None
        thresholds = xp.where(self.steps, values["b"], UNUSED)
        return Items(slopes, thresholds, values.get("m"), bounds, self.graded)

    def factor(self, values: Values) -> np.ndarray:
        return values["factor"] if self.pairs else super().factor(values)

    def oriented(self, coordinates: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
        """Without `like`, each trait is turned so that its slopes have a positive sum."""
        prior = self.priors.get("a")
        if prior and not (prior.support == REAL and prior.arguments.get("loc") == 0):
            return coordinates  # the prior has already chosen a direction
        reference = 1 if like is None else self.point(like).values["a"]
        agreement = (self.point(coordinates).values["a"] * reference).sum(axis=-2)
        signs = np.where(agreement < 0, -1, 1)
        column = np.nonzero(self.free)[1]
        cells = np.where(column < self.traits, signs[..., np.minimum(column, self.traits - 1)], 1)
        pairs = signs[..., np.reshape(self.pairs, (-1, 2)).astype(int)].prod(axis=-1)
        tied = signs[..., : self.traits * self.tied]
        return coordinates * np.concatenate([cells, tied, pairs], axis=-1)

    def on_edge(self, values: Values) -> Values:
        if "m" not in values or self.bends.greek:
            return {}
        return {"m": self.bends.touching(values["m"])[:, None]}

    def _whole(self, values: Values) -> Values:
        # An ordered item's b is the mean of its steps.
        location = values["b"].sum(axis=-1) / self.steps.sum(axis=-1)
        discrimination = np.sqrt((values["a"] ** 2).sum(axis=-1))  # Equation 4
        whole = {"a": values["a"], "b": location}
        if self.steps.shape[1] > 1:
            whole["steps"] = np.where(self.steps, values["b"], np.nan)
        if "c" in values:
            whole["c"] = values["c"][..., 0]
        if "m" in values:
            whole["m"] = values["m"]
        whole |= {"MDISC": discrimination, "MDIFF": location / discrimination}  # Equation 5
        if self.pairs:
            whole["correlation"] = values["factor"] @ values["factor"].swapaxes(-1, -2)
        return whole

    def drawn(self, values: Values) -> Values:
        return self._whole(values) | (self.bends.drawn(values) if "m" in values else {})

    def reported(self, values: Values) -> Values:
        pairs = np.zeros((self.traits, self.traits), dtype=bool)
        pairs[tuple(np.reshape(self.pairs, (-1, 2)).astype(int).T)] = True
        meaningful = {
            "a": self.q & ~self.switching,
            "c": self.guessing[:, 0],
            "m": self.bends.powers & (np.arange(self.bends.powers.shape[1]) > 0),
            "correlation": pairs & ~self.switching & ~self.switching[:, None],
        }
        whole = self._whole(values)
        return {name: np.where(meaningful.get(name, True), v, np.nan) for name, v in whole.items()}

    @property
    def switching(self) -> np.ndarray:
        return np.isin(np.arange(self.traits), [t for g in self.spec.exchangeable for t in g])
