"""A solved model: its certificate, variables and multipliers, its predictions and its file."""

import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core, _results, _tables
from ._arrays import Features, Floats, Positions
from ._certificate import Certificate, numbers
from ._errors import Error
from ._threads import current_limit


@dataclass(frozen=True, eq=False)
class Expansion:
    """A vector of a kernel's feature space, as a combination of training samples."""

    coefficients: Floats
    _positions: Positions = field(repr=False)
    _support: Features | None = field(repr=False)

    @property
    def vectors(self) -> Features | Positions:
        """The samples as the model saw them; under a precomputed kernel, their positions in the training data."""
        return self._positions if self._support is None else self._support[self._positions]


@dataclass(frozen=True, eq=False)
class Machine:
    """One solved problem: the model itself, or that of one pair of classes."""

    pair: tuple[int, int] | None
    """The positions in `Solution.classes` of the classes that are -1 and +1."""
    certificate: Certificate
    rows: Positions = field(repr=False)
    """The training rows that the arrays below run over: those of its classes that were not left out."""
    support: Positions = field(repr=False)
    """The training rows that its decision function rests on."""
    variables: dict[str, Any] = field(repr=False)
    """Each `var`: a float, an array over the rows, coordinates under the linear kernel, or an `Expansion`."""
    multipliers: dict[str, Any] = field(repr=False)
    """Each named multiplier: a float, or an array of totals for the rows."""
    definitions: dict[str, Floats] = field(repr=False)
    """Each `let` that has a number for each row."""


