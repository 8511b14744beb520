"""Votes on the training rows, where possible from voters that were not fitted on those rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._ensemble.tallies import unseen_rows
from sk_pacbayes._ensemble.voters.bootstrap import may_fail, rare_rows
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._ensemble.voters.recipes import Trained
from sk_pacbayes._ensemble.weights.from_training import TrainingVotes
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import distinct, positions, union
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows, chunks, take
from sk_pacbayes._utils.splitters import folds

# Training votes are held whole, so past this many entries a random part of the rows gives them.
_MOST_ENTRIES = 2**24


def _vote_matrix(soft: bool, voters: Voters, chunk: tuple[Any, Any]) -> Any:
    """One chunk of ``TrainingVotes.vote_matrix``. ``counted`` says which votes to include."""
    X, counted = chunk
    if soft:
        shares = np.array(list(voters.probabilities(X))) * counted[:, :, None]
        return sparse.csr_matrix(shares.reshape(len(voters), -1)).T.tocsr()
    n_lines = X.shape[0] * voters.classes.size
    lines = (voters.votes(X) + np.arange(0, n_lines, voters.classes.size, dtype=np.int32))[counted]
    starts = np.cumsum([0, *counted.sum(axis=1)], dtype=np.int32)
    return sparse.csc_matrix((np.ones(lines.size), lines, starts), (n_lines, len(voters))).tocsr()


def _vote_blocks(
    voters: Voters, soft: bool, X: Any, rows: Ints, unseen: Any, workers: Workers
) -> list[Any]:
    counted = np.broadcast_to(True, (len(voters), rows.size)) if unseen is None else unseen
    n_classes = voters.classes.size
    width = len(voters) * n_classes if soft else max(len(voters), n_classes)
    with workers.stage("Evaluating voters on training rows", rows.size, "rows") as progress:
        blocks = workers.map(
            partial(_vote_matrix, soft),
            voters,
            chunks(X, rows.size, 2 * width),
            load=lambda part: (take(X, rows[part]), counted[:, part]),
            done=lambda part: progress.advance(part.stop - part.start),
        )
        return list(blocks)


def _fold_attempts(rows: Rows, train: Ints, test: Ints) -> Iterator[tuple[Ints, Ints]]:
    """A fold, then the same with the rare rows moved to the side that trains."""
    yield train, test
    moved = rare_rows(rows, train)
    if moved.size:
        yield np.union1d(train, moved), np.setdiff1d(test, moved)


def training_votes(
    trained: Trained, soft: bool, cv: Any, seed: int, workers: Workers
) -> TrainingVotes:
    """Out-of-bag votes for bagged voters, cross-validated ones for a list, and else in-sample ones.

    A fold that fails even with the rare rows gives no votes.
    """
    rows = trained.rows
    n_voters = len(trained.voters)
    classes = union(distinct(rows.y), trained.voters.classes, "the voters")
    entries_in_a_row = n_voters * classes.size if soft else max(n_voters, 4 * classes.size)
    most = _MOST_ENTRIES // entries_in_a_row
    used = np.sort(np.random.default_rng(seed).permutation(len(rows))[: max(most, 1)])
    blocks: list[Any] = []
    voted_on: list[Ints] = []
    if trained.refit:
        for train, test in folds(cv, rows, seed):
            for fitted_on, left_out in _fold_attempts(rows, train, np.intersect1d(test, used)):
                with may_fail():
                    voters = trained.refit(rows.take(fitted_on)).with_classes(classes)
                    blocks += _vote_blocks(voters, soft, rows.X, left_out, None, workers)
                    voted_on.append(left_out)
                    break
    if not blocks:
        unseen = None
        if trained.samples is not None:
            unseen = unseen_rows(trained.samples(), n_voters, used, len(rows))
        voters = trained.voters.with_classes(classes)
        voted_on = [used]
        blocks = _vote_blocks(
            voters, soft, rows.X, used, unseen if np.any(unseen) else None, workers
        )
    truth = positions(rows.y[np.concatenate(voted_on)], classes)
    return TrainingVotes(sparse.vstack(blocks, "csr"), truth, classes.size, trained.voters.alike)
