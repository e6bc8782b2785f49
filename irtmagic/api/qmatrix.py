"""Fitting a Q-matrix model."""

import functools
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from irtmagic.analysis.solution import Solution
from irtmagic.api.options import OPENING, Sampling, check_reading, choice, flag, sampling
from irtmagic.api.qfit import QFit
from irtmagic.api.saving.cache import cached
from irtmagic.data import RawTable, Responses, open_table, read_responses, read_table
from irtmagic.errors import SpecError, listing
from irtmagic.estimators.admissible import require_distinct, require_size, why_undetermined
from irtmagic.estimators.direction import require_rising
from irtmagic.estimators.empirical_priors import Completed, completed
from irtmagic.estimators.forms import require_one_population
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.progress import Progress
from irtmagic.estimators.q_search import maximum, start_values
from irtmagic.estimators.results import Estimate, Sample
from irtmagic.estimators.threads import one_blas_thread
from irtmagic.models.default_priors import ASYMPTOTES
from irtmagic.models.qmodel import FAMILIES, Form, QModel
from irtmagic.report.progress import progress_bar
from irtmagic.spec import QSpec, fmp_spec, q_spec

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".xlsx",
    ".xls",
    ".ods",
    ".sav",
    ".dta",
    ".parquet",
    ".rds",
    ".rda",
    ".rdata",
)


def fit_qmatrix(
    data: Any,
    q: Any = None,
    *,
    method: str = "nuts",
    family: str | None = None,
    correlated: Any = None,
    add_global: bool = False,
    bifactor: bool = False,
    k: Any = 0,
    priors: Any = None,
    settings: str | None = None,
    one_population: bool = False,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
    cache: Any = False,
    progress: bool | Progress = True,
    **reading: Any,
) -> QFit:
    """Fit the M2PL-Q model, or its partial credit form for ordered items.

    >>> ecpe = irt.datasets.ecpe()
    >>> fit = irt.fit_qmatrix(ecpe.responses, ecpe.q, correlated=True)

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    q : str, DataFrame, array, dict or path, optional
        Which items measure which traits: the body of a ``%%qmatrix`` cell, a 0/1 table by item
        and trait, ``"one"`` (the default) or ``"full 3"``.
    method : {"nuts", "ml"}
        Bayesian sampling, or marginal maximum likelihood (the posterior mode, given `priors`).
    family : {"1pl", "2pl", "3pl", "gpcm", "graded"}, optional
        By default the 2PL for binary items and the generalised partial credit model for others.
    correlated : bool or list of pairs of traits, optional
        By default as `q` says, which in the paper's forms is independent.
    add_global, bifactor : bool
        Add a trait that every item measures; `bifactor` also checks that each has one other.
    k : int, list or dict by item
        Above 0, each item's composite of the traits is bent by a rising polynomial of degree
        2k + 1 whose slope at zero is 1.
    priors : dict, str or "paper", optional
        For ``a``, ``b``, ``correlation``, ``c``, ``alpha`` and ``tau``, as text or NumPyro
        distributions. The defaults follow the data's scale; ``"paper"`` gives the paper's
        ``a ~ HalfNormal(1)`` and ``b ~ Normal(0, 1)``.
    settings : str, optional
        Prior and ``correlate:`` lines, to go with a `q` that is not text.
    one_population : bool
        Take the persons as one population even if they took forms that nothing links, or whose
        common items show that their groups differ in ability. Such data are otherwise refused.
    draws : int, optional
        Draws a chain. By default, until R-hat <= 1.01 and bulk ESS >= 400, or 10,000.
    chains, seed : int
    cache : bool or path
        Keep the result in this folder (``.irtmagic-cache`` if True), and reuse it while the data,
        the model, the options and irtmagic's version stay the same.
    progress : bool
        Whether to show a progress bar.
    **reading
        Options of `read_responses`.

    References
    ----------
    da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.
    """
    check_reading(reading, fit_qmatrix)
    method, options = choice("method", method, ("nuts", "ml")), sampling(draws, chains, seed)
    model_options = {
        "correlated": correlated,
        "add_global": flag("add_global", add_global),
        "bifactor": flag("bifactor", bifactor),
    }
    responses, spec = read_model(
        data, q, reading, priors=priors, settings=settings, **model_options
    )
    model = q_model(responses, spec, family, k)
    one_population = flag("one_population", one_population)

    def fit() -> QFit:
        with progress_bar(progress) as bar:
            return _fit(responses, model, method, options, one_population, bar)

    return cached(cache, fit, responses, model, [method, options, one_population])


