"""Lines about single items: ``E1-E5: family=3pl, c=0.2`` and ``a[E1-E5] ~ LogNormal(0, 0.3)``."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from irtmagic.errors import listing, suggestion
from irtmagic.spec.modifiers import (
    RESERVED,
    Modifier,
    checked,
    first_clash,
    read_k,
    read_value,
)
from irtmagic.spec.names import ItemNames, Names
from irtmagic.spec.priors import PriorsLike, parameter_name, prior_entries, suited_prior
from irtmagic.spec.source import Statement, Token, joined, last_colon, split

_STEP = re.compile(r"(b|xi)([0-9]+)")
_EXAMPLE = "such as 'E1-E10: family=3pl, c=0.2'"


@dataclass(frozen=True)
class Scope:
    """The items and traits that a model's modifiers may name."""

    items: ItemNames
    used: set[int]  # the data's items that are in the model
    traits: Mapping[str, set[int]] = field(default_factory=dict)  # each one's items
    is_fmp: bool = False

    def select(self, tokens: Sequence[Token]) -> tuple[str, ...]:
        """Read a list of items. Ranges and ``all`` skip the items that the model leaves out."""
        chosen: list[int] = []
        for span in self.items.spans(tokens):
            if not (used := [j for j in span.indices if j in self.used]):
                which = "the item" if len(span.indices) == 1 else "any of"
                raise span.source.error(
                    f"no trait uses {which} '{span.source.text}'. "
                    "List it under a trait, or remove it here."
                )
            chosen += used
        if not chosen:
            raise joined(tokens).error("no item is named here. Write a list such as E1, E5-E9.")
        return self.items.named(chosen)

    def require_trait(self, trait: str, items: Iterable[str], where: Token) -> None:
        """Refuse a slope that the Q-matrix sets to 0."""
        for name in items:
            if self.items.find(name) not in self.traits[trait]:
                raise where.error(
                    f"the item '{name}' is not on the trait '{trait}', so it has no such slope. "
                    "List it under that trait, or remove it here."
                )

    def trait(self, name: Token) -> str:
        """The trait of the parameter ``a_<trait>``."""
        traits = Names(self.traits, "trait")
        return traits.names[traits.index(Token(name.text[2:], name.line, name.start, name.end))]


def read_item_lines(lines: Iterable[Statement], scope: Scope) -> list[Modifier]:
    """Read lines such as ``E1-E5: family=3pl, c=g``, and for an FMP model also ``E1: 2``."""
    found: list[Modifier] = []
    lists: list[Token] = []  # each modifier's items, as typed
    for line in lines:
        colon = last_colon(line)
        left, right = line[:colon], line[colon + 1 :]
        if not left or not right or right[-1].symbol == "=":
            raise joined(line).error(
                f"expected items and what holds for them, {_EXAMPLE} or 'E3: k=1', "
                "or a prior, such as 'tau ~ Normal(-3, 0.5)'."
            )
        items = scope.select(left)
        if any(token.symbol == "=" for token in right):
            new = [_modifier(name, value, items, scope) for name, value in _assignments(right)]
        else:
            new = [Modifier("k", items, read_k(joined(right)), source=joined(right))]
        found += new
        lists += [joined(left)] * len(new)
    if clash := first_clash(found):
        index, item = clash
        raise lists[index].error(
            f"the item '{item}' has another {found[index].kind} on an earlier line. Keep one."
        )
    return found


