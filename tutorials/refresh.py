"""Run the tutorials in a real kernel, and store their outputs.

python tutorials/refresh.py              # all of them
python tutorials/refresh.py 01 linking   # those whose names contain these words
python tutorials/refresh.py --check      # run them, and write nothing
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

FOLDER = Path(__file__).resolve().parent
LARGEST_FILE = 1_000_000
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
PEAK_MEMORY = "import resource; resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"  # kB on Linux
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook: NotebookNode, folder: str) -> float:
    """Fill in the outputs, and return the kernel's peak memory in MB."""
    notebook.cells.append(nbformat.v4.new_code_cell(PEAK_MEMORY))
    client = NotebookClient(notebook, kernel_name="python3", timeout=900, record_timing=False)
    client.execute(cwd=folder)
    return int(notebook.cells.pop().outputs[0].data["text/plain"]) / 1024


def lasting(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """The outputs without progress bars, and without widgets, which need a live kernel."""
    kept: list[NotebookNode] = []
    for output in outputs:
        if kept and "name" in output and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
        elif WIDGET not in output.get("data", {}):  # each of ours is followed by a plain stand-in
            kept.append(output)
    for output in kept:
        if "text" in output:
            output.text = re.sub(r"[^\n]*\r", "", output.text)
    return [output for output in kept if output.get("text") != ""]


def refreshed(path: Path) -> tuple[str, float]:
    """The notebook's text with new outputs, and its peak memory."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:  # whatever a notebook saves is thrown away
        memory = execute(notebook, folder)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = lasting(cell.outputs)
    text = nbformat.writes(notebook) + "\n"
    text = re.sub(r"/[\w/.-]*/ipykernel_\d+/\d+\.py", "cell", text)  # where a warning points
    for place in folder, sys.prefix, FOLDER.parent:
        text = text.replace(f"{place}/", "")
    return text, memory


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="parts of the notebooks' names")
    parser.add_argument("--check", action="store_true", help="leave the files as they are")
    options = parser.parse_args()
    paths = set()
    for name in options.names or [""]:
        found = {path for path in FOLDER.glob("*.ipynb") if Path(name).stem in path.stem}
        paths |= found or parser.error(f"no tutorial has '{name}' in its name")
    failed = False
    for path in sorted(paths):
        start = time.perf_counter()
        try:
            text, memory = refreshed(path)
        except CellExecutionError as error:
            print(f"{path.name} failed:\n{error}", flush=True)
            failed = True
            continue
        seconds, size = time.perf_counter() - start, len(text.encode())
        print(f"{path.name:36}{seconds:5.0f} s{memory:7.0f} MB{size / 1000:6.0f} kB", flush=True)
        if size >= LARGEST_FILE:
            print(f"{path.name} has passed 1 MB. Draw fewer or smaller figures.")
            failed = True
        elif not options.check:
            path.write_text(text, encoding="utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
