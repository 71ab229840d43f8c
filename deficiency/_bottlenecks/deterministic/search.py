"""Local search for a good partition, where there are too many to try."""

import numpy as np

from deficiency._bottlenecks.deterministic.partitions import block_costs
from deficiency._core.information import normalised, row_dot, safe_log
from deficiency._core.types import Array, Indices

_MOST_BLOCKS, _MOST_ROUNDS, _RESTARTS = 256, 50, 8
# Logarithms taken in all, which shortens the search on a large table.
_WORK = 5e7
_LEAST_GAIN = 1e-13


def _pooled(joint: Array, labels: Indices) -> tuple[Array, Indices]:
    """The blocks' rows of the joint, and the labels numbered from 0."""
    labels = np.unique(labels, return_inverse=True)[1]
    blocks = np.zeros((labels.max() + 1, joint.shape[1]))
    np.add.at(blocks, labels, joint)
    return blocks, labels


def cost(joint: Array, labels: Indices, beta: float) -> float:
    return float(block_costs(_pooled(joint, labels)[0], beta).sum())


def _reassigned(joint: Array, labels: Indices, beta: float) -> Indices:
    """Strouse and Schwab's step, to a fixed point: each row joins the block that suits it."""
    rows = normalised(joint)
    for _ in range(_MOST_ROUNDS):
        blocks, before = _pooled(joint, labels)
        scores = rows @ safe_log(normalised(blocks)).T + beta * safe_log(blocks.sum(axis=1))
        if np.array_equal(labels := scores.argmax(axis=1), before):
            break
    return labels


def _merged(joint: Array, labels: Indices, beta: float, n_codes: int) -> Indices:
    """Merge the cheapest pair again and again, and keep the best stage with few enough blocks."""
    blocks, labels = _pooled(joint, labels)
    costs, alive = block_costs(blocks, beta), np.ones(len(blocks), bool)

    def rises(i: int) -> Array:
        others = alive & (np.arange(len(blocks)) != i)
        found = np.full(len(blocks), np.inf)
        found[others] = block_costs(blocks[others] + blocks[i], beta) - costs[others] - costs[i]
        return found

    pairs, best, least = np.array([rises(i) for i in range(len(blocks))]), labels, np.inf
    for count in range(len(blocks), 0, -1):
        if count <= n_codes and costs[alive].sum() < least:
            best, least = labels, costs[alive].sum()
        i, j = divmod(int(pairs.argmin()), len(blocks))
        blocks[i], alive[j], labels = blocks[i] + blocks[j], False, np.where(labels == j, i, labels)
        costs[i] = block_costs(blocks[i], beta)
        pairs[i] = pairs[:, i] = rises(i)
        pairs[j] = pairs[:, j] = np.inf
    return best


def _moved(joint: Array, labels: Indices, beta: float, n_codes: int, rounds: int) -> Indices:
    """Move one row at a time, counting what that does to both of the blocks."""
    for _ in range(rounds):
        blocks, labels = _pooled(joint, labels)
        blocks = np.vstack([blocks, 0 * blocks[:1]])[:n_codes]
        costs, before = block_costs(blocks, beta), labels.copy()
        for x, row in enumerate(joint):
            old = labels[x]
            changed = blocks + row
            changed[old] = np.maximum(blocks[old] - row, 0)
            new_costs = block_costs(changed, beta)
            rises = new_costs - costs + new_costs[old] - costs[old]
            rises[old] = 0
            if rises[new := rises.argmin()] < -_LEAST_GAIN:
                both, labels[x] = [old, new], new
                blocks[both], costs[both] = changed[both], new_costs[both]
        if np.array_equal(labels, before):
            break
    return labels


def _seeded(joint: Array, count: int, random: np.random.Generator) -> Indices:
    """Each row with the nearest of `count` rows, which are spread as in k-means++."""
    roots, prior = np.sqrt(normalised(joint)), joint.sum(axis=1)
    labels, distances = np.zeros(len(joint), np.intp), np.full(len(joint), 4.0)
    for block in range(count):
        centre = roots[random.choice(len(joint), p=normalised(prior * distances + 1e-300))]
        new = row_dot(roots - centre, roots - centre)
        labels[new < distances], distances = block, np.minimum(distances, new)
    return labels


def good_partition(joint: Array, beta: float, n_codes: int | None, hint: Indices | None) -> Indices:
    """The best from several starts: a fine partition, `hint`, and random ones."""
    most, random = n_codes or len(joint), np.random.default_rng(0)
    if beta == 0 and most >= len(joint):
        return np.arange(len(joint))

    def improved(labels: Indices) -> Indices:
        if len(set(labels)) <= _MOST_BLOCKS or len(set(labels)) > most:
            labels = _merged(joint, labels, beta, most)
        labels = _reassigned(joint, labels, beta)
        rounds = _WORK / _RESTARTS / (len(joint) * (len(set(labels)) * joint.shape[1] + 1000))
        return _moved(joint, labels, beta, most, min(int(rounds), _MOST_ROUNDS))

    fine = max(_MOST_BLOCKS, n_codes or 0)
    starts = [np.arange(len(joint)) if len(joint) <= fine else _seeded(joint, fine, random)]
    found = [improved(start) for start in (*starts, *([] if hint is None else [hint]))]
    size = min(2 * len(set(found[0])) + 2, len(joint), fine)
    restarts = min(_RESTARTS, int(_WORK / (10 * size * joint.size)))
    found += [
        improved(_reassigned(joint, _seeded(joint, size, random), 0)) for _ in range(restarts)
    ]
    return min(found, key=lambda labels: cost(joint, labels, beta))