def read_item_priors(
    lines: Iterable[Statement], given: PriorsLike, allowed: Sequence[str], scope: Scope
) -> list[Modifier]:
    """Read the priors that name items or a trait, in a spec's `lines` and in `priors`."""
    found = []
    for entry in prior_entries(lines, given):
        if not entry.is_by_item:
            continue
        trait = scope.trait(entry.name) if entry.is_by_trait and not scope.is_fmp else None
        parameter = "a" if trait else parameter_name(entry.name, allowed)
        if parameter in ("correlation", "profiles"):
            whose = "the correlation belongs" if parameter == "correlation" else "profiles belong"
            raise entry.target.error(f"{whose} to no item. Remove the brackets.")
        if entry.items is None:
            items = scope.items.named(sorted(scope.traits[str(trait)]))
        elif entry.items:
            items = scope.select(entry.items)
        else:
            raise entry.target.error("the brackets are empty. Name items, as in a[E1-E5].")
        if trait:
            scope.require_trait(trait, items, entry.target)
        prior = suited_prior(parameter, entry.value, entry.where)
        found.append(Modifier("prior", items, prior, parameter, trait, entry.target))
    return found


def _assignments(tokens: list[Token]) -> list[tuple[list[Token], list[Token]]]:
    """Cut ``family=3pl, c=0.2`` into names and values. The commas may be left out."""
    signs = [place for place, token in enumerate(tokens) if token.symbol == "="]
    starts = [0]
    for before, sign in pairwise(signs):
        commas = (place for place in range(before, sign) if tokens[place].symbol in (",", ";"))
        starts.append(max(commas, default=sign - 2) + 1)
    pairs = []
    for (start, stop), sign in zip(pairwise([*starts, len(tokens)]), signs, strict=True):
        name, value = tokens[start:sign], tokens[sign + 1 : stop]
        while value and value[-1].symbol in (",", ";"):
            value.pop()
        if not name or not value:
            raise tokens[sign].error(
                f"'=' needs a name before it and a value after it, {_EXAMPLE}."
            )
        listed = len(split(value, {",", ";"})) > 1 and value[-1].symbol != ")"
        if listed or value[0].line is not value[-1].line:
            raise joined(value).error(
                "a name takes one value, and a decimal has a point. "
                "Give each its own name, as in b1=-0.5, b2=0.5."
            )
        pairs.append((name, value))
    return pairs


def _modifier(
    left: list[Token], right: list[Token], items: tuple[str, ...], scope: Scope
) -> Modifier:
    name, value = joined(left), joined(right)
    if name.text.casefold() == "family":
        return Modifier("family", items, value.text.strip().casefold(), source=value)
    if name.text.casefold() == "k":
        return Modifier("k", items, read_k(value), source=value)
    parameter, column = _parameter(name, scope)
    if isinstance(column, str):
        scope.require_trait(column, items, name)
    if value.keyword in RESERVED:
        raise value.error(
            f"'{value.text}' is not a value. Give a number, a label or start(0.5); "
            "a parameter with none of these is free."
        )
    kind, given = read_value(right)
    return checked(Modifier(kind, items, given, parameter, column, joined(left + right)))


def _parameter(name: Token, scope: Scope) -> tuple[str, str | int | None]:
    """The parameter and its trait or step, for the name of a column of ``fit.items``."""
    text = name.text.casefold().replace("ξ", "xi").replace("ω", "omega")
    step = _STEP.fullmatch(text)
    stem = step[1] if step else "a" if text.startswith("a_") else text
    plain = ("xi", "omega", "c", "d") if scope.is_fmp else ("a", "b", "c", "d")
    if stem not in plain:
        if scope.is_fmp and stem in ("a", "b"):
            raise name.error(
                f"an FMP item has no '{name.text}': its slope at zero is exp(omega), and its "
                "intercepts are xi, or xi1, xi2, .... Set one of those."
            )
        slopes = [f"a_{trait}" for trait in scope.traits]
        shapes = ["xi<step>"] if scope.is_fmp else ["a_<trait>", "b<step>"]
        raise name.error(
            f"there is no parameter '{name.text}' to set."
            f"{suggestion(text, [*plain, *slopes, 'family'])} "
            f"An item takes {listing(['family', 'k', *sorted([*plain, *shapes])])}."
        )
    if step:
        if not 1 <= float(step[2]) < 1000:
            raise name.error(f"there is no step {step[2]}. The first is {stem}1.")
        return stem, int(float(step[2]))
    return stem, scope.trait(name) if text.startswith("a_") else None
