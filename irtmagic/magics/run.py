"""Carrying out a magic: parse its line, call the fit function, store the fit."""

from collections import ChainMap
from contextlib import suppress
from importlib import import_module
from typing import Any

from irtmagic.errors import DataError, SpecError
from irtmagic.interrupts import Interrupted
from irtmagic.magics.flags import as_flags
from irtmagic.magics.parse import Call, parse_line


def run(
    magic: str, line: str, cell: str | None, local: dict[str, Any], user: dict[str, Any]
) -> Any:
    """Fit what ``%magic line`` and its `cell` ask for. ``-o`` stores the fit in `user`."""
    call = parse_line(magic, line, ChainMap(local, user), is_cell=cell is not None)
    keywords = dict(call.keywords)
    if cell and cell.strip():
        body = "text" if magic == "fmp" else "settings" if "q" in keywords else "q"
        keywords[body] = cell
    try:
        _require_unambiguous(call)
        if "explore" in keywords:
            fit = _explored(call.data, keywords)
        elif "rotation" in keywords:
            raise SpecError("--rotation goes with --explore. Add that, or drop --rotation.")
        elif keywords.pop("interactive", False):
            return _widget(magic, call, keywords, user)
        else:
            fit_function = getattr(import_module("irtmagic.api.fitting"), f"fit_{magic}")
            fit = fit_function(call.data, **keywords)
    except KeyboardInterrupt:
        raise Interrupted("the fit was stopped, and nothing was stored.") from None
    except DataError as error:
        raise DataError(as_flags(magic, str(error))) from None
    if call.output:
        user[call.output] = fit
    return fit


def _explored(data: Any, keywords: dict[str, Any]) -> Any:
    from irtmagic.api.exploration import explore

    if "interactive" in keywords:
        raise SpecError("--explore opens no widget. Use --interactive alone, and press Suggest Q.")
    if (traits := keywords.pop("explore")) is not True:
        keywords["traits"] = traits
    if keywords.get("method") == "ml":  # which is what exploring does
        del keywords["method"]
    if "q" in keywords:
        if "rotation" in keywords:
            raise SpecError(
                "the Q-matrix is the rotation's target. Give it or --rotation, not both."
            )
        keywords["rotation"] = keywords.pop("q")
    return explore(data, **keywords)


def _require_unambiguous(call: Call) -> None:
    """Refuse a word that names both a column of the data and an unrelated variable."""
    for name in call.keywords.keys() & {"group", "weights", "cluster", "covariates"}:
        value, word = call.keywords[name], call.typed[name].replace("=", " ").split()[-1]
        is_typed = isinstance(value, str) or (isinstance(value, list) and value[-1:] == [word])
        if is_typed or getattr(value, "name", None) == word or "." in word:
            continue
        table, _ = import_module("irtmagic.api.reading").opened(call.data, call.keywords, ())
        if word in table.frame:
            raise SpecError(
                f"'{word}' is both a column and a variable. For the column, write --{name} "
                f'"{word}". For the variable, give it another name.'
            )


def _widget(magic: str, call: Call, keywords: dict[str, Any], user: dict[str, Any]) -> Any:
    from irtmagic.widgets import GroupEditor, KSlider, QMatrixEditor
    from irtmagic.widgets.lines import Line

    line = Line(call.typed["data"], call.typed).without(["data", "interactive"])
    kind: Any = KSlider if magic == "fmp" else QMatrixEditor
    if "group" in keywords:
        kind, keywords = GroupEditor, keywords | {"model": magic}
    widget = kind(call.data, line=line, **keywords)
    widget.close_with_cell()
    if call.output:
        # Under Run All, later cells must find the variable, and none may be overtaken by this fit.
        try:
            with suppress(Exception):  # the widget shows it
                _ = widget.fit
        except KeyboardInterrupt:
            widget.close()
            raise
        widget.store_in(user, call.output)
    return widget
