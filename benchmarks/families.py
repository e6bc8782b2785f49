"""Hold default fits of nominal, rating scale and mixed tests against the truth."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import irtmagic as irt

NODES = np.linspace(-5, 5, 101)
LETTERS = np.array(list("ABCDE"))


class Item(NamedTuple):
    curves: Callable[[np.ndarray], np.ndarray]  # (person, category) at these traits
    truth: dict[str, float]  # by the summary's name, with {} for the item's


type Design = Callable[[np.random.Generator], tuple[list[Item], dict[str, Any]]]


def adjacent(slope: float, scoring: np.ndarray, steps: np.ndarray) -> Item:
    intercepts = -np.cumsum([0, *steps])
    truth = {"a[{}, general]": slope} | {f"steps[{{}}, {x}]": b for x, b in enumerate(steps, 1)}
    return Item(lambda theta: softmax(np.outer(slope * theta, scoring) + intercepts, axis=1), truth)


def multiple_choice(rng: np.random.Generator) -> tuple[list[Item], dict[str, Any]]:
    """The key is D. Distractors are in no order, and one is often rare."""
    items = []
    for _ in range(20):
        scoring = np.r_[0, rng.uniform(-1, 1.5, 2), 3]
        intercepts = np.r_[0, rng.normal(0, 0.7, 2), rng.normal(1.3, 0.8)]
        item = adjacent(rng.uniform(0.3, 0.7), scoring, -np.diff(intercepts))
        item.truth.update({f"scoring[{{}}, {x}]": scoring[x] for x in (1, 2)})
        items.append(item)
    return items, {"family": "nominal", "key": "D" * len(items)}


def rating(rng: np.random.Generator) -> tuple[list[Item], dict[str, Any]]:
    offsets, slope = np.array([-1.4, -0.3, 0.4, 1.3]), rng.uniform(0.7, 1.4)
    items = [adjacent(slope, np.arange(5), b + offsets) for b in rng.normal(0, 0.5, 12)]
    return items, {"family": "rating"}


def mixed(rng: np.random.Generator) -> tuple[list[Item], dict[str, Any]]:
    """Twenty 3PL items and four graded ones."""

    def item(steps: np.ndarray, guessing: float) -> Item:
        slope = rng.uniform(0.9, 2)
        truth = {"a[{}, general]": slope} | {f"steps[{{}}, {x}]": b for x, b in enumerate(steps, 1)}

        def curves(theta: np.ndarray) -> np.ndarray:
            above = guessing + (1 - guessing) * expit(slope * theta[:, None] - steps)
            return -np.diff(above, prepend=1, append=0)

        return Item(curves, truth)

    items = [item(rng.normal(0, 1.2, 1), rng.uniform(0.12, 0.28)) for _ in range(20)]
    items += [item(np.array([-1.6, 0, 1.6]) + rng.normal(0, 0.5), 0) for _ in range(4)]
    return items, {"family": {"1-20": "3pl", "21-24": "graded"}}


DESIGNS: dict[str, tuple[Design, int]] = {
    "options with a key, 300 persons": (multiple_choice, 300),
    "options with a key, 2,000 persons": (multiple_choice, 2000),
    "rating scale, 200 persons": (rating, 200),
    "3PL and graded, 800 persons": (mixed, 800),
}


def recovery(design: Design, persons: int, method: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, persons])
    (items, options), theta = design(rng), rng.normal(size=persons)
    chosen = [(i.curves(theta).cumsum(1) < rng.random((persons, 1))).sum(1) for i in items]
    data = pd.DataFrame(np.transpose(LETTERS[chosen] if "key" in options else chosen))
    fit = irt.fit_qmatrix(data.add_prefix("item"), method=method, progress=False, **options)
    scores, types = fit.scores(), fit.solution.model.types
    logs = sum(np.log(item.curves(NODES)).T[own] for item, own in zip(items, chosen, strict=True))
    best = softmax(logs - NODES**2 / 2, axis=1) @ NODES
    # An item with a category that nobody chose, or with other ends, has other parameters.
    truth = {
        name.format(f"item{j}"): value
        for j, item in enumerate(items)
        if (types.lowest[j], types.highest[j]) == (0, item.curves(NODES).shape[1] - 1)
        for name, value in item.truth.items()
    }
    rows = fit.summary().join(pd.Series(truth, name="true"), how="inner")
    covered = rows["true"].between(rows["lower"], rows["upper"])
    kinds = covered.groupby(covered.index.str.partition("[").get_level_values(0)).mean()
    return {
        "converged": fit.converged,
        "r": np.corrcoef(scores["general"], theta)[0, 1],
        "r of the true items": np.corrcoef(best, theta)[0, 1],
        "slopes": kinds["a"],
        "thresholds": kinds["steps"],
        "scoring": kinds.get("scoring", np.nan),
        "persons": np.mean((scores["general_lower"] <= theta) & (theta <= scores["general_upper"])),
    }


def rows(methods: list[str], seeds: range) -> Iterator[dict[str, str]]:
    for name, design in DESIGNS.items():
        for method in methods:
            means = pd.DataFrame([recovery(*design, method, seed) for seed in seeds]).mean()
            yield {
                "design": name,
                "method": method,
                **means.map("{:.3f}".format).replace("nan", ""),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", default=["nuts", "ml"])
    parser.add_argument("--seeds", type=int, default=30)
    given = parser.parse_args()
    for number, row in enumerate(rows(given.methods, range(given.seeds))):
        for cells in [row, ["---"] * len(row)] * (number == 0) + [row.values()]:
            print(f"| {' | '.join(cells)} |", flush=True)
