"""The widgets' scripts and styles."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
SOURCE = _PACKAGE / "static" if (_PACKAGE / "static").is_dir() else _PACKAGE.parents[1] / "widgets"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";$', re.MULTILINE)


def script(entry: str) -> str:
    """The module `entry` and those that it imports, as the single text that anywidget loads."""
    return "\n".join(_IMPORT.sub("", text) for text in _modules(entry).values())


def styles(*names: str) -> str:
    return "\n".join(_read(name) for name in ("shared.css", *names))


def _modules(name: str) -> dict[str, str]:
    text = _read(name)
    found: dict[str, str] = {}
    for imported in _IMPORT.findall(text):
        found |= _modules(imported)
    return found | {name: text}


def _read(name: str) -> str:
    return (SOURCE / name).read_text(encoding="utf-8")
