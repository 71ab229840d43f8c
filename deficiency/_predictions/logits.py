"""Linear maps of rows of logits: calibration, discriminant analysis, and imitation."""

from dataclasses import dataclass

import numpy as np

from deficiency._core.types import Array, Indices

# A fit ends when a step gains less than this in log loss, far below any sampling error.
_LEAST_GAIN, _MOST_STEPS = 1e-6, 50
# Each class is given this much of a case more, so that one which never came has a finite bias.
_PSEUDO_CASES = 0.5
# The ridges that are tried, as shares of the logits' mean variance.
_RIDGES = 10.0 ** np.arange(-9, 2)


@dataclass(frozen=True)
class Affine:
    """(logits − centre) × slope + bias, where the slope is a number or a matrix."""

    centre: Array
    slope: Array | float
    bias: Array

    def __call__(self, logits: Array) -> Array:
        moved = logits - self.centre.astype(logits.dtype)
        return np.dot(moved, np.asarray(self.slope, logits.dtype)) + self.bias.astype(logits.dtype)


def softmax(logits: Array) -> Array:
    shares = logits - logits.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def tempered(logits: Array, states: Indices, weights: Array) -> Affine:
    """The temperature, and the bias of each class, of least log loss. `weights` count cases.

    The columns' means are taken out first, so neither an offset nor a scale changes the fit.
    """
    from scipy.optimize import minimize

    (n_cases, n_classes), centre = logits.shape, logits.mean(axis=0, dtype=np.float64)
    rows = logits - centre.astype(logits.dtype)
    rows -= rows.mean(axis=1, keepdims=True)
    spread = float(np.sqrt(np.square(rows).mean())) or 1.0
    rows /= spread
    counts = np.bincount(states, weights, n_classes) + _PSEUDO_CASES
    frequencies = counts / counts.sum()
    weights = (weights / weights.sum()).astype(logits.dtype)
    true_mean = float(weights @ rows[np.arange(n_cases), states])
    # A rare class's bias has little curvature, so it is measured in larger steps.
    steps = np.append(1, frequencies**-0.5)

    def log_loss(point: Array) -> tuple[float, Array]:
        slope, biases = float(point[0]), (point * steps)[1:]
        shares = rows * slope
        shares += biases.astype(rows.dtype)
        top = shares.max(axis=1)
        shares -= top[:, None]
        totals = np.exp(shares, out=shares).sum(axis=1)
        loss = weights @ (top + np.log(totals)).astype(np.float64)
        loss -= slope * true_mean + biases @ frequencies
        expected = (weights / totals) @ np.einsum("ij,ij->i", shares, rows)
        gradient = np.append(expected - true_mean, (weights / totals) @ shares - frequencies)
        return float(loss), gradient * steps

    # For normal logits that are independent given the state, this start is nearly the optimum.
    start = np.append(true_mean, np.log(frequencies)) / steps
    options = {"maxiter": _MOST_STEPS, "ftol": _LEAST_GAIN}
    best = minimize(log_loss, start, jac=True, method="L-BFGS-B", options=options).x * steps
    return Affine(centre, best[0] / spread, best[1:])


def discriminant(logits: Array, states: Indices, weights: Array) -> Affine:
    """Fisher's linear discriminant, which reads the classes from any mixture of the columns."""
    from scipy.sparse import csr_array

    n_cases, n_classes = logits.shape
    centre = logits.mean(axis=0, dtype=np.float64)
    rows = logits - centre
    members = csr_array((weights, (states, np.arange(n_cases))), (n_classes, n_cases))
    masses = members.sum(axis=1)
    means = members @ rows / np.where(masses > 0, masses, 1)[:, None]
    within = rows - means[states]
    covariance = (within.T * weights) @ within / weights.sum()
    # Classes that the logits part perfectly leave no spread, and then the ridge stands in for it.
    ridge = 1e-6 * np.square(rows).mean() or 1.0
    slope = np.linalg.solve(covariance + ridge * np.eye(n_classes), means.T)
    return Affine(centre, slope, np.zeros(n_classes))


def imitation(logits: Array, other: Array) -> Affine:
    """The ridge regression of another model's logits on these. It needs no states.

    It undoes any permutation, offset or mixing. Generalised cross-validation picks the ridge.
    """
    centre, bias = (each.mean(axis=0, dtype=np.float64) for each in (logits, other))
    rows, wanted = logits - centre, other - bias
    variances, axes = np.linalg.eigh(rows.T @ rows)
    variances = variances.clip(0)
    crossed = axes.T @ (rows.T @ wanted)
    ridges = _RIDGES[:, None] * (variances.mean() or 1)
    explained = (variances + 2 * ridges) / (variances + ridges) ** 2 @ (crossed**2).sum(axis=1)
    unexplained = np.maximum(np.einsum("ij,ij->", wanted, wanted) - explained, 0)
    spare_cases = len(rows) - (variances / (variances + ridges)).sum(axis=1)
    ridge = ridges[(unexplained / spare_cases**2).argmin()]
    return Affine(centre, axes @ (crossed / (variances + ridge)[:, None]), bias)
