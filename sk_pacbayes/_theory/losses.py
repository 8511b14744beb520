"""Sums of losses over the certifying rows, and the evidence that they give for a set of weights."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sk_pacbayes._checks import Floats
from sk_pacbayes._theory.methods import Evidence

Totals = dict[str, Floats]
"""Sums over rows, which add from chunk to chunk. With groups a row counts 1/(its group's size).

Always, by true class and voter: ``loss``, and ``counted``, the rows that judge the voter.
On request, by voter: ``log_loss``.
On request, by pair of voters: ``joint``, the product of their losses. Out of bag also ``shared``,
the rows that judge both, and ``lone``, the first voter's loss on those.
Given weights, by true class: ``squared``, the square of the weighted loss; ``voted``, the rows with
a vote; and ``missed``, those where it is wrong. By predicted class: ``named`` and ``misnamed``.
"""


def rates(sums: Floats, counts: Floats) -> Floats:
    """Sums over counts, and the worst rate, 1, where there is nothing to count."""
    return np.clip(np.divide(sums, counts, out=np.ones(sums.shape), where=counts > 0), 0, 1)


def _rate(value: float | Floats) -> float:
    return min(1.0, max(0.0, float(value)))


@dataclass(frozen=True)
class Losses:
    """Mean losses of voters, and perhaps of pairs. Out of bag each has its own rows."""

    risks: Floats
    counts: Floats
    log_risks: Floats | None = None
    n_pairs: int = 0
    joint: Floats | None = None
    disagreement: Floats | None = None  # None where it follows from the risks and the joint errors

    @classmethod
    def from_totals(cls, totals: Totals, label: int | None = None) -> "Losses":
        """The losses on all rows, or those of single voters on the class at position ``label``."""
        classes = slice(None) if label is None else slice(label, label + 1)
        counts = np.rint(totals["counted"][classes].sum(axis=0))
        losses = cls(rates(totals["loss"][classes].sum(axis=0), counts), counts)
        if label is not None:
            return losses
        if "log_loss" in totals:
            mean = totals["log_loss"] / np.maximum(counts, 1)
            losses = replace(losses, log_risks=np.maximum(mean, 0))
        if "shared" in totals:
            shared, lone = totals["shared"], totals["lone"]
            return replace(
                losses,
                n_pairs=int(shared.min()),
                joint=rates(totals["joint"], shared),
                disagreement=rates(lone + lone.T - 2 * totals["joint"], shared),
            )
        if "joint" in totals:
            return replace(losses, n_pairs=losses.n, joint=totals["joint"] / losses.n)
        return losses

    @property
    def n(self) -> int:
        return int(self.counts.min())

    def evidence(self, weights: Floats) -> Evidence:
        return self.evidence_and_gradients(weights)[0]

    def evidence_and_gradients(self, weights: Floats) -> tuple[Evidence, dict[str, Floats]]:
        """The evidence, and the gradient in the weights of each of its rates."""
        evidence = Evidence(
            self.n, _rate(weights @ self.risks), voter_risks=self.risks, voter_counts=self.counts
        )
        if self.joint is None:
            return evidence, {"risk": self.risks}
        # Not by BLAS: NumPy's threads would fight those of SciPy's optimiser for the cores.
        joint = np.einsum("ij,j->i", self.joint, weights)
        if self.disagreement is None:
            disagreement = self.risks + evidence.risk - 2 * joint
        else:
            disagreement = np.einsum("ij,j->i", self.disagreement, weights)
        evidence = replace(
            evidence,
            n_pairs=self.n_pairs,
            joint_error=_rate(weights @ joint),
            disagreement=_rate(weights @ disagreement),
        )
        gradients = {"risk": self.risks, "joint_error": 2 * joint, "disagreement": 2 * disagreement}
        return evidence, gradients


def evidence_from(totals: Totals, weights: Floats, label: int | None = None) -> Evidence:
    """The evidence on all rows or on one class, where the same rows judge every voter."""
    evidence = Losses.from_totals(totals, label).evidence(weights)
    if "squared" not in totals or not evidence.n:
        return replace(evidence, errors=0.0 if "missed" in totals else math.nan)
    classes = slice(None) if label is None else label
    joint_error = _rate(totals["squared"][classes].sum() / evidence.n)
    return replace(
        evidence,
        errors=min(float(totals["missed"][classes].sum()), evidence.n),
        n_pairs=evidence.n,
        joint_error=joint_error,
        disagreement=_rate(2 * (evidence.risk - joint_error)),
    )
