"""From any items, be they a guess or a user's start values, to coordinates of a model."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from irtmagic.errors import SpecError, listing
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.model.arrays import Array, Values
from irtmagic.model.estimates import Estimates
from irtmagic.model.items import Items
from irtmagic.model.model import FMP, Model
from irtmagic.model.priors import ROOMY

START_ASYMPTOTES = np.array([[0.1, 0.97]])
NEW_SLOPE = 0.2  # the least at a start, since the likelihood has a saddle at zero
STEEPEST_START = 4
FARTHEST_START = 2  # from the data's own guess; much further lie false maxima


class Start(NamedTuple):
    """A user's start values."""

    items: Items  # with slopes on the model's own traits
    correlation: np.ndarray | None = None

    @classmethod
    def of(cls, given: Estimates, model: Model) -> Self:
        """From another model's estimates, in the order of `model`'s items and traits."""
        ours, given = model.spec, given.of_group(0)
        places = {name: place for place, name in enumerate(given.model.spec.items)}
        if lacking := [item for item in ours.items if item not in places]:
            raise SpecError(f"start has no values for {listing(lacking)}.")
        rows = np.array([places[item] for item in ours.items])
        if (wrong := given.model.categories[rows] != model.categories).any():
            found = listing(np.array(ours.items)[wrong])
            raise SpecError(f"start and the data differ in the number of categories of {found}.")
        traits, order = given.model.spec.traits, list(range(len(ours.traits)))
        if set(ours.traits) <= set(traits):
            order = [traits.index(trait) for trait in ours.traits]
        elif len(traits) != len(order) or set(traits) & set(ours.traits):
            raise SpecError(
                f"start has the traits {listing(traits)}, and this model has "
                f"{listing(ours.traits)}. Give a fit of the same traits."
            )
        items = given.items[rows]
        slopes = np.linalg.solve(given.factor.T, items.slopes.T).T[:, order]
        slopes = np.where(given.model.q[rows][:, order], slopes, NEW_SLOPE) * model.q
        steps = slice(model.categories.max() - 1)
        thresholds = items.thresholds[:, steps]
        thresholds = np.where(model.needs_order[:, None], np.sort(thresholds), thresholds)
        weights = None if items.weights is None else items.weights[:, steps]
        correlation = (given.factor @ given.factor.T)[np.ix_(order, order)]
        return cls(
            replace(items, slopes=slopes, thresholds=thresholds, weights=weights), correlation
        )


def coordinates_near(
    mapping: CoordinateMap, items: Items, correlation: np.ndarray | None = None
) -> np.ndarray:
    """Coordinates near `items`, whose slopes are on the spec's traits, under the constraints.

    Their polynomials, if any, must be of no higher degree than the model's.
    """
    model, values = mapping.model, dict[str, Array]()
    items = replace(items, thresholds=np.where(model.types.steps, items.thresholds, 0))
    for family, members in model.families.items():
        items, own = family.start(items, model.types, members)
        values |= own
    values |= _slopes_and_polynomials(model, items)
    values[model.notation.thresholds] = model.notation.sign * items.thresholds
    bounds = np.broadcast_to(START_ASYMPTOTES, (len(model.q), 2))
    if items.asymptotes is not None:
        bounds = np.where(items.asymptotes == (0, 1), bounds, items.asymptotes)
    values |= {"c": bounds[:, :1], "d": bounds[:, 1:]}
    cells = _obeying(model, model.table.cells(values))
    if correlation is not None:
        # Zeros among the correlations could leave the others impossible, unless they are small.
        pairs, most = correlation[model.population.places], model.population.traits - 1
        complete = 2 * len(pairs) == most * (most + 1)
        values = model.one_group.population.values(pairs * (0.95 if complete else 0.9 / most))
    return mapping.of_alike(values | model.table.named(cells), ROOMY)


def _slopes_and_polynomials(model: Model, items: Items) -> Values:
    """An item's steepness goes to its slopes or to its polynomial, as the notation has it."""
    slopes, fixed = items.slopes, model.table.named(model.table.value)["a"]
    coefficients = np.eye(1, model.polynomials.powers.shape[1]) + 0 * slopes[:, :1]
    if items.polynomial is not None:
        given = items.polynomial[:, : coefficients.shape[1]]
        coefficients[:, : given.shape[1]] = given
        coefficients *= model.polynomials.powers
    powers = np.arange(1, coefficients.shape[1] + 1)
    if model.notation == FMP:
        coefficients = coefficients * np.abs(slopes) ** powers
    else:
        steepness = np.maximum(coefficients[:, :1], 0.02)
        slopes, coefficients = slopes * steepness, coefficients / steepness**powers
        coefficients[:, 0] = 1
        # A trait is turned to agree with its fixed slopes.
        slopes = slopes * np.where((slopes * fixed).sum(axis=0) < 0, -1, 1)
    values = {"a": slopes, model.notation.polynomial: coefficients}
    if "tau" in model.blocks:
        values |= model.polynomials.to_greek(coefficients)
        values |= {"omega": values["omega"].clip(-20), "tau": values["tau"].clip(-8)}
    return values


def _obeying(model: Model, guess: np.ndarray) -> np.ndarray:
    """Cells like the `guess`, with the user's starts, fixed values and equalities."""
    free, index = model.table.layout.free, model.table.layout.index
    given = model.table.start.clip(guess - FARTHEST_START, guess + FARTHEST_START)
    slopes = model.table.named(model.table.start)["a"]
    given[:, model.table.columns["a"]] = np.copysign(
        np.abs(slopes).clip(NEW_SLOPE, STEEPEST_START), slopes
    )
    cells = np.where(np.isnan(given), guess, given)
    if model.table.layout.own_size < model.table.layout.item_size:
        means = np.bincount(index[free], cells[free]) / np.bincount(index[free])
        cells = means[index]
    cells = np.where(free, cells, model.table.value)
    # A graded item's free thresholds make way for its others.
    columns, sign = model.table.columns[model.notation.thresholds], model.notation.sign
    constrained = (model.table.exists & ~model.table.layout.own)[:, columns]
    for item in np.flatnonzero(model.needs_order & constrained.any(axis=1)):
        count = model.categories[item] - 1
        held = constrained[item, :count]
        steps = cells[item, columns][:count]
        before = np.sort(sign * guess[item, columns][:count]) + 0.01 * np.arange(count)
        shifts = sign * steps[held] - before[held]
        steps[:] = sign * (before + np.interp(before, before[held], shifts))
    return cells
