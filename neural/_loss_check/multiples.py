"""Is one expected gradient a multiple of another? Both are known only through noisy repeats."""

from typing import NamedTuple

import numpy as np

_RESAMPLES, _QUANTILE = 1000, 0.999


class Multiple(NamedTuple):
    """The least-squares `factor` in E found = factor · E claimed, and what that leaves.

    Attributes:
        influence: Each repeat's part in the factor's error.
        misfit: The length of what is left, as a share of the mean gradient's.
        noise: A misfit that sampling alone gives once in a thousand times.
    """

    factor: float
    influence: np.ndarray
    misfit: float
    noise: float


def _product_of_means(first: np.ndarray, second: np.ndarray) -> float:
    """⟨E first, E second⟩ without bias, from the products of different repeats."""
    count = len(first)
    return float(first.sum(0) @ second.sum(0) - (first * second).sum()) / (count * (count - 1))


def standard_error(influence: np.ndarray) -> float:
    return float(influence.std(ddof=1) / np.sqrt(len(influence)))


def multiple(found: np.ndarray, claimed: np.ndarray, least_size: float) -> Multiple:
    """Both have a row for each repeat. A gradient shorter than `least_size` counts as none."""
    count, tiny = len(found), np.finfo(float).tiny
    square = max(_product_of_means(claimed, claimed), tiny)
    factor = _product_of_means(found, claimed) / square
    residuals = found - factor * claimed
    left = residuals.mean(0)
    centred = residuals - left
    # The length of the mean's error, by a bootstrap with Gaussian multipliers.
    multipliers = np.random.default_rng(0).standard_normal((_RESAMPLES, count))
    errors = np.linalg.norm(multipliers @ centred, axis=1) / np.sqrt(count * (count - 1))
    size = max(float(np.linalg.norm(found.mean(0))), least_size, tiny)
    return Multiple(
        factor,
        centred @ claimed.mean(0) / square,
        float(np.linalg.norm(left)) / size,
        float(np.quantile(errors, _QUANTILE)) / size,
    )
