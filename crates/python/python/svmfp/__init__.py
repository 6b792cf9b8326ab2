"""Any margin model, written as its primal, solved with a certificate and usable as a scikit-learn estimator.

`Model` compiles and solves a model. `SVC`, `NuSVC`, `SVR`, `NuSVR` and `OneClassSVM` stand in for scikit-learn's,
`SVMPlus` learns with privileged features, and `Classifier` and `Regressor` make an estimator of any model.
"""

from . import _core
from ._certificate import Certificate
from ._errors import ConvergenceError, Error, ModelError, NoSolutionError, SolveError
from ._generic import Classifier, Regressor
from ._model import Model, catalogue
from ._results import Bounds, ConicForm, Form, Range, Tuning
from ._solution import Expansion, Machine, Solution
from ._svc import SVC, NuSVC, SVMPlus
from ._svr import SVR, NuSVR, OneClassSVM
from ._threads import thread_limit

__version__ = _core.VERSION

__all__ = [
    "SVC",
    "SVR",
    "Bounds",
    "Certificate",
    "Classifier",
    "ConicForm",
    "ConvergenceError",
    "Error",
    "Expansion",
    "Form",
    "Machine",
    "Model",
    "ModelError",
    "NoSolutionError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Range",
    "Regressor",
    "SVMPlus",
    "Solution",
    "SolveError",
    "Tuning",
    "catalogue",
    "thread_limit",
]
