"""Bounds on deficiencies. docs/mathematics.md proves each."""

import numpy as np

from deficiency._information import row_divergence, row_dot, safe_log
from deficiency._types import Array, Side

_BLOCK_CELLS = 1_000_000


def simulate(given: Array, randomizer: Array, side: Side) -> Array:
    return randomizer @ given if side == "input" else given @ randomizer


def total_variation(rows: Array, others: Array) -> Array:
    return np.abs(rows - others).sum(axis=1) / 2


def row_losses(target: Array, approximation: Array, kl: bool) -> Array:
    return (row_divergence if kl else total_variation)(target, approximation)


def best_row_scores(given: Array, scores: Array) -> Array:
    """max_z Σ_y given[z, y] scores[x, y] for each x."""
    step = max(1, _BLOCK_CELLS // len(given))
    blocks = [(given @ scores[i : i + step].T).max(axis=0) for i in range(0, len(scores), step)]
    return np.concatenate(blocks)


def best_utility(channel: Array, prior: Array, utility: Array, side: Side) -> float:
    """The expected utility of the best use of a channel.

    Output side: see the channel's output, then act. Input side: see the state, then pick an input.
    """
    if side == "input":
        return float(prior @ best_row_scores(channel, utility))
    return float(((channel.T * prior) @ utility).max(axis=1).sum())


def expected_logs(target: Array, ratios: Array) -> Array:
    """Σ_y target log ratios for each row: −∞ where a needed ratio is 0."""
    logs = row_dot(target, safe_log(ratios))
    if not ratios.all():
        logs[((ratios == 0) & (target > 0)).any(axis=1)] = -np.inf
    return logs


def kl_row_bounds(given: Array, target: Array, ratios: Array) -> Array:
    """For any ratios v ≥ 0, row x costs at least Σ_y target log v − log max_z Σ_y given[z, y] v."""
    best = np.maximum(best_row_scores(given, ratios), 1e-300)  # Subnormal sums round too coarsely.
    bounds = expected_logs(target, ratios) - np.log(best)
    silent = ~given.any(axis=0)
    if silent.any():
        bounds[target[:, silent].any(axis=1)] = np.inf
    return np.maximum(bounds, 0)


def kl_lower(given: Array, target: Array, prior: Array, ratios: Array, side: Side) -> float:
    if side == "input":
        bounds, shared = kl_row_bounds(given, target, ratios), 0.0
    else:
        bounds = expected_logs(target, ratios)
        shared = np.log(max(best_utility(given, prior, ratios, side), 1e-300))
    return max(float(prior @ np.where(prior > 0, bounds, 0) - shared), 0.0)


def utilities(
    given: Array, target: Array, prior: Array, utility: Array, side: Side
) -> tuple[float, float]:
    """What `target` earns as it stands, and the most that `given` can earn."""
    return float(prior @ row_dot(target, utility)), best_utility(given, prior, utility, side)


def lower_bound(
    given: Array, target: Array, prior: Array, certificate: Array, side: Side, kl: bool
) -> float:
    if kl:
        return kl_lower(given, target, prior, certificate, side)
    earned, rival = utilities(given, target, prior, certificate, side)
    return max(earned - rival, 0.0)
