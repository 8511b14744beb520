"""The certificate that holds for a certified estimator inside fitted pipelines and searches."""

import math
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._base.handover import WRAPPER_SPLIT
from sk_pacbayes._certificate.caveats import announce, warned_on_reading
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._diagnostics.leaky_steps import (
    added_step_caveats,
    leaky_step,
    step_types,
    steps_of,
)
from sk_pacbayes._diagnostics.outer_models import not_understood
from sk_pacbayes._diagnostics.searches import delta_caveats, is_countable, n_candidates
from sk_pacbayes._diagnostics.surroundings import OUTSIDE_A_FOLD
from sk_pacbayes._utils import model_types

_REFUSED = ("leaky-step", "uncounted-search", "search-over-delta", "outer-groups")


def layers(fitted: Any) -> list[Any]:
    """The model, what it holds, and so on, down to the certified estimator."""
    found = []
    model = fitted
    while not isinstance(model, CertifiedEstimator):
        found.append(model)
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif model_types.is_plain_pipeline(model) and model.steps:
            model = model.steps[-1][1]
        elif is_countable(model):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("The search has refit=False, so it holds no model to certify.")
            model = model.best_estimator_
        elif model_types.is_search(model):
            raise ValueError(not_understood(model, model_types.final_model(model)))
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
    # The grid may have been changed since, and a halving search may list its last round alone.
    searches = filter(is_countable, outer)
    return math.prod(max(len(each.cv_results_["params"]), n_candidates(each)) for each in searches)


def certificate_inside(outer: list[Any], estimator: CertifiedEstimator) -> Certificate:
    """The estimator's certificate, allowing for the steps and searches that are around it now."""
    own = estimator._certificate
    # Whatever stands outside a FrozenEstimator came after the fit.
    cut = max((i for i, model in enumerate(outer) if model_types.is_frozen(model)), default=0)
    later = outer[:cut]
    fitting = outer[cut:]
    in_fit = estimator._steps_before
    caveats = leaky_step(steps_of(later), "the certified estimator after it is frozen", estimator)
    assumed = own.assumed
    if in_fit is None:  # stored by 0.1, which gave its figures whatever the steps had learned
        in_fit = step_types(steps_of(fitting))
        if not caveats:
            caveats = leaky_step(steps_of(fitting), "fit the pipeline again", estimator)
            assumed += ("leaky-step",) if caveats else ()
    if any(isinstance(model, Pipeline) for model in outer):
        steps = tuple(step for step in in_fit if step != WRAPPER_SPLIT)
        caveats += added_step_caveats(step_types(steps_of(outer)), steps)
    if WRAPPER_SPLIT in in_fit and not caveats:  # a wrapper's estimator_ saw training rows only
        fitting = []
    for search in filter(is_countable, (*later, *fitting)):
        caveats += delta_caveats(search)
    known = {caveat.code for caveat in own.caveats}
    new = [caveat for caveat in caveats if caveat.code not in known]
    tried = max(own.n_candidates, _n_candidates(fitting)) * _n_candidates(later)
    if not new and tried == own.n_candidates:
        return own
    return issue(replace(own, caveats=(*own.caveats, *new), assumed=assumed, n_candidates=tried))


def certificate_of(fitted: Any) -> Certificate:
    """The certificate that holds for a certified estimator inside pipelines and searches.

    It is the last step's own ``certificate_``, widened for any search, and with a caveat for any
    step that was put around it after its fit. Where the pipelines and searches leave no proof, it
    raises an error in place of giving a certificate without bounds.

    Read more in :doc:`/tuning`.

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
        For any other outer model, a step that stays fitted on the certifying rows, a search that
        cannot be counted, one over ``delta``, or one whose groups could not be used.

    See Also
    --------
    bound_scorer : Ranks the candidates of a search by their bounds.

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
    *outer, estimator = layers(fitted)
    certificate = certificate_inside(outer, estimator)
    if outer and not certificate.proved:
        for caveat in certificate.caveats:
            if caveat.code in _REFUSED:
                raise ValueError(caveat)
    announce(warned_on_reading(certificate.caveats))
    return certificate


def bound_scorer(estimator: Any, X: Any = None, y: Any = None, sample_weight: Any = None) -> float:
    """The bound as a score, for ``scoring=bound_scorer`` in a search.

    The score only ranks candidates. Report the winner's ``bound_``, which pays for the choice,
    and not ``best_score_``. A candidate that leaks by itself gets the worst score that there is.
    One that only lacks a bound because it is fitted on a fold, as in a worker, is ranked by its
    figure. Groups reach the candidates of the folds only under metadata routing.

    Read more in :doc:`/tuning`.

    Parameters
    ----------
    estimator : estimator
        A fitted candidate, in any form that :func:`certificate_of` takes.
    X, y, sample_weight : ignored
        The candidate certified itself in ``fit``.

    Returns
    -------
    float
        Minus an upper bound, or a lower bound as it is, so that greater is better.

    See Also
    --------
    certificate_of : The whole certificate of the winner.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sk_pacbayes import PACBayesMajorityVote
    >>> clf = PACBayesMajorityVote(n_voters=5, random_state=0).fit(*load_iris(return_X_y=True))
    >>> bound_scorer(clf) == -clf.bound_
    True
    """
    *outer, certified = layers(estimator)
    certificate = certificate_inside(outer, certified)
    if codes := [each.code for each in certificate.voiding if each.code in OUTSIDE_A_FOLD]:
        certificate = certificate._with_bounds(assumed=(*certificate.assumed, *codes))
    if certificate.headline.metric.at_least:
        return certificate.bound
    return -certificate.bound
