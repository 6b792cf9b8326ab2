"""The estimators in scikit-learn's tools, on every kind of array, and with privileged features."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import svmfp
from svmfp import SVC, Classifier, Model, Regressor, SVMPlus


def unaligned(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = x
    return records["value"]


def halves_out_of_order(x):
    rows, width = x.shape
    indices = np.tile(np.arange(width)[::-1], 2 * rows)
    return sp.csr_array((np.tile(x[:, ::-1] / 2, 2).ravel(), indices, 2 * width * np.arange(rows + 1)), x.shape)


LAYOUTS = {
    "float32": lambda x: x.astype(np.float32),
    "column-major": np.asfortranarray,
    "strided": lambda x: np.repeat(x.astype(np.float32), 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "integers": lambda x: x.astype(np.int16),
    "lists": np.ndarray.tolist,
    "frame": lambda x: pd.DataFrame(x).add_prefix("f").astype({"f0": "int64", "f1": "Float32"}),
    "csr": lambda x: sp.csr_matrix(x, dtype=np.float32),
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "duplicates": halves_out_of_order,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(cancer, layout):
    x = np.round(3 * cancer.x)
    expected, given = SVC(tol=1e-8).fit(x, cancer.y).decision_function(x), LAYOUTS[layout](x)
    assert_allclose(SVC(tol=1e-8).fit(given, cancer.y).decision_function(given), expected, atol=1e-6)
    solution = Model.load("c_svm").solve(x=given, y=cancer.y, tol=1e-8)
    assert_allclose([solution.decision_function(own) for own in (given, x)], [expected, expected], atol=1e-6)


@pytest.mark.parametrize("layout", ["float32", "column-major", "strided", "csr"])
def test_numpy_makes_no_copy(cancer, layout):
    estimator, rows = SVC().fit(cancer.x, cancer.y), np.tile(cancer.x, (100, 1))
    given = LAYOUTS[layout](rows)
    tracemalloc.start()
    estimator.decision_function(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


def test_a_row_predicts_the_same_alone_as_in_a_large_batch(cancer):
    estimator = SVC().fit(cancer.x, cancer.y)
    batch = estimator.decision_function(np.tile(cancer.x, (100, 1)))
    assert estimator.decision_function(cancer.x[7:8]) == batch[7]


def test_zero_weights_delete_rows_and_classes(iris):
    kept = (iris.y != 1) & (np.arange(150) > 9)
    weighted = SVC(tol=1e-9, class_weight="balanced").fit(iris.x, iris.y, sample_weight=kept)
    deleted = clone(weighted).fit(iris.x[kept], iris.y[kept])
    assert_array_equal(weighted.classes_, [0, 2])
    assert_array_equal(weighted.support_, np.flatnonzero(kept)[deleted.support_])
    assert_allclose(weighted.dual_coef_, deleted.dual_coef_, atol=1e-6)


def test_labels_that_the_command_line_would_merge_stay_apart(iris):
    labels = np.array(["1", "1.0", "+1"])[iris.y]
    assert SVC().fit(iris.x, labels).score(iris.x, labels) > 0.95


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernel": "sigmoid"}, "unknown kernel `sigmoid`"),
        ({"kernel": "poly", "coef0": -1}, "coef0"),
        ({"kernel": "precomputed"}, "one column for each training row"),
        ({"shrinking": False}, "not supported"),
        ({"C": np.inf}, "finite"),
        ({"C": None}, "`C`"),
        ({"gamma": "wide"}, "gamma"),
        ({"max_iter": -2}, "max_iter"),
        ({"max_iter": 1, "C": 1000, "tol": 1e-9}, "stopped before it converged"),
        ({"decision_function_shape": "all"}, "ovr"),
        ({"decision_function_shape": "ovo", "break_ties": True}, "break_ties"),
    ],
)
def test_what_is_not_supported_raises_and_leaves_no_model(cancer, parameters, message):
    estimator = SVC().fit(cancer.x, cancer.y).set_params(**parameters)
    with pytest.raises(svmfp.Error, match=message):
        estimator.fit(cancer.x, cancer.y)
    with pytest.raises(NotFittedError):
        estimator.predict(cancer.x)


def test_svm_plus_is_the_catalogue_model(cancer):
    estimator = SVMPlus(nu=0.4, gamma=0.2, xs_gamma=0.05, xs_penalty=3, tol=1e-7).fit(cancer.x, cancer.y, xs=cancer.xs)
    settings = {"nu": 0.4, "x__gamma": 0.2, "xs__gamma": 0.05, "gamma": 3, "tol": 1e-7}
    expected = (
        Model.load("svm_plus").solve(x=cancer.x, xs=cancer.xs, y=cancer.y, **settings).decision_function(cancer.x)
    )
    assert_allclose(estimator.decision_function(cancer.x), expected)
    expanded = rbf_kernel(cancer.x, estimator.support_vectors_, gamma=0.2) @ estimator.dual_coef_[0]
    assert_allclose(expanded + estimator.intercept_, expected, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("estimator", [SVMPlus(), Classifier("svm_plus")], ids=repr)
def test_privileged_features_are_split_with_the_folds(cancer, estimator, routing):
    pipeline, folds = Pipeline([("scale", StandardScaler()), ("svm", estimator)]), StratifiedKFold(3)
    x, xs, y = cancer.x, cancer.xs, cancer.y

    def by_hand(train, test):
        fitted = clone(pipeline).set_params(svm__nu=0.4).fit(x[train], y[train], svm__xs=xs[train])
        return fitted.decision_function(x[test]).sum()

    expected = np.mean([by_hand(*split) for split in folds.split(x, y)])
    search = GridSearchCV(
        pipeline, {"svm__nu": [0.2, 0.4]}, cv=folds, scoring=lambda own, x, _: own.decision_function(x).sum()
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(x, y, **{"xs" if routing else "svm__xs": xs})
        calibrated = CalibratedClassifierCV(estimator, cv=3).fit(x, y, xs=xs)
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(expected)
    assert np.mean(calibrated.predict_proba(x).argmax(axis=1) == y) > 0.9


def test_a_models_own_parameters_can_be_searched(cancer, tmp_path):
    (tmp_path / "mine.fp").write_text(Model.load("c_svm").source.replace("C", "Cost"))
    ours = GridSearchCV(Classifier(tmp_path / "mine.fp"), {"Cost": [0.01, 3], "x__gamma": [0.1, 5]}, cv=3)
    same = GridSearchCV(SVC(), {"C": [0.01, 3], "gamma": [0.1, 5]}, cv=3)
    scores = [search.fit(cancer.x, cancer.y).cv_results_["mean_test_score"] for search in (ours, same)]
    assert_array_equal(*scores)
    assert ours.best_params_ == {"Cost": 3, "x__gamma": 0.1}
    assert "x__gamma" in ours.best_estimator_._repr_html_()


def test_a_precomputed_kernel_is_split_by_rows_and_columns(cancer):
    gram, expected = rbf_kernel(cancer.x, gamma=0.1), cross_val_score(SVC(gamma=0.1), cancer.x, cancer.y)
    for estimator in (SVC(kernel="precomputed"), Classifier("c_svm", x__kernel="precomputed")):
        assert_array_equal(cross_val_score(estimator, gram, cancer.y), expected)


def test_a_regressor_takes_further_inputs(diabetes):
    estimator = Regressor(Model.load("svr_plus"), C=2).fit(diabetes.x, diabetes.y, xs=diabetes.xs)
    expected = Model.load("svr_plus").solve(**vars(diabetes), C=2).predict(diabetes.x)
    assert_allclose(estimator.predict(diabetes.x), expected)


@pytest.mark.parametrize(
    ("estimator", "inputs", "message"),
    [
        (Classifier("svr"), {}, "predict sign"),
        (Classifier("one_class"), {}, "`labels` input"),
        (Regressor("c_svm"), {}, "without sign"),
        (Classifier("svm_plus"), {}, "needs data for `xs`"),
        (Classifier("c_svm"), {"C": 2}, "no further input `C`"),
        (Classifier("c_svm", gamma=2), {}, "`x__gamma`"),
        (Classifier("c_svm", positive=0), {}, "last of `classes_`"),
        (SVMPlus(xs_penalty=-1), {"xs": [[0.0]]}, "`xs_penalty` must be"),
    ],
)
def test_a_model_that_does_not_suit_is_refused(cancer, estimator, inputs, message):
    with pytest.raises(svmfp.Error, match=message):
        estimator.fit(cancer.x, cancer.y, **inputs)


def test_svm_plus_keeps_the_names_of_privileged_columns(cancer, frame):
    xs = frame.iloc[:, 10:20]
    solution = SVMPlus().fit(cancer.x, cancer.y, xs=xs).solution_
    assert_array_equal(solution.evaluate("phi", xs=xs.iloc[:, ::-1]), solution.evaluate("phi", xs=xs))


@pytest.mark.parametrize("estimator", [Classifier("c_svm"), Regressor("svr")], ids=repr)
def test_missing_lets_nan_in(cancer, estimator):
    x, filling = cancer.x.copy(), clone(estimator).set_params(missing="mean")
    x[3, 1] = np.nan
    expected = Model.load(estimator.model).solve(x=x, y=cancer.y, missing="mean").predict(x)
    assert_allclose(filling.fit(x, cancer.y).predict(x), expected)
    assert [sklearn.utils.get_tags(own).input_tags.allow_nan for own in (estimator, filling)] == [False, True]
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(x, cancer.y)


def test_a_certified_result_is_kept_past_max_iter(cancer):
    estimator = SVC(max_iter=1).fit(cancer.x[:30], cancer.y[:30])
    assert (estimator.solution_.certificate.status, estimator.n_iter_[0] > 1) == ("optimal", True)


def test_max_iter_ends_a_long_solve_within_a_round():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 5))
    with pytest.raises(svmfp.ConvergenceError) as caught:
        SVC(C=1e4, max_iter=100).fit(x, x[:, 0] > random.normal(size=3000))
    assert 100 < caught.value.certificate.iterations < 21_000


def test_svm_plus_without_xs_is_that_with_x_for_them(cancer):
    with pytest.warns(UserWarning, match="no `xs`"):
        alone = SVMPlus().fit(cancer.x, cancer.y)
    stated = SVMPlus().fit(cancer.x, cancer.y, xs=cancer.x)
    assert_array_equal(alone.decision_function(cancer.x), stated.decision_function(cancer.x))
