"""Run one function on many seeded resamples, in this process or in several."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

from deficiency._core.checks import as_count
from deficiency._core.progress import progress_bar

_Result = TypeVar("_Result")
# Small enough that Ctrl-C and the bar do not wait long for a worker.
_CHUNK = 4


def replicates(
    function: Callable[[np.random.Generator], _Result],
    n_resamples: int,
    seed: int,
    workers: int,
    progress: bool,
) -> list[_Result]:
    """Each resample has its own generator, so the number of workers changes nothing."""
    n_resamples, workers = as_count(n_resamples, "n_resamples", 19), as_count(workers, "workers")
    generators = np.random.default_rng(as_count(seed, "seed", least=0)).spawn(n_resamples)
    with ExitStack() as stack:
        if workers > 1:
            pool = ProcessPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(function, generators, chunksize=_CHUNK)
        else:
            results = map(function, generators)
        advance = stack.enter_context(progress_bar("Sampling", progress, n_resamples, "resamples"))
        found = []
        for result in results:
            found.append(result)
            advance(1)
        return found
