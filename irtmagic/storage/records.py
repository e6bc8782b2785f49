"""The parts of a fit as records: dicts and lists of JSON values, arrays and DataFrames.

These are what a saved fit holds. Parameters are whole arrays by name, on their natural scale, so
the numerics can change freely. The fields of `ItemTypes`, `Groups`, `Regression`,
`FixedItems`, `Rotation`, `Maximum` and `Sample` are saved under their own names.

To rename or reinterpret anything needs a new `VERSION` and a step in `migration`;
to add a key with a default for older files does not.
"""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.data import Responses
from irtmagic.data.cells import Cells
from irtmagic.data.new_persons import coding_of_scores
from irtmagic.errors import SpecError
from irtmagic.estimation.design import Design
from irtmagic.estimation.results import Maximum, Mixing, Sample
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import AnyPatterns, GroupedPatterns, covariates_of, group_of
from irtmagic.integration.patterns import Patterns
from irtmagic.model.build import slope_error
from irtmagic.model.estimates import Estimates
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.fixed import FixedItems
from irtmagic.model.flexible import Flexible
from irtmagic.model.groups import Groups
from irtmagic.model.model import FMP, QMATRIX, Model
from irtmagic.model.priors import constructor
from irtmagic.model.regression import Regression
from irtmagic.model.rotation import Rotation
from irtmagic.model.skills import SkillModel, model_class
from irtmagic.spec import Modifier, Prior, QSpec, parse_prior

FORMAT = "irtmagic fit"
VERSION = 2

type Record = dict[str, Any]


def solution_record(solution: Solution) -> Record:
    """All of a fit but its responses."""
    model, result = solution.model, solution.result
    status = {each.name: getattr(result, each.name) for each in fields(result)}
    record: Record = {"model": model_record(model)}
    record["groups"] = _groups(model, status.pop("parameters"))
    if isinstance(result, Sample):
        record["mode"], status["mixing"] = (
            _groups(model, status.pop("mode")),
            result.mixing._asdict(),
        )
    record |= {"status": status, "seed": solution.seed}
    record |= {"chosen_by": solution.chosen_by, "selection": solution.selection}
    return record | {"priors_from_data": solution.priors_from_data}


def solution_from(record: Record, data: Responses, patterns: AnyPatterns) -> Solution:
    model, status = _model_from(record["model"], data), record["status"]
    parameters = _parameters(model, record["groups"])
    result: Maximum | Sample
    if "mode" in record:
        status = status | {"mixing": Mixing(**status["mixing"])}
        result = Sample(parameters, _parameters(model, record["mode"]), **status)
    else:
        result = Maximum(parameters, **status | {"runaway": tuple(status["runaway"])})
    rest = (
        record["seed"],
        tuple(record["priors_from_data"]),
        record["chosen_by"],
        record["selection"],
    )
    return Solution(model, patterns, result, *rest)


def estimates_record(estimates: Estimates) -> Record:
    """A model and its parameters, with no more of the data than the items' names and categories."""
    model = estimates.model
    record = {"model": model_record(model), "groups": _groups(model, estimates.parameters)}
    return record | {"coding": coding_of_scores(model.spec.items, model.categories)}


def estimates_from(record: Record) -> Estimates:
    model = _model_from(record["model"], data_from(record))
    return Estimates(model, _parameters(model, record["groups"]))


def _groups(model: Model, parameters: np.ndarray) -> list[Record]:
    """For each group of persons: its items' arrays (..., item, column), and its population."""
    found: list[Record] = []
    populations = model.layout.split(parameters)[1]
    populations = populations if model.groups else populations[..., None, :]
    values = model.population.values(populations)
    if isinstance(model, SkillModel):  # by profile, in the order of their numbers
        by_node = model.population.log_shares(values) - np.log(
            np.bincount(model.population.node_of)
        )
        values = {"log_shares": by_node[..., model.population.node_of]}
    for number, name in enumerate(model.groups.names if model.groups else [None]):
        own = Estimates(model, parameters).of_group(number)
        cells, correlations = own.model.layout.split(own.parameters)
        blocks = model.table.named(np.where(own.model.layout.free, cells, model.table.value))
        items = {key: blocks[key] for key, block in model.blocks.items() if block.exists.any()}
        population: Record = {"kind": "profiles"}
        if "log_shares" not in values:
            population = {"kind": "normal", "correlation": model.population.matrix(correlations)}
        axis = populations.ndim - 2
        population |= {key: v.take(number, axis) for key, v in values.items() if key != "factor"}
        found.append({"name": name, "items": items, "population": population})
    return found


def _parameters(model: Model, groups: list[Record]) -> np.ndarray:
    def parts(group: Record) -> tuple[np.ndarray, np.ndarray]:
        population = _population(model, group["population"])
        cells = np.zeros((*population.shape[:-1], *model.table.layout.shape))
        for name, block in model.table.named(cells).items():
            if model.blocks[name].exists.any():
                block[...] = group["items"][name].reshape(block.shape)
        return cells, population

    cells, populations = zip(*map(parts, groups), strict=True)
    if not model.groups:
        return model.layout.join(*cells, *populations)
    return model.layout.join(np.stack(cells, axis=-3), np.stack(populations, axis=-2))


def _population(model: Model, record: Record) -> np.ndarray:
    """The parameters of one group's population."""
    if isinstance(model, SkillModel):
        own = model.population
        return own.of_log_shares(
            record["log_shares"][..., own.examples] + np.log(np.bincount(own.node_of))
        )
    moments = [record[name] for name in ("mean", "sd") if model.groups]
    if shape := model.distribution:
        moments.append(shape.parameters(record[shape.name]))
    return np.concatenate([record["correlation"][..., *model.population.places], *moments], axis=-1)


