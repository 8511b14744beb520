"""The weighted majority vote."""

from typing import Any

from sk_pacbayes._ensemble import predicting
from sk_pacbayes._ensemble.voting_base import CertifiedEnsemble
from sk_pacbayes._utils.labels import Labels


class PACBayesMajorityVote(CertifiedEnsemble):
    """A weighted majority vote with a proved bound on its error rate.

    ``fit`` sets some rows aside, trains the voters on the rest, and certifies the vote on those
    that it set aside. The rows must be independent draws from the source of the new rows. As the
    last step of a pipeline, it has the earlier steps fitted again on the training rows alone.

    Read more in :doc:`/start` and :doc:`/tuning`.

    Parameters
    ----------
    estimator : classifier, list, "tabular", "forest" or None, default=None
        Where the voters come from. "tabular" is four strong models of different kinds. "forest" is
        the 100 trees of a random forest: faster, and less accurate. Both take a data frame as it
        comes. None is "tabular", but "forest" if ``n_voters`` is given or ``holdout="oob"``. An
        ensemble gives its members, a list each of its models, and any other classifier bootstrap
        copies. :doc:`/voters` has the whole rule.
    n_voters : int, default=None
        The number of trees in "forest", or of bootstrap copies (20 if None).
    prior : array-like, dict, "uniform" or prior object, default=None
        Weights by position or by voter name, which need not sum to 1, or an object from
        :mod:`sk_pacbayes.priors`. "uniform" is equal weights. So is None, unless the ensemble has
        weights of its own.
    posterior : {"auto", "c-bound", "tempered", "prior"}, default="auto"
        How the weights are fitted. "auto" minimises the chosen bound, and is "c-bound" under
        "binomial", where the weights come from votes on the training rows. "occam" takes "auto",
        which searches for ballots, or "prior".
    lam : float or "auto", default="auto"
        λ of the "tempered" posterior, which a number selects under ``posterior="auto"``. Each error
        that a voter makes multiplies its weight by ``exp(-lam)``. So at 1 the best voter has nearly
        all the weight, and well below one over the number of rows the prior stays as it is. A
        sensible grid is ``numpy.geomspace(1e-4, 1, 5)``. "auto" minimises the bound, or under
        "binomial" the vote's error on the training votes.
    method : str, default="auto"
        The bound: "binomial", "occam", "c-bound", "chebyshev", "tandem" or "first-order". "auto" is
        "binomial"; "c-bound" out of bag; "first-order" with a private prior. "occam" is the counted
        vote: it gives a few voters whole numbers of ballots, picked on the certifying rows and paid
        for, or keeps the prior if that has the lower bound. It suits voters that are fitted
        already, or many simple ones.
    voting : {"auto", "hard", "soft"}, default="auto"
        Whether voters give a label or probabilities. "auto" is soft under "binomial" and "occam"
        when every voter has probabilities, except for "forest", AdaBoost, a hard
        ``VotingClassifier`` and voters with a decision threshold of their own.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    holdout : float, int, splitter, "oob" or "auto", default="auto"
        The share or count of rows (or groups) that certify, or "oob" to set no row aside. A
        splitter gives the test rows of its first split, or ``TimeSeriesSplit`` of its last. "auto"
        is 30%. With only frozen voters it is all rows, or 70% if weights or a prior must be learned
        from the rest.
    cv : int or splitter, default=3
        Folds of the training rows, where a list of models needs out-of-sample votes on them.
    memory : str, path or joblib.Memory, default=None
        Where fitted voters are cached, so that a search over the other settings does not train
        them again. It needs a fixed ``random_state``.
    n_jobs : int, default=None
        The number of joblib workers. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split and each voter without a seed. Picking a seed by its bound breaks the
        proof.
    verbose : int, default=0
        1 shows the progress of ``fit``.

    Attributes
    ----------
    bound_ : float
        With probability ``1 - delta``, the error rate on new rows is at most this. It pays for a
        search around the classifier, and is 1 if a caveat leaves no proof.
    certificate_ : Certificate
        The statement with its evidence, class bounds and caveats. Most caveats warn when this or
        ``bound_`` is read, and not in ``fit``.
    weights_, prior_ : ndarray of shape (n_voters,)
        The posterior, which is read-only, and the prior. A counted vote's weights are its shares of
        ``certificate_.ballots``.
    lam_ : float or None
        The λ in use, if there is one.
    estimators_ : list
        The fitted voters. Use :meth:`predict_votes` for their labels, since members of an ensemble
        may predict class positions and expect transformed rows.
    voter_names_ : list of str
        Their names, for a prior given as a dict.
    voter_risks_ : ndarray of shape (n_voters,)
        Each voter's mean loss on the certifying rows.
    feature_importances_ : ndarray of shape (n_features,)
        The weighted mean of the voters' own, for each column of ``X``. It is absent if a voter
        with weight has none, or if a step mixes columns.
    holdout_indices_ : ndarray or None
        The positions of the certifying rows in ``X``, or in that of a pipeline around the
        classifier. None out of bag.
    classes_ : ndarray of shape (n_classes,)
        The classes in ``y`` and those that the voters know.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` has text names.

    See Also
    --------
    GibbsClassifier : Draws one voter for each row.
    CertifiedClassifier : Bounds one model of your own, on any metric.
    certify_votes : Weighs and certifies voters that were fitted elsewhere.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = PACBayesMajorityVote(random_state=0).fit(X, y)
    >>> clf.certificate_.empirical_risk < clf.bound_ < 0.15
    True
    """

    # The parameters and their defaults are those of CertifiedEnsemble.__init__.
    _predictor = "vote"

    def predict(self, X: Any) -> Labels:
        """The class with the most weight. A tie goes to the first in ``classes_``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            The rows, in the form that ``fit`` got.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = self._new_rows(X)
        return self._voters.classes[
            predicting.in_chunks(predicting.winners, self._weighted(), X, self._workers())
        ]
