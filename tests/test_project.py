import subprocess
import sys
import tomllib

import nbformat
import pytest
import yaml

from tests.needs import ROOT


def test_the_conda_environment_follows_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    *conda, _ = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    (nbval,) = [name for name in project["optional-dependencies"]["test"] if "nbval" in name]
    python, image = f"python{project['requires-python']}", project["optional-dependencies"]["image"]
    formats = project["optional-dependencies"]["formats"]
    assert conda == [python, *project["dependencies"], *image, *formats, nbval, "pip"]


def test_each_way_to_install_the_course_can_measure_a_mask_and_read_every_format():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert {*extras["image"], *extras["formats"]} <= set(extras["test"])  # what `make` installs
    assert 'pip install ".[image,formats]"' in (ROOT / "README.md").read_text(encoding="utf-8")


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


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_saved_notebook_reads_well_with_no_kernel(path):
    notebook, text = nbformat.read(path, 4), path.read_text(encoding="utf-8")
    assert len(text) < 1e6 and "vnd.jupyter.widget" not in text and "NBVAL_" not in text
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
        if any("toolkit-twin" in output.get("data", {}).get("text/html", "") for output in outputs):
            assert "image/png" in outputs[-1].data
