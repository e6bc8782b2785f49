"""Checks of the options that both fit functions take."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from irtmagic.errors import SpecError, alternatives, suggestion

OPENING = ("items", "id", "long", "counts", "format", "encoding")  # which `open_table` takes
READING = (*OPENING, "key", "missing", "wrong", "reverse", "labels", "omitted")
MOST_DRAWS = 100_000
MOST_CHAINS = 64


class Sampling(NamedTuple):
    draws: int | None
    chains: int
    seed: int


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """`value` as one of `choices`, in any letter case."""
    if str(value).lower() not in choices:
        raise SpecError(
            f"there is no {name} {value!r}; there are {alternatives(choices)}."
            + suggestion(value, choices)
        )
    return str(value).lower()


def flag(name: str, value: Any) -> bool:
    """`value` if it is True or False. Anything else is refused, since "no" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise SpecError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise SpecError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def sampling(draws: Any, chains: Any, seed: Any) -> Sampling:
    return Sampling(
        None if draws is None else whole("draws", draws, 10, MOST_DRAWS),
        whole("chains", chains, 1, MOST_CHAINS),
        whole("seed", seed, 0, 2**64 - 1),
    )


def check_reading(reading: Mapping[str, Any], function: Callable[..., object]) -> None:
    """Refuse a keyword of `function` that is neither its own nor for reading the data."""
    for name in reading.keys() - set(READING):
        known = [*signature(function).parameters, *READING]
        raise SpecError(f"there is no option '{name}'.{suggestion(name, known)}")
