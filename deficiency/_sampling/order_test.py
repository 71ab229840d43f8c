"""`blackwell_test`: whether two samples could come from channels in Blackwell's order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.information import normalised
from deficiency._core.labels import axis_labels, reorder
from deficiency._core.types import Array, Side
from deficiency._orders.le_cam.solve import solve
from deficiency._orders.pair import Pair, checked_pair
from deficiency._sampling.counts import as_counts, check_rows_observed, drawn_by_row
from deficiency._sampling.replicates import replicates
from deficiency._sampling.sparsity import can_resample

# Far below the sampling error of any table that could be gathered.
_TOL = 1e-7
_MOST_EM_STEPS = 5000
_NOISE_WIDTHS = 3
# A p-value above this rejects nothing, and is not worth a second look.
_SECOND_LOOK = 0.15


@dataclass(frozen=True)
class OrderTest:
    """A test of "given simulates target". It is estimated by resampling, and is not a proof.

    Attributes:
        p_value: Small if the counts are unlikely under every such pair of channels.
        deficiency: The worst-row Le Cam deficiency of the observed frequencies.
        n_resamples: The p-value is at least 1 / (`n_resamples` + 1).
    """

    p_value: float
    deficiency: float
    n_resamples: int


def likeliest_order(given: Array, target: Array, start: Array, side: Side) -> tuple[Array, Array]:
    """The channel and randomizer under which the counts are likeliest, by EM from `start`.

    Each count of `target` passed through `given` unseen, and so also informs that channel.
    """
    channel, randomizer = normalised(given + 0.5), normalised(start)
    for _ in range(_MOST_EM_STEPS):
        fitted = channel @ randomizer if side == "output" else randomizer @ channel
        ratios = target / np.maximum(fitted, 1e-300)
        if side == "output":
            unseen, passed = channel * (ratios @ randomizer.T), randomizer * (channel.T @ ratios)
        else:
            unseen, passed = channel * (randomizer.T @ ratios), randomizer * (ratios @ channel.T)
        before = channel, randomizer
        channel, randomizer = normalised(given + unseen), normalised(passed + 1e-100 * (start > 0))
        if max(np.abs(before[0] - channel).max(), np.abs(before[1] - randomizer).max()) < 1e-8:
            break
    return channel, randomizer


def _sharpened(randomizer: Array, size: float) -> Array:
    """Without the entries that noise could account for, which puts a pair on the order's edge."""
    clear = randomizer >= randomizer.max(axis=1, keepdims=True) * min(_NOISE_WIDTHS / size**0.5, 1)
    return randomizer * (clear | (randomizer == randomizer.max(axis=0)))


def _replicate(
    channels: tuple[Array, Array], sizes: list[Array], side: Side, random: np.random.Generator
) -> float:
    drawn = (drawn_by_row(*each, random) for each in zip(channels, sizes, strict=True))
    given, target = map(normalised, drawn)
    return solve(Pair(given, target, None, side), _TOL).upper


def blackwell_test(
    given_counts: ArrayLike,
    target_counts: ArrayLike,
    *,
    side: Side,
    n_resamples: int = 199,
    seed: int = 0,
    workers: int = 1,
    progress: bool = True,
) -> OrderTest:
    """Test whether the channel behind `given_counts` simulates the one behind `target_counts`.

    Samples of a true order seldom pass `blackwell_order`, since noise breaks it. This test fits the
    likeliest ordered pair, and asks how often samples of that pair, with the same row totals, have
    as large a deficiency. A large p-value does not show that the order holds. The tables must be
    independent samples: for two models on one test set, `compare_predictions` is far more
    sensitive. A sparse table gets a p-value of 1, with a warning. Other arguments are those of
    `confidence_interval`.

    Examples:
        >>> import deficiency as dfc
        >>> erasures, flips = [[100, 0, 100], [0, 100, 100]], [[180, 20], [20, 180]]
        >>> dfc.blackwell_test(erasures, flips, side="output").p_value
        0.005
    """
    names, shared = ("given_counts", "target_counts"), int(side == "input")
    given_counts = reorder(given_counts, shared, axis_labels(target_counts, shared), *names)
    tables = []
    for name, table in zip(names, (given_counts, target_counts), strict=True):
        tables.append(as_counts(table, name))
        check_rows_observed(tables[-1], table, name)
    given, target = tables
    observed = solve(
        checked_pair(normalised(given), normalised(target), "worst", side, names), _TOL
    )
    is_sparse = not can_resample(dict(zip(names, tables, strict=True)), "the p-value is 1")
    if is_sparse or observed.upper <= _TOL:
        return OrderTest(1.0, observed.upper, n_resamples)
    sizes = [table.sum(axis=1) for table in tables]

    def p_value(channel: Array, randomizer: Array) -> float:
        garbled = normalised(channel @ randomizer if side == "output" else randomizer @ channel)
        replicate = partial(_replicate, (channel, garbled), sizes, side)
        draws = np.array(replicates(replicate, n_resamples, seed, workers, progress))
        return (1 + int((draws >= observed.lower - _TOL).sum())) / (1 + n_resamples)

    channel, randomizer = likeliest_order(given, target, observed.randomizer + 0.01, side)
    found = p_value(channel, randomizer)
    if found <= _SECOND_LOOK:
        # Noise leaves the likeliest pair further inside the order than the truth may be, and its
        # samples then fail too seldom.
        start = _sharpened(randomizer, min(size.min() for size in sizes))
        found = max(found, p_value(*likeliest_order(given, target, start, side)))
    return OrderTest(found, observed.upper, n_resamples)
