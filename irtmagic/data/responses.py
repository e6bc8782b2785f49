"""Item scores, with all that is needed to explain them and to code further persons alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from irtmagic.data import statistics
from irtmagic.data.cells import Cells, Value
from irtmagic.data.coding import (
    OTHER,
    Coding,
    coded_by_option,
    encode,
    right_or_wrong,
    unchosen_answers,
)
from irtmagic.data.matching import match_items
from irtmagic.data.options import ScoringOptions
from irtmagic.data.statistics import ScalesLike
from irtmagic.data.table import DataLike, RawTable
from irtmagic.errors import DataError, listing


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Persons' scores on items, made by `read_responses`.

    Attributes
    ----------
    scores : (person, item) int8 array, read-only
        Categories 0..C-1, and -1 for no answer. `frame` is the same with labels and NaN.
    index : pandas.Index
        The persons' IDs, in the order given.
    extra : pandas.DataFrame
        The columns that are not items, by person.
    coding : dict
        What each answer means, ready for ``json.dumps`` and for `read_coded`.
    """

    scores: np.ndarray
    index: pd.Index
    extra: pd.DataFrame
    coding: Coding
    source_notes: tuple[str, ...]  # what `notes` cannot tell from the scores and the coding
    raw: dict[str, Cells]  # the answers to items whose scores do not preserve them, as by a key

    def __post_init__(self) -> None:
        self.scores.flags.writeable = False

    @cached_property
    def items(self) -> tuple[str, ...]:
        """The names of the columns of `scores`."""
        return tuple(name for name, item in self.coding["items"].items() if not item["dropped"])

    @property
    def dropped(self) -> tuple[str, ...]:
        """The constant or empty items, which were left out."""
        return tuple(name for name, item in self.coding["items"].items() if item["dropped"])

    @cached_property
    def labels(self) -> tuple[tuple[Value, ...], ...]:
        """For each item, the original codes or labels of categories 0..C-1."""
        return tuple(tuple(self.coding["items"][name]["labels"]) for name in self.items)

    @property
    def categories(self) -> np.ndarray:
        """The number of categories of each item."""
        return np.array([len(labels) for labels in self.labels])

    @property
    def frame(self) -> pd.DataFrame:
        """A new DataFrame of the scores, with NaN for no answer."""
        values = np.where(self.scores < 0, np.nan, self.scores)
        return pd.DataFrame(values, index=self.index, columns=list(self.items), copy=False)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was recoded or left out, in plain sentences."""
        notes = [*self.source_notes, *_recodings(self.coding), *self._tallies()]
        if self.dropped:
            notes.append(f"Left out, as constant or empty: {listing(self.dropped, 30)}.")
        if len(self.extra.columns):
            notes.append(f"Not used as items, and kept in .extra: {listing(self.extra, 30)}.")
        silent = self.index[self.scores.max(axis=1) < 0]
        if len(silent):  # counted, not named, since notes go into reports
            notes.append(f"Persons with no answer, who keep their rows: {len(silent):,}.")
        return tuple(notes)

    def _tallies(self) -> list[str]:
        """How often each code of a rating scale occurs: a code for no answer is often rare."""
        tallies: Counter[Value] = Counter()
        for name, column, labels in zip(self.items, self.scores.T, self.labels, strict=True):
            rating = len(labels) > 2 and not self.coding["items"][name]["key"]
            if rating and all(isinstance(label, int) for label in labels):
                counts = np.bincount(column + 1, minlength=len(labels) + 1)[1:]
                tallies.update(dict(zip(labels, counts.tolist(), strict=True)))
        if len(tallies) < 4 or not tallies.total():
            return []
        counted = "; ".join(f"{code}: {count:,}" for code, count in sorted(tallies.items()))
        return [f"Answers by code, in items with over two categories: {counted}."]

    @property
    def alpha(self) -> float:
        """Cronbach's alpha, for as many items as a typical person answered."""
        scores = self._classical_scores()
        return statistics.alpha(statistics.covariance(scores), statistics.typical_length(scores))

    def _classical_scores(self) -> np.ndarray:
        """`scores` with keyed items as wrong or right: the numbers of options cannot be summed."""
        if not (coded_by_option(self.coding) and len(self.index)):
            return self.scores
        scores = encode(right_or_wrong(self.coding), self.original_answers(), len(self.index))
        return scores[:, [not item["dropped"] for item in self.coding["items"].values()]]

    @property
    def _classical(self) -> statistics.ScoredTest:
        if not len(self.index):
            raise DataError("these responses hold no persons, so they have no statistics.")
        scores, answers = self._classical_scores(), self.original_answers()
        return statistics.ScoredTest(self.items, scores, self.coding, answers)

    def item_statistics(self, scales: ScalesLike | None = None) -> pd.DataFrame:
        """Classical statistics by item, in which a keyed item always counts as wrong or right.

        Parameters
        ----------
        scales : DataFrame or dict, optional
            A Q-matrix, or each scale's items as in ``{"mood": "M1-M5"}``. An item is then judged
            within each of its scales, and has a row for each. By default the test is one scale.

        Returns
        -------
        pandas.DataFrame
            The columns are ``n``, ``mean``, ``item_rest`` (the correlation with the other items),
            ``alpha_without`` (alpha of the other items), ``flag`` (likely miskeyed or unreversed),
            the share ``omitted``, and a count ``n_<answer>`` for each original category or option.
            Keyed data also have ``key``. ``.attrs["alpha"]`` is the whole test's alpha, or a dict
            of each scale's.

        Examples
        --------
        >>> exam = read_responses({"q1": [*"ABCB"], "q2": [*"ADAD"]}, key="BD")
        >>> exam.item_statistics()["mean"].to_dict()
        {'q1': 0.5, 'q2': 0.5}
        """
        return statistics.item_statistics(self._classical, scales)

    def distractors(self, scales: ScalesLike | None = None) -> pd.DataFrame:
        """Show who chose each option or category of each item, and who left the item out.

        Parameters
        ----------
        scales : DataFrame or dict, optional
            As for `item_statistics`. Persons are then ranked by the items that share a scale with
            this one, and otherwise by all other items.

        Returns
        -------
        pandas.DataFrame
            By item and option: whether it is the ``key``; the number ``n`` and the ``share`` who
            chose it; that share in the ``low``, ``middle`` and ``high`` third of the persons;
            ``option_rest``, the correlation of choosing it with the other items; and a ``flag``.

        Examples
        --------
        >>> exam = read_responses({"q1": [*"ABCB"], "q2": [*"ADAD"]}, key="BD")
        >>> exam.distractors().loc["q1", "share"].to_dict()
        {'A': 0.25, 'B': 0.5, 'C': 0.25}
        """
        return statistics.distractors(self._classical, scales)

    def read_new(self, source: DataLike, **reading: Unpack[ScoringOptions]) -> Responses:
        """Code other persons exactly as these were.

        Parameters
        ----------
        source : path, DataFrame, array, nested list, dict, RawTable or Responses
            Answers in their original codes. A dict of single answers is one person.
        **reading
            The options of `read_coded`.

        Returns
        -------
        Responses
            The new persons, with these items and categories.

        Examples
        --------
        >>> exam = read_responses({"q1": [*"ABCB"], "q2": [*"ADAD"]}, key="BD")
        >>> exam.read_new({"q1": "B", "q2": "A"}).scores.tolist()
        [[1, 0]]
        """
        return from_table(*match_items(source, self.coding, reading))

    def original_answers(self) -> dict[str, Cells]:
        """The answers before coding, by item, dropped items included.

        Returns
        -------
        dict of Cells
            Each has an item's distinct ``values``, and ``codes``: every person's place among them,
            or -1 for none.

        Examples
        --------
        >>> exam = read_responses({"q1": [*"ABCB"], "q2": [*"ADAD"]}, key="BD")
        >>> answers = exam.original_answers()["q1"]
        >>> answers.values, answers.codes.tolist()
        (('A', 'B', 'C'), [0, 1, 2, 1])
        """
        columns = zip(self.items, self.scores.T, self.labels, strict=True)
        answers = {name: Cells(scores, labels) for name, scores, labels in columns} | self.raw
        return {name: answers[name] for name in self.coding["items"]}

    def __repr__(self) -> str:
        fewest, most = self.categories.min(), self.categories.max()
        head = (
            f"Responses: {len(self.index):,} x {len(self.items):,} (persons x items), "
            f"{fewest if fewest == most else f'{fewest} to {most}'} categories, "
            f"{np.mean(self.scores < 0):.1%} missing"
        )
        return "\n  ".join([head, *self.notes])


