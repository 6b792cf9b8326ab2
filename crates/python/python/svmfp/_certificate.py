"""What a solve says about itself."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


def numbers(values: Mapping[str, float | None]) -> dict[str, float]:
    """Numbers from JSON, where one that does not exist is null."""
    return {name: math.nan if value is None else value for name, value in values.items()}


@dataclass(frozen=True)
class Certificate:
    """How a solve ended, and the proof. A figure that does not exist is NaN.

    With more than two classes the objectives add over the pairs, and the worst gap and violation count.
    """

    status: str
    """`optimal`, `infeasible`, `unbounded` or `not_converged`."""
    solver: str
    """The solver that ran: `smo`, `linear` or `clarabel`."""
    form: str
    """The form that was solved."""
    objective: float
    """The objective of the model as written, at the recovered solution."""
    dual_objective: float
    """A bound on the optimum from the other side."""
    gap: float
    """The distance between the two, relative to the objective."""
    violation: float
    """The worst relative violation of a constraint or an optimality condition."""
    parameters: dict[str, float]
    """Every parameter, with the equivalent C, Delta, nu, mu and theta where they exist."""
    support_vectors: int
    """The number of training rows that the decision function rests on."""
    iterations: int
    """The solver's steps or iterations."""
    seconds: float
    """The time of the solve, which a file or a pickle does not keep."""

    @classmethod
    def from_report(cls, report: Mapping[str, Any]) -> Self:
        """The certificate in an object that `svmfp-model solve --json` prints."""
        figures = numbers({field.name: report[field.name] for field in fields(cls) if field.type is float})
        known = {**report, **figures, "parameters": numbers(report["parameters"])}
        return cls(**{field.name: known[field.name] for field in fields(cls)})

    def __str__(self) -> str:
        """One line."""
        return (
            f"{self.status} by {self.solver} on the {self.form} form: objective {self.objective:.8g}, "
            f"gap {self.gap:.2g}, violation {self.violation:.2g}, {self.support_vectors} support vectors, "
            f"{self.iterations} iterations"
        )
