"""Compile a kernel's steps once, as part of that kernel.

Numba optimises each function and builds its machine code, together with all that it calls. In a
kernel made of small steps, that work is repeated at every level of calls, for code that never runs.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _OnlyLinked(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Keep a plain copy for callers, and leave no function of which to build machine code."""
        self._shared_module = self._final_module.clone()
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # Many callers may each bring a copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class StepCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OnlyLinked(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
