"""A caller that we do not understand leaves no bound, whatever it does and is called."""

import inspect

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.tools import cases

from sk_pacbayes import CertifiedClassifier, certificate_of

# The labels are coin flips, so every model errs on half of new rows.
X = np.random.default_rng(0).normal(size=(150, 1500))
y = np.random.default_rng(1).integers(2, size=150)


def certified():
    return CertifiedClassifier(GaussianNB(), random_state=0)


def leak(X, y):
    return certified().fit(SelectKBest(k=40).fit_transform(X, y), y)


def test_the_leak_is_real_where_it_cannot_be_seen():
    assert leak(X, y).bound_ < 0.35


class Own(BaseEstimator):
    def fit(self, X, y):
        return leak(X, y)

    def train(this, X, y):
        return leak(X, y)

    def validate(self, X, y):
        narrow = SelectKBest(k=40).fit_transform(X, y)
        return cross_validate(certified(), narrow, y, cv=2, return_estimator=True)["estimator"][0]


class Mixin:
    def train(self, X, y):
        return leak(X, y)


class Mixed(Mixin, BaseEstimator):
    pass


class WithoutTheBase:
    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        return leak(X, y)


class Selects(CertifiedClassifier):
    def fit(self, X, y):
        return super().fit(SelectKBest(k=40).fit_transform(X, y), y)


class FitsClones(Pipeline):
    def fit(self, X, y):
        first, last = (clone(step) for _, step in self.steps)
        return last.fit(first.fit_transform(X, y), y)


class SelectsInPrivate(Pipeline):
    def _fit(self, X, y, *more, **options):
        return SelectKBest(k=40).fit_transform(X, y)


class OwnRest(OneVsRestClassifier):
    pass


def in_a_function_step():
    found = []
    FunctionTransformer(lambda X: found.append(leak(X, y)) or X).fit_transform(X)
    return found[0]


@cases(
    {
        "Own": lambda: Own().fit(X, y),
        "Own, by another method": lambda: Own().train(X, y),
        "Own, through cross_validate": lambda: Own().validate(X, y),
        "Mixed": lambda: Mixed().train(X, y),
        "WithoutTheBase": lambda: WithoutTheBase().fit(X, y),
        "Selects": lambda: Selects(GaussianNB()).fit(X, y),
        "FitsClones": lambda: FitsClones([("s", SelectKBest(k=40)), ("c", certified())]).fit(X, y),
        "SelectsInPrivate": lambda: SelectsInPrivate([("c", certified())]).fit(X, y).steps[0][1],
        "FunctionTransformer": in_a_function_step,
        "OwnRest": lambda: OwnRest(certified()).fit(X, y).estimators_[0],
        "OneVsOneClassifier": lambda: OneVsOneClassifier(certified()).fit(X, y).estimators_[0],
        "BaggingClassifier": lambda: BaggingClassifier(certified(), 1).fit(X, y).estimators_[0],
    }
)
def test_the_caveat_opens_with_the_caller_and_gives_the_wrapper(case, request):
    certificate = case()._certificate
    assert certificate.bound == 1
    first = certificate.voiding[0]
    assert first.startswith(request.node.callspec.id.partition(",")[0])
    assert "CertifiedClassifier(model).fit(X, y)" in first


@cases(
    {
        "one-vs-rest": lambda: OneVsRestClassifier(certified()).fit(X, y),
        "multi-output": lambda: MultiOutputClassifier(certified()).fit(X, np.c_[y, y]),
        "voting": lambda: VotingClassifier([("c", certified())]).fit(X, y),
    }
)
def test_a_model_that_hands_the_rows_on_changes_nothing(case):
    assert case().estimators_[0]._certificate == certified().fit(X, y)._certificate


def test_a_plain_class_is_the_users_program():
    class Trainer:
        def fit(self, X, y):
            search = GridSearchCV(GaussianNB(), {}, cv=2).fit(X[:50], y[:50])
            return self.fit_again(search.best_estimator_)

        def fit_again(self, model):
            return certified().set_params(estimator=model).fit(X[50:], y[50:])

    assert Trainer().fit(X, y)._certificate.proved


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
class TestALaterScikitLearn:
    def pipe(self):
        return make_pipeline(SelectKBest(k=40), certified())

    def test_that_renames_the_method_keeps_the_true_bound(self, monkeypatch):
        expected = self.pipe().fit(X, y)[-1].bound_
        fit = inspect.unwrap(Pipeline.fit)
        renamed = fit.__code__.replace(co_name="_run", co_qualname="Pipeline._run")
        monkeypatch.setattr(fit, "__code__", renamed)
        assert 0.5 < self.pipe().fit(X, y)[-1].bound_ == expected < 1

    @pytest.mark.parametrize(
        "body",
        [
            "fit(self, X, y):\n  steps = [clone(step) for _, step in self.steps]",
            "fit(self, X, y):\n  steps = [clone(self.steps[0][1]), self.steps[1][1]]",
            "fit(self, rows, y):\n  X, steps = rows, [step for _, step in self.steps]",
        ],
        ids=["clones all steps", "clones the first", "renames an argument"],
    )
    def test_that_fits_in_another_way_costs_the_bound(self, body, monkeypatch):
        scope = {"__name__": "sklearn.pipeline", "clone": clone}
        last = "return steps[1].fit(steps[0].fit_transform(X, y), y)"
        exec(f"class Pipeline:\n def {body}\n  {last}", scope)
        monkeypatch.setattr(Pipeline, "fit", scope["Pipeline"].fit)
        assert self.pipe().fit(X, y).bound_ == 1


def test_certificate_of_refuses_a_pipeline_that_predicts_in_its_own_way():
    class Flips(Pipeline):
        def predict(self, X):
            return 1 - super().predict(X)

    with pytest.raises(ValueError, match="cannot see what Flips does"):
        certificate_of(Flips([("c", certified())]).fit(X, y))
