"""The measurements as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterator
from math import nan

import cases
import numpy as np

Results = dict[str, dict[str, float]]
Row = list[str | float]
NAMES = {
    "one": "ECPE, one trait",
    "expert": "ECPE, expert Q",
    "correlated": "ECPE, expert Q, correlated",
    "global": "ECPE, expert Q and a global trait",
    "fractions": "Fractions, 8 traits",
    "bfi": "bfi, 5 traits",
}
FLEXMET = {"fixed": ("Six items, fixed effects, with errors", 52), "link": ("Cubic link", 31)}


def name(case: str) -> str:
    if case in NAMES:
        return NAMES[case]
    persons, items, traits, categories, missing = map(int, case.split("x"))
    extras = {f"{traits} traits": traits > 1, "ordered": categories > 2, "sparse": missing}
    return ", ".join([f"{persons:,} × {items}", *filter(extras.get, extras)])


def figure(value: float) -> str:
    return "" if value != value else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title: str, header: str, rows: list[Row]) -> str:
    cells = ([cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows)
    lines = [header, "|".join(["---"] + ["--:"] * header.count("|")), *map(" | ".join, cells)]
    return f"\n## {title}\n\n" + "\n".join(f"| {line} |" for line in lines)


class Figures:
    def __init__(self, results: Results) -> None:
        self.results = results

    def __call__(self, tool: str, job: str, case: str, seed: int = 0) -> dict[str, float]:
        return defaultdict(lambda: nan, self.results.get(f"{tool} {job} {case} {seed}", {}))

    def mean(self, tool: str, figure: str, *names: str, job: str = "nuts") -> float:
        """The geometric mean of a figure of NUTS over these cases and their seeds."""
        seeded = {*cases.ECPE, *cases.SINCE_RELEASE}
        runs = [(c, seed) for c in names for seed in (cases.SEEDS if c in seeded else [0])]
        return float(np.exp(np.mean([np.log(self(tool, job, *run)[figure]) for run in runs])))


def _over(peer: dict[str, float], ours: float = 1) -> str:
    return "> " * (peer["stopped"] == 1) + figure(peer["seconds"] / ours)


def _nuts(get: Figures, label: str, *names: str) -> Row:
    ours, plain = (
        [get.mean(t, f, *names) for f in ("rate", "second")] for t in ("irtmagic", "numpyro")
    )
    stan = get.mean("cmdstan", "rate", *names)
    return [label, *ours, plain[0], stan, ours[0] / plain[0], ours[1] / plain[1], ours[0] / stan]


def _ml(get: Figures, label: str, job: str, case: str) -> Row:
    def fastest(*peers: dict[str, float]) -> dict[str, float]:
        return min(peers, key=lambda peer: np.nan_to_num(peer["seconds"], nan=np.inf))

    ours, python = get("irtmagic", job, case), get("pymirt", job, case)
    r = fastest(get("mirt", job, case), get("mirt", "mhrm", case))
    # A peer that was stopped when the other had finished is the slower.
    best = fastest(r, python) if python["stopped"] != 1 or r["seconds"] != r["seconds"] else r
    gain = f"{ours['log_likelihood'] - best['log_likelihood']:z.1f}".replace("nan", "")
    times = [ours["seconds"], ours["second"], ours["errors"]]
    label += " (not converged)" * (ours["converged"] == 0)
    return [label, *times, _over(r), _over(python), _over(best, ours["second"]), gain]


def tables(results: Results) -> Iterator[str]:
    get, shapes = Figures(results), [shape.name for shape in cases.SHAPES]
    rows = [_nuts(get, name(case), case) for case in (*cases.ECPE, *cases.SAMPLED)]
    rows.insert(3, _nuts(get, "**ECPE, the three together**", *cases.ECPE))
    header = "model | first fit | second | plain NumPyro | CmdStan | × NumPyro | second | × CmdStan"
    yield table("NUTS", header, rows)

    rows = []
    for case in cases.SINCE_RELEASE:
        ours, old = (get.mean(t, "seconds", case, job="converged") for t in ("irtmagic", "0.2.0"))
        rows.append([name(case), ours, old, old / ours])
    yield table("Converged fits", "model | seconds | 0.2.0 | ×", rows)

    rows = []
    for case in *cases.ECPE, "fractions":
        own = get("irtmagic", "default", case)
        verdict = "yes" if own["converged"] == 1 else "no"
        rows.append([name(case), own["seconds"], verdict, own["criteria"], own["gigabytes"]])
    yield table("Default fits", "model | seconds | converged | criteria, s | peak GB", rows)

    rows = [_ml(get, name(case), "ml", case) for case in cases.ECPE]
    rows += [
        _ml(get, f"ECPE, FMP, k = {job.lstrip('k')}", job, "one") for job in ("k1", "k2", "auto")
    ]
    rows += [_ml(get, name(case), "ml", case) for case in shapes]
    header = "model | first | second | errors | R mirt | PyPI mirt | × | gain in log-likelihood"
    yield table("Maximum likelihood", header, rows)

    ours, r = (get(tool, "scores", cases.MILLION) for tool in ("irtmagic", "mirt"))
    label = f"{name(cases.MILLION)}: ML fit and scores, in {ours['gigabytes']:.1f} GB"
    rows = [[label, ours["seconds"], _over(r), _over(r, ours["seconds"])]]
    ours, r = (get(tool, "diagnostics", "one") for tool in ("irtmagic", "mirt"))
    rows += [[f"`{method}`", ours[method], r[method], r[method] / ours[method]] for method in ours]
    ours = get("irtmagic", "flexmet", "one")
    rows += [
        [label, ours[job], known, known / ours[job]] for job, (label, known) in FLEXMET.items()
    ]
    yield table("Other work", "work | irtmagic, s | R, s | ×", rows)

    runs = {case: get("irtmagic", "notebook", case) for case in shapes}
    rows = [
        [name(c), *(run[f] for f in ("first", "second", "fmp", "edit"))] for c, run in runs.items()
    ]
    yield table("In a notebook", "data | `%qmatrix`, first | second | `%fmp --k 1` | an edit", rows)

    small, large = (get("irtmagic", "growth", case) for case in cases.GROWING)
    steps = [step for step in small if not step.endswith("GB")]
    rows = [
        [s, small[s], large[s], large[s] / small[s], small[f"{s} GB"], large[f"{s} GB"]]
        for s in steps
    ]
    yield table(
        "Growth", "step | 100,000, s | 1,000,000, s | ratio | 100,000, GB | 1,000,000, GB", rows
    )

    used = get("irtmagic", "refits", "expert")
    kinds = {"editor": "in the editor", "nuts": "then by NUTS"}
    rows = [
        [label, *(used[f"{kind} {n}"] for n in (1, 40, 70, 100))] for kind, label in kinds.items()
    ]
    yield table("Refits", "MB after refit | 1 | 40 | 70 | 100", rows)
    yield table(
        "Everyday",
        "step | seconds",
        [[f"`{n}`", s] for n, s in get("irtmagic", "everyday", cases.FILE).items()],
    )
