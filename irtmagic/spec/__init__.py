"""What a user says of a model in, a checked `QSpec` or `FmpSpec` out.

    source (tokens) -> lists or grid, correlations, priors, item_lines -> qmatrix or fmp

`names` finds the items and traits that the text mentions, `rows` the items of a grid's rows, and
`slips` the lines that were meant as something else. `terms` finds the ``1*`` in a list, and
`lavaan` and `mirt` read those packages' constraints, `regressions` lavaan's ``f ~ x``, and
`hierarchy` the skills that need others. `qspec` and `modifiers` hold the result.
"""

from irtmagic.spec.correlations import CorrelatedLike
from irtmagic.spec.fmp import FmpSpec, KLike, fmp_spec
from irtmagic.spec.modifiers import MAX_K, FamilyLike, Modifier, family_modifiers
from irtmagic.spec.priors import Prior, PriorLike, PriorsLike, parse_prior
from irtmagic.spec.qmatrix import MAX_TRAITS, SHORTHAND, QMatrixLike, is_setting, q_spec
from irtmagic.spec.qspec import QSpec

__all__ = [
    "MAX_K",
    "MAX_TRAITS",
    "SHORTHAND",
    "CorrelatedLike",
    "FamilyLike",
    "FmpSpec",
    "KLike",
    "Modifier",
    "Prior",
    "PriorLike",
    "PriorsLike",
    "QMatrixLike",
    "QSpec",
    "family_modifiers",
    "fmp_spec",
    "is_setting",
    "parse_prior",
    "q_spec",
]
