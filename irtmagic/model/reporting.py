"""A model's values under the names, and in the shapes, that users see."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from irtmagic.model.arrays import Values
from irtmagic.model.curves import Curves
from irtmagic.model.model import FMP, GREEK, Model

MONITORED_THETA = np.array([[-2.0, -1, 1, 2]])  # at 0 an item's curve is that of its intercepts


def labels(model: Model) -> dict[str, Sequence[Hashable]]:
    """The labels along each axis."""
    spec, width, k = model.spec, model.categories.max(), model.k.max()
    numbered = {"step": width - 1, "pair": k, "power": 2 * k + 1}
    named = {"item": spec.items, "trait": spec.traits, "other": spec.traits}
    return (
        named | {axis: range(1, n + 1) for axis, n in numbered.items()} | {"category": range(width)}
    )


def axes(model: Model) -> dict[str, tuple[str, ...]]:
    """The axes of each value."""
    found = {
        name: ("item", block.axis)[: 1 + bool(block.axis)] for name, block in model.blocks.items()
    }
    found |= {model.notation.polynomial: ("item", "power"), "steps": ("item", "step")}
    if model.notation != FMP:
        found |= dict.fromkeys(["b", "MDISC", "MDIFF"], ("item",))
    return found | {"correlation": ("trait", "other")}


def whole(model: Model, values: Values) -> Values:
    """Whole arrays. An absent step is NaN, and any other absent entry has its neutral value."""
    polynomial, steps = model.notation.polynomial, model.types.steps
    thresholds = np.where(steps, values["thresholds"], np.nan)
    if model.notation == FMP:
        found = {"xi": -thresholds, "b": values["b"]}
    else:  # an ordered item's b is the mean of its steps
        found = {"a": values["a"], "b": thresholds.mean(axis=-1, where=steps)}
        if steps.shape[1] > 1:
            found["steps"] = thresholds
    for name, block in model.blocks.items():
        if name not in (*found, "a", *GREEK, polynomial) and block.exists.any():
            found[name] = values[name] if block.axis else values[name][..., 0]
    if model.notation == FMP:
        return found
    if polynomial in values:
        found[polynomial] = values[polynomial]
    found["MDISC"] = np.sqrt((values["a"] ** 2).sum(axis=-1))  # Equation 4 of the M2PL-Q paper
    found["MDIFF"] = found["b"] / found["MDISC"]  # Equation 5
    if model.population.pairs:
        found["correlation"] = model.population.correlation(values)
    return found


def drawn(model: Model, values: Values) -> Values:
    """`whole`, with the Greek parameters of any polynomials."""
    found = whole(model, values)
    if "tau" in values:
        if model.notation == FMP:
            found["omega"] = values["omega"][..., 0]
        found |= {"alpha": values["alpha"], "tau": values["tau"]}
    return found


def entries(model: Model, free_only: bool) -> dict[str, np.ndarray]:
    """Which entries of `whole` exist and have a meaning or, if `free_only`, are also estimated."""
    table, notation, polynomials = model.table, model.notation, model.polynomials
    cells = table.named(table.layout.free if free_only else table.exists)
    cells = {name: own | model.blocks[name].implied for name, own in cells.items()}
    found = {n: own if model.blocks[n].axis else own[:, 0] for n, own in cells.items()}
    if "tau" in cells:
        higher = polynomials.powers & (np.arange(polynomials.powers.shape[1]) > 0)
        found[notation.polynomial] = higher | (cells["omega"] & polynomials.powers)
    steps = cells[notation.thresholds]
    follow = model.items_where("one_threshold") & ((model.categories > 2) | steps[:, 0])
    all_steps = steps | (model.types.steps & follow[:, None])
    if notation == FMP:
        return found | {"xi": all_steps}
    pairs = np.zeros((model.population.traits,) * 2, dtype=bool)
    pairs[model.population.places] = True
    found |= {"b": steps.any(axis=1), "steps": all_steps, "MDISC": cells["a"].any(axis=1)}
    at_zero = (table.value[:, table.columns["b"]].sum(axis=1) == 0) & ~found["b"]
    found["MDIFF"] = found["b"] | (found["MDISC"] & ~at_zero)
    found["a"] = cells["a"] & ~model.switching
    return found | {"correlation": pairs & ~model.switching & ~model.switching[:, None]}


def reported(model: Model, values: Values, free_only: bool = True) -> Values:
    """`whole`, with NaN outside its `entries`."""
    kept = entries(model, free_only)
    return {name: np.where(kept[name], v, np.nan) for name, v in whole(model, values).items()}


def monitored(model: Model, values: Values) -> Values:
    """The values on which the convergence of draws is judged.

    A polynomial's Greek pairs can swap places, so it is judged on its coefficients. An FMP item is
    also judged on its expected score at a few points.
    """
    found = reported(model, values)
    if model.notation == FMP:
        items = model.items(values)
        packed = items.packed()
        draws, count = packed[..., 0, 0].size, len(model.q)
        flat = items[(0,) * (packed.ndim - 2)][np.tile(np.arange(count), draws)]
        curves = Curves(flat.unpacked(packed.reshape(draws * count, -1)), MONITORED_THETA)
        scores = np.tensordot(range(model.categories.max()), curves.probabilities, 1)
        moves = model.layout.free.any(axis=1, keepdims=True)
        found["curve"] = np.where(moves, scores.reshape(*packed.shape[:-1], -1), np.nan)
    return found


def by_item(model: Model, values: Values) -> pd.DataFrame:
    """One point's `whole` or `reported` values, with a row for each item."""
    along, names, columns = labels(model), axes(model), {}
    for name, array in values.items():
        match names[name]:
            case ("item",):
                columns[name] = array
            case ("item", axis):
                prefix = {"a": "a_", "steps": "b"}.get(name, name)
                columns |= {f"{prefix}{n}": v for n, v in zip(along[axis], array.T, strict=True)}
    columns.pop("m1", None)  # always 1
    return pd.DataFrame(columns, pd.Index(model.spec.items, name="item"))


