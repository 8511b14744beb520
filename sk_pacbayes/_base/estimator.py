"""The one ``fit`` of every certified estimator::

    validate ─ split ─┬─ training rows ──► steps, voters, prior
                      │                           │
                      └─ certifying rows ──► evidence ──► claims ──► checks ──► certificate

No certifying row reaches the training. If those rows help to choose something, such as weights or a
threshold, the bound allows for that choice. Nothing is refitted afterwards.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base import fit_arguments
from sk_pacbayes._base.handover import Handover, handover_to
from sk_pacbayes._base.plan import Plan, workers_for
from sk_pacbayes._base.split_data import FitArguments, SplitData, split_data
from sk_pacbayes._base.unknown_categories import with_accepting_encoders
from sk_pacbayes._certificate.caveats import announce, warned_in_fit, warned_on_reading
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._diagnostics.call_stack import read_stack
from sk_pacbayes._diagnostics.copies import allowing_for_copies
from sk_pacbayes._diagnostics.sketch import Sketch, Source
from sk_pacbayes._diagnostics.surroundings import surroundings_of
from sk_pacbayes._migrate.pickles import upgraded_estimator
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.columns import check_columns, other_names_of_fit, record_columns
from sk_pacbayes._utils.fingerprints import count_distinct_rows
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows, as_table, take, thinned


class Measured(NamedTuple):
    """The result of measuring: ``draft``, a certificate whose bounds are still to be computed.

    ``on_part`` measures the same predictor again on some of the certifying rows, given their
    positions among those. ``fit`` uses it to leave out rows that have a copy among the training
    rows.
    """

    draft: Certificate
    on_part: Callable[[Ints], Certificate] | None


class CertifiedEstimator(BaseEstimator):
    """An estimator that certifies itself in ``fit``.

    A subclass fills in the three stages ``_plan``, ``_train`` and ``_certify``.
    """

    # Lower layers know our estimators by this: "whole" for a wrapper of any model, and
    # "posterior" for one that trains predictors of its own.
    _certifies: ClassVar[str] = "posterior"
    _task: ClassVar[str] = "classification"
    # Always ask for groups under metadata routing: ignoring them would silently falsify the bound.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _private_state: ClassVar[tuple[str, ...]] = (
        "_certificate",
        "_column_labels",
        "_steps_before",
        "_sketch",
        "_n_distinct_rows",
    )

    delta: float
    holdout: Any
    n_jobs: int | None
    random_state: Any

    def _plan(self, X: Any, delta: Any, holdout: Any) -> Plan:
        """Check the parameters. ``X`` only shows what kind of table the rows are in."""
        raise NotImplementedError

    def _train(self, plan: Any, training: Rows, labels: Labels) -> Any:
        """Learn from the training rows. ``labels`` has all rows' classes, for error messages."""
        raise NotImplementedError

    def _certify(self, plan: Any, trained: Any, data: SplitData) -> Measured:
        """Make any choice that uses the certifying rows, measure, and set fitted attributes."""
        raise NotImplementedError

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, by: Any, params: dict[str, Any]
    ) -> Self:
        self._reset()
        try:
            if sample_weight is not None:
                params["sample_weight"] = sample_weight
            self._split_train_certify(FitArguments(X, y, groups, by, params))
        except BaseException:
            self._reset()
            raise
        return self

    def _split_train_certify(self, given: FitArguments) -> None:
        # Pipelines, searches and wrappers around this estimator bear on its bound, and scikit-learn
        # does not tell it about them. So it looks for them on Python's call stack.
        stack = read_stack(self)
        handover = handover_to(self, stack)
        if handover is None:
            plan = self._plan(as_table(given.X), self.delta, self.holdout)
            data = split_data(self, plan, given, surroundings_of(self, stack))
        else:  # the wrapper has set rows aside, and has fitted its steps on the others
            data = handover.split_data_for(self, stack.owner, given)
            plan = self._plan(data.training.X, handover.delta, "auto")
        record_columns(self, data.training.X)
        self._steps_before: tuple[str, ...] | None = data.steps
        self.holdout_indices_ = data.indices

        self._handover = Handover(plan.delta, data)  # for estimators of ours inside this one
        try:
            trained = self._train(plan, data.training, data.labels)
        finally:
            del self._handover
        # An encoder may refuse a category that only the certifying rows have. It is then made to
        # accept unknown categories, and the measuring starts again.
        fitted = (trained, vars(self).get("estimator_"))
        certify = partial(self._certify, plan, trained, data)
        (draft, on_part), remarks = with_accepting_encoders(fitted, certify)

        caveats = (*data.caveats, *remarks)
        if not draft.design.states_shares:
            caveats += data.without_prevalence
        draft = replace(
            draft,
            n_candidates=data.n_candidates,
            # Nothing tells on how many rows a frozen model was trained.
            n_training_rows=None if plan.share_if_frozen else len(data.training),
            sample_weight=data.is_weighted,
            caveats=(*caveats, *draft.caveats),
        )
        if on_part is not None:
            draft = allowing_for_copies(draft, data.copies, on_part)
        # The sketch is a noisy record of the rows that shaped the model. Several sketches of the
        # same rows would let the noise be averaged out, so only the outermost estimator makes one.
        self._sketch = (
            _sketch(self, data.source, data, draft) if data.source and stack.owner is None else None
        )
        # An estimator of ours at the end of the wrapped model has therefore made none. It gets this
        # one, in case the user takes it out and certifies it again.
        inner = model_types.unwrap(getattr(self, "estimator_", None))[1]
        if getattr(inner, "_sketch", False) is None:
            inner._sketch = self._sketch
        self._n_distinct_rows = _count_distinct_certifying_rows(data)
        self._certificate = issue(draft)
        if handover is None:  # otherwise the wrapper gives the warnings
            announce(warned_in_fit(self._certificate.caveats))

    def _reset(self) -> None:
        for name in list(vars(self)):
            if name in self._private_state or _is_fitted_attribute(name):
                delattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        # SHAP blanks the names of the columns on a copy, which changes no prediction.
        is_protected = _is_fitted_attribute(name) and name != "feature_names_in_"
        if is_protected and self.__sklearn_is_fitted__():
            raise AttributeError(
                f"{name} cannot be set, since the certificate is about the model as it was fitted. "
                "Change the parameters and fit again."
            )
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = list(signature(type(self)).parameters)
        super().__setstate__(upgraded_estimator(state, parameters))

    def __sklearn_clone__(self) -> Self:
        # clone refuses models that copy their parameters, such as CatBoost's. So we clone a shallow
        # copy of this estimator, in which those are replaced by models that clone accepts.
        copy: Any = object.__new__(type(self))
        vars(copy).update(vars(self))
        if hasattr(copy, "estimator"):
            copy.estimator = cloneable(copy.estimator)
        return BaseEstimator.__sklearn_clone__(copy)

    def __sklearn_is_fitted__(self) -> bool:
        return "_certificate" in vars(self)

    @property
    def certificate_(self) -> Certificate:
        check_is_fitted(self)
        announce(warned_on_reading(self._certificate.caveats))
        return self._certificate

    @property
    def bound_(self) -> float:
        return self.certificate_.bound

    def _workers(self) -> Workers:
        return workers_for(self.n_jobs)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_table(X)
        # A SavedOutputs model picks its columns by name, so new rows may lack the other columns
        # that fit saw, such as the true label.
        if not (other_names_of_fit(self, X) and model_types.saved_columns(self)):
            check_columns(self, X)
        return X

    def get_metadata_routing(self) -> Any:
        """What ``fit`` asks a router for: ``groups``, and whatever ``estimator`` asks for.

        Returns
        -------
        MetadataRequest
            The requests, with those made by ``set_fit_request``, which take precedence.
        """
        request = super().get_metadata_routing()
        for name in sorted(fit_arguments.requested(getattr(self, "estimator", None))):
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=True)
        return request


