"""Fitting a Q-matrix model."""

import os
from contextlib import suppress
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from irtmagic.analysis.solution import Solution
from irtmagic.api.options import Sampling, check_reading, choice, sampling
from irtmagic.api.qfit import QFit
from irtmagic.data import Responses, open_table, read_responses, read_table
from irtmagic.errors import SpecError, listing
from irtmagic.estimators.admissible import require_rising, require_size, why_unidentified
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.mode import find_mode, rough_mode
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.progress import Progress
from irtmagic.estimators.starts import start_values
from irtmagic.estimators.threads import one_blas_thread
from irtmagic.models.qmodel import PAPER_PRIORS, QModel
from irtmagic.report.progress import progress_bar
from irtmagic.spec import QSpec, q_spec

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".sav", ".dta", ".parquet")


def fit_qmatrix(
    data: Any,
    q: Any = None,
    *,
    method: str = "nuts",
    family: str | None = None,
    correlated: Any = None,
    add_global: bool = False,
    bifactor: bool = False,
    priors: Any = None,
    settings: str | None = None,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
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
    family : {"2pl", "gpcm"}, optional
        By default the data decide.
    correlated : bool or list of pairs of traits, optional
        By default as `q` says, which in the paper's forms is independent.
    add_global, bifactor : bool
        Add a trait that every item measures; `bifactor` also checks that each has one other.
    priors : dict, optional
        For ``a``, ``b`` and ``correlation``, as text or NumPyro distributions. NUTS defaults to
        the paper's ``HalfNormal(1)`` and ``Normal(0, 1)``, and to ``LKJ(1)``.
    settings : str, optional
        Prior and ``correlate:`` lines, to go with a `q` that is not text.
    draws : int, optional
        Draws a chain. By default, until R-hat <= 1.01 and bulk ESS >= 400, or 10,000.
    chains, seed : int
    progress : bool
        Whether to show a progress bar.
    **reading
        Options of `read_responses`.

    References
    ----------
    da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.
    """
    check_reading(reading, list(signature(fit_qmatrix).parameters))
    method, options = choice("method", method, ("nuts", "ml")), sampling(draws, chains, seed)
    model_options = {"correlated": correlated, "add_global": add_global, "bifactor": bifactor}
    responses, spec = read_model(
        data, q, reading, priors=priors, settings=settings, **model_options
    )
    if family is not None and choice("family", family, ("2pl", "gpcm")) == "2pl":
        _require_binary(responses)
    with progress_bar(progress) as bar:
        return fit_spec(responses, spec, method, options, bar)


def read_model(
    data: Any, q: Any, reading: dict[str, Any], **options: Any
) -> tuple[Responses, QSpec]:
    """The responses and the spec, for the same items. The spec decides which columns are items."""
    opening = {name: value for name, value in reading.items() if name in ("id", "long", "items")}
    coding = {name: value for name, value in reading.items() if name not in opening}
    table = open_table(data, **opening)
    if _is_path(q):
        q = read_table(q)
    parse = partial(q_spec, q, **options)
    if len(table.likely_items) < len(table.columns) and _leaves_items_open(
        parse, table.columns, table.likely_items
    ):
        responses = read_responses(table, **coding)
        table, coding = open_table(responses), {}
    spec = parse(table.columns)
    responses = read_responses(table, items=spec.items, **coding)
    return responses, spec.without(responses.dropped)


def _is_path(q: Any) -> bool:
    if isinstance(q, str) and "\n" not in q:
        return os.path.isfile(q) or q.rpartition("!")[0 if "!" in q else 2].lower().endswith(
            TABLE_SUFFIXES
        )
    return isinstance(q, os.PathLike)


def _leaves_items_open(parse: Any, columns: tuple[str, ...], likely: tuple[str, ...]) -> bool:
    """Whether the spec means "the items", which an ID or an age must not be taken for.

    That is so if it takes in any column that it is offered, or fits the likely items only.
    """
    offered = "(any other column)"
    with suppress(SpecError):
        return offered in parse((*columns, offered)).items
    with suppress(SpecError):
        return bool(parse(likely))
    return False


def _require_binary(responses: Responses) -> None:
    ordered = np.array(responses.items)[responses.categories > 2]
    if ordered.size:
        raise SpecError(
            f"this family is for right-or-wrong items, and there are more than two categories in "
            f"{listing(ordered)}. Use family 'gpcm', or score them 0 and 1 first."
        )


@one_blas_thread()
def fit_spec(
    responses: Responses, spec: QSpec, method: str, options: Sampling, progress: Progress
) -> QFit:
    """Fit `spec` to `responses` of the same items."""
    patterns = Patterns(responses.scores, responses.categories)
    priors = PAPER_PRIORS | spec.priors if method == "nuts" else spec.priors
    bend = round(float(np.clip(5 / np.sqrt(patterns.persons), 0.1, 0.7)), 1)  # about a slope's SD
    model = QModel(spec, responses.categories, priors, bend)
    require_size(model)
    if model.support("a")[0] >= 0:
        remedy = "; or allow negative slopes with the prior a ~ Normal(0, 1)"
        require_rising(spec.items, spec.matrix, patterns, not spec.correlated, remedy)
    if method == "ml" and (reason := why_unidentified(spec)):
        raise SpecError(
            f"maximum likelihood cannot identify this model: {reason}. Method 'nuts' can fit it, "
            "since priors settle what the data leave open."
        )
    start = start_values(model, patterns)
    if method == "ml":
        progress.stage("maximising the likelihood")
        chain = ChainRule(model)
        start = rough_mode(chain, patterns, start, progress.tick)
        estimate = find_mode(chain, patterns, start, progress.tick)
        return QFit(responses, Solution(model, patterns, estimate))
    from irtmagic.estimators.nuts import sample_posterior

    sample = sample_posterior(model, patterns, start, progress=progress, **options._asdict())
    return QFit(responses, Solution(model, patterns, sample), options.seed)
