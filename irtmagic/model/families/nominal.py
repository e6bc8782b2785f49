"""Bock's (1972) nominal response model, in the form of Thissen, Cai and Bock (2010).

Each category has a scoring coefficient, by which it multiplies the item's predictor. Those of the
two categories at the ends of the trait are fixed, at 0 and at the number of steps. If the others
fall on the whole numbers between, the item is a generalised partial credit item.
"""

from dataclasses import replace
from types import MappingProxyType

import numpy as np

from irtmagic.model.arrays import Values, namespace
from irtmagic.model.families.family import Constant, Family, ItemTypes
from irtmagic.model.items import Items
from irtmagic.model.table import Block


class Nominal(Family):
    title = "Nominal response"
    equation = "(scoring[x] − scoring[x − 1])·{predictor} {minus} {b}[x]"
    remark = "The scoring of the two categories at the ends of the trait is fixed"
    unordered = True
    wide_priors = MappingProxyType({"scoring": "Normal(1, 5)"})

    def blocks(self, types: ItemTypes, members: np.ndarray) -> dict[str, Block]:
        category = np.arange(max(types.categories))
        top = np.array(types.categories)[:, None] - 1
        exists = members[:, None] & (category <= top)
        lowest, highest = (
            exists & (category == np.array(end)[:, None]) for end in (types.lowest, types.highest)
        )
        value = np.select([lowest, highest], [0, top], category)
        return {"scoring": Block("category", exists, value, fixed=lowest | highest)}

    def derive(self, values: Values, types: ItemTypes, members: np.ndarray) -> Values:
        scoring = values["scoring"]
        weights = scoring[..., 1:] - scoring[..., :-1]
        return {"weights": namespace(scoring).where(types.steps, weights, 1)}

    def start(self, items: Items, types: ItemTypes, members: np.ndarray) -> tuple[Items, Values]:
        scoring, rows = items.scoring, range(len(members))
        scoring = scoring - scoring[rows, types.lowest, None]
        unit = scoring[rows, types.highest, None] / types.steps.sum(axis=1, keepdims=True)
        unit = np.where(members[:, None] & (np.abs(unit) > 1e-3), unit, 1)
        return replace(items, slopes=items.slopes * unit), {"scoring": scoring / unit}

    def code(self, types: ItemTypes, members: np.ndarray, constant: Constant) -> list[str]:
        return ["weights = jnp.diff(scoring, axis=1)"]  # which are 1 for all other items
