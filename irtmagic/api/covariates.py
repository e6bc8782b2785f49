"""From the covariates of a fit to its latent regression, or to why it cannot be fitted."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from irtmagic.data import Responses
from irtmagic.data.covariates import FEWEST_AT_A_LEVEL, MOST_COLUMNS, read_covariates
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.model.regression import Regression
from irtmagic.spec import QSpec

COLLINEAR = 1e-6  # the share of a term's variance that must be its own


class DesignMatrix(NamedTuple):
    terms: tuple[str, ...]
    values: np.ndarray  # (person, term)
    free: np.ndarray  # (term, trait)


def design_matrix(given: Any, spec: QSpec, responses: Responses, source: object) -> DesignMatrix:
    """That of the covariates `given` for all traits, or else of the spec's regressions."""
    if given is not None and spec.regressions:
        raise SpecError("the model has lines with ~ and also covariates=. Give one or the other.")
    found = read_covariates([t for _, t in spec.regressions] or given, responses, source)
    columns = {name: values for term in found.values() for name, values in term.items()}
    terms = tuple(columns)
    free = np.full((len(terms), len(spec.traits)), not spec.regressions)
    for trait, term in spec.regressions:
        free[[terms.index(name) for name in found[term]], spec.traits.index(trait)] = True
    if free.sum() > MOST_COLUMNS:
        raise DataError(
            f"this regression has {free.sum():,} coefficients, and the limit is {MOST_COLUMNS}. "
            "Replace the covariates with their first principal components."
        )
    return DesignMatrix(terms, np.column_stack(list(columns.values())).astype(float), free)


def regression_of(
    matrix: DesignMatrix, group: np.ndarray, weights: np.ndarray
) -> tuple[Regression, np.ndarray]:
    """The regression, and the covariates (person, term) as its patterns hold them.

    A person with no answers must have no weight.
    """
    terms, values, free = matrix
    counted = values[weights > 0]
    if constant := np.array(terms)[counted.min(axis=0) == counted.max(axis=0)].tolist():
        raise DataError(
            f"{listing(constant)} is the same for everyone. Leave it out of covariates=."
        )
    shares = weights / weights.sum()
    means = shares @ values
    sds = np.sqrt(shares @ (values - means) ** 2)
    standard = (values - means) / sds
    members = csr_array((shares, (group, np.arange(len(group)))))
    centres = members @ standard / members.sum(axis=1)[:, None]
    standard -= centres[group]
    within = standard.T * shares @ standard
    for own in np.unique(free.T, axis=0):
        _require_independent(np.array(terms)[own].tolist(), within[np.ix_(own, own)])
    free_terms, by_group, by_term = (tuple(map(tuple, m.tolist())) for m in (free, centres, within))
    moments = tuple(means.tolist()), tuple(sds.tolist())
    return Regression(terms, *moments, free_terms, by_group, by_term), standard


def explains(matrix: DesignMatrix, forms: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the covariates tell the `forms` apart, as a grade does. Groups would repeat them."""
    try:
        regression_of(matrix, forms, weights)
    except DataError:
        return True
    return False


def _require_independent(terms: list[str], within: np.ndarray) -> None:
    """Refuse the first term that follows from the groups, or from the terms before it."""
    left = within.copy()
    for place, term in enumerate(terms):
        if left[place, place] < COLLINEAR:
            weights = np.linalg.solve(within[:place, :place], within[:place, place])
            causes = [name for name, w in zip(terms, weights, strict=False) if abs(w) > 1e-3]
            raise DataError(
                f"the covariate '{term}' is collinear with {listing(causes) or 'the groups'}, so "
                "their effects cannot be told apart. Leave one out."
            )
        left -= np.outer(left[place], left[place]) / left[place, place]


def require_spread(names: list[str], codes: np.ndarray, clusters: np.ndarray | None) -> None:
    """Refuse a group or level of so few sampled units that its error cannot be found from them."""
    if clusters is not None:
        codes = np.unique(clusters * len(names) + codes) % len(names)
    if len(few := np.flatnonzero(np.bincount(codes) < FEWEST_AT_A_LEVEL)):
        raise DataError(
            f"{names[few[0]]} has fewer than {FEWEST_AT_A_LEVEL} "
            f"{'persons' if clusters is None else 'clusters'}, too few to compare with the others. "
            "Join it with another, or leave its rows out."
        )


def off_the_ends(responses: Responses) -> np.ndarray:
    """Which persons (person,) have neither the lowest nor the highest possible total."""
    scores = responses.scores
    below_top = (scores >= 0) & (scores < (responses.categories - 1).astype(np.int8))
    return (scores.max(axis=1) > 0) & below_top.any(axis=1)


def require_estimable(
    matrix: DesignMatrix, responses: Responses, clusters: np.ndarray | None
) -> None:
    """Refuse a covariate that varies only at the floor or the ceiling, or has too rare a level."""
    inside = matrix.values[off_the_ends(responses)]
    alike = (inside == inside[:1]).all(axis=0)
    if beyond := np.array(matrix.terms)[alike].tolist():
        raise DataError(
            f"{listing(beyond)} sets apart only persons with the lowest or the highest possible "
            "total, so its effect has no finite estimate. Join that level with another."
        )
    for term, values in zip(matrix.terms, matrix.values.T, strict=True):
        low, high = values == values.min(), values == values.max()
        if (low | high).all():
            require_spread([f"a level of {term}"] * 2, high.astype(int), clusters)
