"""The statement that holds for a certified estimator inside pipelines and searches."""

import math
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._certificate.caveats import announce, as_caveats
from sk_pacbayes._certificate.certificate import Certificate, amended
from sk_pacbayes._diagnostics.searches import is_countable
from sk_pacbayes._diagnostics.steps import added_step_caveats, step_types, steps_of
from sk_pacbayes._diagnostics.surroundings import (
    CANNOT_SCORE,
    WRAPPER_SPLIT,
    outer_caveats,
    uncounted,
    warned_on_reading,
)
from sk_pacbayes._utils import model_types


def layers(fitted: Any) -> list[Any]:
    """The model, what it holds, and so on, down to the certified estimator."""
    found, model = [], fitted
    while not isinstance(model, CertifiedEstimator):
        found.append(model)
        if model_types.is_frozen(model):
            model = model.estimator
        elif isinstance(model, Pipeline) and model.steps:
            model = model.steps[-1][1]
        elif is_countable(model):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("The search has refit=False, so it holds no model to certify.")
            model = model.best_estimator_
        elif model_types.is_search(model):
            raise ValueError(uncounted(model, model_types.final_model(model)))
        else:
            raise ValueError(
                f"certificate_of cannot see what {type(model).__name__} does to the rows or the "
                "predictions. It takes one of this library's estimators, alone or in pipelines "
                "and searches. Fit this model inside CertifiedClassifier or CertifiedRegressor, "
                "or call certify on rows that it never saw."
            )
    check_is_fitted(model)
    return [*found, model]


def _n_candidates(outer: list[Any]) -> int:
    return math.prod(len(model.cv_results_["params"]) for model in outer if is_countable(model))


def _statement(fitted: Any) -> tuple[Certificate, list[str]]:
    """The certificate, and the caveats to announce with it."""
    *outer, estimator = layers(fitted)
    own = estimator._certificate
    # Whatever stands outside a FrozenEstimator came after the fit.
    cut = max((i for i, model in enumerate(outer) if model_types.is_frozen(model)), default=0)
    later, fitting = outer[:cut], outer[cut:]
    # The first release recorded no steps, and its fit paid for no search.
    in_fit = getattr(estimator, "_steps_before", step_types(steps_of(fitting)))
    added = added_step_caveats(step_types(steps_of(outer)), in_fit)
    if WRAPPER_SPLIT in in_fit and not added:  # a wrapper's estimator_ saw training rows only
        fitting = []
    caveats = outer_caveats([*later, *fitting], estimator, grouped=own.unit == "groups")
    if refusals := warned_on_reading(tuple(caveats)):
        raise ValueError(refusals[0])
    caveats += added
    price = max(own.n_candidates, _n_candidates(fitting)) * _n_candidates(later)
    known = {caveat.code for caveat in as_caveats(own.caveats)}
    certificate = amended(own, [each for each in caveats if each.code not in known], price)
    fresh = [each for each in certificate.caveats if each not in own.caveats]
    return certificate, list(dict.fromkeys([*warned_on_reading(own.caveats), *caveats, *fresh]))


def certificate_of(fitted: Any) -> Certificate:
    """The certificate that holds for a certified estimator inside pipelines and searches.

    It is the last step's own ``certificate_``, except that what leaves no proof is an error here
    and a warning there. A search over ``G`` candidates is paid for once, with ``delta / G``.
    Earlier pipeline steps were fitted on the certifying rows: stateless and frozen ones are fine,
    and column-wise scalers, imputers and encoders add a caveat. So do steps that were put in front
    after the fit.

    Parameters
    ----------
    fitted : estimator
        One of this library's estimators, fitted, alone or at the end of any pipelines and grid,
        randomized or halving searches.

    Returns
    -------
    Certificate
        The statement about ``fitted.predict``.

    Raises
    ------
    ValueError
        For any other fitted step or wrapper, a search that cannot be counted, one over ``delta``,
        or one whose groups did not reach the classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sk_pacbayes import PACBayesMajorityVote
    >>> search = GridSearchCV(PACBayesMajorityVote(random_state=0), {"n_voters": [5, 10]})
    >>> search = search.fit(*load_iris(return_X_y=True))
    >>> certificate_of(search) == search.best_estimator_.certificate_
    True
    """
    certificate, caveats = _statement(fitted)
    announce(caveats)
    return certificate


def bound_scorer(estimator: Any, X: Any = None, y: Any = None, sample_weight: Any = None) -> float:
    """Minus the bound, as ``scoring=bound_scorer`` in a search.

    The score only ranks candidates. Report the winner's ``bound_``, which pays for the choice,
    and not ``best_score_``.

    Parameters
    ----------
    estimator : estimator
        A fitted candidate, in any form that :func:`certificate_of` takes.
    X, y, sample_weight : ignored
        The candidate certified itself in ``fit``.

    Returns
    -------
    float
        Minus the bound, so that greater is better.

    Raises
    ------
    ValueError
        Where :func:`certificate_of` does, even inside a :class:`CertifiedClassifier`: the bounds
        of leaky pipelines would rank first the one that leaks most. A search turns the error into
        a score of NaN, and its winner then warns with the cause.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sk_pacbayes import PACBayesMajorityVote
    >>> clf = PACBayesMajorityVote(n_voters=5, random_state=0).fit(*load_iris(return_X_y=True))
    >>> bound_scorer(clf) == -clf.bound_
    True
    """
    try:
        return -_statement(estimator)[0].bound
    except NotFittedError:
        raise
    except ValueError as error:
        raise ValueError(f"{CANNOT_SCORE} {error}") from None
