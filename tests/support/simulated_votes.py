"""Worlds whose true error rates are exact sums, and runs of the whole of ``fit`` in them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, product
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from sk_pacbayes import CertificateWarning, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._certificate.methods import methods_for
from sk_pacbayes._certificate.validity import Combination, valid_combinations
from sk_pacbayes.priors import LearnedPrior, PrivatePrior

DELTA = 0.05
# A full run judges several hundred counts, and none should be flagged by chance.
SIGNIFICANCE = 1e-4


class Deck:
    """Deals one table of probabilities to each voter in turn. Clones share the deck."""

    def __init__(self, tables: np.ndarray) -> None:
        self.tables = cycle(tables)

    def __sklearn_clone__(self) -> "Deck":
        return self


class Memoriser(ClassifierMixin, BaseEstimator):
    """Looks up each row's kind in its table, but is always right on a unit that it has seen.

    So a row that both trains and certifies lowers the bound and leaves the truth as it was.
    """

    def __init__(self, deck: Deck) -> None:
        self.deck = deck

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Memoriser":
        self.table_ = next(self.deck.tables)
        self.classes_ = np.arange(self.table_.shape[1])
        self.seen_ = np.full(X[:, 1].max(initial=0) + 2, -1)  # the last stands for all later units
        self.seen_[X[:, 1]] = y
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares, labels = self.table_[X[:, 0]], self.seen_.take(X[:, 1], mode="clip")
        shares[labels >= 0] = np.eye(self.classes_.size)[labels[labels >= 0]]
        return shares

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


@dataclass(frozen=True)
class World:
    """A distribution, and voters for it.

    Attributes
    ----------
    chances : the chance of each kind of row (a line) with each label (a column)
    tables : each voter's probabilities for each kind; or None, for a forest on ``features``
    sizes : with groups, the number of rows, all of one kind and label, in a group of each kind
    n_units : the number of rows, or groups, in a sample
    """

    chances: np.ndarray
    tables: np.ndarray | None = None
    features: np.ndarray | None = None
    sizes: np.ndarray | None = None
    n_units: int = 600

    def rows(self, kinds: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The last column keeps a group's rows from being copies, which ``fit`` would allow for."""
        if self.features is not None:
            return self.features[kinds]
        return np.column_stack([kinds, units, np.arange(kinds.size)])

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        drawn = rng.choice(self.chances.size, self.n_units, p=self.chances.ravel())
        kinds, y = np.divmod(drawn, self.chances.shape[1])
        units = np.repeat(np.arange(self.n_units), 1 if self.sizes is None else self.sizes[kinds])
        return self.rows(kinds[units], units), y[units], None if self.sizes is None else units

    def voters(self) -> dict[str, Any]:
        if self.tables is None:
            return {"estimator": RandomForestClassifier(8)}
        return {"estimator": Memoriser(Deck(self.tables)), "n_voters": len(self.tables)}

    def outputs(self, model: Any) -> tuple[np.ndarray, np.ndarray]:
        """For a new row of each kind: the weight on each label, and the chance of predicting it."""
        kinds, weights = np.arange(len(self.chances)), np.zeros(self.chances.shape)
        X = self.rows(kinds, np.full(kinds.size, self.n_units))
        weights[:, model.classes_] = model.predict_proba(X)
        if isinstance(model, GibbsClassifier):
            return weights, weights
        return weights, np.eye(weights.shape[1])[model.predict(X)]

    def limit(self, method: str, weights: np.ndarray) -> float | None:
        """A self-bounding method's formula at the true rates, which its proof also covers."""
        risk, joint = (np.sum(self.chances * (1 - weights) ** power) for power in (1, 2))
        variance = joint - risk**2
        c_bound = variance / (variance + (0.5 - risk) ** 2) if risk < 0.5 else 1.0
        limits = {"first-order": 2 * risk, "tandem": 4 * joint}
        limits |= {"chebyshev": c_bound, "c-bound": c_bound}
        return min(1.0, float(limits[method])) if method in limits else None


def _tables(labels: np.ndarray, n_classes: int, doubt: Any = 0.0) -> np.ndarray:
    return np.eye(n_classes)[labels] * (1 - doubt) + doubt / n_classes


def _fixed_labels(labels: Any, mass: Any) -> np.ndarray:
    return np.eye(max(labels) + 1)[labels] * np.divide(mass, np.sum(mass))[:, None]


def _noise() -> World:
    """Labels are coin flips, so whichever of 40 voters looks best is only lucky."""
    guesses = np.random.default_rng(0).integers(2, size=(40, 1000))
    return World(np.full((1000, 2), 1 / 2000), _tables(guesses, 2, 0.1))


