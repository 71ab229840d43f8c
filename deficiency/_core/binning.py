"""Channels of binned distributions, which remember what their bins may hide.

Binning is processing, so it makes a mechanism look more private than it is. A binned channel of two
rows therefore carries a *sharper* one, which tells at least as much as the distributions do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.checks import check_size
from deficiency._core.errors import InputError
from deficiency._core.labels import attach
from deficiency._core.types import Array, Labelled

MOST_CELLS = 40_000_000
# Many edges are meant to cover the distributions. Few may be meant as a coarse reading.
_LEAST_FINE_EDGES, _MOST_IN_TAILS, _LEAST_INSIDE = 20, 0.05, 0.001
# Each tail is probed in this many further bins, each a tenth wider than the last.
_TAIL_BINS, _GROWTH = 400, 1.1
# An entry below this may have lost its digits, and one beside it may have become 0.
LEAST_TRUSTED = 1e-290
REMEDY = (
    "Give binned wider and finer edges. If the bins are the real outputs, pass "
    "numpy.asarray(channel)"
)


class Origin:
    """A channel's entries, and what gives a sharper channel for any two of its rows."""

    def __init__(self, values: Array, sharpen: Callable[[list[int]], Array]) -> None:
        self.values, self.sharpen = values, sharpen

    def __deepcopy__(self, memo: Any) -> Origin:
        return self  # pandas copies a table's `attrs` at every step.


class Binned(np.ndarray):
    """An array with `attrs`, which its views and copies keep, as a DataFrame's do."""

    attrs: dict[str, Origin]

    def __array_finalize__(self, source: Any) -> None:
        self.attrs = getattr(source, "attrs", {})

    def __array_wrap__(self, result: Any, context: Any = None, scalar: bool = False) -> Any:
        return result[()] if scalar else np.asarray(result)

    def __reduce__(self) -> Any:
        return _with_attrs, (np.asarray(self), self.attrs)


def _with_attrs(channel: Any, attrs: dict[str, Origin]) -> Any:
    channel = channel if hasattr(channel, "attrs") else channel.view(Binned)
    channel.attrs = attrs
    return channel


def remembering(channel: Labelled, sharpen: Callable[[list[int]], Array]) -> Labelled:
    return _with_attrs(channel, {"binned": Origin(np.array(channel), sharpen)})


def sharpener(channel: Any) -> Callable[[], Array] | None:
    """For a binned channel, or one with its rows swapped or picked, what gives the sharper one."""
    origin = getattr(channel, "attrs", {}).get("binned")
    if origin is None or np.shape(channel) != (2, origin.values.shape[1]):
        return None
    matches = [(origin.values == row).all(axis=1) for row in np.asarray(channel)]
    if not all(each.any() for each in matches):
        return None
    return partial(origin.sharpen, [int(each.argmax()) for each in matches])


def underflows(channel: Array) -> bool:
    return bool(channel.min(where=channel > 0, initial=1) < LEAST_TRUSTED)


def binned(distributions: Any, edges: ArrayLike) -> Labelled:
    """A row for each distribution, and a column for each bin (a, b] and for the two tails.

    Binning forgets where in its bin a value fell. The channel remembers that, so a privacy figure
    or a two-state comparison that wider or finer bins would change is refused. Size limit: 4e7
    cells.

    Args:
        distributions: SciPy distributions, such as `scipy.stats.norm(0, 1)`. With a dictionary,
            its keys label the rows and intervals label the columns.
        edges: Finite and increasing.

    Examples:
        >>> from scipy.stats import norm
        >>> import deficiency as dfc
        >>> dfc.channels.binned([norm(0), norm(1)], [0, 1]).round(3).tolist()
        [[0.5, 0.341, 0.159], [0.159, 0.341, 0.5]]
    """
    if not hasattr(distributions, "__len__") or len(distributions) == 0:
        raise InputError(
            f"distributions is {distributions!r}", "Pass a list, with one for each state"
        )
    cells = len(distributions) * (np.size(edges) + 1)
    check_size("binning", "its number of cells", cells, MOST_CELLS, "Use fewer edges")
    points = _checked_edges(edges)
    is_named = isinstance(distributions, Mapping)
    items = dict(distributions if is_named else enumerate(distributions))
    for key, each in items.items():
        _check_distribution(each, f"distributions[{key!r}]")
    channel = np.array([_masses(each, points) for each in items.values()])
    in_tails = channel[:, [0, -1]].sum(axis=1)
    is_missed = len(points) > 1 and in_tails.min() > 1 - _LEAST_INSIDE
    if is_missed or (len(points) >= _LEAST_FINE_EDGES and in_tails.max() > _MOST_IN_TAILS):
        raise InputError(
            f"{in_tails.max():.0%} of a distribution lies beyond the edges, where its values are "
            "not told apart",
            "Widen the edges",
        )
    if is_named:
        import pandas

        bins = pandas.IntervalIndex.from_breaks([-math.inf, *points, math.inf])
        channel = attach(channel, pandas.Index(list(items)), bins).copy()
    return remembering(channel, partial(_sharper, list(items.values()), points))


