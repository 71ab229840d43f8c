"""What all pictures share."""

from typing import Any

from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
PALETTE = BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000"


def canvas(ax: Axes | None, size: tuple[float, float]) -> tuple[Any, Axes]:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=size, layout="constrained")
    return ax.figure, ax


def shortened(label: object) -> str:
    text = str(label)
    return text if len(text) <= 24 else text[:23] + "…"
