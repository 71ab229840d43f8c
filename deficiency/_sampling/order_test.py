"""`blackwell_test`: whether two samples could come from channels in Blackwell's order."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.information import normalised
from deficiency._core.labels import axis_labels, reorder
from deficiency._core.types import Array, Side
from deficiency._orders.le_cam.solve import solve
from deficiency._orders.pair import Pair, checked_pair
from deficiency._sampling.counts import as_counts, check_rows_observed, drawn_by_row, warn_if_sparse
from deficiency._sampling.replicates import replicates

# Far below the sampling error of any table that could be gathered.
_TOL = 1e-7
_MOST_EM_STEPS = 5000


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
    """The ordered channels under which the counts are likeliest, by EM from the randomizer `start`.

    Each count of `target` passed through `given` unseen, and so also informs that channel.
    """
    channel, randomizer = normalised(given + 0.5), normalised(start + 0.01)
    for _ in range(_MOST_EM_STEPS):
        fitted = channel @ randomizer if side == "output" else randomizer @ channel
        ratios = target / np.maximum(fitted, 1e-300)
        if side == "output":
            unseen, passed = channel * (ratios @ randomizer.T), randomizer * (channel.T @ ratios)
        else:
            unseen, passed = channel * (randomizer.T @ ratios), randomizer * (ratios @ channel.T)
        before = channel, randomizer
        channel, randomizer = normalised(given + unseen), normalised(passed + 1e-100)
        if max(np.abs(before[0] - channel).max(), np.abs(before[1] - randomizer).max()) < 1e-8:
            break
    return channel, normalised(channel @ randomizer if side == "output" else randomizer @ channel)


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
    independent samples. Other arguments are those of `confidence_interval`.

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
        warn_if_sparse(tables[-1], name)
    given, target = tables
    observed = solve(
        checked_pair(normalised(given), normalised(target), "worst", side, names), _TOL
    )
    if observed.upper <= _TOL:
        return OrderTest(1.0, observed.upper, n_resamples)
    channels = likeliest_order(given, target, observed.randomizer, side)
    replicate = partial(_replicate, channels, [table.sum(axis=1) for table in tables], side)
    draws = np.array(replicates(replicate, n_resamples, seed, workers, progress))
    as_large = int((draws >= observed.lower - _TOL).sum())
    return OrderTest((1 + as_large) / (1 + n_resamples), observed.upper, n_resamples)
