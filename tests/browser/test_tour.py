"""The first notebook's explorer, used by hand: pointer, keyboard, theme, saving and restarting."""

import shutil

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import jupyterlab
from tests.needs import ROOT

pytestmark = pytest.mark.needs("browser")

_SAVED_PICTURE = ".jp-OutputArea-child:has(.toolkit-twin) + * img"
_PICTURE_ON_SHOW = f"document.querySelector({_SAVED_PICTURE!r})"


def test_the_tour_by_hand(tmp_path):
    path = tmp_path / "00_tour.ipynb"
    shutil.copy(ROOT / "notebooks" / path.name, path)
    with jupyterlab(tmp_path, height=1600) as lab:
        page = lab.page
        lab.open(path.name)
        lab.run_all()
        explorer = page.locator(".toolkit-explorer")
        chart, picture = explorer.locator(".toolkit-chart"), page.locator(_SAVED_PICTURE)
        first_picture = picture.get_attribute("src")

        # A click selects a row, and nothing moves under the pointer.
        root = chart.get_by_text("All patients")
        root.hover()
        before = root.bounding_box()
        root.click()
        expect(explorer).to_contain_text("Selected: 569 patients (398 training, 171 held out)")
        assert root.bounding_box() == before

        # The keyboard selects the next row, which is the same selection in the diagram.
        page.keyboard.press("ArrowDown")
        lab.milliseconds_to_redraw(lambda: page.keyboard.press("Enter"))
        node, n_patients = lab.ask("[explorer.selected, len(explorer.patients)]")
        assert node == lab.ask("int(explorer.model.nodes().index[1])")
        lab.choose("Show", "Tree, as a diagram")
        expect(chart).to_contain_text(f"({n_patients} in all)")
        expect(chart.locator("path[fill='#cfe6f5']")).to_have_count(1)
        root.click()
        expect(explorer).to_contain_text("Selected: 569 patients")
        lab.choose("Show", "Tree, as an outline")
        chart.locator(".mark-symbol.role-mark path").first.click()
        expect(chart).to_contain_text("leaves)")

        # The text of a live chart turns light on a dark page.
        lab.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(root).to_have_css("fill", "rgb(232, 232, 232)")
        lab.command("apputils:change-theme", theme="JupyterLab Light")
        expect(root).to_have_css("fill", "rgb(26, 26, 26)")

        # The saved picture is of the last state.
        expect(picture).not_to_have_attribute("src", first_picture)
        lab.ask("explorer._saved_picture.flush()")  # the one on show may be of an earlier move
        lab.command("docmanager:save")
        outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
        saved = {output.get("data", {}).get("image/png", "").strip() for output in outputs}
        is_saved = f"(saved) => saved.includes({_PICTURE_ON_SHOW}.src.split(',')[1])"
        page.wait_for_function(is_saved, arg=list(saved))
        assert first_picture.split(",")[1] not in saved

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(explorer.get_by_role("alert")).to_contain_text("The kernel has stopped")
