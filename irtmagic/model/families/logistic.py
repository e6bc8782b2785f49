"""The logistic models of binary items, and Muraki's (1992) extension to ordered ones."""

from irtmagic.model.families.family import Family


class GeneralizedPartialCredit(Family):
    title = "Generalised partial credit"


class OneParameter(Family):
    """The Rasch model or, for ordered items, Masters's (1982) partial credit model."""

    title = "Partial credit"
    equal_slopes = True


class TwoParameter(Family):
    title = "2PL"
    binary = True


class ThreeParameter(TwoParameter):
    title = "3PL"
    asymptotes = "c"


class FourParameter(TwoParameter):
    title = "4PL"
    asymptotes = "cd"
