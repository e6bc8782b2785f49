"""Lists whose names may carry a modifier, as in ``1*E1 s*E2-E5 start(1.2)*E6``."""

import re
from collections.abc import Sequence

from irtmagic.spec.source import Token, joined

type Prefix = Sequence[Token]  # what stands before a star


def read_terms(tokens: Sequence[Token]) -> list[tuple[list[Prefix], Sequence[Token]]]:
    """Cut a list at its modifiers: each run of names, after the modifiers of its first name.

    Names may hold spaces, so a modifier is found by reading back from its star.
    """
    terms: list[tuple[list[Prefix], Sequence[Token]]] = []
    prefixes: list[Prefix] = []
    done = depth = 0
    for place, token in enumerate(tokens):
        depth = max(0, depth + (token.symbol == "(") - (token.symbol == ")"))
        if token.symbol != "*" or depth:
            continue
        before, after = tokens[done:place], tokens[place + 1 : place + 2]
        no_value = not before or before[-1].symbol not in ("", ")")
        if no_value or not after or after[0].symbol in (",", "+", ";"):
            raise token.error("'*' needs a value before it and a name after it.")
        start = _prefix_start(before)
        if start:
            terms.append((prefixes, before[:start]))
            prefixes = []
        prefixes.append(before[start:])
        done = place + 1
    return [*terms, (prefixes, tokens[done:])]


def _prefix_start(tokens: Sequence[Token]) -> int:
    """Where the modifier that ends `tokens` begins."""
    start = len(tokens) - 1
    if tokens[start].symbol == ")":
        depth = 1
        while start and depth:
            start -= 1
            depth += (tokens[start].symbol == ")") - (tokens[start].symbol == "(")
        return start - 1 if start and tokens[start - 1].keyword else start
    # The tokenizer cuts 1e-3 at its sign.
    if start > 1 and re.fullmatch(r"[\d.]+e[-+]\d+", joined(tokens[start - 2 :]).keyword):
        start -= 2
    if not start or tokens[start - 1].symbol != "-":
        return start
    if start > 1 and tokens[start - 2].symbol not in (",", "+", ";"):
        name, minus, number = tokens[start - 2 : start + 1]
        if name.line is minus.line and (name.end == minus.start or minus.end < number.start):
            raise joined(tokens[start - 2 :]).error(
                "this could be a range or a negative value. Put a comma before the modifier."
            )
    return start - 1
