"""Item families. Each is a subclass of `family.Family`, and has a line here.

The classes are named and not imported, so that a magic can list the families without numerics.
"""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irtmagic.model.families.family import Family

FAMILIES = {
    "1pl": "logistic:OneParameter",
    "2pl": "logistic:TwoParameter",
    "3pl": "logistic:ThreeParameter",
    "4pl": "logistic:FourParameter",
    "gpcm": "logistic:GeneralizedPartialCredit",
    "graded": "graded:Graded",
    "rating": "rating:RatingScale",
    "nominal": "nominal:Nominal",
}
SKILL_FAMILIES: dict[str, str] = {  # whose traits are skills that a person has or lacks
    "dina": "skills:Dina",
    "dino": "skills:Dino",
    "additive": "skills:Additive",
    "lcdm": "skills:LogLinear",
}


@cache
def family_named(name: str) -> "Family":
    return resolve_name(f"{__name__}.{(FAMILIES | SKILL_FAMILIES)[name]}")()
