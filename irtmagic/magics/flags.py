"""The flags of each magic. The parser, the help and the completer all read these tables."""

import re
from dataclasses import dataclass
from textwrap import fill
from typing import Literal

from irtmagic.model.families import FAMILIES, SKILL_FAMILIES

Kind = Literal[
    "switch", "choice", "integer", "column", "columns", "codes", "labels", "key",
    "q", "k", "correlated", "priors", "text", "variable", "output", "folder", "family",
    "group", "counts",
]  # fmt: skip
LISTS = ("columns", "codes", "labels", "key")
_TEXT = r"'[^']*'|\"[^\"]*\""
_VALUE = rf"{_TEXT}|\[.*?\]|\(.*?\)|\{{.*?\}}|-?\w+"  # as Python prints it


@dataclass(frozen=True)
class Flag:
    """A keyword of a fit function, as it is typed on a magic's line."""

    name: str
    kind: Kind
    metavar: str
    help: str
    choices: tuple[str, ...] = ()  # all that a "choice" allows; for other kinds, what Tab offers
    least: int = 0  # of an "integer"

    @property
    def spellings(self) -> tuple[str, ...]:
        """The ways to type it, the usual one first."""
        if self.kind == "output":
            return "-o", "--output"
        return tuple(dict.fromkeys([f"--{self.name.replace('_', '-')}", f"--{self.name}"]))


def _choice(name: str, choices: tuple[str, ...], help: str) -> Flag:
    return Flag(name, "choice", "|".join(choices), help, choices)


def _family(*names: str) -> Flag:
    help = "The item model, or a variable that gives one by item. Default: 2pl or gpcm."
    return Flag("family", "family", "|".join(names), help, names)


_SHARED = (
    Flag("max_k", "integer", "N", "The largest k that auto tries. Default: 2."),
    _choice("criterion", ("bic", "aic"), "What auto chooses by. Default: bic."),
    _choice("asymptotes", ("lower", "upper", "both"), "Estimate binary items' asymptotes."),
    Flag("start", "variable", "VARIABLE", "Starting values: a fit or a bank."),
    Flag("fixed", "variable", "VARIABLE", "A bank, whose items keep their values and scale."),
    Flag(
        "priors",
        "priors",
        "PRIORS",
        'paper, a variable, or quoted text: "NAME ~ Normal(0, 2); ...".',
        ("paper",),
    ),
    Flag("group", "group", "COLUMN", "The column of the persons' groups, or a variable."),
    Flag("anchors", "columns", "A,B,C1-C5", "The items that groups share, or none. Default: all."),
    Flag("reference", "text", "GROUP", "The group with mean 0 and SD 1. Default: the first."),
    Flag("weights", "group", "COLUMN", "The column of sampling weights, or a variable. ML only."),
    Flag("cluster", "group", "COLUMN", "The column of sampled units, such as schools. ML only."),
    Flag("covariates", "columns", "A,B,A:B", "Columns to regress the traits on, or a variable."),
    _choice("distribution", ("normal", "flexible"), "One trait's shape. Default: normal."),
    Flag("one_population", "switch", "", "Fit forms together, whatever their groups' abilities."),
    Flag("draws", "integer", "N", "NUTS draws per chain. Default: until converged.", least=1),
    Flag("chains", "integer", "N", "NUTS chains. Default: 2.", least=1),
    Flag("seed", "integer", "N", "The same seed gives the same fit. Default: 0."),
    Flag("progress", "switch", "", "Show the progress bar, as by default."),
    Flag("no_progress", "switch", "", "Hide the progress bar."),
    Flag("cache", "folder", "[DIR]", "Reuse a saved fit of the same data, model and options."),
    Flag("interactive", "switch", "", "Open a widget that refits as you change the model."),
    Flag("output", "output", "NAME", "Store the fit in the variable NAME."),
    Flag("items", "columns", "A,B,C1-C5", "The columns that are items. A list or a variable."),
    Flag("id", "column", "COLUMN", "The column of person IDs, or False to number the persons."),
    Flag("long", "columns", "PERSON,ITEM,RESPONSE", "The columns of data with a row per response."),
    Flag("counts", "column", "COLUMN", "The column that says how many persons a row stands for."),
    Flag("format", "text", "FIELDS", 'A fixed-width file\'s fields: "id 1-4 responses 6-25".'),
    Flag("encoding", "text", "NAME", "A text file's encoding, such as cp1252. Default: detected."),
    Flag("key", "key", "KEY", "The right answers: a variable, a file, or B,A,D, or BAD."),
    Flag("missing", "codes", "CODES", "Values that mean no response, such as -99,9."),
    Flag("wrong", "codes", "CODES", "Values that count as wrong answers, such as 8."),
    Flag("reverse", "columns", "A,B,C1-C5", "Items to score the other way round."),
    Flag("labels", "labels", "LOW,...,HIGH", "Text responses in order, such as no,perhaps,yes."),
    _choice("omitted", ("wrong", "missing"), "What an omitted answer counts as."),
)

