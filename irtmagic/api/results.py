"""What a fit tells of its items, with or without its persons."""

from os import PathLike
from typing import Unpack

import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.data import Coding, DataLike, ScoringOptions
from irtmagic.errors import SpecError
from irtmagic.estimation.results import Sample
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics
from irtmagic.model.arrays import Values
from irtmagic.model.reporting import by_entry
from irtmagic.report import description, estimation
from irtmagic.report.display import Display, Displayed
from irtmagic.report.export import export_table


class Results(Displayed):
    """The part of `Fit` that a file saved without responses has too."""

    solution: Solution

    @property
    def _statistics(self) -> Statistics:
        raise NotImplementedError

    @property
    def _item_criteria(self) -> pd.DataFrame | None:
        raise NotImplementedError

    def scores(
        self, new_data: DataLike | None = None, **reading: Unpack[ScoringOptions]
    ) -> pd.DataFrame:
        raise NotImplementedError

    @property
    def method(self) -> str:
        """How the items were estimated: ``nuts``, ``ml`` or ``fixed``."""
        return self.solution.method

    @property
    def converged(self) -> bool:
        """Whether the numbers can be relied on. If not, the display says why."""
        return self.solution.result.converged

    @property
    def bank(self) -> ItemBank:
        """The items of a one-trait fit, for curves, scoring and linking."""
        return ItemBank.of_items(self.solution.items, self.solution.model)

    def summary(self) -> pd.DataFrame:
        """List the estimated parameters, each with its uncertainty.

        Returns
        -------
        DataFrame
            A row for each parameter, with its ``estimate`` and a 95% interval from ``lower`` to
            ``upper``. NUTS gives the HPD interval, the posterior ``sd``, ESS and R-hat. The other
            methods give the Wald interval and the standard error ``se``.

        Examples
        --------
        >>> fit.summary()
        """
        return by_entry(self.solution.model, self._statistics).dropna(subset="estimate")

    def export_scores(
        self,
        path: str | PathLike[str],
        new_data: DataLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> None:
        """Write `scores` to a .csv or .xlsx file, in which IDs and names stay text.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if it is such a table of scores.
        new_data : path, DataFrame or array, optional
            Other persons' answers, coded as the fitted ones were. By default, the fitted persons.
        **reading
            Options for reading `new_data`, as for `scores`.

        Examples
        --------
        >>> fit.export_scores("scores.xlsx")
        """
        export_table(path, lambda: self.scores(new_data, **reading))

    def _sample(self, wanted: str) -> Sample:
        if not isinstance(self.solution.result, Sample):
            raise SpecError(f"{wanted} need draws from the posterior. Fit with method 'nuts'.")
        return self.solution.result

    @property
    def _errors(self) -> Values:
        return self._statistics["sd" if self.method == "nuts" else "se"]

    def _described(self, coding: Coding, data: str) -> Display:
        """The display, given a line about the `data`."""
        solution, model = self.solution, self.solution.model
        facts = {"Data": data} | description.assumptions(solution)
        return Display(
            description.title(model),
            estimation.problems(solution.result, model.spec.items),
            facts | estimation.facts(solution.result, model.penalised, solution.seed),
            description.notes(solution, coding),
            description.tables(solution, coding, self._errors, self._item_criteria),
        )
