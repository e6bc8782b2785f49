"""The exact sum over traits that take only a few values, as skills do."""

import numpy as np

from irtmagic.integration.grid import Grid
from irtmagic.model.items import Items


class Enumeration(Grid):
    """A grid whose nodes are all there are. Their weights are the tilt's."""

    @property
    def description(self) -> str:
        return f"an exact sum of {self.log_weights.size:,} terms"


def enumeration(items: Items) -> Enumeration | None:
    """That of these items, if their traits are discrete."""
    nodes = items.tilt.own_nodes if items.tilt else None
    return None if nodes is None else Enumeration(nodes, np.zeros(nodes.shape[1]))
