"""What the two classifiers share: weighted voters that certify themselves."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._base.split import Split, check_holdout
from sk_pacbayes._certificate.certificate import Certificate, issue
from sk_pacbayes._diagnostics.checks import model_caveats
from sk_pacbayes._diagnostics.surroundings import Surroundings
from sk_pacbayes._ensemble import predicting
from sk_pacbayes._ensemble.listed_params import ListedParams
from sk_pacbayes._ensemble.path import (
    certify_voters,
    class_caveats,
    is_weighted,
    split_for,
    with_copy_caveats,
)
from sk_pacbayes._ensemble.plan import Plan
from sk_pacbayes._ensemble.remarks import remarks_on
from sk_pacbayes._ensemble.training import Learned, learn
from sk_pacbayes._ensemble.voters.composites import recipe_for
from sk_pacbayes._ensemble.voters.defaults import default_recipe
from sk_pacbayes._ensemble.voters.reading import position_caveats
from sk_pacbayes._ensemble.voters.tabular import Tabular
from sk_pacbayes._ensemble.weights.prior import prior_kind
from sk_pacbayes._ensemble.weights.settings import resolve_settings
from sk_pacbayes._tabular.column_caveats import check_batch, table_caveats
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, warn_caller
from sk_pacbayes._utils.labels import Labels, distinct
from sk_pacbayes._utils.private_copies import copying
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import check_cv, is_splitter


class CertifiedEnsemble(ClassifierMixin, ListedParams, CertifiedEstimator):
    """A weighted set of voters that certifies itself in ``fit``."""

    _certifies = "voters"
    _predictor: ClassVar[str]
    _private_state = (
        *CertifiedEstimator._private_state,
        *("_voters", "_soft", "_weights", "_exact_ties"),
        *("_temperature_curve", "_draws", "_waiting"),
    )

    n_voters: int | None
    prior: Any
    posterior: str
    lam: float | str
    method: str
    voting: str
    cv: Any
    memory: Any
    verbose: int

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the voters on the training rows, and certify the result on the others.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in any form that the voters take.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the voters' training. The bound is on the unweighted error rate.
        groups : array-like of shape (n_samples,), default=None
            The patient, customer or other unit of each row. Whole groups are set aside, and the
            bound is on a random row of a new group.
        **fit_params : dict
            Passed to the voters' ``fit``, cut to the training rows where they have a value for
            each row. ``name__param`` goes to one listed voter or pipeline step.

        Returns
        -------
        self : object
            The fitted classifier. After a ``fit`` that fails, it is unfitted.
        """
        return self._fit(X, y, sample_weight, groups, None, fit_params)

    def _plan(self, X: Any, holdout: Any) -> Plan:
        check_holdout(holdout)
        check_cv(self.cv)
        out_of_bag = isinstance(holdout, str) and holdout == "oob"
        if self.estimator is None or isinstance(self.estimator, str):
            single_trees = self._predictor == "vote" or out_of_bag
            recipe = default_recipe(self.estimator, X, self.n_voters, single_trees=single_trees)
        else:
            recipe = recipe_for(copying(self.estimator), self.n_voters, self.get_params(deep=False))
        kind = prior_kind(self.prior, [name for name, _ in recipe.named()] or None)
        settings = resolve_settings(
            self._predictor,
            method=self.method,
            delta=self.delta,
            prior=kind,
            posterior=self.posterior,
            lam=self.lam,
            radius=getattr(self, "radius", "auto"),
            voting=self.voting,
            out_of_bag=out_of_bag,
        )
        return Plan(
            estimator=self.estimator,
            recipe=recipe,
            settings=replace(settings, prunes=isinstance(recipe, Tabular)),
            prior=self.prior,
            prior_kind=kind,
            voting=self.voting,
            holdout=holdout,
            cv=self.cv,
            memory=self.memory,
            seeds=self._seeds(),
            workers=self._workers(self.verbose),
        )

    def _fit_and_certify(
        self, rows: Rows, by: Any, surroundings: Surroundings
    ) -> Certificate | None:
        plan = self._plan(rows.X, "auto" if surroundings.wrapped else self.holdout)
        plan.check(rows)
        if surroundings.wrapped:  # the wrapper has set rows aside already
            self._waiting = plan, self._learn(plan, rows, distinct(rows.y)), is_weighted(rows)
            return None
        split = split_for(plan, rows)
        # Out of bag every row is a training row, and the voters' own samples keep the two apart.
        learned = self._learn(
            plan, rows if plan.out_of_bag else rows.take(split.training), distinct(rows.y)
        )
        statement = self._certify(plan, learned, rows, split)
        picked = is_splitter(plan.holdout)
        caveats = (
            *split.caveats,
            *class_caveats(rows.y, learned.trained.voters.classes),
            *position_caveats(learned.trained.voters, rows),
            *statement.caveats,
            *model_caveats(plan.estimator, rows, split.certifying, hand_picked=picked),
        )
        statement = replace(
            statement,
            sample_weight=is_weighted(rows),
            n_candidates=surroundings.n_candidates,
            caveats=caveats,
        )
        certificate = issue(statement)
        predict = partial(self._predict, generator=np.random.default_rng(plan.seeds.draws))
        return with_copy_caveats(certificate, rows, split, predict)

    def _learn(self, plan: Plan, training: Rows, labels: Labels) -> Learned:
        learned = learn(plan, training, labels)
        for remark in remarks_on(self.get_params(deep=False), plan, learned):
            warn_caller(remark, UserWarning)
        return learned

    def _is_waiting(self) -> bool:
        return hasattr(self, "_waiting")

    def _certify_waiting(self, rows: Rows, delta: float) -> Certificate:
        """Finish a ``fit`` inside a wrapper, on the wrapper's certifying rows."""
        plan, learned, weighted = self._waiting
        del self._waiting
        plan = replace(plan, settings=replace(plan.settings, delta=delta))
        statement = self._certify(plan, learned, rows, Split(np.arange(0), np.arange(len(rows))))
        self._certificate = issue(replace(statement, sample_weight=weighted))
        return self._certificate

    def _certify(self, plan: Plan, learned: Learned, rows: Rows, split: Split) -> Certificate:
        voters, (statement, choice, risks) = certify_voters(plan, learned, rows, split)
        self._voters, self._soft, self._exact_ties = voters, learned.soft, plan.settings.exact_ties
        self._weights = choice.weights.copy()
        self._temperature_curve = choice.curve
        self.classes_ = voters.classes
        self.estimators_ = [member.model for member in voters.members]
        self.voter_names_ = voters.names
        self.voter_risks_ = risks
        self.prior_ = np.array(statement.prior)
        self.lam_ = choice.lam
        self.holdout_indices_ = None if plan.out_of_bag else split.certifying
        caveats = table_caveats(voters.steps, rows.X, split.certifying)
        return replace(statement, caveats=tuple(caveats))

    def _predict(self, X: Any, generator: np.random.Generator) -> Labels:
        raise NotImplementedError

    @property
    def weights_(self) -> Floats:
        """The posterior. It is read-only, since the bound is about these very weights."""
        check_is_fitted(self)
        weights = self._weights.copy()
        weights.flags.writeable = False
        return weights

    def _new_rows(self, X: Any) -> Any:
        X = super()._new_rows(X)
        check_batch(self._voters.steps, X)
        return X

    def _weighted(self) -> predicting.Weighted:
        return predicting.Weighted(
            self._voters, self._weights, self._soft, self._exact_ties
        ).without_idle_voters()

    def predict_proba(self, X: Any) -> Floats:
        """The weight of the voters on each class. It is no calibrated probability.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in the form that ``fit`` got.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        X = self._new_rows(X)
        return predicting.tallies(self._weighted(), X, self._workers())

    def predict_votes(self, X: Any) -> Labels:
        """Each voter's label for each row.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in the form that ``fit`` got.

        Returns
        -------
        ndarray of shape (n_samples, n_voters)
            The columns follow ``estimators_``.
        """
        X = self._new_rows(X)
        return self.classes_[predicting.all_votes(self._voters, X, self._workers())]

    def compare_bounds(self) -> dict[str, float]:
        """Each method that holds for the fitted weights, with ``delta`` shared among them.

        They hold together, so you may report the smallest. Each is a little larger than it would
        be alone; the smaller of ``bound_`` and one of these is not proved.

        Returns
        -------
        dict
            The bound, by the name of its method.
        """
        check_is_fitted(self)
        certificate = self.certificate_
        return certificate.prover.compare(certificate.headline)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        models = [model for _, model in self._named_voters()] or [self.estimator]
        for model in models:
            # Tags are read before the parameters are checked, so anything may stand here.
            with suppress(AttributeError, TypeError, ValueError):
                if not model_types.is_skipped(model) and hasattr(model, "__sklearn_tags__"):
                    inner = get_tags(model).input_tags
                    tags.input_tags.sparse &= inner.sparse
                    tags.input_tags.allow_nan &= inner.allow_nan
        return tags
