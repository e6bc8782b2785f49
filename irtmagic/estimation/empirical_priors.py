"""Default priors on the data's own scale (empirical Bayes).

A fixed prior, however wide, does not suit every test: a hundred thresholds that all lie to one
side of it pull the trait's origin with them. So the items are first estimated under wide priors,
and the defaults are centred on those estimates.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.direction import CLEAR_Z
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.starts import linear_start
from irtmagic.integration.groups import AnyPatterns, pooled
from irtmagic.model.arrays import Values
from irtmagic.model.default_priors import (
    ASYMPTOTES,
    FIXED_PRIORS,
    SIGNED_SLOPES,
    WIDE_PRIORS,
    beta_around,
    beta_mean,
    half_normal_over,
    normal_around,
)
from irtmagic.model.identification import why_unidentified
from irtmagic.model.model import Model
from irtmagic.progress import Tick
from irtmagic.spec import Prior, parse_prior

ENOUGH_ANSWERS = 3000  # to each item; more would not change the priors
AT_ZERO = 0.1  # a slope
TRIED_DISTANCES = (0.05, 0.25)  # of an asymptote from its bound
ALLOWED_DISTANCES = (0.02, 0.5)


class WithDefaults(NamedTuple):
    model: Model
    from_data: tuple[str, ...]  # the parameters whose priors follow the data
    values: Values | None = None  # the first estimates, from which a search can start


def with_default_priors(
    model: Model,
    patterns: AnyPatterns,
    tick: Tick,
    among: Collection[str] | None = None,
    signed: bool = False,
) -> WithDefaults:
    """`model` with a default prior on each parameter that has none, or on those `among`.

    If `signed`, slopes may be negative, as under maximum likelihood.
    """
    names = [n for n in model.prior_names if n in model.priors or among is None or n in among]
    from_data = tuple(n for n in names if n not in {**model.priors, **FIXED_PRIORS})
    found, values = _following(model, patterns, tick, signed) if from_data else ({}, None)
    priors = {**FIXED_PRIORS, **found, **model.priors}
    return WithDefaults(model.with_priors({n: priors[n] for n in names}), from_data, values)


def is_full(model: Model) -> bool:
    """Whether several traits all have every item."""
    return model.q.shape[1] > 1 and bool(model.q.all())


def priors_for_sampling(model: Model, patterns: AnyPatterns, tick: Tick) -> WithDefaults:
    """The defaults keep slopes positive, unless Q is full or a cross-loading is negative."""
    found = with_default_priors(model, patterns, tick, signed=is_full(model))
    if "a" not in found.from_data or not found.values or is_full(model):
        return found
    pressed = (
        (found.values["a"] < AT_ZERO) & model.table.free("a") & (model.q.sum(axis=1) > 1)[:, None]
    )
    if not pressed.any() or why_unidentified(model):
        return found
    signed, every = with_default_priors(model, patterns, tick, signed=True), pooled(patterns)
    assert signed.values
    errors = 2 / (every.correlations.sds * np.sqrt(np.minimum(every.answers, ENOUGH_ANSWERS)))
    is_negative = signed.values["a"] < -np.maximum(CLEAR_Z * errors, 2 * AT_ZERO)[:, None]
    return signed if (pressed & is_negative).any() else found


def _following(
    model: Model, patterns: AnyPatterns, tick: Tick, signed: bool
) -> tuple[dict[str, Prior], Values]:
    """The priors that follow the data, and the estimates of linear items on which they rest."""
    model, sample = model.linear(), patterns.thinned(ENOUGH_ANSWERS)
    names, coordinates = model.prior_names, None
    asymptotes = [name for name in ASYMPTOTES if name in names]
    wide = WIDE_PRIORS | ({"a": SIGNED_SLOPES} if signed else {})
    for family, members in model.families.items():
        wide |= dict.fromkeys(family.blocks(model.types, members), WIDE_PRIORS["b"])
        wide |= {name: parse_prior(text) for name, text in family.wide_priors.items()}

    def estimated(distances: dict[str, float]) -> Values:
        nonlocal model, coordinates
        priors = wide | FIXED_PRIORS | {n: beta_around(n, d) for n, d in distances.items()}
        mapping = CoordinateMap(model := model.with_priors({name: priors[name] for name in names}))
        start = linear_start(mapping, sample, tick) if coordinates is None else coordinates
        coordinates = rough_mode(ChainRule(mapping, jacobian=True), sample, start, tick)
        return mapping.values(coordinates)

    def free(values: Values, name: str) -> np.ndarray:
        """A block's estimates, without those that have a prior of their own, unless all do."""
        *_, (_, cells) = model.priors_of(name)
        return values[name][cells & model.table.named(model.layout.counted)[name]]

    distances = {}
    if asymptotes:
        # The data say little of one asymptote, so estimates stay near any prior. Its centre is
        # taken where they stop pulling away from it, on the line through two trials.
        trials = [estimated(dict.fromkeys(asymptotes, tried)) for tried in TRIED_DISTANCES]
        for name in asymptotes:
            low, high = (
                np.abs(free(trial, name) - (name == "d")).mean() - beta_mean(tried)
                for trial, tried in zip(trials, TRIED_DISTANCES, strict=True)
            )
            root = TRIED_DISTANCES[0] + np.ptp(TRIED_DISTANCES) * low / max(low - high, 1e-3)
            distances[name] = float(np.clip(root, *ALLOWED_DISTANCES))
    values = estimated(distances)
    priors = {n: normal_around(n, free(values, n), wide[n]) for n in names if n in wide}
    if "a" in names and not signed and why_unidentified(model):
        # A slope that the data leave open would rise to the others' mean, and carry its item's
        # other slopes up with it.
        priors["a"] = half_normal_over(free(values, "a"))
    priors |= {name: beta_around(name, distance) for name, distance in distances.items()}
    return priors, values
