"""A default encoder gives a bound, even if a category occurs among the certifying rows alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, certificate_of

pytestmark = quiet

rng = np.random.default_rng(0)
codes = np.r_[rng.integers(3, size=280), 3:23]
X = pd.DataFrame({"country": [f"c{code}" for code in codes], "age": rng.normal(size=300)})
y = (codes == 0) ^ (rng.random(300) < 0.1)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


def columns(encoder):
    return make_column_transformer((encoder, ["country"]), remainder="passthrough")


def wrapper(model):
    return CertifiedClassifier(model, random_state=0)


def vote(voters, **options):
    return PACBayesMajorityVote(voters, random_state=0, **options)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
@cases(
    {
        "typed": lambda step: make_pipeline(step, wrapper(TREE)),
        "wrapped": lambda step: wrapper(make_pipeline(step, TREE)),
        "handed over": lambda step: wrapper(make_pipeline(step, vote([TREE]))),
        "listed": lambda step: vote([make_pipeline(step, TREE), make_pipeline(step, TREE)]),
        "shared by voters": lambda step: vote(make_pipeline(step, TREE), n_voters=3),
    }
)
def test_the_bound_is_that_of_the_model_and_a_remark_names_the_encoder(case, encoder, dtype):
    own, rows = encoder(), X.astype({"country": dtype})
    model = case(columns(own)).fit(rows, y)
    held = (model[-1] if hasattr(model, "steps") else model).holdout_indices_
    errors = np.sum(model.predict(rows)[held] != y[held])
    certificate = certificate_of(model)
    assert certificate.bound == pytest.approx(clopper_pearson(errors, held.size))
    (remark,) = certificate.caveats
    assert remark.code == "unknown-categories" and encoder.__name__ in remark
    assert own.handle_unknown == "error"
    assert len(model.predict(rows.assign(country="unheard of"))) == len(X)


def test_an_encoder_deep_inside_another_model_is_found():
    first = make_pipeline(columns(OneHotEncoder()), LogisticRegression())
    everything = [(np.arange(210), np.arange(210))]
    assert wrapper(CalibratedClassifierCV(first, cv=everything)).fit(X, y).bound_ < 0.3


def test_an_encoder_that_refuses_nothing_stays_as_it_is():
    clf = wrapper(make_pipeline(columns(OneHotEncoder()), TREE)).fit(X[:280], y[:280])
    assert not clf.certificate_.caveats
    with pytest.raises(ValueError, match="unknown categories"):
        clf.predict(X)


def test_a_frozen_model_is_not_changed():
    fitted = make_pipeline(columns(OneHotEncoder()), clone(TREE)).fit(X[:100], y[:100])
    with pytest.raises(ValueError, match="unknown categories"):
        wrapper(FrozenEstimator(fitted)).fit(X[100:], y[100:])


def test_unsigned_codes_get_an_unsigned_one_for_the_unknown():
    pipe = make_pipeline(columns(OrdinalEncoder(dtype=np.uint8)), wrapper(TREE)).fit(X, y)
    assert pipe[-1].bound_ < 0.3


def test_a_model_that_takes_no_unknown_category_is_told_the_cause():
    with pytest.raises(ValueError, match="merge the rare categories"):
        wrapper(make_pipeline(OrdinalEncoder(), CategoricalNB())).fit(X[["country"]], y)
