"""One fit of one replicate, set beside the truth."""

import hashlib
import pickle
import time
import zlib
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.fitting import fit_qmatrix
from irtmagic.errors import DataError
from irtmagic.estimation.summary import PROBABILITY
from irtmagic.integration.groups import pooled
from irtmagic.model.rotation import Procrustes, standardized
from irtmagic.scoring.eap import several_trait_scores
from irtmagic.spec import QSpec
from irtmagic.studies.simulation import Simulation
from irtmagic.threads import one_blas_thread
from irtmagic.version import __version__

ESTIMATES = ["estimate", "lower", "upper"]
RAW_DRAWS = 200  # enough to visit every labelling of the traits many times


@dataclass(frozen=True, eq=False)
class Replicate:
    """All that decides one fit, so that it gives the same numbers wherever and whenever it runs."""

    truth: Simulation
    persons: int
    number: int
    new_persons: bool
    seed: int
    fitted: QSpec
    options: dict[str, Any]

    def seeds(self, number: int) -> np.random.SeedSequence:
        design = zlib.crc32(self.truth.spec.matrix.tobytes())
        return np.random.SeedSequence(self.seed, spawn_key=(design, self.persons, number))

    @property
    def fingerprint(self) -> str:
        """A name that no replicate of another design, or of another version, can have."""
        truth, digest = self.truth, hashlib.sha256()
        custom = [prior.custom for prior in self.fitted.priors.values() if prior.custom is not None]
        settings = __version__, self.persons, self.number, self.new_persons, self.seed
        true = str(truth.spec), truth.spec.items, truth.family, list(truth.items)
        models = true, str(self.fitted), sorted(self.options.items())
        digest.update(repr((settings, models)).encode())
        for array in truth.items, truth.correlation, truth.theta:
            digest.update(np.asarray(array, dtype=float).tobytes())
        digest.update(pickle.dumps(custom) if custom else b"")  # their text hides their arguments
        return digest.hexdigest()[:32]

    def run(self) -> pd.DataFrame:
        """A row for each parameter; ``attrs`` tell how the fit went."""
        # Number 0 makes up any persons that the truth lacks, the same for every replicate.
        sample = self.truth.replicate(self.seeds(0), self.persons)
        seeds = self.seeds(self.number)
        sample = sample.replicate(seeds, new_persons=self.new_persons)
        table, start = self._true_values(sample), time.perf_counter()
        try:
            seed = int(seeds.generate_state(1)[0])
            fit = fit_qmatrix(
                sample.responses, self.fitted, seed=seed, progress=False, **self.options
            )
        except DataError as error:  # such as an item that fell with its trait by chance
            seconds, problem = time.perf_counter() - start, str(error)
            table[ESTIMATES] = np.nan
        else:
            seconds, problem = time.perf_counter() - start, "" if fit.converged else "not converged"
            if fit.solution.model.rotation:
                fit, table["switching"] = _towards_truth(fit, sample), False
            table[ESTIMATES] = _estimates(fit, sample).reindex(table.index)
            table.loc[table["fixed"], ESTIMATES] = 0.0
        table = table.drop(columns="fixed").reset_index(drop=True)
        table.attrs = {"converged": not problem, "seconds": seconds, "problem": problem}
        return table

    def _true_values(self, sample: Simulation) -> pd.DataFrame:
        """What is to be recovered, under the names that the fit gives it."""
        fitted, items = self.fitted, sample.items.loc[list(self.fitted.items)]
        counterpart = _counterparts(sample.spec, fitted)
        switching = {fitted.traits[d] for group in fitted.exchangeable for d in group}
        blocks = []

        def add(
            parameter: str, true: pd.Series, names: list[str], *traits: str, fixed: Any
        ) -> None:
            columns = {"parameter": parameter, "of": true.index.astype(str), "true": true.array}
            flags = {"switching": bool(switching.intersection(traits)), "fixed": fixed}
            blocks.append(pd.DataFrame(columns | flags, names))

        for trait, own in counterpart.items():
            free = fitted.frame[own] == 1
            true = items[f"a_{trait}"][free | (sample.q[trait][items.index] == 1)]
            names = [f"a[{item}, {own}]" for item in true.index]
            add(f"a_{trait}", true, names, own, fixed=~free[true.index].to_numpy())
        for name in items.columns.intersection(["b", "MDISC", "c"]):
            add(name, items[name], [f"{name}[{item}]" for item in items.index], fixed=False)
        for first, second in combinations(counterpart, 2):
            pair = sorted(fitted.traits.index(counterpart[trait]) for trait in (first, second))
            true, free = sample.correlation.at[first, second], tuple(pair) in fitted.correlated
            if true or free:
                both = [fitted.traits[d] for d in pair]
                names, true = [f"correlation[{', '.join(both)}]"], {f"{first}*{second}": true}
                add("correlation", pd.Series(true), names, *both, fixed=not free)
        for trait, own in counterpart.items():
            names = [f"theta[{person}, {own}]" for person in range(self.persons)]
            true = sample.theta[trait].reset_index(drop=True)
            add(f"theta_{trait}", true, names, own, fixed=False)
        return pd.concat(blocks)


