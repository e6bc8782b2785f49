"""Which traits correlate: ``correlate:`` lines, mirt's ``COV``, lavaan's ``~~``."""

import re
from collections.abc import Collection, Iterable
from itertools import combinations, product

import numpy as np

from irtmagic.errors import SpecError
from irtmagic.spec.names import Names
from irtmagic.spec.qspec import Pair
from irtmagic.spec.source import Line, Statement, Token, joined, operator, sides, split, tokenize

_EVERY, _NO = {"all", "true", "yes"}, {"none", "false", "no"}
_JOINERS = {"*", "~~", "-", "+", "(", ")", "&", "with", "and"}
_VARIANCE = "a trait's variance is fixed at 1, and cannot be estimated or set."

type CorrelatedLike = bool | str | Iterable[str] | Iterable[Collection[str]] | None


def is_correlation(statement: Statement) -> bool:
    left, sign, _ = sides(statement)
    named = len(left) == 1 and left[0].keyword in ("correlate", "correlated", "cov")
    return sign == "~~" or (named and sign in (":", "="))


def read_correlations(
    lines: list[Statement], default: set[Pair], traits: Names, items: Names
) -> set[Pair]:
    """Apply a spec's lines. Lists of pairs replace the `default`; ``~~`` lines then amend it."""
    lists = [line for line in lines if operator(line) != "~~"]
    pairs = set() if lists else set(default)
    for line in lists:
        tokens = sides(line)[2]
        if len(lists) > 1 and len(tokens) == 1 and tokens[0].keyword in _NO:
            raise tokens[0].error("another line says that some traits correlate. Keep one.")
        pairs |= _listed(tokens, joined(line), traits)
    for line in lines:
        if operator(line) == "~~":
            _amend(pairs, line, traits, items)
    return pairs


def given_correlations(value: CorrelatedLike, traits: Names) -> set[Pair]:
    """Read the `correlated` argument: a bool, text, or pairs of names."""
    if isinstance(value, str | bool | np.bool_):
        line = Line("correlated", str(value))
        return _listed(tokenize(line), Token("", line), traits)
    groups: list = list(value) if isinstance(value, Iterable) else [[]]
    if groups and all(isinstance(group, str) for group in groups):
        groups = [groups]
    if not all(isinstance(group, list | tuple | set) and len(group) > 1 for group in groups):
        raise SpecError("correlated must be True, False, or pairs such as [('verbal', 'speed')].")
    return _within([[Token(str(name)) for name in group] for group in groups], traits)


def _listed(tokens: list[Token], whole: Token, traits: Names) -> set[Pair]:
    if len(tokens) == 1 and tokens[0].keyword in _EVERY | _NO:
        return set(combinations(range(len(traits)), 2)) if tokens[0].keyword in _EVERY else set()
    groups = [group for part in split(tokens, {",", ";"}) if (group := _group(part, traits))]
    if not groups:
        raise whole.error("say which traits correlate: all, none, or pairs such as f*g, f*h.")
    if all(len(group) == 1 for group in groups):  # "f, g, h" can only mean one group
        groups = [[group[0] for group in groups]]
    return _within(groups, traits)


def _group(tokens: list[Token], traits: Names) -> list[Token]:
    names, place = [], 0
    while place < len(tokens):
        found = traits.match(tokens, place)
        stop = found[1] if found else place + 1
        if found or (tokens[place].symbol or tokens[place].keyword) not in _JOINERS:
            names.append(joined(tokens[place:stop]))
        place = stop
    return names


def _within(groups: list[list[Token]], traits: Names) -> set[Pair]:
    pairs: set[Pair] = set()
    for group in groups:
        indices = [_trait(name, traits) for name in group]
        if len(set(indices)) < len(indices):
            raise joined(group).error(_VARIANCE)
        if len(indices) == 1:
            raise group[0].error(f"'{group[0].text}' needs a partner. Write pairs as f*g, f*h.")
        pairs.update(combinations(sorted(indices), 2))
    return pairs


def _trait(name: Token, traits: Names) -> int:
    if name.keyword == "global" and traits.find(name.text) is None:
        raise name.error(
            "an added global trait is independent of the others. "
            "To correlate it, list it yourself: 'global: all'."
        )
    return traits.index(name)


def _modified(term: list[Token]) -> tuple[Token | None, list[Token]]:
    """Separate a lavaan term such as ``0*g`` into its modifier, if any, and its name."""
    stars = [place for place, token in enumerate(term) if token.symbol == "*"]
    if not stars:
        return None, term
    if stars[-1] in (0, len(term) - 1):
        raise joined(term).error("'*' needs a value before it and a name after it.")
    return joined(term[: stars[-1]]), term[stars[-1] + 1 :]


def _amend(pairs: set[Pair], line: Statement, traits: Names, items: Names) -> None:
    left, _, right = sides(line)
    if not left or not right:
        raise joined(line).error("~~ needs a trait on each side, as in f ~~ 0*g.")
    for first, term in product(split(left, {"+"}), split(right, {"+"})):
        modifier, second = _modified(term)
        names = joined(first), joined(second)
        if any(traits.find(n.text) is None and items.find(n.text) is not None for n in names):
            raise joined(line).error(
                "residual variances and covariances cannot be fitted. "
                "Give items that share something a trait of their own."
            )
        i, j = sorted(_trait(name, traits) for name in names)
        value = modifier.text if modifier else "NA"
        if i == j:
            if not re.fullmatch(r"1(\.0*)?", value):
                raise joined(term).error(_VARIANCE)
        elif value == "NA":
            pairs.add((i, j))
        elif re.fullmatch(r"0(\.0*)?", value):
            pairs.discard((i, j))
        else:
            raise joined(term).error("a correlation is either estimated (f ~~ g) or 0 (f ~~ 0*g).")
