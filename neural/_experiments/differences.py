"""Differences between two models' errors, with intervals that count seeds and test images."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neural._experiments.plan import Job

_LEVEL = 0.95


def crossed_interval(differences: np.ndarray) -> tuple[float, float, float]:
    """(mean, low, high) for a table of seeds by images, both of them random samples.

    The mean's variance is that of the seeds' means, plus that of the images' means, less the
    residual's, which both contain. The degrees of freedom are Satterthwaite's.
    """
    (n_seeds, n_images), mean = differences.shape, float(differences.mean())
    if min(n_seeds, n_images) < 2:
        return mean, np.nan, np.nan
    by_seed, by_image = differences.mean(1), differences.mean(0)
    residual = differences - by_seed[:, None] - by_image + mean
    shared = (residual**2).sum() / ((n_seeds - 1) * (n_images - 1) * differences.size)
    of_seeds = max(by_seed.var(ddof=1) / n_seeds, shared)  # Few seeds may agree by chance.
    of_images = max(by_image.var(ddof=1) / n_images - shared, 0.0)
    if (variance := of_seeds + of_images) == 0:
        return mean, mean, mean
    freedom = variance**2 / (of_seeds**2 / (n_seeds - 1) + of_images**2 / (n_images - 1))
    half = float(stats.t.ppf((1 + _LEVEL) / 2, freedom) * np.sqrt(variance))
    return mean, mean - half, mean + half


def _by_seed(results: dict[Job, Any], model: str) -> dict[int, dict[str, list[float]]]:
    runs = [(job.seed, result) for job, result in results.items() if job.model == model]
    if len(runs) > len(dict(runs)):
        raise ValueError(f"the model {model!r} has two runs with one seed. Name each setting apart")
    return {seed: result["by_image"] for seed, result in runs if result and "by_image" in result}


def differences(results: dict[Job, Any], pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """The first model's error less the second's, on the seeds that both have."""
    rows = []
    for model, baseline in pairs:
        ours, theirs = _by_seed(results, model), _by_seed(results, baseline)
        seeds = sorted(ours.keys() & theirs.keys())
        for test in ("clean", "corrupted"):
            if seeds and all(test in runs[seed] for runs in (ours, theirs) for seed in seeds):
                table = np.array([np.subtract(ours[s][test], theirs[s][test]) for s in seeds])
                rows.append((model, baseline, test, *table.shape, *crossed_interval(table)))
    names = ["model", "baseline", "test", "seeds", "images", "difference", "low", "high"]
    return pd.DataFrame(rows, columns=names)
