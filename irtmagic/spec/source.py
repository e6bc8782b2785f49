"""Spec text as statements of tokens that remember their place, so that errors can point."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from irtmagic.errors import SpecError

# Word processors and PDFs swap these in. One character for one keeps the carets in place.
PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("\xa0\u2009\u200b\u202f\u3000\ufeff", " ")
    | {"∼": "~", "：": ":", "，": ","}
)
OPERATORS = {":", "=", "=~", "~~", "~", "~*~", "<~", "<-", ":=", "==", "<", ">"}
_VISIBLE = re.compile(r"\S")
_QUOTED = re.compile(
    r"""(?P<quoted>"(?:\\.|[^"\\])*+" | '(?:\\.|[^'\\])*+' | `[^`]*+`
                 | [“„][^“”"]*+[“”"] | ‘[^’']*+[’'])""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?P<comment>[#!].*)
      | (?P<symbol>=~ | ~~ | ~\*~ | <~ | <- | := | == | [-:=~<>,;*+|()"'`])
      | (?P<word>(?:[^-:=~<>,;*+|()"\#\s] | \#(?=\d))+)""",
    re.VERBOSE,
)
# Smart quotes are left for the pattern to pair up: inside plain quotes they are part of a name.
_PLAIN_BUT_QUOTES = {code: plain for code, plain in PLAIN.items() if plain not in "\"'"}
# The corner cell of a pasted sheet, in which # opens no comment.
_NUMBER_SIGN = re.compile(r"^([\s|*]*(?:item|question|q) ?)#", re.IGNORECASE)
_ESCAPE = re.compile(r"""\\(?:(["'\\])|u\{([0-9a-f]{1,5}|10[0-9a-f]{4})\})""")
# Options whose values look like items, so that a line of one would pass for a trait.
OPTIONS = ("chains", "draws", "items", "k", "missing", "reverse", "seed")
_KEYWORDS = {
    "all",
    "none",
    "correlate",
    "correlated",
    "cov",
    "needs",
    "need",
    "requires",
    "require",
}
_MIRT_SETTINGS = ("CONSTRAIN", "FIXED", "START")
_ITEM_SETTING = re.compile(r"family|k|[acd]|a_.*|(b|xi)\d*|omega")


@dataclass(frozen=True)
class Line:
    """A line of input. `label` opens its errors: ``line 2``, or the name of an argument."""

    label: str = ""
    text: str = ""


@dataclass(frozen=True)
class Token:
    """A stretch of a line, or with the defaults a value that did not come from text."""

    text: str
    line: Line = Line()
    start: int = 0
    end: int = 0
    kind: Literal["word", "quoted", "symbol"] = "word"

    @property
    def symbol(self) -> str:
        return self.text if self.kind == "symbol" else ""

    @property
    def keyword(self) -> str:
        """The word in lower case. Quoting a name keeps it from being a keyword."""
        return self.text.casefold() if self.kind == "word" else ""

    def error(self, message: str) -> SpecError:
        """Make an error that shows the line, with carets under this token."""
        label, text = self.line.label, self.line.text
        message = f"{label}: {message}" if label else message
        if not text.strip():
            return SpecError(message)
        shown = text.expandtabs().rstrip()
        start, end = (len(text[:place].expandtabs()) for place in (self.start, self.end))
        indent = min(start, len(shown) - len(shown.lstrip()))
        carets = " " * (start - indent) + "^" * max(end - start, 1)
        return SpecError(f"{message}\n    {shown[indent:]}\n    {carets}")


Statement = list[Token]


def tokenize(line: Line, first: int = 0, last: int | None = None) -> list[Token]:
    """Split a line, or a stretch of it, into words, quoted names and symbols, up to its comment."""
    tokens, text = [], line.text[first:last].translate(_PLAIN_BUT_QUOTES)
    for match in _scan(_NUMBER_SIGN.sub(r"\1_", text)):
        start, end = first + match.start(), first + match.end()
        if match.lastgroup == "quoted":
            name = _ESCAPE.sub(lambda m: m[1] or chr(int(m[2], 16)), line.text[start + 1 : end - 1])
            tokens.append(Token(name, line, start, end, "quoted"))
        elif match.lastgroup == "symbol":
            tokens.append(Token(match[0], line, start, end, "symbol"))
        elif match.lastgroup == "word":
            tokens.append(Token(text[match.start() : match.end()], line, start, end))
    return tokens


def _scan(text: str) -> Iterator[re.Match[str]]:
    # A quote that is never closed is remembered, or each later one would search the line again.
    place, quotes = 0, set("\"'`“„‘")
    while visible := _VISIBLE.search(text, place):
        match = _QUOTED.match(text, visible.start()) if visible[0] in quotes else None
        if match is None:
            quotes.discard(visible[0])
            match = _TOKEN.match(text, visible.start())
        assert match  # every visible character begins some token
        place = match.end()
        yield match


def quote(name: str, always: bool = False) -> str:
    """Write a name so that `tokenize` reads it back as one name."""
    if (
        not always
        and re.fullmatch(r"[^\W\d][\w.]*", name)
        and name.casefold() not in {*_KEYWORDS, *OPTIONS}
    ):
        return name
    escaped = re.sub(r'["\\]', r"\\\g<0>", name)
    return '"' + "".join(c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in escaped) + '"'


def joined(tokens: Sequence[Token]) -> Token:
    """Merge tokens into one, as they were typed, as far as the first one's line goes."""
    first = tokens[0]
    last = [token for token in tokens if token.line is first.line][-1]
    if last is first:
        return first
    return Token(first.line.text[first.start : last.end], first.line, first.start, last.end)


def split(tokens: Sequence[Token], symbols: Container[str]) -> list[list[Token]]:
    """Cut at each of `symbols`. Empty parts, as after a trailing comma, are dropped."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.symbol in symbols:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def sides(statement: Statement) -> tuple[list[Token], str, list[Token]]:
    """Partition at the first operator. With none, the whole statement is the left side."""
    for place, token in enumerate(statement):
        if token.symbol in OPERATORS:
            return statement[:place], token.symbol, statement[place + 1 :]
    return statement, "", []


def operator(statement: Statement) -> str:
    return next((token.symbol for token in statement if token.symbol in OPERATORS), "")


def last_colon(statement: Statement) -> int:
    """The place of the colon that ends a list of items, whose names may hold others; else 0."""
    return max((at for at, token in enumerate(statement) if token.symbol == ":"), default=0)


def is_mirt_setting(statement: Statement) -> bool:
    """Whether this is mirt's ``CONSTRAIN``, ``FIXED`` or ``START``, for no particular group."""
    head = statement[0]
    named = head.kind == "word" and head.text in _MIRT_SETTINGS
    return named and len(statement) > 1 and statement[1].symbol == "="


def has_assignment(statement: Statement) -> bool:
    """Whether this has the shape of ``E1: c=0.2``."""
    sign = next((token.symbol for token in reversed(statement) if token.symbol in (":", "=")), "")
    return sign == "=" and operator(statement) == ":"


def statements(text: str, label: str = "") -> list[Statement]:
    """Split text at line ends and semicolons, and join lines that are plainly unfinished."""
    found: list[Statement] = []
    for number, content in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        tokens = tokenize(Line(label or f"line {number}", content))
        if operator(tokens):
            for part in split(tokens, {";"}):
                if found and _continues_item_line(found[-1], part):
                    found[-1] += part
                else:
                    found.append(part)
        elif tokens and found and _continues(found[-1], tokens):
            found[-1] += tokens
        elif tokens:
            found.append(tokens)
    return found


def _continues(previous: Statement, tokens: list[Token]) -> bool:
    last, first = previous[-1].symbol, tokens[0].symbol
    if is_mirt_setting(previous) and (last != ")" or first in ("(", ",")):
        return True
    unfinished = last in {",", "+", "*", ":", "=", "=~", "~~"}
    return (unfinished or first == "+") and bool(operator(previous))


def _continues_item_line(previous: Statement, tokens: list[Token]) -> bool:
    """Whether ``b=1`` goes on from ``E1: c=0.2,``. On its own it would be a trait of mirt's."""
    head, last = tokens[0], previous[-1]
    if len(tokens) < 2 or tokens[1].symbol != "=" or not _ITEM_SETTING.fullmatch(head.text):
        return False
    if last.symbol == ":":
        return head.line is not last.line and head.start > previous[0].start
    return (last.symbol == "," or head.start > previous[0].start) and has_assignment(previous)
