"""Rows of probabilities as a few cells, and as beliefs about the state."""

import numpy as np
from numpy.typing import NDArray

from deficiency._core.joints import counted
from deficiency._core.types import Array, Indices

# A cell whose rows are this close to their mean, in root mean square, is not worth splitting.
_TIGHT = 0.04
_LLOYD_STEPS = 10
# A temperature and a bias for each state are known well enough from this many cases.
_MOST_CALIBRATED = 20_000
_LEAST_LOG = -50
# Probabilities that are flatter or sharper than this would hide how sure the model is of each case.
_LEAST_CONFIDENCE, _MOST_CONFIDENCE = 0.2, 0.98
_MOST_TEMPERED, _HALVINGS = 5000, 16


def tempered(logits: Array, states: Indices) -> Array:
    """Probabilities at the temperature at which the model is about as sure as it is accurate.

    So the cells do not depend on the scale of the logits. Accuracy is all that the states decide.
    """
    from scipy.special import softmax

    n_cases, n_classes = logits.shape
    confusion = counted(states, logits.argmax(axis=1), (n_classes, n_classes))
    accuracy, chance = confusion.max(axis=0).sum() / n_cases, 1 / n_classes
    wanted = np.clip(accuracy, chance + _LEAST_CONFIDENCE * (1 - chance), _MOST_CONFIDENCE)
    logits = logits - logits.max(axis=1, keepdims=True)
    logits = logits / (-logits.mean() or 1)
    sample = logits[:: -(-n_cases // _MOST_TEMPERED)]
    low, high = -5.0, 15.0  # The logarithm of the inverse temperature.
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if softmax(np.exp(middle) * sample, axis=1).max(axis=1).mean() < wanted:
            low = middle
        else:
            high = middle
    return softmax(np.exp(high) * logits, axis=1)


def cells_of(probabilities: Array) -> Indices:
    """Group similar rows without looking at the states, by bisecting k-means.

    It starts from the likeliest class, so the cells keep the model's own guess. More cells lose
    less and are noisier: there are up to twice as many as classes, or the cube root of the cases.
    """
    n_cases, n_classes = probabilities.shape
    guesses = probabilities.argmax(axis=1)
    cells = [np.flatnonzero(guesses == guess) for guess in np.unique(guesses)]
    spreads = [_spread(probabilities[cell]) for cell in cells]
    while len(cells) < max(2 * n_classes, round(n_cases ** (1 / 3))) and max(spreads) > 0:
        widest = int(np.argmax(spreads))
        cell = cells[widest]
        side = _bisected(probabilities[cell])
        cells[widest : widest + 1] = parts = cell[side], cell[~side]
        spreads[widest : widest + 1] = (_spread(probabilities[part]) for part in parts)
    numbers = np.empty(n_cases, dtype=np.intp)
    for number, cell in enumerate(cells):
        numbers[cell] = number
    return numbers


def _spread(rows: Array) -> float:
    """The sum of squared distances from the mean, or 0 for a tight cell."""
    variance = float(rows.var(axis=0).sum())
    return len(rows) * variance if variance > _TIGHT**2 else 0.0


def _bisected(rows: Array) -> NDArray[np.bool_]:
    """Which of two clusters each row is in: Lloyd's steps, from a cut across the longest axis."""
    rows = rows - rows.mean(axis=0)
    side = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1] > 0
    for _ in range(_LLOYD_STEPS):
        one, other = rows[side].mean(axis=0), rows[~side].mean(axis=0)
        side = (rows - (one + other) / 2) @ (one - other) > 0
    return side


def calibrated(probabilities: Array, states: Indices) -> Array:
    """The chance of each state, after fitting a temperature and a bias for each class."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log(probabilities), _LEAST_LOG)
    stride = -(-len(logs) // _MOST_CALIBRATED)
    sample, truth = logs[::stride], np.eye(logs.shape[1])[states[::stride]]

    def log_loss(parameters: Array) -> tuple[float, Array]:
        fitted = log_softmax(parameters[0] * sample + parameters[1:], axis=1)
        errors = (np.exp(fitted) - truth) / len(truth)
        gradient = np.append((errors * sample).sum(), errors.sum(axis=0))
        return -(truth * fitted).sum() / len(truth), gradient

    start = np.append(1, np.zeros(logs.shape[1]))
    best = minimize(log_loss, start, jac=True, method="L-BFGS-B").x
    return softmax(best[0] * logs + best[1:], axis=1)
