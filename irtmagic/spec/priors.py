"""Priors, from text such as ``b ~ Normal(0, 2)`` or from NumPyro distributions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any, NamedTuple, Protocol

from irtmagic.errors import SpecError, listing, suggestion
from irtmagic.spec.source import (
    PLAIN,
    Line,
    Statement,
    Token,
    joined,
    operator,
    sides,
    statements,
    tokenize,
)

_LINE, _POSITIVE = (-inf, inf), (0.0, inf)
# NumPyro's class name: its keywords, and its support before any `low` or `high`.
FAMILIES = {
    "Normal": (("loc", "scale"), _LINE),
    "HalfNormal": (("scale",), _POSITIVE),
    "TruncatedNormal": (("loc", "scale", "low", "high"), _LINE),
    "LogNormal": (("loc", "scale"), _POSITIVE),
    "StudentT": (("df", "loc", "scale"), _LINE),
    "Cauchy": (("loc", "scale"), _LINE),
    "HalfCauchy": (("scale",), _POSITIVE),
    "Laplace": (("loc", "scale"), _LINE),
    "Logistic": (("loc", "scale"), _LINE),
    "Gamma": (("concentration", "rate"), _POSITIVE),
    "Exponential": (("rate",), _POSITIVE),
    "Uniform": (("low", "high"), _LINE),
    "Beta": (("concentration1", "concentration0"), (0.0, 1.0)),
    "LKJ": (("concentration",), (-1.0, 1.0)),
}
_SPELLINGS = {name.casefold(): name for name in FAMILIES} | {
    "n": "Normal",
    "u": "Uniform",
    "doubleexponential": "Laplace",
    "lkjcorr": "LKJ",
    "lkjcholesky": "LKJ",
}
_SYMBOLS = {"ξ": "xi", "ω": "omega", "α": "alpha", "τ": "tau", "θ": "theta", "corr": "correlation"}
PAPER_PRIORS = {  # of the M2PL-Q paper, then of the flexmet guide
    "a": "HalfNormal(1)",
    "b": "Normal(0, 1)",
    "xi": "Normal(0, 1)",
    "omega": "Normal(-0.5, 1)",
    "alpha": "Normal(0, 0.5)",
    "tau": "Normal(-3, 0.5)",
}
_CALL = re.compile(r"(?:\w+\.)*(\w+)\s*(?:\(([^()]*)\))?")


@dataclass(frozen=True)
class Prior:
    """A distribution for a parameter, described without NumPyro."""

    name: str
    values: tuple[tuple[str, float], ...]
    support: tuple[float, float]
    custom: Any = None  # the user's own distribution, when it has no name here

    @property
    def arguments(self) -> dict[str, float]:
        """The keywords of ``numpyro.distributions.<name>``. LKJ also needs its dimension."""
        return dict(self.values)

    def __str__(self) -> str:
        if self.custom is not None:
            return f"{self.name}(...)"
        named = ("low", "high") if self.name == "TruncatedNormal" else ()
        numbers = {keyword: repr(value).removesuffix(".0") for keyword, value in self.values}
        shown = [f"{key}={number}" if key in named else number for key, number in numbers.items()]
        return f"{self.name}({', '.join(shown)})"


class Distribution(Protocol):
    """A NumPyro distribution, described without importing NumPyro."""

    def log_prob(self, value: Any) -> Any: ...


type PriorLike = str | Prior | Distribution
type PriorsLike = str | Mapping[str, PriorLike] | None


class PriorEntry(NamedTuple):
    """A prior as it was given, before its parameter and its distribution are checked."""

    target: Token  # all that stands before the ~
    name: Token
    items: list[Token] | None  # what stands in brackets after the name
    value: PriorLike
    where: Token  # the place of the value

    @property
    def is_by_trait(self) -> bool:
        return self.name.text[:2] in ("a_", "A_")

    @property
    def is_by_item(self) -> bool:
        return self.items is not None or self.is_by_trait


def parse_prior(value: PriorLike, label: str = "") -> Prior:
    """Read one prior distribution.

    Parameters
    ----------
    value
        Text such as ``"Normal(0, 2)"``, a scalar NumPyro distribution, or a `Prior`.
    label
        What to call the value in an error.

    Returns
    -------
    Prior

    Examples
    --------
    >>> print(parse_prior("student_t(3, 0, 2.5)"))
    StudentT(3, 0, 2.5)
    """
    if isinstance(value, Prior):
        return value
    where = _place(value, label)
    return _from_text(where) if isinstance(value, str) else _from_distribution(value, where)


def read_priors(
    lines: Iterable[Statement], given: PriorsLike, allowed: Sequence[str]
) -> dict[str, Prior]:
    """Collect the priors that hold for all items. Those by item or by trait are skipped.

    Parameters
    ----------
    lines
        A spec's prior lines.
    given
        The `priors` argument. ``"paper"`` gives the source paper's priors, wherever no line
        gives another.
    allowed
        The parameters that take a prior.

    Returns
    -------
    dict
        The priors by parameter, in the order of `allowed`.

    Examples
    --------
    >>> list(read_priors([], "b ~ Normal(0, 2); a[E1] ~ HalfNormal(1)", ["a", "b"]))
    ['b']
    """
    priors: dict[str, Prior] = {}
    for entry in prior_entries(lines, given):
        if entry.is_by_item:
            continue
        parameter = parameter_name(entry.name, allowed)
        if parameter in priors:
            raise entry.target.error(
                f"{parameter} has a prior already, {priors[parameter]}. Keep one."
            )
        priors[parameter] = suited_prior(parameter, entry.value, entry.where)
    if is_paper(given):
        names = ("a", "b") if "a" in allowed else ("xi", "omega", "alpha", "tau")
        priors = {name: parse_prior(PAPER_PRIORS[name]) for name in names} | priors
    return {name: priors[name] for name in allowed if name in priors}


def prior_entries(lines: Iterable[Statement], given: PriorsLike) -> list[PriorEntry]:
    """The priors in a spec's `lines`, then those in its `priors` argument."""
    entries = [_entry(line) for line in lines]
    if isinstance(given, Mapping):
        for key, value in given.items():
            target = _place(str(key), "priors")
            tokens = tokenize(target.line)
            quoted = tokens and tokens[0].kind == "quoted"
            name, items = _name_and_items(tokens if quoted else [target])
            where = _place(value, f"the prior on {key}")
            entries.append(PriorEntry(target, name, items, value, where))
    elif isinstance(given, str):
        if not is_paper(given):
            entries += [_entry(line) for line in statements(given, "priors")]
    elif given is not None:
        raise SpecError("priors must be 'paper', text or a dict, such as {'b': 'Normal(0, 2)'}.")
    return entries


