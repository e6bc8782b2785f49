"""Likelihood-ratio tests of what the groups of a fit have in common.

Each model is refitted by maximum likelihood, without the fit's priors. The effect sizes are
differences in expected scores, averaged over the traits of the group that is compared with the
reference (Meade, 2010, doi:10.1037/a0018966).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from irtmagic.diagnostics.context import Unpenalised, population, score_moment
from irtmagic.diagnostics.dif import dif
from irtmagic.diagnostics.significance import LEVEL, discoveries
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.mode import find_mode
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.search import State
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import AnyPatterns, group_of, parts_of, pooled
from irtmagic.model.curves import Curves
from irtmagic.model.groups import Groups
from irtmagic.model.items import Items

SIZE_STEPS = (0.05, 0.08)  # of the unsigned difference, as a share of the item's range of scores
UNSETTLED = "not converged"


class Refit(NamedTuple):
    """The likelihood's maximum, for one choice of what the groups share."""

    state: State
    result: Maximum
    patterns: AnyPatterns

    @classmethod
    def of(cls, solution: Solution, groups: Groups) -> Refit:
        state = State(solution.mapping, solution.mode)
        return cls._near(
            state.signed() if state.model.k.any() else state, groups, solution.patterns
        )

    @classmethod
    def _near(cls, state: State, groups: Groups, patterns: AnyPatterns) -> Refit:
        mapping = CoordinateMap(state.model.with_groups(groups), state.mapping.signs)
        start = mapping.layout.join(*state.mapping.layout.split(state.coordinates))
        coordinates, result = find_mode(Unpenalised(mapping), patterns, start, lambda: None)
        return cls(State(mapping, coordinates), result, patterns)

    @property
    def groups(self) -> Groups:
        assert self.state.model.groups
        return self.state.model.groups

    def under(self, groups: Groups) -> Refit:
        return self._near(self.state, groups, self.patterns)


def invariance(solution: Solution, groups: Groups) -> pd.DataFrame:
    """The three usual models, in which the anchors of `groups` are the items that are compared."""
    scalar = Refit.of(solution, groups)
    metric = scalar.under(replace(groups, invariance="metric"))
    configural = metric.under(groups.with_anchors(np.zeros(len(groups.anchors), dtype=bool)))
    fits = {"configural": configural, "metric": metric, "scalar": scalar}
    value = np.array([fit.result.log_likelihood for fit in fits.values()])
    size = np.array([fit.state.model.size for fit in fits.values()])
    chi2, df = np.maximum(-2 * np.diff(value, prepend=np.nan), 0), -np.diff(size, prepend=np.nan)
    p = chdtrc(np.where(df > 0, df, np.nan), chi2)
    words = ["", "slopes differ by group", "thresholds differ by group"]
    flags = [
        UNSETTLED if not fit.result.settled else word * bool(own < LEVEL)
        for fit, word, own in zip(fits.values(), words, p, strict=True)
    ]
    columns = {"log_likelihood": value, "parameters": size, "AIC": 2 * size - 2 * value}
    columns["BIC"] = np.log(solution.patterns.persons) * size - 2 * value
    tests = {"chi2": chi2, "df": pd.array(df, "Int64"), "p": p, "flag": flags}
    return pd.DataFrame(columns | tests, pd.Index(list(fits), name="model"))


def likely_anchors(solution: Solution, groups: Groups) -> np.ndarray:
    """The anchors (item,) that `dif` chooses. An item that it cannot test is one."""
    every = groups.with_anchors(np.ones(len(groups.anchors), dtype=bool))
    if solution.model.differs_by_group:
        equal = Refit.of(solution, every)
        solution = Solution(equal.state.model, solution.patterns, equal.result)
    items, patterns = solution.estimates.for_scoring(0).items, solution.patterns
    names, labels = solution.model.spec.items, list(map(str, groups.names))
    table = dif(items, pooled(patterns), names, group_of(patterns), labels, None)
    return (table["anchor"] | table["p"].isna()).to_numpy()


