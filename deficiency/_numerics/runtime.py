"""How kernels are compiled and spread over threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from threading import Event, Lock
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from threadpoolctl import ThreadpoolController

from deficiency._numerics.linking import STEP_COMPILER

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Sums are free to vectorise, and NaN and infinity keep their meaning.
_FREE_SUMS = {"reassoc", "contract", "nsz"}
# Multiply-adds that repay the start of a thread.
_CHUNK_WORK = 400_000
_MOST_CHUNKS = 64

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
_limiting_blas = Lock()
_thread_pools = cache(ThreadpoolController)


class _OptionalCache(FunctionCache):
    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # A full disk costs only another compilation.
            super().save_overload(*arguments)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and keep it on disk if there is a place for it."""
    compiled = numba.njit(function, fastmath=_FREE_SUMS, **_OPTIONS)
    with suppress(RuntimeError):  # Numba's word for having no writable folder.
        compiled._cache = _OptionalCache(function)
    return cast(_Function, compiled)


def _for_kernels(function: _Function, **options: Any) -> _Function:
    """Having no entry from Python saves compile time."""
    options |= {"no_cpython_wrapper": True, "pipeline_class": STEP_COMPILER}
    return cast(_Function, numba.njit(function, **options, **_OPTIONS))


def step(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return _for_kernels(function, fastmath=_FREE_SUMS, _nrt=True)


def bare(function: _Function) -> _Function:
    """A `step` that allocates nothing, and so need not count references to its many arrays."""
    return _for_kernels(function, fastmath=_FREE_SUMS, _nrt=False)


def inlined(function: _Function) -> _Function:
    """A `step` so short that calling it would cost more than running it."""
    return _for_kernels(function, fastmath=_FREE_SUMS, forceinline=True)


def ordered(function: _Function) -> _Function:
    """Compile inlined arithmetic whose order of operations matters."""
    return cast(
        _Function, numba.njit(function, fastmath={"contract"}, forceinline=True, **_OPTIONS)
    )


def chunks(rows: int, work_per_row: int) -> list[slice]:
    """Slices that depend on the problem alone, so results do not depend on the thread count."""
    count = max(1, min(rows, rows * work_per_row // _CHUNK_WORK, _MOST_CHUNKS))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work in another must ask now and then."""
    abandoned = _abandoned.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


@contextmanager
def _serial_blas() -> Iterator[None]:
    """Our threads fill the cores, and BLAS's own would halve their speed.

    The limit belongs to the process, so only the first caller sets it and puts it back.
    """
    if not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting_blas.release()


def in_threads(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Map in order. A pool per call, unlike OpenMP's, is safe in a process that later forks."""
    workers = min(len(items), numba.config.NUMBA_NUM_THREADS)
    if workers <= 1:
        yield from map(function, items)
        return
    own = Event()
    abandoned = _abandoned.get() or own
    pool = ThreadPoolExecutor(workers, initializer=_abandoned.set, initargs=(abandoned,))
    with _serial_blas(), pool:
        try:
            yield from pool.map(function, items)
        finally:
            own.set()
