"""Fitted files pass between Python and the command line, and pickles keep the model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmfp
from svmfp import Model, Solution


def test_python_reads_the_command_lines_file_and_finds_columns_by_name(cli, tmp_path, frame):
    frame.to_csv(tmp_path / "data.csv", index=False)
    cli("solve", "svm_plus", "data.csv", "--set", "nu=0.3", "--scale", "range", "-o", "fitted")
    solution = Solution.load(tmp_path / "fitted")
    expected = np.array(cli("predict", "fitted", "data.csv", "--decision").split(), float)
    assert_allclose(solution.decision_function(frame.iloc[:, ::-1]), expected, atol=1e-6)
    assert list(solution.predict(frame.iloc[:, :10].to_numpy())) == cli("predict", "fitted", "data.csv").split()
    with pytest.raises(svmfp.Error, match="no column matches `x_a`"):
        solution.predict(frame.drop(columns="x_a"))


@pytest.mark.parametrize("named", [True, False])
def test_the_command_line_reads_pythons_file(cli, tmp_path, frame, cancer, named):
    estimator = svmfp.SVMPlus().fit(frame.iloc[:, :10] if named else cancer.x, cancer.signs, xs=cancer.xs)
    estimator.solution_.save(tmp_path / "fitted")
    table = frame.assign(y=cancer.signs)
    (table.iloc[:, ::-1] if named else table).to_csv(tmp_path / "data.csv", index=False)
    expected = estimator.solution_.predict(cancer.x)
    assert cli("predict", "fitted", "data.csv").split() == [str(int(label)) for label in expected]
    assert_array_equal(Solution.load(tmp_path / "fitted").predict(cancer.x), expected)


def test_a_pickle_keeps_the_labels_type(cancer):
    solution = Model.load("c_svm").solve(x=cancer.x, y=cancer.y == 1)
    copy = pickle.loads(pickle.dumps(solution))
    assert copy.predict(cancer.x).dtype == bool
    assert_array_equal(copy.decision_function(cancer.x), solution.decision_function(cancer.x))
    assert_array_equal(copy.multipliers["alpha"], solution.multipliers["alpha"])


def test_a_pickled_estimator_needs_no_model_file(tmp_path, cancer):
    path = tmp_path / "mine.fp"
    path.write_text(Model.load("l2_svm").source, encoding="utf-8")
    estimator = svmfp.Classifier(path).fit(cancer.x, cancer.y)
    pickled = pickle.dumps(estimator)
    path.unlink()
    again = pickle.loads(pickled).fit(cancer.x, cancer.y)
    assert_array_equal(again.decision_function(cancer.x), estimator.decision_function(cancer.x))
    assert estimator.model == pickle.loads(pickle.dumps(estimator)).model == path
    assert pickle.loads(pickle.dumps(svmfp.Classifier("c_svm"))).model == "c_svm"


def test_bad_files_are_refused(tmp_path, cancer):
    solution = Model.load("c_svm").solve(x=cancer.x, y=cancer.y)
    with pytest.raises(OSError, match="absent"):
        solution.save(tmp_path / "absent" / "fitted")
    solution.save(tmp_path / "fitted")
    (tmp_path / "cut").write_bytes((tmp_path / "fitted").read_bytes()[:-9])
    with pytest.raises(svmfp.Error, match="damaged"):
        Solution.load(tmp_path / "cut")


@pytest.mark.parametrize(
    "classes",
    [
        *([False, True], [-1, 2**60 + 1], [1e-7, 2.0], [0.0, 1.0]),
        *(["1.1", "1.10"], ["1_1", "2"], ["01", "02"], ["1", "nan"], ["1", "2"], ["False", "True"]),
    ],
    ids=str,
)
def test_a_file_keeps_the_labels(tmp_path, cancer, classes):
    solution = Model.load("c_svm").solve(x=cancer.x, y=np.array(classes)[cancer.y])
    solution.save(tmp_path / "fitted")
    Solution.load(tmp_path / "fitted").save(tmp_path / "fitted")
    assert_array_equal(Solution.load(tmp_path / "fitted").predict(cancer.x), solution.predict(cancer.x), strict=True)


def test_the_command_line_matches_labels_that_kept_their_spelling(cli, tmp_path, frame):
    table = frame.assign(y=np.where(frame.y == "benign", "01", "02"))
    table.to_csv(tmp_path / "rows.csv", index=False)
    svmfp.Model.load("c_svm").solve(x=table.filter(regex="^x_"), y=table.y).save(tmp_path / "spelt.fit")
    cli("report", "spelt.fit", "rows.csv", "-o", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page[page.index("Confusion matrix") :].split("</table>")[0].count("<tr>") == 3
