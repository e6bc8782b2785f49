"""What a spec says of single items: family, k, priors, and fixed, equal or start values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import isfinite
from typing import Any, Literal

from irtmagic.errors import SpecError, suggestion
from irtmagic.spec.names import ItemNames
from irtmagic.spec.priors import Prior
from irtmagic.spec.source import PLAIN, Line, Statement, Token, joined, quote

MAX_K = 5
# As labels, these would make parameters equal where the user meant something else.
RESERVED = {"auto", "fixed", "free", "na", "start"}
_NUMBER = re.compile(r"[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?|inf|infinity|nan)", re.I)
_LABEL = re.compile(r"\.?[^\W\d][\w.]*")

type FamilyLike = str | Mapping[str, str] | Mapping[int, str] | None
type Kind = Literal["family", "k", "fixed", "label", "start", "prior"]
type Value = str | int | float | Prior | None


@dataclass(frozen=True)
class Modifier:
    """One statement about some items. ``str`` gives it as a line of a spec.

    Attributes
    ----------
    kind
        What is said. Parameters that share a label are equal.
    items
        The items' names.
    value
        The family's name in lower case, k (None for auto), the fixed or start value, the label,
        or the prior.
    parameter
        The parameter's name, such as ``"a"`` or ``"xi"``. A family and a k have none.
    column
        A trait's name for ``a``, or a step from 1 for ``b`` and ``xi``. None is all of the item's.
    source
        Where it was written, so that the model's errors can point there.
    from_mirt
        Whether it was mirt's ``d2``, ``d3``, ..., which are steps in graded items only.
    """

    kind: Literal["family", "k", "fixed", "label", "start", "prior"]
    items: tuple[str, ...]
    value: str | int | float | Prior | None
    parameter: str = ""
    column: str | int | None = None
    source: Token = field(default=Token(""), compare=False)
    from_mirt: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        items, name = ", ".join(map(quote, self.items)), self.parameter or self.kind
        if self.column is not None:
            name = quote(f"a_{self.column}") if name == "a" else f"{name}{self.column}"
        if self.kind == "prior":
            return f"{name}[{items}] ~ {self.value}"
        value = str(self.value)
        match self.kind:
            case "k" if self.value is None:
                value = "auto"
            case "family" if not re.fullmatch(r"[a-z0-9]+", value):
                value = quote(value, always=True)
            case "label":
                ambiguous = value.casefold() in RESERVED or bool(_NUMBER.fullmatch(value))
                value = quote(value, always=ambiguous)
            case "fixed":
                value = value.removesuffix(".0")
            case "start":
                value = f"start({value.removesuffix('.0')})"
        return f"{items}: {name}={value}"


def family_modifiers(family: Mapping[Any, str], columns: Sequence[str]) -> tuple[Modifier, ...]:
    """Read the keyword that gives a family by item. The model checks the families' names.

    Parameters
    ----------
    family
        Families by item name, position, range or list. A later entry may make an exception
        within an earlier one.
    columns
        The names of the data's items, in order.

    Returns
    -------
    tuple of Modifier
        One for each entry, in order.

    Examples
    --------
    >>> print(*family_modifiers({"all": "2pl", "E2": "3PL"}, ["E1", "E2"]), sep="; ")
    E1, E2: family=2pl; E2: family=3pl
    """
    items, found = ItemNames(columns), []
    for key, value in family.items():
        if not isinstance(value, str):
            raise SpecError(f"the family of '{key}' must be a name, such as '2pl', not {value!r}.")
        chosen = items.named(items.given(key, "family"))
        if not chosen:
            raise SpecError(f"family: {key!r} names no item. Write a key such as 'E1-E10'.")
        source = Token(value, Line(f"the family of {key}", value), 0, len(value))
        found.append(Modifier("family", chosen, value.strip().casefold(), source=source))
    if clash := first_clash(found):
        raise found[clash[0]].source.error(
            f"the item '{clash[1]}' has another family in an earlier entry. Keep one."
        )
    return tuple(found)


def first_clash(modifiers: Sequence[Modifier]) -> tuple[int, str] | None:
    """The index of the first family or k that contradicts an earlier one, and the item.

    A later line may make an exception within an earlier one; other overlaps are slips.
    """
    latest: dict[tuple[str, str], tuple[Value, set[str]]] = {}
    for index, modifier in enumerate(modifiers):
        if modifier.kind not in ("family", "k"):
            continue
        chosen = set(modifier.items)
        for item in modifier.items:
            value, earlier = latest.get((modifier.kind, item), (modifier.value, chosen))
            if value != modifier.value and not chosen < earlier:
                return index, item
            latest[modifier.kind, item] = modifier.value, chosen
    return None


def narrowed(modifiers: Iterable[Modifier], items: Collection[str]) -> tuple[Modifier, ...]:
    """Keep what is said of `items`, in a form that still parses when it is printed."""
    names = set(items)
    kept = [replace(m, items=tuple(name for name in m.items if name in names)) for m in modifiers]
    if first_clash(kept):
        # An exception now covers its whole rule, so leave each item only the line that wins.
        last = {(m.kind, name): index for index, m in enumerate(kept) for name in m.items}
        for index, m in enumerate(kept):
            if m.kind in ("family", "k"):
                won = tuple(name for name in m.items if last[m.kind, name] == index)
                kept[index] = replace(m, items=won)
    return tuple(modifier for modifier in kept if modifier.items)


def in_order(modifiers: Iterable[Modifier], text: Iterable[Statement]) -> list[Modifier]:
    """Sort modifiers as they were written in `text`, after any that came from elsewhere."""
    lines = dict.fromkeys(id(token.line) for statement in text for token in statement)
    numbers = {line: number for number, line in enumerate(lines)}

    def place(modifier: Modifier) -> tuple[int, ...]:
        line = id(modifier.source.line)
        return (numbers[line], modifier.source.start) if line in numbers else ()

    return sorted(modifiers, key=place)


def checked(modifier: Modifier) -> Modifier:
    """Return `modifier`, unless it gives an asymptote a value that is no probability."""
    value = modifier.value
    if modifier.parameter in ("c", "d") and isinstance(value, float) and not 0 <= value <= 1:
        side, example = ("lower", 0.2) if modifier.parameter == "c" else ("upper", 0.95)
        raise modifier.source.error(
            f"the {side} asymptote lies between 0 and 1, and cannot be {value:g}. "
            f"Give a probability, such as {example}."
        )
    return modifier


def read_k(value: Token) -> int | None:
    """Read a k, which is None for ``auto``."""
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


def read_number(tokens: Sequence[Token]) -> float | None:
    """Read a finite number. None if the tokens are not a number at all."""
    if not tokens or tokens[0].kind == "quoted" or tokens[0].line is not tokens[-1].line:
        return None
    word = joined(tokens)
    text = re.sub(r"^([-+]) +", r"\1", word.text.translate(PLAIN))
    if not (text.isascii() and _NUMBER.fullmatch(text)):
        return None
    if not isfinite(float(text)):
        raise word.error(f"'{word.text}' is not a finite number. Give one such as 0.5.")
    return float(text) + 0.0  # which turns -0 into 0


def read_label(tokens: Sequence[Token]) -> str | None:
    """Read a label: a name, or any text in quotes. None if the tokens are something else."""
    if len(tokens) != 1:
        return None
    word = tokens[0]
    return (
        word.text if word.text and (word.kind == "quoted" or _LABEL.fullmatch(word.text)) else None
    )


def read_call(tokens: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    """The function's name and its arguments, as in ``start(0.5)``; else nothing of either."""
    if len(tokens) > 2 and tokens[1].symbol == "(" and tokens[-1].symbol == ")":
        return tokens[0].keyword, tokens[2:-1]
    return "", ()


