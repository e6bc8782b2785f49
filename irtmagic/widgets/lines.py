"""The first line of the cell that reproduces a widget."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from IPython import get_ipython

from irtmagic.errors import SpecError, listing
from irtmagic.spec import Modifier, Prior
from irtmagic.spec.priors import read_priors


@dataclass(frozen=True)
class Line:
    """A magic's data and flags, as the text that a user typed or could have typed."""

    data: str
    flags: dict[str, str]  # by keyword, such as {"seed": "--seed 3"}
    unnamed: dict[str, str] = field(default_factory=dict)  # the variable that a keyword awaits

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> Line:
        """The line for a call in Python. Values that cannot be typed go by their variables."""
        flags, unnamed = {}, {}
        for name, value in {"data": data, **options}.items():
            if (
                value is None
                or name == "progress"
                or (value is False and name not in ("id", "counts"))
            ):
                continue
            text = "" if value is True else _literal(value) or _variable(value)
            if text is None:
                text = unnamed[name] = f"my_{name}"
            flags[name] = text if name == "data" else f"--{name.replace('_', '-')} {text}".strip()
        return cls(flags.pop("data"), flags, unnamed)

    def without(self, names: Collection[str]) -> Line:
        flags, unnamed = (
            {name: text for name, text in part.items() if name not in names}
            for part in (self.flags, self.unnamed)
        )
        return Line(self.data, flags, unnamed)

    @property
    def note(self) -> str:
        if not self.unnamed:
            return ""
        return (
            f"No variable holds the {listing(self.unnamed)} given to this widget. "
            f"Define {listing(self.unnamed.values())} above this cell."
        )

    def cell(self, magic: str, method: str, body: object) -> str:
        return " ".join([f"%%{magic}", self.data, f"--method {method}", *self.flags.values()]) + (
            f"\n{body}"
        )


def _literal(value: Any) -> str | None:
    if isinstance(value, Real):
        return str(value)
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        mark = "'" if '"' in text else '"'  # quoted, it cannot be taken for a variable
        return None if re.search(rf"[\n{mark}]", text) else f"{mark}{text}{mark}"
    if isinstance(value, list | tuple) and all(isinstance(part, str | Real) for part in value):
        parts = [part for part in map(_literal, value) if part]
        if parts and len(parts) == len(value):
            return ",".join(parts) + "," * (len(parts) == 1 and "," in parts[0])
    return None


def _variable(value: Any) -> str | None:
    """The name of a notebook's variable that is `value`, or of an attribute such as ecpe.q."""
    shell = get_ipython()
    names = {n: v for n, v in shell.user_ns.items() if n[:1] != "_"} if shell else {}
    dotted = (
        (f"{name}.{attribute}", held)
        for name, owner in names.items()
        for attribute, held in getattr(owner, "__dict__", {}).items()
        if str(attribute)[:1] != "_"
    )
    return next((name for name, held in [*names.items(), *dotted] if held is value), None)


def body_priors(priors: dict[str, Any], given: Any, line: Line) -> tuple[dict[str, Any], Line]:
    """The `priors` that a cell's body can state, and `line` with ``--priors`` only if needed."""
    if all(prior.custom is None for prior in priors.values()):
        return priors, line.without(["priors"])
    flagged = read_priors([], given, list(priors))
    return {name: prior for name, prior in priors.items() if name not in flagged}, line


def writable(modifiers: tuple[Modifier, ...]) -> tuple[Modifier, ...]:
    """`modifiers`, provided that a cell's body can state them all."""
    for each in modifiers:
        if isinstance(each.value, Prior) and each.value.custom is not None:
            raise SpecError(
                f"a widget cannot write the {each.value.name} prior on {listing(each.items, 3)} "
                "into its cell. Give priors by item as text, such as 'Normal(0, 2)'."
            )
    return modifiers
