# mypy: disable-error-code="import-not-found,import-untyped"
"""Kernel SVMs in scikit-learn, scikit-learn-intelex and LIBSVM."""

from functools import partial
from itertools import combinations
from types import ModuleType
from typing import Any

import numpy as np
import sklearn.svm
import sklearnex.svm
from expansion import dual_objective, score
from libsvm import svmutil
from race import Entrants, Findings, Trial
from scipy import sparse
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from workload import Array, Workload

PRECISIONS = ("float32", "float64")
SMALL_CACHE, LARGE_CACHE = 200, 8000
CLASSES = {"c_svm": "SVC", "nu_svm": "NuSVC", "svr": "SVR"}
LIBSVM_TYPES = {"c_svm": 0, "nu_svm": 1, "svr": 3}
LIBSVM_FLAGS = {"C": "-c", "nu": "-n", "epsilon": "-p", "x.gamma": "-g"}


def kernel(workload: Workload) -> Entrants:
    """Fit with intelex at each precision and cache size, and with LIBSVM."""
    x, y = workload.dense("train")
    return {**_intelex(workload, x, y), "LIBSVM": partial(_libsvm, workload, x, y)}


def multiclass(workload: Workload) -> Entrants:
    """Fit with scikit-learn, and with intelex at each precision and cache size."""
    x, y = workload.dense("train")
    plain = partial(_fit, workload, _estimator(workload, sklearn.svm, LARGE_CACHE), x, y, "float64")
    return {"scikit-learn": plain, **_intelex(workload, x, y)}


def predict(workload: Workload) -> Entrants:
    """Predict with intelex at each precision."""
    x, y = workload.dense("train")
    test, targets = workload.dense("test", x.shape[1])

    def set_up(precision: str) -> Trial:
        fitted = _estimator(workload, sklearnex.svm, LARGE_CACHE).fit(x.astype(precision), y)
        call = partial(fitted.predict, test.astype(precision))
        return Trial(call, lambda predictions: {"score": score(workload, predictions, targets)})

    return {f"intelex, {precision}": partial(set_up, precision) for precision in PRECISIONS}


def search(workload: Workload) -> Entrants:
    """Cross-validate the grid with two jobs, over intelex and over scikit-learn."""
    x, y = workload.dense("train")

    def set_up(library: ModuleType, precision: str) -> Trial:
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        estimator = _estimator(workload, library, SMALL_CACHE)
        grid = GridSearchCV(estimator, _renamed(workload.row["grid"]), cv=folds, n_jobs=2)
        return Trial(partial(grid.fit, x.astype(precision), y), lambda fitted: {"score": float(fitted.best_score_)})

    return {
        "GridSearchCV, intelex": partial(set_up, sklearnex.svm, "float32"),
        "GridSearchCV, scikit-learn": partial(set_up, sklearn.svm, "float64"),
    }


def _renamed(settings: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix("x."): value for name, value in settings.items()}


def _estimator(workload: Workload, library: ModuleType, cache: int) -> Any:
    return getattr(library, CLASSES[workload.row["model"]])(cache_size=cache, **_renamed(workload.settings))


def _intelex(workload: Workload, x: Array, y: Array) -> Entrants:
    return {
        f"intelex, {precision}, {cache} MB": partial(
            _fit, workload, _estimator(workload, sklearnex.svm, cache), x, y, precision
        )
        for precision in PRECISIONS
        for cache in (SMALL_CACHE, LARGE_CACHE)
    }


def _fit(workload: Workload, estimator: Any, x: Array, y: Array, precision: str) -> Trial:
    def assess(fitted: Any) -> Findings:
        findings = {"objective": _objective(workload, x[fitted.support_], y[fitted.support_], fitted.dual_coef_)}
        if workload.row["test"]:
            test, targets = workload.dense("test", x.shape[1])
            findings["score"] = score(workload, fitted.predict(test.astype(precision)), targets)
        return findings

    return Trial(partial(estimator.fit, x.astype(precision), y), assess)


def _objective(workload: Workload, x: Array, y: Array, coefficients: Array) -> float:
    """Add the dual objectives of all pairs of classes, from coefficients laid out as in `SVC.dual_coef_`."""
    if len(coefficients) == 1:
        return dual_objective(workload, x, y, coefficients[0])
    total = 0.0
    for (i, first), (j, second) in combinations(enumerate(np.unique(y)), 2):
        pair = np.where(y == first, coefficients[j - 1], 0) + np.where(y == second, coefficients[i], 0)
        total += dual_objective(workload, x[pair != 0], y[pair != 0], pair[pair != 0])
    return total


def _libsvm(workload: Workload, x: Array, y: Array) -> Trial:
    flags = " ".join(f"{LIBSVM_FLAGS[name]} {value}" for name, value in workload.settings.items())
    options = f"-q -s {LIBSVM_TYPES[workload.row['model']]} -m {LARGE_CACHE} {flags}"

    def assess(model: Any) -> Findings:
        support = np.array(model.get_sv_indices()) - 1
        findings = {"objective": _objective(workload, x[support], y[support], np.array(model.get_sv_coef()).T)}
        if workload.row["test"]:
            test, targets = workload.dense("test", x.shape[1])
            predictions = svmutil.svm_predict(targets, sparse.csr_matrix(test), model, "-q")[0]
            findings["score"] = score(workload, np.array(predictions), targets)
        return findings

    return Trial(partial(svmutil.svm_train, svmutil.svm_problem(y, sparse.csr_matrix(x)), options), assess)
