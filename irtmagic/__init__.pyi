# The public names. Checkers read this file, and so does the lazy import in __init__.py.
from .api.bank import ItemBank as ItemBank
from .api.bank import prior_predictive as prior_predictive
from .api.comparison import compare as compare
from .api.exploration import explore as explore
from .api.fit import Fit as Fit
from .api.fitting import fit_fmp as fit_fmp
from .api.fitting import fit_qmatrix as fit_qmatrix
from .api.fitting import surrogates as surrogates
from .api.linking import link as link
from .api.linking import rimse as rimse
from .api.loading import load as load
from .api.skill_fit import SkillFit as SkillFit
from .api.transformation import Transformation as Transformation
from .data import Responses as Responses
from .data import datasets as datasets
from .data import read_responses as read_responses
from .errors import DataError as DataError
from .errors import SpecError as SpecError
from .magics import load_ipython_extension as load_ipython_extension
from .scoring.calibration import Calibration as Calibration
from .scoring.distributions import quadrature as quadrature
from .studies.recovery import recovery_study as recovery_study
from .studies.simulation import simulate as simulate
from .widgets import CurveExplorer as CurveExplorer
from .widgets import GroupEditor as GroupEditor
from .widgets import KSlider as KSlider
from .widgets import QMatrixEditor as QMatrixEditor

__version__: str
