"""What both fit functions do once they have read their spec: build the model, and fit it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.fit import Fit
from irtmagic.api.fixed_items import (
    as_in_bank,
    metric_of,
    require_effect,
    usual_family,
    with_fixed,
)
from irtmagic.api.grouping import GroupOptions, design_of, grouped
from irtmagic.api.options import choice, flag, sampling, whole
from irtmagic.api.skill_fit import fit_of
from irtmagic.data import (
    Responses,
)
from irtmagic.errors import SpecError
from irtmagic.estimation.fitting import Plan, fit_model
from irtmagic.estimation.given_start import Start
from irtmagic.estimation.solution import Solution
from irtmagic.model.build import build_model
from irtmagic.model.metric import THETA
from irtmagic.model.model import Model, Notation
from irtmagic.model.skills import SkillModel, not_for_skills
from irtmagic.progress import Progress
from irtmagic.report.progress import progress_bar
from irtmagic.scoring.calibration import Calibration
from irtmagic.spec import (
    MAX_K,
    FamilyLike,
    Modifier,
    QSpec,
    family_modifiers,
)
from irtmagic.storage.cache import cached
from irtmagic.threads import one_blas_thread

type StartLike = Fit | Calibration | ItemBank
type CacheLike = bool | str | os.PathLike[str]

ASYMPTOTES = {"none": "", "lower": "c", "upper": "d", "both": "cd"}


class ItemOptions(NamedTuple):
    """The options of a fit function that say what the items are."""

    k: Sequence[Any]  # None where it is to be chosen
    max_k: int
    family: FamilyLike
    asymptotes: str | None
    start: StartLike | None
    bank: ItemBank | None  # of the fixed items


def plan_of(
    method: str, draws: int | None, chains: int, seed: int, one_population: bool, criterion: str
) -> Plan:
    return Plan(
        method,
        *sampling(draws, chains, seed),
        flag("one_population", one_population),
        criterion=choice("criterion", criterion, ("aic", "bic")),
    )


@one_blas_thread()
def run_fit(
    responses: Responses,
    spec: QSpec,
    notation: Notation,
    items: ItemOptions,
    groups: GroupOptions,
    plan: Plan,
    cache: CacheLike,
    progress: bool | Progress,
    of_traits: Mapping[str, bool] = MappingProxyType({}),
) -> Fit:
    """`of_traits` says which options were given that only suit continuous traits."""
    most = whole("max_k", items.max_k, 0, MAX_K)
    if None in items.k:
        plan = plan._replace(open_items=np.array([k is None for k in items.k]))
    by_item, family = families_of(items.family, responses)
    asymptotes = ASYMPTOTES[choice("asymptotes", items.asymptotes or "none", list(ASYMPTOTES))]
    degrees = [most if k is None else k for k in items.k]
    if bank := items.bank:
        require_effect(bank, spec, degrees, by_item)
        spec, of_bank = as_in_bank(spec, bank)
        by_item, family = (*by_item, *of_bank), family or usual_family(bank)
    model, responses = build_model(spec, responses, notation, degrees, by_item, family, asymptotes)
    if isinstance(model, SkillModel):
        _refuse_trait_options(of_traits, model.spec, items, groups)
    if bank:
        model = with_fixed(model, bank)
    plan = plan._replace(design=design_of(responses, groups, plan))
    model, patterns = grouped(model, responses, groups, plan)
    if items.start is not None:
        plan = plan._replace(start=_start(items.start, model))

    def solution() -> Solution:
        with progress_bar(progress) as bar:
            return fit_model(model, patterns, plan, bar)

    found = cached(cache, solution, responses, patterns, model, plan)
    return fit_of(responses, replace(found, design=plan.design), metric_of(bank) if bank else THETA)


def _refuse_trait_options(
    given: Mapping[str, bool], spec: QSpec, items: ItemOptions, groups: GroupOptions
) -> None:
    if groups.covariates is not None or spec.regressions:
        raise not_for_skills("a regression on covariates", "To compare persons, use group=.")
    if given.get("correlated="):
        raise not_for_skills("correlated=", "Skills are free to correlate, so leave it out.")
    given = {**given, "start=": items.start is not None, "fixed=": bool(items.bank)}
    given |= {"k": None in items.k, "distribution=": groups.distribution != "normal"}
    for name in filter(given.get, given):
        raise not_for_skills(name)


def families_of(
    family: FamilyLike, responses: Responses
) -> tuple[tuple[Modifier, ...], str | None]:
    """The families given by item, and the one given for all items."""
    if isinstance(family, Mapping | pd.Series):
        return family_modifiers(dict(family), list(responses.coding["items"])), None
    return (), family


def _start(start: StartLike, model: Model) -> Start:
    if isinstance(start, ItemBank):  # on its own metric
        start = start._flat
    calibration = getattr(start, "calibration", start)
    if not isinstance(calibration, Calibration):
        raise SpecError("start must be an ItemBank or a fit; see ItemBank.from_bmat.")
    if isinstance(calibration.estimates.model, SkillModel):
        raise SpecError("a skill model has no slopes from which to start. Leave out start=.")
    return Start.of(calibration.estimates, model)
