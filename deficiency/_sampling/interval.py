"""`confidence_interval`: the basic bootstrap, widened by a Bayesian one."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.checks import as_level
from deficiency._core.errors import InputError
from deficiency._core.labels import attach, axis_labels
from deficiency._core.types import Array, Labels
from deficiency._sampling.counts import as_counts, from_posterior, resampled
from deficiency._sampling.replicates import replicates
from deficiency._sampling.sparsity import can_resample

_Table = tuple[Array, Labels, Labels]
# The bootstrap underrates the bias of a thin table, so the interval allows for up to this multiple.
# At 1, a 95% interval for a 3×30 table of 500 observations holds only 88% of the time.
_MOST_BIAS = 1.5


@dataclass(frozen=True, eq=False)
class ConfidenceInterval:
    """An estimate of sampling error, and not a proof. Its figures are shaped like the statistic.

    Attributes:
        estimate: The statistic of the tables as they were observed.
        low: The interval's lower end. Without `bounds` it may pass a limit of the statistic.
        high: The upper end.
        level: The share of such intervals that are meant to hold the population's value.
        standard_error: The standard deviation over resamples.
        bias: The mean over resamples, less `estimate`. The interval allows for it.
    """

    estimate: Any
    low: Any
    high: Any
    level: float
    standard_error: Any
    bias: Any


def _evaluated(statistic: Callable[..., Any], tables: list[_Table]) -> Array:
    value = statistic(*(attach(*table).copy() for table in tables))
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"statistic must return a number or an array of numbers, not a {type(value).__name__}"
        ) from None


def _replicate(
    statistic: Callable[..., Any], tables: list[_Table], by_row: bool, random: np.random.Generator
) -> Array:
    """The statistic of a resample, and of a draw from the posterior."""
    values = []
    for draw in (resampled, from_posterior):
        drawn = [(draw(counts, by_row, random), rows, columns) for counts, rows, columns in tables]
        values.append(_evaluated(statistic, drawn))
    return np.array(values)


def confidence_interval(
    statistic: Callable[..., Any],
    *counts: ArrayLike,
    level: float = 0.95,
    by_row: bool = False,
    n_resamples: int = 500,
    seed: int = 0,
    workers: int = 1,
    progress: bool = True,
    bounds: tuple[Any, Any] = (-math.inf, math.inf),
) -> ConfidenceInterval:
    """An interval for the value that `statistic` has in the population behind the counts.

    It spans two intervals. The basic bootstrap reflects the resamples' quantiles about the
    estimate, and so allows for the upward bias of information. It is stretched by half of that
    bias, which resamples underrate. Quantiles under a Dirichlet posterior allow for cells that are
    nearly empty, and for weak dependence.

    For a sparse table, or where the statistic is not finite on some resample, the interval is all
    of `bounds`, with a warning. For the first it is a `SparseTableWarning`.

    Args:
        statistic: Takes one table for each of `counts`, labelled alike, and returns a number, a
            bracket or an array. An array gets an interval for each entry.
        counts: Independent tables of whole numbers.
        level: The confidence, between 0 and 1.
        by_row: Keep the row totals fixed, as when each input was tried a set number of times.
        n_resamples: How many tables to draw, for each of the two.
        seed: For the draws.
        workers: Processes to use, through joblib.
        progress: Show a bar on a terminal when the work takes more than a second.
        bounds: The least and the most that the statistic can be, as numbers or arrays. The ends
            are kept within them.

    Examples:
        >>> import deficiency as dfc
        >>> found = dfc.confidence_interval(lambda counts: counts[0, 0] / 100, [[40, 10], [10, 40]])
        >>> round(found.low, 1), round(found.high, 1)
        (0.3, 0.5)
    """
    if not callable(statistic) or not counts:
        raise InputError("pass a function, and then at least one table of counts")
    level = as_level(level)
    if len(bounds) != 2 or not np.less_equal(*bounds).all():
        raise InputError(f"bounds is {bounds!r}", "Pass the least value and then the greatest")
    names = [f"counts[{i}]" for i in range(len(counts))] if len(counts) > 1 else ["the table"]
    checked = {name: as_counts(table, name) for name, table in zip(names, counts, strict=True)}
    tables = [
        (values, axis_labels(table, 0), axis_labels(table, 1))
        for values, table in zip(checked.values(), counts, strict=True)
    ]
    estimate = _evaluated(statistic, tables)
    replicate = partial(_replicate, statistic, tables, by_row)
    draws = np.array(replicates(replicate, n_resamples, seed, workers, progress))
    finite = np.isfinite(draws).all(axis=(0, 1)) & np.isfinite(estimate)
    if not finite.all():
        warnings.warn("the statistic is not always finite, so it has no interval", stacklevel=2)
    finite &= can_resample(checked, "the interval is the whole range")
    errors, beliefs = (np.where(finite, draws, 0) - np.where(finite, estimate, 0)).swapaxes(0, 1)
    tails = [(1 - level) / 2, (1 + level) / 2]
    bias, basic = errors.mean(axis=0), -np.quantile(errors, tails, axis=0)
    more_biased = basic - (_MOST_BIAS - 1) * bias
    ends = np.concatenate([basic, more_biased, np.quantile(beliefs, tails, axis=0)])
    low, high = np.clip([estimate + ends.min(axis=0), estimate + ends.max(axis=0)], *bounds)

    def figure(values: Array, otherwise: Any) -> Any:
        values = np.where(finite, values, otherwise)
        return values if values.ndim else float(values)

    return ConfidenceInterval(
        estimate=estimate if estimate.ndim else float(estimate),
        low=figure(low, bounds[0]),
        high=figure(high, bounds[1]),
        level=level,
        standard_error=figure(errors.std(axis=0, ddof=1), np.inf),
        bias=figure(bias, np.nan),
    )
