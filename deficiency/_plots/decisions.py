"""Who would lose if one model stood in for another."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deficiency._core.errors import InputError
from deficiency._core.labels import listed
from deficiency._plots.canvas import BLUE, ORANGE, canvas, shortened
from deficiency._predictions.result import PredictionComparison


def decisions(
    found: PredictionComparison, event: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """What `target` earns over `given` by acting on an event, at each cost ratio, with the band.

    A dashed line has the same with no adapter. Where the worst decision is not one to act on an
    event, such as your own, the picture has a bar for each of the decisions of that other kind.

    Args:
        found: A result of `compare_predictions`.
        event: One from `found.gains.event`. The default is that with the largest gain.
        ax: Where to draw.

    Examples:
        >>> import deficiency as dfc
        >>> states = [0, 1] * 200
        >>> found = dfc.compare_predictions(states, states[:320] + [0] * 80, states)
        >>> dfc.plot.decisions(found).savefig("decisions.png")
    """
    if not isinstance(found, PredictionComparison):
        raise InputError("this is not a comparison", "Pass a result of compare_predictions")
    gains = found.gains
    events = gains["event"].dropna().unique().tolist()
    if event is not None and event not in events:
        raise InputError(f"there is no event {event!r}", f"The events are {listed(events)}")
    if event is None:
        event = events[0] if len(events) == 1 else gains["event"][gains["gain"].idxmax()]
    figure, ax = canvas(ax, (7.0, 4.4))
    measure = f"gain of {shortened(found.target.name)} over {shortened(found.given.name)}"
    if event in events:
        _by_cost_ratio(found, gains["event"] == event, ax)
        ax.set_ylabel(measure, parse_math=False)
        ax.set_title(f"Acting when {event} (an estimate)", parse_math=False)
    else:
        others = gains[gains["event"].isna()]
        places, reach = range(len(others)), [others.gain - others.low, others.high - others.gain]
        ax.errorbar(others.gain, places, xerr=reach, fmt="o", color=BLUE, markersize=4)
        ax.axvline(0, color="grey", linewidth=1)
        ax.set_yticks(places, others.decision, parse_math=False, fontsize=7)
        ax.set_xlabel(f"{measure}, with the {100 * found.level:g}% band", parse_math=False)
        ax.invert_yaxis()
    return figure


def _by_cost_ratio(found: PredictionComparison, rows: Any, ax: Axes) -> None:
    curve = found.gains[rows]
    ax.axhline(0, color="grey", linewidth=1)
    band = f"{100 * found.level:g}% band"
    ax.fill_between(curve.cost_ratio, curve.low, curve.high, color=BLUE, alpha=0.2, label=band)
    ax.plot(curve.cost_ratio, curve.gain, color=BLUE, label="recalibrated")
    if found.as_issued:
        issued = found.as_issued.gains[rows]
        ax.plot(issued.cost_ratio, issued.gain, "--", color=ORANGE, label="as issued")
    ax.set(xscale="log", xlabel="cost of a miss, in false alarms")
    ax.legend(fontsize=8)
