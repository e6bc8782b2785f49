"""A model's values under the names, and in the shapes, that users see.

The functions that dispatch on the model are for continuous traits here; see `skill_reporting`.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import singledispatch
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.model.arrays import Values
from irtmagic.model.curves import Curves
from irtmagic.model.model import FMP, GREEK, Model

MONITORED_THETA = np.array([[-2.0, -1, 1, 2]])  # at 0 an item's curve is that of its intercepts
OF_POPULATION = ("mean", "sd", "factor", "coefficient", "shape", "profiles")


@singledispatch
def labels(model: Model) -> dict[str, Sequence[Hashable]]:
    """The labels along each axis."""
    spec, width, k = model.spec, model.categories.max(), model.k.max()
    numbered = {"step": width - 1, "pair": k, "power": 2 * k + 1}
    named: dict[str, Sequence[Hashable]] = {
        "item": spec.items,
        "trait": spec.traits,
        "other": spec.traits,
    }
    named |= {"term": model.regression.terms} if model.regression else {}
    named |= {"basis": range(1, len(model.flexible.units) + 1)} if model.flexible else {}
    named |= {"group": model.groups.names} if model.groups else {}
    return (
        named | {axis: range(1, n + 1) for axis, n in numbered.items()} | {"category": range(width)}
    )


@singledispatch
def axes(model: Model) -> dict[str, tuple[str, ...]]:
    """The axes of each value."""
    found = {
        name: ("item", block.axis)[: 1 + bool(block.axis)] for name, block in model.blocks.items()
    }
    found |= {model.notation.polynomial: ("item", "power"), "steps": ("item", "step")}
    if model.notation != FMP:
        found |= dict.fromkeys(["b", "MDISC", "MDIFF"], ("item",))
    if model.differs_by_group:
        found = {name: ("group", *own) for name, own in found.items()}
    if model.groups:
        found |= dict.fromkeys(["mean", "sd"], ("group", "trait"))
    found |= {"coefficient": ("term", "trait"), "skewness": ("trait",), "shape": ("basis",)}
    return found | {"correlation": ("group",) * bool(model.groups) + ("trait", "other")}


def once(model: Model, values: Values) -> Values:
    """`values`, where the items have an axis of groups only if they differ by group."""
    if not model.groups or model.differs_by_group:
        return values
    return {n: v if n in OF_POPULATION else v[..., 0, :, :] for n, v in values.items()}


def _shared(model: Model, values: Values, name: str) -> np.ndarray:
    """A value of the population that all groups have in common."""
    own = values[name]
    return own.take(0, axis=-1 - len(axes(model)[name])) if model.groups else own


@singledispatch
def whole(model: Model, values: Values) -> Values:
    """Whole arrays. An absent step is NaN, and any other absent entry has its neutral value."""
    found = _of_items(model, once(model, values))
    if model.population.pairs:
        found["correlation"] = model.population.correlation(values)
    if model.regression:
        found["coefficient"] = _shared(model, values, "coefficient")
    if model.flexible:
        found["skewness"] = model.flexible.skewness(_shared(model, values, "shape"))
    return found | {name: values[name] for name in ("mean", "sd") if model.groups}


def _of_items(model: Model, values: Values) -> Values:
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
    return found


def drawn(model: Model, values: Values) -> Values:
    """`whole`, with the Greek parameters of any polynomials."""
    found, values = whole(model, values), once(model, values)
    if model.flexible:
        found["shape"] = _shared(model, values, "shape")
    if "tau" in values:
        if model.notation == FMP:
            found["omega"] = values["omega"][..., 0]
        found |= {"alpha": values["alpha"], "tau": values["tau"]}
    return found


@singledispatch
def entries(model: Model, free_only: bool) -> dict[str, np.ndarray]:
    """Which entries of `whole` exist and have a meaning or, if `free_only`, are also estimated."""
    found = _entries_of_a_group(model, free_only)
    shared = {"coefficient": np.array(model.regression.free)} if model.regression else {}
    shared |= {"skewness": np.ones(1, dtype=bool)} if model.flexible else {}
    if not (groups := model.groups):
        return found | shared
    if model.differs_by_group:
        taken = np.array(groups.taken)
        for name in found.keys() - {"correlation"}:
            found[name] = found[name] & (taken if found[name].ndim == 1 else taken[..., None])
    others = groups.placed[:, None]
    for name, free in ("mean", groups.free_means), ("sd", groups.free_sds):
        found[name] = (others & free) | (not free_only)
    return found | shared


def _entries_of_a_group(model: Model, free_only: bool) -> dict[str, np.ndarray]:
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
    found = reported(model, model.rotation.applied(values) if model.rotation else values)
    if model.notation == FMP:
        items = model.items_on_traits(once(model, values))
        packed = items.packed()
        draws, count = packed[..., 0, 0].size, len(model.q)
        flat = items[(0,) * (packed.ndim - 2)][np.tile(np.arange(count), draws)]
        curves = Curves(flat.unpacked(packed.reshape(draws * count, -1)), MONITORED_THETA)
        scores = np.tensordot(range(model.categories.max()), curves.probabilities, 1)
        moves = model.table.layout.free.any(axis=1, keepdims=True)
        found["curve"] = np.where(moves, scores.reshape(*packed.shape[:-1], -1), np.nan)
    return found


def by_item(model: Model, values: Values) -> pd.DataFrame:
    """One point's `whole` or `reported` values, with a row for each item, or group and item."""
    along, names, columns = labels(model), axes(model), {}
    if model.groups and model.differs_by_group:
        own = [name for name in values if "item" in names[name]]
        tables = {
            group: by_item(model.one_group, {name: values[name][number] for name in own})[taken]
            for number, (group, taken) in enumerate(
                zip(model.groups.names, np.array(model.groups.taken), strict=True)
            )
        }
        return pd.concat(tables, names=["group"])
    for name, array in values.items():
        match names[name]:
            case ("item",):
                columns[name] = array
            case ("item", axis):
                prefix = {"a": "a_", "steps": "b"}.get(name, name)
                columns |= {f"{prefix}{n}": v for n, v in zip(along[axis], array.T, strict=True)}
    columns.pop("m1", None)  # always 1
    return pd.DataFrame(columns, pd.Index(model.spec.items, name="item"))


