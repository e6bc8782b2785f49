"""Differential item functioning, tested in a multiple-group model.

Anchor items are equal in all groups, and so fix the groups' means and variances. Every other item
has a shift (uniform DIF) and a slope (non-uniform DIF) in each group, which get a Wald test. An
anchor gets a score test against the other anchors. Both rest on the likelihood of all answers, so
they hold in adaptive tests too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
from scipy.special import chdtrc, chdtri, xlogy

from irtmagic.diagnostics.context import trait_estimates
from irtmagic.diagnostics.groups import MultipleGroups, Quadratic
from irtmagic.diagnostics.significance import LEVEL, dif_flags, ratio
from irtmagic.errors import SpecError
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import parallel

FEWEST_IN_A_GROUP = 10  # answers to the item; a group with fewer sits that item out
MOST_CELLS = 4000  # items x groups; the information matrix is then 512 MB
MOST_ROUNDS = 5
R2_STEPS = (0.035, 0.07)  # Jodoin and Gierl (2001)
LOG_ODDS_STEPS = (1 / 2.35, 1.5 / 2.35)  # 1 and 1.5 on ETS's delta scale
FIGURES = ["chi2", "df", "p", "p_uniform", "p_nonuniform", "delta_R2", "log_odds"]


def dif(
    items: Items,
    patterns: Patterns,
    item_names: Sequence[str],
    groups: np.ndarray,
    labels: Sequence[str],
    anchors: np.ndarray | None,
) -> pd.DataFrame:
    """`groups` (person,) are places in `labels`, or -1. `anchors` (item,) are chosen if None."""
    names = np.array(item_names, dtype=object)
    if len(names) * len(labels) > MOST_CELLS:
        raise SpecError(
            f"DIF on {len(names):,} items allows {MOST_CELLS // len(names)} groups, and there are "
            f"{len(labels)}. Give some groups' persons NaN to leave them out."
        )
    parts = [_of_persons(patterns, groups == group) for group in range(len(labels))]
    answers = np.stack([part.answers for part in parts], axis=1).astype(int)
    present = answers >= FEWEST_IN_A_GROUP
    tested, kept = present.sum(axis=1) > 1, np.flatnonzero(present.any(axis=0))
    table = pd.DataFrame({"n": (answers * present).sum(axis=1)}, pd.Index(names, name="item"))
    table = table.assign(**dict.fromkeys(FIGURES, np.nan), favours="", anchor=False)
    if tested.any():
        model = MultipleGroups(items, [parts[group] for group in kept], present[:, kept])
        table.loc[tested, [*FIGURES, "favours", "anchor"]] = _tests(
            model, present[:, kept], anchors, np.array(labels, dtype=object)[kept]
        ).set_axis(table.index)[tested]
    table["df"] = table["df"].astype("Int64")
    table["flag"] = _flags(table)
    table.attrs["anchors"] = names[table["anchor"].to_numpy()].tolist()
    return table


def _of_persons(patterns: Patterns, persons: np.ndarray) -> Patterns:
    """The patterns of the `persons` marked true, which are distinct already and need no sorting."""
    counts = np.bincount(patterns.of_person[persons])
    rows = np.flatnonzero(counts)
    return patterns._taken(rows, counts[rows].astype(float))


class Sweep(NamedTuple):
    """The quadratic log posterior of the items' contrasts, maximised over those that are `free`.

    This is the sweep operator of stepwise regression, an item's block at a time. For a free item,
    `vector` holds the estimates and `matrix` minus their covariance; for an anchor, the gradient
    and the information. `gain` is the chi-square of all free items together.
    """

    matrix: np.ndarray
    vector: np.ndarray
    free: np.ndarray
    gain: float = 0.0

    @classmethod
    def of(cls, near: Quadratic, differences: np.ndarray) -> Sweep:
        """With every item an anchor, and the parameters that are no contrasts profiled out."""
        own, rest = slice(differences.size), slice(differences.size, None)
        information = near.information
        absorbed = scipy.linalg.solve(information[rest, rest], information[rest, own]).T
        matrix = information[own, own] - absorbed @ information[rest, own]
        vector = near.gradient[own] - absorbed @ near.gradient[rest] + matrix @ near.point[own]
        return cls(matrix, vector, np.zeros(len(differences), dtype=bool))

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's contrasts if it is free too, and their information."""
        count = len(self.free)
        vectors = self.vector.reshape(count, -1)
        blocks = np.einsum("jajb->jab", self.matrix.reshape(vectors.shape * 2))
        inverses = np.linalg.inv(blocks)
        return (
            np.where(self.free[:, None], vectors, np.matvec(inverses, vectors)),
            np.where(self.free[:, None, None], -inverses, blocks),
        )

    def statistics(self) -> np.ndarray:
        """Each item's chi-square for any DIF."""
        estimates, information = self.estimates()
        return np.vecdot(estimates, np.matvec(information, estimates))

    def toggled(self, items: np.ndarray) -> Sweep:
        """With these `items` (item,) freed if they were anchors, and the reverse."""
        width = len(self.vector) // len(self.free)
        rows = np.flatnonzero(items.repeat(width))
        signs = np.where(self.free.repeat(width)[rows], -1, 1)
        inverse = np.linalg.inv(self.matrix[np.ix_(rows, rows)])
        columns, own = self.matrix[:, rows] @ inverse, self.vector[rows]
        matrix, vector = self.matrix - columns @ self.matrix[rows], self.vector - columns @ own
        matrix[:, rows], vector[rows] = columns * signs, inverse @ own * signs
        matrix[rows] = matrix[:, rows].T
        matrix[np.ix_(rows, rows)] = -inverse * np.outer(signs, signs)
        return Sweep(matrix, vector, self.free ^ items, self.gain + own @ inverse @ own)


