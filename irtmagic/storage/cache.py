"""Keeping results, so that running a notebook again does not sample again."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from irtmagic.data import Responses
from irtmagic.errors import SpecError
from irtmagic.estimation.design import Design
from irtmagic.estimation.fitting import Plan
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import AnyPatterns, covariates_of, group_of
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.storage.archive import DAMAGE, read_archive, write_archive
from irtmagic.storage.records import VERSION, model_record, solution_from, solution_record
from irtmagic.version import __version__

FOLDER = ".irtmagic-cache"


def cached(
    cache: bool | str | os.PathLike[str] | None,
    fit: Callable[[], Solution],
    data: Responses,
    patterns: AnyPatterns,
    model: Model,
    plan: Plan,
) -> Solution:
    """Call `fit`, unless the folder `cache` has its result. The responses are not stored."""
    if cache is None or cache is False:
        return fit()
    if cache is not True and not isinstance(cache, str | os.PathLike):
        raise SpecError(f"cache must be True or a folder, not {cache!r}.")
    folder = Path(FOLDER if cache is True else cache).expanduser()
    key = [__version__, VERSION, data.items, data.scores, model_record(model), plan]
    key += [group_of(patterns), patterns.counts, covariates_of(patterns)]
    path = folder / f"{hashlib.sha256(json.dumps(key, default=_digest).encode()).hexdigest()}.zip"
    with suppress(OSError, *DAMAGE):
        return solution_from(read_archive(path), data, patterns)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()  # better to fail now than after the fit
    except OSError as error:
        raise SpecError(f"cannot use '{folder}' as the cache: {error.strerror}.") from None
    result = fit()
    write_archive(path, solution_record(result), kind=None)  # a damaged entry is replaced
    return result


def _digest(value: np.ndarray | Items | Design) -> list[Any]:
    if isinstance(value, Design):
        return [value.weights, value.clusters]
    array = value.packed() if isinstance(value, Items) else value
    return [array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest()]
