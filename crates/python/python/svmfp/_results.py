"""What a model returns besides solutions: its forms, its parameters' ranges, and the tables of paths and searches."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from ._arrays import Floats
from ._request import keyword_of

Table: TypeAlias = dict[str, NDArray[Any]]
"""Columns by name, which `pandas.DataFrame` takes."""


@dataclass(frozen=True, repr=False)
class Form:
    """A symbolic form of a model. It prints as text, and a notebook typesets it."""

    title: str
    """One line that says what it is."""
    solver: str
    """The solver that it gets, and why."""
    text: str
    """The form in Unicode."""
    latex: str
    """The form in LaTeX that needs only amsmath."""
    source: str
    """The form as a model of its own, for `Model`."""

    def __repr__(self) -> str:
        """The form in Unicode."""
        return self.text.rstrip()

    def _repr_markdown_(self) -> str:
        """The LaTeX with its list of steps in Markdown, since a notebook typesets only the formulas."""
        body = re.sub(r"^(%.*|\\(begin|end)\{enumerate\})\n", "", self.latex, flags=re.MULTILINE)
        body = re.sub(r"^\\item \\emph\{(.*?)\}", r"\n*\1*", body, flags=re.MULTILINE)
        body = re.sub(r"^\\\[$(.*?)^\\\]$", r"\n$$\1$$\n", body, flags=re.MULTILINE | re.DOTALL)
        title = re.sub(r"[^\w :-]|_", lambda found: f"&#{ord(found[0])};", self.title)
        return f"**{title}**\n{body}"


@dataclass(frozen=True, eq=False)
class ConicForm:
    """Minimise ½ xᵀPx + qᵀx + constant subject to Ax + s = b, with s in the cones."""

    P: sp.csc_array
    """The upper triangle of P."""
    q: Floats
    A: sp.csc_array
    b: Floats
    cones: list[tuple[str, tuple[float, ...]]]
    """The cones that cover consecutive rows, each as the name and the arguments of its class in `clarabel`."""
    constant: float
    negated: bool
    """Whether the model maximises, so that its objective is the negative of this one."""
    rows: list[str] = field(repr=False)
    """The constraint that each row comes from."""
    columns: list[str] = field(repr=False)
    """The variable that each column stands for."""


def conic_form(parts: dict[str, Any]) -> ConicForm:
    """The conic form from its parts, of which the cones are in Clarabel's JSON."""
    cones = [item for cone in json.loads(parts.pop("cones")) for item in cone.items()]
    return ConicForm(cones=[(name, () if size == [] else (size,)) for name, size in cones], **parts)


class Range(NamedTuple):
    """The range in which a parameter changes the solution. None is no bound."""

    min: float | None
    max: float | None
    zero: float | None = None
    """For nu only: the value up to which w = 0, so that nu is usable in (zero, max]."""


class Bounds(dict[str, Range]):
    """The range of nu and of each parameter that is equivalent to it."""

    complete: bool = True
    """Whether the end of the path was reached. If not, the solution still changes at the ends for large C."""


def bounds(text: str) -> Bounds:
    """The ranges in what `svmfp-model bounds --json` prints."""
    ranges = json.loads(text)
    result = Bounds((name, Range(**ends)) for name, ends in ranges.items() if isinstance(ends, dict))
    result.complete = ranges.get("complete") is not False
    return result


def _table(records: Iterable[Mapping[str, Any]]) -> Table:
    """Records as columns. A number that is absent is NaN."""
    rows = list(records)
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    return {
        name: np.array(cells, object if any(isinstance(cell, str) for cell in cells) else float)
        for name, cells in columns.items()
    }


def path(text: str) -> Table:
    """The table in what `svmfp-model path --json` prints."""
    result = json.loads(text)
    figures = ("status", "objective", "gap", "support_vectors", "errors")
    return _table(
        {result["over"]: point["value"]} | point["parameters"] | {name: point[name] for name in figures}
        for point in result["points"]
    )


@dataclass(frozen=True, eq=False)
class Tuning:
    """The record of a search by cross-validation."""

    best: dict[str, float | str]
    """The settings that won, as keywords of `Model.solve`."""
    score: float
    """Their mean score over the folds."""
    metric: str
    """What the scores measure."""
    trials: Table = field(repr=False)
    """Every combination that was tried, the best first, with its `score`, `deviation` and `status`."""


def tuning(text: str) -> Tuning:
    """The search in what `svmfp-model tune --json` prints."""
    result = json.loads(text)
    settings = [{keyword_of(name): own for name, own in trial["parameters"].items()} for trial in result["trials"]]
    figures = [{name: trial[name] for name in ("score", "deviation", "status")} for trial in result["trials"]]
    trials = _table(first | second for first, second in zip(settings, figures, strict=True))
    return Tuning(settings[0], figures[0]["score"], result["metric"], trials)
