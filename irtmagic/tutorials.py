"""Handing out the tutorial notebooks and the classroom labs."""

import re
from pathlib import Path

import nbformat

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
SOURCE = (
    _PACKAGE / "_tutorials" if (_PACKAGE / "_tutorials").is_dir() else _PACKAGE.parent / "tutorials"
)
# nbgrader's markers. Installing nbgrader itself would add its menus to every user's JupyterLab.
_SOLUTION = re.compile(r"### BEGIN SOLUTION\n.*?### END SOLUTION", re.DOTALL)


def copy_tutorials(folder: Path, solutions: bool = False) -> list[Path]:
    """Copy the notebooks that `folder` lacks; return those that it has in another version.

    Student copies of the labs go to ``labs``, and with `solutions` their sources to ``solutions``.
    """
    copies = {folder / source.name: source.read_bytes() for source in SOURCE.glob("*.ipynb")}
    for source in SOURCE.glob("labs/*.ipynb"):
        copies[folder / "labs" / source.name] = _student_copy(source)
        if solutions:
            copies[folder / "solutions" / source.name] = source.read_bytes()
    kept = []
    for target, content in sorted(copies.items()):
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        elif target.read_bytes() != content:
            kept.append(target)
    return kept


def _student_copy(source: Path) -> bytes:
    notebook = nbformat.read(source, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = _SOLUTION.sub("", cell.source).rstrip()
        elif cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = "YOUR ANSWER HERE"
    return f"{nbformat.writes(notebook)}\n".encode()
