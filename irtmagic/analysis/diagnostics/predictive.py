"""Predictive checks of total scores and item pairs (Sinharay, Johnson and Stern, 2006)."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from irtmagic.analysis.diagnostics.pairs import FEWEST_IN_A_PAIR
from irtmagic.analysis.diagnostics.replicates import replicated, sampled_scores, score_correlations
from irtmagic.analysis.diagnostics.significance import discoveries, ratio
from irtmagic.analysis.diagnostics.subject import ADAPTIVE, Subject

SHAPE, COUNTS, PAIRS = "total score", "persons by total score", "pair correlation"
WORDS = {SHAPE: ("higher", "lower"), COUNTS: ("more", "fewer"), PAIRS: ("higher", "lower")}


def pair_name(first: str, second: str) -> str:
    return f"{first} with {second}"


def predictive_checks(subject: Subject, replicates: int, seed: int) -> pd.DataFrame:
    scores = sampled_scores(subject.patterns, seed, "predictive checks")
    answered = (scores >= 0).astype(np.float32)
    top = int(((subject.patterns.categories - 1) @ answered).max())
    pairs = np.nonzero(np.triu(answered @ answered.T >= FEWEST_IN_A_PAIR, 1))

    def statistics(scores: np.ndarray) -> np.ndarray:
        totals = np.maximum(scores, 0).sum(axis=0)
        mean, sd = totals.mean(), totals.std()
        shape = mean, sd, np.mean((totals - mean) ** 3) / max(sd**3, 1e-9)
        counts = np.bincount(totals, minlength=top + 1)
        return np.concatenate([shape, counts, score_correlations(scores)[pairs]])

    observed, drawn = statistics(scores), replicated(subject, scores, statistics, replicates, seed)
    names = subject.names
    rows = [(SHAPE, name) for name in ("mean", "SD", "skewness")]
    rows += [(COUNTS, str(total)) for total in range(top + 1)]
    rows += [(PAIRS, pair_name(names[j], names[k])) for j, k in zip(*pairs, strict=True)]
    # The replicates' own tails are too short for so many checks, so a t curve extends them.
    z = ratio(observed - drawn.mean(axis=0), drawn.std(axis=0, ddof=1))
    counts = slice(3, top + 4)
    roots = np.sqrt(drawn[:, counts] + 3 / 8)  # a count's root is near normal, with an SD of 1/2
    z[counts] = np.sqrt(observed[counts] + 3 / 8) - roots.mean(axis=0)
    z[counts] /= np.maximum(roots.std(axis=0), 0.5)
    p = 2 * stdtr(replicates - 1, -np.abs(z) / np.sqrt(1 + 1 / replicates))
    flag = [
        f"{WORDS[check][bool(below)]} than the model predicts" if found else ""
        for (check, _), below, found in zip(rows, z < 0, discoveries(p), strict=True)
    ]
    lower, upper = np.quantile(drawn, [0.025, 0.975], axis=0)
    columns = {"observed": observed, "expected": drawn.mean(axis=0, dtype=float)}
    columns |= {"lower": lower, "upper": upper, "p": p, "flag": flag}
    table = pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows, names=["check", "of"]))
    if subject.adaptive:  # replicates would need the rule that chose each person's items
        table[["expected", "lower", "upper", "p"]], table["flag"] = np.nan, ADAPTIVE
    table.attrs["persons"] = scores.shape[1]
    return table
