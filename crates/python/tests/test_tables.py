"""A model that the command line trained on a table predicts the same from a frame."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import svmfp


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    colour, size, doors = random.choice(["red", "green", "blue"], 60), random.normal(size=60), random.integers(2, 5, 60)
    y = np.where((colour == "red") + size + 0.5 * doors > 2, "yes", "no")
    return pd.DataFrame({"colour": colour, "size": size, "doors": doors, "y": y, "used": size > 0.3})


@pytest.fixture
def train(cli, tmp_path):
    """Trains on a table, and gives the solution with a function for the command line's decision values."""

    def run(table, options, *, header=True):
        def decide(rows, *more):
            rows.to_csv(tmp_path / "new.csv", index=False, header=header)
            printed = cli("predict", "fitted", "new.csv", *more or ["--decision"])
            return pd.read_csv(io.StringIO(printed), header=0 if more else None).to_numpy().squeeze()

        table.to_csv(tmp_path / "train.csv", index=False, header=header)
        cli("solve", "c_svm", "train.csv", "-o", "fitted", *options.split())
        return svmfp.Solution.load(tmp_path / "fitted"), decide

    return run


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", ["--scale standard", "--drop size", "--set x.kernel=linear"])
def test_one_hot_columns_of_any_type(train, table, options):
    solution, decide = train(table, f"--one-hot colour,doors,used --probability {options}")
    spelt = table.assign(colour=" " + table.colour.str.upper(), doors=table.doors.astype("float32"))
    for frame in [
        table.iloc[:, ::-1],
        table.astype({"colour": "category", "doors": "category", "used": "boolean"}),
        table.convert_dtypes().set_axis(range(100, 40, -1)),
        spelt.rename(columns=lambda name: f" {name.title()}"),
        table.to_numpy(),
        table.drop(columns=["y", "size"] if "drop" in options else "y").to_numpy().tolist(),
    ]:
        assert_allclose(solution.decision_function(frame), decide(table), atol=1e-6)
    assert_allclose(solution.evaluate("f", table), decide(table), atol=1e-6)
    printed = decide(table, "--probability")
    assert list(solution.predict(table)) == list(printed[:, 0])
    assert_allclose(solution.predict_proba(table), printed[:, 1:].astype(float), atol=1e-6)


def test_a_table_without_a_header_goes_by_position(train, table):
    solution, decide = train(table, "--bind y=4 --one-hot 1,5", header=False)
    for frame in [table, table.drop(columns="y"), table.set_axis(range(5), axis=1)]:
        assert_allclose(solution.decision_function(frame), decide(table), atol=1e-6)
    with pytest.raises(svmfp.Error, match="takes 4 columns, but gets 3"):
        solution.predict(table.iloc[:, :3])


def test_unseen_and_missing_levels(train, table):
    solution, decide = train(table, "--one-hot colour,used --missing mean")
    rows = table[:3].assign(colour=["rde", None, "red"], size=[0, 1, np.nan])
    with pytest.warns(UserWarning, match="`colour` that training never saw .* 1 of 3 rows: `rde`") as caught:
        assert_allclose(solution.decision_function(rows), decide(rows), atol=1e-6)
    assert caught[0].filename == __file__
    solution, _ = train(table, "--one-hot colour,used")
    with pytest.raises(svmfp.Error, match="row 2, column `colour`: the value is missing"):
        solution.predict(rows.assign(size=0))
    with pytest.raises(svmfp.Error, match="row 3, column `size`: `NaN` is a missing value"):
        solution.predict(rows)
    with pytest.raises(svmfp.Error, match=r"`x\['doors'\]` must hold numbers.*two"):
        solution.predict(table.assign(doors="two"))
    with pytest.raises(svmfp.Error, match="no column matches `colour`"):
        solution.predict(table.drop(columns="colour"))


def test_a_level_that_pandas_reads_as_missing_is_not_lost(train, table, tmp_path):
    table = table.replace({"colour": {"red": "None"}})
    solution, decide = train(table, "--one-hot colour,used --missing mean")
    with pytest.raises(svmfp.Error, match="may be its level `None`"):
        solution.predict(pd.read_csv(tmp_path / "train.csv"))
    kept = pd.read_csv(tmp_path / "train.csv", keep_default_na=False)
    assert_allclose(solution.decision_function(kept), decide(table), atol=1e-6)


def test_one_column_never_stands_for_two(cancer):
    frame = pd.DataFrame(cancer.x[:, :4], columns=["t", "T", "", " t"])
    solution = svmfp.Model.load("c_svm").solve(x=frame, y=cancer.y)
    assert_allclose(solution.decision_function(frame.iloc[:, ::-1]), solution.decision_function(frame))
    with pytest.raises(svmfp.Error, match="no column matches `T`"):
        solution.predict(frame.drop(columns=["T", " t"]))
