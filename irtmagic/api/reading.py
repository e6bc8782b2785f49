"""Reading responses and a Q-matrix together, since the spec decides which columns are items."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from irtmagic.api.options import OPENING
from irtmagic.data import RawTable, Responses, open_table, read_responses, read_table
from irtmagic.data.covariates import possible_columns
from irtmagic.data.design import without_columns
from irtmagic.data.options import find
from irtmagic.data.roles import is_id_name
from irtmagic.errors import SpecError
from irtmagic.spec import QSpec, q_spec
from irtmagic.spec.regressions import covariates_in

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".xlsx",
    ".xls",
    ".ods",
    ".sav",
    ".dta",
    ".parquet",
    ".rds",
    ".rda",
    ".rdata",
)


def opened(
    data: Any, reading: dict[str, Any], others: Sequence[Any]
) -> tuple[RawTable, dict[str, Any]]:
    """The table, and the options of `reading` that are left for coding its answers.

    `others` are options that may name columns which are no items.
    """
    opening = {name: value for name, value in reading.items() if name in OPENING}
    coding = {name: value for name, value in reading.items() if name not in opening}
    table = open_table(data, **opening)
    # A measure such as x can pass for the IDs, since no two persons have the same value.
    is_named = any(isinstance(name, str) and find(name, [table.id or "\0"]) for name in others)
    if is_named and opening.get("id") is None and not is_id_name(table.id or ""):
        opening["id"] = False
        table = open_table(data, **opening)
    return without_columns(table, others), coding


def read_model(
    table: RawTable, q: Any, coding: dict[str, Any], **options: Any
) -> tuple[Responses, QSpec]:
    """The responses and the spec for the same items, from what `opened` gives."""
    if is_path(q):
        q = read_table(q)

    @functools.cache
    def parse(columns: tuple[str, ...]) -> QSpec:
        return q_spec(q, columns, **options)

    columns = _item_columns(table, parse)
    if columns is None:
        table, coding = replace(open_table(read_responses(table, **coding)), known=table.known), {}
    spec = parse(columns or table.columns)
    responses = read_responses(table, items=spec.items, **coding)
    return responses, spec.without(responses.dropped)


def regressed_on(q: Any, settings: str | None) -> list[str]:
    """The columns that a spec's own regressions may name."""
    terms = [term for _, term in q.regressions] if isinstance(q, QSpec) else []
    return possible_columns(terms + covariates_in(None if is_path(q) else q, settings))


def is_path(q: Any) -> bool:
    if isinstance(q, str) and "\n" not in q:
        return os.path.isfile(q) or q.rpartition("!")[0 if "!" in q else 2].lower().endswith(
            TABLE_SUFFIXES
        )
    return isinstance(q, os.PathLike)


def _item_columns(
    table: RawTable, parse: Callable[[tuple[str, ...]], QSpec]
) -> tuple[str, ...] | None:
    """The columns among which a spec counts; None if the reader must judge which are items.

    A position, a range or "all" never takes in an age or a group: only a name can.
    """

    def among(columns: tuple[str, ...]) -> QSpec | None:
        with suppress(SpecError):
            return parse(columns)
        return None

    likely = table.likely_items
    possible = tuple(name for name in table.columns if name in {*likely, *table.doubtful})
    surest, widest = among(likely), among(possible)
    if surest is None:
        return possible if widest else table.columns
    return None if surest.uses_all or not widest or widest.items != surest.items else likely
