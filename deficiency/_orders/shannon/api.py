"""`shannon_order`."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.bracket import rounded_down, warned
from deficiency._core.checks import as_channel, as_number, check_size
from deficiency._core.labels import attach, axis_labels, frozen
from deficiency._core.progress import progress_bar
from deficiency._orders.loss import DecisionProblem
from deficiency._orders.shannon.certificate import (
    ShannonDeficiency,
    ShannonInclusion,
    Strategies,
    earnings,
    listing_sizes,
    worst_row,
)
from deficiency._orders.shannon.solve import solve
from deficiency._orders.verdict import decided

_MOST_LISTED, _MOST_TARGET_CELLS = 10_000_000, 200


def _check_limits(given: tuple[int, ...], target: tuple[int, ...]) -> None:
    if len(given) == len(target) == 2:
        task = "the Shannon order"
        check_size(task, "the size of target", target[0] * target[1], _MOST_TARGET_CELLS)
        measure = "the list of encoders or decoders, with their scores,"
        check_size(task, measure, min(listing_sizes(given, target)), _MOST_LISTED)


def shannon_order(
    given: ArrayLike, target: ArrayLike, *, tol: float = 1e-8, progress: bool = True
) -> ShannonInclusion:
    """Whether `target` is a mixture of products P @ given @ Q, for deterministic P and Q.

    It holds if the worst row is within `tol` in total variation. The shapes need not match, and
    labels are not aligned. Size limits, for `given` of A×B and `target` of X×Y: X·Y ≤ 200, and
    the smaller of Y^B·X·A and A^X·Y·B is at most 1e7, which admits 6×6 against 6×6.

    Examples:
        >>> import deficiency as dfc
        >>> channel = dfc.channels.z_channel(0.3)
        >>> dfc.shannon_order(channel, channel[::-1]).holds
        True
    """
    tol = as_number(tol, "tol", positive=True)
    _check_limits(getattr(given, "shape", ()), getattr(target, "shape", ()))
    first, second = as_channel(given, "given"), as_channel(target, "target")
    _check_limits(first.shape, second.shape)
    rows, columns = axis_labels(target, 0), axis_labels(target, 1)
    with progress_bar("Shannon order", progress, unit="rounds") as advance:
        strategies, weights, prior, utility = solve(first, second, tol, advance)
    approximation = np.tensordot(weights, strategies.channels(first, second.shape[1]), 1)
    upper, (own, rival) = worst_row(second, approximation), earnings(first, second, prior, utility)
    found = ShannonDeficiency(
        lower=rounded_down(own - rival, upper),
        upper=upper,
        tol=tol,
        unit="",
        strategies=Strategies(*map(frozen, strategies)),
        weights=frozen(weights),
        approximation=attach(approximation, rows, columns),
        game=DecisionProblem(attach(prior, rows), attach(utility, rows, columns), own, rival),
        _given=first,
        _target=second,
    )
    return ShannonInclusion(decided(found, tol), warned(found))
