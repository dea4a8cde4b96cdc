"""The three places where we reach into numba: to compile sooner, load sooner and stop cleanly."""

from functools import cache
from typing import Any

from numba.core import caching, codegen, compiler, serialize
from numba.core.runtime import rtsys

# A kernel that returns an array calls this, and were it Python code, an interrupt would be raised
# inside it and come out as a SystemError. A cache's hit runs none.
serialize._numba_unpickle = cache(serialize._numba_unpickle)


class _Unoptimised(codegen.JITCodeLibrary):
    """Code that is only ever linked into its callers, and is optimised there.

    numba would optimise it and make machine code of it again at each depth of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # sets a copy aside for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class InliningCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class QuickCache(caching.FunctionCache):
    """Loads machine code without first setting up the compiler, which takes a third of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