def in_rows_of(table: pd.DataFrame, model: Model, values: ArrayLike) -> np.ndarray:
    """The `values` (item,) for the rows of a table that `by_item` made."""
    return np.asarray(values)[
        pd.Index(model.spec.items).get_indexer(table.index.get_level_values(-1))
    ]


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


def by_group(model: Model, means: Values, errors: Values | None = None) -> pd.DataFrame:
    """Each group's size, and its traits' means and SDs, each followed by any of the `errors`."""
    assert model.groups
    columns: dict[str, object] = {"persons": model.groups.persons}
    for (place, trait), name in product(enumerate(model.spec.traits), ("mean", "sd")):
        columns[f"{name}_{trait}"] = means[name][:, place]
        if errors:
            columns[f"{name}_{trait}_se"] = errors[name][:, place]
    return pd.DataFrame(columns, pd.Index(model.groups.names, name="group"))


def by_term(model: Model, columns: Mapping[str, Values]) -> pd.DataFrame:
    """A row for each trait and each term that it is regressed on."""
    assert model.regression
    index = pd.MultiIndex.from_product(
        [model.spec.traits, model.regression.terms], names=["trait", "term"]
    )
    table = pd.DataFrame({name: v["coefficient"].T.ravel() for name, v in columns.items()}, index)
    return table[np.transpose(model.regression.free).ravel()]


@singledispatch
def population_parameters(model: Model) -> list[tuple[str, str, float, str]]:
    """Each one's trait and name, its value where it is fixed, and the name of its prior."""
    own = model.spec.traits
    kinds = [
        (f"{own[i]}*{own[j]}", "correlation", 0.0, "correlation") for i, j in model.spec.correlated
    ]
    if model.groups:
        kinds += [
            (t, name, fixed, name) for name, fixed in (("mean", 0.0), ("sd", 1.0)) for t in own
        ]
    if model.regression:
        terms, cells = model.regression.terms, np.argwhere(model.regression.free)
        kinds += [(own[d], f"~ {terms[t]}", 0.0, "coefficient") for t, d in cells]
    return kinds + [(own[0], f"shape{n}", 0.0, "shape") for n in labels(model).get("basis", ())]


def parameter_table(model: Model, parameters: np.ndarray) -> pd.DataFrame:
    """The model's table at `parameters` (size,), with a row for each parameter of each item."""
    table, layout, along = model.table, model.table.layout, labels(model)
    names: list[str] = []
    traits = np.full(layout.shape[1], "", dtype=object)
    priors = np.full(layout.shape, "", dtype=object)
    traits[table.columns["a"]] = model.spec.traits
    for name, block in model.blocks.items():
        numbered = block.axis and (name, block.axis, len(along["step"])) != ("b", "step", 1)
        prefix = "a_" if name == "a" else name
        names += [f"{prefix}{n}" for n in along[block.axis]] if numbered else [name]
        for prior, own in model.priors_of(name):
            priors[:, table.columns[name]][own] = str(prior or "")
    # What a family makes equal has no label of the user's, so it is called after its column.
    shown = np.where((table.labels == "") & layout.free & ~layout.own, names, table.labels)
    groups = model.groups.names if model.groups else ("all",)
    numbers, of_population = (
        part if model.groups else part[None]
        for part in model.layout.split(np.arange(1, model.size + 1))
    )
    taken = np.array(model.groups.taken)[..., None] if model.groups else [[[True]]]
    group, item, column = np.nonzero(table.exists & taken)
    rows = {
        "group": pd.Index(groups)[group],
        "item": np.array(model.spec.items, dtype=object)[item],
        "trait": traits[column],
        "name": np.where(traits == "", np.array(names, dtype=object), "a")[column],
        "value": table.value[item, column],
        "free": layout.free[item, column],
        "label": shown[item, column],
        "prior": priors[item, column],
        "number": numbers[group, item, column],
    }
    others = [
        [group, "", trait, name, fixed, n > 0, "", str(model.priors.get(key, "") if n else ""), n]
        for group, places in zip(groups, of_population.tolist(), strict=True)
        for (trait, name, fixed, key), n in zip(population_parameters(model), places, strict=True)
    ]
    parts = [pd.DataFrame(rows), pd.DataFrame(others, columns=list(rows))]
    frame = pd.concat([part for part in parts if len(part)], ignore_index=True)
    return frame.assign(value=frame["value"].mask(frame["free"], parameters[frame["number"] - 1]))
