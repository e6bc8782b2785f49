"""Item parameters drawn from priors."""

from typing import Any

import numpy as np

from irtmagic.data import limits
from irtmagic.errors import SpecError
from irtmagic.models.arguments import category_counts, generator, item_names
from irtmagic.models.bank_parameters import Parameters
from irtmagic.models.bank_tables import read_greek
from irtmagic.models.polynomials import GUIDE_PRIORS
from irtmagic.models.priors import distribution
from irtmagic.spec import Prior, fmp_spec


def draw_parameters(items: Any, k: Any, categories: Any, priors: Any, seed: Any) -> Parameters:
    """Parameters for `items`, a number or names. The guide's priors fill in for `priors`."""
    counted = np.issubdtype(type(items), np.integer)
    if not (0 < items <= limits.ITEMS if counted else np.ndim(items) == 1):
        raise SpecError(f"give a list of names, or a number of items from 1 to {limits.ITEMS:,}.")
    names = item_names(None, items) if counted else item_names(items, len(items))
    spec = fmp_spec(k, names, priors=priors)
    if None in spec.k:
        raise SpecError("k='auto' needs data. Give random items a number, such as k=1.")
    categories = category_counts(categories, names)
    priors, random = GUIDE_PRIORS | spec.priors, generator(seed)

    def rows(parameter: str, lengths: Any) -> np.ndarray:
        if parameter not in priors:
            return np.full(len(names), np.nan)
        lengths = np.broadcast_to(lengths, len(names)).astype(int)
        values = _draw(priors[parameter], (len(names), max(lengths.max(), 1)), random)
        return np.where(np.arange(values.shape[1]) < lengths[:, None], values, np.nan)

    xi, omega = rows("xi", categories - 1), rows("omega", 1)
    width = np.max(np.array(spec.k))
    drawn = read_greek(xi, omega, rows("alpha", spec.k)[:, :width], rows("tau", spec.k)[:, :width])
    return drawn._replace(names=names, c=rows("c", categories == 2), d=rows("d", categories == 2))


def _draw(prior: Prior, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    if prior.name == "Normal" and prior.custom is None:  # the defaults need no JAX
        return random.normal(prior.arguments["loc"], prior.arguments["scale"], shape)
    import jax

    with jax.enable_x64(True):
        return np.array(distribution(prior).sample(jax.random.key(random.integers(2**31)), shape))
