"""Letting the data check a Q-matrix."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from irtmagic.api.fitted import Fitted
from irtmagic.diagnostics.q_evidence import evidence, refitted, revised
from irtmagic.errors import SpecError
from irtmagic.estimation.empirical_priors import WithDefaults
from irtmagic.estimation.fitting import Plan, mode_under
from irtmagic.estimation.search import Search
from irtmagic.estimation.solution import Solution
from irtmagic.model.default_priors import ALWAYS, ASYMPTOTES
from irtmagic.model.families import family_named
from irtmagic.model.identification import why_unidentified
from irtmagic.model.model import FMP
from irtmagic.progress import Progress, Tick
from irtmagic.report.display import Display, Displayed, Table
from irtmagic.spec import Modifier, QSpec
from irtmagic.spec.modifiers import narrowed


@dataclass(frozen=True, eq=False, repr=False)
class QCheck[AnyFit: Fitted](Displayed):
    """What the data say of a Q-matrix: the result of `Fit.check_q`.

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
    spec : QSpec
        The revised model for `fit_qmatrix`, with its correlations, families and constraints.
        Any ways in which the model was changed for the tests.
    """

    table: pd.DataFrame
    evidence: pd.DataFrame
    fit: AnyFit
    bic_gain: float
    notes: tuple[str, ...]
    spec: QSpec

    @property
    def q(self) -> pd.DataFrame:
        """The revised Q-matrix."""
        return self.fit.q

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


def check_q[AnyFit: Fitted](fit: AnyFit, progress: Progress) -> QCheck[AnyFit]:
    given = fit.solution.model
    if given.notation == FMP:
        raise SpecError("an FMP fit has one trait and no Q-matrix. See .evidence() for its k.")
    if given.groups:
        raise SpecError("Q cannot be checked in a fit with groups. Check it in each group alone.")
    progress.stage("checking Q")
    first, notes = _maximum(fit.solution, progress), []
    if (given.table.named(given.layout.own)["a"] != given.q).any():
        notes.append("The cells were tested with a free slope of its own for each.")
    if correlated := _correlated(first, progress.tick):
        notes.append(
            f"Letting the traits correlate lowers BIC by {first.bic - correlated.bic:.0f}. Held "
            "independent, they would make sound cells look wrong, so Q was checked with them "
            "correlated. Do the same when you refit ('correlate: all')."
        )
        first = correlated
    before = evidence(first)
    last, after = revised(first, before, progress.tick)
    changed = (last.model.q != given.q).ravel()
    table = _cells(given.spec, after)[changed].reset_index(drop=True)
    table.insert(2, "action", np.where(given.q.ravel()[changed], "drop", "add"))
    tests = _cells(given.spec, before.columns())
    tests.insert(2, "q", given.q.ravel().astype(int))
    spec, modifiers = last.model.spec, list[Modifier]()
    for each in fit.spec.modifiers:  # what was said of a slope goes with its cell
        kept = spec.frame[each.column] if isinstance(each.column, str) else spec.frame.any(axis=1)
        modifiers += narrowed([each], set(kept.index[kept == 1]))
    spec, gain = replace(spec, modifiers=tuple(modifiers)), first.bic - last.bic
    return QCheck(table, tests, replace(fit, solution=last), gain, tuple(notes), spec)


def _maximum(solution: Solution, progress: Progress) -> Solution:
    """The ML fit with free slopes on which the tests rest. Asymptotes and shapes keep a prior."""
    given, design = solution.model, solution.design
    spec, types = given.spec, given.types
    changing = set(np.array(spec.items)[given.items_where("one_threshold")])
    modifiers = [
        narrowed([each], set(spec.items) - changing) if each.parameter == "b" else (each,)
        for each in spec.modifiers
        if each.parameter != "a" and (each.kind != "prior" or each.parameter in ASYMPTOTES)
    ]
    families = [
        family.free_slopes if (family := family_named(name)).equal_slopes else name
        for name in types.families
    ]
    model = replace(
        given,
        spec=replace(spec, modifiers=sum(modifiers, ())),
        types=replace(types, families=tuple(families)),
        priors={name: prior for name, prior in given.priors.items() if name in ALWAYS},
    )
    if reason := why_unidentified(model):
        raise SpecError(
            f"this Q-matrix cannot be checked, as the data cannot identify it: {reason}."
        )
    if model != given or solution.method != "ml":
        search = Search(solution.patterns, None, progress.tick)
        solution = mode_under(WithDefaults(model, ()), search, Plan(), progress)
    if not solution.result.converged:
        raise SpecError(
            "this Q-matrix cannot be checked: the data are too few for maximum likelihood to "
            "converge on it. Check a simpler model."
        )
    return Solution(model, solution.patterns, solution.result, design=design)


def _correlated(solution: Solution, tick: Tick) -> Solution | None:
    """The fit with correlated traits, if they were independent and the data speak against that."""
    spec = solution.model.spec
    specific = np.flatnonzero(~spec.matrix.all(axis=0)).tolist()
    trial = replace(spec, correlated=tuple(combinations(specific, 2)))
    if spec.correlated or not trial.correlated:
        return None
    if why_unidentified(replace(solution.model, spec=trial)):
        return None
    refit = refitted(solution, trial, tick)
    return refit if refit and refit.bic < solution.bic else None


def _cells(spec: QSpec, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([spec.items, spec.traits], names=["item", "trait"])
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, cells).reset_index()
