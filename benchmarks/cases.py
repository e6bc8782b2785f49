"""The data sets and models of the benchmarks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import irtmagic as irt

ROOT = Path(__file__).resolve().parents[1]
BFI = ROOT.parent / "shared" / "data" / "bfi.csv"  # R's psych::bfi, which cannot be shipped


class Case(NamedTuple):
    responses: pd.DataFrame  # scores from 0, with NaN for missing
    q: pd.DataFrame
    correlated: bool = False


class Shape(NamedTuple):
    """Simulated data. Each item measures one trait, and every fifth the next trait too."""

    persons: int
    items: int
    traits: int = 1
    categories: int = 2
    missing: int = 0  # percent

    @property
    def name(self) -> str:
        return "x".join(map(str, self))

    def simulate(self) -> Case:
        """Slopes of 0.7 to 1.8, on traits that correlate 0.4."""
        rng, item = np.random.default_rng(self), np.arange(self.items)
        q = np.eye(self.traits, dtype=int)[item % self.traits]
        crossing = rng.permutation(item)[: self.items // 5]
        q[crossing, (crossing + 1) % self.traits] = 1
        slopes = q * rng.uniform(0.7, 1.8, q.shape) / np.sqrt(q.sum(axis=1, keepdims=True))
        slopes = slopes @ np.linalg.cholesky(0.6 * np.eye(self.traits) + 0.4)
        steps = np.sort(rng.normal(size=(self.categories - 1, 1, self.items)), axis=0)
        scores = np.empty((self.persons, self.items), dtype=np.int8)
        for block in np.array_split(scores, 1 + self.persons // 2000):
            logits = np.cumsum(rng.normal(size=(len(block), self.traits)) @ slopes.T - steps, 0)
            below = np.cumsum(softmax(np.pad(logits, [(1, 0), (0, 0), (0, 0)]), axis=0), axis=0)
            block[:] = (rng.random(block.shape) > below[:-1]).sum(axis=0)
        responses = pd.DataFrame(scores).add_prefix("item")
        if self.missing:
            responses = responses.mask(rng.random(scores.shape) < self.missing / 100)
        q = pd.DataFrame(q, responses.columns).add_prefix("trait")
        return Case(responses.dropna(how="all"), q, self.traits > 1)


def load(name: str) -> Case:
    if name[0].isdigit():
        return Shape(*map(int, name.split("x"))).simulate()
    ecpe = irt.datasets.ecpe()
    match name:
        case "one":
            return one_trait(ecpe.responses)
        case "expert" | "correlated":
            return Case(ecpe.responses, ecpe.q, name == "correlated")
        case "global":
            return Case(ecpe.responses, ecpe.q.assign(overall=1).iloc[:, [3, 0, 1, 2]])
        case "class":
            return Case(ecpe.responses[100:140], ecpe.q)
        case "fractions":
            fractions = irt.datasets.fractions()
            return Case(fractions.responses, fractions.q)
        case "long":
            rng = np.random.default_rng(0)
            logits = rng.normal(size=(500, 1)) * rng.uniform(1.8, 2.2, 150) - rng.normal(size=150)
            scores = (rng.random(logits.shape) < expit(logits)).astype(int)
            return one_trait(pd.DataFrame(scores).add_prefix("item"))
        case "bfi":
            reverse = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
            responses = irt.read_responses(BFI, items="A1-O5", reverse=reverse).frame
            q = pd.get_dummies(responses.columns.str[0], dtype=int).set_axis(responses.columns)
            return Case(responses, q, correlated=True)
    raise KeyError(name)


SHAPES = [
    Shape(40, 5),
    Shape(40, 20, categories=5),
    Shape(40, 30, traits=2),
    Shape(500, 10),
    Shape(500, 300),
    Shape(500, 100, missing=85),
    Shape(500, 20, traits=2, categories=5),
    Shape(500, 30, traits=3),
    Shape(500, 48, traits=8),
    Shape(5000, 5, categories=5),
    Shape(5000, 60),
    Shape(5000, 300, categories=5, missing=85),
    Shape(5000, 30, traits=2),
    Shape(5000, 120, traits=4, missing=85),
    Shape(5000, 30, traits=5, categories=5),
    Shape(50_000, 5),
    Shape(50_000, 300),
    Shape(50_000, 300, missing=85),
    Shape(50_000, 30, categories=5),
    Shape(50_000, 24, traits=3),
    Shape(50_000, 36, traits=6),
]
ECPE, SEEDS = ("one", "expert", "global"), range(3)
SINCE_RELEASE = ("expert", "correlated", "global")  # timed beside 0.2.0
# Plain NumPyro would take hours on the larger shapes.
SAMPLED = ["fractions", "bfi", *(s.name for s in SHAPES if s.persons * s.items <= 25_000)]
MILLION, FILE = Shape(1_000_000, 60).name, Shape(100_000, 100).name
GROWING = Shape(100_000, 40).name, Shape(1_000_000, 40).name


def one_trait(responses: pd.DataFrame) -> Case:
    return Case(responses, pd.DataFrame({"general": 1}, responses.columns))
