"""The plot of a tempered posterior along λ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sk_pacbayes._base.certificate_of import certificate_of, layers
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._report.plots import canvas
from sk_pacbayes._report.plots.posterior_display import ensemble_in
from sk_pacbayes._utils.checks import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class TemperatureDisplay(canvas.Display):
    """The risk, the KL divergence and the bound along λ, with the chosen λ marked.

    A small λ keeps the prior, and a large one puts all weight on the best voter. The marked point
    is the certified bound. Under "catoni", "hoeffding" and "localized", after a search, or with
    caveats, the rest of the curve is dashed and labelled as not certified. If a caveat leaves
    no proof, it is left out. Under "binomial" only the chosen weights met the certifying rows, so
    there is no curve of bounds, and the risk is the vote's error on the training votes, which may
    lie above the bound: out of bag, only some of the voters take part in each.

    Read more in :doc:`/report`.

    Parameters
    ----------
    lams : ndarray of shape (n_points,)
        Increasing values of λ.
    risks, kls, bounds : ndarray of shape (n_points,)
        The figures of the posterior at each. ``bounds`` is NaN where there is none.
    certificate : Certificate
        The statement at the chosen λ.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes with the risk and the bound.
    kl_ax_ : matplotlib Axes
        Their twin, with the KL divergence.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    PosteriorDisplay : The weights at the chosen λ.
    GibbsClassifier : Has a tempered posterior by default.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sk_pacbayes import GibbsClassifier
    >>> clf = GibbsClassifier(n_voters=3, random_state=0).fit(*load_wine(return_X_y=True))
    >>> display = TemperatureDisplay.from_estimator(clf)
    >>> clf.lam_ in display.lams
    True
    """

    def __init__(
        self, *, lams: Floats, risks: Floats, kls: Floats, bounds: Floats, certificate: Certificate
    ) -> None:
        self.lams = lams
        self.risks = risks
        self.kls = kls
        # Without a proof, the only true bound is 1.
        self.bounds = bounds if certificate.proved else np.where(np.isnan(bounds), np.nan, 1.0)
        self.certificate = certificate

    @classmethod
    def from_estimator(cls, estimator: Any, ax: Axes | None = None) -> Self:
        """Draw the curves that ``fit`` kept, and mark the bound of :func:`certificate_of`.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier with a tempered posterior, alone or in pipelines and searches.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        TemperatureDisplay
            The display, drawn.

        Raises
        ------
        ValueError
            If the weights were not tempered.
        """
        clf = ensemble_in(estimator)
        curve = clf._temperature_curve
        if curve is None:
            raise ValueError(
                "TemperatureDisplay needs weights that were tempered, but this classifier has "
                f"posterior={clf.posterior!r} and {len(clf.weights_)} voter(s). Fit it with "
                "posterior='tempered' and several voters, which a counted vote does not allow, or "
                "use PosteriorDisplay."
            )
        if clf is layers(estimator)[-1]:
            certificate = certificate_of(estimator)
        else:  # the curve belongs to the classifier's own certificate, and not its wrapper's
            certificate = clf.certificate_
        return cls(
            lams=curve["lam"],
            risks=curve["risk"],
            kls=curve["kl"],
            bounds=curve["bound"],
            certificate=certificate,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        TemperatureDisplay
            This display.
        """
        certificate = self.certificate
        ax = canvas.axes(ax, 4.6)
        lam = certificate.posterior.lam or np.nan
        method = certificate.posterior.method(certificate.method)
        ax.axvline(lam, color=canvas.GREY, lw=0.8)
        label = f"{'Bound' if certificate.proved else 'No bound'} at the chosen λ = {lam:.3g}"
        handles = ax.plot(lam, certificate.bound, "o", label=label, **canvas.BOUND_DOT)
        if certificate.proved and not np.isnan(self.bounds).all():
            style = "-"
            label = "Bound for the weights at each λ"
            # A method with a grid holds only at its values of λ. And fit computed the curve without
            # knowing of any search around it.
            if method.grid is not None or certificate.n_candidates != 1 or certificate.caveats:
                style = "--"
                label = "The formula at each λ (not certified)"
            handles += ax.plot(self.lams, self.bounds, style, color=canvas.BLUE, label=label)
        label = "Observed risk of a drawn voter"
        if method.needs_fixed_predictor:
            label = "Error of the training votes"
        handles += ax.plot(self.lams, self.risks, color=canvas.INK, label=label)
        ax.set_xscale("log")
        ax.set_xlabel("λ, from the prior (left) to the best voter alone (right)")
        # The curve may climb to 100%. Scale the y axis to the chosen bound instead.
        ax.set_ylim(0, min(1.02, max(2 * certificate.bound, 1.15 * np.max(self.risks))))
        ax.set_ylabel("Error rate")
        canvas.in_percent(ax.yaxis)

        twin = ax.twinx()
        handles += twin.plot(
            self.lams, self.kls, ":", color=canvas.ORANGE, lw=2, label="KL divergence (right scale)"
        )
        twin.set_ylim(0, max(1.06 * np.max(self.kls), 0.1))
        twin.set_ylabel("KL divergence from the prior", color=canvas.ORANGE)
        twin.tick_params(axis="y", colors=canvas.ORANGE)
        canvas.set_title(ax, certificate)
        self.kl_ax_ = twin
        return self._finish(ax, handles)
