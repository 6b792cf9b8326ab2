"""Small standardised data sets, and the command line."""

import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale


@pytest.fixture(scope="session")
def cancer():
    """Two classes: the mean features are ordinary, and the worst ones privileged."""
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = scale(X)[::3]
    return SimpleNamespace(x=X[:, :10].copy(), xs=X[:, 20:].copy(), y=y[::3], signs=2.0 * y[::3] - 1)


@pytest.fixture(scope="session")
def iris():
    X, y = datasets.load_iris(return_X_y=True)
    return SimpleNamespace(x=scale(X), y=y)


@pytest.fixture(scope="session")
def diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    X = scale(X)[::3]
    return SimpleNamespace(x=X[:, :4].copy(), xs=X[:, 4:].copy(), y=scale(y)[::3])


@pytest.fixture(scope="session")
def frame(cancer):
    """The cancer data as a table whose columns bind by their names."""
    names = [f"{side}_{letter}" for side in ("x", "xs") for letter in "abcdefghij"]
    table = pd.DataFrame(np.hstack([cancer.x, cancer.xs]), columns=names)
    return table.assign(y=np.where(cancer.y == 1, "benign", "malignant"))


@pytest.fixture
def cli(tmp_path):
    """Runs `svmfp-model` in the test's folder, and gives its standard output."""
    program = shutil.which("svmfp-model")
    assert program, "svmfp-model must be on the PATH"

    def run(*arguments):
        done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
