"""Time fits with groups: beside R's mirt, which needs Rscript, and on a large survey."""

import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from groups import answers

import irtmagic as irt


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def beside_mirt(groups: int, items: int, steps: int) -> str:
    rng, group = np.random.default_rng(items), np.arange(groups).repeat(3000 // groups)
    theta = rng.normal(0.4 * group)
    logits = rng.uniform(0.8, 2.2, items) * (theta[:, None] - rng.normal(size=items))
    data = pd.DataFrame(answers(rng, logits, steps), dtype=int).add_prefix("i").assign(group=group)
    family = "2PL" if steps == 1 else "graded"
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name("groups.R"), path, family]
        output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    their_fit, their_tests, log_likelihood, *chi2 = map(float, output.split())
    for _ in "first", "second":
        fit, fitting = timed(
            lambda: irt.fit_qmatrix(data, family=family, method="ml", group="group", progress=False)
        )
        tests, testing = timed(lambda fit=fit: fit.dif(anchors="all"))
    return (
        f"3,000 x {items} {family}, {groups} groups: fit {fitting:.3f} s, mirt {their_fit:.2f} s; "
        f"DIF {testing:.2f} s, mirt {their_tests:.1f} s; log-likelihoods differ by "
        f"{fit.log_likelihood - log_likelihood:.2f}, chi2 by {(tests.chi2 - chi2).abs().max():.2f}"
    )


def survey() -> str:
    """300,000 persons in 40 groups, each with 60 of 200 items."""
    rng, scores = np.random.default_rng(0), np.full((300_000, 200), np.nan, dtype=np.float32)
    group, means = rng.integers(40, size=len(scores)), np.append(0, rng.normal(0, 0.6, 39))
    slopes, places, theta = (
        rng.uniform(0.8, 2.2, 200),
        rng.normal(size=200),
        rng.normal(means[group]),
    )
    for booklet in range(10):
        items = (20 * booklet + np.arange(60)) % 200
        logits = slopes[items] * (theta[booklet::10, None] - places[items])
        scores[booklet::10, items] = answers(rng, logits)
    fit, fitting = timed(lambda: irt.fit_qmatrix(scores, method="ml", group=group, progress=False))
    groups, errors = timed(lambda: fit.groups)
    _, drawing = timed(fit.plausible_values)
    miss = (groups.mean_general - means).abs().max()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"survey: fit {fitting:.1f} s, standard errors {errors:.1f} s, plausible values "
        f"{drawing:.1f} s, {memory:.1f} GB; means within {miss:.3f}"
    )


if __name__ == "__main__":
    for design in (2, 30, 1), (3, 10, 4):
        print(beside_mirt(*design), flush=True)
    print(survey())
