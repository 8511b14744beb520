"""A caveat for a figure that reads much better averaged over groups than pooled over rows.

With groups, a bound on recall is about the average of each group's recall. A reader may take it for
the recall over all rows.
"""

import numpy as np

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.figures import figure
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._predictions import Predictions

_STANDARD_ERRORS = 2.5


def pooled_caveats(metric: Metric, rows: Predictions) -> list[str]:
    """A caveat if the pooled figure is worse by more than a few standard errors of the two."""
    if rows.groups is None or metric.is_on_all_rows or not metric.is_row_mean:
        return []
    sizes = np.unique(rows.groups[metric.rows(rows)], return_counts=True)[1]
    if sizes.size < 2:
        return []
    means = metric.unit_losses(rows)  # one for each group
    averaged = means.mean()
    pooled = np.average(means, weights=sizes)
    errors = np.linalg.norm(means - averaged) / sizes.size
    errors += np.linalg.norm(sizes * (means - pooled)) / sizes.sum()
    if pooled - averaged <= _STANDARD_ERRORS * errors + 1e-9:
        return []
    shown = [figure(metric, metric.value(loss)) for loss in (averaged, pooled)]
    text = (
        f"Averaged over groups, {metric.title} is {shown[0]}, and the bound is on that. Pooled "
        f"over all rows it is {shown[1]}, since groups with many such rows do worse."
    )
    return [Caveat.of("pooled-figure", text)]
