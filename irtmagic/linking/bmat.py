"""flexmet's matrix of item parameters, as a file.

Its readers take every column for a parameter. So a bank's population and codes go in the one cell
that they ignore, above the items' names: ``item mean=50.0 sd=10.0 first_code=1``.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.atomic import Output, replacing
from irtmagic.data.formulas import escaped
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.linking.bank import Bank
from irtmagic.linking.codes import given_coding, score_coding
from irtmagic.linking.parameters import Parameters
from irtmagic.linking.tables import CAPTION, Columns
from irtmagic.model.metric import Composition, NormGroup, read_tvec, standardizing

UNKNOWN = "unknown"


def read_bmat(table: Columns, maxncat: int, c: Any, d: Any) -> Parameters:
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


def write_table(frame: pd.DataFrame, bank: Bank, path: str | os.PathLike[str]) -> None:
    """Write as R's ``write.csv`` does, so that no name is a formula to a spreadsheet."""
    facts = " ".join(f"{name}={value}" for name, value in (_scale(bank) | _codes(bank)).items())
    with replacing(path, Output("a bmat", _is_our_bmat, (".csv", ".txt"))) as draft:
        frame = frame.rename(index=escaped).rename_axis(f"item {facts}" if facts else None)
        frame.to_csv(draft, na_rep="NA")


def _is_our_bmat(file: Path) -> bool:
    with file.open(errors="replace") as stream:  # R would quote the names
        return bool(re.match(f"({CAPTION})?,xi1,", stream.readline(2**16)))


def _listed(values: Any) -> str:
    return "/".join(map(repr, np.asarray(values).tolist()))


def _scale(bank: Bank) -> dict[str, str]:
    """The population as a mean and an SD, or as the polynomial that makes it standard normal."""
    metric, population = bank.metric, bank.metric.population
    facts = {"limits": _listed(metric.limits)} if np.isfinite(metric.limits).any() else {}
    chain = Composition((*metric.to_normal.steps, standardizing(population.mean, population.sd)))
    if population.shape is not None or not (population.is_known and chain.expands(metric.span())):
        return facts | {"population": UNKNOWN}
    if chain.degree > 1:
        return facts | {"to_normal": _listed(chain.expanded().coef)}
    mean, above = metric.of_population(np.array([0.0, 1.0]))
    if (mean, above) == (0, 1):
        return facts
    return facts | {"mean": f"{mean:.12g}", "sd": f"{above - mean:.12g}"}


def _codes(bank: Bank) -> dict[str, str]:
    """The commonest code of a lowest category; and, by name, those of items that run otherwise."""
    runs = {}
    for name in bank.names:
        item = bank.calibration.coding["items"][name]
        first, count = item["labels"][0], len(item["labels"])
        if item["key"] or item.get("origin") == "assumed" or not isinstance(first, int):
            return {"codes": UNKNOWN}
        step = -1 if item["labels"][1] == first - 1 else 1
        if item["labels"] != [*range(first, first + step * count, step)]:
            return {"codes": UNKNOWN}
        runs[name] = first, step
    usual = mode([first for first, step in runs.values() if step > 0] or [0])
    others = [f"{_key(n)}:{a}:{step}" for n, (a, step) in runs.items() if (a, step) != (usual, 1)]
    facts = {"first_code": str(usual)} if usual else {}
    return facts | ({"other_codes": "/".join(others)} if others else {})


def _key(name: str) -> str:
    """An item's name in a caption, which has no spaces or punctuation."""
    return re.sub(r"\W", lambda found: f"%{ord(found[0]):x}%", name)


def with_caption[AnyBank: Bank](bank: AnyBank, caption: str, names: Sequence[str]) -> AnyBank:
    """The bank of a bmat, with what its `caption` says of the items of these `names`."""
    facts = dict(fact.split("=", 1) for fact in caption.split()[1:])
    try:
        return _with_codes(_with_scale(bank, facts), facts, names)
    except (KeyError, ValueError) as error:
        raise DataError(
            f"the table's first cell, '{caption}', no longer fits its items: {error} Write it "
            "again, or empty that cell and use with_population and with_codes."
        ) from None


def _with_scale[AnyBank: Bank](bank: AnyBank, facts: dict[str, str]) -> AnyBank:
    def values(name: str) -> list[float]:
        return [*map(float, facts[name].split("/"))]

    metric = bank.metric
    if "limits" in facts:
        low, high = values("limits")
        metric = replace(metric, limits=(low, high))
    if "population" in facts:
        metric = replace(metric, population=NormGroup(is_known=False))
    if "to_normal" in facts:
        chain = Composition((read_tvec(values("to_normal")),))
        metric = replace(metric, to_normal=chain, population=NormGroup(), label="θ*")
    bank = bank.with_metric(metric)
    return bank.with_population(*values("mean"), *values("sd")) if "mean" in facts else bank


def _with_codes[AnyBank: Bank](
    bank: AnyBank, facts: dict[str, str], names: Sequence[str]
) -> AnyBank:
    if "codes" in facts:
        return bank._with(coding=score_coding(bank.names, bank.categories, "assumed"))
    others = (entry.split(":") for entry in facts.get("other_codes", "").split("/") if entry)
    runs = {name: (int(first), int(step)) for name, first, step in others}
    counts, codes = dict(zip(bank.names, bank.categories.tolist(), strict=True)), {}
    for (name, count), written in zip(counts.items(), names, strict=True):
        first, step = runs.get(_key(str(written)), (int(facts.get("first_code", 0)), 1))
        codes[name] = range(first, first + step * count, step)
    return bank._with(coding=given_coding(codes, bank.calibration.coding, counts))
