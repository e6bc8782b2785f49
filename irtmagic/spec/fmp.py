"""The description of a filtered monotonic polynomial model: k, priors and modifiers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, cast

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError
from irtmagic.spec.item_lines import Scope, read_item_lines, read_item_priors
from irtmagic.spec.modifiers import Modifier, in_order, narrowed, read_k
from irtmagic.spec.names import ItemNames, fold
from irtmagic.spec.priors import Prior, PriorsLike, read_priors
from irtmagic.spec.qspec import remaining
from irtmagic.spec.slips import refuse_option
from irtmagic.spec.source import Line, Token, operator, quote, statements

PARAMETERS = ("xi", "omega", "alpha", "tau", "c", "d", "scoring", "offset")

type KLike = int | str | Sequence[int | str | None] | np.ndarray | pd.Series | Mapping | None


@dataclass(frozen=True)
class FmpSpec:
    """Each item's k, for a polynomial of degree 2k + 1. ``str`` gives a ``%%fmp`` body."""

    items: tuple[str, ...]
    k: tuple[int | None, ...]  # None where k is to be chosen from the data
    priors: dict[str, Prior] = field(default_factory=dict, hash=False)  # only those given
    modifiers: tuple[Modifier, ...] = ()  # in the order written; none is a k

    def without(self, items: Iterable[str]) -> FmpSpec:
        """The same model with `items` dropped."""
        kept = remaining(self.items, items)
        if not kept:
            raise SpecError("no item is left.")
        names, k = tuple(self.items[j] for j in kept), tuple(self.k[j] for j in kept)
        return replace(self, items=names, k=k, modifiers=narrowed(self.modifiers, names))

    def __str__(self) -> str:
        # Unquoted, the range a-b would be read as the item "a-b" if there were one.
        dashed = any("-" in fold(item) for item in self.items)
        lists: dict[int | None, list[str]] = {}
        for k, run in groupby(zip(self.items, self.k, strict=True), lambda entry: entry[1]):
            names = [quote(item, always=dashed) for item, _ in run]
            lists.setdefault(k, []).extend([f"{names[0]}-{names[-1]}"] if len(names) > 2 else names)
        lines = [f"{', '.join(on)}: k={'auto' if k is None else k}" for k, on in lists.items()]
        lines += [f"{name} ~ {prior}" for name, prior in self.priors.items()]
        return "\n".join([*lines, *map(str, self.modifiers)])


def fmp_spec(
    k: KLike, columns: Sequence[str], *, priors: PriorsLike = None, text: str | None = None
) -> FmpSpec:
    """Read an FMP model and check it against the data's item names.

    Parameters
    ----------
    k
        An int or ``"auto"`` for all items, a list of those (or its text, ``"0,1,2"``), or a
        dict by item, in which the others take 0.
    columns
        The names of the data's items, in order.
    priors
        Prior lines, ``"paper"``, or a dict of text or NumPyro distributions under keys such as
        ``"tau"`` and ``"xi[E1-E5]"``.
    text
        A ``%%fmp`` body. The items that it does not name take `k`.

    Returns
    -------
    FmpSpec
        The model, for all of `columns`.

    Examples
    --------
    >>> print(fmp_spec(1, ["E1", "E2"], text="E2: k=auto, omega=0"))
    E1: k=1
    E2: k=auto
    E2: omega=0
    """
    items = ItemNames(columns)
    lines = statements(text or "")
    scope = Scope(items, set(range(len(items))), is_fmp=True)
    ks = _given(k, items)
    prior_lines = [line for line in lines if operator(line) == "~"]
    item_lines = [line for line in lines if operator(line) != "~"]
    for line in item_lines:
        refuse_option(line, items)
    found = read_item_lines(item_lines, scope)
    named = {name: cast(int | None, m.value) for m in found if m.kind == "k" for name in m.items}
    ks = [named.get(name, default) for name, default in zip(items.names, ks, strict=True)]
    given = read_priors(prior_lines, priors, PARAMETERS)
    found += read_item_priors(prior_lines, None, PARAMETERS, scope)
    modifiers = in_order((m for m in found if m.kind != "k"), lines)
    modifiers += read_item_priors([], priors, PARAMETERS, scope)
    return FmpSpec(items.names, tuple(ks), given, tuple(modifiers))


def _given(k: Any, items: ItemNames) -> list[int | None]:
    if isinstance(k, pd.Series) and not isinstance(k.index, pd.RangeIndex):
        k = k.to_dict()
    if isinstance(k, Mapping):
        named = {j: value for name, value in k.items() for j in items.given(name, "k")}
        k = [named.get(j, 0) for j in range(len(items))]
    if isinstance(k, str):
        line = Line("k", k)
        values = [Token(m[0], line, *m.span()) for m in re.finditer(r"[^\s,\[\]]+", k)]
        for_all = len(values) == 1
    else:
        for_all = not np.iterable(k)
        values = [Token("auto" if each is None else str(each)) for each in ([k] if for_all else k)]
    ks = [read_k(value) for value in values] * (len(items) if for_all else 1)
    if len(ks) != len(items):
        raise SpecError(
            f"k has {len(ks)} values, and the data have {len(items)} items. "
            "Give one value for each item, or a single value for all."
        )
    return ks
