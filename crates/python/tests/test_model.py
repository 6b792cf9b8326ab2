"""Models: their forms, solutions, ranges, paths and errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import rbf_kernel

import svmfp
from svmfp import Model

RIDGE = """
data x: features
data y: values
param scale = 1
var w in space(x)
minimize scale * sqnorm(w) + sum(i, (y[i] - dot(w, x[i]))^2)
predict dot(w, x[i])
"""


def test_a_model_describes_itself(tmp_path):
    model = Model.load("svm_plus")
    assert model.inputs == {"x": "features", "xs": "features", "y": "labels"}
    assert model.parameters == {"Delta": 0.2, "gamma": 1.0}
    assert {"dual", "nu", "conic"} <= set(model.forms)
    (tmp_path / "mine.fp").write_text(RIDGE)
    copy = pickle.loads(pickle.dumps(Model.load(tmp_path / "mine.fp")))
    assert (copy.name, copy.source) == ("mine", RIDGE)
    assert [Model.load(name).name for name in svmfp.catalogue()] == svmfp.catalogue()


def test_a_form_prints_as_on_the_command_line_and_solves(cli, cancer):
    form = Model.load("c_svm").compile("dual")
    assert f"{form}\n" == cli("compile", "c_svm")
    assert form.latex == cli("compile", "c_svm", "--format", "latex")
    primal, dual = [
        model.solve(x=cancer.x, y=cancer.y, tol=1e-6) for model in (Model.load("c_svm"), Model(form.source))
    ]
    assert dual.objective == pytest.approx(primal.objective, rel=1e-5)


def test_a_notebook_gets_formulas_and_a_title_that_stays_text():
    model = Model(Model.load("svm_plus").source, "<b>*a_b*")
    page = model.compile("nu", explain=True)._repr_markdown_()
    assert page.count("$$") == 2 * page.count(r"\begin{aligned}") > 2
    assert "*Lagrangian.*" in page
    assert not any(word in page for word in ("enumerate", r"\item", "<b>", "*a_b*", "\\[\n"))


def test_variables_and_multipliers_satisfy_the_optimality_conditions(cancer):
    x, xs, y = cancer.x, cancer.xs, cancer.signs
    solution = Model.load("svm_plus").solve(x=x, xs=xs, y=cancer.y, nu=0.3, x__kernel="linear", xs__gamma=0.2, tol=1e-7)
    certificate, variables, multipliers = solution.certificate, solution.variables, solution.multipliers
    assert (certificate.status, certificate.form) == ("optimal", "nu")
    assert max(certificate.gap, certificate.violation) <= 1e-7
    assert solution.kernels == {"x": {"kernel": "linear"}, "xs": {"kernel": "rbf", "gamma": 0.2}}
    assert multipliers["alpha"].sum() == pytest.approx(0.3 * len(y))
    assert_allclose(2 * multipliers["lambda"] * variables["w"], (multipliers["alpha"] * y) @ x, atol=1e-6)
    phi = rbf_kernel(xs, variables["ws"].vectors, gamma=0.2) @ variables["ws"].coefficients + variables["bs"]
    assert_allclose([solution.evaluate("phi", xs), solution.machines[0].definitions["phi"]], [phi, phi], atol=1e-6)
    assert solution.objective == pytest.approx(np.maximum(phi, 0).sum(), rel=1e-5)
    assert_allclose(solution.decision_function(x), x @ variables["w"] + variables["b"])
    again = Model.load("svm_plus").solve(
        {"x.kernel": "linear", "xs.gamma": 0.2, "Delta": solution.parameters["Delta"]}, x=x, xs=xs, y=y, tol=1e-6
    )
    assert again.objective == pytest.approx(solution.objective, rel=1e-4)


def test_a_python_keyword_takes_an_underscore(diabetes):
    solution = Model.load("lasso").solve(x=diabetes.xs, y=diabetes.y, lambda_=10, tol=1e-8)
    expected = Lasso(alpha=10 / len(diabetes.y), tol=1e-12).fit(diabetes.xs, diabetes.y)
    assert_allclose(solution.variables["w"], expected.coef_, atol=1e-4)


def test_a_parameter_may_have_the_name_of_an_option(diabetes):
    x, y = diabetes.x, diabetes.y
    solution = Model(RIDGE).solve(x=x, y=y, scale=30, tol=1e-9)
    assert_allclose(solution.variables["w"], np.linalg.solve(x.T @ x + 30 * np.eye(4), x.T @ y), atol=1e-4)
    scaled = Model(RIDGE).solve({"scale": 30}, x=x * 100, y=y, scale="standard", tol=1e-9)
    assert_allclose(scaled.variables["w"], solution.variables["w"], atol=0.02)


def test_each_pair_of_classes_has_a_machine(iris):
    names = np.array(["setosa", "versicolor", "virginica"])[iris.y]
    solution = Model.load("c_svm").solve(x=iris.x, y=names)
    assert [machine.pair for machine in solution.machines] == [(0, 1), (0, 2), (1, 2)]
    assert_array_equal(solution.machines[1].rows, np.flatnonzero(iris.y != 1))
    assert solution.objective == pytest.approx(sum(machine.certificate.objective for machine in solution.machines))
    assert_array_equal(solution.predict(iris.x), solution.classes[solution.decision_function(iris.x).argmax(axis=1)])
    with pytest.raises(svmfp.Error, match="`machines`"):
        _ = solution.variables
    merged = Model.load("c_svm").solve(x=iris.x, y=names, positive="setosa")
    assert_array_equal(merged.predict(iris.x), np.where(iris.y == 0, "setosa", "not setosa"))


def test_missing_values_are_refused_filled_or_left_out(cancer):
    x, y, model = cancer.x.copy(), cancer.signs.copy(), Model.load("c_svm")
    x[3, 1], y[5] = np.nan, np.nan
    with pytest.raises(svmfp.Error, match=r'row 4.*missing="drop"'):
        model.solve(x=x, y=cancer.y)
    assert len(model.solve(x=x, y=y, missing="mean").predict(x)) == len(x)
    dropped = model.solve(x=x, y=y, missing="drop")
    assert_array_equal(dropped.machines[0].rows, np.delete(np.arange(len(x)), [3, 5]))
    with pytest.raises(svmfp.Error, match="row 4 has a missing value"):
        dropped.predict(x)


def test_bounds_and_paths_cover_the_range_of_nu(cancer):
    model, data = Model.load("c_svm"), {"x": cancer.x, "y": cancer.y}
    bounds = model.bounds(**data)
    assert bounds.complete
    assert bounds["nu"].max == pytest.approx(2 * np.bincount(cancer.y).min() / len(cancer.y))
    path = pd.DataFrame(model.path(**data, steps=6))
    assert list(path["status"]) == ["optimal"] * 6
    assert path["nu"].iloc[-1] == pytest.approx(bounds["nu"].max)
    assert path["C"].is_monotonic_decreasing
    assert model.solve(**data, C=path["C"][2]).objective == pytest.approx(path["objective"][2], rel=5e-3)


def test_a_wrong_model_gets_the_compilers_diagnostic():
    with pytest.raises(svmfp.ModelError, match=r"(?s)sqnrom.*mine:6.*\^\^\^.*sqnorm"):
        Model(RIDGE.replace("sqnorm", "sqnrom"), "mine")
    with pytest.raises(svmfp.Error, match="the catalogue has `c_svm`"):
        Model.load("c_svn")


def test_a_failed_solve_carries_its_certificate_through_a_pickle(cancer):
    with pytest.raises(svmfp.NoSolutionError, match="usable range") as caught:
        Model.load("c_svm").solve(x=cancer.x, y=cancer.y, nu=0.99)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.certificate.status) == (str(caught.value), "infeasible")
    with pytest.raises(svmfp.ConvergenceError) as caught:
        Model.load("c_svm").solve(x=cancer.x, y=cancer.y, time_limit=0)
    assert caught.value.certificate.status == "not_converged"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, "needs data for `x`"),
        ({"x": [1.0, 2.0]}, "2-dimensional"),
        ({"x": np.empty((2, 0))}, "no features"),
        ({"x": np.empty((0, 2)), "y": []}, "no data rows"),
        ({"x": [["a"], ["b"]]}, "must hold numbers"),
        ({"x": [[1j], [2j]]}, "real numbers"),
        ({"x": [[np.inf], [0]]}, "not a finite number"),
        ({"y": [0, 1, 1]}, "3 rows"),
        ({"y": [1, 1]}, "only one class"),
        ({"xs": np.eye(2)}, "`xs` is not an input"),
        ({"c": 1}, "did you mean `C`"),
        ({"C": -1}, "must be in"),
        ({"x__kernel": "sigmoid"}, "unknown kernel"),
        ({"weights": [1, -1]}, "weight -1"),
        ({"class_weight": {7: 2}}, "class_weight names `7`"),
        ({"class_weight": "even"}, "balanced"),
        ({"solver": "fast"}, "auto, smo, linear, clarabel"),
        ({"form": "other"}, "primal, dual"),
        ({"tol": np.nan}, "tolerance"),
        ({"tol": "a"}, "`tol` must be a number"),
        ({"scale": True}, '`scale` must be a name such as "standard"'),
        ({"max_iter": 1.5}, "`max_iter` must be a whole number"),
        ({"sample_weight": [1, 1]}, "is `weights`"),
        ({"gamma": 0.1}, "`x__gamma`"),
        ({"memory": -1}, "`memory`"),
        ({"time_limit": -1}, "`time_limit`"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(change, message):
    with pytest.raises(svmfp.Error, match=message):
        Model.load("c_svm").solve(**{"x": [[0.0], [1.0]], "y": [0, 1]} | change)


def test_counts_may_be_floats_and_an_axis_one_value(cancer):
    model, data = Model.load("c_svm"), {"x": cancer.x, "y": cancer.y}
    assert model.tune(**data, grid={"C": 2}, folds=2.0, max_iter=1e6).parameters["C"] == 2
    for name in ("folds", "budget", "seed"):
        with pytest.raises(svmfp.Error, match=f"`{name}` must be a whole number"):
            model.tune(**data, **{name: -1})


@pytest.mark.parametrize(
    "y",
    [
        [float("nan"), "no", "yes", "no"],
        pd.Series([None, "no", "yes", "no"], dtype="string"),
        pd.Series([None, False, True, False], dtype="boolean"),
    ],
)
def test_a_missing_label_is_no_class(y):
    solution = Model.load("c_svm").solve(x=np.eye(4), y=y, missing="drop")
    assert list(solution.classes) == list(y)[1:3]
    assert_array_equal(solution.machines[0].rows, [1, 2, 3])
    with pytest.raises(svmfp.Error, match="y has missing values"):
        svmfp.Classifier("c_svm", missing="drop").fit(np.eye(4), y)


def test_pandas_na_is_a_missing_feature(cancer):
    x, model = cancer.x.copy(), Model.load("c_svm")
    x[3, 1] = np.nan
    nullable, plain = [model.solve(x=own, y=cancer.y, missing="mean") for own in (pd.DataFrame(x).convert_dtypes(), x)]
    assert nullable.objective == plain.objective


@pytest.mark.parametrize("names", [["c", "c", "a"], [0, 1, 2]])
def test_a_frame_without_usable_names_is_refused_after_training_with_names(cancer, names):
    x = cancer.x[:, :3]
    solution = Model.load("c_svm").solve(x=pd.DataFrame(x, columns=list("abc")), y=cancer.y)
    with pytest.raises(svmfp.Error, match="not distinct strings"):
        solution.predict(pd.DataFrame(x, columns=names))
