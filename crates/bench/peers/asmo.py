"""Pechyony's aSMO for SVM+, as a whole command."""

import subprocess
from functools import partial
from io import BytesIO

import numpy as np
from expansion import Expansion, score
from race import Entrants, Findings, Trial
from sklearn.datasets import load_svmlight_file
from workload import Workload

FLAGS = {"C": "-c", "gamma": "-C", "x.gamma": "-g", "xs.gamma": "-G"}


def entrants(workload: Workload) -> Entrants:
    """Train with the given svm-train, if there is one."""
    if workload.asmo is None:
        return {}
    model = workload.folder / "cache" / "asmo.model"
    command = [workload.asmo, "-s", "5", "-a", "-1", "-m", "4000", "-f", str(workload.path("privileged"))]
    for name, value in workload.settings.items():
        command += [FLAGS[name], str(value)]
    command += [str(workload.path("train")), str(model)]
    # It exits with status 1 even on success, so the model file is the evidence that it finished.
    model.unlink(missing_ok=True)
    call = partial(subprocess.run, command, check=False, stdout=subprocess.DEVNULL)
    return {"aSMO": lambda: Trial(call, lambda _: _assess(workload, model.read_bytes()))}


def _assess(workload: Workload, model: bytes) -> Findings:
    """Score a model file. As in LIBSVM's, `rho` is subtracted, and positive values mean the first label."""
    head, _, body = model.partition(b"\nSV\n")
    header = {key: values for key, *values in map(str.split, head.decode().splitlines())}
    test, targets = workload.dense("test")
    rows, coefficients = load_svmlight_file(BytesIO(body), n_features=test.shape[1], zero_based=False)
    decisions = Expansion(rows.toarray(), coefficients, workload.settings["x.gamma"]).at(test) - float(header["rho"][0])
    first, second = map(float, header["label"])
    return {"score": score(workload, np.where(decisions > 0, first, second), targets)}
