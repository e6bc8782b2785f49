"""The item tables of R's mirt, ltm and TAM. Where two models print alike, the user says which."""

from typing import Any

import numpy as np

from irtmagic.errors import SpecError, alternatives, listing
from irtmagic.linking.parameters import Parameters
from irtmagic.linking.tables import Columns, from_difficulties, merged, read_greek
from irtmagic.model.arguments import item_names


def _told(
    itemtype: Any, table: Columns, rows: np.ndarray, held: list[str], others: list[str]
) -> str:
    """The `itemtype` of these `rows`, whose columns fit those `held` by a bank and `others`."""
    if not rows.any():
        return ""
    names = listing(np.array(item_names(table.names, len(rows)))[rows], 3)
    given = [str(each).lower() for each in np.ravel([] if itemtype is None else itemtype)]
    found = [name for name in held + others if name.lower() in given]
    if len(found) != 1:
        raise SpecError(
            f"mirt prints the columns of {names} alike for {alternatives(held + others)}, whose "
            f"curves differ. Say which was fitted, as in itemtype='{held[0]}'."
        )
    if found[0] in others:
        raise SpecError(f"a bank cannot hold mirt's '{found[0]}' items, such as {names}.")
    return found[0]


def read_mirt(source: Any, itemtype: Any) -> Parameters:
    table = Columns(source)
    table.require("a1?|omega", expected="coef(model, simplify = TRUE)$items")
    if table.matching(r"a[2-9]"):
        raise SpecError(
            "a bank has one trait, and this table has several slopes for an item. For nominal "
            "items, save coef() without IRTpars = TRUE."
        )
    table.refuse_others(r"a1?|[bd]\d*|[cgu]|omega|(ak|xi|alpha|tau)\d+", "mirt")
    slopes, lower, upper = table.one("a1?")[:, None], table.one("g"), table.one("u")
    scoring, sums, places = table.block(r"ak\d+"), table.block(r"d\d+"), table.block(r"b\d+")
    steps = table.block(r"d[1-9]\d*")
    cumulative = np.isnan(table.one("d0")) & ~np.isnan(steps).all(axis=1)
    placed, shift = ~np.isnan(places).all(axis=1), table.one("c")[:, None]
    shifted = placed & ~np.isnan(shift[:, 0])

    bare = ~np.isnan(table.one("d")) & np.isnan(lower)
    _told(itemtype, table, bare, ["2PL", "Rasch"], ["ideal"])
    _told(itemtype, table, cumulative, ["graded"], ["sequential", "Tutz"])
    plain = _told(itemtype, table, placed & ~shifted, ["graded", "gpcm", "Rasch"], [])
    rated = _told(itemtype, table, shifted, ["gpcmIRT", "rsm", "grsm", "grsmIRT"], [])
    if itemtype is not None and not (bare | cumulative | placed).any():
        raise SpecError("this table's columns say what its items are. Drop itemtype=.")

    is_grsm = rated.startswith("grsm")
    xi = merged(
        table.block("d"),
        -slopes * table.block("b"),
        np.diff(sums, axis=1),  # gpcm's and nominal's d are sums of the intercepts so far
        np.where(cumulative[:, None], steps, np.nan),
        -slopes * places,
        slopes * (places + shift) if is_grsm else shift - slopes * places,
        table.block(r"xi\d+"),
    )
    pairs = table.block(r"alpha\d+"), table.block(r"tau\d+")
    coefficients = read_greek(xi, table.one("omega"), *pairs).coefficients
    line = np.isnan(table.one("omega"))
    coefficients[line] = slopes[line] * np.eye(coefficients.shape[1])[0]

    graded = cumulative | (placed & np.where(shifted, is_grsm, plain == "graded"))
    nominal = (np.nan_to_num(scoring - np.arange(scoring.shape[1])) != 0).any(axis=1)
    families = np.select([graded, nominal], ["graded", "nominal"], "gpcm")
    found = Parameters(table.names, xi, coefficients, lower, upper, families, free_variance=True)
    if not nominal.any():
        return found
    signs = np.where(nominal[:, None] & (slopes < 0), -1, 1)
    scoring = merged(np.full((len(xi), xi.shape[1] + 1), np.nan), scoring * signs)
    return found._replace(coefficients=coefficients * signs, scoring=scoring)


def read_ltm(source: Any, irt_param: bool | None) -> Parameters:
    table = Columns(source)
    intercept, slope, lower = r"\(intercept\)|beta\.1?i", r"z1|beta|beta\.2i", r"gussng|c\.i"
    places, steps, extremes = r"dffclt|extrmt\d*", r"catgr\.\d+", r"beta\.\d+"
    intercepts = "|".join([intercept, places, steps, extremes])
    table.require(
        f"{slope}|dscrmn", intercepts, expected="coef() of ltm's rasch, ltm, tpm, grm or gpcm"
    )
    table.refuse_others("|".join([intercepts, slope, lower, "dscrmn"]), "ltm")
    if bool(table.matching(steps)) != (irt_param is not None):
        raise SpecError(
            "ltm's gpcm prints thresholds and intercepts under the same names. Give its IRT.param: "
            "irt_param=True, which is ltm's default, or irt_param=False."
            if irt_param is None
            else "only the table of ltm's gpcm needs irt_param=. Drop it."
        )
    slopes = table.one(f"{slope}|dscrmn")
    if irt_param or table.matching(places):
        found = from_difficulties(table.names, slopes, table.block(intercepts), None, None)
    else:
        sign = -1 if table.matching(extremes) else 1
        found = Parameters(table.names, sign * table.block(intercepts), slopes[:, None])
    family = "graded" if table.matching(rf"extrmt\d*|{extremes}") else "gpcm"
    return found._replace(c=table.one(lower), families=family)


def read_tam(source: Any) -> Parameters:
    table = Columns(source)
    sums, slopes = r"axsi_\.cat\d+", r"b\.cat\d+\.dim1"
    table.require(sums, slopes, expected="model$item of TAM's tam.mml or tam.mml.2pl")
    xi = -np.diff(table.block(sums), axis=1, prepend=0)
    rises = np.diff(table.block(slopes), axis=1, prepend=0)
    uneven = (np.abs(rises - rises[:, :1]) > 0.02) & ~np.isnan(xi)
    if table.matching(r".*\.dim0*2") or uneven.any():
        raise SpecError(
            "this TAM model has several traits, or a free slope for each category. Refit one trait "
            "with irtmodel = 'GPCM'."
        )
    return Parameters(table.names, xi, rises[:, :1], table.one("guess"), free_variance=True)
