"""A CSV has no types, so text that a spreadsheet would run gets the apostrophe that marks text."""

import re
from typing import Any

_FORMULA = r"'*\s*[=+\-@]"  # text with apostrophes of its own gets one more, so it can be restored
_NUMBER = r"[+-]?[\d.]+$"


def escaped(cell: Any) -> Any:
    runs = isinstance(cell, str) and re.match(f"(?!{_NUMBER}){_FORMULA}", cell)
    return f"'{cell}" if runs else cell


def restored(cell: str) -> str:
    return re.sub(f"^'(?={_FORMULA})", "", cell)
