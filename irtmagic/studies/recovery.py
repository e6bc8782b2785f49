"""Running a parameter recovery study."""

import os
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from irtmagic.api.options import choice, sampling, whole
from irtmagic.atomic import replacing
from irtmagic.data import limits
from irtmagic.errors import SpecError
from irtmagic.model.families import SKILL_FAMILIES
from irtmagic.model.skills import not_for_skills
from irtmagic.progress import Progress
from irtmagic.report.progress import progress_bar
from irtmagic.spec import FamilyLike, KLike, PriorsLike, QMatrixLike
from irtmagic.studies.replicates import Replicate
from irtmagic.studies.result import Study
from irtmagic.studies.simulation import Simulation, SkillSimulation, simulate
from irtmagic.studies.simulation_inputs import spec_without_data

MOST_REPLICATES = 100_000

Key = tuple[str, int, str, int]  # model, persons, fitted, replicate


def recovery_study(
    models: Simulation | QMatrixLike | os.PathLike[str] | Mapping[str, Simulation | QMatrixLike],
    persons: int | Sequence[int] | np.ndarray | None = None,
    replicates: int = 10,
    *,
    fitted: QMatrixLike | os.PathLike[str] | Mapping[str, QMatrixLike] = None,
    new_persons: bool = False,
    method: Literal["nuts", "ml"] = "nuts",
    family: FamilyLike = None,
    k: KLike = 0,
    priors: PriorsLike = None,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
    executor: Executor | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> Study:
    """Simulate, fit and compare with the truth, for each model and sample size.

    Parameters
    ----------
    models : Simulation or Q-matrix table, or a dict of them by name
        The truth. A Q-matrix is given to `simulate`, with `seed`.
    persons : int or list, optional
        The sample sizes; by default each simulation's own.
    replicates : int
        How many data sets for each model and size.
    fitted : Q-matrix, or a dict of them by name, optional
        What to fit to each data set, in place of the true model. Traits are matched with the true
        ones by name or, if no names agree, by place.
    new_persons : bool
        Draw the persons again for each replicate. The paper keeps them, and draws responses only.
    method, family, k, priors, draws, chains
        As for `fit_qmatrix`, except that `family` is by default the true one.
    seed : int
        A replicate's data depend on this, its model, its size and its number, and on nothing else.
    executor : concurrent.futures.Executor, optional
        Where the fits run, such as Dask's ``client.get_executor()``; by default here, one by one.
    folder : path, optional
        Where each finished fit is kept, so that running the study again does only what is left.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Study
        Every fit's estimates beside the truth. Its ``table`` and ``plot`` summarise them.

    References
    ----------
    da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.

    Examples
    --------
    >>> study = irt.recovery_study(irt.simulate(ecpe.q), [500, 1000], replicates=2, method="ml")
    >>> study.table("rmse", "coverage")
    """
    draws, chains, seed = sampling(draws, chains, seed)
    method = choice("method", method, ("nuts", "ml"))
    k = dict(cast(Mapping, k)) if hasattr(k, "keys") else k
    shared = {"method": method, "k": np.asarray(k).tolist(), "draws": draws, "chains": chains}
    numbers = range(1, whole("replicates", replicates, 1, MOST_REPLICATES) + 1)
    if not (executor is None or isinstance(executor, Executor)):
        raise SpecError(
            "executor is a concurrent.futures.Executor; for Dask, client.get_executor()."
        )
    jobs: dict[Key, Replicate] = {}
    for model, given in _named(models, "model").items():
        truth = given if isinstance(given, Simulation) else simulate(given, seed=seed)
        if isinstance(truth, SkillSimulation) or str(family).lower() in SKILL_FAMILIES:
            raise not_for_skills("recovery_study", "Fit each of the simulation's .replicate(seed).")
        options = shared | {"family": family or truth.family}
        sizes = np.ravel(len(truth.theta) if persons is None else persons).tolist()
        for name, q in _named(truth.spec if fitted is None else fitted, "fitted").items():
            spec = spec_without_data(q, truth.spec.items, priors=priors)
            for size, number in product(sizes, numbers):
                size = whole("persons", size, 10, limits.PERSONS)
                job = Replicate(truth, size, number, bool(new_persons), seed, spec, options)
                jobs[model, size, "true" if fitted is None else name, number] = job
    if not jobs:
        raise SpecError("a study needs at least one model, one sample size and one Q to fit.")
    with progress_bar(progress) as bar:
        results = _results(jobs, executor, None if folder is None else Path(folder), bar)
    return Study.of({key: results[key] for key in jobs})


def _named(given: Any, name: str) -> dict[str, Any]:
    return {str(k): v for k, v in given.items()} if isinstance(given, Mapping) else {name: given}


def _results(
    jobs: dict[Key, Replicate], executor: Executor | None, folder: Path | None, bar: Progress
) -> dict[Key, pd.DataFrame]:
    paths = {}
    if folder is not None:
        folder = folder.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        paths = {key: folder / f"{job.fingerprint}.parquet" for key, job in jobs.items()}
    results = {key: pd.read_parquet(path) for key, path in paths.items() if path.exists()}
    left = {key: job for key, job in jobs.items() if key not in results}
    bar.stage("fitting the replicates", len(left))
    with closing(_finished(left, executor)) as finished:
        for key, result in finished:
            results[key] = result
            if paths:
                with replacing(paths[key], None) as draft:
                    result.to_parquet(draft)
            bar.advance(1)
    return results


def _finished(
    jobs: dict[Key, Replicate], executor: Executor | None
) -> Generator[tuple[Key, pd.DataFrame]]:
    if executor is None:
        yield from ((key, job.run()) for key, job in jobs.items())
        return
    futures = {executor.submit(Replicate.run, job): key for key, job in jobs.items()}
    try:
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:  # after an error or an interrupt, the executor must not go on with the rest
        for future in futures:
            future.cancel()
