"""What every estimator shares: scikit-learn's validation of X and y, and the methods of a classifier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _arrays
from ._arrays import Features, Floats, MatrixLike
from ._errors import Error
from ._model import Model, solve
from ._solution import Solution

_SMALL = 1 << 16
"""Up to this many numbers, scikit-learn's validation can take longer than the work itself."""
_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def _is_plain(array: Any, dimensions: int) -> bool:
    """Whether this is a small array that validation would let through as it is."""
    if type(array) is not np.ndarray or array.ndim != dimensions or not 0 < array.size <= _SMALL:
        return False
    return bool(np.isfinite(array).all()) if array.dtype in _arrays.FLOATS else array.dtype.kind in "iub"


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    """One weight for each row, of which some are positive."""
    if sample_weight is None:
        return None
    weights = _arrays.values("sample_weight", sample_weight)
    if len(weights) != rows:
        raise Error(f"`sample_weight` has {len(weights)} rows, but X has {rows}")
    if (weights < 0).any():
        raise Error(f"a sample weight must be at least 0, not {weights.min()}")
    if not weights.any():
        raise Error("every sample weight is zero")
    return weights


class Estimator(BaseEstimator):
    """An estimator that solves a model.

    Attributes:
        solution_: The `Solution`, with its certificate, variables and multipliers. It saves a fitted file.
        n_features_in_: The number of features of X in training.
        feature_names_in_: Their names, if X was a frame.
    """

    solution_: Solution

    def __sklearn_is_fitted__(self) -> bool:
        """Whether the last fit succeeded."""
        return "solution_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        """Sparse input is taken, and a precomputed kernel is split by rows and columns."""
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._allows_nan()
        return tags

    def _allows_nan(self) -> bool:
        return False

    def _checks(self) -> dict[str, Any]:
        return _CHECKS | {"ensure_all_finite": "allow-nan" if self._allows_nan() else True}

    def _is_precomputed(self) -> bool:
        raise NotImplementedError

    def _training_data(self, X: Any, y: Any, *, has_target: bool = True) -> tuple[Features, Any]:
        """Validates the data of a fit, which replaces the last one even if it fails."""
        self.__dict__.pop("solution_", None)
        if _is_plain(X, 2) and (not has_target or (_is_plain(y, 1) and len(y) == len(X))):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
        elif has_target:
            given = np.asarray(y)
            if given.ndim and given.dtype.kind in "OUS" and _arrays.missing_labels(y, given).any():
                raise Error("y has missing values, and an estimator takes none there")
            X, y = validate_data(self, X, y, **self._checks())
        else:
            X = validate_data(self, X, **self._checks())
        if has_target and y.dtype.kind not in "iub" and is_classifier(self):
            check_classification_targets(y)
        return _arrays.features("X", X), y

    def _new_rows(self, X: Any) -> Features:
        """Validates the data of a prediction."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not (_is_plain(X, 2) and X.shape[1] == self.n_features_in_ and "feature_names_in_" not in self.__dict__):
            X = validate_data(self, X, reset=False, **self._checks())
        return _arrays.features("X", X)

    def _columns(self, X: MatrixLike, inputs: dict[str, Any]) -> dict[str, _arrays.Column]:
        """The inputs of a prediction."""
        raise NotImplementedError

    def _solve(self, model: Model, main: str, values: dict[str, Any], options: dict[str, Any]) -> None:
        """Solves. `main` is the input that holds X."""
        asked = model._request(values, options)
        if (names := self.__dict__.get("feature_names_in_")) is not None:
            asked.names[main] = names.tolist()
        self.solution_ = solve(asked, self._calibration_seed())

    def _calibration_seed(self) -> int | None:
        return None


def _has_probabilities(classifier: "BaseClassifier") -> bool:
    if not classifier.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseClassifier(ClassifierMixin, Estimator):
    """A classifier that solves a model, one-vs-one if there are more than two classes."""

    class_weight: dict[Any, float] | str | None
    probability: bool
    random_state: int | np.random.RandomState | None

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted. One whose rows all have weight 0 is left out."""
        return self.solution_.classes

    def predict(self, X: MatrixLike, **inputs: Any) -> NDArray[Any]:
        """The class of each row. Tied votes go to the class with the highest score."""
        columns = self._columns(X, inputs)
        return self.solution_._predict(columns)

    def decision_function(self, X: MatrixLike, **inputs: Any) -> Floats:
        """The decision value of each row, positive for the second class; or one score for each of more classes."""
        columns = self._columns(X, inputs)
        return self.solution_._decide(columns)

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike, **inputs: Any) -> Floats:
        """The probability of each class for each row. The largest is that of the predicted class."""
        columns = self._columns(X, inputs)
        return self.solution_._probabilities(columns)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: MatrixLike, **inputs: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        logarithms: Floats = np.log(self.predict_proba(X, **inputs))
        return logarithms

    def _calibration_seed(self) -> int | None:
        return int(check_random_state(self.random_state).randint(2**31 - 1)) if self.probability else None

    def _class_weights(self, y: NDArray[Any], weights: Floats | None) -> dict[Any, float] | None:
        """The weight of each class that has rows, by scikit-learn's rules."""
        if self.class_weight is None:
            return None
        if weights is not None:
            y, weights = y[weights > 0], weights[weights > 0]
        classes = np.unique(y)
        factors = compute_class_weight(self.class_weight, classes=classes, y=y, sample_weight=weights)
        return dict(zip(classes.tolist(), factors.tolist(), strict=True))
