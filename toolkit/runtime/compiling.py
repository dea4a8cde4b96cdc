"""The one way a kernel is compiled and cached."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

from toolkit.runtime._numba_internals import InliningCompiler, QuickCache
from toolkit.runtime.progress import StatusLine

CACHE = platformdirs.user_cache_path("clinical-mining-toolkit")
_PACKAGE = Path(__file__).parents[1]


def _version() -> str:
    # numba misses an edit to a kernel that is called from another file, so the folder is
    # named after all of them.
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    digest = hashlib.sha256(b"".join(s for s in sources if b"@kernel" in s or b"@intrinsic" in s))
    return digest.hexdigest()[:16]


def _own_folder(shared: Path) -> Path:
    """The user's folder of compiled code, which starts as a copy of any shared one."""
    offered = os.path.isdir(shared)
    # Its name differs, so that a user who came before the shared code gets it too.
    name = shared.name + "-shared" * offered
    home = Path(numba.config.CACHE_DIR or CACHE) / "kernels"  # type: ignore[attr-defined]
    with suppress(OSError):
        home.mkdir(parents=True, exist_ok=True)
    if not os.access(home, os.W_OK):  # an account with no home of its own
        home = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, home, ignore_errors=True)
    if offered and not (home / name).exists():
        with suppress(OSError), tempfile.TemporaryDirectory(dir=home) as aside:
            # It appears whole or not at all, and another kernel may have got there first.
            copy = shutil.copytree(shared, Path(aside, "copy"), copy_function=shutil.copyfile)
            for inner in [copy, *copy.iterdir()]:
                inner.chmod(0o700)
            copy.rename(home / name)
    return home / name


_SHARED = _PACKAGE / "__pycache__" / _version()
_FOLDER = _own_folder(_SHARED)


def share() -> None:
    """Put this user's compiled code beside the package, where every user's starts from."""
    shutil.copytree(_FOLDER, _SHARED, dirs_exist_ok=True)
    for path in [_SHARED.parent, _SHARED, *_SHARED.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)


def kernel(
    function: Callable[..., Any] | None = None, *, inner: bool = False, allocates: bool = False
) -> Any:
    """Compile a function of arrays, without the GIL and without fastmath (NaN is a gap).

    An `inner` kernel is called by other kernels only. Unless it `allocates` arrays, it is inlined
    and skips reference counting, which would otherwise cost more than its work.
    """
    if function is None:
        return lambda function: kernel(function, inner=inner, allocates=allocates)
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    if inner:
        options |= {"_nrt": allocates, "forceinline": not allocates, "no_cpython_wrapper": True}
        return numba.njit(function, pipeline_class=InliningCompiler, **options)
    compiled: Any = numba.njit(function, nogil=True, **options)
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(_FOLDER)
    try:
        compiled._cache = QuickCache(function)
    finally:
        config.CACHE_DIR = users_folder
    return compiled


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
