"""The M2PL-Q model (da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898).

Step c of item j is ``sum_d q_jd a_jd theta_d - b_jc``. A binary item has one step, which gives
the paper's Equation 3; an ordered item has several, which gives the partial credit form.
"""

from collections.abc import Mapping

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.correlation import correlation_factor, correlation_log_density
from irtmagic.models.items import UNUSED, Items
from irtmagic.models.model import Model, Point, Values
from irtmagic.models.priors import REAL, constrain
from irtmagic.spec import Prior, QSpec, parse_prior

PAPER_PRIORS = {
    "a": parse_prior("HalfNormal(1)"),
    "b": parse_prior("Normal(0, 1)"),
    "correlation": parse_prior("LKJ(1)"),  # uniform; the paper's traits are independent
}
LOGISTIC_VARIANCE = 1.7**2  # of the normal curve nearest to the logistic


class QModel(Model):
    """The model of `spec` for items with these numbers of `categories`.

    Without `priors` the coordinates are the slopes and thresholds themselves. With them, the
    slopes' bound is rounded over `bend`, and the coordinates are those in which the posterior is
    straightest: the data fix an item's proportion correct and its standardised main loading, so
    its thresholds and main slope are measured in units that grow with its other slopes.
    """

    def __init__(
        self, spec: QSpec, categories: np.ndarray, priors: Mapping[str, Prior], bend: float = 0.1
    ) -> None:
        self.spec, self.bend = spec, bend
        self.q, self.pairs = spec.matrix, spec.correlated
        self.steps = np.arange(1, categories.max()) < categories[:, None]
        self.traits = self.q.shape[1]
        widest = np.argmax(self.q * self.q.sum(axis=0), axis=1)
        self._main = np.arange(self.traits) == widest[:, None]
        steps = range(1, categories.max())
        self.labels = {
            "item": spec.items,
            "trait": spec.traits,
            "other": spec.traits,
            "step": steps,
        }
        self.axes = {"a": ("item", "trait"), "steps": ("item", "step")}
        self.axes |= dict.fromkeys(["b", "MDISC", "MDIFF"], ("item",))
        self.axes |= {"correlation": ("trait", "other")}
        key = (self.traits, self.pairs, bend)
        super().__init__(np.hstack([self.q, self.steps]), len(self.pairs), priors, key)

    def _unit(self, slopes: Array, among: np.ndarray) -> Array:
        xp = namespace(slopes)
        variance = xp.where(among & bool(self.priors), slopes**2, 0).sum(axis=-1, keepdims=True)
        return xp.sqrt(1 + variance / LOGISTIC_VARIANCE)

    def point(self, coordinates: Array) -> Point:
        xp = namespace(coordinates)
        cells, shared = self.split(coordinates)
        slopes, thresholds = cells[..., : self.traits], cells[..., self.traits :]
        jacobian = 0
        if (others := self.q & ~self._main).any():
            unit = self._unit(constrain(slopes, self.support("a"), self.bend)[0], others)
            slopes = xp.where(self._main, slopes * unit, slopes)
            jacobian = xp.log(unit[..., 0])
        slopes, stretch = constrain(slopes, self.support("a"), self.bend)
        jacobian = jacobian + xp.where(self.q, stretch, 0).sum(axis=-1)
        unit = self._unit(slopes, self.q)
        thresholds, stretch = constrain(thresholds * unit, self.support("b"))
        jacobian = jacobian + xp.where(self.steps, stretch + xp.log(unit), 0).sum(axis=-1)
        entries, prior = {"a": (slopes, self.q), "b": (thresholds, self.steps)}, 0.0
        values = {"a": xp.where(self.q, slopes, 0), "steps": xp.where(self.steps, thresholds, 0)}
        if self.pairs:
            values["factor"] = factor = correlation_factor(shared, self.pairs, self.traits)
            if "correlation" in self.priors:
                concentration = self.priors["correlation"].arguments["concentration"]
                density, stretch = correlation_log_density(
                    shared, factor, self.pairs, concentration
                )
                prior = density[..., None] / len(self.q)
                jacobian = jacobian + stretch[..., None] / len(self.q)
        return Point(values, jacobian, entries, prior)

    def coordinates(self, slopes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The coordinates of these parameters, with uncorrelated traits."""
        main = self._unit(slopes, self.q & ~self._main)
        cells = [
            self.unconstrained("a", slopes, self.bend) / np.where(self._main, main, 1),
            self.unconstrained("b", thresholds) / self._unit(slopes, self.q),
        ]
        return np.concatenate([np.hstack(cells)[self.free], np.zeros(self.shared)])

    def items(self, values: Values) -> Items:
        slopes = values["a"] @ values["factor"] if self.pairs else values["a"]
        return Items(slopes, namespace(slopes).where(self.steps, values["steps"], UNUSED))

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
        shared = signs[..., np.reshape(self.pairs, (-1, 2)).astype(int)].prod(axis=-1)
        return coordinates * np.concatenate([cells, shared], axis=-1)

    def reported(self, values: Values) -> Values:
        # An ordered item's b is the mean of its steps: where its end categories are equally likely.
        location = values["steps"].sum(axis=-1) / self.steps.sum(axis=-1)
        discrimination = np.sqrt((values["a"] ** 2).sum(axis=-1))  # Equation 4
        report = {"a": np.where(self.q, values["a"], np.nan), "b": location}
        if self.steps.shape[1] > 1:
            report["steps"] = np.where(self.steps, values["steps"], np.nan)
        report |= {"MDISC": discrimination, "MDIFF": location / discrimination}  # Equation 5
        if self.pairs:
            free = np.zeros((self.traits, self.traits), dtype=bool)
            free[tuple(np.transpose(self.pairs))] = True
            correlation = values["factor"] @ values["factor"].swapaxes(-1, -2)
            report["correlation"] = np.where(free, correlation, np.nan)
        return report

    def drawn(self, values: Values) -> Values:
        report = self.reported(values) | {"a": values["a"]}
        if self.pairs:
            report["correlation"] = values["factor"] @ values["factor"].swapaxes(-1, -2)
        return report

    @property
    def switching(self) -> np.ndarray:
        return np.isin(np.arange(self.traits), [t for g in self.spec.exchangeable for t in g])

    def identified(self, values: Values) -> Values:
        report = self.reported(values)
        report["a"] = np.where(self.switching, np.nan, report["a"])
        if self.pairs:
            either = self.switching | self.switching[:, None]
            report["correlation"] = np.where(either, np.nan, report["correlation"])
        return report
