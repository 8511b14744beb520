"""When an estimator's caveats warn. Most wait for the bound to be read, so folds are quiet."""

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.certificate import Certificate

_ON_PREDICTIONS = (
    "label-mismatch",
    "unlearned-class",
    "dates",
    "ambiguous-dates",
    "formatted-numbers",
    "category-spelling",
    "target-not-met",
    "flags-every-row",
)


def _bears_on_predictions(caveat: Caveat) -> bool:
    mixes_up_labels = caveat.code == "index-order" and not caveat.voids
    return mixes_up_labels or caveat.code in _ON_PREDICTIONS


def warned_in_fit(certificate: Certificate) -> list[Caveat]:
    return [caveat for caveat in certificate.caveats if _bears_on_predictions(caveat)]


def warned_on_reading(certificate: Certificate) -> list[Caveat]:
    return [caveat for caveat in certificate.caveats if not _bears_on_predictions(caveat)]
