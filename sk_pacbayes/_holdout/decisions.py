"""Classifiers whose threshold is chosen on the certifying rows, with a proof that allows it."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._base.estimator import Seeds
from sk_pacbayes._certificate.caveats import CertificateWarning
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._holdout.asked import Question, check_metrics
from sk_pacbayes._holdout.claims import claim_on
from sk_pacbayes._holdout.fixed_model import fixed_statement, predictions_of
from sk_pacbayes._holdout.outputs import PREDICTED, Columns, Reader, run
from sk_pacbayes._holdout.scores import SCORE, Confidence, LabelScore
from sk_pacbayes._holdout.shortfall import falls_short, shortfall_caveat
from sk_pacbayes._holdout.thresholds import ScoredRows, counterpart_of, find_threshold
from sk_pacbayes._holdout.wrapper_base import Certifying, fit_whole
from sk_pacbayes._holdout.wrappers import WrappedClassifier
from sk_pacbayes._utils.checks import Ints, check_chance, refusal
from sk_pacbayes._utils.labels import Labels, distinct, union
from sk_pacbayes._utils.model_names import describe_model
from sk_pacbayes._utils.model_types import is_fitted_elsewhere
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import check_cv, check_groups_reach, folds
from sk_pacbayes.metrics import AcceptedErrorRate, Coverage, Metric, Precision, Recall, Specificity
from sk_pacbayes.metrics._predictions import Mask, Predictions


class Decider(WrappedClassifier):
    """A wrapper that cuts a score at a threshold. The first of its metrics has the target."""

    _private_state = (*WrappedClassifier._private_state, "_trade_off")
    cv: Any

    def _target(self) -> float:
        raise NotImplementedError

    def _reader(self, scored: tuple[Any, ...] = ()) -> Reader:
        raise NotImplementedError

    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        raise NotImplementedError

    def _learns_from_training_rows(self) -> bool:
        return self._metrics()[0].rows_depend_on_model

    def _check_estimator(self) -> None:
        super()._check_estimator()
        check_cv(self.cv)
        self._target()

    def _scored(
        self, question: Question, rows: Rows, chosen: Ints, outputs: Columns, known: Labels
    ) -> ScoredRows:
        groups = None if rows.groups is None else rows.groups[chosen]
        predictions = predictions_of(question, rows.y[chosen], outputs, groups, known)
        return ScoredRows(outputs[SCORE], lambda reached: self._decided(predictions, reached))

    def _training_scores(self, certifying: Certifying, known: Labels) -> ScoredRows:
        """Scores of the training rows, out of sample where that can be. They only pick a start."""
        rows, workers = certifying.rows.take(certifying.split.training), self._workers()
        check_groups_reach("cv", self.cv, rows)
        winner = getattr(self.estimator_, "best_estimator_", self.estimator)
        frozen, parts = is_fitted_elsewhere(self.estimator), []
        for own, others in [] if frozen else folds(self.cv, rows, certifying.seeds.folds):
            # A fold may lack a class or a category that the model needs. A vote certifies itself
            # in each fold, but nobody will read that certificate.
            quiet = warnings.catch_warnings(action="ignore", category=CertificateWarning)
            with quiet, suppress(ValueError):
                model = fit_whole(self._clone(winner, certifying.seeds), rows.take(own), known)
                others = np.sort(others)
                parts.append((others, run(self._reader(), model, rows.X, others, workers)))
        if not parts:
            chosen = np.arange(len(rows))
            parts = [(chosen, run(self._reader(), self._model, rows.X, chosen, workers))]
        outputs = {
            key: np.concatenate([each[key] for _, each in parts]) for key in (SCORE, PREDICTED)
        }
        chosen = np.concatenate([each for each, _ in parts])
        return self._scored(replace(certifying.question, metrics=()), rows, chosen, outputs, known)

    def _fixed_statement(self, certifying: Certifying) -> Certificate:
        question, chosen, model = certifying.question, certifying.split.certifying, self._model
        model.check_scores(type(self).__name__)
        question.check_model(model)
        metric = question.metrics[0]
        # The threshold may name its label even if no training row had it.
        labels = distinct(certifying.rows.y)
        named = labels[[label in metric.labels for label in labels.tolist()]]
        known = named if certifying.known is None else union(certifying.known, named, "the model")
        training = self._training_scores(certifying, known) if metric.rows_depend_on_model else None

        outputs = run(
            self._reader(question.scored), model, certifying.rows.X, chosen, self._workers()
        )
        rows = self._scored(question, certifying.rows, chosen, outputs, known)
        level = question.delta / (len(question.metrics) * certifying.n_candidates)
        decision = find_threshold(metric, self._target(), level, rows, training)
        self.threshold_, self.target_met_ = decision.threshold, decision.met
        self._trade_off = np.array([rows.observed(metric), rows.observed(counterpart_of(metric))])

        decided = rows.at(decision.threshold)
        statement = fixed_statement(question, decided, describe_model(self.estimator_), known)
        claims = statement.claims
        if decided.accepted is not None:
            claims += (claim_on(Coverage(), decided, "coverage"),)
        statement = replace(statement, claims=claims, decision=decision)
        if not falls_short(decision):
            return statement
        y, groups = certifying.rows.y, certifying.rows.groups
        given = predictions_of(replace(question, metrics=()), y, {PREDICTED: y}, groups)
        shortfall = shortfall_caveat(decision, rows, training, given)
        return replace(statement, caveats=(shortfall, *statement.caveats))


class CertifiedThresholdClassifier(Decider):
    """A classifier whose threshold is proved to meet a target of recall, specificity or precision.

    It names ``metric``'s label where that label's score is at least ``threshold_``, and else the
    best other class. The score is the model's probability, or the logistic function of its
    decision function. ``predict_proba`` and ``decision_function`` stay the model's own.

    Parameters
    ----------
    estimator : classifier
        Anything with scores that :class:`CertifiedClassifier` takes.
    metric : Recall, Specificity or Precision
        Such as ``Recall("sick")``.
    target : float
        The least value that it must have, strictly between 0 and 1. With ``groups``, it is the
        metric's average over the groups that have rows for it.
    metrics : list of Metric, default=None
        What else to bound. They hold together with the target, and share ``delta`` with it.
    delta, holdout, n_jobs, random_state
        As for :class:`CertifiedClassifier`. For precision, a frozen model gives 30% of the rows to
        find where the search starts.
    cv : int or splitter, default=3
        For precision, folds of the training rows, whose scores say where the search starts.

    Attributes
    ----------
    threshold_ : float
        The cut. If the target is not met, it is 0 for recall, which flags every row, and else
        infinity, which flags none.
    target_met_ : bool
        Whether the target is proved. If not, a warning says what would help.
    bound_ : float
        The bound on the error rate at that threshold, which pays for all that were open.
    estimator_, certificate_, holdout_indices_, classes_, n_features_in_, feature_names_in_
        As for :class:`CertifiedClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_pacbayes.metrics import Recall
    >>> clf = CertifiedThresholdClassifier(GaussianNB(), Recall(0), 0.85, random_state=0)
    >>> clf.fit(*load_breast_cancer(return_X_y=True)).certificate_.claim(Recall(0)).bound
    0.85
    """

    _private_state = (*Decider._private_state, "_label")

    def __init__(
        self,
        estimator: Any,
        metric: Metric,
        target: float,
        *,
        metrics: Any = None,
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

    def _train(self, training: Rows, labels: Labels, seeds: Seeds) -> Labels | None:
        self._label = self.metric.labels[0]  # set_params after fit must not change predict
        return super()._train(training, labels, seeds)

    def _target(self) -> float:
        return check_chance("target", self.target)

    def _reader(self, scored: tuple[Any, ...] = ()) -> Reader:
        return LabelScore(scored, self._label)

    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        return replace(
            rows, predicted=np.where(reached, rows.position(self._label), rows.predicted)
        )

    def _predict(self, X: Any) -> Labels:
        outputs = self._reader()(self._model, X)
        predicted = np.where(outputs[SCORE] >= self.threshold_, self._label, outputs[PREDICTED])
        kind = outputs[PREDICTED].dtype
        return predicted if kind.kind == "U" else predicted.astype(kind)


class SelectiveClassifier(Decider):
    """A classifier that says which rows it can handle at a proved error rate.

    It predicts as its model does. ``accepts`` marks the rows whose score for the predicted class is
    at least ``threshold_``. The others are for a person, or for another model.

    Parameters
    ----------
    estimator : classifier
        Anything with scores that :class:`CertifiedClassifier` takes.
    max_error : float
        The largest error rate on the accepted rows, strictly between 0 and 1. With ``groups``, it
        is the average of that rate over the groups that have an accepted row.
    delta, holdout, n_jobs, random_state
        As for :class:`CertifiedClassifier`. A frozen model gives 30% of the rows to find where the
        search starts.
    cv : int or splitter, default=3
        Folds of the training rows, whose scores say where the search starts.

    Attributes
    ----------
    threshold_ : float
        The least score that is accepted. If the target is not met it is infinity.
    target_met_ : bool
        Whether the target is proved. If not, no row is accepted, and a warning says what would
        help.
    coverage_ : float
        A proved least share of rows that are accepted, as a statement apart from the target.
    bound_ : float
        The bound on the error rate of ``predict`` on all rows, accepted or not.
    estimator_, certificate_, holdout_indices_, classes_, n_features_in_, feature_names_in_
        As for :class:`CertifiedClassifier`.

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
        delta: float = 0.05,
        holdout: Any = "auto",
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_error = max_error
        self.delta = delta
        self.holdout = holdout
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _metrics(self) -> tuple[Metric, ...]:
        return (AcceptedErrorRate(),)

    def _target(self) -> float:
        return check_chance("max_error", self.max_error)

    def _reader(self, scored: tuple[Any, ...] = ()) -> Reader:
        return Confidence(scored)

    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        return replace(rows, accepted=reached)

    @property
    def coverage_(self) -> float:
        """A proved least share of rows that are accepted."""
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
