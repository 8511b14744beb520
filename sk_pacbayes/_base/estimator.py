"""The one ``fit`` of every certified estimator, classifier or regressor."""

from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base import arguments
from sk_pacbayes._base.fitting import SEED_LIMIT
from sk_pacbayes._certificate.caveats import announce, as_caveats
from sk_pacbayes._certificate.certificate import Certificate, amended
from sk_pacbayes._diagnostics.checks import input_caveats
from sk_pacbayes._diagnostics.surroundings import Surroundings, surroundings_of, warned_on_reading
from sk_pacbayes._migrate.pickles import upgraded_estimator
from sk_pacbayes._utils.checks import refusal
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.columns import check_columns, record_columns
from sk_pacbayes._utils.labels import Labels, check_groups, check_labels, check_sample_weight
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows, as_table


class Seeds(NamedTuple):
    """One seed for each use, so that changing a method moves neither the split nor the models."""

    split: int
    models: int
    folds: int
    prior: int
    draws: int


class CertifiedEstimator(BaseEstimator):
    """An estimator that certifies itself in ``fit``."""

    # Lower layers know our estimators by this: "voters" for the two classifiers, else "whole".
    _certifies: ClassVar[str]
    # Ignoring groups that a router holds would make the bound false without a word.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _private_state: ClassVar[tuple[str, ...]] = ("_certificate", "_column_labels", "_steps_before")

    estimator: Any
    delta: float
    holdout: Any
    n_jobs: int | None
    random_state: Any

    def _fit_and_certify(
        self, rows: Rows, by: Any, surroundings: Surroundings
    ) -> Certificate | None:
        """Set the fitted attributes. None leaves the certificate to a wrapper."""
        raise NotImplementedError

    def _check_target(self, y: Any, n_rows: int) -> Labels:
        return check_labels(y, n_rows)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, by: Any, params: dict[str, Any]
    ) -> Self:
        self._forget()
        try:
            table = as_table(X)
            record_columns(self, table)
            n_rows = table.shape[0]
            if sample_weight is not None:
                params["sample_weight"] = check_sample_weight(sample_weight, n_rows)
            rows = Rows(table, self._check_target(y, n_rows), check_groups(groups, n_rows), params)
            caveats = input_caveats(X=X, y=y, groups=groups, by=by, sample_weight=sample_weight)
            surroundings = surroundings_of(self, grouped=groups is not None)
            self._steps_before = surroundings.steps
            certificate = self._fit_and_certify(rows, by, surroundings)
            if certificate is not None:
                caveats = [*(caveats or surroundings.input_caveats), *surroundings.caveats]
                self._certificate = amended(certificate, caveats)
                found = as_caveats(self._certificate.caveats)
                # This raises if warnings are errors.
                announce(caveat for caveat in found if not surroundings.keeps_quiet(caveat))
        except BaseException:
            self._forget()
            raise
        return self

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name in self._private_state or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def __sklearn_clone__(self) -> Self:
        twin: Any = object.__new__(type(self))
        vars(twin).update(vars(self), estimator=cloneable(self.estimator))
        return BaseEstimator.__sklearn_clone__(twin)

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = list(signature(type(self)).parameters)
        super().__setstate__(upgraded_estimator(state, parameters))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_certificate")

    @property
    def certificate_(self) -> Certificate:
        """The statement, with its evidence and caveats."""
        check_is_fitted(self)
        announce(warned_on_reading(self._certificate.caveats))
        return self._certificate

    @property
    def bound_(self) -> float:
        """The certificate's ``bound``."""
        return self.certificate_.bound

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

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_table(X)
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
        for name in sorted(arguments.requested(self.estimator)):
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=True)
        return request
