"""Trade-off curves of two states."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deficiency._core.errors import InputError
from deficiency._orders.tradeoff import TradeoffCurve, greatest_gain
from deficiency._plots.canvas import PALETTE, canvas, shortened

# The default tolerance of a verdict. A smaller gain is not marked.
_LEAST_GAIN = 1e-8


def tradeoff(
    *curves: TradeoffCurve, labels: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """Type II against type I error. A dot marks where each curve gains most over another.

    The gain is the worst-row Le Cam deficiency: the other curve's tests must err that much more
    often, in both ways. A lower curve is a better detector, and a less private mechanism.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bec, bsc
        >>> curves = dfc.tradeoff_curve(bec(0.5)), dfc.tradeoff_curve(bsc(0.1))
        >>> dfc.plot.tradeoff(*curves, labels=["erasures", "flips"]).savefig("tradeoff.png")
    """
    if not curves or not all(isinstance(curve, TradeoffCurve) for curve in curves):
        raise InputError("these are not trade-off curves", "Pass results of tradeoff_curve")
    if labels is not None and len(labels) != len(curves):
        raise InputError(f"{len(labels)} labels for {len(curves)} curves", "Give one for each")
    names = [shortened(name) for name in labels or (f"curve {i}" for i in range(len(curves)))]
    figure, ax = canvas(ax, (5.2, 5.0))
    ax.plot([0, 1], [1, 0], ":", color="grey", linewidth=1)
    entries = []
    for curve, name, colour in zip(curves, names, cycle(PALETTE)):
        entries.append((ax.plot(curve.type_one, curve.type_two, color=colour)[0], name))
        gains = [greatest_gain(other, curve) for other in curves]
        over = int(np.argmax([gain.size for gain in gains]))
        size, prior, type_one, type_two = gains[over]
        if size > _LEAST_GAIN:
            ends = [type_one, type_one + size], [type_two, type_two + size]
            mark = ax.plot(*ends, "o--", color=colour, markevery=[0], clip_on=False)[0]
            entries.append((mark, f"gains {size:.3g} over {names[over]}, at prior {prior:.2f}"))
    lines, captions = zip(*entries, strict=True)
    # Matplotlib 3.9 drops an entry whose name starts with an underscore, so names are set later.
    legend = ax.legend(lines, [""] * len(lines), loc="upper right", fontsize=8)
    for text, caption in zip(legend.get_texts(), captions, strict=True):
        text.set(text=caption, parse_math=False)
    ax.set(xlabel="type I error", ylabel="type II error", xlim=(0, 1), ylim=(0, 1), aspect="equal")
    return figure