def _ties() -> World:
    """Two camps tie on a fifth of the rows and the tie is lost: the factors 2 and 4 are reached."""
    camps = np.array([[0, 1, 0, 1], [0, 1, 1, 0]])
    return World(_fixed_labels([0, 1, 1, 1], [4, 4, 1, 1]), _tables(camps[[0, 1, 0, 1]], 2))


def _split_vote() -> World:
    """On a fifth of the rows three camps name three classes, and the true one loses the tie."""
    camps = np.array([[0, 1, 2, 0, 1, 2], [0, 1, 2, 1, 2, 0], [0, 1, 2, 2, 0, 1]])
    return World(_fixed_labels([0, 1, 2, 2, 2, 2], [4, 4, 4, 1, 1, 1]), _tables(camps, 3))


def _rare_class() -> World:
    """One class has 4% of the rows, and each voter misses it four times in ten."""
    labels = np.repeat([0, 1, 2], 100)
    wrong = np.random.default_rng(0).random((7, 300)) < np.where(labels == 2, 0.4, 0.08)
    mass = np.where(labels == 2, 4, 48)
    return World(_fixed_labels(labels, mass), _tables((labels + wrong) % 3, 3, 0.1))


def _groups() -> World:
    """Easy rows come in groups of four and hard ones alone, so counting rows flatters."""
    labels, hard = np.arange(200) % 2, np.arange(200) < 40
    wrong = np.random.default_rng(0).random((7, 200)) < np.where(hard, 0.6, 0.05)
    tables = _tables(labels ^ wrong, 2, 0.1)
    return World(_fixed_labels(labels, np.ones(200)), tables, sizes=np.where(hard, 1, 4))


def _forest() -> World:
    """Real trees, on eight binary features. Three decide the label, and one label in 20 flips."""
    features = np.array(list(product([0, 1], repeat=8)))
    labels = (features[:, :3].sum(axis=1) >= 2).astype(int)
    return World(_tables(labels, 2, 0.1) / len(features), features=features)


WORLDS = {
    "noise": _noise(),
    "ties": _ties(),
    "split vote": _split_vote(),
    "rare class": _rare_class(),
    "groups": _groups(),
    "forest": _forest(),
}


def _few_rows() -> World:
    """Each of 600 voters errs on 38% of the rows, yet most often one is right on all of 12.

    Small doubts, which differ between voters, break the ties under soft voting.
    """
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    wrong = rng.permuted(np.tile(np.arange(100) < 38, (600, 1)), axis=1)
    tables = _tables(labels ^ wrong, 2, np.linspace(0, 1e-3, 600)[:, None, None])
    return World(_fixed_labels(labels, np.ones(100)), tables, n_units=24)


def _many_rows() -> World:
    """Two voters each err on their own 30% of the rows."""
    guesses = np.array([[0, 1, 0, 1], [0, 1, 1, 0]])
    return World(_fixed_labels([0, 1, 1, 1], [2, 2, 3, 3]), _tables(guesses, 2), n_units=100_000)


FEW_ROWS, MANY_ROWS = _few_rows(), _many_rows()
# At a smaller δ the rest of a bound would hide a missing KL term, unless the voters were far more.
FEW_ROWS_DELTA = 0.25
PREDICTORS = {method: kind for kind in ("vote", "gibbs") for method in methods_for(kind)}
# The vote's "occam" goes by another name here, since the Gibbs classifier has one too.
PREDICTORS["counted"] = "vote"
METHODS = list(PREDICTORS)
KL_METHODS = [method for method in METHODS if method not in ("binomial", "localized", "counted")]


def _choice(method: str) -> tuple[str, str]:
    """The predictor, and the value of its ``method=``."""
    return PREDICTORS[method], "occam" if method == "counted" else method


def estimator_for(combination: Combination, **params: Any) -> Any:
    kind = PACBayesMajorityVote if combination.predictor == "vote" else GibbsClassifier
    priors = {"fixed": None, "learned": LearnedPrior(), "private": PrivatePrior(0.05)}
    return kind(
        method=combination.method,
        posterior=combination.posterior,
        prior=priors[combination.prior],
        voting=combination.voting,
        holdout="oob" if combination.holdout == "oob" else 0.5,
        **params,
    )


Procedure = Callable[[World, np.random.Generator], Any]
"""Draws rows from a world, and gives a classifier that is fitted and certified on them."""


def honest(combination: Combination, world: World, rng: np.random.Generator, **params: Any) -> Any:
    X, y, groups = world.draw(rng)
    params = {"delta": DELTA, "random_state": int(rng.integers(2**31))} | world.voters() | params
    return estimator_for(combination, **params).fit(X, y, groups=groups)


