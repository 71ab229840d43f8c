"""Trained models drawn over the exact curves."""

from collections.abc import Sequence

from matplotlib.figure import Figure

import deficiency as dfc
from neural._validation.report import Validation

__all__ = ["validations"]


def validations(
    results: Sequence[Validation], *curves: dfc.Curve, title: str | None = None
) -> Figure:
    """Each network at its own rate and sufficiency, with one marker for each number of samples.

    Where a network's rate only bounds I(X;Z), a line leads left to the true rate.
    """
    figure = dfc.plot.information_plane(*curves, title=title)
    ax = figure.axes[0]
    if curves[0].unit == "bits":
        results = [found.in_bits() for found in results]
    for i, count in enumerate(dict.fromkeys(found.n_samples for found in results)):
        rate, true_rate, sufficiency = zip(
            *((v.rate, v.true_rate, v.sufficiency) for v in results if v.n_samples == count),
            strict=True,
        )
        colour = f"C{(i + 2) % 10}"
        ax.plot(
            rate, sufficiency, "osD^v"[i % 5], color=colour, label=f"network, M = {count or '∞'}"
        )
        ax.hlines(sufficiency, true_rate, rate, color=colour, linewidth=0.8)
    ax.set_xlim(0, max(ax.get_xlim()[1], *(1.05 * found.rate for found in results)))
    ax.set_ylim(bottom=min(0, *(1.1 * found.sufficiency for found in results)))
    ax.legend(loc="lower right")
    return figure
