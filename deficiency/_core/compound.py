"""Channels built from other channels, or from continuous distributions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.checks import as_channel, as_count, check_size
from deficiency._core.columns import proportional_groups, summed_by_group
from deficiency._core.errors import InputError, warn
from deficiency._core.information import normalised
from deficiency._core.labels import attach, axis_labels, reorder
from deficiency._core.types import Array, Indices, Labelled, Labels

_MOST_CELLS = 40_000_000

# Many edges are meant to cover the distributions. Few may be meant as a coarse reading.
_LEAST_FINE_EDGES, _MOST_IN_TAILS = 20, 0.05


def merged(channel: ArrayLike) -> Labelled:
    """The channel with proportional columns added together, and columns of zeros left out.

    Such outputs say the same of the state, so no output-side deficiency changes. Columns keep the
    order in which they first appear, and the labels of merged ones are joined by `+`.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.channels.merged([[0.25, 0.25, 0.5], [0.125, 0.75, 0.125]]).shape
        (2, 3)
        >>> dfc.channels.merged([[0.25, 0.25, 0.5], [0.125, 0.625, 0.25]]).tolist()
        [[0.75, 0.25], [0.375, 0.625]]
    """
    values, columns = as_channel(channel, "channel"), axis_labels(channel, 1)
    groups = proportional_groups(values)
    if columns is not None:
        used = values.any(axis=0)
        columns = _joined_labels(columns[used], groups[used])
    return attach(summed_by_group(values, groups), axis_labels(channel, 0), columns).copy()


def _joined_labels(labels: Labels, groups: Indices) -> Labels:
    import pandas

    if groups.max() == len(groups) - 1:
        return labels
    members: list[list[Any]] = [[] for _ in range(groups.max() + 1)]
    for label, group in zip(labels, groups.tolist(), strict=True):
        members[group].append(label)
    joined = [each[0] if len(each) == 1 else "+".join(map(str, each)) for each in members]
    return pandas.Index(joined, name=labels.name, tupleize_cols=False)


def product(*channels: ArrayLike) -> Labelled:
    """Independent observations of one state: a column for each combination of outputs.

    The last channel's output changes fastest. Rows are matched by label, and labelled columns give
    a MultiIndex. Size limit: 4e7 cells in the result.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> dfc.channels.product(bsc(0.25), bsc(0.5))[0].tolist()
        [0.375, 0.375, 0.125, 0.125]
    """
    if not channels:
        raise InputError("there are no channels", "Pass at least one")
    rows, owner, factors = None, "", []
    for i, channel in enumerate(channels):
        name = f"channels[{i}]"
        factors.append(as_channel(reorder(channel, 0, rows, name, owner), name))
        if rows is None:
            rows, owner = axis_labels(channel, 0), name
        if len(factors[i]) != len(factors[0]):
            raise InputError(
                f"{name} has {len(factors[i])} rows, but channels[0] has {len(factors[0])}",
                "They must observe the same states",
            )
    widths = [factor.shape[1] for factor in factors]
    cells = len(factors[0]) * math.prod(widths)
    remedy = "Use power for repeats of one channel, or apply merged after each factor"
    check_size("a product", "its number of cells", cells, _MOST_CELLS, remedy)
    values = factors[0]
    for factor in factors[1:]:
        values = (values[:, :, None] * factor[:, None, :]).reshape(len(values), -1)
    columns = _combined_labels([axis_labels(channel, 1) for channel in channels], widths)
    return attach(values, rows, columns).copy()


def _combined_labels(labels: list[Labels], widths: list[int]) -> Labels:
    if len(labels) == 1 or all(each is None for each in labels):
        return labels[0]
    import pandas

    levels = [
        range(width) if each is None else each.to_flat_index()
        for each, width in zip(labels, widths, strict=True)
    ]
    return pandas.MultiIndex.from_product(levels)


def power(channel: ArrayLike, n: int) -> Labelled:
    """`n` independent uses of one channel, with a column for each way to count its outputs.

    The order in which outputs came says nothing of the state, so this is equivalent to `product`
    and far smaller: k outputs give C(n + k − 1, n) columns. The first has all n uses on the first
    output. Labelled columns give a MultiIndex of the counts. Size limit: the result's columns
    times the longer side of `channel` is at most 4e7.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> dfc.channels.power(bsc(0.25), 2)[0].round(6).tolist()
        [0.5625, 0.375, 0.0625]
    """
    from scipy.special import gammaln, xlogy

    values, n = as_channel(channel, "channel"), as_count(n, "n")
    n_outputs = values.shape[1]
    size = _number_of_countings(n, n_outputs) * max(values.shape)
    remedy = "Use fewer observations, or product for two or three uses of a wide channel"
    check_size("a power", "its columns times the channel's longer side", size, _MOST_CELLS, remedy)
    counts = _countings(n, n_outputs)
    # The multinomial formula, in logarithms so that nothing overflows and tails keep their digits.
    logs = np.tile(gammaln(n + 1) - gammaln(counts + 1).sum(axis=0), (len(values), 1))
    for column, count in zip(values.T, counts, strict=True):
        logs += xlogy(count, column[:, None])
    columns = axis_labels(channel, 1)
    if columns is not None:
        import pandas

        columns = pandas.MultiIndex.from_arrays(list(counts), names=list(columns))
    return attach(normalised(np.exp(logs)), axis_labels(channel, 0), columns).copy()


def _number_of_countings(n: int, n_outputs: int) -> int:
    """C(n + k − 1, n) or, where that is astronomical and slow to find, a number below it."""
    return math.comb(n + n_outputs - 1, min(n, n_outputs - 1, 30))


def _countings(n: int, n_outputs: int) -> Indices:
    """A column for each way to share `n` uses among the outputs, the first count falling."""
    left, steps = np.array([n]), []
    for _ in range(n_outputs - 1):
        # A counting with m uses left has m + 1 children, which leave 0, 1, ..., m.
        parents = np.repeat(np.arange(len(left)), left + 1)
        first_children = np.cumsum(left + 1) - (left + 1)
        still_left = np.arange(len(parents)) - first_children[parents]
        steps.append((parents, left[parents] - still_left))
        left = still_left
    counts, ancestors = [left], np.arange(len(left))
    for parents, count in reversed(steps):
        counts.append(count[ancestors])
        ancestors = parents[ancestors]
    return np.array(counts[::-1])


def binned(distributions: Any, edges: ArrayLike) -> Labelled:
    """A row for each distribution, and a column for each bin (a, b] and for the two tails.

    Binning forgets where in its bin a value fell, so make the bins fine wherever the likelihood
    ratio changes. Size limit: 4e7 cells.

    Args:
        distributions: Frozen SciPy distributions, such as `scipy.stats.norm(0, 1)`. With a
            dictionary, its keys label the rows and intervals label the columns.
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
    check_size("binning", "its number of cells", cells, _MOST_CELLS, "Use fewer edges")
    points = _checked_edges(edges)
    is_named = isinstance(distributions, Mapping)
    items = distributions.items() if is_named else enumerate(distributions)
    values = np.array([_masses(each, points, f"distributions[{key!r}]") for key, each in items])
    in_tails = values[:, [0, -1]].sum(axis=1).max()
    if len(points) >= _LEAST_FINE_EDGES and in_tails > _MOST_IN_TAILS:
        warn(
            f"{in_tails:.0%} of a distribution lies beyond the edges, where its values are not "
            "told apart. Widen the edges"
        )
    if not is_named:
        return values
    import pandas

    bins = pandas.IntervalIndex.from_breaks([-math.inf, *points, math.inf])
    return attach(values, pandas.Index(list(distributions)), bins).copy()


def _checked_edges(edges: ArrayLike) -> Array:
    points = np.asarray(edges, dtype=np.float64)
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


def _masses(distribution: Any, edges: Array, name: str) -> Array:
    if not (hasattr(distribution, "cdf") and hasattr(distribution, "sf")):
        raise InputError(
            f"{name} is a {type(distribution).__name__}, which lacks cdf or sf",
            "Pass a frozen SciPy distribution, such as scipy.stats.norm(0, 1)",
        )
    with np.errstate(over="ignore"):  # Some compute both branches of a tail, and keep one.
        below, above = distribution.cdf(edges), distribution.sf(edges)
    if np.shape(below) != edges.shape or not np.isfinite([below, above]).all():
        raise InputError(f"{name} has no probability for some edge", "Check its parameters")
    below, above = np.concatenate([[0], below, [1]]), np.concatenate([[1], above, [0]])
    # A difference of numbers near 1 has no digits, so each bin is measured from its own tail.
    masses = np.where(below[1:] <= 0.5, np.diff(below), -np.diff(above))
    return np.maximum(masses, 0)
