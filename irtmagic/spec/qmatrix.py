"""From any way of giving a Q-matrix to a checked `QSpec`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from irtmagic.errors import SpecError, listing, suggestion
from irtmagic.spec.correlations import (
    CorrelatedLike,
    given_correlations,
    is_correlation,
    read_correlations,
)
from irtmagic.spec.grid import ends_in_cells, is_grid, is_row, read_frame, read_grid
from irtmagic.spec.hierarchy import is_hierarchy, read_hierarchy
from irtmagic.spec.item_lines import Scope, read_item_lines, read_item_priors
from irtmagic.spec.lavaan import MARKER_NOTE, read_references, read_thresholds, with_equalities
from irtmagic.spec.lists import read_dict, read_lists
from irtmagic.spec.mirt import read_mirt
from irtmagic.spec.modifiers import Labels, Modifier, in_order, narrowed
from irtmagic.spec.names import ItemNames, Names, fold
from irtmagic.spec.priors import PriorsLike, read_priors
from irtmagic.spec.qspec import Draft, QSpec
from irtmagic.spec.regressions import is_regression, read_regressions
from irtmagic.spec.slips import are_items, refuse_missing_colon, refuse_stray_settings
from irtmagic.spec.source import (
    Statement,
    Token,
    has_assignment,
    is_mirt_setting,
    joined,
    operator,
    sides,
    statements,
)

MAX_TRAITS = 100
MOST_ENTANGLED = 30  # traits that cannot be integrated apart
SHORTHAND = re.compile(r"one|full\s*(\d+)", re.IGNORECASE)
PARAMETERS = (
    "a",
    "b",
    "correlation",
    "c",
    "d",
    "alpha",
    "tau",
    "scoring",
    "offset",
    "effect",
    "profiles",
)

type QMatrixLike = str | QSpec | pd.DataFrame | pd.Series | np.ndarray | Sequence | Mapping | None


def q_spec(
    q: QMatrixLike,
    columns: Sequence[str],
    *,
    correlated: CorrelatedLike = None,
    add_global: bool = False,
    bifactor: bool = False,
    priors: PriorsLike = None,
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
        Prior lines, ``"paper"``, or a dict of text or NumPyro distributions under keys such as
        ``"b"`` and ``"a[E1-E5]"``.
    settings
        Text with only priors, item lines, ``correlate:`` and ``requires:``, to go with any `q`.
    unfinished
        Allow a trait with no item and an item with no trait, as an editor must.

    Returns
    -------
    QSpec
        The model, for the items that some trait uses.

    Examples
    --------
    >>> print(q_spec("f: 1*E1 E2-E3; E2-E3: family=3pl", ["E1", "E2", "E3"]))
    f: E1, E2, E3
    E1: a_f=1
    E2, E3: family=3pl
    """
    items = ItemNames(columns)
    text = statements(q) if isinstance(q, str) else []
    extra = statements(settings or "")
    if isinstance(q, str) and not text + extra:
        raise SpecError("the model is empty. Give each trait a line, such as 'algebra: q1 q2 q5'.")
    refuse_stray_settings(text + extra, items)
    body, lines = _body_and_settings(text, items)
    for statement in extra:
        if not is_setting(statement):
            raise joined(statement).error(
                "the Q-matrix is given already, so only priors, 'correlate:', 'requires:' and "
                "item lines such as 'E1: c=0.2' may go here. Remove this line, or --q."
            )
    lines += extra
    draft = _read_text(body, items) if q is None or isinstance(q, str) else _read_value(q, items)
    if unfinished:
        draft.rows = dict.fromkeys(range(len(items)), Token(""))  # so that no item is left out
    else:
        _check_traits(draft, items, add_global or bifactor)

    traits = Names((name.text for name, _ in draft.traits), "trait")
    every = Names(["global", *traits.names], "trait") if add_global or bifactor else traits
    regressions = list(q.regressions) if isinstance(q, QSpec) else []
    regressions += read_regressions(filter(is_regression, lines), every)
    lines = [line for line in lines if not is_regression(line)]
    pairs = read_correlations(list(filter(is_correlation, lines)), draft.correlated, traits, items)
    if correlated is not None:
        pairs = given_correlations(correlated, traits)
    prior_lines = [line for line in lines if operator(line) == "~"]
    given = draft.priors | read_priors(prior_lines, priors, PARAMETERS)
    if "correlation" in given and not pairs:
        draft.notes.append("No traits correlate, so the prior on the correlation has no effect.")

    matrix = np.zeros((len(items), len(traits)), dtype=bool)
    for trait, (_, chosen) in enumerate(draft.traits):
        matrix[chosen, trait] = True
    used = sorted({*np.flatnonzero(matrix.any(axis=1)), *draft.rows})
    on_trait = {name.text: set(chosen) for name, chosen in draft.traits}
    if add_global or bifactor:
        on_trait["global"] = set(used)
    scope = Scope(items, set(used), on_trait)
    modifiers = in_order(_read_modifiers(draft, lines, scope), text + extra)
    modifiers += read_item_priors([], priors, PARAMETERS, scope)
    if left_out := [name for j, name in enumerate(items.names) if j not in scope.used]:
        draft.notes.append(f"Left out, as no trait names them: {listing(left_out, 30)}.")
    notes = tuple(dict.fromkeys(items.notes + draft.notes))
    names = tuple(items.names[j] for j in used)
    modifiers = _not_replaced(draft.inherited, modifiers) + modifiers
    spec = QSpec(
        names,
        traits.names,
        matrix[used],
        tuple(sorted(pairs)),
        given,
        notes,
        narrowed(modifiers, names),
        tuple(dict.fromkeys(regressions)),
        read_hierarchy(
            filter(is_hierarchy, lines), traits, q.requires if isinstance(q, QSpec) else ()
        ),
        uses_all=draft.uses_all,
    )
    if bifactor:
        _check_bifactor(draft, items)
    return _with_global(spec) if add_global or bifactor else spec


