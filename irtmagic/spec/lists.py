"""Traits given a line each: our own lists, mirt's syntax and lavaan's."""

from itertools import combinations, pairwise

from irtmagic.spec.names import Items, Names
from irtmagic.spec.qspec import Draft
from irtmagic.spec.source import OPTIONS, Statement, Token, joined, operator, sides, split

_PRIOR_INSTEAD = "Write a prior for all items instead, such as a ~ LogNormal(0, 0.5)."
_MIRT_REFUSALS = {
    "CONSTRAIN": "Parameters cannot be held equal.",
    "CONSTRAINB": "Models have one group.",
    "FIXED": "Parameters cannot be fixed.",
    "FREE": "Every parameter that the traits imply is free already.",
    "LBOUND": _PRIOR_INSTEAD,
    "MEAN": "Every trait has mean 0.",
    "NEXPLORE": "For traits on every item, write 'full 3'.",
    "PRIOR": _PRIOR_INSTEAD,
    "START": "Starting values are chosen automatically.",
    "UBOUND": _PRIOR_INSTEAD,
}
_LAVAAN_REFUSALS = {
    ":=": "defined parameters",
    "==": "equality constraints",
    "<": "inequality constraints",
    ">": "inequality constraints",
    "<~": "composites",
    "~*~": "scaling factors",
    "~": "regressions",
}


def read_lists(body: list[Statement], items: Items) -> Draft:
    """Read ``algebra: q1 q2``, ``F1 = 1,3,5-10`` or ``f =~ x1 + x2`` lines."""
    body = _join_indented(body)
    lavaan = any(operator(statement) == "=~" for statement in body)
    for statement in body:
        _refuse_unfittable(statement, lavaan)
    if lavaan:
        return _read_lavaan(body, items)
    return Draft([(joined(left), items.select(right)) for left, _, right in map(sides, body)])


def _join_indented(body: list[Statement]) -> list[Statement]:
    merged: list[Statement] = []
    for statement in body:
        indented = merged and statement[0].start > merged[-1][0].start
        if indented and not operator(statement) and not _has_bar(statement):
            merged[-1] = merged[-1] + statement
        else:
            merged.append(statement)
    return merged


def _has_bar(statement: Statement) -> bool:
    return any(token.symbol == "|" for token in statement)


def _refuse_unfittable(statement: Statement, lavaan: bool) -> None:
    left, sign, _ = sides(statement)
    whole = joined(statement)
    if sign == "<-":
        raise whole.error("this is R code. Paste only the model, from between the quotes.")
    if sign in _LAVAAN_REFUSALS:
        raise whole.error(f"{_LAVAAN_REFUSALS[sign]} cannot be fitted. Remove this line.")
    if lavaan and not sign and _has_bar(statement):
        raise whole.error("thresholds cannot be set: all are estimated. Remove this line.")
    if not sign or not left:
        example = "f =~ x1 + x2" if lavaan else "algebra: q1 q2 q5-q9"
        raise whole.error(
            f"expected a trait and its items, such as '{example}'. "
            "To continue the line above, indent this one."
        )
    if len(left) == 1 and left[0].text in OPTIONS and left[0].keyword and not lavaan:
        raise left[0].error(
            f"'{left[0].text}' is an option, and goes on the first line as --{left[0].text}. "
            "For a trait of this name, put it in quotes."
        )
    head = left[0].keyword.upper().partition("[")[0]
    if sign == "=" and head in _MIRT_REFUSALS and left[0].text.startswith(head):
        raise joined(left).error(f"mirt's {head} cannot be fitted. {_MIRT_REFUSALS[head]}")
    if sign == "=" and (head == "COV" or "[" in joined(left).text):
        raise joined(left).error("groups cannot be fitted: models have one group.")
    if sign == "=" and any(token.symbol == "*" for token in left):
        raise joined(left).error("products of traits cannot be fitted. Remove this line.")
    if lavaan and sign == ":" and head in ("GROUP", "LEVEL", "BLOCK", "CLASS"):
        raise whole.error("groups and levels cannot be fitted: models have one of each.")
    if lavaan and sign != "=~":
        raise whole.error("the other traits are in lavaan's syntax. Write this one with =~ too.")
    if lavaan and any(token.symbol in ("+", "*") for token in left):
        raise joined(left).error("put one trait before each =~. EFA blocks cannot be fitted.")


def _read_lavaan(body: list[Statement], items: Items) -> Draft:
    heads = [joined(sides(statement)[0]) for statement in body]
    traits = Names({head.text: None for head in heads}, "trait")
    # lavaan lets a trait's items be spread over several lines.
    found: dict[str, tuple[Token, list[int]]] = {}
    for head, statement in zip(heads, body, strict=True):
        chosen = found.setdefault(head.text, (head, []))[1]
        for term in split(sides(statement)[2], {"+", ";"}):
            modifier, name = modified(term)
            if modifier and modifier.text != "NA":
                raise modifier.error(
                    f"loadings cannot be fixed, labelled or started. Remove '{modifier.text}*': "
                    "the scale is set by giving each trait variance 1."
                )
            word = joined(name)
            if items.find(word.text) is None and word.text in traits.names:
                raise word.error(
                    "higher-order traits cannot be fitted. Try a global trait, with --add-global."
                )
            chosen += items.select(name)
        if any(a.symbol == b.symbol == "+" and a.line is b.line for a, b in pairwise(statement)):
            raise joined(statement).error("'++' is not understood. Write a range as x1-x5.")
    return Draft(list(found.values()), set(combinations(range(len(found)), 2)))


def modified(term: list[Token]) -> tuple[Token | None, list[Token]]:
    """Separate a lavaan term such as ``0*g`` into its modifier, if any, and its name."""
    stars = [place for place, token in enumerate(term) if token.symbol == "*"]
    if not stars:
        return None, term
    if stars[-1] in (0, len(term) - 1):
        raise joined(term).error("'*' needs a value before it and a name after it.")
    return joined(term[: stars[-1]]), term[stars[-1] + 1 :]
