"""Run one function on many seeded resamples, in this process or in several."""

import pickle
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import numpy as np

from deficiency._core.checks import as_count
from deficiency._core.errors import InputError
from deficiency._core.progress import progress_bar

_Result = TypeVar("_Result")
# Small enough that Ctrl-C and the bar do not wait long for a worker.
_CHUNK = 4
# ProcessPoolExecutor refuses more there.
_MOST_WINDOWS_WORKERS = 61
_HOW_TO_SEND = (
    "Define it at the top level of a module, and import it; a lambda or a notebook's own function "
    "will not do. Or leave workers at 1"
)


def _call_pickled(function: bytes, generator: np.random.Generator) -> Any:
    """Unpickled here, and not by the pool, a function that is not found does not kill a worker."""
    try:
        found = pickle.loads(function)
    except (AttributeError, ImportError) as error:
        raise InputError(f"a worker cannot find the statistic ({error})", _HOW_TO_SEND) from None
    return found(generator)


def _on_processes(
    function: Callable[..., _Result], generators: list[np.random.Generator], workers: int
) -> Generator[_Result, None, None]:
    try:
        call = partial(_call_pickled, pickle.dumps(function))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"workers cannot be sent the statistic ({error})", _HOW_TO_SEND) from None
    if sys.platform == "win32":
        workers = min(workers, _MOST_WINDOWS_WORKERS)
    pool = ProcessPoolExecutor(workers)
    try:
        yield from pool.map(call, generators, chunksize=_CHUNK)
    except BrokenProcessPool:
        raise BrokenProcessPool(
            "a worker process died. If memory did not run out, it could not start: put the "
            "script's own work under if __name__ == '__main__', or leave workers at 1"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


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
    if workers > 1:
        results = _on_processes(function, generators, workers)
    else:
        results = (function(generator) for generator in generators)
    found = []
    with closing(results), progress_bar("Sampling", progress, n_resamples, "resamples") as advance:
        for result in results:
            found.append(result)
            advance(1)
    return found
