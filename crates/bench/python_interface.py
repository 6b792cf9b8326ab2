"""Times the Python package: small inputs against scikit-learn, and a large fit against the library's own clock.

Usage: python_interface.py DATA_FOLDER. Prints one JSON object a line.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn import datasets, svm

import svmfp

SETTINGS: dict[str, Any] = {"C": 32, "gamma": 2}
SMALL_REPEATS = 500
LARGE_REPEATS = 3


def seconds(work: Callable[[], object]) -> float:
    """The time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(workload: str, peer: str, pairs: list[tuple[float, float]]) -> None:
    """Prints the median of each side's times."""
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(json.dumps({"workload": workload, "ours": ours, "peer": peer, "peer_seconds": theirs}), flush=True)


def race(workload: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    """Times the two in turn, so that both meet the same load."""
    report(workload, "scikit-learn", [(seconds(ours), seconds(theirs)) for _ in range(SMALL_REPEATS)])


def main(folder: Path) -> None:
    """Runs the three comparisons on ijcnn1."""
    sparse, y = datasets.load_svmlight_file(str(folder / "ijcnn1.train"))
    x = sparse.toarray()
    step = len(y) // 100
    few, labels, row = x[::step][:100].copy(), y[::step][:100].copy(), x[1:2]
    ours, theirs = svmfp.SVC(**SETTINGS), svm.SVC(**SETTINGS)
    race("fit 100 rows", lambda: ours.fit(few, labels), lambda: theirs.fit(few, labels))
    race("predict one row", lambda: ours.predict(row), lambda: theirs.predict(row))
    pairs = [(seconds(lambda: ours.fit(x, y)), ours.solution_.certificate.seconds) for _ in range(LARGE_REPEATS)]
    report(f"fit {len(y)} rows", "the library's solve", pairs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
