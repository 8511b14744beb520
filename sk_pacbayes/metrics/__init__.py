"""What a certificate can bound. Each metric is a loss, and the rows that it is averaged over.

A ``label`` is set against all other classes. Metrics are frozen, and equal if their arguments are.
"""

from sk_pacbayes.metrics._base import Loss, Metric
from sk_pacbayes.metrics._classification import (
    AUC,
    F1,
    Brier,
    Cost,
    ErrorRate,
    NegativePredictiveValue,
    Precision,
    Recall,
    SelectionRate,
    Sensitivity,
    Specificity,
)
from sk_pacbayes.metrics._derived import AcceptedErrorRate, Coverage, Difference
from sk_pacbayes.metrics._gap import Gap
from sk_pacbayes.metrics._regression import (
    ErrorQuantile,
    MeanAbsoluteError,
    MeanSquaredError,
    Within,
)

__all__ = [
    "AUC",
    "F1",
    "AcceptedErrorRate",
    "Brier",
    "Cost",
    "Coverage",
    "Difference",
    "ErrorQuantile",
    "ErrorRate",
    "Gap",
    "Loss",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "Metric",
    "NegativePredictiveValue",
    "Precision",
    "Recall",
    "SelectionRate",
    "Sensitivity",
    "Specificity",
    "Within",
]
