"""Fitted models come back from pickle, joblib and skops with the same bound and the same vote."""

import io
import pickle

import joblib
import pytest
import skops.io
from numpy.testing import assert_array_equal
from support.certificates import made, storable_fits

from sk_pacbayes import Certificate, GibbsClassifier, PACBayesMajorityVote

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize("family", [PACBayesMajorityVote, GibbsClassifier])
@pytest.mark.parametrize("case", storable_fits())
def test_a_stored_model_has_the_same_bound_and_the_same_vote(family, case):
    options, X, y = storable_fits()[case]
    clf = family(random_state=0, **options).fit(X, y)
    copies = [store(clf) for store in (through_pickle, through_joblib, through_skops)]
    labels = clf.predict(X)  # a Gibbs classifier's copies go on with the same draws
    for copy in copies:
        assert copy.bound_ == clf.bound_
        assert copy.certificate_.to_json() == clf.certificate_.to_json()
        assert copy.certificate_.verify()
        assert copy.compare_bounds() == clf.compare_bounds()
        assert_array_equal(copy.predict(X), labels, strict=True)
        assert_array_equal(copy.predict_proba(X), clf.predict_proba(X))


def test_a_pickle_from_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="Upgrade"):
        object.__new__(Certificate).__setstate__(made("model").__getstate__() | {"format": 4})