def suited_prior(parameter: str, value: PriorLike, where: Token) -> Prior:
    """Read the prior at `where`, and refuse it if its support does not suit `parameter`."""
    prior = _from_text(where) if isinstance(value, str) else parse_prior(value, where.line.label)
    if reason := _unsuited(parameter, prior):
        raise where.error(f"{prior} does not suit {parameter}, {reason}")
    return prior


def is_paper(given: PriorsLike) -> bool:
    return isinstance(given, str) and given.strip().casefold() == "paper"


def _name_and_items(tokens: list[Token]) -> tuple[Token, list[Token] | None]:
    """Take ``a[E1-E5]`` apart. Elsewhere brackets belong to names, so they are no tokens."""
    whole, first = joined(tokens), tokens[0]
    line, quoted = whole.line, first.kind == "quoted"
    opening = line.text.find("[", first.end if quoted else first.start, whole.end)
    if opening < 0:
        return whole, None
    if line.text[whole.end - 1] != "]" or (quoted and line.text[first.end : opening].strip()):
        raise whole.error("a prior by item is written like a[E1-E5] ~ LogNormal(0, 0.3).")
    text = line.text[first.start : opening].rstrip()
    name = first if quoted else Token(text, line, first.start, first.start + len(text))
    return name, tokenize(line, opening + 1, whole.end - 1)


def _place(value: object, label: str) -> Token:
    text = value.strip() if isinstance(value, str) else ""
    return Token(text, Line(label, text), 0, len(text))


def is_prior(line: Statement) -> bool:
    """Whether a line with ``~`` is meant as a prior, and not as a regression."""
    left, _, right = sides(line)
    if not left or not right:
        return True
    call = _CALL.fullmatch(text := joined(right).text)
    called = len(right) > 1 and right[1].symbol == "(" and "*" not in text
    return called or bool(call and _family(call[1]))


def _entry(line: Statement) -> PriorEntry:
    left, _, right = sides(line)
    if operator(line) != "~" or not left or not right:
        raise joined(line).error("a prior is written like b ~ Normal(0, 2).")
    if not is_prior(line):
        raise joined(line).error(
            "a prior is written like b ~ Normal(0, 2). For a regression, use --covariates "
            "(covariates=)."
        )
    where = joined(right)
    return PriorEntry(joined(left), *_name_and_items(left), where.text, where)


def parameter_name(target: Token, allowed: Sequence[str]) -> str:
    """The one of `allowed` on which `target` puts a prior."""
    name = target.text.casefold()
    name = _SYMBOLS.get(name, name)
    if name == "theta":
        raise target.error("theta takes no prior: it is fixed at Normal(0, 1) to set the scale.")
    if (step := re.fullmatch(r"(b|xi)\d+", name)) and step[1] in allowed:
        raise target.error(
            f"a prior holds for all of an item's steps. Write {step[1]}, or {step[1]}[E1-E5]."
        )
    if name not in allowed:
        raise target.error(
            f"there is no parameter '{target.text}'.{suggestion(name, allowed)} "
            f"Priors go on {listing(allowed, len(allowed))}."
        )
    return name


