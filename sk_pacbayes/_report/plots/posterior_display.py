"""The plot of the voters' weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sk_pacbayes._base.certificate_of import layers
from sk_pacbayes._ensemble.voting_base import CertifiedEnsemble
from sk_pacbayes._report.plots import canvas
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 30


def ensemble_in(estimator: Any) -> CertifiedEnsemble:
    """The vote or the Gibbs classifier at the end of any pipelines, searches and wrappers."""
    found = layers(estimator)[-1]
    found = model_types.unwrap(getattr(found, "estimator_", found))[1]
    if not isinstance(found, CertifiedEnsemble):
        raise ValueError(
            f"{type(found).__name__} has no weighted voters to draw. Use CertificateDisplay."
        )
    return found


@dataclass(eq=False, repr=False, kw_only=True)
class PosteriorDisplay(canvas.Display):
    """Each voter's prior and posterior weight beside its observed risk, the best voter first.

    Up to 30 voters are named. The risks are observed on the certifying rows, and are no bounds.

    Read more in :doc:`/report`.

    Parameters
    ----------
    names : list of str
        The voters' names.
    prior, weights : ndarray of shape (n_voters,)
        The prior and the posterior.
    risks : ndarray of shape (n_voters,)
        Each voter's mean loss.
    soft : bool, default=False
        Whether the loss is one minus the probability of the true class, and not an error.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes with the weights.
    risk_ax_ : matplotlib Axes
        Their twin, with the risks.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    TemperatureDisplay : How the risk and the bound depend on λ.
    CertificateDisplay : The bounds themselves.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sk_pacbayes import GibbsClassifier
    >>> clf = GibbsClassifier(n_voters=3, random_state=0).fit(*load_wine(return_X_y=True))
    >>> display = PosteriorDisplay.from_estimator(clf)
    >>> len(display.ax_.get_yticks())
    3
    """

    names: Sequence[str]
    prior: Floats
    weights: Floats
    risks: Floats
    soft: bool = False

    @classmethod
    def from_estimator(cls, estimator: Any, ax: Axes | None = None) -> Self:
        """Draw the weights of a fitted classifier.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier, alone or in pipelines and searches.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        PosteriorDisplay
            The display, drawn.
        """
        clf = ensemble_in(estimator)
        return cls(
            names=clf.voter_names_,
            prior=clf.prior_,
            weights=clf.weights_,
            risks=clf.voter_risks_,
            soft=clf._soft,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        PosteriorDisplay
            This display.
        """
        order = np.argsort(self.risks, kind="stable")
        prior, weights, risks = np.array([self.prior, self.weights, self.risks])[:, order]
        ranks = np.arange(1.0, order.size + 1)
        named = order.size <= _MOST_NAMED
        ax = canvas.axes(ax, 2.3 + 0.28 * order.size if named else 5)
        if named:
            handles: list[Any] = [
                ax.barh(ranks - 0.19, prior, 0.38, color=canvas.GREY, label="Prior"),
                ax.barh(ranks + 0.19, weights, 0.38, color=canvas.BLUE, label="Posterior"),
            ]
            canvas.label_rows(ax, ranks.tolist(), [canvas.short_name(self.names[i]) for i in order])
        else:  # points, since a bar thinner than a pixel would vanish with all its weight
            ax.hlines(ranks, 0, weights, color=canvas.PALE_BLUE, lw=1)
            handles = [
                *ax.plot(prior, ranks, "|", color=canvas.INK, ms=3, label="Prior", zorder=4),
                *ax.plot(weights, ranks, "o", color=canvas.BLUE, ms=3, label="Posterior", zorder=3),
            ]
            ax.set_ylabel(f"The {order.size:,} voters, ranked by risk")
        margin = max(0.6, order.size / 50)
        ax.set_ylim(order.size + margin, 1 - margin)
        ax.set_xlim(0, 1.06 * max(prior.max(), weights.max()))
        ax.set_xlabel("Weight")
        canvas.in_percent(ax.xaxis)

        twin = ax.twiny()
        style = "D" if named else "-"
        handles += twin.plot(
            risks,
            ranks,
            style,
            color=canvas.ORANGE,
            ms=5,
            clip_on=False,
            label="Risk (upper scale)",
        )
        twin.set_xlim(0, 1.06 * risks.max() or 0.01)
        risk = "mean probability on wrong classes" if self.soft else "error rate"
        twin.set_xlabel(f"Risk: the voter's observed {risk}", color=canvas.ORANGE)
        twin.tick_params(axis="x", colors=canvas.ORANGE)
        canvas.in_percent(twin.xaxis)
        self.risk_ax_ = twin
        return self._finish(ax, handles)
