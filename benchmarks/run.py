"""Time irtmagic beside its peers, and print the tables of docs/benchmarks.md.

mirt needs Rscript on PATH, pymirt the package mirt, and CmdStan needs cmdstanpy and the CMDSTAN
variable. A tool that is left out or fails leaves its cells empty. Run it on an idle machine.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cases
from tables import Results, tables

TOOLS = ("irtmagic", "0.2.0", "numpyro", "mirt", "pymirt", "cmdstan")
RELEASE = "a0f6e84"  # the commit of 0.2.0
Step = tuple[str, str, str, int]  # tool, job, case and seed


def plan() -> Iterator[Step]:
    for case in *cases.ECPE, *(shape.name for shape in cases.SHAPES):
        yield from ((tool, "ml", case, 0) for tool in ("irtmagic", "mirt", "pymirt"))
        if case[0].isdigit() and int(case.split("x")[2]) > 3:
            yield "mirt", "mhrm", case, 0
    yield from ((tool, "scores", cases.MILLION, 0) for tool in ("irtmagic", "mirt"))
    for job in "k1", "k2", "diagnostics":
        yield from ((tool, job, "one", 0) for tool in ("irtmagic", "mirt"))
    yield from (("irtmagic", job, "one", 0) for job in ("auto", "flexmet"))
    for seed in cases.SEEDS:
        for case in cases.ECPE:
            yield from ((tool, "nuts", case, seed) for tool in ("irtmagic", "numpyro", "cmdstan"))
        for case in cases.SINCE_RELEASE:
            yield from ((tool, "converged", case, seed) for tool in ("irtmagic", "0.2.0"))
    yield from (("irtmagic", "default", case, 0) for case in (*cases.ECPE, "fractions"))
    for case in cases.SAMPLED:
        yield from ((tool, "nuts", case, 0) for tool in ("irtmagic", "numpyro"))
    yield from (("irtmagic", "growth", case, 0) for case in cases.GROWING)
    yield "irtmagic", "refits", "expert", 0
    yield "irtmagic", "everyday", cases.FILE, 0
    yield from (("irtmagic", "notebook", shape.name, 0) for shape in cases.SHAPES)


def patience(results: Results, step: Step) -> float:
    """Seconds that a peer's ML may take: 50 times ours, and no more than a faster peer needs."""
    _, job, case, _ = step
    job = job.replace("mhrm", "ml")
    ours = results.get(f"irtmagic {job} {case} 0", {}).get("second", 1)
    limit = 150 if case in cases.ECPE else min(max(50 * ours, 10), 150)
    known = results.get(f"mirt {job} {case} 0", {}).get("seconds", limit)
    return round(min(limit, max(known, 10)))


def measure(step: Step, limit: float) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, Path(__file__).with_name("jobs.py"), *map(str, (*step, limit))]
    with TemporaryDirectory() as folder:
        if step[0] == "0.2.0":
            source = subprocess.check_output(["git", "archive", RELEASE], cwd=cases.ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        environment = os.environ | {"PYTHONPATH": folder if step[0] == "0.2.0" else str(cases.ROOT)}
        return subprocess.run(command, capture_output=True, text=True, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="*", choices=TOOLS, default=TOOLS)
    parser.add_argument("--results", type=Path, help="a JSON file: a run adds what it lacks")
    parser.add_argument("--only", default="", help="a regular expression, such as 'nuts expert'")
    options = parser.parse_args()
    saved = options.results
    results: Results = json.loads(saved.read_text()) if saved and saved.exists() else {}
    for step in plan():
        key, limit = " ".join(map(str, step)), patience(results, step)
        if step[0] not in options.tools or key in results or not re.search(options.only, key):
            continue
        done = measure(step, limit)
        last = (done.stderr if done.returncode else done.stdout).splitlines()[-1:]
        print(key, *last, file=sys.stderr, flush=True)
        if done.returncode == -signal.SIGALRM:
            results[key] = {"seconds": limit, "stopped": True}
        elif not done.returncode:
            results[key] = json.loads(last[0])
        if saved:
            saved.write_text(json.dumps(results, indent=1))
    print(*tables(results), sep="\n")


if __name__ == "__main__":
    main()
