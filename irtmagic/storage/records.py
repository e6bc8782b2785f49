"""The parts of a fit as records: dicts and lists of JSON values, arrays and DataFrames.

These are what a saved fit holds. A change to any record, or to what a model's coordinates mean,
needs a new `storage.VERSION` and a migration. A new key with a default for older files does not.
"""

from dataclasses import asdict
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.estimation.solution import Solution
from irtmagic.api.fit import Fit
from irtmagic.api.fmpfit import FmpFit
from irtmagic.api.qfit import QFit
from irtmagic.data import Responses
from irtmagic.data.cells import Cells
from irtmagic.errors import SpecError
from irtmagic.estimation.results import Mixing
from irtmagic.integration.patterns import Patterns
from irtmagic.estimation.results import Estimate, Sample
from irtmagic.model.fmpmodel import FmpModel
from irtmagic.model.model import Model
from irtmagic.model.qmodel import Form, QModel
from irtmagic.spec import Prior, QSpec, parse_prior

Record = dict[str, Any]


def fit_record(fit: Fit) -> Record:
    """All of a fit but its responses."""
    result = asdict(fit.solution.result)
    record = {"model": model_record(fit.solution.model), "result": result, "seed": fit.seed}
    record["priors_from_data"] = fit.priors_from_data
    if isinstance(fit, FmpFit):
        record["choice"] = {"chosen_by": fit.chosen_by, "selection": fit.selection}
    return record


def fit_from(record: Record, data: Responses) -> Fit:
    model, fields = _model_from(record["model"], data), record["result"]
    result: Estimate | Sample
    if "mixing" in fields:
        result = Sample(**fields | {"mixing": Mixing(*fields["mixing"])})
    else:
        result = Estimate(**fields | {"runaway": tuple(fields["runaway"])})
    if result.coordinates.shape[-1] != model.size:
        raise ValueError("its estimates do not belong to its model")
    solution = Solution(model, Patterns(data.scores, data.categories), result)
    common = data, solution, record["seed"], tuple(record.get("priors_from_data", ()))
    if isinstance(model, QModel):
        return QFit(*common)
    return FmpFit(*common, **record["choice"])


def model_record(model: Model) -> Record:
    record: Record = {"priors": {name: _prior_record(p) for name, p in model.priors.items()}}
    if isinstance(model, FmpModel):
        return record | {"kind": "fmp", "k": model.k, "asymptotes": model.asymptotes}
    assert isinstance(model, QModel)
    spec = model.spec
    record |= {"kind": "qmatrix", "family": model.form.family, "k": model.form.k}
    record |= {"width": model.width, "traits": spec.traits, "q": spec.matrix, "notes": spec.notes}
    given = {name: _prior_record(prior) for name, prior in spec.priors.items()}
    return record | {"correlated": spec.correlated, "given_priors": given}


def _model_from(record: Record, data: Responses) -> Model:
    priors = {name: _prior_from(prior) for name, prior in record["priors"].items()}
    if record["kind"] == "fmp":
        return FmpModel(data.items, record["k"], data.categories, priors, record["asymptotes"])
    given = {name: _prior_from(prior) for name, prior in record["given_priors"].items()}
    pairs = tuple((first, second) for first, second in record["correlated"])
    spec = QSpec(
        data.items, tuple(record["traits"]), record["q"], pairs, given, tuple(record["notes"])
    )
    form = Form(record["family"], tuple(record["k"]))
    return QModel(spec, data.categories, priors, form, record["width"])


def _prior_record(prior: Prior) -> str | Record:
    if prior.custom is None:
        return str(prior)
    import numpyro.distributions

    kind = type(prior.custom)
    if getattr(numpyro.distributions, prior.name, None) is not kind or not _takes_only_numbers(
        kind
    ):
        raise SpecError(
            f"a fit with this {prior.name} prior cannot be saved or cached, since only code could "
            "rebuild it. Use one of NumPyro's own distributions whose arguments are numbers."
        )
    arguments = {name: float(getattr(prior.custom, name)) for name in kind.arg_constraints}
    return {"name": prior.name, "arguments": arguments}


def _takes_only_numbers(kind: Any) -> bool:
    return set(signature(kind.__init__).parameters) - {"self", "validate_args"} == set(
        kind.arg_constraints
    )


def _prior_from(record: str | Record) -> Prior:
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
