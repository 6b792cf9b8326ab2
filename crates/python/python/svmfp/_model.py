"""A model in the language: its forms, and the ways to solve it."""

import os
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from . import _arrays, _core, _results
from ._errors import ConvergenceError
from ._request import Request, count, request, setting_name, setting_text
from ._results import Bounds, ConicForm, Form, Table
from ._solution import Solution


def catalogue() -> list[str]:
    """The names of the built-in models."""
    return _core.catalogue()


def is_built_in(path: object) -> bool:
    """Whether this names a built-in model, and no file."""
    return isinstance(path, str) and path in catalogue() and not Path(path).is_file()


@lru_cache(maxsize=128)
def _compiled(name: str, source: str) -> _core.Model:
    """Equal models share their derivations, so that clones and unpickled copies do not derive them again."""
    return _core.Model(name, source)


class Model:
    """A margin model, written as its primal.

    `solve`, `bounds`, `path`, `tune` and `conic` take these keywords:

    - Each input by its name: features as a 2-D array, a sparse matrix or a frame, and labels or values as a 1-D array.
    - Parameters by their names, with `lambda_` for `lambda`. `nu`, `mu` or `theta` selects that form.
    - Kernel settings such as `x__kernel="poly"`, `x__gamma=0.5`, `x__degree=2` and `x__coef0=1`.
    - `weights`, `class_weight`, `positive`, `scale` and `missing`, which prepare the data as on the command line.
    - `form`, `over`, `solver`, `method`, `tol`, `memory` (MiB), `time_limit` (seconds) and `max_iter`.
      `max_iter` is checked between the solver's rounds, and a certified result is never thrown away for it.

    Inputs and settings may also be given in a mapping, as the first argument.
    """

    def __init__(self, source: str, name: str = "model") -> None:
        """Checks source text, and raises `ModelError` with the compiler's diagnostic if it is wrong."""
        self._compiled = _compiled(name, source)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Reads a `.fp` file, or else takes the catalogue model of that name."""
        if is_built_in(path):
            return built_in(str(path))
        loaded = _core.Model.load(path)
        return cls(loaded.source, loaded.name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the source."""
        return type(self), (self.source, self.name)

    def __repr__(self) -> str:
        """Its name, inputs and parameters."""
        return f"<Model {self.name}({', '.join([*self.inputs, *self.parameters])})>"

    @property
    def name(self) -> str:
        """Its name."""
        return self._compiled.name

    @property
    def source(self) -> str:
        """Its source text."""
        return self._compiled.source

    @property
    def inputs(self) -> dict[str, str]:
        """Each input with its kind: `features`, `labels` or `values`."""
        return dict(self._compiled.inputs)

    @property
    def parameters(self) -> dict[str, float | None]:
        """Each parameter with its default, if it has one."""
        return dict(self._compiled.parameters)

    @property
    def forms(self) -> list[str]:
        """The forms that it has."""
        return self._compiled.forms()

    def compile(self, form: str = "dual", *, over: str | None = None, explain: bool = False) -> Form:
        """One of its forms. `over` names the parameter that the form trades, and `explain` adds the derivation."""
        return Form(**self._compiled.compile(form, over, explain))

    def solve(
        self, values: Mapping[str, Any] | None = None, /, *, probability: bool = False, seed: int = 0, **keywords: Any
    ) -> Solution:
        """Solves, or raises `NoSolutionError` or `ConvergenceError`: every solution is certified.

        `probability` calibrates a classifier on five folds, which `seed` shuffles.
        """
        return solve(self._request(values, keywords), count("seed", seed) if probability else None)

    def bounds(self, values: Mapping[str, Any] | None = None, /, **keywords: Any) -> Bounds:
        """The range in which nu, and each parameter that is equivalent to it, changes the solution."""
        return _results.bounds(_core.bounds(self._request(values, keywords)))

    def path(
        self, values: Mapping[str, Any] | None = None, /, *, over: str | None = None, steps: int = 20, **keywords: Any
    ) -> Table:
        """Solves across the range of the parameter `over`, by default nu, each time from the last solution.

        The result has a column for each parameter, and `status`, `objective`, `gap`, `support_vectors` and `errors`.
        """
        steps = count("steps", steps)
        return _results.path(_core.path(self._request(values, keywords), over and setting_name(over), steps))

    def tune(
        self,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        grid: Mapping[str, Iterable[float | str] | float] | None = None,
        folds: int = 5,
        groups: ArrayLike | None = None,
        metric: str | None = None,
        budget: int | None = None,
        probability: bool = False,
        seed: int = 0,
        **keywords: Any,
    ) -> Solution:
        """Cross-validates settings, and solves with the best. `Solution.tuning` has the ranking.

        `grid` gives the values to try for some settings. Without it the search finds its own, within `budget` fits.
        Folds are stratified, and keep `groups` whole. `metric` is `accuracy`, `balanced_accuracy`, `f1`, `auc`,
        `rmse`, `mae` or `r2`.
        """
        asked = self._request(values, keywords)
        axes = [
            (setting_name(name), [setting_text(name, own) for own in _listed(axis)])
            for name, axis in (grid or {}).items()
        ]
        codes = None if groups is None else _arrays.labels("groups", groups).codes
        budget, seed = None if budget is None else count("budget", budget), count("seed", seed)
        plan = {"grid": axes, "folds": count("folds", folds), "groups": codes, "metric": metric, "budget": budget}
        return Solution._of(_core.tune(asked, plan | {"probability": probability, "seed": seed}), asked.labels)

    def conic(
        self, values: Mapping[str, Any] | None = None, /, *, quadratic: bool = True, **keywords: Any
    ) -> ConicForm:
        """The numeric standard form of the model, or of `form`. Unless `quadratic`, squares become cones too."""
        return _results.conic_form(_core.conic(self._request(values, keywords), quadratic))

    def _request(self, values: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> Request:
        return request(self._compiled, values, keywords)


def _listed(axis: object) -> Iterable[object]:
    """The values of a grid's axis, which may be a single one."""
    return axis if isinstance(axis, Iterable) and not isinstance(axis, str) else [axis]


def solve(asked: Request, calibration_seed: int | None) -> Solution:
    """Solves, and calibrates if there is a seed."""
    try:
        return Solution._of(_core.fit(asked, calibration_seed), asked.labels)
    except ConvergenceError as error:
        if asked.max_iter is not None:
            error.add_note(f"It was allowed max_iter={asked.max_iter} steps.")
        raise


@cache
def built_in(name: str) -> Model:
    """A model of the catalogue, whatever files there are."""
    return Model(_core.Model.built_in(name).source, name)
