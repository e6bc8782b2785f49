"""The words of a magic's line, and the variables that they name."""

import re
from collections.abc import Mapping
from typing import Any

from irtmagic.errors import SpecError, UserError

# A quote opens only at the start of a value, so that O'Brien.csv needs none. Backslashes are
# ordinary characters, for Windows paths.
QUOTED = re.compile(r""""[^"]*"|'[^']*'|“[^“”]*”|‘[^‘’]*’""")
FLAG = re.compile(r"(?:[-–—]-?|--)[A-Za-z][\w-]*")
_PART = rf"(?:{QUOTED.pattern}|[^\s,]+)"
WORD = re.compile(
    rf"""\#.*
       | {FLAG.pattern}(?==|\s|$)
       | =?full\s+\d+(?!\S)
       | [=,]?{_PART}(?:\s*,(?:\s*(?!{FLAG.pattern}|\#){_PART})?)*""",
    re.VERBOSE,
)
MISSING = object()


def lookup(name: str, namespace: Mapping[str, Any]) -> Any:
    """The value of a variable or a dotted name, or `MISSING`. Nothing is evaluated."""
    root, *attributes = name.split(".")
    value = namespace.get(root, MISSING)
    for attribute in attributes:
        if value is MISSING:
            break
        try:
            value = getattr(value, attribute, MISSING)
        except UserError:
            raise
        except Exception as error:  # a property can raise anything
            raise SpecError(
                f"reading '{name}' raised {type(error).__name__}: {error}. "
                "Assign the value to a variable first."
            ) from error
    return value


def siblings(name: str, namespace: Mapping[str, Any]) -> list[str]:
    """The public names that differ from a dotted name in its last part only."""
    parent, dot, _ = name.rpartition(".")
    owner = lookup(parent, namespace) if dot else None
    names = [] if owner is MISSING else dir(owner) if dot else namespace
    return [f"{parent}{dot}{last}" for last in names if not last.startswith("_")]


def unquoted(text: str) -> str:
    return text[1:-1] if QUOTED.fullmatch(text) else text
