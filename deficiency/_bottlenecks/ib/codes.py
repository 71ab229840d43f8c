"""Kernels that move, score and merge the IB's decoder rows."""

import math

import numpy as np

from deficiency._core.types import Array, Indices
from deficiency._numerics.dense import combine, multiply
from deficiency._numerics.elementary import fast_exp, fast_log
from deficiency._numerics.runtime import inlined, kernel, step

# No decoder entry falls below this, so every divergence is finite.
FLOOR = 1e-200


@step
def _pull(
    columns: Array, coefficients: Array, beta: float, code: Array, out: Array, terms: Array
) -> float:
    """Return log c(code), and write the mean of the rows weighted by their terms in c."""
    for y in range(len(code)):
        out[y] = fast_log(code[y]) / beta
    combine(out, columns, terms)
    # Finding the largest term does not vectorise, and is needed only when some term is extreme.
    notable, huge = 0, 0
    for x in range(len(terms)):
        terms[x] += coefficients[x]
        notable += terms[x] > -100
        huge += terms[x] > 200
    top = terms.max() if huge or not notable else 0.0
    total = 0.0
    for x in range(len(terms)):
        terms[x] = fast_exp(terms[x] - top)
        total += terms[x]
    multiply(columns, terms, out)
    for y in range(len(code)):
        out[y] = max(out[y] / total, FLOOR)
    return top + math.log(total)


@kernel
def climb(
    columns: Array, coefficients: Array, beta: float, codes: Array, rounds: int, tol: float
) -> Array:
    """Move each code uphill on c, in place, and return β log c there.

    The pull never descends. Varadhan and Roland's squared extrapolation speeds it up on ridges.
    """
    width, n_rows = columns.shape
    heights, terms, work = np.empty(len(codes)), np.empty(n_rows), np.empty((4, width))
    once, twice, leap, landed = work[0], work[1], work[2], work[3]
    for k in range(len(codes)):
        code = codes[k]
        height = _pull(columns, coefficients, beta, code, once, terms)
        for _ in range(rounds):
            after_one = _pull(columns, coefficients, beta, once, twice, terms)
            speed, bend = 0.0, 1e-300
            for y in range(width):
                scale = 1 / (code[y] + once[y] + twice[y])
                speed += scale * (once[y] - code[y]) ** 2
                bend += scale * (twice[y] - 2 * once[y] + code[y]) ** 2
            stride = min(max(math.sqrt(speed / bend), 1.0), 1e3)
            mass = 0.0
            for y in range(width):
                change, turn = once[y] - code[y], twice[y] - 2 * once[y] + code[y]
                leap[y] = max(code[y] + stride * (2 * change + stride * turn), twice[y] / 100)
                mass += leap[y]
            for y in range(width):
                leap[y] /= mass
            after_leap = _pull(columns, coefficients, beta, leap, landed, terms)
            leapt = after_leap >= after_one
            for y in range(width):
                code[y], once[y] = (leap[y], landed[y]) if leapt else (once[y], twice[y])
            gain, height = max(after_leap, after_one) - height, max(after_leap, after_one)
            if beta * gain < tol:
                break
        heights[k] = beta * height
    return heights


@inlined
def _squared_distance(points: Array, i: int, j: int) -> float:
    total = 0.0
    for y in range(points.shape[1]):
        total += (points[i, y] - points[j, y]) ** 2
    return total


@kernel
def distinct(roots: Array, radius: float) -> Array:
    """1 for each point that is farther than `radius` from every earlier kept point, else 0."""
    kept = np.ones(len(roots))
    for i in range(len(roots)):
        for j in range(i):
            if kept[j] and _squared_distance(roots, i, j) < radius**2:
                kept[i] = 0
                break
    return kept


@step
def _pooling_loss(joints: Array, i: int, j: int) -> float:
    """The information about the columns of a joint table that is lost by adding rows i and j."""
    first, second = joints[i].sum(), joints[j].sum()
    loss = 0.0
    for y in range(joints.shape[1]):
        a, b = joints[i, y], joints[j, y]
        pooled = (a + b) / (first + second) + 1e-300
        loss += a * fast_log(a / first / pooled) + b * fast_log(b / second / pooled)
    return loss


@kernel
def merge_codes(members: Array, outputs: Array, beta: float, allowance: float) -> Indices:
    """Pool each code with its nearest neighbour while that costs less than `allowance`.

    `members` is P(z, x) and `outputs` is P(z, y); both are updated. Return each code's new owner.
    """
    owner = np.arange(len(members))
    roots: Array = np.empty(outputs.shape)
    merged = True
    while merged:
        merged = False
        for i in range(len(roots)):
            mass = outputs[i].sum()
            for y in range(roots.shape[1]):
                roots[i, y] = math.sqrt(outputs[i, y] / mass)
        for i in range(len(roots)):
            if owner[i] != i:
                continue
            nearest, least = -1, math.inf
            for j in range(len(roots)):
                if j != i and owner[j] == j and _squared_distance(roots, i, j) < least:
                    nearest, least = j, _squared_distance(roots, i, j)
            if nearest < 0:
                break
            cost = _pooling_loss(outputs, i, nearest) - beta * _pooling_loss(members, i, nearest)
            if cost <= allowance:
                for x in range(members.shape[1]):
                    members[nearest, x] += members[i, x]
                for y in range(outputs.shape[1]):
                    outputs[nearest, y] += outputs[i, y]
                for j in range(len(owner)):
                    owner[j] = nearest if owner[j] == i else owner[j]
                merged = True
    return owner
