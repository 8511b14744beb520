"""Certificates for models that were fitted elsewhere, and the signs of a leak."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support.tools import NAMES, both, cases, clopper_pearson, data, forest, quiet, says, small
from xgboost import XGBClassifier

from sk_pacbayes import (
    CertificateWarning,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify,
    certify_predictions,
)

pytestmark = [quiet, pytest.mark.filterwarnings("ignore:X does not have valid feature names")]

ALL, LABELS = data(900, classes=2, flip_y=0.3)
X, y, NEW, NEW_Y = ALL[:300], LABELS[:300], ALL[300:], LABELS[300:]
MEMORISED, COPIED = "looks trained on", "distinct ones"


def test_bounds_on_error_recall_and_precision_are_clopper_pearson():
    model, truth = GaussianNB().fit(X, NAMES[y]), NAMES[NEW_Y]
    named = model.predict(NEW)
    wrong = named != truth
    for certificate in (
        certify(model, NEW, truth, delta=0.1),
        certify_predictions(pd.Series(truth), named.tolist(), delta=0.1),
    ):
        assert certificate.bound == pytest.approx(clopper_pearson(wrong.sum(), 600, 0.1))
        for label in ("pear", "apple"):
            for found, rows in [
                (certificate.class_bounds, truth == label),
                (certificate.predicted_class_bounds, named == label),
            ]:
                assert found[label] == pytest.approx(clopper_pearson(wrong[rows].sum(), rows.sum()))


def test_groups_are_the_unit():
    model, groups = GaussianNB().fit(X, y), np.arange(600) // 6
    certificate = certify(model, NEW, NEW_Y, groups=groups)
    assert (certificate.n, certificate.unit) == (100, "groups")
    assert certificate.bound == certify_predictions(NEW_Y, model.predict(NEW), groups=groups).bound


def test_any_object_with_predict_will_do():
    class Rule:
        def predict(self, rows):
            return [len(row) > 1 for row in rows]

    assert certify(Rule(), ["a", "bb", "cc", "d"], [False, True, True, True]).empirical_risk == 0.25


@cases(
    {
        "unfitted": (GaussianNB(), NEW_Y, NotFittedError, "not fitted"),
        "regressor": (LinearRegression().fit(X, y), NAMES[NEW_Y], ValueError, "must hold numbers"),
        "other labels": (GaussianNB().fit(X, y), NAMES[NEW_Y], ValueError, "another type"),
        "no model": (NEW_Y, NEW_Y, ValueError, "a fitted classifier"),
    }
)
def test_bad_model_is_refused(case):
    with pytest.raises(case[2], match=case[3]):
        certify(case[0], NEW, case[1])


TREE = DecisionTreeClassifier(random_state=0)


@cases(
    {
        "tree": TREE,
        "forest": forest(10),
        "extra trees": ExtraTreesClassifier(3, random_state=0),
        "bagging": BaggingClassifier(n_estimators=3, max_features=3, random_state=0),
        "adaboost": AdaBoostClassifier(n_estimators=10, random_state=0),
        "gradient boosting": GradientBoostingClassifier(n_estimators=5, random_state=0),
        "lightgbm": LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
        "xgboost": XGBClassifier(n_estimators=3, n_jobs=1),
        "search": GridSearchCV(make_pipeline(StandardScaler(), TREE), {}, cv=2),
        "voting": make_pipeline(
            StandardScaler(), VotingClassifier([("a", GaussianNB()), ("b", TREE)])
        ),
        "threshold": FixedThresholdClassifier(forest()),
        "calibrated": CalibratedClassifierCV(forest(20), cv=3),
        "our vote": PACBayesMajorityVote(n_voters=25, random_state=0),
        "our gibbs": small(GibbsClassifier),
    }
)
def test_own_training_rows_are_announced_and_new_rows_are_not(case):
    model = clone(case).fit(X, y)
    with pytest.warns(CertificateWarning) as caught:
        certificate = certify(model, X[::-1], y[::-1])
    assert says(certificate, MEMORISED)
    assert [str(each.message) for each in caught if each.category is CertificateWarning] == list(
        certificate.caveats
    )
    for size in (1, 20, 190, 300, 600):
        assert not says(certify(model, NEW[:size], NEW_Y[:size]), MEMORISED)


@cases({"tree": TREE, "forest": forest(30)})
def test_more_or_fewer_of_the_training_rows_are_announced(case):
    model = clone(case).fit(X, y)
    assert says(certify(model, ALL[:400], LABELS[:400]), MEMORISED)
    assert says(certify(model, X[100:], y[100:]), MEMORISED)


OLD = FrozenEstimator(forest().fit(X, y))


@both
@cases(
    {
        "alone": {"estimator": OLD},
        "listed": {"estimator": [GaussianNB(), OLD]},
        "wrapped": {"estimator": FixedThresholdClassifier(OLD), "n_voters": 2},
        "candidate": {
            "estimator": GridSearchCV(make_pipeline(TREE), {"decisiontreeclassifier": [OLD]}, cv=2)
        },
    }
)
def test_frozen_voter_on_its_own_rows_is_announced(kind, case):
    assert says(kind(random_state=0, **case).fit(X, y).certificate_, MEMORISED)
    assert not says(kind(random_state=0, **case).fit(NEW, NEW_Y).certificate_, MEMORISED)


def test_model_that_cannot_be_read_is_still_certified():
    model = forest().fit(X, y)
    named = model.predict(NEW)
    model.estimators_, model.predict = [None], lambda rows: named
    assert certify(model, NEW, NEW_Y).bound == certify_predictions(NEW_Y, named).bound


RARE, RARE_Y = data(300, classes=2, weights=[0.85])
DOUBLED = RandomOverSampler(sampling_strategy={1: 2 * RARE_Y.sum()}, random_state=0)


@cases(
    {
        "array": np.asarray,
        "sparse": sparse.csr_matrix,
        "frame": lambda rows: pd.DataFrame(rows).assign(word="a").rename(columns=str),
        "documents": lambda rows: list(map(str, rows)),
    }
)
def test_oversampling_before_the_split_is_announced(case):
    clf = PACBayesMajorityVote([DummyClassifier()], random_state=0)
    rows, labels = DOUBLED.fit_resample(RARE, RARE_Y)
    assert says(clf.fit(case(rows), labels).certificate_, f"only {RARE_Y.sum()} {COPIED}")
    assert not says(clf.fit(case(RARE), RARE_Y).certificate_, COPIED)
    clf.fit(case(rows), labels, groups=DOUBLED.sample_indices_)
    assert not says(clf.certificate_, COPIED)


GENERATOR = np.random.default_rng(0)


@cases(
    {
        "few discrete columns": GENERATOR.integers(2, size=(300, 5)),
        "one common row": RARE * (GENERATOR.random((300, 1)) < 0.3),
        "columns that follow from one": RARE[GENERATOR.integers(20, size=300)],
    }
)
def test_rows_that_repeat_of_themselves_are_not_announced(case):
    clf = PACBayesMajorityVote([DummyClassifier()], random_state=0).fit(case, y)
    assert not says(clf.certificate_, COPIED)


@both
def test_useless_bound_is_a_warning_and_a_caveat(kind):
    clf = kind([DummyClassifier()], random_state=0).fit(RARE, RARE_Y)
    with pytest.warns(CertificateWarning) as caught:
        assert clf.bound_ > 0
    assert clf.bound_ > clf.certificate_.baseline
    assert [str(each.message) for each in caught] == list(clf.certificate_.caveats)
    assert caught[0].filename == __file__