def is_setting(statement: Statement) -> bool:
    """Whether a statement can go with any Q-matrix, as opposed to being a part of one.

    Parameters
    ----------
    statement
        One of `irtmagic.spec.source.statements`.

    Returns
    -------
    bool
        True for priors, correlations, hierarchies, item lines, and those of mirt like FIXED.

    Examples
    --------
    >>> [is_setting(line) for line in statements("f: E1 E2; E1: c=0.2; b ~ Normal(0, 2)")]
    [False, True, True]
    """
    is_prior = operator(statement) == "~"
    return (
        is_prior
        or is_correlation(statement)
        or is_hierarchy(statement)
        or is_mirt_setting(statement)
        or _is_item_line(statement)
    )


def _is_item_line(statement: Statement) -> bool:
    if not has_assignment(statement) or is_correlation(statement):
        return False
    return not ends_in_cells(statement)  # a grid's row may be labelled "Solve: x=2"


def _body_and_settings(
    text: list[Statement], items: ItemNames
) -> tuple[list[Statement], list[Statement]]:
    """Separate the Q-matrix from the settings, where the names in it may hold a ``=``."""
    body: list[Statement] = []
    settings: list[Statement] = []
    for statement, following in zip(text, [*text[1:], None], strict=False):
        in_body = not is_setting(statement)
        if _is_item_line(statement):
            left, _, right = sides(statement)
            heads_grid = not body and following and is_row(following)
            in_body = are_items(right, items) or bool(heads_grid and not are_items(left, items))
        (body if in_body else settings).append(statement)
    return body, settings


def _read_modifiers(draft: Draft, lines: list[Statement], scope: Scope) -> list[Modifier]:
    """Collect the modifiers of the traits and of the settings, in any of the three syntaxes."""
    thresholds, references = read_thresholds(draft.thresholds, scope)
    found = [
        *draft.modifiers,
        *thresholds,
        *read_item_lines(filter(_is_item_line, lines), scope),
        *read_item_priors(
            [line for line in lines if operator(line) == "~"], None, PARAMETERS, scope
        ),
    ]
    labels = Labels([*draft.inherited, *found])
    traits = [name.text for name, _ in draft.traits]
    found += read_references(draft.references + references, scope, labels)
    found += read_mirt(list(filter(is_mirt_setting, lines)), scope, traits, labels)
    found = with_equalities(found, draft.equalities, labels)
    fixes_slope = any(m.kind == "fixed" and m.parameter == "a" and m.value for m in found)
    if draft.is_lavaan and fixes_slope:
        draft.notes.append(MARKER_NOTE)
    return found


def _not_replaced(inherited: list[Modifier], new: list[Modifier]) -> list[Modifier]:
    """The modifiers of a spec that is given again. A new prior replaces the old, item by item."""
    replaced = {(item, m.parameter, m.column) for m in new if m.kind == "prior" for item in m.items}
    return [
        replace(m, items=tuple(i for i in m.items if (i, m.parameter, m.column) not in replaced))
        if m.kind == "prior"
        else m
        for m in inherited
    ]


def _read_text(body: list[Statement], items: ItemNames) -> Draft:
    refuse_missing_colon(body, items)
    # lavaan's thresholds have no operator, so that they could pass for a grid.
    is_lavaan = any(operator(line) == "=~" for line in body) and not any(map(is_row, body))
    if not is_lavaan and is_grid(body):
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
    if shorthand[1] and not 1 <= float(shorthand[1]) <= MOST_ENTANGLED:
        raise word.error(f"a full model has from 1 to {MOST_ENTANGLED} traits.")
    count = int(float(shorthand[1] or 0))
    names = [f"F{d + 1}" for d in range(count)] or ["general"]
    traits = [(replace(word, text=name), list(range(len(items)))) for name in names]
    return Draft(traits, uses_all=True)


def _read_value(q: QMatrixLike, items: ItemNames) -> Draft:
    if isinstance(q, QSpec):
        indices = np.array([items.index(Token(name)) for name in q.items])
        traits = [(Token(t), list(indices[on])) for t, on in zip(q.traits, q.matrix.T, strict=True)]
        renamed = {name: items.names[j] for name, j in zip(q.items, indices, strict=True)}
        kept = [
            replace(m, items=tuple(renamed[name] for name in m.items))
            for m in narrowed(q.modifiers, q.items)
        ]
        return Draft(traits, set(q.correlated), q.priors, inherited=kept)
    if isinstance(q, Mapping):
        return read_dict(q, items)
    return read_frame(q, items)


def _check_traits(draft: Draft, items: ItemNames, with_global: bool) -> None:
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


def _check_bifactor(draft: Draft, items: ItemNames) -> None:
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
