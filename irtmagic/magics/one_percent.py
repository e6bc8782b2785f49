"""Refusing a model that was typed under ``%qmatrix`` or ``%fmp``, where ``%%`` was meant.

A line magic never sees the lines below it, and Python accepts many of them in silence:
``grammar: E1-E14`` is an annotation, and ``F1 = 1,3,5-10`` a tuple.
"""

import re
from keyword import iskeyword

from irtmagic.errors import SpecError

_CALL = re.compile(r"[^'\"#]*get_ipython\(\)\.run_line_magic\('(qmatrix|fmp)'")
_NAME = r"""(?:\w[\w .,-]*|"[^"]*"|'[^']*')"""
_MODEL = re.compile(
    rf"""{_NAME}\s*:\s*(?:k\s*=.*|[^=]*)       # a trait's list, correlations, or k
       | {_NAME}\s*(?:=~|~).*                  # lavaan, or a prior
       | \w+\s*=\s*(?:\d+\s*,\s*)*\d+-\d+(?:\s*,\s*\d+(?:-\d+)?)*   # mirt, with a range
       | F\d+\s*=\s*\w+(?:\s*[-,]\s*\w+)+      # mirt, with its usual names
       | full\s+\d+""",
    re.VERBOSE,
)
_GRID_ROW = re.compile(r"[^=()\[\]{}]*[\s,;|][01][\s,;|]*")


def refuse_model_under_line_magic(lines: list[str]) -> list[str]:
    """An IPython input transformer, for `lines` whose magics are Python calls already."""
    for number, line in enumerate(lines):
        if call := _CALL.match(line):
            below = [text for rest in lines[number + 1 :] if (text := rest.split("#")[0].strip())]
            if below and _is_model(below):
                raise SpecError(
                    f"%{call[1]} with one % reads only its own line, and would ignore "
                    f"'{below[0]}'. Write %%{call[1]}, as the first line of its cell, and name "
                    "the fit with -o."
                )
    return lines


def _is_model(lines: list[str]) -> bool:
    if iskeyword(re.split(r"\W", lines[0])[0]) and not re.match(r"(global|class)\s*:", lines[0]):
        return False
    if re.fullmatch(r"(match|case)\b.+:", lines[0]):
        return False
    rows = [line for line in lines[:4] if _GRID_ROW.fullmatch(line)]
    is_grid = len(rows) > 1 and not re.search(r"=|[(\[{]$", lines[0])
    return is_grid or bool(_MODEL.fullmatch(lines[0]))
