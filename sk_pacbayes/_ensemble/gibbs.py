"""The Gibbs classifier."""

import math
from typing import Any

import numpy as np

from sk_pacbayes import bounds
from sk_pacbayes._base.drawing import DrawingEstimator
from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.sides import Sides
from sk_pacbayes._ensemble import predicting
from sk_pacbayes._ensemble.plan import VotingPlan
from sk_pacbayes._ensemble.training import Learned
from sk_pacbayes._ensemble.voting_base import CertifiedEnsemble
from sk_pacbayes._utils.checks import refusal
from sk_pacbayes._utils.labels import Labels


class GibbsClassifier(CertifiedEnsemble, DrawingEstimator):
    """A classifier that draws one voter for each row, with a proved bound on its error rate.

    ``fit`` sets some rows aside and trains the voters on the rest. The rows set aside then both
    weigh the voters and certify the result. The rows must be independent draws from the source of
    the new rows. Its fitted attributes are those of :class:`PACBayesMajorityVote`.

    Parameters
    ----------
    estimator : classifier, list, "tabular" or None, default=None
        As for :class:`PACBayesMajorityVote`, but None is five random forests of 20 trees, or out
        of bag one forest's 100 trees.
    n_voters, prior, delta, holdout, cv, memory, n_jobs, random_state, verbose
        As for :class:`PACBayesMajorityVote`.
    posterior : {"tempered", "bayes", "conditioned", "prior"}, default="tempered"
        How the weights are fitted: tempered on the error rate, tempered on the log loss, the prior
        on the voters within ``radius`` of the best, or the prior itself.
    lam : float or "auto", default="auto"
        λ, of the posterior and of any bound that has one. "auto" minimises the bound, and pays for
        the choice where the bound asks it. For "bayes" it is 1.
    radius : float or "auto", default="auto"
        For "conditioned". "auto" minimises the bound.
    method : str, default="auto"
        The bound: "kl", "mcallester", "catoni", "hoeffding", "occam" or "localized". "auto" is
        "catoni" for a tempered posterior with ``lam="auto"`` and no private prior, and else "kl".
    voting : {"hard", "soft"}, default="hard"
        Whether the drawn voter gives its label, or a label drawn from its probabilities.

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
        self.estimator = estimator
        self.n_voters = n_voters
        self.prior = prior
        self.posterior = posterior
        self.lam = lam
        self.radius = radius
        self.method = method
        self.voting = voting
        self.delta = delta
        self.holdout = holdout
        self.cv = cv
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _certify(self, plan: VotingPlan, learned: Learned, sides: Sides) -> Measured:
        self._start_drawing(plan)
        return super()._certify(plan, learned, sides)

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
        generator = self._generator_for(X)
        drawn = predicting.draws(self._weighted(), X, generator, self._workers())
        return self._voters.classes[drawn]

    def oracle_bound(self, reference: Any) -> float:
        """Bound this classifier's true error rate by the observed error of any reference.

        It shows how close the tempered posterior comes to any other choice of weights. It holds
        with probability ``1 - delta`` for all references at once, as a statement apart from
        ``bound_``, and pays for a λ that was tuned.

        Parameters
        ----------
        reference : array-like of shape (n_voters,), int or str
            Weights, a voter's position, or its name.

        Returns
        -------
        float
            The bound. See :func:`sk_pacbayes.bounds.oracle_bound`.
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
        # For a λ tuned freely, McAllester's bound gives the same form at the price 2√n.
        price = certificate.n_candidates * (posterior.n_lams or 2 * math.sqrt(n))
        risks = np.array(certificate.headline.evidence.voter_risks)
        bound = bounds.oracle_bound(
            risks,
            reference,
            n,
            lam=posterior.lam,
            prior=posterior.prior,
            delta=certificate.delta / price,
        )
        if certificate.headline.uncopied is not None:
            # The inequality is about all certifying rows, which copies may have flattered.
            return max(bound, certificate.bound)
        return bound
