"""Time irtmagic beside plain NumPyro, R's mirt and CmdStan, and print the tables of the docs.

mirt needs Rscript on PATH, and CmdStan needs cmdstanpy and the CMDSTAN variable. A tool that is
left out or fails leaves its cells empty. Run it on an idle machine.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TOOLS = ("irtmagic", "numpyro", "mirt", "cmdstan")
NAMES = {
    "one": "ECPE, one trait",
    "expert": "ECPE, expert Q",
    "global": "ECPE, expert Q and a global trait",
    "fractions": "Fractions, 8 traits",
}
ECPE = ("one", "expert", "global")
FLEXMET = {"fixed": ("Six items, fixed effects, with errors", 52), "link": ("Cubic link", 31)}
PLAN = [
    *((tool, "nuts", case) for case in NAMES for tool in ("irtmagic", "numpyro")),
    *(("irtmagic", "default", case) for case in NAMES),
    *((tool, "ml", case) for case in ECPE for tool in ("irtmagic", "mirt")),
    *((tool, job, "one") for job in ("1", "2", "diagnostics") for tool in ("irtmagic", "mirt")),
    ("irtmagic", "auto", "one"),
    ("irtmagic", "flexmet", "one"),
    *(("cmdstan", "nuts", case) for case in ECPE),
]
Results = dict[str, dict[str, float]]


def figure(value: float) -> str:
    return "" if value != value else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title: str, header: str, rows: list[list[str | float]]) -> str:
    cells = ([cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows)
    lines = [header, "|".join(["---"] + ["--:"] * header.count("|")), *map(" | ".join, cells)]
    return f"\n## {title}\n\n" + "\n".join(f"| {line} |" for line in lines)


def tables(results: Results) -> list[str]:
    def get(*key: str) -> dict[str, float]:
        return defaultdict(lambda: float("nan"), results.get(" ".join(key), {}))

    def peer(found: dict[str, float]) -> str:
        return f"{figure(found['rate'])} ({found['rhat']:.2f})" if found["rate"] > 0 else ""

    nuts, default, ml = [], [], []
    for case, name in NAMES.items():
        ours, plain, stan = (get(tool, "nuts", case) for tool in ("irtmagic", "numpyro", "cmdstan"))
        ratios = [ours["rate"] / other["rate"] for other in (plain, stan)]
        nuts.append([name, peer(ours), ours["second"], peer(plain), peer(stan), *ratios])
        own = get("irtmagic", "default", case)
        verdict = "yes" if own["converged"] == 1 else "no"
        default.append([name, own["seconds"], verdict, own["criteria"], own["gigabytes"]])
    models = [(NAMES[case], "ml", case) for case in ECPE]
    for name, job, case in models + [(f"ECPE, FMP, k = {k}", k, "one") for k in ("1", "2", "auto")]:
        ours, mirt = get("irtmagic", job, case), get("mirt", job, case)
        times = [ours["seconds"], ours["second"], mirt["seconds"]]
        fits = [f"{each['log_likelihood']:.1f}".replace("nan", "") for each in (ours, mirt)]
        ml.append([name, *times, times[2] / times[0], times[2] / times[1], ours["errors"], *fits])
    ours, mirt = (get(tool, "diagnostics", "one") for tool in ("irtmagic", "mirt"))
    diagnostics = [[f"`{name}`", ours[name], mirt[name], mirt[name] / ours[name]] for name in ours]
    ours = get("irtmagic", "flexmet", "one")
    flexmet = [
        [name, ours[job], known, known / ours[job]] for job, (name, known) in FLEXMET.items()
    ]
    return [
        table(
            "NUTS",
            "model | irtmagic | second fit | plain NumPyro | CmdStan | × NumPyro | × CmdStan",
            nuts,
        ),
        table("Default fits", "model | seconds | converged | criteria, s | peak GB", default),
        table(
            "Maximum likelihood",
            "model | first, s | second, s | mirt, s | × first | × second | errors, s "
            "| log-likelihood | mirt's",
            ml,
        ),
        table("Diagnostics", "method | irtmagic, s | mirt, s | ×", diagnostics),
        table("flexmet's cases", "case | irtmagic, s | flexmet, s | ×", flexmet),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="*", choices=TOOLS, default=TOOLS)
    parser.add_argument("--results", type=Path, help="a JSON file to add the measurements to")
    options = parser.parse_args()
    saved = options.results
    results: Results = json.loads(saved.read_text()) if saved and saved.exists() else {}
    for step in (step for step in PLAN if step[0] in options.tools):
        command = [sys.executable, str(Path(__file__).with_name("jobs.py")), *step]
        done = subprocess.run(command, capture_output=True, text=True)
        last = (done.stderr if done.returncode else done.stdout).splitlines()[-1:]
        print(*step, *last, file=sys.stderr, flush=True)
        if not done.returncode:
            results[" ".join(step)] = json.loads(last[0])
        if saved:
            saved.write_text(json.dumps(results, indent=1))
    print(*tables(results), sep="\n")


if __name__ == "__main__":
    main()