FLAGS = {
    "qmatrix": (
        Flag("q", "q", "Q", "The Q-matrix: a variable, a file, one, or full 3.", ("one", "full")),
        _choice("method", ("nuts", "ml"), "Bayesian (default), or marginal maximum likelihood."),
        Flag(
            "k",
            "k",
            "K",
            "A monotone polynomial of degree 2K + 1 in each item, or auto.",
            ("auto",),
        ),
        Flag(
            "correlated",
            "correlated",
            "[all|none|PAIRS]",
            "Which traits correlate, such as f*g,f*h. With no value, all.",
            ("all", "none"),
        ),
        Flag("add_global", "switch", "", "Add an independent trait on every item."),
        Flag("bifactor", "switch", "", "The same, checking that no item has two other traits."),
        Flag(
            "explore",
            "counts",
            "[1-6]",
            "Find the traits: fit these numbers of them, each on every item, and rotate. A "
            "Q-matrix given too is the rotation's target. With no value, 1-6.",
            ("1-6",),
        ),
        _choice(
            "rotation",
            ("oblimin", "geomin", "varimax", "bifactor"),
            "How --explore rotates. Default: oblimin.",
        ),
        _family(*FAMILIES, *SKILL_FAMILIES),
        *_SHARED,
    ),
    "fmp": (
        Flag("k", "k", "K", "0 to 5, one per item (0,1,2), auto, or a variable.", ("auto",)),
        _choice(
            "method",
            ("ml", "fixed", "nuts"),
            "Marginal maximum likelihood (default), fixed thetas, or Bayesian.",
        ),
        Flag("theta", "variable", "VARIABLE", "Your own thetas, for --method fixed."),
        _family(*FAMILIES),
        *_SHARED,
    ),
}


def by_spelling(magic: str) -> dict[str, Flag]:
    return {spelling: flag for flag in FLAGS[magic] for spelling in flag.spellings}


def describe(magic: str) -> str:
    """List a magic's flags for its help."""
    entries = []
    for flag in FLAGS[magic]:
        usage = f"  {flag.spellings[0]} {flag.metavar}".rstrip()
        entries += [usage, fill(flag.help, 80, initial_indent=" " * 6, subsequent_indent=" " * 6)]
    return "\n".join(entries)


def as_flags(magic: str, message: str) -> str:
    """Rewrite a message's keywords as a magic takes them: ``missing=[8, 9]``, ``--missing 8,9``."""
    flags = {flag.name: flag.spellings[0] for flag in FLAGS[magic]}

    def typed(match: re.Match[str]) -> str:
        flag, value = flags[match[1]], match[2] or ""
        if value.startswith("{"):
            return f"{flag} and a variable that holds {value}"
        if value.startswith(("[", "(")):
            value = re.sub(rf"({_TEXT})|\s", r"\1", value[1:-1])
        return f"{flag} {value}".strip()

    return re.sub(rf"(?<![^\s(])({'|'.join(flags)})=({_VALUE})?", typed, message)
