# mypy: disable-error-code="import-not-found,import-untyped"
"""LIBLINEAR's dual solver for the hinge loss."""

import timeit
from functools import partial
from typing import Any

import numpy as np
from liblinear import liblinearutil
from race import Entrants, Findings, Trial
from sklearn.datasets import load_svmlight_file
from workload import Workload, load


def entrants(workload: Workload) -> Entrants:
    """Train with a bias, at the default tolerance."""
    x, y = load(workload.path("train"))
    cost = workload.settings["C"]

    def assess(model: Any) -> Findings:
        w, b = map(np.array, model.get_decfun(model.get_labels().index(1)))
        objective = w @ w / 2 + cost * np.maximum(0, 1 - y * (x @ w + b)).sum()
        reading = timeit.timeit(partial(load_svmlight_file, str(workload.path("train"))), number=1)
        return {"objective": float(objective), "reading": reading}

    def set_up() -> Trial:
        problem = liblinearutil.problem(y, x, bias=1)
        return Trial(partial(liblinearutil.train, problem, f"-q -s 3 -B 1 -c {cost}"), assess)

    return {"LIBLINEAR": set_up}
