"""Models that a release stored open, and behave as they did. Never edit or remake those files."""

import json
import pickle
from pathlib import Path

import pytest
import sklearn
from sklearn.base import clone
from support.stored_models import behaviour, certificate_in, fitted, rows

from sk_pacbayes import certificate_of, certify

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
FILES = sorted(Path(__file__).parent.glob("models/*/*.pickle"))


def opened(file):
    expected = json.loads((file.parent / "expected.json").read_bytes())
    if file.stem.startswith("trees") and expected["scikit-learn"] != sklearn.__version__:
        pytest.skip("trees open only in the scikit-learn that wrote them: make test-oldest")
    return file.stem, pickle.loads(file.read_bytes()), expected["models"][file.stem]


@pytest.fixture(params=FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def stored(request):
    return opened(request.param)


def test_a_stored_model_predicts_and_bounds_as_it_did(stored):
    name, clf, expected = stored
    for key, found in behaviour(name, clf).items():
        assert found == pytest.approx(expected[key], abs=1e-9), key
    assert certificate_in(name, clf).verify()


def test_a_stored_model_has_every_parameter_and_can_be_fitted_again(stored):
    name, clf, _ = stored
    if name != "monitor":
        assert repr(clone(clf)) == repr(clf)
    assert certificate_in(name, fitted(name, clf, seed=2)).verify()


def test_a_stored_pipeline_that_leaked_opens_as_if_that_were_assumed():
    folder = Path(__file__).parent / "models" / "0.2.0"
    _, model, expected = opened(folder / "trees-after-a-selector.pickle")
    certificate = certificate_of(model)
    assert certificate.assumed == ("leaky-step",)
    assert certificate.bound == pytest.approx(expected["bound"])


@pytest.mark.parametrize("name", ["whole", "gibbs", "trees-dropped-column"])
def test_a_stored_model_still_knows_its_training_rows(name):
    _, model, _ = opened(Path(__file__).parent / "models" / "0.3.0" / f"{name}.pickle")
    X, y = rows(name, 150, seed=0)
    if name == "trees-dropped-column":
        X = X[["size"]]
    assert [caveat.code for caveat in certify(model, X, y).caveats] == ["trained-on-rows"]
    assert certify(model, *rows(name, 150, seed=1)).proved
