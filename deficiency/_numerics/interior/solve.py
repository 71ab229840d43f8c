"""Follow the central path until a bracket closes."""

import math
import threading
from collections.abc import Callable, Iterator

import numpy as np

from deficiency._core.progress import share_of_digits
from deficiency._core.types import Array
from deficiency._numerics.compilation import kernel
from deficiency._numerics.dense import copy
from deficiency._numerics.interior.blocks import load_basis
from deficiency._numerics.interior.path import Workspace, advance, new_workspace
from deficiency._numerics.interior.program import Point, Program, new_point, program
from deficiency._numerics.interior.record import Record, new_record, update_record
from deficiency._numerics.interior.starts import start, start_by_em

_USUAL_STEPS, _MOST_STEPS = 12, 80
# Proximal terms for the primal and the dual step. They bound the condition number of the Newton
# system; a degenerate problem on which one pair stalls is started again with the next.
_DAMPINGS = ((1e-10, 1e-10), (1e-8, 1e-8), (1e-7, 1e-11), (1e-13, 1e-8), (1e-5, 1e-6))
# Multiply-adds between two returns to Python, which draws the bar and hears Ctrl-C.
_WORK_AT_A_TIME = 100_000_000
_MOST_WORK_TO_REUSE = 50_000

_last = threading.local()


def _seconds_to_follow(
    problem: Program,
    at: Point,
    workspace: Workspace,
    record: Record,
    steps: tuple[int, int],
    tol: float,
    targets: Array,
    *_: object,
) -> float:
    """In Python, for a whole path of the usual length."""
    n_blocks, size = workspace.blocks.factors.shape[:2]
    by_block = 1e-6 * size * (problem.basis.size / size + 2 * size + workspace.shared.rows.shape[1])
    a_step = (
        3e-5 * len(at.primal.flat) + n_blocks * by_block + 5e-8 * len(workspace.shared.matrix) ** 3
    )
    return _USUAL_STEPS * a_step * max(len(targets), 1)


@kernel(compiling=25, foreseen=_seconds_to_follow)
def _follow_path(
    problem: Program,
    at: Point,
    workspace: Workspace,
    record: Record,
    steps: tuple[int, int],
    tol: float,
    targets: Array,
    weights: Array,
    duals: Array,
) -> bool:
    """Take the steps numbered in this range, and say whether the record's gap is within `tol`.

    With any `targets`, do so for each of them as the program's one block, and write its results.
    """
    closed, target = False, problem.floor if problem.is_total_variation else problem.counts
    suits_em = problem.sums_across_blocks and not (
        problem.is_total_variation or problem.has_adversary
    )
    for row in range(max(len(targets), 1)):
        if len(targets):
            copy(targets[row], target[0])
            record.bounds[0], record.bounds[1] = -math.inf, math.inf
        for number in range(steps[0], steps[1]):
            if number == 0 and suits_em:
                start_by_em(problem, at)
            elif number % _MOST_STEPS == 0:
                start(problem, at)
            else:
                advance(problem, at, workspace, _DAMPINGS[number // _MOST_STEPS])
            if (
                len(record.duals)
                and update_record(problem, at, workspace.wanted, workspace.terms.g, record) <= tol
            ):
                closed = True
                break
        if len(targets):
            copy(record.weights[0], weights[row])
            copy(record.duals[0], duals[row])
    return closed


_ALL_STEPS = _MOST_STEPS * len(_DAMPINGS)
_NO_ROWS = np.empty((0, 0))


def work_of_a_step(basis: Array, n_blocks: int) -> int:
    return n_blocks * basis.size * (min(basis.shape) + 30)


def _point_and_workspace(problem: Program) -> tuple[Point, Workspace]:
    """For a small program, allocation is much of the call. So each thread reuses its last."""
    layout = [getattr(field, "shape", field) for field in problem]
    if layout == getattr(_last, "layout", None):
        at, workspace = _last.memory
        load_basis(workspace.blocks, problem.basis)
        if not problem.has_adversary:
            at.prior[:] = problem.fixed_prior
        return at, workspace
    memory = new_point(problem, problem.fixed_prior), new_workspace(problem)
    if work_of_a_step(problem.basis, len(problem.block_prior)) <= _MOST_WORK_TO_REUSE:
        _last.layout, _last.memory = layout, memory
    return memory


def solve(problem: Program, tol: float, report: Callable[[float], object]) -> Record:
    """`report` is told of each further share of the digits that `tol` asks for."""
    at, workspace = _point_and_workspace(problem)
    record = new_record(problem)
    work = (
        work_of_a_step(problem.basis, len(problem.block_prior)) + workspace.shared.matrix.size * 300
    )
    stride, done = max(1, _WORK_AT_A_TIME // work), 0.0
    for first in range(0, _ALL_STEPS, stride):
        steps = first, min(first + stride, _ALL_STEPS)
        if _follow_path(problem, at, workspace, record, steps, tol, _NO_ROWS, _NO_ROWS, _NO_ROWS):
            break
        share = share_of_digits(record.bounds[1] - record.bounds[0], tol)
        report(share - done)
        done = share
    return record


def solve_rows(basis: Array, targets: Array, smooth: bool, tol: float) -> tuple[Array, Array]:
    """(weights, duals) for each row of `targets`, as a program of its own."""
    problem = program(basis, targets[:1], smooth=smooth, across=False)
    at, workspace = _point_and_workspace(problem)
    record = new_record(problem)
    weights, duals = np.empty((len(targets), len(basis))), np.empty(targets.shape)
    rows = np.array(targets, order="C")
    _follow_path(problem, at, workspace, record, (0, _ALL_STEPS), tol, rows, weights, duals)
    return weights, duals


def iterates(problem: Program) -> Iterator[Point]:
    """Every point of the path, for a caller with a bracket of its own. Each overwrites the last."""
    at, workspace = new_point(problem, problem.fixed_prior), new_workspace(problem)
    unkept = Record(_NO_ROWS, _NO_ROWS, np.empty(0), np.empty(0))
    for number in range(_ALL_STEPS):
        _follow_path(
            problem, at, workspace, unkept, (number, number + 1), 0.0, _NO_ROWS, _NO_ROWS, _NO_ROWS
        )
        yield at
