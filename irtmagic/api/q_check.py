"""Letting the data check a Q-matrix, or suggest one."""

from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Real

import numpy as np
import pandas as pd

from irtmagic.api.fitted import Fitted
from irtmagic.diagnostics.q_evidence import Rules, evidence, refitted, revised
from irtmagic.diagnostics.q_suggestion import suggested_q
from irtmagic.errors import SpecError
from irtmagic.estimation.empirical_priors import WithDefaults
from irtmagic.estimation.fitting import Plan, mode_under
from irtmagic.estimation.search import Search
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import OFF_THE_BOUND
from irtmagic.model.arrays import Values
from irtmagic.model.default_priors import ALWAYS, ASYMPTOTES
from irtmagic.model.families import family_named
from irtmagic.model.identification import why_unidentified
from irtmagic.model.model import FMP, Model
from irtmagic.progress import Progress, Tick
from irtmagic.report.display import Display, Displayed, Table
from irtmagic.spec import Modifier, QSpec, parse_prior
from irtmagic.spec.modifiers import narrowed

WEAK_SLOPES = parse_prior("Normal(1, 1.5)")


@dataclass(frozen=True, eq=False, repr=False)
class QCheck[AnyFit: Fitted](Displayed):
    """What the data say of a Q-matrix: the result of `Fit.check_q`.

    Attributes
    ----------
    table : DataFrame
        The suggested changes: ``item``, ``trait``, ``action`` ("add" or "drop"), the ``slope``
        with its ``se``, and the ``chi2`` and corrected ``p`` of the test that it is zero. For
        skills, the ``effect`` on the chance of a right answer stands in place of the slope.
    evidence : DataFrame
        The same tests for every cell of the matrix as it was given.
    fit : Fit
        The revised model, by maximum likelihood.
    bic_gain : float
        How much the changes lower BIC.
    notes : tuple of str
        Any ways in which the model was changed for the tests.
    spec : QSpec
        The revised model for `fit_qmatrix`, with its correlations, families and constraints.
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


def check_q[AnyFit: Fitted](fit: AnyFit, progress: Progress, cutoff: float = 0) -> QCheck[AnyFit]:
    given = fit.solution.model
    if given.notation == FMP:
        raise SpecError("an FMP fit has one trait and no Q-matrix. See .evidence() for its k.")
    if given.groups:
        raise SpecError("Q cannot be checked in a fit with groups. Check it in each group alone.")
    if given.rotation:
        raise SpecError("this fit has every item on every trait. For a Q-matrix, use .suggest_q().")
    progress.stage("checking Q")
    model, notes = _with_free_slopes(given), []
    if reason := why_unidentified(model):
        if model.exchangeable:
            raise SpecError(f"this Q-matrix cannot be checked: {reason}.")
        model = _with_weak_priors(model)
        notes.append(
            f"The cells were tested under the weak prior a ~ {WEAK_SLOPES}, since {reason}. The "
            "tests say little of such slopes."
        )
    first = _maximum(fit.solution, model, progress)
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
    last, after = revised(first, before, progress.tick, Rules(given.q, cutoff))
    table, tests = cell_table(given.spec, last.model.q, before.columns(), after)
    spec, modifiers = last.model.spec, list[Modifier]()
    for each in fit.spec.modifiers:  # what was said of a slope goes with its cell
        kept = spec.frame[each.column] if isinstance(each.column, str) else spec.frame.any(axis=1)
        modifiers += narrowed([each], set(kept.index[kept == 1]))
    spec, gain = replace(spec, modifiers=tuple(modifiers)), first.bic - last.bic
    return QCheck(table, tests, replace(fit, solution=last), gain, tuple(notes), spec)


def suggest_q(fit: Fitted, cutoff: float, progress: Progress) -> pd.DataFrame:
    if isinstance(cutoff, bool) or not (isinstance(cutoff, Real) and 0 <= cutoff < 1):
        raise SpecError(f"cutoff is a standardised loading from 0 to below 1, not {cutoff!r}.")
    model = fit.solution.model
    if not model.rotation:
        is_trivial = len(fit.traits) == 1 and model.notation != FMP
        return fit.q if is_trivial else check_q(fit, progress, cutoff).q
    progress.stage("refining Q")
    matrix = suggested_q(fit.solution, _with_free_slopes(model.linear()), cutoff, progress.tick)
    return replace(model.spec, matrix=matrix).frame


def _with_free_slopes(given: Model) -> Model:
    """The model for ML on which the tests rest. Asymptotes and shapes keep a prior."""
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
    return replace(
        given,
        spec=replace(spec, modifiers=sum(modifiers, ())),
        types=replace(types, families=tuple(families)),
        priors={name: prior for name, prior in given.priors.items() if name in ALWAYS},
    )


def _with_weak_priors(model: Model) -> Model:
    """Priors that settle what the data leave open, and keep correlations from 1."""
    spec, priors = model.spec, dict(model.priors)
    on_slopes = Modifier("prior", spec.items, WEAK_SLOPES, "a")
    spec = replace(spec, modifiers=(*spec.modifiers, on_slopes))
    return replace(model, spec=spec, priors=priors | {"correlation": OFF_THE_BOUND})


def _maximum(solution: Solution, model: Model, progress: Progress) -> Solution:
    given, design = solution.model, solution.design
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
    if why_unidentified(replace(solution.model, spec=trial)) and not why_unidentified(
        solution.model
    ):
        return None
    refit = refitted(solution, trial, tick)
    return refit if refit and refit.bic < solution.bic else None


def cell_table(
    spec: QSpec, revision: np.ndarray, before: Values, after: Values
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The changes of a `revision`, with the tests `after`; and all cells, with those `before`."""
    changed = (revision != spec.matrix).ravel()
    table = _cells(spec, after)[changed].reset_index(drop=True)
    table.insert(2, "action", np.where(spec.matrix.ravel()[changed], "drop", "add"))
    tests = _cells(spec, before)
    tests.insert(2, "q", spec.matrix.ravel().astype(int))
    return table, tests


def _cells(spec: QSpec, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([spec.items, spec.traits], names=["item", "trait"])
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, cells).reset_index()
