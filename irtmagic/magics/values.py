"""From the words after a flag to the Python value that the fit function takes."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from glob import escape, glob
from keyword import iskeyword
from pathlib import Path
from typing import Any

from irtmagic.errors import SpecError, listing, suggestion
from irtmagic.magics.flags import LISTS, Flag
from irtmagic.magics.words import MISSING, QUOTED, lookup, siblings, unquoted
from irtmagic.spec import SHORTHAND
from irtmagic.spec.source import PLAIN, Token, joined


def read_value(flag: Flag, words: list[Token], namespace: Mapping[str, Any]) -> Any:
    """The value of `flag`. With no words after it, it is a switch that is on."""
    if not words:
        return True
    word = joined(words)
    text = unquoted(word.text)
    value = lookup(word.text, namespace)
    if flag.kind in LISTS:
        # A column may share its name with an unrelated variable, such as a loop's counter.
        is_list = isinstance(value, Collection) and not isinstance(value, str)
        is_meant = is_list or (value is not MISSING and flag.kind in ("codes", "key"))
        return value if is_meant else _list(flag, words, namespace)
    if flag.kind == "counts":
        return _counts(word) if value is MISSING else value
    if text.casefold() in flag.choices and text.casefold() != "full":
        return text.casefold()
    match flag.kind:
        case "family" if value is not MISSING:
            return value
        case "choice" | "family":
            raise word.error(
                f"{flag.spellings[0]} cannot be '{text}'.{suggestion(text, flag.choices)} "
                f"The choices are {listing(flag.choices)}."
            )
        case "integer":
            digits = text if value is MISSING else str(value)
            if not digits.isdecimal() or _whole(digits, word) < flag.least:
                raise word.error(
                    f"{flag.spellings[0]} takes a whole number, {flag.least} or more, not '{text}'."
                )
            return int(digits)
        case "output":
            if not text.isidentifier() or iskeyword(text):
                raise word.error(f"'{text}' cannot name a variable. Try -o fit.")
            return text
        case "folder":
            if len(words) > 1:
                raise word.error(
                    f"{flag.spellings[0]} takes one folder. Quote it if it has spaces."
                )
            return value if isinstance(value, str | os.PathLike) else _path(word)
        case "group":  # a column may share its name with an unrelated variable
            return value if isinstance(value, Collection) and not isinstance(value, str) else text
        case "column":
            return False if word.text == "False" else text
    if value is not MISSING:
        return value
    match flag.kind:
        case "q":
            if text.casefold() == "full":
                raise word.error("say how many traits, as in --q full 3.")
            if text.casefold() == "bifactor":
                raise word.error("give the specific traits as --q, and add --bifactor.")
            return text if SHORTHAND.fullmatch(text) else variable_or_file(word, namespace)
        case "k" if not text.isidentifier():
            return text
        case "correlated" | "text":
            return text
        case "priors" if "~" in text:
            return text
    raise _unknown(word, "variable", [*siblings(text, namespace), *flag.choices])


def variable_or_file(word: Token, namespace: Mapping[str, Any]) -> Any:
    """The value of the variable that `word` names, or else the path of the file."""
    value = lookup(word.text, namespace)
    if value is not MISSING:
        return value
    text = unquoted(word.text)
    path = _path(word)
    if os.path.exists(path):
        return Path(path)
    near = glob(os.path.join(escape(os.path.dirname(path)), "*"))
    if text != word.text or re.search(r"[/\\]", text):
        raise word.error(f"there is no file '{text}'.{suggestion(path, near)}")
    raise _unknown(word, "variable or file", [*near, *siblings(text, namespace)])


def _counts(word: Token) -> list[int]:
    """From 3, 1-6 or 2,4-5."""
    counts: list[int] = []
    for part in unquoted(word.text).translate(PLAIN).split(","):
        if not (match := re.fullmatch(r"\s*(\d{1,3})(?:[-:](\d{1,3}))?\s*", part)):
            raise word.error("give the numbers of traits, as in --explore 1-6 or --explore 2,4.")
        first, last = sorted([int(match[1]), int(match[2] or match[1])])
        counts += range(first, last + 1)
    return counts


def _path(word: Token) -> str:
    text = unquoted(word.text)
    try:
        is_valid = b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        is_valid = False
    if not is_valid:
        raise word.error("this holds a character that no path can have. Type it again.")
    return os.path.expanduser(text)


def _whole(digits: str, word: Token) -> int:
    if 0 < sys.get_int_max_str_digits() < len(digits):
        raise word.error("this number has too many digits. Give a shorter one.")
    return int(digits)


def _unknown(word: Token, noun: str, near: list[str]) -> SpecError:
    if word.text[:1] in ('"', "'", "“", "‘") and not QUOTED.fullmatch(word.text):
        return word.error("this quote is never closed.")
    hint = suggestion(word.text, near)
    if re.search(r"[\[(]", word.text):
        hint = " Expressions are not evaluated here: assign it to a variable first."
    elif word.text[:1] in ("$", "{"):
        hint = " Write the variable's name alone."
    return word.error(f"there is no {noun} '{word.text}'.{hint}")


def _list(flag: Flag, words: list[Token], namespace: Mapping[str, Any]) -> Any:
    word = joined(words)
    text = unquoted(word.text)
    if flag.kind == "key" and re.fullmatch(r"[A-Z]+|\d+", text):  # an answer per character
        return text
    if flag.kind == "key" and len(words) == 1 and ("," not in text or os.path.exists(text)):
        return variable_or_file(word, namespace)
    # "a, b" is a list of two, as it is in a shell; in a longer list, quotes protect a comma.
    pieces = [w.text for w in words] if text == word.text else [text]
    pattern = rf"\s*({QUOTED.pattern}|[^,]+)"
    parts = [part.strip() for piece in pieces for part in re.findall(pattern, piece)]
    parts = [part for part in parts if part]
    if flag.name == "long" and len(parts) != 3:
        raise word.error(f"--long takes three column names: --long {flag.metavar}")
    return [
        _code(part, word) if flag.kind in ("codes", "key") else unquoted(part) for part in parts
    ]


def _code(text: str, word: Token) -> int | float | str:
    number = text.translate(PLAIN)
    if re.fullmatch(r"-?\d+", number):
        return _whole(number, word)
    return float(number) if re.fullmatch(r"-?\d*\.\d+", number) else unquoted(text)
