"""What the wrappers share: one model, fitted on the training rows and certified on the rest."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags

from sk_pacbayes._base import arguments
from sk_pacbayes._base.arguments import refuse_unused
from sk_pacbayes._base.estimator import CertifiedEstimator, Seeds
from sk_pacbayes._base.fitting import (
    Context,
    call_fit,
    check_model,
    drop_absent_class_weights,
    seeded_clone,
)
from sk_pacbayes._base.split import Split, check_holdout, split_rows
from sk_pacbayes._base.subgroups import check_subgroups
from sk_pacbayes._certificate.certificate import Certificate, amended, issue
from sk_pacbayes._diagnostics.checks import model_caveats
from sk_pacbayes._diagnostics.surroundings import Surroundings
from sk_pacbayes._ensemble.path import (
    SHARE,
    SHARE_IF_FROZEN,
    class_caveats,
    is_weighted,
    with_copy_caveats,
)
from sk_pacbayes._ensemble.voting_base import CertifiedEnsemble
from sk_pacbayes._holdout.asked import Question, check_metrics
from sk_pacbayes._holdout.fixed_model import fixed_statement, predictions_of
from sk_pacbayes._holdout.outputs import FixedModel, Outputs, run
from sk_pacbayes._tabular.categories import checked_categories, training_categories, with_categories
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import noting, refusal
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.labels import Labels, distinct
from sk_pacbayes._utils.model_names import describe_model
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.private_copies import copying, input_for
from sk_pacbayes._utils.rows import Rows, as_table
from sk_pacbayes._utils.splitters import is_splitter
from sk_pacbayes.metrics import Metric


def _waiting_ensemble(fitted: Any) -> CertifiedEnsemble | None:
    """One of the two classifiers at the model's end, which has left certifying to the wrapper."""
    final = model_types.unwrap(fitted)[1]
    return final if isinstance(final, CertifiedEnsemble) and final._is_waiting() else None


def _after_steps(fitted: Any, X: Any) -> Any:
    for step in model_types.unwrap(fitted)[0]:
        with noting(f"The step {model_types.type_name(step)}", "transform"):
            X = step.transform(input_for(step, X))
    return X


def fit_whole(model: Any, rows: Rows, labels: Labels) -> FixedModel:
    """Fit a clone of ours as it is. ``labels`` are the classes of all rows, if they have any."""
    categories = training_categories(model, rows.X)
    present = distinct(rows.y) if labels.size else labels
    drop_absent_class_weights(model, present, labels)
    with noting(model_types.type_name(model), "fit"):
        try:
            call_fit(model, rows, categories)
        except ValueError as error:
            if absent := sorted(set(labels.tolist()) - set(present.tolist())):
                error.add_note(
                    f"All rows of the class(es) {absent[:10]} were set aside. If the model needs "
                    "them, as XGBoost does, merge rare classes or use "
                    "PACBayesMajorityVote([model]). Trying other seeds would void the proof."
                )
            raise
    takes_rows = partial(_after_steps, model) if _waiting_ensemble(model) else model.predict
    return FixedModel(model, checked_categories(categories, rows.X, takes_rows) or None)


@dataclass(frozen=True)
class Certifying:
    """All that is fixed once the model is trained.

    Attributes
    ----------
    question : with the subgroups of the certifying rows alone
    known : a classifier's classes, as the training rows gave them
    n_candidates : those of the searches around the wrapper
    """

    question: Question
    rows: Rows
    split: Split
    known: Labels | None
    seeds: Seeds
    n_candidates: int


