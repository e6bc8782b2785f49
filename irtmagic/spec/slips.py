"""Lines that were meant as something else, refused with what to write instead.

Left to the parsers, each would become a trait or draw an error about the wrong thing.
"""

from collections.abc import Sequence
from difflib import get_close_matches

from irtmagic.errors import SpecError, suggestion
from irtmagic.spec.correlations import is_correlation
from irtmagic.spec.grid import is_row
from irtmagic.spec.names import ItemNames
from irtmagic.spec.source import OPTIONS, Statement, Token, joined, operator, sides

# These may name traits too, as "method" often does: what follows them tells which is meant.
_WORDED_OPTIONS = {
    *("add_global", "asymptotes", "bifactor", "cache", "counts", "criterion", "family", "id"),
    *("interactive", "key", "labels", "long", "max_k", "method", "omitted", "output", "priors"),
    *("progress", "q", "start", "theta", "wrong"),
}
_LONGEST_NAME = 12  # in words, of a trait whose colon is missing
_CORRELATE = ("correlate", "correlation", "correlating", "covariance", "covary", "corr")
_SYNONYMS = {"cor", "cov", "covs", "independent", "oblique", "orthogonal", "uncorrelated"}


def refuse_stray_settings(lines: Sequence[Statement], items: ItemNames) -> None:
    """Refuse options and misspelt ``correlate:`` lines amid a Q-matrix in any form."""
    first_row = next((number for number, line in enumerate(lines) if is_row(line)), 0)
    for number, line in enumerate(lines):
        # A grid's header and labels may hold any word.
        if operator(line) or not (is_row(line) or number == first_row - 1) or line[0].symbol:
            refuse_option(line, items)
        if not is_row(line):
            _refuse_misspelt_correlation(line, items)


def refuse_option(statement: Statement, items: ItemNames) -> None:
    """Refuse ``method=ml``, ``method: ml``, ``method ml`` and ``--method ml`` in a body."""
    dashes = next((n for n, token in enumerate(statement) if token.symbol != "-"), 0)
    head, *value = statement[dashes:]
    if not head.keyword or (dashes != 2 and head.text not in {*_WORDED_OPTIONS, *OPTIONS}):
        return
    if value and value[0].symbol in (":", "="):
        value = value[1:]
    elif not dashes and (operator(statement) or len(value) != 1):
        return  # a longer name, or a prior
    if dashes or (value and items.find(head.text) is None and not _may_be_items(value, items)):
        flag = joined(statement[dashes:]).text if dashes else head.keyword.replace("_", "-")
        if not dashes and value[0].keyword != "true":
            flag += f" {joined(value).text.partition(',')[0]}"
        raise joined(statement).error(
            f"this is an option, and goes on the first line as --{flag}. "
            "In a function, it is a keyword."
        )


def _refuse_misspelt_correlation(statement: Statement, items: ItemNames) -> None:
    """Refuse ``correlation: all`` and ``correlate all``. A trait may still be ``correlation``."""
    left, sign, right = sides(statement)
    if is_correlation(statement) or sign not in ("", ":", "=") or "[" in joined(statement).text:
        return
    if not sign:
        left, right = statement[:1], statement[1:]
    if not any(map(_is_like_correlate, left)) or items.find(left[0].text) is not None:
        return
    words = [token.keyword for token in right]
    if sign:
        meant = words == ["all"] or (bool(right) and not _may_be_items(right, items))
    else:
        paired = any(token.symbol == "*" for token in right)
        meant = left[0].keyword == "correlate" or paired or words in (["all"], ["none"])
    if not meant:
        return
    message = "to say which traits correlate, write 'correlate: all', 'correlate: none' or pairs, "
    message += "as in 'correlate: f*g'."
    if sign:
        raise joined(left).error(f"{message} For a trait of this name, put it in quotes.")
    raise joined(statement).error(f"the colon is missing: {message}")


def refuse_missing_colon(body: Sequence[Statement], items: ItemNames) -> None:
    """Refuse ``algebra q1 q2``."""
    if any(map(is_row, body[1:])):
        return
    for statement in body:
        if operator(statement) or statement[0].start > body[0][0].start:
            continue
        for place, token in enumerate(statement[:-1][:_LONGEST_NAME]):
            if token.symbol or items.match(statement, place) or token.text.isdecimal():
                break
            name, rest = joined(statement[: place + 1]), statement[place + 1 :]
            if are_items(rest, items) and not suggestion(name.text, [*items.names, "full"]):
                raise name.error(f"a colon must follow the trait's name: write '{name.text}:'.")


def _is_like_correlate(token: Token) -> bool:
    word = token.keyword
    near = word.startswith("c") and get_close_matches(word, _CORRELATE, 1, 0.8)
    return word in _SYNONYMS or bool(near)


def _may_be_items(tokens: Sequence[Token], items: ItemNames) -> bool:
    """Whether this is a list of items, perhaps with a slip that the parser will point out."""
    words = (token.text for token in tokens if not token.symbol)
    return are_items(tokens, items) or any(suggestion(word, items.names) for word in words)


def are_items(tokens: Sequence[Token], items: ItemNames) -> bool:
    """Whether this is a list of items, with no modifiers."""
    noted = len(items.notes)
    try:
        return bool(items.select(tokens))
    except SpecError:
        return False
    finally:
        del items.notes[noted:]
