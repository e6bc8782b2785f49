"""The classroom labs: a student's ID in; their own data, and checks of their answers, out."""

from irtmagic.errors import SpecError
from irtmagic.labs.curves import CurvesLab
from irtmagic.labs.fairness import FairnessLab
from irtmagic.labs.lab import Lab
from irtmagic.labs.linking import LinkingLab
from irtmagic.labs.qmatrix import QMatrixLab
from irtmagic.labs.scoring import ScoringLab

__all__ = ["Lab", "start"]

_LABS = {lab.number: lab for lab in (ScoringLab, QMatrixLab, CurvesLab, LinkingLab, FairnessLab)}


def start(number: int, student: object) -> Lab:
    """Simulate the data of lab `number` from a student's ID, in which letter case is ignored.

    >>> lab = labs.start(1, "s1234567")
    """
    if number not in _LABS:
        raise SpecError(f"the labs are numbered 1 to {len(_LABS)}, and there is no lab {number!r}.")
    return _LABS[number](student)