def by_entry(model: Model, columns: Mapping[str, Values]) -> pd.DataFrame:
    """A row for each entry of each value of ``"estimate"``, named like ``a[E1, lexical]``."""
    names, along, own = list(columns["estimate"]), labels(model), axes(model)
    rows = [
        f"{name}[{', '.join(map(str, place))}]"
        for name in names
        for place in product(*(along[axis] for axis in own[name]))
    ]
    flat = {
        column: np.concatenate([values[name].ravel() for name in names])
        for column, values in columns.items()
    }
    return pd.DataFrame(flat, pd.Index(rows, name="parameter"))


def parameter_table(model: Model, parameters: np.ndarray) -> pd.DataFrame:
    """The model's table at `parameters` (size,), with a row for each parameter of each item."""
    table, layout, along = model.table, model.layout, labels(model)
    cells, correlations = layout.split(parameters)
    names: list[str] = []
    traits = np.full(cells.shape[1], "", dtype=object)
    priors = np.full(cells.shape, "", dtype=object)
    traits[table.columns["a"]] = model.spec.traits
    for name, block in model.blocks.items():
        numbered = block.axis and (name, block.axis, len(along["step"])) != ("b", "step", 1)
        prefix = "a_" if name == "a" else name
        names += [f"{prefix}{n}" for n in along[block.axis]] if numbered else [name]
        for prior, own in model.priors_of(name):
            priors[:, table.columns[name]][own] = str(prior or "")
    # What a family makes equal has no label of the user's, so it is called after its column.
    shown = np.where((table.labels == "") & layout.free & ~layout.own, names, table.labels)
    item, column = np.nonzero(table.exists)
    rows = {
        "item": np.array(model.spec.items, dtype=object)[item],
        "trait": traits[column],
        "name": np.where(traits == "", np.array(names, dtype=object), "a")[column],
        "value": np.where(layout.free, cells, table.value)[item, column],
        "free": layout.free[item, column],
        "label": shown[item, column],
        "prior": priors[item, column],
        "number": layout.index[item, column] + 1,
    }
    lkj = str(model.priors.get("correlation", ""))
    of_population = [
        [
            "",
            f"{model.spec.traits[i]}*{model.spec.traits[j]}",
            "correlation",
            value,
            True,
            "",
            lkj,
            layout.item_size + place + 1,
        ]
        for place, ((i, j), value) in enumerate(
            zip(model.spec.correlated, correlations, strict=True)
        )
    ]
    parts = [pd.DataFrame(rows), pd.DataFrame(of_population, columns=list(rows))]
    frame = pd.concat([part for part in parts if len(part)], ignore_index=True)
    frame.insert(0, "group", "all")
    return frame
