"""The description of a filtered monotonic polynomial model: k by item, and priors."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError, suggestion
from irtmagic.spec.names import Items, fold
from irtmagic.spec.priors import Prior, read_priors
from irtmagic.spec.qspec import remaining
from irtmagic.spec.slips import refuse_option
from irtmagic.spec.source import PLAIN, Line, Statement, Token, joined, operator, quote, statements

MAX_K = 5
PARAMETERS = ("xi", "omega", "alpha", "tau", "c", "d")


@dataclass(frozen=True)
class FmpSpec:
    """Each item's k, for a polynomial of degree 2k + 1. ``str`` gives a ``%%fmp`` body."""

    items: tuple[str, ...]
    k: tuple[int | None, ...]  # None where k is to be chosen from the data
    priors: dict[str, Prior] = field(default_factory=dict, hash=False)  # only those given

    def without(self, items: Iterable[str]) -> FmpSpec:
        """The same model with `items` dropped."""
        kept = remaining(self.items, items)
        if not kept:
            raise SpecError("no item is left.")
        return replace(
            self, items=tuple(self.items[j] for j in kept), k=tuple(self.k[j] for j in kept)
        )

    def __str__(self) -> str:
        # Unquoted, the range a-b would be read as the item "a-b" if there were one.
        dashed = any("-" in fold(item) for item in self.items)
        lists: dict[int | None, list[str]] = {}
        for k, run in groupby(zip(self.items, self.k, strict=True), lambda entry: entry[1]):
            names = [quote(item, always=dashed) for item, _ in run]
            lists.setdefault(k, []).extend([f"{names[0]}-{names[-1]}"] if len(names) > 2 else names)
        lines = [f"{', '.join(on)}: k={'auto' if k is None else k}" for k, on in lists.items()]
        return "\n".join(lines + [f"{name} ~ {prior}" for name, prior in self.priors.items()])


def fmp_spec(
    k: Any, columns: Sequence[str], *, priors: Any = None, text: str | None = None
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
        Prior lines, or a dict of text or NumPyro distributions by parameter.
    text
        A ``%%fmp`` body. The items that it does not name take `k`.
    """
    items = Items(columns)
    lines = statements(text or "")
    by_item = dict(enumerate(_given(k, items)))
    by_item |= _read_lines([line for line in lines if operator(line) != "~"], items)
    given = read_priors([line for line in lines if operator(line) == "~"], priors, PARAMETERS)
    return FmpSpec(items.names, tuple(by_item.values()), given)


def _given(k: Any, items: Items) -> list[int | None]:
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
    ks = [_k(value) for value in values] * (len(items) if for_all else 1)
    if len(ks) != len(items):
        raise SpecError(
            f"k has {len(ks)} values, and the data have {len(items)} items. "
            "Give one value for each item, or a single value for all."
        )
    return ks


def _k(value: Token) -> int | None:
    text = value.text.translate(PLAIN)
    if text.casefold() == "auto":
        return None
    if not re.fullmatch(r"\d+(\.0*)?", text):
        raise value.error(
            f"k must be a whole number from 0 to {MAX_K}, or auto, not '{text}'."
            + suggestion(text, ["auto"])
        )
    if float(text) > MAX_K:
        raise value.error(
            f"k is at most {MAX_K}, a polynomial of degree {2 * MAX_K + 1}, not {text}."
        )
    return int(float(text))


def _read_lines(lines: list[Statement], items: Items) -> dict[int, int | None]:
    ks: dict[int, int | None] = {}
    earlier: dict[int, set[int]] = {}
    for line in lines:
        colon = max((at for at, token in enumerate(line) if token.symbol == ":"), default=0)
        value = line[colon + 1 :]
        if len(value) > 1 and value[0].keyword == "k" and value[1].symbol == "=":
            value = value[2:]
        refuse_option(line, items)
        if not colon or not value:
            raise joined(line).error(
                "expected items and their k, such as 'E1-E10: k=1' or 'all: k=auto', "
                "or a prior, such as 'tau ~ Normal(-3, 0.5)'."
            )
        chosen, k = set(items.select(line[:colon])), _k(joined(value))
        for item in sorted(chosen):
            # A later line may make an exception within an earlier one; other overlaps are slips.
            if ks.get(item, k) != k and not chosen < earlier[item]:
                raise joined(line[:colon]).error(
                    f"the item '{items.names[item]}' has another k on an earlier line. Keep one."
                )
            ks[item], earlier[item] = k, chosen
    return ks
