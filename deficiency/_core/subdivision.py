"""Branch and bound over a simplex in plain NumPy, for bounds that need no dual point.

The cells cover the simplex by construction, so this search is its own check.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deficiency._core.cover import Outcome, halved_simplices
from deficiency._core.types import Array

_MOST_WAITING = 10_000_000


class Verdicts(NamedTuple):
    """What is known of a claim that a function is at most 0, on each cell of a batch.

    Attributes:
        bounds: The function is at most this on the cell.
        values: Its value at the cell's centre.
        gram: Inner products of the vertices. A cell is halved along its longest edge in that norm.
    """

    bounds: Array
    values: Array
    gram: Array


def inner_products(cells: Array, weights: Array) -> Array:
    """A `gram` that has a weight for each coordinate of each cell."""
    offsets = cells - cells[:, :1]  # Or the lengths in a small cell would cancel to rounding.
    return (offsets * weights[:, None]) @ offsets.mT


def subdivide(
    size: int,
    judge: Callable[[Array], Verdicts],
    most_cells: int,
    batch: int,
    report: Callable[[int], object] = int,
) -> Outcome:
    """Cover the distributions on `size` points. `judge` takes cells as (cell, vertex, point)."""
    waiting, cells, edges = [np.eye(size)[None]], 0, np.array(np.triu_indices(size, 1)).T
    while waiting:
        taken = waiting.pop()
        if len(taken) > batch:
            waiting.append(taken[:-batch])
            taken = taken[-batch:]
        cells += len(taken)
        if cells > most_cells or size**2 * batch * len(waiting) > _MOST_WAITING:
            return Outcome(False, min(cells, most_cells))
        bounds, values, gram = judge(taken)
        report(len(taken))
        if values.max() > 0:
            return Outcome(False, cells, taken[values.argmax()].mean(axis=0))
        open_ = ~(bounds <= 0)  # NaN proves nothing.
        if open_.any():
            if size == 1:
                return Outcome(False, cells)
            taken, gram, (i, j) = taken[open_], gram[open_], edges.T
            longest = (gram[:, i, i] + gram[:, j, j] - 2 * gram[:, i, j]).argmax(axis=1)
            halves = halved_simplices(taken, edges[longest]).reshape(-1, size, size)
            if waiting and len(halves) < batch:  # Keep the batches full.
                halves = np.concatenate([waiting.pop(), halves])
            waiting.append(halves)
    return Outcome(True, cells)
