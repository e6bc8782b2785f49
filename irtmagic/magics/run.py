"""Carrying out a magic: parse its line, call the fit function, store the fit."""

from collections import ChainMap
from importlib import import_module
from typing import Any

from irtmagic.magics.parse import parse_line


class FitInterrupted(KeyboardInterrupt):
    """Still an error, so that Run All stops, but shown without the sampler's traceback."""

    def _render_traceback_(self) -> list[str]:
        return ["Interrupted: the fit was stopped, and nothing was stored."]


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
        fit_function = getattr(import_module(f"irtmagic.api.{magic}"), f"fit_{magic}")
        fit = fit_function(call.data, **keywords)
    except KeyboardInterrupt:
        raise FitInterrupted from None
    if call.output:
        user[call.output] = fit
    return fit
