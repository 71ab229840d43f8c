"""Pictures of curves and comparisons. Each function returns a matplotlib `Figure`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from deficiency._bottlenecks.curve import Curve
from deficiency._core.errors import InputError
from deficiency._core.labels import axis_labels
from deficiency._orders.decomposition.certificate import Decomposition
from deficiency._orders.result import Deficiency

__all__ = ["comparison", "decomposition", "information_plane", "simplex", "witness"]

_BLUE, _ORANGE, _GREEN = "#0072b2", "#d55e00", "#009e73"
_MOST_TICKS = 30
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])


def _canvas(ax: Axes | None, size: tuple[float, float]) -> tuple[Any, Axes]:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=size, layout="constrained")
    return ax.figure, ax


def _shortened(label: object) -> str:
    text = str(label)
    return text if len(text) <= 24 else text[:23] + "…"


def _names(table: Any, axis: int) -> list[str]:
    labels = axis_labels(table, axis)
    return [_shortened(name) for name in (range(table.shape[axis]) if labels is None else labels)]


def _colour(curve: Curve) -> str:
    """The IB is orange and the DB is blue. Finite M are shades between them."""
    nearness = (curve.n_samples or np.inf) ** -0.4
    return to_hex(nearness * np.array(to_rgb(_ORANGE)) + (1 - nearness) * np.array(to_rgb(_BLUE)))


def _draw_curve(ax: Axes, curve: Curve, end: float) -> None:
    known = "" if curve.converged else ", best known"
    if curve.method == "dib":
        style: dict[str, Any] = {"color": _GREEN, "markersize": 4, "linewidth": 0.8, "zorder": 3}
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
    figure, ax = _canvas(ax, (6.4, 4.4))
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


def decomposition(
    found: Decomposition,
    *,
    names: Sequence[str] = ("the first", "the second"),
    intervals: ArrayLike | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A bar for each part. `names` are the sources', and `intervals` has each (low, high).

    Examples:
        >>> import deficiency as dfc
        >>> parts = dfc.partial_information([[[8, 1], [2, 3]], [[2, 2], [1, 6]]])
        >>> dfc.plot.decomposition(parts).savefig("parts.png")
    """
    figure, ax = _canvas(ax, (6.4, 3.0))
    labels = [*(f"unique to {_shortened(name)}" for name in names), "shared", "synergy"]
    ax.barh(range(4), [part.value for part in found.parts], color=[_BLUE, _ORANGE, "grey", _GREEN])
    if intervals is not None:
        ax.hlines(range(4), *np.transpose(intervals), color="k", label="sampling interval")
        ax.legend()
    ax.set_yticks(range(4), labels, parse_math=False)
    ax.invert_yaxis()
    ax.set_xlabel(f"information [{found.unit}], by the {found.measure} measure")
    ax.set_title(title or "", parse_math=False)
    return figure


def witness(found: Deficiency, *, ax: Axes | None = None) -> Figure:
    """The randomizer as a heat map.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> dfc.plot.witness(dfc.kl_deficiency(bsc(0.3), bsc(0.1), side="input")).savefig("r.png")
    """
    figure, ax = _canvas(ax, (5.2, 4.4))
    values = np.asarray(found.randomizer)
    image = ax.imshow(values, vmin=0, vmax=1, cmap="Blues", aspect="auto")
    figure.colorbar(image, ax=ax, label="probability")
    rows, columns = _names(found.randomizer, 0), _names(found.randomizer, 1)
    if len(rows) <= _MOST_TICKS:
        ax.set_yticks(range(len(rows)), rows, parse_math=False)
    if len(columns) <= _MOST_TICKS:
        ax.set_xticks(range(len(columns)), columns, rotation=45, ha="right", parse_math=False)
    if max(values.shape) <= 8:
        for (i, j), value in np.ndenumerate(values):
            colour = "white" if value > 0.6 else "black"
            ax.text(j, i, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
    names = ("target's input", "given's input")
    down, across = names if found.side == "input" else ("given's output", "target's output")
    ax.set(ylabel=down, xlabel=across)
    return figure


def simplex(found: Deficiency, *, ax: Axes | None = None) -> Figure:
    """For three outputs: the rows of `target`, their approximations, and what `given` can reach.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bec
        >>> found = dfc.kl_deficiency(bec(0.5), bec(0.2), side="input")
        >>> dfc.plot.simplex(found).savefig("simplex.png")
    """
    from scipy.spatial import ConvexHull

    if found.approximation.shape[1] != 3:
        raise InputError(f"a simplex needs three outputs, not {found.approximation.shape[1]}")
    figure, ax = _canvas(ax, (5.2, 4.4))
    ax.fill(*_CORNERS.T, facecolor="none", edgecolor="grey")
    if found.side == "input":
        given = found._pair.given @ _CORNERS
        outline = given[ConvexHull(given, qhull_options="QJ").vertices] if len(given) > 3 else given
        ax.fill(*outline.T, color=_BLUE, alpha=0.25, label="hull of given")
        ax.plot(*given.T, "s", color=_BLUE, markersize=4)
    target, reached = found._pair.target @ _CORNERS, np.asarray(found.approximation) @ _CORNERS
    ax.plot(*np.stack([target, reached]).transpose(2, 0, 1), color="grey", linewidth=0.8)
    ax.plot(*target.T, "o", color=_ORANGE, label="target")
    ax.plot(*reached.T, "k+", label="approximation")
    plain: dict[str, Any] = {"textcoords": "offset points", "parse_math": False}
    if len(target) <= _MOST_TICKS:
        for name, point in zip(_names(found.approximation, 0), target, strict=True):
            ax.annotate(name, point, xytext=(5, 3), fontsize=8, **plain)
    for name, corner in zip(_names(found.approximation, 1), _CORNERS, strict=True):
        ax.annotate(name, corner, xytext=(0, 6 if corner[1] else -14), ha="center", **plain)
    ax.set(aspect="equal", xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    ax.set_axis_off()
    ax.legend(loc="upper left", bbox_to_anchor=(-0.12, 1), fontsize=8, frameon=False)
    return figure


def comparison(*results: Deficiency, titles: Sequence[str] | None = None) -> Figure:
    """A column for each result: its witness, above its simplex if it has three outputs.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bec
        >>> found = dfc.kl_deficiency(bec(0.5), bec(0.2), side="input")
        >>> dfc.plot.comparison(found).savefig("comparison.png")
    """
    import matplotlib.pyplot as plt

    rows = 2 if any(found.approximation.shape[1] == 3 for found in results) else 1
    size = (4.3 * len(results), 3.7 * rows)
    figure, axes = plt.subplots(
        rows, len(results), figsize=size, layout="constrained", squeeze=False
    )
    titles = titles or [f"{found.side} side" for found in results]
    for found, title, column in zip(results, titles, axes.T, strict=True):
        witness(found, ax=column[0])
        name = "KL" if found.loss == "kl" else "Le Cam"
        heading = f"{title}\n{name} deficiency {round(found.value, 7):.4g} {found.unit}"
        column[0].set_title(heading, fontsize=10, parse_math=False)
        if found.approximation.shape[1] == 3:
            simplex(found, ax=column[1])
        elif rows == 2:
            column[1].set_axis_off()
    return figure
