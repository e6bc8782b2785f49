"""Finding items and traits by what was typed: names, positions and ranges."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from irtmagic.errors import SpecError, alternatives, suggestion
from irtmagic.spec.source import PLAIN, Line, Token, joined, split, tokenize

_SEPARATORS = {",", ";", "+", "*", "~~"}


def fold(name: str) -> str:
    """Drop the differences that people do not see or mean: case, spacing, kinds of dash."""
    return " ".join(name.translate(PLAIN).casefold().split())


class Names:
    """The names of the items or of the traits. `noun` says which, in errors."""

    def __init__(self, names: Iterable[str], noun: str) -> None:
        self.names = tuple(names)
        self.noun = noun
        self.notes: list[str] = []
        self._exact = {name: index for index, name in enumerate(self.names)}
        self._longest = max(map(len, self.names), default=0)

    @cached_property
    def _folded(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for name, index in self._exact.items():
            folded = fold(name)
            found[folded] = None if folded in found else index
        return found

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: str) -> int | None:
        """The index of the exact name, else of the only one that is the same when folded."""
        return self._exact[name] if name in self._exact else self._folded.get(fold(name))

    def index(self, token: Token) -> int:
        """The index of the name in `token`, which must exist."""
        found = self.find(token.text)
        if found is None:
            hint = suggestion(token.text, self.names)
            hint = hint or f" The {self.noun}s are {alternatives(self.names)}."
            raise token.error(f"there is no {self.noun} '{token.text}'.{hint}")
        return found

    def match(self, tokens: Sequence[Token], start: int) -> tuple[int, int] | None:
        """Find the longest name that begins at `start`: its index, and where it stops.

        This is what lets ``Item 1`` and ``q-1`` be written without quotes.
        """
        best = None
        for stop in range(start + 1, len(tokens) + 1):
            last = tokens[stop - 1]
            if last.symbol in _SEPARATORS or last.line is not tokens[start].line:
                break
            if stop > start + 1 and "quoted" in (last.kind, tokens[start].kind):
                break
            if (found := self.find(joined(tokens[start:stop]).text)) is not None:
                best = found, stop
            if last.end - tokens[start].start > self._longest:
                break
        return best


class Span(NamedTuple):
    """One entry of a list of items: a name, a position, a range or ``all``."""

    indices: range
    source: Token
    is_all: bool = False


class ItemNames(Names):
    """The data's item columns, which may also be given by 1-based position or by range."""

    def __init__(self, columns: Iterable[str]) -> None:
        super().__init__(columns, "item")
        if not self.names:
            raise SpecError("the data have no items.")

    def select(self, tokens: Sequence[Token]) -> list[int]:
        """Read a list such as ``q1 q2, q5-q9``, ``1, 2, 5-9`` or ``all``."""
        return [index for span in self.spans(tokens) for index in span.indices]

    def spans(self, tokens: Sequence[Token]) -> list[Span]:
        """Read a list as `select` does, and keep its entries apart."""
        found = []
        for part in split(tokens, {",", "+"}):
            start = 0
            while start < len(part):
                is_all = part[start].keyword == "all" and not self.match(part, start)
                indices, stop = (
                    (range(len(self)), start + 1) if is_all else self._range(part, start)
                )
                found.append(Span(indices, joined(part[start:stop]), is_all))
                start = stop
        return found

    def named(self, indices: Iterable[int]) -> tuple[str, ...]:
        """The names at `indices`, each once."""
        return tuple(dict.fromkeys(self.names[index] for index in indices))

    def given(self, value: object, label: str) -> list[int]:
        """Read a Python value: a name, a position, the text of a list, or several of those."""
        if isinstance(value, Iterable) and not isinstance(value, str):
            return [index for entry in value for index in self.given(entry, label)]
        found = self.find(str(value))
        return self.select(tokenize(Line(label, str(value)))) if found is None else [found]

    def _range(self, tokens: list[Token], start: int) -> tuple[range, int]:
        first, place = self._item(tokens, start)
        if place == len(tokens) or tokens[place].symbol != "-":
            return range(first, first + 1), place
        if place + 1 == len(tokens):
            raise joined(tokens[start:]).error("this range has no end. Write one such as q1-q5.")
        # C1-5 is short for C1-C5, not for C1 to the fifth column.
        stem = re.match(r".*\D(?=\d+$)", joined(tokens[start:place]).text)
        end = tokens[place + 1].keyword
        short = self.find(stem[0] + end) if stem and end.isdecimal() else None
        if short is not None and not self.match(tokens, place + 1):
            last, place = short, place + 2
        else:
            last, place = self._item(tokens, place + 1)
        if last < first:
            low, high = self.names[last], self.names[first]
            raise joined(tokens[start:place]).error(
                f"this range runs backwards: '{low}' comes before '{high}' in the data. "
                f"Did you mean '{low}-{high}'?"
            )
        return range(first, last + 1), place

    def _item(self, tokens: list[Token], place: int) -> tuple[int, int]:
        if found := self.match(tokens, place):
            return found
        token = tokens[place]
        if token.symbol in {'"', "'", "`"}:
            raise token.error("this quote is never closed.")
        if token.symbol:
            raise token.error(
                f"'{token.text}' does not belong in a list of items. "
                "Write names, positions or ranges, such as q1, q2, q5-q9."
            )
        if not token.keyword.isdecimal():
            return self.index(self._as_meant(tokens, place)), place + 1
        if not 1 <= float(token.text) <= len(self):
            raise token.error(
                f"there is no item {token.text}. Positions run from 1 to {len(self)}."
            )
        index = int(float(token.text)) - 1  # int alone refuses very many digits, even leading zeros
        if any(name.isdecimal() for name in self.names):
            self.notes.append(
                f"No item is named '{token.text}', so it was read as a position: "
                f"the item '{self.names[index]}'."
            )
        return index, place + 1

    def _as_meant(self, tokens: list[Token], place: int) -> Token:
        """Widen a mistyped ``Item 99`` or ``q-99`` from its first word, for the error."""
        stem = fold(tokens[place].text)
        for mark, width in (("-", 3), (" ", 2)):
            if any(fold(name).startswith(stem + mark) for name in self.names):
                return joined(tokens[place : place + width])
        return tokens[place]
