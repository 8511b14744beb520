"""Arguments that do not do what they seem to, and results that cannot be edited."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from support.tools import both, cases, data, quiet, small

from sk_pacbayes import CertifiedThresholdClassifier, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes.metrics import Recall
from sk_pacbayes.priors import LearnedPrior

pytestmark = quiet
X, y = data(classes=2)
Vote, Gibbs, TWO = PACBayesMajorityVote, GibbsClassifier, [GaussianNB(), LogisticRegression()]


@cases(
    {
        "c-bound": (Vote(TWO, posterior="c-bound", lam=1), "no effect.*'tempered' would"),
        "conditioned": (Gibbs(TWO, posterior="conditioned", lam=1), "lam=1 has no effect"),
        "radius": (Gibbs(TWO, radius=0.1), "radius=0.1 has no effect.*'conditioned' would"),
        "cv for trees": (Vote(n_voters=2, cv=5), "cv=5 has no effect"),
        "cv for Gibbs": (Gibbs(TWO, cv=5), "cv=5 has no effect"),
        "threshold": (Vote([FixedThresholdClassifier(GaussianNB())]), "zeros and ones"),
        "our threshold": (
            Vote([CertifiedThresholdClassifier(GaussianNB(), Recall(1), 0.5)]),
            "zeros and ones",
        ),
    }
)
def test_an_argument_without_effect_says_what_would_use_it(case):
    with pytest.warns(UserWarning, match=case[1]) as caught:
        case[0].fit(X, y)
    assert __file__ in {warning.filename for warning in caught}


@pytest.mark.filterwarnings("error", "ignore::sk_pacbayes.CertificateWarning")
@cases(
    {
        "tempered": Vote(TWO, posterior="tempered", lam=1, cv=2),
        "bayes": Gibbs(TWO, posterior="bayes", lam=1),
        "catoni": Gibbs(TWO, posterior="prior", method="catoni", lam=1),
        "conditioned": Gibbs(TWO, posterior="conditioned", radius=0.1),
        "learned": Gibbs(TWO, prior=LearnedPrior(), cv=2),
        "hard": Vote([FixedThresholdClassifier(GaussianNB())], voting="hard"),
    }
)
def test_an_argument_with_effect_is_taken_in_silence(case):
    assert case.set_params(random_state=0).fit(X, y).certificate_.verify()


@both
def test_the_weights_and_the_bound_cannot_be_edited_even_after_loading(kind):
    clf = pickle.loads(pickle.dumps(small(kind).fit(X, y)))
    with pytest.raises(ValueError, match="read-only"):
        clf.weights_[0] = 0
    for name in ("weights_", "bound_", "certificate_"):
        with pytest.raises(AttributeError):
            setattr(clf, name, 0)


class Constant(GaussianNB):
    def __init__(self, label=0):
        super().__init__()
        self.label = label

    def predict(self, X):
        return np.full(len(X), self.label)


@pytest.mark.parametrize("n_rows", [5, 1000])
def test_an_exact_tie_of_given_weights_goes_to_the_first_class(n_rows):
    voters = [Constant(label) for label in (0, 1, 0, 0, 1)]
    clf = Vote(voters, prior=[1, 2, 3, 1, 3], posterior="prior", voting="hard").fit(X, y)
    rows = np.zeros((n_rows, 5))
    assert not clf.predict(rows).any() and not clf.predict_proba(rows).argmax(axis=1).any()
    assert clf.certificate_.empirical_risk == y[clf.holdout_indices_].mean()


def test_an_unseeded_gibbs_model_draws_afresh_after_loading_and_a_seeded_one_repeats():
    def answers(seed):
        clf = Gibbs([Constant(0), Constant(1)], posterior="prior", random_state=seed)
        stored = pickle.dumps(clf.fit(X, y))
        return {pickle.loads(stored).predict(X[:1])[0] for _ in range(40)}

    assert (len(answers(None)), len(answers(0))) == (2, 1)


def test_the_other_bounds_of_a_searchs_winner_pay_for_the_search():
    search = GridSearchCV(Gibbs(TWO, lam=0.5, random_state=0), {"verbose": [0] * 5}, cv=2)
    best, alone = search.fit(X, y).best_estimator_, Gibbs(TWO, lam=0.5, delta=0.01, random_state=0)
    assert best.oracle_bound(0) == pytest.approx(alone.fit(X, y).oracle_bound(0))
    assert best.compare_bounds() == pytest.approx(alone.compare_bounds())
