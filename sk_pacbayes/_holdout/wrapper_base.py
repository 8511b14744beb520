"""What the wrappers share: one model, fitted on the training rows and certified on the rest.

The wrapped model may itself end in one of this library's classifiers, the "inner classifier". That
one takes over the wrapper's split, so that rows are set aside only once: see ``_base/handover.py``.
"""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base import fit_arguments
from sk_pacbayes._base.estimator import CertifiedEstimator, Measured
from sk_pacbayes._base.fit_arguments import refuse_unused
from sk_pacbayes._base.fitting import call_fit, check_model, drop_absent_class_weights, seeded_clone
from sk_pacbayes._base.plan import SHARE, Plan, seeds_from
from sk_pacbayes._base.split_data import SplitData
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.counted_vote import CountedVote
from sk_pacbayes._diagnostics.label_mismatch import class_caveats
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_gaps, check_metrics
from sk_pacbayes._holdout.fixed_model import measure_fixed_model, predictions_of
from sk_pacbayes._holdout.model_outputs import FittedModel, Outputs, run
from sk_pacbayes._tabular.categories import (
    Categories,
    checked_categories,
    training_categories,
    with_categories,
)
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints, noting, refusal
from sk_pacbayes._utils.cloning import cloneable, isolated
from sk_pacbayes._utils.columns import other_names_of_fit, with_columns
from sk_pacbayes._utils.labels import Labels, distinct
from sk_pacbayes._utils.model_names import describe_model
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.private_copies import input_for
from sk_pacbayes._utils.rows import Rows, as_table, column_names, take
from sk_pacbayes.metrics import Metric


def fit_wrapped_model(model: Any, rows: Rows, labels: Labels) -> FittedModel:
    """Fit ``model`` in place, so it must be a clone. ``labels`` are the classes of all rows."""
    categories = training_categories(model, rows.X)
    found = set(rows.y.tolist()) if labels.size else set()
    present = labels[[label in found for label in labels.tolist()]]
    drop_absent_class_weights(model, present, labels)
    with noting(model_types.type_name(model), "fit"):
        try:
            call_fit(model, rows, categories)
        except ValueError as error:
            if absent := sorted(set(labels.tolist()) - set(present.tolist())):
                error.add_note(
                    f"All rows of the class(es) {absent[:10]} were set aside. If the model needs "
                    "them, as XGBoost does, merge rare classes or use "
                    "PACBayesMajorityVote([model]). Trying other seeds would break the proof."
                )
            raise
    steps = model_types.unwrap(model)[0]
    return FittedModel(model, checked_categories(categories, rows.X, steps, model.predict) or None)


@dataclass(frozen=True, kw_only=True)
class WrapperPlan(Plan):
    request: MetricRequest


