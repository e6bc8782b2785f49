"""Checks of the options that users give."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from irtmagic.data import Responses
from irtmagic.data.design import by_id
from irtmagic.errors import DataError, SpecError, alternatives, listing, suggestion

OPENING = ("items", "id", "long", "counts", "format", "encoding")  # which `open_table` takes
READING = (*OPENING, "key", "missing", "wrong", "reverse", "labels", "omitted")
MOST_DRAWS = 100_000
MOST_CHAINS = 64


class Sampling(NamedTuple):
    draws: int | None
    chains: int
    seed: int


def choice[Name: str](name: str, value: Name, choices: Sequence[str]) -> Name:
    """`value` as one of `choices`, in any letter case."""
    if str(value).lower() not in choices:
        raise SpecError(
            f"there is no {name} {value!r}; there are {alternatives(choices)}."
            + suggestion(value, choices)
        )
    return cast(Name, str(value).lower())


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


def known_theta(theta: Any, responses: Responses) -> np.ndarray:
    """One number a person: by ID from a Series that has every ID, and otherwise in row order."""
    if isinstance(theta, pd.DataFrame) and theta.shape[1] == 1:
        theta = theta.iloc[:, 0]
    if isinstance(theta, pd.Series) and not theta.index.equals(responses.index):
        try:
            theta = by_id(theta, responses.index, "theta")
        except DataError:
            if not theta.index.equals(pd.RangeIndex(len(theta))):  # which has no IDs
                raise
    try:
        values = np.array(theta, dtype=float).squeeze()
    except TypeError, ValueError:
        raise DataError("theta must be numbers, one for each person.") from None
    if values.shape != (len(responses.scores),):
        raise DataError(
            f"theta has the shape {values.shape}, and there are {len(responses.scores):,} persons."
        )
    answered = (responses.scores >= 0).any(axis=1)
    if (lacking := answered & ~np.isfinite(values)).any():
        raise DataError(f"theta is missing for {listing(responses.index[lacking])}.")
    mean, sd = values[answered].mean(), values[answered].std()
    if abs(mean) > 3 or not 0.2 <= sd <= 4:
        raise DataError(
            f"theta has mean {mean:.3g} and SD {sd:.3g}, far from the scale on which items "
            "are fitted. Standardise it; fit.bank.transform can put the items back on your scale."
        )
    scores = responses.frame[answered]
    if np.cov(values[answered], (scores - scores.mean()).mean(axis=1))[0, 1] < 0:
        raise DataError(
            "theta falls as the scores rise, and these items can only rise with theta. Check its "
            "sign and its order, or reverse the items."
        )
    return np.where(answered, values, 0)
