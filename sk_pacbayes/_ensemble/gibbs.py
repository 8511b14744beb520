"""The Gibbs classifier."""

import math
from typing import Any

import numpy as np

from sk_pacbayes import bounds
from sk_pacbayes._base.drawing import DrawingEstimator
from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.split_data import SplitData
from sk_pacbayes._ensemble import predicting
from sk_pacbayes._ensemble.training import Learned
from sk_pacbayes._ensemble.voting_base import CertifiedEnsemble
from sk_pacbayes._ensemble.voting_plan import VotingPlan
from sk_pacbayes._utils.checks import refusal
from sk_pacbayes._utils.labels import Labels


class GibbsClassifier(CertifiedEnsemble, DrawingEstimator):
    """A classifier that draws one voter for each row, with a proved bound on its error rate.

    ``fit`` sets some rows aside and trains the voters on the rest. The rows set aside then both
    weigh the voters and certify the result. The rows must be independent draws from the source of
    the new rows. As the last step of a pipeline, it has the earlier steps fitted again on the
    training rows alone.

    With the defaults, all the weight goes to the voter with the fewest errors on the rows set
    aside. Only voters that tie with it share the weight. To spread it, give ``lam`` a number.

    Read more in :doc:`/choosing`.

    Parameters
    ----------
    estimator : classifier, list, "tabular", "forest" or None, default=None
        Where the voters come from. "tabular" is four strong models of different kinds. "forest" is
        five random forests of 20 trees, or out of bag one forest's 100 trees. Both take a data
        frame as it comes. None is "tabular", but "forest" if ``n_voters`` is given or
        ``holdout="oob"``. An ensemble gives its members, a list each of its models, and any other
        classifier bootstrap copies. :doc:`/voters` has the whole rule.
    n_voters : int, default=None
        The number of voters in "forest", or of bootstrap copies (20 if None).
    prior : array-like, dict, "uniform" or prior object, default=None
        Weights by position or by voter name, which need not sum to 1, or an object from
        :mod:`sk_pacbayes.priors`. "uniform" is equal weights. So is None, unless the ensemble has
        weights of its own.
    posterior : {"tempered", "bayes", "conditioned", "prior"}, default="tempered"
        How the weights are fitted: tempered on the error rate, tempered on the log loss, the prior
        on the voters within ``radius`` of the best, or the prior itself.
    lam : float or "auto", default="auto"
        λ, of the posterior and of any bound that has one. Each error that a voter makes on the
        certifying rows multiplies its weight by ``exp(-lam)``. So at 1 the best voter has nearly
        all the weight, and well below one over the number of rows the prior stays as it is. A
        sensible grid is ``numpy.geomspace(1e-3, 10, 5)``. "auto" minimises the bound, and pays for
        the choice where the bound asks it. For "bayes", "auto" is 1.
    radius : float or "auto", default="auto"
        For "conditioned". "auto" minimises the bound.
    method : str, default="auto"
        The bound: "kl", "mcallester", "catoni", "hoeffding", "occam" or "localized". "auto" is
        "occam" for up to 50 voters. For more, or for those of a search, it is "catoni" for a
        tempered posterior with ``lam="auto"``, and else "kl". With a private prior it is "kl".
    voting : {"hard", "soft"}, default="hard"
        Whether the drawn voter gives its label, or a label drawn from its probabilities.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    holdout : float, int, splitter, "oob" or "auto", default="auto"
        The share or count of rows (or groups) that certify, or "oob" to set no row aside. A
        splitter gives the test rows of its first split, or ``TimeSeriesSplit`` of its last. "auto"
        is 30%. With only frozen voters it is all rows, or 70% if a prior must be learned from the
        rest.
    cv : int or splitter, default=3
        Folds of the training rows, where a :class:`~sk_pacbayes.priors.LearnedPrior` on a list of
        models needs out-of-sample votes on them.
    memory : str, path or joblib.Memory, default=None
        Where fitted voters are cached, so that a search over the other settings does not train them
        again. It needs a fixed ``random_state``.
    n_jobs : int, default=None
        The number of joblib workers. It changes no result.
    random_state : int, RandomState or None, default=None
        Seeds the split, each voter without a seed, and the draws of ``predict``. Picking a seed by
        its bound breaks the proof.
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
        The posterior, which is each voter's chance to be drawn and is read-only, and the prior.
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
        The weighted mean of the voters' own, for each column of ``X``. It is absent if a voter with
        weight has none, or if a step mixes columns.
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
    PACBayesMajorityVote : Lets all voters vote, and always gives a row the same label.
    LinearGibbsClassifier : Draws a linear model from a Gaussian.
    certify_losses : The same bounds on any table of losses.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> clf = GibbsClassifier(random_state=0).fit(X, y)
    >>> clf.certificate_.empirical_risk < clf.bound_ < 0.2
    True
    """

    _predictor = "gibbs"

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_voters: int | None = None,
        prior: Any = None,
        posterior: str = "tempered",
        lam: float | str = "auto",
        radius: float | str = "auto",
        method: str = "auto",
        voting: str = "hard",
        delta: float = 0.05,
        holdout: Any = "auto",
        cv: Any = 3,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimator,
            n_voters=n_voters,
            prior=prior,
            posterior=posterior,
            lam=lam,
            method=method,
            voting=voting,
            delta=delta,
            holdout=holdout,
            cv=cv,
            memory=memory,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.radius = radius

    def _certify(self, plan: VotingPlan, learned: Learned, data: SplitData) -> Measured:
        self._start_drawing(plan)
        return super()._certify(plan, learned, data)

    def predict(self, X: Any) -> Labels:
        """Draw a voter for each row, independently, and give its label.

        Each call draws afresh, so the same row may get another label. A script with an integer
        ``random_state`` repeats, so such a model must not be loaded anew for each request.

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
        uniform = np.zeros((X.shape[0], 2))
        # Seeding the draws reads every cell, which is wasted where there is nothing to draw.
        if self._soft or np.count_nonzero(self._weights) > 1:
            uniform = self._generator_for(X).random((X.shape[0], 2))
        drawn = predicting.in_chunks(
            predicting.draws, self._weighted(), X, self._workers(), uniform
        )
        return self._voters.classes[drawn]

    def oracle_bound(self, reference: Any) -> float:
        """Bound this classifier's true error rate by the observed error of any reference.

        It shows how close the tempered posterior comes to any other choice of weights. It holds
        with probability ``1 - delta`` for all references at once, as a statement apart from
        ``bound_``, and pays for a λ that was tuned.

        It needs a small λ, as ``method="catoni"`` picks. "occam" picks a huge one, and then this
        bound is 1.

        Parameters
        ----------
        reference : array-like of shape (n_voters,), int or str
            Weights, a voter's position, or its name.

        Returns
        -------
        float
            The bound of :func:`sk_pacbayes.bounds.oracle_bound`, or 1 if a caveat leaves no proof.
        """
        certificate = self.certificate_
        posterior: Any = certificate.posterior
        n = certificate.n
        if posterior.weighting != "tempered" or posterior.lam is None:
            raise refusal("posterior", posterior.weighting, "'tempered' for oracle_bound")
        if posterior.epsilon is not None:
            raise ValueError("oracle_bound has no proof with prior=PrivatePrior(...).")
        if isinstance(reference, str):
            if reference not in self.voter_names_:
                allowed = f"weights, a position or a name such as {self.voter_names_[:10]}"
                raise refusal("reference", reference, allowed)
            reference = self.voter_names_.index(reference)
        if not (n and certificate.proved):
            return 1.0
        # For a λ tuned freely, McAllester's bound gives the same form with δ divided by 2√n.
        divisor = certificate.n_candidates * (posterior.n_lams or 2 * math.sqrt(n))
        risks = np.array(certificate.headline.evidence.voter_risks)
        bound = bounds.oracle_bound(
            risks,
            reference,
            n,
            lam=posterior.lam,
            prior=posterior.prior,
            delta=certificate.delta / divisor,
        )
        if certificate.headline.uncopied is not None:
            # The inequality is about all certifying rows, which copies may have flattered.
            return max(bound, certificate.bound)
        return bound
