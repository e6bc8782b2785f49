"""From a fit of skills to its plots."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtmagic.api import plots as shared
from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import choice
from irtmagic.data import ItemsLike
from irtmagic.errors import DataError, SpecError, alternatives, listing
from irtmagic.model.skill_reporting import skill_gains
from irtmagic.model.skills import not_for_skills
from irtmagic.report import plots, skill_plots
from irtmagic.threads import one_blas_thread

WITH_PERSONS = ("options", "trace", "local_dependence", "predictive_checks")


@one_blas_thread()
def plot_skills(fit: Any, kind: str | None, items: ItemsLike | None, persons: Any) -> Figure:
    kinds: dict[str, Callable[..., Figure]] = {
        "profiles": partial(_profiles, persons=persons),
        "mastery": _mastery,
        "groups": _groups,
        "items": _items,
        "q": _q,
    }
    others = shared.Q_KINDS | shared.KINDS | shared.DIAGNOSTICS
    kinds |= {name: others[name] for name in WITH_PERSONS}
    if str(kind).lower() in WITH_PERSONS and not isinstance(fit, Diagnostics):
        raise SpecError(
            f"the plot '{kind}' needs the responses, and this file was saved without them."
        )
    if str(kind).lower() in others.keys() - kinds.keys():
        raise not_for_skills(f"the plot '{kind}'", f"Its plots are {alternatives(kinds)}.")
    kind = choice("kind", kind or "profiles", list(kinds))
    if persons is not None and kind != "profiles":
        raise SpecError("persons= is for the plot 'profiles'.")
    return kinds[kind](fit, shared.item_rows(fit, items))


def _profiles(fit: Any, rows: np.ndarray, persons: Any) -> Figure:
    shared.require_whole_test(fit, rows)
    skills, count = list(fit.traits), fit._persons
    if persons is None and (count > skill_plots.MOST_PERSONS or not isinstance(fit, Diagnostics)):
        return skill_plots.common_profiles(fit.profiles, skills, count)
    scores = _chosen(fit, persons)
    if scores["profile"].isna().all():
        raise DataError("persons= names nobody who answered an item.")
    if len(scores) > skill_plots.MOST_PERSONS:
        shares = scores["profile"].value_counts(normalize=True)
        return skill_plots.common_profiles(shares, skills, scores["profile"].count())
    unknown = np.array([list(name) for name in scores["profile"].fillna("?" * len(skills))]) == "?"
    return skill_plots.class_grid(scores[skills], unknown)


def _chosen(fit: Any, persons: Any) -> pd.DataFrame:
    """The scores of these `persons`."""
    if isinstance(persons, pd.DataFrame):
        if not {*fit.traits, "profile"} <= {*persons}:
            raise DataError(
                "persons= takes a table of scores. For new answers, give fit.scores(answers)."
            )
        return persons
    scores = fit.scores()
    if persons is None or np.asarray(persons).dtype == bool:
        return scores if persons is None else scores[persons]
    ids = pd.Index(persons if np.ndim(persons) else [persons])
    if len(absent := ids[~ids.isin(scores.index)]):
        raise DataError(
            f"the fitted persons do not include {listing(absent)}. Give IDs as in .scores()."
        )
    return scores.loc[ids]


def _mastery(fit: Any, rows: np.ndarray) -> Figure:
    shared.require_whole_test(fit, rows)
    table, groups = fit.mastery_table()[["share", "lower", "upper"]], fit.solution.model.groups
    shares = table.to_numpy().reshape(-1, len(fit.traits), 3)
    return skill_plots.mastery(
        shares, list(fit.traits), groups.names if groups else (), groups.column if groups else ""
    )


def _groups(fit: Any, rows: np.ndarray) -> Figure:
    fit._groups("this plot")
    return _mastery(fit, rows)


def _items(fit: Any, rows: np.ndarray) -> Figure:
    shown = shared.Shown.of(fit, rows)
    titles = {
        "guess": "Guess: right with none of its skills",
        "slip": "Slip: wrong with all of them",
    }
    panels = {title: shared.intervals(fit, shown, name) for name, title in titles.items()}
    return plots.by_item(panels, shown.names, "Chance, with 95% interval", one_scale=True)


def _q(fit: Any, rows: np.ndarray) -> Figure:
    shown, model = shared.Shown.of(fit, rows), fit.solution.model
    chances = fit.solution.estimates.means()["probability"]
    gains = np.apply_along_axis(partial(skill_gains, model), -1, chances)
    table = pd.DataFrame(shown.values(fit, gains), shown.names, fit.traits)
    return plots.heat_map(table, "The most that a skill adds to the chance", model.q[shown.rows])
