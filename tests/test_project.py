import os
import subprocess
import sys
import tomllib

import nbformat
import pytest
import yaml

from tests.needs import ROOT

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def test_the_conda_environment_follows_pyproject():
    *conda, more = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    (nbval,) = [name for name in EXTRAS["test"] if "nbval" in name]
    # A line with a marker only steers pip to a wheel. conda has builds of its own.
    everywhere = [name for name in PROJECT["dependencies"] if ";" not in name]
    needed = [*everywhere, *EXTRAS["image"], *EXTRAS["formats"], nbval]
    python = f"python{PROJECT['requires-python']}"
    assert sorted(conda + more["pip"]) == sorted([python, *needed, "pip", "--editable ."])


def test_the_version_and_the_warning_classes_can_be_imported():
    from toolkit import DataWarning, LeakWarning, __version__, datasets, trees

    assert __version__ == PROJECT["version"] and issubclass(LeakWarning, DataWarning)
    icu = datasets.make_icu(100)
    with pytest.warns(LeakWarning):
        trees.C45Classifier().fit(icu.X.assign(copy=icu.y), icu.y)


def test_make_installs_every_extra_that_a_user_may_want():
    assert {*EXTRAS["dask"], *EXTRAS["formats"], *EXTRAS["image"]} <= set(EXTRAS["test"])


def test_a_wheel_lays_out_a_course_that_runs_outside_the_checkout(tmp_path):
    site, course = tmp_path / "site", tmp_path / "course"

    def python(*arguments):
        places = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
        return subprocess.check_output([sys.executable, *arguments], text=True, **places)

    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    python("-m", "pip", "install", *offline, "--target", site, ROOT)
    for path in ROOT.glob("toolkit/**/*.*"):
        assert "__pycache__" in path.parts or (site / path.relative_to(ROOT)).exists()

    python("-m", "toolkit", "course", course, "--solutions")
    for folder in (course, course / "solutions"):
        assert sorted(path.name for path in folder.glob("*.ipynb")) == [p.name for p in NOTEBOOKS]

    cells = nbformat.read(course / "solutions/13_fuzzy_answers.ipynb", 4).cells  # compiles least
    script = [cell.source for cell in cells if cell.cell_type == "code"]
    printed = python("-c", "\n".join([*script, "print(course.__file__)"]))
    assert printed.count(": right") >= 3 and printed.splitlines()[-1].startswith(str(site))


@pytest.mark.parametrize(
    "statement, unloaded",
    [
        ("import toolkit", ["numpy", "pandas", "numba"]),
        ("from toolkit import io, datasets, studies", ["altair", "ipywidgets", "skimage"]),
        ("from toolkit import widgets", ["rfc3987_syntax"]),
    ],
)
def test_an_import_loads_only_what_it_needs(statement, unloaded):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unloaded) & set(loaded)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_saved_notebook_reads_well_with_no_kernel(path):
    notebook, text = nbformat.read(path, 4), path.read_text(encoding="utf-8")
    assert len(text) < 1e6 and "vnd.jupyter.widget" not in text and "NBVAL_" not in text
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
        if any("toolkit-twin" in output.get("data", {}).get("text/html", "") for output in outputs):
            assert "image/png" in outputs[-1].data