def plain(method: str) -> Procedure:
    """The method with every other setting at its default."""
    predictor, method = _choice(method)
    posterior = "auto" if predictor == "vote" else "tempered"
    return partial(honest, Combination(predictor, method, posterior, "fixed", "hard", "split"))


def overfitted(method: str) -> Procedure:
    """All weight goes to the best voters on the certifying rows, whatever that does to the KL."""
    if PREDICTORS[method] == "vote":
        combination = Combination("vote", method, "tempered", "fixed", "soft", "split")
        return partial(honest, combination, lam=1e9, delta=FEW_ROWS_DELTA)
    combination = Combination("gibbs", method, "conditioned", "fixed", "hard", "split")
    return partial(honest, combination, radius=0, delta=FEW_ROWS_DELTA)


def _frozen_vote(voter: Any, X: np.ndarray, y: np.ndarray) -> Any:
    return PACBayesMajorityVote(FrozenEstimator(voter), delta=DELTA).fit(X, y)


def _reuse_training_rows(world: World, rng: np.random.Generator) -> Any:
    """A tenth of the certifying rows trained the voter."""
    X, y, _ = world.draw(rng)
    voter = world.voters()["estimator"].fit(X[: len(y) // 10], y[: len(y) // 10])
    return _frozen_vote(voter, X, y)


def _pick_without_paying(world: World, rng: np.random.Generator) -> Any:
    """The best voter on the certifying rows is certified as if it had been the only one."""
    X, y, _ = world.draw(rng)
    errors = np.sum(world.tables[:, X[:, 0]].argmax(axis=2) != y, axis=1)
    voter = Memoriser(Deck(world.tables[[errors.argmin()]])).fit(X[:0], y[:0])
    return _frozen_vote(voter, X, y)


def _ignore_groups(world: World, rng: np.random.Generator) -> Any:
    X, y, _ = world.draw(rng)
    return PACBayesMajorityVote(**world.voters(), delta=DELTA, random_state=0).fit(X, y)


CONTROLS: dict[str, tuple[str, Procedure]] = {
    "training rows certify": ("noise", _reuse_training_rows),
    "best voter, unpaid": ("noise", _pick_without_paying),
    "groups ignored": ("groups", _ignore_groups),
}


class Run(NamedTuple):
    """The bound less the truth, and whether each statement failed; None if it was not made."""

    slack: float
    bound: bool
    recall: bool | None
    precision: bool | None
    compared: bool
    limit: bool | None = None


STATEMENTS = Run._fields[1:]


def _any_below(bounds: dict[int, float], right: np.ndarray, total: np.ndarray) -> bool | None:
    failures = (bound * total[k] < total[k] - right[k] - 1e-12 for k, bound in bounds.items())
    return any(failures) if bounds else None


def run(procedure: Procedure, world: World, rng: np.random.Generator) -> Run:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CertificateWarning)
        model = procedure(world, rng)
        certificate = model.certificate_
        compared = model.compare_bounds()
    weights, predictions = world.outputs(model)
    confusion, limit = world.chances.T @ predictions, world.limit(certificate.method, weights)
    right = confusion.diagonal()
    truth = float(1 - right.sum())
    return Run(
        certificate.bound - truth,
        certificate.bound < truth,
        _any_below(certificate.class_bounds, right, confusion.sum(axis=1)),
        _any_below(certificate.predicted_class_bounds, right, confusion.sum(axis=0)),
        min(compared.values()) < truth,
        None if limit is None else certificate.bound < limit,
    )


def trials(
    world: World, method: str, runs: int, rng: np.random.Generator
) -> Iterator[tuple[Combination, Run]]:
    """The method's valid combinations in turn, in a random order. Groups rule out "oob"."""
    valid = [each for each in valid_combinations() if each[:2] == _choice(method)]
    valid = [each for each in valid if world.sizes is None or each.holdout == "split"]
    for i in islice(cycle(rng.permutation(len(valid))), runs):
        yield valid[i], run(partial(honest, valid[i]), world, rng)


def violations(runs: Iterable[Run], statement: str) -> tuple[int, int]:
    """How many times the statement failed, and how many times it was made."""
    made = [getattr(each, statement) for each in runs if getattr(each, statement) is not None]
    return sum(made), len(made)


def flagged(runs: Sequence[Run], delta: float = DELTA) -> bool:
    """Whether a one-sided binomial test finds that some statement fails more often than δ."""
    counts = (violations(runs, statement) for statement in STATEMENTS)
    return any(stats.binom.sf(failed - 1, made, delta) < SIGNIFICANCE for failed, made in counts)
