"""Saving and loading fits."""

import os
import zlib
from zipfile import BadZipFile
import numpy as np
from irtmagic import __version__
from irtmagic.api.fit import Fit
from irtmagic.api.fmpfit import FmpFit
from irtmagic.api.options import flag
from irtmagic.api.person_table import scoring_draws
from irtmagic.storage.archive import read_archive, read_header, write_archive
from irtmagic.storage.records import Record, data_from, data_record, fit_from, fit_record
from irtmagic.errors import DataError
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any
import pandas as pd
from irtmagic.estimation.summary import Statistics
from irtmagic.api.fit import Fit
from irtmagic.api.person_table import new_person_table
from irtmagic.errors import DataError
from irtmagic.report import estimation
from irtmagic.report.display import Display, Displayed
from irtmagic.report.export import export_table

FORMAT = "irtmagic fit"
VERSION = 1
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError)


def save(fit: Fit, path: str | os.PathLike[str], responses: bool) -> None:
    record: Record = fit_record(fit) | {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
    }
    if flag("responses", responses):
        record["data"] = data_record(fit.data)
    else:
        record["data"] = {"coding": fit.data.coding}
        record["calibration"] = {
            "statistics": fit._statistics,
            "scoring_draws": scoring_draws(fit.solution),
            "persons": fit.solution.patterns.persons,
        }
        if isinstance(fit, FmpFit) and fit.method == "fixed":
            record["calibration"]["item_criteria"] = fit._item_criteria
            record["result"]["theta"] = np.zeros(0)
    write_archive(path, record)


def load(path: str | os.PathLike[str]) -> Fit | Calibration:
    """Open a file that `Fit.save` wrote. Nothing in it is run as code."""
    try:
        header = read_header(path)
        if header["format"] != FORMAT:
            raise KeyError("format")
        if header["version"] <= VERSION:
            record = read_archive(path)
            fit = fit_from(record, data_from(record["data"]))
            return Calibration(fit, **record["calibration"]) if "calibration" in record else fit
    except OSError as error:
        raise DataError(f"cannot open '{path}': {error.strerror or error}.") from None
    except DAMAGE as error:
        raise DataError(
            f"'{path}' is not a fit that irtmagic saved, or it is damaged or cut short. Copy it "
            "again, or refit and save."
        ) from error
    raise DataError(
        f"'{path}' was saved by a newer irtmagic ({header.get('written_by')}) than this one "
        f"({__version__}). Upgrade irtmagic to open it."
    )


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
