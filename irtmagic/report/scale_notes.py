"""What a display says of a scale, its population and the coding of answers."""

import numpy as np

from irtmagic.data import Coding
from irtmagic.model.metric import Metric
from irtmagic.scoring.distributions import Population


def scale_note(metric: Metric) -> str:
    """The metric and its cuts; nothing, for theta without cuts."""
    parts = []
    if metric.label != "θ":
        formula = ""
        if metric.to_normal.steps and metric.to_normal.degree == 1:
            mean, above = metric.to_normal.inverse(np.array([0.0, 1.0]))
            formula = f" = {mean:z.6g} + {above - mean:.6g}·θ"
        parts.append(f"Metric: {metric.label}{formula}.")
    if metric.levels[:1] == (0,):
        parts.append(f"Cuts: {', '.join(f'{cut:z.4g}' for cut in metric.cuts)}.")
    elif metric.cuts:
        levels = zip(metric.levels[1:], metric.cuts, strict=True)
        steps = [f"{metric.levels[0]}", *(f"{level} from {cut:z.4g}" for level, cut in levels)]
        parts.append(f"Levels: {', '.join(steps)}.")
    return " ".join(parts)


def population_note(metric: Metric) -> str:
    """A bank's default prior, unless it is the standard normal."""
    population = metric.population
    if not population.is_known:
        return "Its table does not give the population: see with_population."
    if not metric.to_normal.steps and population[:3] == (0, 1, None):
        return ""
    low, middle, high = Population(metric).ppf([0.025, 0.5, 0.975]).clip(*metric.limits)
    return (
        f"The default prior has median {middle:z.4g}, and 95% of it lies from {low:z.4g} to "
        f"{high:z.4g}."
    )


def coding_note(coding: Coding) -> str:
    """How a bank reads answers, unless they are 0..C-1."""
    items = [item for item in coding["items"].values() if not item["dropped"]]
    if any(item["key"] for item in items):
        return f"Answers are scored by the key, with blanks as {coding['omitted']}."
    if any(item.get("origin") == "assumed" and len(item["labels"]) > 2 for item in items):
        return "Its table does not give the answers' codes: see with_codes."
    codes = dict.fromkeys(tuple(item["labels"]) for item in items)
    if all(own == (*range(len(own)),) for own in codes):
        return ""
    longest = max(codes, key=len)
    listed = ", ".join(map(str, longest))
    return f"Answers are coded {listed}{'' if len(codes) == 1 else ', or as each item has them'}."
