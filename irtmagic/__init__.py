"""Item response theory in a notebook: ``%load_ext irtmagic``, then ``%%qmatrix?``."""

from typing import TYPE_CHECKING

from irtmagic.version import __version__ as __version__

__all__ = [
    "Calibration",
    "CurveExplorer",
    "DataError",
    "Fit",
    "ItemBank",
    "KSlider",
    "QMatrixEditor",
    "Responses",
    "SpecError",
    "Transformation",
    "compare",
    "datasets",
    "fit_fmp",
    "fit_qmatrix",
    "link",
    "load",
    "load_ipython_extension",
    "prior_predictive",
    "quadrature",
    "read_responses",
    "recovery_study",
    "rimse",
    "simulate",
    "surrogates",
]

if TYPE_CHECKING:
    from irtmagic.api.bank import ItemBank, prior_predictive
    from irtmagic.api.comparison import compare
    from irtmagic.api.fit import Fit
    from irtmagic.api.fitting import fit_fmp, fit_qmatrix, surrogates
    from irtmagic.api.linking import link, rimse
    from irtmagic.api.loading import load
    from irtmagic.api.transformation import Transformation
    from irtmagic.data import Responses, datasets, read_responses
    from irtmagic.errors import DataError, SpecError
    from irtmagic.magics import load_ipython_extension
    from irtmagic.scoring.calibration import Calibration
    from irtmagic.scoring.distributions import quadrature
    from irtmagic.studies.recovery import recovery_study
    from irtmagic.studies.simulation import simulate
    from irtmagic.widgets import CurveExplorer, KSlider, QMatrixEditor
else:
    # Each import above is made when its name is first used, so that loading the extension imports
    # no numerics. A checker skips this branch, and so reports a misspelt name.
    import ast
    from functools import cache
    from importlib import import_module

    @cache
    def _homes() -> dict[str, str]:
        """The module of each name that this file imports."""
        nodes = ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
        return {alias.name: node.module for node in imports for alias in node.names}

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'irtmagic' has no attribute {name!r}")
        return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return __all__