def _counterparts(true: QSpec, fitted: QSpec) -> dict[str, str]:
    """The fitted trait for each true one: that of its name or, if no names agree, of its place."""
    named = {trait: trait for trait in true.traits if trait in fitted.traits}
    return named or dict(zip(true.traits, fitted.traits, strict=False))


def _towards_truth(fit: Fit, sample: Simulation) -> Fit:
    """A full Q's fit, rotated to the true loadings: no data could tell which rotation is true."""
    model, names = fit.solution.model, [f"a_{trait}" for trait in sample.spec.traits]
    slopes = sample.items.loc[list(model.spec.items), names].fillna(0).to_numpy()
    factor = np.linalg.cholesky(sample.correlation)
    true = pd.DataFrame(
        standardized(slopes @ factor) @ np.linalg.inv(factor), None, sample.spec.traits
    )
    counterpart = _counterparts(sample.spec, model.spec)
    loadings = (
        true[list(counterpart)]
        .rename(columns=counterpart)
        .reindex(columns=fit.traits, fill_value=0)
    )
    rotation = Procrustes(loadings=loadings.to_numpy(), oblique=bool(model.spec.correlated))
    return replace(fit, solution=replace(fit.solution, model=replace(model, rotation=rotation)))


@one_blas_thread()
def _estimates(fit: Fit, sample: Simulation) -> pd.DataFrame:
    """Estimates and intervals by name, with those of traits that switch labels taken as drawn."""
    parts = [fit.summary()[ESTIMATES]]
    if fit.solution.model.exchangeable:
        parts += _as_drawn(fit)
    else:
        scores = fit.scores()
        for trait in fit.traits:
            values = scores[[trait, f"{trait}_lower", f"{trait}_upper"]].to_numpy()
            parts.append(_rows("theta", range(len(scores)), trait, values))
    table = pd.concat(parts)
    # With a category that nobody chose, an item's steps are not those of the true model.
    short = sample.responses.nunique() < sample.categories
    unlike = table.index.isin([f"b[{item}]" for item in short.index[short]])
    return table[~table.index.duplicated() & ~unlike]


def _as_drawn(fit: Fit) -> list[pd.DataFrame]:
    from arviz_stats.base import array_stats

    solution, parts = fit.solution, []
    for name, rows in ("a", fit.data.items), ("correlation", fit.traits):
        if name in fit.draws:
            draws = np.concatenate(fit.draws[name])
            ends = array_stats.hdi(draws, PROBABILITY, axis=0)
            values = np.dstack([draws.mean(axis=0), ends])
            parts += [_rows(name, rows, t, values[:, d]) for d, t in enumerate(fit.traits)]
    items, factors = solution.estimates.draws(RAW_DRAWS)
    scores = several_trait_scores(list(items), factors, pooled(solution.patterns))
    values = np.dstack([scores.score, scores.lower, scores.upper])[solution.patterns.of_person]
    persons = range(len(values))
    return parts + [_rows("theta", persons, t, values[:, d]) for d, t in enumerate(fit.traits)]


def _rows(name: str, rows: Any, trait: str, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, [f"{name}[{row}, {trait}]" for row in rows], ESTIMATES)
