"""Row weights that look like a sampling design, which the bounds know nothing of."""

import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.figures import percent
from sk_pacbayes._utils.labels import distinct, positions
from sk_pacbayes._utils.rows import Rows

_CLEARLY = 1.5
_LEVEL = 1e-3


def sampling_weights(rows: Rows) -> list[str]:
    """A caveat if the weights make a class clearly rarer, and rare.

    Weights that are meant for training favour the rare classes. Even where they overdo it, they
    leave the common class more than the rare ones had.
    """
    given = (value for key, value in rows.params.items() if key.split("__")[-1] == "sample_weight")
    weights = np.asarray(next(given, ()))
    if weights.shape != (len(rows),) or weights.dtype.kind not in "biuf" or weights.sum() <= 0:
        return []
    classes = distinct(rows.y)
    truth = positions(rows.y, classes)
    shares = np.bincount(truth) / len(rows)
    weighted = np.bincount(truth, weights) / weights.sum()
    is_rare = weighted < np.minimum(1 - shares, 1 / (2 * classes.size))
    suspects = np.flatnonzero(is_rare & (_CLEARLY * weighted < shares))
    if not suspects.size:
        return []
    # A few rows may have small weights by chance, so the class with the most to lose is tested.
    k = suspects[np.argmax((shares - weighted)[suspects])]
    own = truth == k
    test = stats.mannwhitneyu(weights[own], weights[~own], alternative="less", method="asymptotic")
    if not test.pvalue < _LEVEL / classes.size:
        return []
    label = classes.tolist()[k]
    text = (
        f"Class {label!r} is {percent(shares[k])} of the rows, but {percent(weighted[k])} by "
        "sample_weight. The bounds are about rows as they were given. If the weights are a "
        "sampling design, and not only for training, give the classes' shares of new rows as "
        "prevalence= to CertifiedClassifier, CertifiedThresholdClassifier or SelectiveClassifier."
    )
    return [Caveat.of("sampling-weights", text)]
