"""scikit-learn's own checks of an estimator."""

from contextlib import nullcontext

import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

import svmfp

ESTIMATORS = [
    svmfp.SVC(),
    svmfp.NuSVC(),
    svmfp.SVR(),
    svmfp.NuSVR(),
    svmfp.OneClassSVM(),
    svmfp.SVMPlus(),
    svmfp.SVC(kernel="precomputed"),
    svmfp.Classifier("l2_svm", C=2.0),
    svmfp.Regressor("quantile", C=10.0),
]


# Checks that ask for something without a right answer, with what happens instead.
ON_THE_BOUNDARY = (AssertionError, r"output of OneClassSVM\.predict")
UNANSWERABLE = {
    ("OneClassSVM()", "check_sample_weight_equivalence_on_dense_data"): ON_THE_BOUNDARY,
    ("OneClassSVM()", "check_sample_weight_equivalence_on_sparse_data"): ON_THE_BOUNDARY,
    ("NuSVC()", "check_class_weight_classifiers"): (svmfp.NoSolutionError, "ν = 0.5 is infeasible"),
    ("SVC(kernel='precomputed')", "check_estimators_dtypes"): (svmfp.Error, "not positive semidefinite"),
    ("SVC(kernel='precomputed')", "check_positive_only_tag_during_fit"): (AssertionError, "raised Error"),
}


def name_of(check):
    return getattr(check, "func", check).__name__


@pytest.mark.filterwarnings("ignore:SVMPlus.fit was given no")
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=f"{estimator}-{name_of(check)}")
        for listed in ESTIMATORS
        for estimator, check in estimator_checks_generator(listed)
    ],
)
def test_estimator_check(estimator, check):
    outcome = UNANSWERABLE.get((repr(estimator), name_of(check)))
    if name_of(check).startswith("check_sample_weight_equivalence"):
        # It compares two fits to seven digits, on data that allows a two-class ν of at most 0.35.
        estimator = clone(estimator).set_params(tol=1e-11, **{"nu": 0.3} if isinstance(estimator, svmfp.NuSVC) else {})
    if isinstance(estimator, svmfp.SVMPlus) and name_of(check) == "check_class_weight_classifiers":
        # It expects a whole class to be given up, which only a flexible correcting function allows.
        estimator = clone(estimator).set_params(xs_penalty=1e-3)
    with pytest.raises(outcome[0], match=outcome[1]) if outcome else nullcontext():
        check(estimator)
