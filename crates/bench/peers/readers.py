# mypy: disable-error-code="import-not-found,import-untyped"
"""The usual Python readers of CSV and LIBSVM files."""

from functools import partial

import pandas as pd
from race import Entrants, Trial
from sklearn.datasets import load_svmlight_file
from workload import Workload


def entrants(workload: Workload) -> Entrants:
    """Read the training file with the library for its format."""
    path = workload.path("train")
    name, read = ("pandas", pd.read_csv) if path.suffix == ".csv" else ("scikit-learn", load_svmlight_file)
    return {name: lambda: Trial(partial(read, str(path)))}
