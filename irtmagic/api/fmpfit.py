"""The result of fitting filtered monotonic polynomial items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, cast

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.options import whole
from irtmagic.errors import SpecError
from irtmagic.estimation.polynomial_search import Alternatives, Search, State
from irtmagic.estimation.separable import KnownTraits
from irtmagic.threads import one_blas_thread
from irtmagic.model.fmpmodel import FmpModel
from irtmagic.report.display import Table
from irtmagic.spec import MAX_K


@dataclass(frozen=True, eq=False, repr=False)
class FmpFit(Fit):
    """A fit of the FMP model."""

    chosen_by: str = ""  # the criterion, if k was chosen from the data
    selection: np.ndarray | None = None  # the log-likelihoods (item, k) that it was chosen on

    @property
    def _model(self) -> FmpModel:
        return cast(FmpModel, self.solution.model)

    @property
    def _theta(self) -> np.ndarray | None:
        return getattr(self.solution.result, "theta", None)

    @property
    def k(self) -> pd.Series:
        """Each item's k."""
        return pd.Series(self._model.k.copy(), pd.Index(self.data.items, name="item"), name="k")

    def _by_item(self, values: Mapping[str, np.ndarray]) -> pd.DataFrame:
        columns = {}
        for name, array in values.items():
            if array.ndim == 1:
                columns[name] = array
            else:
                columns |= {f"{name}{number}": part for number, part in enumerate(array.T, 1)}
        return pd.DataFrame(columns, pd.Index(self.data.items, name="item"))

    @property
    def items(self) -> pd.DataFrame:
        """By item: ``k``, the intercepts ``xi1``..., the coefficients ``b1``..., and asymptotes.

        A fixed-effects fit also has each item's ``log_likelihood``, ``AIC`` and ``BIC``.
        """
        neutral = {"b": 0, "c": 0, "d": 1}
        table = self._by_item(
            {n: np.nan_to_num(v, nan=neutral.get(n, np.nan)) for n, v in self._estimates.items()}
        )
        return pd.concat([self.k, table, *self._item_criteria], axis=1)

    @cached_property
    def _item_criteria(self) -> list[pd.DataFrame]:
        if self._theta is None:
            return []
        values, _ = KnownTraits(self.solution.patterns, self._theta).by_item(self.solution.items)
        return [self._criteria_table(values[:, None], self._model.k[:, None]).droplevel("k")]

    def _criteria_table(self, values: np.ndarray, k: np.ndarray) -> pd.DataFrame:
        """AIC and BIC for log-likelihoods (item, alternative) that belong to these `k`."""
        model, patterns = self._model, self.solution.patterns
        own = self._theta is not None
        present = model.free.sum(axis=1, keepdims=True) if own else model.size
        parameters = present + 2 * (k - model.k[:, None])
        persons = patterns.totals.sum(axis=0)[:, None] if own else patterns.persons
        columns = {"log_likelihood": values, "AIC": 2 * parameters - 2 * values}
        columns["BIC"] = np.log(persons) * parameters - 2 * values
        rows = np.repeat(self.data.items, values.shape[1]), np.broadcast_to(k, values.shape).ravel()
        index = pd.MultiIndex.from_arrays(rows, names=["item", "k"])
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index)

    @one_blas_thread()
    def alternatives(self, max_k: int) -> Alternatives:
        """Every item refitted at every k, with the other items as they are."""
        most = max(whole("max_k", max_k, 0, MAX_K), self._model.k.max())
        coordinates = getattr(self.solution.result, "mode", self.solution.result.coordinates)
        state = State(self._model, self._model.split(coordinates)[0])
        return Search(self.solution.patterns, self._theta, lambda: None).alternatives(state, most)

    def evidence(self, max_k: int | None = None) -> pd.DataFrame:
        """The log-likelihood, AIC and BIC of each item at each k, and which k is ``chosen``.

        With fixed effects these are the item's own. Otherwise they are the whole model's when
        that item is refitted and the others stay. By default k goes as far as ``k="auto"`` looked,
        or to 2.
        """
        values = self.selection if max_k is None else None
        if values is None:
            values = self.alternatives(2 if max_k is None else max_k).values
            values = values + (self.log_likelihood if self._theta is None else 0)
        k = np.arange(values.shape[1])
        table = self._criteria_table(values, k)
        return table.assign(chosen=(k == self._model.k[:, None]).ravel())

    @property
    def model(self) -> Callable[..., None]:
        from irtmagic.model.program import fmp_program

        return fmp_program(self._model, self._all_priors, self.data.scores)

    def check_q(self) -> NoReturn:
        raise SpecError("an FMP fit has one trait and no Q-matrix. See .evidence() for its k.")

    def _understood(self) -> tuple[str, dict[str, str], list[str], list[Table]]:
        model = self._model
        if model.steps.shape[1] > 1:
            equation = "log(P(x) / P(x − 1)) = ξ[x] + m(θ)"
        else:
            bounds = "c + (d − c)" if model.asymptotes else "1"
            equation = f"P(correct) = {bounds} / (1 + exp(−(ξ + m(θ))))"
        counts = self.k.value_counts().sort_index()
        shares = ", ".join(f"k = {k} for {n} item{'s' * (n > 1)}" for k, n in counts.items())
        used = [n for n in model.priors if model.k.any() or n not in ("alpha", "tau")]
        facts = {
            "Model": f"{equation}\nm(θ) = b1·θ + b2·θ² + ..., a rising polynomial of degree 2k + 1",
            "Degrees": shares
            + f"; chosen by {self.chosen_by} (see .evidence())" * bool(self.chosen_by),
            "Traits": "θ ~ Normal(0, 1)"
            + " for the fit's figures below and for scores" * (self._theta is not None),
            "Priors": self._prior_fact(used),
        }
        shown = pd.concat([self.k, self._by_item(self._estimates), *self._item_criteria], axis=1)
        table = Table(self._caption("Items"), shown, self._by_item(self._errors), ("b1",))
        return "Filtered monotonic polynomial model", facts, [], [table]
