"""Fitting filtered monotonic polynomial items."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtmagic.analysis.solution import Solution
from irtmagic.api.fmp_inputs import known_theta, start_items
from irtmagic.api.fmpfit import FmpFit
from irtmagic.api.options import Sampling, check_reading, choice, flag, sampling, whole
from irtmagic.api.saving.cache import cached
from irtmagic.data import Responses, read_responses
from irtmagic.errors import SpecError
from irtmagic.estimators import surrogates as stand_ins
from irtmagic.estimators.admissible import require_distinct, require_size
from irtmagic.estimators.direction import require_rising
from irtmagic.estimators.empirical_priors import completed
from irtmagic.estimators.fmp_search import Search, State
from irtmagic.estimators.forms import require_one_population
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.progress import Progress
from irtmagic.estimators.results import Estimate
from irtmagic.estimators.threads import one_blas_thread
from irtmagic.models.fmpmodel import FmpModel
from irtmagic.models.items import Items
from irtmagic.models.polynomials import degrees
from irtmagic.report.progress import progress_bar
from irtmagic.spec import MAX_K, FmpSpec, fmp_spec

ASYMPTOTES = {"none": "", "lower": "c", "upper": "d", "both": "cd"}


@one_blas_thread()
def fit_fmp(
    data: Any,
    k: Any = 0,
    *,
    method: str = "ml",
    priors: Any = None,
    text: str | None = None,
    max_k: int = 2,
    criterion: str = "bic",
    asymptotes: str | None = None,
    theta: Any = None,
    start: Any = None,
    one_population: bool = False,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
    cache: Any = False,
    progress: bool | Progress = True,
    **reading: Any,
) -> FmpFit:
    """Fit items whose predictor is a rising polynomial of degree 2k + 1.

    >>> fit = irt.fit_fmp(irt.datasets.ecpe().responses, k="auto")

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item; binary and ordered items may be mixed.
    k : int, list, dict by item or "auto"
        0 is the 2PL or the generalised partial credit model. The limit is 5.
    method : {"ml", "fixed", "nuts"}
        Marginal maximum likelihood, fixed effects on `theta`, or Bayesian sampling. With `priors`
        the first two give the posterior mode. Giving `theta` implies "fixed".
    priors : dict, str or "paper", optional
        For ``xi``, ``omega``, ``alpha``, ``tau``, ``c`` and ``d``, as text or NumPyro
        distributions. The defaults follow the data's scale; ``"paper"`` gives the flexmet guide's.
    text : str, optional
        The body of a ``%%fmp`` cell.
    max_k : int
    criterion : {"bic", "aic"}
        How far ``k="auto"`` looks, and what it goes by. AIC bends more items, and often
        overfits them in the tails.
    asymptotes : {"lower", "upper", "both"}, optional
        Which asymptotes of binary items to estimate. A prior on ``c`` or ``d`` implies it.
    theta : array or Series by person, optional
        The fixed effects, on about a standard scale; by default `surrogates`.
    start : ItemBank or Fit, optional
        Start values, by item name.
    one_population, draws, chains, seed, cache, progress, **reading
        As for `fit_qmatrix`.

    References
    ----------
    Feuerstahler, doi:10.3390/psych3030031.
    """
    check_reading(reading, fit_fmp)
    method, options = (
        choice("method", method, ("ml", "fixed", "nuts")),
        sampling(draws, chains, seed),
    )
    criterion, most = (
        choice("criterion", criterion, ("aic", "bic")),
        whole("max_k", max_k, 0, MAX_K),
    )
    if theta is not None and method == "nuts":
        raise SpecError("theta is for method 'fixed'; NUTS integrates over the persons' traits.")
    responses = read_responses(data, **reading)
    columns = list(responses.coding["items"])
    spec = fmp_spec(k, columns, priors=priors, text=text).without(responses.dropped)
    model = _model(spec, responses, asymptotes)
    open_items = np.array([each is None for each in spec.k])
    fewest = 1 if theta is not None else 2 if method == "nuts" else 3
    require_size(model.with_k(np.where(open_items, most, model.k)), fewest)
    known = None if theta is None else known_theta(theta, responses)
    first = None if start is None else start_items(start, responses)
    one_population = flag("one_population", one_population) or known is not None
    plan = _Plan(method, options, open_items, most, criterion, one_population, known, first)

    def fit() -> FmpFit:
        with progress_bar(progress) as bar:
            return _fit(responses, model, plan, bar)

    settings = [*plan[:-1], None if first is None else first.packed()]
    return cached(cache, fit, responses, model, settings)


class _Plan(NamedTuple):
    method: str
    sampling: Sampling
    open_items: np.ndarray  # whose k is to be chosen
    max_k: int
    criterion: str
    one_population: bool
    theta: np.ndarray | None
    start: Items | None


def _fit(responses: Responses, model: FmpModel, plan: _Plan, progress: Progress) -> FmpFit:
    patterns, tick = Patterns(responses.scores, responses.categories), progress.tick
    q = np.ones((len(model.k), 1), dtype=bool)
    require_distinct(model.names, patterns)
    if not plan.one_population:
        require_one_population(model.names, q, patterns)
    progress.stage("fitting the items")
    require_rising(model.names, q, patterns, tick)
    theta = plan.theta
    if theta is None and plan.method == "fixed":
        theta = np.nan_to_num(stand_ins.surrogates(patterns))
    search, seed = Search(patterns, theta, tick), plan.sampling.seed
    chosen: dict[str, Any] = {}
    if plan.method != "nuts" or plan.open_items.any():
        found = completed(model, patterns, tick, model.asymptotes)
        estimate, state, chosen = _maximum(found.model, search, plan, progress)
        if estimate.runaway and "omega" not in model.priors:  # there is no finite maximum
            found = completed(model, patterns, tick)
            estimate, state, chosen = _maximum(found.model, search, plan, progress)
        if plan.method != "nuts":
            solution = Solution(state.model, patterns, estimate)
            return FmpFit(responses, solution, seed, found.from_data, **chosen)
        model = model.with_k(state.model.k)
    from irtmagic.estimators.nuts import sample_posterior

    found = completed(model, patterns, tick)
    start = _grown(found.model, search, plan.start).coordinates
    sample = sample_posterior(
        found.model, patterns, start, progress=progress, **plan.sampling._asdict()
    )
    solution = Solution(found.model, patterns, sample)
    return FmpFit(responses, solution, seed, found.from_data, **chosen)


def _grown(model: FmpModel, search: Search, start: Items | None) -> State:
    """Near the mode of `model`, from straight lines or from the user's `start`."""
    if start is None:
        return search.grown(search.lines(model), model.k)
    k = np.minimum(degrees(np.asarray(start.polynomial)) // 2, model.k)
    return search.grown(State.of(model.with_k(k), start), model.k)


def _maximum(
    model: FmpModel, search: Search, plan: _Plan, progress: Progress
) -> tuple[Estimate, State, dict[str, Any]]:
    """The mode, with k chosen where it is open, and the fields of a fit that tell of the choice."""
    state = _grown(model, search, plan.start)
    if not plan.open_items.any():
        return search.finished(state), state, {}
    progress.stage("choosing k")
    cost = 1.0 if plan.criterion == "aic" else float(np.log(search.patterns.persons)) / 2
    estimate, state, found = search.selected(state, plan.open_items, plan.max_k, cost)
    selection = found.values + (estimate.log_likelihood if search.theta is None else 0)
    return estimate, state, {"chosen_by": plan.criterion.upper(), "selection": selection}


def _model(spec: FmpSpec, responses: Responses, asymptotes: str | None) -> FmpModel:
    """The model of `spec`, with k = 0 where k is still to be chosen."""
    asked = ASYMPTOTES[choice("asymptotes", asymptotes or "none", list(ASYMPTOTES))]
    bounds = [name for name in "cd" if name in asked or name in spec.priors]
    if bounds and (responses.categories > 2).all():
        raise SpecError("asymptotes are for items scored 0 and 1, and there is no such item.")
    k = np.array([each or 0 for each in spec.k])
    return FmpModel(spec.items, k, responses.categories, spec.priors, bounds)


def surrogates(data: Any, **reading: Any) -> pd.Series:
    """Stand-ins for theta: each person's normal score on the first principal component."""
    check_reading(reading, surrogates)
    responses = read_responses(data, **reading)
    values = stand_ins.surrogates(Patterns(responses.scores, responses.categories))
    return pd.Series(values, responses.index, name="theta")
