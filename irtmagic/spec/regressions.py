"""lavaan's ``trait ~ x + z``, which shares its sign with the priors."""

from collections.abc import Iterable

from irtmagic.spec.names import Names
from irtmagic.spec.priors import is_prior
from irtmagic.spec.source import Statement, Token, joined, operator, sides, split, statements


def is_regression(line: Statement) -> bool:
    return operator(line) == "~" and not is_prior(line)


def covariates_in(*texts: object) -> list[str]:
    """The terms of any regressions in these specs, whose columns cannot then be items."""
    lines = (line for text in texts if isinstance(text, str) for line in statements(text))
    return [term.text for line in filter(is_regression, lines) for term in _terms(sides(line)[2])]


def read_regressions(lines: Iterable[Statement], traits: Names) -> list[tuple[str, str]]:
    """The pairs of a trait and a term that it is regressed on."""
    found = []
    for line in lines:
        left, _, right = sides(line)
        if any(traits.find(name.text) is None for name in _terms(left)):
            raise joined(line).error(
                "items have no regressions or intercepts here, and traits do: 'f ~ age + gender'. "
                "A prior is written like b ~ Normal(0, 2)."
            )
        if any(token.symbol == "*" for token in right) or right[-1].symbol == "+":
            raise joined(right).error(
                "a regression takes names of columns, joined by +. A product is written a:b, and "
                "coefficients cannot be fixed or labelled."
            )
        for term in _terms(right):
            if term.text in ("0", "1"):
                raise term.error("a trait's intercept is fixed at 0, to set the scale.")
            if traits.find(term.text) is not None:
                raise joined(line).error(
                    "regressions on traits cannot be fitted. Let them correlate."
                )
            found += [(traits.names[traits.index(name)], term.text) for name in _terms(left)]
    return found


def _terms(tokens: list[Token]) -> list[Token]:
    return [
        part[0] if len(part) == 1 else joined(part) for part in split(tokens, {"+", ","}) if part
    ]
