"""Sorts the keywords of a call into data, settings and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from . import _arrays, _core
from ._errors import Error
from ._threads import current_limit

_NAMED = frozenset({"form", "over", "solver", "method", "scale", "missing"})
_OPTIONS = _NAMED | {"tol", "time_limit", "max_iter", "weights", "class_weight", "positive", "memory"}


@dataclass
class Request:
    """A model with its data, settings and options, as the extension module reads them."""

    model: _core.Model
    threads: int | None
    columns: dict[str, _arrays.Column] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)
    labels: _arrays.Labels | None = None
    settings: list[tuple[str, str]] = field(default_factory=list)
    weights: _arrays.Floats | None = None
    balanced: bool = False
    class_weight: list[tuple[str, float]] | None = None
    scale: str | None = None
    missing: str | None = None
    positive: str | None = None
    form: str | None = None
    over: str | None = None
    solver: str = "auto"
    method: str | None = None
    tol: float = 1e-3
    memory: int | None = None
    time_limit: float | None = None
    max_iter: int | None = None

    def bind(self, name: str, kind: str, data: Any) -> None:
        """Takes the data of an input."""
        if kind == "labels" and self.labels is None:
            self.labels = _arrays.labels(name, data)
            self.columns[name] = (self.labels.names, self.labels.codes)
        else:
            self.columns[name] = _arrays.column(name, kind, data)
        if kind == "features" and (names := _arrays.column_names(data)):
            self.names[name] = names

    def choose(self, option: str, value: Any) -> None:
        """Takes an option. The data must be bound first."""
        name_of = self.labels.name_of if self.labels else str
        if option == "memory" and not (isinstance(value, Real) and 0 <= float(value) < 2**40):
            raise Error(f"`{option}` must be a finite number of at least 0, not {value!r}")
        if option in _NAMED and not isinstance(value, str):
            example = ' such as "standard" or "range"' if option == "scale" else ""
            raise Error(f"`{option}` must be a name{example}, not {value!r}")
        if option in ("tol", "time_limit") and not isinstance(value, Real):
            raise Error(f"`{option}` must be a number, not {value!r}")
        if option in _NAMED or option in ("tol", "time_limit"):
            setattr(self, option, value)
        elif option == "max_iter":
            self.max_iter = count(option, value)
        elif option == "memory":
            self.memory = int(value * 2**20)
        elif option == "weights":
            self.weights = _arrays.values(option, value)
        elif option == "positive":
            self.positive = name_of(value)
        elif isinstance(value, Mapping):
            self.class_weight = [(name_of(label), weight) for label, weight in value.items()]
        elif isinstance(value, str) and value == "balanced":
            self.balanced = True
        else:
            raise Error(f'`class_weight` must be "balanced" or a dict of labels and weights, not {value!r}')


def count(name: str, value: Any) -> int:
    """A whole number of at least 0, which may be written as `1e4`."""
    if not (isinstance(value, int | float | np.integer | np.floating) and 0 <= value < 2**64 and value == int(value)):
        raise Error(f"`{name}` must be a whole number of at least 0, not {value!r}")
    return int(value)


def setting_name(keyword: str) -> str:
    """A keyword as the model spells it: `x__gamma` is `x.gamma`, and `lambda_` is `lambda`."""
    head, _, tail = keyword.rpartition("__")
    if head and tail in ("kernel", "gamma", "degree", "coef0"):
        return f"{head}.{tail}"
    return "lambda" if keyword == "lambda_" else keyword


def keyword_of(setting: str) -> str:
    """The keyword for a setting that the model spells with a dot."""
    return setting.replace(".", "__")


def setting_text(name: str, value: object) -> str:
    """A setting's value as the library reads it, with every digit."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | Real):
        return repr(float(value))
    raise Error(f"`{name}` is not an input, so it must be a number or a name, not {type(value).__name__}")


def request(model: _core.Model, values: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> Request:
    """Sorts arguments. A keyword that is both an option and a name of the model is the model's, unless `values` is."""
    given, kinds, result = dict(values or {}), dict(model.inputs), Request(model, current_limit())
    own = kinds.keys() | dict(model.parameters).keys()
    options = {name: keywords[name] for name in keywords if name in _OPTIONS and (name not in own or name in given)}
    given.update((name, value) for name, value in keywords.items() if name not in options)
    for name, kind in kinds.items():
        if (data := given.pop(name, None)) is None:
            raise Error(f"{model.name} needs data for `{name}`; its inputs are {', '.join(kinds)}")
        result.bind(name, kind, data)
    if "sample_weight" in given.keys() - own:
        raise Error("the keyword for the rows' weights is `weights`, not `sample_weight`")
    for name, value in options.items():
        if value is not None:
            result.choose(name, value)
    result.settings = [(setting_name(name), setting_text(name, own)) for name, own in given.items() if own is not None]
    return result
