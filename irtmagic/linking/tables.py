"""Tables of item parameters: their columns, those that name no program, and random ones."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import limits, read_table
from irtmagic.data.formulas import restored
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import category_counts, generator, item_names, numbers
from irtmagic.model.polynomials import GUIDE_PRIORS, greek_coefficients
from irtmagic.model.priors import distribution
from irtmagic.spec import Prior, fmp_spec

_NAME_COLUMNS = ("", "unnamed: 0", "item", "name", "id")
_SLOPE = "a|slope|discrimination"
CAPTION = r"item( \w+=\S+)+"  # the heading of the names in a bmat that says more of its items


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
        headings = map(str, [*frame.columns, frame.index.name])
        self.caption = next((name for name in headings if re.fullmatch(CAPTION, name)), "")
        frame = frame.rename(columns={self.caption: ""})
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

    def refuse_others(self, known: str, package: str) -> None:
        """Refuse a column that is not `known`, since the curves would be wrong without it."""
        if others := [column for column in self.frame if not re.fullmatch(known, column)]:
            raise SpecError(
                f"this {package} table has {listing(others)}, which belongs to a model that a bank "
                "cannot hold, such as one with several traits or a squared term. If it is no item "
                "parameter, drop that column."
            )

    def require(self, *patterns: str, expected: str) -> None:
        if not all(map(self.matching, patterns)):
            raise DataError(f"expected {expected}, but the columns are {listing(self.frame)}.")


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


def read_abcd(a: Any, b: Any, c: Any, d: Any, scaling: float, family: Any) -> Parameters:
    names = None
    if b is None:
        table = Columns(a)
        single, steps = "b|difficulty", r"(c?b|threshold)_?\d+"
        expected = "columns a and b (or b1, b2, ...), and perhaps c and d"
        table.require(_SLOPE, f"{single}|{steps}", expected=expected)
        if table.matching(r"k|slope_\d+"):
            raise DataError(
                "this table has polynomial or nominal items, whose curves a and b do not give. "
                "Keep such a bank with bank.save(path)."
            )
        names, a = table.names, table.one(_SLOPE)
        b = merged(table.block(single), table.block(steps))
        c = table.one("c|g") if c is None else c
        d = table.one("d|u") if d is None else d
        family = table.frame["family"] if family is None and table.matching("family") else family
    elif isinstance(a, pd.Series):
        names = Columns(a.to_frame("a")).names
    a = numbers(a, "a")
    b = _rows(b, a.size if a.ndim else len(list(b)) if np.iterable(b) else 1, "b")
    slopes = np.broadcast_to(a.ravel() * numbers(scaling, "D"), len(b))
    found = from_difficulties(names, slopes, b, c, d)
    return found._replace(families=_families(family, found), free_variance=True)


def _families(given: Any, items: Parameters) -> np.ndarray:
    """Each item's family, which the user must give wherever it makes a difference."""
    ordered = (~np.isnan(items.xi)).sum(axis=1) > 1
    if given is None and ordered.any():
        raise SpecError(
            f"{listing(np.array(item_names(items.names, len(ordered)))[ordered], 3)} could be "
            "graded or partial credit items: their tables look alike, and their curves differ. "
            "Give family='graded' (Samejima's model, mirt's default and that of most published "
            "scales) or family='gpcm'."
        )
    names = np.array([str(name).lower() for name in np.ravel("gpcm" if given is None else given)])
    if (
        len(names) not in (1, len(ordered))
        or not (np.isin(names, ["gpcm", "graded"]) | (~ordered & (len(names) > 1))).all()
    ):
        raise SpecError("family is 'graded' or 'gpcm', or a list with one of those for each item.")
    return np.where(ordered, names, "gpcm")


def from_difficulties(names: Any, a: np.ndarray, b: np.ndarray, c: Any, d: Any) -> Parameters:
    """Items whose step logits are ``a * (theta - b)``."""
    return Parameters(names, -a[:, None] * b, a[:, None].copy(), c, d)


def merged(*blocks: np.ndarray) -> np.ndarray:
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
