"""Certificates for one model that was fitted elsewhere, and for two side by side."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._base.plan import seeds_from
from sk_pacbayes._base.subgroups import check_subgroups
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.issuing import announced
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.copies import allowing_for_copies, find_copies
from sk_pacbayes._diagnostics.label_mismatch import mismatch_caveats
from sk_pacbayes._diagnostics.memorised import model_caveats
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_metrics, check_targets, task_for
from sk_pacbayes._holdout.fixed_model import (
    measure_fixed_model,
    measure_metrics,
    positions_of,
    predictions_of,
)
from sk_pacbayes._holdout.given_scores import reversed_scores
from sk_pacbayes._holdout.model_outputs import PREDICTED, Columns, FittedModel, Outputs, run
from sk_pacbayes._utils.checks import Ints, refusal
from sk_pacbayes._utils.labels import (
    Labels,
    check_groups,
    check_labels,
    distinct,
    union,
)
from sk_pacbayes._utils.model_names import describe_model
from sk_pacbayes._utils.model_types import saved_columns
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows, as_table
from sk_pacbayes.metrics import Difference, ErrorRate, Metric


def _check_model(name: str, model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise refusal(name, model, "a fitted classifier or regressor, with predict")


def _checked_rows(task: str, X: Any, y: Any, groups: Any) -> Rows:
    X = as_table(X)
    return Rows(X, check_targets(task, y, X.shape[0], "y"), check_groups(groups, X.shape[0]))


def _known_classes(request: MetricRequest, model: Any) -> Labels | None:
    known = request.task == "classification" and hasattr(model, "classes_")
    return distinct(FittedModel(model).classes) if known else None


def _check_before_running(request: MetricRequest, rows: Rows, *models: Any) -> Labels | None:
    """Refuse what can be refused before a model is run, and give the classes known by then."""
    for model in models:
        request.check_model(FittedModel(model))
    if request.task == "regression":
        return None
    known = [own for model in models if (own := _known_classes(request, model)) is not None]
    classes = distinct(rows.y)
    for own in known:
        classes = union(classes, own, "the model")
    if len(known) == len(models):  # or else the predictions may add a class
        request.check_labels(positions_of(classes))
    return classes


def _run_and_check(request: MetricRequest, model: Any, rows: Rows) -> tuple[Columns, list[str]]:
    """The model's outputs, and the caveats about the model."""
    everything = np.arange(len(rows))
    outputs = run(Outputs(request.scored), FittedModel(model), rows.X, everything, Workers(1))
    caveats = model_caveats(model, rows, everything, is_fitted=True)
    if request.task == "classification":
        known = _known_classes(request, model)
        if known is None:
            known = distinct(
                check_targets(request.task, outputs[PREDICTED], None, "the predictions")
            )
        caveats += mismatch_caveats(rows.y, known, outputs[PREDICTED])
    return outputs, caveats


def _issue_allowing_for_copies(
    request: MetricRequest,
    rows: Rows,
    models: list[Any],
    draft_on: Callable[[Ints], Certificate],
    caveats: list[str],
) -> Certificate:
    """``draft_on`` gives the claims on the rows at some positions."""
    everything = np.arange(len(rows))
    if all(map(saved_columns, models)):
        return announced(draft_on(everything), caveats)
    _, copies, on_copies = find_copies(rows, everything[:0], everything, request.task)
    draft = allowing_for_copies(draft_on(everything), copies, draft_on)
    return announced(draft, [*caveats, *on_copies])


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    groups: Any = None,
    metrics: Any = None,
    by: Any = None,
    prevalence: Any = None,
    random_state: Any = None,
) -> Certificate:
    """Bound the error of any fitted classifier or regressor, from rows that it never saw.

    The rows must have had no part in fitting, preprocessing, tuning, setting a threshold or
    choosing among models. Where a check finds that they had, it warns, and every bound takes the
    value that needs no evidence: 1 for an error rate.

    Read more in :doc:`/start` and :doc:`/report`.

    Parameters
    ----------
    model : object
        A fitted model or pipeline. Its ``predict`` is called, and for a metric that needs scores
        its ``predict_proba``, or else its ``decision_function``.
    X : array-like, data frame or sparse matrix
        The rows, in any form that the model takes.
    y : array-like of shape (n_samples,)
        Their true labels or values.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    groups : array-like of shape (n_samples,), default=None
        The unit of each row, if groups and not rows are independent.
    metrics : list of Metric, default=None
        What to bound, from :mod:`sk_pacbayes.metrics`. They hold together. A regressor's default
        is ``ErrorQuantile(0.9)``.
    by : array-like of shape (n_samples,) or data frame, default=None
        Each row's subgroup, such as its site. Several columns are crossed. Every metric is
        bounded in each subgroup, as one more statement, and a ``Gap`` compares them. There may
        be 1,000.
    prevalence : dict, default=None
        Each class's share of new rows, such as ``{"sick": 0.03}``. One class may be left out. The
        rows may then have been sampled by class, and every figure is about these shares. It cannot
        be used with ``groups``.
    random_state : int, RandomState instance or None, default=None
        For an ``AUC`` with groups, it draws the row that stands for each. Fix it beforehand: trying
        several and keeping the best breaks the proof. No other claim draws anything.

    Returns
    -------
    Certificate
        For a classifier it also bounds the error rate, and each class's recall and precision.

    See Also
    --------
    CertifiedClassifier : Sets the rows aside and fits the model too.
    certify_predictions : Needs only the model's output.
    certify_comparison : Sets one model against another.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, X_new, y, y_new = train_test_split(*load_iris(return_X_y=True), random_state=0)
    >>> round(certify(GaussianNB().fit(X, y), X_new, y_new).bound, 3)
    0.076
    """
    _check_model("model", model)
    asked = check_metrics(metrics)
    task = task_for(asked, model, y)
    rows = _checked_rows(task, X, y, groups)
    subgroups = check_subgroups(by, len(rows), rows.groups)
    request = MetricRequest.of(
        task, delta, asked, subgroups, prevalence, seeds_from(random_state).draws
    )
    _check_before_running(request, rows, model)
    known = _known_classes(request, model)
    outputs, caveats = _run_and_check(request, model, rows)
    predictions = predictions_of(request, rows.y, outputs, rows.groups, known)
    request = request.with_classes_of(predictions)
    caveats += request.unseen_labels(predictions.classes or ())
    caveats += reversed_scores(predictions)
    caveats += index_caveats(X=X, y=y, groups=groups, by=by)
    name = f"a fitted {describe_model(model)}"

    def draft_on(chosen: Ints) -> Certificate:
        return measure_fixed_model(request.on(chosen), predictions.take(chosen), name, known)

    return _issue_allowing_for_copies(request, rows, [model], draft_on, caveats)


