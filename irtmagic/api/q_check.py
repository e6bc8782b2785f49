"""Letting the data check a Q-matrix."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from irtmagic.diagnostics.q_evidence import Step, revised
from irtmagic.estimation.solution import Solution
from irtmagic.api.qfit import QFit
from irtmagic.errors import SpecError
from irtmagic.estimation.checks import why_unidentified
from irtmagic.estimation.optimizer import Tick
from irtmagic.progress import Progress
from irtmagic.estimation.q_search import maximum, start_values
from irtmagic.estimation.results import Estimate
from irtmagic.model.qmodel import QModel
from irtmagic.report.display import Display, Displayed, Table
from irtmagic.spec import QSpec


@dataclass(frozen=True, eq=False, repr=False)
class QCheck(Displayed):
    """What the data say of a Q-matrix.

    Attributes
    ----------
    table : DataFrame
        The suggested changes: ``item``, ``trait``, ``action`` ("add" or "drop"), the ``slope``
        with its ``se``, and the ``chi2`` and corrected ``p`` of the test that it is zero.
    evidence : DataFrame
        The same tests for every cell of the matrix as it was given.
    fit : Fit
        The revised model, by maximum likelihood.
    bic_gain : float
        How much the changes lower BIC.
    notes : tuple of str
    """

    table: pd.DataFrame
    evidence: pd.DataFrame
    fit: QFit
    bic_gain: float
    notes: tuple[str, ...]

    @property
    def q(self) -> pd.DataFrame:
        """The revised Q-matrix."""
        return self.fit.q

    @property
    def spec(self) -> QSpec:
        """The revised model, correlations included, for `fit_qmatrix`; ``str`` gives its text."""
        return self.fit.spec

    def _display(self) -> Display:
        if self.table.empty:
            return Display(
                "Q-matrix check", [], {"Result": "No change is suggested"}, [*self.notes]
            )
        counts = self.table["action"].value_counts()
        result = f"Add {counts.get('add', 0)} and drop {counts.get('drop', 0)}"
        facts = {
            "Result": f"{result}; refitting with these changes lowers BIC by {self.bic_gain:.1f}",
            "Next": "Read each item before you accept its change. .q is the revised matrix",
        }
        shown = Table("Suggested changes", self.table.set_index("item"))
        return Display("Q-matrix check", [], facts, [*self.notes], [shown])


def check_q(fit: QFit, model: QModel, progress: Progress) -> QCheck:
    progress.stage("checking Q")
    notes = ["The cells were tested with a slope of its own for each."] * model.tied
    first = _maximum(fit, model, progress.tick)
    if correlated := _correlated(first, progress.tick):
        notes.append(
            f"Letting the traits correlate lowers BIC by {first.bic - correlated.bic:.0f}. Held "
            "independent, they would make sound cells look wrong, so Q was checked with them "
            "correlated. Do the same when you refit ('correlate: all')."
        )
        first = correlated
    before = first.evidence()
    last, after = revised(first, before, progress.tick)
    changed = (last.model.q != model.q).ravel()
    table = _cells(model.spec, after)[changed].reset_index(drop=True)
    table.insert(2, "action", np.where(model.q.ravel()[changed], "drop", "add"))
    evidence = _cells(model.spec, before.columns())
    evidence.insert(2, "q", model.q.ravel().astype(int))
    return QCheck(
        table, evidence, QFit(fit.data, last.solution), first.bic - last.bic, tuple(notes)
    )


def _maximum(fit: QFit, model: QModel, tick: Tick) -> Step:
    """The maximum-likelihood fit on which the tests rest. Only asymptotes keep their prior."""
    if reason := why_unidentified(model.spec):
        raise SpecError(
            f"this Q-matrix cannot be checked, as the data cannot identify it: {reason}."
        )
    solution, estimate = fit.solution, fit.solution.result
    kept = {name: prior for name, prior in model.priors.items() if name == "c"}
    if model.priors != kept or model.tied or not isinstance(estimate, Estimate):
        form = replace(model.form, family="gpcm") if model.tied else model.form
        model, patterns = QModel(model.spec, model.categories, kept, form), solution.patterns
        estimate = maximum(model, patterns, start_values(model, patterns, tick), tick)
        solution = Solution(model, patterns, estimate)
    if not estimate.converged:
        raise SpecError(
            "this Q-matrix cannot be checked: the data are too few for maximum likelihood to "
            "converge on it. Check a simpler model."
        )
    return Step(solution, model, estimate)


def _correlated(step: Step, tick: Tick) -> Step | None:
    """The fit with correlated traits, if they were independent and the data speak against that."""
    spec = step.model.spec
    specific = np.flatnonzero(~spec.matrix.all(axis=0)).tolist()
    trial = replace(spec, correlated=tuple(combinations(specific, 2)))
    if spec.correlated or not trial.correlated or why_unidentified(trial):
        return None
    refit = step.refitted(trial, tick)
    return refit if refit and refit.bic < step.bic else None


def _cells(spec: QSpec, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([spec.items, spec.traits], names=["item", "trait"])
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, cells).reset_index()
