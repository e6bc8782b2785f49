"""Skills that need others: ``requires: b needs a``."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from irtmagic.spec.names import Names
from irtmagic.spec.source import Statement, Token, joined, sides

HEADS = ("requires", "require", "hierarchy")
VERBS = ("needs", "need", "requires", "require")
ARROWS = (">", "<", "<-")  # which people point either way, and so are refused
FORM = "write a hierarchy as 'requires: b needs a', or 'requires: c needs a and b, d needs c'."


def is_hierarchy(statement: Statement) -> bool:
    """Without a verb or an arrow, this is a trait of that name."""
    left, sign, right = sides(statement)
    is_named = len(left) == 1 and left[0].keyword in HEADS and sign == ":"
    return is_named and any(token.keyword in VERBS or token.symbol in ARROWS for token in right)


def read_hierarchy(
    lines: Iterable[Statement], traits: Names, known: Iterable[tuple[str, str]] = ()
) -> tuple[tuple[str, str], ...]:
    """The pairs of a skill and one that it needs, after any that are `known`."""
    pairs = list(known)
    for line in lines:
        for clause in _clauses(sides(line)[2]):
            verbs = [place for place, token in enumerate(clause) if token.keyword in VERBS]
            if not verbs:
                raise joined(clause).error(FORM)
            ends = zip([-1, *verbs], [*verbs, len(clause)], strict=True)
            groups = [_skills(clause[start + 1 : stop], traits) for start, stop in ends]
            if not all(groups):
                raise joined(clause).error(FORM)
            for higher, lower in pairwise(groups):
                pairs += [(skill, needed) for skill in higher for needed in lower]
        _require_no_cycle(pairs, line)
    return tuple(dict.fromkeys(pairs))


def _clauses(tokens: list[Token]) -> list[list[Token]]:
    """Cut at the last comma before each verb but the first."""
    clauses, start, comma, has_verb = [], 0, 0, False
    for place, token in enumerate(tokens):
        if token.symbol == "," and has_verb:
            comma = place
        elif token.keyword in VERBS:
            if comma > start:
                clauses.append(tokens[start:comma])
                start = comma + 1
            has_verb = True
    return [*clauses, tokens[start:]]


def _skills(tokens: list[Token], traits: Names) -> list[str]:
    found, place = [], 0
    while place < len(tokens):
        match, token = traits.match(tokens, place), tokens[place]
        stop = match[1] if match else place + 1
        if match or (token.symbol or token.keyword) not in (",", "+", "&", "and"):
            found.append(traits.names[traits.index(joined(tokens[place:stop]))])
        place = stop
    return found


def _require_no_cycle(pairs: list[tuple[str, str]], line: Statement) -> None:
    graph = TopologicalSorter[str]()
    for pair in pairs:
        graph.add(*pair)
    try:
        graph.prepare()
    except CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise joined(line).error(f"this goes in a circle: {circle}. Remove one step.") from None
