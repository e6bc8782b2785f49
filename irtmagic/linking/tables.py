"""Tables of item parameters: flexmet's bmat, those of mirt, ltm and TAM, and random ones."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.atomic import Output, replacing
from irtmagic.data import limits, read_table
from irtmagic.data.formulas import escaped, restored
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import category_counts, generator, item_names, numbers
from irtmagic.model.polynomials import GUIDE_PRIORS, greek_coefficients
from irtmagic.model.priors import distribution
from irtmagic.spec import Prior, fmp_spec

_NAME_COLUMNS = ("", "unnamed: 0", "item", "name", "id")


class Columns:
    """A table with a row per item, from a file, a DataFrame or an array."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            frame = read_table(source).map(restored)
        elif isinstance(source, pd.DataFrame | pd.Series):
            frame = source.to_frame().T if isinstance(source, pd.Series) else source
        else:
            values = np.atleast_2d(numbers(source, "item parameters"))
            if values.ndim > 2:
                raise SpecError("item parameters must be a table, with a row for each item.")
            frame = pd.DataFrame(values)
        frame = frame.rename(columns=lambda column: str(column).casefold())
        if frame.empty or frame.columns.has_duplicates:
            raise DataError("the table needs a row for each item, and no column name twice.")
        labels = [name for name in _NAME_COLUMNS if name in frame]
        named = [name for name in labels if name != "id"] or labels
        names = frame[named[-1]] if named else frame.index
        counted = [list(map(str, range(start, start + len(frame)))) for start in (0, 1)]
        self.names = None if list(map(str, names)) in counted else list(names)
        self.frame = frame.drop(columns=labels)

    def matching(self, pattern: str) -> list[str]:
        return [column for column in self.frame if re.fullmatch(pattern, column)]

    def block(self, pattern: str) -> np.ndarray:
        """The columns that match, as (item, column), with NaN for an empty cell."""
        cells = self.frame[self.matching(pattern)].astype(object)
        cells = cells.mask(cells.isna() | cells.isin(["", "NA"]), np.nan)
        try:
            return cells.to_numpy(dtype=float, copy=True)
        except (TypeError, ValueError) as error:
            raise DataError(f"item parameters must be numbers: {error}.") from None

    def one(self, pattern: str) -> np.ndarray:
        """The first column that matches, or NaN for every item."""
        return np.c_[self.block(pattern), np.full(len(self.frame), np.nan)][:, 0]

    def require(self, *patterns: str, expected: str) -> None:
        if not all(map(self.matching, patterns)):
            raise DataError(f"expected {expected}, but the columns are {listing(self.frame)}.")


def read_bmat(source: Any, maxncat: int, c: Any, d: Any) -> Parameters:
    table = Columns(source)
    if not isinstance(maxncat, int | np.integer) or maxncat < 2:
        raise SpecError(f"maxncat is a number of categories, 2 or more, not {maxncat!r}.")
    intercepts = len(table.matching(r"xi_?\d*|b_?0(_?\d+)?")) or maxncat - 1
    if maxncat not in (2, intercepts + 1):
        raise SpecError(f"maxncat is {maxncat}, but the columns' names say {intercepts + 1}.")
    if table.matching("family"):
        raise SpecError(
            "a bmat holds binary and partial credit items, so it has no column 'family'."
        )
    if table.matching("a1?|omega"):
        raise SpecError(
            f"the columns {listing(table.frame)} are not a bmat's xi1, ..., b1, b2, ... "
            "Use from_abcd, from_greek or from_mirt."
        )
    xi, coefficients = np.split(table.block("(?![cdk]$).*"), [intercepts], axis=1)
    if coefficients.shape[1] % 2 == 0:
        raise SpecError(
            f"with maxncat={intercepts + 1}, this bmat has {coefficients.shape[1]} columns left "
            "for b1, b2, ..., which must be an odd number. Set maxncat to the most categories "
            "of any item."
        )
    c, d = table.one("c") if c is None else c, table.one("d") if d is None else d
    return Parameters(table.names, xi, coefficients, c, d)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write as R's ``write.csv`` does, so that no name is a formula to a spreadsheet."""
    with replacing(path, Output("a bmat", _is_our_bmat, (".csv", ".txt"))) as draft:
        frame.rename(index=escaped).rename_axis(None).to_csv(draft, na_rep="NA")


