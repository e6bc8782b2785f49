"""A checked Q-matrix model, and the draft from which each form of input builds one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError
from irtmagic.spec.lavaan import Reference
from irtmagic.spec.modifiers import Modifier, narrowed
from irtmagic.spec.names import Names
from irtmagic.spec.priors import Prior
from irtmagic.spec.source import Statement, Token, quote

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class QSpec:
    """Which items measure which traits. Build one with `q_spec`; ``str`` gives its text."""

    items: tuple[str, ...]
    traits: tuple[str, ...]
    matrix: np.ndarray  # bool, (item, trait)
    correlated: tuple[Pair, ...] = ()
    priors: dict[str, Prior] = field(default_factory=dict)  # only those that the user gave
    notes: tuple[str, ...] = ()  # what was assumed on the user's behalf; not part of equality
    modifiers: tuple[Modifier, ...] = ()  # in the order written
    regressions: tuple[tuple[str, str], ...] = ()  # pairs of a trait and a term
    requires: tuple[tuple[str, str], ...] = ()  # pairs of a skill and one that it needs
    # Whether a trait would have taken in any further column of the data; not part of equality.
    uses_all: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", np.array(self.matrix, dtype=bool))
        self.matrix.flags.writeable = False

    def _key(self) -> tuple:
        matrix, priors = self.matrix.tobytes(), frozenset(self.priors.items())
        return (
            self.items,
            self.traits,
            matrix,
            self.correlated,
            priors,
            self.modifiers,
            self.regressions,
            self.requires,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @property
    def frame(self) -> pd.DataFrame:
        """The matrix as 0 and 1, by item and trait."""
        return pd.DataFrame(self.matrix.astype(int), list(self.items), list(self.traits))

    @property
    def exchangeable(self) -> tuple[tuple[int, ...], ...]:
        """Groups of two or more traits on the same items, whose labels can switch."""
        groups: dict[bytes, list[int]] = {}
        for trait, column in enumerate(self.matrix.T):
            groups.setdefault(column.tobytes(), []).append(trait)
        return tuple(tuple(group) for group in groups.values() if len(group) > 1)

    def without(self, items: Iterable[str]) -> QSpec:
        """The same model with `items` dropped."""
        kept = remaining(self.items, items)
        for trait, column in zip(self.traits, self.matrix[kept].T, strict=True):
            if not column.any():
                raise SpecError(f"the trait '{trait}' is left with no item. Remove the trait.")
        names = tuple(self.items[j] for j in kept)
        modifiers = narrowed(self.modifiers, names)
        return replace(self, items=names, matrix=self.matrix[kept], modifiers=modifiers)

    def __str__(self) -> str:
        # No ranges: one would take in any data column that lies between two of our items.
        traits = [quote(trait) for trait in self.traits]
        width = max(map(len, traits)) + 2
        lines = [
            f"{trait}:".ljust(width) + ", ".join(quote(self.items[j]) for j in np.flatnonzero(on))
            for trait, on in zip(traits, self.matrix.T, strict=True)
        ]
        if self.correlated:
            pairs = ", ".join(f"{traits[i]}*{traits[j]}" for i, j in self.correlated)
            every = self.correlated == tuple(combinations(range(len(traits)), 2))
            lines.append(f"correlate: {'all' if every else pairs}")
        for trait in dict.fromkeys(trait for trait, _ in self.regressions):
            terms = (quote(term) for own, term in self.regressions if own == trait)
            lines.append(f"{quote(trait)} ~ {' + '.join(terms)}")
        lines += [
            f"requires: {quote(skill)} needs {quote(other)}" for skill, other in self.requires
        ]
        lines += [f"{name} ~ {prior}" for name, prior in self.priors.items()]
        return "\n".join([*lines, *map(str, self.modifiers)])


def remaining(items: tuple[str, ...], dropped: Iterable[str]) -> list[int]:
    """The indices of `items` that are not among `dropped`."""
    names = Names(items, "item")
    gone = {names.index(Token(n)) for n in ([dropped] if isinstance(dropped, str) else dropped)}
    return [index for index in range(len(items)) if index not in gone]


@dataclass
class Draft:
    """Traits as they were read, before the checks that all forms share.

    Items are indices into the data's columns. Tokens are kept so that those checks can point.
    """

    traits: list[tuple[Token, list[int]]] = field(default_factory=list)
    correlated: set[Pair] = field(default_factory=set)  # unless the settings say otherwise
    priors: dict[str, Prior] = field(default_factory=dict)
    rows: dict[int, Token] = field(default_factory=dict)  # a grid's rows, by item
    notes: list[str] = field(default_factory=list)
    modifiers: list[Modifier] = field(default_factory=list)
    inherited: list[Modifier] = field(default_factory=list)  # from a QSpec that is given again
    uses_all: bool = False
    is_lavaan: bool = False
    # These can be read only once every trait's items are known.
    references: list[Reference] = field(default_factory=list)
    thresholds: list[Statement] = field(default_factory=list)
    equalities: list[Statement] = field(default_factory=list)
