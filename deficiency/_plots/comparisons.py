"""Randomizers, and what they reach."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deficiency._core.errors import InputError
from deficiency._core.labels import axis_labels
from deficiency._orders.result import Deficiency, is_sparse
from deficiency._orders.tradeoff import TradeoffCurve
from deficiency._plots.canvas import BLUE, ORANGE, canvas, shortened
from deficiency._plots.tradeoffs import tradeoff

_MOST_TICKS = 30
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])


def _names(table: Any, axis: int) -> list[str]:
    labels = axis_labels(table, axis)
    return [shortened(name) for name in (range(table.shape[axis]) if labels is None else labels)]


def witness(found: Deficiency, *, ax: Axes | None = None) -> Figure:
    """The randomizer as a heat map.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> dfc.plot.witness(dfc.kl_deficiency(bsc(0.3), bsc(0.1), side="input")).savefig("r.png")
    """
    if is_sparse(found.randomizer):
        raise InputError("this randomizer is too large to draw", "For two rows, use plot.tradeoff")
    figure, ax = canvas(ax, (5.2, 4.4))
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
    figure, ax = canvas(ax, (5.2, 4.4))
    ax.fill(*_CORNERS.T, facecolor="none", edgecolor="grey")
    if found.side == "input":
        given = found._pair.given @ _CORNERS
        outline = given[ConvexHull(given, qhull_options="QJ").vertices] if len(given) > 3 else given
        ax.fill(*outline.T, color=BLUE, alpha=0.25, label="hull of given")
        ax.plot(*given.T, "s", color=BLUE, markersize=4)
    target, reached = found._pair.target @ _CORNERS, np.asarray(found.approximation) @ _CORNERS
    ax.plot(*np.stack([target, reached]).transpose(2, 0, 1), color="grey", linewidth=0.8)
    ax.plot(*target.T, "o", color=ORANGE, label="target")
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


def comparison(
    *results: Deficiency,
    titles: Sequence[str] | None = None,
    curves: Mapping[str, TradeoffCurve] | None = None,
) -> Figure:
    """A column for each result: its witness, above its simplex if it has three outputs.

    Trade-off `curves`, by name, are drawn in a first column.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bec
        >>> found = dfc.kl_deficiency(bec(0.5), bec(0.2), side="input")
        >>> dfc.plot.comparison(found).savefig("comparison.png")
    """
    import matplotlib.pyplot as plt

    rows = 2 if any(found.approximation.shape[1] == 3 for found in results) else 1
    columns = len(results) + bool(curves)
    size = (4.3 * columns, 3.7 * rows)
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    if curves:
        tradeoff(*curves.values(), labels=list(curves), ax=axes[0, 0])
        if rows == 2:
            axes[1, 0].set_axis_off()
        axes = axes[:, 1:]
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
