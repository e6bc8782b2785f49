"""Standardised loadings, as factor analysis reports them, and the indices of a bifactor model.

A logistic item is nearly a normal response with a residual SD of D, cut at its thresholds. Its
loading is its slope when that response and the traits all have a variance of 1.
"""

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError
from irtmagic.model.arrays import Values
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.model import FMP, Model
from irtmagic.model.rotation import D

LOGISTIC_INFORMATION = 1 / 3  # about the location of a response that is not cut into categories
SALIENT = 0.2  # the loading from which a rotated item counts as part of a specific trait


def standardized_solution(model: Model, values: Values) -> Values:
    """The ``"loadings"`` (..., item, trait) and ``"communality"`` (..., item) of a Q-matrix model.

    Items that differ by group have an axis of groups; otherwise these are the first group's.
    """
    if model.notation == FMP:
        return {}
    slopes, covariance = values["a"], _covariance(model, values)
    common = np.vecdot(slopes @ covariance, slopes)
    sds = np.sqrt(np.linalg.diagonal(covariance))[..., None, :]
    loadings = np.where(model.q & model.switching, np.nan, slopes * sds)
    loadings, communality = loadings / np.sqrt(D**2 + common)[..., None], common / (D**2 + common)
    if model.groups and not model.differs_by_group:
        loadings, communality = loadings[..., 0, :, :], communality[..., 0, :]
    return {"loadings": loadings, "communality": communality}


def _covariance(model: Model, values: Values) -> np.ndarray:
    """Of the traits, with what any covariates add."""
    factor = model.population.placement(values)[1]
    explained = model.regression.explained(values["coefficient"]) if model.regression else 0
    return factor @ factor.mT + explained


def _draws(estimates: Estimates, wanted: str) -> Values:
    model = estimates.model
    if model.notation == FMP:
        raise SpecError(f"{wanted} is for a Q-matrix fit. Fit these items with fit_qmatrix.")
    return model.values(estimates.parameters.reshape(-1, model.size))


def loading_table(estimates: Estimates, errors: Values | None = None) -> pd.DataFrame:
    """A column for each trait; given a fit's `errors`, also the communality and each ``_se``."""
    model = estimates.model
    draws = standardized_solution(model, _draws(estimates, "'.loadings'"))
    names, rows = list(model.spec.traits), pd.Index(model.spec.items, name="item")
    if model.groups and model.differs_by_group:
        rows = pd.MultiIndex.from_product([model.groups.names, rows], names=["group", "item"])

    def table(values: Values) -> pd.DataFrame:
        cells = np.concatenate([values["loadings"], values["communality"][..., None]], axis=-1)
        whole = pd.DataFrame(cells.reshape(len(rows), -1), rows, [*names, "communality"])
        return whole[np.ravel(model.groups.taken)] if model.groups and rows.nlevels > 1 else whole

    means = {name: values.mean(axis=0) for name, values in draws.items()}
    if errors is None:
        return table(means).iloc[:, :-1]
    # A file without responses from an earlier release has no such errors.
    spread = table({name: errors.get(name, np.nan * own) for name, own in means.items()})
    both = pd.concat([table(means), spread.where(spread > 1e-10).add_suffix("_se")], axis=1)
    return both.iloc[:, np.arange(both.shape[1]).reshape(2, -1).T.ravel()]


def residual_sds(items: Items) -> np.ndarray:
    """D (item, 1) for a binary or a graded item, and less where a slope is for a single step.

    It is that of the logistic response which is as informative, for the same slope, as the item.
    """
    theta = np.linspace(-3, 3, 25)
    information = Curves(items.along_own_direction(), theta[None]).information()
    typical = np.average(information, axis=1, weights=np.exp(-(theta**2) / 2))
    return D / np.sqrt(np.maximum(typical / LOGISTIC_INFORMATION, 1))[:, None]


def comparable_loadings(estimates: Estimates) -> np.ndarray:
    """The loadings (item, trait) of a fit without groups, on one footing for all families."""
    common = (estimates.items.slopes**2).sum(axis=1, keepdims=True)
    slopes = estimates.means(False, neutral=("a",))["a"]
    return slopes / np.sqrt(residual_sds(estimates.items) ** 2 + common)


def bifactor_indices(estimates: Estimates) -> pd.DataFrame:
    """By trait, as in Rodriguez, Reise and Haviland (2016)."""
    model, values = estimates.model, _draws(estimates, "'.bifactor_indices()'")
    general = _general_trait(model)
    loadings = standardized_solution(model, values)["loadings"].mean(axis=0)
    traits = loadings.shape[1]
    covariance = _covariance(model, values).reshape(-1, len(model.groups or [0]), traits, traits)
    covariance = covariance[:, 0].mean(axis=0)
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    loadings *= np.where(loadings[:, [general]] < 0, -1, 1)  # as a sum score would reverse them
    members, specific = model.q.copy(), np.arange(traits) != general
    if model.rotation:
        sizes = np.abs(loadings[:, specific])
        members[:, specific] = (sizes == sizes.max(axis=1, keepdims=True)) & (sizes >= SALIENT)
    common = loadings @ correlation * loadings
    sums = members.T @ loadings  # of each trait's items (score, trait)
    true = np.vecdot(sums @ correlation, sums)
    total = np.where(members.any(axis=0), true + (1 - common.sum(axis=1)) @ members, np.nan)
    shared = members[:, specific] @ members[:, specific].T
    ratios = (members * loadings**2 / (1 - loadings**2)).sum(axis=0)
    columns = {
        "ECV": common.sum(axis=0) / common.sum(),
        "omega": true / total,
        "omega_hierarchical": np.diag(sums) ** 2 / total,
        "PUC": np.where(specific, np.nan, 1 - shared[np.triu_indices(len(shared), 1)].mean()),
        "H": ratios / (1 + ratios),
    }
    return pd.DataFrame(columns, pd.Index(model.spec.traits, name="trait"))


def _general_trait(model: Model) -> int:
    if model.differs_by_group:
        raise SpecError(
            "bifactor indices need items that are the same in all groups. Fit each group alone."
        )
    q, rotation = model.q, model.rotation
    general = np.flatnonzero(rotation.general(q.shape[1]) if rotation else q.all(axis=0)).tolist()
    if len(general) != 1 or q.shape[1] == 1 or general[0] in np.ravel(model.spec.correlated):
        raise SpecError(
            "bifactor indices need one trait on every item, and specific traits that are "
            "independent of it. Fit with bifactor=True, or explore with rotation='bifactor'."
        )
    return general[0]
