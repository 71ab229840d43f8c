"""The joint Q[y, z, s] with given P(y, s) and P(z, s) that tells least about s.

A primal-dual interior-point method follows

    log Q(s | y, z) − u[y, s] − v[z, s] = slack,      Q · slack = μ Q₀,

where Q₀ makes y and z independent given s. That weight treats rare and common cells alike.
"""

from collections.abc import Callable

import numpy as np

from deficiency._core.information import row_dot, safe_log
from deficiency._core.types import Array
from deficiency._orders.decomposition.certificate import Coupling, log_totals

# Entries of a marginal below this are left out of the search, and get this u or v.
_NEGLIGIBLE, _LEFT_OUT = 1e-15, -200.0
_MOST_STEPS = 80
# A step goes at least this far towards the nearest boundary, and aims at this share of μ or more.
_LEAST_REACH, _LEAST_CENTRING = 0.95, 0.003
# The share of μ that a step aims at when it has no predictor to go by.
_PLAIN_CENTRING = 0.3
# Below this μ, a direction is solved a second time for what rounding left.
_REFINED_BELOW = 1e-6
# Added to the scaled normal matrix, which is singular: u may rise by what v falls.
_DAMPINGS = (4e-15, 1e-13, 1e-10, 1e-6, 1.0)


def _independent(first: Array, second: Array) -> Array:
    return first[:, None] * (second / np.maximum(second.sum(axis=0), 1e-300))


def _with_marginals(joint: Array, first: Array, second: Array) -> Array:
    """Scale down what exceeds either marginal, and couple what is then missing independently."""
    joint = joint * np.minimum(first / np.maximum(joint.sum(axis=1), 1e-300), 1)[:, None]
    joint *= np.minimum(second / np.maximum(joint.sum(axis=0), 1e-300), 1)
    missing = np.maximum(first - joint.sum(axis=1), 0), np.maximum(second - joint.sum(axis=0), 0)
    return joint + _independent(*missing)


