"""Sums of the voters' losses over the certifying rows, and the evidence that they give."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._utils.checks import Floats, Ints


@dataclass(frozen=True)
class LossSums:
    """Sums over rows, which add from chunk to chunk. With groups a row counts 1/(its group's size).

    Attributes
    ----------
    loss : (n_classes, n_voters), each voter's loss on the rows of each true class
    counted : (n_classes, n_voters), the number of those rows. Out of bag, voters differ in it
    log_loss : (n_voters,), each voter's negative log-likelihood
    joint : (n_voters, n_voters), the product of two voters' losses
    shared : (n_voters, n_voters), the number of rows that are out of bag for both voters
    lone : (n_voters, n_voters), the first voter's loss on those rows
    squared : (n_classes,), the square of the voters' weighted mean loss
    predicted : for each chunk, the vote's class on each row, or n_classes where no voter voted
    """

    loss: Floats
    counted: Floats
    log_loss: Floats | None = None
    joint: Floats | None = None
    shared: Floats | None = None
    lone: Floats | None = None
    squared: Floats | None = None
    predicted: tuple[Ints, ...] = ()

    def __add__(self, other: "LossSums") -> "LossSums":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        added: list[Any] = [None if own is None else own + more for own, more in pairs]
        return LossSums(*added)


def _mean_losses(sums: Floats, counts: Floats) -> Floats:
    """Sums over counts, and the worst rate, 1, where there is nothing to count."""
    return np.clip(np.divide(sums, counts, out=np.ones(sums.shape), where=counts > 0), 0, 1)


def _clipped(value: float | Floats) -> float:
    return min(1.0, max(0.0, float(value)))


@dataclass(frozen=True)
class Losses:
    """The mean losses of single voters and, for a bound that needs them, of pairs of voters.

    ``counts`` has the number of rows behind each of ``risks``, and ``n_pairs`` the fewest behind
    any entry of ``joint`` (both voters err) or ``disagreement`` (just one does). Out of bag, these
    differ.
    """

    risks: Floats
    counts: Floats
    log_risks: Floats | None = None
    n_pairs: int = 0
    joint: Floats | None = None
    disagreement: Floats | None = None  # None where it follows from the risks and the joint errors

    @classmethod
    def from_sums(cls, sums: LossSums, label: int | None = None) -> "Losses":
        """The losses on all rows, or those of single voters on the class at position ``label``."""
        classes = slice(None) if label is None else slice(label, label + 1)
        counts = np.rint(sums.counted[classes].sum(axis=0))
        losses = cls(_mean_losses(sums.loss[classes].sum(axis=0), counts), counts)
        if label is not None:
            return losses
        if sums.log_loss is not None:
            losses = replace(losses, log_risks=np.maximum(sums.log_loss / np.maximum(counts, 1), 0))
        if sums.joint is None:
            return losses
        if sums.shared is None or sums.lone is None:
            return replace(losses, n_pairs=losses.n, joint=sums.joint / losses.n)
        return replace(
            losses,
            n_pairs=int(sums.shared.min()),
            joint=_mean_losses(sums.joint, sums.shared),
            disagreement=_mean_losses(sums.lone + sums.lone.T - 2 * sums.joint, sums.shared),
        )

    @property
    def n(self) -> int:
        return int(self.counts.min())

    def evidence(self, weights: Floats) -> Evidence:
        return self.evidence_and_gradients(weights)[0]

    def evidence_and_gradients(self, weights: Floats) -> tuple[Evidence, dict[str, Floats]]:
        """The evidence, and the gradient in the weights of each of its rates."""
        risk = _clipped(weights @ self.risks)
        evidence = Evidence(self.n, risk, voter_risks=self.risks, voter_counts=self.counts)
        if self.joint is None:
            return evidence, {"risk": self.risks}
        # Not by BLAS: NumPy's threads would fight those of SciPy's optimiser for the cores.
        joint = np.einsum("ij,j->i", self.joint, weights)
        if self.disagreement is None:
            disagreement = self.risks + risk - 2 * joint
        else:
            disagreement = np.einsum("ij,j->i", self.disagreement, weights)
        evidence = replace(
            evidence,
            n_pairs=self.n_pairs,
            joint_error=_clipped(weights @ joint),
            disagreement=_clipped(weights @ disagreement),
        )
        gradients = {"risk": self.risks, "joint_error": 2 * joint, "disagreement": 2 * disagreement}
        return evidence, gradients


NO_PAIRS = Evidence(0, risk=1.0, n_pairs=0, joint_error=1.0, disagreement=0.0)
"""A vote's evidence on a class without rows."""


def evidence_from(sums: LossSums, weights: Floats, label: int | None = None) -> Evidence:
    """The evidence on all rows or on one class, where the same rows judge every voter."""
    losses = Losses.from_sums(sums, label)
    evidence = losses.evidence(weights)
    if sums.squared is None:  # else it gives the joint error, without a table of all pairs
        return evidence
    if not losses.n:
        return NO_PAIRS
    joint_error = _clipped(sums.squared[slice(None) if label is None else label].sum() / losses.n)
    disagreement = _clipped(2 * (_clipped(weights @ losses.risks) - joint_error))
    return replace(evidence, n_pairs=losses.n, joint_error=joint_error, disagreement=disagreement)