def certify_comparison(
    new: Any,
    old: Any,
    X: Any,
    y: Any,
    *,
    metric: Metric | None = None,
    delta: float = 0.05,
    groups: Any = None,
    prevalence: Any = None,
    random_state: Any = None,
) -> Certificate:
    """Bound how much worse a new model can be than an old one, from rows that neither saw.

    Rows on which the two agree add no noise, so this is much tighter than two separate bounds.

    Read more in :doc:`/retrain`.

    Parameters
    ----------
    new, old : object
        Two fitted classifiers, or two fitted regressors.
    X : array-like, data frame or sparse matrix
        The rows, in a form that both models take.
    y : array-like of shape (n_samples,)
        Their true labels or values.
    metric : Metric, default=None
        ``AUC``, or a mean over rows that do not depend on the model, so not precision, F1 or a
        quantile. None is ``ErrorRate()``. Regressors need one.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    groups : array-like of shape (n_samples,), default=None
        The unit of each row, if groups and not rows are independent.
    prevalence : dict, default=None
        Each class's share of new rows, such as ``{"sick": 0.03}``. One class may be left out. The
        rows may then have been sampled by class, and every figure is about these shares. It cannot
        be used with ``groups``.
    random_state : int, RandomState instance or None, default=None
        For ``AUC``, it draws the pairs of rows on which the models are compared, and the row that
        stands for each group. Fix it beforehand: trying several and keeping the best breaks the
        proof. No other metric draws anything.

    Returns
    -------
    Certificate
        Its ``bound`` is in the metric's units. Below 0, the new model is proved better.

    See Also
    --------
    certify : Bounds one model.
    Monitor : Says when the model in use breaks its promise.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, X_new, y, y_new = train_test_split(*load_iris(return_X_y=True), random_state=0)
    >>> new, old = GaussianNB().fit(X, y), DummyClassifier().fit(X, y)
    >>> certify_comparison(new, old, X_new, y_new).bound < 0
    True
    """
    _check_model("new", new)
    _check_model("old", old)
    difference = Difference(ErrorRate() if metric is None else metric)
    asked = check_metrics(difference.metric)
    task, other = (task_for(() if metric is None else asked, model, y) for model in (new, old))
    if task != other:
        raise ValueError(f"The new model is for {task} and the old one for {other}.")
    if task == "regression" and metric is None:
        raise refusal("metric", None, "given for regressors, such as MeanAbsoluteError(cap)")
    request = MetricRequest.of(
        task, delta, asked, prevalence=prevalence, seed=seeds_from(random_state).draws
    )
    rows = _checked_rows(task, X, y, groups)
    classes = _check_before_running(request, rows, new, old)
    runs = [_run_and_check(request, model, rows) for model in (new, old)]
    if classes is not None:  # both models must count positions among the same classes
        for outputs, _ in runs:
            said = distinct(check_labels(outputs[PREDICTED], name="the predictions"))
            classes = union(classes, said, "the model")
    ours, theirs = (predictions_of(request, rows.y, each, rows.groups, classes) for each, _ in runs)
    unseen = request.unseen_labels(ours.classes or ())
    compared = replace(request.with_classes_of(ours), metrics=(difference,))
    both = replace(ours, old=theirs)
    names = f"new: {describe_model(new)}; old: {describe_model(old)}"
    caveats = [
        *(f"About the new model: {caveat}" for caveat in runs[0][1]),
        *(f"About the old model: {caveat}" for caveat in runs[1][1]),
        *unseen,
        *index_caveats(X=X, y=y, groups=groups),
    ]
    return _issue_allowing_for_copies(
        request,
        rows,
        [new, old],
        lambda chosen: measure_metrics(compared, both.take(chosen), names),
        caveats,
    )
