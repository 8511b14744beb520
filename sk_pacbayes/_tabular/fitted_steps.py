"""Taking rows through fitted steps."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._tabular.categories import with_categories
from sk_pacbayes._utils.checks import noting
from sk_pacbayes._utils.model_types import type_name
from sk_pacbayes._utils.private_copies import input_for


def transformed_by(steps: Iterable[Any], X: Any) -> Any:
    """The rows after the steps, as a table. A step is a fitted transformer or ``Categories``."""
    for step in steps:
        if isinstance(step, dict):
            X = with_categories(X, step)
            continue
        with noting(f"The step {type_name(step)}", "transform"):
            X = step.transform(input_for(step, X))
    if sparse.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") else np.asarray(X)
