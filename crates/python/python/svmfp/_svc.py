"""The classifiers with scikit-learn's SVM parameters."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays
from ._arrays import Features, Floats, MatrixLike, Positions
from ._errors import Error
from ._estimator import BaseClassifier
from ._solution import Machine
from ._svm import BaseSVM, Kernel, kernel_settings


class BaseSVC(BaseClassifier, BaseSVM):
    """A classifier with scikit-learn's SVM parameters and fitted attributes.

    Attributes:
        class_weight_: The weight of each class.
        n_support_: The number of support vectors of each class.
    """

    decision_function_shape: str
    break_ties: bool = False

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients of the support vectors, in scikit-learn's layout: one row for each other class."""
        codes = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        coefficients = np.zeros((len(self.classes_) - 1, len(codes)))
        for machine in self.solution_.machines:
            first, second = machine.pair or (0, 1)
            sizes = self._factor() * self._on_support(machine.rows, self._multipliers(machine))
            coefficients[second - 1, codes == first] = -sizes[codes == first]
            coefficients[first, codes == second] = sizes[codes == second]
        return coefficients

    @property
    def n_iter_(self) -> NDArray[np.int_]:
        """The solver's steps for each pair of classes."""
        return np.array([machine.certificate.iterations for machine in self.solution_.machines])

    def decision_function(self, X: MatrixLike, **inputs: Any) -> Floats:
        """The decision value of each row, positive for the second of two classes.

        With more classes, one score for each class; or under `decision_function_shape="ovo"` one value for each
        pair, positive for its first class.
        """
        if self.decision_function_shape == "ovr":
            return super().decision_function(X, **inputs)
        columns = self._columns(X, inputs)
        return self._factor() * self.solution_._evaluate(None, columns)

    def _factor(self) -> float:
        return 1.0 if len(self.classes_) == 2 else -1.0

    def _multipliers(self, machine: Machine) -> Floats:
        """The size of each row's coefficient in w."""
        alpha: Floats = machine.multipliers["alpha"]
        return alpha

    def _classify(self, model: str, data: tuple[Features, Any, Floats | None], values: dict[str, Any]) -> Self:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise Error(f'`decision_function_shape` must be "ovr" or "ovo", not {self.decision_function_shape!r}')
        if self.break_ties and self.decision_function_shape == "ovo":
            raise Error('break_ties must be False when decision_function_shape is "ovo"')
        X, y, weights = data
        by_class = self._class_weights(y, weights)
        self._fit(model, X, values | {"y": y}, weights=weights, class_weight=by_class)
        self.class_weight_ = np.array([by_class[label] if by_class else 1.0 for label in self.classes_.tolist()])
        codes = np.searchsorted(self.classes_, y[self.support_])
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_)).astype(np.int32)
        return self

    def _in_order(self, support: Positions, values: dict[str, Any]) -> Positions:
        return support[np.argsort(values["y"][support], kind="stable")]


class SVC(BaseSVC):
    """The soft-margin SVM, with the parameters and attributes of `sklearn.svm.SVC`.

    The kernel may also be `"laplacian"`, and may not be `"sigmoid"`. `tol` bounds the relative duality gap as well as
    the violation, and `cache_size` is the solver's memory in MiB. `max_iter` is checked between the solver's rounds: a
    fit that is then past it raises `ConvergenceError`, but a certified result is never thrown away, so `n_iter_` can
    exceed it. Tied votes are always broken by the scores.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains. A row of weight k counts as k rows."""
        return self._classify("c_svm", self._prepare(X, y, sample_weight), {"C": self.C})


class NuSVC(BaseSVC):
    """The ν-SVM, with the parameters and attributes of `sklearn.svm.NuSVC`, and the differences that `SVC` has.

    Class weights are applied. A `nu` that is infeasible, or so small that w = 0, raises `NoSolutionError` with the
    usable range.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains. A row of weight k counts as k rows."""
        # The ν-form of the C-SVM recovers the solution with margin 1, which is scikit-learn's scale.
        return self._classify("c_svm", self._prepare(X, y, sample_weight), {"nu": self.nu})


class SVMPlus(BaseSVC):
    """SVM+ in its ν-form: privileged features, known only in training, model the slacks.

    Args:
        nu: In (0, 1]. It bounds the share of margin errors.
        xs_penalty: The weight of the correcting function's norm, which the model `svm_plus` calls `gamma`. The smaller
            it is, the closer the result comes to an ordinary SVM.
        xs_kernel: The kernel of the privileged features, with the settings `xs_degree`, `xs_gamma` and `xs_coef0`.
        cache_size: The solver's memory in MiB; by default its threads' share of half of what is available.

    The other parameters, and the attributes, are those of `SVC`. In particular, `gamma` belongs to the kernel of X.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"xs": True}

    nu: float
    xs_penalty: float
    xs_kernel: str
    xs_degree: int
    xs_gamma: float | str
    xs_coef0: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        xs_penalty: float = 1.0,
        xs_kernel: str = "rbf",
        xs_degree: int = 3,
        xs_gamma: float | str = "scale",
        xs_coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """Stores the parameters."""
        self._store(locals())

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, xs: MatrixLike | None = None
    ) -> Self:
        """Trains with one row of privileged features `xs` for each row of X. Without them, X stands in and it warns."""
        data = self._prepare(X, y, sample_weight)
        if xs is None:
            warnings.warn("SVMPlus.fit was given no `xs`, so X itself models the slacks", stacklevel=2)
            xs = data[0]
        if not (isinstance(self.xs_penalty, Real) and 0 < float(self.xs_penalty) < np.inf):
            raise Error(f"`xs_penalty` must be a positive and finite number, not {self.xs_penalty!r}")
        width = max(_arrays.features("xs", xs).shape[1], 1)
        kernel = kernel_settings("xs", width, self.xs_kernel, self.xs_degree, self.xs_gamma, self.xs_coef0)
        return self._classify("svm_plus", data, kernel | {"xs": xs, "nu": self.nu, "gamma": self.xs_penalty})

    def _multipliers(self, machine: Machine) -> Floats:
        # Stationarity in w: 2 λ w = Σ α y x.
        return super()._multipliers(machine) / (2 * float(machine.multipliers["lambda"]))
