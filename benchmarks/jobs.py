"""One measurement, in a process of its own: ``jobs.py TOOL JOB CASE SEED LIMIT`` prints JSON.

Imports and reading files are outside the clock for every tool. Compilation is inside it, but for
Stan's. A peer's maximum likelihood is stopped after LIMIT seconds.
"""

import json
import sys
from importlib import import_module

import cases

if __name__ == "__main__":
    tool, job, name, seed, limit = sys.argv[1:]
    case = cases.load(name)
    if tool in ("irtmagic", "0.2.0"):
        found = getattr(import_module("ours"), job)(case, int(seed))
    else:
        found = getattr(import_module("peers"), tool)(job, case, int(seed), float(limit))
    print("\n" + json.dumps({key: float(value) for key, value in found.items()}))
