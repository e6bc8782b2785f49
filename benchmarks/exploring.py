"""Finding Q from data: how often it is right, and how long it takes beside mirt.

python benchmarks/exploring.py recovery [replicates]
python benchmarks/exploring.py speed bfi.csv     # psych's bfi data; needs Rscript with mirt
"""

import sys

import numpy as np
import pandas as pd
from clock import again, timed
from groups_speed import in_r
from scipy.optimize import linear_sum_assignment

import irtmagic as irt

ITEMS = {
    "slopes 0.8 to 2": {"a": (0.8, 2), "b": (-2, 2), "mdisc": None},
    "the paper's, 0.25 to 1.75": {},
}


def replicate(traits: int, seed: int, items: dict) -> dict[str, float]:
    """2,000 persons, 30 binary items of which 6 have two traits, and traits that correlate 0.4."""
    rng, q = np.random.default_rng([traits, seed]), np.eye(traits)[np.arange(30) % traits]
    for item in rng.choice(30, 6, replace=False):
        q[item, rng.choice(np.flatnonzero(q[item] == 0))] = 1
    truth = irt.simulate(q, 2000, correlation=0.4, seed=100 * seed + traits, **items)
    found = irt.explore(truth.responses, progress=False)
    suggested = found[traits].suggest_q(progress=False).to_numpy()
    matched = suggested[:, linear_sum_assignment(q.T @ suggested, maximize=True)[1]]
    table = found.table
    return {
        "number right": found.best == traits,
        "by BIC alone": table["BIC"].idxmin() == traits,
        "by parallel analysis": (table["eigenvalue"] > table["chance"]).cummin().sum() == traits,
        "cells right": (matched == q).mean(),
    }


def recovery(replicates: int, first: int = 0) -> pd.DataFrame:
    """The cells are those suggested for the true number of traits."""
    rows = {
        (name, traits, seed): replicate(traits, seed, items)
        for name, items in ITEMS.items()
        for traits in range(2, 6)
        for seed in range(first, first + replicates)
    }
    return pd.DataFrame(rows).T.astype(float).groupby(level=[0, 1]).mean()


def speed(path: str) -> str:
    bfi = pd.read_csv(path).filter(regex=r"^[ACENO]\d$")
    three, options = bfi.filter(regex="[ACN]"), {"family": "graded", "progress": False}
    fit = irt.explore(three, 3, **options)[3]
    ours = again(lambda: irt.explore(three, 3, **options)[3].loadings)
    _, all_six = timed(lambda: repr(irt.explore(bfi, range(1, 7), **options)))
    print(f"1 to 6 traits on 25 items, with the display: {all_six:.1f} s", flush=True)
    theirs, log_likelihood = in_r("exploring.R", three, "3")
    return (
        f"3 traits on 15 items: {ours:.2f} s, mirt {theirs:.1f} s ({theirs / ours:.0f} times); "
        f"log-likelihood {fit.log_likelihood:.1f}, mirt {log_likelihood:.1f}"
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["speed", path]:
            print(speed(path))
        case ["recovery", *replicates]:
            print(recovery(int(*replicates or [10])).round(3).to_string())
        case _:
            sys.exit(__doc__)
