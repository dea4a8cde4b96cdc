"""The one way a kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

from toolkit.runtime.progress import StatusLine

CACHE = platformdirs.user_cache_path("clinical-mining-toolkit")


def _cache_folder() -> str:
    # numba misses an edit to a kernel that is called from another file, so the folder is
    # named after all of them.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(s for s in sources if b"@kernel" in s or b"@intrinsic" in s))
    return str(Path(numba.config.CACHE_DIR or CACHE) / "kernels" / digest.hexdigest()[:16])  # type: ignore[attr-defined]


_FOLDER = _cache_folder()


def kernel(function: Callable[..., Any] | None = None, *, inner: bool = False) -> Any:
    """Compile a function of arrays, without the GIL and without fastmath (NaN is a gap).

    An `inner` kernel is called by other kernels only and makes no arrays. It is inlined and
    skips reference counting, which would otherwise cost more than its work.
    """
    if function is None:
        return lambda function: kernel(function, inner=inner)
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    if inner:
        options |= {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
        return numba.njit(function, **options)
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, _FOLDER
    try:
        return numba.njit(function, nogil=True, cache=True, **options)
    finally:
        config.CACHE_DIR = users_folder


class _CompileNotice(event.Listener):
    """Says why the first call on a machine is slow."""

    depth = 0

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("toolkit."):
            self.depth += 1
            if self.depth == 1:
                self.line = StatusLine()
                self.line.write("Compiling for this machine. This happens only once.")

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("toolkit."):
            self.depth -= 1
            if self.depth == 0:
                self.line.clear()


event.register("numba:compile", _CompileNotice())
