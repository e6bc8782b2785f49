"""The records of a metric, which a scaled fit has too, and of a bank: one file to score from."""

from dataclasses import asdict, replace

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.metric import THETA, Composition, Metric, NormGroup
from irtmagic.scoring.calibration import Calibration
from irtmagic.scoring.known_items import EVERY_DRAW, known_items
from irtmagic.storage.records import Record, data_from, estimates_from, estimates_record

BANK_FORMAT = "irtmagic bank"
BASES = {"power": Polynomial, "chebyshev": Chebyshev}


def metric_record(metric: Metric) -> Record:
    def steps(chain: Composition) -> list[Record]:
        return [
            {"basis": next(name for name, kind in BASES.items() if isinstance(step, kind))}
            | {name: getattr(step, name).tolist() for name in ("coef", "domain", "window")}
            for step in chain.steps
        ]

    mean, sd, source, is_known, parts = metric.population
    population: Record = {"mean": mean, "sd": sd, "is_known": is_known, "parts": parts}
    if source is not None:
        population["source"] = estimates_record(source)
    return {
        "to_items": steps(metric.to_items),
        "to_normal": steps(metric.to_normal),
        "label": metric.label,
        "limits": [limit if np.isfinite(limit) else None for limit in metric.limits],
        "population": population,
        "cuts": metric.cuts,
        "levels": metric.levels,
    }


def metric_from(record: Record | None) -> Metric:
    """The metric of a `metric_record`; theta itself, for a file from before there was one."""
    if record is None:
        return THETA

    def chain(steps: list[Record]) -> Composition:
        return Composition(
            tuple(BASES[own["basis"]](own["coef"], own["domain"], own["window"]) for own in steps)
        )

    population = dict(record["population"])
    population["parts"] = tuple(map(tuple, population.get("parts", ())))
    if source := population.get("source"):
        population["source"] = estimates_from(source)
    low, high = record["limits"]
    return Metric(
        chain(record["to_items"]),
        chain(record["to_normal"]),
        record["label"],
        (-np.inf if low is None else low, np.inf if high is None else high),
        NormGroup(**population),
        tuple(record["cuts"]),
        tuple(record["levels"]),
    )


def bank_record(calibration: Calibration) -> Record:
    """Step x has the logit ``weights[x] * m(theta) + xi[x]``; arrays are (draw, item, column)."""
    model, (items, _) = calibration.estimates.model, calibration.estimates.draws(EVERY_DRAW)
    return {
        "names": model.spec.items,
        "item_types": asdict(model.types),
        "xi": np.where(model.types.steps, -items.thresholds, np.nan),
        "coefficients": items.coefficients,
        "asymptotes": items.asymptotes,
        "weights": items.weights,
        "scoring_draws": calibration.scoring_draws,
        "coding": calibration.coding,
        "metric": metric_record(calibration.metric),
    }


def bank_from(record: Record) -> Calibration:
    types = ItemTypes(**{name: tuple(each) for name, each in record["item_types"].items()})
    xi, coding = record["xi"], record["coding"]
    items = Items(np.ones_like(xi[..., :1]), np.nan_to_num(-xi, nan=UNUSED), record["coefficients"])
    items = replace(items, asymptotes=record["asymptotes"], weights=record["weights"])
    estimates, data = known_items(record["names"], types, items), data_from(record)
    if (data.items, tuple(data.categories)) != (estimates.model.spec.items, types.categories):
        raise ValueError("its coding does not belong to its items")
    return Calibration(estimates, coding, metric_from(record["metric"]), record["scoring_draws"])
