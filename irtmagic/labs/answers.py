"""Reading what a student typed, and saying what is wrong with it."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.errors import listing


class NotYet(Exception):
    """An answer is wrong. The message says how, then gives a hint."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise NotYet(message)


def instance[T](answer: Any, kind: type[T], wanted: str) -> T:
    require(isinstance(answer, kind), f"It should be {wanted}, not {_described(answer)}.")
    return answer


def name(answer: Any, choices: Iterable[str], wanted: str = "an item's name") -> str:
    """The one of `choices` that `answer` spells."""
    known = {choice.casefold(): choice for choice in choices}
    typed = instance(answer, str, f"{wanted} in quotes").strip().casefold()
    require(typed in known, f"'{answer}' is not {wanted}. There are {listing(known.values(), 4)}.")
    return known[typed]


def names(answer: Any, choices: Iterable[str]) -> set[str]:
    several = isinstance(answer, list | tuple | set | pd.Index) or getattr(answer, "ndim", 0) == 1
    require(several, f"It should list names, not be {_described(answer)}.")
    return {name(one, choices) for one in answer}


def number(answer: Any, right: float, within: float, hint: str, slips: Mapping[str, Any]) -> None:
    """Accept a number `within` of `right`. `slips` maps a hint to the value that earns it."""
    scalar = isinstance(answer, Real) or (isinstance(answer, np.ndarray) and not answer.ndim)
    require(scalar, f"It should be one number, not {_described(answer)}.")
    if not abs(answer - right) <= within:
        fitting = [message for message, value in slips.items() if abs(answer - value) <= within]
        raise NotYet(f"{answer:.4g} is not it. {(fitting or [hint])[0]}")


def fit_of(answer: Any, data: pd.DataFrame, called: str) -> Fit:
    """The answer, if it is a fit of all of `data`, which the student knows as `called`."""
    require(isinstance(answer, Fit), f"It should be a fit, not {_described(answer)}.")
    fit: Fit = answer
    absent = [item for item in data if item not in fit.data.items]
    require(not absent, f"The fit leaves out {listing(absent, 4)}. It needs all of {called}.")
    same = np.array_equal(fit.data.frame[data.columns], data)
    require(same, f"It fits other data than {called}. If you changed your ID, fit it again.")
    return fit


def _described(answer: Any) -> str:
    if isinstance(answer, str):
        return "text"
    return "a number" if isinstance(answer, Real) else f"a value of type {type(answer).__name__}"
