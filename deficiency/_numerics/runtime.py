"""How kernels are compiled and spread over threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}
# Multiply-adds that repay the start of a thread.
_CHUNK_WORK = 400_000
_MOST_CHUNKS = 64


def kernel(function: _Function) -> _Function:
    """Compile with sums free to vectorise, and with NaN and infinity keeping their meaning."""
    fastmath = {"reassoc", "contract", "nsz"}
    return cast(_Function, numba.njit(function, fastmath=fastmath, forceinline=True, **_OPTIONS))


def ordered_kernel(function: _Function) -> _Function:
    """Compile arithmetic whose order of operations matters."""
    return cast(
        _Function, numba.njit(function, fastmath={"contract"}, forceinline=True, **_OPTIONS)
    )


def chunks(rows: int, work_per_row: int) -> list[slice]:
    """Slices that depend on the problem alone, so results do not depend on the thread count."""
    count = max(1, min(rows, rows * work_per_row // _CHUNK_WORK, _MOST_CHUNKS))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def in_threads(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Map in order. A pool per call, unlike OpenMP's, is safe in a process that later forks."""
    workers = min(len(items), numba.config.NUMBA_NUM_THREADS)
    if workers <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(function, items)
