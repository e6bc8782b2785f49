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
from irtmagic.api.saving.archive import read_archive, read_header, write_archive
from irtmagic.api.saving.calibration import Calibration
from irtmagic.api.saving.records import Record, data_from, data_record, fit_from, fit_record
from irtmagic.errors import DataError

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
