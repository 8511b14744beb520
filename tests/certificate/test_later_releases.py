"""What this release stores must open in every later one.

Never edit or remake a file in ``format1``: a new format gets a new folder.
"""

import io
import json
import pickle
from collections import defaultdict
from pathlib import Path

import pytest
from certificate_cases import KINDS, storable_fits

from sk_pacbayes import Certificate, GibbsClassifier, PACBayesMajorityVote

# A pickle finds a class by its module and name, and sets these attributes without __init__.
# To move or rename one, leave the old name importable. To add an attribute, give it a default on
# the class or in __setstate__. Only then change this table.
PICKLED = {
    "sk_pacbayes._certificate.certificate.Certificate": (
        "baseline bound caveats class_bounds delta empirical_risk format kl method model n "
        "n_rows predicted_class_bounds predictor prior statistics unit versions weights"
    ),
    "sk_pacbayes._estimators.gibbs.GibbsClassifier": (
        "_draws _soft _temperature_curve _voters bound_ certificate_ classes_ cv delta "
        "estimator estimators_ feature_names_in_ holdout holdout_indices_ lam lam_ method "
        "n_features_in_ n_jobs n_voters posterior prior prior_ radius random_state verbose "
        "voter_names_ voter_risks_ voting weights_"
    ),
    "sk_pacbayes._estimators.vote.PACBayesMajorityVote": (
        "_soft _temperature_curve _voters bound_ certificate_ classes_ cv delta estimator "
        "estimators_ feature_names_in_ holdout holdout_indices_ lam lam_ method n_features_in_ "
        "n_jobs n_voters posterior prior prior_ random_state verbose voter_names_ voter_risks_ "
        "voting weights_"
    ),
    "sk_pacbayes._voters.encoder.FrameEncoder": ("categories_"),
    "sk_pacbayes._voters.voters.Intake": ("allows_nan feature_names for_trees n_features"),
    "sk_pacbayes._voters.voters.Voter": ("codes features leaves model name outputs"),
    "sk_pacbayes._voters.voters.Voters": (
        "alike classes description intake members steps votes_hard weights"
    ),
    "sk_pacbayes.priors.HierarchicalPrior": ("priors weights"),
    "sk_pacbayes.priors.LearnedPrior": ("lam"),
    "sk_pacbayes.priors.PrivatePrior": ("epsilon"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_format_1_file_opens_verifies_and_prints(kind):
    text = (Path(__file__).parent / "format1" / f"{kind}.json").read_bytes()
    stored, certificate = json.loads(text), Certificate.from_json(text)
    assert stored["format"] == 1
    assert (certificate.bound, certificate.method) == (stored["bound"], stored["method"])
    assert certificate.class_bounds == dict(stored["class_bounds"])
    assert certificate.verify()
    assert str(certificate).startswith("With 95% confidence")


class Inventory(pickle.Pickler):
    """Notes each of our classes and functions that a pickle names, with the state that it sets."""

    def __init__(self):
        super().__init__(io.BytesIO())
        self.found = defaultdict(set)

    def reducer_override(self, value):
        named = value if hasattr(value, "__qualname__") else type(value)
        if str(getattr(named, "__module__", "")).startswith("sk_pacbayes"):
            state = () if named is value else value.__getstate__() or ()
            self.found[f"{named.__module__}.{named.__qualname__}"].update(state)
        return NotImplemented


def pickled_names():
    inventory = Inventory()
    for family in (PACBayesMajorityVote, GibbsClassifier):
        for options, X, y in storable_fits().values():
            inventory.dump(family(random_state=0, **options).fit(X, y))
    return {name: state - {"_sklearn_version"} for name, state in inventory.found.items()}


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
def test_a_pickled_model_holds_the_same_modules_classes_and_attributes():
    assert pickled_names() == {name: set(state.split()) for name, state in PICKLED.items()}
