"""What the estimators with scikit-learn's SVM parameters share: kernels, options and fitted attributes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core
from ._arrays import Features, Floats, MatrixLike
from ._errors import Error
from ._estimator import Estimator, checked_weights
from ._model import built_in

Kernel: TypeAlias = str | Callable[[Any, Any], MatrixLike]


def kernel_settings(
    name: str, width: int, kernel: Any, degree: int, gamma: float | str, coef0: float
) -> dict[str, Any]:
    """The settings of an input's kernel. As in scikit-learn, those of other kernels have no effect."""
    settings = {f"{name}.kernel": kernel}
    if kernel not in ("linear", "precomputed"):
        settings[f"{name}.gamma"] = 1 / width if gamma == "auto" else gamma
    if kernel == "poly":
        settings |= {f"{name}.degree": degree, f"{name}.coef0": coef0}
    return settings


class BaseSVM(Estimator):
    """An estimator with scikit-learn's SVM parameters.

    Attributes:
        support_: The training rows that are support vectors; for a classifier, class by class.
        support_vectors_: Those rows of X; none under a precomputed or callable kernel.
        shape_fit_: The shape of X in training.
        fit_status_: Always 0, since a fit that does not converge raises an error.
    """

    kernel: Kernel
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool = True
    cache_size: float | None
    verbose: bool

    @property
    def coef_(self) -> Floats:
        """The weights of the features under the linear kernel, with one row for each machine."""
        if self.solution_.kernels["x"]["kernel"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._scaled("w")

    @property
    def intercept_(self) -> Floats:
        """The constant of each machine's decision function."""
        return self._scaled("b")

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's arguments unchanged, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _factor(self) -> float:
        """What takes the model's decision function to scikit-learn's."""
        return 1.0

    def _scaled(self, variable: str) -> Floats:
        """A variable of every machine, on scikit-learn's scale."""
        return np.array([self._factor() * machine.variables[variable] for machine in self.solution_.machines])

    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _options(self) -> dict[str, Any]:
        if not self.shrinking:
            raise Error("shrinking=False is not supported: the solver decides when to shrink, and checks all rows last")
        max_iter = getattr(self, "max_iter", -1)
        return {"tol": self.tol, "memory": self.cache_size, "max_iter": None if max_iter == -1 else max_iter}

    def _prepare(self, X: Any, y: Any, sample_weight: Any, *, has_target: bool = True) -> tuple[Features, Any, Any]:
        """Validates the data of a fit. A callable kernel gets X as it was given, which need not be numbers."""
        self._kernel_rows = X if callable(self.kernel) else None
        X, y = self._training_data(self.kernel(X, X) if callable(self.kernel) else X, y, has_target=has_target)
        self.shape_fit_ = X.shape
        if callable(self.kernel):
            del self.n_features_in_
        return X, y, checked_weights(sample_weight, X.shape[0])

    def _fit(self, model: str, X: Features, values: dict[str, Any], **options: Any) -> None:
        kernel = "precomputed" if callable(self.kernel) else self.kernel
        values = values | kernel_settings("x", X.shape[1], kernel, self.degree, self.gamma, self.coef0) | {"x": X}
        if unset := [name for name, value in values.items() if value is None]:
            raise Error(f"`{unset[0]}` needs a value, not None")
        if options.get("class_weight") and values.get("x.gamma") == "scale":
            # The library's default follows the class weights too, and scikit-learn's does not.
            values["x.gamma"] = _core.scale_gamma(X, options["weights"])
        self._solve(built_in(model), "x", values, options | self._options())
        support = self._in_order(self.solution_.support, values)
        self.support_: NDArray[np.int32] = support.astype(np.int32)
        self.support_vectors_: Features = (
            np.empty((0, 0)) if kernel == "precomputed" else X[support].astype(np.float64, copy=False)
        )
        self.fit_status_ = 0
        if self.verbose:
            print(f"[{type(self).__name__}] {self.solution_.certificate}")

    def _in_order(self, support: _arrays.Positions, values: dict[str, Any]) -> _arrays.Positions:
        """The support vectors in scikit-learn's order."""
        del values
        return support

    def _columns(self, X: MatrixLike, inputs: dict[str, Any]) -> dict[str, _arrays.Column]:
        if inputs:
            raise Error(f"{type(self).__name__} predicts from X alone, and was also given {', '.join(inputs)}")
        if callable(self.kernel) and self.__sklearn_is_fitted__():
            return {"x": _arrays.features("the kernel's result", self.kernel(X, self._kernel_rows))}
        return {"x": self._new_rows(X)}

    def _on_support(self, rows: _arrays.Positions, values: Floats) -> Floats:
        """Values of some training rows, at the support vectors."""
        everywhere = np.zeros(self.shape_fit_[0])
        everywhere[rows] = values
        return everywhere[self.support_]
