"""The library's own search, and calibrated probabilities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import svmfp
from svmfp import Model, Solution


def test_a_grid_ranks_as_on_the_command_line_and_refits_the_best(cli, tmp_path, frame):
    frame.to_csv(tmp_path / "data.csv", index=False)
    grid = ["--grid", "nu=0.2,0.5", "--grid", "x.gamma=0.1,5"]
    cli("tune", "svm_plus", "data.csv", *grid, "--folds", "3", "--metric", "auc", "--seed", "4", "-o", "fitted")
    model, data = Model.load("svm_plus"), {"x": frame.iloc[:, :10], "xs": frame.iloc[:, 10:20], "y": frame["y"]}
    tuned = model.tune(**data, grid={"nu": [0.2, 0.5], "x__gamma": np.array([0.1, 5])}, folds=3, metric="auc", seed=4)
    trials = pd.DataFrame(tuned.tuning.trials)
    assert list(trials) == ["nu", "x__gamma", "score", "deviation", "status"]
    assert (len(trials), tuned.tuning.metric, tuned.tuning.score) == (4, "auc", trials["score"].max())
    pd.testing.assert_frame_equal(trials, pd.DataFrame(Solution.load(tmp_path / "fitted").tuning.trials))
    best = model.solve(**data, **tuned.tuning.best)
    assert_allclose(tuned.decision_function(frame), best.decision_function(frame))
    assert best.tuning is None


def test_a_search_without_a_grid_keeps_to_its_budget(cancer):
    tuned = Model.load("c_svm").tune(x=cancer.x, y=cancer.y, folds=3, budget=30)
    assert 1 < len(tuned.tuning.trials["nu"]) <= 10
    assert tuned.tuning.score > 0.9


def test_groups_stay_in_one_fold():
    random = np.random.default_rng(0)
    twins = {"x": random.normal(size=(60, 5)).repeat(4, axis=0), "y": random.integers(2, size=60).repeat(4)}
    leaky, grouped = [
        Model.load("c_svm").tune(**twins, grid={"C": [100]}, x__gamma=3, groups=groups).tuning.score
        for groups in (None, [f"subject {row // 4}" for row in range(240)])
    ]
    assert grouped < 0.7 < 0.9 < leaky


@pytest.mark.parametrize("estimator", [svmfp.SVC(), svmfp.Classifier("l2_svm")], ids=repr)
def test_probabilities_are_calibrated_and_agree_with_the_labels(iris, estimator):
    assert not hasattr(estimator, "predict_proba")
    estimator.set_params(probability=True, random_state=0).fit(iris.x[::2], iris.y[::2])
    probabilities = pickle.loads(pickle.dumps(estimator)).predict_proba(iris.x[1::2])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), estimator.predict(iris.x[1::2]))
    assert log_loss(iris.y[1::2], probabilities) < 0.3


def test_a_solution_has_probabilities_only_if_asked(cancer):
    model = Model.load("c_svm")
    assert model.solve(x=cancer.x, y=cancer.y, probability=True).predict_proba(cancer.x).shape == (len(cancer.y), 2)
    with pytest.raises(svmfp.Error, match="no probabilities"):
        model.solve(x=cancer.x, y=cancer.y).predict_proba(cancer.x)
