"""Claims when whole groups are the independent units."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from support.claims import CLASSES, Told, checked, expected, figures, inputs, model_for, table
from support.tools import cases, quiet, says

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, certify, certify_predictions
from sk_pacbayes.bounds import mean_bound
from sk_pacbayes.metrics import AUC, F1, ErrorQuantile, Precision, Recall

pytestmark = quiet

ROWS = table("classification", "groups", n=300)


@cases(
    {
        "wrapper": CertifiedClassifier(Told(), random_state=0),
        "vote": PACBayesMajorityVote([Told()], voting="hard", random_state=0),
        "frozen": CertifiedClassifier(FrozenEstimator(model_for(ROWS))),
    }
)
def test_each_class_table_shares_delta_among_the_classes(case):
    certificate = checked(case.fit(inputs(ROWS), ROWS.y, groups=ROWS.unit).certificate_)
    rows = ROWS.iloc[case.holdout_indices_]
    for label in CLASSES:
        tables = {Recall: certificate.class_bounds, Precision: certificate.predicted_class_bounds}
        for kind, bounds in tables.items():
            wanted = expected(kind(label), rows, 0.05 / 3)
            assert figures(certificate.claim(kind(label))) == pytest.approx(wanted)
            assert bounds[label] == pytest.approx(1 - wanted[1])


def test_the_tables_have_the_classes_that_the_model_knows_whatever_the_rows_show():
    model = DummyClassifier().fit([[0]] * 4, ["absent", "gone", "sick", "sick"])
    certificate = checked(certify(model, inputs(ROWS), ROWS.y, groups=ROWS.unit))
    assert list(certificate.class_bounds) == ["absent", "gone", "sick"]
    assert figures(certificate.claim(Recall("absent"))) == (None, 0, 0)
    wanted = expected(Precision("sick"), ROWS.assign(said="sick"), 0.05 / 3)
    assert figures(certificate.claim(Precision("sick"))) == pytest.approx(wanted)


def test_without_a_list_of_classes_there_are_no_tables():
    certificate = certify_predictions(ROWS.y, ROWS.said, groups=ROWS.unit)
    assert [claim.family for claim in certificate.claims] == ["overall"]


def test_f1_with_groups_has_the_reference_value():
    # Two rows in each group: found and absent, found and missed, or both absent.
    y = np.repeat([[1, 0], [1, 1], [0, 0]], [20, 8, 2], axis=0).ravel()
    said = np.repeat([[1, 0], [1, 0], [0, 0]], [20, 8, 2], axis=0).ravel()
    certificate = certify_predictions(y, said, metrics=F1(1), groups=np.arange(60) // 2)
    claim = checked(certificate).claim(F1(1))
    assert -5e-10 < claim.loss_bound - 0.359942072 < 2e-9
    assert claim.observed == pytest.approx(f1_score(y, said))


@pytest.mark.parametrize("delta", [0.05, 1e-4])
def test_a_quantile_with_groups_is_the_least_error_that_few_enough_exceed(delta):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), rng.integers(1, 9, 150))
    errors = rng.exponential(size=groups.size) * rng.uniform(1, 2, 150)[groups]
    limits = np.sort(errors)[-120:]

    def passes(limit):
        shares = np.bincount(groups, errors > limit) / np.bincount(groups)
        return mean_bound(shares, delta=delta) <= 0.1

    exact = next(place for place, limit in enumerate(limits) if passes(limit))
    found = certify_predictions(errors, 0 * errors, metrics=ErrorQuantile(), groups=groups)
    assert found.at(delta).bound in limits[exact : exact + 3]


@pytest.mark.parametrize("wrong_row", [0, 3])
def test_each_row_is_as_likely_to_stand_for_its_group_in_an_auc(wrong_row):
    groups = np.arange(4000) // 4
    y = groups % 2
    score = np.where(np.arange(4000) % 4 == wrong_row, -y, y)
    found = certify_predictions(
        y, None, metrics=AUC(1), y_score=score, groups=groups, random_state=0
    )
    claim = found.claim(AUC(1))
    assert "1,000 held-out groups" in str(found)
    assert (claim.n, claim.n_rows) == (500, 1000)
    assert claim.observed == pytest.approx(0.75, abs=0.06)


def test_a_large_group_counts_no_more_than_a_small_one():
    groups = np.r_[np.zeros(5000, int), np.arange(1, 100)]
    errors = np.where(groups == 0, 0.5, 7)
    assert (
        certify_predictions(errors, 0 * errors, metrics=ErrorQuantile(), groups=groups).bound == 7
    )


def test_recall_is_called_an_average_and_a_worse_pooled_figure_is_a_caveat():
    groups = np.repeat(np.arange(300), np.where(np.arange(300) < 30, 21, 1))
    y = np.ones(groups.size, int)
    uneven, even = (
        certify_predictions(y, said, groups=groups, metrics=[Recall(1)])
        for said in (groups >= 30, groups % 10 > 0)
    )
    assert "(recall) for 1, averaged over new groups, is at least" in " ".join(str(even).split())
    assert not says(even, "[pooled-figure]")
    assert says(uneven, "is 90.00%, and the bound is on that. Pooled over all rows it is 30.00%")
