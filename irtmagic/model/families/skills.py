"""Items of skills that a person has or lacks: the usual diagnostic classification models.

Each is a special case of the log-linear model (Henson, Templin and Willse, 2009). An item's logit
is minus its threshold b, plus an effect for each of its terms that a person meets. A term is a set
of skills, written as an integer with a bit for each skill. No effect is below zero.
"""

from typing import ClassVar

import numpy as np

from irtmagic.model.families.family import Family


class SkillFamily(Family):
    binary = True
    any_skill: ClassVar[bool] = False  # one of a term's skills meets it, and not only all of them
    is_stepwise: ClassVar[bool] = False  # an effect is a gain over the best with one skill fewer
    source: ClassVar[str]  # for the program: the body of a function of `skills` and `effects`

    def terms(self, combinations: np.ndarray) -> np.ndarray:
        """The terms of an item whose skills occur in these `combinations`, smallest first."""
        return combinations[-1:]


class Dina(SkillFamily):
    """Junker and Sijtsma (2001)."""

    title = "DINA"
    equation = "P(correct) = 1 − slip with all of the item's skills, and otherwise guess"
    source = "return effects[0] * PROFILES[:, skills].all(axis=1)"


class Dino(SkillFamily):
    """Templin and Henson (2006)."""

    title = "DINO"
    equation = "P(correct) = 1 − slip with any of the item's skills, and otherwise guess"
    any_skill = True
    source = "return effects[0] * PROFILES[:, skills].any(axis=1)"


class Additive(SkillFamily):
    """Maris's (1999) compensatory model, also known as the LLM and the C-RUM."""

    title = "Additive logit"
    equation = "logit P(correct) = intercept + an effect for each of the item's skills"
    source = "return PROFILES[:, skills] @ effects[: len(skills)]"

    def terms(self, combinations: np.ndarray) -> np.ndarray:
        bits = 1 << np.arange(int(combinations[-1]).bit_length())
        return bits[(bits & combinations[-1]) > 0]


class LogLinear(SkillFamily):
    """The saturated model, which is de la Torre's (2011) G-DINA with a logit link."""

    title = "LCDM"
    equation = "logit P(correct) = intercept + main effects + all interactions of the item's skills"
    is_stepwise = True
    source = """# A combination adds its effect to the best of those with one skill fewer.
codes = (PROFILES[:, skills] @ 2 ** np.arange(len(skills))).tolist()
gains = {0: 0.0}
for code, effect in zip(sorted(sorted({*codes}), key=int.bit_count)[1:], effects):
    fewer = [gains.get(code & ~(1 << n), 0.0) for n in range(len(skills))]
    gains[code] = effect + jnp.array(fewer).max()
return jnp.array([*gains.values()])[np.array([[*gains].index(code) for code in codes])]"""

    def terms(self, combinations: np.ndarray) -> np.ndarray:
        return combinations[1:]
