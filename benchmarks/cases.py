"""The data sets and models of the benchmarks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import irtmagic as irt

ROOT = Path(__file__).resolve().parents[1]
BFI = ROOT.parent / "shared" / "data" / "bfi.csv"  # R's psych::bfi, which cannot be shipped


class Case(NamedTuple):
    responses: pd.DataFrame  # scores from 0, with NaN for missing
    q: pd.DataFrame
    correlated: bool = False


def load(name: str) -> Case:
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


def one_trait(responses: pd.DataFrame) -> Case:
    return Case(responses, pd.DataFrame({"general": 1}, responses.columns))
