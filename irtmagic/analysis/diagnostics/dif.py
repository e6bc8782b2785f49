"""Differential item functioning, by logistic regression (Swaminathan and Rogers, 1990).

Three nested regressions predict an item: from the trait estimates; with a shift for each group
(uniform DIF); and with a slope for each group (non-uniform DIF). Ordered items use the
adjacent-category logit.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import chdtrc, xlogy

from irtmagic.analysis.diagnostics.significance import LEVEL, discoveries
from irtmagic.analysis.diagnostics.subject import Subject, trait_estimates
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.threads import parallel

FEWEST_IN_A_GROUP = 10  # answers to the item; a group with fewer sits that item out
RIDGE = 1e-4  # keeps coefficients finite when a group's answers are all alike
R2_STEPS = (0.035, 0.07)  # Jodoin and Gierl (2001)
LOG_ODDS_STEPS = (1 / 2.35, 1.5 / 2.35)  # 1 and 1.5 on ETS's delta scale
FIGURES = ["n", "chi2", "df", "p", "p_uniform", "p_nonuniform", "delta_R2", "log_odds", "favours"]


def dif(subject: Subject, groups: np.ndarray, labels: Sequence[str]) -> pd.DataFrame:
    """`groups` (person,) are places in `labels`, or -1."""
    items, patterns = subject.items, subject.patterns
    scores, places = patterns.scores[patterns.of_person], np.arange(len(subject.names))
    comparable = _comparable(scores >= 0, groups)

    @lru_cache(maxsize=4)
    def estimates(anchors: tuple[bool, ...]) -> np.ndarray:
        kept = Patterns(np.where(anchors, patterns.scores, -1), patterns.categories)
        return trait_estimates(items, kept)[kept.of_person[patterns.of_person]]

    def screen(trusted: np.ndarray) -> pd.DataFrame:
        def row(item: int) -> dict[str, float]:
            theta = estimates(tuple(comparable[item] & trusted | (places == item)))
            return _screen(scores[:, item], theta, items.slopes[item], groups)

        return pd.DataFrame(parallel(row, places.tolist()), columns=FIGURES)

    table = screen(np.ones(len(places), dtype=bool))
    # Biased items bias the estimates, and make fair items look biased the other way. So the worst
    # leave the estimates, each counting only when it is itself the one that is studied.
    worst = (table["chi2"] / table["df"]).rank(ascending=False) <= min(len(table) / 4, 25)
    suspects = discoveries(table["p"].to_numpy(float)) & worst.to_numpy()
    if suspects.any():
        table = screen(~suspects)
    table = table.astype(float).astype({"n": int, "df": "Int64"})
    table["favours"] = table["favours"].map(dict(enumerate(labels))).fillna("")
    found = discoveries(table["p"].to_numpy())
    table["flag"] = list(map(_flag, (row for _, row in table.iterrows()), found, strict=True))
    return table.set_axis(pd.Index(subject.names, name="item"))


def _comparable(answered: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each studied item, which items its groups answered about equally often: (item, item).

    Estimates from different booklets are shrunk differently, which would pass for DIF.
    """
    count = answered.shape[1]
    highest, lowest = np.zeros((count, count)), np.ones((count, count))
    fewest = np.full((count, 1), np.inf)
    for group in range(groups.max() + 1):
        theirs = answered[groups == group].astype(np.float32)
        persons = theirs.sum(axis=0)[:, None]
        persons[persons < FEWEST_IN_A_GROUP] = np.nan
        rates = theirs.T @ theirs / persons
        highest, lowest = np.fmax(highest, rates), np.fmin(lowest, rates)
        fewest = np.fmin(fewest, persons)
    return highest - lowest <= np.maximum(0.2, 3 / np.sqrt(fewest))  # four SEs at least


