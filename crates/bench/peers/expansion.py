"""Recomputes a peer's objective and score from its coefficients, in double precision."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from workload import Array, Workload

BLOCK = 512


@dataclass(frozen=True)
class Expansion:
    """The vector w = Σ coefficients[i] φ(rows[i]) in the feature space of an RBF kernel."""

    rows: Array
    coefficients: Array
    gamma: float

    def at(self, points: Array) -> Array:
        """Evaluate the inner product of w with each point."""
        blocks = (points[start : start + BLOCK] for start in range(0, len(points), BLOCK))
        return np.concatenate([rbf_kernel(block, self.rows, gamma=self.gamma) @ self.coefficients for block in blocks])


def dual_objective(workload: Workload, x: Array, y: Array, coefficients: Array) -> float:
    """Evaluate the dual of the workload's model, given the support vectors and their signed coefficients."""
    settings = workload.settings
    a = coefficients.astype(np.float64)
    half_norm = a @ Expansion(x, a, settings["x.gamma"]).at(x) / 2
    total = np.abs(a).sum()
    match workload.row["model"]:
        case "c_svm":
            return float(total - half_norm)
        case "nu_svm":
            return float(-half_norm * (settings["nu"] / total) ** 2)
        case "svr":
            return float(y @ a - settings["epsilon"] * total - half_norm)
        case other:
            raise ValueError(f"no dual objective is known for {other}")


def score(workload: Workload, predictions: Array, targets: Array) -> float:
    """Compute the accuracy, or for a regressor the root mean squared error."""
    if workload.row["regression"]:
        return float(np.sqrt(np.mean((predictions - targets) ** 2)))
    return float(np.mean(predictions == targets))
