"""Bottleneck curves in the information plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from deficiency._bottlenecks.curve import Curve
from deficiency._core.errors import InputError
from deficiency._plots.canvas import BLUE, GREEN, ORANGE, canvas


def _colour(curve: Curve) -> str:
    """The IB is orange and the DB is blue. Finite M are shades between them."""
    nearness = (curve.n_samples or np.inf) ** -0.4
    return to_hex(nearness * np.array(to_rgb(ORANGE)) + (1 - nearness) * np.array(to_rgb(BLUE)))


def _draw_curve(ax: Axes, curve: Curve, end: float) -> None:
    known = "" if curve.converged else ", best known"
    if curve.method == "dib":
        style: dict[str, Any] = {"color": GREEN, "markersize": 4, "linewidth": 0.8, "zorder": 3}
        rates, sufficiencies = np.unique([curve.rate, curve.sufficiency], axis=1)
        ax.plot(rates, sufficiencies, "s:", label=f"hard clusterings{known}", **style)
        return
    rates, colour = np.union1d(np.linspace(0, end, 600), curve.rate), _colour(curve)
    lower, upper = curve.bounds(rates)
    ax.fill_between(rates, lower, upper, color=colour, alpha=0.2, linewidth=0)
    ax.plot(rates, lower, color=colour, label=f"{curve.name}{known}, band {curve.band:.1e}")
    if curve.transitions:
        # The curve has each transition's slope where it is farthest above that slope's line.
        at = [(lower - each.beta * rates).argmax() for each in curve.transitions]
        label = "transitions (estimated)"
        ax.plot(
            rates[at], lower[at], "o", color=colour, fillstyle="none", clip_on=False, label=label
        )


def information_plane(
    *curves: Curve,
    points: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
    title: str | None = None,
    intervals: Sequence[tuple[ArrayLike, ArrayLike]] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Sufficiency against rate: each curve as achieved, and its band up to the outer bound.

    Args:
        curves: Curves of one channel, in one unit.
        points: Your own (rate, sufficiency) pairs, in that unit.
        labels: A name for each point.
        title: Shown as plain text.
        intervals: For each curve, (low, high) on the sufficiency of each point: its sampling band.
        ax: Axes to draw on.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> dfc.plot.information_plane(dfc.db_curve(bsc(0.1))).savefig("curve.png")
    """
    if len({curve.unit for curve in curves}) != 1:
        raise InputError("pass at least one curve, and all in the same unit")
    own = np.empty((0, 2)) if points is None else np.atleast_2d(np.asarray(points, dtype=float))
    if own.shape[1:] != (2,) or (labels is not None and len(labels) != len(own)):
        raise InputError("points must be (rate, sufficiency) pairs, with one label each if any")
    figure, ax = canvas(ax, (6.4, 4.4))
    end = 1.05 * max(1e-6, *own[:, 0], *(curve.rate.max() for curve in curves))
    for curve in curves:
        _draw_curve(ax, curve, end)
    for curve, ends in zip(curves, intervals or (), strict=False):
        order, name = np.argsort(curve.rate), curve.name
        rates = np.append(curve.rate[order], end)
        low, high = (np.asarray(each)[[*order, order[-1]]] for each in ends)
        style: dict[str, Any] = {"facecolor": "none", "linestyle": "--", "linewidth": 0.8}
        label = f"{name}, sampling band (not proved)"
        ax.fill_between(rates, low, high, edgecolor=_colour(curve), label=label, **style)
    ax.axhline(curves[0].information, color="grey", linestyle=":", linewidth=1, label="I(X;Y)")
    if len(own):
        ax.plot(*own.T, "kx", label="your points")
    for label, (x, y) in zip(labels or (), own.tolist(), strict=False):
        ax.annotate(label, (x, y), xytext=(5, 3), textcoords="offset points", parse_math=False)
    ax.set_xlabel(f"rate I(X;Z) [{curves[0].unit}]")
    ax.set_ylabel(f"sufficiency [{curves[0].unit}]")
    ax.set_title(title or "", parse_math=False)
    ax.set_xlim(0, end)
    ax.set_ylim(bottom=1.1 * own[:, 1].min(initial=0))
    ax.legend(loc="lower right")
    return figure
