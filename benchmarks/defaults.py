"""Hold default fits against the truth, on every design of designs.py.

A fit gets no option but its family, its Q-matrix where there are several traits, and the method.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from designs import DESIGNS, Test

import irtmagic as irt

FEWEST_FOR_ML = 200  # persons
SHIFT = 0.8
COVERED = ("slopes", "thresholds", "persons")


def fitted(test: Test, responses: pd.DataFrame, method: str) -> irt.Fit:
    q = test.q if test.q.shape[1] > 1 else None
    options = {"family": test.family, "method": method, "progress": False}
    return irt.fit_qmatrix(responses, q, correlated=q is not None, **options)


def recovery(test: Test, responses: pd.DataFrame, fit: irt.Fit) -> dict[str, float]:
    """How well `fit` finds the truth. The last three are the shares that 95% intervals cover."""
    scores, summary, traits = fit.scores(), fit.summary(), list(fit.traits)
    found, best = (
        np.mean(
            [np.corrcoef(each, true)[0, 1] for each, true in zip(s.T, test.theta.T, strict=True)]
        )
        for s in (scores[traits].to_numpy(), test.true_scores(responses))
    )
    lower, upper = (scores[[t + end for t in traits]].to_numpy() for end in ("_lower", "_upper"))
    slopes = {f"a[item{j}, {traits[d]}]": a for (j, d), a in np.ndenumerate(test.slopes) if a}
    name = "b[item{}]" if test.steps.shape[1] == 1 else "steps[item{}, {}]"
    # Where nobody chose a category, the fit numbers that item's steps differently.
    whole = responses.nunique().to_numpy() == test.steps.shape[1] + 1
    steps = {name.format(j, c + 1): b for (j, c), b in np.ndenumerate(test.steps) if whole[j]}

    def covered(truth: dict[str, float]) -> float:
        rows = summary.join(pd.Series(truth, name="true"), how="inner")
        return rows["true"].between(rows["lower"], rows["upper"]).mean()

    return {
        "converged": fit.converged,
        "r": found,
        "r of the true items": best,
        "mean score": scores[traits].to_numpy().mean(),
        "slopes": covered(slopes),
        "thresholds": covered(steps),
        "persons": ((lower <= test.theta) & (test.theta <= upper)).mean(),
    }


def dif_rates(test: Test, rng: np.random.Generator, method: str) -> dict[str, float]:
    """The shares of items flagged, when every third is easier for half of the persons."""
    group, shifted = rng.integers(2, size=len(test.theta)), np.arange(len(test.slopes)) % 3 == 0
    shifted = rng.permutation(shifted)
    responses = test.responses(rng, SHIFT * np.outer(group, shifted))
    flagged = fitted(test, responses, method).dif(group)["flag"].ne("")
    unfair = flagged.index.isin(responses.columns[shifted])
    return {"fair, flagged": flagged[~unfair].mean(), "shifted, flagged": flagged[unfair].mean()}


def rows(names: list[str], methods: list[str], seeds: range, dif: int) -> Iterator[dict]:
    for name in names:
        for method in methods:
            runs = []
            for seed in seeds:
                rng = np.random.default_rng([seed, list(DESIGNS).index(name)])
                test = DESIGNS[name](rng)
                if method == "nuts" or len(test.theta) >= FEWEST_FOR_ML:
                    responses = test.responses(rng)
                    runs.append(recovery(test, responses, fitted(test, responses, method)))
                    runs[-1] |= dif_rates(test, rng, method) if len(runs) <= dif else {}
            if runs:
                means = pd.DataFrame(runs).mean().map("{:z.3f}".format)
                yield {"design": name, "method": method, **means}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=[""], help="parts of their names")
    parser.add_argument("--methods", nargs="*", default=["nuts", "ml"])
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--dif-seeds", type=int, default=10, help="how many also test DIF")
    given = parser.parse_args()
    names = [name for name in DESIGNS if any(part in name for part in given.designs)]
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    for number, row in enumerate(rows(names, given.methods, seeds, given.dif_seeds)):
        for cells in [row, ["---"] * len(row)] * (number == 0) + [row.values()]:
            print(f"| {' | '.join(cells)} |", flush=True)
