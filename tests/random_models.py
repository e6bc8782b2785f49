"""Small models of every family, notation and kind of constraint, each from a seed."""

from dataclasses import replace

import numpy as np
import pandas as pd

import irtmagic as irt
from irtmagic.model.build import build_model
from irtmagic.model.default_priors import FIXED_PRIORS, beta_around
from irtmagic.model.families import FAMILIES, family_named
from irtmagic.model.model import FMP, QMATRIX
from irtmagic.spec import QSpec, fmp_spec, parse_prior, q_spec

ITEMS = list("uvwxyz")
Q_MATRICES = [
    "one",
    "f: u v w x; g: w x y z",
    "f: u v w; g: x y z; correlate: all",
    "f: all; g: u v w; h: x y z; correlate: g*h",
    "f: u v; g: w x; h: y z u; correlate: f*g, f*h",
]
PRIORS = {
    "a": ["HalfNormal(1)", "Normal(1, 2)", "LogNormal(0, 0.5)", "Uniform(0, 4)"],
    "b": ["Normal(0, 2)", "StudentT(4, 0, 2)", "Uniform(-9, 9)"],
    "omega": ["Normal(0, 1)", "Laplace(0, 1)"],
    "scoring": ["Normal(1, 2)"],
    "offset": ["Normal(0, 1.5)"],
}


def random_model(seed, priors=True):
    """A model and its responses. With `priors`, every free parameter has one."""
    rng = np.random.default_rng(seed)
    is_fmp, longest = rng.random() < 0.3, rng.choice([2, 4, 4])
    categories = np.append(rng.choice([2, longest, longest, (2 + longest) // 2], 5), longest)
    scores = (np.arange(12)[:, None] + rng.integers(0, 4, 6)) % categories
    frame = pd.DataFrame(rng.permuted(scores, axis=0), columns=ITEMS).astype(float)
    frame.iloc[0, 1] = frame.iloc[3, 4] = np.nan
    responses = irt.read_responses(frame, items=ITEMS)
    pool = rng.choice(list(FAMILIES), rng.choice([1, 2, 4]), replace=False).tolist()
    lines = []
    for item, count in zip(ITEMS, categories, strict=True):
        suited = [name for name in pool if count == 2 or not family_named(name).binary]
        lines.append(f"{item}: family={rng.choice(suited or ['graded'])}")
    k = rng.integers(0, 3, 6) * (rng.random() < 0.4)
    q = rng.choice(Q_MATRICES)

    def built(lines):
        text = "\n".join(lines)
        if not is_fmp:
            return build_model(q_spec(f"{q}\n{text}", ITEMS), responses, QMATRIX, k.tolist())[0]
        modifiers = fmp_spec(0, ITEMS, text=text).modifiers
        spec = QSpec(tuple(ITEMS), ("theta",), np.ones((6, 1)), modifiers=modifiers)
        return build_model(spec, responses, FMP, k.tolist())[0]

    slope, step = ("omega", "xi") if is_fmp else ("a", "b")
    for _ in range(rng.choice([0, 3, 8])):
        some = " ".join(rng.choice(ITEMS, rng.integers(1, 4), replace=False))
        name = rng.choice([slope, slope, step, f"{step}1", f"{step}2", "c", "d"])
        value = {"c": 0.2, "d": 0.9}.get(name, round(rng.uniform(0.2, 1.2), 1))
        prior = "Beta(3, 4)" if name in "cd" else "Normal(0.5, 0.7)"
        options = [f"{some}: {name}={value}", f"{some}: {name}=same_{name}"]
        line = rng.choice(options + [f"{name}[{some}] ~ {prior}"] * priors)
        try:
            built([*lines, line])
        except irt.SpecError:
            continue
        lines.append(line)
    model = built(lines)
    if model.items_where("unordered").any():  # any two categories may be the ends
        ends = [rng.choice(count, 2, replace=False).tolist() for count in categories]
        lowest, highest = zip(*ends, strict=True)
        model = replace(model, types=replace(model.types, lowest=lowest, highest=highest))
    if priors:
        every = {name: parse_prior(str(rng.choice(texts))) for name, texts in PRIORS.items()}
        every |= FIXED_PRIORS | {"xi": every["b"], "correlation": parse_prior("LKJ(2.5)")}
        every |= {name: beta_around(name, 0.2) for name in "cd"}
        model = model.with_priors({name: every[name] for name in model.prior_names})
    return model, responses
