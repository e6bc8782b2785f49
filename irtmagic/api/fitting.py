"""The two fit functions. Each reads its own kind of spec, and hands on to `running`."""

import os
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.bank import ItemBank
from irtmagic.api.fit import Fit
from irtmagic.api.fitted import with_progress_bar
from irtmagic.api.fixed_items import (
    fixed_bank,
)
from irtmagic.api.grouping import GroupOptions
from irtmagic.api.options import check_reading, choice, flag, known_theta
from irtmagic.api.reading import opened, read_model, regressed_on
from irtmagic.api.running import CacheLike, ItemOptions, StartLike, plan_of, run_fit
from irtmagic.data import (
    DataLike,
    ItemsLike,
    ReadingOptions,
    read_responses,
)
from irtmagic.data.covariates import CovariatesLike
from irtmagic.data.design import GroupLike
from irtmagic.errors import SpecError
from irtmagic.estimation import starts
from irtmagic.integration.patterns import Patterns
from irtmagic.model.model import FMP, QMATRIX
from irtmagic.progress import Progress
from irtmagic.spec import (
    CorrelatedLike,
    FamilyLike,
    KLike,
    PriorsLike,
    QMatrixLike,
    QSpec,
    fmp_spec,
)
from irtmagic.spec.priors import is_paper

type Asymptotes = Literal["lower", "upper", "both"]


class FitOptions(ReadingOptions, total=False):
    """The keywords that both fit functions take, and that both widgets pass on to them."""

    family: FamilyLike
    asymptotes: Asymptotes | None
    priors: PriorsLike
    start: StartLike | None
    fixed: ItemBank | Fit | None
    covariates: CovariatesLike | None
    distribution: Literal["normal", "flexible"]
    one_population: bool
    draws: int | None
    chains: int
    seed: int
    cache: CacheLike
    progress: bool | Progress


