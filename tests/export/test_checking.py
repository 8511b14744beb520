"""The certificate goes only with a graph that passed a real test. A failure names its cause."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Binarizer, MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support.exported import POLARS, assert_same, stored_certificate

from sk_pacbayes import CertificateWarning, CertifiedClassifier, PACBayesMajorityVote, to_onnx
from sk_pacbayes.metrics import AUC

pytestmark = pytest.mark.filterwarnings(
    "ignore::sk_pacbayes.CertificateWarning", "error:The exported"
)


def rows(n_rows=400):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)).astype(np.float32)
    return X, (X[:, 0] + X[:, 1] > 0) * 1


def certified(*steps, **options):
    return CertifiedClassifier(make_pipeline(*steps), random_state=0, **options)


def warning_of(model, X):
    with warnings.catch_warnings(
        record=True, action="always", category=CertificateWarning
    ) as caught:
        assert not to_onnx(model, X).metadata_props
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(("n_rows", "needed"), [(400, 200), (4000, 1000)])
def test_it_takes_as_many_distinct_rows_as_certified_the_model_or_a_thousand(n_rows, needed):
    X, y = rows(n_rows)
    model = certified(DecisionTreeClassifier(), holdout=0.5).fit(X, y)
    for few, n_distinct in (X[:1], 1), (X[[0, 1] * needed], 2), (X[: needed - 1], needed - 1):
        assert f"needs {needed:,} distinct rows, and X has {n_distinct}." in warning_of(model, few)
    assert stored_certificate(to_onnx(model, X[:needed]))


def test_a_table_with_few_distinct_rows_earns_it_by_all_of_them():
    X, y = rows()
    X = (X > 0).astype(np.float32)
    model = certified(DecisionTreeClassifier()).fit(X, y)
    assert "needs 8 distinct rows" in warning_of(model, X[:3])
    assert stored_certificate(to_onnx(model, X))


def test_a_step_that_makes_rows_equal_does_not_lower_the_number_that_is_needed():
    """As float32 these times are all one, so the graph is wrong on the later half."""
    seconds = np.linspace(0, 60, 400)
    X = 1.7e9 + seconds[:, None]
    model = make_pipeline(Binarizer(threshold=1.7e9 + 30), certified(LogisticRegression()))
    model.fit(X, seconds > 30)
    assert "needs 120 distinct rows, and X has 2." in warning_of(model, X[:2])
    assert "differs" in warning_of(model, X)


def test_nor_does_one_very_common_row():
    X, y = rows(50_000)
    X[np.random.default_rng(0).random(50_000) < 0.9] = 0
    model = certified(DecisionTreeClassifier(max_depth=1), holdout=0.5).fit(X, y)
    assert "needs 1,000 distinct rows" in warning_of(model, X[:1])


def test_rows_that_only_float32_makes_equal_are_distinct():
    seconds = np.linspace(0, 60, 400)
    X = 1.7e9 + seconds[:, None]
    model = certified(StandardScaler(), LogisticRegression(), holdout=0.5).fit(X, seconds > 30)
    assert "needs 200 distinct rows, and X has 1." in warning_of(model, X[[0] * 400])


def test_a_step_that_loses_digits_in_float32_is_named():
    X = np.array([[2.0**30], [2.0**30 + 1]] * 50)  # as float32, these two values are one
    model = certified(StandardScaler(), MaxAbsScaler(), DecisionTreeClassifier())
    said = warning_of(model.fit(X, [0, 1] * 50), X)
    for part in "on 50 of 100 rows", "that of StandardScaler.", "float32", "certify_predictions":
        assert part in said


def wrong_inside_columns():
    """skl2onnx takes log(1 + count) for sublinear_tf, where scikit-learn takes 1 + log(count)."""
    words = make_union(CountVectorizer(), TfidfVectorizer(sublinear_tf=True, norm=None))
    return make_column_transformer(
        (OneHotEncoder(), ["shop"]), (StandardScaler(), []), (words, "text")
    )


@pytest.mark.parametrize("form", [pd.DataFrame, POLARS], ids=["pandas", "polars"])
@pytest.mark.parametrize("place", ["before", "wrapped", "search", "voter", "voters' step"])
def test_the_first_step_that_differs_is_named_wherever_it_is(place, form):
    counts = np.random.default_rng(0).integers(1, 6, 200)
    X = form({"text": ["good " * count for count in counts], "shop": ["a", "b"] * 100})
    # It reads only the last column, which is the one that skl2onnx gets wrong.
    last = make_column_transformer(("passthrough", [-1]))
    inner = make_pipeline(wrong_inside_columns(), last, DecisionTreeClassifier())
    model = {
        "before": make_pipeline(wrong_inside_columns(), certified(*inner[1:])),
        "wrapped": certified(inner),
        "search": certified(GridSearchCV(inner, {}, cv=2)),
        "voter": PACBayesMajorityVote([inner], random_state=0),
        "voters' step": PACBayesMajorityVote(inner, n_voters=2, random_state=0),
    }[place].fit(X, counts > 2)
    given = X if "voter" in place else X[["shop", "text"]]  # the others pick columns by name
    assert "that of TfidfVectorizer." in warning_of(model, given)


def register(kind, converter):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    shapes = skl2onnx.common.shape_calculator.calculate_linear_classifier_output_shapes
    options = {name: [True, False] for name in ("zipmap", "nocl", "raw_scores")}
    skl2onnx.update_registered_converter(kind, kind.__name__, shapes, converter, options=options)


class Sharpened(LogisticRegression):
    """Its labels are its parent's, whose converter it is given, and its probabilities are not."""

    def predict_proba(self, X):
        squares = super().predict_proba(X) ** 2
        return squares / squares.sum(axis=1, keepdims=True)


def test_wrong_probabilities_cost_the_certificate_only_if_it_speaks_of_them():
    linear = pytest.importorskip(
        "skl2onnx.operator_converters.linear_classifier", exc_type=ImportError
    )
    register(Sharpened, linear.convert_sklearn_linear_classifier)
    X, y = rows()
    model = certified(StandardScaler(), Sharpened(C=0.01))
    with pytest.warns(UserWarning, match="Use only the labels"):
        assert stored_certificate(to_onnx(model.fit(X, y), X))
    assert "that of Sharpened." in warning_of(model.set_params(metrics=[AUC(1)]).fit(X, y), X)


class Unconvertible(LogisticRegression):
    pass


def test_a_converter_that_is_there_and_fails_is_not_asked_for():
    def converter(scope, operator, container):
        raise RuntimeError("no such penalty")

    register(Unconvertible, converter)
    X, y = rows()
    with pytest.raises(ValueError, match=r"Unconvertible: its converter failed.*penalty") as error:
        to_onnx(certified(Unconvertible()).fit(X, y), X)
    assert "register" not in str(error.value)


def test_xgboost_agrees_on_a_frame_and_is_named_on_sparse_rows():
    xgboost = pytest.importorskip("xgboost")
    converters = pytest.importorskip(
        "onnxmltools.convert.xgboost.operator_converters.XGBoost", exc_type=ImportError
    )
    register(xgboost.XGBClassifier, converters.convert_xgboost)
    X, y = rows()
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    trees = xgboost.XGBClassifier(n_estimators=5, n_jobs=1)
    model = certified(trees).fit(X, y)
    assert_same(to_onnx(model, X), model, X, 1e-5)
    said = warning_of(
        certified(OneHotEncoder(), trees).fit(X.round().clip(-1, 1), y), X.round().clip(-1, 1)
    )
    assert "that of XGBClassifier." in said and "sparse_threshold=0" in said
