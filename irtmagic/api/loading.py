"""Opening a saved fit or bank."""

import os
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.fit import Fit
from irtmagic.api.results import Results
from irtmagic.api.skill_fit import fit_of
from irtmagic.api.skill_results import SkillResults
from irtmagic.errors import DataError
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics
from irtmagic.model.metric import Metric
from irtmagic.model.skills import SkillModel
from irtmagic.report.display import Display
from irtmagic.scoring.calibration import Calibration
from irtmagic.scoring.mastery import SkillCalibration
from irtmagic.storage.archive import DAMAGE, read_archive, read_header
from irtmagic.storage.migration import upgraded
from irtmagic.storage.records import FORMAT, VERSION, data_from, sampling_from, solution_from
from irtmagic.storage.scoring_files import BANK_FORMAT, bank_from, metric_from
from irtmagic.version import __version__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedCalibration(Calibration, Results):
    """A calibration, with what its fit found that cannot be found again without the persons."""

    solution: Solution
    persons: int
    statistics: Statistics
    item_criteria: pd.DataFrame | None
    sampling: str = ""

    @property
    def calibration(self) -> Calibration:
        """This object, as `Fit.calibration` would give it."""
        return self

    def _on(self, metric: Metric) -> Self:
        return replace(self, metric=metric)

    @property
    def _statistics(self) -> Statistics:
        return self.statistics

    @property
    def _item_criteria(self) -> pd.DataFrame | None:
        return self.item_criteria

    @property
    def items(self) -> pd.DataFrame:
        """The estimates by item; see `Fit.items`."""
        return pd.concat([super().items, self.item_criteria], axis=1)

    def _display(self) -> Display:
        return self._described(
            self.coding,
            f"Calibrated on {self.persons:,} persons, who are not in this file",
            self.sampling,
        )


class SavedSkills(SkillResults, SavedCalibration, SkillCalibration):
    """The same, of a skill model."""

    @property
    def _persons(self) -> int:
        return self.persons


def load(path: str | os.PathLike[str]) -> Fit | SavedCalibration | ItemBank:
    """Open a file that `Fit.save` or `ItemBank.save` wrote. Nothing in it is run as code.

    Parameters
    ----------
    path : str or path
        The saved file.

    Returns
    -------
    Fit, Calibration or ItemBank
        What was saved. A fit saved with ``responses=False`` is a `Calibration`, which has the
        estimates and can score new persons.

    Examples
    --------
    >>> fit.save("ecpe.irt")
    >>> same = irt.load("ecpe.irt")
    """
    try:
        header = read_header(path)
        if header["format"] not in (FORMAT, BANK_FORMAT):
            raise KeyError("format")
        if header["version"] <= VERSION and header["format"] == BANK_FORMAT:
            return ItemBank(bank_from(read_archive(path)), header["maxncat"])
        if header["version"] <= VERSION:
            record = upgraded(read_archive(path))
            data = data_from(record["data"])
            patterns, design = sampling_from(record["data"], data)
            solution = replace(solution_from(record, data, patterns), design=design)
            metric = metric_from(record.get("metric"))
            if "calibration" not in record:
                return fit_of(data, solution, metric)
            kept = record["calibration"] | {"solution": solution}
            kind = SavedSkills if isinstance(solution.model, SkillModel) else SavedCalibration
            return kind(solution.estimates, data.coding, metric, **kept)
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
