"""Any model as an estimator."""

import os
from contextlib import suppress
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.metadata_routing import MetadataRequest

from . import _arrays
from ._arrays import Floats, MatrixLike
from ._errors import Error
from ._estimator import BaseClassifier, Estimator, checked_weights
from ._model import Model, is_built_in

ModelLike: TypeAlias = Model | str | os.PathLike[str]


class ModelEstimator(Estimator):
    """An estimator whose parameters are its model's, as well as its own."""

    model: ModelLike
    _settings: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Its own parameters, and those settings of the model that were given."""
        return {**super().get_params(deep), **self._settings}

    def set_params(self, **params: Any) -> Self:
        """Sets parameters. Since the model may be one of them, its settings are checked only by `fit`."""
        own = super().get_params(deep=False)
        self.__dict__.update((name, value) for name, value in params.items() if name in own)
        self._settings = self._settings | {name: value for name, value in params.items() if name not in own}
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model in the place of its path, where another machine may have no file or another."""
        state = dict(super().__getstate__())
        # A model that cannot be read is for `fit` to report.
        with suppress(Error, OSError, TypeError):
            if not is_built_in(self.model):
                state["model"] = self._loaded()
        return state

    def get_metadata_routing(self) -> MetadataRequest:
        """Requests the model's inputs other than X and y, so that a router passes them on to `fit`."""
        routing = super().get_metadata_routing()
        model = self._loaded()
        for name in model.inputs.keys() - self._roles(model):
            routing.fit.add_request(param=name, alias=True)
        return routing

    def _loaded(self) -> Model:
        return self.model if isinstance(self.model, Model) else Model.load(self.model)

    def _roles(self, model: Model) -> tuple[str, str]:
        """The inputs that take X and y."""
        classifies = isinstance(self, BaseClassifier)
        if model._compiled.classifies is not classifies:
            line = "predict sign(...)" if classifies else "predict ..., without sign"
            raise Error(f"a {type(self).__name__} needs a model with the line `{line}`, and {model.name} has none")
        inputs = model.inputs

        def first(kind: str, usual: str) -> str:
            if not (names := [name for name in inputs if inputs[name] == kind]):
                raise Error(f"a {type(self).__name__} needs a model with a `{kind}` input, and {model.name} has none")
            return usual if usual in names and kind != "labels" else names[0]

        return first("features", "x"), first("labels" if classifies else "values", "y")

    def _is_precomputed(self) -> bool:
        chosen = [name for name, value in self._settings.items() if isinstance(value, str) and value == "precomputed"]
        return bool(chosen) and f"{self._roles(self._loaded())[0]}__kernel" in chosen

    def _allows_nan(self) -> bool:
        return self._settings.get("missing") is not None

    def _fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, inputs: dict[str, Any]) -> Self:
        model = self._loaded()
        self._main, target = self._roles(model)
        if unknown := inputs.keys() - (model.inputs.keys() - {self._main, target}):
            raise Error(f"{model.name} has no further input `{min(unknown)}`; its inputs are {', '.join(model.inputs)}")
        rows, y = self._training_data(X, y)
        if self._settings.get("positive") is not None and "positive" not in model.parameters:
            raise Error("an estimator takes no `positive`: scikit-learn's positive class is the last of `classes_`")
        weights = checked_weights(sample_weight, rows.shape[0])
        options = {**self._settings, **self._weighting(y, weights)}
        self._solve(model, self._main, {**inputs, self._main: rows, target: y}, options)
        return self

    def _weighting(self, y: Any, weights: Floats | None) -> dict[str, Any]:
        """The options that weigh the rows."""
        del y
        return {} if weights is None else {"weights": weights}

    def _columns(self, X: MatrixLike, inputs: dict[str, Any]) -> dict[str, _arrays.Column]:
        rows = self._new_rows(X)
        return self.solution_._columns(None, None, {**inputs, self._main: rows})


class Classifier(BaseClassifier, ModelEstimator):
    """A classifier from any model with `predict sign(...)`. X is its input `x`, or else its first features.

    Args:
        model: A `Model`, the path of a `.fp` file, or a name in the catalogue.
        class_weight: `"balanced"`, or a dict of labels and weights.
        probability: Whether `fit` also calibrates probabilities, on five folds.
        random_state: What shuffles those folds.
        settings: The model's parameters and kernel settings, and the options of `Model.solve`: for example `C=10`,
            `x__gamma=0.5` or `tol=1e-6`. Each is a parameter of the estimator, which a search can set.
            `positive` is refused, and `missing` lets X hold NaN.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        random_state: int | np.random.RandomState | None = None,
        **settings: Any,
    ) -> None:
        """Stores the parameters."""
        self.model = model
        self.class_weight = class_weight
        self.probability = probability
        self.random_state = random_state
        self._settings = settings

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **inputs: Any) -> Self:
        """Trains. The model's other inputs are given by name, each with one row for each row of X."""
        return self._fit(X, y, sample_weight, inputs)

    def _weighting(self, y: Any, weights: Floats | None) -> dict[str, Any]:
        return super()._weighting(y, weights) | {"class_weight": self._class_weights(y, weights)}


class Regressor(RegressorMixin, ModelEstimator):
    """A regressor from any model that predicts a value. X and y are its inputs `x` and `y`, or the first of their kind.

    Args:
        model: A `Model`, the path of a `.fp` file, or a name in the catalogue.
        settings: As for `Classifier`.
    """

    def __init__(self, model: ModelLike, **settings: Any) -> None:
        """Stores the parameters."""
        self.model = model
        self._settings = settings

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **inputs: Any) -> Self:
        """Trains. The model's other inputs are given by name, each with one row for each row of X."""
        return self._fit(X, y, sample_weight, inputs)

    def predict(self, X: MatrixLike, **inputs: Any) -> Floats:
        """The value of each row."""
        columns = self._columns(X, inputs)
        return self.solution_._decide(columns)
