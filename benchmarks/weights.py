"""The diagnostics under sampling weights and clusters: ``python benchmarks/weights.py``.

The data are simulated here, with none of the package's code. The first table has true models, and
the second planted misfit. ``--ignore`` fits the same samples without their weights and clusters.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

import irtmagic as irt

LEVEL = 0.05
ITEMS = 14
Q = np.eye(2, dtype=int).repeat(ITEMS // 2, axis=0)

type Misfit = Literal["", "curve", "pair", "two traits", "cell"]
type Row = dict[str, float]


@dataclass(frozen=True)
class Survey:
    """A way to sample a population in which the trait is normal."""

    persons: int = 1500
    chance: Literal["", "trait", "answers", "luck"] = ""  # what being sampled depends on
    schools: int = 0  # they differ in the trait, and in how hard each item is there
    steps: int = 1  # of a graded item
    missing: float = 0.0
    groups: bool = False  # two, of which one is five times as large in the population

    def simulate(self, seed: int, misfit: Misfit = "") -> tuple[np.ndarray, dict[str, Any]]:
        """Scores (person, item), and the options that say how the persons were sampled.

        The misfit is an item whose curve has a dip, two items that depend on each other, a
        second trait, or a cell that `Q` lacks beside that.
        """
        rng, size = np.random.default_rng(seed), 8 * self.persons
        units, group = self.schools or size, rng.integers(1 + self.groups, size=size)
        school = rng.integers(units, size=size) if self.schools else np.arange(size)

        def normal(count: int, between: float) -> np.ndarray:
            shared = rng.normal(0, between**0.5, (units, count))[school]
            return shared + rng.normal(0, (1 - between) ** 0.5, (size, count))

        theta = normal(2, 0.25) @ [[1, 0.5], [0, 0.75**0.5]] + 0.5 * group[:, None]
        q = Q * 1.0 if misfit in ("two traits", "cell") else np.eye(2)[[0] * ITEMS]
        q[0] += (misfit == "cell") * np.array([-0.3, 0.7])
        logits = theta @ q.T * rng.uniform(0.8, 1.8, ITEMS) - rng.uniform(-1.2, 1.2, ITEMS)
        logits += rng.normal(0, 0.35 * bool(self.schools), (units, ITEMS))[school]
        if misfit == "curve":
            logits[:, 0] = theta[:, 0] ** 3 - theta[:, 0]
        if misfit == "pair":
            logits[:, :2] += rng.normal(0, 1.2, (size, 1))
        cuts = np.arange(self.steps) - (self.steps - 1) / 2
        scores = np.digitize(logits + rng.logistic(size=logits.shape), cuts).astype(float)
        chances = {
            "": np.ones(size),
            "trait": 0.1 + 0.9 * expit(2 * theta[:, 0] - 1),
            "answers": np.where(scores.mean(axis=1) < 0.4 * self.steps, 1, 0.25),
            "luck": np.exp(np.random.default_rng([seed, 1]).normal(0, 1.5, size).clip(max=1)),
        }[self.chance] / (1 + 4 * group)
        kept = np.flatnonzero(rng.random(size) < chances * self.persons / chances.sum())
        scores[rng.random(scores.shape) < self.missing] = np.nan
        return scores[kept], {
            "weights": 1 / chances[kept] if self.chance else None,
            "cluster": school[kept] if self.schools else None,
            "group": group[kept] if self.groups else None,
        }

    def fit(self, seed: int, misfit: Misfit = "", ignore: bool = False, q: Any = None) -> irt.Fit:
        scores, options = self.simulate(seed, misfit)
        options |= {"weights": None, "cluster": None} if ignore else {}
        options |= {"family": "graded"} if self.steps > 1 else {}
        return irt.fit_qmatrix(
            scores, q, correlated=q is not None, method="ml", progress=False, **options
        )


SURVEYS = {
    "simple random sample": Survey(),
    "weights by the trait": Survey(chance="trait"),
    "weights by the total score": Survey(chance="answers"),
    "very unequal weights": Survey(chance="luck"),
    "60 schools": Survey(schools=60),
    "60 schools, weights by the trait": Survey(chance="trait", schools=60),
    "15 schools, weights by the trait": Survey(chance="trait", schools=15),
    "the same with 60, graded, gaps, groups": Survey(1500, "trait", 60, 3, 0.2, True),
}


def is_flagged(table: pd.DataFrame) -> pd.Series:
    return (table["flag"] != "") & table.get("p", pd.Series(0, table.index)).notna()


def prefers_curves(fit: irt.Fit, criterion: str) -> np.ndarray:
    """Which items (item,) the `criterion` gives k = 1."""
    values = fit.evidence(max_k=1)[criterion].to_numpy().reshape(-1, 2)
    return values[:, 1] < values[:, 0]


def true_model(survey: Survey, seed: int, ignore: bool) -> Row:
    """The shares of p-values under `LEVEL`, and whether there is any flag."""
    fit, row = survey.fit(seed, ignore=ignore), {}
    for name in "item_fit", "local_dependence", "model_fit":
        table = getattr(fit, name)()
        row[f"{name} p"] = (table["p"] < LEVEL).mean()
        row[f"{name} flag"] = is_flagged(table).any()
    del row["model_fit flag"]
    if seed % 4 == 0:  # these are slower
        row["predictive flag"] = is_flagged(fit.predictive_checks(100)).any()
        row["parallel flag"] = is_flagged(fit.parallel_analysis(50)).any()
        row["AIC takes k = 1"] = prefers_curves(fit, "AIC").mean()
    if seed % 4 == 0 and not survey.groups:
        check = survey.fit(seed, "two traits", ignore, Q).check_q(progress=False)
        corrected = check.evidence.query("q == 0")["p"]
        row["check_q p"] = (corrected / len(corrected) < LEVEL).mean()
        row["check_q change"] = not check.table.empty
    return row


def planted(survey: Survey, seed: int, ignore: bool) -> Row:
    """Whether each diagnostic finds the misfit that it is for."""
    curve, pair, traits = (survey.fit(seed, own, ignore) for own in ("curve", "pair", "two traits"))
    row = {
        "item_fit": is_flagged(curve.item_fit()).iloc[0],
        "BIC takes k = 1": prefers_curves(curve, "BIC")[0],
        "local_dependence": is_flagged(pair.local_dependence())["item1", "item2"],
        "predictive": is_flagged(pair.predictive_checks(100)).any(),
        "model_fit": is_flagged(traits.model_fit()).item(),
        "parallel": is_flagged(traits.parallel_analysis(50)).any(),
    }
    if not survey.groups:
        changes = survey.fit(seed, "cell", ignore, Q).check_q(progress=False).table
        row["check_q"] = "item1" in changes.query("action == 'add'")["item"].tolist()
    return row


def rates(
    run: Callable[[Survey, int, bool], Row], survey: Survey, seeds: int, ignore: bool = False
) -> pd.Series:
    return pd.DataFrame([run(survey, seed, ignore) for seed in range(seeds)], dtype=float).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="a tenth of them for the misfit")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the designs' names")
    parser.add_argument("--ignore", action="store_true")
    options = parser.parse_args()
    for run, seeds in (true_model, options.seeds), (planted, options.seeds // 10):
        for name, survey in SURVEYS.items():
            if seeds and any(part in name for part in options.only):
                found = 100 * rates(run, survey, seeds, options.ignore)
                figures = ", ".join(f"{key} {value:.1f}" for key, value in found.items())
                print(f"{name} ({seeds} seeds), in percent: {figures}", flush=True)


if __name__ == "__main__":
    main()
