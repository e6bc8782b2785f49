"""lavaan's modifiers, thresholds and equality constraints."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from irtmagic.errors import suggestion
from irtmagic.spec.item_lines import Scope
from irtmagic.spec.modifiers import (
    Labels,
    Modifier,
    checked,
    read_call,
    read_label,
    read_number,
    read_value,
)
from irtmagic.spec.priors import suited_prior
from irtmagic.spec.source import Statement, Token, joined, sides, split
from irtmagic.spec.terms import Prefix, read_terms

MARKER_NOTE = (
    "A loading is fixed, and its trait's variance stays 1. "
    "lavaan would by default take that item as a marker and estimate the variance."
)
_THRESHOLD = re.compile(r"t([1-9][0-9]{0,2})")


@dataclass(frozen=True)
class Reference:
    """An ``equal("f=~x1")``, which waits until every parameter and label is known."""

    target: Token
    modifier: Modifier  # the parameters that it is written on, as a label with no value


def read_prefixes(
    prefixes: Iterable[Prefix], last: Token, items: tuple[str, ...], column: str | int
) -> tuple[list[Modifier], list[Reference]]:
    """Read the modifiers before a name that ends at `last`, for a trait's slopes or a step."""
    parameter = "a" if isinstance(column, str) else "b"
    modifiers, references = [], []
    for prefix in prefixes:
        blank = Modifier("label", items, None, parameter, column, joined([*prefix, last]))
        function, arguments = read_call(prefix)
        if function in ("equal", "prior"):
            if len(arguments) != 1 or arguments[0].kind != "quoted":
                example = "f=~x1" if function == "equal" else "normal(0, 1)"
                raise joined(prefix).error(f'this takes text in quotes: {function}("{example}").')
            text = replace(arguments[0], start=arguments[0].start + 1, end=arguments[0].end - 1)
            if function == "equal":
                references.append(Reference(text, blank))
            elif parameter == "b":
                raise joined(prefix).error(
                    "a prior holds for all of an item's steps. Write b[x1] ~ Normal(0, 2)."
                )
            else:
                prior = suited_prior("a", text.text, text)
                modifiers.append(replace(blank, kind="prior", value=prior))
        elif joined(prefix).text != "NA" or prefix[0].kind == "quoted":
            bracketed = prefix[0].symbol == "(" and len(prefix) > 2
            kind, value = read_value(prefix[1:-1] if bracketed else prefix)
            modifiers.append(checked(replace(blank, kind=kind, value=value)))
    return modifiers, references


def read_thresholds(
    lines: Iterable[Statement], scope: Scope
) -> tuple[list[Modifier], list[Reference]]:
    """Read ``x1 + x2 | 0.5*t1 + u*t2``. lavaan's thresholds have the sign of our b."""
    modifiers, references = [], []
    usage = "thresholds are written like x1 | 0.5*t1 + u*t2."
    for line in lines:
        halves = split(line, {"|"})
        if len(halves) != 2:
            raise joined(line).error(usage)
        items = scope.select(halves[0])
        for prefixes, run in read_terms(halves[1]):
            for position, part in enumerate(split(run, {"+"})):
                if len(part) > 1 or not (step := _THRESHOLD.fullmatch(part[0].text)):
                    raise joined(part).error(f"this is no threshold: {usage}")
                if position == 0:
                    new, waiting = read_prefixes(prefixes, part[0], items, int(step[1]))
                    modifiers += new
                    references += waiting
    return modifiers, references


def read_references(
    references: Iterable[Reference], scope: Scope, labels: Labels
) -> list[Modifier]:
    """Give each ``equal(...)`` and the parameter that it names one label."""
    found = []
    for reference in references:
        target, label = reference.target, labels.new()
        modifier = replace(reference.modifier, value=label)
        found.append(modifier)
        if target.text in labels.written:
            labels.merge(target.text, label)
            continue
        trait, sign, item = (part.strip() for part in target.text.partition("=~"))
        name, bar, threshold = (part.strip() for part in target.text.rpartition("|"))
        if sign and trait in scope.traits:
            items = scope.select([replace(target, text=item)])
            scope.require_trait(trait, items, target)
            found.append(replace(modifier, items=items, parameter="a", column=trait))
        elif bar and (step := _THRESHOLD.fullmatch(threshold)):
            items = scope.select([replace(target, text=name)])
            found.append(replace(modifier, items=items, parameter="b", column=int(step[1])))
        else:
            raise target.error(
                f"there is no parameter or label '{target.text}'. "
                'Name a loading or a threshold, as in equal("f=~x1") or equal("x1|t1").'
            )
    return found


def with_equalities(
    modifiers: Sequence[Modifier], lines: Iterable[Statement], labels: Labels
) -> list[Modifier]:
    """Apply ``s == t`` by merging the labels, and ``s == 1`` by fixing what has the label."""
    numbers: list[tuple[str, float, Token]] = []
    for line in lines:
        left, _, right = sides(line)
        terms = [_label_or_number(side, joined(line), labels) for side in (left, right)]
        match terms:
            case [str(first), str(second)]:
                labels.merge(first, second)
            case [str(label), float(number)] | [float(number), str(label)]:
                numbers.append((label, number, joined(line)))
            case _:
                raise joined(line).error("this compares two numbers. Put a label on one side.")
    modifiers = labels.resolved(modifiers)
    values: dict[object, float] = {}
    for label, number, where in numbers:
        if (earlier := values.setdefault(labels.root(label), number)) != number:
            raise where.error(f"'{label}' equals {earlier:g} already. Keep one value.")
    return [
        checked(replace(m, kind="fixed", value=values[m.value]))
        if m.kind == "label" and m.value in values
        else m
        for m in modifiers
    ]


def _label_or_number(tokens: list[Token], line: Token, labels: Labels) -> str | float:
    if (number := read_number(tokens)) is not None:
        return number
    if (label := read_label(tokens)) is None:
        raise (joined(tokens) if tokens else line).error(
            "constraints can have only a label or a number on each side. Write s == t or s == 1."
        )
    if label not in labels.written:
        raise tokens[0].error(
            f"no parameter has the label '{label}'.{suggestion(label, sorted(labels.written))} "
            f"Constraints are on labels, given as in {label}*x1."
        )
    return label
