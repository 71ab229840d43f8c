"""Run the kernels of single deficiencies over many members, and in threads."""

import numpy as np

from deficiency._core.bracket import ROUNDING
from deficiency._core.information import normalised
from deficiency._core.labels import frozen
from deficiency._core.progress import progress_bar
from deficiency._core.types import Array
from deficiency._numerics.interior.solve import solve_members, work_of_a_step
from deficiency._numerics.mixture import NEGLIGIBLE, project_rows
from deficiency._numerics.runtime import in_threads
from deficiency._orders.kl.solve import solve as solve_kl
from deficiency._orders.le_cam.solve import solve as solve_le_cam
from deficiency._orders.loss import Loss
from deficiency._orders.many import linear
from deficiency._orders.many.certificate import Pairs, Solved, brackets
from deficiency._orders.pair import Pair
from deficiency._orders.result import Deficiency

# A member that takes more multiply-adds for a step gains nothing from company.
_MOST_WORK = 30_000
# The work of the members whose programs are held at once.
_WORK_AT_ONCE = 1_000_000


def _projections(given: Array, target: Array, tol: float) -> tuple[Array, Array]:
    """The input KL. An output that `given` never emits is left out, and the bracket judges that."""
    peaks = given.max(axis=1, keepdims=True)
    rows = frozen((target * (peaks > 0)).reshape(-1, target.shape[2]))
    weights, ratios = np.empty((len(rows), given.shape[1])), np.empty(rows.shape)
    peaks[peaks == 0] = 1
    project_rows(given / peaks, rows, weights, ratios, np.empty(len(rows)), tol)
    ratios = ratios.reshape(target.shape) / np.maximum(peaks, 1e-307)
    return weights.reshape(*target.shape[:2], -1), ratios


def _together(pairs: Pairs, loss: Loss, tol: float) -> Solved:
    given, target, prior, side = pairs
    if side == "input" and loss.smooth:
        randomizer, duals = _projections(given, target, tol)
    elif side == "input":
        randomizer, duals = linear.input_side(given, target)
    elif not loss.smooth:
        randomizer, duals, prior = linear.output_side(given, target, prior)
    else:
        floored = None if prior is None else np.maximum(prior, NEGLIGIBLE / prior.shape[1])
        found = solve_members(given.mT, target.mT, floored, tol, smooth=True, across=True)
        randomizer, duals = found.weights.mT, found.duals.mT
        prior = normalised(found.priors) if prior is None else prior
    return brackets(pairs, loss, randomizer, duals, prior)


def _alone(pair: Pair, loss: Loss, tol: float) -> Deficiency:
    return solve_kl(pair, tol) if loss.smooth else solve_le_cam(pair, tol)


def _fields(found: Deficiency) -> list[Array]:
    fields = (getattr(found, name) for name in Solved._fields)
    return [each.toarray() if hasattr(each, "toarray") else np.asarray(each) for each in fields]


def _solved(pairs: Pairs, loss: Loss, tol: float, is_small: bool) -> Solved:
    """A member that the common pass leaves open gets all that a single call would try."""
    if not is_small:
        members = (_fields(_alone(pairs.at(i), loss, tol)) for i in range(len(pairs.given)))
        return Solved(*map(np.stack, zip(*members, strict=True)))
    with np.errstate(all="ignore"):
        found = _together(pairs, loss, tol / 4)
    lower, upper = found.lower, found.upper
    found = Solved(np.minimum(lower, upper), *map(np.array, found[1:]))
    for i in np.flatnonzero(~((upper <= lower + tol) & (lower <= upper + ROUNDING))):
        for array, value in zip(found, _fields(_alone(pairs.at(i), loss, tol)), strict=True):
            array[i] = value
    return found


def solve(pairs: Pairs, loss: Loss, tol: float, progress: bool) -> Solved:
    count, blocks = len(pairs.given), pairs.target.shape[1 if pairs.side == "input" else 2]
    work, parts = work_of_a_step(pairs.given[0], blocks), []
    if pairs.prior is None and pairs.side == "output":
        work += pairs.target.shape[1] ** 3  # The adversary's matrix is factored too.

    step = max(1, _WORK_AT_ONCE // work)
    slices = [slice(first, first + step) for first in range(0, count, step)]

    def solve_some(members: slice) -> Solved:
        return _solved(pairs.at(members), loss, tol, work <= _MOST_WORK)

    with progress_bar("Fitting", progress, count, "problems") as advance:
        for part in in_threads(solve_some, slices):
            parts.append(part)
            advance(len(part.upper))
    return Solved(*map(np.concatenate, zip(*parts, strict=True)))
