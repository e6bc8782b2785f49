"""The ``irtmagic`` command: copy the tutorials, and open them in JupyterLab."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from irtmagic.tutorials import copy_tutorials

FIRST_NOTEBOOK = "01-quick-start.ipynb"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="irtmagic", description="Item response theory tutorials.")
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab",
        help="copy the tutorials and open JupyterLab on them",
        epilog="Other options, such as --no-browser or --port=8890, go to JupyterLab.",
    )
    lab.add_argument("folder", nargs="?", default="irtmagic-tutorials", metavar="DIR", type=Path)
    commands.add_parser("tutorials", help="only copy them").add_argument(
        "folder", metavar="DIR", type=Path
    )
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        kept = copy_tutorials(options.folder)
    except OSError as error:
        parser.exit(1, f"irtmagic: cannot copy the tutorials to {options.folder}: {error}\n")
    print(f"The tutorials are in {options.folder}")
    for path in kept:
        print(f"Kept your own {path}")
    if options.command != "lab":
        return 0
    command = [sys.executable, "-m", "jupyterlab", FIRST_NOTEBOOK, *others]
    with subprocess.Popen(command, cwd=options.folder) as server:
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:  # the server has it too, and asks whether to shut down
                continue
