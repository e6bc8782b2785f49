"""Finding items that fall as their trait rises.

Correlations alone cannot tell: where earlier answers decide who gets an item, as in an adaptive
test, sound items correlate negatively. So the slopes of a fitted model decide.
"""

from collections.abc import Sequence

import numpy as np

from irtmagic.errors import DataError, listing
from irtmagic.estimators.chain_rule import ChainRule
from irtmagic.estimators.climbing import Tick
from irtmagic.estimators.information import information
from irtmagic.estimators.mode import choose_rule, rough_mode
from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.q_search import start_values
from irtmagic.estimators.starts import leading_loadings
from irtmagic.models.default_priors import WIDE_PRIORS
from irtmagic.models.qmodel import QModel
from irtmagic.spec import QSpec, parse_prior

CLEAR_Z = 3.5  # a sound item is refused less than once in 4,000 times, however weak it is
CLEAR_LOADING = 0.1  # a slope times its item's SD, which is about its correlation with the trait
ENOUGH_ANSWERS = 5000
EITHER_SIGN = {"a": parse_prior("Normal(0, 2)"), "b": WIDE_PRIORS["b"]}


def require_rising(
    names: Sequence[str],
    q: np.ndarray,
    patterns: Patterns,
    tick: Tick,
    independent: bool = True,
    remedy: str = "",
) -> None:
    """Refuse items that clearly fall as their traits rise, for a model whose slopes are positive.

    Among correlated traits a falling item may be explained by another of its traits, so there
    it must fall with all of them.
    """
    against = np.zeros(q.shape, dtype=bool)
    for trait, members in enumerate(q.T):
        within = patterns.correlations.matrix[np.ix_(members, members)]
        if members.sum() > 1 and (patterns.gapped or (leading_loadings(within) < 0).any()):
            own = patterns.of_items(members).thinned(ENOUGH_ANSWERS)
            against[members, trait] = _falling(own, tick)
    falling = against.any(axis=1) if independent else (against == q).all(axis=1)
    if falling.any():
        found = [names[item] for item in np.flatnonzero(falling).tolist()]
        verb, them = ("runs", "it") if len(found) == 1 else ("run", "them")
        raise DataError(
            f"{listing(found, 30)} {verb} against the other items of the same trait, and this "
            f"model's items must rise with their traits. Reverse {them} (reverse={found!r}), "
            f"check the key, or leave {them} out{remedy}."
        )


def _falling(patterns: Patterns, tick: Tick) -> np.ndarray:
    """Which items have a clearly negative slope on one trait, turned to suit most of them."""
    count = len(patterns.categories)
    spec = QSpec(tuple(map(str, range(count))), ("trait",), np.ones((count, 1), bool), (), {}, ())
    chain = ChainRule(model := QModel(spec, patterns.categories, EITHER_SIGN))
    mode = rough_mode(chain, patterns, start_values(model, patterns, tick), tick)
    items = model.items_at(mode)
    slopes = items.slopes[:, 0]
    slopes = slopes * np.sign(np.sign(slopes).sum() or slopes.sum())
    falling = slopes * patterns.correlations.sds < -CLEAR_LOADING
    if falling.any():
        matrix = information(chain, mode, choose_rule(items, patterns, 0), patterns)
        variances = model.split(np.diag(np.linalg.pinv(matrix, hermitian=True)))[0][:, 0]
        falling &= slopes**2 > CLEAR_Z**2 * np.abs(variances)
    return falling
