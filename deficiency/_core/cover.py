"""The check of a branch and bound: that its leaves cover the domain, and that each bound holds.

The checker builds every cell itself, by halving an earlier one. It does not care why a search
chose a split, or in what order.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from deficiency._core.types import Array, Indices

LEAF = -1


class Batch(NamedTuple):
    """A search's account of some cells, with one row for each cell that it visited.

    Attributes:
        roots: The cells from which it started.
        origins: Each cell's place in a list of the roots and then both halves of each row.
        kept: The part of the cell that its bound does not rule out.
        splits: Two numbers that say how to halve `kept`. The first is LEAF if nothing is kept.
        duals: The dual point of the cell's bound.
    """

    roots: Array
    origins: Indices
    kept: Array
    splits: Array
    duals: Array


class Outcome(NamedTuple):
    proved: bool
    cells: int
    refutation: Array | None = None
    # The whole account, if it was short enough to keep.
    batches: list[Batch] | None = None


class Domain(Protocol):
    """A set on which a function is claimed to be at most 0, and the cells that tile it."""

    @property
    def whole(self) -> Array: ...

    def halves(self, cells: Array, splits: Array) -> Array:
        """Two cells that cover each cell, along a new second axis."""

    def rules_out(self, cells: Array, batch: Batch) -> bool:
        """Whether the claim holds on all of each leaf, and on each other cell outside `kept`."""


def is_covered(domain: Domain, batches: Iterable[Batch]) -> bool:
    unproved = {domain.whole.tobytes()}
    for batch in batches:
        n_roots, origins = len(batch.roots), batch.origins
        # A cell that descended from itself would prove itself.
        if not ((origins >= 0) & (origins < n_roots + 2 * np.arange(len(origins)))).all():
            return False
        halves = domain.halves(batch.kept, batch.splits).reshape(-1, *domain.whole.shape)
        listed = np.concatenate([batch.roots, halves])
        if not domain.rules_out(listed.take(origins, axis=0), batch):
            return False
        waiting = np.concatenate([np.ones(n_roots, bool), np.repeat(batch.splits[:, 0] != LEAF, 2)])
        waiting[origins] = False
        unproved.difference_update(cell.tobytes() for cell in batch.roots)
        unproved.update(cell.tobytes() for cell in listed.compress(waiting, axis=0))
    return not unproved


def halved_simplices(cells: Array, splits: Array) -> Array:
    """`halves` for cells given by their vertices: a split names the two ends of an edge."""
    each, (left, right) = np.arange(len(cells)), splits.astype(np.intp).T
    halves = np.stack([cells, cells], axis=1)
    halves[each, 0, left] = halves[each, 1, right] = (cells[each, left] + cells[each, right]) / 2
    return halves
