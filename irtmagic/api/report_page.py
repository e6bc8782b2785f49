"""What goes into a fit's technical report."""

import platform
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version
from itertools import batched
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import flag
from irtmagic.api.plots import DIAGNOSTICS, plot_fit
from irtmagic.atomic import replacing
from irtmagic.data.statistics import OMITTED, SELDOM, ordered_options
from irtmagic.diagnostics.context import ADAPTIVE
from irtmagic.errors import SpecError
from irtmagic.report.display import Display, Table
from irtmagic.report.estimate_tables import decimals_of
from irtmagic.report.page import REPORT, Picture, Rows, Section, page, picture
from irtmagic.report.plots import mean_and_sd
from irtmagic.threads import one_blas_thread
from irtmagic.version import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "jax", "numpyro")
MOST_ROWS = 15  # of a table by pair or by parameter
PANELS = 30  # of one figure, which then stays legible on a page
MOST_DRAWN = 4 * PANELS  # items
MOST_OPTIONS = 8  # as columns of a table
LONG_TABLE = 24  # rows, from which a narrow table stands in two columns
PAGE_OF_SUMS = 80  # rows, in those two columns

type Concerns = defaultdict[str, list[str]]  # by item: why it needs a look

# By method: the title, what a row is, and how to read the table.
PARTS = {
    "model_fit": (
        "Model fit",
        "",
        "M2 tests whether the model reproduces the items' margins, singly and in pairs. A large "
        "sample rejects any model, so read the size of the misfit too: RMSEA, with its 90% "
        "interval, and SRMSR, the typical error in a correlation. Under 0.05 each is small.",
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
        "answers are missing, with similar other answers (R_X2). RMSEA is the misfit's size. "
        "Infit and outfit are about 1 if the item fits, and higher if its answers are noisier.",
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
CAPTIONS = {
    "parallel_analysis": "The eigenvalues beside their two references",
    "local_dependence": "The excess of Q3 in each pair of items",
    "predictive_checks": "Total scores and correlations, observed and as the model expects them",
}


@one_blas_thread()
def write_report(
    fit: Diagnostics, path: Path, title: str, persons: bool, groups: Any, anchors: Any
) -> Path:
    with replacing(path, REPORT) as draft:
        text = _report(fit, title, flag("persons", persons), groups, anchors)
        draft.write_text(text, encoding="utf-8")
    return path


def _report(fit: Diagnostics, title: str, persons: bool, groups: Any, anchors: Any) -> str:
    tables: dict[str, Callable[[], pd.DataFrame]] = {name: getattr(fit, name) for name in PARTS}
    is_grouped = groups is not None or len(fit.solution.model.groups or ()) > 1
    if anchors is not None and not is_grouped:
        raise SpecError("anchors= is for the tests of DIF, which need groups= too.")
    if groups is not None or not is_grouped:
        dif = None if groups is None else fit.dif(groups, anchors)
        tables["dif"] = lambda: _required(dif)
    else:
        tables["dif"] = lambda: fit.dif(anchors=anchors)
    display, concerns = fit._display(), defaultdict[str, list[str]](list)
    sections = [
        _classical(fit, concerns),
        *_options(fit, concerns),
        _items(fit, display),
        _population(fit, display),
        *(_diagnostic(fit, name, make, concerns) for name, make in tables.items()),
        _precision(fit),
        _conversion(fit),
        _cuts(fit),
    ]
    if persons:
        sections.append(_persons(fit))
    reasons = [(why, item) for item in fit.data.items for why in concerns.get(item, ())]
    review = pd.DataFrame(reasons, columns=["finding", "items"]).groupby("finding", sort=False)
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    provenance = {"irtmagic": __version__, "Python": f"{platform.python_version()}; {libraries}"}
    provenance["Seed"] = str(fit.seed)
    return page(
        title, display, Rows(review.agg(", ".join), "Items to review"), sections, provenance
    )


def _required(dif: pd.DataFrame | None) -> pd.DataFrame:
    if dif is None:
        raise SpecError("it needs the persons' groups. Give them with groups=.")
    return dif


def _plot(fit: Diagnostics, kind: str, caption: str) -> Picture:
    return picture(plot_fit(fit, kind, None), caption)


def _panels(fit: Diagnostics, kind: str, caption: str) -> Iterator[Picture | str]:
    """A plot with a panel for each item, in figures that fit a page."""
    items = fit.data.items[:MOST_DRAWN]
    size = ceil(len(items) / ceil(len(items) / PANELS))  # as even as can be
    for some in batched(items, size, strict=False):
        yield picture(plot_fit(fit, kind, some), caption)
    if len(items) < len(fit.data.items):
        yield f"Only the first {MOST_DRAWN} items are drawn."


def _by_trait(figures: pd.Series) -> str:
    """One figure, or each trait's after its name."""
    named = (f"{value:.2f} ({trait})" for trait, value in figures.dropna().items())
    return f"{figures.iloc[0]:.2f}" if len(figures) == 1 else ", ".join(named)


def _classical(fit: Diagnostics, concerns: Concerns) -> Section:
    table = fit.data.item_statistics(fit._scales)
    alphas, flagged = pd.Series(table.attrs["alpha"]), table["flag"][table["flag"] != ""]
    for name, why in flagged.droplevel("scale").items():
        concerns[str(name)] += [] if why in concerns[str(name)] else [why]
    columns = ["key", "n", OMITTED, "mean", "item_rest", "alpha_without", "flag"]
    table = (
        table.filter(columns)
        if table[OMITTED].any()
        else table.filter(columns).drop(columns=OMITTED)
    )
    guide = (
        "The mean is of scores from 0, so for a right-or-wrong item it is the share right. "
        "item_rest is the correlation with the other items of the scale: a negative one points to "
        "a wrong key or a missed reversal. alpha_without is Cronbach's alpha without the item."
    )
    if fit.solution.weights is not None:
        guide += " These describe the sample, without its weights."
    finding = f"Cronbach's alpha: {_by_trait(alphas)}." if alphas.notna().any() else ""
    finding += f" Flagged: {len(concerns):,} of {len(fit.data.items):,} items."
    rows = Rows(table if len(alphas) > 1 else table.droplevel("scale"))
    return Section("Classical item statistics", guide, finding.strip(), bool(concerns), [rows])


def _options(fit: Diagnostics, concerns: Concerns) -> Iterator[Section]:
    """None for scores of 0 and 1, which the means describe."""
    table = fit.data.distractors(fit._scales)
    is_keyed = "key" in table
    if not is_keyed and fit.data.categories.max() == 2:
        return
    flagged = table[table["flag"] != ""]
    serious = flagged[flagged["flag"] != SELDOM]
    for item, option, why in serious["flag"].reset_index().itertuples(index=False):
        if option == OMITTED or not any("miskeyed" in known for known in concerns[item]):
            concerns[item].append(why if option == OMITTED else f"answer {option}: {why}")
    guide = (
        "Persons are ranked by their other answers. A right answer or a high category should grow "
        "more common from the low third to the high, and a distractor less so."
    )
    items = flagged.index.get_level_values("item").nunique()
    finding = f"Flagged: {len(flagged):,} answers, in {items:,} of {len(fit.data.items):,} items."
    section = Section(
        "Distractors" if is_keyed else "Categories", guide, finding, not serious.empty
    )
    if len(flagged):
        section.content.append(Rows(flagged, "Flagged answers"))
    options = list(table.index.unique("option"))
    if len(options) <= MOST_OPTIONS:
        shares = table["share"].unstack(sort=False)[ordered_options(options)]
        section.content.append(Rows(shares, "The share of persons who gave each answer"))
    caption = "The share of each answer" + (", with the key drawn heavier" if is_keyed else "")
    section.content += _panels(fit, "options", caption)
    yield section


def _items(fit: Diagnostics, display: Display) -> Section:
    model = fit.solution.model
    guide = (
        "A steep item (a large a) tells nearby persons apart well. A difficulty or a threshold is "
        "the place on the scale where an answer gives way to the next higher one."
    )
    section = Section("Item parameters", guide, _typical_item(fit))
    section.content += [table for table in display.tables if table.of_items]
    if not model.switching.all():
        caption = "Wright map: a test measures best where its items lie opposite its persons"
        section.content.append(_plot(fit, "wright", caption))
    if model.differs_by_group:
        section.content += _panels(fit, "dif", "Each group's expected scores")
    else:
        section.content += _panels(fit, "curves", "Item curves over the observed proportions")
    if fit.method == "nuts":
        section.content.append(_plot(fit, "trace", "Draws of the parameters that mix worst"))
    return section


def _typical_item(fit: Diagnostics) -> str:
    table, digits = fit.item_table(), decimals_of(fit.metric)
    places = table.filter(regex=r"^(difficulty|threshold_\d+)$").mean(axis=1).dropna()
    finding = f"The median slope is {table['a'].median():.3g}."
    if len(places):
        low, high = (f"{end:z.{digits}f}" for end in places.quantile([0.25, 0.75]))
        finding += f" Half of the items lie between {low} and {high}."
    return finding


def _population(fit: Diagnostics, display: Display) -> Section:
    model, guide = fit.solution.model, "How the traits are distributed among these persons."
    section = Section("Groups" if model.groups else "Covariates" if model.regression else "Scores")
    section.content += [table for table in display.tables if not table.of_items]
    if model.groups:
        guide += " The means and SDs in the table are free of measurement error; compare those."
        origin = "The bank's items set" if model.fixed else f"'{model.groups.names[0]}' sets"
        count = f"{len(model.groups):,} groups. " if len(model.groups) > 1 else ""
        section.finding = f"{count}{origin} the scale. "
        section.content.append(_plot(fit, "groups", "Each group's mean and SD"))
    if model.regression:
        guide += " A coefficient is the change in the trait for one unit of its covariate."
        clear = (fit.regression["lower"] > 0) | (fit.regression["upper"] < 0)
        section.finding += (
            f"Coefficients whose 95% interval excludes 0: {clear.sum()} of {len(clear)}. "
        )
    if not model.switching.all():
        if len(fit.traits) == 1 and not section.finding:
            moments = mean_and_sd(fit.scores()[fit.traits[0]], fit.solution.weights)
            mean, sd = (f"{each:z.{decimals_of(fit.metric)}f}" for each in moments)
            section.finding = f"The persons' scores have mean {mean} and SD {sd}."
        section.finding = section.finding or f"Scores on {len(fit.traits)} traits."
        caption = "The scores, which are drawn towards the mean and so vary less than the trait"
        section.content.append(_plot(fit, "persons", caption))
    section.guide, section.finding = guide, section.finding.strip()
    return section


def _diagnostic(
    fit: Diagnostics, name: str, make: Callable[[], pd.DataFrame], concerns: Concerns
) -> Section:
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
    section = Section(title, guide, attention=not flagged.empty, content=[Rows(table)])
    section.finding = f"Flagged: {len(flagged):,} of {len(judged):,} {unit}."
    if unit == "items":
        for item, why in flagged["flag"].items():
            concerns[str(item)].append(why)
    if name == "model_fit":
        row = table.iloc[0]
        verdict = row["flag"] or "is not rejected"
        section.finding = f"The model {verdict} (RMSEA {row['RMSEA']:.3f})."
    elif name == "parallel_analysis":
        section.finding = f"Retained: {table['retained'].sum()}. Fitted: {len(fit.traits)}."
    elif name == "dif":
        section.finding += f" Anchors: {len(table.attrs['anchors']):,}."
    elif name == "person_fit":
        share = (judged["p"] < 0.05).mean()
        section.content = [f"{share:.1%} have p < 0.05, where chance gives about 5%."]
    elif name in ("local_dependence", "predictive_checks", "prior_sensitivity"):
        order = -table["prior"] if name == "prior_sensitivity" else table["p"]
        clearest = table.iloc[np.argsort(order.to_numpy(), kind="stable")[:MOST_ROWS]]
        caption = f"The {MOST_ROWS} clearest cases" if len(table) > MOST_ROWS else ""
        section.content = [Rows(clearest, caption)]
    if name in CAPTIONS:
        figure = DIAGNOSTICS[name](fit, np.arange(len(fit.data.items)), table)
        section.content.append(picture(figure, CAPTIONS[name]))
    return section


def _precision(fit: Diagnostics) -> Section:
    if fit.solution.model.switching.all():
        return Section("Precision", finding="Every trait's label can switch, so none has scores.")
    table = fit.reliability()
    guide = (
        "Reliability is the share of the scores' variation that is not error, and se is a score's "
        "standard error: overall, and at five levels of the trait. Separation is the true spread "
        "in units of the error, of the persons and then of the items' difficulties."
    )
    finding = f"Reliability: {_by_trait(table['reliability'])}."
    errors = table.filter(regex="^se($|_at)")
    digits = dict.fromkeys(errors, decimals_of(fit.metric))
    caption = "The test's curves. This standard error is from the answers alone, with no prior"
    content: list[Picture | Rows | Table | str] = [
        Rows(table.drop(columns=errors.columns)),
        Rows(errors, decimals=digits),
        _plot(fit, "test", caption),
    ]
    return Section("Precision", guide, finding, bool((table["flag"] != "").any()), content)


def _conversion(fit: Diagnostics) -> Section:
    title = "Conversion of sum scores"
    try:
        table = fit.score_table()
    except SpecError as reason:
        return Section(title, finding=_sentence(reason))
    guide = (
        "For persons who answered every item: the score that goes with each sum, its standard "
        "error, and the share of the population expected to get that sum."
    )
    if "sum_of_codes" in table:
        guide += " The sum counts categories from 0, and sum_of_codes as they were coded."
        table.insert(0, "sum_of_codes", table.pop("sum_of_codes"))
    (trait,), digits = fit.traits, decimals_of(fit.metric)
    table = table.rename(columns={trait: fit.metric.label, f"{trait}_sd": "se"})
    low, high = table[fit.metric.label].iloc[[0, -1]]
    finding = f"Sums of 0 to {table.index[-1]:,} give {low:z.{digits}f} to {high:z.{digits}f}."
    section = Section(title, guide, finding)
    if not table[fit.metric.label].dropna().round(digits).is_monotonic_increasing:
        section.finding += " Some higher sums give lower scores: check the keys and reversals."
        section.attention = True
    columns, decimals = (
        2 if len(table) > LONG_TABLE else 1,
        {fit.metric.label: digits, "se": digits},
    )
    for rows in np.array_split(np.arange(len(table)), ceil(len(table) / PAGE_OF_SUMS)):
        section.content.append(Rows(table.iloc[rows], "", decimals, columns))
    return section


def _cuts(fit: Diagnostics) -> Section:
    title = "Cut scores"
    if not fit.metric.cuts:
        return Section(title, finding="None were set. Give them with cuts=.")
    try:
        table = fit.classification()
    except SpecError as reason:
        return Section(title, finding=_sentence(reason))
    guide = (
        "As shares of all persons: accuracy is being placed on the side of the cut where the true "
        "trait is, and consistency on the same side in two sittings; kappa corrects that for "
        "chance. A false positive reaches the cut undeservedly, and a false negative misses it."
    )
    finding = f"{table.attrs['accuracy']:.0%} of persons are placed at their true level."
    return Section(title, guide, finding, content=[Rows(table.rename(index="{:zg}".format))])


def _sentence(reason: SpecError) -> str:
    return str(reason)[:1].upper() + str(reason)[1:]


def _persons(fit: Diagnostics) -> Section:
    scores, fits = fit.scores(), fit.person_fit()
    scores["flag"] = scores["flag"].where(scores["flag"] != "", fits["flag"])
    place = scores.columns.get_loc("flag")
    parts = [scores.iloc[:, :place], fits[["lz", "lz_star", "p"]], scores.iloc[:, place:]]
    guide = "Scores with their 95% intervals, person fit, and the data's other columns."
    return Section("Persons", guide, content=[Rows(pd.concat(parts, axis=1))])
