"""New rows for a model that was trained on a table. The library finds the columns, and expands the one-hot ones."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from . import _arrays, _core
from ._errors import Error

_READ_AS_MISSING = frozenset({"#N/A", "#NA", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"})
"""Words that can be levels, and that `pandas.read_csv` turns into NaN."""


def features(fitted: _core.Fitted, name: str, data: Any) -> _arrays.Column:
    """The data of a features input, with its columns in the order of training."""
    levels, names = fitted.levels(name), None
    if hasattr(data, "columns") and (trained := fitted.column_names(name)):
        if not (names := _arrays.column_names(data)):
            raise Error(
                f"`{name}` had named columns in training, and this frame's names are not distinct strings; "
                "name them, or give an array to match them by position"
            )
        if names == trained and not levels:
            return _arrays.features(name, data)
        if not set(trained) <= set(names):
            trained = [names[at] for at in fitted.locate(name, names, len(names))]
        return _split(name, levels, trained, data.__getitem__, len(data))
    if not levels:
        return _arrays.features(name, data)
    array = data.toarray() if sp.issparse(data) else np.asarray(data, None if isinstance(data, np.ndarray) else object)
    if array.ndim != 2:
        raise Error(f"`{name}` must be a frame or a 2-dimensional array, and its shape is {array.shape}")
    return _split(name, levels, fitted.locate(name, None, array.shape[1]), lambda at: array[:, at], len(array))


def _split(name: str, levels: list[list[str]], labels: list[Any], take: Any, rows: int) -> _arrays.Column:
    """The numbers and the one-hot cells of some columns, which `take` gives by their labels."""
    numeric = labels[: len(labels) - len(levels)]
    numbers = _arrays.features(name, take(numeric)) if numeric else np.empty((rows, 0))
    cells = [_cells(label, take(label), own) for label, own in zip(labels[len(numeric) :], levels, strict=True)]
    return _arrays.Table(numbers=numbers, cells=cells) if cells else numbers


def _cells(label: object, column: Any, levels: list[str]) -> list[str]:
    """A one-hot column as a file would spell it."""
    array = np.asarray(column)
    missing = _arrays.is_missing(array)
    if missing.any() and (lost := _READ_AS_MISSING.intersection(levels)):
        raise Error(
            f"column `{label}` has missing values, which may be its level `{min(lost)}`; read the table with "
            'keep_default_na=False, and write "" for a level that is missing'
        )
    return ["" if gap else str(cell) for cell, gap in zip(array, missing, strict=True)]
