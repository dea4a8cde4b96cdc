"""The one way a kernel is compiled and cached."""

import atexit
import hashlib
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

from toolkit.runtime.progress import StatusLine

try:
    from toolkit.runtime import _numba_internals
except (ImportError, AttributeError):
    _numba_internals = None  # type: ignore[assignment]

CACHE = platformdirs.user_cache_path("clinical-mining-toolkit")
_PACKAGE = Path(__file__).parents[1]
_config: Any = numba.config


def kernel(
    function: Callable[..., Any] | None = None, *, inner: bool = False, allocates: bool = False
) -> Any:
    """Compile a function of arrays, without the GIL and without fastmath (NaN is a missing value).

    An `inner` kernel is called by other kernels only. Unless it `allocates` arrays, it is inlined
    and skips reference counting, which would otherwise cost more than its work.
    """
    if function is None:
        return lambda function: kernel(function, inner=inner, allocates=allocates)
    if inner and _numba_internals:
        return _numba_internals.inner_njit(function, allocates, error_model="numpy")
    if inner:
        return numba.njit(function, error_model="numpy")
    with _caching_in(_FOLDER):
        if _numba_internals:
            compiled = _numba_internals.cached_njit(function, nogil=True, error_model="numpy")
        else:
            compiled = numba.njit(function, cache=True, nogil=True, error_model="numpy")
    _recover_from_damaged_cache(compiled)
    return compiled


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """numba reads its cache folder when a function is decorated. The user's is then put back."""
    users_folder = _config.CACHE_DIR
    _config.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        _config.CACHE_DIR = users_folder


def _recover_from_damaged_cache(compiled: Any) -> None:
    """Make a kernel delete its cached files and compile again when they cannot be read.

    A full disk or a power cut can leave such files, and numba would fail on them in every run.
    """
    load_or_compile = compiled.compile

    def compile_with_retry(signature: Any) -> Any:
        try:
            return load_or_compile(signature)
        except numba.NumbaError:  # a mistake in the kernel itself
            raise
        except Exception:  # damaged bytes can raise almost anything while they are unpickled
            module = Path(inspect.getfile(compiled.py_func)).stem
            for path in Path(compiled.stats.cache_path).glob(f"{module}.{compiled.__name__}-*"):
                path.unlink(missing_ok=True)
            return load_or_compile(signature)

    compiled.compile = compile_with_retry


def _hash_of_kernels() -> str:
    """The name of the cache folder.

    It depends on every kernel, because numba misses an edit to one that another file calls.
    """
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@intrinsic" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


def _user_folder(shared: Path) -> Path:
    """The user's folder of compiled code, which starts as a copy of any shared one."""
    parent = Path(_config.CACHE_DIR or CACHE) / "kernels"
    with suppress(OSError):
        parent.mkdir(parents=True, exist_ok=True)
    if not os.access(parent, os.W_OK):  # an account with no home folder
        parent = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, parent, ignore_errors=True)
    if not os.path.isdir(shared):
        return parent / shared.name

    # The name differs, so that a user who started before the code was shared gets it too.
    folder = parent / f"{shared.name}-shared"
    if not folder.exists():
        # The copy appears whole or not at all, and another process may have got there first.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=parent) as temporary:
            copy = shutil.copytree(shared, Path(temporary, "copy"), copy_function=shutil.copyfile)
            for path in [copy, *copy.iterdir()]:
                path.chmod(0o700)
            copy.rename(folder)
    return folder


_SHARED = _PACKAGE / "__pycache__" / _hash_of_kernels()
_FOLDER = _user_folder(_SHARED)


def share() -> None:
    """Copy this user's compiled code beside the package, where every user's cache starts from."""
    shutil.copytree(_FOLDER, _SHARED, dirs_exist_ok=True)
    for path in [_SHARED.parent, _SHARED, *_SHARED.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)


class _CompileNotice(event.Listener):
    """Says why the first call on a machine is slow."""

    depth = 0  # compiling one kernel also compiles those that it calls

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("toolkit."):
            self.depth += 1
            if self.depth == 1:
                self.line = StatusLine(is_notice=True)
                self.line.write("Compiling for this machine. This happens only once.")

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("toolkit."):
            self.depth -= 1
            if self.depth == 0:
                self.line.clear()


event.register("numba:compile", _CompileNotice())