def chosen_anchors(sweep: Sweep, contrasts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The anchors that fit best, when freeing an item must gain its `costs` in chi-square.

    Items that all favour one group make the fair ones seem to favour the other. So the stepwise
    search also starts from the items that lean towards each group, and from those that lean away.
    """

    def stepwise(state: Sweep) -> Sweep:
        while True:
            gains = (state.statistics() - costs) * np.where(state.free, -1, 1)
            if gains.max() < 1e-6:
                return state
            state = state.toggled(np.arange(len(gains)) == gains.argmax())

    shifts = _uniform_shifts(*sweep.estimates(), contrasts)[0]
    starts = np.unique(np.hstack([shifts > 0, shifts < 0]).T, axis=0)
    found = [stepwise(sweep), *(stepwise(sweep.toggled(start)) for start in starts)]
    return ~max(found, key=lambda state: state.gain - costs @ state.free).free


def _uniform_shifts(
    estimates: np.ndarray, information: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shifts (item, group) if slopes are equal, and each item's chi-square for them."""
    own = slice(contrasts.shape[2])
    gradients = np.matvec(information, estimates)[:, own]
    shifts = np.matvec(np.linalg.inv(information[:, own, own]), gradients)
    return np.matvec(contrasts, shifts), np.vecdot(shifts, gradients)


def _tests(
    model: MultipleGroups, present: np.ndarray, given: np.ndarray | None, labels: np.ndarray
) -> pd.DataFrame:
    others = np.maximum(present.sum(axis=1) - 1, 1)
    anchors = np.ones(len(present), dtype=bool) if given is None else given

    def choice(near: Quadratic) -> np.ndarray:
        if given is not None:
            return given
        sweep = Sweep.of(near, model.differences)
        return chosen_anchors(sweep, model.contrasts, chdtri(2 * others, LEVEL))

    near = model.maximize(model.quadratic(np.zeros(len(model.precision))), anchors)
    # The choice rests on a quadratic, so choosing and refitting alternate until it stands.
    for _ in range(MOST_ROUNDS - 1):
        chosen = choice(near)
        if (chosen == anchors).all() and not near.exact:
            chosen = choice(near := model.exact(near))
        if (chosen == anchors).all():
            break
        near, anchors = model.maximize(near, chosen), chosen
    sweep = Sweep.of(model.exact(near), model.differences).toggled(~anchors)
    total = sweep.statistics()
    shifts, uniform = _uniform_shifts(*sweep.estimates(), model.contrasts)
    highest = np.where(present, shifts, -np.inf)
    columns = {"chi2": total, "df": 2.0 * others, "p": chdtrc(2 * others, total)}
    columns["p_uniform"] = chdtrc(others, uniform)
    columns["p_nonuniform"] = chdtrc(others, np.maximum(total - uniform, 0))
    columns["delta_R2"] = _r2_gain(model, near.point, total, anchors)
    columns["log_odds"] = highest.max(axis=1) - np.where(present, shifts, np.inf).min(axis=1)
    return pd.DataFrame(columns | {"favours": labels[highest.argmax(axis=1)], "anchor": anchors})


def _r2_gain(
    model: MultipleGroups, point: np.ndarray, chi2: np.ndarray, anchors: np.ndarray
) -> np.ndarray:
    """What `chi2` adds to Nagelkerke's R² of each item's answers, given the trait estimates."""
    fitted = sum(map(_at_trait_estimates, model.items(point), model.groups, strict=True))
    totals = np.sum([patterns.totals for patterns in model.groups], axis=0)
    persons = np.maximum(totals.sum(axis=0), 1)
    empty = xlogy(totals, totals / persons).sum(axis=0)
    without = fitted - np.where(anchors, 0, chi2 / 2)
    gain = -np.exp(2 * np.minimum(empty - without, 0) / persons) * np.expm1(-chi2 / persons)
    return np.minimum(ratio(gain, -np.expm1(2 * empty / persons)), 1)


def _at_trait_estimates(items: Items, patterns: Patterns) -> np.ndarray:
    """Each item's log-likelihood, with the persons' traits held at their estimates."""
    theta = trait_estimates(items, patterns)

    def work(rows: slice) -> np.ndarray:
        logs = Curves(items, theta[rows].T).log_probabilities
        given = patterns.one_hot(rows).swapaxes(1, 2)
        return np.einsum("cjp,cjp->jp", given, logs) @ patterns.counts[rows]

    chunks = patterns.chunks(len(items.slopes) * patterns.width)
    return sum(parallel(work, chunks), np.zeros(1))


def _flags(table: pd.DataFrame) -> np.ndarray:
    p, of_shift, of_slope = table[["p", "p_uniform", "p_nonuniform"]].to_numpy(float).T
    uniform = (of_shift < LEVEL) | (of_shift < of_slope)
    degree = np.maximum(
        np.digitize(table["delta_R2"].fillna(0), R2_STEPS),
        np.digitize(table["log_odds"].where(uniform, 0), LOG_ODDS_STEPS),
    )
    kinds = zip(
        np.where(uniform, "favours group " + table["favours"], ""),
        np.where((of_slope < LEVEL) | ~uniform, "the slope differs by group", ""),
        strict=True,
    )
    flags = [
        f"{size}: {'; '.join(filter(None, own))}" if size else ""
        for size, own in zip(dif_flags(p, degree), kinds, strict=True)
    ]
    return np.where(np.isnan(p), "too few answers in the groups to test", flags)