class CertifiedWrapper(MetaEstimatorMixin, CertifiedEstimator):
    """The base of the wrappers, which certify any model as one fixed predictor."""

    _certifies = "whole"  # see CertifiedEstimator
    _picks_threshold = False  # whether the certifying rows also choose a decision threshold
    _private_state = (*CertifiedEstimator._private_state, "_categories")
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "by": True}

    estimator: Any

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
            bounds are averages over new groups, each of which counts the same. If ``estimator`` is
            a search that splits by group, it gets the groups too.
        by : array-like of shape (n_samples,) or data frame, default=None
            Each row's subgroup, such as its site. Several columns are crossed. Every metric is
            bounded in each subgroup, as one more statement, and a ``Gap`` compares them. There may
            be up to 1,000 subgroups. With ``groups``, each group must lie within one subgroup.
        **fit_params : dict
            Passed to the model's ``fit``, cut to the training rows where they have a value for
            each row.

        Returns
        -------
        self : object
            The fitted estimator. After a ``fit`` that fails, it is unfitted.
        """
        self._reset()
        check_gaps(self._metrics(), has_subgroups=by is not None)  # before any training
        return self._fit(X, y, sample_weight, groups, by, fit_params)

    @property
    def _model(self) -> FittedModel:
        return FittedModel(self.estimator_, self._categories)

    def _metrics(self) -> tuple[Metric, ...]:
        return check_metrics(getattr(self, "metrics", None))

    def _plan(self, X: Any, delta: Any, holdout: Any) -> WrapperPlan:
        model = self.estimator
        kind = "classifier" if self._task == "classification" else "regressor"
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            allowed = f"a scikit-learn {kind}, a pipeline or a search (an instance)"
            raise refusal("estimator", model, f"{allowed}; wrap a fitted one in FrozenEstimator")
        check_model(model, "estimator", kind)
        prevalence = getattr(self, "prevalence", None)
        seeds = seeds_from(self.random_state)
        request = MetricRequest.of(
            self._task, delta, self._metrics(), prevalence=prevalence, seed=seeds.draws
        )
        is_frozen = model_types.is_fitted_elsewhere(model)
        plan = WrapperPlan(
            delta=request.delta,
            holdout=holdout,
            seeds=seeds,
            workers=self._workers(),
            # A classifier of ours at the model's end may have its own default.
            share=getattr(model_types.final_model(model), "_share", SHARE),
            share_if_frozen=1.0 if is_frozen else None,
            trains=not is_frozen,
            request=request,
        )
        plan.check_rows_are_set_aside()
        if isinstance(model, CertifiedEstimator) and not (
            isinstance(model, CertifiedWrapper) or self._picks_threshold
        ):  # with frozen voters it needs fewer training rows, or none
            inner_plan = model._plan(X, delta, "auto")
            return replace(
                plan, share_if_frozen=inner_plan.share_if_frozen, trains=inner_plan.trains
            )
        return plan

    def _clone(self, model: Any, plan: Plan) -> Any:
        # Seed the model only if the user gave a seed. With one, a model that predicts at random
        # would repeat the same draws each time that it is loaded.
        if self.random_state is None:
            return clone(cloneable(isolated(model)))
        return seeded_clone(isolated(model), np.random.default_rng(plan.seeds.models))

    def _checked_request(
        self, plan: WrapperPlan, labels: Labels, groups: Ints | None
    ) -> MetricRequest:
        """The plan's request, checked against the classes of all rows."""
        if not labels.size:
            return plan.request
        final = model_types.final_model(self.estimator)
        model_classes = labels
        if model_types.is_frozen(final):
            model_classes = classes_of(model_types.thawed(final))
        plan.request.check_labels(dict.fromkeys([*labels.tolist(), *model_classes.tolist()]))
        return plan.request.with_classes_checked(labels.tolist(), model_classes.tolist(), groups)

    def _train(self, plan: WrapperPlan, training: Rows, labels: Labels) -> Any:
        """Fit ``estimator_``, and give the classes that a classifier knew before certifying."""
        self._checked_request(plan, labels, training.groups)  # to refuse before any training
        # It is stored before it is fitted: an inner classifier gets our split only if it finds
        # itself at the end of estimator_.
        self.estimator_ = self._clone(self.estimator, plan)
        self._categories: Categories | None = None
        if model_types.is_fitted_elsewhere(self.estimator):
            refuse_unused(training.params)
        else:
            fit_arguments.check_arguments(None, self.estimator_, training.params)
            fitted = fit_wrapped_model(self.estimator_, training, labels)
            if self._inner_classifier() is None:
                self._categories = fitted.categories
        if self._task == "regression":
            return None
        self.classes_ = self.estimator_.classes_.copy()
        if (inner := self._inner_classifier()) is None:
            return distinct(self._model.classes)
        # The inner classifier's classes_ includes classes that only the certifying rows have. With
        # groups, its class table lists just those that it knew beforehand.
        known_classes = inner._certificate.class_bounds
        return self.classes_[[label in known_classes for label in self.classes_.tolist()]]

    def _transform_for_last_step(self, training: Any, X: Any) -> Any:
        """``X`` as ``predict`` will hand it to the model's last step.

        The inner classifier calls this during its own ``fit``, to get its certifying rows.
        """
        fitted = model_types.unwrap(self.estimator_)[0]
        steps = partial(transformed_by, fitted)
        categories = training_categories(self.estimator_, training)
        self._categories = checked_categories(categories, training, fitted, steps) or None
        return steps(with_categories(X, self._categories))

    def _inner_classifier(self) -> Any:
        """The classifier of ours at the model's end that was handed our split, if there is one."""
        last = model_types.unwrap(self.estimator_)[1]
        has_our_split = getattr(last, "holdout_indices_", None) is self.holdout_indices_
        return last if has_our_split else None

    def _certify(self, plan: WrapperPlan, trained: Any, data: SplitData) -> Measured:
        """``trained`` is what ``_train`` gave: the classes that the model knew, or None."""
        inner = self._inner_classifier()
        caveats = []
        if inner is not None:
            certificate = inner._certificate
            # With a KL term, its proof allows for a posterior chosen on the certifying rows.
            if certificate.kl is not None:
                asked = plan.request
                if not (asked.metrics or asked.design or data.certifying.subgroups):
                    return Measured(certificate, None)
                # Of the predictors that saw the certifying rows, only a counted vote is one fixed
                # model, whose KL covers any claim about it as it is.
                if self._picks_threshold or not isinstance(certificate.posterior, CountedVote):
                    raise ValueError(
                        f"The proof of {type(inner).__name__} under method={certificate.method!r} "
                        "does not cover what is asked. metrics, by, prevalence and thresholds need "
                        "one fixed predictor that saw no certifying row: a plain classifier, or "
                        "PACBayesMajorityVote with method='binomial'. Its method='occam' allows "
                        "all but thresholds."
                    )
            # Drop the inner caveats about copied rows and about the shares of the classes. They
            # depend on the claims, so our own fit adds them again where they apply.
            caveats = [caveat for caveat in certificate.caveats if caveat.code != "copied-rows"]
            caveats = [caveat for caveat in caveats if caveat not in data.without_prevalence]
        elif self._task == "classification":
            caveats = class_caveats(data.labelled.y, self._model.classes)
        request = self._checked_request(plan, data.labels, data.certifying.groups)
        request = replace(request, subgroups=data.certifying.subgroups)
        draft, on_part = self._measure(request, trained, data, plan.workers)
        if inner is not None and isinstance(certificate.posterior, CountedVote):
            claims = certificate.posterior.restated(draft.claims)
            draft = replace(
                draft, claims=claims, posterior=certificate.posterior, model=certificate.model
            )
        return Measured(replace(draft, caveats=(*draft.caveats, *caveats)), on_part)

    def _measure(
        self, request: MetricRequest, known: Any, data: SplitData, workers: Workers
    ) -> Measured:
        """The claims about the model, as one fixed predictor."""
        certifying = data.certifying
        request.check_model(self._model)
        reader = Outputs(request.scored)
        outputs = run(reader, self._model, certifying.X, certifying.positions, workers)
        predictions = predictions_of(request, certifying.y, outputs, certifying.groups, known)
        model = describe_model(self.estimator_)

        def on_part(chosen: Ints) -> Certificate:
            return measure_fixed_model(request.on(chosen), predictions.take(chosen), model, known)

        return Measured(measure_fixed_model(request, predictions, model, known), on_part)

    def _predict(self, X: Any) -> Any:
        return self._model.call("predict", X)

    def _new_rows(self, X: Any) -> Any:
        """Columns that differ from those of ``fit`` are for the model to take or refuse."""
        check_is_fitted(self)
        X = as_table(X)
        names_in_fit = other_names_of_fit(self, X)  # empty if X has the same columns
        if names_in_fit and self._takes_other_columns(X):
            X = with_columns(X, names_in_fit)
        return super()._new_rows(X)

    def _takes_other_columns(self, X: Any) -> bool:
        """Whether the model can predict a frame whose columns differ from those of ``fit``."""
        # A model that reads columns by position would take others in place of missing ones.
        steps = model_types.unwrap(self.estimator_)[0]
        first = next(model_types.transformers(steps, thaw=True), None)
        picks_by_name = isinstance(first, ColumnTransformer)
        if not (picks_by_name or set(self.feature_names_in_) <= set(column_names(X))):
            return False
        # The lists of categories go by position, and their columns may have moved.
        places = {name: place for place, name in enumerate(column_names(X))}
        named = {
            self.feature_names_in_[j]: values for j, values in (self._categories or {}).items()
        }
        categories = {places[name]: values for name, values in named.items() if name in places}
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = with_categories(take(X, slice(1)), categories)
                self.estimator_.predict(input_for(self.estimator_, rows))
        except (KeyError, ValueError):
            return False
        return True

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