class Solution:
    """A fitted model, from `Model.solve`, `Model.tune` or `Solution.load`.

    Predictions take the inputs that the model's `predict` line needs, as keywords. If it needs only one, that may
    be given by position. Columns that had names in training are found by name in a frame, and those
    that the command line trained with `--one-hot` hold their levels.
    """

    def __init__(self, fitted: _core.Fitted, classes: NDArray[Any]) -> None:
        """For the package's own use."""
        self._fitted = fitted
        self.classes = classes
        """The classes, of which the second of two is +1. Those of a model without labels are -1 and 1."""

    @classmethod
    def _of(cls, fitted: _core.Fitted, labels: _arrays.Labels | None = None) -> Self:
        return cls(fitted, _arrays.classes_of(fitted.classes or ["-1", "1"], labels, fitted.label_type))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a fitted file, from `save` or from the command line."""
        return cls._of(_core.Fitted(Path(path).read_bytes()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted file that the command line reads, whole or not at all."""
        self._fitted.save(path, _arrays.label_type(self.classes))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the fitted file and the classes."""
        return type(self), (self._fitted, self.classes)

    def __repr__(self) -> str:
        """The model's name and the certificate."""
        return f"<Solution of {self._fitted.name}, {self.certificate}>"

    @cached_property
    def certificate(self) -> Certificate:
        """How the solve ended, and the proof."""
        return Certificate.from_report(json.loads(self._fitted.report()))

    @property
    def objective(self) -> float:
        """The objective of the model as written."""
        return self.certificate.objective

    @property
    def parameters(self) -> dict[str, float]:
        """Every parameter, with the equivalent C, Delta, nu, mu and theta where they exist."""
        return self.certificate.parameters

    @cached_property
    def kernels(self) -> dict[str, dict[str, Any]]:
        """For each features input, its `kernel` and that kernel's settings, with the default gamma worked out."""
        kernels = json.loads(self._fitted.kernels())
        return {
            name: {"kernel": own} if isinstance(own, str) else {"kernel": next(iter(own)), **next(iter(own.values()))}
            for name, own in kernels.items()
        }

    @cached_property
    def tuning(self) -> _results.Tuning | None:
        """The search that chose the settings, if there was one."""
        text = self._fitted.tuning()
        return None if text is None else _results.tuning(text)

    @property
    def support(self) -> Positions:
        """The training rows that the predictions rest on."""
        return self._fitted.support()

    @cached_property
    def machines(self) -> list[Machine]:
        """The solved problems: one, or one for each pair of classes."""
        support = {name: self._fitted.support_vectors(name) for name in self.kernels}
        return [self._machine(parts, support) for parts in self._fitted.machines()]

    @property
    def variables(self) -> dict[str, Any]:
        """The variables of the only machine; see `Machine.variables`."""
        return self._only_machine().variables

    @property
    def multipliers(self) -> dict[str, Any]:
        """The named multipliers of the only machine; see `Machine.multipliers`."""
        return self._only_machine().multipliers

    def predict(self, data: Any = None, /, **inputs: Any) -> NDArray[Any]:
        """The class or the value of each new row."""
        return self._predict(self._columns(None, data, inputs))

    def decision_function(self, data: Any = None, /, **inputs: Any) -> Floats:
        """The decision value of each new row; with more than two classes, one score for each class."""
        return self._decide(self._columns(None, data, inputs))

    def predict_proba(self, data: Any = None, /, **inputs: Any) -> Floats:
        """The probability of each class for each new row, after a solve with `probability=True`."""
        return self._probabilities(self._columns(None, data, inputs))

    def evaluate(self, name: str | None, data: Any = None, /, **inputs: Any) -> Floats:
        """A `let`, or for None the `predict` line, on new rows; with several machines, one column for each."""
        return self._evaluate(name, self._columns(name, data, inputs))

    def _predict(self, columns: dict[str, _arrays.Column]) -> NDArray[Any]:
        decisions, codes = self._fitted.predict(columns, current_limit())
        return decisions[:, 0] if codes is None else self.classes.take(codes)

    def _decide(self, columns: dict[str, _arrays.Column]) -> Floats:
        return _flattened(self._fitted.predict(columns, current_limit())[0])

    def _probabilities(self, columns: dict[str, _arrays.Column]) -> Floats:
        return self._fitted.probabilities(columns, current_limit())

    def _evaluate(self, name: str | None, columns: dict[str, _arrays.Column]) -> Floats:
        return _flattened(self._fitted.evaluate(name, columns, current_limit()))

    @cached_property
    def _model(self) -> _core.Model:
        return _core.Model(self._fitted.name, self._fitted.source)

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return dict(self._model.inputs)

    def _columns(self, definition: str | None, data: Any, inputs: dict[str, Any]) -> dict[str, _arrays.Column]:
        """The inputs that a definition needs. The model's other inputs may be given, and are not read."""
        needed = self._fitted.needs(definition)
        if data is not None:
            inputs = {next(iter(needed or self._kinds)): data} | inputs
        if not (inputs and set(needed) <= inputs.keys() <= self._kinds.keys()):
            raise Error(f"this needs data for {', '.join(needed)}, and was given {', '.join(inputs) or 'none'}")
        return {name: self._column(name, inputs[name]) for name in needed or inputs}

    def _column(self, name: str, data: Any) -> _arrays.Column:
        kind = self._kinds[name]
        return _tables.features(self._fitted, name, data) if kind == "features" else _arrays.column(name, kind, data)

    def _only_machine(self) -> Machine:
        if len(self.machines) > 1:
            raise Error(f"each pair of the {len(self.classes)} classes has a solution of its own, in `machines`")
        return self.machines[0]

    def _vector(self, space: str, positions: Positions, values: Floats, support: Any) -> Floats | Expansion:
        kernel = self.kernels[space]["kernel"]
        if kernel != "linear":
            return Expansion(values, positions, None if kernel == "precomputed" else support)
        coordinates = np.zeros(self._fitted.width(space) or 0)
        coordinates[positions] = values
        return coordinates

    def _machine(self, parts: "_core.MachineParts", support: dict[str, Any]) -> Machine:
        report, columns = json.loads(parts["report"]), dict(parts["columns"])
        vectors = {name: self._vector(*own, support[own[0]]) for name, own in parts["vectors"].items()}
        known = {**numbers(report["variables"]), **vectors, **columns}
        variables = {name: known[name] for name in self._model.variables if name in known}
        definitions = {name: columns[name] for name in self._model.definitions if name in columns}
        multipliers = {name: own for name, own in columns.items() if name not in variables | definitions}
        return Machine(
            pair=parts["pair"],
            certificate=Certificate.from_report(report),
            rows=parts["rows"],
            support=parts["support"],
            variables=variables,
            multipliers={**multipliers, **numbers(report["multipliers"])},
            definitions=definitions,
        )


def _flattened(columns: Floats) -> Floats:
    return columns[:, 0] if columns.shape[1] == 1 else columns
