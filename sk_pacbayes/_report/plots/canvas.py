"""What the plots share: the axes, the colours, the title and the legend.

Users' names may hold "$" or "_", so every text that can contain one turns off matplotlib's mathtext
and TeX.
"""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._report import wording
from sk_pacbayes._report.escaping import printable
from sk_pacbayes.metrics._base import name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

BLUE = "#4c9bd4"
PALE_BLUE = "#b5d5ee"
ORANGE = "#c25e00"
GREY = "#999999"
INK = "#222222"
RED = "#b00020"
# The dot that marks the certified bound on a curve.
BOUND_DOT: dict[str, Any] = {"color": BLUE, "mec": INK, "ms": 8, "clip_on": False, "zorder": 3}
_WIDTH = 7.5
_LONGEST_NAME = 28
_LONGEST_TITLE = 240


def axes(ax: Axes | None, height: float) -> Axes:
    """The given axes, or those of a new figure that is ``height`` inches high."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Drawing needs matplotlib. Install it with `pip install matplotlib`, or with the "
            "plot extra: `pip install '.[plot]'` in a checkout of sk-pacbayes."
        ) from error
    return pyplot.subplots(figsize=(_WIDTH, height), layout="constrained")[1]


def shortened(words: str, most: int) -> str:
    """One line. A long one loses its middle, since names tend to differ at either end."""
    line = printable(words)
    half = most // 2
    return line if len(line) <= most else f"{line[:half]}…{line[1 - half :]}"


def short_name(label: Any) -> str:
    return shortened(name_of(label), _LONGEST_NAME)


def label_rows(ax: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    ax.set_yticks(places, names, parse_math=False, usetex=False)
    ax.tick_params(axis="y", length=0)


def _percent_tick(share: float, position: float) -> str:
    """No lambda, so that a figure can be pickled."""
    return f"{100 * share:g}%"


def in_percent(axis: Axis) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_percent_tick)


def set_title(ax: Axes, certificate: Certificate) -> None:
    """The certificate's statement as the title. A plot is shared alone, so it mentions caveats."""
    lines = textwrap.wrap(shortened(wording.promise(certificate), _LONGEST_TITLE), 68)
    lines += textwrap.wrap(shortened(wording.assumed_caveats(certificate), _LONGEST_TITLE), 68)
    if certificate.caveats:
        caveats = counted(len(certificate.caveats), "caveats")
        lines.append(f"It has {caveats}: read the certificate before you rely on this.")
        ax.title.set_color(RED)
    ax.set_title("\n".join(lines), fontsize="medium", parse_math=False, usetex=False)


class Display:
    """The base of the display classes."""

    def _finish(self, ax: Axes, handles: Sequence[Any]) -> Self:
        """Keep the axes, and put the legend under their label, where it hides no data."""
        from matplotlib.transforms import ScaledTranslation

        below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        legend = ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=below,
            ncols=3 if len(handles) == 3 else 2,
            frameon=False,
            fontsize="small",
        )
        for text in legend.get_texts():  # one may name a user's column
            text.set(parse_math=False, usetex=False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
