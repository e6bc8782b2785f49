"""What a user says of a model in, a checked `QSpec` or `FmpSpec` out.

    source (tokens) -> lists or grid, correlations, priors -> qmatrix or fmp

`names` finds the items and traits that the text mentions, `rows` the items of a grid's rows, and
`slips` the lines that were meant as something else. `qspec` holds the result.
"""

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
