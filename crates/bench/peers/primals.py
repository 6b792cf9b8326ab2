# mypy: disable-error-code="attr-defined,import-not-found,no-untyped-call"
"""The models' primals in CVXPY, on explicit kernel features, solved by Clarabel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from race import Entrants, Trial
from scipy.linalg.lapack import dpstrf
from sklearn.metrics.pairwise import rbf_kernel
from workload import Array, Workload


def features(x: Array, gamma: float) -> Array:
    """Factor the RBF Gram matrix as F Fᵀ. Pivoting finds the rank, and F has half the entries of an eigenbasis."""
    factor, pivots, rank, _ = dpstrf(rbf_kernel(x, gamma=gamma), lower=True)
    return np.asarray(np.tril(factor)[np.argsort(pivots), :rank])


class Primal:
    """The data, parameters and constraints of a problem being written, with w, its scores and the bias."""

    def __init__(self, settings: dict[str, Any], x: Array, y: Array, xs: Array | None) -> None:
        """Start from the decision function f = F w + b."""
        self.settings, self.y, self.xs = settings, y, xs
        self.constraints: list[Any] = []
        self.w, self.scores = self.space(x, settings["x.gamma"])
        self.f = self.scores + cp.Variable()
        self.margin = cp.multiply(y, self.f)

    @staticmethod
    def space(x: Array, gamma: float) -> tuple[Any, Any]:
        """Make a vector in a feature space, and its inner products with the samples."""
        factor = features(x, gamma)
        w = cp.Variable(factor.shape[1])
        return w, factor @ w

    def named(self, expression: Any) -> Any:
        """Give a variable to an expression that is used twice, so that its dense block appears once."""
        variable = cp.Variable(expression.shape)
        self.constraints.append(variable == expression)
        return variable

    def regularised(self, losses: Any) -> Any:
        """Write ½‖w‖² + C Σ losses."""
        return cp.sum_squares(self.w) / 2 + self.settings["C"] * cp.sum(losses)

    def corrected(self) -> tuple[Any, Any]:
        """Add SVM+'s correcting function φ; return its vector, and the loss Σ pos(φ) at margins of at least 1 - φ."""
        if self.xs is None:
            raise ValueError("SVM+ needs privileged features")
        ws, scores = self.space(self.xs, self.settings["xs.gamma"])
        phi = self.named(scores + cp.Variable())
        self.constraints.append(self.margin >= 1 - phi)
        return ws, cp.sum(cp.pos(phi))


def _dwd(p: Primal) -> Any:
    xi = cp.Variable(len(p.y), nonneg=True)
    p.constraints.append(cp.norm(p.w) <= 1)
    return cp.sum(cp.inv_pos(p.named(p.margin + xi)) + p.settings["C"] * xi)


def _quantile(p: Primal) -> Any:
    residual = p.y - p.f
    return p.regularised(cp.pos(residual) + (p.settings["tau"] - 1) * residual)


def _svdd(p: Primal) -> Any:
    radius = cp.Variable()
    distances = 1 - 2 * p.scores + cp.sum_squares(p.w)
    return radius + cp.sum(cp.pos(distances - radius)) / (p.settings["nu"] * len(p.y))


def _svm_plus(p: Primal) -> Any:
    ws, loss = p.corrected()
    p.constraints.append(cp.norm(cp.hstack([p.w, np.sqrt(p.settings["gamma"]) * ws])) <= 1 / p.settings["Delta"])
    return loss


def _two_ball_svm_plus(p: Primal) -> Any:
    ws, loss = p.corrected()
    p.constraints += [cp.norm(p.w) <= p.settings["R"], cp.norm(ws) <= p.settings["Rs"]]
    return loss


# Each model's objective; a function adds its constraints to the primal.
OBJECTIVES: dict[str, Callable[[Primal], Any]] = {
    "c_svm": lambda p: p.regularised(cp.pos(1 - p.margin)),
    "l2_svm": lambda p: p.regularised(cp.sum_squares(cp.pos(1 - p.margin))),
    "logistic": lambda p: p.regularised(cp.logistic(-p.margin)),
    "dwd": _dwd,
    "svr": lambda p: p.regularised(cp.pos(cp.abs(p.named(p.y - p.f)) - p.settings["epsilon"])),
    "quantile": _quantile,
    "svdd": _svdd,
    "svm_plus": _svm_plus,
    "robust_svm.fp": lambda p: p.regularised(cp.pos(1 - p.margin + p.settings["r"] * cp.norm(p.w))),
    "norm_svm.fp": lambda p: cp.norm(p.w) + p.settings["C"] * cp.sum(cp.pos(1 - p.margin)),
    "two_ball_svm_plus.fp": _two_ball_svm_plus,
}


def entrants(workload: Workload) -> Entrants:
    """Factor the kernels, write the problem and solve it."""
    x, y = workload.dense("train")
    xs = workload.dense("privileged")[0] if workload.row["privileged"] else None
    call = partial(_solve, workload, x, y, xs)
    return {"CVXPY": lambda: Trial(call, lambda objective: {"objective": objective})}


def _solve(workload: Workload, x: Array, y: Array, xs: Array | None) -> float:
    primal = Primal(workload.settings, x, y, xs)
    objective = OBJECTIVES[workload.row["model"]](primal)
    return float(cp.Problem(cp.Minimize(objective), primal.constraints).solve(solver=cp.CLARABEL))
