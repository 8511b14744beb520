"""scikit-learn's common checks."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsClassifier,
    LinearGibbsClassifier,
    PACBayesMajorityVote,
)

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")

ESTIMATORS = [
    PACBayesMajorityVote(n_voters=10),
    GibbsClassifier(n_voters=2),
    LinearGibbsClassifier(),
    CertifiedClassifier(LogisticRegression()),
    CertifiedRegressor(Ridge()),
]


def expected_failures(estimator):
    split = "Repeating a row changes the inner split, and a weight does not."
    failures = {
        "check_sample_weight_equivalence_on_dense_data": split,
        "check_sample_weight_equivalence_on_sparse_data": split,
    }
    if isinstance(estimator, GibbsClassifier | LinearGibbsClassifier):
        failures["check_classifiers_train"] = "A random predict is not the argmax of predict_proba."
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_feature_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
