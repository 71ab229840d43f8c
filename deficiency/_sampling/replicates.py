"""Run one function on many seeded resamples, in this process or in several."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from deficiency._core.checks import as_count
from deficiency._core.progress import progress_bar

_Result = TypeVar("_Result")


def replicates(
    function: Callable[[np.random.Generator], _Result],
    n_resamples: int,
    seed: int,
    workers: int,
    progress: bool,
) -> list[_Result]:
    """Each resample has its own generator, so the number of workers changes nothing."""
    from joblib import Parallel, delayed

    n_resamples, workers = as_count(n_resamples, "n_resamples", 19), as_count(workers, "workers")
    generators = np.random.default_rng(as_count(seed, "seed", least=0)).spawn(n_resamples)
    found = []
    with progress_bar("Sampling", progress, n_resamples, "resamples") as advance:
        for result in Parallel(workers, return_as="generator")(map(delayed(function), generators)):
            found.append(result)
            advance(1)
    return found
