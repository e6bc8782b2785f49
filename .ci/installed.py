"""python installed.py DIR: check an installed irtmagic, and run the quick start copied to DIR."""

import sys
from importlib.metadata import files
from pathlib import Path

import nbformat
from nbclient import NotebookClient

CHECKOUT = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix).resolve()
IS_THIS_COPY = f"""
import pathlib, irtmagic
assert pathlib.Path(irtmagic.__file__).resolve().is_relative_to({str(PREFIX)!r}), irtmagic.__file__
irtmagic.CurveExplorer()  # reads the widgets' scripts and styles
"""


def names(folder: Path, pattern: str) -> set[Path]:
    return {path.relative_to(folder) for path in folder.glob(pattern)}


lessons = Path(sys.argv[1])
top_level = {file.parts[0] for file in files("irtmagic") if ".dist-info" not in file.parts[0]}
assert top_level == {"irtmagic", ".."}, top_level  # ".." leads to bin/, etc/ and share/
for pattern in "*.ipynb", "labs/*.ipynb":
    assert names(lessons, pattern) == names(CHECKOUT / "tutorials", pattern)
assert (PREFIX / "etc/jupyter/jupyter_server_config.d/irtmagic.json").exists()
assert names(PREFIX / "share/jupyter/labextensions/irtmagic", "**/*") == names(
    CHECKOUT / "widgets/labextension/prebuilt", "**/*"
)

notebook = nbformat.read(lessons / "01-quick-start.ipynb", as_version=4)
notebook.cells.append(nbformat.v4.new_code_cell(IS_THIS_COPY))
NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=lessons)
print("The quick start ran on the installed copy.")
