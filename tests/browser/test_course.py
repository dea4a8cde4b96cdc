import re

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab
from tests.course.trials import with_trials
from tests.needs import ROOT
from tests.widgets.test_workbench import SCRIPT, clinic
from toolkit import clustering, datasets, evaluation
from toolkit.course.handout import for_students

NOTEBOOKS = [
    pytest.param(
        path,
        id=path.stem,
        marks=pytest.mark.needs("browser", *nbformat.read(path, 4).metadata.get("needs", [])),
    )
    for path in sorted(ROOT.glob("notebooks/*.ipynb"))
]


def write(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_a_notebook_runs_offline_and_its_picture_follows_a_control(path, tmp_path):
    """The students' version, unanswered. After each exercise, its wrong answers are tried."""
    student = nbformat.reads(for_students(path.read_text("utf-8")), 4)
    nbformat.write(with_trials(student), tmp_path / path.name)
    with jupyterlab(tmp_path) as lab:
        lab.open(path.name)
        lab.run_all()
        page, picture = lab.page, lab.page.locator(".toolkit-chart").first
        expect(picture.locator(".role-mark path").first).to_be_attached(timeout=60_000)
        before = picture.screenshot()
        lab.milliseconds_to_redraw(lab.move_a_control)
        assert picture.screenshot() != before
        trouble = "[data-mime-type='application/vnd.jupyter.stderr'], .toolkit-message"
        assert page.locator(trouble).all_inner_texts() == []
        lab.command("docmanager:save")
        assert lab.outside == []

    saved = nbformat.read(tmp_path / path.name, 4)
    outputs = [output for cell in saved.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "error"]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "widgets" not in saved.metadata and (tmp_path / path.name).stat().st_size < 1e6


@pytest.mark.needs("browser")
def test_a_saved_widget_reopens_as_its_picture_and_names_stay_text(tmp_path):
    source = """
import pandas as pd
from toolkit import widgets
name = "<img src=x onerror=document.title='broken'>"
widgets.FlatteningExplorer(pd.DataFrame({"patient": name, name: [1, 2]}), label=None)
"""
    write(tmp_path / "saved.ipynb", source)
    with jupyterlab(tmp_path) as lab:
        lab.open("saved.ipynb")
        lab.run_all()
        outputs = lab.page.locator(".jp-OutputArea")
        expect(outputs.locator("svg").first).to_contain_text("<img src=x", timeout=60_000)
        expect(outputs.locator("img")).to_be_hidden()
        assert lab.page.title() != "broken"
        lab.command("docmanager:save")
        lab.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        lab.open("saved.ipynb")
        expect(outputs.locator("img")).to_be_visible()
        expect(outputs.get_by_text("Error displaying widget")).to_be_hidden()


@pytest.mark.needs("browser")
def test_clicks_fold_a_tree_and_select_its_patients(tmp_path):
    cells = [
        "from toolkit import datasets, widgets\n"
        "(explorer := widgets.TreeExplorer(datasets.make_icu()))",
        "print('count', len(explorer.patients))",
    ]
    write(tmp_path / "tree.ipynb", *cells)
    with jupyterlab(tmp_path) as lab:
        lab.open("tree.ipynb")
        lab.run_all()
        chart = lab.page.locator(".toolkit-chart")
        chart.get_by_text("All patients").click()
        expect(chart).to_contain_text("Selected: 1,000 rows")
        chart.locator(".mark-symbol.role-mark path").first.click()
        expect(chart).to_contain_text(re.compile(r"All patients +\(\d+ leaves\)"))
        lab.page.locator(".jp-InputPrompt").nth(1).click()
        lab.command("notebook:run-cell")
        expect(lab.page.get_by_text("count 1000")).to_be_visible()


@pytest.mark.needs("browser")
def test_a_drag_selects_bars_or_cells_and_a_button_grows_their_tree(tmp_path):
    icu = datasets.make_icu()
    hits = clustering.SOM(grid="hexagonal").fit(icu.X).hits()
    cells = [
        "from toolkit import datasets, widgets\nicu = datasets.make_icu()",
        "widgets.CohortExplorer(icu, variable='gcs')",
        "widgets.MapExplorer(icu)",
    ]
    write(tmp_path / "drag.ipynb", *cells)
    with jupyterlab(tmp_path, height=2400) as lab:
        lab.open("drag.ipynb")
        lab.run_all()
        cohort, sheet = (lab.page.locator(".toolkit-chart").nth(n) for n in range(2))
        bars, cells = (
            cohort.locator(".mark-rect.role-mark path"),
            sheet.locator(".mark-symbol.role-mark path"),
        )
        lab.drag(bars.nth(0), bars.nth(5))
        expect(cohort).to_contain_text(f"Selected: {(icu.X['gcs'] <= 8).sum()} of")
        lab.drag(cells.nth(0), cells.nth(5))
        expect(sheet).to_contain_text(f"Selected: {hits[0, :6].sum()} of")
        cells.nth(9).click(modifiers=["Shift"], force=True)
        expect(sheet).to_contain_text(f"Selected: {hits[0, :6].sum() + hits[0, 9]} of")
        lab.page.get_by_role("button", name="Grow a tree").first.click()
        expect(lab.page.get_by_text("All patients")).to_be_visible(timeout=30_000)


@pytest.mark.needs("browser")
def test_a_click_on_the_complexity_map_opens_that_problem(tmp_path):
    source = """
from toolkit import datasets, studies, trees, widgets
widgets.ComplexityMap(studies.competence(datasets.make_problems(2), trees.C45Classifier()))
"""
    write(tmp_path / "map.ipynb", source)
    with jupyterlab(tmp_path) as lab:
        lab.open("map.ipynb")
        lab.run_all()
        chart = lab.page.locator(".toolkit-chart")
        chart.locator(".mark-symbol.role-mark").nth(1).locator("path").last.click(force=True)
        expect(chart).to_contain_text("Errors on checkers 2")
        expect(lab.page.get_by_text("Its five hardest rows")).to_be_visible()


@pytest.mark.needs("browser")
def test_from_an_upload_to_the_report(tmp_path):
    table, upload = clinic(), tmp_path / "clinic.csv"
    text = "Clínica simulada\n" + table.to_csv(sep=";", decimal=",", index=False)
    upload.write_bytes(text.encode("cp1252"))
    model, y = evaluation.logistic_regression(), table["éxito"]
    auc = evaluation.evaluate(model, table.iloc[:, 2:5], y).metrics.loc["auc"]
    auc = "{:.3f} ({:.3f} to {:.3f})".format(*auc)
    write(tmp_path / "bench.ipynb", "from toolkit import widgets\nwidgets.Workbench()")
    with jupyterlab(tmp_path, height=1600) as lab:
        page, alerts = lab.page, []
        page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.accept()))
        lab.open("bench.ipynb")
        lab.run_all()
        outputs = page.locator(".jp-OutputArea")
        with page.expect_file_chooser() as chooser:
            outputs.get_by_role("button", name="Upload").click()
        chooser.value.set_files(upload)
        lab.choose("Outcome", "éxito")
        expect(outputs.locator(".toolkit-chart")).to_contain_text(SCRIPT, timeout=30_000)
        expect(outputs.locator("select").first).to_contain_text(SCRIPT)
        outputs.get_by_role("button", name="Trees and rules").click()
        expect(outputs.locator(".toolkit-chart")).to_contain_text(f"{SCRIPT} <=", timeout=30_000)
        outputs.get_by_role("button", name="Compare models").click()
        expect(outputs).to_contain_text(auc, timeout=60_000)
        outputs.get_by_role("button", name="Write the report").click()
        expect(outputs).to_contain_text("The report is report-1.html", timeout=60_000)

        paper = page.context.browser.new_page()
        paper.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.accept()))
        paper.goto((tmp_path / "report-1.html").as_uri())
        for words in (auc, SCRIPT, f"falleció (n = {(y == 'falleció').sum()})"):
            expect(paper.locator("body")).to_contain_text(words)
        assert paper.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert alerts == lab.outside == []
