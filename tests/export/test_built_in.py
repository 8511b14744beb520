"""The built-in voters are exported on any table that they read, and without skl2onnx."""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from support.exported import assert_same, stored_certificate
from support.stored_models import rows

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, to_onnx

pytestmark = pytest.mark.filterwarnings(
    "ignore::sk_pacbayes.CertificateWarning", "error:The exported"
)
# The voters round their probabilities to six digits, so the last of those may differ.
ROUNDING = 3e-6


@pytest.fixture(autouse=True)
def without_skl2onnx(monkeypatch):
    for name in {"skl2onnx", *(name for name in sys.modules if name.startswith("skl2onnx."))}:
        monkeypatch.setitem(sys.modules, name, None)


def orders(n_rows, seed, n_classes=2):
    """Each kind of column that the voters treat in a way of its own."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(90, size=n_rows)  # so many that they are encoded by their class shares
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(0, 2, n_rows),
            "colour": rng.choice(
                ["red", "green", "blue", "grün"], n_rows, p=[0.5, 0.3, 0.19, 0.01]
            ),
            "constant": 1.0,
            "shop": [f"shop {number}" for number in shop],
            "empty": np.nan,
            "paid": rng.random(n_rows) < 0.5,
            "order": [f"order {seed}-{row}" for row in range(n_rows)],
        }
    )
    score = np.log(X.amount) / 2 + 2 * (X.colour == "green") + shop % 2 + rng.normal(0, 0.5, n_rows)
    for name in "amount", "colour", "shop":
        X.loc[rng.random(n_rows) < 0.1, name] = np.nan
    return X, pd.qcut(score, n_classes, labels=False).to_numpy()


def with_every_voter(X, y):
    vote = PACBayesMajorityVote(posterior="prior", random_state=0).fit(X, y)
    assert vote.weights_.all()
    return vote


@pytest.mark.parametrize(
    ("n_classes", "form"),
    [
        (2, pd.DataFrame),
        (4, pl.from_pandas),
        (2, lambda X: X.convert_dtypes().astype({"colour": "category", "empty": float})),
        (3, lambda X: X[["colour", "shop"]]),
        (2, lambda X: X.assign(amount=pd.cut(X.amount, [0, 0.5, 2, 100]))),
        (3, lambda X: X[["amount", "paid", "empty"]].to_numpy(np.float32)),
        (2, lambda X: X[["order", "empty", "paid"]]),
    ],
    ids=["pandas", "polars", "nullable", "only text", "intervals", "array", "no category to split"],
)
def test_the_default_vote_on_categories_and_missing_values(n_classes, form):
    X, y = orders(600, 0, n_classes)
    new = orders(300, 1)[0]
    new.loc[:20, "colour"] = "unheard of"
    new.loc[10:30, "shop"] = "unheard of"
    new.loc[25:40, "empty"] = 1e9
    vote = with_every_voter(form(X), y)
    exported = to_onnx(vote, form(X))
    onnx.checker.check_model(exported, full_check=True)
    assert stored_certificate(exported)
    assert_same(exported, vote, form(new), ROUNDING)
    assert_same(exported, vote, form(new)[:1], ROUNDING)


def test_a_float64_value_on_a_threshold_of_boosting_goes_the_same_way():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2)).round(2)  # so many values repeat that quantiles fall on them
    vote = with_every_voter(X, X.sum(axis=1) > rng.normal(size=1500))
    assert_same(to_onnx(vote, X), vote, X, 1e-5)


def test_wide_sparse_rows_with_missing_values():
    X = sparse.random(300, 600, density=0.02, format="csr", dtype=np.float32, random_state=0)
    y = X[:, :40].sum(axis=1).A1 > 0.3
    X.data[::50] = np.nan
    vote = with_every_voter(X[:200], y[:200])
    assert_same(to_onnx(vote, X[:200]), vote, X[200:], ROUNDING)


@pytest.mark.parametrize("width", [20, 600])
def test_a_forest_on_sparse_rows_with_missing_values(width):
    X = sparse.random(300, width, density=0.2, format="csr", dtype=np.float32, random_state=0)
    y = X[:, :5].sum(axis=1).A1 > 0.3
    X.data[::20] = np.nan
    vote = PACBayesMajorityVote(n_voters=5, random_state=0).fit(X[:200], y[:200])
    assert_same(to_onnx(vote, X[:200]), vote, X[200:], ROUNDING)


def test_a_category_with_a_space_on_each_side():
    X = pd.DataFrame({"plan": ["basic", "gold"] * 50})
    vote = PACBayesMajorityVote(n_voters=3, random_state=0).fit(X, X["plan"] == "gold")
    assert_same(to_onnx(vote, X), vote, " " + X + " ", ROUNDING)


def test_voters_that_had_nothing_to_learn_from():
    X = pd.DataFrame({"empty": np.full(60, np.nan)})
    vote = with_every_voter(X, np.arange(60) % 3 == 0)
    assert_same(to_onnx(vote, X), vote, X, ROUNDING)


def test_the_forest_needs_no_skl2onnx():
    X, y = orders(200, 0)
    vote = PACBayesMajorityVote(n_voters=5, random_state=0).fit(X, y)
    assert stored_certificate(to_onnx(vote, X))


def test_a_model_that_needs_skl2onnx_says_why_it_is_not_there():
    X, y = orders(100, 0)
    model = CertifiedClassifier(GaussianNB()).fit(X[["paid"]], y)
    with pytest.raises(ImportError, match=f"GaussianNB.*scikit-learn {sklearn.__version__} failed"):
        to_onnx(model, X[["paid"]])


@pytest.mark.skipif(sklearn.__version__ != "1.6.0", reason="the stored trees open only in 1.6.0")
def test_the_kernel_voters_of_a_stored_model_are_refused_with_the_upgrade_step():
    file = Path(__file__).parents[1] / "releases" / "models" / "0.3.0" / "trees-kernels.pickle"
    with pytest.raises(ValueError, match=r"kernel voters.*Fit the model again"):
        to_onnx(pickle.loads(file.read_bytes()), rows(file.stem, 50, seed=0)[0])
