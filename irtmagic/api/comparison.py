"""Ranking fits of the same data."""

from typing import Literal

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.options import choice
from irtmagic.diagnostics.criteria import NAMES
from irtmagic.errors import DataError, SpecError
from irtmagic.estimation.design import same_design
from irtmagic.integration.groups import pooled
from irtmagic.threads import one_blas_thread


@one_blas_thread()
def compare(
    *fits: Fit,
    criterion: Literal["loo", "waic", "dic", "aic", "bic"] | None = None,
    unit: Literal["person", "response"] = "person",
    **named_fits: Fit,
) -> pd.DataFrame:
    """Rank fits of the same responses, best first.

    Parameters
    ----------
    *fits : Fit
        Fits that the table calls "fit 1", "fit 2" and so on.
    criterion : {"loo", "waic", "dic", "aic", "bic"}, optional
        What to rank by: LOO if every fit used NUTS, otherwise AIC.
    unit : {"person", "response"}
        What LOO, WAIC and DIC predict: a new person, or one more response. See `Fit.criteria`.
    **named_fits : Fit
        Fits that the table calls by their keywords. There must be two or more in all.

    Returns
    -------
    DataFrame
        The criteria (lower is better), each fit's ``difference`` from the best, and the standard
        error of that difference over persons or any clusters. A difference under two of them is
        not clear.

    Examples
    --------
    >>> rasch = irt.fit_qmatrix(ecpe.responses, family="1pl", method="ml")
    >>> irt.compare(two_pl=fit, rasch=rasch)
    """
    named = {f"fit {number}": fit for number, fit in enumerate(fits, 1)} | named_fits
    for name, fit in named.items():
        if not isinstance(fit, Fit):
            raise SpecError(f"compare takes fits, and '{name}' is a {type(fit).__name__}.")
    if len(named) < 2:
        raise SpecError("compare needs two fits or more.")
    _require_same_data(named)
    bayesian = all(fit.method == "nuts" for fit in named.values())
    choices = ("loo", "waic", "dic", "aic", "bic")
    column = choice("criterion", criterion or ("loo" if bayesian else "aic"), choices).upper()
    if choice("unit", unit, ("person", "response")) != "person" and column not in NAMES:
        raise SpecError("unit 'response' is for DIC, WAIC and LOO, which need method 'nuts'.")
    rows, by_person = zip(*(_row(fit, column, unit) for fit in named.values()), strict=True)
    table = pd.DataFrame(rows, pd.Index(list(named), name="fit"))
    best = int(table[column].argmin())
    table.insert(0, column, table.pop(column))
    table.insert(1, "difference", table[column] - table[column].iloc[best])
    errors = _errors(np.array(by_person) - by_person[best], next(iter(named.values())))
    table.insert(2, "difference_se", errors)
    return table.sort_values(column, kind="stable").round(2)


def _errors(values: np.ndarray, fit: Fit) -> np.ndarray:
    """The standard errors of the sums of `values` (row, person), as the persons were sampled."""
    answered, design = (fit.data.scores >= 0).any(axis=1), fit.solution.design
    weights = answered * (design.each_weight if design else 1.0)
    terms = (values - np.average(values, axis=1, weights=weights)[:, None]) * weights
    if design and design.clusters is not None:
        terms = np.array([np.bincount(design.clusters, row) for row in terms])
        terms *= np.sqrt(design.units / (design.units - 1))
    return np.linalg.norm(terms, axis=1)


def _row(
    fit: Fit, criterion: str, unit: Literal["person", "response"]
) -> tuple[dict[str, object], np.ndarray]:
    """A fit's line of the table, and each person's share of the criterion."""
    warnings = [] if fit.converged else ["not converged"]
    if criterion in NAMES:
        row = fit.criteria(unit)[[*NAMES, f"p_{criterion}", "pareto_k_max"]].to_dict()
        found = fit._criteria(unit)
        deviances = found.deviances[NAMES.index(criterion)]
        if found.unreliable:
            warnings.append(f"{found.unreliable} Pareto k above {found.k_limit:.2g}")
    else:
        row = {"AIC": fit.aic, "BIC": fit.bic, "log_likelihood": fit.log_likelihood}
        row["parameters"] = fit.n_parameters
        deviances = -2 * fit.solution.log_likelihoods
    return row | {"warning": "; ".join(warnings)}, deviances[fit.solution.patterns.of_person]


def _require_same_data(fits: dict[str, Fit]) -> None:
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if set(fit.data.items) != set(first.data.items):
            cause = "have different items"
        elif len(fit.data.scores) != len(first.data.scores):
            cause = "have different numbers of persons"
        elif not _same_answers(first, fit):
            cause = "have different responses, or the persons in another order"
        elif not same_design(first.solution.design, fit.solution.design):
            cause = "have different weights or clusters"
        else:
            continue
        raise DataError(
            f"'{first_name}' and '{name}' {cause}, so their criteria are not comparable."
        )


def _same_answers(first: Fit, second: Fit) -> bool:
    """Whether every item is scored alike, or reversed, which leaves the likelihood comparable."""
    ours = _closed_up(first)
    theirs = _closed_up(second)[:, [second.data.items.index(item) for item in first.data.items]]
    mirrored = np.where(theirs < 0, theirs, theirs.max(axis=0) - theirs)
    return bool(((ours == theirs).all(axis=0) | (ours == mirrored).all(axis=0)).all())


def _closed_up(fit: Fit) -> np.ndarray:
    """The scores without the categories that nobody chose, which a rating scale keeps."""
    scores, chosen = fit.data.scores, pooled(fit.solution.patterns).totals > 0
    if chosen.sum() == fit.data.categories.sum():
        return scores
    return np.where(scores < 0, -1, np.take_along_axis(chosen.cumsum(axis=0) - 1, scores, axis=0))