def _repaired(u: Array, v: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Charge each cell's violation to the rarer of its y and z, where it costs less."""
    # For a rare s, u drifts far up and v as far down. Only their sums matter, so undo that.
    searched = (first > _NEGLIGIBLE).any(axis=0) & (second > _NEGLIGIBLE).any(axis=0)
    in_first, in_second = (searched & (table > _NEGLIGIBLE) for table in (first, second))
    drift = v.max(axis=0, where=in_second, initial=-np.inf)
    u, v = np.where(in_first, u + drift, _LEFT_OUT), np.where(in_second, v - drift, _LEFT_OUT)
    excess = np.maximum(log_totals(u, v), 0)
    rarer = first.sum(axis=1)[:, None] <= second.sum(axis=1)
    return u - (excess * rarer).max(axis=1)[:, None], v - (excess * ~rarer).max(axis=0)[:, None]


def _damped(blocks: Array, damping: float) -> Array:
    """An unknown that no cell depends on gets a diagonal of 1."""
    diagonals = np.einsum("...ii->...i", blocks := blocks.copy())
    diagonals[:] = np.where(diagonals > 0, diagonals * (1 + damping), 1)
    return blocks


def _normal_solver(freedom: Array, along: Array) -> Callable[[Array], Array]:
    """Solves for (du, dv), where each cell responds as diag(freedom) + along alongᵀ.

    Each y's own block is eliminated, which leaves one system for all of dv.
    """
    from scipy.linalg.lapack import dpotrf, dpotrs

    n_first, n_second, n_targets = freedom.shape
    cells = along[..., None] * along[:, :, None, :]
    np.einsum("yzss->yzs", cells)[:] += freedom
    between = cells.transpose(0, 2, 1, 3).reshape(n_first, n_targets, -1)
    for damping in _DAMPINGS:
        try:
            whitening = np.linalg.inv(np.linalg.cholesky(_damped(cells.sum(axis=1), damping)))
        except np.linalg.LinAlgError:
            continue
        links = (whitening @ between).reshape(n_first * n_targets, -1)
        matrix = -(links.T @ links)
        by_block = matrix.reshape(n_second, n_targets, n_second, n_targets)
        np.einsum("zszt->zst", by_block)[:] += _damped(cells.sum(axis=0), damping)
        factor, failed = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break

    def solve(right: Array) -> Array:
        own = (whitening @ right[:n_first, :, None]).ravel()
        second = dpotrs(factor, right[n_first:].ravel() - own @ links, lower=True)[0]
        first = (own - links @ second).reshape(n_first, 1, n_targets) @ whitening
        return np.concatenate([first.ravel(), second]).reshape(right.shape)

    return solve


class _Path:
    def __init__(self, first: Array, second: Array) -> None:
        self.start = _independent(*(np.where(t > _NEGLIGIBLE, t, 0) for t in (first, second)))
        self.open, self.split = self.start > 0, len(first)
        self.goal, self.joint = self._marginals(self.start), self.start
        self.slack, self.predicts = np.ones(self.start.shape), True
        # This u and v meet the first equation, but for a term in y and z alone.
        given_target = second / np.maximum(second.sum(axis=0), 1e-300)
        self.duals = safe_log(np.concatenate([first, given_target]))

    @staticmethod
    def _marginals(joint: Array) -> Array:
        return np.concatenate([np.einsum("yzs->ys", joint), joint.sum(axis=0)])

    def _spread(self, duals: Array) -> Array:
        return duals[: self.split, None] + duals[self.split :]

    def advance(self) -> None:
        joint, slack = self.joint, self.slack
        inverse = self.open / np.maximum(joint, 1e-300)
        totals = np.maximum(joint.sum(axis=2, keepdims=True), 1e-300)
        logs = safe_log(joint / totals)
        residual = (logs - self._spread(self.duals) - slack) * self.open
        freedom = joint / (1 + slack)
        along = freedom / np.sqrt(row_dot(freedom, slack)[..., None] + 1e-300)
        solve, shortfall = _normal_solver(freedom, along), self.goal - self._marginals(joint)

        def response(push: Array) -> Array:
            return freedom * push + along * row_dot(along, push)[..., None]

        def direction(change: Array, unmet: Array, rounds: int) -> tuple[Array, Array, Array]:
            move, duals = response(change * inverse - unmet), 0 * self.duals
            for _ in range(rounds):
                duals += (more := solve(shortfall - self._marginals(move)))
                move += response(self._spread(more))
            return move, (change - slack * move) * inverse, duals

        def length(move: Array, rise: Array, reach: float) -> float:
            return reach / max(reach, -(move * inverse).min(), -(rise / slack).min())

        products, mu = joint * slack, self.mu
        if self.predicts:
            move, rise, _ = direction(-products, residual, 1)
            trust = length(move, rise, 1.0)
            reached = ((joint + trust * move) * (slack + trust * rise)).sum()
            centring = min(max((reached / mu) ** 2, _LEAST_CENTRING), 1)
            change = centring * mu * self.start - products - trust * move * rise
            # The corrector also allows for the second-order term of log Q(s | y, z).
            bend = (move * inverse) ** 2 - (move.sum(axis=2, keepdims=True) / totals) ** 2
            unmet = residual - trust / 2 * bend * self.open
        else:
            centring = _PLAIN_CENTRING
            change, unmet = centring * mu * self.start - products, residual
        move, rise, duals = direction(change, unmet, 2 if mu < _REFINED_BELOW else 1)
        step = length(move, rise, max(_LEAST_REACH, 1 - centring))
        self.joint, self.slack = joint + step * move, slack + step * rise
        self.duals = self.duals + step * duals
        # A rise in μ means that the corrector misleads, and it may then cycle for ever.
        self.predicts = self.predicts and self.mu <= mu

    @property
    def mu(self) -> float:
        return float((self.joint * self.slack).sum())


def best_coupling(joint: Array, tol: float) -> Coupling:
    first, second = joint.sum(axis=1), joint.sum(axis=0)
    path, best = _Path(first, second), Coupling(joint, 0 * first, 0 * second)
    lower, upper = -np.inf, np.inf
    for step in range(_MOST_STEPS):
        with np.errstate(all="ignore"):
            path.advance()
        if not np.isfinite(path.mu + path.duals.sum()):
            break
        # The gap is about μ, so a bracket is not worth computing long before that is small.
        if path.mu > 10 * tol and step < _MOST_STEPS // 4:
            continue
        u, v = _repaired(path.duals[: len(first)], path.duals[len(first) :], first, second)
        found = Coupling(_with_marginals(path.joint, first, second), u, v)
        achieved, proved = found.shared(joint)
        if achieved > lower:
            lower, best = achieved, best._replace(joint=found.joint)
        if proved < upper:
            upper, best = proved, best._replace(u=u, v=v)
        if upper - lower <= tol / 2:
            break
    return best
