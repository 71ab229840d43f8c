"""A primal-dual interior-point method for fitting R @ basis to a target, by KL or total variation.

Each row of R is a block. On the input side a block is a row of the randomizer; on the output side
everything is transposed, and a block is a column. With q = R @ basis, the central path is

    R S = μ,    S = λ − U basisᵀ + β log(R / r)      (the last term for a bottleneck only)
    KL:     U q = π T + μ
    TV:     U w = μ and V s = μ,    w = q + s − T,    V = π − U
    worst:  π σ = μ,    σ = level − the row's loss

The method only proposes iterates. Its callers bracket them and stop when the bracket closes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from deficiency._core.information import safe_log
from deficiency._core.types import Array
from deficiency._numerics.blocks import Blocks
from deficiency._numerics.couplings import (
    AcrossBlocks,
    PriorResponse,
    ThroughMarginal,
    WithinBlocks,
)

Point = dict[str, Array]
_PAIRS = (("R", "S"), ("U", "w"), ("V", "s"), ("prior", "sigma"))
_MOST_STEPS = 80
_SMALLEST_MU = 1e-18
# Proximal terms for the primal and the dual step. They bound the condition number of the Newton
# system; a degenerate problem on which one pair stalls is started again with the next.
_DAMPINGS = ((1e-10, 1e-10), (1e-8, 1e-8), (1e-7, 1e-11), (1e-13, 1e-8), (1e-5, 1e-6))


@dataclass(frozen=True)
class Program:
    basis: Array
    target: Array
    kl: bool
    # The output side: weights sum to 1 across blocks, and `prior` weights the target's columns.
    across: bool = False
    # None on the output side asks for the worst case. With `beta`, it weights the blocks.
    prior: Array | None = None
    beta: float = 0.0

    @property
    def worst(self) -> bool:
        return self.across and self.prior is None

    @property
    def separable(self) -> bool:
        return not (self.across or self.beta)

    def column_weights(self, point: Point) -> Array:
        if not self.across:
            return np.ones((1, self.target.shape[1]))
        return point["prior"] if self.prior is None else self.prior[None]

    def losses(self, point: Point) -> Array:
        if self.kl:
            terms = self.target * (safe_log(self.target) - np.log(point["w"]))
        else:
            terms = point["s"]
        return terms.sum(axis=0, keepdims=True)


def _start(program: Program) -> Point:
    blocks, width = len(program.target), len(program.basis)
    point = {"R": np.full((blocks, width), 1 / (blocks if program.across else width))}
    fitted = point["R"] @ program.basis
    if program.worst:
        point["prior"] = np.full((1, fitted.shape[1]), 1 / fitted.shape[1])
    weights = program.column_weights(point)
    if program.kl:
        point["w"] = fitted
        point["U"] = (weights * program.target + weights.mean() * fitted.mean()) / fitted
    else:
        point["s"] = np.maximum(program.target - fitted, 0) + fitted.mean()
        point["w"] = fitted + point["s"] - program.target
        point["U"] = point["V"] = np.broadcast_to(weights / 2, fitted.shape)
    scores = point["U"] @ program.basis.T
    top = scores.max(axis=0 if program.across else 1, keepdims=True)
    point["lambda"] = 1.5 * top + 0.1 * top.mean() + program.beta
    point["S"] = point["lambda"] - scores
    if program.worst:
        losses = program.losses(point)
        point["level"] = np.array([[1.5 * losses.max() + 1]])
        point["sigma"] = point["level"] - losses
    return point


def _residuals(program: Program, point: Point) -> Point:
    """By how much each equation that is not a product fails."""
    weights = point["R"]
    residual = {
        "S": point["lambda"] - point["U"] @ program.basis.T - point["S"],
        "w": weights @ program.basis - point["w"],
        "R": 1 - weights.sum(axis=0 if program.across else 1, keepdims=True),
    }
    if program.beta and program.prior is not None:
        residual["S"] += program.beta * np.log(weights / (program.prior @ weights))
    if not program.kl:
        residual["w"] += point["s"] - program.target
        residual["V"] = program.column_weights(point) - point["U"] - point["V"]
    if program.worst:
        residual["sigma"] = point["level"] - program.losses(point) - point["sigma"]
        residual["prior"] = 1 - point["prior"].sum(keepdims=True)
    return residual


def _newton(
    program: Program, point: Point, damping: tuple[float, float]
) -> Callable[[Point, Point], Point]:
    """Factor the Newton system; return the map from (changes of products, residuals) to a step."""
    R, S, U, w = (point[name] for name in "RSUw")
    leverage = program.target / U if program.kl else point["s"] / point["V"]
    compliance = w / U + (0 if program.kl else leverage) + damping[1]
    blocks = Blocks(program.basis, 1 / ((S + program.beta) / R + damping[0]), 1 / compliance)
    coupling: AcrossBlocks | ThroughMarginal | WithinBlocks
    if program.across:
        coupling = AcrossBlocks(blocks)
    elif program.beta and program.prior is not None:
        coupling = ThroughMarginal(blocks, program.prior, program.prior @ R, program.beta)
    else:
        coupling = WithinBlocks(blocks)
    slope = leverage / compliance
    if program.worst and isinstance(coupling, AcrossBlocks):
        own = 0 if program.kl else (slope * (w / U + damping[1])).sum(axis=0)
        response = PriorResponse(coupling, leverage, own + (point["sigma"] / point["prior"])[0])

    def direction(change: Point, residual: Point) -> Point:
        f = change["R"] / R - residual["S"]
        g = change["U"] / U - residual["w"]
        if not program.kl:
            drift = change["V"] / point["V"] - leverage * residual["V"]
            g = g - drift
        step: Point = {}
        step["R"], step["U"], step["lambda"] = coupling.solve(f, g, residual["R"])
        shift: Array | float = 0.0
        if program.worst:
            rise = -slope * residual["w"] if program.kl else drift + slope * g
            excess = rise.sum(axis=0) + change["prior"] / point["prior"] - residual["sigma"]
            prior, level = response.solve(step["R"], excess[0], residual["prior"].item())
            step["prior"] = shift = prior[None]
            step["level"] = np.array([[level]])
            step["sigma"] = (change["prior"] - point["sigma"] * shift) / point["prior"]
            g = g + leverage * shift
            step["R"], step["U"], step["lambda"] = coupling.solve(f, g, residual["R"])
        step["S"] = (change["R"] - S * step["R"]) / R
        step["w"] = (change["U"] - w * step["U"]) / U
        if program.kl:
            step["w"] += leverage * shift
        else:
            step["V"] = shift - step["U"] + residual["V"]
            step["s"] = (change["V"] - point["s"] * step["V"]) / point["V"]
        return step

    return direction


def _left_over(program: Program, point: Point, residual: Point, step: Point) -> Point:
    """The residuals that the linearised equations still have after `step`."""
    left = {
        "S": residual["S"] + step["lambda"] - step["U"] @ program.basis.T - step["S"],
        "w": residual["w"] + step["R"] @ program.basis - step["w"],
        "R": residual["R"] - step["R"].sum(axis=0 if program.across else 1, keepdims=True),
    }
    if program.beta and program.prior is not None:
        moved = (program.prior @ step["R"]) / (program.prior @ point["R"])
        left["S"] += program.beta * (step["R"] / point["R"] - moved)
    if not program.kl:
        left["w"] += step["s"]
        left["V"] = np.zeros_like(left["w"])
    if program.worst:
        rise = -program.target / point["w"] * step["w"] if program.kl else step["s"]
        left["sigma"] = residual["sigma"] + step["level"] - rise.sum(axis=0) - step["sigma"]
        left["prior"] = residual["prior"] - step["prior"].sum()
    return left


def iterates(program: Program) -> Iterator[Point]:
    for damping in _DAMPINGS:
        yield from _path(program, damping)


def _path(program: Program, damping: tuple[float, float]) -> Iterator[Point]:
    """Mehrotra's predictor-corrector steps. Separable blocks each have their own μ and length."""
    point = _start(program)
    pairs = [pair for pair in _PAIRS if pair[0] in point]
    axis = 1 if program.separable else None

    def products(at: Point) -> Point:
        return {first: at[first] * at[second] for first, second in pairs}

    def mean_gap(at: Point) -> Array:
        gaps = products(at)
        if program.kl:
            # Fenchel's gap, which is second order in U q − π T where π T is large.
            goal = program.column_weights(at) * program.target
            gaps["U"] -= goal * (1 + safe_log(gaps["U"]) - safe_log(goal))
        if program.beta and program.prior is not None:
            # Light rows follow the marginal that heavy rows set, and must not hold μ up.
            gaps = {name: len(gap) * program.prior[:, None] * gap for name, gap in gaps.items()}
        entries = [np.abs(gap.reshape(1, -1) if axis is None else gap) for gap in gaps.values()]
        return np.concatenate(entries, axis=1).mean(axis=1, keepdims=True)

    def reach(step: Point, fraction: float) -> Array:
        falls = [(-step[n] / point[n]).max(axis=axis, keepdims=True) for p in pairs for n in p]
        return fraction / np.maximum(np.max(falls, axis=0), fraction)

    def advance(step: Point, length: Array) -> Point:
        return {name: value + length * step[name] for name, value in point.items()}

    for _ in range(_MOST_STEPS):
        yield point
        with np.errstate(all="ignore"):
            direction, residual = _newton(program, point, damping), _residuals(program, point)
            mu, surplus = mean_gap(point), products(point)
            if program.kl:
                surplus["U"] -= program.column_weights(point) * program.target
            affine = direction({name: -value for name, value in surplus.items()}, residual)
            trust = reach(affine, 1)
            centring = np.clip((mean_gap(advance(affine, trust)) / mu) ** 2, 0.02, 1)
            goal = np.maximum(centring * mu, _SMALLEST_MU)
            change = {a: goal - surplus[a] - trust * affine[a] * affine[b] for a, b in pairs}
            step = direction(change, residual)
            unchanged = {name: np.zeros_like(value) for name, value in change.items()}
            repair = direction(unchanged, _left_over(program, point, residual, step))
            step = {name: value + repair[name] for name, value in step.items()}
            moved = advance(step, reach(step, 0.99))
            sound = np.isfinite(sum(v.sum(axis=axis, keepdims=True) for v in moved.values()))
        if not sound.any():
            return
        point = {name: np.where(sound, value, point[name]) for name, value in moved.items()}
