"""Times one workload's peers. Takes the driver's request as JSON, and prints the fastest as JSON."""

import json
import sys
from importlib import import_module
from pathlib import Path

from race import Rules, fastest
from workload import Workload

# The module and function that list each contest's entrants. A row imports only the libraries that it needs.
CONTESTS = {
    "kernel": ("estimators", "kernel"),
    "multiclass": ("estimators", "multiclass"),
    "predict": ("estimators", "predict"),
    "search": ("estimators", "search"),
    "asmo": ("asmo", "entrants"),
    "liblinear": ("linear", "entrants"),
    "read": ("readers", "entrants"),
    "cvxpy": ("primals", "entrants"),
}


def main() -> None:
    """Run the requested contest; print nothing if it has no entrants."""
    request = json.loads(sys.argv[1])
    module, function = CONTESTS[request["contest"]]
    workload = Workload(Path(request["folder"]), request["row"], request["asmo"])
    if best := fastest(getattr(import_module(module), function)(workload), Rules(**request["rules"])):
        print(json.dumps({"name": best.name, "seconds": best.seconds, "finished": best.finished, **best.findings}))


if __name__ == "__main__":
    main()
