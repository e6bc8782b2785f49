"""Traits given a line each: our own lists, mirt's syntax and lavaan's."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, pairwise

from irtmagic.errors import SpecError
from irtmagic.spec.lavaan import read_prefixes
from irtmagic.spec.names import ItemNames
from irtmagic.spec.qspec import Draft
from irtmagic.spec.source import (
    OPTIONS,
    Line,
    Statement,
    Token,
    joined,
    operator,
    sides,
    split,
    tokenize,
)
from irtmagic.spec.terms import read_terms

_PRIOR_INSTEAD = "Write a prior instead, such as a[E1-E5] ~ LogNormal(0, 0.5)."
_MIRT_REFUSALS = {
    "CONSTRAINB": "Models have one group.",
    "FREE": "Every parameter that the traits imply is free already.",
    "LBOUND": _PRIOR_INSTEAD,
    "MEAN": "Every trait has mean 0.",
    "NEXPLORE": "For traits on every item, write 'full 3'.",
    "PRIOR": _PRIOR_INSTEAD,
    "UBOUND": _PRIOR_INSTEAD,
}
_LAVAAN_REFUSALS = {
    ":=": "defined parameters",
    "<": "inequality constraints",
    ">": "inequality constraints",
    "<~": "composites",
    "~*~": "scaling factors",
}


def read_lists(body: list[Statement], items: ItemNames) -> Draft:
    """Read ``algebra: q1 q2``, ``F1 = 1,3,5-10`` or ``f =~ x1 + x2`` lines."""
    draft = Draft(is_lavaan=any(operator(statement) == "=~" for statement in body))
    lists = []
    for statement in _join_indented(body):
        if draft.is_lavaan and operator(statement) == "==":
            draft.equalities.append(statement)
        elif draft.is_lavaan and not operator(statement) and _has_bar(statement):
            draft.thresholds += split(statement, {";"})
        else:
            _refuse_unfittable(statement, draft.is_lavaan)
            lists.append(statement)
    if draft.is_lavaan:
        _read_lavaan(lists, items, draft)
    else:
        for statement in lists:
            left, _, right = sides(statement)
            try:
                _add_trait(joined(left), [right], items, draft)
            except SpecError as error:
                raise _as_setting(statement) or error from None
    return draft


def read_dict(q: Mapping, items: ItemNames) -> Draft:
    """Read each trait's items: a name, a position, the text of a list, or several of those."""

    def lists(value: object, label: str) -> list[list[Token]]:
        if isinstance(value, Iterable) and not isinstance(value, str):
            return [tokens for entry in value for tokens in lists(entry, label)]
        line = Line(label, str(value))
        if items.find(line.text) is None:
            return [tokenize(line)]
        return [[Token(line.text, line, 0, len(line.text), "quoted")]]

    draft = Draft()
    for trait, value in q.items():
        _add_trait(Token(str(trait)), lists(value, f"trait '{trait}'"), items, draft)
    return draft


def _add_trait(
    trait: Token, lists: Iterable[Sequence[Token]], items: ItemNames, draft: Draft
) -> None:
    """Add a trait to `draft`, with the items in `lists` and their slopes' modifiers."""
    plain: list[int] = []
    modified: dict[int, None] = {}  # an item is repeated to give it a second modifier
    for prefixes, run in (term for tokens in lists for term in read_terms(tokens)):
        spans = items.spans(run)
        draft.uses_all |= any(span.is_all for span in spans)
        if prefixes:
            first = spans.pop(0)
            for word in map(joined, () if draft.is_lavaan else prefixes):
                if word.keyword[:1].isalpha() and word.text in items.names:
                    raise word.error(
                        f"'{word.text}' is an item, and before '*' it would be a label. "
                        "Separate items with commas, or choose another label."
                    )
            names = items.named(first.indices)
            modifiers, references = read_prefixes(prefixes, first.source, names, trait.text)
            draft.modifiers += modifiers
            draft.references += references
            modified |= dict.fromkeys(first.indices)
        plain += [index for span in spans for index in span.indices]
    draft.traits.append((trait, [*modified, *(j for j in plain if j not in modified)]))


def _as_setting(statement: Statement) -> SpecError | None:
    """A better error for a line that fails as a trait, if it looks like a mistyped setting."""
    left, sign, right = sides(statement)
    if sign != ":" or not right:
        return None
    symbols = {token.symbol for token in right}
    if "~" in symbols and "[" in joined(left).text:
        return statement[len(left)].error("a range is written with a dash, as in a[1-5].")
    if "=" in symbols or right[0].keyword in ("family", "k"):
        return joined(right).error(
            "an item line has one value for each name, and a decimal has a point. "
            "Write it like 'E1-E5: family=3pl, c=0.2'."
        )
    return None


def _join_indented(body: list[Statement]) -> list[Statement]:
    merged: list[Statement] = []
    for statement in body:
        if merged and not operator(statement) and not _has_bar(statement):
            indented = statement[0].start > merged[-1][0].start
            # Other lines that end or begin with + are joined already, but not thresholds.
            if indented or "+" in (merged[-1][-1].symbol, statement[0].symbol):
                merged[-1] += statement
                continue
        merged.append(list(statement))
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
    if sign == "==":
        raise whole.error("constraints with == go with lavaan's =~. Here, give both one label.")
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


def _read_lavaan(body: list[Statement], items: ItemNames, draft: Draft) -> None:
    heads = [joined(sides(statement)[0]) for statement in body]
    traits = {head.text for head in heads}
    # lavaan lets a trait's items be spread over several lines.
    found: dict[str, tuple[Token, list[list[Token]]]] = {}
    for head, statement in zip(heads, body, strict=True):
        if any(a.symbol == b.symbol == "+" and a.line is b.line for a, b in pairwise(statement)):
            raise joined(statement).error("'++' is not understood. Write a range as x1-x5.")
        lists = split(sides(statement)[2], {";"})
        runs = (run for tokens in lists for _, run in read_terms(tokens))
        for word in (joined(name) for run in runs for name in split(run, {"+"})):
            if items.find(word.text) is None and word.text in traits:
                raise word.error(
                    "higher-order traits cannot be fitted. Try a global trait, with --add-global."
                )
        found.setdefault(head.text, (head, []))[1].extend(lists)
    for head, lists in found.values():
        _add_trait(head, lists, items, draft)
    draft.correlated = set(combinations(range(len(found)), 2))
