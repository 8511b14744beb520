"""The base class of ``PACBayesMajorityVote`` and ``GibbsClassifier``."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._base.estimator import CertifiedEstimator, Measured
from sk_pacbayes._base.plan import SHARE_IF_FROZEN, seeds_from, workers_for
from sk_pacbayes._base.split_data import SplitData
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._diagnostics.label_mismatch import class_caveats
from sk_pacbayes._ensemble import predicting
from sk_pacbayes._ensemble.certifying import EnsemblePredictor, certify_ensemble, measured_again
from sk_pacbayes._ensemble.importances import feature_importances
from sk_pacbayes._ensemble.measuring import Sample
from sk_pacbayes._ensemble.tallies import unseen_rows
from sk_pacbayes._ensemble.training import Learned, learn
from sk_pacbayes._ensemble.voters.built_in import Tabular, built_in_recipe
from sk_pacbayes._ensemble.voters.composites import recipe_for
from sk_pacbayes._ensemble.voters.ensemble_members import describe_voters, position_caveats
from sk_pacbayes._ensemble.voting_plan import VotingPlan, unused_parameter_warnings
from sk_pacbayes._ensemble.weights.prior import prior_kind
from sk_pacbayes._ensemble.weights.settings import resolve_settings
from sk_pacbayes._tabular.column_caveats import check_batch, table_caveats
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, Ints, warn_caller
from sk_pacbayes._utils.cloning import isolated
from sk_pacbayes._utils.labels import Labels, union
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import check_cv


class CertifiedEnsemble(ClassifierMixin, CertifiedEstimator):
    """A weighted set of voters that certifies itself in ``fit``."""

    _predictor: ClassVar[str]  # how the voters are combined: "vote" or "gibbs"
    _private_state = (
        *CertifiedEstimator._private_state,
        *("_voters", "_soft", "_weights", "_exact_ties"),
        *("_temperature_curve", "_draws"),
    )

    # These defaults are the vote's. GibbsClassifier has its own, and one more parameter.
    def __init__(
        self,
        estimator: Any = None,
        *,
        n_voters: int | None = None,
        prior: Any = None,
        posterior: str = "auto",
        lam: float | str = "auto",
        method: str = "auto",
        voting: str = "auto",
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
        self.method = method
        self.voting = voting
        self.delta = delta
        self.holdout = holdout
        self.cv = cv
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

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
        if "by" in fit_params:
            raise TypeError(
                f"{type(self).__name__}.fit takes no by. For subgroups and metrics, use "
                "CertifiedClassifier(PACBayesMajorityVote(), metrics=[...]).fit(X, y, by=...)."
            )
        return self._fit(X, y, sample_weight, groups, None, fit_params)

    def _plan(self, X: Any, delta: Any, holdout: Any) -> VotingPlan:
        check_cv(self.cv)
        out_of_bag = isinstance(holdout, str) and holdout == "oob"
        if self.estimator is None or isinstance(self.estimator, str):
            recipe = built_in_recipe(
                self.estimator, X, self.n_voters, self._predictor, out_of_bag=out_of_bag
            )
        else:
            recipe = recipe_for(
                isolated(self.estimator), self.n_voters, self.get_params(deep=False)
            )
        names = [name for name, _ in recipe.named_voters()]
        kind = prior_kind(self.prior, names or None)
        settings = resolve_settings(
            self._predictor,
            method=self.method,
            delta=delta,
            prior=kind,
            posterior=self.posterior,
            lam=self.lam,
            radius=getattr(self, "radius", "auto"),
            voting=self.voting,
            out_of_bag=out_of_bag,
            n_voters=len(names) or None,
        )
        plan = VotingPlan(
            delta=settings.delta,
            holdout=holdout,
            seeds=seeds_from(self.random_state),
            workers=workers_for(self.n_jobs, self.verbose),
            recipe=recipe,
            settings=replace(settings, prunes=isinstance(recipe, Tabular)),
            prior=self.prior,
            prior_kind=kind,
            voting=self.voting,
            cv=self.cv,
            memory=self.memory,
        )
        if recipe.trains:
            return plan
        # The voters are fitted already. Some rows are kept from certifying only if the weights or
        # the prior must be learned from them.
        if len(names) > 1 and plan.needs_training_votes:
            return replace(plan, share_if_frozen=SHARE_IF_FROZEN)
        return replace(plan, share_if_frozen=1.0, trains=False)

    def _train(self, plan: VotingPlan, training: Rows, labels: Labels) -> Learned:
        plan.check(training)
        learned = learn(plan, training, labels)
        for remark in unused_parameter_warnings(self.get_params(deep=False), plan, learned.trained):
            warn_caller(remark, UserWarning)
        return learned

    def _certify(self, plan: VotingPlan, learned: Learned, data: SplitData) -> Measured:
        trained = learned.trained
        known = trained.voters.classes
        classes = union(data.labels, known, "the voters")
        voters = trained.voters.after(trained.steps).with_classes(classes)
        predictor = EnsemblePredictor(
            voters,
            plan.settings,
            learned.prior,
            describe_voters(voters),
            voters.names,
            learned.soft,
            learned.choice,
            epsilon=float(plan.prior.epsilon) if plan.prior_kind == "private" else None,
            seed=plan.seeds.prior,
            known=known,
        )
        certifying = data.certifying
        sample = Sample.of(certifying, classes)
        if plan.out_of_bag:
            n_rows = len(data.training)
            # A voter without a sample of its own counts as having seen every row.
            seen = trained.samples() if trained.samples else [np.arange(n_rows)] * len(voters)
            sample = replace(sample, unseen=unseen_rows(seen, len(voters), sample.rows, n_rows))
        draft, choice, risks = certify_ensemble(predictor, sample, plan.workers)

        self._voters = voters
        self._soft = learned.soft
        self._exact_ties = plan.settings.exact_ties
        self._weights = choice.weights.copy()
        self._temperature_curve = choice.curve
        self.classes_ = classes.copy()
        self.estimators_ = [member.model for member in voters.members]
        self.voter_names_ = voters.names
        self.voter_risks_ = risks
        self.prior_ = np.array(draft.prior)
        self.lam_ = choice.lam

        def on_part(chosen: Ints) -> Certificate:
            part = Sample.of(certifying.part(chosen), classes)
            return measured_again(draft, predictor, part, plan.workers)

        caveats = (
            *class_caveats(data.labelled.y, known),
            *position_caveats(voters, data.labels, certifying),
            *table_caveats(voters.steps, certifying.X, certifying.positions),
        )
        return Measured(replace(draft, caveats=caveats), on_part)

    @property
    def weights_(self) -> Floats:
        """The posterior. It is read-only, since the bound is about these very weights."""
        check_is_fitted(self)
        weights = self._weights.copy()
        weights.flags.writeable = False
        return weights

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        weighted = self._weighted()
        return feature_importances(weighted.voters, weighted.weights, self.n_features_in_)

    def _new_rows(self, X: Any) -> Any:
        X = super()._new_rows(X)
        check_batch(self._voters.steps, X)
        return X

    def _weighted(self) -> predicting.Weighted:
        """The voters that have any weight. The others need not be run."""
        used = np.flatnonzero(self._weights)
        return predicting.Weighted(
            self._voters.only(used), self._weights[used], self._soft, self._exact_ties
        )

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
        return predicting.in_chunks(predicting.tallies, self._weighted(), X, self._workers())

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
        everyone = predicting.Weighted(self._voters, self._weights)
        return self._voters.classes[
            predicting.in_chunks(predicting.all_votes, everyone, X, self._workers())
        ]

    def compare_bounds(self) -> dict[str, float]:
        """Each method that holds for the fitted weights, with ``delta`` shared among them.

        They hold together, so you may report the smallest. Each is a little larger than it would
        be alone; the smaller of ``bound_`` and one of these is not proved.

        Returns
        -------
        dict
            The bound, by the name of its method. Each is 1 if a caveat leaves no proof.
        """
        certificate = self.certificate_
        return certificate.prover.compare(certificate.headline)

    def _named_voters(self) -> list[tuple[str, Any]]:
        is_listed = isinstance(self.estimator, list | tuple)
        return model_types.named_models(self.estimator) if is_listed else []

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters. With ``deep``, those of each listed voter too, by its name."""
        params = super().get_params(deep=deep)
        if not deep:
            return params
        listed = {}
        for name, model in self._named_voters():
            listed[name] = model
            inner = model_types.nested_params(model)
            listed |= {f"{name}__{key}": value for key, value in inner.items()}
        return listed | params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A listed voter takes ``name__param``, and ``name`` replaces it."""
        if "estimator" in params:
            self.estimator = params.pop("estimator")
        nested = [key for key in params if key.startswith("estimator__")]
        if nested and isinstance(self.estimator, str | None):
            raise ValueError(
                f"{nested[0]} cannot be set, since estimator={self.estimator!r} stands for "
                "built-in voters, which have no parameters. To tune a model, pass it as "
                "estimator, such as RandomForestClassifier()."
            )
        named = self._named_voters()
        if named:
            params = {key.removeprefix("estimator__"): value for key, value in params.items()}
        # If a voter is named like one of our own parameters, the name means that parameter.
        replaced = {name for name, _ in named} & (set(params) - set(self.get_params(deep=False)))
        if replaced:
            # A new list, so that the caller's is left as it was. Its names are fixed from here on.
            self.estimator = [
                (name, params.pop(name) if name in replaced else model) for name, model in named
            ]
        super().set_params(**params)
        return self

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
