"""Item response theory in a notebook: ``%load_ext irtmagic``, then ``%%qmatrix?``."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported when first used, so that loading the extension imports no numerics.
_HOMES = {
    "DataError": "errors",
    "SpecError": "errors",
    "Responses": "data",
    "read_responses": "data",
    "datasets": "data",
    "Fit": "api.fit",
    "compare": "api.comparison",
    "fit_fmp": "api.fitting",
    "fit_qmatrix": "api.fitting",
    "surrogates": "api.fitting",
    "load": "api.loading",
    "Calibration": "scoring.calibration",
    "ItemBank": "api.bank",
    "prior_predictive": "api.bank",
    "quadrature": "scoring.distributions",
    "Transformation": "api.transformation",
    "link": "api.linking",
    "rimse": "api.linking",
    "simulate": "studies.simulation",
    "recovery_study": "studies.recovery",
    "QMatrixEditor": "widgets",
    "KSlider": "widgets",
    "CurveExplorer": "widgets",
    "load_ipython_extension": "magics",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irtmagic' has no attribute {name!r}")
    return getattr(import_module(f"irtmagic.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
