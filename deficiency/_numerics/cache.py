"""A kernel's machine code, kept between runs.

`KernelCache` is Numba's cache with three changes. It depends on all the source that went into the
kernel, where Numba's looks only at the kernel's own file. A damaged file is a miss. And a failure
to save is no error.
"""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock

_FROM_IMPORT = re.compile(r"^ *from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


def modules_behind(module: str) -> list[str]:
    """`module`, and each module of its package that it imports from, directly or through others."""
    package = module.partition(".")[0]
    found = [module]
    for importer in found:  # The list grows as it is read.
        for origin, names in _FROM_IMPORT.findall(_source(importer)):
            if origin.partition(".")[0] == package and origin in sys.modules:
                submodules = [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
                imported = [name for name in submodules if name in sys.modules] or [origin]
                found += [name for name in imported if name not in found]
    return found


class KernelCache(FunctionCache):
    """Raises RuntimeError if no folder is writable, and OSError if the source cannot be read."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = "".join(map(_source, modules_behind(function.__module__)))
        digest = hashlib.sha256(source.encode()).hexdigest()[:16]
        # With the digest in the files' names, not even an interrupted save can mix two versions.
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, digest)
        self._index = Path(self.cache_path, f"{name}.nbi")
        self.tally_file = self._index.with_suffix(".tally")

    def exists(self) -> bool:
        """Whether anything was saved. Unlike a load, this does not start Numba's compiler."""
        return self._index.exists()

    @global_compiler_lock
    def load_into(self, dispatcher: Any, signature: Any) -> bool:
        if (loaded := self.load_overload(signature, dispatcher.targetctx)) is not None:
            dispatcher.add_overload(loaded)
        return loaded is not None

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self._index.unlink()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # A full disk or a damaged index costs one more compilation.
            super().save_overload(*arguments)
