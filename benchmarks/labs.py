"""Run the labs' solutions for many IDs, and list every check or statement that fails.

The labs share the time equally, so Ctrl+C leaves a useful count for each.
"""

import argparse
import gc
import sys
import time
from contextlib import suppress
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from irtmagic.tutorials import SOURCE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from lab_statements import false_statements, run_lab

NOTEBOOKS = dict(enumerate(sorted(SOURCE.glob("labs/*.ipynb")), start=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", type=int, help="how many IDs: s1000, s1001, ...")
    parser.add_argument("--first", type=int, default=1000, help="the number of the first ID")
    parser.add_argument("--labs", type=int, nargs="+", choices=NOTEBOOKS, default=list(NOTEBOOKS))
    options = parser.parse_args()
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}), ast_node_interactivity="none"
    )
    gc.freeze()  # or each reset of the shell searches every imported module for garbage
    done, failed, seconds = (dict.fromkeys(options.labs, 0) for _ in range(3))
    with suppress(KeyboardInterrupt):
        while unfinished := [lab for lab in done if done[lab] < options.ids]:
            lab = min(unfinished, key=seconds.get)
            student, start = f"s{options.first + done[lab]}", time.process_time()
            false = false_statements(run_lab(shell, NOTEBOOKS[lab], student, pictures=False))
            for statement in false:
                print(f"Lab {lab}, {student}: {statement}", flush=True)
            done[lab] += 1
            failed[lab] += bool(false)
            seconds[lab] += time.process_time() - start
            if done[lab] % 50 == 0:
                print(f"Lab {lab}: {done[lab]} IDs so far", file=sys.stderr, flush=True)
    for lab in done:
        print(f"Lab {lab}: {failed[lab]} of {done[lab]} IDs fail ({seconds[lab]:.0f} CPU seconds)")
    return int(any(failed.values()))


if __name__ == "__main__":
    sys.exit(main())