def read_value(tokens: Sequence[Token]) -> tuple[Kind, float | str]:
    """Read a fixed value, a label or ``start(value)``."""
    function, arguments = read_call(tokens)
    if function == "c":
        raise joined(tokens).error(
            "c(...) is for groups, and a spec describes one. Give one value."
        )
    if (number := read_number(arguments if function == "start" else tokens)) is not None:
        return "start" if function else "fixed", number
    if label := read_label(arguments if function == "label" else tokens):
        return "label", label
    raise joined(tokens).error(
        f"'{joined(tokens).text}' is not understood. Give a number to fix the parameter, "
        "a label such as s to make parameters equal, or start(0.5)."
    )


class Labels:
    """A spec's labels, with new ones made up and those that are said to be equal merged."""

    def __init__(self, modifiers: Iterable[Modifier]) -> None:
        self.written = {str(m.value) for m in modifiers if m.kind == "label"}
        self._unused = (name for n in count(1) if (name := f"equal.{n}") not in self.written)
        self._merged: dict[str, str] = {}

    def new(self) -> str:
        """A label that the user has not written."""
        return next(self._unused)

    def root(self, label: str) -> str:
        """The one label that stands for all those merged with `label`."""
        path = []
        while label in self._merged:
            path.append(label)
            label = self._merged[label]
        self._merged |= dict.fromkeys(path, label)
        return label

    def merge(self, first: str, second: str) -> None:
        """Make two labels one. A written label outlasts one that was made up."""
        kept, gone = sorted(map(self.root, (first, second)), key=lambda x: x not in self.written)
        if kept != gone:
            self._merged[gone] = kept

    def resolved(self, modifiers: Sequence[Modifier]) -> list[Modifier]:
        """Rename merged labels. A new label takes in every other that is on its parameters."""
        labels = [m for m in modifiers if m.kind == "label"]
        owners: dict[tuple, str] = {}
        for m in sorted(labels, key=lambda m: m.value in self.written):
            for item in m.items:
                place = item, m.parameter, m.column
                if place in owners:
                    self.merge(owners[place], str(m.value))
                elif m.value not in self.written:
                    owners[place] = str(m.value)
        return [
            replace(m, value=self.root(str(m.value))) if m.kind == "label" else m for m in modifiers
        ]