def _unsuited(parameter: str, prior: Prior) -> str:
    """Say why a prior cannot go on a parameter, or nothing if it can."""
    low, high = prior.support
    if parameter == "correlation":
        return "" if prior.name == "LKJ" else "which takes an LKJ prior, such as LKJ(2)."
    if prior.name == "LKJ":
        return "as LKJ is for the correlation only."
    if parameter == "a":
        return "" if high > 0 else "which must be able to be positive. Try HalfNormal(2)."
    if parameter == "effect":
        return "" if low >= 0 else "as a skill never lowers a chance. Try HalfNormal(3)."
    if parameter in ("c", "d"):
        example = "Beta(5, 17)" if parameter == "c" else "Beta(17, 5)"
        return "" if low >= 0 and high <= 1 else f"which lies between 0 and 1. Try {example}."
    if parameter in ("omega", "tau"):
        return "" if low < 0 else "which is a logarithm and can be negative. Try Normal(0, 1)."
    return "" if low < 0 < high else "which can be negative or positive. Try Normal(0, 2)."


def _family(spelling: str) -> str | None:
    return _SPELLINGS.get(spelling.casefold().replace("_", ""))


def _from_text(where: Token) -> Prior:
    text = where.text.translate(PLAIN).replace("std_normal()", "N(0,1)")
    call = _CALL.match(text)
    if not call:
        raise where.error("a distribution is written like Normal(0, 2).")

    def part(start: int, end: int) -> Token:
        return Token(text[start:end], where.line, where.start + start, where.start + end)

    name = _family(call[1])
    if name is None:
        hint = suggestion(call[1], FAMILIES) or (
            f" The names are {listing(FAMILIES, len(FAMILIES))}; "
            "pass any other NumPyro distribution as an object, in priors."
        )
        raise part(*call.span(1)).error(f"there is no distribution '{call[1]}'.{hint}")
    keywords = FAMILIES[name][0]
    usage = f"{name} is written {name}({', '.join(keywords)}), with plain numbers."
    if call[2] is None:
        raise where.error(usage)
    if call.end() < len(text):
        raise part(len(text) - len(text[call.end() :].lstrip()), len(text)).error(
            "nothing may follow a prior. For bounds, write TruncatedNormal(0, 1, low=0)."
        )

    values: dict[str, float] = {}
    for position, match in enumerate(re.finditer(r"[^,\s](?:[^,]*[^,\s])?", call[2])):
        argument = part(call.start(2) + match.start(), call.start(2) + match.end())
        keyword, _, number = (piece.strip() for piece in argument.text.rpartition("="))
        keyword = keyword or dict(enumerate(keywords)).get(position, "")
        if keyword not in keywords or keyword in values:
            raise argument.error(usage)
        try:
            values[keyword] = float(number)
        except ValueError:
            raise argument.error(f"'{number}' is not a number. {usage}") from None
    if set(keywords[:2] if name == "TruncatedNormal" else keywords) - set(values):
        raise where.error(usage)
    return _named(name, values, where)


def _named(name: str, values: dict[str, float], where: Token) -> Prior:
    keywords, (low, high) = FAMILIES[name]
    if name == "TruncatedNormal":
        values = {k: v for k, v in values.items() if (k, v) not in (("low", -inf), ("high", inf))}
        if len(values) == 2:
            raise where.error("TruncatedNormal needs a bound, as in TruncatedNormal(0, 1, low=0).")
    for keyword, value in values.items():
        if not isfinite(value):
            raise where.error(f"the {keyword} of {name} must be a finite number.")
        if value <= 0 and keyword not in ("loc", "low", "high"):
            raise where.error(f"the {keyword} of {name} must be above 0, not {value:g}.")
    low, high = values.get("low", low), values.get("high", high)
    if low >= high:
        raise where.error(f"the low of {name} must be below its high.")
    return Prior(name, tuple((k, values[k]) for k in keywords if k in values), (low, high))


def _from_distribution(value: Any, where: Token) -> Prior:
    if isinstance(value, type) or not (hasattr(value, "log_prob") and hasattr(value, "support")):
        raise where.error("give text such as 'Normal(0, 2)', or a NumPyro distribution.")
    kind = type(value).__name__
    name = _family(kind) if type(value).__module__.startswith("numpyro.") else None
    if value.batch_shape or (value.event_shape and name != "LKJ"):
        raise where.error(f"this {kind} has a shape. Give one distribution of a single number.")
    if name:
        return _named(name, {k: float(getattr(value, k)) for k in FAMILIES[name][0]}, where)
    if value.support.is_discrete:
        raise where.error(f"{kind} is discrete. Give a continuous distribution.")
    low = float(getattr(value.support, "lower_bound", -inf))
    high = float(getattr(value.support, "upper_bound", inf))
    base = getattr(value, "base_dist", None)
    if kind.endswith("TruncatedDistribution") and base and type(base).__name__ == "Normal":
        values = {"loc": float(base.loc), "scale": float(base.scale), "low": low, "high": high}
        return _named("TruncatedNormal", values, where)
    return Prior(kind, (), (low, high), value)
