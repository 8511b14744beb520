"""Frames, and the steps that read them, in an exported model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from onnxruntime import InferenceSession
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from support.exported import POLARS, assert_same, run, stored_certificate

from sk_pacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesMajorityVote,
    to_onnx,
)

pytestmark = pytest.mark.filterwarnings("error:The exported")


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "months": rng.integers(0, 200, n_rows),
            "fee ($/month)": rng.normal(50, 20, n_rows).round(1),
            "senior": rng.random(n_rows) < 0.3,
            "plan": rng.choice(["basic", "plus", "größer", "x"], n_rows, p=[0.5, 0.3, 0.17, 0.03]),
            "region": rng.choice(["north", "south"], n_rows),
        }
    )
    score = X.months / 100 + X["fee ($/month)"] / 30 + X.senior + (X.plan == "plus")
    X.loc[rng.random(n_rows) < 0.1, "fee ($/month)"] = np.nan
    X.loc[rng.random(n_rows) < 0.1, "plan"] = np.nan
    return X, np.where(score + rng.normal(0, 0.5, n_rows) > 3.2, "left", "stayed")


X, y = customers(400, 0)
NEW = customers(300, 1)[0]
NEW.loc[:10, "plan"] = "unheard of"
NEW.loc[5:15, "region"] = np.nan
NUMBERS = ["months", "fee ($/month)"]
TEXTS = ["plan", "region"]


def vote():
    return PACBayesMajorityVote(n_voters=10, random_state=0)


def whole(*steps):
    return CertifiedClassifier(make_pipeline(*steps, RandomForestClassifier(10)), random_state=0)


FORMS = {
    "plain": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype({"plan": "category", "months": "category"}),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pl.from_pandas(frame).to_arrow(),
    "unnamed": lambda frame: frame.set_axis(range(5), axis=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_vote_of_a_forest_on_a_frame(form):
    model = vote().fit(FORMS[form](X), y)
    exported = to_onnx(model, FORMS[form](X))
    assert_same(exported, model, FORMS[form](NEW), tolerance=0)
    assert stored_certificate(exported)


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("columns", [X.columns[::-1], ["senior", "plan", "months"]])
def test_a_model_that_picks_by_name_is_exported_on_columns_in_any_order(columns, inside):
    step = make_column_transformer(
        (StandardScaler(), ["months", "senior"]), (OneHotEncoder(handle_unknown="ignore"), ["plan"])
    )
    model = whole(step) if inside else make_pipeline(step, vote())
    model.fit(X.astype({"region": "category"}), y)
    exported = to_onnx(model, X[columns])
    assert_same(exported, model, NEW[columns], tolerance=1e-6)
    assert stored_certificate(exported)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.sqrt])
def test_a_logarithm_or_a_root_is_inside_the_graph(function):
    steps = make_pipeline(FunctionTransformer(function), LogisticRegression())
    model = CertifiedClassifier(steps, random_state=0).fit(X[["months"]] + 1, y)
    assert_same(to_onnx(model, X[["months"]] + 1), model, NEW[["months"]] + 1, tolerance=1e-5)


def test_a_pipeline_without_a_proof_is_exported_with_a_certificate_that_says_so():
    bagged = vote().set_params(holdout="oob", method="tandem")
    model = make_pipeline(SimpleImputer(), bagged).fit(X[NUMBERS], y)
    with pytest.warns(CertificateWarning, match="leaky-step"):
        exported = to_onnx(model, pd.concat([X[NUMBERS], X[NUMBERS] + 1]))
    certificate = Certificate.from_json(stored_certificate(exported))
    assert not certificate.proved
    assert certificate.bound == 1


def test_each_column_is_an_input_under_its_own_name_unless_an_output_has_that():
    frame = X.set_axis(["label", "label_", "_0", "a b/c", ""], axis=1)
    model = vote().fit(frame, y)
    exported = to_onnx(model, frame)
    inputs = InferenceSession(exported.SerializeToString()).get_inputs()
    assert [each.name for each in inputs] == ["label__", "label_", "_0", "a b/c", "_"]
    assert [each.type for each in inputs] == ["tensor(double)"] * 3 + ["tensor(string)"] * 2
    assert_same(exported, model, frame)


def test_numbers_that_were_read_as_text():
    def as_text(frame):
        fees = [" " if np.isnan(fee) else str(fee) for fee in frame["fee ($/month)"]]
        return frame.assign(**{"fee ($/month)": fees})

    model = vote().fit(as_text(X), y)
    new = as_text(NEW)
    odd = [" 90 ", "+9e1", "-.5", "90.", "n/a", "9 0", "90x", "0x5A", "1_0", "", "True", "\t90\n"]
    for cell in odd:
        new = pd.concat([new, new[:20].assign(**{"fee ($/month)": cell})])
    assert_same(to_onnx(model, as_text(X)), model, new, tolerance=0)


def test_identifiers_stay_out_of_the_file():
    frame = X.assign(customer=[f"C-{row}-X" for row in range(len(X))])
    model = vote().fit(frame, y)
    exported = to_onnx(model, frame)
    assert_same(exported, model, frame)
    assert b"C-1" not in exported.SerializeToString()


def test_formatted_numbers_are_refused_by_name_until_they_are_converted():
    frame = X.assign(months=[f"${100 * months:,.2f}" for months in X.months])
    model = vote().fit(frame, y)
    with pytest.raises(ValueError, match=r"the column 'months'.*formatted numbers"):
        to_onnx(model, frame)
    converted = X.assign(months=100 * X.months)
    assert run(to_onnx(model, converted), converted)["label"].tolist() == list(model.predict(frame))


def test_common_spellings_are_known_and_a_rarer_one_costs_the_certificate():
    model = vote().fit(X, y)
    exported = to_onnx(model, X)
    for spelling in "PLUS", "Plus", " plus", "plus ":
        assert_same(exported, model, NEW.assign(plan=spelling))
    with pytest.warns(CertificateWarning, match="differs.*for the column 'plan'"):
        assert not stored_certificate(to_onnx(model, X.assign(plan="  pLuS")))


def test_a_typed_pipeline_in_a_search():
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector("months|fee")),
        (
            make_pipeline(
                SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
            ),
            TEXTS,
        ),
        remainder="passthrough",
    )
    pipeline = make_pipeline(columns, SelectKBest(), vote())
    search = GridSearchCV(pipeline, {"selectkbest__k": [4, 6]}, cv=2)
    for model in search, CertifiedClassifier(search, random_state=0):
        exported = to_onnx(model.fit(X, y), X)
        assert_same(exported, model, NEW, tolerance=0)
        assert Certificate.from_json(stored_certificate(exported)).proved


ENCODERS = [
    OneHotEncoder(handle_unknown="ignore"),
    OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=60, drop="if_binary"),
    OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    TargetEncoder(),
    make_pipeline(
        SimpleImputer(strategy="constant", add_indicator=True),
        OneHotEncoder(handle_unknown="ignore", drop="first"),
    ),
]


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("encoder", ENCODERS, ids=lambda step: type(step).__name__)
@pytest.mark.parametrize("columns", [TEXTS, NUMBERS], ids=["texts", "numbers"])
def test_encoders_take_missing_and_new_categories(encoder, columns):
    model = whole(make_column_transformer((encoder, columns), ("passthrough", [2]))).fit(X, y)
    assert_same(to_onnx(model, X), model, NEW)


def test_a_category_type_keeps_the_list_of_the_training_rows():
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", slice(0, 2)))
    model = whole(encoder).fit(X.astype({"plan": "category"}), y)
    exported = to_onnx(model, X.astype({"plan": "category"}))
    assert_same(exported, model, NEW.astype({"plan": "category"}))


def test_a_new_category_that_is_an_error_in_python_is_one_in_the_graph():
    model = whole(make_column_transformer((OneHotEncoder(), TEXTS))).fit(X, y)
    exported = to_onnx(model, X)
    with pytest.raises(Exception, match="out of data bounds"):
        run(exported, NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "scaler", [StandardScaler(), MinMaxScaler(clip=True), RobustScaler(), MaxAbsScaler()], ids=str
)
def test_a_scaled_value_midway_between_two_training_values_goes_the_same_way(scaler, dtype):
    rng = np.random.default_rng(0)
    even = (2 * rng.integers(1, 50, (300, 3))).astype(dtype)
    even[::9, 0] = np.nan
    model = whole(scaler).fit(even, rng.integers(2, size=300))
    assert_same(to_onnx(model, even), model, even + 1)


def test_other_steps_come_from_skl2onnx_and_samplers_are_left_out():
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.under_sampling.RandomUnderSampler()
    steps = make_union(PCA(1), "passthrough")
    inner = imblearn.pipeline.make_pipeline(
        SimpleImputer(add_indicator=True), sampler, steps, LogisticRegression()
    )
    model = CertifiedClassifier(inner, random_state=0).fit(X[NUMBERS], y)
    assert_same(to_onnx(model, X[NUMBERS]), model, NEW[NUMBERS], 1e-6)


def test_documents_are_one_input_of_text():
    documents = [f"{plan} in the {region}" for plan, region in X[TEXTS].fillna("no").to_numpy()]
    model = whole(CountVectorizer()).fit(documents, y)
    exported = to_onnx(model, documents)
    labels = run(exported, pd.DataFrame({"X": documents}))["label"]
    assert labels.tolist() == model.predict(documents).tolist()


@pytest.mark.parametrize(
    "vectoriser",
    [
        TfidfVectorizer(),
        TfidfVectorizer(ngram_range=(1, 2)),
        CountVectorizer(token_pattern=r"\b\w{3,}\b", lowercase=False),
    ],
    ids=["words", "pairs", "long words"],
)
def test_words_of_any_script_agree(vectoriser):
    words = [
        "müde",
        "Öde",
        "плохо",
        "ХОРОШО",
        "süß",
        "à",
        "x",
        "日本語",
        "l'été",
        "42,",
        "a_b",
        "😀",
    ]
    documents = list(map(" ".join, np.random.default_rng(0).choice(words, (400, 5))))
    labels = ["müde" in text or "Öde плохо" in text for text in documents]
    model = CertifiedClassifier(make_pipeline(vectoriser, LogisticRegression()), random_state=0)
    exported = to_onnx(model.fit(documents[:300], labels[:300]), documents[:300])
    assert stored_certificate(exported)
    for new in documents[300:], [""], ["?", "süß"]:
        found = run(exported, pd.DataFrame({"X": new}))["probabilities"]
        np.testing.assert_allclose(found, model.predict_proba(new), atol=1e-5)


def with_blanks(frame, blank):
    plans = frame.plan.astype(object).where(frame.plan.notna(), blank)
    return frame.assign(plan=plans.astype("string") if blank is pd.NA else plans)


@pytest.mark.parametrize("word", ["basic", "none"])
@pytest.mark.parametrize("blank", [np.nan, None, pd.NA], ids=str)
def test_missing_text_is_fed_as_it_is(blank, word):
    old, new = (with_blanks(frame.replace("basic", word), blank) for frame in (X, NEW))
    imputer = SimpleImputer(missing_values=blank, strategy="constant", fill_value="plus")
    steps = make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore"))
    for model in vote(), whole(make_column_transformer((steps, ["plan"]), ("passthrough", [0]))):
        exported = to_onnx(model.fit(old, y), old)
        assert stored_certificate(exported)
        labels = assert_same(exported, model, new)["label"]
        assert (run(exported, new.fillna({"plan": ""}))["label"] == labels).all()


def test_the_word_none_is_a_category_where_x_has_it():
    old, new = (frame.replace("plus", "None") for frame in (X, NEW))
    steps = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    for model in vote(), whole(make_column_transformer((steps, ["plan"]), ("passthrough", [0]))):
        assert_same(to_onnx(model.fit(old, y), old), model, new)
    # The graph cannot tell the word from a missing None, and the check feeds it as a user would.
    with pytest.warns(CertificateWarning, match="differs.*for the column 'plan'"):
        assert not stored_certificate(to_onnx(vote().fit(old, y), with_blanks(old, None)))


def test_an_encoder_may_know_none_and_nan_as_two_categories():
    frame = with_blanks(X, np.nan)
    frame.loc[np.flatnonzero(y == "left")[::3], "plan"] = None
    model = whole(make_column_transformer((OneHotEncoder(), ["plan"]))).fit(frame, y)
    assert_same(to_onnx(model, frame), model, frame)


@pytest.mark.parametrize("form", [pd.DataFrame, POLARS], ids=["pandas", "polars"])
def test_boosting_on_categories(form):
    old, new = (form(frame.astype(dict.fromkeys(TEXTS, "category"))) for frame in (X, NEW))
    model = CertifiedClassifier(HistGradientBoostingClassifier(max_iter=20), random_state=0)
    assert_same(to_onnx(model.fit(old, y), old), model, new)


DAYS = pd.date_range("2020-01-01", periods=len(X))


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize("days", [DAYS, DAYS.astype(str)], ids=["typed", "text"])
def test_a_column_of_dates_is_refused_by_name_unless_it_is_dropped(days):
    frame = X.assign(joined=days)
    with pytest.raises(ValueError, match=r"the column 'joined'.*dates"):
        to_onnx(vote().fit(frame, y), frame)
    model = whole(make_column_transformer(("passthrough", NUMBERS))).fit(frame, y)
    assert stored_certificate(to_onnx(model, frame))


@pytest.mark.parametrize(
    ("model", "frame", "named"),
    [
        (whole(FunctionTransformer(np.cbrt)), X[["months"]], r"FunctionTransformer\(cbrt\)"),
        (
            CertifiedRegressor(HistGradientBoostingRegressor(max_iter=2)),
            X[["plan"]].astype("category"),
            "HistGradientBoostingRegressor with categorical_features",
        ),
        (
            CertifiedClassifier(
                CalibratedClassifierCV(make_pipeline(OneHotEncoder(), LogisticRegression()), cv=2)
            ),
            X[["region"]],
            "CalibratedClassifierCV: it reads the column 'region'.*must come before it",
        ),
    ],
    ids=["function", "boosting", "encoder inside"],
)
def test_what_the_graph_cannot_read_is_refused_by_name(model, frame, named):
    with pytest.raises(ValueError, match=named):
        to_onnx(model.fit(frame[:100], (y[:100] == "left") * 1), frame)


@pytest.mark.skipif(
    "categorical_features" not in RandomForestClassifier().get_params(),
    reason="needs scikit-learn 1.10",
)
@pytest.mark.parametrize("outer", [CertifiedClassifier, PACBayesMajorityVote])
def test_trees_that_split_by_categories_are_refused_by_name(outer):
    codes = X[["months"]].to_numpy() % 7 + 1
    model = outer(RandomForestClassifier(3, categorical_features=[0]), random_state=0)
    with pytest.raises(ValueError, match="Classifier with categorical_features"):
        to_onnx(model.fit(codes, y), codes)