def from_table(
    table: RawTable,
    coding: Coding,
    answers: dict[str, Cells],
    columns: Sequence[str],
    scores: np.ndarray | None = None,
) -> Responses:
    """Join the persons of `table` with their `answers`, which came from its `columns`.

    `scores` (person, item) are those answers encoded, dropped items included, if already known.
    """
    items, notes = coding["items"], list(table.notes)
    if scores is None:
        scores = encode(coding, answers, len(table.frame), notes)
    raw = {
        name: answers[name]
        for name, item in items.items()
        if item["key"]
        or item["dropped"]
        or item.get("wrong")
        or unchosen_answers(name, item, answers[name])
    }
    scores = np.ascontiguousarray(scores[:, [not item["dropped"] for item in items.values()]])
    index, extra = table.frame.index.copy(), table.without(columns)
    return Responses(scores, index, extra, coding, tuple(notes), raw)


def _recodings(coding: Coding) -> list[str]:
    """One sentence for each rule, with the items that it applies to."""
    rules: dict[str, list[str]] = {}
    items = {name: item for name, item in coding["items"].items() if not item["dropped"]}
    for name, item in items.items():
        found = []
        if item["missing"]:
            found.append(f"Counted {listing(item['missing'])} as no answer")
        if item.get("wrong"):
            found.append(f"Counted {listing(item['wrong'])} as wrong")
        if item.get("by_option"):
            found.append("The options are the categories, with the key last,")
            if OTHER in item["labels"]:
                blanks = "blanks, " if coding["omitted"] == "wrong" else ""
                found.append(f"Pooled any {blanks}double marks and wrong= codes as '{OTHER}'")
        elif item["key"]:
            found.append(f"Scored by the key, with blanks as {coding['omitted']},")
        if item["reversed"] or not (item["key"] or item["labels"] == [*range(len(item["labels"]))]):
            mapping = ", ".join(f"{label} → {score}" for score, label in enumerate(item["labels"]))
            found.append(f"{'Reversed' if item['reversed'] else 'Recoded'} {mapping}")
        for rule in found:
            rules.setdefault(rule, []).append(name)
    return [
        f"{rule} in {'every item' if len(names) == len(items) else listing(names)}."
        for rule, names in rules.items()
    ]
