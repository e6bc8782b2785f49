"""From a magic's line to the data and keywords of a fit function."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from irtmagic.errors import suggestion
from irtmagic.magics.flags import FLAGS, LISTS, by_spelling
from irtmagic.magics.values import read_value, variable_or_file
from irtmagic.magics.words import FLAG, WORD
from irtmagic.spec.source import Line, Token


@dataclass(frozen=True)
class Call:
    """What a magic's line asks for."""

    data: Any
    keywords: dict[str, Any]  # only those that were typed: defaults belong to the fit functions
    output: str | None
    typed: dict[str, str]  # the text of "data" and of each flag, for a widget to write again


def parse_line(magic: str, line: str, namespace: Mapping[str, Any], *, is_cell: bool) -> Call:
    """Read the `line` after ``%magic``, looking up its variables in `namespace`."""
    head = f"{'%' * (1 + is_cell)}{magic} "
    source = Line("", head + line)
    words = []
    for match in WORD.finditer(source.text, len(head)):
        start = match.start() + match[0].startswith("=")
        if start < match.end() and not match[0].startswith("#"):
            words.append(Token(source.text[start : match.end()], source, start, match.end()))
    _check_flags(magic, words)

    given, loose = _assign(magic, words)
    _refuse_keywords(magic, loose)
    if not loose:
        raise Token("", source, 0, len(head) - 1).error(
            f"name the data first, a variable or a file: {head}scores.csv"
        )
    if len(loose) > 1:
        raise loose[1].error(
            f"'{loose[1].text}' belongs to no flag. Quote a path that has spaces, "
            "and put commas between the parts of a list."
        )
    data = variable_or_file(loose[0], namespace)
    keywords = {
        flag.name: read_value(flag, given[flag.name], namespace)
        for flag in FLAGS[magic]
        if flag.name in given
    }
    if keywords.pop("no_progress", False):
        keywords["progress"] = False
    output = keywords.pop("output", None)
    typed = {
        flag.name: " ".join([flag.spellings[0], *(word.text for word in given[flag.name])])
        for flag in FLAGS[magic]
        if flag.name in given
    }
    return Call(data, keywords, output, {"data": loose[0].text} | typed)


def _check_flags(magic: str, words: list[Token]) -> None:
    known, seen = by_spelling(magic), set()
    for word in words:
        if not FLAG.fullmatch(word.text):
            continue
        if word.text not in known:
            usual = {flag.spellings[0] for flag in FLAGS[magic]}
            owners = [other for other in FLAGS if word.text in by_spelling(other)]
            hint = f" It belongs to %{owners[0]}." if owners else ""
            if (name := word.text.lstrip("-–—")) != "help":
                hint = hint or suggestion(f"--{name}", usual)
            raise word.error(
                f"there is no flag '{word.text}'.{hint or f' Run %%{magic}? for the list.'}"
            )
        if known[word.text] in seen:
            raise word.error(f"{word.text} is given twice. Keep one.")
        seen.add(known[word.text])


def _refuse_keywords(magic: str, loose: list[Token]) -> None:
    """Refuse ``method=ml`` and ``method ml``. A lone word is the data, whatever it is called."""
    known = by_spelling(magic)
    for word in loose if len(loose) > 1 else ():
        name, equals, value = word.text.partition("=")
        flag = known.get(f"--{name}")
        if flag and (equals or word is not loose[0]):
            value = "" if flag.kind == "switch" else value.rstrip(",") or flag.metavar
            usage = f"{flag.spellings[0]} {value}".rstrip()
            raise word.error(f"on a magic's line, an option is a flag. Write {usage}")


def _assign(magic: str, words: list[Token]) -> tuple[dict[str, list[Token]], list[Token]]:
    """Sort the words into each flag's values, and those that belong to no flag."""
    given, loose, rest = {}, [], deque(words)
    known = by_spelling(magic)
    while rest:
        word = rest.popleft()
        if not (flag := known.get(word.text)):
            loose.append(word)
            continue
        values = list(takewhile(lambda after: not FLAG.fullmatch(after.text), rest))
        if flag.kind == "switch":
            values = []
        elif flag.kind == "counts":  # whose value may be left out, even just before the data
            is_data = not loose and len(values) == len(rest) == 1 and FLAG.fullmatch(words[0].text)
            values = [] if is_data else values[:1]
        elif flag.kind not in ("correlated", "folder"):  # which take any number of words
            if not values:
                raise word.error(f"{word.text} needs a value: {word.text} {flag.metavar}")
            # With the data out of the way, a list can go on over spaces without swallowing it.
            if flag.kind not in LISTS or FLAG.fullmatch(words[0].text):
                values = values[:1]
        given[flag.name] = [rest.popleft() for _ in values]
    return given, loose
