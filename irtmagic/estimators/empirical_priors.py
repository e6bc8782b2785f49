"""Default priors on the data's own scale (empirical Bayes).

A fixed prior, however wide, does not suit every test: a hundred thresholds that all lie to one
side of it pull the trait's origin with them. So the items are first estimated under wide priors,
and the defaults are centred on those estimates.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from irtmagic.estimators.admissible import why_unidentified
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Tick
from irtmagic.estimators.fmp_search import Search
from irtmagic.estimators.mode import rough_mode
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.q_search import start_values
from irtmagic.models.default_priors import (
    ASYMPTOTES,
    FIXED_PRIORS,
    SIGNED_SLOPES,
    WIDE_PRIORS,
    beta_around,
    beta_mean,
    half_normal_over,
    normal_around,
)
from irtmagic.models.fmpmodel import FmpModel
from irtmagic.models.model import Model
from irtmagic.models.qmodel import QModel
from irtmagic.spec import Prior

ENOUGH_ANSWERS = 3000  # to each item; more would not change the priors
TRIED_DISTANCES = (0.05, 0.25)  # of an asymptote from its bound
ALLOWED_DISTANCES = (0.02, 0.5)


class Completed[AnyModel: Model](NamedTuple):
    model: AnyModel
    from_data: tuple[str, ...]  # the parameters whose priors follow the data
    estimates: dict[str, np.ndarray] | None = None  # the first ones, from which a search can start


def completed[AnyModel: Model](
    model: AnyModel,
    patterns: Patterns,
    tick: Tick,
    among: Collection[str] | None = None,
    signed: bool = False,
) -> Completed[AnyModel]:
    """`model` with a default prior on each parameter that has none, or on those `among`.

    If `signed`, a Q-matrix model's slopes may be negative, as under maximum likelihood.
    """
    names = [n for n in model.parameters if n in model.priors or among is None or n in among]
    from_data = tuple(n for n in names if n not in model.priors | FIXED_PRIORS)
    found, estimates = _following(model, patterns, tick, signed) if from_data else ({}, None)
    priors = FIXED_PRIORS | found | model.priors
    return Completed(model.with_priors({n: priors[n] for n in names}), from_data, estimates)


def _following(
    model: Model, patterns: Patterns, tick: Tick, signed: bool
) -> tuple[dict[str, Prior], dict[str, np.ndarray]]:
    """The priors that follow the data, and the estimates of straight items on which they rest."""
    model, sample = model.linear(), patterns.thinned(ENOUGH_ANSWERS)
    asymptotes = [name for name in ASYMPTOTES if name in model.parameters]
    wide, coordinates = WIDE_PRIORS | ({"a": SIGNED_SLOPES} if signed else {}), None

    def estimated(distances: dict[str, float]) -> dict[str, np.ndarray]:
        nonlocal model, coordinates
        priors = wide | FIXED_PRIORS | {n: beta_around(n, d) for n, d in distances.items()}
        model = model.with_priors({name: priors[name] for name in model.parameters})
        start = _start(model, sample, tick) if coordinates is None else coordinates
        coordinates = rough_mode(ChainRule(model, jacobian=True), sample, start, tick)
        return {n: values[free] for n, (values, free) in model.point(coordinates).entries.items()}

    distances = {}
    if asymptotes:
        # The data say little of one asymptote, so estimates stay near any prior. Its centre is
        # taken where they stop pulling away from it, on the line through two trials.
        trials = [estimated(dict.fromkeys(asymptotes, tried)) for tried in TRIED_DISTANCES]
        for name in asymptotes:
            centres = [beta_mean(tried) for tried in TRIED_DISTANCES]
            low, high = (
                np.abs(t[name] - (name == "d")).mean() - m
                for t, m in zip(trials, centres, strict=True)
            )
            root = TRIED_DISTANCES[0] + np.ptp(TRIED_DISTANCES) * low / max(low - high, 1e-3)
            distances[name] = float(np.clip(root, *ALLOWED_DISTANCES))
    estimates = estimated(distances)
    priors = {
        n: normal_around(n, estimates[n], wide[n]) for n in model.parameters if n in WIDE_PRIORS
    }
    if isinstance(model, QModel) and not signed and why_unidentified(model.spec, model.tied):
        # A slope that the data leave open would rise to the others' mean, and carry its item's
        # other slopes up with it.
        priors["a"] = half_normal_over(estimates["a"])
    priors |= {name: beta_around(name, distance) for name, distance in distances.items()}
    return priors, model.point(coordinates).values


def _start(model: Model, patterns: Patterns, tick: Tick) -> np.ndarray:
    if isinstance(model, FmpModel):
        return Search(patterns, None, tick).lines(model).coordinates
    assert isinstance(model, QModel)
    return start_values(model, patterns, tick)
