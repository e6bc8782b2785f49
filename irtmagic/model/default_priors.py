"""Default priors: some are fixed, and the others follow a first estimate of the items."""

from dataclasses import replace

import numpy as np

from irtmagic.model.polynomials import GUIDE_PRIORS
from irtmagic.spec import Prior, parse_prior

FIXED_PRIORS = {
    "correlation": parse_prior("LKJ(1)"),
    "mean": parse_prior("Normal(0, 5)"),  # of a group's traits
    "sd": parse_prior("LogNormal(0, 0.7)"),
    "coefficient": parse_prior("Normal(0, 5)"),  # of a regression, for an SD of its term
    "shape": parse_prior("Normal(0, 0.7)"),  # of a flexible distribution, under every method
    "alpha": GUIDE_PRIORS["alpha"],
    "tau": GUIDE_PRIORS["tau"],
}
WIDE_PRIORS = {  # for the first estimate, which they only keep finite
    "a": parse_prior("TruncatedNormal(1, 2, low=0)"),
    "b": parse_prior("Normal(0, 10)"),
    "xi": parse_prior("Normal(0, 10)"),
    "omega": parse_prior("Normal(0, 1.5)"),
}
SIGNED_SLOPES = parse_prior("Normal(1, 2)")
ASYMPTOTES = ("c", "d")
ALWAYS = (*ASYMPTOTES, "shape")  # which keep their priors under maximum likelihood
SMALLEST_SD = {"a": 0.4, "omega": 0.5}  # and 1 for the others
WIDENING = 1.2
SLOPE_VARIATION = 0.25  # least SD over mean; less would pin the scale that steep slopes share
ASYMPTOTE_WEIGHT = 20  # as if so many answers had been seen at the asymptote


def normal_around(name: str, estimates: np.ndarray, wide: Prior) -> Prior:
    """The `wide` prior, moved to the mean of the `estimates` and a little more than their SD."""
    mean = float(estimates.mean())
    sd = max(WIDENING * float(estimates.std()), SMALLEST_SD.get(name, 1.0))
    if name == "a":
        sd = max(sd, SLOPE_VARIATION * mean)
    arguments = wide.arguments | {"loc": round(mean, 2) + 0, "scale": round(sd, 2)}
    return replace(wide, values=tuple(arguments.items()))


def half_normal_over(slopes: np.ndarray) -> Prior:
    """A prior as wide as these `slopes` are large, and no narrower than the M2PL-Q paper's."""
    return parse_prior(f"HalfNormal({max(slopes.mean(), 1):.1f})")


def beta_around(name: str, distance: float) -> Prior:
    """A prior on an asymptote, whose mode is at this `distance` from 0 (for c) or 1 (for d)."""
    shapes = 1 + ASYMPTOTE_WEIGHT * distance, 1 + ASYMPTOTE_WEIGHT * (1 - distance)
    return parse_prior("Beta({:.1f}, {:.1f})".format(*(shapes if name == "c" else shapes[::-1])))


def beta_mean(distance: float) -> float:
    """How far the mean of that prior is from the bound."""
    return (1 + ASYMPTOTE_WEIGHT * distance) / (2 + ASYMPTOTE_WEIGHT)
