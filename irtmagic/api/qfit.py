"""The result of fitting a Q-matrix model."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.errors import listing
from irtmagic.estimators.admissible import why_unidentified
from irtmagic.models.qmodel import PAPER_PRIORS, QModel
from irtmagic.report.display import Table
from irtmagic.spec import QSpec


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
        columns |= {name: values[name] for name in ("MDISC", "MDIFF")}
        return pd.DataFrame(columns, pd.Index(self.data.items, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """By item: ``a_<trait>`` (0 where Q is), ``b``, ``MDISC`` and ``MDIFF``.

        Ordered items also have their steps ``b1``, ``b2``, ..., of which ``b`` is the mean.
        """
        estimates = self._estimates
        return self._by_item(estimates | {"a": np.where(self.spec.matrix, estimates["a"], 0)})

    @property
    def correlation(self) -> pd.DataFrame:
        table = super().correlation
        for first, second in self.spec.correlated:
            estimate = self._estimates["correlation"][first, second]
            table.iloc[first, second] = table.iloc[second, first] = estimate
        return table

    @property
    def model(self) -> Callable[..., None]:
        from irtmagic.models.programs import q_program

        return q_program(self._model, PAPER_PRIORS | self.spec.priors, self.data.scores)

    def _understood(self) -> tuple[str, dict[str, str], list[str], list[Table]]:
        spec, model, count = self.spec, self._model, len(self.traits)
        binary = model.steps.shape[1] == 1
        composite = "a·θ" if count == 1 else "Σ q·a·θ"
        equation = (
            f"P(correct) = 1 / (1 + exp(−({composite} − b)))"
            if binary
            else f"log(P(c) / P(c − 1)) = {composite} − bc, for each step c"
        )
        priors = [
            f"{name} ~ {prior}"
            for name, prior in model.priors.items()
            if name != "correlation" or spec.correlated
        ]
        sizes = zip(self.traits, spec.matrix.sum(axis=0), strict=True)
        facts = {
            "Model": equation,
            "Q-matrix": ", ".join(
                f"{trait} ({size} item{'s' * int(size > 1)})" for trait, size in sizes
            ),
            "Traits": _correlation_assumption(spec),
            "Priors": ", ".join(priors) or "None",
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
        name = ("2PL" if count == 1 else "M2PL-Q") if binary else "Generalised partial credit"
        return f"{name} model, {count} trait{'s' * (count > 1)}", facts, self._notes(), tables

    def _notes(self) -> list[str]:
        spec = self.spec
        notes = [
            f"{listing(spec.traits[t] for t in group)} have the same items, so their labels can "
            "switch: their own slopes and scores are not shown. MDISC, b and the criteria hold."
            for group in spec.exchangeable
        ]
        if not notes and self.method == "nuts" and (reason := why_unidentified(spec)):
            notes.append(f"The priors, and not only the data, decide some estimates: {reason}.")
        return [*notes, *spec.notes]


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
