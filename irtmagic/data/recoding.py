"""Responses coded as a family needs them: by option if nominal, and on common scales if rated."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace
from itertools import product

import numpy as np

from irtmagic.data import limits
from irtmagic.data.cells import Cells, Value, fold, ordered
from irtmagic.data.coding import (
    OTHER,
    ItemCoding,
    coded_by_option,
    encode,
    is_double_mark,
    right_or_wrong,
)
from irtmagic.data.responses import Responses
from irtmagic.errors import DataError, listing, suggestion

RARE = 0.05  # a share of an item's answers


def by_option(responses: Responses, items: Collection[str]) -> Responses:
    """Code the keyed `items` by the option chosen, and all other keyed items as wrong or right.

    An item's categories are the distractors that somebody chose, in their natural order, and then
    its right options. Before them comes ``"other"``, if any wrong answer is no single option: a
    blank under ``omitted="wrong"``, a code in ``wrong=`` or a double mark such as ``AC``.

    Parameters
    ----------
    responses : Responses
        Data that were read with ``key=``. Items without a key, and dropped ones, do not change.
    items : collection of str
        The names of the items whose options are to be categories.

    Returns
    -------
    Responses
        The same persons and items; `responses` itself if no item changes.

    Raises
    ------
    DataError
        If one of the `items` is unknown or reversed, or has typed answers or too many options.

    Examples
    --------
    >>> exam = read_responses({"q1": [*"ABCB"], "q2": [*"DDAB"]}, key="BD")
    >>> by_option(exam, ["q1"]).labels
    (('A', 'C', 'B'), ('wrong', 'right'))
    """
    known, wanted = responses.coding["items"], set(items)
    for name in sorted(wanted - known.keys(), key=str):
        hint = suggestion(name, known) or f" The items are {listing(known)}."
        raise DataError(f"there is no item '{name}' to code by option.{hint}")
    responses = _marked_unordered(responses, wanted)
    names = [name for name in responses.items if name in wanted and known[name]["key"]]
    if names == coded_by_option(responses.coding):
        return responses
    if not len(responses.index):
        raise DataError(
            "these responses hold no persons, so their items cannot be coded anew. Read the "
            "original data."
        )

    coding, answers = right_or_wrong(responses.coding), responses.original_answers()
    columns = dict(zip(responses.items, responses.scores.T, strict=True))
    for name in names:
        item = coding["items"][name]
        if known[name].get("by_option"):
            item["labels"] = known[name]["labels"][:]
        else:
            _refuse_unsuited(name, item, answers[name], coding["options"])
            item["labels"] = _categories(name, item, answers[name], columns[name] >= 0)
        item["by_option"] = True

    notes = list(responses.source_notes)
    scores = encode(coding, answers, len(responses.index), notes)
    scores = np.ascontiguousarray(scores[:, [not item["dropped"] for item in known.values()]])
    return replace(responses, scores=scores, coding=coding, source_notes=tuple(notes))


def _marked_unordered(responses: Responses, nominal: Collection[str]) -> Responses:
    """A category that nobody chose has no neighbour in a `nominal` item."""
    changed = [
        name
        for name, item in responses.coding["items"].items()
        if "scale" in item and item.get("unordered", False) != (name in nominal)
    ]
    if not changed:
        return responses
    coding = deepcopy(responses.coding)
    for name in changed:
        if not coding["items"][name].pop("unordered", False):
            coding["items"][name]["unordered"] = True
    return replace(responses, coding=coding)


def on_common_scales(responses: Responses, items: Collection[str]) -> Responses:
    """Give `items` back the categories of their rating scale that nobody chose.

    An item is taken to be on a longer scale of the others if it has over two categories, and each
    one that it lacks is rare in some item of that scale too.

    Parameters
    ----------
    responses : Responses
        Data in which each item has only the categories that somebody chose.
    items : collection of str
        The names of the items that share rating scales.

    Returns
    -------
    Responses
        The same persons and items.

    Examples
    --------
    >>> survey = read_responses({"A1": [1, 2, 3, 4], "A2": [1, 2, 4, 4]})
    >>> on_common_scales(survey, ["A1", "A2"]).labels
    ((1, 2, 3, 4), (1, 2, 3, 4))
    """
    labels = dict(zip(responses.items, responses.labels, strict=True))
    columns, coding = dict(zip(labels, responses.scores.T, strict=True)), responses.coding
    ways = {name: -1 if coding["items"][name]["reversed"] else 1 for name in items}
    rare: dict[tuple[Value, ...], set[int]] = {}  # the rare scores of each scale, as it was asked
    for name, way in ways.items():
        counts = np.bincount(columns[name] + 1, minlength=len(labels[name]) + 1)[1:]
        few = np.flatnonzero(counts <= max(RARE * counts.sum(), 3))
        rare.setdefault(labels[name][::way], set()).update(few.tolist())
    longer = {}
    for (name, way), scale in product(ways.items(), sorted(rare, key=len)):
        own, full = labels[name], scale[::way]
        lacking = {score for score, label in enumerate(full) if label not in own}
        within = tuple(label for label in full if label in own) == own
        if within and len(own) > 2 and lacking and lacking <= rare[scale]:
            longer[name] = list(full)
    if not longer:
        return responses
    coding, scores = deepcopy(coding), responses.scores.copy()
    for name, whole in longer.items():
        coding["items"][name]["labels"] = whole
        places = np.array([*map(whole.index, labels[name]), -1])
        scores[:, responses.items.index(name)] = places[columns[name]]
    note = (
        f"Kept on the others' rating scale, with a category that nobody chose: {listing(longer)}."
    )
    return replace(
        responses, scores=scores, coding=coding, source_notes=(*responses.source_notes, note)
    )


def _refuse_unsuited(name: str, item: ItemCoding, cells: Cells, options: list[Value]) -> None:
    if item["reversed"]:
        raise DataError(
            f"item '{name}' is in reverse=, but its options are to be categories, which have no "
            "order to reverse. Take it out of reverse=."
        )
    if options:
        return
    seen = cells.seen([*item["missing"], *item.get("wrong", [])])
    if typed := [value for value in seen if len(str(value)) > 2]:
        raise DataError(
            f"item '{name}' has typed answers such as {typed[0]!r}. They cannot be categories, "
            "since those are shared with the fit and typed answers are the persons' own. Fit it as "
            "right or wrong, with another family. If its answers are fixed options, list them with "
            f"labels= in place of its key; if that one is a stray mark, use wrong={typed[0]!r}."
        )
    raise DataError(
        f"the options of item '{name}' cannot be categories, since other keyed items have typed "
        "answers and so the test has no list of options. Read only the multiple-choice items, with "
        "items=, or list the other items' stray marks with wrong=."
    )


def _categories(name: str, item: ItemCoding, cells: Cells, scored: np.ndarray) -> list[Value]:
    """The labels of an item's categories, from the answers of the persons who are `scored`."""
    given = [cells.values[place] for place in np.unique(cells.codes[scored])]
    codes = {fold(code) for code in item.get("wrong", [])}
    right = {fold(answer) for answer in item["key"]}
    options, labels = {}, []
    for value in given:
        if value is None or fold(value) in codes or is_double_mark(value, item["key"]):
            labels = [OTHER]
        else:
            letter = isinstance(value, str) and len(value) == 1
            options[fold(value)] = str(value).upper() if letter else value
    # New persons, unlike a calibration's, may all be wrong or all be right.
    if not options.keys() & right:
        options[fold(item["key"][0])] = item["key"][0]
    if options.keys() <= right:
        labels = [OTHER]
    order = sorted(ordered(options), key=lambda option: option in right)
    if len(labels) + len(order) > limits.CATEGORIES:
        raise DataError(
            f"item '{name}' has {len(labels) + len(order)} different answers, and an item has at "
            f"most {limits.CATEGORIES} categories. Pool the rare ones with wrong=, or fit it as "
            "right or wrong, with another family."
        )
    return [*labels, *(options[option] for option in order)]
