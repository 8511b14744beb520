"""What the two classifiers with a threshold share: scoring the rows, and the search for a cut."""

import warnings
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.plan import SHARE_IF_FROZEN
from sk_pacbayes._base.split_data import CertifyingRows, SplitData
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._holdout.asked_metrics import MetricRequest
from sk_pacbayes._holdout.fixed_model import measure_fixed_model, predictions_of
from sk_pacbayes._holdout.model_outputs import PREDICTED, Columns, run
from sk_pacbayes._holdout.shortfall import flags_every_row, shortfall_caveat
from sk_pacbayes._holdout.threshold_scores import AS_IT_IS, SCORE, Confidence, LabelScore, scale_for
from sk_pacbayes._holdout.thresholds import ScoredRows, counterpart_of, find_threshold
from sk_pacbayes._holdout.wrapper_base import WrapperPlan, fit_wrapped_model
from sk_pacbayes._holdout.wrappers import WrappedClassifier
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes._utils.labels import Labels, union
from sk_pacbayes._utils.model_names import describe_model
from sk_pacbayes._utils.model_types import is_fitted_elsewhere
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows, take
from sk_pacbayes._utils.splitters import check_cv, check_groups_reach, folds
from sk_pacbayes.metrics import Coverage
from sk_pacbayes.metrics._predictions import Mask, Predictions

# A frozen model's decision values need only a few rows to show their scale.
_SHARE_BESIDE_A_SCALE = 0.95
_PROBED_ROWS = 1000


Start = tuple[Labels, ScoredRows | None]
"""What the training rows give the search: the classes, and scores that say where to start."""