@with_progress_bar
def fit_qmatrix(
    data: DataLike,
    q: QMatrixLike | os.PathLike[str] = None,
    *,
    method: Literal["nuts", "ml"] = "nuts",
    family: FamilyLike = None,
    correlated: CorrelatedLike = None,
    add_global: bool = False,
    bifactor: bool = False,
    k: KLike = 0,
    max_k: int = 2,
    criterion: Literal["bic", "aic"] = "bic",
    asymptotes: Asymptotes | None = None,
    priors: PriorsLike = None,
    settings: str | None = None,
    start: StartLike | None = None,
    fixed: ItemBank | Fit | None = None,
    group: GroupLike | None = None,
    anchors: ItemsLike | None = None,
    reference: str | float | None = None,
    weights: GroupLike | None = None,
    cluster: GroupLike | None = None,
    covariates: CovariatesLike | None = None,
    distribution: Literal["normal", "flexible"] = "normal",
    one_population: bool = False,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
    cache: CacheLike = False,
    progress: bool | Progress = True,
    **reading: Unpack[ReadingOptions],
) -> Fit:
    """Fit a model in which a Q-matrix says which items measure which traits: M2PL-Q and its kin.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    q : str, DataFrame, array, dict or path, optional
        Which items measure which traits: the body of a ``%%qmatrix`` cell, a 0/1 table by item
        and trait, ``"one"`` (the default) or ``"full 3"``.
    method : {"nuts", "ml"}
        Bayesian sampling, or marginal maximum likelihood (the posterior mode, given `priors`).
    family : str or dict by item, optional
        "1pl", "2pl", "3pl", "4pl", "gpcm", "graded", "rating" or "nominal", or several, as in
        ``{"E1-E10": "3pl", "E11-E28": "2pl"}``. By default the 2PL for binary items and the
        generalised partial credit model for others. With "dina", "dino", "additive" or "lcdm" the
        traits are skills that a person has or lacks; see `SkillFit`.
    correlated : bool or list of pairs of traits, optional
        By default as `q` says, which in the paper's forms is independent.
    add_global, bifactor : bool
        Add a trait that every item measures; `bifactor` also checks that each has one other.
    k : int, list, dict by item or "auto"
        Above 0, each item's composite of the traits goes through a rising polynomial of degree
        2k + 1 whose slope at zero is 1. The limit is 5. "auto" chooses each item's k from the data.
    max_k : int
        The highest k that ``k="auto"`` tries.
    criterion : {"bic", "aic"}
        What ``k="auto"`` chooses by. AIC gives more items a k above 0, and often overfits them in
        the tails.
    asymptotes : {"lower", "upper", "both"}, optional
        Which asymptotes of binary items to estimate, besides those of their family.
    priors : dict, str or "paper", optional
        For ``a``, ``b``, ``correlation`` and the others, or by item as ``a[E1-E5]``: text or
        NumPyro distributions. The defaults follow the data's scale; ``"paper"`` gives the paper's
        ``a ~ HalfNormal(1)`` and ``b ~ Normal(0, 1)``.
    settings : str, optional
        Priors, ``correlate:``, ``requires:`` and item lines, for a `q` that is not text.
    start : Fit, Calibration or ItemBank, optional
        Start values, matched by item and trait. It must have every item.
    fixed : ItemBank or Fit, optional
        Its items keep their values and their coding. The other items, and these persons' mean and
        SD, are estimated on its scale; see `Fit.groups`.
    group : str, Series or array, optional
        Each person's group: a column's name, a Series by ID, or a value for each row. Every group
        gets its own distribution of the traits; see `Fit.groups`.
    anchors : str or list of str, optional
        The items that are equal in all groups: all by default, names and ranges, or "none".
    reference : str or number, optional
        The group whose traits have means 0 and SDs 1. By default the first, in sorted order.
    weights, cluster : str, Series or array, optional
        The persons' sampling weights, and the units in which they were sampled, such as schools;
        given as `group` is. Standard errors allow for both. They need method "ml".
    covariates : list of str, or DataFrame, optional
        What the traits' means depend on: names of columns, or a table by ID. Text and categorical
        columns become indicators, and ``"a:b"`` is a product; see `Fit.regression`.
    distribution : {"normal", "flexible"}
        "flexible" estimates the shape of one trait, such as a skewed one, with mean 0 and SD 1.
    one_population : bool
        Take the persons as one population, whichever forms they took. Otherwise forms whose persons
        differ in ability become groups, and forms that nothing links are refused.
    draws : int, optional
        Draws a chain. By default, until R-hat <= 1.01 and bulk ESS >= 400, or 10,000.
    chains : int
        The number of NUTS chains.
    seed : int
        The seed of the sampler, and the default one of the diagnostics.
    cache : bool or path
        Keep the result in this folder (``.irtmagic-cache`` if True), and reuse it while the data,
        the model, the options and irtmagic's version stay the same.
    progress : bool
        Whether to show a progress bar.
    **reading
        Options of `read_responses`, such as ``key``, ``missing`` and ``reverse``.

    Returns
    -------
    Fit
        The estimates, with methods for scores, plots and diagnostics.

    References
    ----------
    da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.

    Examples
    --------
    >>> fit = irt.fit_qmatrix(ecpe.responses, ecpe.q, correlated=True)
    >>> rasch = irt.fit_qmatrix(ecpe.responses, family="1pl", method="ml")
    """
    check_reading(reading, fit_qmatrix)
    method_name = choice("method", method, ("nuts", "ml"))
    plan = plan_of(method_name, draws, chains, seed, one_population, criterion)
    groups = GroupOptions(
        group, anchors, reference, weights, cluster, covariates, distribution, data
    )
    if isinstance(q, QSpec):  # a keyword replaces what an earlier fit's spec says
        replaced = {"family": family is not None, "k": not np.array_equal(k, 0)}
        q = replace(q, modifiers=tuple(m for m in q.modifiers if not replaced.get(m.kind)))
    table, coding = opened(data, dict(reading), [*groups.columns, *regressed_on(q, settings)])
    bank, table = fixed_bank(fixed, table, coding)
    responses, spec = read_model(
        table,
        q,
        coding,
        correlated=correlated,
        add_global=flag("add_global", add_global),
        bifactor=flag("bifactor", bifactor),
        priors=priors,
        settings=settings,
    )
    given = fmp_spec(k, list(responses.coding["items"]))
    degrees: dict[str, Any] = dict(zip(given.items, given.k, strict=True))
    degrees |= {item: m.value for m in spec.modifiers if m.kind == "k" for item in m.items}
    items = ItemOptions(
        [degrees[item] for item in spec.items], max_k, family, asymptotes, start, bank
    )
    of_traits = {
        "correlated=": correlated is not None,
        "add_global=": add_global,
        "bifactor=": bifactor,
    }
    of_traits["priors='paper'"] = is_paper(priors)
    return run_fit(responses, spec, QMATRIX, items, groups, plan, cache, progress, of_traits)


