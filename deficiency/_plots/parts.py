"""The parts of a decomposition."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from deficiency._orders.decomposition.certificate import Decomposition
from deficiency._plots.canvas import BLUE, GREEN, ORANGE, canvas, shortened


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
    figure, ax = canvas(ax, (6.4, 3.0))
    labels = [*(f"unique to {shortened(name)}" for name in names), "shared", "synergy"]
    ax.barh(range(4), [part.value for part in found.parts], color=[BLUE, ORANGE, "grey", GREEN])
    if intervals is not None:
        ax.hlines(range(4), *np.transpose(intervals), color="k", label="sampling interval")
        ax.legend()
    ax.set_yticks(range(4), labels, parse_math=False)
    ax.invert_yaxis()
    ax.set_xlabel(f"information [{found.unit}], by the {found.measure} measure")
    ax.set_title(title or "", parse_math=False)
    return figure
