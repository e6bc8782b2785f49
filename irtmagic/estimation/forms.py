"""Test forms, and whether the persons who took them can be one population.

They can if forms were handed out at random, or by earlier answers as in a multistage test. They
cannot if ability decided in some other way, as with a form for each grade: one population then
distorts the scale, and can turn slopes negative even at the highest likelihood.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from irtmagic.errors import DataError, listing
from irtmagic.integration.patterns import Patterns

MOST_FORMS = 40
MOST_PERSONS = 20_000  # looked at; enough to see any gap that matters
FEWEST_PERSONS = 20  # of a form
ALIKE = 0.7  # the share of items that a person and a form have in common, of those of either
REACHED = 0.25  # the share of a form's persons who answer even its last item
SMALLEST_GAP = 0.1  # for which forms become groups, in SDs of the score on the common items
LARGEST_GAP = 0.3  # that a fit accepts where they cannot
CLEAR_Z = 4
SELECTED = 0.75  # common items keep less than this share of their covariance if they chose the form
ROUTED = 0.97  # the share of persons whose form follows from their answers to the common items
REMEDY = "or, if you know the groups to be equally able, say so with one_population=True"


class Form(NamedTuple):
    items: np.ndarray  # (item,), which ones it has
    scores: np.ndarray  # (person, item), of those who took it


def forms_as_groups(patterns: Patterns, has_bank: bool = False) -> np.ndarray | None:
    """Each person's form, if the forms' persons differ in ability, and not by earlier answers.

    Forms that share no item show no gap here. If they are on a bank's scale, they become groups.
    """
    forms = sorted(_forms(patterns) if patterns.gapped else [], key=lambda f: (~f.items).tolist())
    apart = [pair for pair in combinations(forms, 2) if _gap(*pair) > SMALLEST_GAP]
    items, nearest = np.array([form.items for form in forms], dtype=np.float32), []
    only_by_bank = has_bank and bool(forms) and connected_components(items @ items.T)[0] > 1
    if not (apart or only_by_bank) or any(_is_routed(*pair) for pair in apart):
        return None
    for rows in patterns.chunks(items.shape[1]):
        answered = patterns.scores[rows] >= 0
        common = answered @ items.T
        either = answered.sum(axis=1, keepdims=True) + items.sum(axis=1) - common
        nearest.append((common + common / either).argmax(axis=1))
    return np.unique(np.concatenate(nearest), return_inverse=True)[1][patterns.of_person]


def _is_within(form: Form, other: Form) -> bool:
    return bool((form.items <= other.items).all() and 2 * len(form.scores) < len(other.scores))


def require_one_population(names: Sequence[str], patterns: Patterns) -> None:
    """Refuse forms whose groups clearly differ in ability."""
    if not patterns.gapped:
        return
    pairs = [(_gap(*pair), pair) for pair in combinations(_forms(patterns), 2)]
    for gap, (first, second) in sorted(pairs, key=lambda entry: -entry[0]):
        if gap > LARGEST_GAP and not _is_routed(first, second):
            own = [
                np.array(names)[a.items & ~b.items] for a, b in ((first, second), (second, first))
            ]
            raise DataError(
                f"the forms went to groups of different ability: the persons who answered "
                f"{listing(own[0], 2)} and those who answered {listing(own[1], 2)} are {gap:.1f} "
                "SD apart on the items that they share. As one population they would "
                "misplace both items and persons. Give each form a group of its own with group=; "
                "or, if earlier answers in these data decided who took which form, say so with "
                "one_population=True."
            )


def require_linked(
    items: Sequence[str], q: np.ndarray, patterns: Patterns, fixed: np.ndarray | None
) -> None:
    """Refuse forms that nothing links. Any `fixed` items (item,) are linked already."""
    names = np.array(items)
    if not patterns.gapped or connected_components(patterns.correlations.persons > 0)[0] == 1:
        return
    rows = [patterns.scores >= 0] + ([] if fixed is None else [fixed])  # all of them, not a sample
    answered = csr_array(np.vstack(rows), dtype=np.float32)
    part = connected_components(answered.T @ answered)[1]
    for members in q.T:
        if len(parts := np.unique(part[members])) > 1:
            first, second = (listing(names[members & (part == each)], 2) for each in parts[:2])
            raise DataError(
                f"no person or item links the form that has {first} with the form that has "
                f"{second}, so the data cannot tell whether one is harder or its persons less "
                f"able. Fit each form alone; {REMEDY}."
            )


def _forms(patterns: Patterns) -> list[Form]:
    """The few sets of items that persons took, give or take omissions; none in an adaptive test."""
    step = -(-len(patterns.of_person) // MOST_PERSONS)
    scores = patterns.scores[np.sort(patterns.of_person)[::step]]
    answered = (scores >= 0).astype(np.float32)
    lengths, form_of = answered.sum(axis=1), np.full(len(scores), -1)
    left, forms = lengths > 0, []
    for number in range(2 * MOST_FORMS):
        if not left.any():
            break
        seed = np.flatnonzero(left)[np.argsort(lengths[left], kind="stable")[left.sum() * 3 // 4]]
        items = answered[seed] > 0
        for _ in range(2):  # the second round fills in what the first person omitted
            common = answered @ items
            members = left & (common >= ALIKE * (lengths + items.sum() - common))
            members[seed] = True
            items = answered[members].mean(axis=0) > REACHED
        left &= ~members
        stray = answered[members][:, ~items].sum() > 0.01 * lengths[members].sum()
        if members.sum() >= FEWEST_PERSONS and not stray:
            form_of[members] = number
            forms.append(Form(items, scores[members]))
    # Those who omitted much, or stopped early, seem to have a small form within a large one.
    forms = [form for form in forms if not any(_is_within(form, other) for other in forms)]
    return forms if np.mean(form_of >= 0) > 0.5 else []


def _common_scores(first: Form, second: Form) -> list[np.ndarray]:
    """Each form's scores on the common items, less the items' means; 0 where omitted."""
    common = first.items & second.items
    both = np.ma.masked_less(np.vstack([first.scores[:, common], second.scores[:, common]]), 0)
    return np.split((both - both.mean(axis=0)).filled(0), [len(first.scores)])


def _gap(first: Form, second: Form) -> float:
    """The standardised difference of the totals on the common items, if it is beyond chance.

    A form within another is what stopping early or skipping a section leaves, and has no gap.
    """
    common = (first.items & second.items).sum()
    if not 0 < common < min(first.items.sum(), second.items.sum()):
        return 0
    ours, theirs = (scores.sum(axis=1) for scores in _common_scores(first, second))
    gap = abs(ours.mean() - theirs.mean()) / np.sqrt((ours.var() + theirs.var()) / 2 + 1e-9)
    return float(gap) if gap > CLEAR_Z * np.sqrt(1 / len(ours) + 1 / len(theirs)) else 0


def _is_routed(first: Form, second: Form) -> bool:
    """Whether the answers to the common items, and not ability as such, decided the form."""
    return _covary_little(first, second) or _tell_apart(first, second)


def _covary_little(first: Form, second: Form) -> bool:
    """Whether the common items covary less, within the forms, than their loadings imply.

    Choosing persons by their trait leaves each covariance a product of two loadings. Choosing them
    by a total, even roughly, takes the covariance out of the items in that total.
    """
    seen = due = 0.0
    for form, other in (first, second), (second, first):
        common = other.items[form.items]
        if min(common.sum(), (~common).sum()) < 2:
            continue
        scores = np.ma.masked_less(form.scores[:, form.items], 0)
        covariance = np.cov((scores - scores.mean(axis=0)).filled(0).T)
        np.fill_diagonal(covariance, np.nan)
        pairs = (common, common), (~common, ~common), (common, ~common)
        among, apart, across = (np.nanmean(covariance[np.ix_(*pair)]) for pair in pairs)
        seen, due = seen + len(scores) * among * apart, due + len(scores) * across**2
    return seen < SELECTED * due


def _tell_apart(first: Form, second: Form) -> bool:
    """Whether a weighted total of the common items tells who took which form."""
    parts = _common_scores(first, second)
    sides = np.repeat([1, -1], [len(part) for part in parts])
    weights = np.concatenate([np.full(len(part), 0.5 / len(part)) for part in parts])
    design = np.column_stack([np.vstack(parts), np.ones(len(sides))]) * sides[:, None]

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:  # of a logistic regression
        margins = design @ coefficients
        return weights @ np.logaddexp(0, -margins), -(weights * expit(-margins)) @ design

    found = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B")
    return bool(weights @ (design @ found.x > 0) >= ROUTED)
