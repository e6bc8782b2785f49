"""mirt's ``CONSTRAIN``, ``START`` and ``FIXED`` statements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from irtmagic.spec.item_lines import Scope
from irtmagic.spec.modifiers import Labels, Modifier, checked, read_number
from irtmagic.spec.source import Statement, Token, joined, split

_PARAMETER = re.compile(r"(a|d)([1-9][0-9]{0,2})|d|g|u")
_OURS = {"d": "b", "g": "c", "u": "d"}
_EXAMPLES = {"CONSTRAIN": "(1-5, a1)", "START": "(1-5, a1, 1.5)", "FIXED": "(1-5, a1)"}


def read_mirt(
    lines: Sequence[Statement], scope: Scope, traits: Sequence[str], labels: Labels
) -> list[Modifier]:
    """Read the statements. mirt's ``a<n>`` is the slope on the n-th of `traits`."""
    found: list[Modifier] = []
    held: list[Modifier] = []  # by FIXED, at values that START may give further down
    for line in lines:
        keyword = line[0].text
        for source, parts in _groups(line):
            number = read_number(parts.pop()) if keyword == "START" else 0.0
            count = _parameter_count(parts, scope)
            if number is None or count == len(parts):
                raise source.error(f"{keyword} takes groups such as {_EXAMPLES[keyword]}.")
            items = tuple(name for part in parts[:-count] for name in scope.select(part))
            names = [joined(part) for part in parts[-count:]]
            lists = [tuple(dict.fromkeys(items))] * count
            if keyword == "CONSTRAIN" and count > 1 and len(items) > 1:
                if len(items) != count:
                    raise source.error(
                        f"this group has {len(items)} items and {count} parameters. "
                        "Name one parameter for all the items, or one for each."
                    )
                lists = [(item,) for item in items]
            group = [
                _parameter(name, on, source, scope, traits)
                for name, on in zip(names, lists, strict=True)
            ]
            if keyword == "CONSTRAIN":
                found += _equal(group, labels.new())
            elif keyword == "FIXED":
                held += group
            else:
                for m in group:  # mirt adds d to the logit, and we subtract b
                    value = 0.0 - number if m.parameter == "b" else number
                    found.append(checked(replace(m, value=value)))
    return _with_fixed(found, held)


def _groups(line: Statement) -> Iterator[tuple[Token, list[list[Token]]]]:
    """Each group in parentheses, and its parts between commas."""
    keyword = line[0].text
    usage = f"{keyword} takes groups such as {_EXAMPLES[keyword]}."
    if not split(line[2:], {","}):
        raise joined(line).error(usage)
    group: list[Token] = []
    for token in line[2:]:
        if group or token.symbol == "(":
            group.append(token)
        elif token.symbol != ",":
            raise token.error(usage)
        if token.symbol == ")":
            if len(parts := split(group[1:-1], {","})) < 2:
                raise joined(group).error(usage)
            yield joined(group), parts
            group = []
    if group:
        raise group[0].error(f"this parenthesis is never closed. {usage}")


def _parameter_count(parts: list[list[Token]], scope: Scope) -> int:
    """How many of a group's last parts name parameters. An item may be called a1 too."""
    by_position = parts[0][0].keyword.isdecimal()
    count = 1
    for part in reversed(parts[1:-1]):
        text = joined(part).text
        if not _PARAMETER.fullmatch(text) or not (by_position or scope.items.find(text) is None):
            break
        count += 1
    return count


def _parameter(
    name: Token, items: tuple[str, ...], source: Token, scope: Scope, traits: Sequence[str]
) -> Modifier:
    """A start value, still without its number, for one of mirt's names."""
    match = _PARAMETER.fullmatch(name.text)
    if not match:
        raise name.error(
            f"'{name.text}' is not a parameter that can be set. "
            "Of mirt's names, use a1, a2, ..., d, d1, d2, ..., g or u."
        )
    if not match[1]:
        return Modifier("start", items, None, _OURS[name.text], None, source)
    number = int(match[2])
    if match[1] == "d":
        return Modifier("start", items, None, "b", number, source, from_mirt=number > 1)
    if number > len(traits):
        raise name.error(
            f"{name.text} is the slope on trait {number}, and the model has {len(traits)}. "
            "Count the traits in the order written."
        )
    scope.require_trait(traits[number - 1], items, name)
    return Modifier("start", items, None, "a", traits[number - 1], source)


def _equal(group: list[Modifier], label: str) -> list[Modifier]:
    source = group[0].source
    if len({(item, m.parameter, m.column) for m in group for item in m.items}) < 2:
        raise source.error("this group has only one parameter. Name two or more to be equal.")
    if len({m.parameter == "b" for m in group}) > 1:
        raise source.error(
            "mirt's d is -b here, so it can equal only another d. Give the others their own group."
        )
    return [replace(m, kind="label", value=label) for m in group]


def _with_fixed(found: list[Modifier], held: list[Modifier]) -> list[Modifier]:
    """Turn the start values of the `held` parameters into fixed values."""
    starts: dict[tuple, dict] = {}
    for m in found:
        for item in m.items if m.kind == "start" else ():
            starts.setdefault((item, m.parameter, m.column), {})[m.value] = None
    fixed, taken = [], set()
    for m in held:
        by_value: dict[float, list[str]] = {}
        for item in m.items:
            if (place := (item, m.parameter, m.column)) not in starts:
                raise m.source.error(
                    f"FIXED holds a parameter at its start value, and this one of '{item}' has "
                    "none: mirt's default starts are not used here. Give the value in a START line."
                )
            if len(starts[place]) > 1:
                raise m.source.error(f"START gives '{item}' several values for this. Keep one.")
            taken.add(place)
            by_value.setdefault(next(iter(starts[place])), []).append(item)
        fixed += [replace(m, kind="fixed", items=tuple(on), value=v) for v, on in by_value.items()]
    kept = []
    for m in found:
        free = tuple(item for item in m.items if (item, m.parameter, m.column) not in taken)
        if m.kind != "start" or free:
            kept.append(replace(m, items=free) if m.kind == "start" else m)
    return kept + fixed
