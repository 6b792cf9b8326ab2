"""The estimators against scikit-learn's, on its bundled data."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import scale

import svmfp

KERNELS = {
    "linear": {"kernel": "linear"},
    "rbf": {},
    "poly": {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
    "precomputed": {"kernel": "precomputed"},
    "callable": {"kernel": laplacian_kernel},
}
CASES = [
    *[(name, data) for name in ("SVC", "NuSVC") for data in ("breast_cancer", "iris", "wine", "digits")],
    *[(name, "diabetes") for name in ("SVR", "NuSVR")],
    ("OneClassSVM", "wine"),
]


def load(name, kernel="rbf"):
    """Training rows, their targets and other rows. They are off the origin, which a one-class SVM separates from."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, y = scale(X[:500]) + 0.5, scale(y) if name == "diabetes" else y[:500]
    train, test = X[::2], X[1::2]
    if kernel == "precomputed":
        train, test = rbf_kernel(train), rbf_kernel(test, train)
    return train, y[::2], test


def decide(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


def both(name, X, y, sample_weight=None, **parameters):
    return [
        getattr(package, name)(tol=1e-7, **parameters).fit(X, y, sample_weight=sample_weight)
        for package in (svmfp, svm)
    ]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "data"), CASES)
def test_decision_values_agree_to_the_default_tolerance(name, data, kernel):
    X, y, test = load(data, kernel)
    parameters = KERNELS[kernel] | ({"decision_function_shape": "ovo"} if name.endswith("SVC") else {})
    parameters |= {"nu": 0.3} if name == "NuSVC" else {}
    expected = decide(getattr(svm, name)(tol=1e-7, **parameters).fit(X, y), test)
    size = max(1.0, np.abs(expected).max())
    for tol, allowed in [(1e-3, 1e-2), (1e-7, 1e-4)]:
        found = decide(getattr(svmfp, name)(tol=tol, **parameters).fit(X, y), test)
        assert_allclose(found, expected, rtol=0, atol=allowed * size)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize(("name", "data"), [case for case in CASES if case[1] not in ("digits", "iris")])
def test_fitted_attributes_agree(name, data, kernel):
    X, y, test = load(data, kernel)
    ours, theirs = both(name, X, y, **KERNELS[kernel])
    exact = ("support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_", "classes_", "class_weight_")
    for attribute in (*exact, "dual_coef_", "intercept_", "offset_"):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute), attribute
        if hasattr(theirs, attribute):
            found, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert np.shape(found) == np.shape(expected), attribute
            assert_allclose(found, expected, atol=0 if attribute in exact else 1e-3, err_msg=attribute)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert_allclose(ours.predict(test), theirs.predict(test), atol=1e-4)
    assert_allclose(decide(ours, test), decide(theirs, test), atol=1e-4)


@pytest.mark.parametrize(("name", "data"), [case for case in CASES if case[1] != "digits"])
def test_linear_coefficients_agree(name, data):
    X, y, _ = load(data)
    ours, theirs = both(name, X, y, kernel="linear")
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    if len(ours.coef_) == 1:
        assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-3)
    assert not hasattr(getattr(svmfp, name)().fit(X, y), "coef_")


@pytest.mark.parametrize(("name", "data"), [case for case in CASES if case[1] not in ("digits", "iris")])
def test_sample_weights_agree(name, data):
    X, y, test = load(data)
    ours, theirs = both(name, X, y, np.random.default_rng(0).uniform(0.5, 2, len(y)), gamma=0.05)
    assert_allclose(decide(ours, test), decide(theirs, test), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0, 2: 0.25}])
def test_class_weights_agree_and_leave_the_default_gamma_alone(class_weight):
    X, y, test = load("wine")
    ours, theirs = both("SVC", X, y, class_weight=class_weight)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(decide(ours, test), decide(theirs, test), atol=1e-4)


def test_the_laplacian_kernel_is_scikit_learns():
    X, y, test = load("wine")
    theirs = svm.SVC(kernel=laplacian_kernel, tol=1e-7).fit(X, y)
    ours = svmfp.SVC(kernel="laplacian", gamma="auto", tol=1e-7).fit(X, y)
    assert_allclose(decide(ours, test), decide(theirs, test), atol=1e-4)


def test_a_callable_kernel_takes_rows_that_are_not_numbers():
    def shared_letters(first, second):
        return np.array([[len(set(a) & set(b)) for b in second] for a in first])

    words = ["abc", "abd", "xyz", "xyw"]
    assert_array_equal(svmfp.SVC(kernel=shared_letters).fit(words, [0, 0, 1, 1]).predict(["ab", "yz"]), [0, 1])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_parameters_and_defaults_are_the_same(name):
    ours, theirs = [
        {key: own.default for key, own in inspect.signature(getattr(package, name)).parameters.items()}
        for package in (svmfp, svm)
    ]
    # scikit-learn marks this default as deprecated, and means False.
    assert ours == theirs | ({"probability": False} if "probability" in theirs else {})
