"""The ``irtmagic`` command: copy the tutorials, and open them in JupyterLab."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from irtmagic import __version__
from irtmagic.tutorials import copy_tutorials

FIRST_NOTEBOOK = "01-quick-start.ipynb"
WITH_VALUES = ("port", "ip", "browser")  # known here, or "--port 8890" would name a folder 8890


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="irtmagic", description="Item response theory tutorials.")
    parser.add_argument("--version", action="version", version=f"irtmagic {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab",
        help="copy the tutorials and open JupyterLab on them",
        epilog="Other options, such as --no-browser or --port=8890, go to JupyterLab.",
        allow_abbrev=False,
    )
    for name in WITH_VALUES:
        lab.add_argument(f"--{name}", help=argparse.SUPPRESS)
    lab.add_argument("folder", nargs="?", default="irtmagic-tutorials", metavar="DIR", type=Path)
    lab.set_defaults(solutions=False)
    copy = commands.add_parser("tutorials", help="only copy them")
    copy.add_argument("folder", metavar="DIR", type=Path)
    copy.add_argument(
        "--solutions", action="store_true", help="also put the labs' solutions in DIR/solutions"
    )
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        kept = copy_tutorials(options.folder, options.solutions)
    except OSError as error:
        parser.exit(1, f"irtmagic: cannot copy the tutorials to {options.folder}: {error}\n")
    print(f"The tutorials are in {options.folder}, and the labs in {options.folder / 'labs'}")
    if options.solutions:
        print(f"The labs' solutions are in {options.folder / 'solutions'}")
    for path in kept:
        print(f"Kept your own {path}")
    if options.command == "lab":
        given = [f"--{name}={value}" for name in WITH_VALUES if (value := getattr(options, name))]
        _open_lab(options.folder, given + others)
    return 0


def _open_lab(folder: Path, arguments: list[str]) -> None:
    from jupyterlab.labapp import LabApp  # slow, and only this command needs it

    os.chdir(folder)
    # As the default URL, the notebook is also in the link that --no-browser prints.
    # In a container the only user is often root.
    first = f"--LabApp.default_url=/lab/tree/{FIRST_NOTEBOOK}"
    LabApp.launch_instance([first, "--allow-root", *arguments])
