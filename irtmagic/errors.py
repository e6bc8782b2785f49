"""The two errors that a user can cause, and the wording that their messages share."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(ValueError):
    """A mistake in the user's input. Notebooks show its message and no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class SpecError(UserError):
    """The model, a prior or an option cannot be understood or cannot be fitted."""


class DataError(UserError):
    """The data cannot be read, or are not item scores."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message: ``'a', 'b' and 'c'``, cut short after `most`."""
    quoted = [f"'{name}'" for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def alternatives(names: Iterable[object]) -> str:
    """Quote the valid choices for a message. Only a list too long to read is cut short."""
    return listing(names, 60)


def suggestion(name: object, choices: Iterable[str]) -> str:
    """Return `` Did you mean 'x'?`` for the choice nearest to `name`, or nothing if none is."""
    typed = str(name).casefold()
    folded = {choice.casefold(): choice for choice in choices}
    # Swapped letters are the likeliest slip, and difflib ranks them below a dropped letter.
    swapped = [choice for choice in folded if sorted(choice) == sorted(typed)]
    near = get_close_matches(typed, swapped, 1, 0.5) or get_close_matches(typed, folded, 1)
    return f" Did you mean '{folded[near[0]]}'?" if near else ""


def warn(message: str) -> None:
    """Warn at the user's own line, past our frames and those of our decorators."""
    ours = f"{Path(__file__).parent}{os.sep}", contextlib.__file__.removesuffix(".py")
    warnings.warn(message, skip_file_prefixes=ours, stacklevel=2)
