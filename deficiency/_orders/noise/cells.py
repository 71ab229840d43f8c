"""Bounds that hold on a whole cell of priors. docs/mathematics.md proves them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deficiency._core.cover import Outcome
from deficiency._core.information import row_dot, safe_log
from deficiency._core.subdivision import Verdicts, inner_products, subdivide
from deficiency._core.types import Array, Indices

# Singular values below this share of the largest are rounding, and so is this share of a sum.
NOISE = 1e-13
# A change of this share is so far above that noise that its ratios are accurate.
CLEAR = 1e-6
# An output is likely if it has this share of what a uniform distribution would give it.
_LIKELY = 0.1
_BATCH_NUMBERS = 1_000_000


def first_rows(given: Array, target: Array) -> Indices:
    return np.sort(np.unique(np.hstack([given, target]), axis=0, return_index=True)[1])


def distinct_rows(given: Array, target: Array) -> tuple[Array, Array]:
    """Without repeated inputs or silent outputs, neither of which changes an information."""
    first = first_rows(given, target)
    given, target = given[first], target[first]
    return given[:, given.any(axis=0)], target[:, target.any(axis=0)]


def least_variance(given: Array, target: Array, spread: Array) -> Array:
    """For each row of `spread`, the L with given @ L = target and the least Σ_z L² / spread²."""
    scaled = given * spread[:, None, :]
    norms = np.linalg.norm(scaled, axis=2, keepdims=True)
    norms[norms == 0] = 1
    inverse = spread[:, :, None] * np.linalg.pinv(scaled / norms, rtol=NOISE) / norms.mT
    lift = inverse @ target
    return lift + inverse @ (target - given @ lift)


def is_resolved(given: Array) -> bool:
    """Whether each move of the prior changes the output either clearly, or only by rounding.

    In between, the rounding of an equation could change a ratio by any amount.
    """
    scaled = given / given.max(axis=0)
    contrasts = np.linalg.svd(scaled - scaled.mean(axis=0), compute_uv=False)
    return bool(((contrasts > CLEAR) | (contrasts < NOISE / 10)).all())


def _solve(given: Array, target: Array, lifts: Array, outputs: Array) -> Any:
    """Whether given @ L = target for each L, with each entry as near as rounding allows."""
    scales = given @ np.abs(lifts) + target + outputs
    return (np.abs(given @ lifts - target) <= NOISE * scales).all(axis=(1, 2))


def _lifts(given: Array, target: Array, cells: Array) -> Array:
    """Where a vertex never gives an output, that column of L must avoid what the vertex emits."""
    spread = np.maximum(cells.mean(axis=1) @ given, 1e-300) ** -0.5
    lifts = least_variance(given, target, spread)
    emitted, absent = cells @ given > 0, cells @ target == 0
    for y in np.flatnonzero(absent.any(axis=(0, 1))):
        touching = absent[:, :, y].any(axis=1)
        barred = (emitted[touching] & absent[touching][:, :, y, None]).any(axis=1)
        lifts[touching, :, y] = least_variance(given, target[:, [y]], spread[touching] * ~barred)[
            ..., 0
        ]
    return lifts


def _contraction_verdicts(given: Array, target: Array, claim: float, cells: Array) -> Verdicts:
    """η diag(m) − Lᵀ diag(p given) L + (1 − η) mᵀ m ⪰ 0 at each vertex p, where m = p target."""
    lifts, outputs = _lifts(given, target, cells), cells @ target
    centre = outputs.mean(axis=1, keepdims=True)
    moments = (lifts.mT[:, None] * (cells @ given)[:, :, None, :]) @ lifts[:, None]
    squares = outputs[..., None] * outputs[..., None, :]
    if claim < 1:
        # The square is then convex, so a tangent stands in for it. That is taken near the centre,
        # but without the outputs that some vertex lacks, where it would have no room to err.
        offsets = outputs - centre * outputs.all(axis=1, keepdims=True)
        squares -= offsets[..., None] * offsets[..., None, :]
    matrices = (1 - claim) * squares - moments
    each = np.arange(target.shape[1])
    matrices[..., each, each] += claim * outputs
    # Adding a constant to a function changes no variance, so one output is left out. It must be
    # likely at every vertex: if not, a violation there cancels to less than rounding.
    least = outputs.min(axis=1, keepdims=True)
    anchored = least.max(axis=(1, 2)) > _LIKELY / len(each)
    # Each entry is judged on its own scale.
    sizes = claim * outputs + moments[..., each, each] + np.abs(squares[..., each, each])
    kept = (sizes > 0) & (each != least.argmax(axis=2)[..., None])
    scales = kept / np.sqrt(np.where(kept, sizes, 1))
    matrices = matrices * scales[..., None] * scales[..., None, :]
    sound = _solve(given, target, lifts, centre) & np.isfinite(matrices).all(axis=(1, 2, 3))
    matrices[~(sound & anchored)] = -np.eye(len(each))
    violations = -np.linalg.eigvalsh(matrices)[:, :, 0].min(axis=1) - NOISE
    return Verdicts(violations, np.zeros(len(cells)), _metric(cells))


def _metric(cells: Array) -> Array:
    """Edges are measured in the χ² norm at the cell's centre."""
    return inner_products(cells, 1 / cells.mean(axis=1))


def contraction_work(given: Array, target: Array) -> int:
    """About the multiply-adds of one cell."""
    (n, z), y = given.shape, target.shape[1]
    return n * (y**2 * (z + y + 30) + 10 * n * z) + 5000


def prove_contraction(
    given: Array,
    target: Array,
    claim: float,
    most_cells: int,
    report: Callable[[int], object] = int,
) -> Outcome:
    batch = int(
        np.clip(_BATCH_NUMBERS // (target.size * (given.shape[1] + target.shape[1])), 1, 256)
    )
    with np.errstate(all="ignore"):
        judge = partial(_contraction_verdicts, given, target, claim)
        return subdivide(len(given), judge, most_cells, batch, report)


def informations(channel: Array, priors: Array, outputs: Array | None = None) -> Array:
    """Σₓ p[x] D(channel[x] ‖ q) for each prior p: the information, if q is left as p channel."""
    own = priors @ channel
    logs = safe_log(own if outputs is None else outputs)
    return priors @ row_dot(channel, safe_log(channel)) - row_dot(own, logs)


def _capability_verdicts(given: Array, target: Array, claim: float, cells: Array) -> Verdicts:
    centres = cells.mean(axis=1)
    above = informations(target, cells, (centres @ target)[:, None]) - informations(given, cells)
    values = informations(target, centres) - informations(given, centres)
    return Verdicts(above.max(axis=1) - claim, values - claim, _metric(cells))


def capability_work(given: Array, target: Array) -> int:
    n, outputs = len(given), given.shape[1] + target.shape[1]
    return n * (n + 30) * outputs + 3 * n**3


def prove_capability(
    given: Array,
    target: Array,
    claim: float,
    most_cells: int,
    report: Callable[[int], object] = int,
) -> Outcome:
    batch = int(np.clip(10 * _BATCH_NUMBERS // capability_work(given, target), 1, 1024))
    return subdivide(
        len(given), partial(_capability_verdicts, given, target, claim), most_cells, batch, report
    )
