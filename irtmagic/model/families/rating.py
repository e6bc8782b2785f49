"""Andrich's (1978) rating scale model.

An item has one location. Its steps lie at offsets from it that sum to zero, and that are the same
for all items whose answers have the same labels.
"""

from dataclasses import replace

import numpy as np

from irtmagic.model.arrays import Values, namespace
from irtmagic.model.families.family import Constant, Family, ItemTypes
from irtmagic.model.items import Items
from irtmagic.model.table import Block


class RatingScale(Family):
    title = "Rating scale"
    equation = "{predictor} {minus} {b} − offset[x]"
    remark = "Items with the same answer labels share their offsets, which sum to 0"
    equal_slopes = True
    one_threshold = True

    def blocks(self, types: ItemTypes, members: np.ndarray) -> dict[str, Block]:
        steps, last = _steps(types, members)
        equal = np.array(types.scales)[:, None] * steps.shape[1] + np.arange(steps.shape[1])
        return {
            "offset": Block(
                "step",
                steps & ~last,
                equal=equal,
                implied=last & steps[:, 1:].any(axis=1, keepdims=True),
            )
        }

    def derive(self, values: Values, types: ItemTypes, members: np.ndarray) -> Values:
        (steps, last), offset = _steps(types, members), values["offset"]
        xp = namespace(offset)
        offset = xp.where(last, -offset.sum(axis=-1, keepdims=True), offset)
        thresholds = xp.where(steps, values["thresholds"][..., :1] + offset, values["thresholds"])
        return {"thresholds": thresholds, "offset": offset}

    def start(self, items: Items, types: ItemTypes, members: np.ndarray) -> tuple[Items, Values]:
        location = items.thresholds.mean(axis=1, where=types.steps, keepdims=True)
        thresholds = np.where(members[:, None], location, items.thresholds)
        return replace(items, thresholds=thresholds), {"offset": items.thresholds - location}

    def code(self, types: ItemTypes, members: np.ndarray, constant: Constant) -> list[str]:
        steps, last = _steps(types, members)
        rated, final = constant("RATED", steps), constant("LAST_STEP", last)
        return [
            f"offset = jnp.where({final}, -offset.sum(axis=1, keepdims=True), offset)",
            f"steps = jnp.where({rated}, steps[:, :1] + offset, steps)",
        ]


def _steps(types: ItemTypes, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members' steps (item, step), and which of them is an item's last."""
    steps = types.steps & members[:, None]
    return steps, steps & (np.arange(steps.shape[1]) == np.array(types.categories)[:, None] - 2)
