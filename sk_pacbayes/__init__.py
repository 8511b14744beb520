"""scikit-learn classifiers that come with a proved bound on their error rate."""

from sk_pacbayes import bounds, posteriors, priors
from sk_pacbayes._certificate.certificate import Certificate, CertificateWarning
from sk_pacbayes._estimators.gibbs import GibbsClassifier
from sk_pacbayes._estimators.vote import PACBayesMajorityVote
from sk_pacbayes._plots.certificate import CertificateDisplay
from sk_pacbayes._plots.posterior import PosteriorDisplay
from sk_pacbayes._plots.temperature import TemperatureDisplay
from sk_pacbayes._version import __version__
from sk_pacbayes._workflow.certify import certify, certify_predictions, certify_votes
from sk_pacbayes._workflow.outer import bound_scorer, certificate_of
from sk_pacbayes._workflow.planning import holdout_size

__all__ = [
    "Certificate",
    "CertificateDisplay",
    "CertificateWarning",
    "GibbsClassifier",
    "PACBayesMajorityVote",
    "PosteriorDisplay",
    "TemperatureDisplay",
    "__version__",
    "bound_scorer",
    "bounds",
    "certificate_of",
    "certify",
    "certify_predictions",
    "certify_votes",
    "holdout_size",
    "posteriors",
    "priors",
]