def likelihood_ratios(solution: Solution, groups: Groups) -> pd.DataFrame:
    """Each item, free against equal, while the anchors of `groups` are equal and the rest free."""
    base, anchors = Refit.of(solution, groups), np.array(groups.anchors)
    model, names = solution.model, np.array(solution.model.spec.items, dtype=object)
    chi2, df = np.full((2, len(names)), np.nan)
    settled, sizes = np.ones(len(names), dtype=bool), Sizes(base)
    for item in np.flatnonzero(np.sum(groups.taken, axis=0) > 1):
        changed = groups.with_anchors(anchors ^ (np.arange(len(names)) == item))
        if changed.unlinked(model.q) or not any(changed.anchors):
            continue
        free, equal = (base.under(changed), base)[:: 1 if anchors[item] else -1]
        if (gained := free.state.model.size - equal.state.model.size) > 0:
            chi2[item] = max(2 * (free.result.log_likelihood - equal.result.log_likelihood), 0)
            df[item], settled[item] = gained, free.result.settled and equal.result.settled
            sizes.measure(item, free)
    p = chdtrc(df, chi2)
    signed, unsigned = sizes.of(sizes.differences)
    worst = unsigned.argmax(axis=0), np.arange(len(names))
    table = pd.DataFrame(
        {"n": pooled(solution.patterns).answers.astype(int), "chi2": chi2}
        | {"df": pd.array(df, "Int64"), "p": p}
        | {"group": pd.Index(groups.names[1:])[worst[0]]}
        | {"signed": signed[worst] + 0 * p, "unsigned": unsigned[worst] + 0 * p, "anchor": anchors},
        pd.Index(names, name="item"),
    )
    degree = np.digitize(unsigned[worst] / (model.categories - 1), SIZE_STEPS)
    # Where many items have DIF, the false discovery rate lets in fair ones, which are all slight.
    found = discoveries(p) & ((degree > 0) | (p * np.isfinite(p).sum() <= LEVEL))
    words = np.where(found, np.array(["slight DIF", "moderate DIF", "large DIF"])[degree], "")
    flags = np.where(found & ~settled, words + f"; {UNSETTLED}", words)
    table["flag"] = np.where(np.isnan(p), "not tested", flags)
    whole = sizes.of([own[found | ~anchors].sum(axis=0)[None] for own in sizes.differences])
    table.attrs["anchors"] = names[anchors].tolist()
    table.attrs["test"] = {
        name: {"signed": float(first), "unsigned": float(second)}
        for name, (first,), (second,) in zip(groups.names[1:], *whole, strict=True)
    }
    return table


class Sizes:
    """Each other group's expected scores less the reference's, at nodes for its own traits."""

    def __init__(self, base: Refit) -> None:
        items, self.count = base.state.items, len(base.groups.anchors)
        parts = parts_of(base.patterns)[1:]
        self.nodes, self.weights = zip(
            *(population(part.own(items), part.patterns) for part in parts), strict=True
        )
        self.differences = [np.zeros((self.count, len(own))) for own in self.weights]

    def measure(self, item: int, fit: Refit) -> None:
        """Take the differences of one `item` from a `fit` in which it is free."""
        mapping = fit.state.mapping
        cells, populations = mapping.layout.split(fit.state.coordinates)
        theirs, references = (
            mapping.at_cells(own, populations).items for own in (cells, 0 * cells + cells[:1])
        )

        def expected(items: Items, group: int) -> np.ndarray:
            own = items[[group * self.count + item]]
            return score_moment(Curves(own, self.nodes[group - 1]).probabilities)[0]

        for group, differences in enumerate(self.differences, 1):
            differences[item] = expected(theirs, group) - expected(references, group)

    def of(self, differences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each group's `differences` (row, node), and of their absolute values."""
        pairs = list(zip(differences, self.weights, strict=True))
        return np.array([d @ w for d, w in pairs]), np.array([np.abs(d) @ w for d, w in pairs])
