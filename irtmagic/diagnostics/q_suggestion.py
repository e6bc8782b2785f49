"""From a rotated solution to a Q-matrix that is sparse, identified, and borne out by a refit."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from irtmagic.diagnostics.q_evidence import Rules, evidence, revised
from irtmagic.errors import SpecError
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.given_start import coordinates_near
from irtmagic.estimation.mode import approach, find_mode
from irtmagic.estimation.solution import Solution
from irtmagic.model.identification import why_unidentified
from irtmagic.model.loadings import comparable_loadings
from irtmagic.model.model import Model
from irtmagic.progress import Tick

FEWEST_ITEMS = 3  # of a trait


def suggested_q(solution: Solution, free: Model, cutoff: float, tick: Tick) -> np.ndarray:
    """The matrix (item, trait) for a rotated `solution`, whose model for ML is `free`.

    It starts from each item's largest loading, and any other that reaches the `cutoff`.
    """
    rotation, estimates = solution.model.rotation, solution.estimates
    assert rotation
    loadings = comparable_loadings(estimates)
    general = rotation.general(len(loadings.T))
    sizes = np.abs(loadings) * ~general
    main, salient = sizes == sizes.max(axis=1, keepdims=True), sizes >= cutoff
    given = general | (main & salient) if general.any() else main
    # Held independent, correlated traits would call for cells that no item needs.
    pairs = () if general.any() else tuple(combinations(range(len(general)), 2))
    model = replace(free, spec=replace(free.spec, correlated=pairs), rotation=None)
    model = _identified(model, given, given | salient, sizes)
    mapping, patterns = CoordinateMap(model), solution.patterns
    slopes = estimates.means()["a"] * model.q
    start = coordinates_near(
        mapping, replace(estimates.items, slopes=slopes), estimates.factor @ estimates.factor.T
    )
    chain = ChainRule(mapping)
    _, result = find_mode(chain, patterns, approach(chain, patterns, start, tick), tick)
    if not result.converged:  # so its tests would not hold
        return model.q
    first = Solution(model, patterns, result, design=solution.design)
    # A rotated trait may point either way, so a slope's sign says nothing against it.
    return revised(first, evidence(first), tick, Rules(given, cutoff, any_sign=True))[0].model.q


def _identified(model: Model, given: np.ndarray, q: np.ndarray, sizes: np.ndarray) -> Model:
    """The `model` with this `q`, once each trait has enough items and no cell is one too many."""
    q = q.copy()
    for column, own in zip(q.T, sizes.T, strict=True):
        column[np.argsort(-(own + 10 * column))[:FEWEST_ITEMS]] = True
    spare = sorted(np.argwhere(q & ~given).tolist(), key=lambda cell: -sizes[*cell])
    while reason := why_unidentified(trial := replace(model, spec=replace(model.spec, matrix=q))):
        spare = [cell for cell in spare if q[:, cell[1]].sum() > FEWEST_ITEMS]
        if not spare:
            raise SpecError(
                f"these loadings give no Q-matrix that data could identify: {reason}. "
                "Try fewer traits."
            )
        q[*spare.pop()] = False
    return trial
