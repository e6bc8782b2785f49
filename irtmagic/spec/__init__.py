"""What the user says about a model, checked and turned into plain values."""

from irtmagic.spec.fmp import MAX_K, FmpSpec, fmp_spec
from irtmagic.spec.priors import Prior, parse_prior
from irtmagic.spec.qmatrix import MAX_TRAITS, SHORTHAND, q_spec
from irtmagic.spec.qspec import QSpec

__all__ = [
    "MAX_K",
    "MAX_TRAITS",
    "SHORTHAND",
    "FmpSpec",
    "Prior",
    "QSpec",
    "fmp_spec",
    "parse_prior",
    "q_spec",
]
