"""What a recovery study found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from irtmagic.api.options import choice
from irtmagic.errors import SpecError, alternatives
from irtmagic.report.shown import Shown
from irtmagic.studies.statistics import (
    CONDITION,
    STATISTICS,
    by_parameter,
    by_single_parameter,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Statistic = Literal["rmse", "bias", "avrb", "correlation", "coverage"]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Shown):
    """The result of `recovery_study`. A condition is a true model, a size and a fitted Q-matrix.

    Attributes
    ----------
    fits : DataFrame
        By condition and replicate: ``converged``, ``seconds`` and any ``problem``.
    records : DataFrame
        What `estimates` is made from.
    shows_switching : bool
        See `raw`.
    """

    fits: pd.DataFrame
    records: pd.DataFrame
    shows_switching: bool = False

    @classmethod
    def of(cls, results: Mapping[tuple[str, int, str, int], pd.DataFrame]) -> "Study":
        """Collect the fits' tables into a study. This is the last step of `recovery_study`.

        Parameters
        ----------
        results : dict of DataFrame
            Each fit's table, by model, persons, fitted Q-matrix and replicate. Its ``attrs``
            become a row of `fits`.

        Returns
        -------
        Study
            The study of those fits.
        """
        names = [*CONDITION, "replicate"]
        index = pd.MultiIndex.from_tuples(results, names=names)
        fits = pd.DataFrame([table.attrs for table in results.values()], index)
        records = pd.concat(results, names=names).reset_index(names).reset_index(drop=True)
        records.attrs = {}
        return cls(fits, records)

    @property
    def raw(self) -> "Study":
        """This study, with traits that can switch labels summarised from the draws as they came.

        Those figures average over the labellings, so they estimate no trait. They are what a
        sampler's summary table would show.
        """
        return replace(self, shows_switching=True)

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each fit and single parameter: its true value, estimate and 95% interval."""
        table = self.records.copy()
        if not self.shows_switching:
            table.loc[table["switching"], ["estimate", "lower", "upper"]] = np.nan
        return table

    @property
    def parameters(self) -> pd.DataFrame:
        """By single parameter, over the replicates: mean estimate, RMSE, bias, AVRB, coverage."""
        return by_single_parameter(self.estimates)

    def where(
        self,
        model: str | Sequence[str] | None = None,
        persons: int | Sequence[int] | None = None,
        fitted: str | Sequence[str] | None = None,
    ) -> "Study":
        """Select some of the study's conditions.

        Parameters
        ----------
        model : str or list of str, optional
            The names of the true models to keep; by default all.
        persons : int or list of int, optional
            The sample sizes to keep; by default all.
        fitted : str or list of str, optional
            The names of the fitted Q-matrices to keep; by default all.

        Returns
        -------
        Study
            The part of the study with these conditions.

        Examples
        --------
        >>> study = irt.recovery_study(irt.simulate("one", items=10), [250, 500], 2, method="ml")
        >>> study.where(persons=500).table()
        """
        fits, records = self.fits, self.records
        for name, values in zip(CONDITION, (model, persons, fitted), strict=True):
            if values is not None:
                values, present = np.ravel(values).tolist(), fits.index.unique(name)
                if not values or not set(values) <= set(present):
                    raise SpecError(f"in this study, {name} is among {alternatives(present)}.")
                fits = fits[fits.index.isin(values, name)]
                records = records[records[name].isin(values)]
        return replace(self, fits=fits, records=records)

    def table(self, *statistics: Statistic, of: str | Sequence[str] = ("a", "b")) -> pd.DataFrame:
        """Average the statistics by condition, as in Tables 2 and 3 of the M2PL-Q paper.

        Parameters
        ----------
        *statistics : {"rmse", "bias", "avrb", "correlation", "coverage"}
            By default the RMSE and the correlation. AVRB is the absolute value of relative bias,
            and coverage the share of 95% intervals that hold the true value.
        of : str or list
            The parameters: "a", "b", "c", "MDISC", "correlation", "theta", or one such as "a_F1".

        Returns
        -------
        DataFrame
            A row for each condition, and a column for each statistic and parameter.

        Examples
        --------
        >>> study = irt.recovery_study(irt.simulate("one", items=10), [250, 500], 2, method="ml")
        >>> study.table("rmse", "bias", of="b")
        """
        chosen = [choice("statistic", name, STATISTICS) for name in statistics]
        estimates = self._of(of)
        columns = [chosen or ["rmse", "correlation"], estimates["parameter"].unique()]
        rows = self.fits.index.droplevel("replicate").unique()
        table = by_parameter(estimates).unstack().reindex(rows)
        table = table.reindex(columns=pd.MultiIndex.from_product(columns))
        return table.droplevel([name for name in CONDITION if name not in self._varying])

    def plot(
        self, kind: Literal["avrb", "discrimination", "difficulty", "persons"] = "avrb"
    ) -> "Figure":
        """Draw how well the parameters were recovered, as in Figures 1 to 4 of the M2PL-Q paper.

        Parameters
        ----------
        kind : {"avrb", "discrimination", "difficulty", "persons"}
            The absolute relative bias, the slopes beside their true values (for one true model),
            estimated against true b, or the sizes of the errors in theta.

        Returns
        -------
        matplotlib.figure.Figure
            The plot.

        Examples
        --------
        >>> study = irt.recovery_study(irt.simulate("one", items=10), [250, 500], 2, method="ml")
        >>> study.plot("difficulty")
        """
        from irtmagic.studies import plots

        kind = choice("kind", kind, list(plots.KINDS))
        if kind == "discrimination" and len(models := self.fits.index.unique("model")) > 1:
            raise SpecError(f"this plot is for one true model: use .where(model='{models[0]}').")
        return plots.KINDS[kind](self.estimates, self._varying)

    @property
    def _varying(self) -> list[str]:
        """What tells the conditions apart."""
        return [name for name in CONDITION if len(self.fits.index.unique(name)) > 1] or ["persons"]

    def _of(self, kinds: str | Sequence[str]) -> pd.DataFrame:
        estimates, chosen = self.estimates, []
        present = list(estimates["parameter"].unique())
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            found = [name for name in present if kind in (name, name.partition("_")[0])]
            if not found:
                raise SpecError(
                    f"this study has no parameter '{kind}'; it has {alternatives(present)}."
                )
            chosen += found
        parts = [estimates[estimates["parameter"] == name] for name in dict.fromkeys(chosen)]
        return pd.concat(parts)

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        fits, notes = self.fits, []
        if not fits["converged"].all():
            notes.append("Whatever the others estimated is included; see .fits.")
        if self.records["switching"].any():
            fate = "averaged over their labellings" if self.shows_switching else "blank; see .raw"
            notes.append(f"Traits with the same items can switch labels, and are {fate}.")
        headline = f"Recovery study: {fits['converged'].sum():,} of {len(fits):,} fits converged"
        return headline, " ".join(notes), self.table("rmse", of=["a", "b", "MDISC", "theta"])
