"""Another program's Clarabel reaches our optimum from each export of the conic form."""

import json

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp

from svmfp import Model

HEAD = "data x: features\ndata y: labels\nvar w in space(x), b\nlet m[i] = y[i] * (dot(w, x[i]) + b)\n"
# Each model by the cone that it needs. One maximises, and one has a constant.
MODELS = {
    "NonnegativeConeT": HEAD + "minimize sqnorm(w) / 2 + sum(i, pos(1 - m[i])) + 7",
    "SecondOrderConeT": HEAD + "maximize -3 * norm(w) - sum(i, pos(1 - m[i]))",
    "ExponentialConeT": HEAD + "minimize sqnorm(w) / 2 + sum(i, logistic(-m[i]))",
    "PowerConeT": HEAD + "minimize sqnorm(w) / 2 + sum(i, pos(1 - m[i])^1.5)",
}


@pytest.fixture(params=MODELS)
def problem(request, tmp_path, frame):
    """The cone, the model, its data and our optimum. The first two are also in files."""
    frame[:60].to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "model.fp").write_text(MODELS[request.param])
    model, data = Model(MODELS[request.param]), {"x": frame.iloc[:60, :10], "y": frame["y"][:60]}
    return request.param, model, data, pytest.approx(model.solve(**data, tol=1e-7).objective, rel=1e-5)


def quiet():
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    return settings


def optimum(solver):
    solution = solver.solve()
    assert solution.status == clarabel.SolverStatus.Solved
    return solution.obj_val


def test_scipy_matrices(problem):
    cone, model, data, expected = problem
    form = model.conic(**data)
    assert cone in dict(form.cones)
    assert form.A.shape == (len(form.rows), len(form.columns))
    cones = [getattr(clarabel, name)(*arguments) for name, arguments in form.cones]
    value = optimum(clarabel.DefaultSolver(form.P, form.q, form.A, form.b, cones, quiet())) + form.constant
    assert (-value if form.negated else value) == expected
    assert model.conic(**data, quadratic=False).P.nnz == 0


def test_clarabels_json(problem, cli, tmp_path):
    cone, *_, expected = problem
    text = cli("compile", "model.fp", "data.csv", "--form", "conic", "--format", "clarabel")
    assert cone in text
    (tmp_path / "form.json").write_text(text)
    source = json.loads(text)["source"]
    value = optimum(clarabel.load_from_file(str(tmp_path / "form.json"), quiet())) + source["constant"]
    assert (-value if source["negated"] else value) == expected


def cbf_optimum(text):
    """Solves CBF: the best c'x + c0 such that Ax + b is in the cones."""
    plain = "\n".join(line for line in text.splitlines() if not line.startswith("#"))
    blocks = [block.splitlines() for block in plain.strip().split("\n\n")]
    section = {block[0]: [line.split() for line in block[1:]] for block in blocks}
    rows, width = int(section["CON"][0][0]), int(section["VAR"][0][0])
    assert section["VAR"][1:] == [["F", str(width)]]
    c, A, b = np.zeros(width), np.zeros((rows, width)), np.zeros(rows)
    for target, keyword in [(c, "OBJACOORD"), (A, "ACOORD"), (b, "BCOORD")]:
        for *place, value in section.get(keyword, [])[1:]:
            target[tuple(map(int, place))] += float(value)
    weights = np.array(section.get("POWCONES", [])[1:], float).reshape(-1, 3)[:, 1:]
    simple = {"L=": clarabel.ZeroConeT, "L+": clarabel.NonnegativeConeT, "Q": clarabel.SecondOrderConeT}
    cones, order = [], []
    for name, size in section["CON"][1:]:
        # CBF's exponential cone is x1 >= x2 exp(x3 / x2), the reverse of Clarabel's.
        order += range(len(order), len(order) + int(size))[:: -1 if name == "EXP" else 1]
        if name.endswith(":POW"):
            first, second = weights[int(name[1:-4])]
            cones.append(clarabel.PowerConeT(first / (first + second)))
        else:
            cones.append(clarabel.ExponentialConeT() if name == "EXP" else simple[name](int(size)))
    sign = {"MIN": 1, "MAX": -1}[section["OBJSENSE"][0][0]]
    P = sp.csc_array((width, width))
    solver = clarabel.DefaultSolver(P, sign * c, sp.csc_array(-A[order]), b[order], cones, quiet())
    return sign * optimum(solver) + float(section["OBJBCOORD"][0][0])


def test_cbf(problem, cli):
    assert cbf_optimum(cli("compile", "model.fp", "data.csv", "--form", "conic", "--format", "cbf")) == problem[-1]