def model_record(model: Model) -> Record:
    spec = model.spec
    modifiers = [
        {"kind": m.kind, "items": m.items, "parameter": m.parameter, "column": m.column}
        | {"value": _prior_record(m.value) if isinstance(m.value, Prior) else m.value}
        for m in spec.modifiers
    ]
    return {
        "notation": model.notation.name,
        "traits": spec.traits,
        "q": spec.matrix,
        "correlated": spec.correlated,
        "item_types": asdict(model.types),
        "modifiers": modifiers,
        "given_priors": {name: _prior_record(prior) for name, prior in spec.priors.items()},
        "priors": {name: _prior_record(prior) for name, prior in model.priors.items()},
        "notes": spec.notes,
        "groups": asdict(model.groups) if model.groups else None,
        "regression": asdict(model.regression) if model.regression else None,
        "regression_lines": spec.regressions,
        "requires": spec.requires,
        "flexible": bool(model.flexible),
        "fixed": asdict(model.fixed) if model.fixed else None,
        "rotation": asdict(model.rotation) if model.rotation else None,
    }


def _model_from(record: Record, data: Responses) -> Model:
    given, priors = (
        {name: prior_from(prior) for name, prior in record[key].items()}
        for key in ("given_priors", "priors")
    )
    modifiers = tuple(
        Modifier(
            each["kind"],
            tuple(each["items"]),
            prior_from(each["value"]) if each["kind"] == "prior" else each["value"],
            each["parameter"],
            each["column"],
        )
        for each in record["modifiers"]
    )
    pairs = tuple((first, second) for first, second in record["correlated"])
    traits, notes = tuple(record["traits"]), tuple(record["notes"])
    spec = QSpec(
        data.items,
        traits,
        record["q"],
        pairs,
        given,
        notes,
        modifiers,
        _tuples(record.get("regression_lines", ())),
        _tuples(record.get("requires", ())),
    )
    types = ItemTypes(**{name: tuple(each) for name, each in record["item_types"].items()})
    if types.categories != tuple(data.categories):
        raise ValueError("its model does not belong to its responses")
    notation = {each.name: each for each in (QMATRIX, FMP)}[record["notation"]]
    if groups := record.get("groups"):
        groups = Groups(**_tuples(groups))
    distribution: Regression | Flexible | None = Flexible() if record.get("flexible") else None
    if regression := record.get("regression"):
        distribution = Regression(**_tuples(regression))
    fixed = FixedItems(**record["fixed"]) if record.get("fixed") else None
    width = slope_error(len(data.scores))
    rotation = Rotation(**_tuples(record["rotation"])) if record.get("rotation") else None
    kind = model_class(spec, types)
    return kind(spec, types, notation, priors, width, groups, distribution, fixed, rotation)


def _tuples(value: Any) -> Any:
    """`value`, with every list in it a tuple again."""
    if isinstance(value, dict):
        return {name: _tuples(each) for name, each in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


def _prior_record(prior: Prior) -> str | Record:
    if prior.custom is None:
        return str(prior)
    if (arguments := constructor(prior)) is None:
        raise SpecError(
            f"a fit with this {prior.name} prior cannot be saved or cached, since only code could "
            "rebuild it. Use one of NumPyro's own distributions whose arguments are numbers."
        )
    return {"name": prior.name, "arguments": arguments}


def prior_from(record: str | Record) -> Prior:
    if isinstance(record, str):
        return parse_prior(record)
    import numpyro.distributions as dist

    kind = getattr(dist, record["name"])
    if not issubclass(kind, dist.Distribution):
        raise ValueError("it names an unknown prior")
    return parse_prior(kind(**{name: float(v) for name, v in record["arguments"].items()}))


def data_record(data: Responses) -> Record:
    return {
        "coding": data.coding,
        "scores": data.scores,
        "id_names": list(data.index.names),
        "ids": pd.DataFrame(
            {str(n): data.index.get_level_values(n) for n in range(data.index.nlevels)}
        ),
        "extra": data.extra.reset_index(drop=True),
        "notes": data.source_notes,
        "raw": [[name, cells.codes, cells.values, cells.order] for name, cells in data.raw.items()],
    }


def sampling_record(solution: Solution) -> Record:
    """Any group, covariates, weight and cluster of each person, to go beside the responses."""
    record: Record = {"design": asdict(solution.design)} if solution.design else {}
    if solution.model.regression:
        record["covariates"] = covariates_of(solution.patterns).T
    return record | ({"group": group_of(solution.patterns)} if solution.model.groups else {})


def sampling_from(record: Record, data: Responses) -> tuple[AnyPatterns, Design | None]:
    design = Design(**record["design"]) if "design" in record else None
    weights = design.weights if design else None
    covariates = record.get("covariates")
    if "group" not in record:
        return Patterns(data.scores, data.categories, weights, covariates), design
    patterns = Patterns(data.scores, data.categories, weights)
    return GroupedPatterns.of(patterns, record["group"], weights, covariates), design


def data_from(record: Record) -> Responses:
    """The responses of a `data_record`, or no persons' if the record has only the coding."""
    coding = record["coding"]
    if "scores" not in record:
        width = sum(not item["dropped"] for item in coding["items"].values())
        return Responses(
            np.zeros((0, width), np.int8), pd.RangeIndex(0), pd.DataFrame(), coding, (), {}
        )
    raw = {
        name: Cells(codes, tuple(values), tuple(order))
        for name, codes, values, order in record["raw"]
    }
    ids = record["ids"]
    index = ids.set_index(list(ids)).index.set_names(record["id_names"])
    extra = (
        record["extra"].set_axis(index) if record["extra"].shape[1] else pd.DataFrame(index=index)
    )
    return Responses(record["scores"], index, extra, coding, tuple(record["notes"]), raw)
