"""Finding items that fall as their trait rises.

Correlations alone cannot tell: where earlier answers decide who gets an item, as in an adaptive
test, sound items correlate negatively. So the slopes of a fitted model decide.
"""

import numpy as np

from irtmagic.errors import DataError, SpecError, listing
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.information import information
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.starts import leading_loadings, linear_start
from irtmagic.integration.groups import AnyPatterns, parts_of, pooled, within
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.default_priors import WIDE_PRIORS
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.model import Model
from irtmagic.progress import Tick
from irtmagic.spec import QSpec, parse_prior

CLEAR_Z = 3.5  # a sound item is refused less than once in 4,000 times, however weak it is
CLEAR_LOADING = 0.1  # a slope times its item's SD, which is about its correlation with the trait
ENOUGH_ANSWERS = 5000
EITHER_SIGN = {"a": parse_prior("Normal(0, 2)"), "b": WIDE_PRIORS["b"]}


def require_rising(model: Model, patterns: AnyPatterns, tick: Tick, sampled: bool) -> None:
    """Refuse items that clearly fall as their traits rise, where their slopes must be positive.

    Under the default prior they must if the model is `sampled`. Among correlated traits a falling
    item may be explained by another of its traits, so there it must fall with all of them.
    """
    tied, fixed = model.items_where("equal_slopes"), model.table.named(model.table.value)["a"]
    rising = np.zeros(fixed.shape, dtype=bool)
    for prior, cells in model.priors_of("a"):
        rising |= cells & ((prior.support[0] >= 0 if prior else sampled) | tied[:, None])
    ordered = model.q & ~model.items_where("unordered")[:, None]
    against = np.zeros(rising.shape, dtype=bool)
    # Together, groups that took items of their own level would make sound items seem to fall.
    takes_apart = model.groups and not np.all(model.groups.taken)
    for trait, members in enumerate(ordered.T):
        signs = (np.sign(fixed) + rising)[members, trait]
        if not rising[:, trait].any():
            if model.table.free("a")[:, trait].any():  # the trait can turn to suit a fixed slope
                continue
            signs *= -1 if signs.sum() < 0 else 1
        own = within(patterns).correlations.matrix[np.ix_(members, members)]
        gapped = pooled(patterns).gapped
        if len(signs) > 1 and (gapped or (leading_loadings(own) * signs < 0).any()):
            for part in parts_of(patterns if takes_apart else pooled(patterns)):
                if (taken := members[part.items]).sum() > 1:
                    sample = part.patterns.of_items(taken).thinned(ENOUGH_ANSWERS)
                    rows = part.items[taken]
                    own_signs = signs[members.cumsum()[rows] - 1]
                    against[rows, trait] |= _against(sample, own_signs, tick)
    if (wrong := (against & (fixed < 0)).any(axis=1)).any():
        raise SpecError(
            f"the slope of {listing(np.array(model.spec.items)[wrong])} is fixed below zero, but "
            "the answers rise with those to items whose slopes must be positive. Change its sign, "
            "or allow negative slopes with the prior a ~ Normal(0, 1)."
        )
    falling = (against == model.q).all(axis=1) if model.spec.correlated else against.any(axis=1)
    if falling.any():
        found = [model.spec.items[item] for item in np.flatnonzero(falling).tolist()]
        verb, them = ("runs", "it") if len(found) == 1 else ("run", "them")
        remedy = "; or allow negative slopes with the prior a ~ Normal(0, 1)"
        if tied[falling].any() or not model.table.free("a").any():
            remedy = ""
        raise DataError(
            f"{listing(found, 30)} {verb} against the other items of the same trait, and this "
            f"model's items must rise with their traits. Reverse {them} (reverse={found!r}), "
            f"check the key, or leave {them} out{remedy}."
        )


def _against(patterns: Patterns, signs: np.ndarray, tick: Tick) -> np.ndarray:
    """Which items' slopes on one trait, turned to suit most of them, clearly lack their `signs`."""
    count = len(patterns.categories)
    spec = QSpec(tuple(map(str, range(count))), ("trait",), np.ones((count, 1), bool), (), {}, ())
    mapping = CoordinateMap(Model(spec, ItemTypes.of(patterns.categories), priors=EITHER_SIGN))
    mode = rough_mode(
        chain := ChainRule(mapping), patterns, linear_start(mapping, patterns, tick), tick
    )
    items = mapping.items(mode)
    slopes = items.slopes[:, 0]
    slopes = slopes * np.sign(np.sign(slopes).sum() or slopes.sum())
    falling = signs * slopes * patterns.correlations.sds < -CLEAR_LOADING
    if falling.any():
        matrix = information(chain, mode, choose_quadratures(items, patterns, 0), patterns)
        variances = mapping.layout.split(np.diag(np.linalg.pinv(matrix, hermitian=True)))[0][:, 0]
        falling &= slopes**2 > CLEAR_Z**2 * np.abs(variances)
    return falling