def _is_our_bmat(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(5) == b",xi1,"  # R would quote the names


def read_greek(xi: Any, omega: Any, alpha: Any, tau: Any) -> Parameters:
    omega = np.atleast_1d(numbers(omega, "omega")).ravel()
    none = np.empty((len(omega), 0))
    xi = _rows(xi, len(omega), "xi")
    alpha = _rows(none if alpha is None else alpha, len(omega), "alpha")
    tau = _rows(none if tau is None else tau, len(omega), "tau")
    if not xi.size:
        raise SpecError("xi needs at least one value for each item.")
    if alpha.shape != tau.shape or (np.isnan(alpha) != np.isnan(tau)).any():
        raise SpecError("alpha and tau come in pairs: give each item k values of both.")
    unused = np.isnan(alpha)
    with np.errstate(over="ignore", invalid="ignore"):  # the bank refuses what is not finite
        pairs = np.where(unused, 0, alpha), np.where(unused, 0, np.exp(tau))
        return Parameters(None, xi, greek_coefficients(omega, *pairs))


def read_abcd(a: Any, b: Any, c: Any, d: Any, scaling: float) -> Parameters:
    names = None
    if b is None:
        table = Columns(a)
        table.require(
            "a", r"b\d*", expected="columns a and b (or b1, b2, ...), and perhaps c and d"
        )
        names, a, b = table.names, table.one("a"), _merged(table.block("b"), table.block(r"b\d+"))
        c = table.one("c|g") if c is None else c
        d = table.one("d|u") if d is None else d
    elif isinstance(a, pd.Series):
        names = Columns(a.to_frame("a")).names
    a = numbers(a, "a") * numbers(scaling, "D")
    b = _rows(b, a.size if a.ndim else len(list(b)) if np.iterable(b) else 1, "b")
    return _from_difficulties(names, np.broadcast_to(a.ravel(), len(b)), b, c, d)


def read_mirt(source: Any) -> Parameters:
    table = Columns(source)
    lower, upper = table.one("g"), table.one("u")
    if table.matching("a") and table.matching("b") and not table.matching(r"b\d+"):
        return _from_difficulties(table.names, table.one("a"), table.block("b"), lower, upper)
    expected = "coef(model, simplify = TRUE)$items, without IRTpars = TRUE for polytomous items"
    table.require("a1|omega", expected=expected)
    scoring, steps = table.block(r"ak\d+"), table.block(r"d\d+")
    graded = np.isnan(table.one("ak0")) & ~np.isnan(steps).all(axis=1)
    nominal = (np.nan_to_num(scoring - np.arange(scoring.shape[1])) != 0).any(axis=1)
    if table.matching(r"a[2-9]") or graded.any() or nominal.any():
        raise SpecError(
            "an FMP bank holds mirt's one-trait Rasch, 2PL, 3PL, 4PL, gpcm and monopoly items. "
            "This table has graded or nominal items, or several traits. Refit with 'gpcm'."
        )
    # gpcm's d are sums of the intercepts so far; monopoly's xi are the intercepts themselves.
    xi = _merged(table.block("d"), np.diff(steps, axis=1), table.block(r"xi\d+"))
    pairs = table.block(r"alpha\d+"), table.block(r"tau\d+")
    coefficients = read_greek(xi, table.one("omega"), *pairs).coefficients
    line = np.isnan(table.one("omega"))
    coefficients[line] = np.outer(table.one("a1")[line], np.eye(coefficients.shape[1])[0])
    return Parameters(table.names, xi, coefficients, lower, upper)


def read_ltm(source: Any) -> Parameters:
    table = Columns(source)
    if table.matching(r"extrmt\d*|z2"):
        raise SpecError("graded items and two-trait models are not FMP items. Refit with gpcm().")
    lower = table.one(r"gussng|c\.i")
    intercept, slope = r"\(intercept\)|beta\.1?i", r"z1|beta|beta\.2i"
    if table.matching(intercept) and table.matching(slope):
        return Parameters(table.names, table.block(intercept), table.block(slope), lower)
    steps = r"dffclt|catgr\.\d+"
    table.require("dscrmn", steps, expected="coef() of ltm's rasch, ltm, tpm or gpcm")
    return _from_difficulties(table.names, table.one("dscrmn"), table.block(steps), lower, None)


def read_tam(source: Any) -> Parameters:
    table = Columns(source)
    sums, slopes = r"axsi_\.cat\d+", r"b\.cat\d+\.dim1"
    table.require(sums, slopes, expected="model$item of TAM's tam.mml or tam.mml.2pl")
    xi = -np.diff(table.block(sums), axis=1, prepend=0)
    rises = np.diff(table.block(slopes), axis=1, prepend=0)
    uneven = (np.abs(rises - rises[:, :1]) > 0.02) & ~np.isnan(xi)
    if table.matching(r".*\.dim0*2") or uneven.any():
        raise SpecError(
            "this TAM model has several traits, or a free slope for each category, which FMP "
            "items do not. Refit one trait with irtmodel = 'GPCM'."
        )
    return Parameters(table.names, xi, rises[:, :1], table.one("guess"))


def _from_difficulties(names: Any, a: np.ndarray, b: np.ndarray, c: Any, d: Any) -> Parameters:
    """Items whose step logits are ``a * (theta - b)``."""
    return Parameters(names, -a[:, None] * b, a[:, None].copy(), c, d)


def _merged(*blocks: np.ndarray) -> np.ndarray:
    """One block from several, each of which holds some items' rows and NaN for the others."""
    merged = np.full((len(blocks[0]), max(1, *(block.shape[1] for block in blocks))), np.nan)
    for block in blocks:
        np.copyto(merged[:, : block.shape[1]], block, where=~np.isnan(block))
    return merged


def _rows(values: Any, count: int, name: str) -> np.ndarray:
    """A row for each of `count` items, padded with NaN where they differ in length."""
    values = values.to_numpy() if isinstance(values, pd.DataFrame) else values
    given = values if np.iterable(values) else [values]
    rows = [numbers(row, name).ravel() for row in given]
    if count == 1:
        return np.concatenate([[], *rows])[None]
    if len(rows) != count:
        raise SpecError(f"{name} has {len(rows)} rows for {count} items. Give each item one.")
    width = max(map(len, rows), default=0)
    padded = [np.r_[row, np.full(width - len(row), np.nan)] for row in rows]
    return np.reshape(padded, (count, width))


def draw_parameters(items: Any, k: Any, categories: Any, priors: Any, seed: Any) -> Parameters:
    """Parameters for `items`, a number or names. The guide's priors fill in for `priors`."""
    counted = np.issubdtype(type(items), np.integer)
    if not (0 < items <= limits.ITEMS if counted else np.ndim(items) == 1):
        raise SpecError(f"give a list of names, or a number of items from 1 to {limits.ITEMS:,}.")
    names = item_names(None, items) if counted else item_names(items, len(items))
    spec = fmp_spec(k, names, priors=priors)
    if None in spec.k:
        raise SpecError("k='auto' needs data. Give random items a number, such as k=1.")
    categories = category_counts(categories, names)
    priors, random = GUIDE_PRIORS | spec.priors, generator(seed)

    def rows(parameter: str, lengths: Any) -> np.ndarray:
        if parameter not in priors:
            return np.full(len(names), np.nan)
        lengths = np.broadcast_to(lengths, len(names)).astype(int)
        values = _draw(priors[parameter], (len(names), max(lengths.max(), 1)), random)
        return np.where(np.arange(values.shape[1]) < lengths[:, None], values, np.nan)

    xi, omega = rows("xi", categories - 1), rows("omega", 1)
    width = np.max(np.array(spec.k))
    drawn = read_greek(xi, omega, rows("alpha", spec.k)[:, :width], rows("tau", spec.k)[:, :width])
    return drawn._replace(names=names, c=rows("c", categories == 2), d=rows("d", categories == 2))


def _draw(prior: Prior, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    if prior.name == "Normal" and prior.custom is None:  # the defaults need no JAX
        return random.normal(prior.arguments["loc"], prior.arguments["scale"], shape)
    import jax

    with jax.enable_x64(True):
        return np.array(distribution(prior).sample(jax.random.key(random.integers(2**31)), shape))
