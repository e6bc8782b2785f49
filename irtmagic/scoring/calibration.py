"""Calibrated items: all that it takes to score persons, and nothing about any person."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from irtmagic.data import Coding, DataLike, Responses, ScoringOptions, read_coded
from irtmagic.data.design import GroupLike, group_named, read_groups
from irtmagic.data.new_persons import with_notes
from irtmagic.data.options import find
from irtmagic.errors import DataError, SpecError
from irtmagic.integration.patterns import Patterns
from irtmagic.model import reporting
from irtmagic.model.estimates import Estimates
from irtmagic.model.metric import THETA, Metric
from irtmagic.model.model import FMP
from irtmagic.scoring.eap import eap_scores
from irtmagic.scoring.ml import ml_scores
from irtmagic.threads import one_blas_thread

METHODS = {"eap": eap_scores, "ml": ml_scores}
"""Each takes (estimates, metric, patterns, draws) and options of its own. It returns an array
(pattern, trait) for each suffix of a trait's columns, and perhaps a ``"flag"`` (pattern,)."""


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
        model, parameters = self.estimates.model, self.estimates.parameters
        table = reporting.parameter_table(model, parameters.reshape(-1, model.size).mean(axis=0))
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
        *,
        group: GroupLike | None = None,
        **reading: Unpack[ScoringOptions],
    ) -> pd.DataFrame:
        """Score persons exactly as `Fit.scores` would.

        Parameters
        ----------
        new_data : path, DataFrame or array
            Their answers, coded as the calibrated ones were.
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
            raise DataError("this file was saved without its responses. Give the data to score.")
        persons = read_coded(new_data, self.coding, **reading)
        members = groups_of(self, persons, group, new_data)
        return with_notes(person_table(self, persons, group=members), persons)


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


@one_blas_thread()
def score_table(
    calibration: Calibration,
    persons: Responses,
    method: str = "eap",
    patterns: Patterns | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The columns of one of the `METHODS`, by person. `patterns` are theirs, if known already."""
    estimates, metric = calibration.estimates, calibration.metric
    patterns = patterns or Patterns(persons.scores, estimates.model.categories)
    found = METHODS[method](estimates, metric, patterns, calibration.scoring_draws, **options)
    flags = found.pop("flag", None)
    values = np.stack(list(found.values()), axis=-1)
    values[:, estimates.model.switching] = np.nan
    names = [f"{trait}{suffix}" for trait in calibration.traits for suffix in found]
    table = pd.DataFrame(values.reshape(len(values), -1)[patterns.of_person], persons.index, names)
    return table if flags is None else table.assign(flag=flags[patterns.of_person])


def _in_one_population(
    calibration: Calibration,
    persons: Responses,
    patterns: Patterns | None,
    group: np.ndarray | None,
) -> pd.DataFrame:
    """Scores under one prior for all groups, so that only items that differ tell them apart."""
    estimates = calibration.estimates

    def on_items_of(number: int, theirs: Responses, known: Patterns | None) -> pd.DataFrame:
        own = Calibration(
            estimates.for_scoring(number), calibration.coding, THETA, calibration.scoring_draws
        )
        return score_table(own, theirs, patterns=known, prior=estimates.shape)

    if group is None:
        table = on_items_of(0, persons, patterns)
    else:
        parts, order = [], np.argsort(group, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            theirs = replace(persons, scores=persons.scores[rows], index=persons.index[rows])
            parts.append(on_items_of(group[rows[0]], theirs, None))
        table = pd.concat(parts).iloc[np.argsort(order)]
    mean, sd, _ = estimates.pooled  # each trait has a mean, an SD and an interval's ends
    return table * sd.repeat(4) + np.outer(mean, [1, 0, 1, 1]).ravel()


def person_table(
    calibration: Calibration,
    persons: Responses,
    patterns: Patterns | None = None,
    group: np.ndarray | None = None,
) -> pd.DataFrame:
    """EAP scores, with the number of answers, a flag and the persons' other columns."""
    if not calibration.estimates.model.is_standard:
        table = _in_one_population(calibration, persons, patterns, group)
    else:
        table = score_table(calibration, persons, patterns=patterns)
    answered = (persons.scores >= 0).sum(axis=1)
    table.iloc[answered == 0] = np.nan
    table["answered"] = answered
    switching = calibration.estimates.model.switching.any()
    flags = ["trait labels can switch" if switching else "", "no answers"]
    table["flag"] = pd.Series(flags).take((answered == 0).astype(int)).set_axis(table.index)
    extra = persons.extra.rename(columns=lambda name: f"{name}_data" if name in table else name)
    return pd.concat([table, extra], axis=1)
