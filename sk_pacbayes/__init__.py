"""scikit-learn classifiers that come with a proved bound on their error rate."""

from sk_pacbayes import bounds, metrics, posteriors, priors
from sk_pacbayes._base.certificate_of import bound_scorer, certificate_of
from sk_pacbayes._certificate.caveats import CertificateWarning
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._ensemble.certify_votes import certify_losses, certify_votes
from sk_pacbayes._ensemble.gibbs import GibbsClassifier
from sk_pacbayes._ensemble.vote import PACBayesMajorityVote
from sk_pacbayes._export.to_onnx import to_onnx
from sk_pacbayes._holdout.audit import Audit
from sk_pacbayes._holdout.certify import certify, certify_comparison
from sk_pacbayes._holdout.certify_predictions import certify_predictions
from sk_pacbayes._holdout.decisions import CertifiedThresholdClassifier, SelectiveClassifier
from sk_pacbayes._holdout.holdout_size import holdout_size
from sk_pacbayes._holdout.monitor import Monitor
from sk_pacbayes._holdout.saved_outputs import SavedOutputs
from sk_pacbayes._holdout.wrappers import CertifiedClassifier, CertifiedRegressor
from sk_pacbayes._linear.classifier import LinearGibbsClassifier
from sk_pacbayes._migrate.pickles import register_old_modules as _register_old_modules
from sk_pacbayes._report.plots.certificate_display import CertificateDisplay
from sk_pacbayes._report.plots.monitor_display import MonitorDisplay
from sk_pacbayes._report.plots.posterior_display import PosteriorDisplay
from sk_pacbayes._report.plots.temperature_display import TemperatureDisplay
from sk_pacbayes._report.plots.threshold_display import ThresholdDisplay
from sk_pacbayes._version import __version__

__all__ = [
    "Audit",
    "Certificate",
    "CertificateDisplay",
    "CertificateWarning",
    "CertifiedClassifier",
    "CertifiedRegressor",
    "CertifiedThresholdClassifier",
    "Claim",
    "GibbsClassifier",
    "LinearGibbsClassifier",
    "Monitor",
    "MonitorDisplay",
    "PACBayesMajorityVote",
    "PosteriorDisplay",
    "SavedOutputs",
    "SelectiveClassifier",
    "TemperatureDisplay",
    "ThresholdDisplay",
    "__version__",
    "bound_scorer",
    "bounds",
    "certificate_of",
    "certify",
    "certify_comparison",
    "certify_losses",
    "certify_predictions",
    "certify_votes",
    "holdout_size",
    "metrics",
    "posteriors",
    "priors",
    "to_onnx",
]

# A stored model names its public classes by these names, so that their modules are free to move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
_register_old_modules()
