"""Picking the rows of a table to label, and certifying a model from their labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sk_pacbayes._base.subgroups import check_subgroups
from sk_pacbayes._certificate.audit_draws import AuditDraws
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.issuing import announced
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.label_mismatch import mismatch_caveats, spelling
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_metrics
from sk_pacbayes._holdout.fixed_model import measure_fixed_model, positions_of, predictions_of
from sk_pacbayes._holdout.given_scores import reversed_scores, scores_asked_for
from sk_pacbayes._holdout.model_outputs import PREDICTED
from sk_pacbayes._utils.checks import Ints, check_count, first_few, refusal
from sk_pacbayes._utils.labels import Labels, check_labels, distinct, positions, union
from sk_pacbayes._utils.rows import as_array, is_missing, is_pandas

_MOST_DRAWS = 10**7
# What people and spreadsheets write for a row that has no label, unless the model predicts it.
_BLANKS = ("", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "skip", "unsure")
_WHY_ALL = (
    "Every drawn row needs its true label. Rows that are left out are often the hard ones, so a "
    "bound without them could be false."
)


class Audit:
    """Pick the rows of a table to label, and bound a model's figures on that table.

    A plain sample holds few rows of a rare class. An audit draws the rows of the rarer predicted
    classes more often, and weights them to undo that. Its claims are about the rows of this table,
    which may be ordered in time, grouped or repeated. They need a true label for every drawn row,
    and one audit that was fixed beforehand: do not keep the best of several seeds.

    Read more in :doc:`/audit`.

    Parameters
    ----------
    y_pred : array-like of shape (n_samples,)
        The class that the model predicts for each row of the whole table.
    n : int, default=500
        The number of draws, up to ten million. A row that is drawn twice is labelled once.
    random_state : int, RandomState or None, default=None
        The same ``y_pred``, ``n`` and seed give the same audit, in every later release too. With
        None, keep or pickle the audit until the labels are back.

    Attributes
    ----------
    rows : ndarray of int
        The positions of the rows to label: distinct, shuffled, and at most ``n``.

    See Also
    --------
    certify_predictions : Bounds the figures on new rows, from a plain sample.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_pacbayes.metrics import Precision
    >>> flagged = np.arange(50_000) % 25 == 0
    >>> truth = flagged & (np.arange(50_000) % 7 > 0)  # unknown until a row is labelled
    >>> audit = Audit(flagged, n=500, random_state=0)
    >>> certificate = audit.certify(truth[audit.rows], metrics=[Precision(True)])
    >>> round(certificate.claim(Precision(True)).bound, 2)
    0.78
    """

    def __init__(self, y_pred: Any, n: int = 500, random_state: Any = None) -> None:
        if check_count("n", n) > _MOST_DRAWS:
            raise refusal("n", n, f"at most {_MOST_DRAWS:,}")
        predicted = check_labels(y_pred, None, "y_pred")
        self._classes = distinct(predicted)
        self._predicted = positions(predicted, self._classes)
        self._pandas = y_pred.copy() if is_pandas(y_pred) else None  # kept for its index

        # NumPy promises that the numbers of a RandomState never change. A Generator's may.
        random = check_random_state(random_state)
        chances = self._design().chances()[self._predicted]
        draws = random.choice(predicted.size, int(n), p=chances)
        rows, counts = np.unique(draws, return_counts=True)
        order = random.permutation(rows.size)  # so that the order tells a labeller nothing
        self._rows = rows[order]
        self._times_drawn = counts[order]

    @property
    def rows(self) -> Ints:
        return self._rows.copy()  # sorting it in place must not part the rows from their counts

    def _design(self) -> AuditDraws:
        sizes = np.bincount(self._predicted)
        return AuditDraws(tuple(self._classes.tolist()), tuple(sizes.tolist()))

    def _check_labels(self, labels: Any) -> Labels:
        """One label for each drawn row, with none missing and no sign of another order."""
        values = as_array(labels)
        n_rows = self._rows.size
        if values.shape not in ((n_rows,), (n_rows, 1)):
            raise ValueError(
                f"labels must have one label for each of the {n_rows:,} audit.rows, in that order; "
                f"got {type(labels).__name__} with the shape {values.shape}. {_WHY_ALL} From a "
                "column of the whole table, take column.iloc[audit.rows]. If you made the audit "
                "again, it needs the same y_pred, n and random_state. If each row has several "
                "labels, audit one model for each, with delta divided by their number."
            )

        blanks = set(_BLANKS) - {spelling(str(x), keep_case=False) for x in self._classes}
        missing = [
            place
            for place, label in enumerate(values.ravel().tolist())
            if is_missing(label) or spelling(str(label), keep_case=False) in blanks
        ]
        if missing:
            raise ValueError(
                f"{len(missing):,} label(s) are missing. The first is {values.item(missing[0])!r}, "
                f"at position {missing[0]} of labels, for row {self._rows[missing[0]]} of the "
                f"table. {_WHY_ALL}"
            )

        if is_pandas(labels):
            index = labels.index.tolist()
            drawn = self._rows.tolist()
            names = drawn if self._pandas is None else self._pandas.index[drawn].tolist()
            # Positions may stand for a table's own names, unless those are other numbers. Then
            # they are what table.loc[audit.rows] leaves, which takes other rows than were drawn.
            fits = index == names or (index == drawn and not isinstance(names[0], int))
            if not fits and set(index) in (set(names), set(drawn)):
                raise ValueError(
                    "The index of labels shows other rows than audit.rows, or those in another "
                    "order. audit.rows are positions: take them with .iloc, and not with .loc. "
                    "If the rows were sorted since, pass labels.loc[table.index[audit.rows]]. If "
                    "the rows and their order are right, pass labels.to_numpy()."
                )
        return check_labels(values.ravel(), None, "labels")

    def certify(
        self,
        labels: Any,
        metrics: Any = None,
        by: Any = None,
        y_score: Any = None,
        delta: float = 0.05,
    ) -> Certificate:
        """Bound the model's figures on the whole table, from the labels of the drawn rows.

        Parameters
        ----------
        labels : array-like of shape (len(rows),)
            The true class of each of ``rows``, in that order. None may be missing. One that the
            model never predicts and no metric names may be a slip, and leaves no proof until you
            confirm it with ``assuming("unknown-label")``.
        metrics : list of Metric, default=None
            What to bound, from :mod:`sk_pacbayes.metrics`: any metric for classification but
            ``AUC``. They hold together.
        by : array-like or data frame with ``n_samples`` rows, default=None
            The subgroup of each row of the whole table. Several columns are crossed. Every metric
            is bounded in each subgroup, as one more statement, and a ``Gap`` compares them.
        y_score : array-like, data frame or dict with ``n_samples`` rows, default=None
            For ``Brier``: its label's probability for each row of the whole table, or a column for
            each class.
        delta : float, default=0.05
            The chance that a statement is allowed to fail.

        Returns
        -------
        Certificate
            It also bounds the error rate, and each class's recall and precision.
        """
        y = self._check_labels(labels)
        design = self._design()
        subgroups = check_subgroups(by, self._predicted.size, None)
        request = MetricRequest.of("classification", delta, check_metrics(metrics), subgroups)
        classes = union(distinct(y), self._classes, "the predictions")
        outputs = scores_asked_for(request, y_score, classes, self._predicted.size)
        caveats = [
            *request.unseen_labels(positions_of(classes)),
            *mismatch_caveats(y, self._classes, self._classes[self._predicted[self._rows]]),
            *index_caveats(y_pred=self._pandas, by=by, y_score=y_score),
        ]
        # A missed row whose label is misspelt drops out of its class, and so raises the recall.
        # No rule can tell "spma" from a class that the model never predicts, but the user can.
        named = {label for metric in request.metrics for label in metric.labels}
        if unknown := set(y.tolist()) - set(self._classes.tolist()) - named:
            text = (
                f"The labels have {first_few(sorted(map(repr, unknown)))}, which the model never "
                "predicts and no metric names. If that is a slip, correct it: its rows are missing "
                "from their true class, whose recall can come out too high. If each is a class of "
                "its own, call assuming('unknown-label'), and its rows count as errors."
            )
            caveats.append(Caveat.of("unknown-label", text))

        # From here on, a row stands once for each time that it was drawn.
        draws = np.repeat(self._rows, self._times_drawn)
        outputs = {label: scores[draws] for label, scores in outputs.items()}
        outputs[PREDICTED] = self._classes[self._predicted[draws]]
        rows = predictions_of(request, np.repeat(y, self._times_drawn), outputs, None, classes)
        if subgroups is not None:
            # A subgroup that lacks the commonest predicted class has lighter rows, and a tighter
            # bound. That must be read from the whole table, and not from the draws.
            heaviest = np.zeros(len(subgroups.names))
            np.maximum.at(heaviest, subgroups.of_row, (1 / design.chances())[self._predicted])
            rows = replace(rows, heaviest=heaviest[subgroups.of_row[draws]])
        draft = measure_fixed_model(
            replace(request.on(draws), design=design), rows, "a fixed model"
        )
        return announced(draft, [*caveats, *reversed_scores(rows)])