def read_model(
    data: Any, q: Any, reading: dict[str, Any], **options: Any
) -> tuple[Responses, QSpec]:
    """The responses and the spec, for the same items. The spec decides which columns are items."""
    opening = {name: value for name, value in reading.items() if name in OPENING}
    coding = {name: value for name, value in reading.items() if name not in opening}
    table = open_table(data, **opening)
    if is_path(q):
        q = read_table(q)

    @functools.cache
    def parse(columns: tuple[str, ...]) -> QSpec:
        return q_spec(q, columns, **options)

    columns = _item_columns(table, parse, q is None or isinstance(q, str | Mapping))
    if columns is None:
        table, coding = open_table(read_responses(table, **coding)), {}
    spec = parse(columns or table.columns)
    responses = read_responses(table, items=spec.items, **coding)
    return responses, spec.without(responses.dropped)


def is_path(q: Any) -> bool:
    if isinstance(q, str) and "\n" not in q:
        return os.path.isfile(q) or q.rpartition("!")[0 if "!" in q else 2].lower().endswith(
            TABLE_SUFFIXES
        )
    return isinstance(q, os.PathLike)


def _item_columns(
    table: RawTable, parse: Callable[[tuple[str, ...]], QSpec], worded: bool
) -> tuple[str, ...] | None:
    """The columns among which a spec counts; None if the reader must judge which are items.

    A position, a range or "all" never takes in an age or a group: only a name can.
    Only a `worded` spec can say "all".
    """

    def items(columns: tuple[str, ...]) -> tuple[str, ...] | None:
        with suppress(SpecError):
            return parse(columns).items
        return None

    likely = table.likely_items
    possible = tuple(name for name in table.columns if name in {*likely, *table.doubtful})
    surest = items(likely)
    if surest is None:
        return possible if items(possible) else table.columns
    offered = "(any other column)"
    takes_all = worded and offered in (items((*likely, offered)) or ())
    return None if takes_all or (table.doubtful and items(possible) != surest) else likely


def q_model(responses: Responses, spec: QSpec, family: str | None = None, k: Any = 0) -> QModel:
    """The model to fit, with only the user's priors."""
    ordered = np.array(responses.items)[responses.categories > 2]
    family = choice("family", family or ("gpcm" if ordered.size else "2pl"), FAMILIES)
    if (family == "2pl" and ordered.size) or (family == "3pl" and ordered.size == len(spec.items)):
        raise SpecError(
            f"family '{family}' is for binary items, and there are more than two categories "
            f"in {listing(ordered)}. Use family 'gpcm' or 'graded', or score them 0 and 1 first."
        )
    degrees = fmp_spec(k, list(responses.coding["items"])).without(responses.dropped).k
    if None in degrees:
        raise SpecError("k='auto' is for %fmp. With a Q-matrix, give k as a number.")
    form = Form(family, tuple(each or 0 for each in degrees))
    width = round(float(np.clip(5 / np.sqrt(len(responses.scores)), 0.1, 0.7)), 1)  # a slope's SD
    model = QModel(spec, responses.categories, {}, form, width)
    for name in spec.priors.keys() - {*model.parameters, "correlation"}:
        needs = "family '3pl'" if name == "c" else "k above 0"
        raise SpecError(f"there is a prior on {name}, which only a model with {needs} has.")
    return model.with_priors({n: spec.priors[n] for n in model.parameters if n in spec.priors})


@one_blas_thread()
def _fit(
    responses: Responses,
    model: QModel,
    method: str,
    options: Sampling,
    one_population: bool,
    progress: Progress,
) -> QFit:
    spec, tick = model.spec, progress.tick
    require_size(model)
    patterns = Patterns(responses.scores, responses.categories)
    require_distinct(spec.items, patterns)
    if not one_population:
        require_one_population(spec.items, spec.matrix, patterns)
    if method == "ml" and (reason := why_undetermined(model, patterns)):
        raise SpecError(
            f"maximum likelihood cannot identify this model: {reason}. Method 'nuts' can fit it, "
            "since priors settle what the data leave open."
        )
    progress.stage("finding the mode")
    positive = model.support("a")[0] >= 0 if "a" in model.priors else method == "nuts"
    if positive or model.tied:
        remedy = "" if model.tied else "; or allow negative slopes with the prior a ~ Normal(0, 1)"
        require_rising(spec.items, spec.matrix, patterns, tick, not spec.correlated, remedy)

    def start(found: Completed[QModel]) -> np.ndarray:
        first = found.estimates if positive else None  # whose slopes are positive too
        guess = first and (first["a"], first["b"])
        return start_values(found.model, patterns, tick, guess or None, thorough=method == "ml")

    result: Estimate | Sample
    if method == "nuts":
        from irtmagic.estimators.nuts import sample_posterior

        found = completed(model, patterns, tick)
        result = sample_posterior(
            found.model, patterns, start(found), progress=progress, **options._asdict()
        )
    else:
        found = completed(model, patterns, tick, ASYMPTOTES)
        result = maximum(found.model, patterns, start(found), tick)
        if result.runaway and "a" not in model.priors:  # there is no finite maximum
            found = completed(model, patterns, tick, signed=True)
            result = maximum(found.model, patterns, start(found), tick)
    return QFit(responses, Solution(found.model, patterns, result), options.seed, found.from_data)
