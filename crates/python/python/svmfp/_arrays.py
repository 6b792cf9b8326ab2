"""Users' arrays in the few shapes that the extension module reads. Floats of either width are not copied."""

import sys
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._errors import Error

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.intp]
MatrixLike: TypeAlias = ArrayLike | sp.sparray | sp.spmatrix
Features: TypeAlias = NDArray[np.floating[Any]] | sp.csr_array | sp.csr_matrix


class Table(TypedDict):
    """Features that have one-hot columns."""

    numbers: Features
    cells: list[list[str]]
    """The text of each one-hot column, which is empty where it is missing."""


Column: TypeAlias = Features | Table | tuple[list[str], NDArray[np.uint32]]

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_NO_CLASS = np.iinfo(np.uint32).max


def is_missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    if array.dtype.kind != "O":
        return np.isnan(array) if array.dtype.kind == "f" else np.zeros(array.shape, bool)
    if pandas := sys.modules.get("pandas"):
        return np.asarray(pandas.isna(array))
    missing = [own is None or (isinstance(own, float | np.floating) and np.isnan(own)) for own in array.flat]
    return np.array(missing, bool).reshape(array.shape)


def _floats(name: str, data: Any, dimensions: int, widths: tuple[np.dtype[Any], ...]) -> Any:
    """An aligned array, or a sparse one, of one of the given types."""
    array = data if sp.issparse(data) and dimensions == 2 else np.asarray(data)
    if array.ndim != dimensions:
        raise Error(f"`{name}` must be a {dimensions}-dimensional array, and its shape is {array.shape}")
    if array.dtype in widths:
        return array if sp.issparse(array) or array.flags.aligned else array.copy()
    if array.dtype.kind in "cmM":
        raise Error(f"`{name}` must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "O":
        array = np.where(is_missing(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        for label in column_names(data) or ():
            _floats(f"{name}[{label!r}]", data[label], 1, widths)
        raise Error(f"`{name}` must hold numbers: {error}") from error


def features(name: str, data: MatrixLike) -> Features:
    """A matrix of floats, or a CSR matrix with sorted and distinct indices."""
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype in FLOATS and data.flags.aligned:
        return data
    matrix = _floats(name, data, 2, FLOATS)
    if sp.issparse(matrix) and not (matrix := matrix.tocsr()).has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def values(name: str, data: ArrayLike) -> Floats:
    """One `float64` for each row."""
    array: Floats = _floats(name, data, 1, FLOATS[:1])
    return array


def column_names(data: object) -> list[str] | None:
    """The names of a frame's columns, if they are distinct strings."""
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else None


class Labels(NamedTuple):
    """A class for each row."""

    classes: NDArray[Any]
    """The classes, sorted."""
    names: list[str]
    """Their names in the library and in fitted files."""
    codes: NDArray[np.uint32]
    """Each row's position among them."""

    def name_of(self, label: object) -> str:
        """The library's name for a label."""
        named = zip(self.classes.tolist(), self.names, strict=True)
        return next((name for own, name in named if own == label), str(label))


def missing_labels(data: ArrayLike, array: NDArray[Any]) -> NDArray[np.bool_]:
    """Which labels are missing, given the data and its array, in which a NaN among strings has become text."""
    return is_missing(np.asarray(data, object) if array.dtype.kind in "US" and array is not data else array)


def labels(name: str, data: ArrayLike) -> Labels:
    """Sorts labels into classes. NaN, None and pandas' NA are missing."""
    array = np.asarray(data)
    if array.ndim != 1:
        raise Error(f"`{name}` must be a 1-dimensional array, and its shape is {array.shape}")
    if (missing := missing_labels(data, array)).any():
        known = labels(name, array[~missing].tolist() if array.dtype.kind == "O" else array[~missing])
        codes = np.full(len(array), _NO_CLASS, np.uint32)
        codes[~missing] = known.codes
        return known._replace(codes=codes)
    classes = np.unique(array)
    codes = classes.searchsorted(array).astype(np.uint32)
    return Labels(classes, _names_of(classes), codes)


def _names_of(classes: NDArray[Any]) -> list[str]:
    """Text and integers keep their spelling, and other numbers take the command line's."""
    own = classes.tolist()
    texts = [str(label) for label in own]
    return texts if all(isinstance(label, str | int) for label in own) else _core.class_names(texts)


def label_type(classes: NDArray[Any]) -> str | None:
    """The type of the classes, if it is one that their names cannot tell."""
    return next(
        (kind.__name__ for kind in (str, float) if all(isinstance(own, kind) for own in classes.tolist())), None
    )


def classes_of(names: list[str], given: Labels | None, recorded: str | None) -> NDArray[Any]:
    """The classes of some names: of their recorded type, or as given, or else the booleans or numbers spelt so."""
    if recorded:
        return np.array(names, recorded)
    if given is not None and names == given.names:
        return given.classes
    if given is not None and set(names) <= set(given.names):
        position = {name: at for at, name in enumerate(given.names)}
        return given.classes[[position[name] for name in names]]
    if set(names) <= {"False", "True"}:
        return np.array([name == "True" for name in names])
    for number in (int, float):
        with suppress(ValueError):
            numbers = np.array([number(name) for name in names])
            if _names_of(numbers) == names and len(np.unique(numbers)) == len(names) and "nan" not in names:
                return numbers
    return np.array(names)


def column(name: str, kind: str, data: Any) -> Column:
    """The data of an input of any kind."""
    if kind == "labels":
        return labels(name, data)[1:]
    return features(name, data) if kind == "features" else values(name, data)