def _flag(row: pd.Series, found: bool) -> str:
    if not found:
        return "too few answers in the groups to test" if np.isnan(row["p"]) else ""
    uniform = row["p_uniform"] < LEVEL or row["p_uniform"] < row["p_nonuniform"]
    size = max(
        np.digitize(row["delta_R2"], R2_STEPS),
        np.digitize(row["log_odds"] * uniform, LOG_ODDS_STEPS),
    )
    kinds = [f"favours group {row['favours']}"] * bool(uniform)
    kinds += ["the slope differs by group"] * bool(row["p_nonuniform"] < LEVEL or not uniform)
    return f"{('slight', 'moderate', 'large')[size]} DIF: {'; '.join(kinds)}"


def _screen(
    scores: np.ndarray, theta: np.ndarray, slopes: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    used = (scores >= 0) & (groups >= 0)
    present = np.flatnonzero(np.bincount(groups[used]) >= FEWEST_IN_A_GROUP)
    used &= np.isin(groups, present)
    _, answers, counts = np.unique(scores[used], return_inverse=True, return_counts=True)
    persons, others = len(answers), len(present) - 1
    if others < 1 or len(counts) < 2:
        return {"n": persons}
    theta = theta[used] - theta[used].mean(axis=0)
    own = theta @ slopes
    own /= own.std() + 1e-12
    member = groups[used, None] == present[1:]
    # With a straight line only, a bent curve would pass for DIF between groups of unequal ability.
    design = np.column_stack([theta, own**2, own**3, member, member * own[:, None]])
    fits, start = [], np.log(counts[1:] / counts[0])
    for width in design.shape[1] - others * np.array([2, 1, 0]):
        start = np.pad(start, (0, len(counts) - 1 + width - len(start)))
        value, start = ordered_regression(answers, design[:, :width], start)
        fits.append((value, start))
    (plain, _), (shifted, coefficients), (full, _) = fits
    shifts = np.append(0, coefficients[-others:])
    empty = xlogy(counts, counts / persons).sum()
    unexplained = np.exp(2 * (empty - np.array([plain, full])) / persons)
    total, uniform, nonuniform = 2 * np.maximum([full - plain, shifted - plain, full - shifted], 0)
    p = chdtrc([2 * others, others, others], [total, uniform, nonuniform])
    gain = (unexplained[0] - unexplained[1]) / -np.expm1(2 * empty / persons)  # Nagelkerke's
    figures = persons, total, 2 * others, *p, gain, np.ptp(shifts), present[shifts.argmax()]
    return dict(zip(FIGURES, figures, strict=True))


def ordered_regression(
    answers: np.ndarray, design: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """The largest log-likelihood of ``log P(c)/P(0) = intercept_c + c * design @ coefficients``,
    and the intercepts followed by the coefficients."""
    cut = int(answers.max())
    steps = np.arange(cut + 1)[:, None]
    given = answers == steps

    def log_chances(x: np.ndarray) -> np.ndarray:
        logits = np.append(0, x[:cut])[:, None] + steps * (design @ x[cut:])
        logits -= logits.max(axis=0)
        return logits - np.log(np.exp(logits).sum(axis=0))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_chances(x)
        errors = np.exp(logs) - given
        gradient = np.append(errors[1:].sum(axis=1), steps[:, 0] @ errors @ design)
        return RIDGE * x @ x / 2 - (logs * given).sum(), gradient + RIDGE * x

    def curvature(x: np.ndarray) -> np.ndarray:
        chances = np.exp(log_chances(x))
        centred = steps - steps[:, 0] @ chances
        corner = np.diag(chances[1:].sum(axis=1)) - chances[1:] @ chances[1:].T
        edge = (chances * centred)[1:] @ design
        body = design.T * (chances * centred**2).sum(axis=0) @ design
        return np.block([[corner, edge], [edge.T, body]]) + RIDGE * np.eye(len(x))

    found = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=1e-3)
    return float((log_chances(found.x) * given).sum()), found.x
