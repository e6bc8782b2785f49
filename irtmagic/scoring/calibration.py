"""Calibrated items: all that it takes to score persons, and nothing about any person."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.data import Coding, DataLike, Responses, ScoringOptions, read_coded
from irtmagic.data.design import GroupLike, group_named, read_groups
from irtmagic.data.new_persons import with_notes
from irtmagic.data.options import find
from irtmagic.errors import DataError, SpecError, alternatives, listing, suggestion
from irtmagic.integration.patterns import Patterns
from irtmagic.model import reporting
from irtmagic.model.estimates import Estimates
from irtmagic.model.metric import THETA, Metric, NormGroup, standardizing
from irtmagic.model.model import FMP
from irtmagic.scoring.eap import PosteriorMean, several_trait_means
from irtmagic.scoring.known_items import EVERY_DRAW, composed, known_items, types_at
from irtmagic.scoring.likelihood import FLAGS, Scores
from irtmagic.scoring.modes import (
    MaximumLikelihood,
    PosteriorMode,
    WeightedLikelihood,
    several_trait_modes,
)
from irtmagic.threads import one_blas_thread

type Method = Literal["eap", "map", "ml", "wle"]
type Scorer = Callable[[np.ndarray], Scores]  # of scores (person, item), with -1 for no answer

METHODS: dict[str, Callable[..., Scorer]] = {
    "eap": PosteriorMean,
    "map": PosteriorMode,
    "ml": MaximumLikelihood,
    "wle": WeightedLikelihood,
}
"""Each makes a scorer of one trait from (estimates, metric), and the option that it takes."""
BAYESIAN = ("eap", "map")  # these take a prior, and the others bounds
SUFFIXES = ("", "_sd", "_lower", "_upper")


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A model's estimates, with the coding of answers and the metric of scores.

    A fit has one as ``.calibration``, and so does an item bank. `load` gives one for a fit that was
    saved with ``responses=False``.

    Examples
    --------
    >>> fit.save("items.irt", responses=False)
    >>> irt.load("items.irt").scores("next-year.csv")
    """

    estimates: Estimates
    coding: Coding
    metric: Metric = THETA
    scoring_draws: int = 1  # of the items; it depends on the fit, and not on who is scored

    @cached_property
    def _made(self) -> dict[tuple, Any]:
        """The scorers so far, whose tables make the next person's score quick."""
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_made"}

    @property
    def traits(self) -> tuple[str, ...]:
        """The traits' names."""
        return self.estimates.model.spec.traits

    @property
    def items(self) -> pd.DataFrame:
        """The estimates by item; see `Fit.items`."""
        model = self.estimates.model
        neutral = ("c", "d", model.notation.polynomial)
        values = self.estimates.means(free_only=False, neutral=neutral)
        if "a" in values:
            values["a"] = np.where(model.q, values["a"], 0)
        table = reporting.by_item(model, values)
        if model.notation == FMP:
            table.insert(0, "k", reporting.in_rows_of(table, model, model.k))
        return table

    @property
    def correlation(self) -> pd.DataFrame:
        """The traits' correlation matrix; with groups, each one's under another."""
        if groups := self.estimates.model.groups:
            each = (
                Calibration(self.estimates.of_group(g), self.coding) for g in range(len(groups))
            )
            return pd.concat([own.correlation for own in each], keys=groups.names, names=["group"])
        matrix, population = np.eye(len(self.traits)), self.estimates.model.population
        if population.pairs:
            matrix = population.matrix(self.estimates.means()["correlation"][population.places])
        return pd.DataFrame(matrix, self.traits, self.traits)

    @property
    def parameters(self) -> pd.DataFrame:
        """The parameter table; see `Fit.parameters`."""
        model = self.estimates.model
        table = reporting.parameter_table(model, self.estimates.mean_parameters)
        switching = np.array(self.traits)[model.switching].tolist()
        pairs = [
            f"{first}*{second}"
            for first in self.traits
            for second in self.traits
            if first in switching or second in switching
        ]
        return table.assign(value=table["value"].mask(table["trait"].isin(switching + pairs)))

    def scores(
        self,
        new_data: DataLike | None = None,
        method: Method = "eap",
        *,
        bounds: ArrayLike | None = None,
        group: GroupLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        """Score persons exactly as `Fit.scores` would.

        Parameters
        ----------
        new_data : path, DataFrame or array
            Their answers, coded as the calibrated ones were.
        method : {"eap", "map", "ml", "wle"}
            The estimate, as for `Fit.scores`.
        bounds : (float, float), optional
            For ML and WLE: the lowest and the highest score.
        group : str, Series or array, optional
            Their groups, as for `Fit.scores`.
        **reading
            Options for reading them, as for `Fit.scores`.

        Returns
        -------
        DataFrame
            A row for each person.

        Examples
        --------
        >>> irt.load("items.irt").scores("next-year.csv", missing=99)
        """
        if new_data is None:
            raise DataError(
                "this file was saved without its responses. Give the data to score, as new_data."
            )
        persons = read_coded(new_data, self.coding, **reading)
        members = groups_of(self, persons, group, new_data)
        return with_notes(self._person_table(persons, method, members, bounds), persons)

    def _person_table(
        self,
        persons: Responses,
        method: str = "eap",
        group: np.ndarray | None = None,
        bounds: Any = None,
    ) -> pd.DataFrame:
        """Scores, with any level, the number of answers, a flag and the persons' other columns."""
        found = scores_of(self, persons.scores, method, group, bounds=bounds)
        traits, metric, columns = self.traits, self.metric, dict[str, Any]()
        for place, trait in enumerate(traits):
            columns |= {
                trait + suffix: v[:, place] for suffix, v in zip(SUFFIXES, found, strict=False)
            }
            if metric.cuts:
                name = "level" if len(traits) == 1 and trait != "level" else f"{trait}_level"
                columns[name] = level_column(metric, found.score[:, place])
        columns["answered"] = (persons.scores >= 0).sum(axis=1)
        table = pd.DataFrame(columns | {"flag": flag_text(self, found.flag)}, persons.index)
        return with_other_columns(table, persons)


def groups_of(
    calibration: Calibration, persons: Responses, group: Any, source: object
) -> np.ndarray | None:
    """New persons' places among the calibration's groups, if their scores depend on it."""
    model = calibration.estimates.model
    if not (model.groups and model.differs_by_group):
        if group is not None:
            raise SpecError("no item differs by group, so scores do not depend on it. Drop group=.")
        return None
    if group is None and not find(group := model.groups.column, list(persons.extra)):
        column = f"the column '{group}'" if group else "their groups"
        raise DataError(
            f"some items differ by group, and these data lack {column}. Give each person's group "
            "with group=, as a column's name or a list."
        )
    codes, names = read_groups(group, persons, source)
    return np.array([group_named(name, model.groups.names, "a row") for name in names])[codes]


def of_trait(calibration: Calibration, group: int = 0, trait: int = 0) -> Calibration:
    """The `known_items` of one trait in one group, whose population has gone into the metric.

    A fit and its bank both score through this, under one prior for all groups.
    """
    if (key := ("trait", group, trait)) in calibration._made:
        return calibration._made[key]
    estimates, metric, coding = calibration.estimates, calibration.metric, calibration.coding
    model, rows = estimates.model, np.flatnonzero(estimates.model.q[:, trait])
    items, factors = estimates.for_scoring(group).draws(EVERY_DRAW)
    names = [model.spec.items[row] for row in rows]
    if items.dimensions > 1:
        slopes = (items.slopes @ np.linalg.inv(factors))[..., [trait]]
        items, coding = replace(items, slopes=slopes).rows(rows), coding_of(coding, names)
    if not model.is_standard:
        mean, sd = (float(each[trait]) for each in estimates.pooled[:2])
        population = NormGroup(mean, sd, None if estimates.shape is None else estimates)
        population = population._replace(parts=estimates.mixture(trait))
        items = composed(items, standardizing(mean, sd))
        metric = replace(metric, to_normal=metric.to_items, population=population)
    known = known_items(names, types_at([model.types], rows), items)
    calibration._made[key] = Calibration(known, coding, metric, calibration.scoring_draws)
    return calibration._made[key]


def coding_of(coding: Coding, names: list[str]) -> Coding:
    """The `coding` of some items, in the order of their `names`."""
    return {**coding, "items": {name: coding["items"][name] for name in names}}


def scorer(
    calibration: Calibration, method: str, group: int = 0, prior: Any = None, bounds: Any = None
) -> Scorer:
    """The function that scores a group's persons by one of the `METHODS`."""
    if (method := str(method).lower()) not in METHODS:
        raise SpecError(
            f"there is no scoring method '{method}'; there are {alternatives(METHODS)}."
            + suggestion(method, METHODS)
        )
    option, other = (prior, bounds) if method in BAYESIAN else (bounds, prior)
    if other is not None:
        raise SpecError("prior= goes with method='eap' or 'map', and bounds= with 'ml' or 'wle'.")
    made = calibration._made if option is None else {}
    if (key := (method, group)) not in made:
        if len(calibration.traits) == 1:
            made[key] = _one_trait(of_trait(calibration, group), method, option)
        elif method in BAYESIAN:
            made[key] = partial(_jointly, calibration, method, group)
        else:
            made[key] = _trait_by_trait(calibration, method, group, option)
    return made[key]


def _one_trait(own: Calibration, method: str, option: Any) -> Scorer:
    draws = [own.scoring_draws] if method == "eap" else []  # the others take the items as known
    return METHODS[method](own.estimates, own.metric, *draws, option)


def _jointly(calibration: Calibration, method: str, group: int, scores: np.ndarray) -> Scores:
    """Several traits' scores, each of which draws on the others through their correlations."""
    estimates, metric = calibration.estimates.for_scoring(group), calibration.metric
    if method == "eap":
        found = several_trait_means(estimates, scores, calibration.scoring_draws)
    else:
        found = several_trait_modes(estimates, scores)
    mean, sd, _ = calibration.estimates.pooled
    score, lower, upper = (
        metric.reported(mean + sd * each) for each in (found.score, found.lower, found.upper)
    )
    return Scores(score, found.sd * sd * metric.unit(), lower, upper, found.flag)


def _trait_by_trait(calibration: Calibration, method: str, group: int, bounds: Any) -> Scorer:
    model = calibration.estimates.model
    if (shared := model.q.sum(axis=1) > 1).any():
        raise SpecError(
            f"{method.upper()} scores take each trait from its own items, and several traits share "
            f"{listing(np.array(model.spec.items)[shared], 4)}. Use method='map' or 'eap'."
        )
    traits = range(len(calibration.traits))
    each = [_one_trait(of_trait(calibration, group, d), method, bounds) for d in traits]

    def score(scores: np.ndarray) -> Scores:
        found = (own(scores[:, model.q[:, trait]]) for trait, own in enumerate(each))
        return Scores._make(map(np.hstack, zip(*found, strict=True)))

    return score


@one_blas_thread()
def scores_of(
    calibration: Calibration,
    scores: np.ndarray,
    method: str,
    group: np.ndarray | None = None,
    **options: Any,
) -> Scores:
    """The scores of persons in any `group` (person,). Who answered nothing has none."""
    if group is None:
        found = scorer(calibration, method, **options)(scores)
    else:
        order = np.argsort(group, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
        parts = (scorer(calibration, method, group[r[0]], **options)(scores[r]) for r in members)
        found = Scores._make(np.vstack(p)[np.argsort(order)] for p in zip(*parts, strict=True))
    silent = scores.max(axis=1) < 0
    found.flag[silent] = FLAGS.index("no answers")
    for values in found[:-1]:
        values[silent] = values[:, calibration.estimates.model.switching] = np.nan
    return found


def flag_text(calibration: Calibration, flags: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The words for `flags` (person, trait)."""
    kinds, traits = Patterns(flags, np.array([len(FLAGS)])), calibration.traits
    texts = []
    for row in kinds.scores.tolist():
        named = (f"{trait}: {FLAGS[flag]}" for trait, flag in zip(traits, row, strict=True) if flag)
        texts.append(FLAGS[row[0]] if len(set(row)) == 1 else "; ".join(named))
    if calibration.estimates.model.switching.any():
        texts = [text or "trait labels can switch" for text in texts]
    return pd.array(texts, dtype="str").take(kinds.of_person)


def level_of(metric: Metric, scores: np.ndarray) -> np.ndarray:
    """How many of the metric's cuts each score has reached; -1 for no score."""
    return np.where(np.isnan(scores), -1, np.searchsorted(metric.cuts, scores, side="right"))


def level_column(metric: Metric, scores: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(level_of(metric, scores), pd.Index(metric.levels), True)


def with_other_columns(table: pd.DataFrame, persons: Responses) -> pd.DataFrame:
    """A `table` of scores, then the persons' columns that are no items."""
    if not len(persons.extra.columns):
        return table
    extra = persons.extra.rename(columns=lambda name: f"{name}_data" if name in table else name)
    return pd.concat([table, extra], axis=1)