class ThresholdWrapper(WrappedClassifier):
    """A wrapper that cuts a score at a threshold. The first of its metrics has the target."""

    _picks_threshold = True
    _private_state = (*WrappedClassifier._private_state, "_trade_off", "_scale")
    cv: Any

    @abstractmethod
    def _target(self) -> float:
        """The value that the first metric must reach, checked."""

    @abstractmethod
    def _reader(self, scored: tuple[Any, ...] = ()) -> LabelScore | Confidence:
        """What reads from the model the score that is cut, and those of the ``scored`` labels."""

    @abstractmethod
    def _decided(self, rows: Predictions, reached: Mask) -> Predictions:
        """The rows with the final decisions, given which of them reach the threshold."""

    @property
    def target_met_(self) -> bool:
        return self.certificate_.target_met

    def _plan(self, X: Any, delta: Any, holdout: Any) -> WrapperPlan:
        plan = super()._plan(X, delta, holdout)
        check_cv(self.cv)
        self._target()
        if plan.trains:
            return plan
        if plan.request.metrics[0].rows_depend_on_model:
            return replace(plan, share_if_frozen=SHARE_IF_FROZEN, trains=True)
        if not hasattr(self.estimator, "predict_proba"):
            return replace(plan, share_if_frozen=_SHARE_BESIDE_A_SCALE)
        return plan

    def _train(self, plan: WrapperPlan, training: Rows, labels: Labels) -> Start:
        known = super()._train(plan, training, labels)
        model = self._model
        model.check_scores(type(self).__name__)
        plan.request.check_model(model)
        metric = plan.request.metrics[0]
        # The threshold may name its label even if no training row had it.
        named = labels[[label in metric.labels for label in labels.tolist()]]
        known = union(known, named, "the model") if named.size else known

        self._scale = AS_IT_IS
        if len(training) and not hasattr(self.estimator_, "predict_proba"):
            some = np.arange(len(training))[:: 1 + len(training) // _PROBED_ROWS]
            self._scale = scale_for(self._reader().raw(model, take(training.X, some)))
        if not metric.rows_depend_on_model:
            return known, None
        classes = set(labels.tolist())
        has_label = np.array([label in classes for label in training.y.tolist()])
        if not has_label.all():
            training = training.take(np.flatnonzero(has_label))
        return known, self._training_scores(plan, training, known, labels)

    def _scored(self, request: MetricRequest, outputs: Columns, rows: Predictions) -> ScoredRows:
        decided = partial(self._decided, rows)
        return ScoredRows(outputs[SCORE], decided, request.design_for(rows))

    def _training_scores(
        self, plan: WrapperPlan, rows: Rows, known: Labels, labels: Labels
    ) -> ScoredRows:
        """Scores of the training rows, out of sample where that can be. They only pick a start."""
        check_groups_reach("cv", self.cv, rows)
        winner = getattr(self.estimator_, "best_estimator_", self.estimator)
        splits = []
        if not is_fitted_elsewhere(self.estimator):
            splits = folds(self.cv, rows, plan.seeds.folds)
        parts = []
        for own, others in splits:
            # A fold may lack a class or a category that the model needs. Nobody will use its model,
            # and the fit that counts has given its own warnings.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError):
                model = fit_wrapped_model(self._clone(winner, plan), rows.take(own), known)
                others = np.sort(others)
                parts.append((others, run(self._reader(), model, rows.X, others, plan.workers)))
        if not parts:
            chosen = np.arange(len(rows))
            parts = [(chosen, run(self._reader(), self._model, rows.X, chosen, plan.workers))]
        outputs = {
            key: np.concatenate([each[key] for _, each in parts]) for key in (SCORE, PREDICTED)
        }
        chosen = np.concatenate([each for each, _ in parts])
        groups = None if rows.groups is None else rows.groups[chosen]
        request = replace(self._checked_request(plan, labels, groups), metrics=())
        predictions = predictions_of(request, rows.y[chosen], outputs, groups, known)
        return self._scored(request, outputs, predictions)

    def _check_scores_repeat(self, certifying: CertifyingRows, scores: Floats) -> None:
        """``predict`` and ``accepts`` ask the model anew, so its answer must not be a draw."""
        # Backwards, since a model that is seeded anew in each call draws by a row's position.
        probed = np.arange(min(scores.size, _PROBED_ROWS))[::-1]
        again = self._reader()(self._model, take(certifying.X, certifying.positions[probed]))
        # Sums in another order may turn a near tie, which moves its score by next to nothing.
        if not np.allclose(again[SCORE], scores[probed], rtol=0, atol=1e-3):
            raise draws_at_random(self)

    def _measure(
        self, request: MetricRequest, start: Start, data: SplitData, workers: Workers
    ) -> Measured:
        certifying = data.certifying
        known, training_scores = start
        metric = request.metrics[0]
        reader = self._reader(request.scored)
        outputs = run(reader, self._model, certifying.X, certifying.positions, workers)
        self._check_scores_repeat(certifying, outputs[SCORE])
        predictions = predictions_of(request, certifying.y, outputs, certifying.groups, known)
        rows = self._scored(request, outputs, predictions)

        level = request.delta / (len(request.metrics) * data.n_candidates)
        decision = find_threshold(metric, self._target(), level, rows, training_scores)
        decision = replace(decision, centre=self._scale[0], spread=self._scale[1])
        self.threshold_ = decision.threshold
        self._trade_off = np.array([rows.observed(metric), rows.observed(counterpart_of(metric))])
        decided = rows.at(decision.threshold)

        def draft_of(request: MetricRequest, decided: Predictions) -> Certificate:
            draft = measure_fixed_model(request, decided, describe_model(self.estimator_), known)
            claims = draft.claims
            if decided.accepted is not None:
                claims += (draft.design.claim(Coverage(), decided, "coverage"),)
            return replace(draft, claims=claims, decision=decision)

        draft = draft_of(request, decided)
        if not decision.met or flags_every_row(decision):
            y = data.labelled.y
            unasked = replace(request, metrics=())
            given = predictions_of(unasked, y, {PREDICTED: y}, data.labelled.groups)
            shortfall = shortfall_caveat(decision, rows, training_scores, given)
            draft = replace(draft, caveats=(shortfall, *draft.caveats))
        return Measured(draft, lambda chosen: draft_of(request.on(chosen), decided.take(chosen)))


def draws_at_random(wrapper: ThresholdWrapper) -> ValueError:
    return ValueError(
        f"{type(wrapper).__name__} needs a model that gives a row the same prediction and score "
        f"each time, and {describe_model(wrapper.estimator_)} draws them at random. Use a model "
        "that does not, such as PACBayesMajorityVote in place of GibbsClassifier."
    )