def _checked_edges(edges: ArrayLike) -> Array:
    points = np.array(edges, dtype=np.float64)
    if points.ndim != 1 or len(points) == 0:
        raise InputError(f"edges has shape {points.shape}", "Pass a sequence of at least one edge")
    if not np.isfinite(points).all():
        raise InputError("edges must be finite", "The two tails are added for you")
    if (np.diff(points) <= 0).any():
        i = int(np.argmax(np.diff(points) <= 0)) + 1
        raise InputError(
            f"edges[{i}] is {points[i]:g}, after {points[i - 1]:g}", "Edges must increase"
        )
    return points


def _check_distribution(distribution: Any, name: str) -> None:
    if not hasattr(distribution, "cdf") or not {"sf", "ccdf"} & set(dir(distribution)):
        raise InputError(
            f"{name} is a {type(distribution).__name__}, which lacks cdf or sf",
            "Pass a frozen SciPy distribution, such as scipy.stats.norm(0, 1)",
        )
    if np.ndim(below := distribution.cdf(0.0)):
        raise InputError(f"{name} has an array of parameters", "Pass one for each state")
    if not np.isfinite(below):
        raise InputError(f"{name} has no probability for some edge", "Check its parameters")


def _masses(distribution: Any, edges: Array) -> Array:
    survival = distribution.sf if hasattr(distribution, "sf") else distribution.ccdf
    with np.errstate(over="ignore"):  # Some compute both branches of a tail, and keep one.
        below, above = distribution.cdf(edges), survival(edges)
    below, above = np.concatenate([[0], below, [1]]), np.concatenate([[1], above, [0]])
    # A difference of numbers near 1 has no digits, so each bin is measured from its own tail.
    masses = np.where(below[1:] <= 0.5, np.diff(below), -np.diff(above))
    return np.maximum(masses, 0)


def _sharper(distributions: list[Any], edges: Array, rows: list[int]) -> Array:
    """The tails are binned too, and each bin is split between its extreme likelihood ratios.

    Those are judged from the bin's two halves: if the log ratio is linear, its ends are as far from
    its middle as the halves are from each other. Twice that is allowed.
    """
    step = np.diff(edges).min() if len(edges) > 1 else 1e-3 * max(abs(edges[0]), 1)
    reach = np.cumsum(step * _GROWTH ** np.arange(_TAIL_BINS))
    edges = np.concatenate([edges[0] - reach[::-1], edges, edges[-1] + reach])
    halved = np.sort(np.append(edges, (edges[:-1] + edges[1:]) / 2))
    masses = np.array([_masses(distributions[row], halved) for row in rows])
    halves = masses[:, 1:-1].reshape(2, -1, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratios = np.log(halves[1]) - np.log(halves[0])
        spread = 2 * np.abs(log_ratios[:, 0] - log_ratios[:, 1])
    # A half that is empty, or that only one row emits, has no ratio to extrapolate.
    smooth = np.isfinite(spread)
    zero, one = halves[:, smooth].sum(axis=2)
    small = 1 / (1 + np.exp(spread[smooth].clip(0, 700)))
    upper, lower = [zero * small, one * (1 - small)], [zero * (1 - small), one * small]
    beyond = np.diag(masses[:, [0, -1]].sum(axis=1))
    return np.hstack([upper, lower, halves[:, ~smooth].reshape(2, -1), beyond])
