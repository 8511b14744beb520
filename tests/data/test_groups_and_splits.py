"""``holdout``, ``groups``, and the arguments of ``fit``, with and without metadata routing."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeavePGroupsOut,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from support.tools import Spy, SpyStep, both, cases, numbered, quiet, says, training_rows, watch

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote, bounds, certificate_of

pytestmark = quiet

X, y = numbered()
GROUPS = np.sqrt(np.arange(150) * 6).astype(int)  # 29 groups of unequal size
N_GROUPS = len(set(GROUPS))
routing = pytest.mark.parametrize("routes", [False, True], ids=["plain", "routed"])


def fit(kind=PACBayesMajorityVote, groups=None, **options):
    return kind([GaussianNB()], random_state=0, **options).fit(X, y, groups=groups)


@both
def test_share_count_and_rows_chosen_by_hand(kind):
    assert fit(kind, holdout=0.2).certificate_.n == 30
    assert fit(kind, holdout=np.int64(31)).certificate_.n == 31
    chosen = fit(kind, holdout=PredefinedSplit(np.where(np.arange(150) % 3, -1, 0)))
    assert chosen.holdout_indices_.tolist() == list(range(0, 150, 3))
    assert not chosen.certificate_.caveats


def test_splitter_gives_its_first_split_and_gets_our_seed_if_it_has_none():
    own = ShuffleSplit(test_size=40, random_state=3)
    assert set(fit(holdout=own).holdout_indices_) == set(next(own.split(X))[1])
    unseeded = ShuffleSplit(test_size=40)
    assert fit(holdout=unseeded).certificate_ == fit(holdout=unseeded).certificate_
    assert unseeded.random_state is None


class Splitter:
    def __init__(self, pick):
        self.pick = pick

    def split(self, X, y=None, groups=None):
        order = self.pick(X, y)
        yield order[50:], order[:50]


@cases(
    {
        "stratified": (StratifiedShuffleSplit(test_size=0.3), "stratified"),
        "stratified folds": (StratifiedKFold(3, shuffle=True), "stratified"),
        "time": (TimeSeriesSplit(2), "by their order"),
        "unshuffled": (KFold(3), "by their order"),
        "reads y": (Splitter(lambda X, y: np.argsort(y % 2)), "reads the labels"),
        "reads X": (Splitter(lambda X, y: np.argsort(X[:, -1])), "by what they hold"),
    }
)
def test_split_that_is_not_blind_is_announced(case):
    assert says(fit(holdout=case[0]).certificate_, case[1])


@cases(
    {
        "shuffled": KFold(3, shuffle=True),
        "own": Splitter(lambda X, y: np.random.default_rng(0).permutation(len(X))),
    }
)
def test_blind_split_is_not_announced(case):
    assert not fit(holdout=case).certificate_.caveats


@cases(
    {
        "overlap": (Splitter(lambda X, y: np.arange(150) % 100), None, "training rows too"),
        "other length": (PredefinedSplit([0, -1, -1]), None, "made for 3 rows"),
        "cuts groups": (ShuffleSplit(), GROUPS, "both sides"),
        "takes parts of groups": (Splitter(lambda X, y: np.r_[:50, 100:150]), GROUPS, "both sides"),
        "missing group": ("auto", np.where(y, GROUPS, np.nan), "groups has .* missing"),
        "short groups": ("auto", GROUPS[1:], "149 values"),
        "one group": ("auto", np.zeros(150), "none of the 1 group"),
    }
)
def test_bad_split_is_refused(case):
    with pytest.raises(ValueError, match=case[2]):
        fit(holdout=case[0], groups=case[1])


@both
@cases({"share": 0.5, "count": 12, "splitter": GroupShuffleSplit(test_size=0.5)})
def test_whole_groups_certify_and_each_counts_once(kind, case):
    names = pd.Series([f"p{group}" for group in GROUPS], index=[0] * 150)
    clf = fit(kind, names, holdout=case)
    held, certificate = clf.holdout_indices_, clf.certificate_
    assert not set(GROUPS[held]) & set(GROUPS[training_rows(clf, 150)])
    rates = pd.Series(clf.predict(X[held]) != y[held]).groupby(GROUPS[held]).mean()
    assert (certificate.unit, certificate.n, certificate.n_rows) == (
        "groups",
        len(rates),
        held.size,
    )
    assert certificate.empirical_risk == pytest.approx(rates.mean())
    if kind is PACBayesMajorityVote:
        assert clf.bound_ == pytest.approx(bounds.mean_bound(rates.to_numpy()))


def test_groups_taken_in_order_are_announced():
    assert says(fit(groups=GROUPS, holdout=LeavePGroupsOut(9)).certificate_, "by their order")


BY_GROUP = GridSearchCV(Spy(), {"tag": [1]}, cv=GroupKFold(2))


@routing
@cases(
    {
        "our folds": [Spy(), Spy()],
        "search": BY_GROUP,
        "search of a pipeline": GridSearchCV(make_pipeline(SpyStep(), Spy()), {}, cv=GroupKFold(2)),
        "search in a pipeline": make_pipeline(SpyStep(), BY_GROUP),
        "search in a listed pipeline": [make_pipeline(SpyStep(), BY_GROUP)],
        "search after a sampler": make_sampling_pipeline(RandomOverSampler(), BY_GROUP),
        "selector": make_pipeline(
            SpyStep(),
            RFECV(DecisionTreeClassifier(), min_features_to_select=6, cv=GroupKFold(2)),
            [Spy()],
        ),
        "our own classifier": [GibbsClassifier([Spy()])],
    }
)
def test_every_inner_split_keeps_groups_whole(routes, case):
    seen = watch()
    with config_context(enable_metadata_routing=routes):
        PACBayesMajorityVote(case, random_state=0).fit(X, y, groups=GROUPS)
    assert len(seen) >= 1
    for call in seen:
        assert set(call["rows"]) == set(np.flatnonzero(np.isin(GROUPS, GROUPS[call["rows"]])))


def test_groups_are_routed_to_a_voter_with_its_own_folds():
    seen = watch()
    with config_context(enable_metadata_routing=True):
        model = CalibratedClassifierCV(Spy(), cv=GroupKFold(2))
        GibbsClassifier([model], random_state=0).fit(X, y, groups=GROUPS)
    assert not set(GROUPS[seen[0]["rows"]]) & set(GROUPS[seen[1]["rows"]])


@both
@routing
def test_groups_arrive_through_an_outer_pipeline_and_search(kind, routes):
    steps = [("same", FunctionTransformer()), ("clf", kind([GaussianNB()], random_state=0))]
    search = GridSearchCV(Pipeline(steps), {"clf__holdout": [0.4, 0.5]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=routes):
        search.fit(X, y, groups=GROUPS, **({} if routes else {"clf__groups": GROUPS}))
        assert certificate_of(search).unit == "groups"


@both
def test_search_whose_groups_cannot_be_used_is_refused(kind):
    search = GridSearchCV(kind(n_voters=3, holdout="oob"), {}, cv=GroupKFold(2))
    with pytest.raises(ValueError, match="groups did not reach"):
        certificate_of(search.fit(X, y, groups=GROUPS))


def test_groups_are_requested_by_default_in_cross_validation():
    with config_context(enable_metadata_routing=True):
        clf, params = GibbsClassifier([GaussianNB()]), {"groups": GROUPS}
        folds = cross_validate(clf, X, y, cv=GroupKFold(2), params=params, return_estimator=True)
    assert {each.certificate_.unit for each in folds["estimator"]} == {"groups"}


@both
@cases(
    {
        "copies": Spy(),
        "list": [Spy(), Spy()],
        "beside a frozen one": [Spy(), FrozenEstimator(GaussianNB().fit(X, y))],
        "pipeline": make_pipeline(FunctionTransformer(), Spy()),
        "listed pipeline": [make_pipeline(FunctionTransformer(), Spy())],
        "search": GridSearchCV(make_pipeline(FunctionTransformer(), Spy()), {}, cv=2),
    }
)
def test_arguments_stay_with_their_rows(kind, case):
    seen, weights = watch(), pd.Series(np.arange(150.0) + 1, index=range(149, -1, -1))
    clf = kind(case, random_state=0).fit(X, y, weights, note=list(range(150)))
    for call in seen:
        np.testing.assert_array_equal(call["sample_weight"], call["rows"] + 1)
        np.testing.assert_array_equal(call["note"], call["rows"])
    assert seen
    assert "unweighted" in str(clf.certificate_)


def test_argument_by_name_goes_to_one_voter_or_step():
    seen = watch()
    pipeline = Pipeline([("step", SpyStep()), ("all", [("a", Spy("a")), ("b", Spy("b"))])])
    GibbsClassifier(pipeline).fit(X, y, step__sample_weight=np.ones(150), all__b__note="hello")
    got = {call["tag"]: (call["sample_weight"] is not None, call.get("note")) for call in seen}
    assert got == {"step": (True, None), "a": (False, None), "b": (False, "hello")}


def test_requests_of_steps_and_voters_are_honoured_through_an_outer_pipeline():
    seen = watch()
    with config_context(enable_metadata_routing=True):
        step = SpyStep().set_fit_request(sample_weight=True)
        voter = Spy().set_fit_request(sample_weight=True, note=True)
        outer = make_pipeline(GibbsClassifier(make_pipeline(step, voter), n_voters=1))
        outer.fit(X, y, sample_weight=np.arange(150.0), note="hello")
    for call in seen:
        np.testing.assert_array_equal(call["sample_weight"], call["rows"])
    assert [call.get("note") for call in seen] == [None, "hello"]


def test_weights_beside_a_sampler_are_refused():
    pipeline = make_sampling_pipeline(RandomOverSampler(), Spy())
    with pytest.raises(ValueError, match="resamples the rows"):
        GibbsClassifier(pipeline).fit(X, y, np.ones(150))


def test_weight_on_certifying_rows_alone_is_refused():
    weights = np.isin(np.arange(150), fit().holdout_indices_)
    with pytest.raises(ValueError, match="zero for every training row"):
        PACBayesMajorityVote(random_state=0).fit(X, y, weights)
