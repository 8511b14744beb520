"""The Gibbs classifier over linear models."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base.drawing import DrawingEstimator
from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.plan import seeds_from, workers_for
from sk_pacbayes._base.split_data import SplitData
from sk_pacbayes._certificate.methods import methods_for
from sk_pacbayes._diagnostics.label_mismatch import class_caveats
from sk_pacbayes._linear.certify_linear import LinearPlan, certify_linear
from sk_pacbayes._linear.logistic_prior import Prior, learned_prior, zero_prior
from sk_pacbayes._linear.numeric_input import as_numbers
from sk_pacbayes._utils.checks import Floats, check_choice
from sk_pacbayes._utils.labels import Labels, positions, union
from sk_pacbayes._utils.rows import Rows


class LinearGibbsClassifier(ClassifierMixin, DrawingEstimator):
    """A classifier that draws a linear model for each row, with a proved bound on its error rate.

    The models come from a Gaussian. ``fit`` standardises the columns on the training rows, and
    centres the prior on a logistic regression of them. The other rows then move the Gaussian to
    where the bound is least, and certify it. The rows must be independent draws from the source of
    the new rows. As the last step of a pipeline, it has the earlier steps fitted again on the
    training rows alone.

    Read more in :doc:`/choosing`.

    Parameters
    ----------
    method : {"auto", "kl", "mcallester", "catoni", "hoeffding"}, default="auto"
        The bound that is minimised and stated. "auto" is "catoni". The choice of σ, and of λ where
        the bound has one, is paid for.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    holdout : "auto", float, int or splitter, default="auto"
        The share or count of rows (or groups) that certify. A splitter gives the test rows of its
        first split, or ``TimeSeriesSplit`` of its last. "auto" is 60%. With 1.0 every row both
        trains and certifies. The prior is then centred on 0, the columns are used as they are, and
        the classes of ``y`` are taken as known beforehand.
    n_jobs : int, default=None
        The number of threads that try values of σ and evaluate rows. None is 1, unless joblib is
        configured otherwise, and -1 is all cores. The result does not depend on it.
    random_state : int, RandomState instance or None, default=None
        It seeds the split and the draws of ``predict``. Fix it before looking at any bound.

    Attributes
    ----------
    bound_ : float
        With probability ``1 - delta``, the error rate on new rows is at most this. It pays for a
        search around the classifier, and is 1 if a caveat leaves no proof.
    certificate_ : Certificate
        The statement with its evidence, class bounds and caveats. Most caveats warn when this or
        ``bound_`` is read, and not in ``fit``.
    coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
        The Gaussian's mean, in the units of ``X``. A column that is constant on the training rows
        is not read, and has 0. It is read-only, like ``intercept_``, since the bound is about this
        very mean.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The mean's intercepts. A class that had no training rows is never predicted, and its
        intercept is infinitely unfavourable.
    sigma_ : float
        The standard deviation of each weight on the standardised columns.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    holdout_indices_ : ndarray of int
        The positions of the certifying rows in ``X``, or in that of a pipeline around the
        classifier.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` was a frame whose names are all text.

    See Also
    --------
    GibbsClassifier : Draws one of a finite list of voters for each row.
    CertifiedClassifier : Bounds one fixed model, such as a logistic regression.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = LinearGibbsClassifier(random_state=0).fit(X, y)
    >>> clf.certificate_.empirical_risk < clf.bound_ < 0.15
    True
    >>> clf.coef_.shape
    (1, 30)
    """

    # More rows certify than for a fixed model, since here they also move the posterior.
    _share = 0.6
    _private_state = (*DrawingEstimator._private_state, "_gaussian", "_draws")

    def __init__(
        self,
        *,
        method: str = "auto",
        delta: float = 0.05,
        holdout: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.delta = delta
        self.holdout = holdout
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Learn the prior on the training rows, and the posterior and its bound on the others.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows: numbers, none of them missing. Sparse rows are not made dense.
        y : array-like of shape (n_samples,)
            The labels.
        groups : array-like of shape (n_samples,), default=None
            The patient, customer or other unit of each row. Whole groups are set aside, and the
            bound is on a random row of a new group.

        Returns
        -------
        self : object
            The fitted classifier. After a ``fit`` that fails, it is unfitted.
        """
        return self._fit(X, y, None, groups, None, {})

    def _plan(self, X: Any, delta: Any, holdout: Any) -> LinearPlan:
        method = check_choice("method", self.method, ("auto", *methods_for("gaussian")))
        plan = LinearPlan(
            method="catoni" if method == "auto" else method,
            delta=delta,
            holdout=holdout,
            seeds=seeds_from(self.random_state),
            workers=workers_for(self.n_jobs),
            share=self._share,
            # Without training rows, the classes are taken as known beforehand. A share below 1 must
            # not come to that by rounding.
            trains=isinstance(holdout, str) or (isinstance(holdout, Real) and float(holdout) < 1),
        )
        plan.check_rows_are_set_aside()
        return plan

    def _train(self, plan: LinearPlan, training: Rows, labels: Labels) -> Prior | None:
        if not len(training):
            return None
        return learned_prior(as_numbers(training.X), training.y, training.groups)

    def _certify(self, plan: LinearPlan, prior: Prior | None, data: SplitData) -> Measured:
        X = as_numbers(data.certifying.table())
        assumption = ""
        if prior is None:
            assumption = " (of classes that are taken as known beforehand)"
            prior = zero_prior(X.shape[1], data.labels)
        classes = union(data.labels, prior.classes, "the training rows")
        self._gaussian, (draft, on_part) = certify_linear(plan, prior, X, data.certifying, classes)
        self._start_drawing(plan)
        self.classes_ = classes.copy()
        self.sigma_ = self._gaussian.sigma
        caveats = class_caveats(data.labelled.y, prior.classes)
        return Measured(
            replace(draft, model=draft.model + assumption, caveats=tuple(caveats)), on_part
        )

    @property
    def coef_(self) -> Floats:
        return self._coef_and_intercept()[0]

    @property
    def intercept_(self) -> Floats:
        return self._coef_and_intercept()[1]

    def _coef_and_intercept(self) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        arrays = self._gaussian.coef_and_intercept(self.n_features_in_, self.classes_)
        for array in arrays:
            array.flags.writeable = False
        return arrays

    def predict(self, X: Any) -> Labels:
        """Draw a linear model for each row, independently, and give its label.

        Each call draws afresh, so the same row may get another label. A script with an integer
        ``random_state`` repeats, so such a model must not be loaded anew for each request.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = as_numbers(self._new_rows(X))
        return self._gaussian.draw(X, self._generator_for(X), self._workers())

    def predict_proba(self, X: Any) -> Floats:
        """The chance that ``predict`` gives each label. It is no calibrated probability.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        X = as_numbers(self._new_rows(X))
        learned = positions(self._gaussian.classes, self.classes_)
        chances = np.zeros((X.shape[0], self.classes_.size))
        chances[:, learned] = self._gaussian.chances(X, self._workers())
        return chances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
