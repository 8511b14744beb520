"""The certificate of a model that lives elsewhere, from its output alone."""

from typing import Any

from sk_pacbayes._base.plan import seeds_from
from sk_pacbayes._base.subgroups import check_subgroups
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.issuing import announced
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.label_mismatch import mismatch_caveats
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_metrics, check_targets, task_for
from sk_pacbayes._holdout.fixed_model import (
    measure_fixed_model,
    measure_metrics,
    positions_of,
    predictions_of,
)
from sk_pacbayes._holdout.given_scores import reversed_scores, scores_asked_for
from sk_pacbayes._holdout.model_outputs import PREDICTED
from sk_pacbayes._utils.checks import refusal
from sk_pacbayes._utils.labels import check_groups, distinct, union
from sk_pacbayes.metrics import AUC, Brier
from sk_pacbayes.metrics._gap import without_gap


def certify_predictions(
    y_true: Any,
    y_pred: Any,
    *,
    delta: float = 0.05,
    groups: Any = None,
    metrics: Any = None,
    by: Any = None,
    y_score: Any = None,
    prevalence: Any = None,
    random_state: Any = None,
) -> Certificate:
    """Bound the error of a model that lives elsewhere, from its output alone.

    The rows must have had no part in fitting, preprocessing, tuning, setting a threshold or
    choosing among models. Without the model and the rows, no leak can be noticed.

    Read more in :doc:`/report` and :doc:`/deploy`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The truth, and the predictions of one fixed model: labels, or numbers if the metrics are
        for regression. Cross-validated predictions come from several models and do not qualify.
        ``y_pred`` may be None if the metrics are ``AUC`` and ``Brier`` alone. Then only those are
        bounded.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    groups : array-like of shape (n_samples,), default=None
        The unit of each row, if groups and not rows are independent. There are then no class
        tables, since no list of classes was fixed beforehand.
    metrics : list of Metric, default=None
        What to bound, from :mod:`sk_pacbayes.metrics`. They hold together. If they are only a
        ``Loss``, whole numbers count as classes. ``bound`` is then on the error rate, so read the
        bound on the loss with :meth:`Certificate.claim`.
    by : array-like of shape (n_samples,) or data frame, default=None
        Each row's subgroup, such as its site. Several columns are crossed. Every metric is
        bounded in each subgroup, as one more statement, and a ``Gap`` compares them. There may
        be 1,000.
    y_score : array-like, data frame or dict, default=None
        For ``AUC`` and ``Brier``: the score of their label, or a column for each class. Names that
        speak of classes, such as "sick" or "prob_sick", are matched with the labels. Other columns
        are taken in the sorted order of the classes.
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
        For labels it also bounds the error rate, and each class's recall and precision.

    See Also
    --------
    certify : Runs the model itself, and checks it for leaks.
    Monitor : A bound that may be read again as rows arrive.

    Examples
    --------
    >>> round(certify_predictions(["a", "b"] * 500, ["a", "b"] * 500).bound, 4)
    0.003
    """
    asked = check_metrics(metrics)
    task = task_for(asked, None, y_true, y_pred)
    y = check_targets(task, y_true, None, "y_true")
    units = check_groups(groups, y.size)
    subgroups = check_subgroups(by, y.size, units)
    request = MetricRequest.of(
        task, delta, asked, subgroups, prevalence, seeds_from(random_state).draws
    )
    if y_pred is None:
        if not asked or not all(isinstance(without_gap(each), AUC | Brier) for each in asked):
            raise refusal("y_pred", None, "given, unless metrics holds AUC and Brier alone")
        predicted = y  # it only fills the place: neither metric reads it
    else:
        predicted = check_targets(task, y_pred, y.size, "y_pred")
    caveats = index_caveats(y_true=y_true, y_pred=y_pred, groups=groups, by=by, y_score=y_score)
    classes = y[:0]
    if task == "classification":
        classes = union(distinct(y), said := distinct(predicted), "the predictions")
        caveats += mismatch_caveats(y, said, predicted)
    caveats += request.unseen_labels(positions_of(classes))
    outputs = {PREDICTED: predicted, **scores_asked_for(request, y_score, classes, y.size)}
    rows = predictions_of(request, y, outputs, units)
    request = request.with_classes_of(rows)
    caveats += reversed_scores(rows)
    draft_of = measure_metrics if y_pred is None else measure_fixed_model
    return announced(draft_of(request, rows, "a fixed model"), caveats)
