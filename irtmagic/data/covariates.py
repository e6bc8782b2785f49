"""Reading the persons' covariates, as the columns of a design matrix. No text is run as code."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data.cells import Value, value_of
from irtmagic.data.design import by_person, read_groups
from irtmagic.data.options import column_named, find
from irtmagic.data.responses import Responses
from irtmagic.data.roles import is_id_name
from irtmagic.errors import DataError, listing

type CovariatesLike = str | Sequence[str] | pd.DataFrame | pd.Series | Mapping | np.ndarray
type Columns = dict[str, np.ndarray]

MOST_COLUMNS = 200
FEWEST_AT_A_LEVEL = 5  # persons or clusters; the coefficient of one person would be their score
USUAL_CODES = [sign * (10**n - last) for sign in (1, -1) for n in range(1, 7) for last in (1, 2, 3)]


def named_terms(given: Any) -> list[str]:
    """The terms that `given` writes as text; none if it holds values."""
    if isinstance(given, str):
        return [given]
    is_list = isinstance(given, list | tuple | pd.Index)
    return list(given) if is_list and all(isinstance(each, str) for each in given) else []


def possible_columns(given: Any) -> list[str]:
    """Every name by which `given` may mean a column of the data, which is then no item."""
    if isinstance(given, pd.DataFrame | Mapping):
        return list(map(str, given.keys()))
    if isinstance(given, pd.Series):
        return [str(given.name)]
    terms = [part for text in named_terms(given) for part in (text, *re.split("[+,]", text))]
    return [name for term in terms for name in (term, *term.split(":"))]


def read_covariates(given: Any, persons: Responses, source: object) -> dict[str, Columns]:
    """For each term that was given, its columns (person,) by name.

    Text becomes an indicator for each level but the first, and ``a:b`` is a product.
    """
    if texts := named_terms(given):
        known, found = list(map(str, persons.extra.columns)), {}
        for text in texts:
            for term in [text] if find(text, known) else re.split("[+,]", text):
                names = [term] if find(term, known) else term.split(":")
                if not known:
                    raise DataError(
                        f"covariates= names '{term}', and the data have no column but the items. "
                        "Give a DataFrame with a row for each person."
                    )
                names = [column_named(name, known, "covariates") for name in names]
                factors = (_columns(name, persons.extra[name], persons) for name in names)
                found[term if term == text else ":".join(names)] = reduce(_product, factors)
        return found
    return {
        name: _columns(name, pd.Series(by_person(own, persons, source, "covariates")), persons)
        for name, own in _variables(_by_its_ids(given, persons)).items()
    }


def _by_its_ids(given: Any, persons: Responses) -> Any:
    """A table of covariates, with any column of IDs as its index."""
    if not isinstance(given, pd.DataFrame):
        return given
    theirs = [str(persons.index.name)] if persons.index.name is not None else []
    ids = [name for name in given if find(name, theirs) or is_id_name(str(name))]
    if ids and not theirs:
        raise DataError(
            f"covariates= has the IDs '{ids[0]}', and the answers have none to match them with. "
            "Give the answers theirs, or drop that column to match row by row."
        )
    ids.sort(key=lambda name: not find(name, theirs))
    return given.set_index(ids[0]).drop(columns=ids[1:]) if ids else given


def _variables(given: Any) -> dict[str, Any]:
    if isinstance(given, pd.Series):
        return {"x1" if given.name is None else str(given.name): given}
    if isinstance(given, pd.DataFrame | Mapping):
        variables = {str(name): values for name, values in given.items()}
        if len(variables) < len(given.keys()):
            raise DataError("two covariates have the same name. Rename one.")
    elif isinstance(given, list | tuple) and all(isinstance(own, pd.Series) for own in given):
        variables = {str(own.name or f"x{n}"): own for n, own in enumerate(given, 1)}
    else:
        table = np.asarray(given, dtype=object)
        columns = table.reshape(len(table), -1).T if table.ndim in (1, 2) and table.size else ()
        variables = {f"x{number}": own for number, own in enumerate(columns, 1)}
    if not variables:
        raise DataError(
            "covariates= takes names of columns, or a table with a row for each person."
        )
    return variables


def _columns(name: str, values: pd.Series, persons: Responses) -> Columns:
    if values.dtype.kind in "mM":
        raise DataError(
            f"the covariate '{name}' holds times. Turn them into numbers, such as years."
        )
    if values.dtype.kind not in "biuf":
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        cells = pd.Series(list(map(value_of, distinct)), dtype=object)
        _require_present(name, cells.isna().to_numpy()[codes], persons)
        is_text = cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
        if not is_categorical and 0 < 2 * is_text.sum() < (~is_text).sum():
            raise DataError(
                f"the covariate '{name}' has numbers, and also {listing(cells[is_text], 4)}. "
                "Correct those or, if all are names of groups, make the column categorical."
            )
        if is_categorical or is_text.any():
            return _indicators(name, *read_groups(values.array, persons, None, name))
        values = cells.take(codes)
    numbers = values.to_numpy(float, na_value=np.nan)
    codes = {code for item in persons.coding["items"].values() for code in item["missing"]}
    declared = _set_apart(numbers, [code for code in codes if not isinstance(code, str)], 2)
    _require_present(name, ~np.isfinite(numbers) | declared, persons)
    if (suspect := _set_apart(numbers, USUAL_CODES, 10)).any():
        raise DataError(
            f"the covariate '{name}' is {numbers[suspect][0]:g} for {suspect.sum():,} of the "
            "persons, far from all other values, like a code for no answer. Leave those rows out, "
            "or fill in their values."
        )
    return {name: numbers}


def _set_apart(numbers: np.ndarray, codes: Sequence[float], sds: float) -> np.ndarray:
    """Which `numbers` are among the `codes`, and so many `sds` beyond all others."""
    coded = np.isin(numbers, codes)
    if not len(rest := numbers[~coded & np.isfinite(numbers)]) or not rest.std():
        return np.zeros_like(coded)
    margin = sds * rest.std()
    return coded & ((numbers < rest.min() - margin) | (numbers > rest.max() + margin))


def _require_present(name: str, lacking: np.ndarray, persons: Responses) -> None:
    if lacking.any():
        raise DataError(
            f"the covariate '{name}' is missing for {lacking.sum():,} of the persons: "
            f"{listing(persons.index[lacking], 4)}. Leave those rows out, or fill in their values."
        )


def _indicators(name: str, codes: np.ndarray, levels: list[Value]) -> Columns:
    if len(levels) == 1:
        return {name: np.zeros(len(codes))}
    _require_few(len(levels) - 1, name)
    if rare := [levels[place] for place in np.flatnonzero(np.bincount(codes) < FEWEST_AT_A_LEVEL)]:
        raise DataError(
            f"fewer than {FEWEST_AT_A_LEVEL} persons have {listing(rare, 4)} in the covariate "
            f"'{name}'. Check the spelling, or join rare levels."
        )
    return {f"{name}={level}": codes == place for place, level in enumerate(levels) if place}


def _product(first: Columns, second: Columns) -> Columns:
    _require_few(len(first) * len(second), f"{next(iter(first))}:{next(iter(second))}")
    return {f"{a}:{b}": x * y for a, x in first.items() for b, y in second.items()}


def _require_few(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"'{name}' would need {count:,} indicators, and the limit is {MOST_COLUMNS}. For "
            "sampled units such as schools, use cluster=."
        )
