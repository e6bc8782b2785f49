"""Item parameters that were saved without anyone's responses."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from irtmagic.analysis.summary import Statistics
from irtmagic.api.fit import Fit
from irtmagic.api.person_table import new_person_table
from irtmagic.errors import DataError
from irtmagic.report import estimation
from irtmagic.report.display import Display, Displayed
from irtmagic.report.export import export_table

if TYPE_CHECKING:
    from irtmagic.api.bank import ItemBank


class Calibration(Displayed):
    """What is left of a fit without its persons: the estimates, and the means to score others."""

    def __init__(
        self,
        fit: Fit,
        statistics: Statistics,
        scoring_draws: int,
        persons: int,
        item_criteria: Sequence[pd.DataFrame] = (),
    ) -> None:
        self._fit, self._draws, self._persons = fit, scoring_draws, persons
        # These cannot be found again without the data.
        vars(fit).update(_statistics=statistics, _item_criteria=list(item_criteria))

    @property
    def items(self) -> pd.DataFrame:
        return self._fit.items

    @property
    def correlation(self) -> pd.DataFrame:
        return self._fit.correlation

    @property
    def bank(self) -> "ItemBank":
        return self._fit.bank

    @property
    def converged(self) -> bool:
        return self._fit.converged

    def summary(self) -> pd.DataFrame:
        return self._fit.summary()

    def scores(self, new_data: Any = None, **reading: Any) -> pd.DataFrame:
        """Score persons exactly as `Fit.scores` would."""
        if new_data is None:
            raise DataError("this file was saved without its responses. Give the data to score.")
        return new_person_table(self._fit.solution, self._fit.data, self._draws, new_data, reading)

    def export_scores(self, path: str | PathLike[str], new_data: Any, **reading: Any) -> None:
        """Write `scores` to a .csv or .xlsx file."""
        export_table(path, lambda: self.scores(new_data, **reading))

    def _display(self) -> Display:
        fit = self._fit
        title, facts, notes, tables = fit._understood()
        facts = {
            "Data": f"Calibrated on {self._persons:,} persons, who are not in this file"
        } | facts
        facts |= estimation.facts(fit.solution.result, bool(fit.solution.model.priors), fit.seed)
        problems = estimation.problems(fit.solution.result, fit.data.items)
        return Display(title, problems, facts, notes, tables)
