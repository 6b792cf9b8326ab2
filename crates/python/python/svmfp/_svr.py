"""The estimators with scikit-learn's SVM parameters that have no classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin, RegressorMixin

from ._arrays import Floats, MatrixLike
from ._svm import BaseSVM, Kernel


class BaseSingle(BaseSVM):
    """An estimator with one machine."""

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients of the support vectors, in one row."""
        [machine] = self.solution_.machines
        signed = machine.multipliers["alpha"] - machine.multipliers.get("beta", 0.0)
        return self._factor() * self._on_support(machine.rows, signed)[np.newaxis]

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors, as an array of one."""
        return np.array([len(self.support_)], np.int32)

    @property
    def n_iter_(self) -> int:
        """The solver's steps."""
        return self.solution_.certificate.iterations


class BaseSVR(RegressorMixin, BaseSingle):
    """A regressor with scikit-learn's SVM parameters."""

    C: float

    def predict(self, X: MatrixLike) -> Floats:
        """The value of each row."""
        columns = self._columns(X, {})
        return self.solution_._decide(columns)

    def _regress(self, model: str, data: tuple[Any, Any, Floats | None], values: dict[str, Any]) -> Self:
        X, y, weights = data
        self._fit(model, X, values | {"y": y, "C": self.C}, weights=weights)
        return self


class SVR(BaseSVR):
    """ε-SVR, with the parameters and attributes of `sklearn.svm.SVR`, and the differences that `SVC` has."""

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains. A row of weight k counts as k rows."""
        return self._regress("svr", self._prepare(X, y, sample_weight), {"epsilon": self.epsilon})


class NuSVR(BaseSVR):
    """ν-SVR, with the parameters and attributes of `sklearn.svm.NuSVR`, and the differences that `SVC` has."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains. A row of weight k counts as k rows."""
        return self._regress("nu_svr", self._prepare(X, y, sample_weight), {"nu": self.nu})


class OneClassSVM(OutlierMixin, BaseSingle):
    """The one-class SVM, with the parameters and attributes of `sklearn.svm.OneClassSVM`, and `SVC`'s differences."""

    nu: float

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(self, X: MatrixLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Trains. A row of weight k counts as k rows, and `y` is not used."""
        rows, _, weights = self._prepare(X, y, sample_weight, has_target=False)
        self._fit("one_class", rows, {"nu": self.nu}, weights=weights)
        self._total: float = self.nu * (rows.shape[0] if weights is None else weights.sum())
        return self

    @property
    def offset_(self) -> Floats:
        """What `decision_function` subtracts from `score_samples`."""
        return self._scaled("rho")

    @property
    def intercept_(self) -> Floats:
        """The constant of the decision function."""
        return -self.offset_

    def decision_function(self, X: MatrixLike) -> Floats:
        """The signed distance of each row from the boundary, which is negative for an outlier."""
        columns = self._columns(X, {})
        return self._factor() * self.solution_._decide(columns)

    def score_samples(self, X: MatrixLike) -> Floats:
        """The decision value of each row, without the constant."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: MatrixLike) -> NDArray[np.intp]:
        """1 for each inlier and -1 for each outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _factor(self) -> float:
        # The model's multipliers sum to 1, and scikit-learn's to νn.
        return self._total
