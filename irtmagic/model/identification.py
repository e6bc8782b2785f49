"""Whether any data could determine a model's parameters."""

import numpy as np

from irtmagic.errors import listing
from irtmagic.model.model import FMP, Model


def why_unidentified(model: Model) -> str | None:
    """Why no data could determine this model's slopes and correlations, if none could.

    The test is that of factor analysis: the items' covariances must fix the parameters near a
    generic point. What else the responses tell of them is too faint to estimate from.
    """
    if model.rotation:
        return None
    traits = model.spec.traits
    for group in model.exchangeable:
        return (
            f"the traits {listing(traits[d] for d in group)} have the same items, so every "
            "rotation of them fits equally well. Give each an item that the others lack, or use "
            "irt.explore"
        )
    index, fixed = _slopes(model)
    undetermined = _undetermined_traits(model, index, fixed)
    for trait in undetermined:
        if (count := ((index >= 0) | (fixed != 0))[:, trait].sum()) < 3:
            return (
                f"the trait '{traits[trait]}' has only {count} item{'' if count == 1 else 's'}, "
                "too few to determine its slopes. Give it at least three, or remove it"
            )
    if not undetermined:
        return None
    remedy = ", or let fewer of them correlate" if model.population.pairs else ""
    return (
        f"the slopes on {listing(traits[d] for d in undetermined)} can change together "
        f"without changing the fit. Give these traits items of their own{remedy}"
    )


def _slopes(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The slopes' numbers from 0 (item, trait), -1 where not free; and the fixed ones' values."""
    index, value = (
        model.table.named(each) for each in (model.table.layout.index, model.table.value)
    )
    if model.notation == FMP:
        places = index["omega" if model.polynomials.greek else "b"][:, :1]
        fixed = value["a"]
    else:
        places, fixed = index["a"], value["a"]
    numbers = np.full(places.shape, -1)
    numbers[places >= 0] = np.unique(places[places >= 0], return_inverse=True)[1]
    return numbers, np.where(places < 0, fixed, 0)


def _undetermined_traits(model: Model, index: np.ndarray, fixed: np.ndarray) -> list[int]:
    free, count = index >= 0, index.max() + 1
    measures = free | (fixed != 0)
    if not measures.any(axis=0).all():
        return np.flatnonzero(~measures.any(axis=0)).tolist()
    if index.shape[1] == 1:  # two items have one covariance, and three or more have enough
        return [0] if count > measures.sum() * (measures.sum() - 1) // 2 else []
    rng, (first, second) = np.random.default_rng(0), model.population.places
    slopes = np.where(free, rng.uniform(0.5, 1.5, count + 1)[index], fixed)
    correlation = model.population.matrix(rng.uniform(0.1, 0.6, len(first)))
    # Random quadratic forms of the covariances off the diagonal stand in for all item pairs.
    item, trait = np.nonzero(free)
    u = rng.normal(size=(count + len(first) + 20, len(index)))
    loadings, sums = slopes @ correlation, u @ slopes
    by_cell = u[:, item] * ((u @ loadings)[:, trait] - u[:, item] * loadings[item, trait])
    by_slope = np.zeros((count, len(u)))
    np.add.at(by_slope, index[free], by_cell.T)
    by_pair = sums[:, first] * sums[:, second] - u**2 @ (slopes[:, first] * slopes[:, second])
    if not count + len(first):
        return []
    _, sizes, directions = np.linalg.svd(np.hstack([by_slope.T, by_pair]), full_matrices=False)
    loose = (directions[sizes < 1e-10 * max(sizes[0], 1)] ** 2).sum(axis=0) > 1e-8
    found = trait[loose[index[free]]] if loose[:count].any() else first[loose[count:]]
    return sorted(set(found.tolist()))
