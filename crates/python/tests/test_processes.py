"""Threads, signals, forks, joblib's workers and a Dask cluster."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

import svmfp
import svmfp.dask

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads the threads' names in /proc")

# The workers cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

ENDLESS_FIT = """
import numpy as np, svmfp, threading
random = np.random.default_rng(0)
x, y = random.normal(size=(30_000, 8)), random.integers(2, size=30_000)
threading.Timer(0.5, print, ["another thread ran"], {"flush": True}).start()
try:
    svmfp.SVC(C=1e6).fit(x, y)
except KeyboardInterrupt:
    print(svmfp.SVC().fit([[0], [1]], [0, 1]).predict([[1]]))
"""


def test_a_fit_releases_the_gil_and_stops_for_ctrl_c():
    with subprocess.Popen([sys.executable, "-c", ENDLESS_FIT], stdout=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        first = child.stdout.readline()
        child.send_signal(signal.SIGINT)
        rest = child.stdout.read()
        watchdog.cancel()
    assert (first, rest, child.returncode) == ("another thread ran\n", "[1]\n", 0)


def decisions(data):
    return svmfp.SVC().fit(data.x, data.y).decision_function(np.tile(data.x, (100, 1)))


def test_threads_do_not_change_the_result(iris):
    with svmfp.thread_limit(1):
        expected = decisions(iris)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(decisions, [iris] * 8)), [expected] * 8)


@linux_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own(iris):
    expected = decisions(iris)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(decisions, [iris]).get(timeout=120), expected)


def solver_threads():
    """The threads that the package has started in this process."""
    return sum(name.read_text() == "svmfp\n" for name in Path("/proc/self/task").glob("*/comm"))


def threads_after_a_fit(data):
    decisions(data)
    return solver_threads()


@linux_only
def test_joblibs_limit_reaches_its_workers(iris):
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(threads_after_a_fit)(iris) for _ in range(4)) == [1] * 4


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    folder = str(tmp_path_factory.mktemp("dask"))
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **address)
    with cluster, Client(cluster) as connected:
        yield connected


def search(data, folder, n_jobs, crash_at=None):
    """A search in which each fit leaves its process's number, and the first to reach a ν ends its process."""

    def score(estimator, x, y):
        (folder / f"{os.getpid()}.{uuid.uuid4()}").touch()
        if estimator.nu == crash_at:
            try:
                (folder / "crashed").touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return np.mean(estimator.decision_function(x) * (2 * y - 1))

    grid = {"nu": [0.2, 0.3, 0.4, 0.5], "xs_penalty": [0.1, 1, 10]}
    found = GridSearchCV(svmfp.SVMPlus(), grid, scoring=score, cv=3, n_jobs=n_jobs, error_score="raise")
    return found.fit(data.x, data.y, xs=data.xs).cv_results_["mean_test_score"]


@linux_only
@pytest.mark.parametrize(
    "backend", [svmfp.dask.cluster, lambda _: joblib.parallel_config("dask")], ids=["own", "joblib"]
)
def test_a_cluster_gives_the_serial_result_on_one_thread_a_worker(client, cancer, tmp_path, backend):
    with backend(client):
        found = search(cancer, tmp_path, -1)
    workers = set(client.run(os.getpid).values())
    assert {int(mark.stem) for mark in tmp_path.iterdir()} <= workers
    assert list(client.run(threads_after_a_fit, cancer).values()) == [1, 1]
    assert_array_equal(found, search(cancer, tmp_path, None))


def test_an_error_comes_back_from_a_worker(client, cancer):
    with svmfp.dask.cluster(client), pytest.raises(svmfp.NoSolutionError, match="usable range"):
        GridSearchCV(svmfp.NuSVC(), {"nu": [0.99, 0.3]}, error_score="raise").fit(cancer.x, cancer.y)


# At the first fit, the worker that is lost has the only copy of the data.
@pytest.mark.parametrize("crash_at", [0.2, 0.4])
def test_a_search_survives_the_loss_of_a_worker(client, cancer, tmp_path, crash_at):
    client.wait_for_workers(2, timeout=120)
    before = set(client.run(os.getpid).values())
    with svmfp.dask.cluster(client):
        found = search(cancer, tmp_path, -1, crash_at)
    assert (tmp_path / "crashed").exists()
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_array_equal(found, search(cancer, tmp_path, None))
