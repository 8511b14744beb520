"""Any classifier or regressor, certified whole."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from sk_pacbayes._holdout.wrapper_base import CertifiedWrapper
from sk_pacbayes._utils.checks import Floats


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class WrappedClassifier(ClassifierMixin, CertifiedWrapper):
    """A wrapper whose scores are its model's own."""

    @_model_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """The model's own ``predict_proba``."""
        X = self._new_rows(X)
        return self._model.call("predict_proba", X)

    @_model_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Floats:
        """The model's own ``predict_log_proba``."""
        X = self._new_rows(X)
        return self._model.call("predict_log_proba", X)

    @_model_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """The model's own ``decision_function``."""
        X = self._new_rows(X)
        return self._model.call("decision_function", X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            inner = get_tags(self.estimator).classifier_tags
            tags.classifier_tags.multi_class = inner is None or inner.multi_class
        return tags


class CertifiedClassifier(WrappedClassifier):
    """Any classifier, pipeline or search, with proved bounds on its error rate and other metrics.

    ``fit`` sets some rows aside, fits a clone of ``estimator`` once on the rest, and certifies it
    on those that it set aside. Preprocessing and tuning inside ``estimator`` see training rows
    only, so they cost nothing. The rows must be independent draws from the source of the new rows.
    As the last step of a pipeline, it has the earlier steps fitted again on the training rows
    alone.

    If ``estimator`` ends in :class:`PACBayesMajorityVote` or one of the Gibbs classifiers, that
    trains on all training rows and is certified on the wrapper's rows, at the wrapper's ``delta``.
    ``metrics`` and ``by`` then need a vote with ``method="binomial"`` or ``"occam"``.

    Read more in :doc:`/start` and :doc:`/report`.

    Parameters
    ----------
    estimator : classifier
        A model, a pipeline or any search. One in a ``FrozenEstimator`` must have been fitted on
        other rows.
    metrics : list of Metric, default=None
        What to bound beside the error rate, from :mod:`sk_pacbayes.metrics`. They hold together.
    prevalence : dict, default=None
        Each class's share of new rows, such as ``{"sick": 0.03}``. One class may be left out. The
        rows may then have been sampled by class, and every figure is about these shares. A
        stratified ``holdout`` has a proof only with this. It cannot be used with ``groups``.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    holdout : float, int, splitter or "auto", default="auto"
        The share or count of rows (or groups) that certify. A splitter gives the test rows of its
        first split, or ``TimeSeriesSplit`` of its last. "auto" is 30%, all rows for a frozen model,
        and 60% for one that ends in :class:`LinearGibbsClassifier`. Frozen voters keep the share
        that they would have without the wrapper.
    n_jobs : int, default=None
        The number of joblib workers that predict the certifying rows. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split and each part of ``estimator`` without a seed. Picking a seed by its bound
        breaks the proof.

    Attributes
    ----------
    estimator_ : classifier
        The plain fitted model, for ``best_params_`` or SHAP. It was fitted with category lists of
        the training rows alone, which ``predict`` restores and a direct call does not.
    bound_ : float
        With probability ``1 - delta``, the error rate on new rows is at most this. It pays for a
        search around the classifier, and is 1 if a caveat leaves no proof.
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
    certify : The same bounds for a model that is fitted already.
    CertifiedThresholdClassifier : Also finds a threshold that meets a target.
    CertifiedRegressor : The same for a regressor.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_pacbayes.metrics import Recall
    >>> clf = CertifiedClassifier(GaussianNB(), metrics=[Recall(0)], random_state=0)
    >>> claim = clf.fit(*load_breast_cancer(return_X_y=True)).certificate_.claim(Recall(0))
    >>> 0.75 < claim.bound < claim.observed
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        metrics: Any = None,
        prevalence: Any = None,
        delta: float = 0.05,
        holdout: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.metrics = metrics
        self.prevalence = prevalence
        self.delta = delta
        self.holdout = holdout
        self.n_jobs = n_jobs
        self.random_state = random_state


class CertifiedRegressor(RegressorMixin, CertifiedWrapper):
    """Any regressor, pipeline or search, with proved bounds on its errors.

    ``fit`` sets some rows aside, fits a clone of ``estimator`` once on the rest, and certifies it
    on those that it set aside. The rows must be independent draws from the source of the new rows.
    As the last step of a pipeline, it has the earlier steps fitted again on the training rows
    alone. By default it proves that 90% of predictions are off by at most ``bound_``.

    Read more in :doc:`/start` and :doc:`/metrics`.

    Parameters
    ----------
    estimator : regressor
        A model with one output, a pipeline or any search. One in a ``FrozenEstimator`` must have
        been fitted on other rows.
    metrics : list of Metric, default=None
        What to bound. They hold together. None is ``[ErrorQuantile(0.9)]``.
    delta : float, default=0.05
        The chance that a statement is allowed to fail.
    holdout : float, int, splitter or "auto", default="auto"
        The share or count of rows (or groups) that certify. A splitter gives the test rows of its
        first split, or ``TimeSeriesSplit`` of its last. "auto" is 30%, or all rows for a frozen
        model.
    n_jobs : int, default=None
        The number of joblib workers that predict the certifying rows. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split and each part of ``estimator`` without a seed. Picking a seed by its bound
        breaks the proof.

    Attributes
    ----------
    bound_ : float
        The bound on the first metric, in its own units and direction. If a caveat leaves no proof,
        it is the value that needs no evidence: infinity for a quantile.
    estimator_ : regressor
        The plain fitted model, for ``best_params_`` or SHAP. It was fitted with category lists of
        the training rows alone, which ``predict`` restores and a direct call does not.
    certificate_ : Certificate
        Every claim, with its evidence and caveats. Most caveats warn when this or a bound is read,
        and not in ``fit``.
    holdout_indices_ : ndarray
        The positions of the certifying rows in ``X``, or in that of a pipeline around the
        estimator.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` has text names.

    See Also
    --------
    certify : The same bounds for a model that is fitted already.
    CertifiedClassifier : The same for a classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> reg = CertifiedRegressor(Ridge(), random_state=0).fit(*load_diabetes(return_X_y=True))
    >>> 80 < reg.bound_ < 130
    True
    """

    _task = "regression"

    def __init__(
        self,
        estimator: Any,
        *,
        metrics: Any = None,
        delta: float = 0.05,
        holdout: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.metrics = metrics
        self.delta = delta
        self.holdout = holdout
        self.n_jobs = n_jobs
        self.random_state = random_state