@with_progress_bar
def fit_fmp(
    data: DataLike,
    k: KLike = 0,
    *,
    method: Literal["ml", "fixed", "nuts"] = "ml",
    family: FamilyLike = None,
    priors: PriorsLike = None,
    text: str | None = None,
    max_k: int = 2,
    criterion: Literal["bic", "aic"] = "bic",
    asymptotes: Asymptotes | None = None,
    theta: ArrayLike | pd.Series | None = None,
    start: StartLike | None = None,
    fixed: ItemBank | Fit | None = None,
    group: GroupLike | None = None,
    anchors: ItemsLike | None = None,
    reference: str | float | None = None,
    weights: GroupLike | None = None,
    cluster: GroupLike | None = None,
    covariates: CovariatesLike | None = None,
    distribution: Literal["normal", "flexible"] = "normal",
    one_population: bool = False,
    draws: int | None = None,
    chains: int = 2,
    seed: int = 0,
    cache: CacheLike = False,
    progress: bool | Progress = True,
    **reading: Unpack[ReadingOptions],
) -> Fit:
    """Fit one trait, with items whose predictor is a rising polynomial of degree 2k + 1.

    This is the filtered monotonic polynomial (FMP) model.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item; binary and ordered items may be mixed.
    k : int, list, dict by item or "auto"
        0 is the 2PL or the generalised partial credit model. The limit is 5. "auto" chooses each
        item's k from the data.
    method : {"ml", "fixed", "nuts"}
        Marginal maximum likelihood, fixed effects on `theta`, or Bayesian sampling. With `priors`
        the first two give the posterior mode. Giving `theta` implies "fixed".
    family : str or dict by item, optional
        "1pl", "2pl", "3pl", "4pl", "gpcm", "graded", "rating" or "nominal", or several, as in
        ``{"E1-E10": "3pl", "E11-E28": "2pl"}``. By default the 2PL for binary items and the
        generalised partial credit model for others.
    priors : dict, str or "paper", optional
        For ``xi``, ``omega``, ``alpha``, ``tau``, ``c`` and ``d``, as text or NumPyro
        distributions. The defaults follow the data's scale; ``"paper"`` gives the flexmet guide's.
    text : str, optional
        The body of a ``%%fmp`` cell.
    max_k : int
        The highest k that ``k="auto"`` tries.
    criterion : {"bic", "aic"}
        What ``k="auto"`` chooses by. AIC gives more items a k above 0, and often overfits them in
        the tails.
    asymptotes : {"lower", "upper", "both"}, optional
        Which asymptotes of binary items to estimate. A prior on ``c`` or ``d`` implies it.
    theta : array or Series by person, optional
        The fixed effects, on about a standard scale; by default `surrogates`.
    start : Fit, Calibration or ItemBank, optional
        Start values, matched by item. It must have every item.
    fixed : ItemBank or Fit, optional
        Its items keep their values and their coding. The other items, and these persons' mean and
        SD, are estimated on its scale; see `Fit.groups`.
    group : str, Series or array, optional
        Each person's group: a column's name, a Series by ID, or a value for each row. Every group
        gets its own distribution of the traits; see `Fit.groups`.
    anchors : str or list of str, optional
        The items that are equal in all groups: all by default, names and ranges, or "none".
    reference : str or number, optional
        The group whose traits have means 0 and SDs 1. By default the first, in sorted order.
    weights, cluster : str, Series or array, optional
        The persons' sampling weights, and the units in which they were sampled, such as schools;
        given as `group` is. Standard errors allow for both. They need method "ml".
    covariates : list of str, or DataFrame, optional
        What the traits' means depend on: names of columns, or a table by ID. Text and categorical
        columns become indicators, and ``"a:b"`` is a product; see `Fit.regression`.
    distribution : {"normal", "flexible"}
        "flexible" estimates the shape of one trait, such as a skewed one, with mean 0 and SD 1.
    one_population : bool
        Take the persons as one population, whichever forms they took. Otherwise forms whose persons
        differ in ability become groups, and forms that nothing links are refused.
    draws : int, optional
        Draws a chain. By default, until R-hat <= 1.01 and bulk ESS >= 400, or 10,000.
    chains : int
        The number of NUTS chains.
    seed : int
        The seed of the sampler, and the default one of the diagnostics.
    cache : bool or path
        Keep the result in this folder (``.irtmagic-cache`` if True), and reuse it while the data,
        the model, the options and irtmagic's version stay the same.
    progress : bool
        Whether to show a progress bar.
    **reading
        Options of `read_responses`, such as ``key``, ``missing`` and ``reverse``.

    Returns
    -------
    Fit
        The estimates, with methods for scores, plots and diagnostics.

    References
    ----------
    Feuerstahler, doi:10.3390/psych3030031.

    Examples
    --------
    >>> fit = irt.fit_fmp(ecpe.responses, k="auto")
    >>> fit.k
    """
    check_reading(reading, fit_fmp)
    method_name = choice("method", method, ("ml", "fixed", "nuts"))
    plan = plan_of(method_name, draws, chains, seed, one_population, criterion)
    groups = GroupOptions(
        group, anchors, reference, weights, cluster, covariates, distribution, data
    )
    if theta is not None and plan.method == "nuts":
        raise SpecError("theta is for method 'fixed'; NUTS integrates over the persons' traits.")
    table, coding = opened(data, dict(reading), groups.columns)
    bank, table = fixed_bank(fixed, table, coding)
    responses = read_responses(table, **coding)
    if theta is not None:
        plan = plan._replace(theta=known_theta(theta, responses))
    columns = list(responses.coding["items"])
    given = fmp_spec(k, columns, priors=priors, text=text).without(responses.dropped)
    one_trait = np.ones((len(given.items), 1))
    spec = QSpec(given.items, ("theta",), one_trait, (), given.priors, (), given.modifiers)
    items = ItemOptions(given.k, max_k, family, asymptotes, start, bank)
    return run_fit(responses, spec, FMP, items, groups, plan, cache, progress)


def surrogates(data: DataLike, **reading: Unpack[ReadingOptions]) -> pd.Series:
    """Compute stand-ins for theta: each person's normal score on the first principal component.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    **reading
        Options of `read_responses`.

    Returns
    -------
    Series
        By person, the values that ``fit_fmp(method="fixed")`` takes as known by default.

    Examples
    --------
    >>> irt.surrogates(ecpe.responses).describe()
    """
    check_reading(reading, surrogates)
    responses = read_responses(data, **reading)
    values = starts.surrogates(Patterns(responses.scores, responses.categories))
    return pd.Series(values, responses.index, name="theta")
