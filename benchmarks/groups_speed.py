"""Time groups and covariates: beside mirt and TAM, which need Rscript, and on a large survey."""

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


def in_r(script: str, data: pd.DataFrame, *arguments: str) -> list[float]:
    """The numbers that an R script prints for these data."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name(script), path, *arguments]
        output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return list(map(float, output.split()))


def beside_mirt(groups: int, items: int, steps: int) -> str:
    rng, group = np.random.default_rng(items), np.arange(groups).repeat(3000 // groups)
    theta = rng.normal(0.4 * group)
    logits = rng.uniform(0.8, 2.2, items) * (theta[:, None] - rng.normal(size=items))
    data = pd.DataFrame(answers(rng, logits, steps), dtype=int).add_prefix("i").assign(group=group)
    family = "2PL" if steps == 1 else "graded"
    their_fit, their_tests, log_likelihood, *chi2 = in_r("groups.R", data, family)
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


def booklets(rng: np.random.Generator, theta: np.ndarray, items: int) -> np.ndarray:
    """Answers to ten overlapping booklets, each with 30% of the items."""
    scores = np.full((len(theta), items), np.nan, dtype=np.float32)
    slopes, places = rng.uniform(0.8, 2.2, items), rng.normal(size=items)
    for booklet in range(10):
        own = (items // 10 * booklet + np.arange(3 * items // 10)) % items
        scores[booklet::10, own] = answers(
            rng, slopes[own] * (theta[booklet::10, None] - places[own])
        )
    return scores


def beside_tam(persons: int, items: int, terms: int) -> str:
    """A weighted latent regression with a 2PL."""
    rng = np.random.default_rng(items)
    covariates = pd.DataFrame(rng.normal(size=(persons, terms))).add_prefix("x")
    theta = rng.normal(covariates.to_numpy() @ rng.normal(0, 0.2, terms))
    data = pd.DataFrame(booklets(rng, theta, items)).add_prefix("i").join(covariates)
    data["weight"] = rng.uniform(0.3, 3, persons)
    seconds, log_likelihood, *effects = in_r("regression.R", data)
    options = {"covariates": list(covariates), "weights": "weight", "progress": False}
    for _ in "first", "second":
        fit, fitting = timed(lambda: irt.fit_qmatrix(data, method="ml", **options))
    table, errors = timed(lambda: fit.regression)
    return (
        f"{persons:,} x {items}, {terms} covariates: fit {fitting:.2f} s, standard errors "
        f"{errors:.2f} s, TAM {seconds:.1f} s; log-likelihoods differ by "
        f"{fit.log_likelihood - log_likelihood:.2f}, coefficients by "
        f"{(table.estimate - effects).abs().max():.4f}"
    )


def survey() -> str:
    """300,000 persons in 40 groups, each with 20 covariates and 60 of 200 items."""
    rng = np.random.default_rng(0)
    group, means = rng.integers(40, size=300_000), np.append(0, rng.normal(0, 0.6, 39))
    covariates, effects = rng.normal(size=(len(group), 20)), rng.normal(0, 0.15, 20)
    scores = booklets(rng, rng.normal(means[group] + covariates @ effects), 200)
    options = {"group": group, "covariates": covariates, "progress": False}
    fit, fitting = timed(lambda: irt.fit_qmatrix(scores, method="ml", **options))
    groups, errors = timed(lambda: fit.groups)
    _, drawing = timed(fit.plausible_values)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"survey: fit {fitting:.1f} s, standard errors {errors:.1f} s, plausible values "
        f"{drawing:.1f} s, {memory:.1f} GB; means within "
        f"{(groups.mean_general - means).abs().max():.3f}, coefficients within "
        f"{(fit.regression.estimate - effects).abs().max():.3f}"
    )


if __name__ == "__main__":
    for design in (2, 30, 1), (3, 10, 4):
        print(beside_mirt(*design), flush=True)
    for design in (5000, 60, 5), (30_000, 100, 20):
        print(beside_tam(*design), flush=True)
    print(survey())
