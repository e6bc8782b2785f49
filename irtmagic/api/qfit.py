"""The result of fitting a Q-matrix model."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.errors import listing
from irtmagic.estimation.checks import why_undetermined
from irtmagic.progress import Progress
from irtmagic.threads import one_blas_thread
from irtmagic.model.qmodel import QModel
from irtmagic.report.display import Table
from irtmagic.report.progress import progress_bar
from irtmagic.spec import QSpec

if TYPE_CHECKING:
    from irtmagic.api.q_check import QCheck


class QFit(Fit):
    """A fit of the M2PL-Q model, or of its partial credit form."""

    @property
    def _model(self) -> QModel:
        return cast(QModel, self.solution.model)

    @property
    def spec(self) -> QSpec:
        """The model as understood; ``str`` gives its text."""
        return self._model.spec

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix."""
        return self.spec.frame

    def _by_item(self, values: Mapping[str, np.ndarray]) -> pd.DataFrame:
        columns = {f"a_{t}": a for t, a in zip(self.traits, values["a"].T, strict=True)}
        columns["b"] = values["b"]
        if "steps" in values:
            columns |= {f"b{step}": b for step, b in enumerate(values["steps"].T, 1)}
        if "c" in values:
            columns["c"] = values["c"]
        if "m" in values:
            columns |= {f"m{power}": m for power, m in enumerate(values["m"].T[1:], 2)}
        columns |= {name: values[name] for name in ("MDISC", "MDIFF")}
        return pd.DataFrame(columns, pd.Index(self.data.items, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """By item: ``a_<trait>`` (0 where Q is), ``b``, ``MDISC`` and ``MDIFF``.

        Ordered items also have their steps ``b1``, ``b2``, ..., of which ``b`` is the mean; the 3PL
        has ``c``; and with k above 0 there are the polynomial's coefficients ``m2``, ``m3``, ...
        """
        filled = {name: np.nan_to_num(v) for name, v in self._estimates.items() if name in "cm"}
        filled["a"] = np.where(self.spec.matrix, self._estimates["a"], 0)
        return self._by_item(self._estimates | filled)

    @property
    def correlation(self) -> pd.DataFrame:
        table = super().correlation
        for first, second in self.spec.correlated:
            estimate = self._estimates["correlation"][first, second]
            table.iloc[first, second] = table.iloc[second, first] = estimate
        return table

    @property
    def model(self) -> Callable[..., None]:
        from irtmagic.model.program import q_program

        return q_program(self._model, self._all_priors, self.data.scores)

    @one_blas_thread()
    def check_q(self, progress: bool | Progress = True) -> "QCheck":
        """Test every cell of Q against the data, and suggest a revision that a refit confirms.

        The result has ``.table`` (the changes), ``.q`` (the revised matrix) and ``.evidence``.
        """
        from irtmagic.api.q_check import check_q

        with progress_bar(progress) as bar:
            return check_q(self, self._model, bar)

    def _understood(self) -> tuple[str, dict[str, str], list[str], list[Table]]:
        spec, model, count = self.spec, self._model, len(self.traits)
        name, equation = _equation(model)
        sizes = zip(self.traits, spec.matrix.sum(axis=0), strict=True)
        facts = {
            "Model": equation,
            "Q-matrix": ", ".join(
                f"{trait} ({size} item{'s' * int(size > 1)})" for trait, size in sizes
            ),
            "Traits": _correlation_assumption(spec),
            "Priors": self._prior_fact(model.priors),
        }
        estimates, errors = self._by_item(self._estimates), self._by_item(self._errors)
        slopes = [f"a_{trait}" for trait in np.array(self.traits)[~model.switching]]
        shown = estimates.dropna(axis=1, how="all")
        caption = self._caption("Items") + "; blank where Q is 0" * (not spec.matrix.all())
        tables = [Table(caption, shown, errors, tuple(slopes))]
        if spec.correlated:
            correlations, spread = (
                pd.DataFrame(values["correlation"].T, self.traits, self.traits)
                for values in (self._estimates, self._errors)
            )
            correlations = correlations.dropna(how="all").dropna(axis=1, how="all")
            tables += [Table(self._caption("Correlations"), correlations, spread)] * (
                not correlations.empty
            )
        return f"{name} model, {count} trait{'s' * (count > 1)}", facts, self._notes(), tables

    @cached_property
    def _why_open(self) -> str | None:
        return why_undetermined(self._model, self.solution.patterns)

    def _notes(self) -> list[str]:
        spec = self.spec
        notes = [
            f"{listing(spec.traits[t] for t in group)} have the same items, so their labels can "
            "switch: their own slopes and scores are not shown. MDISC, b and the criteria hold."
            for group in spec.exchangeable
        ]
        if not notes and self.method == "nuts" and (reason := self._why_open):
            notes.append(f"The priors, and not only the data, decide some estimates: {reason}.")
        return [*notes, *spec.notes]


def _equation(model: QModel) -> tuple[str, str]:
    """The model's name, and its equation."""
    family, many = model.form.family, model.traits > 1
    predictor = "Σ q·a·θ" if many else "a·θ"
    predictor = f"m({predictor})" if any(model.form.k) else predictor
    if model.steps.shape[1] == 1:
        name = family.upper() if family in ("1pl", "3pl") else "2PL"
        name = f"M{name}-Q" if many else name
        top = "c + (1 − c)" if family == "3pl" else "1"
        lines = [f"P(correct) = {top} / (1 + exp(−({predictor} − b)))"]
    elif model.graded:
        name, lines = "Graded response", [f"P(x or more) = 1 / (1 + exp(−({predictor} − b[x])))"]
    else:
        name = "Partial credit" if model.tied else "Generalised partial credit"
        lines = [f"log(P(x) / P(x − 1)) = {predictor} − b[x]"]
        lines += ["Binary items have a lower asymptote c"] * (family == "3pl")
    lines += ["All items of a trait have the same slope a"] * model.tied
    if k := max(model.form.k):
        lines.append(f"m(z) = z + m2·z² + ..., a rising polynomial of degree {2 * k + 1} at most")
    return name, "\n".join(lines)


def _correlation_assumption(spec: QSpec) -> str:
    count, pairs = len(spec.traits), spec.correlated
    if count == 1:
        return "θ ~ Normal(0, 1)"
    if not pairs:
        return "θ ~ Normal(0, 1), independent ('correlate: all' lets them correlate)"
    if len(pairs) == count * (count - 1) // 2:
        return "θ ~ Normal(0, 1), all correlated"
    named = ", ".join(f"{spec.traits[i]} with {spec.traits[j]}" for i, j in pairs)
    return f"θ ~ Normal(0, 1); correlated: {named}; otherwise independent"
