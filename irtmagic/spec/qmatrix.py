"""From any way of giving a Q-matrix to a checked `QSpec`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irtmagic.errors import SpecError, listing, suggestion
from irtmagic.spec.correlations import given_correlations, is_correlation, read_correlations
from irtmagic.spec.grid import is_grid, read_frame, read_grid
from irtmagic.spec.lists import read_lists
from irtmagic.spec.names import Items, Names, fold
from irtmagic.spec.priors import read_priors
from irtmagic.spec.qspec import Draft, QSpec
from irtmagic.spec.slips import refuse_missing_colon, refuse_stray_settings
from irtmagic.spec.source import Statement, Token, joined, operator, statements

MAX_TRAITS = 30
SHORTHAND = re.compile(r"one|full\s*(\d+)", re.IGNORECASE)
PARAMETERS = ("a", "b", "correlation", "c", "alpha", "tau")


def q_spec(
    q: Any,
    columns: Sequence[str],
    *,
    correlated: Any = None,
    add_global: bool = False,
    bifactor: bool = False,
    priors: Any = None,
    settings: str | None = None,
    unfinished: bool = False,
) -> QSpec:
    """Read a Q-matrix model and check it against the data's item names.

    Parameters
    ----------
    q
        Spec text, ``"one"`` or None, ``"full 3"``, a `QSpec`, a DataFrame, an (item, trait)
        array, or a dict of each trait's items.
    columns
        The names of the data's items, in order.
    correlated
        True, False, or pairs of trait names. It overrides what the text says.
    add_global
        Put a first trait, independent of the others, on every item that `q` mentions.
    bifactor
        As `add_global`, and check that no item has more than one other trait.
    priors
        Prior lines, or a dict of text or NumPyro distributions by parameter.
    settings
        Text with only priors and ``correlate:`` lines, to go with a `q` of any kind.
    unfinished
        Allow a trait with no item and an item with no trait, as an editor must.
    """
    items = Items(columns)
    text = statements(q) if isinstance(q, str) else []
    extra = statements(settings or "")
    if isinstance(q, str) and not text + extra:
        raise SpecError("the model is empty. Give each trait a line, such as 'algebra: q1 q2 q5'.")
    refuse_stray_settings(text + extra, items)
    for statement in extra:
        if not _is_setting(statement):
            raise joined(statement).error(
                "the Q-matrix is given already, so only priors and 'correlate:' may go here. "
                "Remove this line, or --q."
            )
    body = [statement for statement in text if not _is_setting(statement)]
    draft = _read_text(body, items) if q is None or isinstance(q, str) else _read_value(q, items)
    if unfinished:
        draft.rows = dict.fromkeys(range(len(items)), Token(""))  # so that no item is left out
    else:
        _check_traits(draft, items, add_global or bifactor)

    traits = Names((name.text for name, _ in draft.traits), "trait")
    lines = [statement for statement in text + extra if _is_setting(statement)]
    pairs = read_correlations(list(filter(is_correlation, lines)), draft.correlated, traits, items)
    if correlated is not None:
        pairs = given_correlations(correlated, traits)
    prior_lines = [line for line in lines if not is_correlation(line)]
    given = draft.priors | read_priors(prior_lines, priors, PARAMETERS)
    if "correlation" in given and not pairs:
        draft.notes.append("No traits correlate, so the prior on the correlation has no effect.")

    matrix = np.zeros((len(items), len(traits)), dtype=bool)
    for trait, (_, chosen) in enumerate(draft.traits):
        matrix[chosen, trait] = True
    used = sorted({*np.flatnonzero(matrix.any(axis=1)), *draft.rows})
    if left_out := [name for j, name in enumerate(items.names) if j not in used]:
        draft.notes.append(f"Left out, as no trait names them: {listing(left_out, 30)}.")
    notes = tuple(dict.fromkeys(items.notes + draft.notes))
    names = tuple(items.names[j] for j in used)
    spec = QSpec(names, traits.names, matrix[used], tuple(sorted(pairs)), given, notes)
    if bifactor:
        _check_bifactor(draft, items)
    return _with_global(spec) if add_global or bifactor else spec


def _is_setting(statement: Statement) -> bool:
    return operator(statement) == "~" or is_correlation(statement)


def _read_text(body: list[Statement], items: Items) -> Draft:
    refuse_missing_colon(body, items)
    if is_grid(body):
        return read_grid(body, items)
    if any(map(operator, body)) or len(body) > 1:
        return read_lists(body, items)
    word = joined(body[0]) if body else Token("one")
    shorthand = SHORTHAND.fullmatch(word.text)
    if not shorthand:
        if word.keyword == "bifactor":
            raise word.error("list the specific traits, and add --bifactor (bifactor=True).")
        raise word.error(
            "expected a trait and its items, such as 'algebra: q1 q2 q5-q9', or 'one', or "
            f"'full 3'.{suggestion(word.text, ['one', 'full 2', 'full 3'])}"
        )
    if shorthand[1] and not 1 <= float(shorthand[1]) <= MAX_TRAITS:
        raise word.error(f"a model has from 1 to {MAX_TRAITS} traits.")
    names = [f"F{d + 1}" for d in range(int(shorthand[1]))] if shorthand[1] else ["general"]
    return Draft([(replace(word, text=name), list(range(len(items)))) for name in names])


def _read_value(q: Any, items: Items) -> Draft:
    if isinstance(q, QSpec):
        indices = np.array([items.index(Token(name)) for name in q.items])
        traits = [(Token(t), list(indices[on])) for t, on in zip(q.traits, q.matrix.T, strict=True)]
        return Draft(traits, set(q.correlated), q.priors)
    if isinstance(q, Mapping):
        return Draft([(Token(str(t)), items.given(on, f"trait '{t}'")) for t, on in q.items()])
    return read_frame(q, items)


def _check_traits(draft: Draft, items: Items, with_global: bool) -> None:
    if not draft.traits:
        raise SpecError("the model has no trait.")
    seen = {"global": "global"} if with_global else {}
    for name, chosen in draft.traits:
        key = fold(name.text)
        if not key:
            raise name.error("a trait has no name.")
        if with_global and key == "global":
            raise name.error("there is a global trait already. Rename it, or do not add another.")
        if key in seen:
            raise name.error(f"there is a trait '{seen[key]}' already. Rename one, or merge them.")
        if key in ("answered", "flag"):
            raise name.error(f"the scores have a column '{key}' already. Rename the trait.")
        for suffix in "_sd", "_lower", "_upper":  # of a trait's other columns in the scores
            if clash := seen.get(key + suffix) or seen.get(key.removesuffix(suffix)):
                raise name.error(
                    f"'{name.text}' and '{clash}' would clash in the scores. Rename one."
                )
        if len(seen) == MAX_TRAITS:
            raise name.error(f"a model has at most {MAX_TRAITS} traits, and this is one more.")
        if not chosen:
            raise name.error(f"the trait '{name.text}' has no item. Give it some, or remove it.")
        if twice := [items.names[j] for j, count in Counter(chosen).items() if count > 1]:
            draft.notes.append(f"The trait '{name.text}' lists {listing(twice)} more than once.")
        seen[key] = name.text
    measured = {item for _, chosen in draft.traits for item in chosen}
    for item, row in draft.rows.items():
        if item not in measured and not with_global:
            raise row.error(
                f"the item '{items.names[item]}' has a row of zeros, so it measures no trait. "
                "Give it a 1, or remove its row and leave the item out."
            )


def _check_bifactor(draft: Draft, items: Items) -> None:
    owners: dict[int, Token] = {}
    for name, chosen in draft.traits:
        for item in chosen:
            if owners.setdefault(item, name) is not name:
                raise draft.rows.get(item, name).error(
                    f"the item '{items.names[item]}' is on both '{owners[item].text}' and "
                    f"'{name.text}', but a bifactor item has one specific trait at most. "
                    "Keep one, or use --add-global (add_global=True)."
                )
    if len(draft.traits) == 1 and len(owners) == len(items):
        raise SpecError("a bifactor model needs specific traits, each on some of the items.")


def _with_global(spec: QSpec) -> QSpec:
    return replace(
        spec,
        traits=("global", *spec.traits),
        matrix=np.insert(spec.matrix, 0, True, axis=1),
        correlated=tuple((i + 1, j + 1) for i, j in spec.correlated),
    )
