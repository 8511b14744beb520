"""Finite populations whose every figure is known, and whether claims on samples of them hold."""

import warnings
import zlib
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

from sk_pacbayes import (
    CertificateWarning,
    certify,
    certify_comparison,
    certify_losses,
    certify_predictions,
)
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    Difference,
    ErrorQuantile,
    ErrorRate,
    Loss,
    MeanAbsoluteError,
    MeanSquaredError,
    NegativePredictiveValue,
    Precision,
    Recall,
    Specificity,
    Within,
)

DELTA = 0.05
SIGNIFICANCE = 1e-4  # a run judges about a hundred counts, and none should be flagged by chance
N_SITES, POPULATION = 4, 50_000
RARE, COST_OF_A_MISS, CAP, TOLERANCE = 2, 20, 10.0, 1.0


def _shortfall(y_true, y_pred):
    return np.clip(y_true - y_pred, 0, CAP)


CLASSIFICATION = (
    ErrorRate(),
    Recall(RARE),
    Specificity(RARE),
    Precision(RARE),
    NegativePredictiveValue(RARE),
    F1(RARE),
    AUC(RARE),
    Brier(RARE),
    Cost({(RARE, 0): COST_OF_A_MISS, (RARE, 1): COST_OF_A_MISS}),
)
REGRESSION = (
    ErrorQuantile(0.9),
    MeanAbsoluteError(CAP),
    MeanSquaredError(CAP),
    Within(TOLERANCE),
    Loss(_shortfall, low=0, high=CAP, name="shortfall"),
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows, with what a new and an old model say about each."""

    y: np.ndarray
    predicted: np.ndarray
    old: np.ndarray
    score: np.ndarray
    old_score: np.ndarray
    site: np.ndarray
    unit: np.ndarray

    def take(self, rows):
        return Rows(*(column[rows] for column in vars(self).values()))

    def as_old(self):
        return replace(self, predicted=self.old, score=self.old_score)

    def draw(self, n_units, rng):
        sizes = np.bincount(self.unit)
        chosen = rng.integers(sizes.size, size=n_units)
        unit = np.repeat(np.arange(n_units), sizes[chosen])
        within = np.arange(unit.size) - unit.searchsorted(unit)
        return replace(self.take((sizes.cumsum() - sizes)[chosen][unit] + within), unit=unit)

    @property
    def groups(self):
        return self.unit if self.unit.max() + 1 < self.unit.size else None

    def arranged(self, order):
        """The same rows from the best to the worst, within each unit or over all."""
        badness = abs(self.y - self.predicted) if self.y.dtype == float else self.score
        keys = {"as drawn": (self.unit,), "ordered": (badness, self.unit), "sorted": (badness,)}
        return self.take(np.lexsort(keys[order]))


def _units(rng, grouped):
    """Each row's unit, site and difficulty. Easy units are larger, so counting rows flatters."""
    difficulty = rng.normal(size=POPULATION)
    sizes = 1 + rng.poisson(6 * expit(-2 * difficulty)) * grouped
    unit = np.repeat(np.arange(POPULATION), sizes)
    site = rng.choice(N_SITES, POPULATION, p=[0.4, 0.3, 0.2, 0.1])
    return unit, site[unit], (difficulty + 0.2 * site)[unit]


def classified(grouped, rare_share):
    """Three classes. The rows of a unit tend to share their class."""
    rng = np.random.default_rng(0)
    unit, site, difficulty = _units(rng, grouped)
    shares = [0.6 * (1 - rare_share), 0.4 * (1 - rare_share), rare_share]
    common, own = rng.choice(3, POPULATION, p=shares)[unit], rng.choice(3, unit.size, p=shares)
    y = np.where(rng.random(unit.size) < 0.8, common, own)
    logits = np.eye(3)[y] * (2 - 0.8 * difficulty[:, None]) + rng.normal(size=(y.size, 3))
    blurred = logits + 0.7 * rng.normal(size=logits.shape)
    old = (blurred + np.log(shares) / 2).argmax(axis=1)
    odds, old_odds = (np.exp(2 * each + np.log(shares)) for each in (logits, blurred))
    scores = (each[:, RARE] / each.sum(axis=1) for each in (odds, old_odds))
    return Rows(y, odds.argmax(axis=1), old, *scores, site, unit)


def measured(grouped):
    """Errors are log-normal and mostly of one sign: a few rows hold much of any mean."""
    rng = np.random.default_rng(0)
    unit, site, difficulty = _units(rng, grouped)
    predicted = rng.normal(size=unit.size)
    y = predicted + np.exp(0.8 * (difficulty + rng.normal(size=unit.size)) - 1) - 0.2
    old = predicted + 0.4 * rng.normal(size=y.size)
    return Rows(y, predicted, old, predicted, old, site, unit)


@cache
def world(name):
    """The population, the metrics and the number of units in a sample."""
    kind, unit = name.split(", ")
    grouped = unit == "groups"
    if kind == "regression":
        return measured(grouped), REGRESSION, 500
    return classified(grouped, 0.04 if kind == "rare class" else 0.3), CLASSIFICATION, 500


WORLDS = [
    f"{kind}, {unit}"
    for kind in ("common class", "rare class", "regression")
    for unit in ("rows", "groups")
]


def row_values(metric, rows):
    """The rows that count for a mean, and each row's term, from the textbook definitions."""
    y, said, everything = rows.y, rows.predicted, np.ones(rows.y.size, bool)
    match metric:
        case ErrorRate():
            return everything, y != said
        case Recall(label):
            return y == label, said == label
        case Specificity(label):
            return y != label, said != label
        case Precision(label):
            return said == label, y == label
        case NegativePredictiveValue(label):
            return said != label, y != label
        case Brier(label):
            return everything, (rows.score - (y == label)) ** 2
        case Cost():
            return everything, (y != said) * np.where(y == RARE, COST_OF_A_MISS, 1)
        case MeanAbsoluteError(cap):
            return everything, np.minimum(abs(y - said), cap)
        case MeanSquaredError(cap):
            return everything, np.minimum(abs(y - said), cap) ** 2
        case Within(tolerance):
            return everything, abs(y - said) <= tolerance
        case Loss():
            return everything, _shortfall(y, said)
        case Difference(inner):
            counts, new = row_values(inner, rows)
            old = row_values(inner, rows.as_old())[1]
            return counts, (1.0 * new - old) * (-1 if inner.at_least else 1)


@cache
def truth(population, metric, site=None):
    rows = population if site is None else population.take(population.site == site)
    weights = 1 / np.bincount(rows.unit)[rows.unit]
    match metric:
        case F1(label):
            return f1_score(rows.y == label, rows.predicted == label, sample_weight=weights)
        case AUC(label):
            return roc_auc_score(rows.y == label, rows.score, sample_weight=weights)
        case Difference(AUC() as inner):
            return truth(rows.as_old(), inner) - truth(rows, inner)
        case ErrorQuantile(q):
            errors = abs(rows.y - rows.predicted)
            order = errors.argsort()
            return errors[order[weights[order].cumsum().searchsorted(q * weights.sum())]]
    counts, values = row_values(metric, rows)
    units = rows.unit[counts]
    return np.average(values[counts], weights=1 / np.bincount(units)[units])


def is_false(population, claim):
    true = truth(population, claim.metric, claim.subgroup)
    low, high = claim.interval
    return not low <= true <= high


def stand_in(rows, said):
    """A model whose input is the number of a row, and which answers as ``said`` has it."""
    model = SimpleNamespace(predict=lambda X: said.predicted[X[:, 0]])
    if rows.y.dtype != float:
        model.classes_ = np.union1d(rows.y, [0, RARE])
        others = model.classes_.size - 1
        scores = np.column_stack([*[(1 - said.score) / others] * others, said.score])
        model.predict_proba = lambda X: scores[X[:, 0]]
    return model


def _seed(rows):
    """A simulation gives the same result each time, and yet each sample has a draw of its own."""
    return zlib.crc32(np.asarray(rows.score, float).tobytes())


def certified_alone(metric, rows, **options):
    if not isinstance(metric, Difference):
        return certified([metric], rows, **options)
    new, old = (stand_in(rows, each) for each in (rows, rows.as_old()))
    X = np.arange(rows.y.size)[:, None]
    return certify_comparison(
        new, old, X, rows.y, metric=metric.metric, random_state=_seed(rows), **options
    )


def claim_alone(metric, rows, delta=DELTA):
    return certified_alone(metric, rows, delta=delta, groups=rows.groups).claim(metric)


def certified(metrics, rows, **options):
    score = rows.score if any(metric.scores for metric in metrics) else None
    return certify_predictions(
        rows.y, rows.predicted, metrics=metrics, y_score=score, random_state=_seed(rows), **options
    )


def comparisons(metrics):
    chosen = (ErrorRate, Recall, Cost, AUC, MeanAbsoluteError)
    return [Difference(metric) for metric in metrics if isinstance(metric, chosen)]


def alone(population, metrics, rows):
    """Whether each claim is false, when it has the whole of δ."""
    return each_alone(population, metrics, rows, groups=rows.groups)


def each_alone(population, metrics, rows, **options):
    failed = {}
    for metric in (*metrics, *comparisons(metrics)):
        certificate = certified_alone(metric, rows, **options)
        failed[name_of(metric)] = is_false(population, certificate.claim(metric))
        interval = certificate.two_sided().claim(metric)
        failed[f"{name_of(metric)}, interval"] = is_false(population, interval)
    return failed


def beyond_means(population, metrics, rows):
    """As ``alone``, for the claims that are no plain mean, where an order could do harm."""
    return alone(population, [metric for metric in metrics if not metric.is_row_mean], rows)


def name_of(metric):
    inner = f"({name_of(metric.metric)})" if isinstance(metric, Difference) else ""
    return type(metric).__name__ + inner


def _any_false(population, certificate, family):
    return any(is_false(population, c) for c in certificate.claims if c.family == family)


def together(population, metrics, rows):
    """Whether any claim of each family is false."""
    certificate = certified(metrics, rows, groups=rows.groups, by=rows.site)
    failed = {
        "all metrics": _any_false(population, certificate, "metrics"),
        "subgroup table": _any_false(population, certificate, "subgroups"),
    }
    intervals = certificate.two_sided()
    failed["all metrics, intervals"] = _any_false(population, intervals, "metrics")
    failed["subgroup table, intervals"] = _any_false(population, intervals, "subgroups")
    if metrics is CLASSIFICATION:
        X = np.arange(rows.y.size)[:, None]
        tables = certify(stand_in(rows, rows), X, rows.y, groups=rows.groups)
        failed["recall table"] = _any_false(population, tables, "classes")
        failed["precision table"] = _any_false(population, tables, "predicted_classes")
    return failed


def unshared_family(population, metrics, rows):
    certificate = certified(metrics, rows, groups=rows.groups, delta=DELTA * len(metrics))
    return _any_false(population, certificate, "metrics")


def unshared_table(population, metrics, rows):
    """Each subgroup is certified by itself, and each metric in it gets the whole of δ."""
    for site in range(N_SITES):
        own = certified(metrics, rows.take(rows.site == site), delta=DELTA * len(metrics))
        if any(is_false(population, replace(own.claim(each), subgroup=site)) for each in metrics):
            return True
    return False


def groups_ignored(population, metrics, rows):
    return _any_false(population, certified(metrics, rows), "metrics")


CONTROLS = {
    "metrics do not share δ": ("common class, rows", unshared_family),
    "the table does not share δ": ("common class, rows", unshared_table),
    "groups ignored": ("common class, groups", groups_ignored),
}


def hypotheses(rng):
    """200 hypotheses with one skewed loss of mean 1, so whichever looks best is only lucky."""
    losses = 10 * rng.beta(0.2, 1.8, size=(100, 200))
    certificates = {
        f"table, {method}": certify_losses(losses, high=10, method=method, lam=lam)
        for method, lam in (("kl", 100), ("catoni", 3), ("occam", 100))
    }
    certificates["vector"] = certify_losses(losses[:, 0], high=10)
    certificates["best column, unpaid"] = certify_losses(
        losses[:, losses.mean(axis=0).argmin()], high=10
    )
    return {name: certificate.bound < 1 for name, certificate in certificates.items()}


def repeat(procedure, name, runs, rng, order="as drawn"):
    population, metrics, n_units = world(name)
    samples = (population.draw(n_units, rng).arranged(order) for _ in range(runs))
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        return [procedure(population, metrics, rows) for rows in samples]


def by_name(outcomes):
    return {name: [each[name] for each in outcomes] for name in outcomes[0]}


def flagged(failures):
    return stats.binom.sf(sum(failures) - 1, len(failures), DELTA) < SIGNIFICANCE
