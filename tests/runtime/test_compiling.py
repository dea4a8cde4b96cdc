"""Kernels still run when their cache is damaged, or when numba renames a private name."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from toolkit import complexity, datasets
from toolkit.runtime import compiling

KERNELS = """
import numpy as np
from toolkit.runtime.compiling import kernel

@kernel(inner=True)
def double(x):
    return 2 * x

@kernel
def odd(x):
    return double(x) + 1
"""
DAMAGE = {
    "empty": lambda content: b"",
    "half": lambda content: content[: len(content) // 2],
    "one byte short": lambda content: content[:-1],
    "zeros": lambda content: bytes(len(content)),
    "text": lambda content: b"cannot\nbe read\n",
}


@pytest.fixture(params=["shortcuts", "plain njit"])
def start(request, tmp_path, monkeypatch):
    """Gives a function that imports a kernel afresh, as a new process would."""
    (tmp_path / "numbers.py").write_text(KERNELS)
    monkeypatch.setattr(compiling, "_FOLDER", tmp_path / "cache")
    if request.param == "plain njit":
        monkeypatch.setattr(compiling, "_numba_internals", None)

    def start():
        spec = importlib.util.spec_from_file_location("odd_numbers", tmp_path / "numbers.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module.odd

    return start


def damage_files(folder, ending, damage):
    paths = list(folder.rglob(f"*.{ending}"))
    assert paths
    for path in paths:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_file_is_compiled_again_and_repaired(start, ending, damage):
    start()(1)
    damage_files(compiling._FOLDER, ending, damage)
    assert start()(3) == 7
    odd = start()
    assert odd(4) == 9 and odd.stats.cache_hits and not odd.stats.cache_misses


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_shared_cache_stops_no_user(start, ending, tmp_path, monkeypatch):
    shared = tmp_path / "package/version"
    monkeypatch.setattr(compiling, "_SHARED", shared)
    start()(1)
    compiling.share()
    damage_files(shared, ending, "half")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "another home"))
    monkeypatch.setattr(compiling, "_FOLDER", compiling._user_folder(shared))
    assert start()(3) == 7
    odd = start()
    assert odd(4) == 9 and odd.stats.cache_hits


def test_a_wrong_argument_leaves_the_cache_alone(start):
    start()(1)
    with pytest.raises(numba.TypingError):
        start()("text")
    odd = start()
    assert odd(4) == 9 and odd.stats.cache_hits


def test_shared_code_serves_a_user_with_or_without_a_home(tmp_path, monkeypatch):
    own, shared = tmp_path / "own/trees", tmp_path / "package/version"
    own.mkdir(parents=True)
    (own / "kernel.nbi").write_text("code")
    monkeypatch.setattr(compiling, "_FOLDER", own.parent)
    monkeypatch.setattr(compiling, "_SHARED", shared)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "home"))
    compiling._user_folder(shared).mkdir()  # this user came early
    compiling.share()
    for path in [*shared.rglob("*"), shared]:
        path.chmod(0o555)
    (tmp_path / "file").touch()
    for home in (tmp_path / "home", tmp_path / "file/no home"):
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(home))
        copy = compiling._user_folder(shared) / "trees"
        assert (copy / "kernel.nbi").read_text() == "code" and copy.stat().st_mode & 0o200


def test_this_numba_has_the_private_names():
    """If not, users lose only time. Bring `_numba_internals.py` up to date."""
    assert compiling._numba_internals


# Renames one word throughout numba's source while it is imported, as a new release might.
RENAMING = r"""
import re, sys
from importlib.machinery import SourceFileLoader

def get_code(loader, module, usual=SourceFileLoader.get_code):
    if module.startswith("numba."):
        source, n_found = re.subn(rf"\b{sys.argv[1]}\b", "renamed", loader.get_source(module))
        if n_found:
            return compile(source, loader.path, "exec")
    return usual(loader, module)

SourceFileLoader.get_code = get_code
from toolkit.runtime import compiling
assert compiling._numba_internals is None
"""


def run_with_renamed(name, script, folder):
    paths = os.pathsep.join([str(folder), str(Path(compiling.__file__).parents[2])])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PYTHONPATH": paths}
    command = [sys.executable, "-c", RENAMING + script, name]
    return subprocess.check_output(command, text=True, env=environment)


@pytest.mark.parametrize("name", ["JITCodeLibrary", "_final_module", "_cache", "_nrt", "rtsys"])
def test_a_kernel_runs_after_numba_renames_a_private_name(name, tmp_path):
    (tmp_path / "odd_numbers.py").write_text(KERNELS)
    assert run_with_renamed(name, "from odd_numbers import odd; print(odd(3))", tmp_path) == "7\n"
    assert list(tmp_path.rglob("*.nbc"))


def test_plain_njit_gives_the_same_results(tmp_path):
    script = """
from toolkit import complexity, datasets
icu = datasets.make_icu(300)
print(*complexity.measure(icu.X, icu.y))
"""
    found = run_with_renamed("_load_overload", script, tmp_path)
    icu = datasets.make_icu(300)
    np.testing.assert_array_equal(np.array(found.split(), float), complexity.measure(icu.X, icu.y))
