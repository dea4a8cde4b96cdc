"""Every use of numba's private names: to compile sooner, load sooner and stop cleanly.

None of this changes a result. If numba has renamed one of these names, importing this module raises
ImportError or AttributeError, and `compiling` uses plain `numba.njit` instead.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import caching, codegen, compiler, cpu, registry, serialize
from numba.core.runtime import rtsys


def _require(owner: Any, *names: str) -> None:
    """Raise AttributeError now, and not in the middle of a compilation, if a name is gone."""
    for name in names:
        getattr(owner, name)


_library = codegen.JITCodeLibrary(registry.cpu_target.target_context.codegen(), "probe")
_require(_library, "_finalized", "_final_module", "_get_module_for_linking")
_require(_library, "_optimize_final_module", "_finalize_specific")
_require(compiler.Compiler, "compile_extra")
_require(cpu.CPUTargetOptions, "_nrt", "forceinline", "no_cpython_wrapper", "no_cfunc_wrapper")
_require(caching.FunctionCache, "load_overload", "_load_overload")
_require(caching.FunctionCache, "_guard_against_spurious_io_errors")
_require(rtsys, "initialize")
_require(numba.njit(lambda: None), "_cache")

# A kernel that returns an array calls this function. An interrupt that arrives while Python code
# runs there comes out as a SystemError, and a cached call runs no Python code.
serialize._numba_unpickle = cache(serialize._numba_unpickle)


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    """Code that is only ever linked into its callers, and is optimised there.

    numba would optimise it and turn it into machine code again at each depth of calls.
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


class _InliningCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _QuickCache(caching.FunctionCache):
    """Loads machine code without first setting up the compiler, which takes a third of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    """Like `numba.njit(function, cache=True)`, but quicker to load."""
    options["no_cfunc_wrapper"] = True
    compiled: Any = numba.njit(function, **options)
    compiled._cache = _QuickCache(function)
    return compiled


def inner_njit(function: Callable[..., Any], allocates: bool, **options: Any) -> Any:
    """Like `numba.njit(function)`, for a function that only compiled code calls."""
    options |= {
        "_nrt": allocates,  # reference counting
        "forceinline": not allocates,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    return numba.njit(function, pipeline_class=_InliningCompiler, **options)
