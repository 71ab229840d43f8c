"""The IB at one β: column generation for the encoder, branch and bound for the proof."""

from typing import NamedTuple

import numpy as np

from deficiency._bottlenecks.ib.certificate import log_coefficients
from deficiency._bottlenecks.ib.columns import Columns
from deficiency._bottlenecks.ib.search import PROVED, REFUTED, search
from deficiency._core.types import Array

# Up to this many corners the search usually closes, so it aims at the tolerance at once.
CLOSABLE_CORNERS = 5
_MOST_REFUTATIONS = 200


class Proof(NamedTuple):
    offsets: Array | None
    cells: int


def _attempt(columns: Columns, slack: float, most_cells: int) -> tuple[int, int, Array]:
    """Try to show that the offsets, lowered by `slack`, are feasible."""
    core, beta = columns.core, columns.beta
    coefficients = log_coefficients(core, columns.offsets - slack, beta)
    centre = np.empty(core.rows.shape[1])
    return *search(core.rows, coefficients, beta, core.corners, most_cells, centre), centre


def prove(columns: Columns, known: float, most_cells: int) -> Proof:
    """The best feasible offsets that `most_cells` cells can prove, if they beat the bound `known`.

    A point that refutes an attempt becomes a new code. When the tolerance is out of reach, the
    slack is lowered in stages, each proved in full, until the cells run out.
    """
    proof = Proof(None, 0)
    direct, shrink, refutations = columns.core.n_corners <= CLOSABLE_CORNERS, 0.8, 0
    while most_cells > 0 and refutations < _MOST_REFUTATIONS:
        least = 0.7 * columns.tol + (columns.height if columns.height > 0.2 * columns.tol else 0)
        gap = columns.value - known
        if gap <= 1.1 * least:
            break
        slack = least if direct else max(least, shrink * gap)
        outcome, used, centre = _attempt(
            columns, slack, most_cells * 3 // 4 if direct else most_cells
        )
        most_cells -= used
        if outcome == PROVED:
            # A stage that cost little more than the last one was too timid.
            shrink = shrink**2 if used < 2 * proof.cells + 10 else shrink
            proof, known = Proof(columns.offsets - slack, used), columns.value - slack
        elif outcome == REFUTED:
            refutations += 1
            columns.add(columns.peaks(centre[None])[0])
            columns.improve()
        elif direct:
            direct = False
        else:
            break
    return proof
