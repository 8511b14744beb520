"""What the two classifiers share: scikit-learn's side of the path through ``fit``."""

from contextlib import suppress
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sk_pacbayes._certificate import arithmetic
from sk_pacbayes._certificate.certificate import announce
from sk_pacbayes._checks import Floats, refusal
from sk_pacbayes._data.labels import Labels, check_groups, check_labels, check_sample_weight
from sk_pacbayes._data.rows import Rows, as_table, column_names
from sk_pacbayes._data.split import check_cv, check_holdout
from sk_pacbayes._estimators.listed import ListedParams
from sk_pacbayes._estimators.path import Plan, Result, Seeds, follow
from sk_pacbayes._evaluation import predicting
from sk_pacbayes._parallel import Workers
from sk_pacbayes._theory.prior_weights import prior_kind
from sk_pacbayes._theory.settings import settle
from sk_pacbayes._voters import arguments, kinds
from sk_pacbayes._voters.composites import recipe_for
from sk_pacbayes._voters.defaults import default_recipe
from sk_pacbayes._voters.fitting import SEED_LIMIT, copying

_PRIVATE_STATE = ("_voters", "_soft", "_temperature_curve", "_draws")


class CertifiedClassifier(ClassifierMixin, ListedParams):
    """A weighted set of voters that certifies itself in ``fit``."""

    _predictor: ClassVar[str]
    # Ignoring groups that a router holds would make the bound false without a word.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    n_voters: int | None
    prior: Any
    posterior: str
    lam: float | str
    method: str
    voting: str
    delta: float
    holdout: Any
    cv: Any
    n_jobs: int | None
    random_state: Any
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
        self._forget()
        try:
            X = as_table(X)
            validate_data(self, X, skip_check_array=True)
            if names := column_names(X):  # scikit-learn 1.6 misses those of a recent polars
                self.feature_names_in_ = np.array(names, dtype=object)
            n_rows = X.shape[0]
            if sample_weight is not None:
                fit_params["sample_weight"] = check_sample_weight(sample_weight, n_rows)
            rows = Rows(X, check_labels(y, n_rows), check_groups(groups, n_rows), fit_params)
            plan = self._plan(X)
            self._keep(follow(plan, rows), plan.seeds)
            announce(self.certificate_.caveats)  # which raises, if warnings are errors
        except BaseException:
            self._forget()
            raise
        return self

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name in _PRIVATE_STATE or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _workers(self, verbose: Any = 0) -> Workers:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise refusal("n_jobs", self.n_jobs, "None or a whole number other than 0")
        if not isinstance(verbose, Integral) or int(verbose) < 0:
            raise refusal("verbose", verbose, "a whole number of 0 or more")
        return Workers(self.n_jobs, int(verbose))

    def _seeds(self) -> Seeds:
        try:
            source = check_random_state(self.random_state)
        except ValueError:
            allowed = "None, a whole number from 0 to 2**32 - 1, or a numpy.random.RandomState"
            raise refusal("random_state", self.random_state, allowed) from None
        return Seeds(*source.randint(SEED_LIMIT, size=len(Seeds._fields)).tolist())

    def _plan(self, X: Any) -> Plan:
        check_holdout(self.holdout)
        check_cv(self.cv)
        out_of_bag = isinstance(self.holdout, str) and self.holdout == "oob"
        if self.estimator is None:
            single_trees = self._predictor == "vote" or out_of_bag
            recipe = default_recipe(X, self.n_voters, single_trees=single_trees)
        else:
            recipe = recipe_for(copying(self.estimator), self.n_voters, self.get_params(deep=False))
        kind = prior_kind(self.prior, [name for name, _ in recipe.named()] or None)
        settings = settle(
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
            recipe=recipe,
            settings=settings,
            prior=self.prior,
            prior_kind=kind,
            voting=self.voting,
            holdout=self.holdout,
            cv=self.cv,
            seeds=self._seeds(),
            workers=self._workers(self.verbose),
        )

    def _keep(self, result: Result, seeds: Seeds) -> None:
        outcome = result.outcome
        self._voters, self._soft = result.voters, result.soft
        self._temperature_curve = outcome.choice.curve
        self.classes_ = result.voters.classes
        self.estimators_ = [member.model for member in result.voters.members]
        self.voter_names_ = result.voters.names
        self.voter_risks_ = outcome.voter_risks
        self.prior_ = outcome.prior.copy()
        self.weights_ = outcome.choice.weights.copy()
        self.lam_ = outcome.choice.lam
        self.holdout_indices_ = result.holdout_indices
        self.certificate_ = outcome.certificate
        self.bound_ = outcome.certificate.bound

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "bound_")

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_table(X)
        if len(X.shape) == 1 and hasattr(self, "n_features_in_"):
            raise ValueError(
                f"X must have {self.n_features_in_} columns, as in fit, but it has one dimension. "
                "Reshape your data: X.reshape(1, -1) makes a single row."
            )
        names, known = column_names(X), list(getattr(self, "feature_names_in_", ()))
        if names and names == known:
            return X
        validate_data(self, X, skip_check_array=True, reset=False)
        if names and known:
            raise ValueError(
                f"The feature names must be those of fit, in the same order: {known[:10]}; "
                f"got {names[:10]}."
            )
        return X

    def _weighted(self) -> predicting.Weighted:
        return predicting.with_weight(self._voters, self.weights_, self._soft)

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
        return arithmetic.compare(self.certificate_)

    def get_metadata_routing(self) -> Any:
        """What ``fit`` asks a router for: ``groups``, and whatever the voters ask for.

        Returns
        -------
        MetadataRequest
            The requests, with those made by ``set_fit_request``, which take precedence.
        """
        request = super().get_metadata_routing()
        for name in sorted(arguments.requested(self.estimator)):
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        models = [model for _, model in self._named_voters()] or [self.estimator]
        for model in models:
            # Tags are read before the parameters are checked, so anything may stand here.
            with suppress(AttributeError, TypeError, ValueError):
                if not kinds.is_skipped(model) and hasattr(model, "__sklearn_tags__"):
                    inner = get_tags(model).input_tags
                    tags.input_tags.sparse &= inner.sparse
                    tags.input_tags.allow_nan &= inner.allow_nan
        return tags
