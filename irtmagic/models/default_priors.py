"""The priors of a Bayesian fit wherever the user gives none."""

from irtmagic.models.polynomials import GUIDE_PRIORS
from irtmagic.spec import parse_prior

DEFAULT_PRIORS = {
    "a": parse_prior("HalfNormal(1)"),  # a and b are the M2PL-Q paper's
    "b": parse_prior("Normal(0, 1)"),
    "correlation": parse_prior("LKJ(1)"),
    **GUIDE_PRIORS,
    "c": parse_prior("Beta(2, 10)"),
    "d": parse_prior("Beta(10, 1)"),
}