class CertifiedWrapper(MetaEstimatorMixin, CertifiedEstimator):
    """A model that is certified whole."""

    _certifies = "whole"
    _task: ClassVar[str] = "classification"
    _private_state = (*CertifiedEstimator._private_state, "_categories")
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "by": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        by: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit a clone of ``estimator`` on the training rows, and certify it on the others.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in any form that ``estimator`` takes.
        y : array-like of shape (n_samples,)
            The labels, or a regressor's targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the training. Every bound is on an unweighted figure.
        groups : array-like of shape (n_samples,), default=None
            The patient, customer or other unit of each row. Whole groups are set aside, and the
            bounds are averages over new groups, each of which counts the same. A search that
            splits by group gets them.
        by : array-like of shape (n_samples,), default=None
            Each row's subgroup, such as its site. Every metric is bounded in each, as one more
            statement. There may be 1,000, and all rows of a group must share theirs.
        **fit_params : dict
            Passed to the model's ``fit``, cut to the training rows where they have a value for
            each row.

        Returns
        -------
        self : object
            The fitted estimator. After a ``fit`` that fails, it is unfitted.
        """
        self._fit(X, y, sample_weight, groups, by, fit_params)
        inner = model_types.unwrap(self.estimator_)[1]
        if getattr(inner, "holdout_indices_", None) is self.holdout_indices_:
            # It was certified on our rows, so its own bound has our price and our caveats.
            price = self._certificate.n_candidates
            inner._certificate = amended(inner._certificate, self._certificate.caveats, price)
        return self

    @property
    def _model(self) -> FixedModel:
        return FixedModel(self.estimator_, self._categories)

    def _metrics(self) -> tuple[Metric, ...]:
        return check_metrics(getattr(self, "metrics", None))

    def _learns_from_training_rows(self) -> bool:
        """Whether the wrapper needs training rows even if the model is frozen."""
        return False

    def _check_estimator(self) -> None:
        model, kind = (
            self.estimator,
            "classifier" if self._task == "classification" else "regressor",
        )
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            allowed = f"a scikit-learn {kind}, a pipeline or a search (an instance)"
            raise refusal("estimator", model, f"{allowed}; wrap a fitted one in FrozenEstimator")
        check_model(model, "estimator", kind)

    def _split(self, rows: Rows, seed: int) -> Split:
        check_holdout(holdout := self.holdout)
        frozen = model_types.is_fitted_elsewhere(self.estimator)
        trains = not frozen or self._learns_from_training_rows()
        if isinstance(holdout, str) and holdout == "oob":
            raise refusal("holdout", holdout, "rows that are set aside: one model has no bags")
        if isinstance(holdout, str):
            holdout = SHARE if not frozen else SHARE_IF_FROZEN if trains else 1.0
        return split_rows(holdout, rows, seed, trains=trains)

    def _clone(self, model: Any, seeds: Seeds) -> Any:
        if self.random_state is None:  # a seed would make a random predict repeat after loading
            return clone(cloneable(copying(model)))
        context = Context(np.random.default_rng(seeds.models), self._workers(), np.zeros(0))
        return seeded_clone(copying(model), context)

    def _train(self, training: Rows, labels: Labels, seeds: Seeds) -> Labels | None:
        """Fit ``estimator_``, and give the classes that it knows."""
        # It is stored first, so that one of the two classifiers inside can tell who is fitting it.
        self.estimator_, self._categories = self._clone(self.estimator, seeds), None
        if model_types.is_fitted_elsewhere(self.estimator):
            refuse_unused(training.params)
        else:
            arguments.check_arguments(None, self.estimator_, training.params)
            self._categories = fit_whole(self.estimator_, training, labels).categories
        if self._task == "regression":
            return None
        return distinct(training.y if _waiting_ensemble(self.estimator_) else self._model.classes)

    def _fit_and_certify(self, rows: Rows, by: Any, surroundings: Surroundings) -> Certificate:
        self._check_estimator()
        subgroups, seeds = check_subgroups(by, len(rows), rows.groups), self._seeds()
        question = Question.of(self._task, self.delta, self._metrics(), subgroups)
        labels = distinct(rows.y) if self._task == "classification" else rows.y[:0]
        if labels.size:
            frozen = model_types.is_frozen(final := model_types.final_model(self.estimator))
            own = classes_of(model_types.thawed(final)).tolist() if frozen else []
            question.check_labels(dict.fromkeys([*labels.tolist(), *own]))
        split = self._split(rows, seeds.split)
        known = self._train(rows.take(split.training), labels, seeds)
        self.holdout_indices_, price = split.certifying, surroundings.n_candidates
        certifying = Certifying(question.on(split.certifying), rows, split, known, seeds, price)

        statement = self._statement(certifying)
        caveats = [*statement.caveats, *split.caveats]
        if known is not None:
            self.classes_ = self.estimator_.classes_
            caveats += class_caveats(rows.y, known)
        picked = is_splitter(self.holdout)
        caveats += model_caveats(self.estimator, rows, split.certifying, hand_picked=picked)
        statement = replace(statement, sample_weight=is_weighted(rows), n_candidates=price)
        certificate = issue(replace(statement, caveats=tuple(caveats)))
        if known is None:
            return certificate
        return with_copy_caveats(certificate, rows, split, self._predict)

    def _predict(self, X: Any) -> Any:
        return self._model.call("predict", X)

    def _statement(self, certifying: Certifying) -> Certificate:
        inner, question = _waiting_ensemble(self.estimator_), certifying.question
        if inner is None:
            return self._fixed_statement(certifying)
        rows = replace(certifying.rows, params={}).take(certifying.split.certifying)
        X = _after_steps(self.estimator_, with_categories(rows.X, self._categories))
        own = inner._certify_waiting(replace(rows, X=as_table(X)), question.delta)
        inner.holdout_indices_ = self.holdout_indices_
        if own.kl is None:
            statement = self._fixed_statement(certifying)
            return replace(statement, caveats=(*statement.caveats, *own.caveats))
        if question.metrics or question.subgroups:
            raise ValueError(
                f"The weights of {type(inner).__name__} under method={own.method!r} are fitted on "
                "the certifying rows, so only its own bound on the error rate has a proof. "
                "metrics, by and thresholds need PACBayesMajorityVote with method='binomial'."
            )
        return own

    def _fixed_statement(self, certifying: Certifying) -> Certificate:
        question, rows, chosen = certifying.question, certifying.rows, certifying.split.certifying
        question.check_model(self._model)
        outputs = run(Outputs(question.scored), self._model, rows.X, chosen, self._workers())
        groups = None if rows.groups is None else rows.groups[chosen]
        predictions = predictions_of(question, rows.y[chosen], outputs, groups, certifying.known)
        model = describe_model(self.estimator_)
        return fixed_statement(question, predictions, model, certifying.known)

    def predict(self, X: Any) -> Any:
        """The predictions that the certificate is about.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in the form that ``fit`` got.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, or a regressor's values.
        """
        return self._predict(self._new_rows(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            inner = get_tags(self.estimator)
            tags.input_tags = replace(inner.input_tags, pairwise=False)
            tags.non_deterministic = inner.non_deterministic
        return tags
