"""Item parameters as journals print them: a slope, and locations on the trait's own scale.

The model has the logit ``a * theta - b``, which is ``a * (theta - b / a)``. More generally a
step's location is the theta at which its logit is zero, and `a` is the logit's slope there.
"""

import numpy as np
import pandas as pd

from irtmagic.model.arrays import Values
from irtmagic.model.estimates import Estimates
from irtmagic.model.metric import solve
from irtmagic.model.model import FMP, Model
from irtmagic.model.reporting import in_rows_of, whole

# The arrays (..., item, column) of `conventional`. Their errors are saved under these names.
SLOPE, LOCATIONS = "discrimination", "locations"
CATEGORY_SLOPES, CATEGORY_INTERCEPTS = "category_slopes", "category_intercepts"
CONVENTIONAL = SLOPE, LOCATIONS, CATEGORY_SLOPES, CATEGORY_INTERCEPTS
FIXED = 1e-10  # an error below this is rounding


def item_table(
    estimates: Estimates, errors: Values, mean: float = 0.0, sd: float = 1.0
) -> pd.DataFrame:
    """The table by item, or by group and item where items differ, with each column's ``_se``.

    `errors` are the standard errors or posterior SDs of a fit's statistics. The scale is that of
    ``mean + sd * theta``. Of draws it describes the items at the posterior mean, since the mean
    of a ratio need not exist.
    """
    model = estimates.model
    means = estimates.means(False, neutral=("a", model.notation.polynomial))
    found = _columns(model, estimates.means(False) | conventional(model, means), mean, sd)
    spreads = _columns(model, _with_conventional(estimates, errors), 0, sd)
    columns: Values = {}
    for name, values in found.items():
        if not np.isnan(values).all():
            known = (spreads[name] > FIXED) & ~np.isnan(values)
            columns |= {name: values, f"{name}_se": np.where(known, spreads[name], np.nan)}
    items = pd.Index(model.spec.items, name="item")
    if model.groups and model.differs_by_group:
        rows = pd.MultiIndex.from_product([model.groups.names, items], names=["group", "item"])
        table = pd.DataFrame({name: v.ravel() for name, v in columns.items()}, rows)
        table = table[np.ravel(model.groups.taken)]
    else:
        table = pd.DataFrame(columns, items)
    if model.k.any():
        table.insert(0, "k", in_rows_of(table, model, model.k))
    return table


def conventional(model: Model, values: Values) -> Values:
    """The `CONVENTIONAL` arrays of a model's `whole` values, with NaN where an item has none.

    An item of several traits is described along the direction that it measures (Reckase, 2009).
    A nominal item has Bock's (1972) slope and intercept for each category, each summing to zero.
    """
    if model.notation == FMP:
        thresholds, length = -values["xi"], np.ones_like(values["xi"][..., :1])
    else:
        thresholds = values.get("steps", values["b"][..., None])
        single = (model.q.sum(axis=1) == 1) & ~(model.q & model.switching).any(axis=1)
        length = np.where(single, (values["a"] * model.q).sum(axis=-1), values["MDISC"])[..., None]
    polynomial = values.get(model.notation.polynomial, np.ones_like(length))[..., None, :]
    nominal = (model.items_where("unordered") & (model.categories > 2))[:, None]
    # The two categories of a binary nominal item may be scored in either order.
    sign = np.where(np.array(model.types.lowest)[:, None] > 0, -1, 1)
    sign[nominal] = 1

    logits = np.where(nominal, np.nan, sign * thresholds)
    middle = np.where(nominal, 0, logits.mean(axis=-1, where=model.types.steps, keepdims=True))
    with np.errstate(divide="ignore", invalid="ignore"):  # a flat item has no location
        locations = solve(polynomial, logits) / length
        powers = np.arange(polynomial.shape[-1])
        at_middle = np.nan_to_num(solve(polynomial, middle), posinf=0, neginf=0)[..., None]
    slope = sign * length * ((powers + 1) * polynomial * at_middle**powers).sum(axis=-1)
    found = {SLOPE: slope, LOCATIONS: np.where(np.isinf(locations), np.nan, locations)}
    if nominal.any():
        exists = np.arange(model.categories.max()) < model.categories[:, None]
        intercepts = -np.insert(thresholds, 0, 0, axis=-1).cumsum(axis=-1)
        by_category = {CATEGORY_SLOPES: slope * values["scoring"], CATEGORY_INTERCEPTS: intercepts}
        for name, own in by_category.items():
            centred = own - own.mean(axis=-1, where=exists, keepdims=True)
            found[name] = np.where(exists & nominal, centred, np.nan)
    return found


def posterior_sds(model: Model, values: Values) -> Values:
    """The SDs of the `conventional` arrays, over the model's `values` (draw, ...)."""
    draws = conventional(model, whole(model, values))
    return {name: own.std(axis=0, ddof=1) for name, own in draws.items()}


def _with_conventional(estimates: Estimates, errors: Values) -> Values:
    """`errors`, completed as far as can be for a file from before they had the table's own."""
    model = estimates.model
    if SLOPE in errors:
        return errors
    if estimates.parameters.ndim > 1:
        return errors | posterior_sds(
            model, model.values(estimates.parameters.reshape(-1, model.size))
        )
    means = whole(model, model.values(estimates.parameters))
    found = {name: own * np.nan for name, own in conventional(model, means).items()}
    linear, binary = model.k == 0, model.categories == 2
    slopes = errors["b"][..., 0] if model.notation == FMP else errors["MDISC"]
    found[SLOPE][..., 0] = np.where(linear, slopes, np.nan)
    found[LOCATIONS][..., 0] = np.where(linear & binary, errors.get("MDIFF", np.nan), np.nan)
    return errors | found


def _columns(model: Model, values: Values, mean: float, sd: float) -> dict[str, np.ndarray]:
    """The table's columns (..., item), on the scale of ``mean + sd * theta``."""

    def each(name: str) -> np.ndarray:
        return np.moveaxis(values[name], -1, 0) if name in values else np.zeros(0)

    binary, locations = model.categories == 2, mean + sd * each(LOCATIONS)
    columns = {"a": each(SLOPE)[0] / sd}
    if len(traits := model.spec.traits) > 1:
        columns |= {f"a_{trait}": own / sd for trait, own in zip(traits, each("a"), strict=True)}
    columns["difficulty"] = np.where(binary, locations[0], np.nan)
    for step, own in enumerate(locations, 1):
        columns[f"threshold_{step}"] = np.where(binary, np.nan, own)
    columns |= {name: values[name] for name in "cd" if name in values}
    columns |= {f"slope_{x}": own / sd for x, own in enumerate(each(CATEGORY_SLOPES))}
    return columns | {f"intercept_{x}": own for x, own in enumerate(each(CATEGORY_INTERCEPTS))}
