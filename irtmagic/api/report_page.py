"""What goes into a fit's report."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import flag
from irtmagic.api.plots import DIAGNOSTICS, plot_fit
from irtmagic.atomic import replacing
from irtmagic.diagnostics.context import ADAPTIVE
from irtmagic.errors import SpecError
from irtmagic.model.model import FMP
from irtmagic.report.figures import MOST_PANELS
from irtmagic.report.page import REPORT, Section, page, picture
from irtmagic.threads import one_blas_thread
from irtmagic.version import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "jax", "numpyro")
MOST_ROWS = 15  # of a table by pair or by parameter

# By method: the title, what a row is, and how to read the table.
PARTS = {
    "model_fit": (
        "Model fit",
        "",
        "M2 tests whether the model reproduces the items' margins, singly and in pairs. A large "
        "sample rejects any model, so read the size of the misfit too: RMSEA, with its 90% "
        "interval, and SRMSR, the typical error in a correlation. Under 0.05 each is small.",
    ),
    "reliability": (
        "Reliability",
        "traits",
        "The share of the scores' variation that is not error, with the standard error of a score "
        "overall and at five levels of the trait.",
    ),
    "parallel_analysis": (
        "Dimensions",
        "components",
        "Parallel analysis retains a component while its eigenvalue is above chance and, beyond "
        "the fitted traits, above what the model itself produces.",
    ),
    "item_fit": (
        "Item fit",
        "items",
        "Observed against expected answers among persons with the same total score (S_X2) or, if "
        "answers are missing, with similar other answers (R_X2). RMSEA is the misfit's size.",
    ),
    "local_dependence": (
        "Local dependence",
        "pairs of items",
        "Q3 is the correlation of two items once the traits are taken out, and is a little "
        "negative under a true model. The excess is free of that bias, so the flags and the "
        "map's colours follow it.",
    ),
    "predictive_checks": (
        "Predictive checks",
        "checks",
        "The data against 200 replicates drawn from the fitted model, of which 95% lie between "
        "lower and upper.",
    ),
    "person_fit": (
        "Person fit",
        "persons",
        "lz* measures how likely a person's answers are at their own trait level.",
    ),
    "dif": (
        "Differential item functioning",
        "items",
        "Whether an item has another curve in some group, among persons with the same "
        "traits. The anchors put the groups on one scale, and each is tested against the others. "
        "The sizes are the signed and unsigned gaps in expected score or, for other groups than "
        "the fit's, the gain in R² and the gap in log-odds.",
    ),
    "prior_sensitivity": (
        "Prior sensitivity",
        "parameters",
        "How much each estimate moves when the prior or the likelihood is given more weight; from "
        "0.05 it matters. The shift, in posterior SDs, is for a prior that counts twice. "
        "Default priors that follow the data pool the items on purpose, and raise no flag.",
    ),
}


@one_blas_thread()
def write_report(fit: Diagnostics, path: Path, persons: bool, groups: Any, anchors: Any) -> Path:
    with replacing(path, REPORT) as draft:
        draft.write_text(_report(fit, flag("persons", persons), groups, anchors), encoding="utf-8")
    return path


def _report(fit: Diagnostics, persons: bool, groups: Any, anchors: Any) -> str:
    tables: dict[str, Callable[[], pd.DataFrame]] = {name: getattr(fit, name) for name in PARTS}
    is_grouped = groups is not None or fit.solution.model.groups
    if anchors is not None and not is_grouped:
        raise SpecError("anchors= is for the tests of DIF, which need groups= too.")
    if groups is not None or not is_grouped:
        dif = None if groups is None else fit.dif(groups, anchors)
        tables["dif"] = lambda: _required(dif)
    else:
        tables["dif"] = lambda: fit.dif(anchors=anchors)
    sections = [_estimates(fit), *(_diagnostic(fit, name, make) for name, make in tables.items())]
    if persons:
        sections.append(_persons(fit))
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    provenance = {"irtmagic": __version__, "Python": f"{platform.python_version()}; {libraries}"}
    return page(fit._display(), sections, provenance | {"Seed": str(fit.seed)})


def _required(dif: pd.DataFrame | None) -> pd.DataFrame:
    if dif is None:
        raise SpecError("it needs the persons' groups. Give them with groups=.")
    return dif


def _estimates(fit: Diagnostics) -> Section:
    section, items = Section("Plots of the estimates"), fit.data.items
    kinds: dict[str, str] = {}
    differs = fit.solution.model.differs_by_group
    if fit.solution.model.groups:
        kinds["groups"] = "Each group's mean and SD"
    if fit.solution.model.notation != FMP and not differs:
        kinds |= {"discrimination": "Discrimination by item", "difficulty": "Difficulty by item"}
    if not fit.solution.model.switching.all():
        kinds["persons"] = "The distribution of the scores"
    if fit.method == "nuts":
        kinds["trace"] = "Traces of the parameters that mix worst"
    section.pictures = [picture(plot_fit(fit, kind, None), text) for kind, text in kinds.items()]
    curves = plot_fit(fit, "dif" if differs else "curves", items[:MOST_PANELS])
    caption = "Item curves " + ("by group" if differs else "over the observed proportions")
    section.pictures.append(picture(curves, caption))
    if len(items) > MOST_PANELS:
        section.remarks.append(f"The curves are those of the first {MOST_PANELS} items.")
    return section


def _diagnostic(fit: Diagnostics, name: str, make: Callable[[], pd.DataFrame]) -> Section:
    title, unit, guide = PARTS[name]
    try:
        table = make()
    except SpecError as reason:
        return Section(title, finding=f"Not available: {reason}")
    # A row that could not be tested says so in its flag, but is no finding.
    judged = table.dropna(subset="p") if "p" in table else table
    if len(table) and (table["flag"] == ADAPTIVE).all():
        return Section(title, finding=f"{ADAPTIVE.capitalize()}, as in an adaptive test.")
    if judged.empty:
        return Section(title, finding="Not available: there are too few items or persons to test.")
    flagged = judged[judged["flag"] != ""]
    section = Section(title, guide, attention=not flagged.empty, table=table)
    section.finding = f"Flagged: {len(flagged):,} of {len(judged):,} {unit}."
    if name == "model_fit":
        row = table.iloc[0]
        verdict = row["flag"] or "is not rejected"
        section.finding = f"The model {verdict} (RMSEA {row['RMSEA']:.3f})."
    elif name == "parallel_analysis":
        section.finding = f"Retained: {table['retained'].sum()}. Fitted: {len(fit.traits)}."
    elif name == "dif":
        section.finding += f" Anchors: {len(table.attrs['anchors']):,}."
    elif name == "person_fit":
        section.table, share = None, (judged["p"] < 0.05).mean()
        section.remarks.append(f"{share:.1%} have p < 0.05, where chance gives about 5%.")
    elif name in ("local_dependence", "predictive_checks", "prior_sensitivity"):
        order = -table["prior"] if name == "prior_sensitivity" else table["p"]
        section.table = table.iloc[np.argsort(order.to_numpy(), kind="stable")[:MOST_ROWS]]
        if len(table) > MOST_ROWS:
            section.remarks.append(f"The {MOST_ROWS} clearest cases; .{name}() has them all.")
    plot = DIAGNOSTICS.get(name)
    if plot and not (name == "reliability" and fit.solution.model.switching.all()):
        section.pictures.append(picture(plot(fit, np.arange(len(fit.data.items)), table), title))
    return section


def _persons(fit: Diagnostics) -> Section:
    scores, fits = fit.scores(), fit.person_fit()
    scores["flag"] = scores["flag"].where(scores["flag"] != "", fits["flag"])
    place = scores.columns.get_loc("flag")
    parts = [scores.iloc[:, :place], fits[["lz", "lz_star", "p"]], scores.iloc[:, place:]]
    guide = "Scores with their 95% intervals, person fit, and the data's other columns."
    return Section("Persons", guide, table=pd.concat(parts, axis=1))
