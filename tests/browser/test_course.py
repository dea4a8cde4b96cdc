import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab
from tests.course.trials import with_trials
from tests.needs import ROOT
from toolkit.course.handout import for_students

NOTEBOOKS = [
    pytest.param(
        path,
        id=path.stem,
        marks=pytest.mark.needs("browser", *nbformat.read(path, 4).metadata.get("needs", [])),
    )
    for path in sorted(ROOT.glob("notebooks/*.ipynb"))
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("course")


@pytest.fixture(scope="module")
def lab(folder):
    with jupyterlab(folder) as lab:
        yield lab


@pytest.mark.any_worker
@pytest.mark.parametrize("path", NOTEBOOKS)
def test_a_notebook_runs_offline_and_its_picture_follows_a_control(path, lab, folder):
    """The students' version, unanswered. After each exercise, its wrong answers are tried."""
    student = nbformat.reads(for_students(path.read_text("utf-8")), 4)
    nbformat.write(with_trials(student), folder / path.name)
    lab.switch_to(path.name)
    lab.run_all()
    page, picture = lab.page, lab.page.locator(".toolkit-chart").first
    expect(picture.locator(".role-mark path").first).to_be_attached(timeout=60_000)
    before = picture.screenshot()
    lab.milliseconds_to_redraw(lab.move_a_control)
    assert picture.screenshot() != before
    trouble = "[data-mime-type='application/vnd.jupyter.stderr'], .toolkit-error, .toolkit-warning"
    assert page.locator(trouble).all_inner_texts() == []
    lab.command("docmanager:save")
    assert lab.outside == []

    saved = nbformat.read(folder / path.name, 4)
    outputs = [output for cell in saved.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "error"]
    unanswered = [output for output in outputs if "not answered yet" in output.get("text", "")]
    assert len(unanswered) == sum("trial" in cell.metadata for cell in saved.cells) >= 3
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "widgets" not in saved.metadata and (folder / path.name).stat().st_size < 1e6