def _sketch(estimator: Any, source: Source, data: SplitData, draft: Certificate) -> Sketch:
    """A record of the rows that shaped the model, so that no later certificate rests on them."""
    own_steps = model_types.unwrap(getattr(estimator, "estimator_", None))[0]
    # The certifying rows may have helped to choose the weights, a threshold or a search's winner.
    chose = draft.kl is not None or draft.decision is not None or draft.n_candidates > 1
    are_new = not chose and data.indices is not None  # out of bag, every row trains
    return source.sketch((*data.refitted, *own_steps), certifying_are_new=are_new)


def _count_distinct_certifying_rows(data: SplitData) -> int | None:
    """How many certifying rows are distinct as the user gave them, or None if that is unknown.

    ``to_onnx`` asks for that many rows to test its graph on. The number is unknown behind a step
    that we did not fit again: we see only its output, in which thousands of rows may be equal.
    """
    if data.source is None or (data.steps and not data.refitted):
        return None
    X, fingerprints, _, certifying = data.source
    # Both counts can be too low, so take the larger. The exact one reads only a sample, which is
    # mostly enough, since to_onnx asks for 1,000 rows at most. The fingerprints cover all rows, but
    # they round the values.
    sample = take(X, thinned(certifying, 4000))
    return max(count_distinct_rows(sample), np.unique(fingerprints[certifying]).size)


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
