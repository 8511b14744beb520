"""Classifiers whose threshold is chosen on the certifying rows, with a proof that allows it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from sk_pacbayes._holdout.asked_metrics import check_metrics
from sk_pacbayes._holdout.model_outputs import PREDICTED
from sk_pacbayes._holdout.threshold_scores import SCORE, Confidence, LabelScore
from sk_pacbayes._holdout.threshold_wrapper import Start, ThresholdWrapper, draws_at_random
from sk_pacbayes._holdout.wrapper_base import WrapperPlan
from sk_pacbayes._utils.checks import check_chance, refusal
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.model_types import is_ours, unwrap
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes.metrics import AcceptedErrorRate, Coverage, Metric, Precision, Recall, Specificity
from sk_pacbayes.metrics._predictions import Mask, Predictions


class CertifiedThresholdClassifier(ThresholdWrapper):
    """A classifier whose threshold is proved to meet a target of recall, specificity or precision.

    It names ``metric``'s label where that label's score is at least ``threshold_``, and else the
    best other class. The score is the model's probability, or the logistic function of its
    decision function, which is first standardised if its values are far from the usual size.
    ``predict_proba`` and ``decision_function`` stay the model's own.

    Read more in :doc:`/decisions` and :doc:`/tuning`.

    Parameters
    ----------
    estimator : classifier
        A model, a pipeline or any search, with ``predict_proba`` or ``decision_function``. One in a
        ``FrozenEstimator`` must have been fitted on other rows.
    metric : Recall, Specificity or Precision
        Such as ``Recall("sick")``.
    target : float
        The least value that it must have, strictly between 0 and 1. With ``groups``, it is the
        metric's average over the groups that have rows for it.
    metrics : list of Metric, default=None
        What else to bound. They hold together with the target, and share ``delta`` with it.
    prevalence : dict, default=None
        Each class's share of new rows, such as ``{"sick": 0.03}``. One class may be left out. The
        rows may then have been sampled by class, and every figure is about these shares. A
        stratified ``holdout`` has a proof only with this. It cannot be used with ``groups``.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    holdout : float, int, splitter or "auto", default="auto"
        The share or count of rows (or groups) that certify. A splitter gives the test rows of its
        first split, or ``TimeSeriesSplit`` of its last. "auto" is 30%. With a frozen model it is
        all rows, but 70% for precision, where the others say where the search starts, and else 95%
        without ``predict_proba``, where they give the scores' scale.
    cv : int or splitter, default=3
        For precision, folds of the training rows, whose scores say where the search starts.
    n_jobs : int, default=None
        The number of joblib workers that predict the certifying rows. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split and each part of ``estimator`` without a seed. Picking a seed by its bound
        breaks the proof.

    Attributes
    ----------
    threshold_ : float
        The cut. If none passes its test, it is 0 for recall, which flags every row, and else
        infinity, which flags none.
    target_met_ : bool
        Whether the target is proved. It is False if no threshold passes, and then ``fit`` warns and
        says what would help. It is also False if a caveat leaves no proof.
    bound_ : float
        The bound on the error rate at that threshold, which pays for all that were open. It is 1 if
        a caveat leaves no proof.
    estimator_ : classifier
        The plain fitted model, which has no threshold. Deploy the whole classifier, and not this.
    certificate_ : Certificate
        Every claim, with its evidence and caveats. Most caveats warn when this or a bound is read,
        and not in ``fit``.
    holdout_indices_ : ndarray
        The positions of the certifying rows in ``X``, or in that of a pipeline around the
        estimator.
    classes_ : ndarray of shape (n_classes,)
        The model's classes.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` has text names.

    See Also
    --------
    SelectiveClassifier : Leaves out the rows that it is unsure of.
    ThresholdDisplay : Draws the trade-off along the threshold.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_pacbayes.metrics import Recall
    >>> clf = CertifiedThresholdClassifier(GaussianNB(), Recall(0), 0.85, random_state=0)
    >>> clf.fit(*load_breast_cancer(return_X_y=True)).certificate_.claim(Recall(0)).bound
    0.85
    """

    _private_state = (*ThresholdWrapper._private_state, "_label")

    def __init__(
        self,
        estimator: Any,
        metric: Metric,
        target: float,
        *,
        metrics: Any = None,
        prevalence: Any = None,
        delta: float = 0.05,
        holdout: Any = "auto",
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.target = target
        self.metrics = metrics
        self.prevalence = prevalence
        self.delta = delta
        self.holdout = holdout
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _metrics(self) -> tuple[Metric, ...]:
        if type(self.metric) not in (Recall, Specificity, Precision):
            allowed = "Recall(label), Specificity(label) or Precision(label)"
            raise refusal("metric", self.metric, allowed)
        return check_metrics([self.metric, *check_metrics(self.metrics)])

    def _train(self, plan: WrapperPlan, training: Rows, labels: Labels) -> Start:
        self._label = self.metric.labels[0]  # set_params after fit must not change predict
        return super()._train(plan, training, labels)

    def _target(self) -> float:
        return check_chance("target", self.target)

    def _reader(self, scored: tuple[Any, ...] = ()) -> LabelScore:
        return LabelScore(scored, self._scale, self._label)

    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        return replace(
            rows, predicted=np.where(reached, rows.position(self._label), rows.predicted)
        )

    def _predict(self, X: Any) -> Labels:
        outputs = self._reader()(self._model, X)
        predicted = np.where(outputs[SCORE] >= self.threshold_, self._label, outputs[PREDICTED])
        kind = outputs[PREDICTED].dtype
        return predicted if kind.kind == "U" else predicted.astype(kind)


class SelectiveClassifier(ThresholdWrapper):
    """A classifier that says which rows it can handle at a proved error rate.

    It predicts as its model does. ``accepts`` marks the rows whose score for the predicted class is
    at least ``threshold_``. The others are for a person, or for another model.

    Read more in :doc:`/decisions` and :doc:`/tuning`.

    Parameters
    ----------
    estimator : classifier
        A model, a pipeline or any search, with ``predict_proba`` or ``decision_function``. One in a
        ``FrozenEstimator`` must have been fitted on other rows.
    max_error : float
        The largest error rate on the accepted rows, strictly between 0 and 1. With ``groups``, it
        is the average of that rate over the groups that have an accepted row.
    prevalence : dict, default=None
        Each class's share of new rows, such as ``{"sick": 0.03}``. One class may be left out. The
        rows may then have been sampled by class, and every figure is about these shares. A
        stratified ``holdout`` has a proof only with this. It cannot be used with ``groups``.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    holdout : float, int, splitter or "auto", default="auto"
        The share or count of rows (or groups) that certify. A splitter gives the test rows of its
        first split, or ``TimeSeriesSplit`` of its last. "auto" is 30%. With a frozen model it is
        70%, and the other rows say where the search starts.
    cv : int or splitter, default=3
        Folds of the training rows, whose scores say where the search starts.
    n_jobs : int, default=None
        The number of joblib workers that predict the certifying rows. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split and each part of ``estimator`` without a seed. Picking a seed by its bound
        breaks the proof.

    Attributes
    ----------
    threshold_ : float
        The least score that is accepted. If none passes its test, it is infinity.
    target_met_ : bool
        Whether the target is proved. It is False if no threshold passes: then no row is accepted,
        and ``fit`` warns and says what would help. It is also False if a caveat leaves no proof.
    coverage_ : float
        A proved least share of rows that are accepted, as a statement apart from the target. It is
        0 if a caveat leaves no proof.
    bound_ : float
        The bound on the error rate of ``predict`` on all rows, accepted or not. It is 1 if a caveat
        leaves no proof.
    estimator_ : classifier
        The plain fitted model, which has no threshold. Deploy the whole classifier, and not this.
    certificate_ : Certificate
        Every claim, with its evidence and caveats. Most caveats warn when this or a bound is read,
        and not in ``fit``.
    holdout_indices_ : ndarray
        The positions of the certifying rows in ``X``, or in that of a pipeline around the
        estimator.
    classes_ : ndarray of shape (n_classes,)
        The model's classes.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` has text names.

    See Also
    --------
    CertifiedThresholdClassifier : Meets a target of recall, specificity or precision.
    ThresholdDisplay : Draws the error rate against the share of rows that are handled.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> clf = SelectiveClassifier(ExtraTreesClassifier(30), max_error=0.02, random_state=0)
    >>> clf.fit(*load_digits(return_X_y=True)).coverage_ > 0.7
    True
    """

    def __init__(
        self,
        estimator: Any,
        max_error: float,
        *,
        prevalence: Any = None,
        delta: float = 0.05,
        holdout: Any = "auto",
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_error = max_error
        self.prevalence = prevalence
        self.delta = delta
        self.holdout = holdout
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _metrics(self) -> tuple[Metric, ...]:
        return (AcceptedErrorRate(),)

    def _target(self) -> float:
        return check_chance("max_error", self.max_error)

    def _reader(self, scored: tuple[Any, ...] = ()) -> Confidence:
        return Confidence(scored, self._scale)

    def _train(self, plan: WrapperPlan, training: Rows, labels: Labels) -> Start:
        start = super()._train(plan, training, labels)
        last = unwrap(self.estimator_)[1]
        if is_ours(last) and get_tags(last).non_deterministic:
            raise draws_at_random(self)
        return start

    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        return replace(rows, accepted=reached)

    @property
    def coverage_(self) -> float:
        return self.certificate_.claim(Coverage()).bound

    def accepts(self, X: Any) -> Mask:
        """Which rows are among those on which the error rate is at most ``max_error``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in the form that ``fit`` got.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
            True where ``predict`` may be acted on.
        """
        X = self._new_rows(X)
        return self._reader()(self._model, X)[SCORE] >= self.threshold_
