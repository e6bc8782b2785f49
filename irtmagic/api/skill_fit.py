"""A fit of skills that a person has or lacks."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.q_check import QCheck, cell_table
from irtmagic.api.skill_results import ITEMS, SCORES, SkillResults, refused
from irtmagic.data import ItemsLike, Responses
from irtmagic.data.design import GroupLike
from irtmagic.errors import SpecError
from irtmagic.estimation.solution import Solution
from irtmagic.model import skill_program  # noqa: F401  (which `Fit.model` dispatches to)
from irtmagic.model.metric import THETA, Metric
from irtmagic.model.skills import SKILL_PRIORS, SkillModel, not_for_skills
from irtmagic.progress import Progress
from irtmagic.report.progress import progress_bar
from irtmagic.scoring.mastery import SkillCalibration
from irtmagic.threads import one_blas_thread

FIT = "See .model_fit(), .item_fit() and .local_dependence()."


class SkillFit(SkillResults, Fit):
    """A `Fit` whose family is "dina", "dino", "additive" or "lcdm".

    See `mastery`, `profiles`, `scores`, `item_probabilities` and `classification`. What needs a
    continuous trait raises an error that names what to use instead.

    Examples
    --------
    >>> skills = irt.fit_qmatrix(ecpe.responses, ecpe.q, family="lcdm", method="ml")
    >>> skills.mastery
    """

    curves = refused(Fit.curves, ITEMS)
    evidence = refused(Fit.evidence, "To compare families, use irt.compare.")
    plausible_values = refused(
        Fit.plausible_values, "To describe a population, see .mastery and .profiles."
    )
    reliability = refused(Fit.reliability, SCORES)
    person_fit = refused(Fit.person_fit, "See profile_probability in .scores().")
    parallel_analysis = refused(Fit.parallel_analysis, FIT)
    report = refused(Fit.report, "Export the notebook, or the scores with .export_scores().")
    _prior_notes: Any = ()
    _without_errors = "the data do not determine those estimates"

    @cached_property
    def calibration(self) -> SkillCalibration:
        """The estimates without the persons, which is all that scoring needs."""
        draws = self.solution.affordable_draws(4e8 / len(self._model.population.examples), 64, 400)
        return SkillCalibration(self.solution.estimates, self.data.coding, self.metric, draws)

    @property
    def _answered(self) -> np.ndarray:
        answered = self.data.scores >= 0
        return answered[answered.any(axis=1)]

    @cached_property
    def _with_all_priors(self) -> SkillModel:
        self.solution.require_unweighted("the NumPyro program")
        return self._model.with_priors({**SKILL_PRIORS, **self._model.priors})

    def dif(
        self, groups: GroupLike | None = None, anchors: ItemsLike | None = None
    ) -> pd.DataFrame:
        if groups is not None:
            raise not_for_skills(
                "dif() with other groups", "Fit with group=, and call dif() alone."
            )
        return super().dif(anchors=anchors)

    @one_blas_thread()
    def check_q(self, progress: bool | Progress = True) -> QCheck[Self]:
        from irtmagic.diagnostics.skill_q import revision

        if self._model.groups:
            raise SpecError(
                "Q cannot be checked in a fit with groups. Check it in each group alone."
            )
        with progress_bar(progress) as bar:
            bar.stage("checking Q")
            first, last, before, after = revision(self.solution, bar.tick)
        table, tests = cell_table(self._model.spec, last.model.q, before, after)
        spec = replace(self.spec, matrix=last.model.q)
        return QCheck(table, tests, replace(self, solution=last), first.bic - last.bic, (), spec)

    def suggest_q(self, cutoff: float = 0.25, progress: bool | Progress = True) -> pd.DataFrame:
        if cutoff != 0.25:
            raise not_for_skills("cutoff=")
        return self.check_q(progress).q


def fit_of(data: Responses, solution: Solution, metric: Metric = THETA) -> Fit:
    """The fit of the class that suits the solution's model."""
    return (SkillFit if isinstance(solution.model, SkillModel) else Fit)(data, solution, metric)
